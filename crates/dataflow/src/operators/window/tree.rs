//! A partition's rows in order, as a B-tree that counts them, so that any position is found in logarithmic time.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use tidewatch_types::{Error, Key, Value, row};

use crate::operators::accumulators::State;

/// The most rows or children in a node. Nodes are split when they outgrow it, and dropped only when they are empty.
pub(super) const WIDTH: usize = if cfg!(test) { 4 } else { 32 };

/// One copy of a row.
pub(super) struct Held {
    /// The key of its order, from `order_end` that of its ties, and from `split` its packed values.
    pub bytes: Box<[u8]>,
    pub order_end: u32,
    pub split: u32,
    /// Whether it is the first of its peers.
    pub leads: bool,
    pub shown: RefCell<Shown>,
}

/// What stands for a row in the output.
#[derive(PartialEq)]
pub(super) enum Shown {
    Nothing,
    /// The packed result of each call.
    Results(Key),
    Failure(Error),
}

impl Shown {
    #[inline]
    pub fn allocated(&self) -> usize {
        if let Self::Results(results) = self { results.allocated() } else { 0 }
    }
}

impl Held {
    /// Equal just for peers.
    pub fn order(&self) -> &[u8] {
        &self.bytes[..self.order_end as usize]
    }

    pub fn packed(&self) -> &[u8] {
        &self.bytes[self.split as usize..]
    }

    #[inline]
    pub fn get(&self, column: usize) -> Value<'_> {
        #[cfg(test)]
        super::tests::READS.with(|reads| reads.set(reads.get() + 1));
        row::cell(self.packed(), column).value()
    }
}

/// A node, with all below it.
#[derive(Default)]
pub(super) struct Tree {
    pub len: usize,
    /// How many of its rows lead their peers.
    leaders: usize,
    /// A leaf has `rows`, and any other node `children`.
    pub rows: Vec<Held>,
    pub children: Vec<Tree>,
    /// One for each call, once any has asked since the node last changed.
    summaries: OnceCell<Box<[Summary]>>,
}

/// What one call has found out about all of a node's rows.
#[derive(Default)]
pub(super) struct Summary {
    /// Its aggregate's.
    pub state: OnceCell<Box<dyn State>>,
    /// The furthest target of its frame's start, and of its end.
    pub furthest: [OnceCell<i64>; 2],
}

/// A call's place among a node's summaries, and how many places there are.
pub(super) type Place = (usize, usize);

impl Tree {
    pub fn from_rows(rows: impl Iterator<Item = Held>) -> Self {
        let mut level: Vec<_> = chunks(rows).map(|rows| Self::new(rows, Vec::new())).collect();
        while level.len() > 1 {
            level = chunks(level.into_iter()).map(|children| Self::new(Vec::new(), children)).collect();
        }
        level.pop().unwrap_or_default()
    }

    fn new(rows: Vec<Held>, children: Vec<Self>) -> Self {
        let mut node = Self { rows, children, ..Self::default() };
        node.recount();
        node
    }

    fn recount(&mut self) {
        self.len = self.rows.len() + self.children.iter().map(|child| child.len).sum::<usize>();
        self.leaders = count_leaders(&self.rows) + self.children.iter().map(|child| child.leaders).sum::<usize>();
        self.summaries.take();
    }

    /// Lets `change` add, remove or alter one row. It gets the leaf that has `position`, and the place within it.
    pub fn edit<T>(&mut self, position: usize, change: impl FnOnce(&mut Vec<Held>, usize) -> T) -> T {
        let result = self.edit_below(position, change);
        if let Some(upper) = self.split() {
            *self = Self::new(Vec::new(), vec![std::mem::take(self), upper]);
        }
        while self.children.len() == 1 {
            *self = self.children.remove(0);
        }
        result
    }

