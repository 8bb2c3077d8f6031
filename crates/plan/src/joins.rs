//! Joins a block's inputs to the seed one at a time, the most selective first, filtering as soon as it is safe.

use std::sync::Arc;

use tidewatch_types::expr::Op;
use tidewatch_types::{Expr, Type, Value};

use crate::access::{Access, Bounds, GROWN_ROWS, Link, Links, SELECTIVITY, TableInput};
use crate::block::{Block, is_risky};
use crate::flow::{Columns, Flow, columns_of};
use crate::planner::{Planner, Seed};
use crate::{ColumnId, Expand, Generator, Join, Match, Operator, Range, Relation};

/// How many rows can be scanned and hashed in the time of one index lookup.
const LOOKUP_COST: f64 = 6.0;
/// An `OR` of more arms than this is left as a filter.
const MOST_ARMS: usize = 8;

impl Planner<'_> {
    pub fn join_all(&mut self, block: Block<'_>, seed: &Seed, wanted: &Columns) -> Flow {
        let mut joiner = Joiner { planner: self, block, seed, wanted, flow: seed.flow.clone(), at_seed: true };
        while !joiner.block.inputs.is_empty() {
            joiner.filter(false);
            let input = joiner.take_best_input();
            joiner.join(input);
            joiner.at_seed = false;
        }
        joiner.finish()
    }
}

struct Joiner<'p, 's, 'q> {
    planner: &'p mut Planner<'s>,
    /// What is still to be done.
    block: Block<'q>,
    seed: &'p Seed,
    wanted: &'p Columns,
    /// What has been joined so far.
    flow: Flow,
    at_seed: bool,
}

