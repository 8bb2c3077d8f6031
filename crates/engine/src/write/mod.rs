//! `INSERT`, `UPDATE` and `DELETE`. A statement's query is run to its end before any row is changed.

pub(crate) mod constraints;
mod target;
mod upsert;

use foldhash::HashSet;
use tidewatch_dataflow::Batches;
use tidewatch_sql::statement::{Action, Returning, Write};
use tidewatch_store::{RowChange, Table};
use tidewatch_types::{BATCH_ROWS, Batch, Key, Result, Row};

pub(crate) use target::{Target, first_failure};

use crate::transaction::Transaction;
use crate::{Reply, Rows, Tag};

/// `batches` is the statement's query.
pub(crate) fn run(
    write: &Write,
    target: &Target<'_>,
    batches: Batches,
    transaction: &mut Transaction,
) -> Result<Reply> {
    let (command, changes) = match &write.action {
        Action::Insert(None) => {
            let rows = new_rows(target, batches)?;
            let inserted = transaction.table_mut(target.table.id)?.insert_all(&rows);
            inserted.map_err(|(_, violation)| target.refusal(transaction, &violation))?;
            ("INSERT", rows.into_iter().map(RowChange::insert).collect())
        }
        Action::Insert(Some(clause)) => {
            ("INSERT", upsert::run(target, clause, new_rows(target, batches)?, transaction)?)
        }
        Action::Update => ("UPDATE", change_found(target, batches, true, transaction)?),
        Action::Delete => ("DELETE", change_found(target, batches, false, transaction)?),
    };
    let tag = Tag::counted(command, changes.len());
    let returned = write.returning.as_ref().map(|returning| returned(target, returning, tag, &changes)).transpose()?;
    transaction.note_changes(target.table.id, changes);
    Ok(returned.map_or(Reply::Done(tag), Reply::Rows))
}

fn new_rows(target: &Target<'_>, batches: Batches) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for batch in batches {
        target.add_rows(&batch?, &mut rows).map_err(|(_, error)| error)?;
    }
    Ok(rows)
}

/// Updates or deletes the rows whose keys the query gives.
fn change_found(
    target: &Target<'_>,
    batches: Batches,
    updates: bool,
    transaction: &mut Transaction,
) -> Result<Vec<RowChange>> {
    let changes = found(target, batches, updates, transaction.root().table(target.table.id)?)?;
    for part in changes.chunks(BATCH_ROWS) {
        target.caller.canceller.check()?;
        let table = transaction.table_mut(target.table.id)?;
        let applied = part.iter().try_for_each(|change| table.apply(change));
        applied.map_err(|violation| target.refusal(transaction, &violation))?;
    }
    Ok(changes)
}

fn found(target: &Target<'_>, batches: Batches, updates: bool, table: &Table) -> Result<Vec<RowChange>> {
    let (mut changes, mut scratch) = (Vec::new(), Vec::with_capacity(128));
    let key_width = table.key_columns().len();
    for batch in batches {
        let mut keys = batch?;
        let new = Batch { columns: keys.columns.split_off(key_width), rows: keys.rows };
        if updates {
            target.check(&new).map_err(|(_, error)| error)?;
        }
        for row in 0..keys.rows {
            scratch.clear();
            keys.encode_key(row, 0..key_width, &mut scratch);
            let old = table.get(&Key::new(&scratch)).expect("the query read this table").clone();
            scratch.clear();
            new.pack(row, &mut scratch);
            changes.push(RowChange { old: Some(old), new: updates.then(|| Row::from_packed(&scratch)) });
        }
    }
    if changes.len() > 1 {
        // A join may find a row twice. As in PostgreSQL, it is changed once.
        let mut seen = HashSet::default();
        changes.retain(|change| seen.insert(change.old.as_ref().map(|old| old.as_ptr())));
    }
    Ok(changes)
}

fn returned(target: &Target<'_>, returning: &Returning, tag: Tag, changes: &[RowChange]) -> Result<Rows> {
    let batches = changes.chunks(BATCH_ROWS).map(|part| {
        let rows = part.iter().filter_map(|change| change.new.as_ref().or(change.old.as_ref()));
        target.evaluate(&returning.outputs, &target.batch_of(rows))
    });
    Ok(Rows::of_batches(tag, returning.fields.clone(), batches.collect::<Result<_>>()?))
}
