//! `INSERT … ON CONFLICT`. Rows are taken one at a time, for each may conflict with one before it.

use foldhash::HashSet;
use tidewatch_sql::statement::{ConflictUpdate, OnConflict};
use tidewatch_store::{RowChange, Table};
use tidewatch_types::{Error, Result, Row, SqlState, Value};

use super::Target;
use crate::transaction::Transaction;

pub(super) fn run(
    target: &Target<'_>,
    clause: &OnConflict,
    rows: Vec<Row>,
    transaction: &mut Transaction,
) -> Result<Vec<RowChange>> {
    let (id, catalog) = (target.table.id, transaction.root().catalog.clone());
    let key = target.table.storage_key();
    let columns_of = |&arbiter| catalog.get(arbiter).and_then(|it| it.as_index()).map_or(&key, |index| &index.columns);
    let arbiters: Vec<_> = clause.arbiters.iter().map(columns_of).collect();
    // The rows that this statement wrote, by address. `changes` keeps them alive, so no address is used twice.
    let (mut changes, mut written) = (Vec::new(), HashSet::default());
    for proposed in rows {
        target.caller.canceller.check()?;
        let table = transaction.root().table(id)?;
        let existing = arbiters.iter().find_map(|columns| {
            transaction.note_read(id, columns, || Table::rival_range(columns, &proposed));
            table.rival(columns, &proposed)
        });
        let change = match (existing, &clause.update) {
            (None, _) => RowChange::insert(proposed),
            (Some(_), None) => continue,
            (Some(existing), Some(_)) if written.contains(&existing.as_ptr()) => return Err(touched_twice()),
            (Some(existing), Some(update)) => match updated(target, update, existing, &proposed)? {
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

/// What `DO UPDATE` makes of the existing row, unless its `WHERE` leaves it alone.
fn updated(target: &Target<'_>, update: &ConflictUpdate, existing: &Row, proposed: &Row) -> Result<Option<Row>> {
    let both = target.batch_of([existing].into_iter()).beside(target.batch_of([proposed].into_iter()));
    if let Some(filter) = &update.filter
        && filter.evaluate(&both, target.context)?.get(0) != Value::Bool(true)
    {
        return Ok(None);
    }
    let new = target.evaluate(&update.row, &both)?;
    target.check(&new).map_err(|(_, error)| error)?;
    Ok(Some(new.row(0)))
}

fn touched_twice() -> Error {
    Error::new(SqlState::CARDINALITY_VIOLATION, "ON CONFLICT DO UPDATE command cannot affect row a second time")
        .with_hint(
            "Ensure that no rows proposed for insertion within the same command have duplicate constrained values.",
        )
}
