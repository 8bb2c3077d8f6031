//! The commits since the last block, as a list that snapshots share.

use std::sync::Arc;

use super::block::{Block, Moment, Summary};
use super::run::{self, Run, size_of_rows};

/// A batch of a row or two is mostly overhead, so each time that this many small ones have come they are merged.
const MERGED_AT_ONCE: usize = 64;
const SMALL_BYTES: usize = 4 << 10;

#[derive(Clone)]
pub(super) struct Tail {
    pub summary: Summary,
    runs: Runs,
    /// How many of the last runs are small, and not yet merged.
    loose: usize,
    /// The commit before the last.
    earlier: Moment,
}

impl Tail {
    pub fn new(summary: Summary) -> Self {
        Self { summary, runs: Runs::default(), loose: 0, earlier: summary.before }
    }

    pub fn push(&mut self, run: Run, rowtime: usize) {
        let summary = &mut self.summary;
        for mark in &run.marks {
            if mark.moment.commit != summary.last.commit {
                self.earlier = summary.last;
            }
            if summary.marks == 0 {
                summary.before = self.earlier;
            }
            if mark.rows > 0 {
                summary.last_with_rows = mark.moment;
            }
            summary.last = mark.moment;
            summary.marks += 1;
        }
        let widen = |(least, greatest): (i64, i64), &time: &i64| (least.min(time), greatest.max(time));
        (summary.least, summary.greatest) = run.times(rowtime).iter().fold((summary.least, summary.greatest), widen);
        let bytes = size_of_rows(&run.batch);
        summary.rows += run.batch.rows;
        summary.bytes += bytes;
        self.runs.push(run);
        self.loose = if bytes < SMALL_BYTES { self.loose + 1 } else { 0 };
        if self.loose == MERGED_AT_ONCE {
            self.runs = self.runs.with_last_merged(std::mem::take(&mut self.loose));
        }
    }

    /// All but its first `marks`, if there are more.
    pub fn after(&self, marks: usize) -> Option<Run> {
        let wanted = self.summary.marks - marks;
        let (mut runs, mut found) = (Vec::new(), 0);
        for Link { run, .. } in self.runs.links() {
            if found >= wanted {
                break;
            }
            found += run.marks.len();
            runs.push(run);
        }
        let first = runs.pop()?;
        let (skipped, kept) = first.marks.split_at(found - wanted);
        let rows = skipped.iter().map(|mark| mark.rows).sum()..first.batch.rows;
        let first = Run { marks: kept.into(), batch: run::slice(&first.batch, rows) };
        Some(Run::concat(&Vec::from_iter([&first].into_iter().chain(runs.into_iter().rev()))))
    }

    pub fn to_block(&self) -> Block {
        Block::held(self.summary, self.runs.clone())
    }

    /// Like [`to_block`](Self::to_block), for a block that is to be kept.
    pub fn to_merged_block(&self) -> Block {
        Block::held(self.summary, self.runs.with_last_merged(self.loose))
    }

    pub fn begin_next(&mut self) {
        let next = Summary::empty(self.summary.number + 1, self.summary.end_row(), self.summary.last);
        *self = Self { earlier: self.earlier, ..Self::new(next) };
    }
}

/// Linked from the last to the first, so that adding one copies nothing.
#[derive(Clone, Default)]
pub(super) struct Runs(Option<Arc<Link>>);

struct Link {
    run: Run,
    before: Runs,
}

impl Runs {
    fn push(&mut self, run: Run) {
        self.0 = Some(Arc::new(Link { run, before: std::mem::take(self) }));
    }

    fn links(&self) -> impl Iterator<Item = &Link> {
        std::iter::successors(self.0.as_deref(), |link| link.before.0.as_deref())
    }

    /// The last `count`, or all if there are fewer, in order.
    pub fn last(&self, count: usize) -> Vec<&Run> {
        let mut runs: Vec<_> = self.links().take(count).map(|link| &link.run).collect();
        runs.reverse();
        runs
    }

    fn with_last_merged(&self, count: usize) -> Self {
        let Some(first) = self.links().take(count).skip(1).last() else { return self.clone() };
        let mut runs = first.before.clone();
        runs.push(Run::concat(&self.last(count)));
        runs
    }
}

impl Drop for Runs {
    /// A loop, for a long list would otherwise be freed by a recursion as deep.
    fn drop(&mut self) {
        while let Some(mut link) = self.0.take().and_then(Arc::into_inner) {
            self.0 = link.before.0.take();
        }
    }
}
