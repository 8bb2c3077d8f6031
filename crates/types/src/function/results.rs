//! The types that a function's result is declared with, and how each row's result becomes part of a column.
//!
//! A body returns what it would get for an [argument](super::arguments) of the same type, except that text, bytes and
//! arrays are a `Cow`, and an [`Element`] is a [`Value`]. `Option<T>` may be NULL, and `Result<T>` may fail.

use std::borrow::Cow;
use std::convert::identity;

use arrow_array::{BooleanArray, PrimitiveArray};

use super::Pattern;
use super::arguments::{
    Argument, Array, Bool, Bytea, Date, Element, Float, Int, Text, Time, Timestamp, TimestampTz, Uuid,
};
use crate::expr::{Call, Datum};
use crate::{Column, ColumnBuilder, Error, Interval, Numeric, Result, SqlState, Type, Value};

/// The most bytes in one computed value.
pub const MAX_VALUE_BYTES: usize = 256 << 20;
/// The most bytes in one computed column, so that a batch of large values cannot exhaust memory either. This is the
/// one failure that no single row causes.
const MAX_COLUMN_BYTES: usize = 1 << 30;

pub(crate) trait Output {
    const PATTERN: Pattern;
    const CAN_FAIL: bool = false;
    type Item<'a>;

    fn value<'a>(item: Self::Item<'a>) -> Result<Value<'a>>;

    /// Runs a kernel's body: once if every row would give the same, and otherwise for each row that the call is for. The
    /// rest are NULL.
    #[inline]
    fn run<'a>(call: &Call<'_>, mut each: impl FnMut(usize) -> Result<Self::Item<'a>>) -> Result<Datum<'static>> {
        if call.is_scalar {
            return Ok(Datum::Scalar(Self::value(each(0)?)?.into_owned()));
        }
        let value = |row| if call.rows.contains(row) { Self::value(each(row)?) } else { Ok(Value::Null) };
        build_column(call.ty(), call.length, value).map(Datum::from)
    }
}

/// A result of whatever type the expression has, such as a cast's.
pub(crate) type Inferred = Element;

/// Gives a body its return type, so that only one that is declared to fail can use `?`.
#[inline]
pub(crate) fn compute<'a, R: Output>(body: impl FnOnce() -> R::Item<'a>) -> R::Item<'a> {
    body()
}

/// Refuses a value of this many bytes, before it is made.
pub fn check_length(bytes: usize) -> Result<()> {
    if bytes > MAX_VALUE_BYTES {
        return Err(too_large("A computed value", MAX_VALUE_BYTES));
    }
    crate::budget::claim(bytes);
    Ok(())
}

/// Like [`check_length`], for a value that is made in many small steps. The budget is asked only at each megabyte.
#[inline]
pub(crate) fn check_growth(before: usize, after: usize) -> Result<()> {
    if after >> 20 != before >> 20 || after > MAX_VALUE_BYTES { check_length(after) } else { Ok(()) }
}

fn too_large(what: &str, limit: usize) -> Error {
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "requested length too large")
        .with_detail(format!("{what} may take {} MB.", limit >> 20))
}

/// A column of the value that `each` gives for each row, unless it grows too large.
pub(crate) fn build_column<'a>(
    ty: Type,
    length: usize,
    mut each: impl FnMut(usize) -> Result<Value<'a>>,
) -> Result<Column> {
    let mut column = ColumnBuilder::new(ty.layout(), length);
    let mut bytes = 0;
    for row in 0..length {
        let value = each(row)?;
        bytes += value.variable_length();
        if bytes > MAX_COLUMN_BYTES {
            return Err(too_large("The values computed for one batch of rows", MAX_COLUMN_BYTES));
        }
        column.push(&value);
    }
    Ok(column.finish())
}

#[inline]
fn fill<T: Clone + Default>(call: &Call<'_>, each: &mut impl FnMut(usize) -> Result<T>) -> Result<Vec<T>> {
    let mut slots = vec![T::default(); call.length];
    match call.rows.to_nulls(call.length) {
        None => fill_run(&mut slots, 0, each)?,
        Some(nulls) => {
            nulls.valid_slices().try_for_each(|(start, end)| fill_run(&mut slots[start..end], start, each))?
        }
    }
    Ok(slots)
}

