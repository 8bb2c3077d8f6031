//! The rows of `tidewatch.channels` and `tidewatch.notifications`.

use std::sync::Arc;

use tidewatch_sql::catalog::{CHANNELS, Catalog, Channel, Definition, Digest, NOTIFICATIONS, Notification, Transport};
use tidewatch_store::RowChange;
use tidewatch_types::format::to_text;
use tidewatch_types::{Interval, Row, TableId, Type, Value, Zone};

use crate::root::Root;
use crate::system_tables::{id, integer};

/// How many columns of `tidewatch.notifications` come before the [`Progress`].
const SETTINGS: usize = 8;

/// How far the outbox has got with a notification.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// How many rows have become messages.
    pub taken: i64,
    /// No row of this commit or an earlier one is left.
    pub commit: u64,
    /// The ROWTIME of the last row that was taken.
    pub time: Option<i64>,
    /// How many messages have finished in each way.
    pub totals: [i64; 5],
}

impl Progress {
    pub fn row_in(root: &Root, notification: TableId) -> Option<&Row> {
        root.system_row(NOTIFICATIONS, [id(notification)])
    }

    pub fn read(row: &Row) -> Self {
        let mut values = row.values().skip(SETTINGS);
        let mut next = || values.next().and_then(|value| value.as_int());
        let (taken, commit, time) = (next().unwrap_or(0), next().unwrap_or(0) as u64, next());
        Self { taken, commit, time, totals: std::array::from_fn(|_| next().unwrap_or(0)) }
    }

    /// The row that has this after the settings that are the first `values`.
    pub fn to_row<'a>(self, values: impl IntoIterator<Item = Value<'a>>) -> Row {
        let position = [self.taken.into(), (self.commit as i64).into(), self.time.into()];
        values.into_iter().take(SETTINGS).chain(position).chain(self.totals.map(Value::Int)).collect()
    }
}

/// Every notification, with its progress.
pub(super) fn notifications(root: &Root) -> impl Iterator<Item = (&Arc<Definition>, Progress)> {
    root.tables[&NOTIFICATIONS].rows().filter_map(|row| Some((definition(root, row)?, Progress::read(row))))
}

pub(super) fn channels(root: &Root) -> impl Iterator<Item = (&Arc<Definition>, &Channel)> {
    root.tables[&CHANNELS].rows().filter_map(|row| definition(root, row)).filter_map(|it| Some((it, it.as_channel()?)))
}

fn definition<'a>(root: &'a Root, row: &Row) -> Option<&'a Arc<Definition>> {
    root.catalog.get(TableId(integer(row, 0)? as u32))
}

/// The ROWTIME from which retention must spare a stream's rows, because the outbox may not have taken them.
pub(crate) fn held_from(root: &Root, stream: TableId) -> i64 {
    let progress = Progress::row_in(root, stream).map(Progress::read);
    let behind = progress.filter(|it| root.streams.get(&stream).is_some_and(|stream| it.taken < stream.appended()));
    behind.map_or(i64::MAX, |it| it.time.unwrap_or(i64::MIN))
}

/// Adds to a commit that changes the catalog what that means for the two tables.
pub(crate) fn describe_changes(before: &Catalog, root: &mut Root, changes: &mut Vec<(TableId, Vec<RowChange>)>) {
    let after = root.catalog.clone();
    for (table, describe) in [(CHANNELS, channel_row as fn(&_, Option<&_>) -> _), (NOTIFICATIONS, notification_row)] {
        let edits = after.changes(before).filter_map(|[old, new]| {
            let old = root.system_row(table, [id(new.or(old)?.id)]);
            Some(RowChange { old: old.cloned(), new: new.and_then(|new| describe(new, old)) })
        });
        let edits = edits.collect();
        root.record(table, edits, changes);
    }
}

fn channel_row(definition: &Definition, _old: Option<&Row>) -> Option<Row> {
    let Channel { transport, retry, rate } = definition.as_channel()?;
    let target = match transport {
        Transport::Smtp(smtp) if smtp.host.contains(':') => Some(format!("[{}]:{}", smtp.host, smtp.port)),
        Transport::Smtp(smtp) => Some(format!("{}:{}", smtp.host, smtp.port)),
        Transport::Webhook(_) => None,
        Transport::File { path } => Some(path.clone()),
    };
    let values = [
        id(definition.id),
        definition.full_name().into(),
        transport.name().into(),
        target.into(),
        Value::array(retry.iter().copied().map(interval)),
        rate.map(|rate| i64::from(rate.messages)).into(),
        rate.map(|rate| interval(rate.period)).into(),
        Value::Bool(definition.is_paused),
    ];
    Some(values.into_iter().collect())
}

fn notification_row(definition: &Definition, old: Option<&Row>) -> Option<Row> {
    let Notification { variants, expires, digest, digest_by, throttle, .. } = definition.as_notification()?;
    let digest = digest.map(|digest| match digest {
        Digest::Batch => "batch".into(),
        Digest::Period(period) => to_text(Type::Interval, &interval(period), &Zone::utc()),
    });
    let names = |by: &[usize]| Value::array(by.iter().map(|&at| definition.columns[at].field.name.as_str().into()));
    let settings: [_; SETTINGS] = [
        id(definition.id),
        definition.full_name().into(),
        expires.map(interval).into(),
        digest.into(),
        names(digest_by),
        throttle.as_ref().map(|throttle| interval(throttle.period)).into(),
        names(throttle.as_ref().map_or(&[], |throttle| &throttle.by)),
        Value::array(variants.iter().map(|variant| variant.to_string().into())),
    ];
    Some(old.map(Progress::read).unwrap_or_default().to_row(settings))
}

fn interval(micros: i64) -> Value<'static> {
    Value::Interval(Interval::from_micros(micros))
}
