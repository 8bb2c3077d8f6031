//! Rewrites that come before planning. Each leaves a query that means the same, in fewer kinds of relation.

use std::mem::replace;

use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Expr, TableId, Type, Value, function};

use crate::block::{Block, comparisons};
use crate::flow::columns_of;
use crate::planner::Ids;
use crate::{Aggregate, AggregateFunction, ColumnId, Query, Relation};

/// The table from which live queries read the time: one row, of a `timestamptz` and then a `bigint` key.
pub const CLOCK: TableId = TableId(2);

pub(crate) fn simplify(query: &mut Query, ids: &mut Ids) {
    simplify_around(query, ids, &|_| false);
}

/// Leaves as they are the sessions and the `EXISTS` that `streams` says a streaming plan has operators for.
pub(crate) fn simplify_around(query: &mut Query, ids: &mut Ids, streams: &dyn Fn(&Relation) -> bool) {
    crate::sessions::lower(&mut query.relation, ids, streams);
    let mut minds_order = !query.order.is_empty() && expands_rows(&query.relation);
    query.relation.walk(&mut |relation| match relation {
        Relation::Aggregate { aggregates, .. } => minds_order |= aggregates.iter().any(|a| a.1.function.minds_order()),
        Relation::Window { .. } | Relation::Top { .. } => minds_order = true,
        _ => {}
    });
    query.relation.rewrite(&mut |relation| match relation {
        Relation::Exists(input) if !streams(input) => *relation = distinct_matches(input, ids),
        // The natural order of each of these is by its last column.
        Relation::Values { columns, rows } if minds_order && rows.len() > 1 => number(columns, rows, ids),
        Relation::Union { columns, outputs, key: None, .. } if minds_order => number(columns, outputs, ids),
        Relation::Series { columns, .. } if minds_order && columns.len() == 1 => {
            columns.push((ids.fresh(), Type::Int8))
        }
        _ => {}
    });
}

fn number(columns: &mut Vec<(ColumnId, Type)>, rows: &mut [Vec<Expr>], ids: &mut Ids) {
    columns.push((ids.fresh(), Type::Int8));
    (0_i64..).zip(rows).for_each(|(number, row)| row.push(Expr::constant(Type::Int8, number.into())));
}

/// Whether it ends by making several rows of each, which a sort is expected to leave in their order.
pub(crate) fn expands_rows(relation: &Relation) -> bool {
    match relation {
        Relation::Compute { input, .. } | Relation::Filter { input, .. } => expands_rows(input),
        Relation::Product(inputs) => matches!(inputs.last(), Some(Relation::Series { .. } | Relation::Unnest { .. })),
        _ => false,
    }
}

/// `EXISTS (… WHERE inner = outer)` as a join to the distinct values of `inner`, so that either side can drive it.
pub(crate) fn distinct_matches(input: &Relation, ids: &mut Ids) -> Relation {
    let (block, outside) = (Block::new(input, Vec::new()), input.free_columns());
    let (mut group, mut links, mut inside) = (Vec::new(), Vec::new(), Vec::new());
    for conjunct in &block.conjuncts {
        let link = comparisons(conjunct).find(|(inner, comparison, outer)| {
            let (inner, outer) = (columns_of([*inner]), columns_of([*outer]));
            *comparison == Comparison::Eq
                && !inner.is_empty()
                && inner.is_disjoint(&outside)
                && !outer.is_empty()
                && outer.is_subset(&outside)
        });
        let Some((inner, _, outer)) = link else {
            inside.push(conjunct.clone());
            continue;
        };
        group.push((ids.fresh(), inner.clone()));
        links.push(Expr::column(inner.ty, group[group.len() - 1].0).compare(Comparison::Eq, outer.clone()));
    }
    let joined = Relation::Product(block.inputs.iter().map(|&input| input.clone()).collect());
    let computed = |input, column| Relation::Compute { input: Box::new(input), columns: vec![column] };
    let rest = inside.into_iter().fold(block.computed.into_iter().fold(joined, computed), Relation::filter);
    // Inputs that use computed columns would be out of their scope in `rest`, and show as free here.
    if links.is_empty() || !rest.free_columns().is_empty() {
        let group = vec![(ids.fresh(), Expr::constant(Type::Bool, Value::Bool(true)))];
        return Relation::Aggregate { input: Box::new(input.clone()), group, aggregates: Vec::new() };
    }
    links
        .into_iter()
        .fold(Relation::Aggregate { input: Box::new(rest), group, aggregates: Vec::new() }, Relation::filter)
}

