//! Puts rows in order of time, by holding each until no earlier one can come.
//!
//! Rows stay in the batches that they came in, each sorted by time. Passing time takes the front off some of these, and
//! only if those fronts are out of order among themselves are the rows copied.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use tidewatch_plan::Plan;
use tidewatch_types::key::Direction;
use tidewatch_types::{BATCH_ROWS, Batch, Result};

use super::saved::{self, Reader};
use super::{Given, Operator, times};
use crate::changes::{Changes, Stamp};

/// A batch costs a few hundred bytes a column, so those with fewer rows than this are merged, this many at a time.
const SMALL: usize = 64;

pub(crate) struct Hold {
    output: Plan,
    time: usize,
    order: Vec<(usize, Direction)>,
    /// Numbered as they came.
    chunks: BTreeMap<u64, Chunk>,
    /// Each chunk's least time, and its number.
    queue: BTreeSet<(i64, u64)>,
    next_number: u64,
    /// How many small chunks have come since the last that was large or merged.
    small: usize,
}

/// Rows sorted by time, and then as they came.
struct Chunk {
    batch: Batch,
    /// How many of the first have been given.
    given: usize,
}

impl Chunk {
    fn rest(&self) -> Batch {
        self.batch.slice(self.given, self.batch.rows - self.given)
    }
}

impl Hold {
    pub fn new(output: &Plan, time: usize, order: &[(usize, Direction)]) -> Self {
        let (output, order) = (output.clone(), order.to_vec());
        Self { output, time, order, chunks: BTreeMap::new(), queue: BTreeSet::new(), next_number: 0, small: 0 }
    }

    fn hold(&mut self, batch: Batch) {
        let times = times(&batch, self.time);
        let batch = if times.is_sorted() { batch } else { batch.take(by_time(times)) };
        self.insert(self.next_number, Chunk { batch, given: 0 });
        self.next_number += 1;
    }

    fn insert(&mut self, number: u64, chunk: Chunk) {
        self.queue.insert(self.place(number, &chunk));
        self.chunks.insert(number, chunk);
    }

    fn place(&self, number: u64, chunk: &Chunk) -> (i64, u64) {
        (times(&chunk.batch, self.time)[chunk.given], number)
    }

    fn merge_small(&mut self) {
        let first = self.next_number - std::mem::take(&mut self.small) as u64;
        let mut parts = Vec::new();
        for (number, chunk) in self.chunks.split_off(&first) {
            self.queue.remove(&self.place(number, &chunk));
            parts.push(chunk.rest());
        }
        self.hold(concat(parts));
    }

    /// Takes the rows below `passed` from each chunk that has any, in the order in which the chunks came.
    fn take_fronts(&mut self, passed: i64) -> Vec<Batch> {
        let mut numbers = Vec::new();
        while self.queue.first().is_some_and(|&(time, _)| time < passed) {
            numbers.extend(self.queue.pop_first().map(|(_, number)| number));
        }
        numbers.sort_unstable();
        numbers.into_iter().map(|number| self.take_front(number, passed)).collect()
    }

    fn take_front(&mut self, number: u64, passed: i64) -> Batch {
        let Chunk { batch, given } = self.chunks.remove(&number).expect("a queued chunk is held");
        let end = times(&batch, self.time).partition_point(|&time| time < passed);
        if end - given == batch.rows {
            return batch;
        }
        let front = batch.slice(given, end - given);
        match batch.rows - end {
            0 => {}
            // A few rows must not keep the memory of many.
            left if left < batch.rows / 4 => {
                self.insert(number, Chunk { batch: batch.take((end as u32..batch.rows as u32).collect()), given: 0 });
            }
            _ => self.insert(number, Chunk { batch, given: end }),
        }
        front
    }

