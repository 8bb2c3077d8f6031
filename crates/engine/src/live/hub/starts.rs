//! How a subscription starts: with a snapshot, from now, or from where an earlier one stopped.

use std::sync::Arc;

use foldhash::HashMap;
use tidewatch_dataflow::{BindingId, Delta, TemplateId};
use tidewatch_plan::TemplatePlan;
use tidewatch_sql::Permit;
use tidewatch_types::{Error, Row, SqlState};

use super::Hub;
use crate::live::Event;
use crate::live::inbox::{Inbox, Item, Snapshots};
use crate::live::queue::{Request, Start};

/// How many subscriptions' snapshots a feed is asked to read in one pass.
const SNAPSHOTS_AT_ONCE: usize = 256;

impl Hub {
    pub(super) fn request(&mut self, mut request: Request) {
        if request.template.reads.iter().any(|&relation| self.root.catalog.get(relation).is_none()) {
            let error = Error::new(SqlState::UNDEFINED_TABLE, "a relation that the query reads does not exist")
                .with_hint("A live query sees only what has been committed.");
            return request.inbox.end(request.subscription, error);
        }
        if let Err(error) = request.check_rights(&self.root) {
            return request.inbox.end(request.subscription, error);
        }
        if let Err(error) = self.root.memory.check_room()
            && self.bindings.find(request.template.id, &request.constants).is_none()
        {
            return request.inbox.end(request.subscription, error);
        }
        if let Start::After { commit, or_snapshot } = request.start
            && !self.knows(request.template.id, &request.constants, request.start, request.permit.as_deref())
        {
            if !or_snapshot {
                let error = Error::new(SqlState::SNAPSHOT_TOO_OLD, format!("cannot resume after commit {commit}"))
                    .with_detail("Recent changes are kept for five minutes after a query's last subscriber leaves.")
                    .with_hint("Subscribe without the after option, to start from a fresh snapshot.");
                return request.inbox.end(request.subscription, error);
            }
            request.start = Start::Snapshot;
        }
        let binding = match request.template.plan.clone() {
            TemplatePlan::Live(_) => Ok(self.bindings.acquire(&request.template, &request.constants)),
            TemplatePlan::Stream(plan) => self.stream_binding(&mut request, &plan),
        };
        match binding {
            Ok(binding) => self.wait(binding, request),
            Err(error) => request.inbox.end(request.subscription, error),
        }
    }

    /// Whether a binding is running, and has all the changes that a subscription needs if it starts so, and may have.
    pub(super) fn knows(&self, template: TemplateId, constants: &Row, start: Start, permit: Option<&Permit>) -> bool {
        let after = if let Start::After { commit, .. } = start { commit } else { self.root.commit };
        let missed = self.bindings.find(template, constants).and_then(|binding| self.missed(binding, after));
        missed.is_some_and(|missed| self.audience.has_room_for(&missed))
            && permit.is_none_or(|permit| self.past_rights.held_since(after, permit))
    }

    /// What a binding's result has done since a commit, newest first, if that is known.
    fn missed(&self, binding: BindingId, commit: u64) -> Option<Vec<(u64, Delta)>> {
        let binding = &self.bindings[binding];
        (binding.since..=self.root.commit).contains(&commit).then(|| self.history.after(binding.latest, commit))?
    }

    fn wait(&mut self, binding: BindingId, request: Request) {
        if needs_kept_result(&request) && !self.bindings.is_loading(binding) {
            self.bindings.control.snapshots.push((request.template.id, binding));
        }
        self.starting.push((binding, request));
    }

    /// Gives up requests that have not started.
    pub(super) fn forget(&mut self, unwanted: impl Fn(&Request) -> bool) {
        for (binding, request) in self.starting.extract_if(.., |(_, request)| unwanted(request)) {
            self.runaways.forsaken.push(request.template.id);
            self.bindings.release(binding);
        }
    }

