//! What the hub has for one feed and the feed has not yet taken.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tidewatch_dataflow::Delta;
use tidewatch_types::{Error, Row};
use tokio::sync::Notify;

use super::template::Template;
use super::{Event, SubscriptionId};
use crate::root::Root;

pub(super) enum Item {
    Event(Event),
    /// Snapshots for the feed to read from the tables itself, at its own pace.
    Snapshots(Snapshots),
    /// Nothing more will come for a subscription that was given up.
    Released(SubscriptionId),
}

pub(super) struct Snapshots {
    pub template: Arc<Template>,
    pub root: Arc<Root>,
    pub subscriptions: Vec<(SubscriptionId, Row)>,
}

#[derive(Default)]
pub(super) struct Inbox {
    items: Mutex<Items>,
    arrived: Notify,
}

#[derive(Default)]
struct Items {
    /// Each with the bytes that it counts for. Only commits count.
    queue: VecDeque<(Item, usize)>,
    bytes: usize,
    /// Those sizes in `queue` that no later one exceeds, so that the first is the largest.
    peaks: VecDeque<usize>,
}

impl Inbox {
    /// Adds an item without waking the reader.
    pub fn push(&self, item: Item) {
        self.items.lock().queue.push_back((item, 0));
    }

    /// Adds a commit without waking the reader, and says how many bytes behind it now is. Its largest commit is left
    /// out of that, so that one commit may have any size.
    pub fn push_commit(&self, commit: u64, changes: Vec<(SubscriptionId, Delta)>) -> usize {
        let size = commit_size(changes.iter().map(|(_, delta)| delta));
        let mut items = self.items.lock();
        while items.peaks.pop_back_if(|peak| *peak < size).is_some() {}
        items.peaks.push_back(size);
        items.queue.push_back((Item::Event(Event::Commit { commit, changes }), size));
        items.bytes += size;
        items.bytes - items.peaks[0]
    }

    pub fn discard_commits(&self) {
        let mut items = self.items.lock();
        let mut queue = std::mem::take(&mut *items).queue;
        queue.retain(|(_, size)| *size == 0);
        queue.shrink_to_fit();
        items.queue = queue;
    }

    pub fn end(&self, subscription: SubscriptionId, error: Error) {
        self.push(Item::Event(Event::Ended { subscription, error }));
        self.wake();
    }

    pub fn wake(&self) {
        self.arrived.notify_one();
    }

    pub fn pop(&self) -> Option<Item> {
        let mut items = self.items.lock();
        let (item, size) = items.queue.pop_front()?;
        items.bytes -= size;
        items.peaks.pop_front_if(|peak| *peak == size);
        if items.queue.is_empty() {
            items.queue.shrink_to(64);
        }
        Some(item)
    }

    pub fn is_empty(&self) -> bool {
        self.items.lock().queue.is_empty()
    }

    /// Returns once there may be something new.
    pub async fn woken(&self) {
        self.arrived.notified().await;
    }

    /// Waits for the first item, and gives its error if it ends a subscription.
    pub async fn refusal(&self) -> Option<Error> {
        loop {
            match self.items.lock().queue.front() {
                Some((Item::Event(Event::Ended { error, .. }), _)) => return Some(error.clone()),
                Some(_) => return None,
                None => {}
            }
            self.woken().await;
        }
    }
}

/// The bytes that a commit with these changes counts for in an inbox.
pub fn commit_size<'a>(changes: impl IntoIterator<Item = &'a Delta>) -> usize {
    let each = changes.into_iter().map(|delta| size_of::<(SubscriptionId, Delta)>() + delta.size());
    size_of::<(Item, usize)>() + each.sum::<usize>()
}
