//! One worker's operators, and the routes between them. Only operators that have input run.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use hashbrown::HashMap;
use tidewatch_plan::{Expand, LivePlan, Operator, Plan};
use tidewatch_types::expr::Context;
use tidewatch_types::{Batch, Error, Result, SqlState, Value, key};

use super::matcher::Matcher;
use super::parcel::{Parcel, owner};
use super::{BindingId, Control, Fault, Report, Step, TemplateId, Work, binding_rows};
use crate::changes::{Changes, Failure, Output, Stamp};
use crate::match_index::Owner;
use crate::operators::aggregate::Aggregator;
use crate::operators::expand::Expansion;
use crate::operators::join::Joiner;
use crate::operators::sink::Sink;
use crate::operators::top::Ranker;
use crate::operators::{Stateful, map};

/// The most rows that a live query may generate from one batch.
const MOST_GENERATED_ROWS: usize = 20_000_000;

/// An operator of a template. Within a template, inputs come first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    /// The operators that have input, by stage.
    ready: BTreeSet<(u32, Address)>,
    /// Parcels for other workers, each with the stage that takes it.
    pub outbox: Vec<(u32, Parcel)>,
    report: Report,
}

struct Template {
    plan: Arc<LivePlan>,
    /// The plan's operators, and last the entrance to `sink`.
    nodes: Vec<Node>,
    sink: Sink,
}

struct Node {
    plan: Plan,
    state: Option<Box<dyn Stateful>>,
    stage: u32,
    inbox: Vec<Vec<Changes>>,
    routes: Vec<Route>,
    /// Whether anything downstream remembers this operator's output. If not, adding a binding need not compute it.
    remembered: bool,
}

struct Route {
    node: u16,
    port: usize,
    /// The columns that decide which worker gets a row, if rows are exchanged.
    key: Option<Vec<usize>>,
}

impl Graph {
    pub fn new(worker: usize, workers: usize) -> Self {
        let (templates, matcher, ready, outbox, report) = Default::default();
        Self { worker, workers, templates, matcher, ready, outbox, report }
    }

    /// Feeds a step's changes to the operators that they touch.
    pub fn begin(&mut self, step: &Step) {
        match &step.work {
            Work::Commits(_) => {}
            Work::Control(control) => self.control(control, Stamp { commit: step.commit, weight: 1 }),
            Work::Remove(templates) => {
                let removed = templates.iter().filter_map(|id| Some((*id, self.templates.remove(id)?)));
                self.matcher.remove(removed.flat_map(|(id, template)| template.addresses(id)));
            }
        }
        for (address, out) in self.matcher.begin(step) {
            self.emit(address, out);
        }
    }

    pub fn next_stage(&self) -> Option<u32> {
        self.ready.first().map(|(stage, _)| *stage)
    }

    /// Runs a stage. Every parcel for it has been received.
    pub fn run(&mut self, stage: u32, step: &Step) {
        while self.next_stage() == Some(stage) {
            let (_, address) = self.ready.pop_first().expect("the stage has an operator");
            // A fault in our own code ends one template's subscriptions, not all of them.
            if catch_unwind(AssertUnwindSafe(|| self.run_node(address, step))).is_err() {
                let error = Error::new(SqlState::INTERNAL_ERROR, "a live query's operator failed");
                let fault = Fault { commit: step.commit, template: address.template, binding: None, error, weight: 1 };
                self.report.faults.push(fault);
            }
        }
    }

    pub fn receive(&mut self, Parcel { to, port, changes, .. }: Parcel) {
        let node =
            &mut self.templates.get_mut(&to.template).expect("all workers have the template").nodes[to.node as usize];
        node.inbox[port].push(changes);
        self.ready.insert((node.stage, to));
    }

    /// Ends a step, once no worker has anything left to run.
    pub fn end(&mut self, step: &Step) -> Report {
        self.matcher.end();
        let mut report = std::mem::take(&mut self.report);
        if let Work::Control(control) = &step.work {
            let own = control.snapshots.iter().filter(|(_, binding)| self.owns(*binding));
            report.snapshots.extend(own.map(|&(id, binding)| (binding, self.templates[&id].sink.snapshot(binding))));
            report.loading.extend(self.matcher.loading());
            report.sizes.extend(control.measure.iter().map(|&id| (id, self.size(id))));
        }
        report
    }

