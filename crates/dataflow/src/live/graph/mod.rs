//! One worker's operators, and the order in which a step runs them. Only operators that have input run.

mod routes;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use tidewatch_plan::{Expand, Figures, Operator, Plan, TemplatePlan};
use tidewatch_types::budget::{self, Held};
use tidewatch_types::expr::Context;
use tidewatch_types::{Batch, Error, Result, SqlState};

use super::audiences::Audiences;
use super::matcher::Matcher;
use super::parcel::Parcel;
use super::streams::Streams;
use super::template::{Node, State, Template};
use super::{BindingId, Control, Report, Step, TemplateId, Work, binding_rows};
use crate::changes::{Changes, Output, Stamp};
use crate::limits::Meter;
use crate::match_index::Owner;
use crate::operators::expand::Expansion;
use crate::operators::map;

/// The most rows that a live query may generate from one batch.
const MOST_GENERATED_ROWS: usize = 20_000_000;

/// An operator of a template. Within a template, inputs come first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Address {
    pub template: TemplateId,
    pub node: u16,
}

impl From<Address> for Owner {
    fn from(address: Address) -> Self {
        let ([a, b, c, d], [e, f]) = (address.template.0.to_be_bytes(), address.node.to_be_bytes());
        [a, b, c, d, e, f]
    }
}

impl From<Owner> for Address {
    fn from([a, b, c, d, e, f]: Owner) -> Self {
        Self { template: TemplateId(u32::from_be_bytes([a, b, c, d])), node: u16::from_be_bytes([e, f]) }
    }
}

pub(super) struct Graph {
    worker: usize,
    workers: usize,
    templates: HashMap<TemplateId, Template>,
    matcher: Matcher,
    streams: Streams,
    audiences: Audiences,
    /// The operators that have input, by stage.
    ready: BTreeSet<(u32, Address)>,
    /// Likewise those that have held back some output, and so must run in the next control step.
    owing: BTreeSet<(u32, Address)>,
    /// Parcels for other workers, each with the stage that takes it.
    pub outbox: Vec<(u32, Parcel)>,
    report: Report,
    /// How many steps there have been, and the meter of the one that is under way.
    steps: u64,
    meter: Option<Arc<Meter>>,
}

impl Graph {
    pub fn new(worker: usize, workers: usize) -> Self {
        let (templates, matcher, streams, audiences, ready, owing, outbox, report) = Default::default();
        Self {
            worker,
            workers,
            templates,
            matcher,
            streams,
            audiences,
            ready,
            owing,
            outbox,
            report,
            steps: 0,
            meter: None,
        }
    }

    /// Feeds a step's changes to the operators that they touch.
    pub fn begin(&mut self, step: &Step) {
        self.steps += 1;
        self.meter = Some(Arc::new(Meter::new(step.limits, step.tables.clone())));
        // Every worker must know every template before any can fail, for others will send it their rows.
        if let Work::Control(control) = &step.work {
            control.install.iter().for_each(|(id, plan)| self.install(*id, plan));
        }
        if let Err(error) = guard(|| self.feed(step)) {
            // The match indexes are shared, so no template can be trusted.
            self.report.broken.extend(self.templates.keys().map(|id| (*id, error.clone())));
        }
    }

    fn install(&mut self, id: TemplateId, plan: &TemplatePlan) {
        let plan = match plan {
            TemplatePlan::Live(plan) => plan,
            TemplatePlan::Stream(plan) => return self.streams.install(id, plan),
        };
        let template = Template::new(id, plan, self.workers);
        template.stateless().for_each(|(address, node)| self.matcher.install(address, &node.plan, node.is_direct));
        self.templates.insert(id, template);
    }

    fn meter(&self) -> Arc<Meter> {
        self.meter.clone().expect("a step has begun")
    }

    fn feed(&mut self, step: &Step) -> Result<()> {
        let meter = self.meter();
        match &step.work {
            Work::Commits(..) => {}
            Work::Published(commits) => {
                for commit in commits {
                    self.streams.step(commit, &meter, &step.limits, &mut self.report);
                }
            }
            Work::Control(control) => self.control(control, Stamp { commit: step.commit, weight: 1 }),
            Work::Remove(templates) => {
                templates.iter().for_each(|&id| self.streams.uninstall(id));
                let removed: Vec<_> = templates.iter().filter_map(|id| self.templates.remove(id)).collect();
                self.matcher.remove(removed.iter().flat_map(Template::stateless).map(|(address, _)| address));
                self.owing.retain(|(_, address)| self.templates.contains_key(&address.template));
            }
        }
        meter.turn_to_all();
        let outputs = budget::within(meter.clone(), || Ok(self.matcher.begin(step, &mut self.audiences)))?;
        std::mem::take(&mut self.matcher.broken).into_iter().for_each(|(id, error)| self.stop(id, error));
        // The matches share one probe, so each that got rows is given an equal part of its time.
        let time = if outputs.is_empty() { Duration::ZERO } else { meter.now() / outputs.len() as u32 };
        for (address, out) in outputs {
            self.figures(address).time += time;
            self.emit(address, out);
        }
        Ok(())
    }

