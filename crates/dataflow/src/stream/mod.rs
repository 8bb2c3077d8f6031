//! Runs streaming plans. A [`Pipeline`] is one plan for one row of constants, and takes a commit at a time.

mod arrived;
mod durable;
mod gated;
mod lows;
mod pipeline;
mod plain;
pub(crate) mod timed;

use std::sync::Arc;

pub use durable::{Packed as PackedPipeline, Record as StepRecord};
pub use pipeline::{Pipeline, Rejected};
use serde::{Deserialize, Serialize};
use tidewatch_plan::Source;
use tidewatch_types::{Batch, Column, Layout, TableId, Value};

use crate::Tables;

/// What a pipeline knows of a commit, besides its rows.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    /// As the commit left them.
    pub tables: &'a Arc<dyn Tables>,
    pub now: i64,
    /// A stream's watermark before the commit, and after it.
    pub watermarks: &'a dyn Fn(TableId) -> [i64; 2],
}

/// The rows that one commit added to a stream.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arrival {
    pub stream: TableId,
    /// The number of the first row.
    pub first_row: i64,
    /// Without their numbers.
    pub batches: Vec<Batch>,
}

impl Arrival {
    /// Each batch, with the number of its first row.
    pub(crate) fn numbered(&self) -> impl Iterator<Item = (i64, &Batch)> {
        self.batches
            .iter()
            .scan(self.first_row, |next, batch| Some((std::mem::replace(next, *next + batch.rows as i64), batch)))
    }

    /// The rows as a source gives them.
    pub fn through(&self, source: &Source) -> Vec<Batch> {
        self.numbered().map(|(first_row, batch)| pick(source, first_row, batch, None)).collect()
    }
}

/// A source's columns of some `rows` of a batch, or of all.
pub(crate) fn pick(source: &Source, first_row: i64, batch: &Batch, rows: Option<Vec<u32>>) -> Batch {
    let stored = source.columns.strip_suffix(&[batch.columns.len()]);
    let (mut picked, count) =
        (batch.select(stored.unwrap_or(&source.columns)), rows.as_ref().map_or(batch.rows, Vec::len));
    let number = |at: usize| Value::Int(first_row + rows.as_ref().map_or(at as i64, |rows| rows[at].into()));
    let numbers = stored.map(|_| Column::from_values(Layout::Int, (0..count).map(number)));
    if let Some(rows) = rows {
        picked = picked.take(rows);
    }
    picked.columns.extend(numbers);
    picked
}
