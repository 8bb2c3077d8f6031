//! Joins a stream's rows to another stream. Each side's ROWTIME must be bounded by the other's row, for that says when a
//! row can be let go.
//!
//! An inner join, a left join and `EXISTS` give a row as soon as it has a partner. Any other subquery *gathers* a row's
//! partners, and is planned as usual on those once no more can come.

use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Error, Expr, Result, Type};

use super::{ARRIVED, Frontier, Gate, JoinKind, Rows, Streamer, Timed, TimedJoin, Times, Work, never_final};
use crate::block::{Block, comparisons};
use crate::flow::{Columns, Flow, columns_of};
use crate::rewrite::{call, call_in_zone, distinct_matches};
use crate::{ColumnId, Operator, Relation};

/// What ties two streams together. Each pair is for the left and the right, as in [`TimedJoin`].
struct Ties {
    keys: Vec<[Expr; 2]>,
    bounds: [Bound; 2],
}

/// One side's `time` is at most the other side's `limit`.
#[derive(Clone)]
struct Bound {
    time: Expr,
    comparison: Comparison,
    limit: Expr,
}

impl Streamer<'_> {
    /// Takes the block's input at `at`, and joins the rows to it.
    pub(super) fn join(&mut self, left: Rows, block: &mut Block<'_>, at: usize, wanted: &Columns) -> Result<Rows> {
        if self.can_drive(block.inputs[at]) {
            let right = self.side(block, at, wanted)?;
            let ties = Ties::take(&mut block.conjuncts, [&left, &right])?;
            return Ok(self.pair(JoinKind::Inner, [left, right], ties, Vec::new(), &block.needs(wanted)));
        }
        let input = block.inputs.remove(at);
        let (needs, outside) = (block.needs(wanted), input.free_columns());
        let (kind, mut inner) = match input {
            Relation::Optional(inner) => (JoinKind::Left, Block::new(inner, Vec::new())),
            Relation::Exists(inner) => (JoinKind::Semi, Block::new(inner, Vec::new())),
            _ => return self.gather(left, input, &needs),
        };
        let mut on: Vec<_> = inner.conjuncts.extract_if(.., |it| !columns_of([&*it]).is_disjoint(&outside)).collect();
        let computed = inner.computed.iter().map(|(column, _)| *column).collect();
        if !inner.needs(&computed).is_disjoint(&outside) || !inner.inputs.iter().any(|it| self.can_drive(it)) {
            return self.gather(left, input, &needs);
        }
        let right = self.block(inner, &(&(&needs | &columns_of(&on)) & &input.inputs()[0].columns()))?;
        let ties = Ties::take(&mut on, [&left, &right])?;
        Ok(self.pair(kind, [left, right], ties, on, &needs))
    }

    fn pair(&mut self, kind: JoinKind, sides: [Rows; 2], ties: Ties, filters: Vec<Expr>, needs: &Columns) -> Rows {
        let Bound { time, comparison, .. } = ties.bounds[0].clone();
        let is_windowed =
            comparison == Comparison::Eq && sides[0].times.of(&time).is_some_and(|it| !it.is_of_rowtime());
        let needs = if is_windowed { needs | &columns_of([&time]) } else { needs.clone() };
        let (rows, _) = self.timed_join(kind, sides, ties, filters, &needs);
        if !is_windowed {
            return rows;
        }
        // A window's pairs come all together, when it closes.
        let mut columns: Vec<_> = rows.flow.columns.iter().map(|&column| (column, rows.flow.expr(column))).collect();
        let time = self.planner.place(&mut columns, &time);
        self.hold(rows, columns, time, Vec::new())
    }

    /// Also gives the right side's kept columns.
    fn timed_join(
        &mut self,
        kind: JoinKind,
        sides: [Rows; 2],
        Ties { keys, bounds }: Ties,
        filters: Vec<Expr>,
        needs: &Columns,
    ) -> (Rows, Vec<(ColumnId, Type)>) {
        let needs = needs | &columns_of(&filters);
        let kept = sides
            .each_ref()
            .map(|side| Vec::from_iter(side.flow.among(&needs).into_iter().map(|id| side.flow.typed(id))));
        let mut columns =
            kept.each_ref().map(|kept| Vec::from_iter(kept.iter().map(|&(id, ty)| (id, Expr::column(ty, id)))));
        let mut place = |port: usize, expr: &Expr| self.planner.place(&mut columns[port], expr);
        let pair = Flow::new(Operator::Input, Vec::new(), kept.concat(), 1.0);
        let spec = TimedJoin {
            kind,
            keys: [0, 1].map(|port| keys.iter().map(|key| place(port, &key[port])).collect()),
            time: [0, 1].map(|port| place(port, &bounds[port].time)),
            deadline: [0, 1].map(|port| place(port, &bounds[1 - port].limit)),
            strict: [0, 1].map(|port| bounds[1 - port].comparison == Comparison::Lt),
            keep: kept.each_ref().map(|kept| (0..kept.len()).collect()),
            filters: filters.into_iter().map(|filter| pair.resolve(filter)).collect(),
        };

        let before = sides.each_ref().map(|side| side.times.clone());
        let inputs: Vec<_> = sides.into_iter().zip(columns.clone()).map(|(side, it)| self.seal(side, it)).collect();
        let stage = self.stages.len();
        let frontiers = [0, 1].map(|port| before[port].of(&bounds[port].time).expect("a bound is on a time"));
        let gates = [0, 1].map(|port| {
            let mut frontier = frontiers[1 - port].clone();
            if kind == JoinKind::Gather && port == 1 {
                frontier = Frontier::Least(vec![frontier, Frontier::Held { stage, port: 0, column: spec.time[0] }]);
            }
            Gate {
                column: spec.deadline[port],
                frontier: if spec.strict[port] { Frontier::Next(Box::new(frontier)) } else { frontier },
                own: before[port].of(&bounds[1 - port].limit),
                // A late row's partners may be gone, and it must not be said to have had none.
                late: (port == 0 && kind != JoinKind::Inner).then(|| (spec.time[0], frontiers[0].clone())),
            }
        });

        let held = |port: usize| {
            before[port].after_holding(columns[port][..kept[port].len()].iter().enumerate(), (stage, port), None).0
        };
        let times = Times(held(0).into_iter().chain(held(1).into_iter().filter(|_| kind == JoinKind::Inner)).collect());
        let [left, right] = kept;
        let outputs = match kind {
            JoinKind::Inner | JoinKind::Left => [&left[..], &right].concat(),
            JoinKind::Semi => left,
            JoinKind::Gather => [left, vec![(self.planner.ids.fresh(), Type::Int8)]].concat(),
        };
        (self.push(inputs, Work::Timed(Timed::Join(spec), gates.into()), outputs, times), right)
    }

    /// Joins the rows to a subquery, in which their partners take the stream's place.
    fn gather(&mut self, left: Rows, subquery: &Relation, needs: &Columns) -> Result<Rows> {
        let mut subquery = subquery.clone();
        let rows = self.gather_within(left, &mut subquery, needs.clone())?;
        subquery.rewrite(&mut |part| {
            if let Relation::Exists(input) = part {
                *part = distinct_matches(input, &mut self.planner.ids);
            }
        });
        Ok(self.finish(rows, Block::new(&subquery, Vec::new()), needs))
    }

    /// `needs` has the columns that are used outside `relation`.
    fn gather_within(&mut self, left: Rows, relation: &mut Relation, needs: Columns) -> Result<Rows> {
        let original = relation.clone();
        let mut block = Block::new(&original, Vec::new());
        let streams: Vec<_> = (0..block.inputs.len()).filter(|&at| self.streams(block.inputs[at])).collect();
        let rows;
        let stand_in = if streams.len() > 1 || self.can_drive(block.inputs[streams[0]]) {
            let right = match streams[..] {
                [at] => self.side(&mut block, at, &needs)?,
                _ => self.uncorrelated(&mut block, original.free_columns(), &needs)?,
            };
            let ties = Ties::take(&mut block.conjuncts, [&left, &right])?;
            let (gathered, mut columns) =
                self.timed_join(JoinKind::Gather, [left, right], ties, Vec::new(), &block.needs(&needs));
            let number = |flow: &Flow| flow.expr(flow.columns[flow.columns.len() - 1]);
            let (asker, owner) = (number(&gathered.flow), self.planner.ids.fresh());
            rows = gathered;
            columns.push((owner, Type::Int8));
            Relation::Table { table: ARRIVED, columns, key: None }
                .filter(Expr::column(Type::Int8, owner).compare(Comparison::Eq, asker))
        } else {
            let mut outer = block.inputs.remove(streams[0]).clone();
            let mut needs = &block.needs(&needs) | &columns_of(outer.exprs());
            order_explicitly(&mut outer, &mut needs);
            let [inner] = outer.inputs_mut() else { return Err(unbounded()) };
            rows = self.gather_within(left, inner, needs)?;
            outer
        };
        // One that nothing uses may be made of columns that were not kept.
        let used = block.needs(&needs);
        block.computed.retain(|(column, _)| used.contains(column));
        let joined = Relation::Product([stand_in].into_iter().chain(block.inputs.into_iter().cloned()).collect());
        let computed = block.computed.into_iter().fold(joined, |input, column| input.compute(vec![column]));
        *relation = block.conjuncts.into_iter().fold(computed, Relation::filter);
        Ok(rows)
    }

    /// Takes all of a subquery's block that does not depend on the columns `outside` it, which must be all its streams.
    fn uncorrelated(&mut self, block: &mut Block<'_>, mut outside: Columns, wanted: &Columns) -> Result<Rows> {
        let mut part = std::mem::take(block);
        loop {
            let known = outside.len();
            block.computed.extend(part.computed.extract_if(.., |(_, it)| !columns_of([&*it]).is_disjoint(&outside)));
            block.inputs.extend(part.inputs.extract_if(.., |input| !input.free_columns().is_disjoint(&outside)));
            outside.extend(block.computed.iter().map(|(column, _)| *column));
            outside.extend(block.inputs.iter().flat_map(|input| input.columns()));
            if outside.len() == known {
                break;
            }
        }
        if block.inputs.iter().any(|input| self.streams(input)) {
            return Err(Error::unsupported("a subquery that ties more than one stream to the row outside it")
                .with_hint("Join its streams to each other first, and compare the result with that row."));
        }
        block.conjuncts.extend(part.conjuncts.extract_if(.., |it| !columns_of([&*it]).is_disjoint(&outside)));
        let computed = part.computed.iter().map(|(column, _)| *column);
        let own = part.inputs.iter().flat_map(|input| input.columns()).chain(computed).collect();
        self.block(part, &(&block.needs(wanted) & &own))
    }
}

