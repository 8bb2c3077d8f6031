//! Joins the rows at hand to a table.

use std::sync::Arc;

use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Expr, Type, Value};

use super::Joiner;
use super::access::{Access, GROWN_ROWS, LOOKUP_COST, Link, TableInput};
use crate::block::{Block, comparisons};
use crate::flow::{Columns, Flow, columns_of};
use crate::planner::Seed;
use crate::{Generator, Match, Operator, Range, Relation};

/// An `OR` of more arms than this is left as a filter.
const MOST_ARMS: usize = 8;

impl Joiner<'_, '_, '_> {
    pub(super) fn table(&self, relation: &Relation) -> Option<TableInput> {
        let Relation::Table { table, columns, .. } = relation else { return None };
        Some(TableInput { table: *table, columns: columns.clone(), rowtime: self.planner.statistics.rowtime(*table) })
    }

    pub(super) fn join_table(&mut self, input: &Relation) {
        let table = self.table(input).expect("the input is a table");
        let access = table.access(self.planner, &self.block.conjuncts, &self.flow);
        if access.index.is_empty() && self.join_by_arms(input, &table) {
            return;
        }
        let is_joined = |link: &Link| !columns_of([&link.outer]).is_subset(&self.planner.constants);
        if !self.one_row && !access.equal.iter().chain(&access.list).any(is_joined) && self.join_by_expressions(input) {
            return;
        }
        if self.is_better_matched(&table, &access) {
            return self.match_table(&table, access, false);
        }
        let (share, own) = (self.flow.rows * access.matched / table.rows(self.planner), input.columns());
        let known = &own | &self.planner.constants;
        let (local, rest): (Vec<_>, _) = std::mem::take(&mut self.block.conjuncts)
            .into_iter()
            .partition(|conjunct| columns_of([conjunct]).is_subset(&known) && !self.is_risky(conjunct));
        self.block.conjuncts = rest;
        let seed = self.least_seed(&(&columns_of(&local) - &own));
        let right = self.planner.relation(input, local, &seed, &(&self.needs() & &own));
        let rows = share * right.rows;
        self.join_flows(right, &seed.key, rows);
    }

    /// Serves an outer join to a table on equalities alone by lookups, if the plan runs once and has an index for that.
    pub(super) fn join_optional_table(&mut self, input: &Relation) -> bool {
        let (Block { inputs, conjuncts, computed }, wanted) = (Block::new(input, Vec::new()), self.needs());
        // A column that is computed inside would have to turn NULL with the table's.
        let is_plain = !self.planner.live && computed.iter().all(|(column, _)| !wanted.contains(column));
        let ([input], true) = (&inputs[..], is_plain) else { return false };
        let Some(table) = self.table(input).filter(|table| table.rowtime.is_none()) else { return false };
        let access = table.access(self.planner, &conjuncts, &self.flow);
        let is_exact = access.equal.len() == conjuncts.len() && !conjuncts.iter().any(|it| self.is_risky(it));
        if !is_exact || access.index.is_empty() || !self.is_better_matched(&table, &access) {
            return false;
        }
        let (block, flow) = (Block { conjuncts, ..Block::default() }, self.flow.clone());
        let mut lookup = Joiner { planner: self.planner, block, wanted: &wanted, flow, ..*self };
        lookup.match_table(&table, access, true);
        self.flow = lookup.flow;
        true
    }

    /// Whether each row at hand should find its own partners, rather than the table being read apart and then joined.
    fn is_better_matched(&self, table: &TableInput, access: &Access) -> bool {
        let lookups = self.flow.rows * (LOOKUP_COST + access.read * LOOKUP_COST / 4.0);
        let are_few = self.planner.standing || lookups <= table.rows(self.planner).max(GROWN_ROWS);
        match self.planner.live {
            // A change to any other rows would cost a pass over the stream.
            true => table.rowtime.is_none() || self.flow.is_seed(),
            false => self.one_row || !access.index.is_empty() && are_few,
        }
    }

    /// The bindings, if any of their `constants` are used.
    pub(super) fn least_seed(&self, constants: &Columns) -> Seed {
        self.planner.bindings.clone().filter(|_| !constants.is_empty()).unwrap_or_else(Seed::unit)
    }

    /// Serves `lower(t.name) = …`, which no index can, by computing that for each of the table's rows and joining on it.
    fn join_by_expressions(&mut self, input: &Relation) -> bool {
        let (own, constants) = (input.columns(), &self.planner.constants);
        let is_local = |expr: &Expr| {
            let used = &columns_of([expr]) - constants;
            !used.is_empty() && used.is_subset(&own) && !expr.is_volatile()
        };
        let mut keys = Vec::new();
        for conjunct in &mut self.block.conjuncts {
            let link = comparisons(conjunct).find(|(inner, comparison, outer)| {
                let is_at_hand = self.flow.can_evaluate(outer) && !columns_of([*outer]).is_subset(constants);
                *comparison == Comparison::Eq && is_local(inner) && is_at_hand
            });
            if let Some((inner, _, outer)) = link {
                let key = self.planner.ids.fresh();
                keys.push((key, inner.clone()));
                *conjunct = Expr::column(inner.ty, key).compare(Comparison::Eq, outer.clone());
            }
        }
        if keys.is_empty() {
            return false;
        }
        // Even a filter that can fail comes first, for it may be what makes a key safe.
        let local: Vec<_> = self.block.conjuncts.extract_if(.., |conjunct| is_local(conjunct)).collect();
        let seed = self.least_seed(&(&columns_of(local.iter().chain(keys.iter().map(|(_, key)| key))) - &own));
        let keyed = input.clone().compute(keys);
        let right = self.planner.relation(&keyed, local, &seed, &(&self.needs() & &keyed.columns()));
        self.join_flows(right, &seed.key, self.flow.rows);
        true
    }

    /// Serves `a = 1 OR b = 2` from an index for each arm. A row is taken from the first arm that it passes.
    fn join_by_arms(&mut self, input: &Relation, table: &TableInput) -> bool {
        let at_hand = &input.columns() | &self.flow.columns.iter().copied().collect();
        let arms_of = |conjunct: &Expr| {
            let arms = conjunct.args.iter().map(|arm| Block::new(input, vec![arm.clone()]).conjuncts);
            arms.collect::<Vec<_>>()
        };
        let indexed = |conjunct: &Expr| {
            conjunct.op == Op::Or
                && conjunct.args.len() <= MOST_ARMS
                && columns_of([conjunct]).is_subset(&at_hand)
                && !self.is_risky(conjunct)
                && arms_of(conjunct).iter().all(|arm| !table.access(self.planner, arm, &self.flow).index.is_empty())
        };
        let Some(at) = self.block.conjuncts.iter().position(indexed) else { return false };
        let disjunction = self.block.conjuncts.remove(at);
        let wanted = self.needs();
        let kept: Vec<_> = wanted.intersection(&at_hand).copied().collect();
        let start = self.flow.clone().settle(&(&wanted | &columns_of([&disjunction]))).shared();

        let mut branches = Vec::new();
        for (number, mut conjuncts) in arms_of(&disjunction).into_iter().enumerate() {
            conjuncts.extend(disjunction.args[..number].iter().map(|earlier| {
                let passed = vec![earlier.clone(), Expr::constant(Type::Bool, Value::Bool(false))];
                Expr::new(Type::Bool, Op::Not, vec![Expr::new(Type::Bool, Op::Coalesce, passed)])
            }));
            let access = table.access(self.planner, &conjuncts, &start);
            let (block, flow) = (Block { conjuncts, ..Block::default() }, start.clone());
            let mut branch = Joiner { planner: self.planner, block, wanted: &wanted, flow, ..*self };
            branch.match_table(table, access, false);
            branches.push(branch.finish().select(&kept));
        }
        self.flow = Flow::union(&branches);
        true
    }

    fn match_table(&mut self, table: &TableInput, access: Access, is_outer: bool) {
        let Access { mut equal, list, range, index, stopgap, matched, .. } = access;
        // Only a binding's own rows can do without the index, for they are looked up once.
        let is_once = self.planner.live && list.is_none() && self.flow.is_seed();
        let stopgap = stopgap.filter(|_| is_once && self.planner.statistics.is_slow_to_index(table.table));
        let rows = self.flow.rows * if is_outer { matched.max(1.0) } else { matched };
        // Until the match is made, the conjuncts that it will enforce keep their columns alive.
        let enforced: Vec<_> = equal.iter().chain(&list).map(|l| self.block.conjuncts[l.conjunct].clone()).collect();
        if let Some(list) = list {
            let member = (self.planner.ids.fresh(), list.inner.ty);
            self.expand(&[member], 1.0, Columns::new(), |flow| Generator::Members(flow.resolve(list.outer.clone())));
            equal.push(Link { outer: Expr::column(member.1, member.0), ..list });
            equal.sort_by_key(|link| table.position(&link.inner));
        }
        self.block.conjuncts.retain(|conjunct| !enforced.contains(conjunct));

        let outer: Vec<_> = equal.iter().map(|link| &link.outer).chain(range.iter().flat_map(|r| r.exprs())).collect();
        let keys = self.outer_keys(&outer);
        let (needs, flow) = (self.needs(), &self.flow);
        let (keys, kept) = (flow.positions(&keys), flow.among(&needs));
        let read: Vec<_> = (0..table.columns.len()).filter(|&at| needs.contains(&table.columns[at].0)).collect();
        let outputs = kept.iter().map(|&id| flow.typed(id)).chain(read.iter().map(|&at| table.columns[at])).collect();
        let spec = Match {
            table: table.table,
            index,
            stopgap,
            stream: table.rowtime.map(|rowtime| (rowtime, table.columns.len() - 1)),
            range: range.map(|range| Range::new(table.position(&range.inner), &range, &keys[equal.len()..])),
            equal: keys.into_iter().zip(equal.iter().map(|link| table.position(&link.inner))).collect(),
            keep: flow.positions(&kept),
            columns: read,
            outer: is_outer,
        };
        self.flow = Flow::new(Operator::Match(Arc::new(spec)), vec![flow.plan()], outputs, rows);
    }
}
