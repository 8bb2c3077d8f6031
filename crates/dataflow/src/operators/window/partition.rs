//! Applies a commit to one partition, and emits the rows whose results it changes.

use std::cell::RefCell;
use std::iter;

use tidewatch_plan::WindowFunction;
use tidewatch_types::{Error, Key, SqlState, row};

use super::cursor::Cursor;
use super::function::{Call, Evaluator};
use super::reach::{Counts, Edit, Reach};
use super::sliding::Sliding;
use super::tree::{Held, Shown, Tree, WIDTH};
use crate::changes::{Output, Stamp};

/// Copies of a row that are added or removed. The fields are those of a [`Held`].
#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub bytes: &'a [u8],
    pub order_end: u32,
    pub split: u32,
    pub weight: i64,
}

pub(super) struct Emitter<'a> {
    out: &'a mut Output,
    commit: u64,
    /// The bytes of the long results that the commit has made.
    made: usize,
    /// How many more bytes the results of the partition in hand take than they did.
    growth: isize,
}

/// An aggregate that lists its frame makes results whose total size is the square of the partition's.
const LONG_RESULT: usize = 256;
const MAX_LONG_RESULTS: usize = 1 << 30;

impl<'a> Emitter<'a> {
    pub fn new(out: &'a mut Output, commit: u64) -> Self {
        Self { out, commit, made: 0, growth: 0 }
    }

    /// Puts something else in a row's place in the output.
    #[inline]
    fn show(&mut self, row: &Held, shown: Shown) {
        let before = row.shown.replace(shown);
        let after = row.shown.borrow();
        if before != *after {
            self.growth += after.allocated() as isize - before.allocated() as isize;
            for (shown, weight) in [(&before, -1), (&*after, 1)] {
                let stamp = Stamp { commit: self.commit, weight };
                match shown {
                    Shown::Nothing => {}
                    Shown::Results(results) => {
                        self.out.push(row::cells(row.packed()).chain(row::cells(results)), stamp)
                    }
                    Shown::Failure(error) => self.out.fail(row.packed(), error.clone(), stamp),
                }
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Partition {
    tree: Tree,
    /// The rows before this position are in the output, but for those that the commit in hand has added.
    shown: usize,
    /// For each call.
    counts: Box<[Counts]>,
    /// For each call, unless the partition is small. With these, rows that are appended continue from those before.
    slidings: Vec<Sliding>,
    /// What its rows and their results have allocated.
    bytes: usize,
}

impl Partition {
    pub fn is_empty(&self) -> bool {
        self.tree.len == 0
    }

    pub fn row_size(bytes: u32) -> usize {
        bytes as usize + size_of::<Held>()
    }

    pub fn size(&self) -> usize {
        self.bytes + self.tree.len * size_of::<Held>()
    }

    /// `changes` are in order, and no two are of the same row.
    pub fn apply<'c>(
        &mut self,
        changes: impl Iterator<Item = Change<'c>>,
        calls: &[Call],
        cutoff: Option<(usize, usize)>,
        out: &mut Emitter<'_>,
    ) {
        let copies = changes.flat_map(|change| iter::repeat_n(change, change.weight.unsigned_abs() as usize));
        let mut edits = Vec::new();
        if self.is_empty() {
            self.load(copies, calls);
        } else {
            copies.for_each(|change| edits.push(self.edit(change, edits.last(), calls, out)));
            self.slidings.iter_mut().for_each(|sliding| sliding.keep_before(edits[0].position));
        }
        if !self.is_empty() {
            let limit = cutoff.map_or(self.tree.len, |(call, bound)| self.ranked_within(&calls[call], bound));
            self.revise(&edits, calls, limit, out);
            let mut rows = Cursor::new(&self.tree);
            (limit..self.shown).for_each(|position| out.show(rows.get(position), Shown::Nothing));
            self.shown = limit;
        }
        self.bytes = self.bytes.wrapping_add_signed(std::mem::take(&mut out.growth));
    }

    fn hold(&mut self, change: Change<'_>, leads: bool, calls: &[Call]) -> Held {
        let Change { bytes, order_end, split, .. } = change;
        let row = Held { bytes: bytes.into(), order_end, split, leads, shown: RefCell::new(Shown::Nothing) };
        self.counts.iter_mut().zip(calls).for_each(|(counts, call)| counts.note(call, &row));
        self.bytes += bytes.len();
        row
    }

    fn load<'c>(&mut self, copies: impl Iterator<Item = Change<'c>>, calls: &[Call]) {
        self.counts = vec![Counts::default(); calls.len()].into();
        let mut previous = None;
        self.tree = Tree::from_rows(copies.map(|change| {
            let order = &change.bytes[..change.order_end as usize];
            self.hold(change, previous.replace(order) != Some(order), calls)
        }));
    }

    /// Adds or removes one copy. Copies are added one after another, so that the edits stay in order.
    fn edit<'c>(
        &mut self,
        change: Change<'c>,
        last: Option<&Edit<'_>>,
        calls: &[Call],
        out: &mut Emitter<'_>,
    ) -> Edit<'c> {
        let (added, packed) = (change.weight > 0, &change.bytes[change.split as usize..]);
        let position =
            self.tree.position_of(change.bytes).max(last.map_or(0, |last| last.position + usize::from(last.added)));
        if added {
            let row = self.hold(change, false, calls);
            self.tree.edit(position, |rows, at| rows.insert(at, row));
            self.shown += usize::from(position < self.shown);
            self.mark_leader(position + 1);
        } else {
            out.show(&self.tree.edit(position, Vec::remove), Shown::Nothing);
            self.shown -= usize::from(position < self.shown);
            self.bytes -= change.bytes.len();
        }
        self.mark_leader(position);
        Edit { position, added, packed }
    }

