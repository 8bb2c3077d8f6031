//! The reader's end of live queries.

mod subscribe;

use std::sync::Arc;
use std::time::Duration;

use tidewatch_dataflow::Delta;
use tidewatch_types::{Error, Field, Result, SqlState};
use tokio::time::Instant;

use super::accounts::{Account, Seat};
use super::catching::Catching;
use super::conflate::Conflater;
use super::inbox::{Inbox, Item};
use super::queue::Command;
use super::snapshots::SnapshotReader;
use super::template::Template;
use crate::compiled::Compiled;
use crate::{Canceller, Database, Identity};

/// How a subscription starts, and how often it is told of changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubscribeOptions {
    /// Whether to start with the whole result.
    pub snapshot: bool,
    /// Resume: no snapshot, and every commit after this one.
    pub after: Option<u64>,
    /// For a streaming query, the `timestamptz` from which to replay its streams. `i64::MIN` is all that they retain.
    pub since: Option<i64>,
    /// At most one net change for each row in this long. It is set for a whole [`Feed`], not for one subscription.
    pub conflate: Option<Duration>,
}

impl Default for SubscribeOptions {
    fn default() -> Self {
        Self { snapshot: true, after: None, since: None, conflate: None }
    }
}

/// Names a subscription within its feed. Ids count from 0, and are used again only after [`Feed::unsubscribe`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubscriptionId(pub u32);

/// What a feed tells. A subscription starts with a whole `Snapshot` or with `Ready`, unless it is `Ended` first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A part of the result as of `commit`: inserts, in the query's order. `more` is false on the last part.
    Snapshot { subscription: SubscriptionId, commit: u64, rows: Delta, more: bool },
    /// In place of a snapshot: every commit after this one will follow.
    Ready { subscription: SubscriptionId, commit: u64 },
    /// All that one commit did to the feed's subscriptions.
    Commit { commit: u64, changes: Vec<(SubscriptionId, Delta)> },
    /// Nothing more will come. The id stays taken until [`Feed::unsubscribe`].
    Ended { subscription: SubscriptionId, error: Error },
}

/// Any number of subscriptions, read as one stream of [`Event`]s in the order of their commits.
pub struct Feed {
    database: Database,
    identity: Identity,
    account: Option<Arc<Account>>,
    inbox: Arc<Inbox>,
    slots: Vec<Slot>,
    free: Vec<SubscriptionId>,
    /// How many slots are not [`State::Open`] while the hub may still send to them.
    muted: usize,
    /// The last statement's, since one statement is often asked many times over.
    last: Option<Arc<Asked>>,
    /// When system tables were last brought up to date for it.
    refreshed: Option<Instant>,
    reading: Option<SnapshotReader>,
    catching: Catching,
    conflater: Option<Conflater>,
    /// An event that waits behind the conflated changes that came before it.
    held: Option<Event>,
    snapshot_when_too_old: bool,
    /// That of the session which reads it, if one does.
    pub(super) canceller: Option<Canceller>,
}

struct Asked {
    statement: Arc<Compiled>,
    template: Arc<Template>,
    columns: Arc<[Field]>,
}

struct Slot {
    asked: Option<Arc<Asked>>,
    state: State,
    seat: Option<Seat>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// The reader has been told that it ended, and the hub that it is given up.
    Ended {
        released: bool,
    },
    Unsubscribed,
}

impl Feed {
    /// A feed of the administrator's, with no subscriptions. With `conflate`, it tells at most one net change for each row in that long.
    pub fn new(database: &Database, conflate: Option<Duration>) -> Self {
        Self {
            database: database.clone(),
            identity: Identity::administrator(),
            account: None,
            inbox: Arc::default(),
            slots: Vec::new(),
            free: Vec::new(),
            muted: 0,
            last: None,
            refreshed: None,
            reading: None,
            catching: Catching::default(),
            conflater: conflate.filter(|interval| !interval.is_zero()).map(Conflater::new),
            held: None,
            snapshot_when_too_old: false,
            canceller: None,
        }
    }

    /// Later subscriptions are made as this user. An earlier one goes on if they are the same user, with the same values
    /// for the claims that it reads, and otherwise ends with `42501`.
    pub fn sign_in(&mut self, identity: &Identity) {
        let before = std::mem::replace(&mut self.identity, identity.clone());
        let is_same_user = before.role_id() == identity.role_id() && before.subject() == identity.subject();
        for (id, slot) in (0..).zip(&self.slots).filter(|(_, slot)| slot.state == State::Open) {
            let mut claims = slot.asked.iter().flat_map(|asked| asked.statement.bound.claims());
            if !is_same_user || claims.any(|name| before.claim(name) != identity.claim(name)) {
                let error =
                    Error::new(SqlState::INSUFFICIENT_PRIVILEGE, "the subscription was made with other credentials");
                self.inbox.end(SubscriptionId(id), error.with_hint("Subscribe again."));
            }
        }
        self.account = self.database.live().accounts.of(identity);
    }

    /// From now on an `after` that cannot be honoured gets a fresh snapshot, not error `72000`.
    pub fn refresh_when_too_old(&mut self) {
        self.snapshot_when_too_old = true;
    }

    /// The columns of a subscription's rows.
    ///
    /// # Panics
    /// If it is not one of this feed's, or has been unsubscribed.
    pub fn columns(&self, subscription: SubscriptionId) -> &Arc<[Field]> {
        &self.asked(subscription).columns
    }

