//! The time policy: which rows are still in time, and which is the oldest.

use std::collections::BTreeSet;

use tidewatch_sql::catalog::{Definition, KeepTime};
use tidewatch_store::Table;
use tidewatch_types::{Key, Result, Row, Type, Zone};

use super::{number, window};

pub(super) struct Expiry {
    policy: Option<KeepTime>,
    zone: Zone,
    pub rowtime: usize,
    /// The time and key of each row, shown or in reserve, unless no row expires or the table is itself in that order.
    order: Option<BTreeSet<(i64, Key)>>,
}

/// What a watermark means for a row's ROWTIME.
#[derive(Clone, Copy)]
pub(super) struct Kept {
    /// A row before this has left.
    pub from: i64,
    /// A row at or before this outlasts no other.
    pub leaves_first: i64,
}

impl Expiry {
    pub fn new(definition: &Definition, tables: &[&Table]) -> Result<Self> {
        let window = window(definition);
        let is_zoned = definition.stored_types().nth(window.rowtime) == Some(Type::TimestampTz);
        let zone = if is_zoned { Zone::named(&window.query.zone)? } else { Zone::utc() };
        let needs_order = window.time.is_some() && (window.key[0] != window.rowtime || window.reserve.is_some());
        let entries = tables.iter().flat_map(|table| table.entries());
        let order = needs_order.then(|| entries.map(|(key, row)| (number(row, window.rowtime), key.clone())).collect());
        Ok(Self { policy: window.time, zone, rowtime: window.rowtime, order })
    }

    pub fn kept_at(&self, watermark: i64) -> Kept {
        match self.policy {
            None => Kept { from: i64::MIN, leaves_first: i64::MAX },
            Some(KeepTime::For(length)) => {
                let from = watermark.checked_sub(length).map_or(i64::MIN, |gone| gone + 1);
                Kept { from, leaves_first: from }
            }
            Some(KeepTime::Every(period)) => {
                let current = period.around(watermark, &self.zone);
                Kept { from: current.start, leaves_first: current.end - 1 }
            }
        }
    }

    pub fn due(&self, shown: &Table) -> Option<i64> {
        let (time, _) = self.oldest(shown)?;
        let due = match self.policy? {
            KeepTime::For(length) => time.checked_add(length)?,
            KeepTime::Every(period) => period.around(time, &self.zone).end,
        };
        (time < self.kept_at(due).from).then_some(due)
    }

    /// The time and key of the row that leaves next.
    pub fn oldest<'a>(&'a self, shown: &'a Table) -> Option<(i64, &'a Key)> {
        self.policy?;
        match &self.order {
            Some(order) => order.first().map(|(time, key)| (*time, key)),
            None => shown.first().map(|(key, row)| (number(row, self.rowtime), key)),
        }
    }

    pub fn add(&mut self, key: &Key, row: &Row) {
        if let Some(order) = &mut self.order {
            order.insert((number(row, self.rowtime), key.clone()));
        }
    }

    pub fn remove(&mut self, key: &Key, row: &Row) {
        if let Some(order) = &mut self.order {
            order.remove(&(number(row, self.rowtime), key.clone()));
        }
    }
}