    fn edit_below<T>(&mut self, position: usize, change: impl FnOnce(&mut Vec<Held>, usize) -> T) -> T {
        let result = match self.child_at(position, |child| child.len) {
            None => change(&mut self.rows, position),
            Some((index, within)) => {
                let result = self.children[index].edit_below(within, change);
                if let Some(upper) = self.children[index].split() {
                    self.children.insert(index + 1, upper);
                } else if self.children[index].len == 0 {
                    self.children.remove(index);
                }
                result
            }
        };
        self.recount();
        result
    }

    /// Takes the upper half of a node that is too wide.
    fn split(&mut self) -> Option<Self> {
        (self.rows.len() + self.children.len() > WIDTH).then(|| {
            let upper =
                Self::new(self.rows.split_off(self.rows.len() / 2), self.children.split_off(self.children.len() / 2));
            self.rows.shrink_to_fit();
            self.recount();
            upper
        })
    }

    /// The child in which a count from the start runs out, or else the last, and how much of it is left there.
    #[inline]
    fn child_at(&self, mut left: usize, count: impl Fn(&Self) -> usize) -> Option<(usize, usize)> {
        let (_, earlier) = self.children.split_last()?;
        for (index, child) in earlier.iter().enumerate() {
            match left.checked_sub(count(child)) {
                Some(rest) => left = rest,
                None => return Some((index, left)),
            }
        }
        Some((earlier.len(), left))
    }

    pub fn summary(&self, (place, places): Place) -> &Summary {
        &self.summaries.get_or_init(|| (0..places).map(|_| Summary::default()).collect())[place]
    }

    /// The children that have some of these positions, each with its own part of them.
    pub fn parts(&self, range: Range<usize>) -> impl Iterator<Item = (&Self, Range<usize>)> {
        let mut first = 0;
        self.children.iter().filter_map(move |child| {
            let part = range.start.saturating_sub(first)..range.end.saturating_sub(first).min(child.len);
            first += child.len;
            (!part.is_empty()).then_some((child, part))
        })
    }

    /// The leaf that has a position, and the place within it.
    pub fn leaf(&self, position: usize) -> (&[Held], usize) {
        match self.child_at(position, |child| child.len) {
            Some((index, within)) => self.children[index].leaf(within),
            None => (&self.rows, position),
        }
    }

    /// How many groups of peers start before a position.
    pub fn groups_before(&self, position: usize) -> usize {
        let Some((index, within)) = self.child_at(position, |child| child.len) else {
            return count_leaders(&self.rows[..position]);
        };
        self.children[..index].iter().map(|child| child.leaders).sum::<usize>()
            + self.children[index].groups_before(within)
    }

    /// Where a group of peers starts, counting from 0. One past the last starts at the end.
    pub fn group_start(&self, group: usize) -> usize {
        let Some((index, within)) = self.child_at(group, |child| child.leaders) else {
            return (0..self.len).filter(|&at| self.rows[at].leads).nth(group).unwrap_or(self.len);
        };
        self.children[..index].iter().map(|child| child.len).sum::<usize>() + self.children[index].group_start(within)
    }

    /// How many rows sort before these bytes.
    pub fn position_of(&self, bytes: &[u8]) -> usize {
        let starts_before = self.children.partition_point(|child| *child.leaf(0).0[0].bytes < *bytes);
        match self.children[..starts_before].split_last() {
            Some((last, earlier)) => earlier.iter().map(|child| child.len).sum::<usize>() + last.position_of(bytes),
            None => self.rows.partition_point(|row| *row.bytes < *bytes),
        }
    }
}

fn count_leaders(rows: &[Held]) -> usize {
    rows.iter().filter(|row| row.leads).count()
}

fn chunks<T>(mut items: impl Iterator<Item = T>) -> impl Iterator<Item = Vec<T>> {
    std::iter::from_fn(move || Some(items.by_ref().take(WIDTH).collect::<Vec<_>>()).filter(|chunk| !chunk.is_empty()))
}
