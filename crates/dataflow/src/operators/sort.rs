//! `ORDER BY … LIMIT … OFFSET`, run once. It orders rows exactly as [`top`](super::top) does.

use std::sync::Arc;

use tidewatch_plan::Top;
use tidewatch_types::expr::Context;
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Result, Type, row};

use super::top::{counts, encode_order};
use crate::changes::{Changes, Output, Stamp};

pub(crate) struct Sorter {
    spec: Arc<Top>,
    /// Each row's partition, order and packed values, end to end.
    bytes: Vec<u8>,
    rows: Vec<Sortable>,
    /// With a limit and one partition, how many of the first rows can matter.
    needed: Option<usize>,
    /// The sort key of a row that already has `needed` rows before it.
    cutoff: Option<Vec<u8>>,
    /// While emitting: the next row, and how many of its partition's rows are still to be skipped and to be taken.
    next: usize,
    left: [i64; 2],
}

#[derive(Clone, Copy)]
struct Sortable {
    /// The first bytes, which settle most comparisons without a visit to the rest.
    lead: u128,
    start: usize,
    partition: u32,
    split: u32,
    length: u32,
    weight: i64,
}

impl Sortable {
    fn bytes<'a>(&self, all: &'a [u8]) -> &'a [u8] {
        &all[self.start..self.start + self.length as usize]
    }
}

impl Sorter {
    pub fn new(spec: &Arc<Top>, context: &Context) -> Result<Self> {
        let counts = (spec.partition == 0).then(|| counts(spec, &Batch::unit(), context)).transpose()?;
        let needed = counts.and_then(|[offset, limit]| usize::try_from(offset.checked_add(limit)?).ok());
        Ok(Self {
            spec: spec.clone(),
            bytes: Vec::new(),
            rows: Vec::new(),
            needed,
            cutoff: None,
            next: 0,
            left: [0; 2],
        })
    }

    pub fn add(&mut self, changes: &Changes) {
        for (row, stamp) in changes.stamps.iter().enumerate() {
            let start = self.bytes.len();
            changes.batch.encode_key(row, 0..self.spec.partition, &mut self.bytes);
            let partition = (self.bytes.len() - start) as u32;
            encode_order(&self.spec, &changes.batch, row, &mut self.bytes);
            if self.cutoff.as_ref().is_some_and(|cutoff| self.bytes[start..] > cutoff[..]) {
                self.bytes.truncate(start);
                continue;
            }
            let split = (self.bytes.len() - start) as u32;
            changes.batch.pack(row, &mut self.bytes);
            let (mut lead, bytes) = ([0; 16], &self.bytes[start..]);
            lead[..bytes.len().min(16)].copy_from_slice(&bytes[..bytes.len().min(16)]);
            let (lead, length) = (u128::from_be_bytes(lead), bytes.len() as u32);
            self.rows.push(Sortable { lead, start, partition, split, length, weight: stamp.weight });
        }
        if let Some(needed) = self.needed.filter(|&needed| self.rows.len() / 2 > needed.max(BATCH_ROWS / 4)) {
            self.keep_first(needed);
        }
    }

    pub fn sort(&mut self) {
        let all = &self.bytes;
        self.rows.sort_unstable_by(|a, b| a.lead.cmp(&b.lead).then_with(|| a.bytes(all).cmp(b.bytes(all))));
    }

    fn keep_first(&mut self, needed: usize) {
        self.sort();
        let all = std::mem::take(&mut self.bytes);
        self.cutoff = Some(self.rows[needed].bytes(&all)[..self.rows[needed].split as usize].to_vec());
        self.rows.truncate(needed);
        for row in &mut self.rows {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(row.bytes(&all));
            row.start = start;
        }
    }

    /// After [`sort`](Self::sort), emits the next batch. False once there is no more.
    pub fn emit(&mut self, types: &[Type], context: &Context, out: &mut Output) -> Result<bool> {
        while !out.is_full() {
            let Some(row) = self.rows.get(self.next) else { return Ok(false) };
            let partition = |row: &Sortable| &row.bytes(&self.bytes)[..row.partition as usize];
            let packed = &row.bytes(&self.bytes)[row.split as usize..];
            if self.next == 0 || partition(row) != partition(&self.rows[self.next - 1]) {
                let mut first = BatchBuilder::new(types[..self.spec.partition].iter().copied(), 1);
                first.push_packed(packed);
                self.left = counts(&self.spec, &first.finish(), context)?;
            }
            let weight = take(&mut self.left, row.weight);
            if weight > 0 {
                out.push(row::cells(packed), Stamp::ONCE.times(weight));
            }
            self.next += 1;
        }
        Ok(true)
    }
}

/// How many of a row's `copies` are in the result, given how many rows are `left` to skip and to take.
pub(crate) fn take([skip, take]: &mut [i64; 2], copies: i64) -> i64 {
    let skipped = copies.min(*skip);
    let taken = (copies - skipped).min(*take);
    (*skip, *take) = (*skip - skipped, *take - taken);
    taken
}
