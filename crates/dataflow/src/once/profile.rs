//! Each operator's figures, for `EXPLAIN ANALYZE`. A plan that is not analyzed pays nothing for them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tidewatch_plan::{Figures, Plan};
use tidewatch_types::Result;
use tidewatch_types::budget::{self, Budget};

use super::Source;

pub struct Profile {
    nodes: Vec<Plan>,
    /// The query's own.
    budget: Option<Arc<dyn Budget>>,
    tally: Mutex<Tally>,
}

struct Tally {
    /// For each node, with the bytes that it holds now.
    figures: Vec<(Figures, usize)>,
    /// The time and the rows of the inputs of the operator that is running, so far.
    inputs: (Duration, u64),
}

/// Stands between one operator and the query's budget.
struct Share(Arc<Profile>, usize);

impl Profile {
    pub(super) fn new(plan: &Plan) -> Self {
        let nodes: Vec<_> = plan.nodes().into_iter().cloned().collect();
        let tally = Tally { figures: vec![Default::default(); nodes.len()], inputs: Default::default() };
        Self { nodes, budget: budget::current(), tally: Mutex::new(tally) }
    }

    /// In the order of the plan's [nodes](Plan::nodes).
    pub fn figures(&self) -> Vec<Figures> {
        self.tally.lock().figures.iter().map(|(figures, _)| *figures).collect()
    }

    pub(super) fn watch(self: &Arc<Self>, plan: &Plan, mut source: Source) -> Source {
        let at = self.nodes.iter().position(|node| node.is_same(plan)).expect("the operator is of the plan");
        let (profile, share) = (self.clone(), Arc::new(Share(self.clone(), at)));
        Box::new(move || {
            let (beside, began) = (std::mem::take(&mut profile.tally.lock().inputs), Instant::now());
            let next = budget::within(share.clone(), &mut source)?;
            let stamps = next.iter().flat_map(|changes| &changes.stamps);
            let (time, rows) = (began.elapsed(), stamps.map(|stamp| stamp.weight as u64).sum());
            let tally = &mut *profile.tally.lock();
            let (below, rows_in) = std::mem::replace(&mut tally.inputs, (beside.0 + time, beside.1 + rows));
            tally.figures[at].0 += Figures { rows_in, rows_out: rows, time: time.saturating_sub(below), bytes: 0 };
            Ok(next)
        })
    }
}

impl Budget for Share {
    fn resize(&self, from: usize, to: usize) -> Result<()> {
        let Self(profile, at) = self;
        {
            let (figures, held) = &mut profile.tally.lock().figures[*at];
            *held = *held + to - from;
            figures.bytes = figures.bytes.max(*held);
        }
        profile.budget.as_ref().map_or(Ok(()), |budget| budget.resize(from, to))
    }

    fn grain(&self) -> usize {
        1
    }
}
