//! `GROUP BY`, run once. Spare cores help in one of two ways: while the groups are few they aggregate whole portions of
//! the input, and otherwise they take some of the aggregate functions.

use std::sync::Arc;

use tidewatch_plan::{Grouping, Plan};
use tidewatch_types::budget::{self, Held};
use tidewatch_types::{BATCH_ROWS, Result};

use super::chain::{Chain, Fold, Made};
use super::{Run, Source, pull};
use crate::changes::Changes;
use crate::limits::Gauge;
use crate::operators::accumulators::can_merge;
use crate::operators::groups::{Groups, SHARED_ROWS};

/// With more groups than this, a portion would have few rows of each, and merging them would cost what it had saved.
const FEW_GROUPS: usize = 512;
/// The most bytes of rows that wait to be aggregated together.
const MOST_WAITING: usize = 2 << 20;

/// Groups, and the rows whose groups have been found but that are not yet in them.
struct Filling {
    groups: Groups,
    waiting: Vec<(Changes, Vec<u32>)>,
    /// How many rows those are, and their bytes.
    rows: usize,
    bytes: usize,
    may_share: bool,
    gauge: Gauge,
    held: Held,
}

impl Filling {
    fn new(plan: &Plan, spec: &Grouping, may_share: bool) -> Self {
        let (waiting, rows, bytes, gauge, held) = Default::default();
        Self { groups: Groups::new(&plan.types, spec, false), waiting, rows, bytes, may_share, gauge, held }
    }

    fn add(&mut self, changes: Changes) {
        let slots = self.find(&changes);
        (self.rows, self.bytes) = (self.rows + changes.rows(), self.bytes + changes.cost());
        self.waiting.push((changes, slots));
        if !self.may_share || self.rows >= SHARED_ROWS || self.bytes >= MOST_WAITING.min(budget::room() / 16) {
            self.settle();
        }
    }

    /// Takes rows that only make their groups exist.
    fn count(&mut self, changes: &Changes) {
        let slots = self.find(changes);
        self.groups.count(changes, 0, &slots);
        self.follow(changes.cost());
    }

    fn absorb(&mut self, (groups, _held): (Groups, Held)) {
        let size = groups.size();
        self.groups.absorb(groups);
        self.follow(size);
    }

    fn find(&mut self, changes: &Changes) -> Vec<u32> {
        budget::spend(changes.rows());
        self.groups.find(&changes.batch, 0..changes.rows(), |_, _| ())
    }

    fn settle(&mut self) {
        self.groups.add_all(std::mem::take(&mut self.waiting), self.may_share);
        self.follow(self.bytes);
        (self.rows, self.bytes) = (0, 0);
    }

    fn follow(&mut self, input: usize) {
        self.held.set(self.gauge.follow(input, || self.groups.size()));
    }
}

impl Run {
    pub(super) fn aggregate(self: Arc<Self>, plan: &Plan, spec: &Arc<Grouping>) -> Source {
        let is_analyzed = self.profile.is_some();
        let chain = Chain::new(&self, &plan.inputs[0], if is_analyzed { 0 } else { usize::MAX });
        let mut inputs = Some((chain, plan.inputs.get(1).map(|existing| self.open(existing))));
        let fold = (self.may_share && spec.aggregates.iter().all(can_merge)).then(|| fold(plan.clone(), spec.clone()));
        let (mut all, mut given) = (Filling::new(plan, spec, self.may_share && spec.aggregates.len() > 1), 0);
        self.pumped(plan, move |out| {
            if let Some((mut chain, existing)) = inputs.take() {
                while let Some(made) = chain.next(fold.as_ref().filter(|_| all.groups.end() <= FEW_GROUPS))? {
                    match made {
                        Made::Rows(changes) => all.add(changes),
                        Made::Groups(groups) => all.absorb(*groups),
                    }
                }
                all.settle();
                if let Some(mut existing) = existing {
                    pull(&mut existing).try_for_each(|changes| changes.map(|changes| all.count(&changes)))?;
                }
                if is_analyzed {
                    all.held.set(all.groups.size());
                }
            }
            let end = all.groups.end().min(given + BATCH_ROWS);
            (std::mem::replace(&mut given, end)..end).for_each(|slot| all.groups.give(slot as u32, &[], out));
            Ok(given < all.groups.end())
        })
    }
}

fn fold(plan: Plan, spec: Arc<Grouping>) -> Fold {
    Arc::new(move |mut rows| -> Result<_> {
        let mut part = Filling::new(&plan, &spec, false);
        pull(&mut rows).try_for_each(|changes| changes.map(|changes| part.add(changes)))?;
        Ok((part.groups, part.held))
    })
}