    /// Ends the requests that have not started and for which there is a `reason`.
    pub(super) fn refuse_starting(&mut self, mut reason: impl FnMut(BindingId, &Request) -> Option<Error>) {
        self.starting.retain(|(binding, request)| {
            let Some(error) = reason(*binding, request) else { return true };
            request.inbox.end(request.subscription, error);
            self.bindings.release(*binding);
            false
        });
    }

    /// Starts the subscriptions that can start, given the `kept` results that the last step was asked for.
    pub(super) fn start(&mut self, kept: &HashMap<BindingId, Vec<Delta>>) {
        let mut ready = Vec::new();
        for (binding, mut request) in std::mem::take(&mut self.starting) {
            if self.bindings.is_loading(binding) || needs_kept_result(&request) && !kept.contains_key(&binding) {
                self.wait(binding, request);
            } else if let Some(error) =
                self.bindings.error(binding).cloned().or_else(|| self.catch_up(&mut request).err())
            {
                request.inbox.end(request.subscription, error);
                self.bindings.release(binding);
            } else {
                ready.push((binding, request));
            }
        }
        // Those that resume catch up first, so that a feed's commits stay in order.
        self.resume(ready.extract_if(.., |(_, request)| matches!(request.start, Start::After { .. })).collect());

        let (commit, mut reading) = (self.root.commit, None);
        for (binding, request) in ready {
            self.audience.attach(&mut self.bindings, &request, binding);
            let Request { inbox, subscription, template, constants, start, .. } = request;
            let since = &mut self.bindings[binding].since;
            *since = commit.min(*since);
            let joins = |(to, snapshots): &(Arc<Inbox>, Snapshots)| {
                Arc::ptr_eq(to, &inbox)
                    && snapshots.template.id == template.id
                    && snapshots.subscriptions.len() < SNAPSHOTS_AT_ONCE
            };
            hand_over(reading.take_if(|reading| start != Start::Snapshot || !joins(reading)));
            match kept.get(&binding) {
                _ if start == Start::CaughtUp => {}
                _ if start == Start::Now => inbox.push(Item::Event(Event::Ready { subscription, commit })),
                _ if template.plan.as_live().is_none() => {
                    inbox.push(Item::Event(Event::Snapshot {
                        subscription,
                        commit,
                        rows: Delta::default(),
                        more: false,
                    }));
                }
                Some(parts) => (1..).zip(parts).for_each(|(number, rows)| {
                    let (rows, more) = (rows.clone(), number < parts.len());
                    inbox.push(Item::Event(Event::Snapshot { subscription, commit, rows, more }));
                }),
                None => {
                    let empty = || (inbox, Snapshots { template, root: self.root.clone(), subscriptions: Vec::new() });
                    reading.get_or_insert_with(empty).1.subscriptions.push((subscription, constants));
                }
            }
        }
        hand_over(reading);
    }

    fn resume(&mut self, requests: Vec<(BindingId, Request)>) {
        let mut replay = Vec::new();
        for (binding, request) in requests {
            let Start::After { commit, .. } = request.start else { continue };
            let missed = self.missed(binding, commit).expect("a recorded binding starts in the turn of its request");
            let subscriber = self.audience.attach(&mut self.bindings, &request, binding);
            request.inbox.push(Item::Event(Event::Ready { subscription: request.subscription, commit }));
            replay.extend(missed.into_iter().map(|(commit, delta)| (commit, subscriber, delta)));
        }
        replay.sort_by_key(|(commit, ..)| *commit);
        for changes in replay.chunk_by(|a, b| a.0 == b.0) {
            changes.iter().for_each(|(_, subscriber, delta)| self.audience.share(*subscriber, delta));
            self.audience.deliver(&mut self.bindings, changes[0].0);
        }
    }
}

fn needs_kept_result(request: &Request) -> bool {
    request.start == Start::Snapshot && request.template.plan.keeps_results()
}

fn hand_over(reading: Option<(Arc<Inbox>, Snapshots)>) {
    reading.into_iter().for_each(|(inbox, snapshots)| inbox.push(Item::Snapshots(snapshots)));
}
