//! Frontiers as functions of the watermarks: their values, and the watermarks at which they reach a value.

use tidewatch_types::expr::{Context, Op};
use tidewatch_types::time::{DAY, HOUR, is_infinite};
use tidewatch_types::{Batch, Column, Expr, Layout, TableId, Type, Value};

use super::Frontier;

/// What a curve adds to a time is taken to change once at most in this long. Adding a day, it changes twice in 23 hours.
const STEADY: i64 = 6 * HOUR;
/// A curve that falls is back where it was within this long: it falls by a day and an hour at most.
const RECOVERY: i64 = DAY + STEADY;
/// Likewise, after falls that follow one another: a month on from each of the last four days of January is one day.
const LONG_RECOVERY: i64 = 3 * DAY + RECOVERY;

impl Frontier {
    /// `leaf` gives the value of a watermark, or of what a stage holds.
    pub fn value(&self, context: &Context, leaf: &impl Fn(&Self) -> i64) -> i64 {
        self.combine(context, |part| part.value(context, leaf)).unwrap_or_else(|| leaf(self))
    }

    /// Its value from those of its parts, if it has any.
    pub(super) fn combine(&self, context: &Context, mut part: impl FnMut(&Self) -> i64) -> Option<i64> {
        Some(match self {
            Self::Through(inner, expr) => Curve { expr, context }.least_from(part(inner)),
            Self::Next(inner) => match part(inner) {
                value if is_infinite(value) => value,
                value => value + 1,
            },
            Self::Least(all) => all.iter().map(part).min().unwrap_or(i64::MAX),
            Self::Between(ends) => part(&ends[0]),
            Self::Watermark(_) | Self::Held { .. } | Self::Open { .. } => return None,
        })
    }

    /// Gives `need` each stream, and a watermark that it must reach before this can reach `target`.
    pub fn needs(&self, target: i64, context: &Context, need: &mut impl FnMut(TableId, i64)) {
        self.trace(target, &|ends| &ends[0], &|expr, target| Curve { expr, context }.stays_from(target), need);
    }

    /// Gives `found` each stream, and the least ROWTIME of a row that can make the column `value` or more.
    pub(super) fn origins(&self, value: i64, context: &Context, found: &mut impl FnMut(TableId, i64)) {
        self.trace(value, &|ends| &ends[1], &|expr, value| Curve { expr, context }.first_reaching(value), found);
    }

    fn trace(
        &self,
        value: i64,
        end: &impl Fn(&[Self; 2]) -> &Self,
        undo: &impl Fn(&Expr, i64) -> i64,
        found: &mut impl FnMut(TableId, i64),
    ) {
        match self {
            Self::Watermark(stream) => found(*stream, value),
            Self::Through(inner, expr) => inner.trace(undo(expr, value), end, undo, found),
            Self::Next(inner) => inner.trace(value.saturating_sub(1), end, undo, found),
            Self::Least(all) => all.iter().for_each(|one| one.trace(value, end, undo, found)),
            Self::Between(ends) => end(ends).trace(value, end, undo, found),
            Self::Held { .. } | Self::Open { .. } => {}
        }
    }

    /// Visits this and all within it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        match self {
            Self::Through(inner, _) | Self::Next(inner) => inner.walk(visit),
            Self::Least(all) => all.iter().for_each(|one| one.walk(visit)),
            Self::Between(ends) => ends.iter().for_each(|one| one.walk(visit)),
            Self::Watermark(_) | Self::Held { .. } | Self::Open { .. } => {}
        }
    }

    /// Whether its column is a ROWTIME as it came, and not a period or a window's bound.
    pub(super) fn is_of_rowtime(&self) -> bool {
        match self {
            Self::Least(all) => all.iter().all(Self::is_of_rowtime),
            _ => matches!(self, Self::Watermark(_) | Self::Held { .. }),
        }
    }

    /// That of the same column after a stage that gives rows just as this passes them.
    pub(super) fn settled(&self) -> Self {
        match self {
            Self::Through(inner, expr) => Self::Through(Box::new(inner.settled()), expr.clone()),
            Self::Next(inner) => Self::Next(Box::new(inner.settled())),
            Self::Least(all) => Self::Least(all.iter().map(Self::settled).collect()),
            Self::Between(ends) => ends[0].settled(),
            Self::Watermark(_) | Self::Held { .. } | Self::Open { .. } => self.clone(),
        }
    }

    /// Sorts first the frontiers that let a group go soonest: those that wait for no other stage, and move most often.
    pub(super) fn slowness(&self, example: &Context) -> (bool, i64) {
        let mut waits = false;
        self.walk(&mut |part| waits |= matches!(part, Self::Held { .. } | Self::Open { .. }));
        let value = self.value(example, &|leaf| if matches!(leaf, Self::Watermark(_)) { 0 } else { i64::MAX });
        let [start, end] = [value, value.saturating_add(1)].map(|target| {
            let mut reached = 0;
            self.needs(target, example, &mut |_, watermark| reached = watermark);
            reached
        });
        (waits, end.saturating_sub(start))
    }
}

