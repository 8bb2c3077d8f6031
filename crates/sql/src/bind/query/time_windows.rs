//! `TUMBLE`, `HOP` and `SESSION`, which put each row of a relation in windows of time.
//!
//! The planner of streaming queries knows each of them by the form that it is given here.

use sqlparser::ast;
use tidewatch_plan::{ColumnId, Relation, SortKey, WindowCall, WindowFunction};
use tidewatch_types::expr::{Context, Op};
use tidewatch_types::key::Direction;
use tidewatch_types::time::UNIX_EPOCH;
use tidewatch_types::{Error, Expr, Field, Interval, Result, SqlState, Type, Value, function};

use super::from::Input;
use super::join::product;
use super::select::check_width;
use crate::bind::Binder;
use crate::bind::expr::without_parentheses;
use crate::bind::names::Name;
use crate::bind::scope::{Named, Range};

/// How many of `HOP`'s windows may hold one row.
const MAX_OVERLAP: i64 = 1_000_000;

const BOUNDS: [&str; 2] = ["window_start", "window_end"];

/// Lengths are in microseconds.
enum Windows {
    Tumble { size: i64 },
    Hop { slide: i64, size: i64 },
    Session { gap: i64, keys: Vec<Expr> },
}

/// How a function is called, if it is one of these.
pub fn usage(function: Name<'_>) -> Option<&'static str> {
    match function.built_in()? {
        "tumble" => Some("TUMBLE(relation, time, size)"),
        "hop" => Some("HOP(relation, time, slide, size)"),
        "session" => Some("SESSION(relation, time, gap, key, …)"),
        _ => None,
    }
}

impl Binder<'_> {
    pub(super) fn time_windows(&mut self, function: Name<'_>, usage: &str, args: &[&ast::Expr]) -> Result<Input> {
        let misused = |binder: &Self| binder.misused(function, usage);
        let [source, time, rest @ ..] = args else { return Err(misused(self)) };
        if self.call_of("descriptor", time)?.is_some() {
            return Err(self
                .unsupported("DESCRIPTOR", function.at)
                .with_hint(format!("Name the column alone: {usage}.")));
        }
        let Input { mut relation, range, .. } = match (without_parentheses(source), self.relation_argument(source)?) {
            (_, Some(name)) => self.named_input(name)?,
            (ast::Expr::Subquery(query), _) => self.subquery_in_from(query, &[])?,
            _ => return Err(misused(self)),
        };
        let (time, windows) = self.in_scope(range.clone(), "functions in FROM", |binder| {
            Ok((binder.time_column(time)?, binder.windows(function.name, rest)?.ok_or_else(|| misused(binder))?))
        })?;
        if range.rowtime.as_ref() != Some(&time) {
            relation = relation.filter(exactly("isfinite", [time.clone()])?);
        }
        let (ty, ids) = (time.ty, BOUNDS.map(|_| self.new_column()));
        let relation = windows.over(relation, time, ids)?;
        // Windows may be made of windows, whose own bounds then give way.
        let mut columns = range.columns;
        columns.retain(|column| !BOUNDS.contains(&column.field.name.as_str()));
        columns.extend(BOUNDS.into_iter().zip(ids).map(|(name, id)| Named::column(Field::new(name, ty), id)));
        Ok(Input::new(relation, Range { rowtime: range.rowtime, ..Range::derived(range.name, columns) }))
    }

    fn time_column(&mut self, written: &ast::Expr) -> Result<Expr> {
        let operand = self.expr(written)?;
        let (at, time) = (operand.at, self.settle(operand)?);
        if time.as_column().is_none() || !self.frame.scope.has_any(&self.frame.sources(&time)) {
            let error = self.unsupported("a window's time other than a column of its relation", at);
            return Err(error.with_hint("Compute the time in a subquery or a view."));
        }
        if !matches!(time.ty, Type::Timestamp | Type::TimestampTz) {
            let message = format!("a window's time must be a timestamp, not type {}", time.ty);
            return Err(self.error(SqlState::DATATYPE_MISMATCH, message, at));
        }
        Ok(time)
    }

    /// From the arguments that follow the time, unless they are too few or too many.
    fn windows(&mut self, function: &str, args: &[&ast::Expr]) -> Result<Option<Windows>> {
        Ok(Some(match (function, args) {
            ("tumble", [size]) => Windows::Tumble { size: self.length("size", size)? },
            ("hop", [slide, size]) => {
                let (slide, size) = (self.length("slide", slide)?, self.length("size", size)?);
                if size / slide > MAX_OVERLAP {
                    let message = format!("a window's size may be at most {MAX_OVERLAP} times its slide");
                    return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
                }
                Windows::Hop { slide, size }
            }
            ("session", [gap, keys @ ..]) => {
                let gap = check_width(keys.len()).and_then(|()| self.length("gap", gap))?;
                let keys = keys.iter().map(|key| self.comparable(key, Type::check_equality));
                let keys = keys.collect::<Result<Vec<_>>>()?;
                if keys.iter().any(Expr::is_volatile) {
                    return Err(Error::unsupported("a volatile function in a session's key"));
                }
                Windows::Session { gap, keys }
            }
            _ => return Ok(None),
        }))
    }

    /// A positive interval that is known now, in microseconds.
    fn length(&mut self, what: &str, written: &ast::Expr) -> Result<i64> {
        let (what, operand) = (format!("a window's {what}"), self.expr(written)?);
        let (at, length) = (operand.at, self.argument_of(&what, operand, Type::Interval)?);
        let varies = length.any(&mut |part| matches!(part.op, Op::Column(_) | Op::Parameter(_) | Op::Now));
        if varies || length.is_volatile() || length.asks_server() {
            let error = self.unsupported(format!("{what} that is not a constant"), at);
            return Err(error.with_hint("Write it as a literal, such as INTERVAL '1 minute'."));
        }
        self.progress.lifter.pin(&length);
        let micros = exact_length(&what, &length.evaluate_constant(&Context::default())?);
        match micros.map_err(|error| self.source.place(error, at))? {
            0 => Err(self.error(SqlState::INVALID_PARAMETER_VALUE, format!("{what} must be greater than zero"), at)),
            micros => Ok(micros),
        }
    }
}

