//! Rows that more than one operator reads, and rows that go round a recursion.

use std::sync::Arc;

use parking_lot::Mutex;
use tidewatch_plan::{Plan, Recursion};
use tidewatch_types::budget::Held;

use super::{Run, Source};
use crate::changes::{Changes, Output, Stamp};
use crate::limits::Gauge;
use crate::operators::recurse::Recursor;

/// An operator's batches, computed when its first reader asks and kept for the others.
pub(super) struct Memo {
    source: Source,
    batches: Vec<Changes>,
    held: Held,
}

/// One round of a recursion. It has its own memos for what depends on the rows that go round.
pub(super) struct Round {
    pub outer: Arc<Run>,
    pub dependent: Arc<[Plan]>,
}

impl Run {
    pub(super) fn shared(self: &Arc<Self>, plan: &Plan) -> Source {
        if let Some(round) = self.round.as_ref().filter(|round| !round.dependent.iter().any(|it| it.is_same(plan))) {
            return round.outer.shared(plan);
        }
        let known =
            self.memos.lock().iter().find(|(other, _)| other.is_same(plan)).and_then(|(_, memo)| memo.upgrade());
        let memo = known.unwrap_or_else(|| self.remember(plan, self.open(&plan.inputs[0]), Vec::new()));
        let mut read = 0;
        Box::new(move || {
            let Memo { source, batches, held } = &mut *memo.lock();
            if read == batches.len() {
                batches.extend(source()?.inspect(|changes| held.add(changes.cost())));
            }
            Ok(batches.get(read).inspect(|_| read += 1).cloned())
        })
    }

    /// The readers own a memo, for it refers back to the run.
    fn remember(&self, plan: &Plan, source: Source, batches: Vec<Changes>) -> Arc<Mutex<Memo>> {
        let mut held = Held::default();
        held.set(batches.iter().map(Changes::cost).sum());
        let memo = Arc::new(Mutex::new(Memo { source, batches, held }));
        self.memos.lock().insert(0, (plan.clone(), Arc::downgrade(&memo)));
        memo
    }

    /// Runs a round only when its rows are asked for, so that a `LIMIT` can end an endless recursion.
    pub(super) fn recurse(self: Arc<Self>, plan: &Plan, spec: &Recursion) -> Source {
        let (step, working) = (plan.inputs[1].clone(), spec.working.clone());
        let mut dependent = vec![working.clone()];
        for node in step.nodes() {
            let depends = node.inputs.iter().any(|input| dependent.iter().any(|it| it.is_same(input)));
            dependent.extend(depends.then(|| node.clone()));
        }
        let (run, dependent) = (self.clone(), Arc::<[Plan]>::from(dependent));
        let (mut recursor, mut source) =
            (Recursor::new(plan.types.len(), spec.distinct, false), self.open(&plan.inputs[0]));
        let (mut gauge, mut held) = (Gauge::default(), Held::default());
        self.pumped(plan, move |out| {
            while let Some(changes) = source()? {
                recursor.add(&changes);
                held.set(gauge.follow(changes.cost(), || recursor.size()));
            }
            let mut again = Output::new(&working);
            let more = recursor.round(Stamp::ONCE.commit, out, &mut again)?;
            let round = Some(Round { outer: run.clone(), dependent: dependent.clone() });
            let fresh = Self::new(run.tables.clone(), run.context.clone(), run.bindings.clone());
            let next = Arc::new(Self { round, profile: run.profile.clone(), ..fresh });
            let _rows = next.remember(&working, Box::new(|| Ok(None)), again.take());
            // The last round's readers go only now, so that the memos which rounds share live on.
            source = next.open(&step);
            Ok(more)
        })
    }
}
