//! What needs a stream's rows in order: window functions, sessions, `ORDER BY`, and a `LIMIT` within a period.
//!
//! Each begins by holding rows until time has passed them. What looks only back along ROWTIME then goes row by row.
//! Anything else needs a period among its partition's keys, and is planned as usual for each period's rows.

use std::sync::Arc;

use tidewatch_types::key::Direction;
use tidewatch_types::{Expr, Result, Type, Value};

use super::{ARRIVED, Frontier, Gate, Rows, Streamer, Timed, Times, Work, never_final};
use crate::block::Block;
use crate::flow::{Columns, columns_of, typed};
use crate::planner::Seed;
use crate::pushdown::{cutoff, translate};
use crate::rewrite::call_in_zone;
use crate::{ColumnId, FrameBound, FrameUnits, Relation, SortKey, WindowCall, WindowFunction, Windowing};

/// A window's parts.
#[derive(Clone, Copy)]
struct Clause<'a> {
    partition: &'a [Expr],
    order: &'a [SortKey],
    ties: &'a [SortKey],
}

impl Streamer<'_> {
    /// The query's own `ORDER BY`.
    pub(super) fn sort(&mut self, rows: Rows, order: &[SortKey], wanted: &Columns) -> Result<Rows> {
        if !is_by_time(order, &rows.times) {
            return Err(never_final("an ORDER BY that does not begin with ROWTIME", "Order by ROWTIME first"));
        }
        let mut columns = self.lay_out(&rows, &[], wanted);
        let order = self.planner.place_order(&mut columns, order);
        Ok(self.hold(rows, columns, order[0].0, order[1..].into()))
    }

    pub(super) fn top(&mut self, relation: &Relation, pushed: Vec<Expr>, wanted: &Columns) -> Result<Rows> {
        let Relation::Top { input, partition, order, limit, offset } = relation else { unreachable!("it is a top") };
        let block = Block::new(input, translate(&pushed, partition));
        if [limit, offset].iter().all(|count| count.as_constant() == Some(Value::Null)) {
            return self.block(block, wanted);
        }
        let ties = input.natural_order();
        let keys: Vec<_> = partition.iter().map(|(_, expr)| expr.clone()).collect();
        let needs = &(wanted | &uses(Clause { partition: &keys, order, ties: &ties }, &[])) & &input.columns();
        let rows = self.block(block, &needs)?;
        let refusal = || never_final("LIMIT or DISTINCT ON with no period of ROWTIME", "Rank rows within a window");
        let (period, _) = rows.times.period(keys.iter(), self.example).ok_or_else(refusal)?;
        let mut rows = self.by_period(rows, relation, &keys[period], &needs, Vec::new(), wanted);
        let added: Vec<_> = partition.iter().filter_map(|(id, expr)| Some((*id, rows.times.of(expr)?))).collect();
        rows.times.0.extend(added);
        Ok(rows)
    }

    pub(super) fn window(&mut self, relation: &Relation, mut pushed: Vec<Expr>, wanted: &Columns) -> Result<Rows> {
        let Relation::Window { input, partition, order, calls } = relation else { unreachable!("it is a window") };
        let bounds: Vec<_> = pushed.extract_if(.., |it| cutoff(calls, it, &Columns::new()).is_some()).collect();
        let block = Block::new(input, pushed);
        let is_session = matches!(calls[0].1.function, WindowFunction::SessionStart | WindowFunction::SessionEnd);
        let calls: Vec<_> = calls.iter().filter(|(column, _)| wanted.contains(column)).cloned().collect();
        if calls.is_empty() {
            return self.block(block, wanted);
        }
        let ties = input.natural_order();
        let clause = Clause { partition, order, ties: if is_session { &[] } else { &ties } };
        let needs = &(wanted | &uses(clause, &calls)) & &input.columns();
        let rows = self.block(block, &needs)?;
        let by_time = is_by_time(order, &rows.times);

        match rows.times.period(partition.iter(), self.example) {
            _ if by_time && is_session => Ok(self.sessions(rows, clause, &calls, wanted)),
            period if by_time && calls.iter().all(|(_, call)| call.looks_only_back()) => {
                Ok(self.over(rows, clause, calls, period.map(|(at, _)| at), wanted))
            }
            Some((period, _)) if !is_session => {
                Ok(self.by_period(rows, relation, &partition[period], &needs, bounds, wanted))
            }
            _ if is_session => Err(never_final("SESSION on a time other than ROWTIME", "Give it ROWTIME")),
            _ => Err(never_final(
                &format!("{}() over rows that may be still to come", calls[0].1.name()),
                "Order the window by ROWTIME and end its frame at the current row, or partition it by a period of ROWTIME",
            )),
        }
    }

    /// Columns for `leading`, and then those of the rows that are `wanted`.
    fn lay_out(&mut self, rows: &Rows, leading: &[Expr], wanted: &Columns) -> Vec<(ColumnId, Expr)> {
        let leading = leading.iter().map(|expr| (self.planner.ids.fresh(), expr.clone()));
        leading.chain(rows.flow.among(wanted).into_iter().map(|column| (column, rows.flow.expr(column)))).collect()
    }

    /// Has these columns of the rows, once the frontier of the one at `time` has passed them.
    pub(super) fn hold(
        &mut self,
        rows: Rows,
        columns: Vec<(ColumnId, Expr)>,
        time: usize,
        order: Vec<(usize, Direction)>,
    ) -> Rows {
        let before = rows.times.clone();
        let frontier = before.of(&columns[time].1).expect("rows are held by a column that has a frontier");
        let input = self.seal(rows, columns.clone());
        let times = before.after_holding(columns.iter().enumerate(), (self.stages.len(), 0), Some(&columns[time].1));
        let work = Work::Timed(Timed::Hold { time, order }, vec![Gate::closing(time, frontier)]);
        self.push(vec![input], work, typed(&columns), times)
    }

    /// Runs `relation` on whole periods of the rows, which stand for its input and have the columns `needs`.
    fn by_period(
        &mut self,
        rows: Rows,
        relation: &Relation,
        period: &Expr,
        needs: &Columns,
        conjuncts: Vec<Expr>,
        wanted: &Columns,
    ) -> Rows {
        let mut columns = self.lay_out(&rows, &[], needs);
        let time = self.planner.place(&mut columns, period);
        let Rows { stage, flow, times } = self.hold(rows, columns, time, Vec::new());

        let ties = relation.inputs()[0].natural_order();
        let key = Some(ties.iter().filter_map(|key| Some(flow.position(key.expr.as_column()?))).collect());
        let mut relation = relation.clone();
        relation.inputs_mut()[0] = Relation::Table { table: ARRIVED, columns: flow.typed_columns(), key };
        if let Relation::Window { calls, .. } = &mut relation {
            calls.retain(|(column, _)| wanted.contains(column));
        }
        let flow = self.planner.relation(&relation, conjuncts, &Seed::unit(), wanted).extend(wanted, Vec::new());
        self.push(vec![stage], Work::Together(flow.plan()), flow.typed_columns(), times)
    }

    /// `period` is the place of a key of the partition that rises with time.
    fn over(
        &mut self,
        rows: Rows,
        clause: Clause<'_>,
        calls: Vec<(ColumnId, WindowCall)>,
        period: Option<usize>,
        wanted: &Columns,
    ) -> Rows {
        let added: Vec<_> = calls.iter().map(|(column, call)| (*column, call.ty)).collect();
        let mut calls: Vec<_> = calls.into_iter().map(|(_, call)| call).collect();
        let mut columns = self.lay_out(&rows, clause.partition, wanted);
        let [order, ties] = [clause.order, clause.ties].map(|keys| self.planner.place_order(&mut columns, keys));
        let time = order[0].0;
        let Rows { stage, flow, times } = {
            // What the calls read is held as it came, and a frame's constants are added only afterwards.
            let read = rows.flow.among(&columns_of(calls.iter().flat_map(WindowCall::exprs)));
            let missing: Vec<_> = read.into_iter().filter(|id| columns.iter().all(|column| column.0 != *id)).collect();
            columns.extend(missing.into_iter().map(|column| (column, rows.flow.expr(column))));
            self.hold(rows, columns, time, [&order[1..], &ties].concat())
        };
        let frontier_of = |at: usize| times.0.get(&flow.columns[at]).cloned();
        let own = frontier_of(time).expect("the rows were held by it");
        let frames = calls.iter().map(|call| frame_start(call, &own, flow.plan().types[time])).collect::<Option<_>>();
        let forget =
            frames.map(|starts| (time, Frontier::Least(starts))).or(period.and_then(|at| Some((at, frontier_of(at)?))));
        let gate = match forget.clone() {
            Some((column, frontier)) => Gate { column, frontier, own: frontier_of(column), late: None },
            None => Gate { column: time, frontier: own, own: None, late: None },
        };

        let mut columns: Vec<_> = flow.columns.iter().map(|&column| (column, flow.expr(column))).collect();
        self.planner.place_all(&mut columns, calls.iter_mut().flat_map(WindowCall::exprs_mut));
        let outputs = [typed(&columns), added].concat();
        let input = self.seal(Rows { stage, flow, times: Times::default() }, columns);
        let windowing = Arc::new(Windowing { partition: clause.partition.len(), order, ties, calls, cutoff: None });
        let operator = Timed::Over { windowing, forget: forget.map(|(column, _)| column) };
        self.push(vec![input], Work::Timed(operator, vec![gate]), outputs, times)
    }

    fn sessions(&mut self, rows: Rows, clause: Clause<'_>, calls: &[(ColumnId, WindowCall)], wanted: &Columns) -> Rows {
        let mut columns = self.lay_out(&rows, clause.partition, wanted);
        let (time, ty) = (self.planner.place(&mut columns, &clause.order[0].expr), clause.order[0].expr.ty);
        let held = self.hold(rows, columns, time, Vec::new());
        let (time_column, stage) = (held.flow.columns[time], self.stages.len());
        let frontier = held.times.0[&time_column].clone();

        let [start, end] = [WindowFunction::SessionStart, WindowFunction::SessionEnd].map(|function| {
            let called = calls.iter().find(|(_, call)| call.function == function);
            called.map_or_else(|| self.planner.ids.fresh(), |(column, _)| *column)
        });
        let open = Frontier::Least(vec![frontier.clone(), Frontier::Open { stage }]);
        let times = Times(
            [(time_column, open.clone()), (start, open), (end, Frontier::Next(Box::new(frontier.clone())))].into(),
        );
        // A session that is open has a row within the last gap. How long before that it began only its rows can tell.
        let gap = calls[0].1.arguments[0].clone();
        let until = call_in_zone("+", vec![Expr::column(ty, 0), gap.clone()], None);
        let own = until.map(|until| Frontier::Through(Box::new(frontier.clone()), until));
        let operator = Timed::Sessions { keys: clause.partition.len(), time, gap };
        let work = Work::Timed(operator, vec![Gate { column: time, frontier, own, late: None }]);
        self.push(vec![held.stage], work, [held.flow.typed_columns(), vec![(start, ty), (end, ty)]].concat(), times)
    }
}

