//! Snapshots that a feed reads from the tables itself, so that a large one costs the hub and other readers nothing.

use std::collections::VecDeque;
use std::iter::Peekable;

use tidewatch_dataflow::{Delta, snapshot};
use tidewatch_types::{Result, Row};

use super::inbox::Snapshots;
use super::{Event, SubscriptionId};
use crate::work::perform;

/// Snapshots are read together only while they come to less than this.
const TOGETHER_BYTES: usize = 4 << 20;

type Parts = Box<dyn Iterator<Item = Result<Vec<(usize, Delta)>>> + Send>;

pub(super) struct SnapshotReader {
    todo: Snapshots,
    /// The subscription whose snapshot is being read on its own.
    current: Option<(SubscriptionId, Peekable<Parts>)>,
    ready: VecDeque<Event>,
}

impl SnapshotReader {
    pub fn new(todo: Snapshots) -> Self {
        let mut reader = Self { todo, current: None, ready: VecDeque::new() };
        let together = reader.todo.subscriptions.len() > 1;
        // If one is large or fails, each gets a pass of its own.
        if !together || perform(reader.todo.template.is_brief, || Ok(reader.read_together())) != Ok(Some(())) {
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
                Some((subscription, self.parts(&[constants]).peekable()))
            })?;
            let read = || Ok((parts.next().transpose()?.unwrap_or_default(), parts.peek().is_none()));
            match perform(self.todo.template.is_brief, read) {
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
