//! How far a rule has got, as it is stored.
//!
//! `tidewatch.schedule_positions` has a place for each distinct schedule. It stands for every row with that schedule but
//! those in `tidewatch.schedule_exceptions`: rows that came to it after it last fired, and so have another past.

use std::borrow::Cow;

use tidewatch_sql::catalog::{RULES, SCHEDULE_EXCEPTIONS, SCHEDULE_POSITIONS};
use tidewatch_store::RowChange;
use tidewatch_types::key::KeyRange;
use tidewatch_types::{Key, Row, TableId, Value, key, row};
use xxhash_rust::xxh3::xxh3_128;

use super::roster::text;
use crate::root::Root;
use crate::streams::add_changes;

/// A longer key is stored as its hash, for with the rule's id it might be more than a key can hold.
const LONGEST_KEY: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    /// Only later occurrences are still to fire.
    pub since: i64,
    /// The occurrence that last fired.
    pub previous: Option<i64>,
}

/// Edits one rule's rows in a root, and remembers the changes.
pub(super) struct Ledger<'a> {
    root: &'a mut Root,
    pub rule: TableId,
    /// The time of the commit.
    pub now: i64,
    changes: [(TableId, Vec<RowChange>); 3],
}

impl<'a> Ledger<'a> {
    pub fn new(root: &'a mut Root, rule: TableId, now: i64) -> Self {
        Self { root, rule, now, changes: [SCHEDULE_POSITIONS, SCHEDULE_EXCEPTIONS, RULES].map(|id| (id, Vec::new())) }
    }

    pub fn set_position(&mut self, schedule: &str, place: Option<Place>) {
        self.set(SCHEDULE_POSITIONS, schedule.into(), place);
    }

    pub fn exception(&self, key: &Key) -> Option<Place> {
        exception(self.root, self.rule, key)
    }

    pub fn set_exception(&mut self, key: &Key, place: Option<Place>) {
        self.set(SCHEDULE_EXCEPTIONS, name(key), place);
    }

    pub fn clear_exceptions(&mut self) {
        self.clear_table(SCHEDULE_EXCEPTIONS);
    }

    pub fn clear(&mut self) {
        self.clear_table(SCHEDULE_POSITIONS);
        self.clear_exceptions();
    }

    /// Sets the last column of `tidewatch.rules`.
    pub fn show_next_due(&mut self, due: Option<i64>) {
        let Some(old) = find(self.root, RULES, &[id(self.rule)]) else { return };
        let new = old.values().take(old.values().count() - 1).chain([due.into()]).collect();
        self.change(RULES, RowChange::update(old.clone(), new));
    }

    /// Adds its changes to those of a commit.
    pub fn close(self, all: &mut Vec<(TableId, Vec<RowChange>)>) {
        for (table, changes) in self.changes.into_iter().filter(|(_, changes)| !changes.is_empty()) {
            add_changes(all, self.root, table, self.root.tables[&table].net(changes));
        }
    }

    fn set(&mut self, table: TableId, name: Value<'_>, place: Option<Place>) {
        let key = [id(self.rule), name];
        let old = find(self.root, table, &key).cloned();
        let new = place.map(|it| key.into_iter().chain([Value::Int(it.since), it.previous.into()]).collect());
        self.change(table, RowChange { old, new });
    }

    fn clear_table(&mut self, table: TableId) {
        for row in Vec::from_iter(rows_of(self.root, table, self.rule).cloned()) {
            self.change(table, RowChange::delete(row));
        }
    }

    fn change(&mut self, table: TableId, change: RowChange) {
        if change.old != change.new
            && let Ok(rows) = self.root.table_mut(table)
            && let Some((_, changes)) = self.changes.iter_mut().find(|(id, _)| *id == table)
        {
            rows.overwrite(&change);
            changes.push(change);
        }
    }
}

pub(super) fn positions(root: &Root, rule: TableId) -> impl Iterator<Item = (Cow<'_, str>, Place)> {
    rows_of(root, SCHEDULE_POSITIONS, rule).filter_map(|row| Some((text(row, 1)?, place(row)?)))
}

/// The rule, the schedule and the place that a change to a position leaves.
pub(super) fn moved_to(change: &RowChange) -> Option<(TableId, Cow<'_, str>, Place)> {
    let row = change.new.as_ref()?;
    Some((TableId(integer(row, 0)? as u32), text(row, 1)?, place(row)?))
}

pub(super) fn exception(root: &Root, rule: TableId, key: &Key) -> Option<Place> {
    find(root, SCHEDULE_EXCEPTIONS, &[id(rule), name(key)]).and_then(place)
}

fn name(key: &Key) -> Value<'_> {
    Value::Bytes(if key.len() <= LONGEST_KEY {
        Cow::Borrowed(key)
    } else {
        xxh3_128(key).to_be_bytes().to_vec().into()
    })
}

fn place(row: &Row) -> Option<Place> {
    Some(Place { since: integer(row, 2)?, previous: integer(row, 3) })
}

fn integer(row: &Row, column: usize) -> Option<i64> {
    row::cell(row, column).value().as_int()
}

fn rows_of(root: &Root, table: TableId, rule: TableId) -> impl Iterator<Item = &Row> {
    let entries = root.tables[&table].scan(&[], &KeyRange::prefixed(&encoded(&[id(rule)])));
    entries.into_iter().flatten().map(|(_, row)| row)
}

fn find<'a>(root: &'a Root, table: TableId, key: &[Value<'_>]) -> Option<&'a Row> {
    Some(&root.tables[&table]).filter(|table| !table.is_empty())?.get(&Key::new(&encoded(key)))
}

fn encoded(values: &[Value<'_>]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(64);
    values.iter().for_each(|value| key::encode(value, &mut bytes));
    bytes
}

fn id(rule: TableId) -> Value<'static> {
    Value::Int(rule.0.into())
}