/// Writes out the order that breaks a relation's ties, since its input is to be replaced.
fn order_explicitly(relation: &mut Relation, needs: &mut Columns) {
    let ties = relation.inputs().first().map(Relation::natural_order).unwrap_or_default();
    let orders: Vec<_> = match relation {
        Relation::Top { order, .. } => vec![order],
        Relation::Aggregate { aggregates, .. } => {
            let calls = aggregates.iter_mut().filter(|(_, call)| call.function.minds_order() && !call.distinct);
            calls.map(|(_, call)| &mut call.order).collect()
        }
        _ => Vec::new(),
    };
    for order in orders {
        needs.extend(columns_of(ties.iter().map(|key| &key.expr)));
        order.extend_from_slice(&ties);
    }
}

impl Ties {
    /// Takes from `conjuncts` those that a timed join enforces.
    fn take(conjuncts: &mut Vec<Expr>, sides: [&Rows; 2]) -> Result<Self> {
        let is_of = |port: usize, expr: &Expr| !columns_of([expr]).is_empty() && sides[port].flow.can_evaluate(expr);
        let across = |port: usize, conjunct: &Expr| {
            let conjunct = as_limit(conjunct).unwrap_or_else(|| conjunct.clone());
            let found = comparisons(&conjunct).find(|(own, _, other)| is_of(port, own) && is_of(1 - port, other));
            found.map(|(time, comparison, limit)| Bound { time: time.clone(), comparison, limit: limit.clone() })
        };
        let best = |port: usize| {
            let is_upper = |bound: &Bound| matches!(bound.comparison, Comparison::Lt | Comparison::Le | Comparison::Eq);
            let bounds = conjuncts.iter().enumerate().filter_map(|(at, conjunct)| Some((at, across(port, conjunct)?)));
            let bounds = bounds.filter(|(_, bound)| is_upper(bound) && sides[port].times.of(&bound.time).is_some());
            bounds.min_by_key(|(_, bound)| {
                (sides[1 - port].times.of(&bound.limit).is_none(), bound.comparison == Comparison::Eq)
            })
        };
        let ((first, left), (second, right)) = best(0).zip(best(1)).ok_or_else(unbounded)?;
        let (mut keys, mut at) = (Vec::new(), 0..);
        conjuncts.retain(|conjunct| {
            let key = across(0, conjunct).filter(|bound| bound.comparison == Comparison::Eq);
            let is_bound = at.next().is_some_and(|at| at == first || at == second);
            let is_kept = key.is_none() && !is_bound;
            keys.extend(key.map(|key| [key.time, key.limit]));
            is_kept
        });
        Ok(Self { keys, bounds: [left, right] })
    }
}

/// `a - b <= length` as `a <= b + length`. A difference is compared by its length, which no calendar stretches.
fn as_limit(conjunct: &Expr) -> Option<Expr> {
    comparisons(conjunct).find_map(|(difference, comparison, length)| {
        let (Op::Call(minus), [a, b]) = (&difference.op, &difference.args[..]) else { return None };
        let is_of_times = minus.name == "-" && a.ty == b.ty && matches!(a.ty, Type::Timestamp | Type::TimestampTz);
        let length =
            call("interval_in_hours", vec![length.clone()]).filter(|it| is_of_times && columns_of([it]).is_empty())?;
        Some(a.clone().compare(comparison, call_in_zone("+", vec![b.clone(), length], None)?))
    })
}

pub(super) fn unbounded() -> Error {
    never_final(
        "a join or subquery between streams with no bound on their ROWTIMEs",
        "Bound them both ways, as in b.ROWTIME BETWEEN a.ROWTIME AND a.ROWTIME + INTERVAL '1' HOUR",
    )
}