/// As the only caller of a body, this loop has it compiled into itself.
#[inline(never)]
fn fill_run<T>(slots: &mut [T], first: usize, each: &mut impl FnMut(usize) -> Result<T>) -> Result<()> {
    for (slot, row) in slots.iter_mut().zip(first..) {
        *slot = each(row)?;
    }
    Ok(())
}

/// Each line has a declared type, its item and its variant of [`Value`]. One of a fixed width also says how to make an
/// item into a slot and back, and the slots into an array.
macro_rules! outputs {
    ($($declared:ident $(<$bits:ident>)?: $item:ty => $variant:ident $(, $slot:expr, $from_slot:expr, $array:expr)?;)*) => {$(
        impl$(<const $bits: u32>)? Output for $declared$(<$bits>)? {
            const PATTERN: Pattern = Self::PARAMETER.pattern;
            type Item<'a> = $item;

            #[inline]
            fn value<'a>(item: Self::Item<'a>) -> Result<Value<'a>> {
                Ok(Value::$variant(item))
            }

            $(#[inline]
            fn run<'a>(
                call: &Call<'_>,
                mut each: impl FnMut(usize) -> Result<Self::Item<'a>>,
            ) -> Result<Datum<'static>> {
                let each = &mut |row| each(row).map($slot);
                if call.is_scalar {
                    let mut only = [Default::default()];
                    return fill_run(&mut only, 0, each).map(|()| Datum::Scalar(Value::$variant($from_slot(only[0]))));
                }
                Ok(Column::$variant($array(fill(call, each)?.into(), call.rows.to_nulls(call.length))).into())
            })?
        }
    )*};
}

outputs! {
    Bool: bool => Bool, identity, identity, BooleanArray::new;
    Int<BITS>: i64 => Int, identity, identity, PrimitiveArray::new;
    Float<BITS>: f64 => Float, identity, identity, PrimitiveArray::new;
    Numeric: Numeric => Numeric, Numeric::to_slot, Numeric::from_slot, PrimitiveArray::new;
    Date: i64 => Int, identity, identity, PrimitiveArray::new;
    Time: i64 => Int, identity, identity, PrimitiveArray::new;
    Timestamp: i64 => Int, identity, identity, PrimitiveArray::new;
    TimestampTz: i64 => Int, identity, identity, PrimitiveArray::new;
    Interval: Interval => Interval;
    Text: Cow<'a, str> => Text;
    Bytea: Cow<'a, [u8]> => Bytes;
    Uuid: Cow<'a, [u8]> => Bytes;
    Array: Cow<'a, [u8]> => Array;
}

impl Output for Element {
    const PATTERN: Pattern = Pattern::Element;
    type Item<'a> = Value<'a>;

    #[inline]
    fn value<'a>(item: Self::Item<'a>) -> Result<Value<'a>> {
        Ok(item)
    }
}

impl<T: Output> Output for Option<T> {
    const PATTERN: Pattern = T::PATTERN;
    const CAN_FAIL: bool = T::CAN_FAIL;
    type Item<'a> = Option<T::Item<'a>>;

    #[inline]
    fn value<'a>(item: Self::Item<'a>) -> Result<Value<'a>> {
        item.map_or(Ok(Value::Null), T::value)
    }
}

impl<T: Output> Output for Result<T> {
    const PATTERN: Pattern = T::PATTERN;
    const CAN_FAIL: bool = true;
    type Item<'a> = Result<T::Item<'a>>;

    #[inline]
    fn value<'a>(item: Self::Item<'a>) -> Result<Value<'a>> {
        T::value(item?)
    }

    #[inline]
    fn run<'a>(call: &Call<'_>, mut each: impl FnMut(usize) -> Result<Self::Item<'a>>) -> Result<Datum<'static>> {
        T::run(call, |row| each(row)?)
    }
}
