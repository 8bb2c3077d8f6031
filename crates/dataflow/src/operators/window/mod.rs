//! Window functions: each row, and a value for each call from the rows around it in its partition.
//!
//! A partition's rows are held in order in a [`tree`], each with the results that were last emitted for it. A commit
//! edits the tree, and then [`partition`] walks it, computing results by [`function`] and skipping the rows that
//! [`reach`] shows to be unaffected. A query that is run once is one commit in which every row is new.

mod cursor;
pub(crate) mod frame;
pub(crate) mod function;
mod offset;
mod partition;
mod ratchet;
mod reach;
mod sliding;
#[cfg(test)]
mod tests;
mod tree;

use std::sync::Arc;

use hashbrown::HashMap;
use tidewatch_plan::{Plan, WindowFunction, Windowing};
use tidewatch_types::budget::{self, Held};
use tidewatch_types::key::{self, Direction};
use tidewatch_types::{Batch, Key, Result};

use self::function::Call;
use self::partition::{Change, Emitter, Partition};
use super::contenders::Contenders;
use super::{Stateful, make_room, sort_in_parts};
use crate::changes::{Changes, Output, Run, for_each_commit};

pub(crate) struct Windower {
    spec: Arc<Windowing>,
    calls: Vec<Call>,
    partitions: HashMap<Key, Partition>,
    retracted: bool,
}

/// A change while it is sorted. Its bytes are the keys of its partition, its order and its ties, then its values.
struct Pending {
    /// The first bytes, which settle most comparisons without a visit to the rest.
    lead: u128,
    start: usize,
    /// Where each of the four parts ends.
    ends: [u32; 4],
    weight: i64,
}

impl Pending {
    fn up_to<'a>(&self, part: usize, all: &'a [u8]) -> &'a [u8] {
        &all[self.start..self.start + self.ends[part] as usize]
    }

    fn partition<'a>(&self, all: &'a [u8]) -> &'a [u8] {
        self.up_to(0, all)
    }

    fn bytes<'a>(&self, all: &'a [u8]) -> &'a [u8] {
        self.up_to(3, all)
    }

    fn change<'a>(&self, all: &'a [u8]) -> Change<'a> {
        let [partition, order, ties, _] = self.ends;
        let bytes = &self.bytes(all)[partition as usize..];
        Change { bytes, order_end: order - partition, split: ties - partition, weight: self.weight }
    }
}

impl Windower {
    /// Unless rows may be `retracted` there is only one step, and nothing is kept.
    pub fn new(plan: &Plan, spec: &Arc<Windowing>, retracted: bool) -> Self {
        let calls = (0..spec.calls.len()).map(|index| Call::new(spec, &plan.types, index)).collect();
        Self { spec: spec.clone(), calls, partitions: HashMap::new(), retracted }
    }

    /// Takes all the rows of a query that is run once.
    pub fn run_once(&mut self, input: impl Iterator<Item = Result<Changes>>, out: &mut Output) -> Result<()> {
        let mut held = Held::default();
        let rows = match self.spec.cutoff {
            None => {
                input.inspect(|changes| held.add(changes.as_ref().map_or(0, Changes::cost))).collect::<Result<_>>()?
            }
            Some((call, bound)) => {
                let dense = self.spec.calls[call].function == WindowFunction::DenseRank;
                let places = |batch: &Batch, row| batch.columns[bound].get(row).as_int().unwrap_or(0).max(0) as usize;
                Contenders::new(self.spec.partition, &self.spec.order, dense).sift(input, places)?
            }
        };
        self.step(vec![rows], out);
        Ok(())
    }

    fn encode(&self, batch: &Batch, row: usize, weight: i64, all: &mut Vec<u8>) -> Pending {
        let start = all.len();
        let keys = |keys: &[(usize, Direction)], all: &mut Vec<u8>| {
            keys.iter().for_each(|&(at, direction)| key::encode_directed(&batch.columns[at].get(row), direction, all));
            all.len()
        };
        batch.encode_key(row, 0..self.spec.partition, all);
        let (partition, order, ties) = (all.len(), keys(&self.spec.order, all), keys(&self.spec.ties, all));
        batch.pack(row, all);
        let (mut lead, first) = ([0; 16], &all[start..all.len().min(start + 16)]);
        lead[..first.len()].copy_from_slice(first);
        let ends = [partition, order, ties, all.len()].map(|end| (end - start) as u32);
        Pending { lead: u128::from_be_bytes(lead), start, ends, weight }
    }

    /// A commit's net changes, in order, and their bytes.
    fn sorted(&self, runs: &[Run<'_>]) -> (Vec<Pending>, Vec<u8>) {
        let (mut pending, mut all) = (Vec::with_capacity(runs.iter().map(|run| run.rows.len()).sum()), Vec::new());
        for Run { changes, rows, .. } in runs {
            budget::spend(rows.len());
            make_room(&mut all, 2 * changes.cost() / changes.rows() * rows.len());
            pending
                .extend(rows.clone().map(|row| self.encode(&changes.batch, row, changes.stamps[row].weight, &mut all)));
        }
        let compare = |a: &Pending, b: &Pending| a.lead.cmp(&b.lead).then_with(|| a.bytes(&all).cmp(b.bytes(&all)));
        sort_in_parts(&mut pending, &compare);
        pending.dedup_by(|later, first| {
            let is_same = compare(later, first).is_eq();
            first.weight += if is_same { later.weight } else { 0 };
            is_same
        });
        pending.retain(|change| change.weight != 0);
        (pending, all)
    }
}

impl Stateful for Windower {
    fn step(&mut self, inputs: Vec<Vec<Changes>>, out: &mut Output) {
        for_each_commit(inputs, |commit, runs| {
            let ((pending, all), mut out) = (self.sorted(runs), Emitter::new(out, commit));
            let mut held = Held::default();
            held.set(all.len() + size_of_val(&pending[..]));
            for changes in pending.chunk_by(|a, b| a.partition(&all) == b.partition(&all)) {
                let (key, mut partition) = self
                    .partitions
                    .remove_entry(changes[0].partition(&all))
                    .unwrap_or_else(|| (Key::new(changes[0].partition(&all)), Partition::default()));
                // Each copy of a row is held on its own.
                let size = |it: &Pending| Partition::row_size(it.ends[3]).saturating_mul(it.weight.max(0) as usize);
                budget::claim(changes.iter().map(size).fold(0, usize::saturating_add));
                let changes = changes.iter().map(|change| change.change(&all));
                partition.apply(changes, &self.calls, self.spec.cutoff, &mut out);
                if self.retracted && !partition.is_empty() {
                    self.partitions.insert(key, partition);
                }
            }
        });
    }

    fn size(&self) -> usize {
        self.partitions.allocation_size() + self.partitions.values().map(Partition::size).sum::<usize>()
    }
}
