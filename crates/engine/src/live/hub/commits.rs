//! Takes commits through the dataflow, and their changes to subscribers.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tidewatch_dataflow::{BindingId, Delta, Fault, Report, RowChange, StreamChange, Work};
use tidewatch_sql::catalog::Definition;
use tidewatch_store::Append;
use tidewatch_types::{Error, SqlState};

use super::Hub;
use crate::live::bindings::Binding;
use crate::live::queue::Group;
use crate::root::{Commit, Root};

/// A step takes all waiting commits, unless steps have been longer than this. Its memory grows with its length.
const STEP_TIME: Duration = Duration::from_millis(4);
/// Among processes even a small step takes some round trips, which only a longer stride can make up for.
const SPREAD_STEP_TIME: Duration = Duration::from_millis(100);
const LONGEST_STRIDE: usize = 256;

impl Hub {
    pub(super) fn commit(&mut self, groups: Vec<Group>) {
        let mut groups = groups.into_iter().peekable();
        while let Some(first) = groups.next() {
            let began = Instant::now();
            if !first.root.has_same_catalog(&self.root) {
                self.follow_catalog(&first.root);
            }
            let mut step = vec![first];
            while step.len() < self.stride
                && let Some(next) = groups.next_if(|next| next.root.has_same_catalog(&step[0].root))
            {
                step.push(next);
            }
            let full = step.len() == self.stride;
            self.step(step);
            if began.elapsed() > if self.crew.is_spread() { SPREAD_STEP_TIME } else { STEP_TIME } {
                self.stride = self.stride.div_ceil(2);
            } else if full {
                self.stride = LONGEST_STRIDE.min(self.stride * 2);
            }
        }
    }

