//! Rows in the order of their keys, in a B+ tree whose clones share every node that neither changes.

mod diff;
mod node;
mod range;
mod sorted;
#[cfg(test)]
mod tests;

use tidewatch_types::key::KeyRange;
use tidewatch_types::{Key, Row};

pub(crate) use self::diff::Difference;
use self::diff::Differences;
use self::node::{Node, Subtree};
pub(crate) use self::range::Entries;
pub use self::sorted::SortedRows;

#[derive(Clone, Default)]
pub(crate) struct Tree {
    root: Subtree,
    len: usize,
}

impl Tree {
    /// The keys rise strictly. Its nodes are full.
    pub fn from_sorted(entries: impl IntoIterator<Item = (Key, Row)>) -> Self {
        SortedRows::from_iter(entries).into()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, key: &Key) -> Option<(&Key, &Row)> {
        self.leaf_for(key).get(key)
    }

    /// Like [`get`](Self::get), and quicker where a key is mostly near the one before.
    pub fn finder<'a>(&'a self) -> impl FnMut(&Key) -> Option<&'a Row> {
        let mut last: Option<&Node<Row>> = None;
        move |key| {
            let near = last.filter(|leaf| leaf.spans(key));
            last.insert(near.unwrap_or_else(|| self.leaf_for(key))).get(key).map(|(_, row)| row)
        }
    }

    #[inline]
    fn leaf_for(&self, key: &Key) -> &Node<Row> {
        let mut subtree = &self.root;
        loop {
            match subtree {
                Subtree::Branch(branch) => subtree = &branch.items[branch.child_for(key)],
                Subtree::Leaf(leaf) => return leaf,
            }
        }
    }

    /// Returns the row that had the key.
    pub fn insert(&mut self, key: Key, row: Row) -> Option<Row> {
        let mut replaced = None;
        if let Some(upper) = self.root.insert(key, row, true, &mut replaced) {
            self.root = Node::parent_of(std::mem::take(&mut self.root), upper);
        }
        self.len += usize::from(replaced.is_none());
        replaced
    }

    /// The keys rise strictly, and none is in the tree.
    pub fn extend_sorted(&mut self, entries: Vec<(Key, Row)>) {
        match self.len {
            0 => *self = Self::from_sorted(entries),
            _ => entries.into_iter().for_each(|(key, row)| drop(self.insert(key, row))),
        }
    }

    pub fn remove(&mut self, key: &Key) -> Option<Row> {
        let removed = self.root.remove(key)?;
        self.len -= 1;
        while let Subtree::Branch(branch) = &self.root
            && branch.items.len() <= 1
        {
            self.root = branch.items.first().cloned().unwrap_or_default();
        }
        Some(removed)
    }

    pub fn entries(&self) -> Entries<'_> {
        range::entries(&self.root, Key::new(&[]), None)
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &Row> {
        self.entries().map(|(_, row)| row)
    }

    #[inline]
    pub fn range(&self, range: KeyRange) -> Entries<'_> {
        range::entries(&self.root, range.start, Some(range.end))
    }

    /// Whether both are clones of one tree, with nothing written since.
    pub fn is_same(&self, other: &Self) -> bool {
        self.root.is_same(&other.root)
    }

    /// In order of key. The nodes that the two share are not looked into.
    pub fn differences<'a>(&'a self, new: &'a Self) -> impl Iterator<Item = Difference<'a>> {
        Differences::new(&self.root, &new.root)
    }
}

impl std::fmt::Debug for Tree {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.rows()).finish()
    }
}
