//! `INSERT … ON CONFLICT`. Rows are written one at a time, for each may conflict with one before it.
//!
//! Expressions are slow on single rows, so `DO UPDATE` is first *rehearsed* on a batch. A row takes its result from
//! there unless the statement has since written the row that it met.

use foldhash::HashSet;
use tidewatch_sql::statement::{ConflictUpdate, Formula, OnConflict};
use tidewatch_store::{RowChange, Table};
use tidewatch_types::{BATCH_ROWS, Error, Expr, Result, Row, SqlState, TableId, Value};

use super::formula::Evaluator;
use super::{Admission, Target};
use crate::transaction::Transaction;

/// A row that an update leaves as it was is not written. It is only counted, beside the changes, unless it is `returned`.
/// It then has a change [with the same row](RowChange::is_idle) twice.
pub(super) fn run(
    target: &Target<'_>,
    clause: &OnConflict,
    rows: Vec<Row>,
    returned: bool,
    transaction: &mut Transaction,
) -> Result<(Vec<RowChange>, usize)> {
    let (id, catalog) = (target.table().id, transaction.root().catalog.clone());
    let columns_of = |&arbiter| catalog.get(arbiter).and_then(|it| it.as_index()).map(|index| &index.columns[..]);
    let arbiters = Arbiters { table: id, indexes: clause.arbiters.iter().filter_map(columns_of).collect() };
    let mut update = clause.update.as_ref().map(|update| Update::new(update, target, transaction));
    let is_rehearsed = rows.len() > 1 && update.as_ref().is_some_and(|update| update.can_rehearse);
    let before = is_rehearsed.then(|| transaction.root().table(id).cloned()).transpose()?;
    // The rows that this statement wrote or met, by address. `changes` or `before` keeps them alive, so none is used twice.
    let (mut changes, mut touched, mut idle) = (Vec::with_capacity(rows.len()), HashSet::default(), 0);
    touched.reserve(rows.len());
    for part in rows.chunks(BATCH_ROWS) {
        target.caller.canceller().check()?;
        let rehearsal = update.as_mut().zip(before.as_ref());
        let rehearsed = rehearsal.and_then(|(update, table)| update.rehearse(part, table, &arbiters, transaction));
        let mut rehearsed = rehearsed.into_iter().flatten();
        for proposed in part {
            let change = match rehearsed.next().flatten().filter(|(existing, _)| !touched.contains(&existing.as_ptr()))
            {
                Some((existing, Outcome::Same)) if !returned => {
                    touched.insert(existing.as_ptr());
                    idle += 1;
                    None
                }
                Some((existing, outcome)) => outcome.change(existing),
                None => match (arbiters.rival(proposed, transaction.root().table(id)?, transaction), &mut update) {
                    (None, _) => Some(RowChange::insert(proposed.clone())),
                    (Some(_), None) => None,
                    (Some(existing), Some(_)) if touched.contains(&existing.as_ptr()) => return Err(touched_twice()),
                    (Some(existing), Some(update)) => update.apply(&[(existing, proposed)])?.remove(0).change(existing),
                },
            };
            let Some(change) = change else { continue };
            if !change.is_idle() {
                let applied = transaction.table_mut(id)?.apply(&change);
                applied.map_err(|violation| target.refusal(transaction, &violation))?;
            }
            touched.extend(change.old.iter().chain(&change.new).map(|row| row.as_ptr()));
            changes.push(change);
        }
    }
    Ok((changes, idle))
}

/// The unique indexes whose conflicts are handled.
struct Arbiters<'a> {
    table: TableId,
    indexes: Vec<&'a [usize]>,
}

impl Arbiters<'_> {
    fn rival<'t>(&self, proposed: &Row, table: &'t Table, transaction: &Transaction) -> Option<&'t Row> {
        self.indexes.iter().find_map(|columns| {
            transaction.note_read(self.table, columns, || Table::rival_range(columns, proposed));
            table.rival(columns, proposed)
        })
    }
}

