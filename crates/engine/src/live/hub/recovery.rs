//! Builds the dataflow's state again when a worker process has been lost, or has come.
//!
//! A live template's state follows from its bindings and the tables, and a streaming one's from its streams' history. So
//! all is loaded afresh as of the last commit that subscribers have been given, and they see nothing but a pause.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use foldhash::HashSet;
use tidewatch_dataflow::{BindingChange, BindingId, Control, Pipeline, Step, Work};
use tidewatch_plan::{StreamPlan, TemplatePlan};
use tidewatch_types::{Error, Result, Row, SqlState};

use super::Hub;
use super::streams::replay_until_now;
use crate::live::bindings::Binding;
use crate::root::Root;
use crate::work::guard;

/// After this many losses with nothing done between them, it is the work that breaks the cluster.
const MOST_LOSSES: usize = 5;
const BINDINGS_AT_ONCE: usize = 16 << 10;

impl Hub {
    /// Does `work`, which starts from `root`. As often as the dataflow is lost, it is built again and the work redone.
    pub(super) fn surely<T>(&mut self, root: &Arc<Root>, mut work: impl FnMut(&mut Self) -> Option<T>) -> T {
        let (mut done, mut losses) = (work(self), 0);
        loop {
            if let Some(done) = done {
                return done;
            }
            losses += 1;
            self.queue.begin_recovery();
            if losses < MOST_LOSSES {
                self.crew.regroup()
            } else {
                self.crew.go_alone()
            }
            done = self.rebuild(root).and_then(|()| work(self));
        }
    }

    /// Takes up a new formation, if there is one.
    pub(super) fn regroup(&mut self) {
        let mut is_stale = self.crew.should_regroup();
        self.surely(&self.root.clone(), |_| (!std::mem::take(&mut is_stale)).then_some(()));
    }

    /// Has the next control step answer what a lost one was asked. What that was to change, the rebuilding does.
    pub(super) fn ask_again(&mut self, lost: &Step) {
        let (Work::Control(lost), running) = (&lost.work, &self.bindings.templates) else { return };
        self.bindings.control.snapshots.extend(lost.snapshots.iter().filter(|(id, _)| running.contains_key(id)));
        self.bindings.control.measure.extend(lost.measure.iter().filter(|id| running.contains_key(id)));
    }

    fn rebuild(&mut self, root: &Arc<Root>) -> Option<()> {
        let began = Instant::now();
        self.bindings.forget_dataflow();
        let templates = &self.bindings.templates;
        let install = templates.iter().map(|(id, running)| (*id, running.template.plan.clone())).collect();
        let all = Vec::from_iter(templates.values().flat_map(|running| running.bindings.iter().copied()));
        let awaited: HashSet<_> = self.starting.iter().map(|(binding, _)| *binding).collect();
        self.load(root, Control { install, ..Control::default() })?;
        for some in all.chunks(BINDINGS_AT_ONCE) {
            let bindings = some.iter().filter_map(|id| self.readmit(*id, root, awaited.contains(id))).collect();
            self.load(root, Control { bindings, ..Control::default() })?;
        }
        tracing::info!(
            bindings = all.len(),
            ms = began.elapsed().as_millis() as u64,
            "live queries are shared out again"
        );
        Some(())
    }

    /// Takes a control step, and then as many more as its rows take to load.
    fn load(&mut self, root: &Arc<Root>, mut control: Control) -> Option<()> {
        loop {
            self.take_control(&self.step_from(root, Work::Control(std::mem::take(&mut control))))?;
            if self.queue.is_closed() {
                self.drop_all();
            }
            if !self.bindings.is_any_loading() {
                return Some(());
            }
        }
    }

    /// What starts a binding in a new dataflow. A streaming one that is left out is replayed when it is next asked for.
    fn readmit(&mut self, id: BindingId, root: &Arc<Root>, is_awaited: bool) -> Option<BindingChange> {
        let binding = self.bindings.get_mut(id)?;
        let (template, constants) = (binding.template, binding.constants.clone());
        let is_wanted = is_awaited || !binding.subscribers.is_empty();
        let pipeline = match self.bindings.templates[&template].template.plan.clone() {
            TemplatePlan::Stream(plan) if plan.has_state() => {
                let rebuilt = is_wanted.then(|| pipeline_at(&plan, &constants, root));
                let rebuilt = rebuilt.and_then(|it| it.inspect_err(|error| self.give_up(id, error)).ok());
                self.bindings[id].since = if rebuilt.is_some() { self.bindings[id].since } else { Binding::UNRECORDED };
                Some(Box::new(rebuilt?))
            }
            _ => None,
        };
        Some(BindingChange { template, binding: id, constants, added: true, pipeline: Mutex::new(pipeline) })
    }

    fn give_up(&mut self, id: BindingId, error: &Error) {
        self.audience.end(&mut self.bindings, id, error);
        self.refuse_starting(|binding, _| (binding == id).then(|| error.clone()));
    }
}

fn pipeline_at(plan: &Arc<StreamPlan>, constants: &Row, root: &Arc<Root>) -> Result<Pipeline> {
    let lost = |detail: &str| {
        Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, "the query's state was lost as the cluster changed")
            .with_detail(detail)
    };
    if !plan.is_replayable() {
        let resume = if plan.sources().all(|source| source.stream.changed().is_none()) {
            format!("Subscribe again with after = {}.", root.commit)
        } else {
            "Subscribe again.".into()
        };
        return Err(lost("It came from tables as they once were, which are not retained.").with_hint(resume));
    }
    let replay = || {
        let mut replay = replay_until_now(plan, constants, root)?;
        replay.next(root).map(|_| replay.pipeline)
    };
    guard(replay).map_err(|cause| lost(&cause.message).with_hint("Subscribe again."))
}
