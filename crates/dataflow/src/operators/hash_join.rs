//! A join on equal keys, run once. The right side stays in its columns, so a pair is two row numbers until it is emitted.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, Int64Array};
use arrow_buffer::Buffer;
use tidewatch_plan::Join;
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Column, Type, budget};

use super::places::Places;
use crate::changes::Changes;

/// In place of a row.
const NONE: u32 = u32::MAX;
/// Integer keys are dense if their span is at most this many times their number.
const MOST_SPREAD: u64 = 16;

pub(crate) struct HashJoin {
    /// The kept columns, and after the rows one of NULLs, to pad with.
    right: Batch,
    firsts: Firsts,
    /// None if no two rows have the same key.
    runs: Option<Runs>,
    /// Empty if all are 1.
    weights: Vec<i64>,
}

/// Finds the first row that has a key.
enum Firsts {
    /// Has a place for every integer from the least key to the greatest.
    Dense {
        least: i64,
        rows: Vec<u32>,
    },
    Hashed {
        keys: Keys,
        rows: Places,
    },
}

/// The rows of each key side by side, in their own order.
struct Runs {
    rows: Vec<u32>,
    /// For a key's first row, where its run starts. It ends where the next row's starts.
    starts: Vec<u32>,
}

/// A batch of the left side, part of the way through.
pub(crate) struct Probe {
    left: Changes,
    /// The rows that have pairs still to come, last first. Each has what is left of its run, or else its one partner.
    pending: Vec<(u32, Range<u32>)>,
}

/// The key of each row of a batch.
#[derive(Clone)]
enum Keys {
    /// One integer, as most are.
    Int(Int64Array),
    /// Encoded, end to end. A row with a NULL in its key has none.
    Encoded { bytes: Buffer, ends: Arc<[Option<(usize, usize)>]> },
}

#[derive(Clone, Copy, PartialEq, Hash)]
enum KeyOf<'a> {
    Int(i64),
    Encoded(&'a [u8]),
}

impl Keys {
    fn of(batch: &Batch, columns: &[usize]) -> Self {
        if let [only] = columns
            && let Column::Int(ints) = &batch.columns[*only]
        {
            return Self::Int(ints.clone());
        }
        let mut bytes = Vec::new();
        let encode = |row| {
            let start = bytes.len();
            batch.encode_key(row, columns.iter().copied(), &mut bytes);
            columns.iter().all(|&column| !batch.columns[column].is_null(row)).then_some((start, bytes.len()))
        };
        Self::Encoded { ends: (0..batch.rows).map(encode).collect(), bytes: bytes.into() }
    }

    #[inline]
    fn get(&self, row: usize) -> Option<KeyOf<'_>> {
        match self {
            Self::Int(ints) => ints.is_valid(row).then(|| KeyOf::Int(ints.value(row))),
            Self::Encoded { bytes, ends } => ends[row].map(|(start, end)| KeyOf::Encoded(&bytes[start..end])),
        }
    }
}

impl Firsts {
    fn new(keys: &Keys, count: usize) -> Self {
        if let Keys::Int(ints) = keys
            && let Some((least, greatest)) = ints.iter().flatten().min().zip(ints.iter().flatten().max())
            && greatest.abs_diff(least) < MOST_SPREAD * count as u64
        {
            return Self::Dense { least, rows: vec![NONE; greatest.abs_diff(least) as usize + 1] };
        }
        Self::Hashed { keys: keys.clone(), rows: Places::default() }
    }

    /// Rows are added in order. Gives the first that has this one's key.
    #[inline]
    fn add(&mut self, key: KeyOf<'_>, row: u32) -> u32 {
        match (self, key) {
            (Self::Dense { least, rows }, KeyOf::Int(key)) => {
                let first = &mut rows[key.abs_diff(*least) as usize];
                *first = row.min(*first);
                *first
            }
            (Self::Dense { .. }, KeyOf::Encoded(_)) => unreachable!("dense keys are integers"),
            (Self::Hashed { keys, rows }, key) => {
                let hash = rows.hash(key);
                rows.find(hash, |other| keys.get(other as usize) == Some(key)).unwrap_or_else(|| {
                    rows.insert(hash, row);
                    row
                })
            }
        }
    }