    fn mark_leader(&mut self, position: usize) {
        if position < self.tree.len {
            let mut rows = Cursor::new(&self.tree);
            let row = rows.get(position);
            let leads = position == 0 || rows.get(position - 1).order() != row.order();
            if leads != row.leads {
                self.tree.edit(position, |rows, at| rows[at].leads = leads);
            }
        }
    }

    /// How many rows a ranking puts no higher than the value of column `bound`.
    fn ranked_within(&self, ranking: &Call, bound: usize) -> usize {
        let mut rows = Cursor::new(&self.tree);
        let bound = rows.get(0).get(bound).as_int().unwrap_or(0).clamp(0, self.tree.len as i64) as usize;
        match ranking.spec.function {
            WindowFunction::Rank if bound > 0 => rows.peers(bound - 1).end,
            WindowFunction::DenseRank => self.tree.group_start(bound),
            _ => bound,
        }
    }

    /// Computes the results before `limit` that are new or may have changed.
    fn revise(&mut self, edits: &[Edit<'_>], calls: &[Call], limit: usize, out: &mut Emitter<'_>) {
        let mut slidings = std::mem::take(&mut self.slidings).into_iter();
        let mut walks: Vec<_> = calls
            .iter()
            .zip(&self.counts)
            .map(|(call, &counts)| {
                let mut evaluator = Evaluator::new(call, &self.tree, slidings.next().unwrap_or_default());
                let mut reach = (self.shown > 0).then(|| Reach::new(&evaluator, edits, counts));
                let next = reach.as_mut().map_or(usize::MAX, |reach| reach.next_from(&mut evaluator, 0));
                Walk { evaluator, reach, next }
            })
            .collect();
        let mut added = edits.iter().filter(|edit| edit.added).map(|edit| edit.position).peekable();
        let (mut rows, mut results, mut from) = (Cursor::new(&self.tree), Vec::new(), 0);
        loop {
            let changed = walks.iter().map(|walk| walk.next).chain(added.peek().copied());
            let position = changed.fold(self.shown.max(from), usize::min);
            if position >= limit {
                break;
            }
            let row = rows.get(position);
            if out.made <= MAX_LONG_RESULTS {
                out.show(row, compute(&mut walks, row, position, &mut results));
                out.made += if results.len() > LONG_RESULT { results.len() } else { 0 };
            } else {
                out.show(row, Shown::Failure(too_large()));
                walks.iter_mut().for_each(|walk| walk.next = walk.next.max(position + 1));
            }
            added.next_if_eq(&position);
            from = position + 1;
        }
        if self.tree.len > WIDTH && calls.iter().any(|call| call.aggregate.is_some()) {
            self.slidings = walks.into_iter().map(|walk| walk.evaluator.sliding).collect();
        }
    }
}

fn too_large() -> Error {
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "results of window functions are too large")
        .with_detail(format!("Those of over {LONG_RESULT} bytes may take {} MB in all.", MAX_LONG_RESULTS >> 20))
}

/// One call's progress through a partition.
struct Walk<'a> {
    evaluator: Evaluator<'a>,
    /// None if no row has a result yet.
    reach: Option<Reach<'a>>,
    /// The next row whose result may have changed.
    next: usize,
}

/// A row's results, with those that cannot have changed taken from before. Moves each walk past the row.
fn compute(walks: &mut [Walk<'_>], row: &Held, position: usize, results: &mut Vec<u8>) -> Shown {
    let shown = row.shown.borrow();
    let mut before = row::cells(if let Shown::Results(results) = &*shown { results } else { &[] });
    let mut failure = None;
    results.clear();
    for (index, Walk { evaluator, reach, next }) in walks.iter_mut().enumerate() {
        let (start, before) = (results.len(), before.next().map(row::Cell::packed));
        match before {
            Some(unchanged) if *next > position => results.extend_from_slice(unchanged),
            _ => failure = failure.or(evaluator.pack(position, results).err()),
        }
        if let Some(reach) = reach.as_mut().filter(|_| *next == position) {
            *next = match before.filter(|before| **before == results[start..]) {
                Some(unchanged) => reach.next_after(evaluator, position, unchanged, index),
                None => reach.next_from(evaluator, position + 1),
            };
        }
    }
    failure.map_or_else(|| Shown::Results(Key::new(results)), Shown::Failure)
}