    /// Ends what depends on relations that `next` no longer has.
    fn follow_catalog(&mut self, next: &Root) {
        let orphaned = self.bindings.templates.iter().filter_map(|(id, running)| {
            let dropped = running.template.reads.iter().find(|&&relation| {
                let is_changes = running.template.changed.iter().any(|(changed, _)| *changed == relation);
                next.catalog.get(relation).is_none_or(|new| {
                    self.root.catalog.get(relation).is_some_and(|old| is_replaced(old, new, is_changes))
                })
            })?;
            let old = self.root.catalog.get(*dropped);
            let is_replaced = old.is_some_and(|old| next.catalog.named(&old.schema, &old.name).next().is_some());
            let noun = if old.is_some_and(|old| old.kind.is_routine()) { "function" } else { "relation" };
            let name = old.map_or("", |old| &old.name);
            let message = format!("{noun} \"{name}\" was {}", if is_replaced { "changed" } else { "dropped" });
            Some((*id, Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)))
        });
        orphaned.collect::<Vec<_>>().iter().for_each(|(template, error)| self.drop_template(*template, error));
        self.forget_dropped();
        self.follow_rights(next);
        self.views.follow_catalog(&next.catalog);
    }

    /// Ends the subscriptions that would miss some of a view's changes.
    fn follow_losses(&mut self, groups: &[Group]) {
        for (view, error) in groups.iter().flat_map(|group| &group.commits).flat_map(|commit| &commit.lost_changes) {
            let templates = self.bindings.templates.values().map(|running| &running.template);
            let readers = templates.filter(|template| template.changed.iter().any(|(changed, _)| changed == view));
            readers.map(|it| it.id).collect::<Vec<_>>().into_iter().for_each(|it| self.drop_template(it, error));
            self.forget_dropped();
        }
    }

    fn step(&mut self, groups: Vec<Group>) {
        self.follow_losses(&groups);
        let (before, mut tables) = (self.root.clone(), HashMap::<_, Vec<_>>::new());
        let (mut streams, mut published) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for Group { root, mut commits } in groups {
            self.root = root;
            published.extend(commits.iter_mut().filter_map(super::streams::published));
            for Commit { number: commit, changes, appends, .. } in commits {
                for (stream, Append { first_row, batches, horizon, .. }) in appends {
                    streams.entry(stream).or_default().push(StreamChange { commit, first_row, batches, horizon });
                }
                for (table, rows) in changes {
                    let rows = rows.into_iter().map(|row| RowChange { commit, old: row.old, new: row.new });
                    tables.entry(table).or_default().extend(rows);
                }
            }
        }
        let has_changes = !tables.is_empty() || !streams.is_empty();
        if has_changes && !self.bindings.templates.is_empty() {
            let live = self.step_from(&before, Work::Commits(tables, streams));
            let streaming = (!published.is_empty()).then(|| self.step_from(&before, Work::Published(published)));
            let report = self.surely(&before, |hub| {
                let mut report = hub.work(&live)?;
                if let Some(streaming) = streaming.as_ref().filter(|_| hub.bindings.streaming > 0) {
                    hub.drop_broken(&report)?;
                    report.absorb(hub.work(streaming)?);
                }
                hub.drop_broken(&report).map(|()| report)
            });
            self.distribute(report);
        }
        self.queue.set_delivered(self.root.commit);
        self.audience.wake();
    }

    fn distribute(&mut self, Report { mut deltas, faults, .. }: Report) {
        deltas.sort_by_key(|(commit, ..)| *commit);
        deltas.iter().for_each(|(_, binding, _)| self.bindings.touch(*binding));
        let (mut deltas, mut faults) = (deltas.into_iter().peekable(), net(faults).into_iter().peekable());
        while let Some(commit) =
            [deltas.peek().map(|d| d.0), faults.peek().map(|f| f.commit)].into_iter().flatten().min()
        {
            while let Some(fault) = faults.next_if(|fault| fault.commit == commit) {
                self.fail(&fault);
            }
            while let Some((_, binding, delta)) = deltas.next_if(|delta| delta.0 == commit) {
                self.share(commit, binding, delta);
            }
            self.audience.deliver(&mut self.bindings, commit);
        }
    }

    fn share(&mut self, commit: u64, id: BindingId, delta: Delta) {
        self.views.apply(id, &delta);
        if let Some(binding) = self.bindings.get_mut(id).filter(|binding| binding.since != Binding::UNRECORDED) {
            binding.subscribers.iter().for_each(|&subscriber| self.audience.share(subscriber, &delta));
            self.history.record(&mut binding.latest, commit, delta);
        }
    }

    /// Ends the subscriptions whose result a new error is part of, before they see any of its commit.
    fn fail(&mut self, fault: &Fault) {
        self.bindings.count(fault);
        let Some(running) = self.bindings.templates.get(&fault.template).filter(|_| fault.weight > 0) else { return };
        let failed: Vec<_> = fault.binding.map_or_else(|| running.bindings.iter().copied().collect(), |id| vec![id]);
        for id in failed {
            if let Some(binding) = self.bindings.get_mut(id) {
                binding.since = Binding::UNRECORDED;
                self.audience.end(&mut self.bindings, id, &fault.error);
            }
        }
    }
}

/// Whether a relation that has kept its id has become another, for one who reads its rows or its changes.
fn is_replaced(old: &Definition, new: &Definition, is_changes: bool) -> bool {
    let keeps_rows = old.as_stream().is_some() || old.as_window().is_some();
    keeps_rows && old.kind != new.kind || is_changes && !old.change_fields().eq(new.change_fields())
}

/// In order of commit, without those that cancel: a join may make a row and take it back within one commit.
fn net(mut faults: Vec<Fault>) -> Vec<Fault> {
    faults.sort_unstable();
    faults.dedup_by(|next, kept| {
        let same = (next.commit, next.template, next.binding, &next.error)
            == (kept.commit, kept.template, kept.binding, &kept.error);
        kept.weight += if same { next.weight } else { 0 };
        same
    });
    faults.retain(|fault| fault.weight != 0);
    faults
}
