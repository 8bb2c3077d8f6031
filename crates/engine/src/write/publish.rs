//! `INSERT` into a stream. Rows stay in their columns from the query to the commit.

use tidewatch_types::time::is_infinite;
use tidewatch_types::{Batch, Column, Result};

use super::formula::Evaluator;
use super::target::Placed;
use super::{Target, constraints};
use crate::transaction::Transaction;

/// Publishes a query's rows. Returns how many there were, and what `returning` makes of them.
pub(super) fn run(
    target: &Target<'_>,
    batches: impl Iterator<Item = Result<Batch>>,
    mut returning: Option<&mut Evaluator<'_>>,
    transaction: &mut Transaction,
) -> Result<(usize, Vec<Batch>)> {
    // The query holds the root, which publishing would otherwise have to copy.
    let checked = batches.map(|batch| target.for_stream(batch?, transaction.began).map_err(|(_, error)| error));
    let (mut count, mut returned) = (0, Vec::new());
    for batch in checked.collect::<Result<Vec<_>>>()? {
        if let Some(evaluator) = &mut returning {
            // SQL has no name for the row number, but a row has a place for it.
            let numbers = Batch { columns: vec![Column::Int(vec![0; batch.rows].into())], rows: batch.rows };
            returned.push(evaluator.evaluate(&batch.clone().beside(numbers))?);
        }
        count += batch.rows;
        transaction.publish(target.table().id, batch);
    }
    Ok((count, returned))
}

impl Target<'_> {
    /// Makes rows fit to [publish](Transaction::publish). `batch` starts with the stream's visible columns, and any
    /// others are dropped. A hidden ROWTIME is `now`.
    pub fn for_stream(&self, mut batch: Batch, now: i64) -> Placed<Batch> {
        let (visible, stream) = (self.table().columns.len(), self.table().as_stream().expect("the target is a stream"));
        batch.columns.truncate(visible);
        if stream.rowtime == visible {
            batch.columns.push(Column::Int(vec![now; batch.rows].into()));
            return self.complete(batch);
        }
        let batch = self.complete(batch)?;
        let Column::Int(times) = &batch.columns[stream.rowtime] else { unreachable!("ROWTIME is a timestamp") };
        match times.iter().position(|time| time.is_none_or(is_infinite)) {
            Some(row) => Err((row, constraints::bad_rowtime(self, stream.rowtime, &batch.row(row)))),
            None => Ok(batch),
        }
    }
}
