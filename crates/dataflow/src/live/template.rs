//! One template's operators on one worker, wired together.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tidewatch_plan::{Figures, LivePlan, Operator, Plan};

use super::TemplateId;
use super::graph::Address;
use super::parcel::Parcel;
use crate::changes::{Changes, consolidate};
use crate::limits::Gauge;
use crate::operators::Stateful;
use crate::operators::aggregate::Aggregator;
use crate::operators::join::Joiner;
use crate::operators::recurse::Recursor;
use crate::operators::sink::Sink;
use crate::operators::top::Ranker;
use crate::operators::window::Windower;

/// A chain of this many joins is not worth the search for changes that cancel.
const SHORT_CHAIN: usize = 3;

pub(super) struct Template {
    pub id: TemplateId,
    /// The plan's operators, each after its inputs, and last the sink.
    pub nodes: Vec<Node>,
    pub plan: Arc<LivePlan>,
    pub serial: Option<Serial>,
    pub usage: Usage,
    /// Of all its operators' state.
    pub gauge: Gauge,
    /// Whether its operators may [hold back](Stateful::load) what they make of a binding's rows while those are loaded.
    /// They cannot if that may reach another binding, or come round again.
    pub may_hold_back: bool,
    /// If so, it takes no more rows, and waits to be removed.
    pub is_broken: bool,
}

/// What counts against a template's [limits](crate::Limits) for a step.
#[derive(Default)]
pub(super) struct Usage {
    step: u64,
    /// Of its rows that are on their way.
    pub bytes: usize,
    pub time: Duration,
}

impl Usage {
    /// Starts afresh unless it is of this step.
    pub fn of(&mut self, step: u64) -> &mut Self {
        if self.step != step {
            *self = Self { step, ..Self::default() };
        }
        self
    }
}

/// A recursive template's rows go round many times within a commit. So it runs on one worker, a commit at a time.
pub(super) struct Serial {
    pub worker: usize,
    pub commit: Option<u64>,
    /// Changes whose commit's turn has not come.
    pub later: BTreeMap<u64, Vec<Parcel>>,
}

pub(super) struct Node {
    pub plan: Plan,
    pub state: State,
    pub stage: u32,
    pub inbox: Vec<Vec<Changes>>,
    /// The cost of all that is in the inbox.
    pub waiting: usize,
    /// Without its bytes, which are measured when they are wanted.
    pub figures: Figures,
    pub routes: Vec<Route>,
    /// Whether anything downstream remembers this operator's output. If not, adding a binding need not compute it.
    pub remembered: bool,
    /// Whether its rows go to the sink on this worker, and nothing on the way cares which binding's they are.
    pub is_direct: bool,
    /// How many joins its rows have been through since an operator last gave only net changes.
    joins: usize,
}

pub(super) enum State {
    /// It has none, or it is a match, whose state is shared.
    None,
    Keyed(Box<dyn Stateful>),
    /// With the node that its rows go round to.
    Recursive(Recursor, u16),
    Sink(Sink),
}

pub(super) struct Route {
    pub node: u16,
    pub port: usize,
    /// The columns that decide which worker gets a row, if rows are exchanged.
    pub key: Option<Vec<usize>>,
}

impl Template {
    pub fn new(id: TemplateId, plan: &Arc<LivePlan>, workers: usize) -> Self {
        let operators = plan.root.nodes();
        let serial = operators.iter().any(|node| matches!(node.operator, Operator::Recurse(_)));
        let serial = serial.then(|| Serial { worker: id.0 as usize % workers, commit: None, later: BTreeMap::new() });
        let spread = workers > 1 && serial.is_none();
        let (nodes, usage, gauge) = Default::default();
        let is_apart = |node: &&Plan| node.bound || node.inputs.iter().all(|input| !input.bound);
        let may_hold_back = serial.is_none() && operators.iter().all(is_apart);
        let mut template =
            Self { id, nodes, plan: plan.clone(), serial, usage, gauge, may_hold_back, is_broken: false };
        for operator in operators {
            let key = |port| exchange_key(&operator.operator, port).filter(|_| spread);
            template.add(operator, &operator.inputs, template.state(operator), key);
        }
        // Rows that were never exchanged are on their binding's worker already.
        let scattered = template.nodes.iter().any(|node| node.stage > 0);
        let sink = State::Sink(Sink::new(plan));
        template.add(&plan.root, std::slice::from_ref(&plan.root), sink, |_| scattered.then(|| vec![0]));

        for at in (0..template.nodes.len()).rev() {
            let remembers = |route: &Route| {
                let next = &template.nodes[route.node as usize];
                next.remembered || matches!((&next.state, &next.plan.operator), (State::None, Operator::Match(_)))
            };
            template.nodes[at].remembered = plan.snapshot.is_none() || template.nodes[at].routes.iter().any(remembers);
            let node = &template.nodes[at];
            template.nodes[at].is_direct = node.plan.bound && node.routes.iter().all(|it| template.is_direct(it));
        }
        template
    }

