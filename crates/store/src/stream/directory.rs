//! The blocks of a stream, in a tree that snapshots share.
//!
//! Each branch knows the extent of the blocks under it, so a search enters only those that can hold what it wants. A
//! row whose ROWTIME is out of order widens just the branches above its own block.

use std::sync::Arc;

use super::block::{Block, Moment, Summary};

const FAN_OUT: usize = 16;

/// What some consecutive blocks hold between them.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub rows: usize,
    pub bytes: usize,
    pub least: i64,
    pub greatest: i64,
    /// That of the block which will be freed first.
    pub needed_until: i64,
    /// These three are the last block's.
    pub number: u64,
    pub end_row: i64,
    pub last: Moment,
}

impl Extent {
    pub fn of(block: &Summary) -> Self {
        let &Summary { rows, bytes, least, greatest, number, last, .. } = block;
        Self {
            rows,
            bytes,
            least,
            greatest,
            needed_until: block.needed_until(),
            number,
            end_row: block.end_row(),
            last,
        }
    }

    fn then(self, next: Self) -> Self {
        Self {
            rows: self.rows + next.rows,
            bytes: self.bytes + next.bytes,
            least: self.least.min(next.least),
            greatest: self.greatest.max(next.greatest),
            needed_until: self.needed_until.min(next.needed_until),
            ..next
        }
    }
}

impl Default for Extent {
    fn default() -> Self {
        Self { needed_until: i64::MAX, ..Self::of(&Summary::empty(0, 0, Moment::START)) }
    }
}

/// The root's nodes fall in height from first to last, as the digits of a count do in weight.
#[derive(Clone, Default)]
pub(super) struct Directory {
    extent: Extent,
    nodes: Vec<Node>,
}

#[derive(Clone)]
enum Node {
    Block(Arc<Block>),
    Branch { height: u8, under: Arc<Directory> },
}

impl Node {
    fn height(&self) -> u8 {
        if let Self::Branch { height, .. } = self { *height } else { 0 }
    }

    fn extent(&self) -> Extent {
        match self {
            Self::Block(block) => Extent::of(&block.summary),
            Self::Branch { under, .. } => under.extent,
        }
    }
}

impl Directory {
    fn of(nodes: Vec<Node>) -> Self {
        Self { extent: nodes.iter().map(Node::extent).fold(Extent::default(), Extent::then), nodes }
    }

    pub fn extent(&self) -> &Extent {
        &self.extent
    }

    pub fn push(&mut self, block: Arc<Block>) {
        self.extent = self.extent.then(Extent::of(&block.summary));
        let mut node = Node::Block(block);
        loop {
            let height = node.height();
            self.nodes.push(node);
            let first = self.nodes.len().checked_sub(FAN_OUT);
            let Some(first) = first.filter(|&first| self.nodes[first].height() == height) else { return };
            node = Node::Branch { height: height + 1, under: Arc::new(Self::of(self.nodes.split_off(first))) };
        }
    }

    /// Removes the blocks that are not needed at this horizon, wherever they are.
    pub fn expire(&mut self, horizon: i64, removed: &mut impl FnMut(&Summary)) {
        self.nodes.retain_mut(|node| match node {
            _ if node.extent().needed_until >= horizon => true,
            Node::Block(block) => {
                removed(&block.summary);
                false
            }
            Node::Branch { under, .. } => {
                Arc::make_mut(under).expire(horizon, removed);
                !under.nodes.is_empty()
            }
        });
        *self = Self::of(std::mem::take(&mut self.nodes));
    }

    /// The blocks that are `wanted`, in order. If a block is, any extent that includes it must be too.
    pub fn search<F: Fn(&Extent) -> bool>(&self, wanted: F) -> impl Iterator<Item = Arc<Block>> + use<F> {
        let mut stack: Vec<_> = self.nodes.iter().rev().filter(|node| wanted(&node.extent())).cloned().collect();
        std::iter::from_fn(move || {
            loop {
                match stack.pop()? {
                    Node::Block(block) => return Some(block),
                    Node::Branch { under, .. } => {
                        stack.extend(under.nodes.iter().rev().filter(|node| wanted(&node.extent())).cloned());
                    }
                }
            }
        })
    }
}
