//! A pipeline's stages that are ordinary plans, run once on a commit's rows.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewatch_plan::Plan;
use tidewatch_types::budget::{self, Held};
use tidewatch_types::{Batch, Error, Result, Row, SqlState, Type};

use super::arrived::WithArrived;
use super::pipeline::{Made, Pipeline, Rejected, SLICE};
use crate::changes::cost;
use crate::once::{Batches, run_on};
use crate::{Ahead, Tables};

/// After a batch that takes a stage this long, spare cores take the others, if the budget has room for a slice of such.
const WORTH_SHARING: Duration = Duration::from_micros(50);

impl Pipeline {
    pub(super) fn each(
        &mut self,
        plan: &Plan,
        types: &[Type],
        Made { rows, partners }: Made,
        tables: &Arc<dyn Tables>,
        held: &mut Held,
    ) -> Result<Vec<Batch>> {
        let (mut partners, mut made) = (partners.into_iter(), Vec::with_capacity(rows.len()));
        let mut with_tables = |batch| match partners.next() {
            Some(rows) => (batch, Arc::new(WithArrived { tables: tables.clone(), rows }) as _),
            None => (batch, tables.clone()),
        };
        let mut waiting = VecDeque::from_iter(rows.into_iter().map(&mut with_tables));
        let (mut ahead, mut is_shared) = (Ahead::joined(), false);
        loop {
            while is_shared
                && !ahead.is_full()
                && let Some((batch, tables)) = waiting.pop_front()
            {
                let run = run_on(plan, tables.clone(), self.context.clone(), batch.clone());
                ahead.push(move || Ok((collect(run), batch, tables)));
            }
            let (outcome, batch, tables) = match ahead.pop()? {
                Some(done) => done,
                None => {
                    let Some((batch, tables)) = waiting.pop_front() else { return Ok(made) };
                    let began = (waiting.len() > 1).then(Instant::now);
                    let outcome = collect(run_on(plan, tables.clone(), self.context.clone(), batch.clone()));
                    is_shared = began.is_some_and(|began| began.elapsed() >= WORTH_SHARING)
                        && outcome.as_ref().is_ok_and(|(_, made)| SLICE * made.bytes() <= budget::room());
                    (outcome, batch, tables)
                }
            };
            match outcome {
                Ok(rows) => keep(rows, &mut made, held),
                Err(error) => {
                    self.isolate(plan, types, (batch, error), &tables, &mut |it| keep(it, &mut made, held))?
                }
            }
        }
    }

    /// A kernel fails a whole batch, so one that has failed is halved until the rows at fault stand alone.
    fn isolate(
        &mut self,
        plan: &Plan,
        types: &[Type],
        (batch, error): (Batch, Error),
        tables: &Arc<dyn Tables>,
        give: &mut impl FnMut(Collected),
    ) -> Result<()> {
        let half = batch.rows / 2;
        if half == 0 || self.rejected.is_none() || is_limit(&error) {
            return self.reject(error, Some((types.into(), batch.row(0))));
        }
        for part in [batch.slice(0, half), batch.slice(half, batch.rows - half)] {
            match collect(run_on(plan, tables.clone(), self.context.clone(), part.clone())) {
                Ok(rows) => give(rows),
                Err(error) => self.isolate(plan, types, (part, error), tables, give)?,
            }
        }
        Ok(())
    }

    pub(super) fn together(
        &mut self,
        plan: &Plan,
        rows: Vec<Batch>,
        tables: &Arc<dyn Tables>,
        held: &mut Held,
    ) -> Result<Vec<Batch>> {
        if rows.is_empty() {
            return Ok(rows);
        }
        let (tables, mut made) = (Arc::new(WithArrived { tables: tables.clone(), rows }), Vec::new());
        let outcome = collect(run_on(plan, tables, self.context.clone(), Batch::default()));
        outcome.map(|rows| keep(rows, &mut made, held)).or_else(|error| self.reject(error, None)).map(|()| made)
    }

    pub(super) fn reject(&mut self, error: Error, row: Option<(Vec<Type>, Row)>) -> Result<()> {
        let Some(rejected) = self.rejected.as_mut().filter(|_| !is_limit(&error)) else { return Err(error) };
        rejected.push(Rejected { error, row });
        Ok(())
    }
}

/// All of a run's rows.
type Collected = (Vec<Batch>, Held);

fn collect(run: Batches) -> Result<Collected> {
    let mut held = Held::default();
    let rows = run.inspect(|rows| held.add(rows.as_ref().map_or(0, cost))).collect::<Result<_>>()?;
    Ok((rows, held))
}

fn keep((rows, own): Collected, made: &mut Vec<Batch>, held: &mut Held) {
    let bytes = own.bytes();
    drop(own);
    held.add(bytes);
    made.extend(rows);
}

/// Whether an error is the whole step's, and no row's.
fn is_limit(error: &Error) -> bool {
    error.code == SqlState::OUT_OF_MEMORY || error.code == SqlState::QUERY_CANCELED
}
