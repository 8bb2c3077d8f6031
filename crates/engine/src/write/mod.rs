//! `INSERT`, `UPDATE` and `DELETE`. A statement's query is run to its end before any row is changed.

mod admission;
pub(crate) mod constraints;
pub(crate) mod foreign;
mod formula;
mod partial;
mod publish;
mod target;
mod tasks;
mod upsert;

use foldhash::HashSet;
use tidewatch_sql::statement::{Action, Write};
use tidewatch_store::{RowChange, Table};
use tidewatch_types::budget::Held;
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Key, Result, Row};

pub(crate) use admission::Admission;
pub(crate) use target::{Author, Origin, Target, first_failure};
pub(crate) use tasks::Worker;

use self::formula::Evaluator;
use crate::transaction::Transaction;
use crate::{Reply, Rows, Tag};

/// What a statement changed.
#[derive(Default)]
struct Changed {
    changes: Vec<RowChange>,
    /// For each change, what `RETURNING` may read of the other tables, if there are any.
    joined: Vec<Row>,
    /// How many more rows it updated to what they were.
    idle: usize,
}

/// `batches` is the statement's query.
pub(crate) fn run(
    write: &Write,
    target: &Target<'_>,
    batches: impl Iterator<Item = Result<Batch>>,
    transaction: &mut Transaction,
) -> Result<Reply> {
    let mut weight = transaction.weight;
    let reply = change(
        write,
        target,
        target.weighed(batches, matches!(write.action, Action::Delete), &mut weight),
        transaction,
    );
    transaction.weight = weight;
    reply
}

fn change(
    write: &Write,
    target: &Target<'_>,
    batches: impl Iterator<Item = Result<Batch>>,
    transaction: &mut Transaction,
) -> Result<Reply> {
    let mut returning =
        write.returning.as_ref().map(|it| (Evaluator::new(&it.outputs, target, transaction), &it.fields));
    let mut admission = Admission::new(write.admission.as_ref(), target, transaction);
    // An update's new rows come after their keys.
    let skipped = match write.action {
        Action::Update if write.admission.is_some() => target.table().storage_key().len(),
        _ => 0,
    };
    let batches = batches.map(move |batch| {
        let batch = batch?;
        admission.check(&batch, skipped).map(|()| batch)
    });
    if target.table().as_stream().is_some() {
        let (count, returned) = publish::run(target, batches, returning.as_mut().map(|it| &mut it.0), transaction)?;
        let tag = Tag::counted(write.action.command(), count);
        return Ok(match returning {
            Some((_, fields)) => Reply::Rows(Rows::of_batches(tag, fields.clone(), returned)),
            None => Reply::Done(tag),
        });
    }
    let (id, alone) = (target.table().id, |changes| Changed { changes, ..Changed::default() });
    let mut changed = match &write.action {
        Action::Insert(None) => {
            let rows = target.new_rows(batches)?;
            let inserted = transaction.table_mut(id)?.insert_all(&rows);
            inserted.map_err(|(_, violation)| target.refusal(transaction, &violation))?;
            alone(rows.into_iter().map(RowChange::insert).collect())
        }
        Action::Insert(Some(clause)) => {
            let (changes, idle) =
                upsert::run(target, clause, target.new_rows(batches)?, returning.is_some(), transaction)?;
            Changed { idle, ..alone(changes) }
        }
        Action::Update | Action::Delete => {
            let changed =
                found(target, batches, matches!(write.action, Action::Update), transaction.root().table(id)?)?;
            target.apply(&changed.changes, transaction).map(|()| changed)?
        }
    };
    let tag = Tag::counted(write.action.command(), changed.changes.len() + changed.idle);
    let reply = match returning {
        Some((evaluator, fields)) => {
            Reply::Rows(Rows::of_batches(tag, fields.clone(), changed.returned(write, target, evaluator)?))
        }
        None => Reply::Done(tag),
    };
    changed.changes.retain(|change| !change.is_idle());
    foreign::conclude(target, &write.cascades, changed.changes, transaction).map(|()| reply)
}

/// The updates or deletes of the rows whose keys the query gives.
fn found(
    target: &Target<'_>,
    batches: impl Iterator<Item = Result<Batch>>,
    updates: bool,
    table: &Table,
) -> Result<Changed> {
    let (mut changed, mut scratch) = (Changed::default(), Vec::with_capacity(128));
    let (key_width, row_width) =
        (table.key_columns().len(), if updates { target.table().stored_types().count() } else { 0 });
    let (mut find, mut seen) = (table.finder(), Seen::Rising(None));
    for batch in batches {
        let mut keys = batch?;
        let joined = Batch { columns: keys.columns.split_off(key_width + row_width), rows: keys.rows };
        let new = Batch { columns: keys.columns.split_off(key_width), rows: keys.rows };
        let new = if updates { target.complete(new).map_err(|(_, error)| error)? } else { new };
        for row in 0..keys.rows {
            scratch.clear();
            keys.encode_key(row, 0..key_width, &mut scratch);
            let key = Key::new(&scratch);
            let old = find(&key).expect("the query read this table");
            if !seen.is_new(key, old, &changed.changes) {
                continue;
            }
            scratch.clear();
            new.pack(row, &mut scratch);
            changed
                .changes
                .push(RowChange { old: Some(old.clone()), new: updates.then(|| Row::from_packed(&scratch)) });
            changed.joined.extend((!joined.columns.is_empty()).then(|| joined.row(row)));
        }
    }
    Ok(changed)
}

/// A join may find a row twice. As in PostgreSQL, it is changed once.
enum Seen {
    /// While keys rise, the last says all.
    Rising(Option<Key>),
    Addresses(HashSet<*const u8>),
}

impl Seen {
    /// `earlier` are the changes to the rows that were new.
    fn is_new(&mut self, key: Key, row: &Row, earlier: &[RowChange]) -> bool {
        match self {
            Self::Addresses(rows) => return rows.insert(row.as_ptr()),
            Self::Rising(last) if last.as_ref().is_none_or(|last| *last < key) => *last = Some(key),
            Self::Rising(_) => {
                *self = Self::Addresses(earlier.iter().flat_map(|it| &it.old).map(|row| row.as_ptr()).collect());
                return self.is_new(key, row, earlier);
            }
        }
        true
    }
}

impl Changed {
    fn returned(&self, write: &Write, target: &Target<'_>, mut evaluator: Evaluator<'_>) -> Result<Vec<Batch>> {
        let mut joined = self.joined.chunks(BATCH_ROWS);
        let batches = self.changes.chunks(BATCH_ROWS).map(|part| {
            let rows = target.batch_of(part.iter().filter_map(|change| change.new.as_ref().or(change.old.as_ref())));
            let Some(joined) = joined.next() else { return evaluator.evaluate(&rows) };
            let outputs = &write.query.outputs;
            let types = outputs[outputs.len() - joined[0].values().count()..].iter().map(|output| output.ty);
            let mut others = BatchBuilder::new(types, joined.len());
            joined.iter().for_each(|row| others.push_packed(row));
            evaluator.evaluate(&rows.beside(others.finish()))
        });
        let mut held = Held::default();
        batches.inspect(|batch| held.add(batch.as_ref().map_or(0, Batch::size))).collect()
    }
}
