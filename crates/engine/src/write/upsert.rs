//! `INSERT … ON CONFLICT`. Rows are taken one at a time, for each may conflict with one before it.

use foldhash::HashSet;
use tidewatch_sql::statement::{ConflictUpdate, OnConflict};
use tidewatch_store::{RowChange, Table};
use tidewatch_types::{Error, Result, Row, SqlState, Value};

use super::Target;
use super::formula::Evaluator;
use crate::transaction::Transaction;

pub(super) fn run(
    target: &Target<'_>,
    clause: &OnConflict,
    rows: Vec<Row>,
    transaction: &mut Transaction,
) -> Result<Vec<RowChange>> {
    let (id, catalog) = (target.table().id, transaction.root().catalog.clone());
    let columns_of = |&arbiter| catalog.get(arbiter).and_then(|it| it.as_index()).map(|index| &index.columns);
    let arbiters: Vec<_> = clause.arbiters.iter().filter_map(columns_of).collect();
    let mut update = clause.update.as_ref().map(|update| Update::new(update, target, transaction));
    // The rows that this statement wrote, by address. `changes` keeps them alive, so no address is used twice.
    let (mut changes, mut written) = (Vec::new(), HashSet::default());
    for proposed in rows {
        target.caller.canceller.check()?;
        let table = transaction.root().table(id)?;
        let existing = arbiters.iter().find_map(|columns| {
            transaction.note_read(id, columns, || Table::rival_range(columns, &proposed));
            table.rival(columns, &proposed)
        });
        let change = match (existing, &mut update) {
            (None, _) => RowChange::insert(proposed),
            (Some(_), None) => continue,
            (Some(existing), Some(_)) if written.contains(&existing.as_ptr()) => return Err(touched_twice()),
            (Some(existing), Some(update)) => match update.apply(existing, &proposed)? {
                Some(new) => RowChange::update(existing.clone(), new),
                None => continue,
            },
        };
        let applied = transaction.table_mut(id)?.apply(&change);
        applied.map_err(|violation| target.refusal(transaction, &violation))?;
        written.extend(change.new.as_ref().map(|new| new.as_ptr()));
        changes.push(change);
    }
    Ok(changes)
}

/// `DO UPDATE`.
struct Update<'a> {
    target: &'a Target<'a>,
    row: Evaluator<'a>,
    filter: Option<Evaluator<'a>>,
}

impl<'a> Update<'a> {
    fn new(update: &'a ConflictUpdate, target: &'a Target<'a>, transaction: &Transaction) -> Self {
        let evaluator = |formula| Evaluator::new(formula, target, transaction);
        Self { target, row: evaluator(&update.row), filter: update.filter.as_ref().map(evaluator) }
    }

    /// What it makes of the existing row, unless its `WHERE` leaves it alone.
    fn apply(&mut self, existing: &Row, proposed: &Row) -> Result<Option<Row>> {
        let both = self.target.batch_of([existing].into_iter()).beside(self.target.batch_of([proposed].into_iter()));
        if let Some(filter) = &mut self.filter
            && filter.evaluate(&both)?.columns[0].get(0) != Value::Bool(true)
        {
            return Ok(None);
        }
        let new = self.target.complete(self.row.evaluate(&both)?).map_err(|(_, error)| error)?;
        Ok(Some(new.row(0)))
    }
}

fn touched_twice() -> Error {
    Error::new(SqlState::CARDINALITY_VIOLATION, "ON CONFLICT DO UPDATE command cannot affect row a second time")
        .with_hint(
            "Ensure that no rows proposed for insertion within the same command have duplicate constrained values.",
        )
}
