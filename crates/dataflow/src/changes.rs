//! What flows between operators: rows with a commit and a weight, and the errors of rows that could not be computed.

use std::ops::Range;

use tidewatch_plan::Plan;
use tidewatch_types::budget::{self, Held};
use tidewatch_types::row::Cell;
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Error, Result, row};

use crate::bag::{Bag, Entry};

/// What a row takes besides its values: its stamp, and its place in whatever sorts or files it.
const ROW_BYTES: usize = 48;

/// About how many bytes it takes to hold a batch and work on it.
#[inline]
pub(crate) fn cost(batch: &Batch) -> usize {
    batch.size() + batch.rows * ROW_BYTES
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub commit: u64,
    pub weight: i64,
}

impl Stamp {
    /// Of every row that a plan run once starts from.
    pub const ONCE: Self = Self { commit: 0, weight: 1 };

    pub fn times(self, weight: i64) -> Self {
        Self { weight: self.weight.saturating_mul(weight), ..self }
    }
}

/// A batch, and a stamp for each of its rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Changes {
    pub batch: Batch,
    pub stamps: Vec<Stamp>,
}

impl Changes {
    pub fn all(batch: Batch, stamp: Stamp) -> Self {
        Self { stamps: vec![stamp; batch.rows], batch }
    }

    pub fn rows(&self) -> usize {
        self.batch.rows
    }

    pub fn cost(&self) -> usize {
        cost(&self.batch)
    }

    pub fn take(&self, rows: Vec<u32>) -> Self {
        Self { stamps: rows.iter().map(|&row| self.stamps[row as usize]).collect(), batch: self.batch.take(rows) }
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self { batch: self.batch.slice(rows.start, rows.len()), stamps: self.stamps[rows].to_vec() }
    }

    /// Has only these columns.
    pub fn select(&self, columns: &[usize]) -> Self {
        Self { batch: self.batch.select(columns), stamps: self.stamps.clone() }
    }

    pub fn pack(&self, row: usize, columns: &[usize], out: &mut Vec<u8>) {
        columns.iter().for_each(|&column| self.batch.columns[column].pack(row, out));
    }

    fn sort_by_commit(&mut self) {
        if !self.stamps.is_sorted_by_key(|stamp| stamp.commit) {
            let mut rows: Vec<_> = (0..self.rows() as u32).collect();
            rows.sort_by_key(|&row| self.stamps[row as usize].commit);
            *self = self.take(rows);
        }
    }
}

/// Consecutive rows of one input that belong to one commit.
pub(crate) struct Run<'a> {
    pub commit: u64,
    pub port: usize,
    pub changes: &'a Changes,
    pub rows: Range<usize>,
}

impl Run<'_> {
    /// The rows of one commit's runs, in an order in which each is there by the time that it is removed.
    pub fn additions_first(runs: &[Self]) -> impl Iterator<Item = (&Self, usize)> {
        let runs = runs.iter().inspect(|run| budget::spend(run.rows.len()));
        let rows = runs.flat_map(|run| run.rows.clone().map(move |row| (run, row)));
        let is_added = |(run, row): &(&Self, usize)| run.changes.stamps[*row].weight > 0;
        rows.clone().filter(is_added).chain(rows.filter(move |row| !is_added(row)))
    }
}

