//! The query that writes a derived stream or a window, for good.

use std::sync::Arc;

use tidewatch_dataflow::{Moment, Pipeline, Rejected, Tables};
use tidewatch_plan::{Figures, Line, Query, plan_stream};
use tidewatch_sql::catalog::{Definition, Watermark};
use tidewatch_store::RowChange;
use tidewatch_types::budget::Held;
use tidewatch_types::expr::Context;
use tidewatch_types::time::is_infinite;
use tidewatch_types::{BATCH_ROWS, Batch, Error, Result, SqlState, TableId};

use super::keep::Keeper;
use super::logs::list_rejected;
use super::round::Round;
use super::{Begin, Replay};
use crate::memory::QueryBudget;
use crate::root::Root;
use crate::work::guard;

/// A state's log may grow to this before a snapshot replaces it, or to the size of the last snapshot if that is more.
/// So a restart reads at most twice the state, and saving costs a constant for each row.
const LEAST_LOG: usize = 256 << 10;
/// About what a row takes in a log.
const LOGGED_ROW: usize = 16;
/// A new window takes in retained rows this many at a time.
const FILLED_AT_ONCE: usize = 32 * BATCH_ROWS;

/// What a commit adds to the stored state of a standing query.
pub(crate) enum StateWrite {
    Snapshot(Vec<u8>),
    Record(Vec<u8>),
}

pub(super) struct Standing {
    pub definition: Arc<Definition>,
    pub query: Arc<Query>,
    pub pipeline: Pipeline,
    pub keeper: Option<Keeper>,
    /// Results from before it was made, which its first step appends.
    backlog: Vec<Batch>,
    /// How many more bytes its log may take. None if its state is not stored.
    log_room: Option<usize>,
    /// Whether it must take a step though its streams have not moved.
    pub is_fresh: bool,
}

impl Standing {
    /// It has no state yet.
    pub fn plan(definition: &Arc<Definition>, query: Arc<Query>, root: &Root, is_stored: bool) -> Result<Self> {
        let plan = Arc::new(guard(|| plan_stream(&query, &Context::default(), root))?);
        let log_room = (is_stored && plan.has_state()).then_some(0);
        let mut pipeline = Pipeline::new(plan, Vec::new(), timed_output(definition))?;
        pipeline.rejected = Some(Vec::new());
        let keeper = definition.as_window().map(|_| Keeper::new(definition, root)).transpose()?;
        Ok(Self {
            definition: definition.clone(),
            query,
            pipeline,
            keeper,
            backlog: Vec::new(),
            log_room,
            is_fresh: false,
        })
    }

