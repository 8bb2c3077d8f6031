//! `GROUP BY`: a row for each group that has any.
//!
//! When a commit first touches a group, the group's row is noted. When the commit ends, that row is replaced by the
//! new one if they differ.
//!
//! A large binding is loaded a slice at a time, and each slice may touch all of its groups. So those stay touched until
//! its rows stop coming, and are then given out, a slice at a time too.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use tidewatch_plan::{Grouping, Plan};
use tidewatch_types::{Batch, Error, Key, budget, row};

use super::Stateful;
use super::groups::Groups;
use crate::changes::{Changes, Output, Stamp, for_each_commit};
use crate::live::BindingId;

/// A binding that is loaded with this many rows in one step is likely to have more.
const MANY_ROWS: usize = 1024;
/// How many of the groups that were held back are given out in one step.
const GROUPS_AT_ONCE: usize = 8 << 10;

pub(crate) struct Aggregator {
    groups: Groups,
    /// Whether a group's key starts with a binding's id.
    is_bound: bool,
    /// The groups that this commit has touched.
    touched: Vec<Touched>,
    held_back: BTreeMap<Option<BindingId>, VecDeque<Touched>>,
    /// For each slot, whether it is in either of those.
    is_touched: Vec<bool>,
    scratch: Vec<u8>,
}

struct Touched {
    slot: u32,
    binding: Option<BindingId>,
    /// The group's packed row, if it had one, as far as it could be computed.
    before: Option<Key>,
    failure: Option<Error>,
}

impl Aggregator {
    /// State is cheaper if no row is ever `retracted`.
    pub fn new(plan: &Plan, spec: &Grouping, retracted: bool) -> Self {
        let (touched, held_back, is_touched, scratch) = Default::default();
        let groups = Groups::new(&plan.types, spec, retracted);
        Self { groups, is_bound: plan.bound, touched, held_back, is_touched, scratch }
    }

    fn add(&mut self, port: usize, changes: &Changes, rows: Range<usize>) {
        budget::spend(rows.len());
        let slots = self.groups.find(&changes.batch, rows.clone(), |_, _| ());
        self.is_touched.resize(self.groups.end(), false);
        for (row, &slot) in rows.clone().zip(&slots) {
            if !std::mem::replace(&mut self.is_touched[slot as usize], true) {
                let outcome = self.pack(slot);
                let before = outcome.is_some().then(|| Key::new(&self.scratch));
                let binding = self.binding(&changes.batch, row);
                self.touched.push(Touched { slot, binding, before, failure: outcome.flatten() });
            }
        }
        self.groups.add_from(port, changes, rows.start, &slots);
    }

    /// Leaves a group's row in `scratch`, and gives any error. None if it has no row.
    fn pack(&mut self, slot: u32) -> Option<Option<Error>> {
        self.scratch.clear();
        (self.groups.rows(slot) != 0).then(|| self.groups.pack(slot, &mut self.scratch).err())
    }

    /// Emits what has changed in the groups that are touched.
    fn emit(&mut self, commit: u64, out: &mut Output) {
        let mut give = |row: &[u8], failure, weight| match failure {
            None => out.push(row::cells(row), Stamp { commit, weight }),
            Some(error) => out.fail(row, error, Stamp { commit, weight }),
        };
        for Touched { slot, before, failure, .. } in std::mem::take(&mut self.touched) {
            let outcome = self.pack(slot);
            self.is_touched[slot as usize] = false;
            if outcome == Some(None) && failure.is_none() && before.as_deref() == Some(&self.scratch) {
                continue;
            }
            if let Some(before) = before {
                give(&before, failure, -1);
            }
            match outcome {
                None => self.groups.release(slot),
                Some(failure) => give(&self.scratch, failure, 1),
            }
        }
    }

    #[inline]
    fn binding(&self, batch: &Batch, row: usize) -> Option<BindingId> {
        self.is_bound.then(|| batch.columns[0].get(row).as_int()).flatten().map(|id| BindingId(id as u32))
    }

    /// How many of the rows each binding has.
    fn count_by_binding(&self, inputs: &[Vec<Changes>]) -> BTreeMap<Option<BindingId>, usize> {
        let mut counts = BTreeMap::new();
        for Changes { batch, .. } in inputs.iter().flatten() {
            let bindings = Vec::from_iter((0..batch.rows).map(|row| self.binding(batch, row)));
            bindings.chunk_by(PartialEq::eq).for_each(|run| *counts.entry(run[0]).or_default() += run.len());
        }
        counts
    }
}

impl Stateful for Aggregator {
    fn step(&mut self, inputs: Vec<Vec<Changes>>, out: &mut Output) {
        for_each_commit(inputs, |commit, runs| {
            runs.iter().for_each(|run| self.add(run.port, run.changes, run.rows.clone()));
            self.emit(commit, out);
        });
    }

    fn load(&mut self, inputs: Vec<Vec<Changes>>, commit: u64, out: &mut Output) -> Vec<Option<BindingId>> {
        let mut loading = self.count_by_binding(&inputs);
        loading.retain(|binding, rows| *rows >= MANY_ROWS || self.held_back.contains_key(binding));
        for (port, input) in inputs.iter().enumerate() {
            input.iter().for_each(|changes| self.add(port, changes, 0..changes.rows()));
        }
        for group in self.touched.extract_if(.., |group| loading.contains_key(&group.binding)) {
            self.held_back.entry(group.binding).or_default().push_back(group);
        }
        let most = self.touched.len() + GROUPS_AT_ONCE;
        self.held_back.retain(|binding, groups| {
            let due = if loading.contains_key(binding) { 0 } else { groups.len().min(most - self.touched.len()) };
            self.touched.extend(groups.drain(..due));
            !groups.is_empty()
        });
        self.emit(commit, out);
        self.held_back.keys().copied().collect()
    }

    fn size(&self) -> usize {
        let touched = self.touched.len() + self.held_back.values().map(VecDeque::len).sum::<usize>();
        self.groups.size() + self.is_touched.len() + touched * size_of::<Touched>()
    }
}
