//! Joins the rows at hand to a relation that has to be computed.
//!
//! One that uses their columns is planned for a new seed: the distinct values of those columns. So a subquery or an
//! outer join runs once for each value, not for each row, and finds its rows just as a template's bindings do.

use std::sync::Arc;

use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Expr, Type};

use super::Joiner;
use super::access::{Bounds, LOOKUP_COST, Link, Links};
use crate::block::{Block, comparisons};
use crate::flow::{BINDING, Columns, Flow, columns_of};
use crate::opaque::Demand;
use crate::planner::Seed;
use crate::pushdown::{accepts, cutoff};
use crate::rewrite::call;
use crate::{CLOCK, ColumnId, Grouping, Join, Operator, Range, Relation};

impl Joiner<'_, '_, '_> {
    pub(super) fn join_derived(&mut self, input: &Relation) {
        let pushed = self.push_into(input);
        let (own, seeded) = (input.columns(), self.seed.columns());
        let uses = &(&input.free_columns() | &columns_of(&pushed)) - &own;
        let (optional, input) = if let Relation::Optional(inner) = input { (true, &**inner) } else { (false, input) };
        // Most bindings ask the clock the same question, so they share its answer.
        let is_clock = input.is_single_row() && input.tables() == [CLOCK];

        // With nothing to tell the seed's rows apart, sharing the input among them would only copy its rows.
        let is_bare = seeded.iter().all(|&column| column == BINDING);
        if self.at_seed && !optional && !is_clock && uses.is_subset(&seeded) && (!uses.is_empty() || is_bare) {
            let flow = self.flow.clone().settle(&(&seeded | &self.needs()));
            let seed = Seed { flow, key: self.seed.key.clone() };
            self.flow = self.planner.opaque(input, Demand { pushed, seed: &seed, wanted: &self.needs() });
            return;
        }
        let seed = match uses.is_subset(&seeded) && !is_clock {
            _ if uses.is_empty() => Seed::unit(),
            true => self.seed.clone(),
            false if self.are_own_key(&uses, input, &pushed) => self.domain(&uses, Vec::from_iter(uses.clone()), true),
            false => {
                let packed = self.pack(&uses, differs_by_row(input));
                self.domain(&uses, vec![packed], !is_clock)
            }
        };
        let right = self.planner.opaque(input, Demand { pushed, seed: &seed, wanted: &(&self.needs() & &own) });
        let linked = !Links::find(&self.block.conjuncts, &self.flow, &own).equal.is_empty();
        let rows = self.flow.rows * if linked { 1.0 } else { (right.rows / seed.flow.rows).max(1.0) };
        match input.is_single_row() {
            _ if optional => self.join_optional(right, &seed.key, &own, rows),
            true => self.join_single(right, &seed.key, &own),
            false => self.join_flows(right, &seed.key, rows),
        }
    }

    /// Takes the conjuncts that can be applied inside `input`. If the rows at hand are few, those include its ties to
    /// them, so that only the part of it that they ask for is computed.
    fn push_into(&mut self, input: &Relation) -> Vec<Expr> {
        let (seeded, constants) = (self.seed.columns(), &self.planner.constants);
        let at_hand: Columns = self.flow.columns.iter().copied().collect();
        let mut largest = 1.0;
        input.walk(&mut |part| largest = self.size(part).max(largest));
        let drives = self.planner.standing || self.flow.rows * LOOKUP_COST < largest;
        let moves = |conjunct: &mut Expr| {
            let is_tie = drives && conjunct.op == Op::Compare(Comparison::Eq);
            accepts(input, conjunct, if is_tie { &at_hand } else { &seeded }, constants)
        };
        let mut pushed: Vec<_> = self.block.conjuncts.extract_if(.., moves).collect();
        if let Relation::Window { calls, .. } = input {
            pushed.extend(self.block.conjuncts.iter().find(|bound| cutoff(calls, bound, &seeded).is_some()).cloned());
        }
        pushed
    }

    /// Whether the values of `columns` can find their own rows of `input` without being [packed](Self::pack). They can if
    /// equal ones are written alike, and a NULL has no rows to find.
    fn are_own_key(&self, columns: &Columns, input: &Relation, pushed: &[Expr]) -> bool {
        let conjuncts = Block::new(input, pushed.to_vec()).conjuncts;
        let is_compared =
            |column| conjuncts.iter().flat_map(comparisons).any(|(it, ..)| it.as_column() == Some(column));
        !self.planner.is_lasting()
            && !differs_by_row(input)
            && columns.iter().all(|&column| !self.flow.typed(column).1.is_spelled() && is_compared(column))
    }

    /// Gives the rows at hand a column that has the values of `columns` packed as they are written, so that NULL finds NULL
    /// and 1.0 does not find 1.00. With `per_row`, equal rows are kept apart too.
    fn pack(&mut self, columns: &Columns, per_row: bool) -> ColumnId {
        let packed = self.planner.ids.fresh();
        let unique = per_row.then(|| call("gen_random_uuid", Vec::new()).expect("it is built in"));
        let parts = columns.iter().map(|&column| self.flow.expr(column)).chain(unique);
        let pack = Expr::new(Type::Bytea, Op::Pack, parts.collect());
        self.flow = self.flow.clone().extend(&(&self.needs() | columns), vec![(packed, pack)]);
        packed
    }

    /// The distinct values of `columns` among the rows at hand, which `key` tells apart.
    fn domain(&mut self, columns: &Columns, mut key: Vec<ColumnId>, per_binding: bool) -> Seed {
        let kept = self.needs().into_iter().chain(columns.iter().chain(&key).copied()).collect();
        self.flow = self.flow.clone().settle(&kept).shared();
        if per_binding && self.flow.has(BINDING) {
            key.insert(0, BINDING);
        }
        let others = columns.iter().filter(|column| !key.contains(column));
        let values = self.flow.clone().select(&Vec::from_iter(key.iter().chain(others).copied()));
        let distinct = Grouping { group: values.columns.len(), aggregates: Vec::new() };
        Seed { flow: values.through(Operator::Aggregate(Arc::new(distinct)), Vec::new()).shared(), key }
    }

    /// Joins the rows at hand to `right`, with which they have the columns `shared`, on whatever else links them too.
    pub(super) fn join_flows(&mut self, right: Flow, shared: &[ColumnId], rows: f64) {
        let right = self.spread_list(right, shared);
        let own = self.brought_by(&right);
        let links = Links::find(&self.block.conjuncts, &self.flow, &own);
        let range = links.range(Bounds::guessed_share).filter(|range| !self.is_risky(&range.inner));
        if links.equal.is_empty()
            && range.as_ref().is_none_or(|range| range.exprs().len() < 2)
            && let Some(range) = self.enclosed_by(&right, &own)
        {
            return self.join_enclosing(right, shared, &own, &range, rows);
        }
        let (left, right) =
            self.sides(right, shared, &own, links.equal, range.as_ref().map(|r| (r.exprs(), vec![&r.inner])));
        // Run once, a join holds its right side and streams its left.
        let swap = !self.planner.live && range.is_none() && left.flow.rows < right.flow.rows;
        self.flow = if swap { join(right, left, None, rows) } else { join(left, right, range.as_ref(), rows) }.into();
    }

    fn join_enclosing(&mut self, mut right: Flow, shared: &[ColumnId], own: &Columns, range: &Bounds, rows: f64) {
        self.filter_alone(&mut right);
        let (points, bounds) = self.sides(right, shared, own, Vec::new(), Some((vec![&range.inner], range.exprs())));
        self.flow = join(bounds, points, Some(range), rows).into();
    }

    fn join_optional(&mut self, right: Flow, shared: &[ColumnId], own: &Columns, rows: f64) {
        let (left, right) = self.sides(right, shared, own, Vec::new(), None);
        let mut joined = join(left, right, None, rows);
        joined.spec.outer = true;
        self.flow = joined.into();
    }

    /// `single` has one row for each value of `shared`. If the rows at hand are compared with it, it goes on the side of
    /// the bounds, where a change to it touches only the rows that it passes.
    fn join_single(&mut self, single: Flow, shared: &[ColumnId], own: &Columns) {
        let (rows, at_hand) = (self.flow.rows, self.flow.columns.iter().copied().collect());
        let links = Links::find(&self.block.conjuncts, &single, &at_hand);
        let links = links.retain(|link| !columns_of([&link.outer]).is_disjoint(own));
        let Some(range) = links.range(Bounds::guessed_share).filter(|_| self.planner.live && links.equal.is_empty())
        else {
            return self.join_flows(single, shared, rows);
        };
        let is_bound = |conjunct: &Expr| {
            comparisons(conjunct).any(|(inner, comparison, outer)| {
                let bound = match comparison {
                    Comparison::Gt | Comparison::Ge => &range.lower,
                    Comparison::Lt | Comparison::Le => &range.upper,
                    Comparison::Eq | Comparison::Ne => &None,
                };
                *inner == range.inner && bound.as_ref() == Some(outer)
            })
        };
        let tests: Vec<_> = self.block.conjuncts.extract_if(.., |conjunct| is_bound(conjunct)).collect();
        let needs = self.needs();
        self.block.conjuncts.extend(tests);
        let (rows_side, mut bounds) =
            self.sides(single, shared, own, Vec::new(), Some((vec![&range.inner], range.exprs())));
        bounds.keep.sort_by_key(|column| !needs.contains(column));
        let steady = bounds.keep.iter().filter(|column| needs.contains(column)).count();

        let mut joined = join(bounds, rows_side, Some(&range), rows);
        joined.spec.steady = Some(steady);
        self.flow = joined.into();
        self.block.conjuncts.extract_if(.., |conjunct| is_bound(conjunct)).for_each(|test| self.flow.filter(test));
        self.flow = self.flow.clone().settle(&needs);
    }

    /// Readies the rows at hand and `right` for a join on `equal` and `shared`, each with any further keys of its own.
    fn sides(
        &mut self,
        right: Flow,
        shared: &[ColumnId],
        own: &Columns,
        equal: Vec<Link>,
        further: Option<(Vec<&Expr>, Vec<&Expr>)>,
    ) -> (Side, Side) {
        equal.iter().rev().for_each(|link| _ = self.block.conjuncts.remove(link.conjunct));
        let (shared, further) =
            (shared.iter().map(|&id| right.expr(id)).collect::<Vec<_>>(), further.unwrap_or_default());
        let outer: Vec<_> = equal.iter().map(|link| &link.outer).chain(&shared).chain(further.0).collect();
        let inner: Vec<_> = equal.iter().map(|link| &link.inner).chain(&shared).chain(further.1).collect();
        let left_keys = self.outer_keys(&outer);
        let needs = self.needs();
        let (right, right_keys) = self.planner.materialize(right, &needs, &inner);
        let side = |flow: Flow, mut keys: Vec<_>, wanted: &Columns| Side {
            keep: flow.among(wanted),
            ranged: keys.split_off(equal.len() + shared.len()),
            keys,
            flow,
        };
        (side(self.flow.clone(), left_keys, &needs), side(right, right_keys, &(&needs & own)))
    }
}

