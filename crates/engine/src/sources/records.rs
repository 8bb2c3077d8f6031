//! What a source has read, and how that becomes whole rows.

use std::ops::Range;

use tidewatch_sql::statement::Filling;
use tidewatch_types::expr::Context;
use tidewatch_types::{Batch, BatchBuilder, Column, Error, Result, Type};

/// Values for a source's [destinations](super::Source::destinations), each of its column's type and modifier.
#[derive(Clone, Debug, Default)]
pub struct Records {
    pub values: Batch,
    /// For each column, the rows that said nothing of it, in order. They hold NULL, and get the column's default.
    pub absent: Vec<Vec<u32>>,
}

/// A record that made no row.
#[derive(Clone, Debug)]
pub struct Rejection {
    /// Such as a file and a line.
    pub place: String,
    pub record: String,
    pub error: Error,
}

impl Records {
    /// The stored rows for some of the records, before generated columns and checks.
    pub(crate) fn fill(&self, rows: Range<usize>, filling: &Filling, context: &Context) -> Result<Batch> {
        let (target, given) = (&filling.rules.table, self.values.slice(rows.start, rows.len()));
        let mut given = target.fillable_columns().zip(given.columns).zip(&self.absent).peekable();
        let columns = filling.defaults.iter().enumerate().map(|(at, default)| {
            let defaults = |rows| default.evaluate(&Batch { columns: Vec::new(), rows }, context);
            let Some(((_, values), absent)) = given.next_if(|((next, _), _)| *next == at) else {
                return defaults(rows.len());
            };
            let [first, end] = [rows.start, rows.end].map(|row| absent.partition_point(|&it| (it as usize) < row));
            let column = &target.columns[at];
            if first == end || column.default.is_none() && column.identity.is_none() {
                return Ok(values);
            }
            let mut picks: Vec<_> = (0..rows.len() as u32).collect();
            for (&row, default) in absent[first..end].iter().zip(rows.len() as u32..) {
                picks[row as usize - rows.start] = default;
            }
            Ok(Column::concat(&[&values, &defaults(end - first)?]).take(&picks.into()))
        });
        Ok(Batch { columns: columns.collect::<Result<_>>()?, rows: rows.len() })
    }
}

/// Does `work` on all of `rows`, or else on halves of them until those that fail stand alone.
pub(super) fn sift(
    rows: Range<usize>,
    work: &mut impl FnMut(Range<usize>) -> Result<()>,
    failed: &mut Vec<(usize, Error)>,
) {
    match work(rows.clone()) {
        Ok(()) => {}
        Err(error) if rows.len() == 1 => failed.push((rows.start, error)),
        Err(_) => {
            let middle = rows.start.midpoint(rows.end);
            sift(rows.start..middle, work, failed);
            sift(middle..rows.end, work, failed);
        }
    }
}

impl Rejection {
    /// Rows for `tidewatch.rejected_rows`, with their ROWTIME.
    pub(super) fn rows(all: &[Self], source: &str, now: i64) -> Batch {
        let mut rows = BatchBuilder::new([Type::Text; 5].into_iter().chain([Type::TimestampTz]), all.len());
        for Self { place, record, error } in all {
            let cause = super::explain(error);
            let texts = [source, place, record, error.code.as_str(), &cause];
            rows.push_values(texts.into_iter().map(Into::into).chain([now.into()]));
        }
        rows.finish()
    }
}
