//! The join of two computed inputs: every pair of rows with equal keys.
//!
//! Each side's rows are kept by key. A change to one side is paired with what the other holds, then added to its own.
//! In an outer join, a key's left rows are padded with NULLs for as long as it has no right rows.

use std::sync::Arc;

use hashbrown::HashMap;
use tidewatch_plan::Join;
use tidewatch_types::{Key, row};

use super::Stateful;
use crate::bag::{Bag, Entry};
use crate::changes::{Changes, Output, Run, Stamp, for_each_commit};
use crate::span::{self, Span};

const LEFT: usize = 0;
const RIGHT: usize = 1;

pub(crate) struct Joiner {
    spec: Arc<Join>,
    /// With a range, left rows are filed by their span and right rows by their rank.
    sides: HashMap<Key, [Bag; 2]>,
    /// A buffer for the next row.
    spare: Vec<u8>,
}

/// A change, as an entry of its side.
struct Placed {
    side: usize,
    key: Key,
    /// For a right row, just its rank.
    span: Option<Span>,
    bytes: Vec<u8>,
    split: usize,
    stamp: Stamp,
}

impl Placed {
    fn row(&self) -> &[u8] {
        &self.bytes[self.split..]
    }
}

impl Joiner {
    pub fn new(spec: &Arc<Join>) -> Self {
        Self { spec: spec.clone(), sides: HashMap::new(), spare: Vec::new() }
    }

    /// Remembers a right row without pairing it.
    pub fn hold(&mut self, changes: &Changes, row: usize) {
        if let Some(placed) = self.place(RIGHT, changes, row) {
            self.add(placed);
        }
    }

    /// Pairs a left row without remembering it.
    pub fn pass(&mut self, changes: &Changes, row: usize, out: &mut Output) {
        if let Some(placed) = self.place(LEFT, changes, row) {
            self.pair(&placed, placed.span.as_ref(), out);
            self.spare = placed.bytes;
        }
    }

    /// None if the row can have no partner.
    fn place(&mut self, side: usize, changes: &Changes, row: usize) -> Option<Placed> {
        let (batch, keys, bytes) = (&changes.batch, &self.spec.keys[side], &mut self.spare);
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
        Some(Placed { side, key, span, bytes: std::mem::take(bytes), split, stamp: changes.stamps[row] })
    }

    /// Emits a row's pairs with those of the other side's rows that `span` selects.
    fn pair(&self, placed: &Placed, span: Option<&Span>, out: &mut Output) {
        let others = self.sides.get(&placed.key).map(|sides| &sides[1 - placed.side]).filter(|bag| !bag.is_empty());
        let Some(others) = others else {
            if self.spec.outer && placed.side == LEFT {
                out.push(row::cells(placed.row()), placed.stamp);
            }
            return;
        };
        let emit = |other: Entry<'_>| {
            let (own, other, stamp) = (placed.row(), other.payload(), placed.stamp.times(other.weight));
            let (left, right) = if placed.side == LEFT { (own, other) } else { (other, own) };
            out.push(row::cells(left).chain(row::cells(right)), stamp);
        };
        match span {
            None => others.iter().for_each(emit),
            Some(span) if placed.side == LEFT => span::within(others, span).for_each(emit),
            Some(rank) => span::holding(others, *rank.start(), emit),
        }
    }

    fn add(&mut self, Placed { side, key, bytes, split, stamp, .. }: Placed) {
        let sides = self.sides.entry(key.clone()).or_default();
        sides[side].add(Entry { bytes: &bytes, split, weight: stamp.weight });
        if sides.iter().all(Bag::is_empty) {
            self.sides.remove(&key);
        }
        self.spare = bytes;
    }

    fn apply(&mut self, placed: Placed, out: &mut Output) {
        self.pair(&placed, placed.span.as_ref(), out);
        if !self.spec.outer || placed.side == LEFT {
            return self.add(placed);
        }
        let (key, commit) = (placed.key.clone(), placed.stamp.commit);
        let is_padded = |this: &Self| this.sides.get(&key).is_none_or(|sides| sides[RIGHT].is_empty());
        let was_padded = is_padded(self);
        self.add(placed);
        let sign = i64::from(is_padded(self)) - i64::from(was_padded);
        for left in self.sides.get(&key).filter(|_| sign != 0).into_iter().flat_map(|sides| sides[LEFT].iter()) {
            out.push(row::cells(left.payload()), Stamp { commit, weight: sign * left.weight });
        }
    }

    /// Applies one commit's left rows. Where a row has only had its bounds moved, both versions are paired just with the
    /// right rows that a bound has passed, since the other pairs would cancel.
    fn move_bounds(&mut self, mut rows: Vec<Placed>, steady: usize, out: &mut Output) {
        fn identity(placed: &Placed, steady: usize) -> (&Key, &[u8]) {
            let length: usize = row::cells(placed.row()).take(steady).map(|cell| cell.packed().len()).sum();
            (&placed.key, &placed.row()[..length])
        }
        rows.sort_by(|a, b| identity(a, steady).cmp(&identity(b, steady)));
        for versions in rows.chunk_by(|a, b| identity(a, steady) == identity(b, steady)) {
            let passed = match (versions, &self.spec.range) {
                ([a, b], Some(range)) if a.stamp.weight == -b.stamp.weight => {
                    a.span.as_ref().zip(b.span.as_ref()).map(|(a, b)| span::passed(range, a, b))
                }
                _ => None,
            };
            for version in versions {
                match &passed {
                    Some(bands) => bands.iter().for_each(|band| self.pair(version, Some(band), out)),
                    None => self.pair(version, version.span.as_ref(), out),
                }
            }
        }
        rows.into_iter().for_each(|placed| self.add(placed));
    }
}

impl Stateful for Joiner {
    fn step(&mut self, inputs: Vec<Vec<Changes>>, out: &mut Output) {
        for_each_commit(inputs, |_, runs| {
            let mut bounds = Vec::new();
            for (run, row) in Run::additions_first(runs) {
                match self.place(run.port, run.changes, row) {
                    Some(placed) if run.port == LEFT && self.spec.steady.is_some() => bounds.push(placed),
                    placed => placed.into_iter().for_each(|placed| self.apply(placed, out)),
                }
            }
            self.move_bounds(bounds, self.spec.steady.unwrap_or(0), out);
        });
    }

    fn size(&self) -> usize {
        let held = self.sides.iter().map(|(key, [left, right])| key.allocated() + left.size() + right.size());
        self.sides.allocation_size() + held.sum::<usize>()
    }
}
