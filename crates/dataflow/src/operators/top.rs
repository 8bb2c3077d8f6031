//! `ORDER BY … LIMIT … OFFSET`, kept current.
//!
//! A partition's rows are held in three sorted bags: those before the result, those in it, and those after. A change
//! goes into the bag where it sorts, and then rows move across the two borders until the counts are right, so the cost
//! follows the change and not the limit.

use std::sync::Arc;

use hashbrown::HashMap;
use tidewatch_plan::Top;
use tidewatch_types::expr::Context;
use tidewatch_types::{Batch, Error, Expr, Key, Result, SqlState, key, row};

use super::Stateful;
use crate::bag::{Bag, Entry};
use crate::changes::{Changes, Output, Run, Stamp, for_each_commit};

const BEFORE: usize = 0;
const WITHIN: usize = 1;
const AFTER: usize = 2;

/// The offset and the limit for the partition of one row.
pub(crate) fn counts(spec: &Top, row: &Batch, context: &Context) -> Result<[i64; 2]> {
    let count = |expr: &Expr, absent, code, name| match expr.evaluate(row, context)?.get(0).as_int() {
        Some(..0) => Err(Error::new(code, format!("{name} must not be negative"))),
        count => Ok(count.unwrap_or(absent)),
    };
    Ok([
        count(&spec.offset, 0, SqlState::INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE, "OFFSET")?,
        count(&spec.limit, i64::MAX, SqlState::INVALID_ROW_COUNT_IN_LIMIT_CLAUSE, "LIMIT")?,
    ])
}

/// Appends the bytes by which a row sorts within its partition.
#[inline]
pub(crate) fn encode_order(spec: &Top, batch: &Batch, row: usize, out: &mut Vec<u8>) {
    for &(column, direction) in &spec.order {
        key::encode_directed(&batch.columns[column].get(row), direction, out);
    }
}

pub(crate) struct Ranker {
    spec: Arc<Top>,
    partitions: HashMap<Key, Partition>,
}

#[derive(Default)]
struct Partition {
    bags: [Bag; 3],
    held: [i64; 3],
    /// How many rows belong before the result and within it.
    wanted: [i64; 2],
    touched: bool,
}

impl Ranker {
    pub fn new(spec: &Arc<Top>) -> Self {
        Self { spec: spec.clone(), partitions: HashMap::new() }
    }
}

impl Stateful for Ranker {
    fn step(&mut self, inputs: Vec<Vec<Changes>>, out: &mut Output) {
        let (mut bytes, mut touched) = (Vec::new(), Vec::new());
        for_each_commit(inputs, |commit, runs| {
            let mut moved = Bag::default();
            for (run, row) in Run::additions_first(runs) {
                let (batch, stamp) = (&run.changes.batch, run.changes.stamps[row]);
                bytes.clear();
                batch.encode_key(row, 0..self.spec.partition, &mut bytes);
                let key = Key::new(&bytes);
                if !self.partitions.contains_key(&key) {
                    match counts(&self.spec, &batch.slice(row, 1), &Context::default()) {
                        Ok(wanted) => self.partitions.insert(key.clone(), Partition { wanted, ..<_>::default() }),
                        Err(error) => {
                            out.fail(&batch.row(row), error, stamp);
                            continue;
                        }
                    };
                }
                bytes.clear();
                encode_order(&self.spec, batch, row, &mut bytes);
                let split = bytes.len();
                batch.pack(row, &mut bytes);
                let partition = self.partitions.get_mut(&key).expect("just made");
                partition.apply(Entry { bytes: &bytes, split, weight: stamp.weight }, &mut moved);
                touched.extend((!std::mem::replace(&mut partition.touched, true)).then_some(key));
            }
            for key in touched.drain(..) {
                let partition = self.partitions.get_mut(&key).expect("it was touched");
                partition.rebalance(&mut moved);
                if partition.held == [0; 3] {
                    self.partitions.remove(&key);
                }
            }
            moved
                .iter()
                .for_each(|entry| out.push(row::cells(entry.payload()), Stamp { commit, weight: entry.weight }));
        });
    }

    fn size(&self) -> usize {
        let bags = self.partitions.values().flat_map(|partition| &partition.bags);
        self.partitions.allocation_size() + bags.map(Bag::size).sum::<usize>()
    }
}

impl Partition {
    /// Changes one bag. `moved` collects the changes to the result.
    fn add(&mut self, bag: usize, entry: Entry<'_>, moved: &mut Bag) {
        self.bags[bag].add(entry);
        self.held[bag] += entry.weight;
        if bag == WITHIN {
            moved.add(entry);
        }
    }

    fn apply(&mut self, entry: Entry<'_>, moved: &mut Bag) {
        if entry.weight > 0 {
            let sorts_into = |&bag: &usize| self.bags[bag].last().is_some_and(|last| entry.bytes < last.bytes);
            return self.add([BEFORE, WITHIN].into_iter().find(sorts_into).unwrap_or(AFTER), entry, moved);
        }
        // Copies of a row may lie on both sides of a border.
        let mut copies = -entry.weight;
        for bag in [AFTER, WITHIN, BEFORE] {
            let removed = if copies == 0 { 0 } else { copies.min(self.bags[bag].weight(entry.bytes)) };
            if removed > 0 {
                self.add(bag, Entry { weight: -removed, ..entry }, moved);
                copies -= removed;
            }
        }
    }

    fn rebalance(&mut self, moved: &mut Bag) {
        self.touched = false;
        let mut bytes = Vec::new();
        for bag in [BEFORE, WITHIN] {
            loop {
                let excess = self.held[bag] - self.wanted[bag];
                let (from, to, edge) = match (bag + 1..=AFTER).find(|&later| self.held[later] > 0) {
                    _ if excess > 0 => (bag, bag + 1, self.bags[bag].last()),
                    Some(later) if excess < 0 => (later, bag, self.bags[later].first()),
                    _ => break,
                };
                let edge = edge.expect("a bag that holds rows has an edge");
                let (split, weight) = (edge.split, edge.weight.min(excess.abs()));
                edge.bytes.clone_into(&mut bytes);
                self.add(from, Entry { bytes: &bytes, split, weight: -weight }, moved);
                self.add(to, Entry { bytes: &bytes, split, weight }, moved);
            }
        }
    }
}