    /// Runs no more of a template whose state can no longer be trusted, and frees the rows that wait for it.
    fn stop(&mut self, id: TemplateId, error: Error) {
        let Some(template) = self.templates.get_mut(&id).filter(|template| !template.is_broken) else { return };
        template.is_broken = true;
        template.nodes.iter_mut().flat_map(|node| &mut node.inbox).for_each(Vec::clear);
        [&mut self.ready, &mut self.owing].into_iter().for_each(|it| it.retain(|(_, address)| address.template != id));
        self.outbox.retain(|(_, parcel)| parcel.to.template != id);
        self.report.broken.push((id, error));
    }

    pub fn next_stage(&self) -> Option<u32> {
        self.ready.first().map(|(stage, _)| *stage)
    }

    /// Runs a stage. Every parcel for it has been received.
    pub fn run(&mut self, stage: u32, step: &Step) {
        let meter = self.meter();
        let mut now = meter.now();
        while self.next_stage() == Some(stage) {
            let (_, address) = self.ready.pop_first().expect("the stage has an operator");
            if let Err(error) = guard(|| self.run_metered(address, step, &meter, &mut now)) {
                self.stop(address.template, error);
                now = meter.now();
            }
        }
    }

    /// Runs an operator within its template's limits. `now` is the time in the step, which it moves on.
    fn run_metered(&mut self, address: Address, step: &Step, meter: &Arc<Meter>, now: &mut Duration) -> Result<()> {
        let template = self.templates.get_mut(&address.template).expect("a ready operator is installed");
        let input = std::mem::take(&mut template.nodes[address.node as usize].waiting);
        let usage = template.usage.of(self.steps);
        meter.turn_to(address.template, usage.bytes, usage.time, *now);
        meter.check(usage.bytes, *now)?;
        budget::within(meter.clone(), || self.run_node(address, step))?;

        let began = std::mem::replace(now, meter.now());
        let Template { nodes, usage, gauge, .. } = self.templates.get_mut(&address.template).expect("it has just run");
        usage.bytes -= input;
        usage.time += *now - began;
        nodes[address.node as usize].figures.time += *now - began;
        step.limits.check_state(gauge.follow(input, || sizes(address.template, nodes, &self.matcher).sum()))
    }

    /// Ends a step, once no worker has anything left to run.
    pub fn end(&mut self, step: &Step) -> Report {
        self.matcher.end();
        self.audiences = Audiences::default();
        if let Work::Control(control) = &step.work {
            for &(id, binding) in &control.snapshots {
                if let Err(error) = guard(|| self.snapshot(id, binding)) {
                    self.stop(id, error);
                }
            }
            self.report.loading.extend(self.matcher.loading());
            for (id, template) in control.measure.iter().filter_map(|id| self.templates.get_key_value(id)) {
                let sized = template.nodes.iter().zip(sizes(*id, &template.nodes, &self.matcher));
                let figures: Vec<_> = sized.map(|(node, bytes)| Figures { bytes, ..node.figures }).collect();
                self.report.sizes.push((*id, figures.iter().map(|figures| figures.bytes).sum()));
                self.report.figures.push((*id, figures));
            }
            self.streams.measure(&control.measure, &mut self.report);
        }
        self.report.wakes.extend(self.streams.wakes());
        self.meter = None;
        std::mem::take(&mut self.report)
    }

    /// Reports a binding's kept result, if this worker has it.
    fn snapshot(&mut self, id: TemplateId, binding: BindingId) -> Result<()> {
        let (template, meter) = (&self.templates[&id], self.meter());
        if let Some(State::Sink(sink)) = template.nodes.last().map(|node| &node.state)
            && !template.is_broken
            && self.owns(id, binding)
        {
            meter.turn_to(id, 0, Duration::ZERO, meter.now());
            self.report.snapshots.push((binding, budget::within(meter, || Ok(sink.snapshot(binding)))?));
        }
        Ok(())
    }

    fn control(&mut self, control: &Control, added: Stamp) {
        self.ready.append(&mut self.owing);
        for (id, _) in control.install.iter().filter(|(_, plan)| plan.as_live().is_some()) {
            if id.0 as usize % self.workers == self.worker {
                self.seed(*id, |operator| matches!(operator, Operator::Unit), &Changes::all(Batch::unit(), added));
            }
        }
        let mut own: Vec<_> = control.bindings.iter().filter(|it| self.owns(it.template, it.binding)).collect();
        for change in own.extract_if(.., |change| self.streams.has(change.template)).collect::<Vec<_>>() {
            let pipeline = change.pipeline.lock().ok().and_then(|mut pipeline| pipeline.take());
            match change.added {
                true => self.streams.add(change.template, change.binding, &change.constants, pipeline),
                false => self.streams.remove(change.binding),
            }
        }
        own.sort_by_key(|change| change.template);
        for changes in own.chunk_by(|a, b| a.template == b.template) {
            let id = changes[0].template;
            let batch = binding_rows(&self.templates[&id].plan, changes.iter().map(|c| (c.binding, &c.constants)));
            let stamps = changes.iter().map(|change| added.times(if change.added { 1 } else { -1 })).collect();
            self.seed(id, |operator| matches!(operator, Operator::Bindings), &Changes { batch, stamps });
        }
    }

