//! A second order of a table's rows.

use std::sync::Arc;

use tidewatch_types::key::KeyRange;
use tidewatch_types::{Key, Row, key, row};

use crate::tree::{Difference, Tree};
use crate::{RowChange, Table};

/// Maps the key of `columns`, followed by the primary key, to the same shared row that the table holds.
#[derive(Clone, Debug)]
pub struct Index {
    pub(crate) columns: Arc<[usize]>,
    pub(crate) unique: bool,
    pub(crate) rows: Tree,
}

impl Index {
    /// Indexes the rows that `table` has now. [`Table::add_index`] makes it follow later changes.
    pub fn build(table: &Table, columns: &[usize]) -> Self {
        let mut index = Self { columns: columns.into(), unique: false, rows: Tree::default() };
        index.insert_all(table.entries());
        index
    }

    /// Brings an index of `from` up to date with `to`, a later version of that table. Skips what the two share.
    pub fn catch_up(&mut self, from: &Table, to: &Table) {
        from.rows.differences(&to.rows).for_each(|Difference { key, old, new }| self.replace(key, old, new));
    }

    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    pub fn is_unique(&self) -> bool {
        self.unique
    }

    /// Sorts first: a tree is filled several times faster in key order.
    pub(crate) fn insert_all<'a>(&mut self, rows: impl Iterator<Item = (&'a Key, &'a Row)>) {
        let mut entries: Vec<_> = rows.map(|(key, row)| (key_of(row, &self.columns, key), row.clone())).collect();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.rows.extend_sorted(entries);
    }

    /// Follows a change to a table that is stored by the columns `key`.
    pub(crate) fn follow(&mut self, key: &[usize], RowChange { old, new }: &RowChange) {
        let keyed = |row| (key_of(row, key, &[]), row);
        match [old, new].map(|row| row.as_ref().map(keyed)) {
            [Some((key, old)), Some((same, new))] if key == same => self.replace(&key, Some(old), Some(new)),
            [old, new] => {
                old.into_iter().for_each(|(key, row)| self.replace(&key, Some(row), None));
                new.into_iter().for_each(|(key, row)| self.replace(&key, None, Some(row)));
            }
        }
    }

    /// Follows a change to the row whose primary key is `primary`.
    pub(crate) fn replace(&mut self, primary: &Key, old: Option<&Row>, new: Option<&Row>) {
        let new = new.map(|row| (key_of(row, &self.columns, primary), row));
        if let Some(old) = old.map(|row| key_of(row, &self.columns, primary))
            && new.as_ref().is_none_or(|(key, _)| *key != old)
        {
            self.rows.remove(&old);
        }
        if let Some((key, row)) = new {
            self.rows.insert(key, row.clone());
        }
    }

    /// A row that equals `row` in the indexed columns. NULL equals nothing.
    pub(crate) fn rival(&self, row: &Row) -> Option<&Row> {
        if self.has_null(row) {
            return None;
        }
        self.rows.range(KeyRange::prefixed(&key_of(row, &self.columns, &[]))).next().map(|(_, row)| row)
    }

    /// A row that equals another in the indexed columns.
    pub(crate) fn duplicate(&self) -> Option<&Row> {
        let mut last = None;
        self.rows.rows().filter(|row| !self.has_null(row)).find(|row| {
            let prefix = Some(key_of(row, &self.columns, &[]));
            std::mem::replace(&mut last, prefix.clone()) == prefix
        })
    }

    fn has_null(&self, row: &Row) -> bool {
        self.columns.iter().any(|&column| row::cell(row, column).is_null())
    }
}

/// The key of some of a row's columns, followed by `suffix`.
pub(crate) fn key_of(row: &Row, columns: &[usize], suffix: &[u8]) -> Key {
    thread_local! {
        static SCRATCH: std::cell::RefCell<Vec<u8>> = const { std::cell::RefCell::new(Vec::new()) };
    }
    SCRATCH.with_borrow_mut(|encoded| {
        encoded.clear();
        columns.iter().for_each(|&column| key::encode_cell(row::cell(row, column), encoded));
        encoded.extend_from_slice(suffix);
        Key::new(encoded)
    })
}
