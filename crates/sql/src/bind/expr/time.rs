//! What the binder supplies to dates and times: today's date, and the fields that `make_interval` is not given.

use sqlparser::ast::{self, FunctionArg};
use tidewatch_types::expr::Origin;
use tidewatch_types::format::parse_text;
use tidewatch_types::{Expr, Result, SqlState, Type, Value};

use super::{Operand, name_and_value};
use crate::bind::Binder;
use crate::text::{Relative, string_value};

const INTERVAL_FIELDS: [&str; 7] = ["years", "months", "weeks", "days", "hours", "mins", "secs"];
const FLOOR_UNITS: [&str; 10] =
    ["microsecond", "millisecond", "second", "minute", "hour", "day", "week", "month", "quarter", "year"];

impl Binder<'_> {
    /// A literal such as `'now'` or `'tomorrow 08:00'`, as an expression of the clock. It is not lifted.
    pub(super) fn relative_time(&mut self, origin: Origin, ty: Type, at: usize) -> Result<Option<Expr>> {
        let text = string_value(self.source.spelling(origin.literal))?;
        let operand = match Relative::read(&text) {
            Some(Relative::Now) => self.clock(ty, at)?,
            Some(Relative::Day { from_today, time }) if ty != Type::Time => {
                let time = parse_text(Type::Time, time.unwrap_or("00:00"), self.environment.zone);
                let time = constant(Type::Time, time.map_err(|error| self.source.place(error, at))?, at);
                let today = self.clock(Type::Date, at)?;
                let day = self.apply("+", vec![today, constant(Type::Int4, from_today.into(), at)], at)?;
                if ty == Type::Date { day } else { self.apply("+", vec![day, time], at)? }
            }
            _ => return Ok(None),
        };
        self.progress.lifter.pin_literal(origin);
        self.convert(operand, ty).map(Some)
    }

    /// `age` of one argument, which counts to the start of today.
    pub(super) fn age(&mut self, time: Operand, at: usize) -> Result<Operand> {
        if self.type_of(&time).is_none() {
            return Err(self.no_function("age", &[time], at));
        }
        let today = self.clock(Type::Date, at)?;
        self.apply("age", vec![today, time], at)
    }

    /// `FLOOR(time TO unit)`, which is `date_trunc`.
    pub(super) fn floor_to(&mut self, time: &ast::Expr, unit: &ast::DateTimeField) -> Result<Operand> {
        let (time, unit) = (self.expr(time)?, unit.to_string().to_lowercase());
        let at = time.at;
        if !FLOOR_UNITS.contains(&unit.as_str()) {
            let error = self.error(SqlState::INVALID_PARAMETER_VALUE, format!("unit \"{unit}\" not recognized"), at);
            return Err(error.with_hint(format!("The units of FLOOR are: {}.", FLOOR_UNITS.join(", "))));
        }
        self.apply("date_trunc", vec![constant(Type::Text, unit.into(), at), time], at)
    }

    /// Its arguments may be given by name, and are 0 if they are left out.
    pub(super) fn make_interval(&mut self, args: &[FunctionArg], at: usize) -> Result<Operand> {
        let mut fields = INTERVAL_FIELDS.map(|_| None);
        let mut has_names = false;
        for (position, arg) in args.iter().enumerate() {
            let (name, expr) = name_and_value(arg)?;
            let operand = self.expr(expr)?;
            has_names |= name.is_some();
            let position = match name {
                Some(name) => INTERVAL_FIELDS.iter().position(|&field| field == name),
                None if has_names => {
                    let message = "positional argument cannot follow named argument";
                    return Err(self.error(SqlState::SYNTAX_ERROR, message, operand.at));
                }
                None => Some(position),
            };
            match position.and_then(|position| fields.get_mut(position)) {
                Some(field @ None) => *field = Some(operand),
                _ => return Err(self.no_function("make_interval", &[operand], at)),
            }
        }
        let args = fields.map(|field| field.unwrap_or_else(|| constant(Type::Int4, Value::Int(0), at)));
        self.apply("make_interval", args.into(), at)
    }
}

fn constant(ty: Type, value: Value<'_>, at: usize) -> Operand {
    Operand::new(Expr::constant(ty, value), at)
}
