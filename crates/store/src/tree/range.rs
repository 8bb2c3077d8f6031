//! Reading a range of keys from either end, a leaf at a time.

use std::iter::{Flatten, Zip};
use std::slice::Iter;

use tidewatch_types::{Key, Row};

use super::node::{Node, Subtree};

pub(crate) type Entries<'a> = Flatten<Leaves<'a>>;

/// Each leaf's part of a range. It finds each from the root, and so needs no stack.
pub(crate) struct Leaves<'a> {
    /// None once all have been given.
    root: Option<&'a Subtree>,
    /// What is left of the range.
    start: Key,
    end: Option<Key>,
}

#[inline]
pub(super) fn entries(root: &Subtree, start: Key, end: Option<Key>) -> Entries<'_> {
    Leaves { root: Some(root).filter(|_| end.as_ref().is_none_or(|end| start < *end)), start, end }.flatten()
}

type Part<'a> = Zip<Iter<'a, Key>, Iter<'a, Row>>;

/// A leaf, with the keys that part it from those before and after it.
struct Place<'a> {
    leaf: &'a Node<Row>,
    lower: Option<&'a Key>,
    upper: Option<&'a Key>,
}

impl<'a> Leaves<'a> {
    #[inline]
    fn descend(&self, child: impl Fn(&Node<Subtree>) -> usize) -> Option<Place<'a>> {
        let (mut subtree, mut lower, mut upper) = (self.root?, None, None);
        loop {
            let branch = match subtree {
                Subtree::Leaf(leaf) => return Some(Place { leaf, lower, upper }),
                Subtree::Branch(branch) => branch,
            };
            let at = child(branch);
            lower = branch.keys.get(at).filter(|_| at > 0).or(lower);
            upper = branch.keys.get(at + 1).or(upper);
            subtree = &branch.items[at];
        }
    }

    /// Leaves in the place only those of its bounds beyond which the range goes on.
    #[inline]
    fn part(&self, place: &mut Place<'a>) -> Part<'a> {
        place.lower.take_if(|lower| **lower < self.start);
        place.upper.take_if(|upper| self.end.as_ref().is_some_and(|end| end <= *upper));
        let Node { keys, items } = place.leaf;
        let position = |key| place.leaf.search(key).unwrap_or_else(|above| above);
        let from = if place.lower.is_some() { 0 } else { position(&self.start) };
        let to = self.end.as_ref().filter(|_| place.upper.is_none()).map_or(keys.len(), position);
        keys[from..to].iter().zip(&items[from..to])
    }
}

impl<'a> Iterator for Leaves<'a> {
    type Item = Part<'a>;

    fn next(&mut self) -> Option<Part<'a>> {
        let mut place = self.descend(|branch| branch.child_for(&self.start))?;
        let part = self.part(&mut place);
        match place.upper {
            Some(upper) => self.start = upper.clone(),
            None => self.root = None,
        }
        // Whoever reads the rows would otherwise wait for each in turn.
        part.clone().for_each(|(_, row)| row.touch());
        Some(part)
    }
}

impl<'a> DoubleEndedIterator for Leaves<'a> {
    fn next_back(&mut self) -> Option<Part<'a>> {
        let is_below_end = |key: &Key| self.end.as_ref().is_none_or(|end| key < end);
        let mut place = self.descend(|branch| branch.keys[1..].partition_point(is_below_end))?;
        let part = self.part(&mut place);
        match place.lower.filter(|lower| self.start < **lower) {
            Some(lower) => self.end = Some(lower.clone()),
            None => self.root = None,
        }
        Some(part)
    }
}
