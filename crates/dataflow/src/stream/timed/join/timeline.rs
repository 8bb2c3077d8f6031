//! The held rows of one key, in order of time and then as they came.
//!
//! It is a B-tree whose nodes know their least and greatest deadlines, so that one search finds both a row's partners
//! and the rows to let go, however the deadlines lie. Most keys have one leaf, and one short row needs no allocation.

use std::cell::Cell;
use std::ops::ControlFlow;

use smallvec::SmallVec;

const LEAF_ROWS: usize = 64;
const BRANCHES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Life {
    pub time: i64,
    pub deadline: i64,
}

/// The rows with a time up to `until`, and a deadline from the first of `deadlines` up to the second.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub until: i64,
    pub deadlines: [i64; 2],
}

impl Region {
    pub const ALL: Self = Self { until: i64::MAX, deadlines: [i64::MIN, i64::MAX] };

    #[inline]
    fn has(&self, life: Life) -> bool {
        life.time <= self.until && self.deadlines[0] <= life.deadline && life.deadline <= self.deadlines[1]
    }

    #[inline]
    fn meets(&self, rows: &Timeline) -> bool {
        rows.first <= self.until && self.deadlines[0] <= rows.deadlines[1] && rows.deadlines[0] <= self.deadlines[1]
    }
}

pub(super) struct Held {
    pub life: Life,
    /// Whether it has had a partner.
    pub matched: Cell<bool>,
    /// Where its kept columns are, in its leaf's bytes.
    start: usize,
    length: u32,
}

impl Held {
    #[inline]
    fn packed<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.start..self.start + self.length as usize]
    }
}

pub(super) struct Timeline {
    /// The least time.
    first: i64,
    /// The least and the greatest.
    deadlines: [i64; 2],
    node: Node,
}

enum Node {
    Leaf(Leaf),
    /// None is empty.
    Branches(Vec<Timeline>),
}

#[derive(Default)]
struct Leaf {
    rows: SmallVec<[Held; 1]>,
    /// May have gaps, where rows have gone.
    bytes: SmallVec<[u8; 16]>,
}

impl Leaf {
    #[inline]
    fn insert(&mut self, at: usize, life: Life, matched: bool, packed: &[u8]) {
        let row = Held { life, matched: Cell::new(matched), start: self.bytes.len(), length: packed.len() as u32 };
        self.rows.insert(at, row);
        self.bytes.extend_from_slice(packed);
    }

    /// Has just the room that these rows need.
    fn of(rows: &[Held], bytes: &[u8]) -> Self {
        let mut leaf = Self::with_capacity(rows.len(), length(rows));
        rows.iter().enumerate().for_each(|(at, row)| leaf.insert(at, row.life, row.matched.get(), row.packed(bytes)));
        leaf
    }

    fn with_capacity(rows: usize, bytes: usize) -> Self {
        Self { rows: SmallVec::with_capacity(rows), bytes: SmallVec::with_capacity(bytes) }
    }

    /// Returns the upper part, if it had to be split.
    #[inline]
    fn add(&mut self, life: Life, matched: bool, packed: &[u8]) -> Option<Self> {
        let is_last = self.rows.last().is_none_or(|last| last.life.time <= life.time);
        if is_last && self.rows.len() == LEAF_ROWS {
            // Rows that come in order fill each leaf before they start the next.
            self.bytes.shrink_to_fit();
            let mut next = Self::default();
            next.insert(0, life, matched, packed);
            return Some(next);
        }
        let at = if is_last { self.rows.len() } else { self.rows.partition_point(|row| row.life.time <= life.time) };
        if self.rows.len() == self.rows.capacity() && self.rows.len() < LEAF_ROWS / 2 {
            // Growing fourfold saves half of the moves.
            self.bytes.reserve(packed.len() * self.rows.len() * 3);
            self.rows.reserve(self.rows.len() * 3);
        }
        self.insert(at, life, matched, packed);
        (self.rows.len() > LEAF_ROWS).then(|| {
            let (lower, upper) = self.rows.split_at(LEAF_ROWS / 2);
            let upper = Self::of(upper, &self.bytes);
            *self = Self::of(lower, &self.bytes);
            upper
        })
    }

