//! Reads a tree by position. A position near the last one costs almost nothing.

use std::ops::Range;

use super::tree::{Held, Tree};

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    pub tree: &'a Tree,
    /// The last leaf read, and the position of its first row.
    leaf: &'a [Held],
    first: usize,
    /// The last group of peers found, and how many groups lie before it if that is known.
    peers: Range<usize>,
    group: Option<usize>,
}

impl<'a> Cursor<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self { tree, leaf: &[], first: 0, peers: 0..0, group: None }
    }

    #[inline]
    pub fn get(&mut self, position: usize) -> &'a Held {
        #[cfg(test)]
        super::tests::READS.with(|reads| reads.set(reads.get() + 1));
        self.leaf.get(position.wrapping_sub(self.first)).unwrap_or_else(|| {
            let (leaf, within) = self.tree.leaf(position);
            (self.leaf, self.first) = (leaf, position - within);
            &leaf[within]
        })
    }

    /// The positions of a row's peers, itself among them.
    #[inline]
    pub fn peers(&mut self, position: usize) -> Range<usize> {
        if !self.peers.contains(&position) {
            let (row, len) = (self.get(position), self.tree.len);
            let start = match row.leads {
                true => position,
                false => search(0..position, position, |at| self.get(at).order() != row.order()),
            };
            let end = search(position + 1..len, position + 1, |at| {
                let other = self.get(at);
                !other.leads && other.order() == row.order()
            });
            self.group = self.group.filter(|_| start == self.peers.end).map(|group| group + 1);
            self.peers = start..end;
        }
        self.peers.clone()
    }

    /// How many groups of peers lie before a row's own.
    pub fn group(&mut self, position: usize) -> usize {
        let start = self.peers(position).start;
        *self.group.get_or_insert_with(|| self.tree.groups_before(start))
    }
}

/// The first position for which `is_before` is false, or else the end. The cost follows its distance from `hint`.
#[inline]
pub(super) fn search(within: Range<usize>, hint: usize, mut is_before: impl FnMut(usize) -> bool) -> usize {
    let Range { start: mut low, end: mut high } = within;
    let (mut probe, mut stride) = (hint.min(high.saturating_sub(1)).max(low), 1);
    // Strides double while they lead the same way. Once one overshoots, the next lands outside what is left.
    while (low..high).contains(&probe) {
        if is_before(probe) {
            (low, probe) = (probe + 1, probe + stride);
        } else {
            (high, probe) = (probe, probe.wrapping_sub(stride));
        }
        stride *= 2;
    }
    while low < high {
        let middle = low + (high - low) / 2;
        if is_before(middle) { low = middle + 1 } else { high = middle }
    }
    low
}