/// The expression of a [`Frontier::Through`].
#[derive(Clone, Copy)]
struct Curve<'a> {
    expr: &'a Expr,
    context: &'a Context,
}

impl Curve<'_> {
    /// A time that is out of range stands for the infinity on its side. So does a NULL for minus infinity.
    fn at(self, time: i64) -> i64 {
        let input = Batch { columns: vec![Column::from_values(Layout::Int, [Value::Int(time)])], rows: 1 };
        match self.expr.evaluate(&input, self.context) {
            Ok(values) => values.get(0).as_int().unwrap_or(i64::MIN),
            Err(_) if time > 0 => i64::MAX,
            Err(_) => i64::MIN,
        }
    }

    fn input(self) -> Type {
        self.expr.args.iter().find(|arg| arg.as_column().is_some()).map_or(self.expr.ty, |arg| arg.ty)
    }

    /// Whether it moves a timestamp by an amount that can shrink, as when the clocks go back.
    fn can_fall(self) -> bool {
        let is_exact = |arg: &Expr| match arg.evaluate_constant(self.context) {
            Ok(Value::Interval(length)) => length.months == 0 && length.days == 0,
            _ => false,
        };
        let shifts = match self.expr.op {
            Op::Call(function) if matches!(function.name, "+" | "-") => {
                !self.expr.args.iter().any(|arg| arg.ty == Type::Interval && is_exact(arg))
            }
            Op::Call(function) => function.name == "timezone",
            _ => self.expr.op == Op::Cast,
        };
        shifts && self.expr.ty != Type::Date && self.input() != Type::Date
    }

    fn shift(self, time: i64) -> i64 {
        self.at(time).saturating_sub(time)
    }

    /// Its least value at `time` or later.
    fn least_from(self, time: i64) -> i64 {
        if is_infinite(time) {
            return time;
        }
        let value = self.at(time);
        let Some(last) = time.checked_add(RECOVERY).filter(|_| self.can_fall()) else { return value };
        let after_fall = |start: i64| {
            let (shift, end) = (self.shift(start), start + STEADY);
            let has_fallen = |later| self.shift(later) < shift;
            has_fallen(end).then(|| self.at(first(start, end, has_fallen)))
        };
        (time..last).step_by(STEADY as usize).filter_map(after_fall).fold(value, i64::min)
    }

    /// The least time from which it is never below `target`.
    fn stays_from(self, target: i64) -> i64 {
        // About 3,000 and 4,500 years each way from 2000.
        let span = if self.input() == Type::Date { 1 << 20 } else { 1 << 57 };
        let stays = |time| self.least_from(time) >= target;
        if stays(-span) { i64::MIN } else { first(-span, span, stays) }
    }

    /// The least time at which it is `target` or more.
    fn first_reaching(self, target: i64) -> i64 {
        let time = self.stays_from(target);
        if time == i64::MIN || !self.can_fall() {
            return time;
        }
        let shifts = (time - LONG_RECOVERY..time).step_by(STEADY as usize).map(|earlier| self.shift(earlier));
        shifts
            .map(|shift| target.saturating_sub(shift))
            .filter(|&earlier| self.at(earlier) >= target)
            .fold(time, i64::min)
    }
}

/// The least number above `low` that passes, or else `high`. All that come after one that passes do too.
fn first(mut low: i64, mut high: i64, passes: impl Fn(i64) -> bool) -> i64 {
    while high - low > 1 {
        let middle = low + (high - low) / 2;
        *(if passes(middle) { &mut high } else { &mut low }) = middle;
    }
    high
}
