//! Sessions as ordinary window functions, for a query that is run once or kept current.

use std::mem::replace;

use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Expr, Type, Value};

use crate::planner::Ids;
use crate::rewrite::call_in_zone;
use crate::{Aggregate, AggregateFunction, ColumnId, Relation, SortKey, WindowCall, WindowFunction};

/// Replaces each [`SessionStart`](WindowFunction::SessionStart) and its end, unless `streams` says so of its input.
///
/// A row opens a session unless it is within the gap after the one before. Its session starts at the latest opening so
/// far, and ends a gap after the last row that has the same start.
pub(crate) fn lower(relation: &mut Relation, ids: &mut Ids, streams: &dyn Fn(&Relation) -> bool) {
    relation.rewrite(&mut |relation| {
        let Relation::Window { input, partition, order, calls } = relation else { return };
        if streams(input) {
            return;
        }
        let find = |function| calls.iter().find(|(_, call)| call.function == function);
        let (start, end) = (find(WindowFunction::SessionStart), find(WindowFunction::SessionEnd));
        let Some(gap) = start.or(end).map(|(_, call)| call.arguments[0].clone()) else { return };
        let [start, end] = [start, end].map(|call| call.map_or_else(|| ids.fresh(), |(id, _)| *id));
        let (time, [previous, last]) = (order[0].expr.clone(), [ids.fresh(), ids.fresh()]);
        let (column, null) = (|id| Expr::column(time.ty, id), || Expr::constant(time.ty, Value::Null));

        let arguments = vec![time.clone(), Expr::constant(Type::Int4, Value::Int(1)), null()];
        let lag = WindowCall { arguments, ..WindowCall::plain(WindowFunction::Lag, time.ty) };
        let rows = window(replace(&mut **input, Relation::unit()), partition, order, (previous, lag));

        let goes_on = time.clone().compare(Comparison::Lt, after(column(previous), &gap));
        let opening = Expr::new(time.ty, Op::Case, vec![goes_on, null(), time.clone()]);
        let rows = window(rows, partition, order, (start, greatest(opening)));

        partition.push(column(start));
        let rows = window(rows, partition, &[], (last, greatest(time.clone())));
        *relation = rows.compute(vec![(end, after(column(last), &gap))]);
    });
}

fn window(input: Relation, partition: &[Expr], order: &[SortKey], call: (ColumnId, WindowCall)) -> Relation {
    Relation::Window { input: Box::new(input), partition: partition.into(), order: order.into(), calls: vec![call] }
}

fn greatest(time: Expr) -> WindowCall {
    let ty = time.ty;
    WindowCall::plain(WindowFunction::Aggregate(Aggregate::plain(AggregateFunction::Max, time, ty)), ty)
}

/// A gap has no days or months, so it adds alike in every zone.
fn after(time: Expr, gap: &Expr) -> Expr {
    call_in_zone("+", vec![time, gap.clone()], None).expect("an interval adds to a timestamp")
}
