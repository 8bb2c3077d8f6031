//! Aggregates over windows that overlap.
//!
//! A *pane* is the rows that are in just the same windows. It is aggregated as its rows come, and is then looked
//! at twice: it enters a running aggregate at its first window, and leaves after its last.
//!
//! A pane has a *part* for each group. Some calls' states cannot be merged, such as those with `DISTINCT`. The columns
//! that they read divide the parts further, and they take each part as one row with a weight.

use tidewatch_plan::{Aggregate, Grouping, Plan};
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Column, Layout, Result, Row, Type, Value};

use super::agenda::Agenda;
use super::saved::{Reader, put_count};
use super::{Given, Operator, times};
use crate::changes::{Changes, Output, Stamp};
use crate::operators::accumulators::{can_merge, gather, minds_queue};
use crate::operators::groups::Groups;
use crate::operators::stored::{Stored, seal, unseal};

pub(crate) struct Hops {
    first: usize,
    last: usize,
    slide: i64,
    /// Their key is the group's, then the columns that unmerged calls read, then the pane's first and last windows.
    parts: Groups,
    /// Of that key, without its last two columns.
    part_types: Vec<Type>,
    /// The parts of the panes that have yet to enter, by their first and their last windows.
    waiting: Agenda<(i64, i64)>,
    /// Those of the panes that have entered, by their last window.
    entered: Agenda<i64>,
    /// The aggregate of the panes that have entered.
    window: Groups,
    /// Its groups, oldest first.
    live: Vec<u32>,
    /// For each call, whether it is merged.
    merged: Vec<bool>,
    /// Whether any call relies on panes leaving in the order in which they entered.
    minds_queue: bool,
    /// The start of the window that comes next, if any pane has entered.
    next: i64,
    passed: i64,
}

impl Hops {
    /// The slide is positive.
    pub fn new(input: &Plan, output: &Plan, grouping: &Grouping, first: usize, last: usize, slide: i64) -> Self {
        let (mut columns, mut aggregates) = (Vec::from_iter(0..grouping.group), grouping.aggregates.clone());
        let summarized: Vec<Aggregate> = aggregates.iter().filter(|call| can_merge(call)).cloned().collect();
        let merged = aggregates.iter().map(can_merge).collect();
        let weighted = aggregates.iter_mut().filter(|call| !can_merge(call));
        weighted.flat_map(Aggregate::exprs_mut).for_each(|expr| gather(expr, &mut columns));
        Self {
            first,
            last,
            slide,
            part_types: columns.iter().map(|&column| input.types[column]).collect(),
            parts: Groups::written_alike([columns, vec![input.types.len(), last]].concat(), &summarized),
            waiting: Agenda::default(),
            entered: Agenda::default(),
            window: Groups::queued(&output.types, &Grouping { group: grouping.group, aggregates }),
            live: Vec::new(),
            merged,
            minds_queue: grouping.aggregates.iter().any(minds_queue),
            next: i64::MIN,
            passed: i64::MIN,
        }
    }

    /// Adds a column for the first of each row's windows that has not been given, and drops the row if there is none.
    fn still_counted(&self, batch: &Batch) -> Batch {
        let (firsts, lasts) = (times(batch, self.first), times(batch, self.last));
        if firsts.iter().zip(lasts).all(|(first, &last)| (self.passed..=last).contains(first)) {
            return batch.clone().beside(batch.select(&[self.first]));
        }
        let first_open = |row: usize| {
            let first = firsts[row];
            let missed = self.passed.max(first).abs_diff(first).checked_next_multiple_of(self.slide as u64)?;
            let first = first.checked_add_unsigned(missed).filter(|&first| first <= lasts[row])?;
            Some((row as u32, Value::Int(first)))
        };
        let (rows, firsts): (Vec<_>, Vec<_>) = (0..batch.rows).filter_map(first_open).unzip();
        let mut counted = batch.take(rows);
        counted.columns.push(Column::from_values(Layout::Int, firsts));
        counted
    }

    /// The start of the next window that has any rows.
    fn next_start(&self) -> Option<i64> {
        self.entered.first().map(|_| self.next).or_else(|| Some(self.waiting.first()?.0))
    }

