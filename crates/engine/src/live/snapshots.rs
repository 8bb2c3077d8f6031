//! Snapshots that a feed reads from the tables itself, so that a large one costs the hub and other readers nothing.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tidewatch_dataflow::{Delta, snapshot};
use tidewatch_types::budget::{self, Budget};
use tidewatch_types::{Error, Result, Row, SqlState};

use super::inbox::Snapshots;
use super::{Event, SubscriptionId};
use crate::Canceller;
use crate::memory::QueryBudget;
use crate::work::perform;

/// Snapshots are read together only while they come to less than this.
const TOGETHER_BYTES: usize = 4 << 20;
/// A cancelled `FETCH` must not end its subscription, so a cancel waits for a part that takes less than this.
const USUAL_PART: Duration = Duration::from_secs(1);

type Parts = Box<dyn Iterator<Item = Result<Vec<(usize, Delta)>>> + Send>;

pub(super) struct SnapshotReader {
    todo: Snapshots,
    /// The subscription whose snapshot is being read on its own.
    current: Option<(SubscriptionId, Peekable<Parts>)>,
    ready: VecDeque<Event>,
    budget: Arc<Reading>,
}

/// The budget of one snapshot, or of some that are read together.
struct Reading {
    query: Arc<QueryBudget>,
    /// With none, nobody could stop a part that never comes, so it may take only as long as a step.
    canceller: Option<Canceller>,
    step_time: Duration,
    /// When the next part was asked for.
    asked: Mutex<Instant>,
}

impl Reading {
    fn new(todo: &Snapshots, canceller: Option<Canceller>) -> Arc<Self> {
        let (query, step_time) = (QueryBudget::new(&todo.root, None), todo.root.memory.limits().step_time);
        Arc::new(Self { query, canceller, step_time, asked: Mutex::new(Instant::now()) })
    }

    fn perform<T>(self: Arc<Self>, is_brief: bool, read: impl FnOnce() -> Result<T>) -> Result<T> {
        *self.asked.lock() = Instant::now();
        perform(is_brief, || budget::within(self, read))
    }
}

impl Budget for Reading {
    fn resize(&self, from: usize, to: usize) -> Result<()> {
        self.query.resize(from, to)?;
        let taken = if to < from { Duration::ZERO } else { self.asked.lock().elapsed() };
        match &self.canceller {
            Some(canceller) if taken > USUAL_PART => canceller.check_thoroughly(),
            None if taken > self.step_time => {
                Err(Error::new(SqlState::QUERY_CANCELED, "canceling a snapshot that takes too long")
                    .with_detail(format!("It may take {:?} to find its next rows.", self.step_time))
                    .with_hint(
                        "Look for a join that lacks a condition, or start the server with a larger --max-step-time.",
                    ))
            }
            _ => Ok(()),
        }
    }
}

impl SnapshotReader {
    pub fn new(todo: Snapshots, canceller: Option<Canceller>) -> Self {
        let (budget, is_brief) = (Reading::new(&todo, canceller), todo.template.is_brief);
        let mut reader = Self { todo, current: None, ready: VecDeque::new(), budget };
        let together = reader.todo.subscriptions.len() > 1;
        // If one is large or fails, each gets a pass of its own.
        if !together || reader.budget.clone().perform(is_brief, || Ok(reader.read_together())) != Ok(Some(())) {
            reader.todo.subscriptions.reverse();
        }
        reader
    }

    fn parts(&self, constants: &[Row]) -> Parts {
        let plan = self.todo.template.plan.as_live().expect("a stream's snapshot is empty");
        Box::new(snapshot(plan.clone(), constants, self.todo.root.clone()))
    }

    fn read_together(&mut self) -> Option<()> {
        let constants: Vec<_> = self.todo.subscriptions.iter().map(|(_, constants)| constants.clone()).collect();
        let (mut all, mut bytes) = (Vec::new(), 0);
        for parts in self.parts(&constants) {
            let parts = parts.ok()?;
            bytes += parts.iter().map(|(_, rows)| rows.size()).sum::<usize>();
            all.extend(Some(parts).filter(|_| bytes < TOGETHER_BYTES)?);
        }
        all.sort_by_key(|(place, _)| *place);
        let mut all = all.into_iter().peekable();
        for (place, (subscription, _)) in std::mem::take(&mut self.todo.subscriptions).into_iter().enumerate() {
            self.emit(subscription, std::iter::from_fn(|| all.next_if(|part| part.0 == place)).collect(), true);
        }
        Some(())
    }

    /// A snapshot's `last` parts are at least one, even if it is empty.
    fn emit(&mut self, subscription: SubscriptionId, mut parts: Vec<(usize, Delta)>, last: bool) {
        parts.resize_with(parts.len().max(1), Default::default);
        let (commit, count) = (self.todo.root.commit, parts.len());
        self.ready.extend((1..).zip(parts).map(|(number, (_, rows))| Event::Snapshot {
            subscription,
            commit,
            rows,
            more: !last || number < count,
        }));
    }

    /// Stops reading for a subscription that has been given up.
    pub fn skip(&mut self, subscription: SubscriptionId) {
        self.current.take_if(|(current, _)| *current == subscription);
        self.todo.subscriptions.retain(|(other, _)| *other != subscription);
    }

    pub fn next(&mut self) -> Option<Event> {
        if self.ready.is_empty() {
            let (subscription, mut parts) = self.current.take().or_else(|| {
                let (subscription, constants) = self.todo.subscriptions.pop()?;
                self.budget = Reading::new(&self.todo, self.budget.canceller.clone());
                Some((subscription, self.parts(&[constants]).peekable()))
            })?;
            let read = || Ok((parts.next().transpose()?.unwrap_or_default(), parts.peek().is_none()));
            match self.budget.clone().perform(self.todo.template.is_brief, read) {
                Ok((read, last)) => {
                    self.emit(subscription, read, last);
                    self.current = (!last).then_some((subscription, parts));
                }
                Err(error) => return Some(Event::Ended { subscription, error }),
            }
        }
        self.ready.pop_front()
    }
}
