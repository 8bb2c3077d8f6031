//! Finding and changing the rows of the server's own tables, which are always there and need no checks.

use std::borrow::Cow;

use tidewatch_store::{RowChange, Table};
use tidewatch_types::key::{KeyRange, encode};
use tidewatch_types::{Key, Row, TableId, Value, row};

use crate::root::Root;
use crate::transaction::Transaction;

const ALWAYS_THERE: &str = "the system's tables are always there";

impl Root {
    /// The row whose key has these values.
    pub fn system_row<'v>(&self, table: TableId, values: impl IntoIterator<Item = Value<'v>>) -> Option<&Row> {
        Some(&self.tables[&table]).filter(|table| !table.is_empty())?.get(&key(values))
    }

    /// The rows whose keys start with a value, in order.
    pub fn system_rows<'a>(&'a self, table: TableId, first: Value<'_>) -> impl Iterator<Item = &'a Row> + use<'a> {
        self.tables[&table].scan(&[], &KeyRange::prefixed(&key([first]))).into_iter().flatten().map(|(_, row)| row)
    }

    pub fn system_table_mut(&mut self, table: TableId) -> &mut Table {
        self.table_mut(table).expect(ALWAYS_THERE)
    }

    /// Makes changes that touch no row twice, and adds them to those of a commit, which has no others to that table.
    pub fn record(&mut self, table: TableId, mut changes: Vec<RowChange>, all: &mut Vec<(TableId, Vec<RowChange>)>) {
        changes.retain(|change| change.old != change.new);
        if !changes.is_empty() {
            let rows = self.system_table_mut(table);
            changes.iter().for_each(|change| rows.overwrite(change));
            all.push((table, changes));
        }
    }
}

impl Transaction {
    /// Makes changes that touch no row twice.
    pub fn record(&mut self, table: TableId, mut changes: Vec<RowChange>) {
        changes.retain(|change| change.old != change.new);
        if !changes.is_empty() {
            let rows = self.table_mut(table).expect(ALWAYS_THERE);
            changes.iter().for_each(|change| rows.overwrite(change));
            self.note_changes(table, changes);
        }
    }
}

pub(crate) fn key<'a>(values: impl IntoIterator<Item = Value<'a>>) -> Key {
    let mut bytes = Vec::with_capacity(128);
    values.into_iter().for_each(|value| encode(&value, &mut bytes));
    Key::new(&bytes)
}

/// An object's id, as these tables hold it.
pub(crate) fn id(object: TableId) -> Value<'static> {
    Value::Int(object.0.into())
}

pub(crate) fn integer(row: &Row, column: usize) -> Option<i64> {
    row::cell(row, column).value().as_int()
}

pub(crate) fn text(row: &Row, column: usize) -> Option<&str> {
    borrowed_text(row::cell(row, column).value())
}

/// Text that was read from a row or a batch, for as long as that lives.
pub(crate) fn borrowed_text(value: Value<'_>) -> Option<&str> {
    if let Value::Text(Cow::Borrowed(text)) = value { Some(text) } else { None }
}