/// Whether a part of it that depends on the outer row is volatile, so that it must run again even for an equal one.
fn differs_by_row(relation: &Relation) -> bool {
    let mut differs = false;
    relation.walk(&mut |part| {
        differs |= part.exprs().into_iter().any(Expr::is_volatile) && !part.free_columns().is_empty();
    });
    differs
}

struct Side {
    flow: Flow,
    keys: Vec<ColumnId>,
    /// On the left a range's bounds, and on the right its column.
    ranged: Vec<ColumnId>,
    keep: Vec<ColumnId>,
}

struct Joined {
    spec: Join,
    sides: [Side; 2],
    rows: f64,
}

fn join(left: Side, right: Side, range: Option<&Bounds>, rows: f64) -> Joined {
    let range =
        range.map(|range| Range::new(right.flow.position(right.ranged[0]), range, &left.flow.positions(&left.ranged)));
    let sides = [left, right];
    let keys = sides.each_ref().map(|side| side.flow.positions(&side.keys));
    let keep = sides.each_ref().map(|side| side.flow.positions(&side.keep));
    Joined { spec: Join { keys, range, keep, outer: false, steady: None }, sides, rows }
}

impl From<Joined> for Flow {
    fn from(Joined { spec, sides, rows }: Joined) -> Self {
        let columns = sides.iter().flat_map(|side| side.keep.iter().map(|&id| side.flow.typed(id))).collect();
        let inputs = sides.iter().map(|side| side.flow.plan()).collect();
        let flow = Self::new(Operator::Join(Arc::new(spec)), inputs, columns, rows.max(1.0));
        // A binding's id comes first, whichever side it was on.
        let mut columns = flow.columns.clone();
        columns.sort_by_key(|&column| column != BINDING);
        flow.select(&columns)
    }
}
