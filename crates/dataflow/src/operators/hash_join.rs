//! A join on equal keys, run once. The right side stays in its columns, so a pair is two row numbers until it is emitted.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use tidewatch_plan::Join;
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Column, Type, budget};

use crate::changes::{Changes, Stamp};

const END: u32 = u32::MAX;

pub(crate) struct HashJoin {
    /// The kept columns, and after the rows one of NULLs, to pad with.
    right: Batch,
    weights: Vec<i64>,
    keys: Keys,
    /// For each key its hash and its first row, and for each row the next with the same key.
    first: HashTable<(u32, u32)>,
    next: Vec<u32>,
    hasher: DefaultHashBuilder,
}

/// A batch of the left side, part of the way through.
pub(crate) struct Probe {
    left: Changes,
    keys: Keys,
    row: usize,
    /// The right row that it has come to, if it is in the middle of a left row.
    partner: u32,
}

/// The key of each row of a batch.
enum Keys {
    /// One integer, as most are.
    Int(Column),
    /// Encoded, end to end. A row with a NULL in its key has none.
    Encoded { bytes: Vec<u8>, ends: Vec<Option<(usize, usize)>> },
}

#[derive(PartialEq, Hash)]
enum KeyOf<'a> {
    Int(i64),
    Encoded(&'a [u8]),
}

impl Keys {
    fn of(batch: &Batch, columns: &[usize]) -> Self {
        if let [only] = columns
            && let column @ Column::Int(_) = &batch.columns[*only]
        {
            return Self::Int(column.clone());
        }
        let mut bytes = Vec::new();
        let encode = |row| {
            let start = bytes.len();
            batch.encode_key(row, columns.iter().copied(), &mut bytes);
            columns.iter().all(|&column| !batch.columns[column].is_null(row)).then_some((start, bytes.len()))
        };
        Self::Encoded { ends: (0..batch.rows).map(encode).collect(), bytes }
    }

    #[inline]
    fn get(&self, row: usize) -> Option<KeyOf<'_>> {
        match self {
            Self::Int(column) => column.get(row).as_int().map(KeyOf::Int),
            Self::Encoded { bytes, ends } => ends[row].map(|(start, end)| KeyOf::Encoded(&bytes[start..end])),
        }
    }
}

impl HashJoin {
    pub fn new(spec: &Join, types: &[Type], right: &[Changes]) -> Self {
        let mut padding = BatchBuilder::new(types.iter().copied(), 1);
        padding.push_values([]);
        let padding = padding.finish();
        let all = Batch::concat(&right.iter().map(|changes| &changes.batch).chain([&padding]).collect::<Vec<_>>());
        let weights: Vec<_> = right.iter().flat_map(|changes| &changes.stamps).map(|stamp| stamp.weight).collect();
        let (keys, hasher) = (Keys::of(&all, &spec.keys[1]), DefaultHashBuilder::default());
        let (mut first, mut next) = (HashTable::<(u32, u32)>::new(), vec![END; weights.len()]);
        // Backwards, so that each key's rows are chained in their own order.
        let parts = (0..weights.len()).step_by(BATCH_ROWS).map(|start| start..weights.len().min(start + BATCH_ROWS));
        for row in parts.rev().inspect(|part| budget::spend(part.len())).flat_map(Iterator::rev) {
            let Some(key) = keys.get(row) else { continue };
            let hash = hasher.hash_one(&key) as u32;
            let same = |&(other, at): &(u32, u32)| other == hash && keys.get(at as usize).as_ref() == Some(&key);
            let (_, head) =
                first.entry(spread(hash), same, |&(hash, _)| spread(hash)).or_insert((hash, END)).into_mut();
            next[row] = std::mem::replace(head, row as u32);
        }
        Self { right: all.select(&spec.keep[1]), weights, keys, first, next, hasher }
    }

    pub fn probe(spec: &Join, left: &Changes) -> Probe {
        Probe { keys: Keys::of(&left.batch, &spec.keys[0]), left: left.select(&spec.keep[0]), row: 0, partner: END }
    }

    /// The probe's next pairs, if it has any more.
    pub fn pairs(&self, spec: &Join, probe: &mut Probe) -> Option<Changes> {
        let (mut lefts, mut rights, mut stamps) = (Vec::new(), Vec::new(), Vec::<Stamp>::new());
        while probe.row < probe.left.rows() && lefts.len() < BATCH_ROWS {
            let partner = if probe.partner == END { self.find(probe.keys.get(probe.row)) } else { probe.partner };
            if partner != END || spec.outer {
                lefts.push(probe.row as u32);
                rights.push(partner.min(self.weights.len() as u32));
                stamps
                    .push(probe.left.stamps[probe.row].times(self.weights.get(partner as usize).copied().unwrap_or(1)));
            }
            probe.partner = self.next.get(partner as usize).copied().unwrap_or(END);
            probe.row += usize::from(probe.partner == END);
        }
        (!stamps.is_empty())
            .then(|| Changes { batch: probe.left.batch.take(lefts).beside(self.right.take(rights)), stamps })
    }

    #[inline]
    fn find(&self, key: Option<KeyOf<'_>>) -> u32 {
        let Some(hash) = key.as_ref().map(|key| self.hasher.hash_one(key) as u32) else { return END };
        let same = |&(other, at): &(u32, u32)| other == hash && self.keys.get(at as usize) == key;
        self.first.find(spread(hash), same).map_or(END, |&(_, row)| row)
    }
}

/// The table reads both ends of a hash.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