    fn control(&mut self, control: &Control, added: Stamp) {
        for (id, plan) in &control.install {
            self.install(*id, plan);
            if id.0 as usize % self.workers == self.worker {
                self.seed(*id, |operator| matches!(operator, Operator::Unit), &Changes::all(Batch::unit(), added));
            }
        }
        let mut own: Vec<_> = control.bindings.iter().filter(|change| self.owns(change.binding)).collect();
        own.sort_by_key(|change| change.template);
        for changes in own.chunk_by(|a, b| a.template == b.template) {
            let id = changes[0].template;
            let batch = binding_rows(&self.templates[&id].plan, changes.iter().map(|c| (c.binding, &c.constants)));
            let stamps = changes.iter().map(|change| added.times(if change.added { 1 } else { -1 })).collect();
            self.seed(id, |operator| matches!(operator, Operator::Bindings), &Changes { batch, stamps });
        }
    }

    fn owns(&self, binding: BindingId) -> bool {
        self.workers == 1 || {
            let mut encoded = Vec::new();
            key::encode(&Value::Int(binding.0.into()), &mut encoded);
            owner(&encoded, self.workers) == self.worker
        }
    }

    fn seed(&mut self, id: TemplateId, is_seed: fn(&Operator) -> bool, changes: &Changes) {
        let template = &self.templates[&id];
        let is_seed = |address: &Address| is_seed(&template.nodes[address.node as usize].plan.operator);
        let seeds: Vec<_> = template.addresses(id).take(template.nodes.len() - 1).filter(is_seed).collect();
        seeds.into_iter().for_each(|address| self.route(address, changes.clone()));
    }

    fn install(&mut self, id: TemplateId, plan: &Arc<LivePlan>) {
        let mut nodes: Vec<Node> = Vec::new();
        let connect = |nodes: &mut Vec<Node>,
                       plan: &Plan,
                       inputs: &[Plan],
                       key: &dyn Fn(usize) -> Option<Vec<usize>>| {
            let (node, mut stage) = (nodes.len() as u16, 0);
            for (port, input) in inputs.iter().enumerate() {
                let input = nodes.iter_mut().find(|other| other.plan.is_same(input)).expect("inputs come first");
                let key = key(port).filter(|_| self.workers > 1);
                stage = stage.max(input.stage + u32::from(key.is_some()));
                input.routes.push(Route { node, port, key });
            }
            let inbox = vec![Vec::new(); inputs.len()];
            nodes.push(Node { plan: plan.clone(), state: None, stage, inbox, routes: Vec::new(), remembered: false });
        };
        for operator in plan.root.nodes() {
            connect(&mut nodes, operator, &operator.inputs, &|port| exchange_key(&operator.operator, port));
        }
        let (scattered, keeps) = (nodes.iter().any(|node| node.stage > 0), plan.snapshot.is_none());
        connect(&mut nodes, &plan.root, std::slice::from_ref(&plan.root), &|_| scattered.then(|| vec![0]));

        for at in (0..nodes.len() - 1).rev() {
            let remembers = |route: &Route| {
                let next = &nodes[route.node as usize];
                let is_sink = route.node as usize == nodes.len() - 1;
                keeps || !is_sink && (next.remembered || matches!(next.plan.operator, Operator::Match(_)))
            };
            nodes[at].remembered = nodes[at].routes.iter().any(remembers);
            let plan = nodes[at].plan.clone();
            nodes[at].state = stateful(&plan);
            if let Operator::Match(spec) = &plan.operator {
                let stateless = |node: &&Plan| matches!(node.operator, Operator::Map(_) | Operator::Expand(_));
                let at_seed = plan.inputs[0].nodes().iter().all(|node| node.inputs.is_empty() || stateless(node));
                self.matcher.install(Address { template: id, node: at as u16 }, &plan, spec, at_seed);
            }
        }
        self.templates.insert(id, Template { plan: plan.clone(), nodes, sink: Sink::new(plan) });
    }

    fn run_node(&mut self, address: Address, step: &Step) {
        let template = self.templates.get_mut(&address.template).expect("a ready operator is installed");
        let (is_sink, committing) =
            (address.node as usize == template.nodes.len() - 1, matches!(step.work, Work::Commits(_)));
        let node = &mut template.nodes[address.node as usize];
        let inputs: Vec<_> = node.inbox.iter_mut().map(std::mem::take).collect();
        if is_sink {
            let publish = |commit, binding, delta| self.report.deltas.push((commit, binding, delta));
            return template.sink.step(&inputs[0], committing.then_some(publish));
        }
        let (mut out, wanted, context) = (Output::new(&node.plan), committing || node.remembered, Context::default());
        if let Some(state) = &mut node.state {
            state.step(inputs, &mut out);
            return self.emit(address, out);
        }
        for changes in inputs.into_iter().flatten() {
            match &node.plan.operator {
                Operator::Match(_) => self.matcher.join(address, &changes, step, wanted.then_some(&mut out)),
                _ if !wanted => {}
                Operator::Map(spec) => out.isolate(changes, &|changes| Ok(vec![map::apply(spec, changes, &context)?])),
                Operator::Expand(spec) => out.isolate(changes, &|changes| expand_all(&node.plan, spec, changes)),
                _ => out.give(changes),
            }
        }
        self.emit(address, out);
    }

