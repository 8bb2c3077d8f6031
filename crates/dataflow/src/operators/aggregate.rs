//! `GROUP BY`: a row for each group that has any.
//!
//! When a commit first touches a group, the group's row is noted. When the commit ends, that row is replaced by the
//! new one if they differ.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashTable};
use tidewatch_plan::{Grouping, Plan};
use tidewatch_types::{Column, Error, Key, Result, row};

use super::Stateful;
use super::accumulators::{self, Accumulator, is_spelled};
use crate::bag::{Bag, Entry};
use crate::changes::{Changes, Output, Stamp, for_each_commit};

/// Within a batch, the slots of this many integer keys are remembered, which spares hashing them.
const RECENT: usize = 256;

pub(crate) struct Aggregator {
    group: Vec<usize>,
    /// Finds a group's slot, which is its place in `groups` and in each accumulator.
    slots: HashTable<u32>,
    hasher: DefaultHashBuilder,
    groups: Vec<Group>,
    free: Vec<u32>,
    /// Where equal values can be written differently, as 1.0 and 1.00 are, the ways in which each group's rows do.
    /// Otherwise a group's key is simply its packed values.
    spellings: Option<Vec<Bag>>,
    accumulators: Vec<Box<dyn Accumulator>>,
    /// The groups that this commit has touched, each with its row before that.
    touched: Vec<(u32, Before)>,
    rows_before: Vec<u8>,
    scratch: Vec<u8>,
}

struct Group {
    key: Key,
    rows: i64,
    touched: bool,
}

enum Before {
    Absent,
    /// Within `rows_before`.
    Row(Range<usize>),
    /// The row as far as it could be computed.
    Failed(Range<usize>, Error),
}

impl Aggregator {
    /// State is cheaper if no row is ever `retracted`.
    pub fn new(plan: &Plan, spec: &Grouping, retracted: bool) -> Self {
        let spelled = plan.types[..spec.group].iter().any(|&ty| is_spelled(ty));
        Self {
            group: (0..spec.group).collect(),
            slots: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            groups: Vec::new(),
            free: Vec::new(),
            spellings: spelled.then(Vec::new),
            accumulators: spec.aggregates.iter().map(|call| accumulators::for_groups(call, retracted)).collect(),
            touched: Vec::new(),
            rows_before: Vec::new(),
            scratch: Vec::new(),
        }
    }

    /// Adds rows of the input, or for `port` 1 rows that only make their groups exist.
    pub fn add(&mut self, port: usize, changes: &Changes, rows: Range<usize>) {
        let slots = self.touch_all(changes, rows.clone());
        for (row, &slot) in rows.clone().zip(&slots) {
            let weight = changes.stamps[row].weight;
            self.groups[slot as usize].rows += weight;
            if let Some(spellings) = &mut self.spellings {
                self.scratch.clear();
                changes.pack(row, &self.group, &mut self.scratch);
                spellings[slot as usize].add(Entry { bytes: &self.scratch, split: 0, weight });
            }
        }
        if port == 0 {
            for accumulator in &mut self.accumulators {
                accumulator.add(&changes.batch, rows.start, &slots, &changes.stamps[rows.clone()]);
            }
        }
    }

    /// Emits what the rows added since the last call have changed.
    pub fn emit(&mut self, commit: u64, out: &mut Output) {
        let (removed, added) = (Stamp { commit, weight: -1 }, Stamp { commit, weight: 1 });
        let mut after = std::mem::take(&mut self.scratch);
        for (slot, before) in std::mem::take(&mut self.touched) {
            after.clear();
            let outcome = (self.groups[slot as usize].rows != 0).then(|| self.pack_row(slot, &mut after));
            self.groups[slot as usize].touched = false;
            match before {
                Before::Absent => {}
                Before::Row(row) if outcome == Some(Ok(())) && self.rows_before[row.clone()] == after => continue,
                Before::Row(row) => out.push(row::cells(&self.rows_before[row]), removed),
                Before::Failed(row, error) => out.fail(&self.rows_before[row], error, removed),
            }
            match outcome {
                None => self.release(slot),
                Some(Ok(())) => out.push(row::cells(&after), added),
                Some(Err(error)) => out.fail(&after, error, added),
            }
        }
        (self.scratch, self.rows_before) = (after, Vec::new());
    }

