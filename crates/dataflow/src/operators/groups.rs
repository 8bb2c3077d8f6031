//! The groups of a `GROUP BY`, each with its key and the state of each aggregate. Their owner says when they are done.

use std::ops::Range;
use std::sync::Arc;

use tidewatch_plan::{Aggregate, Grouping};
use tidewatch_types::{BATCH_ROWS, Batch, Key, Result, Type, row};

use super::accumulators::{self, Accumulator};
use super::slots::{Slots, keep};
use super::stored::Stored;
use crate::Ahead;
use crate::bag::{Bag, Entry};
use crate::changes::{Changes, Output, Stamp};
use crate::stream::timed::saved::Reader;

/// Enough to be worth handing an aggregate to another thread.
pub(crate) const SHARED_ROWS: usize = 8 * BATCH_ROWS;

pub(crate) struct Groups {
    slots: Slots,
    /// How many rows each has.
    rows: Vec<i64>,
    /// Where equal values can be written differently, as 1.0 and 1.00 are, the ways in which each group's rows do.
    /// Otherwise a group's key is simply its packed values.
    spellings: Option<Vec<Bag>>,
    pub accumulators: Vec<Box<dyn Accumulator>>,
    scratch: Vec<u8>,
}

impl Groups {
    /// `types` start with those of the key. State is cheaper if no row is ever `retracted`.
    pub fn new(types: &[Type], spec: &Grouping, retracted: bool) -> Self {
        let spelled = types[..spec.group].iter().any(|&ty| ty.is_spelled());
        Self::with((0..spec.group).collect(), spelled, &spec.aggregates, retracted)
    }

    /// For rows that leave in the order in which they came.
    pub fn queued(types: &[Type], spec: &Grouping) -> Self {
        Self {
            accumulators: spec.aggregates.iter().map(accumulators::for_queued_groups).collect(),
            ..Self::new(types, spec, true)
        }
    }

    /// Groups the rows that are written alike in some columns. None is ever retracted.
    pub fn written_alike(columns: Vec<usize>, calls: &[Aggregate]) -> Self {
        Self::with(columns, false, calls, false)
    }

    fn with(columns: Vec<usize>, spelled: bool, calls: &[Aggregate], retracted: bool) -> Self {
        Self {
            slots: Slots::new(columns, spelled),
            rows: Vec::new(),
            spellings: spelled.then(Vec::new),
            accumulators: calls.iter().map(|call| accumulators::for_groups(call, retracted)).collect(),
            scratch: Vec::new(),
        }
    }

    /// The slot of each row's group. `created` is told each new slot, and its first row.
    pub fn find(&mut self, batch: &Batch, rows: Range<usize>, created: impl FnMut(u32, usize)) -> Vec<u32> {
        let slots = self.slots.find_all(batch, rows, created);
        self.grow();
        slots
    }

    fn grow(&mut self) {
        let end = self.slots.end();
        if end > self.rows.len() {
            self.rows.resize(end, 0);
            self.spellings.iter_mut().for_each(|spellings| spellings.resize_with(end, Bag::default));
            self.accumulators.iter_mut().for_each(|accumulator| accumulator.grow(end));
        }
    }

    /// Every slot is below this.
    pub fn end(&self) -> usize {
        self.rows.len()
    }

    /// Counts the rows from `first` on, each in its group, but aggregates nothing.
    pub fn count(&mut self, changes: &Changes, first: usize, slots: &[u32]) {
        let stamped = || slots.iter().zip(&changes.stamps[first..]);
        stamped().for_each(|(&slot, stamp)| self.rows[slot as usize] += stamp.weight);
        let Some(spellings) = &mut self.spellings else { return };
        for (row, (&slot, stamp)) in (first..).zip(stamped()) {
            self.scratch.clear();
            changes.pack(row, &self.slots.columns, &mut self.scratch);
            spellings[slot as usize].add(Entry { bytes: &self.scratch, split: 0, weight: stamp.weight });
        }
    }

    /// Counts and aggregates the rows from `first` on, each in its group.
    pub fn add(&mut self, changes: &Changes, first: usize, slots: &[u32]) {
        self.count(changes, first, slots);
        for accumulator in &mut self.accumulators {
            accumulator.add(&changes.batch, first, slots, &changes.stamps[first..first + slots.len()]);
        }
    }

    /// Adds rows of an aggregate's input, or for `port` 1 rows that only make their groups exist.
    pub fn add_from(&mut self, port: usize, changes: &Changes, first: usize, slots: &[u32]) {
        if port == 0 { self.add(changes, first, slots) } else { self.count(changes, first, slots) }
    }

    /// Adds each row of some batches once. `created` is told each new slot, and its first row.
    pub fn append(&mut self, batches: &[Batch], mut created: impl FnMut(u32, &Batch, usize)) {
        let place = |batch: &Batch| {
            let slots = self.find(batch, 0..batch.rows, |slot, row| created(slot, batch, row));
            (Changes::all(batch.clone(), Stamp::ONCE), slots)
        };
        let placed = batches.iter().map(place).collect();
        self.add_all(placed, true);
    }

