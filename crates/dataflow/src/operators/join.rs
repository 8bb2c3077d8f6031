//! The join of two computed inputs: every pair of rows with equal keys.
//!
//! Each side's rows are kept by key. A change to one side is paired with what the other holds, then added to its own.

use std::sync::Arc;

use hashbrown::HashMap;
use tidewatch_plan::Join;
use tidewatch_types::{Key, row};

use super::Stateful;
use crate::bag::{Bag, Entry};
use crate::changes::{Changes, Output, Stamp, for_each_commit};
use crate::span::{self, Span};

pub(crate) const LEFT: usize = 0;
pub(crate) const RIGHT: usize = 1;

pub(crate) struct Joiner {
    spec: Arc<Join>,
    /// With a range, left rows are filed by their span and right rows by their rank.
    sides: HashMap<Key, [Bag; 2]>,
    /// The row being handled, as an entry of its side.
    bytes: Vec<u8>,
}

struct Placed {
    key: Key,
    /// For a right row, just its rank.
    span: Option<Span>,
    split: usize,
}

impl Joiner {
    pub fn new(spec: &Arc<Join>) -> Self {
        Self { spec: spec.clone(), sides: HashMap::new(), bytes: Vec::new() }
    }

    /// Remembers a row without pairing it.
    pub fn hold(&mut self, side: usize, changes: &Changes, row: usize) {
        if let Some(placed) = self.place(side, changes, row) {
            self.add(side, placed, changes.stamps[row].weight);
        }
    }

    /// Pairs a row without remembering it.
    pub fn pass(&mut self, side: usize, changes: &Changes, row: usize, out: &mut Output) {
        if let Some(placed) = self.place(side, changes, row) {
            self.pair(side, &placed, changes.stamps[row], out);
        }
    }

    /// None if the row can have no partner.
    fn place(&mut self, side: usize, changes: &Changes, row: usize) -> Option<Placed> {
        let (batch, keys, bytes) = (&changes.batch, &self.spec.keys[side], &mut self.bytes);
        if keys.iter().any(|&column| batch.columns[column].is_null(row)) {
            return None;
        }
        bytes.clear();
        batch.encode_key(row, keys.iter().copied(), bytes);
        let key = Key::new(bytes);
        bytes.clear();
        let span = match &self.spec.range {
            None => None,
            Some(range) if side == LEFT => Some(span::of_row(range, batch, row)?).inspect(|s| span::encode(s, bytes)),
            Some(range) => {
                let rank = span::rank(&batch.columns[range.column].get(row))?;
                bytes.extend(rank.to_be_bytes());
                Some(rank..=rank)
            }
        };
        let split = bytes.len();
        changes.pack(row, &self.spec.keep[side], bytes);
        Some(Placed { key, span, split })
    }

    fn pair(&self, side: usize, placed: &Placed, stamp: Stamp, out: &mut Output) {
        let Some(others) = self.sides.get(&placed.key).map(|sides| &sides[1 - side]) else { return };
        let own = &self.bytes[placed.split..];
        let emit = |other: Entry<'_>| {
            let (left, right) = if side == LEFT { (own, other.payload()) } else { (other.payload(), own) };
            out.push(row::cells(left).chain(row::cells(right)), stamp.times(other.weight));
        };
        match &placed.span {
            None => others.iter().for_each(emit),
            Some(span) if side == LEFT => span::within(others, span).for_each(emit),
            Some(rank) => span::holding(others, *rank.start(), emit),
        }
    }

    fn add(&mut self, side: usize, placed: Placed, weight: i64) {
        let sides = self.sides.entry(placed.key.clone()).or_default();
        sides[side].add(Entry { bytes: &self.bytes, split: placed.split, weight });
        if sides.iter().all(Bag::is_empty) {
            self.sides.remove(&placed.key);
        }
    }
}

impl Stateful for Joiner {
    fn step(&mut self, inputs: Vec<Vec<Changes>>, out: &mut Output) {
        for_each_commit(inputs, |_, runs| {
            for (run, row) in runs.iter().flat_map(|run| run.rows.clone().map(move |row| (run, row))) {
                if let Some(placed) = self.place(run.port, run.changes, row) {
                    let stamp = run.changes.stamps[row];
                    self.pair(run.port, &placed, stamp, out);
                    self.add(run.port, placed, stamp.weight);
                }
            }
        });
    }

    fn size(&self) -> usize {
        self.sides.allocation_size() + self.sides.values().flatten().map(Bag::size).sum::<usize>()
    }
}
