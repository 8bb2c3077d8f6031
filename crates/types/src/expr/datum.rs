//! What an expression gives for a batch, and typed ways to read it.

use std::borrow::Cow;

use arrow_array::types::IntervalMonthDayNano;
use arrow_array::{BooleanArray, LargeBinaryArray, LargeStringArray};
use arrow_buffer::i256;

use super::Rows;
use crate::{Column, Interval, Numeric, Value};

#[derive(Clone)]
pub(crate) enum Datum<'a> {
    /// The same for every row: a constant, a parameter, or anything in a batch of one row.
    Scalar(Value<'a>),
    Column(Cow<'a, Column>),
}

impl Datum<'_> {
    pub const NULL: Self = Self::Scalar(Value::Null);

    /// NULL outside `present`, and otherwise true in `truth`.
    pub fn boolean(truth: &Rows, present: &Rows, length: usize) -> Self {
        match (truth, present) {
            (_, Rows::None) => Self::NULL,
            (Rows::None | Rows::All, Rows::All) => Self::Scalar(Value::Bool(!truth.is_empty())),
            _ => Column::Bool(BooleanArray::new(truth.to_bits(length), present.to_nulls(length))).into(),
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Value<'_> {
        match self {
            Self::Scalar(value) => value.borrowed(),
            Self::Column(column) => column.get(row),
        }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        match self {
            Self::Scalar(value) => value.is_null(),
            Self::Column(column) => column.is_null(row),
        }
    }

    /// The rows that are not NULL.
    #[inline]
    pub fn present(&self) -> Rows {
        match self {
            Self::Scalar(value) => Rows::all_if(!value.is_null()),
            Self::Column(column) => column.nulls().map_or(Rows::All, |nulls| nulls.inner().clone().into()),
        }
    }

    /// The rows in which a boolean has this value.
    pub fn rows_that_are(&self, wanted: bool) -> Rows {
        match self {
            Self::Scalar(value) => Rows::all_if(matches!(value, Value::Bool(value) if *value == wanted)),
            Self::Column(column) => {
                let bits = bool::slots(column).values();
                Rows::from(if wanted { bits.clone() } else { !bits }).and(&self.present())
            }
        }
    }
}

impl From<Column> for Datum<'_> {
    fn from(column: Column) -> Self {
        Self::Column(Cow::Owned(column))
    }
}

/// The Rust type that holds the values of a [`Layout`](crate::Layout).
pub(crate) trait Native<'a>: Copy {
    type Slots: Copy;

    fn of(value: &'a Value<'_>) -> Self;
    fn slots(column: &'a Column) -> Self::Slots;
    fn at(slots: Self::Slots, row: usize) -> Self;
}

/// Each line says how to take the type from a value, how to find a column's slots, and how to read one.
macro_rules! natives {
    ($($native:ty: $($variant:ident)|+, |$value:ident| $of:expr,
       |$array:ident| -> $slots:ty { $find:expr }, |$from:ident, $row:ident| $at:expr;)*) => {$(
        impl<'a> Native<'a> for $native {
            type Slots = $slots;

            #[inline]
            fn of(value: &'a Value<'_>) -> Self {
                match value {
                    $(Value::$variant($value))|+ => $of,
                    _ => unreachable!("{value:?} in an expression of another type"),
                }
            }

            #[inline]
            fn slots(column: &'a Column) -> Self::Slots {
                match column {
                    $(Column::$variant($array))|+ => $find,
                    _ => unreachable!("a column of {:?} in an expression of another type", column.layout()),
                }
            }

            #[inline]
            fn at($from: Self::Slots, $row: usize) -> Self {
                $at
            }
        }
    )*};
}

natives! {
    bool: Bool, |value| *value, |array| -> &'a BooleanArray { array }, |slots, row| slots.value(row);
    i64: Int, |value| *value, |array| -> &'a [i64] { array.values() }, |slots, row| slots[row];
    f64: Float, |value| *value, |array| -> &'a [f64] { array.values() }, |slots, row| slots[row];
    Numeric: Numeric, |value| *value, |array| -> &'a [i256] { array.values() },
        |slots, row| Numeric::from_slot(slots[row]);
    &'a str: Text, |value| value, |array| -> &'a LargeStringArray { array }, |slots, row| slots.value(row);
    &'a [u8]: Bytes | Array | Jsonb, |value| value, |array| -> &'a LargeBinaryArray { array }, |slots, row| slots.value(row);
    Interval: Interval, |value| *value, |array| -> &'a [IntervalMonthDayNano] { array.values() },
        |slots, row| Interval { months: slots[row].months, days: slots[row].days, micros: slots[row].nanoseconds };
}

/// A [`Datum`] whose type is known. What it gives for a row that is NULL means nothing.
#[derive(Clone, Copy)]
pub(crate) enum Operand<'a, T: Native<'a>> {
    Same(T),
    Each(T::Slots),
}

impl<'a, T: Native<'a>> Operand<'a, T> {
    /// `datum` is not a scalar NULL.
    #[inline]
    pub fn new(datum: &'a Datum<'_>) -> Self {
        match datum {
            Datum::Scalar(value) => Self::Same(T::of(value)),
            Datum::Column(column) => Self::Each(T::slots(column)),
        }
    }

    #[inline]
    pub fn get(self, row: usize) -> T {
        match self {
            Self::Same(value) => value,
            Self::Each(slots) => T::at(slots, row),
        }
    }
}
