//! The pairs that a batch of new rows makes with held ones. They are filtered and given a batch at a time.

use std::cell::Cell;
use std::ops::ControlFlow;

use tidewatch_plan::{JoinKind, Plan};
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Expr, Result};

use super::Join;
use super::timeline::{Region, Timeline};
use crate::changes::{Changes, Output, Stamp};

/// A semi-join wants only one partner, so it stops to filter after this many candidates, and after each doubling.
const FIRST_CANDIDATES: usize = 32;

pub(super) struct Pairs<'a> {
    join: &'a Join,
    /// The input of the new rows.
    port: usize,
    new: &'a Batch,
    /// Whether each new row has had a partner.
    matched: &'a [Cell<bool>],
    waiting: Vec<Pair<'a>>,
    out: &'a mut Output,
}

struct Pair<'a> {
    new: u32,
    held: &'a [u8],
    /// The flag of whichever is the left row.
    matched: &'a Cell<bool>,
}

impl<'a> Pairs<'a> {
    pub fn new(join: &'a Join, port: usize, new: &'a Batch, matched: &'a [Cell<bool>], out: &'a mut Output) -> Self {
        Self { join, port, new, matched, waiting: Vec::new(), out }
    }

    /// Pairs a new row with the held rows in a region, and says how many of those it looked at.
    #[inline]
    pub fn probe(&mut self, row: usize, held: &'a Timeline, region: &Region) -> usize {
        let (spec, own, mut seen) = (&self.join.spec, &self.matched[row], 0_usize);
        let wants_one = spec.kind == JoinKind::Semi && self.port == 0;
        _ = held.visit(region, &mut |partner, packed| {
            let matched = if self.port == 0 { own } else { &partner.matched };
            self.waiting.push(Pair { new: row as u32, held: packed, matched });
            seen += 1;
            if self.waiting.len() == BATCH_ROWS || wants_one && seen >= FIRST_CANDIDATES && seen.is_power_of_two() {
                self.give();
            }
            let is_done = wants_one && (spec.filters.is_empty() || own.get());
            if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        seen
    }

    /// Gives what the waiting pairs come to.
    pub fn give(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        let (spec, mut pairs) = (&self.join.spec, self.batch());
        if spec.kind != JoinKind::Inner {
            let given = self.judge(&pairs);
            if spec.kind == JoinKind::Semi {
                pairs.columns.truncate(spec.keep[0].len());
            }
            if given.len() < pairs.rows {
                pairs = pairs.take(given);
            }
        }
        self.out.give(Changes::all(pairs, Stamp::ONCE));
        self.waiting.clear();
    }

    fn batch(&self) -> Batch {
        let mut held = BatchBuilder::new(self.join.sides[1 - self.port].types.iter().copied(), self.waiting.len());
        self.waiting.iter().for_each(|pair| held.push_packed(pair.held));
        let rows = self.waiting.iter().map(|pair| pair.new).collect();
        let new = self.new.select(&self.join.spec.keep[self.port]).take(rows);
        if self.port == 0 { new.beside(held.finish()) } else { held.finish().beside(new) }
    }

    /// Marks the left rows that have found a partner, and says which pairs give a row.
    fn judge(&mut self, pairs: &Batch) -> Vec<u32> {
        let mut given = Vec::new();
        for ((at, pair), verdict) in (0..).zip(&self.waiting).zip(self.verdicts(pairs)) {
            match verdict {
                _ if self.join.spec.kind == JoinKind::Semi && pair.matched.get() => {}
                Ok(true) => {
                    pair.matched.set(true);
                    given.push(at);
                }
                Ok(false) => {}
                Err(error) => self.out.fail(&[], error, Stamp::ONCE),
            }
        }
        given
    }

    /// Whether each pair passes the filters.
    fn verdicts(&self, pairs: &Batch) -> Vec<Result<bool>> {
        let Join { spec, context, .. } = self.join;
        let mut verdicts = vec![Ok(spec.filters.is_empty()); pairs.rows];
        if spec.filters.is_empty() {
            return verdicts;
        }
        // In place of a commit, each stamp has the number of its pair.
        let stamps = (0..pairs.rows as u64).map(|commit| Stamp { commit, weight: 1 }).collect();
        let mut passed = Output::new(&Plan::input(Vec::new()));
        passed.isolate(Changes { batch: pairs.clone(), stamps }, &|pairs| {
            Ok(vec![pairs.select(&[]).take(Expr::select_all(&spec.filters, &pairs.batch, context)?)])
        });
        for stamp in passed.take().iter().flat_map(|passed| &passed.stamps) {
            verdicts[stamp.commit as usize] = Ok(true);
        }
        passed.failures.into_iter().for_each(|failure| verdicts[failure.stamp.commit as usize] = Err(failure.error));
        verdicts
    }
}
