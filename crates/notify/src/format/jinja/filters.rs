//! The filters that follow the locale, and Jinja's own where they must know `numeric`.

use jiff::Timestamp;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use minijinja::value::{Kwargs, Rest, ValueOrKwargs};
use minijinja::{Environment, Error, State, Value, filters, tests};
use tidewatch_types::time::{DAY, UNIX_EPOCH};
use tidewatch_types::{Numeric, Type};

use super::invalid;
use super::operators::comparable;
use super::values::{Typed, as_numeric, from_numeric, native, to_numeric};
use crate::format::locale::{Locale, currency_decimals};

type Comparison = fn(&Value, &Value) -> bool;

pub fn add_to(environment: &mut Environment<'_>) {
    environment.add_filter("number", number);
    environment.add_filter("currency", currency);
    for (name, usual) in [("date", "%x"), ("time", "%X"), ("datetime", "%c")] {
        let filter =
            move |state: &State, value: Value, pattern: Option<&str>| time(state, &value, pattern.unwrap_or(usual));
        environment.add_filter(name, filter);
    }
    environment.add_filter("round", round);
    environment.add_filter("sum", sum);
    environment.add_filter("abs", |value: Value| match as_numeric(&value) {
        Some(number) => Ok(from_numeric(number.abs())),
        None if value.is_undefined() => Ok(value),
        None => filters::abs(native(&value)),
    });
    environment.add_filter("int", natively(Value::from_function(filters::int)));
    environment.add_filter("float", natively(Value::from_function(filters::float)));
    environment.add_filter("format", natively(Value::from_function(filters::format)));
    add_tests(environment);
}

fn add_tests(environment: &mut Environment<'_>) {
    environment.add_test("none", |value: &Value| value.is_undefined() || value.is_none());
    environment.add_test("number", |value: &Value| native(value).is_number());
    let comparisons: [(_, Comparison); 6] = [
        ("eq equalto ==", tests::is_eq),
        ("ne !=", tests::is_ne),
        ("lt lessthan <", |a, b| !a.is_none() && a < b),
        ("le <=", |a, b| !a.is_none() && a <= b),
        ("gt greaterthan >", |a, b| !b.is_none() && a > b),
        ("ge >=", |a, b| !b.is_none() && a >= b),
    ];
    for (names, holds) in comparisons {
        for name in names.split(' ') {
            environment.add_test(name, move |a: &Value, b: &Value| holds(&comparable(a, b), &comparable(b, a)));
        }
    }
}

/// A filter that is given Jinja's own numbers.
fn natively(filter: Value) -> impl Fn(&mut State, Rest<ValueOrKwargs>) -> Result<Value, Error> {
    move |state, arguments| filter.call(state, &arguments.into_values().iter().map(native).collect::<Vec<_>>())
}

fn round(state: &mut State, arguments: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let decimals = match &arguments[..] {
        [value, ..] if value.is_undefined() => return Ok(Value::UNDEFINED),
        [_] => Some(0),
        [_, decimals] => i8::try_from((**decimals).clone()).ok(),
        _ => None,
    };
    match (arguments.first().and_then(|value| as_numeric(value)), decimals) {
        (Some(number), Some(decimals)) => rounded(number, decimals.into()).map(from_numeric),
        _ => natively(Value::from_function(filters::round))(state, arguments),
    }
}

fn rounded(number: Numeric, decimals: i32) -> Result<Numeric, Error> {
    number.round(decimals).map_err(|error| invalid(&error.message))
}

/// Leaves out NULLs, as SQL's does.
fn sum(state: &State, values: Value, attribute: Option<&str>, named: Kwargs) -> Result<Value, Error> {
    let attribute = attribute.or(named.get("attribute")?).unwrap_or_default();
    named.assert_all_used()?;
    let mut total = Numeric::default();
    for value in values.try_iter()? {
        state.consume_fuel(1)?;
        let value = attribute.split_terminator('.').try_fold(value, |value, name| value.get_attr(name))?;
        if !value.is_undefined() {
            let number = to_numeric(&value).ok_or_else(|| not_a("number", &value))?;
            total = total.checked_add(number).map_err(|error| invalid(&error.message))?;
        }
    }
    Ok(from_numeric(total))
}

fn locale(state: &State) -> Locale {
    Locale::named(state.lookup("locale").unwrap_or_default().as_str().unwrap_or_default())
}

fn number(state: &State, value: Value, decimals: Option<u8>) -> Result<Value, Error> {
    write_number(value, decimals, |number| locale(state).number(number))
}

fn currency(state: &State, value: Value, code: Option<&str>, decimals: Option<u8>) -> Result<Value, Error> {
    let code = code.filter(|code| code.len() == 3 && code.bytes().all(|c| c.is_ascii_uppercase()));
    let code = code.ok_or_else(|| invalid("currency needs a code of three capitals, as in currency(\"USD\")"))?;
    write_number(value, decimals.or(Some(currency_decimals(code))), |number| locale(state).amount(number, code))
}

/// NULL, and a float that no `numeric` can hold, stay as they are.
fn write_number(value: Value, decimals: Option<u8>, write: impl Fn(Numeric) -> String) -> Result<Value, Error> {
    match to_numeric(&value) {
        Some(number) => Ok(write(rounded(number, decimals.unwrap_or(number.scale).into())?).into()),
        None if value.is_undefined() || native(&value).is_number() => Ok(value),
        None => Err(not_a("number", &value)),
    }
}

/// NULL, and a time that is infinite or past the year 9999, stay as they are.
fn time(state: &State, value: &Value, pattern: &str) -> Result<Value, Error> {
    let is_time = |typed: &&Typed| matches!(typed.ty, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz);
    match value.downcast_object_ref().filter(is_time).map(broken_down) {
        Some(Some(time)) => locale(state).time(&time, pattern).map(Value::from).map_err(invalid),
        None if !value.is_undefined() => Err(not_a("date or time", value)),
        _ => Ok(value.clone()),
    }
}

fn broken_down(Typed { ty, value, zone }: &Typed) -> Option<BrokenDownTime> {
    let micros = value.as_int()?.checked_mul(if *ty == Type::Date { DAY } else { 1 })?;
    let instant = Timestamp::from_microsecond(micros.checked_sub(UNIX_EPOCH)?).ok()?;
    let local = TimeZone::UTC.to_datetime(instant);
    Some(match ty {
        Type::TimestampTz => (&instant.to_zoned_datetime(zone.rules())).into(),
        Type::Time => local.time().into(),
        _ => local.into(),
    })
}

fn not_a(wanted: &str, value: &Value) -> Error {
    invalid(format_args!("\"{:.60}\" is not a {wanted}", value.to_string()))
}
