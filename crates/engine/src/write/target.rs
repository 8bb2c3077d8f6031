//! The table that a statement writes to, and how new rows are made fit for it.

use tidewatch_sql::catalog::Definition;
use tidewatch_sql::statement::Rules;
use tidewatch_store::{RowChange, Violation};
use tidewatch_types::budget::Held;
use tidewatch_types::expr::Context;
use tidewatch_types::time::Schedule;
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Error, Expr, Result, Row, Value, Zone, row};

use super::constraints;
use crate::Limits;
use crate::job::Caller;
use crate::limits::Weight;
use crate::transaction::Transaction;
use crate::work::Canceller;

#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub rules: &'a Rules,
    pub origin: Origin,
    pub context: &'a Context,
    /// For the values in messages.
    pub zone: &'a Zone,
    pub caller: &'a dyn Author,
}

/// Whoever makes a write: a session, or the server itself.
pub(crate) trait Author {
    fn canceller(&self) -> &Canceller;

    fn limits(&self) -> &Limits;

    /// Reserves keys for `count` rows of a table that has no primary key, and returns the first.
    fn reserve_row_ids(&self, count: usize) -> i64;
}

impl Author for Caller {
    fn canceller(&self) -> &Canceller {
        &self.canceller
    }

    fn limits(&self) -> &Limits {
        self.database.limits()
    }

    fn reserve_row_ids(&self, count: usize) -> i64 {
        self.database.committer().reserve_row_ids(count)
    }
}

/// What messages take the rows to be.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    New,
    /// Those that a table had when it was altered.
    Existing,
}

/// An error, and the place in its batch of the row that caused it.
pub(crate) type Placed<T> = Result<T, (usize, Error)>;

impl<'a> Target<'a> {
    pub fn table(&self) -> &'a Definition {
        &self.rules.table
    }

    /// Counts each batch as it passes, so that a query with no end is stopped in time. Unless the rows are `freed`, they
    /// count against the statement's budget too.
    pub fn weighed(
        &self,
        batches: impl Iterator<Item = Result<Batch>>,
        freed: bool,
        weight: &mut Weight,
    ) -> impl Iterator<Item = Result<Batch>> {
        let (is_stream, limits) = (self.table().as_stream().is_some(), self.caller.limits());
        let (before, mut held) = (weight.0, Held::default());
        batches.map(move |batch| {
            let batch = batch?;
            weight.add_rows(&batch, is_stream, limits)?;
            held.try_set(if freed { 0 } else { weight.0 - before }).map(|()| batch)
        })
    }

    pub fn new_rows(&self, batches: impl Iterator<Item = Result<Batch>>) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for batch in batches {
            self.add_rows(batch?, &mut rows).map_err(|(_, error)| error)?;
        }
        Ok(rows)
    }

    /// Completes rows and appends them to `rows`. A table that has no primary key gets a new id for each.
    pub fn add_rows(&self, batch: Batch, rows: &mut Vec<Row>) -> Placed<()> {
        let (batch, table) = (self.complete(batch)?, self.table());
        let first_id = table.hidden_column().map(|_| self.caller.reserve_row_ids(batch.rows));
        let mut packed = Vec::with_capacity(128);
        rows.extend((0..batch.rows).map(|at| {
            packed.clear();
            batch.columns.iter().take(table.columns.len()).for_each(|column| column.pack(at, &mut packed));
            first_id.iter().for_each(|first| row::pack(&Value::Int(first + at as i64), &mut packed));
            Row::from_packed(&packed)
        }));
        Ok(())
    }

    /// Computes generated columns, and tests `NOT NULL` and `CHECK` constraints.
    pub fn complete(&self, batch: Batch) -> Placed<Batch> {
        let batch = self.generate(batch)?;
        first_failure(&batch, |batch| self.check(batch)).map(|()| batch)
    }

    pub(super) fn generate(&self, mut batch: Batch) -> Placed<Batch> {
        for (at, expr) in &self.rules.generated {
            batch.columns[*at] = first_failure(&batch, |batch| expr.evaluate(batch, self.context))?;
        }
        Ok(batch)
    }

    fn check(&self, batch: &Batch) -> Result<()> {
        let columns = self.table().columns.iter().zip(&batch.columns);
        for (column, values) in columns.filter(|(column, values)| column.not_null && values.nulls().is_some()) {
            if let Some(row) = (0..batch.rows).find(|&row| values.is_null(row)) {
                return Err(constraints::null(self, &column.field.name, &batch.row(row)));
            }
        }
        for check in &self.rules.checks {
            let passed = check.condition.evaluate(batch, self.context)?;
            if let Some(row) = (0..batch.rows).find(|&row| passed.get(row) == Value::Bool(false)) {
                return Err(constraints::failed_check(self, &check.name, &batch.row(row)));
            }
        }
        self.rules.schedules.iter().try_for_each(|&column| self.check_schedules(batch, column))
    }

    /// Most rows share a few, so each is parsed once.
    fn check_schedules(&self, batch: &Batch, column: usize) -> Result<()> {
        let mut seen = foldhash::HashSet::default();
        for row in 0..batch.rows {
            if let Value::Text(text) = batch.columns[column].get(row)
                && seen.insert(text.clone())
                && let Err(error) = Schedule::parse(&text, self.zone)
            {
                return Err(constraints::bad_schedule(self, column, error));
            }
        }
        Ok(())
    }

    /// Makes changes to rows that the table has.
    pub fn apply(&self, changes: &[RowChange], transaction: &mut Transaction) -> Result<()> {
        for part in changes.chunks(BATCH_ROWS) {
            self.caller.canceller().check()?;
            let applied = transaction.table_mut(self.table().id)?.apply_all(part);
            applied.map_err(|violation| self.refusal(transaction, &violation))?;
        }
        Ok(())
    }

    pub fn evaluate(&self, exprs: &[Expr], input: &Batch) -> Result<Batch> {
        Expr::evaluate_all(exprs, input, self.context)
    }

    pub fn batch_of<'r>(&self, rows: impl Iterator<Item = &'r Row>) -> Batch {
        let mut batch = BatchBuilder::new(self.table().stored_types(), rows.size_hint().1.unwrap_or(0));
        rows.for_each(|row| batch.push_packed(row));
        batch.finish()
    }

    pub fn refusal(&self, transaction: &Transaction, violation: &Violation) -> Error {
        transaction.note_violation(self.table().id, violation);
        constraints::refused(&transaction.root().catalog, self.table(), violation, self.zone)
    }
}

/// Does `work` on a whole batch. If that fails, it is done row by row to find the first row that fails.
pub(crate) fn first_failure<T>(batch: &Batch, work: impl Fn(&Batch) -> Result<T>) -> Placed<T> {
    work(batch).map_err(|error| {
        (0..batch.rows).find_map(|row| Some((row, work(&batch.slice(row, 1)).err()?))).unwrap_or((0, error))
    })
}