    /// Whether a subscription's query has an `ORDER BY`, so that its changes have positions.
    ///
    /// # Panics
    /// As [`columns`](Self::columns) does.
    pub fn is_ordered(&self, subscription: SubscriptionId) -> bool {
        self.asked(subscription).template.plan.as_live().is_some_and(|plan| !plan.order.is_empty())
    }

    /// Gives up a subscription, ended or not. No further event mentions it.
    pub fn unsubscribe(&mut self, subscription: SubscriptionId) {
        let Some(slot) = self.slots.get_mut(subscription.0 as usize).filter(|slot| slot.asked.is_some()) else {
            return;
        };
        let (asked, _) = (slot.asked.take(), slot.seat.take());
        self.database.live().accounts.remove(1);
        self.last.take_if(|last| asked.is_some_and(|asked| Arc::ptr_eq(last, &asked)));
        match std::mem::replace(&mut slot.state, State::Unsubscribed) {
            State::Open => self.mute(subscription),
            State::Ended { released: true } => self.free.push(subscription),
            State::Ended { released: false } | State::Unsubscribed => {}
        }
    }

    /// Waits for the next event. If the wait is cancelled, no event is lost.
    pub async fn next(&mut self) -> Event {
        loop {
            if let Some(event) = self.try_next() {
                return event;
            }
            match self.conflater.as_ref().and_then(Conflater::due) {
                Some(due) => _ = tokio::time::timeout_at(due, self.inbox.woken()).await,
                None => self.inbox.woken().await,
            }
        }
    }

    /// The next event, if one is ready.
    pub fn try_next(&mut self) -> Option<Event> {
        while let Some(event) = self.held.take().or_else(|| self.take()) {
            let Some(event) = self.unmuted(event) else { continue };
            match (&mut self.conflater, event) {
                (Some(conflater), Event::Commit { commit, changes }) => conflater.add(commit, changes),
                (conflater, event) => {
                    // Else a new snapshot would be ahead of the feed's other results.
                    if let Some(earlier) = conflater.as_mut().and_then(Conflater::take) {
                        self.held = Some(event);
                        return Some(earlier);
                    }
                    if let Event::Ended { subscription, .. } = event {
                        let slot = &mut self.slots[subscription.0 as usize];
                        (slot.state, slot.seat) = (State::Ended { released: false }, None);
                        self.mute(subscription);
                    }
                    return Some(event);
                }
            }
        }
        self.conflater.as_mut().filter(|conflater| conflater.due().is_some_and(|due| due <= Instant::now()))?.take()
    }

    /// A commit up to which the feed has told everything, if it has nothing left to tell.
    pub fn position(&self) -> Option<u64> {
        let delivered = self.database.live().queue.delivered();
        let conflating = self.conflater.as_ref().and_then(Conflater::due).is_some();
        (self.catching.is_done()
            && self.inbox.is_empty()
            && self.reading.is_none()
            && self.held.is_none()
            && !conflating)
            .then_some(delivered)
    }

    fn take(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.reading.as_mut().and_then(SnapshotReader::next) {
                return Some(event);
            }
            self.reading = None;
            if let Some(event) = self.catching.take_replayed() {
                return Some(event);
            }
            let Some(item) = self.inbox.pop() else { return self.catching.next(&self.database.live().queue) };
            match item {
                Item::Event(event) => return Some(event),
                Item::Snapshots(mut snapshots) => {
                    snapshots.subscriptions.retain(|(subscription, _)| self.is_open(*subscription));
                    self.reading = Some(SnapshotReader::new(snapshots, self.canceller.clone()));
                }
                Item::Released(subscription) => {
                    self.muted -= 1;
                    match &mut self.slots[subscription.0 as usize].state {
                        State::Ended { released } => *released = true,
                        _ => self.free.push(subscription),
                    }
                }
            }
        }
    }

    /// What is left of an event without the subscriptions that are over.
    fn unmuted(&self, mut event: Event) -> Option<Event> {
        let open = match &mut event {
            _ if self.muted == 0 => true,
            Event::Commit { changes, .. } => {
                changes.retain(|(subscription, _)| self.is_open(*subscription));
                !changes.is_empty()
            }
            Event::Snapshot { subscription, .. }
            | Event::Ready { subscription, .. }
            | Event::Ended { subscription, .. } => self.is_open(*subscription),
        };
        open.then_some(event)
    }

    /// Drops whatever comes for a subscription until the hub says that nothing more will.
    fn mute(&mut self, subscription: SubscriptionId) {
        self.muted += 1;
        self.catching.skip(subscription);
        self.reading.iter_mut().for_each(|reading| reading.skip(subscription));
        self.conflater.iter_mut().for_each(|conflater| conflater.forget(subscription));
        self.tell(Command::Unsubscribe(self.inbox.clone(), subscription)).ok();
    }

    fn is_open(&self, subscription: SubscriptionId) -> bool {
        self.slots[subscription.0 as usize].state == State::Open
    }

    fn asked(&self, subscription: SubscriptionId) -> &Asked {
        self.slots[subscription.0 as usize].asked.as_ref().expect("the subscription has not been given up")
    }

    fn tell(&self, command: Command) -> Result<()> {
        self.database.live().queue.push(command)
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.database.live().accounts.remove(self.slots.iter().filter(|slot| slot.asked.is_some()).count());
        self.tell(Command::Leave(self.inbox.clone())).ok();
    }
}
