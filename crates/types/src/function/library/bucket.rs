//! `width_bucket`: which bar of a histogram a value falls in.

use std::cmp::Ordering;

use crate::function::arguments::{Array, Element, Float8, Int4, Numeric};
use crate::function::define;
use crate::numeric::Rounding;
use crate::{Error, Function, Result, SqlState, Type, Value, row};

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        "width_bucket"(x: Numeric, start: Numeric, end: Numeric, count: Int4) -> Result<Int4> =
            bucket([x, start, end].map(Value::Numeric), count, || {
                let steps = x.checked_sub(start)?.checked_mul(count.into())?.checked_div(end.checked_sub(start)?)?;
                Ok(steps.rescale(0, Rounding::Down)?.mantissa as i64)
            });
        "width_bucket"(x: Float8, start: Float8, end: Float8, count: Int4) -> Result<Int4> =
            float_bucket(x, start, end, count);
        "width_bucket"(x: Element, thresholds: Array) -> Result<Int4> = among(&x.value, thresholds);
    }
}

/// 0 is before the start, and `count + 1` is at or beyond the end.
fn bucket([x, start, end]: [Value<'_>; 3], count: i64, steps: impl FnOnce() -> Result<i64>) -> Result<i64> {
    Type::Int4.checked_int(Some(match start.compare(&end) {
        _ if count <= 0 => return Err(invalid("count must be greater than zero")),
        Ordering::Equal => return Err(invalid("lower bound cannot equal upper bound")),
        before if x.compare(&start) == before => 0,
        before if x.compare(&end) == before => steps()? + 1,
        _ => count + 1,
    }))
}

fn float_bucket(x: f64, start: f64, end: f64, count: i64) -> Result<i64> {
    if x.is_nan() || start.is_nan() || end.is_nan() {
        return Err(invalid("operand, lower bound, and upper bound cannot be NaN"));
    }
    if start.is_infinite() || end.is_infinite() {
        return Err(invalid("lower and upper bounds must be finite"));
    }
    let steps = count as f64 * (x - start) / (end - start);
    bucket([x, start, end].map(Value::Float), count, || {
        Type::Int4.checked_int(steps.is_finite().then_some(steps as i64))
    })
}

/// The thresholds are taken to be in order.
fn among(x: &Value<'_>, thresholds: &[u8]) -> Result<i64> {
    let thresholds: Vec<_> = row::values(thresholds).collect();
    if thresholds.iter().any(Value::is_null) {
        return Err(Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "thresholds array must not contain NULLs"));
    }
    let (mut low, mut high) = (0, thresholds.len());
    while low < high {
        let middle = low.midpoint(high);
        if x.compare(&thresholds[middle]).is_lt() { high = middle } else { low = middle + 1 }
    }
    Ok(low as i64)
}

fn invalid(message: &str) -> Error {
    Error::new(SqlState::INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION, message)
}
