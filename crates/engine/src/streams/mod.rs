//! What a commit does to streams, and all that follows from that within the same commit.
//!
//! Under the committer's lock, new rows are [appended](round) and watermarks move. Then each *follower* takes a step, in
//! order of dependency: the [standing] query of a derived stream or a window, or a [feed](changes) of a relation's
//! changes. What they make is part of that commit. So it is there exactly once whenever the server is killed, it is as of
//! the tables in that commit, and a reader never sees it lag. Then the [rules] that got rows take turns, and what each
//! writes begins another such round. If a follower passes a limit, the commit is refused and they all go back by their
//! [trails](trail).

mod alarm;
mod changes;
mod followers;
mod keep;
mod logs;
mod replay;
mod round;
mod rules;
mod standing;
mod trail;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub(crate) use alarm::{Sweep, Timely};
pub(crate) use changes::{for_each_op, shown_changes};
use parking_lot::Mutex;
pub(crate) use replay::{Begin, Replay};
pub(crate) use round::add_changes;
pub(crate) use rules::{Due, explain_rule};
use tidewatch_plan::Line;
use tidewatch_sql::catalog::{Definition, Watermark};
use tidewatch_types::time::is_infinite;
use tidewatch_types::{Error, Interval, Result, Row, TableId, Value};
use tokio::sync::Notify;
pub(crate) use trail::StateWrite;

use self::followers::{Failure, Followers};
use self::round::{Activity, Round};
use self::rules::{Agenda, Rules};
use crate::committer::Committer;
use crate::root::{Commit, Root};
use crate::work::perform;

/// A commit of no more rows than this stays on the async runtime's own thread.
const BRIEF_ROWS: usize = 1024;
/// Rows that a round rejects or finds late are appended by the next. Followers of those could go on for ever.
const MOST_ROUNDS: usize = 4;

pub(crate) struct Streams {
    /// Only the holder of the head takes this.
    state: Mutex<State>,
    pub alarm: Arc<Alarm>,
}

struct State {
    followers: Followers,
    rules: Rules,
    activity: Activity,
    last_sweep: i64,
    /// The time of the last commit with rows for a stream.
    last_rows: i64,
}

/// How the rest of the engine tells the [task that moves watermarks](alarm) to look again.
#[derive(Default)]
pub(crate) struct Alarm {
    /// The watermarks that subscriptions are waiting for.
    wanted: Mutex<Vec<(TableId, i64)>>,
    changed: Notify,
}

/// Keeps a relation's changes flowing for as long as it lives.
pub(crate) type ChangesLease = Arc<()>;

impl Streams {
    /// Takes up the followers of a database that has just been opened. `states` is none if nothing is kept on disk.
    pub fn open(root: &mut Root, states: Option<HashMap<TableId, Vec<Vec<u8>>>>, now: i64) -> Result<Self> {
        let (followers, rules) = (Followers::open(root, states, now)?, Rules::open(root, now)?);
        Ok(Self {
            state: Mutex::new(State {
                followers,
                rules,
                activity: Activity::new(now),
                last_sweep: now,
                last_rows: now,
            }),
            alarm: Arc::default(),
        })
    }

    /// Completes a commit, whose `root` is `before` with the commit's changes made. Gives the warnings for its writer.
    /// If it fails, a follower could not start or has passed a limit, or a rule has no room, and nothing has changed.
    pub fn complete(
        &self,
        committer: &Committer,
        before: &Arc<Root>,
        root: &mut Root,
        commit: &mut Commit,
        timely: &mut Timely,
    ) -> Result<Vec<Error>> {
        let state = &mut *self.state.lock();
        let is_redefined = state.followers.are_stale || !root.has_same_catalog(before);
        if !is_redefined
            && root.pending.is_empty()
            && root.advances.is_empty()
            && timely.due.is_empty()
            && !state.followers.mind(&commit.changes)
        {
            return Ok(Vec::new());
        }
        if root.has_same_catalog(before) {
            let written = root.pending.keys().copied().chain(commit.changes.iter().map(|(table, _)| *table));
            state.rules.check_room(written, committer.limits.rule_backlog)?;
        }
        let batches = root.pending.values().flatten().chain(timely.due.iter().flat_map(|(_, batches)| batches));
        let rows = batches.map(|batch| batch.rows).chain(commit.changes.iter().map(|it| it.1.len()));
        let is_brief = !is_redefined && rows.sum::<usize>() <= BRIEF_ROWS;
        let warnings = perform(is_brief, || state.complete(committer, is_redefined, before, root, commit, timely));
        self.alarm.changed.notify_one();
        warnings
    }

    /// A snapshot of each follower that has state, as of the head, which the caller holds.
    pub fn states(&self) -> Vec<(TableId, Vec<u8>)> {
        self.state.lock().followers.states()
    }

    /// The indexes that followers and rules read.
    pub fn indexes(&self) -> BTreeSet<(TableId, Vec<usize>)> {
        let state = self.state.lock();
        state.followers.indexes().into_iter().chain(state.rules.indexes()).collect()
    }

