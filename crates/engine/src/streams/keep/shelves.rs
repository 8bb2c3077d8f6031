//! A window's two tables while a step changes them: the rows that are shown, and those in reserve.

use std::sync::Arc;

use tidewatch_sql::catalog::Definition;
use tidewatch_store::{RowChange, Table};
use tidewatch_types::{Key, Result, Row, TableId};

use super::expiry::Expiry;
use super::{number, window};
use crate::root::Root;

pub(super) struct Shelves<'a> {
    pub shown: Shelf,
    /// It is empty, and has no id, if the window has no reserve.
    pub reserve: Shelf,
    expiry: &'a mut Expiry,
    /// Whether a key may have been changed twice.
    is_rearranged: bool,
}

pub(super) struct Shelf {
    id: Option<TableId>,
    pub table: Table,
    changes: Vec<RowChange>,
}

impl<'a> Shelves<'a> {
    /// Works on copies, so that a step which is never finished leaves the root as it was.
    pub fn open(definition: &Definition, root: &Root, expiry: &'a mut Expiry) -> Result<Self> {
        let copy = |id: Option<TableId>| -> Result<Shelf> {
            let table = id.map(|id| root.table(id)).transpose()?;
            Ok(Shelf {
                id,
                table: table.map_or_else(|| Table::new(&[]), |table| Table::clone(table)),
                changes: Vec::new(),
            })
        };
        let (shown, reserve) = (copy(Some(definition.id))?, copy(window(definition).reserve)?);
        Ok(Self { shown, reserve, expiry, is_rearranged: false })
    }

    /// Puts the tables in the root, and gives their net changes.
    pub fn close(self, root: &mut Root) -> Vec<(TableId, Vec<RowChange>)> {
        let put_back = |Shelf { id, table, mut changes }| {
            if self.is_rearranged {
                changes = table.net(changes);
                changes.retain(|change| change.old != change.new);
            }
            let id = id.filter(|_| !changes.is_empty())?;
            root.tables.insert(id, Arc::new(table));
            Some((id, changes))
        };
        [self.shown, self.reserve].into_iter().filter_map(put_back).collect()
    }

    /// Comes between the changes to old rows and the new rows, which touch no key twice themselves.
    pub fn note_rearranged(&mut self) {
        self.is_rearranged = !self.shown.changes.is_empty() || !self.reserve.changes.is_empty();
    }

    pub fn time_of(&self, row: &Row) -> i64 {
        number(row, self.expiry.rowtime)
    }

    /// Takes note of a row that is already gone from the table.
    pub fn forget(&mut self, row: &Row) {
        self.expiry.remove(&self.shown.table.key_of(row), row);
    }

    /// Removes rows from before a time until it has removed one that was shown, which it returns.
    pub fn expire(&mut self, before: i64) -> Option<Row> {
        loop {
            let (_, key) = self.expiry.oldest(&self.shown.table).filter(|(time, _)| *time < before)?;
            let key = key.clone();
            if let Some(row) = self.discard_shown(&key) {
                return Some(row);
            }
            self.discard_reserved(&key)?;
        }
    }

    pub fn show(&mut self, key: Key, row: Row) {
        self.expiry.add(&key, &row);
        self.shown.insert(key, row);
    }

    /// Shows a row in place of any with its key, unless that one's ROWTIME is later.
    pub fn show_if_later(&mut self, key: Key, row: Row) {
        // Rows mostly come in order, so it is cheaper to undo now and then than always to look first.
        let old = self.shown.table.put(key.clone(), row.clone());
        if let Some(old) = &old {
            if *old == row || self.time_of(old) > self.time_of(&row) {
                return drop(self.shown.table.put(key, old.clone()));
            }
            self.expiry.remove(&key, old);
        }
        self.expiry.add(&key, &row);
        self.shown.changes.push(RowChange { old, new: Some(row) });
    }

    pub fn hold(&mut self, key: Key, row: Row) {
        self.expiry.add(&key, &row);
        self.reserve.insert(key, row);
    }

    pub fn promote(&mut self, key: Key) {
        if let Some(row) = self.reserve.remove(&key) {
            self.shown.insert(key, row);
        }
    }

    pub fn demote(&mut self, key: Key) {
        if let Some(row) = self.shown.remove(&key) {
            self.reserve.insert(key, row);
        }
    }

    pub fn discard_shown(&mut self, key: &Key) -> Option<Row> {
        self.shown.remove(key).inspect(|row| self.expiry.remove(key, row))
    }

    pub fn discard_reserved(&mut self, key: &Key) -> Option<Row> {
        self.reserve.remove(key).inspect(|row| self.expiry.remove(key, row))
    }
}

impl Shelf {
    fn insert(&mut self, key: Key, row: Row) {
        self.table.put(key, row.clone());
        self.changes.push(RowChange::insert(row));
    }

    fn remove(&mut self, key: &Key) -> Option<Row> {
        self.table.take(key).inspect(|row| self.changes.push(RowChange::delete(row.clone())))
    }
}
