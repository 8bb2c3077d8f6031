//! `EXPLAIN ANALYZE` of a query or a write: runs it, and gives its plan with each operator's figures in place of its rows.

use std::time::{Duration, Instant};

use tidewatch_dataflow::{Profile, analyze};
use tidewatch_plan::{Figures, Line};
use tidewatch_types::{Result, budget};

use crate::compiled::Compiled;
use crate::job::{Call, Caller};
use crate::memory::QueryBudget;
use crate::session::explanation;
use crate::transaction::Transaction;
use crate::work::perform;
use crate::{Reply, write};

impl Call {
    pub(crate) fn analyze(&self, compiled: &Compiled, caller: &Caller, transaction: &mut Transaction) -> Result<Reply> {
        let (root, write) = (transaction.root().clone(), compiled.write());
        let query = write.map(|write| &write.query).or(compiled.select().map(|select| &select.query));
        let context = self.context(compiled, caller, &root, transaction.began)?;
        let plan = &compiled.plan(query.expect("only a query or a write is analyzed"), &context, &root).plan;
        let run = || {
            let began = Instant::now();
            let (mut batches, profile) = analyze(plan, transaction.reader(&caller.canceller), context.clone());
            let Some(write) = write else {
                batches.try_for_each(|batch| batch.map(drop))?;
                return Ok((plan.lines(&*root, &profile.figures()), began.elapsed()));
            };
            let tag = match write::run(write, &self.target(write, &context, caller), batches, transaction)? {
                Reply::Done(tag) => tag,
                mut returned => returned.outcome()?.tag,
            };
            let (heading, time) = (format!("{} on {}", tag.command, write.rules.table.name), began.elapsed());
            let figures = of_write(&profile, tag.rows.unwrap_or(0), time);
            Ok((Line::above(heading, Some(figures), plan.lines(&*root, &profile.figures())), time))
        };
        let budget = QueryBudget::new(&root, Some(&caller.canceller));
        let (lines, time) = perform(false, || budget::within(budget, run))?;
        let total = format!("Execution Time: {:.3} ms", time.as_secs_f64() * 1e3);
        Ok(explanation(lines.iter().map(Line::to_string).chain([total]).collect()))
    }
}

/// A write takes its query's rows, and whatever time that did not.
fn of_write(profile: &Profile, written: u64, time: Duration) -> Figures {
    let figures = profile.figures();
    let time = time.saturating_sub(figures.iter().map(|figures| figures.time).sum());
    Figures { rows_in: figures.last().map_or(0, |query| query.rows_out), rows_out: written, time, bytes: 0 }
}
