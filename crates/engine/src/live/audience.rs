//! Who is subscribed to what, and the delivery of commits to their feeds.

use std::sync::Arc;

use foldhash::HashMap;
use tidewatch_dataflow::{BindingId, Delta};
use tidewatch_sql::Permit;
use tidewatch_types::{Error, SqlState};

use super::SubscriptionId;
use super::accounts::Account;
use super::bindings::Bindings;
use super::inbox::{Inbox, Item};
use super::queue::Request;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Subscriber {
    reader: u32,
    subscription: SubscriptionId,
}

/// A feed, as the hub knows it.
struct Reader {
    inbox: Arc<Inbox>,
    /// For each subscription that is running, its binding and its place among that binding's subscribers.
    subscriptions: Vec<Option<(BindingId, u32)>>,
    /// For each of those, the rights that it relies on. This stops at the last that has any.
    permits: Vec<Option<Arc<Permit>>>,
    account: Option<Arc<Account>>,
    /// Its share of the commit that is being delivered.
    changes: Vec<(SubscriptionId, Delta)>,
    unwoken: bool,
}

/// A running subscription that relies on some rights.
pub(super) struct Permitted<'a> {
    pub subscriber: Subscriber,
    pub binding: BindingId,
    pub permit: &'a Arc<Permit>,
    pub account: Option<&'a Arc<Account>>,
}

pub(super) struct Audience {
    readers: Vec<Option<Reader>>,
    free: Vec<u32>,
    /// Finds a reader by the address of its inbox.
    numbers: HashMap<usize, u32>,
    /// Readers with a share of the commit that is being delivered.
    sharing: Vec<u32>,
    /// Readers with items that they have not been told of.
    unwoken: Vec<u32>,
    /// How many readers have an account.
    accounts: usize,
    max_lag: usize,
}

impl Audience {
    pub fn new(max_lag: usize) -> Self {
        let (readers, free, numbers, sharing, unwoken) = Default::default();
        Self { readers, free, numbers, sharing, unwoken, accounts: 0, max_lag }
    }

    /// From now on a subscription gets its binding's changes.
    pub fn attach(&mut self, bindings: &mut Bindings, request: &Request, binding: BindingId) -> Subscriber {
        let Request { inbox, subscription: id, permit, account, .. } = request;
        let (number, id) = (self.number(inbox).unwrap_or_else(|| self.admit(inbox)), *id);
        if account.is_some() && std::mem::replace(&mut self.reader(number).account, account.clone()).is_none() {
            self.accounts += 1;
        }
        let permits = &mut self.reader(number).permits;
        if permit.is_some() || permits.len() > id.0 as usize {
            permits.resize(permits.len().max(id.0 as usize + 1), None);
            permits[id.0 as usize].clone_from(permit);
        }
        let (subscriptions, subscribers) = (&mut self.reader(number).subscriptions, &mut bindings[binding].subscribers);
        subscriptions.resize(subscriptions.len().max(id.0 as usize + 1), None);
        subscriptions[id.0 as usize] = Some((binding, subscribers.len() as u32));
        let subscriber = Subscriber { reader: number, subscription: id };
        subscribers.push(subscriber);
        self.note(number);
        subscriber
    }

    pub fn unsubscribe(&mut self, bindings: &mut Bindings, inbox: &Arc<Inbox>, subscription: SubscriptionId) {
        if let Some(reader) = self.number(inbox) {
            self.detach(bindings, Subscriber { reader, subscription });
        }
        inbox.push(Item::Released(subscription));
        inbox.wake();
    }

    pub fn leave(&mut self, bindings: &mut Bindings, inbox: &Arc<Inbox>) {
        if let Some(number) = self.numbers.remove(&Arc::as_ptr(inbox).addr()) {
            self.subscribers_of(number).into_iter().for_each(|subscriber| self.detach(bindings, subscriber));
            self.accounts -= self.readers[number as usize].take().and_then(|reader| reader.account).iter().count();
            self.free.push(number);
        }
    }

    /// Ends all of a binding's subscriptions.
    pub fn end(&mut self, bindings: &mut Bindings, binding: BindingId, error: &Error) {
        while let Some(&subscriber) = bindings[binding].subscribers.last() {
            self.end_one(bindings, subscriber, error);
        }
    }

    /// Adds a binding's changes to the commit that is being delivered.
    #[inline]
    pub fn share(&mut self, subscriber: Subscriber, delta: &Delta) {
        let changes = &mut self.reader(subscriber.reader).changes;
        changes.push((subscriber.subscription, delta.clone()));
        if changes.len() == 1 {
            self.sharing.push(subscriber.reader);
        }
    }

