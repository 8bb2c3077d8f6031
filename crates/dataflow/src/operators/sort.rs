//! `ORDER BY … LIMIT … OFFSET`, run once. It orders rows exactly as [`top`](super::top) does.

use std::sync::Arc;

use tidewatch_plan::Top;
use tidewatch_types::budget::Held;
use tidewatch_types::expr::Context;
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Expr, Result, Type, row};

use super::contenders::Contenders;
use super::top::{counts, encode_order};
use super::{make_room, sort_in_parts};
use crate::changes::{Changes, Output, Stamp};

pub(crate) struct Sorter {
    spec: Arc<Top>,
    /// Each row's partition, order and packed values, end to end.
    bytes: Vec<u8>,
    rows: Vec<Sortable>,
    /// The offset and the limit, if they are the same for every partition.
    counts: Option<[i64; 2]>,
    /// With a limit, how many of a partition's first rows can matter.
    needed: Option<usize>,
    /// With one partition, the sort key of a row that already has `needed` rows before it.
    cutoff: Option<Vec<u8>>,
    /// While emitting: the next row, and how many of its partition's rows are still to be skipped and to be taken.
    next: usize,
    left: [i64; 2],
    held: Held,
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
    /// Reads and sorts all of `input`.
    pub fn new(spec: &Arc<Top>, context: &Context, input: impl Iterator<Item = Result<Changes>>) -> Result<Self> {
        let varies = |count: &Expr| count.is_volatile() || count.any(&mut |expr| expr.as_column().is_some());
        let counts = match spec.partition {
            0 => Some(counts(spec, &Batch::unit(), context)?),
            _ if varies(&spec.limit) || varies(&spec.offset) => None,
            // A bad count is an error only if there is a partition.
            _ => counts(spec, &Batch::unit(), context).ok(),
        };
        let limited = counts.filter(|&[_, limit]| limit < i64::MAX);
        let needed = limited.and_then(|[offset, limit]| usize::try_from(offset.checked_add(limit)?).ok());
        let (bytes, rows, held) = Default::default();
        let mut sorter =
            Self { spec: spec.clone(), bytes, rows, counts, needed, cutoff: None, next: 0, left: [0; 2], held };
        if let Some(needed) = needed.filter(|_| spec.partition > 0) {
            let kept = Contenders::new(spec.partition, &spec.order, false).sift(input, |_, _| needed)?;
            kept.into_iter().for_each(|changes| sorter.add(&changes));
        } else {
            for changes in input {
                sorter.add(&changes?);
            }
        }
        sorter.sort();
        Ok(sorter)
    }

    fn add(&mut self, changes: &Changes) {
        // A row is there as its key and as its values.
        make_room(&mut self.bytes, 2 * changes.cost());
        make_room(&mut self.rows, changes.rows());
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
        let is_overfull =
            |&needed: &usize| self.spec.partition == 0 && self.rows.len() / 2 > needed.max(BATCH_ROWS / 4);
        if let Some(needed) = self.needed.filter(is_overfull) {
            self.keep_first(needed);
        }
        self.held.set(self.bytes.capacity() + self.rows.capacity() * size_of::<Sortable>());
    }

    fn sort(&mut self) {
        let all = &self.bytes;
        sort_in_parts(&mut self.rows, &|a, b| a.lead.cmp(&b.lead).then_with(|| a.bytes(all).cmp(b.bytes(all))));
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

    /// Emits the next batch. False once there is no more.
    pub fn emit(&mut self, types: &[Type], context: &Context, out: &mut Output) -> Result<bool> {
        while !out.is_full() {
            let Some(row) = self.rows.get(self.next) else { return Ok(false) };
            let partition = |row: &Sortable| &row.bytes(&self.bytes)[..row.partition as usize];
            let packed = &row.bytes(&self.bytes)[row.split as usize..];
            if self.next == 0 || partition(row) != partition(&self.rows[self.next - 1]) {
                self.left = self.counts_for(packed, types, context)?;
            }
            let weight = take(&mut self.left, row.weight);
            if weight > 0 {
                out.push(row::cells(packed), Stamp::ONCE.times(weight));
            }
            self.next += 1;
        }
        Ok(true)
    }

    /// The offset and the limit for the partition of a packed row.
    fn counts_for(&self, packed: &[u8], types: &[Type], context: &Context) -> Result<[i64; 2]> {
        if let Some(counts) = self.counts {
            return Ok(counts);
        }
        let mut first = BatchBuilder::new(types[..self.spec.partition].iter().copied(), 1);
        first.push_packed(packed);
        counts(&self.spec, &first.finish(), context)
    }
}

/// How many of a row's `copies` are in the result, given how many rows are `left` to skip and to take.
pub(crate) fn take([skip, take]: &mut [i64; 2], copies: i64) -> i64 {
    let skipped = copies.min(*skip);
    let taken = (copies - skipped).min(*take);
    (*skip, *take) = (*skip - skipped, *take - taken);
    taken
}
