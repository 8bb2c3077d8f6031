//! What each cast does to a value.

use crate::format::{byte_to_text, parse_float, parse_text, text_to_byte, to_text, vector};
use crate::function::arguments::{Any, Float8, Int8, SessionZone};
use crate::function::results::Inferred;
use crate::function::{Kernel, kernel};
use crate::json::Jsonb;
use crate::time::{self, DAY};
use crate::{Error, Interval, Layout, Numeric, Reg, Result, SqlState, Type, Value, Zone};

/// Casts one value. `zone` matters only where [`needs_zone`](super::needs_zone) says so.
pub fn convert<'a>(from: Type, to: Type, value: Value<'a>, zone: &Zone) -> Result<Value<'a>> {
    Ok(match (value, to) {
        (value, _) if value.is_null() || super::is_relabel(from, to) => value,
        (Value::Array(elements), Type::Array(to)) => {
            Value::map_elements(&elements, |element| convert(from.element(), *to, element, zone))?
        }
        (Value::Text(padded), Type::Text | Type::Varchar | Type::Name) if from == Type::Char => {
            parse_text(to, padded.trim_end_matches(' '), zone)?.into_owned()
        }
        (text, Type::Record) if from == Type::Text => text,
        (Value::Text(byte), Type::Int4) if from == Type::Byte => Value::Int(text_to_byte(&byte).cast_signed().into()),
        (Value::Text(held), _) if matches!(from, Type::Reg(_)) && !to.is_string() => {
            convert(Type::Oid, to, Value::Int(Reg::split(&held).0.into()), zone)?
        }
        (Value::Text(text), Type::Array(_)) if let Some(element) = from.vector_element() => {
            convert(element.array(), to, vector::to_array(element, &text)?, zone)?
        }
        (Value::Text(text), _) if !from.is_encoded() => parse_text(to, &text, zone)?.into_owned(),
        (Value::Bool(value), Type::Int4) => Value::Int(value.into()),
        (value, Type::Name) => parse_text(to, &to_text(from, &value, zone), zone)?.into_owned(),
        (Value::Bool(value), _) if to.is_string() => if value { "true" } else { "false" }.into(),
        (value, _) if to.is_string() || to == Type::Json => to_text(from, &value, zone).into(),
        (Value::Jsonb(document), _) => Jsonb(&document).cast(to)?,

        (Value::Int(value), Type::Oid) => Value::Int(to_oid(from, value)?.into()),
        (Value::Int(value), Type::Int4) if from == Type::Oid => Value::Int((value as i32).into()),
        (Value::Int(value), Type::Byte) => {
            byte_to_text(i8::try_from(value).map_err(|_| out_of_range("\"char\""))?.cast_unsigned()).into()
        }

        (Value::Int(value), _) if !from.is_integer() => convert_time(from, to, value, zone)?,
        (Value::Interval(interval), Type::Time) => Value::Int(interval.micros.rem_euclid(DAY)),

        (Value::Int(value), Type::Bool) => Value::Bool(value != 0),
        (Value::Int(value), Type::Float4) => Value::Float((value as f32).into()),
        (Value::Int(value), Type::Float8) => Value::Float(value as f64),
        (Value::Int(value), Type::Numeric) => Value::Numeric(value.into()),
        (Value::Int(value), _) if to.is_integer() => Value::Int(to.checked_int(Some(value))?),
        (Value::Float(value), Type::Float4) => Value::Float(to_real(value)?),
        (Value::Float(value), Type::Numeric) => {
            Numeric::from_float(value, if from == Type::Float4 { f32::DIGITS } else { f64::DIGITS } as usize)?.into()
        }
        (Value::Float(value), _) if to.is_integer() => Value::Int(to.checked_int(nearest_int(value))?),
        (Value::Numeric(value), Type::Float4) => Value::Float(parse_float(to, &value.to_string())?),
        (Value::Numeric(value), Type::Float8) => Value::Float(value.to_f64()),
        (Value::Numeric(value), _) if to.is_integer() => Value::Int(to.checked_int(value.to_i64())?),
        _ => return Err(cannot_cast(from, to)),
    })
}

/// The casts between numbers that arithmetic and assignment make all the time get loops of their own.
pub(crate) fn kernel(from: Type, to: Type) -> Kernel {
    match (from.layout(), to) {
        _ if super::needs_zone(from, to) => {
            kernel!(call (x: Any, zone: SessionZone) -> Result<Inferred> = convert(x.ty, call.ty(), x.value, &zone))
        }
        (_, Type::Float8) if from.is_integer() => kernel!((x: Int8) -> Float8 = x as f64),
        (_, Type::Numeric) if from.is_integer() => kernel!((x: Int8) -> Numeric = x.into()),
        (Layout::Numeric, Type::Float8) => kernel!((x: Numeric) -> Float8 = x.to_f64()),
        _ if from.is_integer() && to.is_integer() => {
            kernel!(call (x: Int8) -> Result<Int8> = call.ty().checked_int(Some(x)))
        }
        (Layout::Float, _) if to.is_integer() => {
            kernel!(call (x: Float8) -> Result<Int8> = call.ty().checked_int(nearest_int(x)))
        }
        _ => kernel!(call (x: Any) -> Result<Inferred> = convert(x.ty, call.ty(), x.value, &Zone::utc())),
    }
}

fn convert_time(from: Type, to: Type, value: i64, zone: &Zone) -> Result<Value<'static>> {
    let local = || value + if from == Type::TimestampTz { zone.offset_at(value) } else { 0 };
    Ok(Value::Int(match (from, to) {
        (Type::Time, Type::Interval) => return Ok(Value::Interval(Interval::from_micros(value))),
        (_, Type::Time) if time::is_infinite(value) => return Ok(Value::Null),
        _ if time::is_infinite(value) => value,
        (Type::Date, Type::Timestamp) => time::midnight(value)?,
        (Type::Date, Type::TimestampTz) => zone.to_instant(time::midnight(value)?)?,
        (Type::Timestamp, Type::TimestampTz) => zone.to_instant(value)?,
        (Type::TimestampTz, Type::Timestamp) => zone.to_local(value)?,
        (Type::Timestamp | Type::TimestampTz, Type::Date) => time::split(local()).0,
        (Type::Timestamp | Type::TimestampTz, Type::Time) => time::split(local()).1,
        _ => return Err(cannot_cast(from, to)),
    }))
}

/// A half goes to the even side.
#[inline]
fn nearest_int(value: f64) -> Option<i64> {
    let rounded = value.round_ties_even();
    (i64::MIN as f64..i64::MAX as f64).contains(&rounded).then_some(rounded as i64)
}

/// An `oid` has the bits of a `smallint` or an `integer`, and the value of a `bigint`.
fn to_oid(from: Type, value: i64) -> Result<u32> {
    if from == Type::Int8 { value.try_into().map_err(|_| out_of_range("OID")) } else { Ok(value as u32) }
}

fn out_of_range(what: &str) -> Error {
    Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, format!("{what} out of range"))
}

fn to_real(value: f64) -> Result<f64> {
    match f64::from(value as f32) {
        real if real.is_infinite() && value.is_finite() => Err(Error::float_out_of_range("overflow")),
        0.0 if value != 0.0 => Err(Error::float_out_of_range("underflow")),
        real => Ok(real),
    }
}

fn cannot_cast(from: Type, to: Type) -> Error {
    Error::new(SqlState::CANNOT_COERCE, format!("cannot cast type {from} to {to}"))
}
