//! What becomes of one notification: a message for each device, or a place in a digest.

use std::collections::BTreeMap;

use tidewatch_sql::catalog::{Definition, Digest, Notification};
use tidewatch_types::{Batch, Value, row};

use super::draft::Draft;
use super::settle::most_kept;
use super::short_key;
use crate::outbox::address_book::AddressBook;
use crate::outbox::delivery::{Delivery, Status};
use crate::system_tables::borrowed_text;

/// A digest that has this many notifications takes no more, and another begins.
const DIGEST_ROWS: usize = 10_000;
/// Once the table has all the rows of a status that it keeps, a step adds this many and only counts any others. A flood
/// would push its own rows out at once, and listing them would cost far more than making the notifications did.
const LISTED_IN_FLOOD: usize = 100;
const THROTTLED: &str = "an earlier notification began a throttle";

pub(super) struct Expander<'d, 'a> {
    draft: &'d mut Draft<'a>,
    definition: &'a Definition,
    settings: &'a Notification,
    name: String,
    addresses: AddressBook<'a>,
    /// How many messages that will not be sent it has listed in a full table.
    listed: usize,
    /// Those that it has not, by status and cause.
    unlisted: BTreeMap<(Status, &'static str), i64>,
}

/// A row of the notification's stream.
#[derive(Clone, Copy)]
struct Source<'r> {
    batch: &'r Batch,
    row: usize,
}

impl<'d, 'a> Expander<'d, 'a> {
    pub fn new(draft: &'d mut Draft<'a>, definition: &'a Definition) -> Self {
        let settings = definition.as_notification().expect("it is listed as a notification");
        let (name, addresses) = (definition.full_name(), AddressBook::new(draft.base));
        Self { draft, definition, settings, name, addresses, listed: 0, unlisted: BTreeMap::new() }
    }

    /// Returns how many devices it was for.
    pub fn expand(&mut self, batch: &Batch, row: usize, commit: u64) -> usize {
        let (source, cell) = (Source { batch, row }, |at: usize| batch.columns[at].get(row));
        let [subscriber, device, locale] = [1, 2, 3].map(|at| borrowed_text(cell(at)));
        let created = cell(self.definition.columns.len()).as_int().unwrap_or_default();
        let earliest = cell(4).as_int().map_or(created, |not_before| not_before.max(created));
        let collected = if let Some(Digest::Period(period)) = self.settings.digest { period } else { 0 };
        let due = earliest.max(created.saturating_add(collected));
        let by = &self.settings.digest_by;
        let digest_key = (!by.is_empty()).then(|| short_key(by.iter().copied().map(cell)));
        let message = Delivery {
            subscriber,
            device,
            locale,
            created,
            due: Some(due),
            expires: self.settings.expires.map(|expires| created.saturating_add(expires)),
            collecting: self.settings.digest.is_some(),
            batch: (self.settings.digest == Some(Digest::Batch)).then_some(commit as i64),
            digest_key: digest_key.as_deref(),
            type_id: self.definition.id.0.into(),
            ..Delivery::default()
        };
        let routes = self.addresses.routes(self.definition, subscriber, device);
        for route in &routes {
            let message = route.address(message);
            // What is disabled now may be enabled by the time that it is due.
            if let Some(cause) = if due <= self.draft.now { route.fault() } else { route.missing } {
                self.refuse(message, Status::Undeliverable, cause, source);
            } else if self.is_throttled(&message, source) {
                self.refuse(message, Status::Throttled, THROTTLED, source);
            } else if !self.join_digest(&message, earliest, source) {
                self.add(message, source);
            }
        }
        routes.len()
    }

    /// Lists what it has only counted, in a row for each cause.
    pub fn finish(self) {
        let Self { draft, name, definition, unlisted, .. } = self;
        for ((status, cause), count) in unlisted {
            let (id, type_id, created) = (draft.books.new_id(), definition.id.0.into(), draft.now);
            let error = format!("{cause}, for {count} more that are not listed");
            let summary = Delivery { id, type_name: &name, created, type_id, ..Delivery::default() };
            let summary = summary.finish(status, Some(&error), created);
            draft.put(summary);
            draft.count(&summary, count - 1);
        }
    }

    fn is_throttled(&mut self, message: &Delivery<'_>, Source { batch, row }: Source<'_>) -> bool {
        self.settings.throttle.as_ref().is_some_and(|throttle| {
            !self.draft.pass_throttle(
                message,
                throttle.by.iter().map(|&at| batch.columns[at].get(row)),
                throttle.period,
            )
        })
    }

    fn refuse(&mut self, message: Delivery<'_>, status: Status, cause: &'static str, source: Source<'_>) {
        self.listed += usize::from(self.draft.books.finished[status as usize].len() >= most_kept(status));
        if self.listed > LISTED_IN_FLOOD {
            *self.unlisted.entry((status, cause)).or_default() += 1;
        } else {
            self.add(message.finish(status, Some(cause), self.draft.now), source);
        }
    }

    fn add(&mut self, message: Delivery<'_>, source: Source<'_>) {
        let (id, ids) = (self.draft.books.new_id(), source.id_after(&[]));
        self.draft.put(Delivery { id, type_name: &self.name, notifications: Some(&ids), ..message });
        source.copy_to(id, self.draft);
    }

    /// It joins one that will send it no sooner than `earliest`, and no later than a digest of its own would.
    fn join_digest(&mut self, message: &Delivery<'_>, earliest: i64, source: Source<'_>) -> bool {
        let Some(latest) = message.due.filter(|_| message.collecting) else { return false };
        let earliest = earliest.max(message.created.saturating_add(1)).min(latest);
        let Some(row) = self.draft.books.digest_for(message, earliest..=latest).and_then(|id| self.draft.row(id))
        else {
            return false;
        };
        let digest = Delivery::read(&row);
        let ids = source.id_after(digest.notifications.unwrap_or_default());
        // An id takes at least two bytes, which spares most digests the count.
        let collecting = ids.len() < 2 * DIGEST_ROWS || row::cells(&ids).count() < DIGEST_ROWS;
        self.draft.put(Delivery { notifications: Some(&ids), expires: message.expires, collecting, ..digest });
        source.copy_to(digest.id, self.draft);
        true
    }
}

impl Source<'_> {
    fn id_after(self, ids: &[u8]) -> Vec<u8> {
        let mut all = Vec::with_capacity(ids.len() + 9);
        all.extend_from_slice(ids);
        row::pack(&self.batch.columns[0].get(self.row), &mut all);
        all
    }

    fn copy_to(self, message: i64, draft: &mut Draft<'_>) {
        let (mut values, mut packed) = (self.batch.values(self.row), Vec::with_capacity(128));
        values.by_ref().take(self.batch.columns.len() - 1).for_each(|value| row::pack(&value, &mut packed));
        let number = values.next().as_ref().and_then(Value::as_int).unwrap_or_default();
        draft.add_content(message, number, &packed);
    }
}