/// `DO UPDATE`.
struct Update<'a> {
    target: &'a Target<'a>,
    row: Evaluator<'a>,
    filter: Option<Evaluator<'a>>,
    /// For the existing row, and for the new one.
    admissions: [Admission<'a>; 2],
    /// Whether no one could tell that it was evaluated early, or twice.
    can_rehearse: bool,
}

/// What an update makes of an existing row.
#[derive(Clone)]
enum Outcome {
    /// Its `WHERE` leaves the row alone.
    Spared,
    Same,
    New(Row),
}

impl Outcome {
    fn change(self, existing: &Row) -> Option<RowChange> {
        match self {
            Self::Spared => None,
            Self::Same => Some(RowChange::update(existing.clone(), existing.clone())),
            Self::New(new) => Some(RowChange::update(existing.clone(), new)),
        }
    }
}

impl<'a> Update<'a> {
    fn new(update: &'a ConflictUpdate, target: &'a Target<'a>, transaction: &Transaction) -> Self {
        let evaluator = |formula| Evaluator::new(formula, target, transaction);
        let is_pure = |formula: &Formula| formula.plain().is_some_and(|exprs| !exprs.iter().any(Expr::is_volatile));
        let can_rehearse = is_pure(&update.row) && update.filter.as_ref().is_none_or(is_pure);
        let admissions = update.admissions.each_ref().map(|test| Admission::new(test.as_ref(), target, transaction));
        Self {
            target,
            row: evaluator(&update.row),
            filter: update.filter.as_ref().map(evaluator),
            admissions,
            can_rehearse,
        }
    }

    /// The conflict that each row would have if it came first. An error is left to be met again in its turn.
    fn rehearse<'t>(
        &mut self,
        proposed: &[Row],
        table: &'t Table,
        arbiters: &Arbiters<'_>,
        transaction: &Transaction,
    ) -> Option<Vec<Option<(&'t Row, Outcome)>>> {
        let rivals = Vec::from_iter(proposed.iter().map(|row| arbiters.rival(row, table, transaction)));
        let pairs = Vec::from_iter(rivals.iter().zip(proposed).filter_map(|(&rival, row)| Some((rival?, row))));
        let mut outcomes = self.apply(&pairs).ok()?.into_iter();
        Some(rivals.into_iter().map(|rival| Some((rival?, outcomes.next()?))).collect())
    }

    /// What it makes of each existing row, given the proposed one.
    fn apply(&mut self, pairs: &[(&Row, &Row)]) -> Result<Vec<Outcome>> {
        let existing = self.target.batch_of(pairs.iter().map(|pair| pair.0));
        // Before `WHERE`, which would otherwise tell of a hidden row.
        self.admissions[0].check(&existing, 0)?;
        let mut both = existing.beside(self.target.batch_of(pairs.iter().map(|pair| pair.1)));
        let mut chosen = Vec::from_iter(0..pairs.len() as u32);
        if let Some(filter) = &mut self.filter {
            let passed = filter.evaluate(&both)?;
            chosen.retain(|&at| passed.columns[0].get(at as usize) == Value::Bool(true));
            both = both.take(chosen.clone());
        }
        let (mut results, mut packed) = (vec![Outcome::Spared; pairs.len()], Vec::with_capacity(128));
        if chosen.is_empty() {
            return Ok(results);
        }
        let new = self.row.evaluate(&both)?;
        self.admissions[1].check(&new, 0)?;
        let new = self.target.complete(new).map_err(|(_, error)| error)?;
        for (row, at) in chosen.into_iter().map(|at| at as usize).enumerate() {
            packed.clear();
            new.pack(row, &mut packed);
            results[at] =
                if pairs[at].0[..] == packed { Outcome::Same } else { Outcome::New(Row::from_packed(&packed)) };
        }
        Ok(results)
    }
}

fn touched_twice() -> Error {
    Error::new(SqlState::CARDINALITY_VIOLATION, "ON CONFLICT DO UPDATE command cannot affect row a second time")
        .with_hint(
            "Ensure that no rows proposed for insertion within the same command have duplicate constrained values.",
        )
}