    /// Whether a reader could be given these commits at once, and not be cut off for it.
    pub fn has_room_for(&self, missed: &[(u64, Delta)]) -> bool {
        let sizes = missed.iter().map(|(_, delta)| super::inbox::commit_size([delta]));
        sizes.clone().sum::<usize>() - sizes.max().unwrap_or(0) <= self.max_lag
    }

    /// Puts what has been shared in the inboxes, as one commit, and cuts off the readers that are too far behind.
    pub fn deliver(&mut self, bindings: &mut Bindings, commit: u64) {
        while let Some(number) = self.sharing.pop() {
            self.note(number);
            let (max_lag, reader) = (self.max_lag, self.reader(number));
            if reader.inbox.push_commit(commit, std::mem::take(&mut reader.changes)) > max_lag {
                reader.inbox.discard_commits();
                let message = format!("the subscriber fell more than {max_lag} bytes behind");
                let error = Error::new(SqlState::INSUFFICIENT_RESOURCES, message)
                    .with_hint("Read faster, subscribe with the conflate option, or raise the server's --max-lag.");
                self.subscribers_of(number).into_iter().for_each(|one| self.end_one(bindings, one, &error));
            }
        }
    }

    /// Tells readers of all that they have been given since the last call.
    pub fn wake(&mut self) {
        for number in self.unwoken.drain(..) {
            if let Some(reader) = &mut self.readers[number as usize] {
                reader.unwoken = false;
                reader.inbox.wake();
            }
        }
    }

    pub fn has_accounts(&self) -> bool {
        self.accounts > 0
    }

    /// Those of the readers whose account, if they have one, passes a `test`.
    pub fn permitted(&self, test: impl Fn(Option<&Arc<Account>>) -> bool) -> impl Iterator<Item = Permitted<'_>> {
        let readers = (0..).zip(&self.readers).filter_map(|(number, reader)| Some((number, reader.as_ref()?)));
        readers.filter(move |(_, it)| test(it.account.as_ref())).flat_map(|(reader, it)| {
            (0..).zip(it.subscriptions.iter().zip(&it.permits)).filter_map(move |(id, (running, permit))| {
                let subscriber = Subscriber { reader, subscription: SubscriptionId(id) };
                Some(Permitted {
                    subscriber,
                    binding: (*running)?.0,
                    permit: permit.as_ref()?,
                    account: it.account.as_ref(),
                })
            })
        })
    }

    pub fn end_one(&mut self, bindings: &mut Bindings, subscriber: Subscriber, error: &Error) {
        self.detach(bindings, subscriber);
        self.reader(subscriber.reader).inbox.end(subscriber.subscription, error.clone());
    }

    fn detach(&mut self, bindings: &mut Bindings, subscriber: Subscriber) {
        let Some((binding, place)) = self.slot(subscriber).and_then(Option::take) else { return };
        let subscribers = &mut bindings[binding].subscribers;
        subscribers.swap_remove(place as usize);
        if let Some(moved) = subscribers.get(place as usize).and_then(|&moved| self.slot(moved)) {
            *moved = Some((binding, place));
        }
        bindings.release(binding);
    }

    fn slot(&mut self, subscriber: Subscriber) -> Option<&mut Option<(BindingId, u32)>> {
        self.reader(subscriber.reader).subscriptions.get_mut(subscriber.subscription.0 as usize)
    }

    fn subscribers_of(&mut self, reader: u32) -> Vec<Subscriber> {
        let running = (0..).zip(&self.reader(reader).subscriptions).filter(|(_, slot)| slot.is_some());
        running.map(|(id, _)| Subscriber { reader, subscription: SubscriptionId(id) }).collect()
    }

    fn note(&mut self, number: u32) {
        if !std::mem::replace(&mut self.reader(number).unwoken, true) {
            self.unwoken.push(number);
        }
    }

    fn number(&self, inbox: &Arc<Inbox>) -> Option<u32> {
        self.numbers.get(&Arc::as_ptr(inbox).addr()).copied()
    }

    fn admit(&mut self, inbox: &Arc<Inbox>) -> u32 {
        let number = self.free.pop().unwrap_or_else(|| {
            self.readers.push(None);
            self.readers.len() as u32 - 1
        });
        let (subscriptions, permits, account, changes) = Default::default();
        let reader = Reader { inbox: inbox.clone(), subscriptions, permits, account, changes, unwoken: false };
        self.readers[number as usize] = Some(reader);
        self.numbers.insert(Arc::as_ptr(inbox).addr(), number);
        number
    }

    fn reader(&mut self, number: u32) -> &mut Reader {
        self.readers[number as usize].as_mut().expect("a subscriber has a reader")
    }
}
