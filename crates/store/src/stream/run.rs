//! Consecutive rows of a stream, with the marks that divide them among commits.

use std::ops::Range;

use tidewatch_types::{Batch, Column};

use super::block::Moment;

/// Some rows of one commit, or none if it only moved the watermark.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub moment: Moment,
    pub rows: usize,
}

#[derive(Clone)]
pub(super) struct Run {
    pub marks: Vec<Mark>,
    /// With no rows, it may have no columns.
    pub batch: Batch,
}

impl Run {
    pub fn of(moment: Moment, batch: Batch) -> Self {
        Self { marks: vec![Mark { moment, rows: batch.rows }], batch }
    }

    pub fn concat(runs: &[&Self]) -> Self {
        let batches: Vec<_> = runs.iter().map(|run| &run.batch).filter(|batch| batch.rows > 0).collect();
        let batch = match batches[..] {
            [] => Batch::default(),
            [only] => only.clone(),
            _ => Batch::concat(&batches),
        };
        Self { marks: runs.iter().flat_map(|run| &run.marks).copied().collect(), batch }
    }

    /// Has only these columns.
    pub fn select(&self, columns: &[usize]) -> Self {
        let batch = if self.batch.rows == 0 { Batch::default() } else { self.batch.select(columns) };
        Self { marks: self.marks.clone(), batch }
    }

    pub fn times(&self, rowtime: usize) -> &[i64] {
        match self.batch.columns.get(rowtime) {
            Some(Column::Int(times)) => times.values(),
            _ => &[],
        }
    }
}

pub(super) fn slice(batch: &Batch, rows: Range<usize>) -> Batch {
    if rows.len() == batch.rows { batch.clone() } else { batch.slice(rows.start, rows.len()) }
}

/// The bytes that the values take, not counting the rest of any buffer that they are a slice of.
pub fn size_of_rows(batch: &Batch) -> usize {
    let varying = |offsets: &[i64]| (offsets[batch.rows] - offsets[0]) as usize + 8 * batch.rows;
    let size = |column: &Column| match column {
        Column::Bool(_) => batch.rows,
        Column::Int(_) | Column::Float(_) => 8 * batch.rows,
        Column::Interval(_) => 16 * batch.rows,
        Column::Numeric(_) => 32 * batch.rows,
        Column::Text(array) => varying(array.offsets()),
        Column::Bytes(array) | Column::Array(array) | Column::Jsonb(array) => varying(array.offsets()),
    };
    batch.columns.iter().map(size).sum()
}