    fn touch_all(&mut self, changes: &Changes, rows: Range<usize>) -> Vec<u32> {
        match &changes.batch.columns[..self.group.len()] {
            [] if !rows.is_empty() => vec![self.touch(changes, rows.start); rows.len()],
            [column @ Column::Int(keys)] if rows.len() >= RECENT && column.nulls().is_none() => {
                let mut recent = [None; RECENT];
                let slot = |(row, &key): (usize, &i64)| match &mut recent[key as usize % RECENT] {
                    Some((known, slot)) if *known == key => *slot,
                    place => place.insert((key, self.touch(changes, row))).1,
                };
                rows.clone().zip(&keys.values()[rows]).map(slot).collect()
            }
            _ => rows.map(|row| self.touch(changes, row)).collect(),
        }
    }

    /// The slot of a row's group, noted as touched.
    #[inline]
    fn touch(&mut self, changes: &Changes, row: usize) -> u32 {
        self.scratch.clear();
        if self.spellings.is_some() {
            changes.batch.encode_key(row, 0..self.group.len(), &mut self.scratch);
        } else {
            changes.pack(row, &self.group, &mut self.scratch);
        }
        let hash = self.hasher.hash_one(&self.scratch[..]);
        let found = self.slots.find(hash, |&slot| *self.groups[slot as usize].key == self.scratch[..]).copied();
        let slot = found.unwrap_or_else(|| self.create(hash));
        if !std::mem::replace(&mut self.groups[slot as usize].touched, true) {
            let before = if found.is_some() { self.note_row(slot) } else { Before::Absent };
            self.touched.push((slot, before));
        }
        slot
    }

    fn note_row(&mut self, slot: u32) -> Before {
        let mut rows = std::mem::take(&mut self.rows_before);
        let start = rows.len();
        let outcome = self.pack_row(slot, &mut rows);
        let row = start..rows.len();
        self.rows_before = rows;
        match outcome {
            Ok(()) => Before::Row(row),
            Err(error) => Before::Failed(row, error),
        }
    }

    fn pack_row(&mut self, slot: u32, out: &mut Vec<u8>) -> Result<()> {
        let spelling = self.spellings.as_ref().and_then(|spellings| spellings[slot as usize].first());
        out.extend_from_slice(spelling.map_or(&self.groups[slot as usize].key, |entry| entry.bytes));
        self.accumulators.iter_mut().try_for_each(|accumulator| accumulator.pack(slot, out))
    }

    fn create(&mut self, hash: u64) -> u32 {
        let group = Group { key: Key::new(&self.scratch), rows: 0, touched: false };
        let slot = self.free.pop().unwrap_or(self.groups.len() as u32);
        if let Some(reused) = self.groups.get_mut(slot as usize) {
            *reused = group;
        } else {
            self.groups.push(group);
            self.spellings.iter_mut().for_each(|spellings| spellings.push(Bag::default()));
            self.accumulators.iter_mut().for_each(|accumulator| accumulator.grow());
        }
        self.slots.insert_unique(hash, slot, |&slot| self.hasher.hash_one(&*self.groups[slot as usize].key));
        slot
    }

    fn release(&mut self, slot: u32) {
        let key = std::mem::replace(&mut self.groups[slot as usize].key, Key::new(&[]));
        if let Ok(entry) = self.slots.find_entry(self.hasher.hash_one(&*key), |&other| other == slot) {
            entry.remove();
        }
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.release(slot));
        self.free.push(slot);
    }
}

impl Stateful for Aggregator {
    fn step(&mut self, inputs: Vec<Vec<Changes>>, out: &mut Output) {
        for_each_commit(inputs, |commit, runs| {
            runs.iter().for_each(|run| self.add(run.port, run.changes, run.rows.clone()));
            self.emit(commit, out);
        });
    }

    fn size(&self) -> usize {
        let spellings = self.spellings.iter().flatten().map(|bag| size_of::<Bag>() + bag.size());
        let accumulators = self.accumulators.iter().map(|accumulator| accumulator.size());
        self.slots.allocation_size() + size_of_val(&self.groups[..]) + spellings.chain(accumulators).sum::<usize>()
    }
}
