//! Joins a block's inputs to the seed one at a time, the most selective first, filtering as soon as it is safe.

mod access;
mod apart;
mod derived;
mod loose;
mod order;
mod tables;

use tidewatch_types::{Expr, Type};

use self::access::{GROWN_ROWS, SELECTIVITY};
use crate::block::{Block, is_risky};
use crate::flow::{Columns, Flow, columns_of};
use crate::planner::{Planner, Seed};
use crate::{ColumnId, Generator, Relation};

impl Planner<'_> {
    /// Joins the block to `start`, which has rows for each of the seed's, or else to the seed itself.
    pub fn join_all(&mut self, mut block: Block<'_>, seed: &Seed, start: Option<Flow>, wanted: &Columns) -> Flow {
        block.add_common_equalities();
        block.spell_out_equalities(&self.constants);
        if self.standing {
            block.add_implied_equalities();
        }
        let wanted = &wanted.iter().chain(&seed.key).copied().collect();
        let (at_seed, one_row) = (start.is_none(), start.is_none() && seed.key.is_empty());
        let flow = start.unwrap_or_else(|| seed.flow.clone());
        let mut joiner = Joiner { planner: self, block, seed, wanted, flow, at_seed, one_row };
        while let Some(input) = joiner.take_best_input() {
            if !joiner.join_apart(input) {
                joiner.join(input);
            }
            (joiner.at_seed, joiner.one_row) = (false, joiner.one_row && input.is_single_row());
        }
        joiner.finish()
    }

    /// Settles `flow` with a column for each of `exprs`, and gives their ids.
    fn materialize(&mut self, flow: Flow, wanted: &Columns, exprs: &[&Expr]) -> (Flow, Vec<ColumnId>) {
        let mut added = Vec::new();
        let mut column = |expr: &&Expr| {
            expr.as_column().unwrap_or_else(|| {
                added.push((self.ids.fresh(), (*expr).clone()));
                added[added.len() - 1].0
            })
        };
        let keys: Vec<_> = exprs.iter().map(&mut column).collect();
        let wanted = wanted.iter().chain(&keys).copied().collect();
        (if added.is_empty() { flow.settle(&wanted) } else { flow.extend(&wanted, added) }, keys)
    }
}

struct Joiner<'p, 's, 'q> {
    planner: &'p mut Planner<'s>,
    /// What is still to be done.
    block: Block<'q>,
    seed: &'p Seed,
    wanted: &'p Columns,
    /// The rows at hand: what has been joined so far.
    flow: Flow,
    /// Whether nothing has been.
    at_seed: bool,
    /// Whether there is certainly no more than one row at hand.
    one_row: bool,
}

impl Joiner<'_, '_, '_> {
    fn needs(&self) -> Columns {
        self.block.needs(self.wanted)
    }

    fn is_risky(&self, expr: &Expr) -> bool {
        is_risky(expr, &self.planner.constants)
    }

    /// Whether these columns are at hand, or can be computed from what is.
    fn can_provide(&self, columns: &Columns) -> bool {
        let is_computed = |id: &ColumnId| self.block.computed.iter().any(|(column, _)| column == id);
        self.block.sources(columns).iter().all(|column| self.flow.has(*column) || is_computed(column))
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

    /// Applies every conjunct that needs no further input, computing columns for it as it must.
    fn filter_all(&mut self) {
        loop {
            self.filter(true);
            let done = self.block.inputs.is_empty();
            let ready =
                |conjunct: &Expr| self.can_provide(&columns_of([conjunct])) && (done || !conjunct.is_volatile());
            let Some(at) = self.block.conjuncts.iter().position(ready) else { return };
            self.compute(&columns_of([&self.block.conjuncts[at]]));
            self.flow.filter(self.block.conjuncts.remove(at));
        }
    }

    /// Computes those of `columns` that the block defines, if all that they need is at hand.
    fn compute(&mut self, columns: &Columns) {
        let due = self.block.sources(columns);
        while self.block.computed.iter().any(|(column, expr)| due.contains(column) && self.flow.can_evaluate(expr)) {
            let (needs, flow) = (&self.needs() | &due, &self.flow);
            let ready = |(column, expr): &mut (ColumnId, Expr)| due.contains(column) && flow.can_evaluate(expr);
            let added = self.block.computed.extract_if(.., ready).collect();
            self.flow = self.flow.clone().extend(&needs, added);
        }
    }

    fn finish(mut self) -> Flow {
        self.filter_all();
        assert!(self.block.conjuncts.is_empty(), "a filter uses a column that nothing provides");
        self.compute(self.wanted);
        self.flow
    }

    fn join(&mut self, input: &Relation) {
        let uses = input.free_columns();
        let lateral = self.at_seed || !uses.is_subset(&self.seed.columns());
        let resolve = |flow: &Flow, exprs: &[Expr]| exprs.iter().map(|expr| flow.resolve(expr.clone())).collect();
        match input {
            Relation::Table { .. } => self.join_table(input),
            Relation::Values { columns, rows } if lateral => self.expand(columns, rows.len() as f64, uses, |flow| {
                Generator::Values(rows.iter().map(|row| resolve(flow, row)).collect())
            }),
            Relation::Series { columns, args } if lateral => {
                self.expand(columns, GROWN_ROWS, uses, |flow| Generator::Series(resolve(flow, args)));
            }
            Relation::Unnest { columns, arrays } if lateral => {
                self.expand(columns, 10.0, uses, |flow| Generator::Unnest(resolve(flow, arrays)));
            }
            Relation::Optional(inner) if self.join_optional_table(inner) => {}
            _ => self.join_derived(input),
        }
    }

    fn expand(&mut self, made: &[(ColumnId, Type)], rows: f64, uses: Columns, generator: impl Fn(&Flow) -> Generator) {
        self.filter(true);
        self.flow = self.flow.clone().expand(&self.needs(), made, rows, &uses, generator);
    }

    /// Makes expressions of the rows at hand into columns, for a join to compare.
    fn outer_keys(&mut self, exprs: &[&Expr]) -> Vec<ColumnId> {
        if exprs.iter().any(|expr| self.is_risky(expr)) {
            // A filter such as `n <> 0` may be what makes the key safe.
            self.filter(true);
        }
        let needs = self.needs();
        let (flow, keys) = self.planner.materialize(self.flow.clone(), &needs, exprs);
        self.flow = flow;
        keys
    }
}
