//! Types, given as the catalog gives them: by an OID and a modifier.

use tidewatch_types::{Modifier, Type, Value};

use super::{Call, Declared, function};
use crate::system::relations::Cell;

pub(super) const FUNCTIONS: &[Declared] = &[
    Declared { strict: 1, ..function("format_type(oid, int4) -> text", |call| Ok(format_type(call).into())) },
    function("information_schema._pg_char_max_length(oid, int4) -> int4", |call| {
        Ok(measure(call, |declared| match declared {
            (Type::Varchar | Type::Char, Modifier::Length(length)) => Some(length),
            _ => None,
        }))
    }),
    function("information_schema._pg_char_octet_length(oid, int4) -> int4", |call| {
        Ok(measure(call, |declared| match declared {
            (Type::Varchar | Type::Char, Modifier::Length(length)) => length.checked_mul(4),
            (Type::Varchar | Type::Char | Type::Text, _) => Some(1 << 30),
            _ => None,
        }))
    }),
    function("information_schema._pg_numeric_precision(oid, int4) -> int4", |call| {
        Ok(measure(call, |declared| match declared {
            (ty, _) if ty.is_integer() => Some(ty.wire_size() as u32 * 8),
            (Type::Float4, _) => Some(f32::MANTISSA_DIGITS),
            (Type::Float8, _) => Some(f64::MANTISSA_DIGITS),
            (Type::Numeric, Modifier::Digits { precision, .. }) => Some(precision.into()),
            _ => None,
        }))
    }),
    function("information_schema._pg_numeric_precision_radix(oid, int4) -> int4", |call| {
        Ok(measure(call, |(ty, _)| match ty {
            Type::Int2 | Type::Int4 | Type::Int8 | Type::Float4 | Type::Float8 => Some(2),
            Type::Numeric => Some(10),
            _ => None,
        }))
    }),
    function("information_schema._pg_numeric_scale(oid, int4) -> int4", |call| {
        Ok(measure(call, |declared| match declared {
            (ty, _) if ty.is_integer() => Some(0),
            (Type::Numeric, Modifier::Digits { scale, .. }) => Some(scale.into()),
            _ => None,
        }))
    }),
    function("information_schema._pg_datetime_precision(oid, int4) -> int4", |call| {
        Ok(measure(call, |declared| match declared {
            (Type::Date, _) => Some(0),
            (Type::Array(_), _) => None,
            (_, Modifier::Precision(digits)) => Some(digits.into()),
            (Type::Time | Type::Timestamp | Type::TimestampTz | Type::Interval, _) => Some(6),
            _ => None,
        }))
    }),
];

fn declared(call: &Call<'_>) -> Option<(Type, Modifier)> {
    let ty = Type::from_oid(call.oid(0))?;
    Some((ty, Modifier::from_typmod(ty, call.args[1].as_int().map_or(-1, |typmod| typmod as i32))))
}

fn measure(call: &Call<'_>, of: fn((Type, Modifier)) -> Option<u32>) -> Value<'static> {
    declared(call).and_then(of).value()
}

fn format_type(call: &Call<'_>) -> String {
    match declared(call) {
        // `character` alone would mean a length of 1.
        Some((ty, Modifier::None)) if ty.element() == Type::Char && !call.args[1].is_null() => {
            ty.to_string().replace("character", "bpchar")
        }
        Some((ty, modifier)) => modifier.describe(ty),
        None => if call.oid(0) == 0 { "-" } else { "???" }.into(),
    }
}