    fn remove(&mut self, region: &Region, take: &mut impl FnMut(&Held, &[u8]) -> bool) {
        self.rows.retain(|row| !(region.has(row.life) && take(row, row.packed(&self.bytes))));
        if self.rows.len() * 4 < self.rows.capacity() || length(&self.rows) * 2 < self.bytes.len() {
            *self = Self::of(&self.rows, &self.bytes);
        }
    }
}

fn length(rows: &[Held]) -> usize {
    rows.iter().map(|row| row.length as usize).sum()
}

impl Default for Timeline {
    fn default() -> Self {
        Self::of(Node::Leaf(Leaf::default()))
    }
}

impl Timeline {
    fn of(node: Node) -> Self {
        let mut timeline = Self { first: 0, deadlines: [0; 2], node };
        timeline.measure();
        timeline
    }

    fn measure(&mut self) {
        let widen = |(first, [least, greatest]): (i64, [i64; 2]), (time, [low, high]): (i64, [i64; 2])| {
            (first.min(time), [least.min(low), greatest.max(high)])
        };
        let empty = (i64::MAX, [i64::MAX, i64::MIN]);
        (self.first, self.deadlines) = match &self.node {
            Node::Leaf(leaf) => leaf.rows.iter().map(|row| (row.life.time, [row.life.deadline; 2])).fold(empty, widen),
            Node::Branches(branches) => branches.iter().map(|rows| (rows.first, rows.deadlines)).fold(empty, widen),
        };
    }

    /// None if it is empty.
    #[inline]
    pub fn least_deadline(&self) -> Option<i64> {
        (self.deadlines[0] <= self.deadlines[1]).then_some(self.deadlines[0])
    }

    #[inline]
    pub fn insert(&mut self, life: Life, matched: bool, packed: &[u8]) {
        if let Some(upper) = self.add(life, matched, packed) {
            *self = Self::of(Node::Branches(vec![std::mem::take(self), upper]));
        }
    }

    /// Returns the upper part, if it had to be split.
    fn add(&mut self, life: Life, matched: bool, packed: &[u8]) -> Option<Self> {
        self.first = self.first.min(life.time);
        self.deadlines = [self.deadlines[0].min(life.deadline), self.deadlines[1].max(life.deadline)];
        let upper = match &mut self.node {
            Node::Leaf(leaf) => Node::Leaf(leaf.add(life, matched, packed)?),
            Node::Branches(branches) => {
                let at = branches.iter().rposition(|rows| rows.first <= life.time).unwrap_or(0);
                let upper = branches[at].add(life, matched, packed)?;
                branches.insert(at + 1, upper);
                if branches.len() < BRANCHES {
                    return None;
                }
                Node::Branches(branches.split_off(BRANCHES / 2))
            }
        };
        self.measure();
        Some(Self::of(upper))
    }

    /// Shows `visit` the rows of a region, each with its packed columns, until it breaks.
    pub fn visit<'a>(
        &'a self,
        region: &Region,
        visit: &mut impl FnMut(&'a Held, &'a [u8]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        match &self.node {
            Node::Leaf(Leaf { rows, bytes }) => {
                rows.iter().filter(|row| region.has(row.life)).try_for_each(|row| visit(row, row.packed(bytes)))
            }
            Node::Branches(branches) => {
                branches.iter().filter(|rows| region.meets(rows)).try_for_each(|rows| rows.visit(region, visit))
            }
        }
    }

    pub fn for_each(&self, region: &Region, mut each: impl FnMut(&Held, &[u8])) {
        _ = self.visit(region, &mut |row, packed| {
            each(row, packed);
            ControlFlow::Continue(())
        });
    }

    /// Removes those rows of a region that `take` says yes to.
    pub fn remove(&mut self, region: &Region, take: &mut impl FnMut(&Held, &[u8]) -> bool) {
        match &mut self.node {
            Node::Leaf(leaf) => leaf.remove(region, take),
            Node::Branches(branches) => {
                branches.iter_mut().filter(|rows| region.meets(rows)).for_each(|rows| rows.remove(region, take));
                branches.retain(|rows| rows.least_deadline().is_some());
                if branches.len() <= 1 {
                    *self = branches.pop().unwrap_or_default();
                }
            }
        }
        self.measure();
    }
}
