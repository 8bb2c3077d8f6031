//! The query that writes a derived stream or a window, for good.

use std::sync::Arc;

use tidewatch_dataflow::{Moment, Pipeline, Rejected, Tables};
use tidewatch_plan::{Figures, Line, Query, StreamPlan, plan_stream};
use tidewatch_sql::catalog::{Definition, Watermark};
use tidewatch_store::RowChange;
use tidewatch_types::budget::Held;
use tidewatch_types::expr::Context;
use tidewatch_types::time::is_infinite;
use tidewatch_types::{BATCH_ROWS, Batch, Error, Result, SqlState, TableId};

use super::keep::Keeper;
use super::logs::list_rejected;
use super::round::Round;
use super::trail::{StateWrite, Trail};
use super::{Begin, Replay};
use crate::memory::QueryBudget;
use crate::root::Root;
use crate::work::guard;

/// A new window takes in retained rows this many at a time.
const FILLED_AT_ONCE: usize = 32 * BATCH_ROWS;

pub(super) struct Standing {
    pub definition: Arc<Definition>,
    pub query: Arc<Query>,
    pub pipeline: Pipeline,
    pub keeper: Option<Keeper>,
    /// Results from before it was made, which its first step appends.
    backlog: Vec<Batch>,
    /// None if its query has no state.
    trail: Option<Trail>,
    /// Whether it must take a step though its streams have not moved.
    pub is_fresh: bool,
    /// Whether the commit that is being made has changed it.
    pub is_unsettled: bool,
}

impl Standing {
    /// It has no state yet.
    pub fn plan(definition: &Arc<Definition>, query: Arc<Query>, root: &Root) -> Result<Self> {
        let plan = Arc::new(guard(|| plan_stream(&query, &Context::default(), root))?);
        Ok(Self {
            trail: plan.has_state().then(Trail::default),
            pipeline: new_pipeline(plan, definition)?,
            keeper: new_keeper(definition, root)?,
            definition: definition.clone(),
            query,
            backlog: Vec::new(),
            is_fresh: false,
            is_unsettled: false,
        })
    }

    /// Takes up where it was when the database was last open. It has no `state` if the loss of that has been accepted.
    pub fn restore(&mut self, state: Option<Vec<Vec<u8>>>, root: &Root, now: i64) -> Result<()> {
        match state.filter(|state| !state.is_empty()) {
            _ if self.trail.is_none() => {}
            Some(mut state) => {
                self.trail.insert(Trail::stored(state.remove(0), state.concat())).follow(&mut self.pipeline)?
            }
            None => {
                let relation = self.definition.full_name();
                tracing::warn!(relation, "the lost state of a stream or a window is being made again");
                self.remake(root, now);
                self.trail = Some(Trail::unstored(&mut self.pipeline));
            }
        }
        self.pipeline.stand_at(|stream| root.watermark(stream));
        Ok(())
    }

    /// The commit stands. Gives what the store must add to its state.
    pub fn settle(&mut self, is_stored: bool) -> Vec<StateWrite> {
        self.is_unsettled = false;
        self.trail.as_mut().map(|trail| trail.settle(is_stored)).unwrap_or_default()
    }

    /// The commit is refused, and the database is as it was `before`.
    pub fn undo(&mut self, before: &Root) -> Result<()> {
        if !std::mem::take(&mut self.is_unsettled) {
            return Ok(());
        }
        let figures = std::mem::take(&mut self.pipeline.figures);
        self.pipeline = new_pipeline(self.pipeline.plan().clone(), &self.definition)?;
        if let Some(trail) = &mut self.trail {
            trail.discard();
            trail.follow(&mut self.pipeline)?;
        }
        self.pipeline.stand_at(|stream| before.watermark(stream));
        self.pipeline.gauge();
        (self.pipeline.figures, self.keeper, self.is_fresh) = (figures, new_keeper(&self.definition, before)?, false);
        Ok(())
    }

