//! Comparing two versions of a tree, at a cost that follows what has changed between them.

use std::cmp::Ordering;

use tidewatch_types::{Key, Row};

use super::node::Subtree;

/// A key whose rows are not equal.
pub(crate) struct Difference<'a> {
    pub key: &'a Key,
    pub old: Option<&'a Row>,
    pub new: Option<&'a Row>,
}

/// What is left of the old version and of the new, each with its first piece last.
pub(super) struct Differences<'a>([Vec<Piece<'a>>; 2]);

#[derive(Clone, Copy)]
enum Piece<'a> {
    Entry(&'a Key, &'a Row),
    /// With its height, which is 1 for a leaf.
    Subtree(&'a Subtree, usize),
}

impl<'a> Differences<'a> {
    pub fn new(old: &'a Subtree, new: &'a Subtree) -> Self {
        Self([old, new].map(|root| vec![Piece::Subtree(root, leftmost(root).count())]))
    }
}

impl<'a> Iterator for Differences<'a> {
    type Item = Difference<'a>;

    fn next(&mut self) -> Option<Difference<'a>> {
        let [old, new] = &mut self.0;
        loop {
            // Which side goes on: the old if it is less, the new if it is greater, and otherwise both.
            let side = match (old.last(), new.last()) {
                (None, None) => return None,
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (Some(Piece::Subtree(a, _)), Some(Piece::Subtree(b, _))) if a.is_same(b) => {
                    _ = (old.pop(), new.pop());
                    continue;
                }
                (Some(a), Some(b)) => a.first_key().cmp(&b.first_key()).then(b.height().cmp(&a.height())),
            };
            let was = side.is_le().then(|| advance(old)).flatten();
            let is = side.is_ge().then(|| advance(new)).flatten();
            let Some((key, _)) = was.or(is) else { continue };
            let [old, new] = [was, is].map(|entry| entry.map(|(_, row)| row));
            if !old.zip(new).is_some_and(|(old, new)| old.is_same(new) || old == new) {
                return Some(Difference { key, old, new });
            }
        }
    }
}

impl<'a> Piece<'a> {
    fn first_key(&self) -> Option<&'a Key> {
        match *self {
            Self::Entry(key, _) => Some(key),
            Self::Subtree(subtree, _) => leftmost(subtree).find_map(|subtree| match subtree {
                Subtree::Leaf(leaf) => leaf.keys.first(),
                Subtree::Branch(_) => None,
            }),
        }
    }

    fn height(&self) -> usize {
        if let Self::Subtree(_, height) = self { *height } else { 0 }
    }
}

/// The way down to the first leaf.
fn leftmost(subtree: &Subtree) -> impl Iterator<Item = &Subtree> {
    std::iter::successors(Some(subtree), |subtree| match subtree {
        Subtree::Branch(branch) => branch.items.first(),
        Subtree::Leaf(_) => None,
    })
}

/// Takes the first piece if it is an entry, and otherwise breaks it up.
fn advance<'a>(pieces: &mut Vec<Piece<'a>>) -> Option<(&'a Key, &'a Row)> {
    match pieces.pop()? {
        Piece::Entry(key, row) => return Some((key, row)),
        Piece::Subtree(Subtree::Leaf(leaf), _) => {
            pieces.extend(leaf.keys.iter().zip(&leaf.items).rev().map(|(key, row)| Piece::Entry(key, row)))
        }
        Piece::Subtree(Subtree::Branch(branch), height) => {
            pieces.extend(branch.items.iter().rev().map(|child| Piece::Subtree(child, height - 1)))
        }
    }
    None
}