/// Makes each expression of the time a subquery on [`CLOCK`]. A tick is then a change like any other, and a comparison
/// with the time is a range join, in which only the rows that the time passes are touched.
///
/// Gives those expressions.
pub(crate) fn follow_clock(query: &mut Query, ids: &mut Ids) -> Vec<Expr> {
    let mut found = Vec::new();
    query.relation.rewrite(&mut |relation| {
        let counts = match relation {
            Relation::Top { limit, offset, .. } => read_clock([limit, offset], ids, &mut found),
            _ => Vec::new(),
        };
        let readings = read_clock(relation.exprs_mut(), ids, &mut found);
        match relation.inputs_mut() {
            _ if readings.is_empty() => {}
            [] => *relation = beside(&readings, replace(relation, Relation::unit())),
            inputs => inputs.iter_mut().for_each(|input| *input = beside(&readings, replace(input, Relation::unit()))),
        }
        if !counts.is_empty() {
            *relation = beside(&counts, replace(relation, Relation::unit()));
        }
    });
    let readings =
        read_clock(query.outputs.iter_mut().chain(query.order.iter_mut().map(|key| &mut key.expr)), ids, &mut found);
    if !readings.is_empty() {
        query.relation = beside(&readings, replace(&mut query.relation, Relation::unit()));
    }
    found
}

fn beside(readings: &[Relation], relation: Relation) -> Relation {
    Relation::Product(readings.iter().cloned().chain([relation]).collect())
}

/// Replaces the largest parts that use the time and no column, and gives the relations that compute them.
fn read_clock<'a>(
    exprs: impl IntoIterator<Item = &'a mut Expr>,
    ids: &mut Ids,
    found: &mut Vec<Expr>,
) -> Vec<Relation> {
    fn visit(expr: &mut Expr, ids: &mut Ids, found: &mut Vec<Expr>, readings: &mut Vec<Relation>) {
        if !uses_time(expr) {
            return;
        }
        if let Some(turned) = age_as_deadline(expr) {
            *expr = turned;
        }
        if !columns_of([&*expr]).is_empty() {
            return expr.args.iter_mut().for_each(|arg| visit(arg, ids, found, readings));
        }
        found.push(expr.clone());
        let (time, reading) = (ids.fresh(), ids.fresh());
        let mut value = replace(expr, Expr::column(expr.ty, reading));
        value.rewrite(&mut |part| {
            if part.op == Op::Now {
                part.op = Op::Column(time);
            }
        });
        let columns = vec![(time, Type::TimestampTz), (ids.fresh(), Type::Int8)];
        let input = Box::new(Relation::Table { table: CLOCK, columns, key: Some(vec![1]) });
        let aggregates = vec![(reading, Aggregate::plain(AggregateFunction::Min, value, expr.ty))];
        readings.push(Relation::Aggregate { input, group: Vec::new(), aggregates });
    }
    let mut readings = Vec::new();
    exprs.into_iter().for_each(|expr| visit(expr, ids, found, &mut readings));
    readings
}

/// Whether it has `now()` within it.
pub fn uses_time(expr: &Expr) -> bool {
    expr.any(&mut |part| part.op == Op::Now)
}

/// `now() - seen > age` as `seen < now() - age`, and `due - now() < lead` as `due < now() + lead`. The difference of two
/// times is compared by its length, so the interval is first made into hours alone, which no calendar stretches.
fn age_as_deadline(expr: &Expr) -> Option<Expr> {
    let is_time = |side: &Expr| uses_time(side) && columns_of([side]).is_empty();
    comparisons(expr).find_map(|(difference, comparison, length)| {
        let (Op::Call(minus), [a, b]) = (&difference.op, &difference.args[..]) else { return None };
        if minus.name != "-" || a.ty != b.ty || !columns_of([length]).is_empty() {
            return None;
        }
        let (time, sign, row, comparison) = match (is_time(a), is_time(b)) {
            (true, false) => (a, "-", b, comparison.flipped()),
            (false, true) => (b, "+", a, comparison),
            _ => return None,
        };
        let (ty, length) = match a.ty {
            Type::Date if length.ty == Type::Int4 => (Type::Date, length.clone()),
            Type::Timestamp | Type::TimestampTz => (Type::Timestamp, call("interval_in_hours", vec![length.clone()])?),
            _ => return None,
        };
        let deadline =
            call(sign, vec![Expr { ty, ..time.clone() }, length]).filter(|_| time.args.is_empty() || time.ty == ty)?;
        Some(row.clone().compare(comparison, deadline))
    })
}

pub(crate) fn call(name: &str, args: Vec<Expr>) -> Option<Expr> {
    let resolved = function::resolve(name, &args.iter().map(|arg| Some(arg.ty)).collect::<Vec<_>>()).ok()?;
    Some(Expr::new(resolved.result, Op::Call(resolved.function), args))
}

/// Like [`call`], for a function that may depend on a time zone. With no `zone`, that is UTC.
pub(crate) fn call_in_zone(name: &str, args: Vec<Expr>, zone: Option<Expr>) -> Option<Expr> {
    let mut call = call(name, args)?;
    if matches!(call.op, Op::Call(function) if function.zoned) {
        call.args.push(zone.unwrap_or_else(|| Expr::constant(Type::Text, "UTC".into())));
    }
    Some(call)
}
