//! `GROUP BY` over a stream. A group is complete once the frontier of one of its keys has passed it.

use tidewatch_types::expr::Op;
use tidewatch_types::{Error, Expr, Result};

use super::{Frontier, Gate, Rows, Streamer, Timed, Times, Work, never_final};
use crate::block::Block;
use crate::flow::{Columns, columns_of, typed};
use crate::pushdown::translate;
use crate::{Aggregate, ColumnId, Grouping, Relation};

/// Overlapping windows that a query only groups by, taken out of its block so that no row need be copied for each.
struct Hop {
    /// The column of a window's start.
    start: ColumnId,
    /// The starts of a row's first and last windows, and the distance between starts.
    args: [Expr; 3],
    /// The keys and filters that depend on the window alone.
    after: Block<'static>,
}

impl Streamer<'_> {
    pub(super) fn aggregate(
        &mut self,
        input: &Relation,
        group: &[(ColumnId, Expr)],
        aggregates: &[(ColumnId, Aggregate)],
        pushed: Vec<Expr>,
        wanted: &Columns,
    ) -> Result<Rows> {
        let mut calls: Vec<_> = aggregates.iter().filter(|(column, _)| wanted.contains(column)).cloned().collect();
        for (_, call) in calls.iter_mut().filter(|(_, call)| call.function.minds_order() && !call.distinct) {
            call.order.extend(input.natural_order());
        }
        let (mut block, mut columns) = (Block::new(input, translate(&pushed, group)), group.to_vec());
        let hop = Hop::take(&mut block, &mut columns, &columns_of(calls.iter().flat_map(|(_, call)| call.exprs())));

        let (width, mut outputs) = (columns.len(), typed(&columns));
        outputs.extend(calls.iter().map(|(column, call)| (*column, call.ty)));
        self.planner.place_all(&mut columns, calls.iter_mut().flat_map(|(_, call)| call.exprs_mut()));
        let grouping = Grouping { group: width, aggregates: calls.into_iter().map(|(_, call)| call).collect() };
        let starts = hop.as_ref().map(|hop| [0, 1].map(|end| self.planner.place(&mut columns, &hop.args[end])));
        let rows = self.block(block, &columns_of(columns.iter().map(|(_, expr)| expr)))?;

        if let Some((Hop { start, args: [earliest, latest, slide], after }, [first, last])) = hop.zip(starts) {
            let frontier = rows.times.of(&earliest).ok_or_else(no_period)?;
            let times = Times([(start, frontier.settled())].into());
            let gate =
                Gate { column: last, own: rows.times.of(&latest), late: Some((last, frontier.clone())), frontier };
            let (input, operator) = (self.seal(rows, columns), Timed::Hops { grouping, first, last, slide });
            outputs.push((start, earliest.ty));
            let rows = self.push(vec![input], Work::Timed(operator, vec![gate]), outputs, times);
            return Ok(self.finish(rows, after, wanted));
        }
        let keys = columns[..width].iter().map(|(_, expr)| expr);
        let (period, frontier) = rows.times.period(keys, self.example).ok_or_else(no_period)?;
        let (before, keys) = (rows.times.clone(), columns[..width].to_vec());
        let input = self.seal(rows, columns);
        let times = before.after_holding(keys.iter().enumerate(), (self.stages.len(), 0), Some(&keys[period].1));
        let work = Work::Timed(Timed::Periods { grouping, period }, vec![Gate::closing(period, frontier)]);
        Ok(self.push(vec![input], work, outputs, times))
    }
}

impl Gate {
    /// For an operator that is done with a value of `column` once its own frontier has passed that.
    pub(super) fn closing(column: usize, frontier: Frontier) -> Self {
        Self { column, own: Some(frontier.clone()), late: Some((column, frontier.clone())), frontier }
    }
}

impl Hop {
    /// `aggregated` is the columns that the aggregates read.
    fn take(block: &mut Block<'_>, group: &mut Vec<(ColumnId, Expr)>, aggregated: &Columns) -> Option<Self> {
        let (at, (start, args)) = block.inputs.iter().enumerate().find_map(|(at, input)| Some((at, as_hop(input)?)))?;
        let ends = block.computed.iter().filter(|(_, expr)| is_end(expr, start)).map(|(column, _)| *column);
        let bounds: Columns = ends.chain([start]).collect();
        let generated = &block.inputs[at].columns() | &bounds;
        let is_after = |expr: &Expr| !block.sources(&columns_of([expr])).is_disjoint(&generated);
        let can_move = |expr: &Expr| !is_after(expr) || columns_of([expr]).is_subset(&bounds);
        let asked = block.inputs.iter().flat_map(|input| input.free_columns()).chain(aggregated.iter().copied());

        let fits = block.sources(&asked.collect()).is_disjoint(&generated)
            && block.conjuncts.iter().chain(group.iter().map(|(_, expr)| expr)).all(can_move)
            && group.iter().any(|(_, expr)| expr.as_column().is_some_and(|column| bounds.contains(&column)));
        if !fits {
            return None;
        }
        let uses_bounds = |expr: &Expr| !columns_of([expr]).is_disjoint(&bounds);
        let mut after = Block::default();
        block.inputs.remove(at);
        after.conjuncts.extend(block.conjuncts.extract_if(.., |conjunct| uses_bounds(conjunct)));
        after.computed.extend(block.computed.extract_if(.., |(column, _)| bounds.contains(column)));
        after.computed.extend(group.extract_if(.., |(_, expr)| uses_bounds(expr)));
        Some(Self { start, args, after })
    }
}

/// A series from `date_bin(slide, …) + slide` to `date_bin(slide, …)` by `slide`, so that all rows' windows line up.
fn as_hop(relation: &Relation) -> Option<(ColumnId, [Expr; 3])> {
    let Relation::Series { columns, args } = relation else { return None };
    let [first, last, slide, ..] = &args[..] else { return None };
    let is_binned =
        |expr: &Expr| is_call(expr, "date_bin") && expr.args[0] == *slide && expr.args[2].as_constant().is_some();
    let lines_up = is_call(first, "+") && first.args[1] == *slide && is_binned(&first.args[0]) && is_binned(last);
    (lines_up && first.args[0].args[2] == last.args[2] && is_exact(slide))
        .then(|| (columns[0].0, [first.clone(), last.clone(), slide.clone()]))
}

fn is_end(expr: &Expr, start: ColumnId) -> bool {
    is_call(expr, "+") && expr.args[0].as_column() == Some(start) && is_exact(&expr.args[1])
}

fn is_call(expr: &Expr, name: &str) -> bool {
    matches!(expr.op, Op::Call(function) if function.name == name)
}

/// Whether it is a constant length of time that no calendar stretches.
fn is_exact(expr: &Expr) -> bool {
    use tidewatch_types::Value::Interval;
    matches!(expr.as_constant(), Some(Interval(length)) if length.months == 0 && length.days == 0 && length.micros > 0)
}

pub(super) fn no_period() -> Error {
    never_final(
        "an aggregate or DISTINCT with no period of ROWTIME",
        "Group by FLOOR(ROWTIME TO MINUTE) or by a window's bounds",
    )
}
