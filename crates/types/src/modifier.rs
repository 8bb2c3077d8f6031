//! What `varchar(n)`, `numeric(p, s)` and `timestamp(p)` do to a value.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{Error, Interval, Numeric, Result, SqlState, Type, Value, time};

/// PostgreSQL counts the header of a variable-length value in its modifier.
const HEADER: i32 = 4;
/// In an interval's modifier: all fields, from years to seconds.
const ALL_FIELDS: i32 = 0x7fff << 16;

/// What a declaration adds to a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Modifier {
    #[default]
    None,
    /// `varchar(n)`, `char(n)`.
    Length(u32),
    /// `numeric(precision, scale)`.
    Digits { precision: u8, scale: u8 },
    /// The digits of a second in `time(p)`, `timestamp(p)` and `interval(p)`.
    Precision(u8),
}

impl Modifier {
    /// A type as it is declared with this modifier, such as `numeric(12,2)` or `time(3) without time zone`.
    pub fn describe(self, ty: Type) -> String {
        let mut name = ty.to_string();
        let at = name.find(" with").or_else(|| name.find('[')).unwrap_or(name.len());
        match self {
            Self::None => {}
            Self::Length(length) => name.insert_str(at, &format!("({length})")),
            Self::Digits { precision, scale } => name.insert_str(at, &format!("({precision},{scale})")),
            Self::Precision(digits) => name.insert_str(at, &format!("({digits})")),
        }
        name
    }

    /// The modifier as the protocol and `pg_attribute.atttypmod` give it.
    pub fn to_typmod(self, ty: Type) -> i32 {
        match self {
            Self::None => -1,
            Self::Length(length) => (length as i32).saturating_add(HEADER),
            Self::Digits { precision, scale } => (i32::from(precision) << 16 | i32::from(scale)) + HEADER,
            Self::Precision(digits) if ty.element() == Type::Interval => ALL_FIELDS | i32::from(digits),
            Self::Precision(digits) => digits.into(),
        }
    }

    /// The reverse of [`to_typmod`](Self::to_typmod).
    pub fn from_typmod(ty: Type, typmod: i32) -> Self {
        match (ty.element(), typmod.saturating_sub(HEADER)) {
            (Type::Varchar | Type::Char, length @ 1..) => Self::Length(length as u32),
            (Type::Numeric, digits @ 0..) => Self::Digits { precision: (digits >> 16) as u8, scale: digits as u8 },
            (Type::Time | Type::Timestamp | Type::TimestampTz | Type::Interval, _) if typmod >= 0 => {
                Self::Precision(typmod as u8)
            }
            _ => Self::None,
        }
    }

    /// Rounds, pads or checks a value, or each element of an array. An explicit cast cuts text that an assignment
    /// refuses.
    #[inline]
    pub fn fit(self, ty: Type, value: Value<'_>, explicit: bool) -> Result<Value<'_>> {
        if self == Self::None { Ok(value) } else { self.fit_otherwise(ty, value, explicit) }
    }

    /// Whether [`fit`](Self::fit) would leave a number as it is.
    #[inline]
    pub(crate) fn admits(self, number: Numeric) -> bool {
        match self {
            Self::Digits { precision, scale } => number.scale == scale && number.has_at_most(precision),
            _ => true,
        }
    }

    fn fit_otherwise(self, ty: Type, value: Value<'_>, explicit: bool) -> Result<Value<'_>> {
        Ok(match (self, value) {
            (_, Value::Array(elements)) => {
                Value::map_elements(&elements, |each| self.fit(ty.element(), each, explicit))?
            }
            (Self::Length(length), Value::Text(text)) => Value::Text(fit_text(ty, text, length as usize, explicit)?),
            (Self::Digits { precision, scale }, Value::Numeric(number)) => {
                fit_numeric(number, precision, scale)?.into()
            }
            (Self::Precision(digits), Value::Int(at)) if !time::is_infinite(at) => {
                Value::Int(time::timestamp(round_seconds(at, digits))?)
            }
            (Self::Precision(digits), Value::Interval(Interval { months, days, micros })) => {
                Value::Interval(Interval::checked(Some(months), Some(days), round_seconds(micros, digits))?)
            }
            (_, value) => value,
        })
    }
}

fn fit_text(ty: Type, mut text: Cow<'_, str>, length: usize, explicit: bool) -> Result<Cow<'_, str>> {
    if text.len() > length
        && let Some((end, _)) = text.char_indices().nth(length)
    {
        if !explicit && text[end..].bytes().any(|byte| byte != b' ') {
            let message = format!("value too long for type {ty}({length})");
            return Err(Error::new(SqlState::STRING_DATA_RIGHT_TRUNCATION, message));
        }
        text.to_mut().truncate(end);
    }
    let padding = if ty == Type::Char { length - text.chars().count() } else { 0 };
    if padding > 0 {
        text.to_mut().extend(std::iter::repeat_n(' ', padding));
    }
    Ok(text)
}

#[inline]
fn fit_numeric(number: Numeric, precision: u8, scale: u8) -> Result<Numeric> {
    let rounded = number.round(scale.into())?;
    let whole_digits = i32::from(precision) - i32::from(scale);
    if rounded.mantissa == 0 || rounded.whole_digits() <= whole_digits {
        return Ok(rounded);
    }
    let limit = if whole_digits == 0 { "1".into() } else { format!("10^{whole_digits}") };
    Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "numeric field overflow").with_detail(format!(
        "A field with precision {precision}, scale {scale} must round to an absolute value less than {limit}."
    )))
}

/// A half goes away from zero.
fn round_seconds(micros: i64, digits: u8) -> Option<i64> {
    let unit = 10_i64.pow(6_u32.saturating_sub(digits.into()));
    Some(micros.checked_add(unit / 2 * micros.signum())? / unit * unit)
}
