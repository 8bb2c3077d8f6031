//! The ways in: a query planned to run once or at each commit, and a template planned to stay live.

use std::sync::Arc;

use tidewatch_types::expr::{Context, Op};
use tidewatch_types::key::Direction;
use tidewatch_types::{Expr, Type, Value};

use crate::block::Block;
use crate::flow::{BINDING, Columns, Flow, columns_of};
use crate::stream::WithArrived;
use crate::{ColumnId, LivePlan, Operator, Plan, Query, Relation, SortKey, Statistics, Top, rewrite};

/// Plans a query to run once, at its fastest for parameters like the `example`. The plan's columns are the query's outputs.
pub fn plan_once(query: &Query, example: &Context, statistics: &dyn Statistics) -> Plan {
    plan_whole(query.clone(), Planner::new(query, example, statistics, false))
}

/// Plans a query to run at each commit on that commit's rows, which are the table [`ARRIVED`](crate::ARRIVED). It starts
/// from those and looks the others up, in [indexes](Plan::indexes) that the caller must make.
pub fn plan_standing(query: &Query, example: &Context, statistics: &dyn Statistics) -> Plan {
    let statistics = WithArrived { tables: statistics, rows: 1 };
    let (planner, mut query) = (Planner::new(query, example, &statistics, false), query.clone());
    crate::implied::add_weaker_exists(&mut query.relation);
    plan_whole(query, Planner { standing: true, ..planner })
}

fn plan_whole(mut query: Query, mut planner: Planner<'_>) -> Plan {
    rewrite::simplify(&mut query, &mut planner.ids);
    sort_before_effects(&mut query);
    let mut columns: Vec<_> = query.outputs.iter().map(|expr| (planner.ids.fresh(), expr.clone())).collect();
    // A final `LIMIT` has usually sorted its rows as the query wants them.
    let sorted = matches!(&query.relation, Relation::Top { order, partition, .. } if *order == query.order && partition.is_empty());
    let mut order = planner.place_order(&mut columns, if sorted { &[] } else { &query.order });
    if !order.is_empty() && rewrite::expands_rows(&query.relation) {
        order.extend(planner.place_order(&mut columns, &query.relation.natural_order()));
    }
    let flow = planner.project(&query.relation, Vec::new(), &Seed::unit(), columns);
    if order.is_empty() {
        return flow.plan();
    }
    let flow = sort(flow, 0, order);
    flow.clone().select(&flow.columns[..query.outputs.len()]).plan()
}

/// Plans a template: a query whose parameters, of these types, come from each of its bindings. If it `veils`, a row's
/// identity gives away no column that the query does not show.
pub fn plan_live(
    query: &Query,
    parameters: &[Type],
    veils: bool,
    example: &Context,
    statistics: &dyn Statistics,
) -> LivePlan {
    let (mut planner, mut query) = (Planner::new(query, example, statistics, true), query.clone());
    let identity = query.relation.identity();
    let readings = rewrite::follow_clock(&mut query, &mut planner.ids);
    rewrite::simplify(&mut query, &mut planner.ids);
    let constants: Vec<_> = parameters.iter().map(|&ty| (planner.ids.fresh(), ty)).collect();
    query.for_each_expr(&mut |expr| {
        expr.rewrite(&mut |part| {
            if let Op::Parameter(parameter) = part.op {
                part.op = Op::Column(constants[parameter].0);
            }
        });
    });
    let bindings = Flow::new(Operator::Bindings, Vec::new(), [vec![(BINDING, Type::Int8)], constants].concat(), 1.0);
    let seed = Seed { flow: bindings, key: vec![BINDING] };
    (planner.constants, planner.bindings) = (seed.columns(), Some(seed.clone()));

    let mut columns = vec![(BINDING, seed.flow.expr(BINDING))];
    columns.extend(query.outputs.iter().map(|expr| (planner.ids.fresh(), expr.clone())));
    let order = planner.place_order(&mut columns, &query.order);
    let identity: Option<Vec<_>> = identity.map(|ids| {
        let parts = Vec::from_iter(ids.into_iter().map(|(id, ty)| Expr::column(ty, id)));
        let is_hidden = veils && parts.iter().any(|part| !query.outputs.contains(part));
        let parts = if is_hidden { vec![Expr::veil(parts)] } else { parts };
        parts.iter().map(|part| planner.place(&mut columns, part)).collect()
    });
    let flow = planner.project(&query.relation, Vec::new(), &seed, columns);

    let root = flow.plan();
    let snapshot = root.nodes().iter().all(|node| !node.operator.holds_rows()).then(|| {
        let ties = identity.iter().flatten().map(|&column| (column, Direction::default()));
        if order.is_empty() { root.clone() } else { sort(flow, 1, order.iter().copied().chain(ties).collect()).plan() }
    });
    LivePlan {
        root,
        binding: seed.flow.plan().types.clone(),
        outputs: query.outputs.len(),
        identity,
        order,
        snapshot,
        readings,
    }
}

