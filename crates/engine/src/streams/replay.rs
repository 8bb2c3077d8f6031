//! Takes a streaming query through its streams' retained history, a commit at a time, with the watermarks of the time.
//!
//! It first goes silently through what its state depends on, so that its first results are whole. From there on it
//! gives what it would have given had it been running, but that tables are joined as they are now.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::sync::Arc;

use tidewatch_dataflow::{Moment, Pipeline, Tables};
use tidewatch_plan::Source;
use tidewatch_store::{Replayed, Stream};
use tidewatch_types::format::to_text;
use tidewatch_types::{Batch, Error, Result, SqlState, TableId, Type, Value, Zone};

use super::logs::times;
use crate::root::Root;

/// Where a streaming query's results begin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Begin {
    Now,
    /// With the first commit after this one.
    After(u64),
    /// With what became final once the watermarks had reached this. `i64::MIN` is as far back as results are whole.
    Since(i64),
}

type Marks = BTreeMap<TableId, i64>;

pub(crate) struct Replay {
    pub pipeline: Pipeline,
    /// Every commit up to this one has been through it.
    position: u64,
    marks: Marks,
    /// No earlier row is read from here on.
    from: i64,
    now: i64,
    /// What is still to be gone through silently.
    warming: Option<Warming>,
    reading: Option<History>,
}

struct Warming {
    history: History,
    /// The last commit, and the ROWTIME before which rows and watermarks stop.
    last_commit: u64,
    until: i64,
    /// The watermarks at the end.
    marks: Marks,
}

/// Each source's commits, as of one root.
struct History {
    root: Arc<Root>,
    sources: Vec<(TableId, Peekable<Commits>)>,
}

type Commits = Box<dyn Iterator<Item = Result<Replayed>> + Send>;

/// One commit of a history.
struct Passage {
    commit: u64,
    rows: Vec<Vec<Batch>>,
    marks: Vec<(TableId, i64)>,
}