    fn add(&mut self, plan: &Plan, inputs: &[Plan], state: State, key: impl Fn(usize) -> Option<Vec<usize>>) {
        let (node, mut stage, mut joins) = (self.nodes.len() as u16, 0, 0);
        for (port, input) in inputs.iter().enumerate() {
            let (input, key) = (self.position(input), key(port));
            stage = stage.max(self.nodes[input].stage + u32::from(key.is_some()));
            joins = joins.max(self.nodes[input].joins);
            self.nodes[input].routes.push(Route { node, port, key });
        }
        let joins = match plan.operator {
            Operator::Match(_) | Operator::Join(_) => joins + 1,
            Operator::Aggregate(_) | Operator::Top(_) => 0,
            _ => joins,
        };
        let inbox = vec![Vec::new(); inputs.len()];
        let (waiting, figures, routes) = Default::default();
        self.nodes.push(Node {
            plan: plan.clone(),
            state,
            stage,
            inbox,
            waiting,
            figures,
            routes,
            remembered: false,
            is_direct: false,
            joins,
        });
    }

    fn is_direct(&self, route: &Route) -> bool {
        let next = &self.nodes[route.node as usize];
        let passes_on = matches!(next.plan.operator, Operator::Map(_) | Operator::Union | Operator::Share);
        route.key.is_none() && (matches!(next.state, State::Sink(_)) || passes_on && next.is_direct)
    }

    fn position(&self, plan: &Plan) -> usize {
        self.nodes.iter().position(|node| node.plan.is_same(plan)).expect("inputs come first")
    }

    fn state(&self, plan: &Plan) -> State {
        State::Keyed(match &plan.operator {
            Operator::Join(spec) => Box::new(Joiner::new(spec)),
            Operator::Aggregate(spec) => Box::new(Aggregator::new(plan, spec, true)),
            Operator::Top(spec) => Box::new(Ranker::new(spec)),
            Operator::Window(spec) => Box::new(Windower::new(plan, spec, true)),
            Operator::Recurse(spec) => {
                let recursor = Recursor::new(plan.types.len(), spec.distinct, true);
                return State::Recursive(recursor, self.position(&spec.working) as u16);
            }
            _ => return State::None,
        })
    }

    /// The operators that have no state of their own, seeds and matches among them.
    pub fn stateless(&self) -> impl Iterator<Item = (Address, &Node)> {
        let stateless = (0..).zip(&self.nodes).filter(|(_, node)| matches!(node.state, State::None));
        stateless.map(|(node, it)| (Address { template: self.id, node }, it))
    }

    pub fn sink(&self) -> Address {
        Address { template: self.id, node: self.nodes.len() as u16 - 1 }
    }
}

impl Node {
    /// Takes the changes that are waiting for each input.
    ///
    /// When both sides of a join change, it emits pairs that cancel. Each later join may multiply those, so far along a
    /// chain they are cancelled first.
    pub fn take_inputs(&mut self) -> Vec<Vec<Changes>> {
        let inputs = self.inbox.iter_mut().map(std::mem::take);
        match self.plan.operator {
            Operator::Match(_) | Operator::Join(_)
                if self.joins > SHORT_CHAIN && !matches!(self.state, State::Sink(_)) =>
            {
                inputs.zip(&self.plan.inputs).map(|(changes, input)| consolidate(input, changes)).collect()
            }
            _ => inputs.collect(),
        }
    }
}

impl State {
    pub fn size(&self) -> usize {
        match self {
            Self::None => 0,
            Self::Keyed(state) => state.size(),
            Self::Recursive(recursor, _) => recursor.size(),
            Self::Sink(sink) => sink.size(),
        }
    }
}

/// The columns of an input whose equal values must meet on one worker.
fn exchange_key(operator: &Operator, port: usize) -> Option<Vec<usize>> {
    match operator {
        Operator::Join(join) => Some(join.keys[port].clone()),
        Operator::Aggregate(grouping) => Some((0..grouping.group).collect()),
        Operator::Top(top) => Some((0..top.partition).collect()),
        Operator::Window(windowing) => Some((0..windowing.partition).collect()),
        _ => None,
    }
}
