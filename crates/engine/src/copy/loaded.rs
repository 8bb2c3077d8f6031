//! The rows of a `COPY`, checked as they come and kept until it ends.

use std::sync::Arc;

use tidewatch_sql::statement::{CopyFrom, Rules};
use tidewatch_store::RowChange;
use tidewatch_types::expr::Context;
use tidewatch_types::{BATCH_ROWS, Batch, Error, Result, Row, Zone};

use crate::Tag;
use crate::job::Caller;
use crate::limits::Weight;
use crate::transaction::{Transaction, conflict};
use crate::work::perform;
use crate::write::constraints::refused;
use crate::write::{Admission, Origin, Target, first_failure, foreign};

const BRIEF_ROWS: usize = 1024;

/// Rows that have passed every check but those of keys.
pub(crate) struct Loaded {
    pub statement: Arc<CopyFrom>,
    pub(super) zone: Zone,
    held: Held,
    weight: Weight,
    /// Kept only for policies, which are tested against the tables as the rows are stored.
    context: Option<Context>,
}

enum Held {
    /// With the line on which each row ended.
    Table {
        rows: Vec<Row>,
        lines: Vec<u64>,
    },
    Stream(Vec<Batch>),
}

impl Loaded {
    pub(super) fn new(statement: Arc<CopyFrom>, zone: Zone) -> Self {
        let held = match statement.rules.table.as_stream() {
            Some(_) => Held::Stream(Vec::new()),
            None => Held::Table { rows: Vec::new(), lines: Vec::new() },
        };
        Self { statement, zone, held, weight: Weight::default(), context: None }
    }

    /// Fills in defaults and tests constraints. `line` gives the line of each record.
    pub fn add(
        &mut self,
        records: &Batch,
        line: impl Fn(usize) -> u64,
        context: &Context,
        caller: &Caller,
    ) -> Result<()> {
        caller.database.committer().memory.check_room()?;
        let CopyFrom { rules, row, admission, .. } = &*self.statement;
        self.context = admission.as_ref().map(|_| context.clone());
        self.weight.add_rows(records, matches!(self.held, Held::Stream(_)), caller.database.limits())?;
        let target = Target { rules, origin: Origin::New, context, zone: &self.zone, caller };
        let added =
            first_failure(records, |records| target.evaluate(row, records)).and_then(|batch| match &mut self.held {
                Held::Stream(batches) => target.for_stream(batch, context.now).map(|batch| batches.push(batch)),
                Held::Table { rows, lines } => {
                    lines.extend((0..batch.rows).map(&line));
                    target.add_rows(batch, rows)
                }
            });
        added.map_err(|(row, error)| self.place(error, line(row), ""))
    }

    pub fn store(&self, caller: &Caller, transaction: &mut Transaction) -> Result<Tag> {
        let (catalog, rules) = (transaction.root().catalog.clone(), &self.statement.rules);
        let Rules { table, partial_keys, schedules, .. } = rules;
        let current_keys = catalog.partial_keys(table.id).map(|(index, ..)| &index.name);
        if catalog.get(table.id) != Some(table)
            || current_keys.ne(partial_keys.iter().map(|key| &key.name))
            || catalog.schedule_columns(table.id).ne(schedules.iter().copied())
        {
            return Err(conflict("concurrent changes to the catalog"));
        }
        transaction.weight.add(self.weight.0, caller.database.limits())?;
        self.admit(caller, transaction)?;
        let count = match &self.held {
            Held::Stream(batches) => {
                batches.iter().for_each(|batch| transaction.publish(table.id, batch.clone()));
                batches.iter().map(|batch| batch.rows).sum()
            }
            Held::Table { rows, lines } => perform(rows.len() <= BRIEF_ROWS, || {
                transaction.table_mut(table.id)?.insert_all(rows).map_err(|(row, violation)| {
                    transaction.note_violation(table.id, &violation);
                    self.place(refused(&catalog, table, &violation, &self.zone), lines[row], "")
                })?;
                let target =
                    Target { rules, origin: Origin::New, context: &Context::default(), zone: &self.zone, caller };
                foreign::conclude(&target, &[], rows.iter().cloned().map(RowChange::insert).collect(), transaction)?;
                Ok(rows.len())
            })?,
        };
        Ok(Tag::counted("COPY", count))
    }

    fn admit(&self, caller: &Caller, transaction: &mut Transaction) -> Result<()> {
        let CopyFrom { rules, admission, permit, .. } = &*self.statement;
        permit.iter().try_for_each(|permit| permit.check(&transaction.root().catalog))?;
        transaction.note_permit(permit.as_ref());
        let Some(context) = &self.context else { return Ok(()) };
        let target = Target { rules, origin: Origin::New, context, zone: &self.zone, caller };
        let mut admission = Admission::new(admission.as_ref(), &target, transaction);
        perform(false, || match &self.held {
            Held::Stream(batches) => batches.iter().try_for_each(|batch| admission.check(batch, 0)),
            Held::Table { rows, .. } => {
                rows.chunks(BATCH_ROWS).try_for_each(|it| admission.check(&target.batch_of(it.iter()), 0))
            }
        })
    }

    pub(super) fn place(&self, error: Error, line: u64, within_line: &str) -> Error {
        error.with_context(format!("COPY {}, line {line}{within_line}", self.statement.rules.table.name))
    }
}