    fn emit(&mut self, from: Address, mut out: Output) {
        out.take().into_iter().for_each(|changes| self.route(from, changes));
        self.report.faults.extend(out.failures.into_iter().map(|Failure { binding, error, stamp }| {
            let binding = binding.map(|id| BindingId(id as u32));
            Fault { commit: stamp.commit, template: from.template, binding, error, weight: stamp.weight }
        }));
    }

    fn route(&mut self, from: Address, changes: Changes) {
        let nodes = &self.templates[&from.template].nodes;
        let routes = &nodes[from.node as usize].routes;
        let mut local = Vec::new();
        for (route, changes) in routes.iter().zip(std::iter::repeat_n(changes, routes.len())) {
            let parcel = |worker, changes| Parcel {
                worker,
                to: Address { node: route.node, ..from },
                port: route.port,
                changes,
            };
            let Some(key) = &route.key else {
                local.push(parcel(self.worker, changes));
                continue;
            };
            for (worker, part) in scatter(&changes, key, self.workers) {
                if worker == self.worker {
                    local.push(parcel(worker, part));
                } else {
                    self.outbox.push((nodes[route.node as usize].stage, parcel(worker, part)));
                }
            }
        }
        local.into_iter().for_each(|parcel| self.receive(parcel));
    }

    fn size(&self, id: TemplateId) -> usize {
        let template = &self.templates[&id];
        let states = template.nodes.iter().filter_map(|node| Some(node.state.as_ref()?.size()));
        let interests = template.addresses(id).map(|address| self.matcher.size(address));
        template.sink.size() + states.chain(interests).sum::<usize>()
    }
}

impl Template {
    fn addresses(&self, template: TemplateId) -> impl Iterator<Item = Address> + use<> {
        (0..self.nodes.len() as u16).map(move |node| Address { template, node })
    }
}

fn stateful(plan: &Plan) -> Option<Box<dyn Stateful>> {
    Some(match &plan.operator {
        Operator::Join(spec) => Box::new(Joiner::new(spec)),
        Operator::Aggregate(spec) => Box::new(Aggregator::new(plan, spec, true)),
        Operator::Top(spec) => Box::new(Ranker::new(spec)),
        _ => return None,
    })
}

/// The columns of an input whose equal values must meet on one worker.
fn exchange_key(operator: &Operator, port: usize) -> Option<Vec<usize>> {
    match operator {
        Operator::Join(join) => Some(join.keys[port].clone()),
        Operator::Aggregate(grouping) => Some((0..grouping.group).collect()),
        Operator::Top(top) => Some((0..top.partition).collect()),
        _ => None,
    }
}

fn scatter(changes: &Changes, key: &[usize], workers: usize) -> impl Iterator<Item = (usize, Changes)> {
    let (mut rows, mut encoded) = (vec![Vec::new(); workers], Vec::new());
    for row in 0..changes.rows() {
        encoded.clear();
        changes.batch.encode_key(row, key.iter().copied(), &mut encoded);
        rows[owner(&encoded, workers)].push(row as u32);
    }
    let parts = rows.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
    parts
        .map(|(worker, rows)| (worker, if rows.len() == changes.rows() { changes.clone() } else { changes.take(rows) }))
}

fn expand_all(plan: &Plan, spec: &Arc<Expand>, changes: &Changes) -> Result<Vec<Changes>> {
    let context = Context::default();
    let mut expansion = Expansion::new(spec, &plan.types, changes.clone(), &context)?;
    let (mut all, mut rows) = (Vec::new(), 0);
    while let Some(made) = expansion.next_batch(&context)? {
        rows += made.rows();
        if rows > MOST_GENERATED_ROWS {
            let message = format!("a live query may generate at most {MOST_GENERATED_ROWS} rows from one row");
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        all.push(made);
    }
    Ok(all)
}
