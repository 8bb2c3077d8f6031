//! One value, borrowed where it can be.

use std::borrow::Cow;

use crate::{Interval, Numeric};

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
    /// The elements, packed as a [`row`](crate::row).
    Array(Cow<'a, [u8]>),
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
        }
    }

    pub fn array<'e>(elements: impl IntoIterator<Item = Value<'e>>) -> Value<'static> {
        let mut packed = Vec::new();
        elements.into_iter().for_each(|element| crate::row::pack(&element, &mut packed));
        Value::Array(packed.into())
    }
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

value_from!(bool => Bool, i32 => Int, i64 => Int, f64 => Float, Numeric => Numeric, &'a str => Text, String => Text);

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
