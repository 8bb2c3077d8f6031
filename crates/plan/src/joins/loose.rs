//! Joins that have no equality, but a list or a range that can serve as a key.

use tidewatch_types::Expr;
use tidewatch_types::expr::Comparison;

use super::Joiner;
use super::access::{Bounds, Link, Links};
use crate::flow::{Columns, Flow, columns_of};
use crate::{ColumnId, Generator};

impl Joiner<'_, '_, '_> {
    pub(super) fn brought_by(&self, right: &Flow) -> Columns {
        right.columns.iter().copied().filter(|&column| !self.flow.has(column)).collect()
    }

    /// Turns `x = ANY (list)` between the rows at hand and `right` into an equality, with a row for each member.
    pub(super) fn spread_list(&mut self, mut right: Flow, shared: &[ColumnId]) -> Flow {
        let own = self.brought_by(&right);
        let is_tie = |link: &Link| !columns_of([&link.outer]).is_subset(&self.planner.constants);
        let forward = Links::find(&self.block.conjuncts, &self.flow, &own).retain(is_tie);
        let lists = [forward.lists, self.backward_links(&right, &own).lists].concat();
        let Some(Link { conjunct, inner, outer }) = lists.into_iter().next().filter(|_| forward.equal.is_empty())
        else {
            return right;
        };
        let (member, uses) = ((self.planner.ids.fresh(), inner.ty), columns_of([&outer]));
        let members = |flow: &Flow| Generator::Members(flow.resolve(outer.clone()));
        self.block.conjuncts[conjunct] = inner.compare(Comparison::Eq, Expr::column(member.1, member.0));
        if self.flow.can_evaluate(&outer) {
            self.expand(&[member], 1.0, uses, members);
            return right;
        }
        self.filter_alone(&mut right);
        right.expand(&self.needs().iter().chain(shared).copied().collect(), &[member], 1.0, &uses, members)
    }

    /// A column of the rows at hand that `right` bounds on both sides, if the plan runs once.
    pub(super) fn enclosed_by(&self, right: &Flow, own: &Columns) -> Option<Bounds> {
        let mut ranges = self.backward_links(right, own).ranges().into_iter();
        ranges.find(|range| !self.planner.live && range.exprs().len() == 2 && !self.is_risky(&range.inner))
    }

    /// Gives `right` even its filters that can fail, for they may be what makes its keys safe.
    pub(super) fn filter_alone(&mut self, right: &mut Flow) {
        let is_local = |conjunct: &mut Expr| right.can_evaluate(conjunct) && !conjunct.is_volatile();
        Vec::from_iter(self.block.conjuncts.extract_if(.., is_local)).into_iter().for_each(|local| right.filter(local));
    }

    /// How `right`'s rows could find those at hand.
    fn backward_links(&self, right: &Flow, own: &Columns) -> Links {
        let at_hand = self.flow.columns.iter().copied().filter(|&column| !right.has(column)).collect();
        let is_tie = |link: &Link| {
            !columns_of([&link.outer]).is_disjoint(own) && !columns_of([&link.inner]).is_subset(&self.planner.constants)
        };
        Links::find(&self.block.conjuncts, right, &at_hand).retain(is_tie)
    }
}