impl Windows {
    /// Adds the columns `start` and `end`.
    fn over(self, rows: Relation, time: Expr, [start, end]: [ColumnId; 2]) -> Result<Relation> {
        let ty = time.ty;
        let bin = |stride, time| exactly("date_bin", [interval(stride), time, Expr::constant(ty, UNIX_EPOCH.into())]);
        let (started, size) = match self {
            Self::Tumble { size } => (rows.compute(vec![(start, bin(size, time)?)]), size),
            Self::Hop { slide, size } => {
                let ended = bin(slide, exactly("-", [time.clone(), interval(size)])?)?;
                let mut args = vec![exactly("+", [ended, interval(slide)])?, bin(slide, time)?, interval(slide)];
                args.extend((ty == Type::TimestampTz).then(utc));
                (product(vec![rows, Relation::Series { columns: vec![(start, ty)], args }]), size)
            }
            Self::Session { gap, keys } => {
                let call = |function| WindowCall { arguments: vec![interval(gap)], ..WindowCall::plain(function, ty) };
                let calls = vec![(start, call(WindowFunction::SessionStart)), (end, call(WindowFunction::SessionEnd))];
                let order = vec![SortKey { expr: time, direction: Direction::default() }];
                return Ok(Relation::Window { input: Box::new(rows), partition: keys, order, calls });
            }
        };
        Ok(started.compute(vec![(end, exactly("+", [Expr::column(ty, start), interval(size)])?)]))
    }
}

/// An interval in microseconds, with 24 hours to a day. `what` is what a message calls it.
pub fn exact_length(what: &str, value: &Value<'_>) -> Result<i64> {
    let invalid = |fault| Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("{what} {fault}"));
    match value {
        Value::Interval(interval) if interval.months != 0 => {
            Err(invalid("cannot have months or years").with_hint("They differ in length. Use days, such as '30 days'."))
        }
        Value::Interval(interval) if interval.span() < 0 => Err(invalid("cannot be negative")),
        Value::Interval(interval) => interval.span().try_into().map_err(|_| invalid("is out of range")),
        _ => Err(invalid("cannot be null")),
    }
}

/// A call whose arguments have just the types that it takes, and whose result depends on no session's time zone.
pub fn exactly<const N: usize>(name: &str, args: [Expr; N]) -> Result<Expr> {
    let resolved = function::resolve(name, &args.each_ref().map(|arg| Some(arg.ty)))?;
    let args = args.into_iter().chain(resolved.function.zoned.then(utc)).collect();
    Ok(Expr::new(resolved.result, Op::Call(resolved.function), args))
}

fn interval(micros: i64) -> Expr {
    Expr::constant(Type::Interval, Value::Interval(Interval::from_micros(micros)))
}

pub fn utc() -> Expr {
    Expr::constant(Type::Text, "UTC".into())
}
