//! One value, borrowed where it can be.

use std::borrow::Cow;
use std::cmp::Ordering;

use crate::json::Jsonb;
use crate::key::float_rank;
use crate::{Interval, Numeric, Result, row};

/// `==` compares how values are written. SQL's equality and order are those of their [`Key`](crate::Key)s.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    /// Integers, dates and times. For a date or a timestamp, `i64::MIN` and `i64::MAX` are the infinities.
    Int(i64),
    /// A `real` is held widened.
    Float(f64),
    Numeric(Numeric),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    Interval(Interval),
    /// The elements, packed as a [`row`].
    Array(Cow<'a, [u8]>),
    /// A document in the stored form of [`json`](crate::json).
    Jsonb(Cow<'a, [u8]>),
}

impl Value<'_> {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(value) = self { Some(value) } else { None }
    }

    /// The order of two values of one type, which is that of their keys: NULL equals NULL, and comes last.
    #[inline]
    pub fn compare(&self, other: &Value<'_>) -> Ordering {
        match (self, other) {
            (Self::Bool(a), Value::Bool(b)) => a.cmp(b),
            (Self::Int(a), Value::Int(b)) => a.cmp(b),
            (Self::Float(a), Value::Float(b)) => float_rank(*a).cmp(&float_rank(*b)),
            (Self::Numeric(a), Value::Numeric(b)) => a.compare(*b),
            (Self::Text(a), Value::Text(b)) => a.cmp(b),
            (Self::Bytes(a), Value::Bytes(b)) => a.cmp(b),
            (Self::Interval(a), Value::Interval(b)) => a.span().cmp(&b.span()),
            (Self::Array(a), Value::Array(b)) => compare_arrays(a, b),
            (Self::Jsonb(a), Value::Jsonb(b)) => Jsonb(a).compare(Jsonb(b)),
            _ => self.is_null().cmp(&other.is_null()),
        }
    }

    /// The same value, without copying what this one owns.
    #[inline]
    pub fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
            Self::Bytes(bytes) => Value::Bytes(Cow::Borrowed(bytes)),
            Self::Array(elements) => Value::Array(Cow::Borrowed(elements)),
            Self::Jsonb(document) => Value::Jsonb(Cow::Borrowed(document)),
            fixed => fixed.clone(),
        }
    }

    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Int(value) => Value::Int(value),
            Self::Float(value) => Value::Float(value),
            Self::Numeric(value) => Value::Numeric(value),
            Self::Text(value) => Value::Text(value.into_owned().into()),
            Self::Bytes(value) => Value::Bytes(value.into_owned().into()),
            Self::Interval(value) => Value::Interval(value),
            Self::Array(value) => Value::Array(value.into_owned().into()),
            Self::Jsonb(value) => Value::Jsonb(value.into_owned().into()),
        }
    }

    pub fn array<'e>(elements: impl IntoIterator<Item = Value<'e>>) -> Value<'static> {
        let mut packed = Vec::new();
        elements.into_iter().for_each(|element| row::pack(&element, &mut packed));
        Value::Array(packed.into())
    }

    /// The array of what `change` makes of each of some packed elements.
    pub(crate) fn map_elements<'e>(
        elements: &'e [u8],
        mut change: impl FnMut(Value<'e>) -> Result<Value<'e>>,
    ) -> Result<Value<'static>> {
        let mut packed = Vec::with_capacity(elements.len());
        for element in row::values(elements) {
            row::pack(&change(element)?, &mut packed);
            crate::function::check_length(packed.len())?;
        }
        Ok(Value::Array(packed.into()))
    }

    /// The bytes of a text, a byte string, an array or a document, and 0 for any other value.
    #[inline]
    pub fn variable_length(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) | Self::Array(bytes) | Self::Jsonb(bytes) => bytes.len(),
            _ => 0,
        }
    }
}

fn compare_arrays(a: &[u8], b: &[u8]) -> Ordering {
    let difference = row::values(a).zip(row::values(b)).map(|(a, b)| a.compare(&b)).find(|order| order.is_ne());
    difference.unwrap_or_else(|| row::cells(a).count().cmp(&row::cells(b).count()))
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Value<'a> {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(bool => Bool, i32 => Int, i64 => Int, f64 => Float, Numeric => Numeric, &'a str => Text, String => Text, Cow<'a, str> => Text);

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