    /// The order of two rows of equal time.
    #[inline]
    fn compare(&self, (a, row_a): (&Batch, usize), (b, row_b): (&Batch, usize)) -> Ordering {
        let by = |&(column, direction): &(usize, Direction)| {
            direction.compare(&a.columns[column].get(row_a), &b.columns[column].get(row_b))
        };
        self.order.iter().map(by).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// Whether batches that are each sorted by time are wholly in order, end to end.
    fn is_in_order(&self, fronts: &[Batch]) -> bool {
        let across = |a: &Batch, b: &Batch| {
            let by_time = times(a, self.time)[a.rows - 1].cmp(&times(b, self.time)[0]);
            by_time.then_with(|| self.compare((a, a.rows - 1), (b, 0))).is_le()
        };
        let within = |batch: &Batch| {
            let times = times(batch, self.time);
            (1..batch.rows)
                .all(|row| times[row - 1] < times[row] || self.compare((batch, row - 1), (batch, row)).is_le())
        };
        fronts.is_sorted_by(across) && (self.order.is_empty() || fronts.iter().all(within))
    }

    fn give_sorted(&self, all: &Batch, out: &mut Given) {
        let times = times(all, self.time);
        let mut rows = by_time(times);
        if !self.order.is_empty() {
            for peers in rows.chunk_by_mut(|&a, &b| times[a as usize] == times[b as usize]) {
                peers.sort_by(|&a, &b| self.compare((all, a as usize), (all, b as usize)));
            }
        }
        rows.chunks(BATCH_ROWS).for_each(|rows| give(all.take(rows.to_vec()), out));
    }
}

impl Operator for Hold {
    fn add(&mut self, _: usize, rows: &[Batch], _: &mut Given) {
        for batch in rows {
            self.hold(batch.clone());
            self.small = if batch.rows < SMALL { self.small + 1 } else { 0 };
            if self.small == SMALL {
                self.merge_small();
            }
        }
    }

    fn pass(&mut self, _: usize, passed: i64, out: &mut Given) {
        let fronts = self.take_fronts(passed);
        if self.is_in_order(&fronts) { give_evenly(fronts, out) } else { self.give_sorted(&concat(fronts), out) }
    }

    fn due(&self, _: usize) -> Option<i64> {
        self.queue.first()?.0.checked_add(1)
    }

    fn save(&mut self, out: &mut Vec<u8>) {
        saved::put_count(self.chunks.len(), out);
        self.chunks.values().for_each(|chunk| saved::put_batch(&chunk.rest(), out));
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let mut reader = Reader::new(saved);
        for _ in 0..reader.count()? {
            let batch = reader.batch(&self.output.types)?;
            if batch.rows == 0 {
                return Err(saved::damaged());
            }
            self.hold(batch);
        }
        reader.finish()
    }

    fn size(&self) -> usize {
        let columns = self.chunks.values().flat_map(|chunk| &chunk.batch.columns);
        columns.map(|column| size_of_val(column) + column.array().to_data().get_slice_memory_size().unwrap_or(0)).sum()
    }
}

/// The rows in order of time, and then as they are.
fn by_time(times: &[i64]) -> Vec<u32> {
    let mut rows: Vec<_> = times.iter().copied().zip(0..).collect();
    rows.sort_by_key(|&(time, _)| time);
    rows.into_iter().map(|(_, row)| row).collect()
}

fn concat(mut parts: Vec<Batch>) -> Batch {
    if parts.len() == 1 { parts.remove(0) } else { Batch::concat(&parts.iter().collect::<Vec<_>>()) }
}

/// Gives rows as they are, but with short batches joined and long ones cut.
fn give_evenly(batches: Vec<Batch>, out: &mut Given) {
    let mut batches = batches.into_iter().peekable();
    while let Some(first) = batches.next() {
        let (mut rows, mut parts) = (first.rows, vec![first]);
        while let Some(next) = batches.next_if(|next| rows + next.rows <= BATCH_ROWS) {
            rows += next.rows;
            parts.push(next);
        }
        let batch = concat(parts);
        if rows <= BATCH_ROWS {
            give(batch, out);
        } else {
            (0..rows).step_by(BATCH_ROWS).for_each(|start| give(batch.slice(start, BATCH_ROWS.min(rows - start)), out));
        }
    }
}

fn give(batch: Batch, out: &mut Given) {
    out.rows.give(Changes::all(batch, Stamp::ONCE));
}
