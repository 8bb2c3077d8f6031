//! The system's tables for notifications: who gets them, and what has become of each message.

use tidewatch_types::{TableId, Type};

use super::system::{keyed_table, table};
use super::{Check, Definition, ForeignKey, Index, IndexOrder, Kind, Reaction, SYSTEM, StoredSql, Table, Timing};

pub const SUBSCRIBERS: TableId = TableId(30);
pub const DEVICES: TableId = TableId(31);
const SUBSCRIBERS_KEY: TableId = TableId(32);
const DEVICES_KEY: TableId = TableId(33);
/// A row for each message.
pub const DELIVERIES: TableId = TableId(34);
/// A copy of each message's notifications, which may outlast their stream's retention.
pub const DELIVERY_CONTENTS: TableId = TableId(35);
pub const THROTTLES: TableId = TableId(36);
const THROTTLES_BY_END: TableId = TableId(37);
pub const CHANNELS: TableId = TableId(38);
/// Each notification's settings, how far the outbox has read it, and its totals.
pub const NOTIFICATIONS: TableId = TableId(39);

pub(super) const DURABLE_TABLES: [TableId; 7] =
    [SUBSCRIBERS, DEVICES, DELIVERIES, DELIVERY_CONTENTS, THROTTLES, CHANNELS, NOTIFICATIONS];

impl Definition {
    /// Whether it is one of the system's tables whose rows are users' to write.
    pub fn is_address_book(&self) -> bool {
        [SUBSCRIBERS, DEVICES].contains(&self.id)
    }
}

pub(super) fn definitions() -> Vec<Definition> {
    use Type::{Bytea, Int8, Interval, Text, TimestampTz};
    let contents = [("delivery", Int8), ("ordinal", Int8), ("packed", Bytea)];
    let throttles = [("type_id", Int8), ("key", Bytea), ("until", TimestampTz)];
    let channels = [
        ("id", Int8),
        ("name", Text),
        ("type", Text),
        ("target", Text),
        ("retry", Interval.array()),
        ("rate", Int8),
        ("rate_period", Interval),
        ("paused", Type::Bool),
    ];
    vec![
        subscribers(),
        devices(),
        index(SUBSCRIBERS_KEY, "subscribers_pkey", SUBSCRIBERS, &[0], true),
        index(DEVICES_KEY, "devices_pkey", DEVICES, &[0, 1], true),
        deliveries(),
        keyed_table(DELIVERY_CONTENTS, "delivery_contents", 2, &contents),
        keyed_table(THROTTLES, "throttles", 2, &throttles),
        index(THROTTLES_BY_END, "throttles_until_idx", THROTTLES, &[2], false),
        table(CHANNELS, "channels", &channels),
        notifications(),
    ]
}

fn subscribers() -> Definition {
    use Type::{Bool, Text};
    let fields = [("id", Text), ("locale", Text), ("time_zone", Text), ("enabled", Bool)];
    let check = Check {
        name: "subscribers_time_zone_check".into(),
        // A name that is no zone's raises an error of its own.
        condition: StoredSql::built_in("TIMESTAMPTZ '2000-01-01' AT TIME ZONE time_zone IS NOT NULL"),
        columns: vec![2],
        validated: true,
        comment: None,
    };
    let defaults = ["'en-US'", "'UTC'", "true"];
    writable(table(SUBSCRIBERS, "subscribers", &fields), SUBSCRIBERS_KEY, &defaults, |it| it.checks.push(check))
}

fn devices() -> Definition {
    use Type::{Bool, Text};
    let fields = [("subscriber", Text), ("name", Text), ("channel", Text), ("address", Text), ("enabled", Bool)];
    let key = ForeignKey {
        name: "devices_subscriber_fkey".into(),
        columns: vec![0],
        table: SUBSCRIBERS,
        referenced: vec![0],
        index: SUBSCRIBERS_KEY,
        match_full: false,
        on_delete: Reaction::Cascade,
        on_update: Reaction::Cascade,
        timing: Timing::Immediate,
        validated: true,
        comment: None,
    };
    writable(keyed_table(DEVICES, "devices", 2, &fields), DEVICES_KEY, &["''", "true"], |it| it.foreign_keys.push(key))
}

fn deliveries() -> Definition {
    use Type::{Bool, Bytea, Int4, Int8, Text, TimestampTz};
    let fields = [
        ("id", Int8),
        ("type", Text),
        ("notifications", Int8.array()),
        ("subscriber", Text),
        ("device", Text),
        ("channel", Text),
        ("address", Text),
        ("locale", Text),
        ("status", Text),
        ("attempts", Int4),
        ("error", Text),
        ("created", TimestampTz),
        ("due", TimestampTz),
        ("expires", TimestampTz),
        ("finished", TimestampTz),
        ("failures", Int4),
        ("collecting", Bool),
        ("batch", Int8),
        ("digest_key", Bytea),
        ("type_id", Int8),
    ];
    table(DELIVERIES, "deliveries", &fields)
}

fn notifications() -> Definition {
    use Type::{Int8, Interval, Text, TimestampTz};
    let fields = [
        ("id", Int8),
        ("name", Text),
        ("expires", Interval),
        ("digest", Text),
        ("digest_by", Text.array()),
        ("throttle", Interval),
        ("throttle_by", Text.array()),
        ("templates", Text.array()),
        ("taken", Int8),
        ("taken_commit", Int8),
        ("taken_time", TimestampTz),
        ("sent", Int8),
        ("failed", Int8),
        ("expired", Int8),
        ("throttled", Int8),
        ("undeliverable", Int8),
    ];
    table(NOTIFICATIONS, "notifications", &fields)
}

/// Makes every column `NOT NULL`, and gives the last ones `defaults`.
fn writable(mut it: Definition, key: TableId, defaults: &[&str], constrain: impl FnOnce(&mut Table)) -> Definition {
    it.columns.iter_mut().for_each(|column| column.not_null = true);
    it.columns
        .iter_mut()
        .rev()
        .zip(defaults.iter().rev())
        .for_each(|(column, text)| column.default = Some(StoredSql::built_in(text)));
    if let Kind::Table(table) = &mut it.kind {
        table.primary_key.iter_mut().for_each(|primary| primary.index = key);
        constrain(table);
    }
    it
}

fn index(id: TableId, name: &str, table: TableId, columns: &[usize], primary: bool) -> Definition {
    let (order, columns) = (vec![IndexOrder::default(); columns.len()], columns.into());
    let index = Index { table, columns, order, unique: primary, constraint: primary, primary, partial: None };
    Definition::new(id, SYSTEM, name, Vec::new(), Kind::Index(index))
}
