//! Grouping by time. A group that is a period of ROWTIME has that period's start for a ROWTIME of its own.

use std::collections::BTreeMap;

use tidewatch_plan::{ColumnId, Relation, WindowFunction};
use tidewatch_types::expr::Op;
use tidewatch_types::{Expr, Result, Value};

use super::group::Grouping;
use super::time_windows::exactly;
use crate::bind::Binder;
use crate::bind::expr::Operand;

/// How a column is made, as far as that can show it to be a period of time.
enum Making<'r> {
    Computed(&'r Expr),
    /// Each of a series, of which this is the last.
    UpTo(&'r Expr),
    /// The start of a session of this time.
    Session(&'r Expr),
}

struct Makings<'r>(BTreeMap<ColumnId, Making<'r>>);

impl Binder<'_> {
    /// Each ROWTIME in scope of which the `keys` fix a period, with that period's start over the keys' columns.
    pub(super) fn periods(&mut self, input: &Relation, keys: &[(ColumnId, Expr)]) -> Result<Vec<(ColumnId, Expr)>> {
        let times: Vec<_> = self.frame.scope.ranges.iter().filter_map(|range| range.rowtime.clone()).collect();
        if times.is_empty() {
            return Ok(Vec::new());
        }
        let (makings, mut periods) = (Makings::of(input), Vec::new());
        let keys = || keys.iter().map(|(id, key)| (key, Expr::column(key.ty, *id)));
        for time in &times {
            let mut starts = Vec::from_iter(keys().find(|(key, _)| *key == time).map(|(_, grouped)| grouped));
            if starts.is_empty() {
                starts.extend(keys().filter_map(|(key, grouped)| makings.start(time, key, grouped)));
            }
            if starts.is_empty() {
                starts.extend(keys().filter_map(|(key, grouped)| makings.start_from_end(time, key, grouped)));
            }
            // Several periods have in common the stretch from the last of their starts.
            let start = match starts.len() {
                0 | 1 => starts.pop(),
                _ => {
                    let latest =
                        self.call("greatest", starts.into_iter().map(|it| Operand::new(it, 0)).collect(), 0)?;
                    Some(self.settle(latest)?)
                }
            };
            periods.extend(time.as_column().zip(start));
        }
        Ok(periods)
    }

    /// A session's keys and start fix its end. As a key too, that splits no group, and says when each is complete.
    pub(super) fn add_session_ends(&mut self, input: &Relation, Grouping { keys, sets }: &mut Grouping) {
        let [set] = &mut sets[..] else { return };
        input.walk(&mut |relation| {
            let Relation::Window { partition, calls, .. } = relation else { return };
            let [(start, first), (end, _)] = &calls[..] else { return };
            let [start, end] = [start, end].map(|id| Expr::column(first.ty, *id));
            let mut is_key = |expr: &Expr| keys.iter().any(|key| self.progress.lifter.unify(key, expr));
            if first.function == WindowFunction::SessionStart
                && partition.iter().chain([&start]).all(&mut is_key)
                && !is_key(&end)
            {
                set.push(keys.len());
                keys.push(end);
            }
        });
    }
}

impl<'r> Makings<'r> {
    fn of(input: &'r Relation) -> Self {
        let (mut makings, mut pending) = (BTreeMap::new(), vec![input]);
        while let Some(relation) = pending.pop() {
            match relation {
                Relation::Compute { columns, .. } => {
                    makings.extend(columns.iter().map(|(id, expr)| (*id, Making::Computed(expr))));
                }
                Relation::Series { columns, args } => drop(makings.insert(columns[0].0, Making::UpTo(&args[1]))),
                Relation::Window { order, calls, .. } => {
                    let starts = calls.iter().filter(|(_, call)| call.function == WindowFunction::SessionStart);
                    makings.extend(starts.map(|(id, _)| (*id, Making::Session(&order[0].expr))));
                }
                _ => {}
            }
            pending.extend(relation.inputs());
        }
        Self(makings)
    }

    fn making(&self, expr: &Expr) -> Option<&Making<'r>> {
        self.0.get(&expr.as_column()?)
    }

    /// If `key` is the start of a period of `time`, that start as a value of the time's type, given the `grouped` key.
    fn start(&self, time: &Expr, key: &Expr, grouped: Expr) -> Option<Expr> {
        let rounded = match self.making(key) {
            Some(Making::Session(of)) => return (*of == time).then_some(grouped),
            Some(Making::Computed(made) | Making::UpTo(made)) => made,
            None => key,
        };
        let of = ["date_trunc", "date_bin"].into_iter().find_map(|name| arguments(rounded, name))?;
        if of.iter().enumerate().any(|(at, argument)| at != 1 && has_columns(argument)) {
            return None;
        }
        match arguments(&of[1], "timezone") {
            Some([zone, local]) if local == time && !has_columns(zone) => {
                exactly("timezone", [zone.clone(), grouped]).ok()
            }
            _ => (of[1] == *time).then_some(grouped),
        }
    }

    /// Likewise, if `key` is a fixed length after such a start.
    fn start_from_end(&self, time: &Expr, key: &Expr, grouped: Expr) -> Option<Expr> {
        let Making::Computed(end) = self.making(key)? else { return None };
        let [start, length, ..] = arguments(end, "+")? else { return None };
        let is_exact = matches!(length.as_constant()?, Value::Interval(it) if it.months == 0 && it.days == 0);
        self.start(time, start, exactly("-", [grouped, length.clone()]).ok().filter(|_| is_exact)?)
    }
}

fn arguments<'e>(expr: &'e Expr, function: &str) -> Option<&'e [Expr]> {
    matches!(expr.op, Op::Call(called) if called.name == function).then_some(&expr.args)
}

fn has_columns(expr: &Expr) -> bool {
    expr.any(&mut |part| part.as_column().is_some())
}