impl<'s, 'q> Joiner<'_, 's, 'q> {
    fn needs(&self) -> Columns {
        self.block.needs(self.wanted)
    }

    fn is_risky(&self, expr: &Expr) -> bool {
        is_risky(expr, &self.seed.columns())
    }

    /// Applies the conjuncts whose columns are at hand. Those that can fail come last, and only if `risky`.
    fn filter(&mut self, risky: bool) {
        let conjuncts = std::mem::take(&mut self.block.conjuncts);
        let (mut ready, waiting): (Vec<_>, _) = conjuncts.into_iter().partition(|conjunct| {
            self.flow.can_evaluate(conjunct) && (!self.is_risky(conjunct) || risky && !conjunct.is_volatile())
        });
        self.block.conjuncts = waiting;
        ready.sort_by_cached_key(|conjunct| self.is_risky(conjunct));
        self.flow.rows = (self.flow.rows * SELECTIVITY.powi(ready.len().min(3) as i32)).max(1.0);
        ready.into_iter().for_each(|conjunct| self.flow.filter(conjunct));
    }

    /// Computes those of `columns` that the block defines, if all that they need is at hand.
    fn compute(&mut self, columns: &Columns) {
        let due = Block { computed: self.block.computed.clone(), ..Block::default() }.needs(columns);
        loop {
            let (needs, flow) = (&self.needs() | columns, &self.flow);
            let ready = |(column, expr): &mut (ColumnId, Expr)| due.contains(column) && flow.can_evaluate(expr);
            let added: Vec<_> = self.block.computed.extract_if(.., ready).collect();
            if added.is_empty() {
                return;
            }
            self.flow = self.flow.clone().extend(&needs, added);
        }
    }

    fn finish(mut self) -> Flow {
        self.filter(true);
        while let Some(conjunct) = self.block.conjuncts.first().cloned() {
            self.compute(&columns_of([&conjunct]));
            self.block.conjuncts.remove(0);
            self.flow.filter(conjunct);
            self.filter(true);
        }
        self.compute(self.wanted);
        self.flow
    }

    fn table(&self, relation: &Relation) -> Option<TableInput<'s>> {
        let Relation::Table { table, columns, .. } = relation else { return None };
        let Planner { statistics, live, .. } = *self.planner;
        Some(TableInput { table: *table, columns: columns.iter().map(|column| column.0).collect(), statistics, live })
    }

    /// The input that is linked to the rows at hand, if any is, and adds the fewest rows.
    fn take_best_input(&mut self) -> &'q Relation {
        let mut best = None;
        if self.block.inputs.len() > 1 {
            // A join on a computed column, such as a view's, needs that column now.
            let joined_on = self.block.conjuncts.iter().filter(|conjunct| matches!(conjunct.op, Op::Compare(_)));
            let (mut safe, constant) = (columns_of(joined_on), self.seed.columns());
            safe.retain(|id| self.block.computed.iter().any(|(c, expr)| c == id && !is_risky(expr, &constant)));
            self.compute(&safe);
            let costs = self.block.inputs.iter().map(|input| self.cost(input)).enumerate();
            best = costs.min_by(|a, b| a.1.0.cmp(&b.1.0).then(a.1.1.total_cmp(&b.1.1))).map(|(at, _)| at);
        }
        self.block.inputs.remove(best.unwrap_or(0))
    }

    /// A class, of which the lowest goes first, and the rows that `input` adds for each row at hand.
    fn cost(&self, input: &Relation) -> (u8, f64) {
        if !input.free_columns().iter().all(|&column| self.flow.has(column)) {
            return (3, 0.0);
        }
        let columns = input.columns();
        let links = Links::find(&self.block.conjuncts, &self.flow, &columns);
        let rows = match self.table(input) {
            Some(table) => table.access(&self.block.conjuncts, &self.flow).matched,
            None if links.equal.is_empty() => self.size(input),
            None => 1.0,
        };
        let local = &columns | &self.seed.columns();
        let filters = self.block.conjuncts.iter().filter(|conjunct| columns_of([*conjunct]).is_subset(&local)).count();
        let joins = |link: &Link| self.at_seed || !columns_of([&link.outer]).is_subset(&self.seed.columns());
        let links = links.retain(joins);
        let class = match links {
            _ if self.at_seed && !self.planner.live || rows <= 1.0 || !links.equal.is_empty() => 0,
            _ if !links.lists.is_empty() => 0,
            _ if !links.is_empty() => 1,
            _ => 2,
        };
        (class, rows * if filters > 0 { SELECTIVITY } else { 1.0 })
    }

    /// A rough count of a relation's rows.
    fn size(&self, relation: &Relation) -> f64 {
        let largest = || relation.inputs().iter().map(|input| self.size(input)).fold(1.0, f64::max);
        match relation {
            Relation::Table { .. } => self.table(relation).map_or(1.0, |table| table.rows()),
            Relation::Values { rows, .. } => rows.len() as f64,
            Relation::Series { .. } => GROWN_ROWS,
            Relation::Aggregate { group, .. } if group.is_empty() => 1.0,
            Relation::Aggregate { .. } => largest().powf(0.75),
            Relation::Top { limit, .. } => {
                largest().min(limit.as_constant().and_then(|limit| limit.as_int()).map_or(f64::MAX, |n| n as f64))
            }
            Relation::Filter { .. } => largest() * SELECTIVITY,
            Relation::Product(_) | Relation::Compute { .. } => largest(),
        }
    }

    fn join(&mut self, input: &Relation) {
        let lateral = self.at_seed || !input.free_columns().is_subset(&self.seed.columns());
        match input {
            Relation::Table { .. } => self.join_table(input),
            Relation::Values { columns, rows } if lateral => {
                self.expand(columns, rows.len() as f64, input.free_columns(), |flow| {
                    let resolve = |row: &Vec<Expr>| row.iter().map(|expr| flow.resolve(expr.clone())).collect();
                    Generator::Values(rows.iter().map(resolve).collect())
                });
            }
            Relation::Series { column, args } if lateral => {
                self.expand(&[*column], GROWN_ROWS, input.free_columns(), |flow| {
                    Generator::Series(args.iter().map(|arg| flow.resolve(arg.clone())).collect())
                });
            }
            _ => self.join_opaque(input),
        }
    }

    fn expand(&mut self, made: &[(ColumnId, Type)], rows: f64, uses: Columns, generator: impl Fn(&Flow) -> Generator) {
        self.filter(true);
        let needs = self.needs();
        let flow = self.flow.clone().settle(&(&needs | &uses));
        let kept = flow.among(&needs);
        let operator = Operator::Expand(Arc::new(Expand { keep: flow.positions(&kept), generator: generator(&flow) }));
        let columns = kept.iter().map(|&column| flow.typed(column)).chain(made.iter().copied()).collect();
        self.flow = Flow::new(operator, vec![flow.plan()], columns, flow.rows * rows);
    }

    fn join_table(&mut self, input: &Relation) {
        let table = self.table(input).expect("the input is a table");
        let access = table.access(&self.block.conjuncts, &self.flow);
        if access.index.is_empty() && self.join_by_arms(input, &table) {
            return;
        }
        let one_row = self.at_seed && self.seed.key.is_empty();
        let lookups = self.flow.rows * (LOOKUP_COST + access.read);
        if self.planner.live || one_row || !access.index.is_empty() && lookups <= table.rows().max(GROWN_ROWS) {
            return self.match_table(input, &table, access);
        }
        let rows = self.flow.rows * access.matched / table.rows();
        let columns = input.columns();
        let local =
            |conjunct: &mut Expr| columns_of([&*conjunct]).is_subset(&columns) && !is_risky(conjunct, &Columns::new());
        let local: Vec<_> = self.block.conjuncts.extract_if(.., local).collect();
        let right = self.planner.relation(input, local, &Seed::unit(), &self.needs());
        let rows = rows * right.rows;
        self.join_flows(right, &[], rows);
    }

    /// Serves `a = 1 OR b = 2` from an index for each arm. A row is taken from the first arm that it passes.
    fn join_by_arms(&mut self, input: &Relation, table: &TableInput<'_>) -> bool {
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
                && arms_of(conjunct).iter().all(|arm| !table.access(arm, &self.flow).index.is_empty())
        };
        let Some(at) = self.block.conjuncts.iter().position(indexed) else { return false };
        let disjunction = self.block.conjuncts.remove(at);
        let wanted = self.needs();
        let kept: Vec<_> = wanted.intersection(&at_hand).copied().collect();
        let start = self.flow.clone().settle(&(&wanted | &columns_of([&disjunction])));

        let mut branches = Vec::new();
        for (number, mut conjuncts) in arms_of(&disjunction).into_iter().enumerate() {
            conjuncts.extend(disjunction.args[..number].iter().map(|earlier| {
                let passed = vec![earlier.clone(), Expr::constant(Type::Bool, Value::Bool(false))];
                Expr::new(Type::Bool, Op::Not, vec![Expr::new(Type::Bool, Op::Coalesce, passed)])
            }));
            let access = table.access(&conjuncts, &start);
            let (block, flow) = (Block { conjuncts, ..Block::default() }, start.clone());
            let mut branch = Joiner { planner: self.planner, block, wanted: &wanted, flow, ..*self };
            branch.match_table(input, table, access);
            branches.push(branch.finish().select(&kept));
        }
        let columns = kept.iter().map(|&column| branches[0].typed(column)).collect();
        let rows = branches.iter().map(|branch| branch.rows).sum();
        self.flow = Flow::new(Operator::Union, branches.iter().map(Flow::plan).collect(), columns, rows);
        true
    }

    fn match_table(&mut self, input: &Relation, table: &TableInput<'_>, access: Access) {
        let Access { mut equal, list, range, index, matched, .. } = access;
        let rows = self.flow.rows * matched;
        // Until the match is made, the conjuncts that it will enforce keep their columns alive.
        let enforced: Vec<_> = equal.iter().chain(&list).map(|l| self.block.conjuncts[l.conjunct].clone()).collect();
        if let Some(list) = list {
            let member = (self.planner.fresh(), list.inner.ty);
            self.expand(&[member], 1.0, Columns::new(), |flow| Generator::Members(flow.resolve(list.outer.clone())));
            equal.push(Link { outer: Expr::column(member.1, member.0), ..list });
            equal.sort_by_key(|link| table.position(&link.inner));
        }
        self.block.conjuncts.retain(|conjunct| !enforced.contains(conjunct));

        let (keys, bounds) = self.outer_keys(&equal, range.as_ref());
        let needs = self.needs();
        let (flow, kept) = (&self.flow, self.flow.among(&needs));
        let Relation::Table { columns, .. } = input else { unreachable!("the input is a table") };
        let read: Vec<_> = (0..columns.len()).filter(|&at| needs.contains(&columns[at].0)).collect();
        let outputs = kept.iter().map(|&column| flow.typed(column)).chain(read.iter().map(|&at| columns[at])).collect();
        let spec = Match {
            table: table.table,
            index,
            equal: keys.into_iter().zip(equal.iter().map(|link| table.position(&link.inner))).collect(),
            range: range.map(|range| Range {
                column: table.position(&range.inner),
                lower: bounds[0],
                upper: bounds[1],
            }),
            keep: flow.positions(&kept),
            columns: read,
        };
        self.flow = Flow::new(Operator::Match(Arc::new(spec)), vec![flow.plan()], outputs, rows);
    }

    /// Makes the outer sides of links into columns of the rows at hand. Gives the positions of the keys and bounds.
    fn outer_keys(&mut self, equal: &[Link], range: Option<&Bounds>) -> (Vec<usize>, [Option<usize>; 2]) {
        let bounds = range.map_or([None; 2], |range| [range.lower.as_ref(), range.upper.as_ref()]);
        let exprs: Vec<_> = equal.iter().map(|link| &link.outer).chain(bounds.into_iter().flatten()).collect();
        if exprs.iter().any(|expr| self.is_risky(expr)) {
            // A filter such as `n <> 0` may be what makes the key safe.
            self.filter(true);
        }
        let needs = self.needs();
        let mut keys;
        (self.flow, keys) = self.planner.materialize(self.flow.clone(), &needs, &exprs);
        let mut bounded = keys.split_off(equal.len()).into_iter();
        (keys, bounds.map(|bound| bound.and_then(|_| bounded.next())))
    }

    fn join_opaque(&mut self, input: &Relation) {
        let pushed = self.planner.push_into(input, &mut self.block.conjuncts, self.seed);
        let constant = self.seed.columns();
        let seeded = !input.free_columns().is_empty() || !columns_of(&pushed).is_disjoint(&constant);
        let needs = self.needs();
        // With nothing else to tell bindings apart, sharing the input among them would only copy its rows.
        let alone = self.at_seed && needs.iter().all(|id| !constant.contains(id) || self.seed.key.contains(id));
        let unparameterized = alone && constant.len() == self.seed.key.len();
        if self.at_seed && (seeded || unparameterized) {
            let seed = Seed { flow: self.flow.clone().settle(&constant), key: self.seed.key.clone() };
            self.flow = self.planner.opaque(input, pushed, &seed, &needs);
            return;
        }
        let seed = if seeded { self.seed.clone() } else { Seed::unit() };
        let right = self.planner.opaque(input, pushed, &seed, &(&needs - &constant));
        let linked = !Links::find(&self.block.conjuncts, &self.flow, &input.columns()).equal.is_empty();
        let rows = if linked { self.flow.rows } else { self.flow.rows * right.rows };
        self.join_flows(right, &seed.key, rows);
    }

    /// Joins the rows at hand to `right`, with which they share the columns `shared`.
    fn join_flows(&mut self, right: Flow, shared: &[ColumnId], rows: f64) {
        let inner: Columns = right.columns.iter().copied().filter(|&column| !self.flow.has(column)).collect();
        let links = Links::find(&self.block.conjuncts, &self.flow, &inner);
        let (range, mut equal) = (links.range(|_| false), links.equal);
        for link in equal.iter().rev() {
            self.block.conjuncts.remove(link.conjunct);
        }
        equal.extend(shared.iter().map(|&id| Link { conjunct: 0, inner: right.expr(id), outer: right.expr(id) }));
        let range = range.filter(|range| range.inner.as_column().is_some() || !self.is_risky(&range.inner));

        let (left_keys, [lower, upper]) = self.outer_keys(&equal, range.as_ref());
        let needs = self.needs();
        let exprs: Vec<_> = equal.iter().map(|link| &link.inner).chain(range.iter().map(|r| &r.inner)).collect();
        let (right, mut right_keys) = self.planner.materialize(right, &needs, &exprs);
        let range = range.and_then(|_| Some(Range { column: right_keys.pop()?, lower, upper }));

        let mut sides =
            [(&self.flow, left_keys, self.flow.among(&needs)), (&right, right_keys, right.among(&(&needs & &inner)))];
        // Run once, a join holds its right side and streams its left.
        if !self.planner.live && range.is_none() && self.flow.rows < right.rows {
            sides.reverse();
        }
        let outputs = sides.iter().flat_map(|(flow, _, kept)| kept.iter().map(|&id| flow.typed(id))).collect();
        let inputs = sides.iter().map(|(flow, ..)| flow.plan()).collect();
        let keep = sides.each_ref().map(|(flow, _, kept)| flow.positions(kept));
        let spec = Join { keys: sides.map(|(_, keys, _)| keys), range, keep };
        self.flow = Flow::new(Operator::Join(Arc::new(spec)), inputs, outputs, rows.max(1.0));
    }
}

impl Planner<'_> {
    /// Settles `flow` with a column for each of `exprs`, and gives their positions.
    fn materialize(&mut self, flow: Flow, wanted: &Columns, exprs: &[&Expr]) -> (Flow, Vec<usize>) {
        let mut added = Vec::new();
        let mut column = |expr: &&Expr| {
            expr.as_column().unwrap_or_else(|| {
                added.push((self.fresh(), (*expr).clone()));
                added[added.len() - 1].0
            })
        };
        let keys: Vec<_> = exprs.iter().map(&mut column).collect();
        let wanted = wanted.iter().chain(&keys).copied().collect();
        let flow = if added.is_empty() { flow.settle(&wanted) } else { flow.extend(&wanted, added) };
        let positions = flow.positions(&keys);
        (flow, positions)
    }
}
