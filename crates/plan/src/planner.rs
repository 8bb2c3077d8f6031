//! From a query to its operators. Joins have a file of their own.

use std::sync::Arc;

use tidewatch_types::expr::Op;
use tidewatch_types::key::Direction;
use tidewatch_types::{Expr, Type, Value};

use crate::block::{Block, is_risky};
use crate::flow::{BINDING, Columns, Flow, columns_of};
use crate::identity::identity;
use crate::{
    Aggregate, AggregateCall, ColumnId, Grouping, LivePlan, Operator, Plan, Query, Relation, SortKey, Statistics, Top,
};

/// Plans a query to run once. The plan's columns are the query's outputs.
pub fn plan_once(query: &Query, statistics: &dyn Statistics) -> Plan {
    let mut planner = Planner { statistics, live: false, unused: query.relation.unused_column() + 1 };
    let outputs: Vec<_> = query.outputs.iter().map(|expr| (planner.fresh(), expr.clone())).collect();
    // A final `LIMIT` has usually sorted its rows as the query wants them.
    let sorted = matches!(&query.relation, Relation::Top { order, .. } if *order == query.order);
    if query.order.is_empty() || sorted {
        let flow = planner.relation(&query.relation, Vec::new(), &Seed::unit(), &columns_of(&query.outputs));
        return flow.project(outputs).plan();
    }
    let wanted = columns_of(query.outputs.iter().chain(query.order.iter().map(|key| &key.expr)));
    let flow = planner.relation(&query.relation, Vec::new(), &Seed::unit(), &wanted);
    let (mut columns, shown) = (outputs, query.outputs.len());
    let order = query.order.iter().map(|key| (planner.place(&mut columns, &key.expr), key.direction)).collect();
    let flow = sort(flow.project(columns), 0, order);
    flow.clone().select(&flow.columns[..shown]).plan()
}

/// Plans a template: a query whose parameters, of these types, come from each of its bindings.
pub fn plan_live(query: &Query, parameters: &[Type], statistics: &dyn Statistics) -> LivePlan {
    let mut planner = Planner { statistics, live: true, unused: query.relation.unused_column() + 1 };
    let constants: Vec<_> = parameters.iter().map(|&ty| (planner.fresh(), ty)).collect();
    let mut query = query.clone();
    query.for_each_expr(&mut |expr| {
        expr.rewrite(&mut |part| {
            if let Op::Parameter(parameter) = part.op {
                part.op = Op::Column(constants[parameter].0);
            }
        });
    });
    let bindings = Flow::new(Operator::Bindings, Vec::new(), [vec![(BINDING, Type::Int8)], constants].concat(), 1.0);
    let seed = Seed { flow: bindings, key: vec![BINDING] };

    let identity = identity(&query.relation);
    let mut wanted = columns_of(query.outputs.iter().chain(query.order.iter().map(|key| &key.expr)));
    wanted.extend(identity.iter().flatten());
    let flow = planner.relation(&query.relation, Vec::new(), &seed, &wanted);

    let mut columns = vec![(BINDING, flow.expr(BINDING))];
    columns.extend(query.outputs.iter().map(|expr| (planner.fresh(), expr.clone())));
    let order: Vec<_> = query.order.iter().map(|key| (planner.place(&mut columns, &key.expr), key.direction)).collect();
    let identity: Option<Vec<_>> =
        identity.map(|ids| ids.into_iter().map(|id| planner.place(&mut columns, &flow.expr(id))).collect());
    let flow = flow.project(columns);

    let root = flow.plan();
    let holds_rows =
        |node: &&Plan| matches!(node.operator, Operator::Join(_) | Operator::Aggregate(_) | Operator::Top(_));
    let snapshot = (!root.nodes().iter().any(holds_rows)).then(|| {
        let ties = identity.iter().flatten().map(|&column| (column, Direction::default()));
        if order.is_empty() { root.clone() } else { sort(flow, 1, order.iter().copied().chain(ties).collect()).plan() }
    });
    LivePlan { root, outputs: query.outputs.len(), identity, order, snapshot }
}