    fn owns(&self, template: TemplateId, binding: BindingId) -> bool {
        let by_id = || binding.owner(self.workers);
        self.workers == 1
            || self.templates.get(&template).and_then(|it| it.serial.as_ref()).map_or_else(by_id, |it| it.worker)
                == self.worker
    }

    fn seed(&mut self, id: TemplateId, is_seed: fn(&Operator) -> bool, changes: &Changes) {
        let seeds = self.templates[&id].stateless().filter(|(_, node)| is_seed(&node.plan.operator));
        let seeds: Vec<_> = seeds.map(|(address, _)| address).collect();
        for address in seeds {
            self.figures(address).rows_out += changes.rows() as u64;
            self.route(address, changes.clone());
        }
    }

    /// An error leaves the template's state unusable.
    fn run_node(&mut self, address: Address, step: &Step) -> Result<()> {
        let template = self.templates.get_mut(&address.template).expect("a ready operator is installed");
        let node = &mut template.nodes[address.node as usize];
        let inputs = node.take_inputs();
        let (mut out, committing) = (Output::new(&node.plan), matches!(step.work, Work::Commits(..)));
        match &mut node.state {
            State::Keyed(state) if committing || !template.may_hold_back => state.step(inputs, &mut out),
            State::Keyed(state) => {
                let owed = state.load(inputs, step.commit, &mut out);
                self.owing.extend((!owed.is_empty()).then_some((node.stage, address)));
                self.report.loading.extend(owed.into_iter().map(|binding| (address.template, binding)));
            }
            State::None => {
                let (wanted, context) = (committing || node.remembered, Context::default());
                for changes in inputs.into_iter().flatten() {
                    match &node.plan.operator {
                        Operator::Match(_) => self.matcher.join(address, &changes, step, wanted.then_some(&mut out)),
                        _ if !wanted => {}
                        Operator::Map(spec) => {
                            out.isolate(changes, &|rows| Ok(vec![map::apply(spec, rows, &context)?]))
                        }
                        Operator::Expand(spec) => out.isolate(changes, &|rows| expand_all(&node.plan, spec, rows)),
                        _ => out.give(changes),
                    }
                }
            }
            State::Recursive(recursor, working) => {
                let Operator::Recurse(spec) = &node.plan.operator else {
                    unreachable!("only a recursion has this state")
                };
                let (working, mut again) = (Address { node: *working, ..address }, Output::new(&spec.working));
                inputs.iter().flatten().for_each(|changes| recursor.add(changes));
                let commit = template.serial.as_ref().and_then(|serial| serial.commit).unwrap_or(step.commit);
                if recursor.round(commit, &mut out, &mut again)? {
                    // Its inputs come before it, so they take this round's rows before it runs again.
                    self.ready.insert((0, address));
                }
                self.emit(working, again);
            }
            State::Sink(sink) => {
                let publish = |commit, binding, delta| self.report.deltas.push((commit, binding, delta));
                let rows = sink.step(&inputs[0], &self.audiences, committing.then_some(publish));
                node.figures.rows_out += rows as u64;
                if let Some(serial) = &mut template.serial {
                    let (commit, parcels) = serial.later.pop_first().unzip();
                    serial.commit = commit;
                    self.ready.extend(commit.map(|_| (0, address)));
                    parcels.into_iter().flatten().for_each(|parcel| self.receive(parcel));
                }
            }
        }
        self.emit(address, out);
        Ok(())
    }

    fn figures(&mut self, address: Address) -> &mut Figures {
        let template = self.templates.get_mut(&address.template).expect("the operator is installed");
        &mut template.nodes[address.node as usize].figures
    }
}

/// About how many bytes each of a template's operators holds.
fn sizes(template: TemplateId, nodes: &[Node], matcher: &Matcher) -> impl Iterator<Item = usize> {
    (0..).zip(nodes).map(move |(node, Node { state, .. })| state.size() + matcher.size(Address { template, node }))
}

/// A fault in our own code must end the subscriptions that it touches, and not stop a worker that others wait for.
pub(super) fn guard<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let panicked = |_| Err(Error::new(SqlState::INTERNAL_ERROR, "a live query's operator failed"));
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked)
}

fn expand_all(plan: &Plan, spec: &Arc<Expand>, changes: &Changes) -> Result<Vec<Changes>> {
    let context = Context::default();
    let mut expansion = Expansion::new(spec, &plan.types, changes.clone(), &context)?;
    let (mut all, mut rows, mut held) = (Vec::new(), 0, Held::default());
    while let Some(made) = expansion.next_batch(&context)? {
        rows += made.rows();
        if rows > MOST_GENERATED_ROWS {
            let message = format!("a live query may generate at most {MOST_GENERATED_ROWS} rows from one row");
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        held.add(made.cost());
        all.push(made);
    }
    Ok(all)
}