    /// Takes up where it was when the database was last open. It has no `state` if the loss of that has been accepted.
    pub fn restore(&mut self, state: Option<Vec<Vec<u8>>>, root: &Root, now: i64) -> Result<()> {
        match state.as_deref().and_then(<[_]>::split_first) {
            _ if self.log_room.is_none() => {}
            Some((snapshot, records)) => {
                self.pipeline.restore(snapshot, records)?;
                self.log_room = Some(snapshot.len().max(LEAST_LOG).saturating_sub(records.iter().map(Vec::len).sum()));
            }
            None => {
                let relation = self.definition.full_name();
                tracing::warn!(relation, "the lost state of a stream or a window is being made again");
                self.remake(root, now);
            }
        }
        self.pipeline.stand_at(|stream| root.watermark(stream));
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

    pub fn step(&mut self, round: &mut Round<'_>) {
        let (id, is_fresh) = (self.definition.id, std::mem::take(&mut self.is_fresh));
        let is_fed = is_fresh || self.pipeline.plan().sources().any(|source| round.appended(source.stream).is_some());
        if !is_fed && round.changes_of(id).is_empty() && !round.root.advances.contains_key(&id) {
            return;
        }
        let mut rows = std::mem::take(&mut self.backlog);
        if is_fed {
            rows.extend(self.compute(round));
        }
        let mut rejected = self.pipeline.rejected.replace(Vec::new()).unwrap_or_default();
        let watermark = self.watermark();
        match &mut self.keeper {
            None => {
                self.reject_untimed(&mut rows, &mut rejected);
                round.append(id, rows, watermark);
            }
            Some(keeper) => {
                // A new keeper has seen the window as users left it.
                let deleted = round.changes.iter().find(|(table, _)| *table == id && !is_fresh);
                let tables = round.root.tables.clone();
                let kept = guard(|| keeper.step(round.root, &rows, watermark, deleted.map_or(&[], |(_, rows)| rows)));
                let types = || self.definition.stored_types().collect();
                rejected.extend(
                    keeper
                        .take_rejected()
                        .into_iter()
                        .map(|(row, error)| Rejected { error, row: Some((types(), row)) }),
                );
                match kept {
                    Ok(changes) => changes.into_iter().for_each(|(table, changes)| round.note_changes(table, changes)),
                    Err(error) => {
                        round.root.tables = tables;
                        Keeper::new(&self.definition, round.root).into_iter().for_each(|sound| *keeper = sound);
                        rejected.push(Rejected { error, row: None });
                    }
                }
            }
        }
        list_rejected(round, &self.definition, rejected);
    }

    /// Takes the pipeline through the round, and stores what that did to its state.
    fn compute(&mut self, round: &mut Round<'_>) -> Vec<Batch> {
        let plan = self.pipeline.plan().clone();
        let sources: Vec<_> = plan
            .sources()
            .map(|it| round.arrival(it.stream).map(|rows| rows.through(it)).unwrap_or_default())
            .collect();
        let count: usize = sources.iter().flatten().map(|batch| batch.rows).sum();
        self.pipeline.log = self.log_room.filter(|&room| count * LOGGED_ROW < room).map(|_| Vec::new());

        let tables: Arc<dyn Tables> = Arc::new(round.root.clone());
        let watermarks = |stream| [round.before.watermark(stream), round.root.watermark(stream)];
        let moment = Moment { tables: &tables, now: round.now, watermarks: &watermarks };
        // The commit cannot be refused any more, so what passes a limit is listed as rejected.
        self.pipeline.sheds = true;
        self.pipeline.figures.resize(plan.stages.len(), Figures::default());
        let limits = round.root.memory.template_limits().for_rows(count);
        let made = guard(|| limits.enforce(&tables, || self.pipeline.step(sources, moment)));
        let made = made.unwrap_or_else(|error| self.recover(error, round));

        if let Some(room) = &mut self.log_room {
            let write = match self.pipeline.log.take().filter(|record| record.len() < *room) {
                Some(record) => StateWrite::Record(record),
                None => StateWrite::Snapshot(self.pipeline.snapshot()),
            };
            *room = match &write {
                StateWrite::Record(record) => *room - record.len(),
                StateWrite::Snapshot(snapshot) => snapshot.len().max(LEAST_LOG),
            };
            round.states.push((self.definition.id, write));
        }
        made
    }

    /// After a fault in our own code.
    fn recover(&mut self, error: Error, round: &Round<'_>) -> Vec<Batch> {
        let (relation, code) = (self.definition.full_name(), error.code.as_str());
        tracing::error!(
            relation,
            code,
            cause = error.for_log(),
            "the state of a stream or a window is being made again"
        );
        self.remake(round.root, round.now);
        self.pipeline.rejected = Some(vec![Rejected { error, row: None }]);
        Vec::new()
    }

    /// Makes the state again from the retained rows, or starts with none if some that it needs have expired.
    fn remake(&mut self, root: &Root, now: i64) {
        let (root, plan) = (Arc::new(root.clone()), self.pipeline.plan().clone());
        let empty = || Pipeline::new(plan.clone(), Vec::new(), timed_output(&self.definition));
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
            error.with_hint(hint).with_context(format!("{} \"{}\"", self.definition.kind.noun(), self.definition.name))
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

/// The output by whose frontier a relation keeps time.
pub(super) fn timed_output(definition: &Definition) -> Option<usize> {
    let stream = definition.as_stream().filter(|stream| stream.watermark == Watermark::Query);
    stream.map(|stream| stream.rowtime).or(definition.as_window().map(|window| window.rowtime))
}