    /// For a whole batch, so that its cache misses overlap.
    fn find_all(&self, sought: &Keys, count: usize) -> Vec<u32> {
        match (self, sought) {
            (Self::Dense { least, rows }, Keys::Int(ints)) => {
                let find = |key: i64| rows.get(usize::try_from(key.checked_sub(*least)?).ok()?);
                ints.iter().map(|key| *key.and_then(find).unwrap_or(&NONE)).collect()
            }
            (Self::Dense { .. }, Keys::Encoded { .. }) => unreachable!("both sides' keys have one type"),
            (Self::Hashed { keys, rows }, _) => {
                let find = |key| rows.find(rows.hash(key), |row| keys.get(row as usize) == Some(key));
                (0..count).map(|row| sought.get(row).and_then(find).unwrap_or(NONE)).collect()
            }
        }
    }
}

impl Runs {
    /// Sorts by counting. `firsts` has for each row the first with its key.
    fn of(firsts: &[u32]) -> Option<Self> {
        let keyed = || (0..firsts.len()).filter(|&row| firsts[row] != NONE).map(|row| (row, firsts[row] as usize));
        keyed().find(|(row, first)| row != first)?;
        let (mut starts, mut end) = (vec![0; firsts.len() + 1], 0);
        keyed().for_each(|(_, first)| starts[first] += 1);
        for count in &mut starts {
            end += *count;
            *count = end;
        }
        let mut rows = vec![0; end as usize];
        for (row, first) in keyed().rev() {
            starts[first] -= 1;
            rows[starts[first] as usize] = row as u32;
        }
        Some(Self { rows, starts })
    }
}

impl HashJoin {
    pub fn new(spec: &Join, types: &[Type], right: &[Changes]) -> Self {
        let mut padding = BatchBuilder::new(types.iter().copied(), 1);
        padding.push_values([]);
        let padding = padding.finish();
        let all = Batch::concat(&right.iter().map(|changes| &changes.batch).chain([&padding]).collect::<Vec<_>>());
        let (keys, count) = (Keys::of(&all, &spec.keys[1]), all.rows - 1);
        let (mut firsts, mut first_of_each) = (Firsts::new(&keys, count), Vec::with_capacity(count));
        for start in (0..count).step_by(BATCH_ROWS) {
            let rows = start..count.min(start + BATCH_ROWS);
            budget::spend(rows.len());
            first_of_each.extend(rows.map(|row| keys.get(row).map_or(NONE, |key| firsts.add(key, row as u32))));
        }
        let weights = right.iter().flat_map(|changes| &changes.stamps).map(|stamp| stamp.weight);
        let weights = if weights.clone().all(|weight| weight == 1) { Vec::new() } else { weights.collect() };
        Self { right: all.select(&spec.keep[1]), firsts, runs: Runs::of(&first_of_each), weights }
    }

    pub fn probe(&self, spec: &Join, left: Changes) -> Probe {
        let firsts = self.firsts.find_all(&Keys::of(&left.batch, &spec.keys[0]), left.rows());
        let padding = self.right.rows as u32 - 1;
        let partners = |(row, &first): (usize, &u32)| match &self.runs {
            _ if first == NONE => spec.outer.then_some((row as u32, padding..padding + 1)),
            Some(runs) => Some((row as u32, runs.starts[first as usize]..runs.starts[first as usize + 1])),
            None => Some((row as u32, first..first + 1)),
        };
        let pending = firsts.iter().enumerate().rev().filter_map(partners).collect();
        Probe { left: Changes { batch: left.batch.select(&spec.keep[0]), ..left }, pending }
    }

    /// The probe's next pairs, if it has any more.
    pub fn pairs(&self, probe: &mut Probe) -> Option<Changes> {
        let (mut lefts, mut rights) = (Vec::new(), Vec::new());
        while lefts.len() < BATCH_ROWS
            && let Some((row, partners)) = probe.pending.last_mut()
        {
            // The padding lies beyond every run.
            let partner = |at: u32| self.runs.as_ref().and_then(|runs| runs.rows.get(at as usize)).map_or(at, |it| *it);
            rights.extend(partners.take(BATCH_ROWS - lefts.len()).map(partner));
            lefts.resize(rights.len(), *row);
            probe.pending.pop_if(|(_, partners)| Range::is_empty(partners));
        }
        let weight = |right: u32| self.weights.get(right as usize).copied().unwrap_or(1);
        let stamp = |(&left, &right): (&u32, &u32)| probe.left.stamps[left as usize].times(weight(right));
        let stamps: Vec<_> = lefts.iter().zip(&rights).map(stamp).collect();
        (!stamps.is_empty())
            .then(|| Changes { batch: probe.left.batch.take(lefts).beside(self.right.take(rights)), stamps })
    }
}
