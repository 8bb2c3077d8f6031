//! What a change to the catalog does to rows.

use std::sync::Arc;

use tidewatch_dataflow::run_once;
use tidewatch_plan::{Query, plan_once};
use tidewatch_sql::catalog::Definition;
use tidewatch_sql::statement::{Rules, Task};
use tidewatch_store::{RowChange, Table};
use tidewatch_types::expr::Context;
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Expr, Result, Row, Zone};

use super::target::Origin;
use super::{Target, constraints, foreign, partial};
use crate::job::Caller;
use crate::transaction::{Reader, Transaction};

pub(crate) struct Worker<'a> {
    /// The tables before the statement.
    pub before: Arc<Reader>,
    pub context: &'a Context,
    pub zone: &'a Zone,
    pub caller: &'a Caller,
}

impl Worker<'_> {
    /// Returns how many rows a query gave, if the task has one.
    pub fn run(&self, task: &Task, transaction: &mut Transaction) -> Result<Option<usize>> {
        match task {
            Task::Fill(table, query) => return self.fill(&Rules::none(table), query, transaction).map(Some),
            Task::Truncate(table) => transaction.truncate(*table),
            Task::Rewrite { from, row, rules } => self.rewrite(from, row, rules, transaction),
            Task::Check(rules) => {
                let (target, table) = (self.target(rules), transaction.read_whole(rules.table.id)?);
                partial::check(&target, table.rows(), transaction)?;
                self.batches(&rules.table, &table)
                    .try_for_each(|batch| target.complete(batch?).map(drop).map_err(|it| it.1))
            }
            Task::CheckKey(table, key) => foreign::validate(&self.target(&Rules::none(table)), key, transaction),
        }
        .map(|()| None)
    }

    fn target<'t>(&'t self, rules: &'t Rules) -> Target<'t> {
        Target { rules, origin: Origin::Existing, context: self.context, zone: self.zone, caller: self.caller }
    }

    fn fill(&self, rules: &Rules, query: &Query, transaction: &mut Transaction) -> Result<usize> {
        let plan = plan_once(query, self.context, self.before.root());
        let (batches, mut weight) = (run_once(&plan, self.before.clone(), self.context.clone()), transaction.weight);
        let count = self.load(rules, self.target(rules).weighed(batches, false, &mut weight), transaction);
        transaction.weight = weight;
        count
    }

    fn rewrite(&self, from: &Definition, row: &[Expr], rules: &Rules, transaction: &mut Transaction) -> Result<()> {
        transaction.note_whole_read(from.id);
        let (target, old) = (self.target(rules), self.before.root().table(from.id)?);
        self.load(rules, self.batches(from, old).map(|batch| target.evaluate(row, &batch?)), transaction)?;
        transaction.note_rewrite(self.before.root(), from, rules.table.id)
    }

    /// Gives a new table its rows.
    fn load(
        &self,
        rules: &Rules,
        batches: impl Iterator<Item = Result<Batch>>,
        transaction: &mut Transaction,
    ) -> Result<usize> {
        let (rows, id) = (self.target(rules).new_rows(batches)?, rules.table.id);
        let inserted = transaction.table_mut(id)?.insert_all(&rows);
        inserted.map_err(|(_, fault)| {
            constraints::not_indexable(&transaction.root().catalog, &rules.table, &fault, self.zone)
        })?;
        partial::check(&self.target(rules), rows.iter(), transaction)?;
        let count = rows.len();
        transaction.note_changes(id, rows.into_iter().map(RowChange::insert).collect());
        Ok(count)
    }

    fn batches<'t>(&'t self, definition: &'t Definition, table: &'t Table) -> impl Iterator<Item = Result<Batch>> + 't {
        let mut rows = table.rows();
        (0..table.len().div_ceil(BATCH_ROWS)).map(move |_| {
            let mut batch = BatchBuilder::new(definition.stored_types(), BATCH_ROWS);
            rows.by_ref().take(BATCH_ROWS).for_each(|row: &Row| batch.push_packed(row));
            self.caller.canceller.check().map(|()| batch.finish())
        })
    }
}
