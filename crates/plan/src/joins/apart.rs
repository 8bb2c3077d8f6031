//! An input that meets the rows at hand only through what is made from it, as a table does through `unnest` of its array.
//!
//! Taken one at a time, it would first be paired with every row at hand. So it is planned apart, with what it makes.

use tidewatch_types::Expr;
use tidewatch_types::expr::Comparison;

use super::Joiner;
use super::access::Links;
use crate::Relation;
use crate::block::{Block, comparisons};
use crate::flow::{Columns, columns_of};

impl<'q> Joiner<'_, '_, 'q> {
    pub(super) fn join_apart(&mut self, input: &'q Relation) -> bool {
        let Some(places) = self.made_from(input) else { return false };
        let mut inputs = Vec::from_iter(places.iter().rev().map(|&at| self.block.inputs.remove(at)));
        inputs.push(input);
        inputs.reverse();
        let own: Columns = inputs.iter().flat_map(|input| input.columns()).collect();

        // Even a filter that can fail goes along, for it may be what makes the rest safe.
        let is_local = |conjunct: &Expr| {
            let used = self.origins(&columns_of([conjunct]));
            !used.is_empty() && used.is_subset(&own) && !conjunct.is_volatile()
        };
        let (conjuncts, rest) = self.block.conjuncts.iter().cloned().partition(is_local);
        self.block.conjuncts = rest;
        let block = Block { inputs, conjuncts, computed: self.block.computed.clone() };
        let seed = self.least_seed(&(&block.needs(&Columns::new()) & &self.planner.constants));
        let right = self.planner.join_all(block, &seed, None, &(&self.needs() & &own));
        self.join_flows(right, &seed.key, self.flow.rows);
        true
    }

    /// The places of the inputs, made from this one alone, that lead from it to an equality with the rows at hand.
    fn made_from(&self, input: &Relation) -> Option<Vec<usize>> {
        let constants = &self.planner.constants;
        let is_at_hand = |outer: &Expr| self.flow.can_evaluate(outer) && !columns_of([outer]).is_subset(constants);
        if self.one_row || !input.free_columns().is_subset(constants) {
            return None;
        }
        let Links { equal, lists, .. } = Links::find(&self.block.conjuncts, &self.flow, &input.columns());
        if equal.iter().chain(&lists).any(|link| is_at_hand(&link.outer)) {
            // A list would be made again for each of a seed's rows.
            let is_list = matches!(input, Relation::Values { .. } | Relation::Series { .. } | Relation::Unnest { .. });
            return (self.at_seed && is_list && equal.iter().any(|link| is_at_hand(&link.outer))).then(Vec::new);
        }
        let ties = self.block.conjuncts.iter().flat_map(comparisons);
        let mut ties = ties.filter(|(_, comparison, outer)| *comparison == Comparison::Eq && is_at_hand(outer));
        ties.find_map(|(inner, ..)| self.leading_to(&columns_of([inner]), &input.columns()))
    }

    /// The places of the inputs that make `columns`, if those start from `first` and from no other input's rows.
    fn leading_to(&self, columns: &Columns, first: &Columns) -> Option<Vec<usize>> {
        if self.block.computed.iter().any(|(column, _)| columns.contains(column)) {
            return None;
        }
        let (mut places, mut open, mut is_reached) = (Vec::new(), self.origins(columns), false);
        while let Some(column) = open.pop_first() {
            if first.contains(&column) {
                is_reached = true;
                continue;
            }
            let at = self.block.inputs.iter().position(|input| input.columns().contains(&column))?;
            if !places.contains(&at) {
                let uses = self.origins(&self.block.inputs[at].free_columns());
                if uses.is_empty() && !self.block.inputs[at].is_single_row() {
                    return None;
                }
                open.extend(uses);
                places.push(at);
            }
        }
        places.sort_unstable();
        (is_reached && !places.is_empty()).then_some(places)
    }

    /// The columns of rows that go into these: neither constants, nor computed in the block.
    fn origins(&self, columns: &Columns) -> Columns {
        let mut origins = &self.block.sources(columns) - &self.planner.constants;
        origins.retain(|id| self.block.computed.iter().all(|(column, _)| column != id));
        origins
    }
}
