//! How far a rule has got, as it is stored.
//!
//! `tidewatch.schedule_positions` has a place for each distinct schedule. It stands for every row with that schedule but
//! those in `tidewatch.schedule_exceptions`: rows that came to it after it last fired, and so have another past.

use std::borrow::Cow;
use std::sync::Arc;

use tidewatch_sql::catalog::{RULES, SCHEDULE_EXCEPTIONS, SCHEDULE_POSITIONS};
use tidewatch_store::{RowChange, Table};
use tidewatch_types::{Key, Row, TableId, Value};
use xxhash_rust::xxh3::xxh3_128;

use crate::root::Root;
use crate::streams::add_changes;
use crate::system_tables::{id, integer, key, text};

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
    /// These are stored as it closes, in order of key, for a firing may move hundreds of thousands.
    positions: Vec<(Arc<str>, Option<Place>)>,
    exceptions: Vec<RowChange>,
    own_row: Vec<RowChange>,
}

impl<'a> Ledger<'a> {
    pub fn new(root: &'a mut Root, rule: TableId, now: i64) -> Self {
        Self { root, rule, now, positions: Vec::new(), exceptions: Vec::new(), own_row: Vec::new() }
    }

    pub fn set_position(&mut self, schedule: Arc<str>, place: Option<Place>) {
        self.positions.push((schedule, place));
    }

    pub fn has_exceptions(&self) -> bool {
        self.root.system_rows(SCHEDULE_EXCEPTIONS, id(self.rule)).next().is_some()
    }

    pub fn exception(&self, key: &Key) -> Option<Place> {
        exception(self.root, self.rule, key)
    }

    pub fn set_exception(&mut self, key: &Key, place: Option<Place>) {
        self.exceptions.extend(set(self.root.system_table_mut(SCHEDULE_EXCEPTIONS), self.rule, name(key), place));
    }

    pub fn clear_exceptions(&mut self) {
        for row in Vec::from_iter(self.root.system_rows(SCHEDULE_EXCEPTIONS, id(self.rule)).cloned()) {
            let change = RowChange::delete(row);
            self.root.system_table_mut(SCHEDULE_EXCEPTIONS).overwrite(&change);
            self.exceptions.push(change);
        }
    }

    pub fn clear(&mut self) {
        self.positions = positions(self.root, self.rule).map(|(schedule, _)| (schedule.into(), None)).collect();
        self.clear_exceptions();
    }

    /// Sets the last column of `tidewatch.rules`.
    pub fn show_next_due(&mut self, due: Option<i64>) {
        let Some(old) = self.root.system_row(RULES, [id(self.rule)]) else { return };
        let new: Row = old.values().take(old.values().count() - 1).chain([due.into()]).collect();
        if new != *old {
            let change = RowChange::update(old.clone(), new);
            self.root.system_table_mut(RULES).overwrite(&change);
            self.own_row.push(change);
        }
    }

    /// Adds its changes to those of a commit.
    pub fn close(self, all: &mut Vec<(TableId, Vec<RowChange>)>) {
        let Self { root, rule, mut positions, exceptions, own_row, .. } = self;
        positions.sort_by(|(a, _), (b, _)| a.cmp(b));
        let moved = (positions.chunk_by(|(a, _), (b, _)| a == b).filter_map(<[_]>::last))
            .filter_map(|(text, place)| {
                set(root.system_table_mut(SCHEDULE_POSITIONS), rule, Value::from(&**text), *place)
            })
            .collect();
        let exceptions = root.tables[&SCHEDULE_EXCEPTIONS].net(exceptions);
        for (table, changes) in [(SCHEDULE_POSITIONS, moved), (SCHEDULE_EXCEPTIONS, exceptions), (RULES, own_row)] {
            add_changes(all, root, table, changes);
        }
    }
}

/// Stores or removes the place of a schedule or a row. Gives the change, if it is one.
fn set(table: &mut Table, rule: TableId, name: Value<'_>, place: Option<Place>) -> Option<RowChange> {
    let key = key([id(rule), name.borrowed()]);
    let new: Option<Row> = place.map(|it| [id(rule), name, it.since.into(), it.previous.into()].into_iter().collect());
    let old = match &new {
        Some(new) => table.put(key, new.clone()),
        None => table.take(&key),
    };
    (old != new).then_some(RowChange { old, new })
}

pub(super) fn positions(root: &Root, rule: TableId) -> impl Iterator<Item = (&str, Place)> {
    root.system_rows(SCHEDULE_POSITIONS, id(rule)).filter_map(|row| Some((text(row, 1)?, place(row)?)))
}

pub(super) fn exception(root: &Root, rule: TableId, key: &Key) -> Option<Place> {
    root.system_row(SCHEDULE_EXCEPTIONS, [id(rule), name(key)]).and_then(place)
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
