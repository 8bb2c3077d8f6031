//! Evaluates `RETURNING` and `ON CONFLICT DO UPDATE`, whose subqueries see the tables as the statement found them.

use std::sync::Arc;

use tidewatch_dataflow::run_once;
use tidewatch_plan::{Plan, plan_once};
use tidewatch_sql::statement::Formula;
use tidewatch_types::{Batch, BatchBuilder, Result, Value};

use super::Target;
use crate::transaction::{Reader, Transaction};

pub(super) struct Evaluator<'a> {
    formula: &'a Formula,
    target: &'a Target<'a>,
    /// Only for one that has subqueries, since a root that is held makes the statement copy what it changes.
    tables: Option<Arc<Reader>>,
    /// Made for the first row.
    plan: Option<Plan>,
}

impl<'a> Evaluator<'a> {
    pub fn new(formula: &'a Formula, target: &'a Target<'a>, transaction: &Transaction) -> Self {
        let tables = formula.plain().is_none().then(|| transaction.reader(target.caller.canceller()));
        Self { formula, target, tables, plan: None }
    }

    pub fn evaluate(&mut self, input: &Batch) -> Result<Batch> {
        let query = &self.formula.query;
        let Some(tables) = &self.tables else { return self.target.evaluate(&query.outputs, input) };
        let mut results = BatchBuilder::new(query.outputs.iter().map(|output| output.ty), input.rows);
        for row in 0..input.rows {
            let mut context = self.target.context.clone();
            context.parameters.extend(input.values(row).map(Value::into_owned));
            let plan = self.plan.get_or_insert_with(|| plan_once(query, &context, tables.root()));
            for batch in run_once(plan, tables.clone(), context) {
                let batch = batch?;
                (0..batch.rows).for_each(|only| results.push_packed(&batch.row(only)));
            }
        }
        Ok(results.finish())
    }
}
