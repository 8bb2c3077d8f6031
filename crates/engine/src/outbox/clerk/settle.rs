//! What happens to a message once it is made: by the sender's reports, and as time passes.

use std::collections::BTreeMap;

use tidewatch_types::TableId;
use tidewatch_types::time::DAY;

use super::STEP_ROWS;
use super::books::{Closing, Timeline};
use super::draft::Draft;
use super::reader::Reach;
use crate::outbox::address_book::AddressBook;
use crate::outbox::delivery::{Delivery, Status, contents};
use crate::outbox::{Outcome, Report, ledger};

/// How long a message is listed after it has finished.
const RETENTION: i64 = 7 * DAY;
const ERROR_BYTES: usize = 1000;

/// How many of the latest messages that finished in some way are listed. Each way has its own room, so that a flood of
/// one kind cannot push out the failures that someone may want to retry.
pub(super) fn most_kept(status: Status) -> usize {
    if matches!(status, Status::Sent | Status::Failed) { 500_000 } else { 100_000 }
}

impl<'a> Draft<'a> {
    pub fn settle(&mut self, reports: &[(i64, Report)]) {
        let retries: BTreeMap<_, _> =
            ledger::channels(self.base).map(|(it, own)| (it.full_name(), &own.retry)).collect();
        let mut addresses = AddressBook::new(self.base);
        for (id, report) in reports {
            let Some(row) = self.row(*id) else { continue };
            let delivery = Delivery::read(&row);
            match report {
                Report::Tried(outcome, time) => {
                    let retry = delivery.channel.and_then(|name| retries.get(name)?.get(delivery.failures as usize));
                    self.note_attempt(delivery, outcome, retry.map(|&wait| time.saturating_add(wait)));
                }
                Report::Misaddressed if delivery.status == Status::Pending => self.readdress(delivery, &mut addresses),
                Report::Misaddressed => {}
            }
        }
    }

    /// `again` is when its channel would next try it.
    fn note_attempt(&mut self, delivery: Delivery<'_>, outcome: &Outcome, again: Option<i64>) {
        let tried = Delivery { attempts: delivery.attempts + 1, ..delivery };
        let (Outcome::Failed(error) | Outcome::Refused(error)) = outcome else {
            return self.put(tried.finish(Status::Sent, None, self.now));
        };
        let error = error[..error.floor_char_boundary(ERROR_BYTES)].replace('\0', "\\x00");
        let tried = Delivery { error: Some(&error), failures: delivery.failures + 1, ..tried };
        self.put(match (outcome, again) {
            // It expired during the attempt.
            _ if delivery.status != Status::Pending => tried,
            (Outcome::Failed(_), Some(_)) => Delivery { due: again, ..tried },
            _ => tried.finish(Status::Failed, tried.error, self.now),
        });
    }

    /// One that never had a device may now have several. The first keeps the id.
    fn readdress(&mut self, delivery: Delivery<'_>, addresses: &mut AddressBook<'a>) {
        let (base, now) = (self.base, self.now);
        let Some(notification) = base.catalog.get(delivery.stream()) else {
            return self.put(delivery.finish(Status::Undeliverable, Some("the notification was dropped"), now));
        };
        for (nth, route) in addresses.routes(notification, delivery.subscriber, delivery.device).iter().enumerate() {
            let mut routed = route.address(delivery);
            if nth > 0 {
                routed.id = self.books.new_id();
                contents(base, delivery.id).for_each(|(ordinal, packed)| self.add_content(routed.id, ordinal, packed));
            }
            self.put(route.fault().map_or(routed, |cause| routed.finish(Status::Undeliverable, Some(cause), now)));
        }
    }

    /// Does a step's worth of all that the time has made due. Says whether that was all of it.
    pub fn keep_time(&mut self, reaches: &BTreeMap<TableId, Reach>) -> bool {
        let least = reaches.values().map(|reach| reach.time).min().unwrap_or(self.now);
        self.close_digests(reaches) & self.expire() & self.forget() & self.end_throttles(least)
    }

    /// When there is next anything for [`keep_time`](Self::keep_time) to do.
    pub fn next_time(&self) -> Option<i64> {
        let first = |line: &Timeline| line.first().map(|(time, _)| *time);
        let closings = self.books.closings.iter().filter(|((_, by), _)| *by == Closing::Time).map(|(_, line)| line);
        let forgettings = self.books.finished.iter().filter_map(first).map(|time| time.saturating_add(RETENTION));
        closings
            .chain([&self.books.expiries])
            .filter_map(first)
            .chain(forgettings)
            .chain(self.next_throttle_end())
            .min()
    }

    /// A digest closes only once every row that could belong to it has been read, unless those rows wait for it to go.
    fn close_digests(&mut self, reaches: &BTreeMap<TableId, Reach>) -> bool {
        self.books.closings.retain(|_, line| !line.is_empty());
        let closing = self.books.closings.iter().flat_map(|((notification, by), line)| {
            let reached = |reach: &Reach| match (by, reach.is_held) {
                (Closing::Time, false) => reach.time,
                (Closing::Time, true) => self.now,
                (Closing::Commit, false) => reach.commit as i64,
                (Closing::Commit, true) => i64::MAX,
            };
            up_to(line, reaches.get(notification).map_or(i64::MAX, reached))
        });
        self.for_step(closing.take(STEP_ROWS).collect(), |draft, id| {
            draft.change(id, |digest| Delivery { collecting: false, ..digest });
        })
    }

    fn expire(&mut self) -> bool {
        let now = self.now;
        self.for_step(up_to(&self.books.expiries, now).take(STEP_ROWS).collect(), |draft, id| {
            draft.change(id, |it| it.finish(Status::Expired, it.error, now));
        })
    }

    fn forget(&mut self) -> bool {
        let mut is_all = true;
        for status in Status::FINISHED {
            let (line, oldest) = (&self.books.finished[status as usize], self.now.saturating_sub(RETENTION));
            let excess = line.len().saturating_sub(most_kept(status));
            let old = line.iter().enumerate().take_while(|(nth, (time, _))| *nth < excess || *time <= oldest);
            // The excess goes whole, for a step may have added more than its share.
            let ids = old.map(|(_, (_, id))| *id).take(STEP_ROWS + excess).collect();
            is_all &= self.for_step(ids, Self::remove);
        }
        is_all
    }

    /// Says whether there were so few `ids` that there can be no more.
    fn for_step(&mut self, ids: Vec<i64>, act: impl Fn(&mut Self, i64)) -> bool {
        ids.iter().for_each(|&id| act(self, id));
        ids.len() < STEP_ROWS
    }
}

fn up_to(line: &Timeline, last: i64) -> impl Iterator<Item = i64> {
    line.range(..=(last, i64::MAX)).map(|(_, id)| *id)
}
