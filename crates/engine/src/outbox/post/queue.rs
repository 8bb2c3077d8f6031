//! Where each pending message stands. It is only in memory, and follows `tidewatch.deliveries` as that is published.
//!
//! A message is *waiting* until it is due. Then it is *out*: in a lane, taken, or reported on. It is out until the
//! report is committed, so it is never taken twice at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use tidewatch_sql::catalog::Definition;
use tidewatch_store::Table;
use tidewatch_types::{Row, TableId, Zone};

use super::Outbox;
use super::lanes::{Lane, Lanes, Limits};
use super::message::{Message, NotificationType, Ticket};
use crate::committer::Committer;
use crate::outbox::address_book::AddressBook;
use crate::outbox::delivery::{Delivery, contents};
use crate::outbox::{Office, Report, catch_up, ledger};
use crate::root::Root;

#[derive(Default)]
pub(in crate::outbox) struct Queue {
    seen: Option<Arc<Table>>,
    /// Each with the time at which it is due.
    waiting: BTreeSet<(i64, i64)>,
    out: HashSet<i64>,
    pub(super) lanes: Lanes,
    catalog_version: Option<u64>,
    channels: BTreeMap<String, Arc<Definition>>,
    kinds: HashMap<TableId, (Arc<Definition>, Arc<NotificationType>)>,
}

impl Queue {
    /// Brings it up to the published root, which it returns, and to the time.
    pub(super) fn catch_up(&mut self, committer: &Committer) -> Arc<Root> {
        let (root, office) = (committer.published(), committer.office());
        if self.catalog_version.replace(root.catalog.version()) != Some(root.catalog.version()) {
            self.redefine(&root, office);
        }
        catch_up(&mut self.seen, &root, |old, new| {
            old.and_then(place).inspect(|place| _ = self.waiting.remove(place));
            self.waiting.extend(new.and_then(place).filter(|(_, id)| !self.out.contains(id)));
        });
        let now = committer.clock.now();
        if self.next_due().is_some_and(|due| due <= now) {
            self.line_up(&root, now, office);
            office.news.send_replace(());
        }
        root
    }

    pub(super) fn next_due(&self) -> Option<i64> {
        self.waiting.first().map(|(due, _)| *due)
    }

    /// For a message that was out. `root` is the one that the queue has caught up with.
    pub(super) fn put_back(&mut self, root: &Root, id: i64) {
        self.out.remove(&id);
        self.waiting.extend(Delivery::row_in(root, id).and_then(place));
    }

    pub(super) fn take(
        &mut self,
        outbox: &Outbox,
        root: &Root,
        channel: &str,
        most: usize,
        limits: Limits,
    ) -> Vec<Message> {
        let Some(channel) = self.channels.get(channel).filter(|it| !it.is_paused).map(|channel| channel.id) else {
            return Vec::new();
        };
        let (now, mut addresses, mut zones) = (outbox.now(), AddressBook::new(root), HashMap::new());
        let mut messages = Vec::new();
        while messages.len() < most
            && let Some((lane, id)) = self.lanes.pop(channel, limits)
        {
            // The clerk sees to one that has expired.
            let is_live =
                |it: &Delivery<'_>| it.sendable_at().is_some() && it.expires.is_none_or(|expires| now < expires);
            let Some(delivery) = Delivery::row_in(root, id).map(Delivery::read).filter(is_live) else {
                self.lanes.leave(lane);
                self.out.remove(&id);
                continue;
            };
            let routed = root.catalog.get(delivery.stream()).and_then(|notification| {
                let route = addresses.routes(notification, delivery.subscriber, delivery.device).pop();
                Some((notification, route.filter(|route| route.is_open_to(&delivery))?.zone?))
            });
            let Some((notification, zone)) = routed else {
                self.lanes.leave(lane);
                outbox.office().report(id, Report::Misaddressed);
                continue;
            };
            let zone = zones.entry(zone).or_insert_with(|| Zone::named(zone).unwrap_or(Zone::utc())).clone();
            let ticket = Ticket { outbox: outbox.clone(), id, lane, taken_at: now, outcome: None };
            messages.push(message(root, &delivery, self.kind(notification), zone, ticket));
        }
        messages
    }

    fn kind(&mut self, notification: &Arc<Definition>) -> Arc<NotificationType> {
        let describe = || (notification.clone(), Arc::new(NotificationType::of(notification)));
        self.kinds.entry(notification.id).or_insert_with(describe).1.clone()
    }

    fn redefine(&mut self, root: &Root, office: &Office) {
        self.kinds.retain(|id, (known, _)| root.catalog.get(*id) == Some(known));
        let channels = ledger::channels(root).map(|(it, _)| (it.full_name(), it.clone())).collect();
        for (name, old) in std::mem::replace(&mut self.channels, channels) {
            if self.channels.get(&name).is_none_or(|new| new.id != old.id) {
                self.lanes.clear(old.id).into_iter().for_each(|id| office.report(id, Report::Misaddressed));
            }
        }
    }

    /// Moves those that are due into their lanes.
    fn line_up(&mut self, root: &Root, now: i64, office: &Office) {
        for (_, id) in self.waiting.extract_if(..=(now, i64::MAX), |_| true) {
            let lane = Delivery::row_in(root, id).map(Delivery::read).and_then(|delivery| {
                let channel = self.channels.get(delivery.channel?)?;
                Some(Lane::of(channel.id, &channel.as_channel()?.transport, delivery.address?))
            });
            self.out.insert(id);
            match lane {
                Some(lane) => self.lanes.push(lane, id),
                None => office.report(id, Report::Misaddressed),
            }
        }
    }
}

/// Where a row stands among those that are waiting, if it is to be sent.
fn place(row: &Row) -> Option<(i64, i64)> {
    let delivery = Delivery::read(row);
    Some((delivery.sendable_at()?, delivery.id))
}

fn message(root: &Root, delivery: &Delivery<'_>, kind: Arc<NotificationType>, zone: Zone, ticket: Ticket) -> Message {
    let Delivery { id, subscriber, device, channel, address, locale, attempts, .. } = *delivery;
    let [subscriber, device, channel, address] =
        [subscriber, device, channel, address].map(|it| it.unwrap_or_default().into());
    let notifications = contents(root, id).map(|(_, packed)| Row::from_packed(packed)).collect();
    let (locale, attempts) = (locale.map(String::from), attempts as u32);
    Message { id, kind, subscriber, device, channel, address, locale, zone, attempts, notifications, ticket }
}