    /// Fills its state from the retained rows, and if it `is_new` its relation too.
    pub fn start(mut self, is_new: bool, round: &mut Round<'_>) -> Result<Self> {
        let since = self.definition.as_stream().map_or(Some(i64::MIN), |stream| stream.since);
        let reads_changes = self.pipeline.plan().sources().any(|source| source.stream.changed().is_some());
        if reads_changes && !is_new && self.pipeline.plan().has_state() {
            let message = format!(
                "cannot change the query of \"{}\", for its state could not be made again",
                self.definition.name
            );
            return Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
                .with_hint("Drop it, and create it afresh."));
        }
        let begin =
            since.filter(|_| is_new && !(reads_changes && self.keeper.is_some())).map_or(Begin::Now, Begin::Since);
        let root = Arc::new(round.root.clone());
        let mut replay = Replay::new(self.pipeline, &root, begin, round.now)?;
        let (mut rows, mut is_done, mut held) = (0, false, Held::of(Some(QueryBudget::new(&root, None))));
        while !is_done {
            let made = replay.next(&root)?;
            is_done = made.is_none();
            for batch in made.into_iter().flat_map(|(_, batches)| batches) {
                rows += batch.rows;
                held.try_add(batch.size())?;
                self.backlog.push(batch);
            }
            if let Some(keeper) = self.keeper.as_mut().filter(|_| rows >= FILLED_AT_ONCE || is_done) {
                let watermark = timed_output(&self.definition).and_then(|at| replay.pipeline.frontier(at));
                let changes =
                    keeper.step(round.root, &std::mem::take(&mut self.backlog), watermark.unwrap_or(i64::MIN), &[])?;
                changes.into_iter().filter(|_| !is_new).for_each(|(table, changes)| round.note_changes(table, changes));
                rows = 0;
                held.set(0);
                root.memory.check_room()?;
            }
        }
        for table in self.definition.tables().filter(|_| is_new) {
            round.note_changes(table, round.root.table(table)?.rows().cloned().map(RowChange::insert).collect());
        }
        self.pipeline = replay.pipeline;
        self.is_fresh = true;
        if begin == Begin::Now {
            self.skip_to_now(round)?;
        }
        Ok(self)
    }

    /// A watermark that follows the clock moves only when that matters. What is final by the clock is from before it began.
    fn skip_to_now(&mut self, round: &mut Round<'_>) -> Result<()> {
        let tables: Arc<dyn Tables> = Arc::new(round.root.clone());
        let watermarks = |stream| [round.root.watermark(stream), round.watermark_now(stream)];
        self.pipeline.warm(Vec::new(), Moment { tables: &tables, now: round.now, watermarks: &watermarks })?;
        self.pipeline.plan().sources().for_each(|source| round.touch(source.stream));
        Ok(())
    }

    /// If it fails, it is of no use until it is [undone](Self::undo).
    pub fn step(&mut self, round: &mut Round<'_>) -> Result<()> {
        let (id, is_fresh) = (self.definition.id, std::mem::take(&mut self.is_fresh));
        let is_fed = is_fresh || self.pipeline.plan().sources().any(|source| round.appended(source.stream).is_some());
        if !is_fed && round.changes_of(id).is_empty() && !round.root.advances.contains_key(&id) {
            return Ok(());
        }
        self.is_unsettled = true;
        let mut rows = std::mem::take(&mut self.backlog);
        if is_fed {
            rows.extend(self.compute(round)?);
        }
        let mut rejected = self.pipeline.rejected.replace(Vec::new()).unwrap_or_default();
        let watermark = self.watermark();
        if let Some(keeper) = &mut self.keeper {
            // A new keeper has seen the window as users left it.
            let deleted = round.changes.iter().find(|(table, _)| *table == id && !is_fresh);
            let changes = guard(|| keeper.step(round.root, &rows, watermark, deleted.map_or(&[], |(_, rows)| rows)))?;
            changes.into_iter().for_each(|(table, changes)| round.note_changes(table, changes));
            let typed = |row| Some((self.definition.stored_types().collect(), row));
            rejected.extend(keeper.take_rejected().into_iter().map(|(row, error)| Rejected { error, row: typed(row) }));
        } else {
            self.reject_untimed(&mut rows, &mut rejected);
            round.append(id, rows, watermark);
        }
        list_rejected(round, &self.definition, rejected);
        Ok(())
    }

    /// Takes the pipeline through the round, and notes what that did to its state.
    fn compute(&mut self, round: &Round<'_>) -> Result<Vec<Batch>> {
        let plan = self.pipeline.plan().clone();
        let sources: Vec<_> = plan
            .sources()
            .map(|it| round.arrival(it.stream).map(|rows| rows.through(it)).unwrap_or_default())
            .collect();
        let count: usize = sources.iter().flatten().map(|batch| batch.rows).sum();
        self.trail.iter().for_each(|trail| trail.begin_step(&mut self.pipeline));

        let tables: Arc<dyn Tables> = Arc::new(round.root.clone());
        let watermarks = |stream| [round.before.watermark(stream), round.root.watermark(stream)];
        let moment = Moment { tables: &tables, now: round.now, watermarks: &watermarks };
        self.pipeline.figures.resize(plan.stages.len(), Figures::default());
        let limits = round.root.memory.template_limits().for_rows(count);
        let made = guard(|| limits.enforce(&tables, || self.pipeline.step(sources, moment)))?;
        self.trail.iter_mut().for_each(|trail| trail.end_step(&mut self.pipeline));
        Ok(made)
    }

    /// Makes the state again from the retained rows, or starts with none if some that it needs have expired.
    fn remake(&mut self, root: &Root, now: i64) {
        let (root, plan) = (Arc::new(root.clone()), self.pipeline.plan().clone());
        let empty = || new_pipeline(plan.clone(), &self.definition);
        let warmed = guard(|| {
            let mut replay = Replay::new(empty()?, &root, Begin::Now, now)?;
            replay.next(&root).map(|_| replay.pipeline)
        });
        warmed.or_else(|_| empty()).into_iter().for_each(|pipeline| self.pipeline = pipeline);
        self.pipeline.rejected = Some(Vec::new());
    }

    /// Takes out the rows whose ROWTIME is NULL or infinite, as that of a column which the query computes may be.
    fn reject_untimed(&self, rows: &mut Vec<Batch>, rejected: &mut Vec<Rejected>) {
        let Some(stream) =
            self.definition.as_stream().filter(|stream| matches!(stream.watermark, Watermark::Rows { .. }))
        else {
            return;
        };
        for batch in rows.iter_mut() {
            let is_timed = |row: &u32| {
                batch.columns[stream.rowtime].get(*row as usize).as_int().is_some_and(|time| !is_infinite(time))
            };
            let (timed, untimed): (Vec<_>, Vec<_>) = (0..batch.rows as u32).partition(is_timed);
            rejected.extend(untimed.iter().map(|&row| Rejected {
                error: Error::new(SqlState::NOT_NULL_VIOLATION, "a row's ROWTIME must be a finite time"),
                row: Some((self.definition.stored_types().collect(), batch.row(row as usize))),
            }));
            if !untimed.is_empty() {
                *batch = batch.take(timed);
            }
        }
        rows.retain(|batch| batch.rows > 0);
    }

    /// Fails if its state is over the limit, and so must take no more rows.
    pub fn check_room(&mut self, root: &Root) -> Result<()> {
        let limits = root.memory.template_limits();
        limits.check_state(self.pipeline.gauged()).or_else(|_| limits.check_state(self.pipeline.gauge())).map_err(|error| {
            let hint = "Free its state with ADVANCE STREAM, drop it, or start the server with a larger --max-template-memory.";
            error.with_hint(hint).with_context(super::followers::named(&self.definition))
        })
    }

    pub fn lines(&self, root: &Root) -> Vec<Line> {
        let (plan, mut figures) = (self.pipeline.plan(), self.pipeline.figures.clone());
        figures.resize(plan.stages.len(), Figures::default());
        figures.iter_mut().zip(self.pipeline.sizes()).for_each(|(figures, bytes)| figures.bytes = bytes);
        plan.lines(root, &figures)
    }

    /// The frontier of its ROWTIME, if that is what its relation keeps time by.
    fn watermark(&self) -> i64 {
        timed_output(&self.definition).and_then(|at| self.pipeline.frontier(at)).unwrap_or(i64::MIN)
    }

    /// Gives `wake` the watermarks at which it has work, or at which its own will reach `wanted`.
    pub fn wakes(&mut self, root: &Root, wanted: Option<i64>, wake: &mut impl FnMut(TableId, i64)) {
        self.pipeline.wakes(&mut *wake);
        let frontier = timed_output(&self.definition).and_then(|at| self.pipeline.plan().frontiers[at].as_ref());
        if let Some((frontier, due)) = frontier.zip(wanted.or_else(|| self.keeper.as_ref()?.due(root))) {
            frontier.needs(due, self.pipeline.context(), wake);
        }
    }
}

fn new_pipeline(plan: Arc<StreamPlan>, definition: &Definition) -> Result<Pipeline> {
    let mut pipeline = Pipeline::new(plan, Vec::new(), timed_output(definition))?;
    pipeline.rejected = Some(Vec::new());
    Ok(pipeline)
}

fn new_keeper(definition: &Arc<Definition>, root: &Root) -> Result<Option<Keeper>> {
    definition.as_window().map(|_| Keeper::new(definition, root)).transpose()
}

/// The output by whose frontier a relation keeps time.
pub(super) fn timed_output(definition: &Definition) -> Option<usize> {
    let stream = definition.as_stream().filter(|stream| stream.watermark == Watermark::Query);
    stream.map(|stream| stream.rowtime).or(definition.as_window().map(|window| window.rowtime))
}