    fn give_window(&mut self, start: i64, out: &mut Output) {
        let mut is_queued = true;
        while let Some(((_, last), parts)) = self.waiting.pop_if(|(first, _)| first <= start) {
            is_queued &= self.entered.last() <= Some(last);
            parts.iter().for_each(|&part| self.parts.close(part));
            parts.chunks(BATCH_ROWS).for_each(|parts| self.apply(parts, 1));
            self.entered.extend(last, &parts);
        }
        if self.minds_queue && !is_queued {
            self.enter_again();
        }
        let packed_start = Row::from_iter([Value::Int(start)]);
        self.live.iter().for_each(|&slot| self.window.give(slot, &packed_start, out));

        let next = start.checked_add(self.slide);
        while let Some((_, parts)) = self.entered.pop_if(|last| next.is_none_or(|next| last < next)) {
            parts.chunks(BATCH_ROWS).for_each(|parts| self.apply(parts, -1));
            parts.into_iter().for_each(|part| self.parts.release(part));
        }
        self.next = next.unwrap_or(i64::MAX);
        self.live.retain(|&slot| {
            let is_live = self.window.rows(slot) > 0;
            if !is_live {
                self.window.release(slot);
            }
            is_live
        });
    }

    /// A pane of late rows leaves before some that entered earlier. So all enter afresh, in the order in which they leave.
    fn enter_again(&mut self) {
        self.live.drain(..).for_each(|slot| self.window.release(slot));
        let parts: Vec<_> = self.entered.slots_mut().map(|part| *part).collect();
        parts.chunks(BATCH_ROWS).for_each(|parts| self.apply(parts, 1));
    }

    /// Adds some parts to the window, or takes them away if `sign` is -1.
    fn apply(&mut self, parts: &[u32], sign: i64) {
        let mut keys = BatchBuilder::new(self.part_types.iter().copied(), parts.len());
        parts.iter().for_each(|&part| keys.push_packed(self.parts.key(part)));
        let stamps = parts.iter().map(|&part| Stamp::ONCE.times(sign * self.parts.rows(part))).collect();
        let changes = Changes { batch: keys.finish(), stamps };
        let slots = self.window.find(&changes.batch, 0..parts.len(), |slot, _| self.live.push(slot));
        self.window.count(&changes, 0, &slots);
        let mut summaries = self.parts.accumulators.iter();
        for (accumulator, merged) in self.window.accumulators.iter_mut().zip(&self.merged) {
            match merged.then(|| summaries.next()).flatten() {
                Some(summaries) => accumulator.merge(&slots, &**summaries, parts, sign),
                None => accumulator.add(&changes.batch, 0, &slots, &changes.stamps),
            }
        }
    }

    fn restore_from(&mut self, saved: &mut Reader<'_>) -> Result<()> {
        (self.next, self.passed) = Stored::load(saved)?;
        self.waiting = Agenda::load(saved, |saved| self.parts.restore(saved))?;
        self.entered = Agenda::load(saved, |saved| self.parts.restore(saved))?;
        self.live = (0..saved.count()?).map(|_| self.window.restore(saved)).collect::<Result<_>>()?;
        Ok(())
    }
}

impl Operator for Hops {
    fn add(&mut self, _: usize, rows: &[Batch], _: &mut Given) {
        let rows = Vec::from_iter(rows.iter().map(|batch| self.still_counted(batch)));
        self.parts.append(&rows, |part, batch, row| {
            self.waiting.push((times(batch, batch.columns.len() - 1)[row], times(batch, self.last)[row]), part);
        });
    }

    fn pass(&mut self, _: usize, passed: i64, out: &mut Given) {
        self.passed = passed;
        while let Some(start) = self.next_start().filter(|&start| start < passed) {
            self.give_window(start, &mut out.rows);
        }
        self.parts.compact(self.waiting.slots_mut().chain(self.entered.slots_mut()));
        self.window.compact(self.live.iter_mut());
        self.live.shrink_to(4 * self.live.len());
    }

    fn due(&self, _: usize) -> Option<i64> {
        self.next_start()?.checked_add(1)
    }

    fn save(&mut self, out: &mut Vec<u8>) {
        seal(out, |out| {
            (self.next, self.passed).save(out);
            self.waiting.save(out, |part, out| self.parts.save(part, out));
            self.entered.save(out, |part, out| self.parts.save(part, out));
            put_count(self.live.len(), out);
            self.live.iter().for_each(|&slot| self.window.save(slot, out));
        });
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        unseal(saved, |saved| self.restore_from(saved))
    }

    fn size(&self) -> usize {
        self.parts.size() + self.waiting.size() + self.entered.size() + self.window.size() + size_of_val(&self.live[..])
    }
}