    /// Counts and aggregates rows, each in its group. If it `may_share`, spare cores take some of the aggregates.
    pub fn add_all(&mut self, placed: Vec<(Changes, Vec<u32>)>, may_share: bool) {
        let rows: usize = placed.iter().map(|(changes, _)| changes.rows()).sum();
        let is_shared = may_share && rows >= SHARED_ROWS && self.accumulators.len() > 1;
        if !is_shared {
            return placed.iter().for_each(|(changes, slots)| self.add(changes, 0, slots));
        }
        placed.iter().for_each(|(changes, slots)| self.count(changes, 0, slots));
        let placed = Arc::new(placed);
        let add = move |mut accumulator: Box<dyn Accumulator>| {
            placed.iter().for_each(|(changes, slots)| accumulator.add(&changes.batch, 0, slots, &changes.stamps));
            accumulator
        };
        self.accumulators = Ahead::map(self.accumulators.drain(..), is_shared, add).collect();
    }

    /// Takes in the groups of later rows. No row of either is ever retracted, and all the calls
    /// [can merge](accumulators::can_merge).
    pub fn absorb(&mut self, other: Self) {
        let from = Vec::from_iter(0..other.end() as u32);
        let slots = Vec::from_iter(from.iter().map(|&slot| self.slots.find_key(other.slots.key(slot))));
        self.grow();
        slots.iter().zip(&other.rows).for_each(|(&slot, rows)| self.rows[slot as usize] += rows);
        if let Some((spellings, others)) = self.spellings.as_mut().zip(other.spellings) {
            for (&slot, other) in slots.iter().zip(others) {
                other.iter().for_each(|spelling| spellings[slot as usize].add(spelling));
            }
        }
        for (accumulator, other) in self.accumulators.iter_mut().zip(&other.accumulators) {
            accumulator.merge(&slots, &**other, &from, 1);
        }
    }

    pub fn rows(&self, slot: u32) -> i64 {
        self.rows[slot as usize]
    }

    /// The packed values of a group's key.
    pub fn key(&self, slot: u32) -> &[u8] {
        let spelling = self.spellings.as_ref().and_then(|spellings| spellings[slot as usize].first());
        spelling.map_or(self.slots.key(slot), |entry| entry.bytes)
    }

    /// Appends a group's row, as far as it can be computed.
    pub fn pack(&mut self, slot: u32, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(self.key(slot));
        self.accumulators.iter_mut().try_for_each(|accumulator| accumulator.pack(slot, out))
    }

    /// Gives a group's row and then some packed values, or fails it.
    pub fn give(&mut self, slot: u32, more: &[u8], out: &mut Output) {
        let mut row = std::mem::take(&mut self.scratch);
        row.clear();
        match self.pack(slot, &mut row) {
            Ok(()) => {
                row.extend_from_slice(more);
                out.push(row::cells(&row), Stamp::ONCE);
            }
            Err(error) => out.fail(&row, error, Stamp::ONCE),
        }
        self.scratch = row;
    }

    /// Says that no more rows will come for a group.
    pub fn close(&mut self, slot: u32) {
        self.slots.close(slot);
    }

    /// Forgets a group, with any rows that it has.
    pub fn release(&mut self, slot: u32) {
        self.slots.release(slot);
        self.rows[slot as usize] = 0;
        self.spellings.iter_mut().for_each(|spellings| spellings[slot as usize] = Bag::default());
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.release(slot));
    }

    /// Gives back the memory of free slots if they are many, and then renumbers `used`, which are all the others.
    pub fn compact<'a>(&mut self, used: impl Iterator<Item = &'a mut u32>) {
        let Some(kept) = self.slots.compact(used) else { return };
        keep(&mut self.rows, &kept);
        self.spellings.iter_mut().for_each(|spellings| keep(spellings, &kept));
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.keep(&kept));
    }

    pub fn save(&self, slot: u32, out: &mut Vec<u8>) {
        self.slots.key(slot).save(out);
        self.rows(slot).save(out);
        self.spellings.iter().for_each(|spellings| spellings[slot as usize].save(out));
        self.accumulators.iter().for_each(|accumulator| accumulator.save(slot, out));
    }

    /// Adds a group that was saved, and returns its slot.
    pub fn restore(&mut self, saved: &mut Reader<'_>) -> Result<u32> {
        let slot = self.slots.insert(Key::load(saved)?);
        self.grow();
        self.rows[slot as usize] = saved.int()?;
        if let Some(spellings) = &mut self.spellings {
            spellings[slot as usize] = Bag::load(saved)?;
        }
        self.accumulators.iter_mut().try_for_each(|accumulator| accumulator.restore(slot, saved))?;
        Ok(slot)
    }

    pub fn size(&self) -> usize {
        let spellings = self.spellings.iter().flatten().map(|bag| size_of::<Bag>() + bag.size());
        let accumulators = self.accumulators.iter().map(|accumulator| accumulator.size());
        self.slots.size() + size_of_val(&self.rows[..]) + spellings.chain(accumulators).sum::<usize>()
    }
}