/// The rows for each of which a relation is planned.
#[derive(Clone)]
pub(crate) struct Seed {
    pub flow: Flow,
    /// Columns in which no two of its rows agree. Whatever is planned for the seed keeps them.
    pub key: Vec<ColumnId>,
}

impl Seed {
    pub fn unit() -> Self {
        Self { flow: Flow::new(Operator::Unit, Vec::new(), Vec::new(), 1.0), key: Vec::new() }
    }

    pub fn columns(&self) -> Columns {
        self.flow.columns.iter().copied().collect()
    }

    /// Its key, and those of its other columns that are `wanted`.
    fn carried(&self, wanted: &Columns) -> Vec<ColumnId> {
        self.flow.among(&wanted.iter().chain(&self.key).copied().collect())
    }
}

pub(crate) struct Planner<'a> {
    pub statistics: &'a dyn Statistics,
    pub live: bool,
    unused: ColumnId,
}

impl Planner<'_> {
    pub fn fresh(&mut self) -> ColumnId {
        self.unused += 1;
        self.unused - 1
    }

    /// Where `expr` is among `columns`, once added if it is not.
    fn place(&mut self, columns: &mut Vec<(ColumnId, Expr)>, expr: &Expr) -> usize {
        columns.iter().position(|(_, other)| other == expr).unwrap_or_else(|| {
            columns.push((self.fresh(), expr.clone()));
            columns.len() - 1
        })
    }

    /// For each row of `seed`, the rows of `relation` that pass `conjuncts`, with at least the `wanted` columns.
    pub fn relation(&mut self, relation: &Relation, conjuncts: Vec<Expr>, seed: &Seed, wanted: &Columns) -> Flow {
        let wanted = wanted.iter().chain(&seed.key).copied().collect();
        self.join_all(Block::new(relation, conjuncts), seed, &wanted)
    }

    /// Takes from `conjuncts` those that can be applied inside `relation`, rewritten for its input.
    pub fn push_into(&self, relation: &Relation, conjuncts: &mut Vec<Expr>, seed: &Seed) -> Vec<Expr> {
        let Relation::Aggregate { group, .. } = relation else { return Vec::new() };
        let constant = seed.columns();
        let mut pushed = Vec::new();
        conjuncts.retain(|conjunct| {
            let (mut inside, mut grouped, mut other) = (conjunct.clone(), false, false);
            inside.rewrite(&mut |part| match group.iter().find(|(column, _)| part.as_column() == Some(*column)) {
                Some((_, definition)) => (*part, grouped) = (definition.clone(), true),
                None => other |= part.as_column().is_some_and(|column| !constant.contains(&column)),
            });
            // Only a comparison treats all spellings of a group's value, such as 1.0 and 1.00, alike.
            let alike = !conjunct.any(&mut |part| {
                !matches!(part.op, Op::Compare(_) | Op::Any(_) | Op::IsNull | Op::And | Op::Or | Op::Not)
                    && part.args.iter().any(|arg| !columns_of([arg]).is_subset(&constant))
            });
            let moves = grouped && !other && alike && !is_risky(conjunct, &constant) && !inside.is_volatile();
            pushed.extend(moves.then_some(inside));
            !moves
        });
        pushed
    }

    /// Plans an input that is not part of any block. `pushed` came from [`Self::push_into`].
    pub fn opaque(&mut self, relation: &Relation, pushed: Vec<Expr>, seed: &Seed, wanted: &Columns) -> Flow {
        match relation {
            Relation::Aggregate { input, group, aggregates } => {
                let aggregates: Vec<_> = aggregates.iter().filter(|(column, _)| wanted.contains(column)).collect();
                self.aggregate(input, pushed, group, &aggregates, seed, wanted)
            }
            Relation::Top { input, order, limit, offset } => self.top(input, order, [limit, offset], seed, wanted),
            Relation::Compute { input, columns } => {
                let needs = wanted | &columns_of(columns.iter().map(|(_, expr)| expr));
                let flow = self.relation(input, pushed, seed, &needs);
                flow.extend(&wanted.iter().chain(&seed.key).copied().collect(), columns.clone())
            }
            _ => self.relation(relation, pushed, seed, wanted),
        }
    }

    fn aggregate(
        &mut self,
        input: &Relation,
        pushed: Vec<Expr>,
        group: &[(ColumnId, Expr)],
        aggregates: &[&(ColumnId, Aggregate)],
        seed: &Seed,
        wanted: &Columns,
    ) -> Flow {
        let carried = seed.carried(wanted);
        let mut columns: Vec<_> = carried.iter().map(|&column| (column, seed.flow.expr(column))).collect();
        columns.extend_from_slice(group);
        let mut outputs: Vec<_> = columns.iter().map(|(column, expr)| (*column, expr.ty)).collect();
        let mut grouping = Grouping { group: columns.len(), aggregates: Vec::new() };
        for (column, Aggregate { function, argument, ty }) in aggregates {
            let (argument_type, argument) = (argument.ty, self.place(&mut columns, argument));
            grouping.aggregates.push(AggregateCall { function: *function, argument, argument_type, ty: *ty });
            outputs.push((*column, *ty));
        }
        let flow = self.relation(input, pushed, seed, &columns_of(columns.iter().map(|(_, expr)| expr)));
        let flow = flow.project(columns);
        let mut inputs = vec![flow.plan()];
        inputs.extend(group.is_empty().then(|| seed.flow.clone().select(&carried).plan()));
        let rows = if group.is_empty() { 1.0 } else { flow.rows.powf(0.75) };
        Flow::new(Operator::Aggregate(Arc::new(grouping)), inputs, outputs, rows)
    }

    fn top(&mut self, input: &Relation, order: &[SortKey], counts: [&Expr; 2], seed: &Seed, wanted: &Columns) -> Flow {
        let cuts = counts.iter().any(|count| count.as_constant() != Some(Value::Null));
        if !cuts && (self.live || order.is_empty()) {
            return self.relation(input, Vec::new(), seed, wanted);
        }
        // Ties break the same way live and once, so that a subscriber holds what a plain query returns.
        let ties = identity(input).filter(|_| self.live || cuts && !order.is_empty()).unwrap_or_default();
        let mut needs = columns_of(order.iter().map(|key| &key.expr).chain(counts));
        needs.extend(wanted.iter().chain(&ties));
        let flow = self.relation(input, Vec::new(), seed, &needs);

        let partition = seed.carried(&columns_of(counts));
        let rest = flow.among(wanted).into_iter().filter(|column| !partition.contains(column));
        let mut columns: Vec<_> = partition.iter().copied().chain(rest).map(|id| (id, flow.expr(id))).collect();
        let ties = ties.into_iter().map(|id| SortKey { expr: flow.expr(id), direction: Direction::default() });
        let keys = order.iter().cloned().chain(ties);
        let order = keys.map(|key| (self.place(&mut columns, &key.expr), key.direction)).collect();
        let mut flow = flow.project(columns);
        let [limit, offset] = counts.map(|count| flow.resolve(count.clone()));
        if let Some(limit) = limit.as_constant().and_then(|limit| limit.as_int()) {
            flow.rows = flow.rows.min(limit.max(1) as f64);
        }
        same_columns(flow, Top { partition: partition.len(), order, limit, offset })
    }
}

fn sort(flow: Flow, partition: usize, order: Vec<(usize, Direction)>) -> Flow {
    let none = Expr::constant(Type::Int8, Value::Null);
    same_columns(flow, Top { partition, order, limit: none.clone(), offset: none })
}

fn same_columns(flow: Flow, top: Top) -> Flow {
    let columns = flow.columns.iter().map(|&column| flow.typed(column)).collect();
    Flow::new(Operator::Top(Arc::new(top)), vec![flow.plan()], columns, flow.rows)
}
