//! Subscriptions to streams that start in the past. A feed replays their history itself, at its own pace, and hands each
//! to the hub once it has caught up.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewatch_dataflow::{Delta, Pipeline};
use tidewatch_plan::{Query, StreamPlan, TemplatePlan, plan_stream};
use tidewatch_types::expr::Context;
use tidewatch_types::{BATCH_ROWS, Error, Result, SqlState, Value};

use super::queue::{Command, Queue, Request, Start};
use super::{Event, SubscriptionId};
use crate::committer::Committer;
use crate::streams::{Begin, Replay, Sweep};
use crate::work::{guard, perform};

/// A replay goes on for about this long before its task looks at anything else.
const TURN: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Catching {
    requests: VecDeque<Behind>,
    ready: VecDeque<Event>,
    /// Each request that has been handed over holds a clone until it has started.
    handed: Arc<()>,
}

struct Behind {
    request: Request,
    /// Whether the event with which a subscription starts is still to be given.
    is_unopened: bool,
}

impl Request {
    /// Gives it the replay that it needs, if any, with its state already warm. Says whether that has results to give.
    pub(super) async fn prepare(&mut self, committer: &Committer, query: &Query, since: Option<i64>) -> Result<bool> {
        let (live, now) = (committer.live(), committer.clock.now());
        let context =
            Context { parameters: self.constants.values().map(Value::into_owned).collect(), now, ..Context::default() };
        let (plan, begin) = match (&self.template.plan, self.start, since) {
            (_, Start::After { .. }, Some(_)) => {
                return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "after and since cannot be given together"));
            }
            (TemplatePlan::Live(_), _, Some(_)) => {
                return Err(
                    Error::unsupported("since for a query that is not streaming").with_hint("Write SELECT STREAM.")
                );
            }
            (TemplatePlan::Live(_), Start::After { commit, .. }, _) => {
                match only_filters_streams(committer, query, &context) {
                    Some(plan) => (plan, Begin::After(commit)),
                    None => return Ok(false),
                }
            }
            (TemplatePlan::Stream(plan), Start::After { commit, .. }, _) => (plan.clone(), Begin::After(commit)),
            (TemplatePlan::Stream(plan), _, Some(since)) => (plan.clone(), Begin::Since(since)),
            (TemplatePlan::Stream(plan), ..) if plan.has_state() => (plan.clone(), Begin::Now),
            _ => return Ok(false),
        };
        if plan.has_state() && !committer.has_failed() {
            committer.move_watermarks(Sweep::Of(&Vec::from_iter(plan.sources().map(|source| source.stream)))).await?;
        }
        let (template, constants, start) = (self.template.id, self.constants.clone(), self.start);
        let knows = |reply| Command::Knows(template, constants, start, self.permit.clone(), reply);
        let is_known = since.is_none() && live.ask(knows).await?;
        if is_known && begin != Begin::Now {
            return Ok(false);
        }
        let pipeline = Pipeline::new(plan, context.parameters, None)?;
        let mut replay = match (perform(false, || Replay::new(pipeline, &live.queue.latest(), begin, now)), self.start)
        {
            (Err(error), Start::After { or_snapshot: true, .. }) if error.code == SqlState::SNAPSHOT_TOO_OLD => {
                self.start = Start::Snapshot;
                return Box::pin(self.prepare(committer, query, None)).await;
            }
            (Ok(_), _) if is_known => return Ok(false),
            (replay, _) => replay?,
        };
        while perform(false, || for_a_turn(|| replay.warm()))? {
            tokio::task::yield_now().await;
        }
        self.replay = Some(Box::new(replay));
        Ok(begin != Begin::Now)
    }
}

/// A live query's changes are in its streams' history, if it only filters and projects their rows.
fn only_filters_streams(committer: &Committer, query: &Query, example: &Context) -> Option<Arc<StreamPlan>> {
    let root = committer.published();
    let is_of_streams = query.relation.tables().iter().all(|table| root.streams.contains_key(table));
    let plan = is_of_streams.then(|| guard(|| plan_stream(query, example, &*root)))?.ok()?;
    (!plan.has_state() && query.relation.identity().is_none()).then(|| Arc::new(plan))
}

/// Repeats `work` until it says that there is no more, or the turn is over. Says whether there is more.
fn for_a_turn(mut work: impl FnMut() -> Result<bool>) -> Result<bool> {
    let began = Instant::now();
    while work()? {
        if began.elapsed() > TURN {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Catching {
    pub fn add(&mut self, request: Request) {
        self.requests.push_back(Behind { request, is_unopened: true });
    }

    pub fn skip(&mut self, subscription: SubscriptionId) {
        self.requests.retain(|behind| behind.request.subscription != subscription);
    }

    /// Whether every subscription has had all its history.
    pub fn is_done(&self) -> bool {
        self.requests.is_empty() && self.ready.is_empty() && Arc::strong_count(&self.handed) == 1
    }

    /// An event that has been replayed and not yet given. It comes before all that the hub has sent since.
    pub fn take_replayed(&mut self) -> Option<Event> {
        self.ready.pop_front()
    }

    pub fn next(&mut self, queue: &Queue) -> Option<Event> {
        while self.ready.is_empty() {
            let mut behind = self.requests.pop_front()?;
            let subscription = behind.request.subscription;
            let outcome = perform(false, || behind.read(queue, &mut self.ready)).and_then(|is_behind| {
                if is_behind {
                    self.requests.push_back(behind);
                    return Ok(());
                }
                queue.push(Command::Subscribe(Request {
                    start: Start::CaughtUp,
                    _handed: Some(self.handed.clone()),
                    ..behind.request
                }))
            });
            self.ready.extend(outcome.err().map(|error| Event::Ended { subscription, error }));
        }
        self.ready.pop_front()
    }
}

impl Behind {
    /// Adds events for about a batch of rows. Says whether there may be more.
    fn read(&mut self, queue: &Queue, events: &mut VecDeque<Event>) -> Result<bool> {
        let (root, mut count) = (queue.latest(), 0);
        self.request.check_rights(&root)?;
        let Request { subscription, start, replay, .. } = &mut self.request;
        let (replay, subscription) = (replay.as_mut().expect("only a request with a replay is behind"), *subscription);
        while count < BATCH_ROWS {
            let made = replay.next(&root)?;
            if std::mem::take(&mut self.is_unopened) {
                // Were the reader to resume from here, it must not get what came before the time that it asked for.
                let commit = made.as_ref().map_or(replay.position(), |(first, _)| first - 1);
                events.push_back(match *start {
                    Start::After { commit, .. } => Event::Ready { subscription, commit },
                    Start::Snapshot => Event::Snapshot { subscription, commit, rows: Delta::default(), more: false },
                    Start::Now | Start::CaughtUp => Event::Ready { subscription, commit },
                });
            }
            let Some((commit, rows)) = made else { return Ok(false) };
            count += rows.iter().map(|batch| batch.rows).sum::<usize>();
            events.push_back(Event::Commit { commit, changes: vec![(subscription, Delta::of_inserts(&rows))] });
        }
        Ok(true)
    }
}
