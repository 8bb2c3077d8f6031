//! The table that a statement writes to, and how new rows are made fit for it.

use tidewatch_sql::catalog::Definition;
use tidewatch_sql::statement::Check;
use tidewatch_store::Violation;
use tidewatch_types::expr::Context;
use tidewatch_types::{Batch, BatchBuilder, Error, Expr, Result, Row, Value, Zone, row};

use super::constraints;
use crate::job::Caller;
use crate::transaction::Transaction;

pub(crate) struct Target<'a> {
    pub table: &'a Definition,
    pub checks: &'a [Check],
    pub context: &'a Context,
    /// For the values in messages.
    pub zone: &'a Zone,
    pub caller: &'a Caller,
}

/// An error, and the place in its batch of the row that caused it.
pub(crate) type Placed<T> = Result<T, (usize, Error)>;

impl Target<'_> {
    /// Checks whole stored rows and appends them to `rows`. A table that has no primary key gets a new id for each.
    pub fn add_rows(&self, batch: &Batch, rows: &mut Vec<Row>) -> Placed<()> {
        self.check(batch)?;
        let committer = self.caller.database.committer();
        let first_id = self.table.hidden_column().map(|_| committer.reserve_row_ids(batch.rows));
        let mut packed = Vec::with_capacity(128);
        rows.extend((0..batch.rows).map(|at| {
            packed.clear();
            let id = first_id.map(|first| Value::Int(first + at as i64));
            batch.values(at).take(self.table.columns.len()).chain(id).for_each(|value| row::pack(&value, &mut packed));
            Row::from_packed(&packed)
        }));
        Ok(())
    }

    /// Tests `NOT NULL` and `CHECK` constraints.
    pub fn check(&self, batch: &Batch) -> Placed<()> {
        first_failure(batch, |batch| {
            let columns = self.table.columns.iter().zip(&batch.columns);
            for (column, values) in columns.filter(|(column, values)| column.not_null && values.nulls().is_some()) {
                if let Some(row) = (0..batch.rows).find(|&row| values.is_null(row)) {
                    return Err(constraints::null(self.table, &column.field.name, &batch.row(row), self.zone));
                }
            }
            for check in self.checks {
                let passed = check.condition.evaluate(batch, self.context)?;
                if let Some(row) = (0..batch.rows).find(|&row| passed.get(row) == Value::Bool(false)) {
                    return Err(constraints::failed_check(self.table, &check.name, &batch.row(row), self.zone));
                }
            }
            Ok(())
        })
    }

    pub fn evaluate(&self, exprs: &[Expr], input: &Batch) -> Result<Batch> {
        let columns = exprs.iter().map(|expr| expr.evaluate(input, self.context)).collect::<Result<_>>()?;
        Ok(Batch { columns, rows: input.rows })
    }

    pub fn batch_of<'a>(&self, rows: impl Iterator<Item = &'a Row>) -> Batch {
        let mut batch = BatchBuilder::new(self.table.stored_types(), rows.size_hint().1.unwrap_or(0));
        rows.for_each(|row| batch.push_packed(row));
        batch.finish()
    }

    pub fn refusal(&self, transaction: &Transaction, violation: &Violation) -> Error {
        constraints::refused(&transaction.root().catalog, self.table, violation, self.zone)
    }
}

/// Does `work` on a whole batch. If that fails, it is done row by row to find the first row that fails.
pub(crate) fn first_failure<T>(batch: &Batch, work: impl Fn(&Batch) -> Result<T>) -> Placed<T> {
    work(batch).map_err(|error| {
        (0..batch.rows).find_map(|row| Some((row, work(&batch.slice(row, 1)).err()?))).unwrap_or((0, error))
    })
}