/// The rows for each of which a relation is planned.
#[derive(Clone)]
pub(crate) struct Seed {
    pub flow: Flow,
    /// Columns in which no two of its rows agree, and which are never NULL. Whatever is planned for the seed keeps them.
    pub key: Vec<ColumnId>,
}

impl Seed {
    pub fn unit() -> Self {
        Self { flow: Flow::new(Operator::Unit, Vec::new(), Vec::new(), 1.0), key: Vec::new() }
    }

    pub fn columns(&self) -> Columns {
        self.flow.columns.iter().copied().collect()
    }

    /// Its key, and then those of its other columns that are `wanted`, each as itself.
    pub fn carried(&self, wanted: &Columns) -> Vec<(ColumnId, Expr)> {
        let others = self.flow.among(wanted).into_iter().filter(|column| !self.key.contains(column));
        self.key.iter().copied().chain(others).map(|column| (column, self.flow.expr(column))).collect()
    }
}

/// Hands out column ids that a query does not use.
pub(crate) struct Ids(ColumnId);

impl Ids {
    pub fn fresh(&mut self) -> ColumnId {
        self.0 += 1;
        self.0
    }
}

pub(crate) struct Planner<'a> {
    pub statistics: &'a dyn Statistics,
    pub live: bool,
    /// Whether the plan runs once for each commit, for good. It looks its few rows up, in indexes that need not exist yet.
    pub standing: bool,
    example: &'a Context,
    /// The columns of a template's bindings.
    pub constants: Columns,
    pub bindings: Option<Seed>,
    pub ids: Ids,
}

impl<'a> Planner<'a> {
    pub fn new(query: &Query, example: &'a Context, statistics: &'a dyn Statistics, live: bool) -> Self {
        Self {
            statistics,
            live,
            standing: false,
            example,
            constants: Columns::new(),
            bindings: None,
            ids: Ids(query.relation.unused_column()),
        }
    }

    /// Whether the plan outlives the sizes that tables have now, and may ask for new indexes.
    pub fn is_lasting(&self) -> bool {
        self.live || self.standing
    }

    /// What an expression of the parameters alone comes to, for the example.
    pub fn example(&self, expr: &Expr) -> Option<Value<'static>> {
        let (mut expr, mut is_constant) = (expr.clone(), true);
        expr.rewrite(
            &mut |part| match part.as_column().map(|id| self.constants.iter().position(|&other| other == id)) {
                // The first of the constants is the binding's id.
                Some(Some(at @ 1..)) => part.op = Op::Parameter(at - 1),
                column => is_constant &= column.is_none(),
            },
        );
        (is_constant && !expr.is_volatile()).then(|| expr.evaluate_constant(self.example).ok())?
    }

    /// Where `expr` is among `columns`, once added if it is not.
    pub fn place(&mut self, columns: &mut Vec<(ColumnId, Expr)>, expr: &Expr) -> usize {
        columns.iter().position(|(_, other)| other == expr).unwrap_or_else(|| {
            columns.push((self.ids.fresh(), expr.clone()));
            columns.len() - 1
        })
    }

    pub fn place_order(&mut self, columns: &mut Vec<(ColumnId, Expr)>, order: &[SortKey]) -> Vec<(usize, Direction)> {
        order.iter().map(|key| (self.place(columns, &key.expr), key.direction)).collect()
    }

    /// For each row of `seed`, the rows of `relation` that pass `conjuncts`, with at least the `wanted` columns.
    pub fn relation(&mut self, relation: &Relation, conjuncts: Vec<Expr>, seed: &Seed, wanted: &Columns) -> Flow {
        self.join_all(Block::new(relation, conjuncts), seed, None, wanted)
    }

    /// Like [`relation`](Self::relation), with exactly these columns.
    pub fn project(
        &mut self,
        relation: &Relation,
        conjuncts: Vec<Expr>,
        seed: &Seed,
        columns: Vec<(ColumnId, Expr)>,
    ) -> Flow {
        self.relation(relation, conjuncts, seed, &columns_of(columns.iter().map(|(_, expr)| expr))).project(columns)
    }
}

/// As in PostgreSQL, an output such as `nextval(…)` is computed in the query's order.
fn sort_before_effects(Query { relation, outputs, order }: &mut Query) {
    if !order.is_empty() && outputs.iter().any(Expr::is_volatile) && !order.iter().any(|key| key.expr.is_volatile()) {
        *relation = std::mem::replace(relation, Relation::unit()).top(Vec::new(), order.clone(), None);
    }
}

fn sort(flow: Flow, partition: usize, order: Vec<(usize, Direction)>) -> Flow {
    let none = Expr::constant(Type::Int8, Value::Null);
    flow.through(Operator::Top(Arc::new(Top { partition, order, limit: none.clone(), offset: none })), Vec::new())
}
