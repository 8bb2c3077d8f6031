//! Building a tree from the bottom up.

use tidewatch_types::{Key, Row};

use super::Tree;
use super::node::{Keyed, Node};

/// Rows whose keys rise strictly, already in the leaves of the tree that they will make.
#[derive(Default)]
pub struct SortedRows {
    leaves: Vec<Keyed>,
    open: Node<Row>,
    len: usize,
}

impl SortedRows {
    #[inline]
    pub(crate) fn push(&mut self, key: Key, row: Row) {
        self.open.keys.push(key);
        self.open.items.push(row);
        self.len += 1;
        if self.open.keys.is_full() {
            self.close();
        }
    }

    /// The keys of the `later` ones are above all of these.
    pub(crate) fn append(&mut self, later: Self) {
        self.close();
        self.leaves.extend(later.leaves);
        (self.open, self.len) = (later.open, self.len + later.len);
    }

    fn close(&mut self) {
        if !self.open.keys.is_empty() {
            self.leaves.push(std::mem::take(&mut self.open).keyed());
        }
    }
}

impl FromIterator<(Key, Row)> for SortedRows {
    fn from_iter<I: IntoIterator<Item = (Key, Row)>>(entries: I) -> Self {
        let mut rows = Self::default();
        entries.into_iter().for_each(|(key, row)| rows.push(key, row));
        rows
    }
}

impl From<SortedRows> for Tree {
    fn from(mut rows: SortedRows) -> Self {
        rows.close();
        let mut level = rows.leaves;
        while level.len() > 1 {
            level = Node::parents_of(level);
        }
        Self { root: level.pop().map(|(_, root)| root).unwrap_or_default(), len: rows.len }
    }
}
