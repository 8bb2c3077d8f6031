//! Stops templates that nobody wants any more, or that the server has no room for, even in the middle of a step.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use foldhash::HashMap;
use tidewatch_dataflow::{Columns, Retained, Tables, TemplateId, Visitor, Work, only_for};
use tidewatch_types::key::KeyRange;
use tidewatch_types::{Error, Key, Result, Row, SqlState, TableId, Type};

use super::Hub;
use crate::live::bindings::Binding;
use crate::live::inbox::Inbox;
use crate::live::queue::Queue;
use crate::live::{SubscriptionId, closed};
use crate::root::Root;

/// Weighing the templates takes at most one part in this many of the time.
const REST: u32 = 10;

#[derive(Default)]
pub(super) struct Runaways {
    /// Templates for which a subscription has been given up before it started.
    pub forsaken: Vec<TemplateId>,
    next_weighing: Option<Instant>,
}

/// A step's tables, through which a template that takes long learns that it should stop.
pub(super) struct StepTables {
    root: Arc<Root>,
    queue: Arc<Queue>,
    /// The templates that have never had a subscriber, each with those who wait for it.
    unstarted: HashMap<TemplateId, Vec<(Arc<Inbox>, SubscriptionId)>>,
    /// The server's memory when the step began.
    used: usize,
}

impl Hub {
    pub(super) fn step_tables(&self, root: Arc<Root>, work: &Work) -> Arc<StepTables> {
        let mut unstarted = HashMap::<_, Vec<_>>::default();
        if matches!(work, Work::Control(_)) {
            let mut verdicts = HashMap::default();
            let mut is_unstarted = |id| *verdicts.entry(id).or_insert_with(|| self.is_unstarted(id));
            unstarted.extend(self.runaways.forsaken.iter().filter(|&&id| is_unstarted(id)).map(|&id| (id, Vec::new())));
            for (_, request) in self.starting.iter().filter(|(_, request)| is_unstarted(request.template.id)) {
                unstarted.entry(request.template.id).or_default().push((request.inbox.clone(), request.subscription));
            }
        }
        Arc::new(StepTables { used: root.memory.used(), root, queue: self.queue.clone(), unstarted })
    }

    /// Whether it is running, but has nothing that anyone reads or could resume.
    fn is_unstarted(&self, template: TemplateId) -> bool {
        self.bindings.templates.get(&template).is_some_and(|running| {
            running.bindings.iter().all(|&id| {
                let Binding { since, subscribers, .. } = &self.bindings[id];
                *since == Binding::UNRECORDED && subscribers.is_empty() && !self.views.has(id)
            })
        })
    }

    /// Stops loading the templates that were given up before they started.
    pub(super) fn drop_forsaken(&mut self) {
        let mut forsaken = std::mem::take(&mut self.runaways.forsaken);
        forsaken.sort_unstable();
        forsaken.dedup();
        for id in forsaken {
            if self.is_unstarted(id) && self.starting.iter().all(|(_, request)| request.template.id != id) {
                self.drop_template(id, &given_up());
            }
        }
        self.forget_dropped();
    }

    /// Whether to weigh the templates, which the server has asked for. If so, gives the time.
    pub(super) fn begin_weighing(&self) -> Option<Instant> {
        let (now, is_urgent) = (Instant::now(), self.root.memory.live.is_doomed.load(Relaxed));
        (is_urgent || self.runaways.next_weighing.is_none_or(|next| next <= now)).then_some(now)
    }

    /// Tells the server what the largest template holds, or ends it if the server has asked for that.
    pub(super) fn finish_weighing(&mut self, began: Instant, held: &HashMap<TemplateId, usize>) {
        let memory = self.root.memory.clone();
        let weights = self
            .bindings
            .templates
            .iter()
            .map(|(id, running)| (self.bindings.census(running).1 + held.get(id).unwrap_or(&0), *id));
        let mut largest = weights.max();
        let is_doomed = memory.live.is_doomed.swap(false, Relaxed);
        if let Some((_, id)) = largest.take_if(|(bytes, _)| is_doomed && *bytes >= memory.little()) {
            let error = memory.eviction();
            self.note_broken(id, &error);
            self.drop_template(id, &error);
            self.forget_dropped();
        }
        memory.live.bytes.store(largest.map_or(0, |(bytes, _)| bytes), Relaxed);
        self.runaways.next_weighing = Some(began + began.elapsed() * REST);
    }

    /// Follows a template's failure in a step. If that has freed memory, no other need be ended for it.
    pub(super) fn note_broken(&self, template: TemplateId, error: &Error) {
        if error.code == SqlState::OUT_OF_MEMORY {
            self.root.memory.live.bytes.store(0, Relaxed);
            self.root.memory.live.is_doomed.store(false, Relaxed);
        }
        let (code, cause) = (error.code.as_str(), error.for_log());
        match error.code {
            _ if error.message == given_up().message || !self.bindings.templates.contains_key(&template) => {}
            SqlState::INTERNAL_ERROR => tracing::error!(template = template.0, code, cause, "a template was dropped"),
            _ => tracing::warn!(template = template.0, code, cause, "a template was dropped"),
        }
    }
}

fn given_up() -> Error {
    Error::new(SqlState::QUERY_CANCELED, "the subscription was given up before it started")
}

impl Tables for StepTables {
    fn scan(&self, table: TableId, index: &[usize], range: &KeyRange, visit: Visitor<'_>) -> bool {
        self.root.scan(table, index, range, visit)
    }

    fn columns(&self, table: TableId, columns: Vec<(usize, Type)>, may_keep: bool) -> Option<Columns> {
        self.root.columns(table, columns, may_keep)
    }

    fn retained(&self, stream: TableId, columns: &[usize], times: RangeInclusive<i64>) -> Retained {
        self.root.retained(stream, columns, times)
    }

    fn entry_key(&self, table: TableId, index: &[usize], row: &Row) -> Key {
        self.root.entry_key(table, index, row)
    }

    fn check_cancelled(&self) -> Result<()> {
        if self.queue.is_closed() {
            return Err(closed());
        }
        let memory = &self.root.memory;
        if memory.is_pressed() {
            // Workers report only when the step ends. Until then it is taken to hold what no query accounts for.
            memory.live.bytes.fetch_max(memory.used().saturating_sub(self.used + memory.held_by_queries()), Relaxed);
        }
        if !self.unstarted.is_empty() {
            let has_left = self.queue.departures();
            let unwanted =
                self.unstarted.iter().filter(|(_, waiting)| waiting.iter().all(|(to, id)| has_left(to, *id)));
            if let unwanted @ [_, ..] = &Vec::from_iter(unwanted.map(|(template, _)| *template))[..] {
                return Err(only_for(unwanted, given_up()));
            }
        }
        if memory.is_full() || memory.live.is_doomed.load(Relaxed) { Err(memory.eviction()) } else { Ok(()) }
    }
}