/// Calls `apply` for each commit in turn, with its rows from all of an operator's inputs.
pub(crate) fn for_each_commit(mut inputs: Vec<Vec<Changes>>, mut apply: impl FnMut(u64, &[Run<'_>])) {
    inputs.iter_mut().flatten().for_each(Changes::sort_by_commit);
    let mut runs = Vec::new();
    for (port, changes) in inputs.iter().enumerate().flat_map(|(port, input)| input.iter().map(move |c| (port, c))) {
        let mut start = 0;
        for stamps in changes.stamps.chunk_by(|a, b| a.commit == b.commit) {
            runs.push(Run { commit: stamps[0].commit, port, changes, rows: start..start + stamps.len() });
            start += stamps.len();
        }
    }
    runs.sort_by_key(|run| run.commit);
    runs.chunk_by(|a, b| a.commit == b.commit).for_each(|runs| apply(runs[0].commit, runs));
}

/// The net effect of each commit's changes to the rows of `plan`.
pub(crate) fn consolidate(plan: &Plan, changes: Vec<Changes>) -> Vec<Changes> {
    if changes.iter().flat_map(|changes| &changes.stamps).all(|stamp| stamp.weight > 0) {
        return changes;
    }
    let (mut out, mut bytes) = (Output::new(plan), Vec::new());
    for_each_commit(vec![changes], |commit, runs| {
        let mut net = Bag::default();
        for (run, row) in runs.iter().flat_map(|run| run.rows.clone().map(move |row| (run, row))) {
            bytes.clear();
            run.changes.batch.pack(row, &mut bytes);
            net.add(Entry { bytes: &bytes, split: 0, weight: run.changes.stamps[row].weight });
        }
        net.iter().for_each(|entry| out.push(row::cells(entry.bytes), Stamp { commit, weight: entry.weight }));
    });
    out.take()
}

/// An error in place of a row. It is retracted when that row would have been.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    /// None if the row served all of a template's bindings.
    pub binding: Option<i64>,
    pub error: Error,
    pub stamp: Stamp,
}

/// Collects what one operator makes. That counts against the current [budget] until it is taken.
pub(crate) struct Output {
    plan: Plan,
    open: Option<(BatchBuilder, Vec<Stamp>)>,
    closed: Vec<Changes>,
    pub failures: Vec<Failure>,
    held: Held,
}

impl Output {
    pub fn new(plan: &Plan) -> Self {
        let (open, closed, failures, held) = Default::default();
        Self { plan: plan.clone(), open, closed, failures, held }
    }

    /// Columns that get no cell are NULL.
    #[inline]
    pub fn push<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>, stamp: Stamp) {
        let (builder, stamps) = self.open.get_or_insert_with(|| {
            let capacity = if self.closed.is_empty() { 16 } else { BATCH_ROWS };
            (BatchBuilder::new(self.plan.types.iter().copied(), capacity), Vec::with_capacity(capacity))
        });
        builder.push_cells(cells);
        stamps.push(stamp);
        if stamps.len() == BATCH_ROWS {
            self.close();
        }
    }

    pub fn give(&mut self, changes: Changes) {
        if changes.rows() > 0 {
            self.held.add(changes.cost());
            self.closed.push(changes);
        }
    }

    /// Counts bytes that its rows refer to.
    #[inline]
    pub fn charge(&mut self, bytes: usize) {
        self.held.add(bytes);
    }

    /// Fails the row whose first columns are packed in `row`.
    pub fn fail(&mut self, row: &[u8], error: Error, stamp: Stamp) {
        let binding = self.plan.bound.then(|| row::cell(row, 0).value().as_int()).flatten();
        self.held.add(size_of::<Failure>() + size_of_val(&*error) + error.message.len());
        self.failures.push(Failure { binding, error, stamp });
    }

    /// Gives what `compute` makes of `changes`. A kernel fails a whole batch, so one that fails is halved until the
    /// rows at fault stand alone.
    pub fn isolate(&mut self, changes: Changes, compute: &impl Fn(&Changes) -> Result<Vec<Changes>>) {
        match compute(&changes) {
            Ok(made) => made.into_iter().for_each(|made| self.give(made)),
            Err(error) if changes.rows() == 1 => self.fail(&changes.batch.row(0), error, changes.stamps[0]),
            Err(_) => {
                let middle = changes.rows() / 2;
                self.isolate(changes.slice(0..middle), compute);
                self.isolate(changes.slice(middle..changes.rows()), compute);
            }
        }
    }

    /// Whether there is at least one whole batch to take.
    pub fn is_full(&self) -> bool {
        !self.closed.is_empty()
    }

    pub fn take(&mut self) -> Vec<Changes> {
        // The last few rows are not counted, so this cannot stop the work.
        let last = self.finish();
        self.closed.extend(last);
        self.held.set(0);
        std::mem::take(&mut self.closed)
    }

    fn close(&mut self) {
        self.finish().into_iter().for_each(|changes| self.give(changes));
    }

    fn finish(&mut self) -> Option<Changes> {
        self.open.take().map(|(builder, stamps)| Changes { batch: builder.finish(), stamps })
    }
}
