//! `GROUP BY`: a row for each group that has any.
//!
//! When a commit first touches a group, the group's row is noted. When the commit ends, that row is replaced by the
//! new one if they differ.

use std::ops::Range;

use tidewatch_plan::{Grouping, Plan};
use tidewatch_types::{Error, budget, row};

use super::Stateful;
use super::groups::Groups;
use crate::changes::{Changes, Output, Stamp, for_each_commit};

pub(crate) struct Aggregator {
    groups: Groups,
    /// The groups that this commit has touched, each with its row before that.
    touched: Vec<(u32, Before)>,
    /// For each slot.
    is_touched: Vec<bool>,
    rows_before: Vec<u8>,
    scratch: Vec<u8>,
}

enum Before {
    Absent,
    /// Within `rows_before`.
    Row(Range<usize>),
    /// The row as far as it could be computed.
    Failed(Range<usize>, Error),
}

impl Aggregator {
    /// State is cheaper if no row is ever `retracted`.
    pub fn new(plan: &Plan, spec: &Grouping, retracted: bool) -> Self {
        Self {
            groups: Groups::new(&plan.types, spec, retracted),
            touched: Vec::new(),
            is_touched: Vec::new(),
            rows_before: Vec::new(),
            scratch: Vec::new(),
        }
    }

    fn add(&mut self, port: usize, changes: &Changes, rows: Range<usize>) {
        budget::spend(rows.len());
        let slots = self.groups.find(&changes.batch, rows.clone(), |_, _| ());
        self.is_touched.resize(self.groups.end(), false);
        for &slot in &slots {
            if !self.is_touched[slot as usize] {
                self.touch(slot);
            }
        }
        self.groups.add_from(port, changes, rows.start, &slots);
    }

    /// Emits what the rows added since the last call have changed.
    fn emit(&mut self, commit: u64, out: &mut Output) {
        let (removed, added) = (Stamp { commit, weight: -1 }, Stamp { commit, weight: 1 });
        let mut after = std::mem::take(&mut self.scratch);
        for (slot, before) in std::mem::take(&mut self.touched) {
            after.clear();
            let outcome = (self.groups.rows(slot) != 0).then(|| self.groups.pack(slot, &mut after));
            self.is_touched[slot as usize] = false;
            match before {
                Before::Absent => {}
                Before::Row(row) if outcome == Some(Ok(())) && self.rows_before[row.clone()] == after => continue,
                Before::Row(row) => out.push(row::cells(&self.rows_before[row]), removed),
                Before::Failed(row, error) => out.fail(&self.rows_before[row], error, removed),
            }
            match outcome {
                None => self.groups.release(slot),
                Some(Ok(())) => out.push(row::cells(&after), added),
                Some(Err(error)) => out.fail(&after, error, added),
            }
        }
        (self.scratch, self.rows_before) = (after, Vec::new());
    }

    fn touch(&mut self, slot: u32) {
        let start = self.rows_before.len();
        let outcome = (self.groups.rows(slot) != 0).then(|| self.groups.pack(slot, &mut self.rows_before));
        let row = start..self.rows_before.len();
        let before = match outcome {
            None => Before::Absent,
            Some(Ok(())) => Before::Row(row),
            Some(Err(error)) => Before::Failed(row, error),
        };
        self.touched.push((slot, before));
        self.is_touched[slot as usize] = true;
    }
}

impl Stateful for Aggregator {
    fn step(&mut self, inputs: Vec<Vec<Changes>>, out: &mut Output) {
        for_each_commit(inputs, |commit, runs| {
            runs.iter().for_each(|run| self.add(run.port, run.changes, run.rows.clone()));
            self.emit(commit, out);
        });
    }

    fn size(&self) -> usize {
        self.groups.size() + self.is_touched.len() + size_of_val(&self.touched[..])
    }
}
