//! The rows of `tidewatch.deliveries` and `tidewatch.delivery_contents`.

use std::borrow::Cow;

use tidewatch_sql::catalog::{DELIVERIES, DELIVERY_CONTENTS};
use tidewatch_types::{Row, TableId, Value, row};

use crate::root::Root;
use crate::system_tables::{borrowed_text, integer};

/// The ways to finish come first, in the order of their totals in `tidewatch.notifications`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Sent,
    Failed,
    Expired,
    Throttled,
    Undeliverable,
    #[default]
    Pending,
}

impl Status {
    pub const FINISHED: [Self; 5] = [Self::Sent, Self::Failed, Self::Expired, Self::Throttled, Self::Undeliverable];

    fn name(self) -> &'static str {
        ["sent", "failed", "expired", "throttled", "undeliverable", "pending"][self as usize]
    }
}

/// Its fields are the table's columns, in order.
#[derive(Clone, Copy, Default)]
pub(super) struct Delivery<'a> {
    pub id: i64,
    pub type_name: &'a str,
    /// Their ids, packed. A row that only counts other messages has none.
    pub notifications: Option<&'a [u8]>,
    pub subscriber: Option<&'a str>,
    pub device: Option<&'a str>,
    pub channel: Option<&'a str>,
    pub address: Option<&'a str>,
    pub locale: Option<&'a str>,
    pub status: Status,
    pub attempts: i64,
    pub error: Option<&'a str>,
    /// The ROWTIME of its first notification.
    pub created: i64,
    /// When it is next tried, if it is pending.
    pub due: Option<i64>,
    pub expires: Option<i64>,
    pub finished: Option<i64>,
    /// How much of its channel's `retry` it has used.
    pub failures: i64,
    /// Whether it is a digest that may yet get more notifications. Until a commit says otherwise, it is not sent.
    pub collecting: bool,
    /// The commit that it is the digest of.
    pub batch: Option<i64>,
    /// What its notifications have in the columns of `digest_by`.
    pub digest_key: Option<&'a [u8]>,
    pub type_id: i64,
}

impl<'a> Delivery<'a> {
    pub fn row_in(root: &Root, id: i64) -> Option<&Row> {
        root.system_row(DELIVERIES, [id.into()])
    }

    pub fn read(row: &'a Row) -> Self {
        let mut values = row.values();
        let mut next = || values.next().unwrap_or(Value::Null);
        let status = |name| Status::FINISHED.into_iter().find(|it| Some(it.name()) == name).unwrap_or_default();
        Self {
            id: next().as_int().unwrap_or_default(),
            type_name: borrowed_text(next()).unwrap_or_default(),
            notifications: if let Value::Array(Cow::Borrowed(ids)) = next() { Some(ids) } else { None },
            subscriber: borrowed_text(next()),
            device: borrowed_text(next()),
            channel: borrowed_text(next()),
            address: borrowed_text(next()),
            locale: borrowed_text(next()),
            status: status(borrowed_text(next())),
            attempts: next().as_int().unwrap_or_default(),
            error: borrowed_text(next()),
            created: next().as_int().unwrap_or_default(),
            due: next().as_int(),
            expires: next().as_int(),
            finished: next().as_int(),
            failures: next().as_int().unwrap_or_default(),
            collecting: next() == Value::Bool(true),
            batch: next().as_int(),
            digest_key: if let Value::Bytes(Cow::Borrowed(key)) = next() { Some(key) } else { None },
            type_id: next().as_int().unwrap_or_default(),
        }
    }

    pub fn to_row(self) -> Row {
        let values: [Value<'_>; 20] = [
            self.id.into(),
            self.type_name.into(),
            self.notifications.map_or(Value::Null, |ids| Value::Array(ids.into())),
            self.subscriber.into(),
            self.device.into(),
            self.channel.into(),
            self.address.into(),
            self.locale.into(),
            self.status.name().into(),
            self.attempts.into(),
            self.error.into(),
            self.created.into(),
            self.due.into(),
            self.expires.into(),
            self.finished.into(),
            self.failures.into(),
            self.collecting.into(),
            self.batch.into(),
            self.digest_key.map_or(Value::Null, |key| Value::Bytes(key.into())),
            self.type_id.into(),
        ];
        values.into_iter().collect()
    }

    /// The notification that it is of.
    pub fn stream(&self) -> TableId {
        TableId(self.type_id as u32)
    }

    /// When it is to be sent, if that is settled.
    pub fn sendable_at(&self) -> Option<i64> {
        self.due.filter(|_| self.status == Status::Pending && !self.collecting)
    }

    pub fn finish(self, status: Status, error: Option<&'a str>, now: i64) -> Self {
        Self { status, error, due: None, finished: Some(now), collecting: false, ..self }
    }
}

/// One of a message's notifications, with its ROWTIME. `ordinal` is its number in its stream.
pub(super) fn content_row(delivery: i64, ordinal: i64, packed: &[u8]) -> Row {
    [delivery.into(), ordinal.into(), Value::Bytes(packed.into())].into_iter().collect()
}

/// A message's notifications in order, each with its ordinal.
pub(super) fn contents(root: &Root, delivery: i64) -> impl Iterator<Item = (i64, &[u8])> {
    root.system_rows(DELIVERY_CONTENTS, delivery.into())
        .map(|row| (integer(row, 1).unwrap_or_default(), row::cell(row, 2).bytes()))
}
