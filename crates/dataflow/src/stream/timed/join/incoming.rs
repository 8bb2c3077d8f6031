//! A batch of one input's new rows, with all that can be worked out without the join's state.

use std::cell::Cell;

use tidewatch_plan::TimedJoin;
use tidewatch_types::Batch;

use super::timeline::Life;
use crate::stream::timed::times;

pub(super) struct Incoming {
    pub port: usize,
    pub batch: Batch,
    /// None where the deadline is NULL.
    pub lives: Vec<Option<Life>>,
    /// Encoded.
    pub keys: Strings,
    /// The columns that are kept, packed.
    pub kept: Strings,
    /// The key columns that have any NULL.
    nullable: Vec<usize>,
    pub matched: Vec<Cell<bool>>,
}

/// One for each row, end to end.
pub(super) struct Strings {
    bytes: Vec<u8>,
    /// Where each starts, and where the last ends.
    starts: Vec<usize>,
}

impl Incoming {
    pub fn new(spec: &TimedJoin, port: usize, batch: Batch) -> Self {
        let (keys, kept) = (batch.select(&spec.keys[port]), batch.select(&spec.keep[port]));
        let deadlines = &batch.columns[spec.deadline[port]];
        let life = |(row, (&time, &deadline))| (!deadlines.is_null(row)).then_some(Life { time, deadline });
        let lives = times(&batch, spec.time[port]).iter().zip(times(&batch, spec.deadline[port])).enumerate().map(life);
        Self {
            port,
            lives: lives.collect(),
            keys: Strings::of(&keys, |row, out| keys.encode_key(row, 0..keys.columns.len(), out)),
            kept: Strings::of(&kept, |row, out| kept.pack(row, out)),
            nullable: spec.keys[port].iter().copied().filter(|&at| batch.columns[at].nulls().is_some()).collect(),
            matched: vec![Cell::new(false); batch.rows],
            batch,
        }
    }

    /// None if the row can have no partner.
    #[inline]
    pub fn joinable(&self, row: usize) -> Option<Life> {
        self.lives[row].filter(|_| !self.nullable.iter().any(|&column| self.batch.columns[column].is_null(row)))
    }
}

impl Strings {
    fn of(batch: &Batch, write: impl Fn(usize, &mut Vec<u8>)) -> Self {
        let (mut bytes, mut starts) = (Vec::with_capacity(batch.size()), Vec::with_capacity(batch.rows + 1));
        starts.push(0);
        for row in 0..batch.rows {
            write(row, &mut bytes);
            starts.push(bytes.len());
        }
        Self { bytes, starts }
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.starts[row]..self.starts[row + 1]]
    }
}