impl Replay {
    /// Fails with `72000` if a row that it needs has expired.
    pub fn new(pipeline: Pipeline, root: &Arc<Root>, begin: Begin, now: i64) -> Result<Self> {
        let plan = pipeline.plan().clone();
        let streams = plan.sources().map(|source| Ok((source.stream, &**root.stream(source.stream)?)));
        let streams: BTreeMap<_, &Stream> = streams.collect::<Result<_>>()?;
        if begin != Begin::Now && streams.keys().any(|id| id.changed().is_some()) {
            return Err(Error::new(SqlState::SNAPSHOT_TOO_OLD, "a relation's changes are not retained")
                .with_hint("To replay them, store them with CREATE STREAM … AS SELECT STREAM * FROM CHANGES(…)."));
        }
        let (position, since) = match begin {
            Begin::Now => (root.commit, i64::MAX),
            Begin::After(commit) if commit < root.restored_at => {
                return Err(Error::new(SqlState::SNAPSHOT_TOO_OLD, format!("cannot resume after commit {commit}"))
                    .with_detail("The database has been restored from a backup since then.")
                    .with_hint("Subscribe with since, to replay from a time."));
            }
            Begin::After(commit) if commit > root.commit || streams.values().any(|it| it.has_lost_after(commit)) => {
                return Err(Error::new(SqlState::SNAPSHOT_TOO_OLD, format!("cannot resume after commit {commit}"))
                    .with_detail("A stream can be resumed only as far back as it is retained.")
                    .with_hint("Subscribe with since = '-infinity' to replay all that is."));
            }
            Begin::After(commit) => (commit, i64::MAX),
            Begin::Since(i64::MIN) => (0, first_whole(&pipeline, &streams)),
            Begin::Since(since) => (0, since),
        };
        let mark = |stream: &Stream| {
            if position == 0 && since != i64::MAX {
                Ok(stream.watermark().min(since))
            } else {
                stream.watermark_at(position)
            }
        };
        let marks: Marks = streams.iter().map(|(id, stream)| Ok((*id, mark(stream)?))).collect::<Result<_>>()?;
        let mut reach = plan.reach(|stream| marks[&stream], pipeline.context());
        reach.retain(|id, _| id.changed().is_none());
        if begin != Begin::Since(i64::MIN) {
            for (id, stream) in streams.iter().filter(|(id, _)| id.changed().is_none()) {
                check_retained(root, *id, stream, since.min(reach.get(id).copied().unwrap_or(i64::MAX)))?;
            }
        }

        // A session may have begun at any time.
        reach.values_mut().filter(|_| plan.has_sessions()).for_each(|from| *from = i64::MIN);
        reach.retain(|_, from| *from < since);
        if reach.iter().all(|(id, &from)| streams[id].latest() < from) {
            reach.clear();
        }
        let history = History::new(root, plan.sources(), 0, |stream| reach.get(&stream).copied());
        let is_since = matches!(begin, Begin::Since(_));
        let warming =
            Warming { history, last_commit: if is_since { root.commit } else { position }, until: since, marks };
        let (marks, from) =
            (streams.keys().map(|&id| (id, i64::MIN)).collect(), if is_since { since } else { i64::MIN });
        Ok(Self { pipeline, position, marks, from, now, warming: Some(warming), reading: None })
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// Goes silently through one more commit. False once there is none.
    pub fn warm(&mut self) -> Result<bool> {
        let Some(Warming { history, last_commit, until, marks }) = &mut self.warming else { return Ok(false) };
        let (root, until) = (history.root.clone(), *until);
        let passage = history.next_merging_lulls(*last_commit)?;
        let is_last = passage.is_none();
        let (mut rows, marks) =
            passage.map_or_else(|| (Vec::new(), std::mem::take(marks).into_iter().collect()), |it| (it.rows, it.marks));
        for (rows, source) in rows.iter_mut().zip(self.pipeline.plan().sources()).filter(|_| until != i64::MAX) {
            let Some(rowtime) = source.columns.iter().position(|&at| Some(at) == root.catalog.rowtime(source.stream))
            else {
                continue;
            };
            for batch in rows.iter_mut() {
                *batch = batch.take(
                    (0..).zip(times(batch, rowtime)).filter(|(_, time)| **time < until).map(|(row, _)| row).collect(),
                );
            }
            rows.retain(|batch| batch.rows > 0);
        }
        let marks = marks.into_iter().map(|(stream, mark)| (stream, mark.min(until)));
        self.pass(&root, marks, |pipeline, moment| pipeline.warm(rows, moment))?;
        if is_last {
            self.warming = None;
            self.check_sessions(&root)?;
        }
        Ok(!is_last)
    }

    fn check_sessions(&self, root: &Root) -> Result<()> {
        let Some(from) = self.pipeline.sessions_reach().filter(|_| self.from == i64::MIN) else { return Ok(()) };
        self.marks
            .keys()
            .filter(|id| id.changed().is_none())
            .try_for_each(|&id| check_retained(root, id, root.stream(id)?, from))
    }

    /// The next commit that makes any rows final, and those rows. None once it has been through all of `root`.
    pub fn next(&mut self, root: &Arc<Root>) -> Result<Option<(u64, Vec<Batch>)>> {
        while self.warm()? {}
        loop {
            let history = match &mut self.reading {
                Some(history) => history,
                None if self.position >= root.commit => return Ok(None),
                None => {
                    self.check_not_overtaken(root)?;
                    let (plan, from) = (self.pipeline.plan(), self.from);
                    self.reading.insert(History::new(root, plan.sources(), self.position, |_| Some(from)))
                }
            };
            let read = history.root.clone();
            let Some(Passage { commit, rows, marks }) = history.next(u64::MAX)? else {
                // Like a subscription that had been running, it now gets every row that comes.
                (self.position, self.from, self.reading) = (read.commit, i64::MIN, None);
                continue;
            };
            let rows = self.pass(&read, marks.into_iter(), |pipeline, moment| pipeline.step(rows, moment))?;
            if !rows.is_empty() {
                return Ok(Some((commit, rows)));
            }
        }
    }

    fn check_not_overtaken(&self, root: &Root) -> Result<()> {
        for &id in self.marks.keys().filter(|id| id.changed().is_none() && self.position > 0) {
            if root.stream(id)?.has_lost_after(self.position) {
                return Err(Error::new(SqlState::SNAPSHOT_TOO_OLD, "rows expired before they could be replayed")
                    .with_hint("Read faster, or give the stream a longer retention."));
            }
        }
        Ok(())
    }

    /// Takes the pipeline through a commit that left these watermarks.
    fn pass<T>(
        &mut self,
        root: &Arc<Root>,
        marks: impl Iterator<Item = (TableId, i64)>,
        step: impl FnOnce(&mut Pipeline, Moment<'_>) -> Result<T>,
    ) -> Result<T> {
        let before = self.marks.clone();
        marks.for_each(|(stream, mark)| _ = self.marks.insert(stream, mark.max(before[&stream])));
        let (tables, watermarks): (Arc<dyn Tables>, _) =
            (root.clone(), |stream| [before[&stream], self.marks[&stream]]);
        let (limits, moment) =
            (root.memory.template_limits(), Moment { tables: &tables, now: self.now, watermarks: &watermarks });
        let made = limits.enforce(&tables, || step(&mut self.pipeline, moment))?;
        limits.check_state(self.pipeline.gauged()).map(|()| made)
    }
}

impl History {
    /// `from` gives the least ROWTIME that is wanted of a stream, if any is.
    fn new<'p>(
        root: &Arc<Root>,
        sources: impl Iterator<Item = &'p Source>,
        after: u64,
        from: impl Fn(TableId) -> Option<i64>,
    ) -> Self {
        let read = |source: &Source| {
            let stream = root.streams.get(&source.stream).zip(from(source.stream));
            let commits = stream.map(|(stream, from)| stream.replay(&source.columns, after, from));
            let commits: Commits = Box::new(commits.into_iter().flatten());
            (source.stream, commits.peekable())
        };
        Self { root: root.clone(), sources: sources.map(read).collect() }
    }

    fn next(&mut self, last_commit: u64) -> Result<Option<Passage>> {
        let firsts = self.sources.iter_mut().filter_map(|(_, commits)| commits.peek());
        let first = firsts.map(|first| first.as_ref().map_or(0, |first| first.commit)).min();
        let Some(commit) = first.filter(|&commit| commit <= last_commit) else { return Ok(None) };
        let mut passage = Passage { commit, rows: Vec::new(), marks: Vec::new() };
        for (stream, commits) in &mut self.sources {
            let mut rows = Vec::new();
            while let Some(part) =
                commits.next_if(|part| part.as_ref().map_or(0, |part| part.commit) == commit).transpose()?
            {
                rows.extend(part.batch);
                passage.marks.push((*stream, part.watermark));
            }
            passage.rows.push(rows);
        }
        Ok(Some(passage))
    }

    /// Likewise, but consecutive commits that only moved watermarks come as one.
    fn next_merging_lulls(&mut self, last_commit: u64) -> Result<Option<Passage>> {
        let Some(mut passage) = self.next(last_commit)? else { return Ok(None) };
        let has_rows = |(_, commits): &mut (_, Peekable<Commits>)| {
            matches!(commits.peek(), Some(Ok(Replayed { batch: Some(_), .. })))
        };
        while passage.rows.iter().all(Vec::is_empty)
            && !self.sources.iter_mut().any(has_rows)
            && let Some(later) = self.next(last_commit)?
        {
            passage.marks.extend(later.marks);
            passage = Passage { marks: passage.marks, ..later };
        }
        Ok(Some(passage))
    }
}

/// The first watermark from which no result needs a row that has expired. If all results might, that is ignored.
fn first_whole(pipeline: &Pipeline, streams: &BTreeMap<TableId, &Stream>) -> i64 {
    let is_whole = |since: i64| {
        let reach = pipeline.plan().reach(|_| since, pipeline.context());
        reach.iter().all(|(id, &from)| !streams[id].has_lost_since(from))
    };
    let horizon = streams.values().map(|stream| stream.horizon()).max().unwrap_or(i64::MIN);
    if is_whole(i64::MIN) || horizon == i64::MAX {
        return i64::MIN;
    }
    let Some(bits) = (0..56).find(|bits| is_whole(horizon.saturating_add(1 << bits))) else { return i64::MIN };
    let later = horizon.saturating_add(1 << bits);
    (0..56)
        .rev()
        .fold(later, |since, bit| Some(since.saturating_sub(1 << bit)).filter(|&it| is_whole(it)).unwrap_or(since))
}

fn check_retained(root: &Root, id: TableId, stream: &Stream, from: i64) -> Result<()> {
    if !stream.has_lost_since(from) {
        return Ok(());
    }
    let show = |time| to_text(Type::TimestampTz, &Value::Int(time), &Zone::utc());
    let needed = if from == i64::MIN { "all of its history".into() } else { format!("its rows from {}", show(from)) };
    let name = root.catalog.get(id).map_or("", |definition| &definition.name);
    Err(Error::new(SqlState::SNAPSHOT_TOO_OLD, format!("rows of stream \"{name}\" that the query needs have expired"))
        .with_detail(format!("The query needs {needed}, and those before {} are gone.", show(stream.horizon())))
        .with_hint(
            "Give the stream a longer retention, or start with since = '-infinity' to use the rows that are left.",
        ))
}
