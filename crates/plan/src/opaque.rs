//! Plans the relations that end a block: those whose rows do not each come from one row of a join.

use std::sync::Arc;

use tidewatch_types::{Expr, Type, Value};

use crate::block::Block;
use crate::flow::{Columns, Flow, columns_of, typed};
use crate::planner::{Planner, Seed};
use crate::pushdown::{cutoff, translate};
use crate::{Aggregate, ColumnId, Grouping, Operator, Recursion, Relation, SortKey, Top, WindowCall, Windowing};

/// What is asked of a relation: for each row of `seed`, its rows that pass `pushed`, with at least the `wanted` columns.
pub(crate) struct Demand<'a> {
    pub pushed: Vec<Expr>,
    pub seed: &'a Seed,
    pub wanted: &'a Columns,
}

impl Planner<'_> {
    pub fn opaque(&mut self, relation: &Relation, demand: Demand<'_>) -> Flow {
        match relation {
            Relation::Aggregate { input, group, aggregates } => self.aggregate(input, group, aggregates, demand),
            Relation::Top { input, partition, order, limit, offset } => {
                self.top(input, partition, order, [limit, offset], demand)
            }
            Relation::Window { input, partition, order, calls } => self.window(input, partition, order, calls, demand),
            Relation::Union { columns, branches, outputs, .. } => self.union(columns, branches, outputs, demand),
            Relation::Recursive { columns, branches, outputs, distinct } => {
                self.recursive(columns, branches, outputs, *distinct, demand)
            }
            Relation::Compute { input, columns } => {
                let kept = demand.wanted.iter().chain(&demand.seed.key).copied().collect();
                let needs = &kept | &columns_of(columns.iter().map(|(_, expr)| expr));
                self.relation(input, demand.pushed, demand.seed, &needs).extend(&kept, columns.clone())
            }
            Relation::Barrier(input) => {
                let kept = demand.wanted.iter().chain(&demand.seed.key).copied().collect();
                self.relation(input, demand.pushed, demand.seed, &kept).settle(&kept)
            }
            _ => self.relation(relation, demand.pushed, demand.seed, demand.wanted),
        }
    }

    fn aggregate(
        &mut self,
        input: &Relation,
        group: &[(ColumnId, Expr)],
        aggregates: &[(ColumnId, Aggregate)],
        Demand { pushed, seed, wanted }: Demand<'_>,
    ) -> Flow {
        let carried = seed.carried(wanted);
        let mut columns = [&carried, group].concat();
        let mut outputs = typed(&columns);
        let mut grouping = Grouping { group: columns.len(), aggregates: Vec::new() };
        for (column, mut call) in aggregates.iter().filter(|(column, _)| wanted.contains(column)).cloned() {
            if call.function.minds_order() && !call.distinct {
                call.order.extend(input.natural_order());
            }
            self.place_all(&mut columns, call.exprs_mut());
            outputs.push((column, call.ty));
            grouping.aggregates.push(call);
        }
        let flow = self.project(input, translate(&pushed, group), seed, columns);
        let mut inputs = vec![flow.plan()];
        inputs.extend(group.is_empty().then(|| seed.flow.clone().project(carried).plan()));
        let rows = if group.is_empty() { seed.flow.rows } else { seed.flow.rows.max(flow.rows.powf(0.75)) };
        Flow::new(Operator::Aggregate(Arc::new(grouping)), inputs, outputs, rows)
    }

    /// Makes each of `exprs` a column, and refer to its position.
    pub fn place_all<'e>(
        &mut self,
        columns: &mut Vec<(ColumnId, Expr)>,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) {
        exprs.into_iter().for_each(|expr| *expr = Expr::column(expr.ty, self.place(columns, expr)));
    }

    /// The rows of `input`, laid out for an operator that sorts them: `leading`, then the rest of what is `wanted`, then
    /// whatever `place` adds.
    fn sortable<T>(
        &mut self,
        input: &Relation,
        leading: Vec<(ColumnId, Expr)>,
        uses: Columns,
        Demand { pushed, seed, wanted }: Demand<'_>,
        place: impl FnOnce(&mut Self, &mut Vec<(ColumnId, Expr)>) -> T,
    ) -> (Flow, T) {
        let needs = &(&uses | wanted) | &columns_of(leading.iter().map(|(_, expr)| expr));
        let flow = self.relation(input, pushed, seed, &needs);
        let rest = flow.among(wanted).into_iter().filter(|id| leading.iter().all(|(column, _)| column != id));
        let mut columns = leading.iter().cloned().chain(rest.map(|id| (id, flow.expr(id)))).collect();
        let placed = place(self, &mut columns);
        (flow.project(columns), placed)
    }

    fn top(
        &mut self,
        input: &Relation,
        partition: &[(ColumnId, Expr)],
        order: &[SortKey],
        counts: [&Expr; 2],
        demand: Demand<'_>,
    ) -> Flow {
        let cuts = counts.iter().any(|count| count.as_constant() != Some(Value::Null));
        if !cuts && (self.live || order.is_empty()) {
            return self.relation(input, Vec::new(), demand.seed, demand.wanted);
        }
        let leading = [&demand.seed.carried(&columns_of(counts)), partition].concat();
        // A plain `LIMIT` with no order takes the first rows that it meets, and stops.
        let streams = !self.live && order.is_empty() && leading.is_empty();
        let order = [order, &if streams || !cuts { Vec::new() } else { input.natural_order() }].concat();
        let (width, seeds, uses) =
            (leading.len(), demand.seed.flow.rows, columns_of(order.iter().map(|key| &key.expr)));
        let demand = Demand { pushed: translate(&demand.pushed, partition), ..demand };
        let (mut flow, order) =
            self.sortable(input, leading, uses, demand, |this, columns| this.place_order(columns, &order));
        let [limit, offset] = counts.map(|count| flow.resolve(count.clone()));
        if let Some(limit) = limit.as_constant().and_then(|limit| limit.as_int()).filter(|_| partition.is_empty()) {
            flow.rows = flow.rows.min(seeds * limit.max(1) as f64);
        }
        flow.through(Operator::Top(Arc::new(Top { partition: width, order, limit, offset })), Vec::new())
    }

    fn window(
        &mut self,
        input: &Relation,
        partition: &[Expr],
        order: &[SortKey],
        calls: &[(ColumnId, WindowCall)],
        mut demand: Demand<'_>,
    ) -> Flow {
        let used = demand.wanted | &columns_of(&demand.pushed);
        let calls = &calls.iter().filter(|(column, _)| used.contains(column)).cloned().collect::<Vec<_>>();
        if calls.is_empty() {
            return self.relation(input, demand.pushed, demand.seed, demand.wanted);
        }
        let outside = demand.seed.columns();
        let bounds: Vec<_> = demand.pushed.extract_if(.., |pushed| cutoff(calls, pushed, &outside).is_some()).collect();
        let cutoff = bounds.first().and_then(|bound| cutoff(calls, bound, &outside));
        let mut leading = demand.seed.carried(&Columns::new());
        partition.iter().for_each(|expr| _ = self.place(&mut leading, expr));
        let cutoff = cutoff.map(|(call, bound)| (call, self.place(&mut leading, bound)));

        let (ties, mut calls, partition) = (input.natural_order(), calls.to_vec(), leading.len());
        let keys = order.iter().chain(&ties).map(|key| &key.expr);
        let uses = columns_of(keys.chain(calls.iter().flat_map(|(_, call)| call.exprs())));
        let (flow, (order, ties)) = self.sortable(input, leading, uses, demand, |this, columns| {
            this.place_all(columns, calls.iter_mut().flat_map(|(_, call)| call.exprs_mut()));
            (this.place_order(columns, order), this.place_order(columns, &ties))
        });
        let added = calls.iter().map(|(column, call)| (*column, call.ty)).collect();
        let spec =
            Windowing { partition, order, ties, calls: calls.into_iter().map(|(_, call)| call).collect(), cutoff };
        flow.through(Operator::Window(Arc::new(spec)), added)
    }

    fn union(
        &mut self,
        columns: &[(ColumnId, Type)],
        branches: &[Relation],
        outputs: &[Vec<Expr>],
        demand: Demand<'_>,
    ) -> Flow {
        let flows = branches.iter().zip(outputs).map(|(branch, outputs)| {
            let mut defined = define(columns, outputs);
            let pushed = translate(&demand.pushed, &defined);
            defined.retain(|(column, _)| demand.wanted.contains(column));
            self.project(branch, pushed, demand.seed, [demand.seed.carried(demand.wanted), defined].concat())
        });
        Flow::union(&flows.collect::<Vec<_>>())
    }

    /// Rows go round with their depth, which is how many times the second branch has been applied.
    fn recursive(
        &mut self,
        columns: &[(ColumnId, Type)],
        [base, step]: &[Relation; 2],
        outputs: &[Vec<Expr>; 2],
        distinct: bool,
        Demand { seed, wanted, .. }: Demand<'_>,
    ) -> Flow {
        let carried = seed.carried(&(&(wanted | &step.free_columns()) | &columns_of(&outputs[1])));
        let base = self.project(base, Vec::new(), seed, [carried.clone(), define(columns, &outputs[0])].concat());
        let depth = self.ids.fresh();
        let working = Flow::new(
            Operator::Working,
            Vec::new(),
            [base.typed_columns(), vec![(depth, Type::Int8)]].concat(),
            base.rows,
        );
        let next = [carried, define(columns, &outputs[1]), vec![(depth, working.expr(depth))]].concat();
        let (spec, needs) =
            (Recursion { working: working.plan(), distinct }, columns_of(next.iter().map(|(_, expr)| expr)));
        let step = self.join_all(Block::new(step, Vec::new()), seed, Some(working), &needs).project(next);
        Flow::new(
            Operator::Recurse(Arc::new(spec)),
            vec![base.plan(), step.plan()],
            base.typed_columns(),
            base.rows * 10.0,
        )
    }
}

pub(crate) fn define(columns: &[(ColumnId, Type)], outputs: &[Expr]) -> Vec<(ColumnId, Expr)> {
    columns.iter().zip(outputs).map(|((column, _), expr)| (*column, expr.clone())).collect()
}