    /// A stream is not idle while any source of it is behind.
    pub fn set_behind(&self, source: TableId, stream: TableId, is_behind: bool, now: i64) {
        self.state.lock().activity.set_behind(source, stream, is_behind, now);
        self.alarm.changed.notify_one();
    }

    /// A stream's watermark counts no ROWTIME beyond the limit of any source of it. Says whether this raises that.
    pub fn set_limit(&self, source: TableId, stream: TableId, limit: i64) -> bool {
        self.state.lock().activity.set_limit(source, stream, limit)
    }

    pub fn operators(&self, root: &Root) -> Vec<(Arc<Definition>, Vec<Line>)> {
        self.state.lock().followers.operators(root)
    }

    /// The rows of `tidewatch.streams`.
    pub fn describe(&self, root: &Root, now: i64) -> Vec<Row> {
        let state = self.state.lock();
        let row = |(id, stream): (&TableId, &Arc<tidewatch_store::Stream>)| {
            let definition = root.catalog.get(*id)?;
            let settings = definition.as_stream()?;
            let [watermark, latest] = [stream.watermark(), stream.latest()].map(|at| (at != i64::MIN).then_some(at));
            let late = state.activity.late.get(id).copied().unwrap_or(0);
            let counts = [stream.appended(), stream.bytes() as i64, state.followers.size(*id) as i64, late];
            let (lag, lateness) = match settings.watermark {
                // It is moved only when something waits for it, and never holds a result back.
                Watermark::Clock => (Some(0), None),
                moved_by => (
                    watermark.filter(|&at| !is_infinite(at)).and_then(|at| now.checked_sub(at)),
                    if let Watermark::Rows { lateness, .. } = moved_by { Some(lateness) } else { None },
                ),
            };
            let lengths =
                [lag, lateness, settings.retention].map(|it| it.map(Interval::from_micros).map(Value::Interval));
            let named = [definition.full_name().into(), watermark.into()].into_iter();
            Some(named.chain(counts.map(Value::Int)).chain([latest.into()]).chain(lengths.map(Value::from)).collect())
        };
        root.streams.iter().filter_map(row).collect()
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.alarm.changed.notify_one();
    }
}

impl State {
    fn complete(
        &mut self,
        committer: &Committer,
        is_redefined: bool,
        before: &Arc<Root>,
        root: &mut Root,
        commit: &mut Commit,
        timely: &mut Timely,
    ) -> Result<Vec<Error>> {
        if root.has_same_catalog(before) {
            self.followers.check_room(root, &commit.changes)?;
        }
        if !root.pending.is_empty() {
            self.last_rows = commit.time;
        }
        let changes = root.take_real_changes(&mut commit.changes);
        let mut round = Round::new(before.clone(), root, commit.time, changes, &mut self.activity);
        let (mut agenda, mut new_rules) = (Agenda::new(&timely.failed_rules), None);
        let mut follow = || {
            if is_redefined {
                new_rules = (!round.root.has_same_catalog(before)).then(|| Rules::redefined(&mut round)).transpose()?;
                self.followers.redefine(&mut round)?;
                new_rules.iter().for_each(|rules| rules.enter(&mut round, &mut agenda));
            }
            let rules = new_rules.as_mut().unwrap_or(&mut self.rules);
            rules.begin(&mut round, &timely.due, &mut agenda);
            take_rounds(&mut self.followers, rules, &mut round, &mut agenda, commit, committer)
        };
        if let Err(failure) = follow() {
            self.followers.undo(before);
            self.rules.undo(&agenda, before);
            return Err(timely.blame(failure, agenda.last_taken()));
        }
        let warnings = round.finish();
        self.followers.settle(commit);
        if let Some(rules) = new_rules {
            self.rules = rules;
            self.activity.redefine(root);
        }
        Ok(warnings)
    }
}

/// Takes the commit through the followers, and then likewise what each rule writes.
fn take_rounds(
    followers: &mut Followers,
    rules: &mut Rules,
    round: &mut Round<'_>,
    agenda: &mut Agenda,
    commit: &mut Commit,
    committer: &Committer,
) -> Result<(), Failure> {
    loop {
        for number in 1..=MOST_ROUNDS {
            round.append_pending();
            if number < MOST_ROUNDS {
                followers.step(round)?;
            }
            rules.collect(round, agenda);
            if !round.close(commit) {
                break;
            }
        }
        if !rules.go_on(round, agenda, committer) {
            return Ok(());
        }
    }
}

impl Alarm {
    pub fn look_again(&self) {
        self.changed.notify_one();
    }

    pub fn want(&self, watermarks: Vec<(TableId, i64)>) {
        let mut wanted = self.wanted.lock();
        if *wanted != watermarks {
            *wanted = watermarks;
            self.changed.notify_one();
        }
    }
}

impl Committer {
    /// Returns once every later commit will carry the relation's changes as a stream.
    pub async fn lease_changes(&self, relation: TableId) -> Result<ChangesLease> {
        let head = self.lock().await?;
        let lease = {
            let followers = &mut self.streams.state.lock().followers;
            let known = followers.leases.entry(relation).or_default();
            let lease = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&lease);
            followers.are_stale = true;
            lease
        };
        let root = Root::clone(head.root());
        head.commit(root, Vec::new()).synced().await.map(|()| lease)
    }
}