fn is_by_time(order: &[SortKey], times: &Times) -> bool {
    order.first().is_some_and(|key| !key.direction.descending && times.of(&key.expr).is_some())
}

fn uses(clause: Clause<'_>, calls: &[(ColumnId, WindowCall)]) -> Columns {
    let keys = clause.order.iter().chain(clause.ties).map(|key| &key.expr);
    columns_of(clause.partition.iter().chain(keys).chain(calls.iter().flat_map(|(_, call)| call.exprs())))
}

/// The frontier of where a call's frames start, if it looks back only for a length of time.
fn frame_start(call: &WindowCall, time: &Frontier, ty: Type) -> Option<Frontier> {
    use WindowFunction::{Aggregate, FirstValue, LastValue, NthValue};
    let is_framed = matches!(call.function, Aggregate(_) | FirstValue | LastValue | NthValue);
    match &call.frame.start {
        _ if !is_framed || call.frame.units != FrameUnits::Range => None,
        FrameBound::CurrentRow => Some(time.clone()),
        FrameBound::Preceding(offset) => {
            let start = call_in_zone("-", vec![Expr::column(ty, 0), offset.clone()], call.frame.zone.clone())?;
            (start.ty == ty).then(|| Frontier::Through(Box::new(time.clone()), start))
        }
        FrameBound::Unbounded | FrameBound::Following(_) => None,
    }
}
