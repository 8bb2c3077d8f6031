//! How a lifted value is found again in another statement of the same shape.

use tidewatch_types::expr::Origin;
use tidewatch_types::format::parse_text;
use tidewatch_types::{Error, Layout, Numeric, Result, SqlState, Type, Value, Zone, cast, row};

use crate::Source;
use crate::catalog::Claims;
use crate::text::{Class, string_value};

#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    /// A literal, read as a type.
    Literal(Origin, Type),
    /// One of the user's parameters, counted from 0.
    Parameter(usize),
    /// A value that is the same for every statement served, such as the time zone's name.
    Fixed(Value<'static>),
    /// The claim of this name in the user's token.
    Claim(String),
    Array(Vec<Slot>),
    Cast {
        slot: Box<Slot>,
        from: Type,
        to: Type,
    },
    /// Text with exactly the trailing blanks that it would have in a `char(n)`, if it fits in one.
    Padded(Box<Slot>, u32),
}

/// What slots are filled from.
pub struct Given<'a> {
    pub source: &'a Source<'a>,
    pub parameters: &'a [Value<'a>],
    pub zone: &'a Zone,
    pub claims: Option<&'a Claims>,
}

impl Slot {
    pub fn value(&self, given: &Given<'_>) -> Result<Value<'static>> {
        match self {
            Self::Literal(origin, ty) => read_literal(*origin, *ty, given)
                .map_err(|error| given.source.place(error, given.source.literals()[origin.literal].range.start)),
            Self::Parameter(index) => given
                .parameters
                .get(*index)
                .map(|value| value.clone().into_owned())
                .ok_or_else(|| no_parameter(index + 1)),
            Self::Fixed(value) => Ok(value.clone()),
            Self::Claim(name) => Ok(given.claims.and_then(|claims| claims.get(name)).cloned().into()),
            Self::Array(elements) => {
                let mut packed = Vec::new();
                for element in elements {
                    row::pack(&element.value(given)?, &mut packed);
                }
                Ok(Value::Array(packed.into()))
            }
            Self::Cast { slot, from, to } => match slot.value(given)? {
                Value::Null => Ok(Value::Null),
                value => cast::convert(*from, *to, value, given.zone),
            },
            Self::Padded(slot, length) => Ok(slot.value(given)?.as_text().map(|text| pad(text, *length)).into()),
        }
    }

    /// Visits the literals, parameters and fixed values that it is made from.
    pub fn for_each_leaf(&self, visit: &mut impl FnMut(&Self)) {
        match self {
            Self::Literal(..) | Self::Parameter(_) | Self::Fixed(_) | Self::Claim(_) => visit(self),
            Self::Array(elements) => elements.iter().for_each(|element| element.for_each_leaf(visit)),
            Self::Cast { slot, .. } | Self::Padded(slot, _) => slot.for_each_leaf(visit),
        }
    }
}

pub fn no_parameter(number: impl std::fmt::Display) -> Error {
    Error::new(SqlState::UNDEFINED_PARAMETER, format!("there is no parameter ${number}"))
}

fn read_literal(Origin { literal, negated }: Origin, ty: Type, given: &Given<'_>) -> Result<Value<'static>> {
    let spelling = given.source.spelling(literal);
    if given.source.literals()[literal].class == Class::String {
        return parse_text(ty, &string_value(spelling)?, given.zone).map(Value::into_owned);
    }
    let magnitude = if ty.layout() == Layout::Int {
        // The literal's class says that it fits. Only the least bigint wraps, and its sign wraps it back.
        Value::Int(spelling.bytes().fold(0i64, |sum, digit| sum.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'))))
    } else {
        parse_text(ty, spelling, given.zone)?
    };
    Ok(match magnitude {
        Value::Int(value) if negated => Value::Int(value.wrapping_neg()),
        // A literal is exact until it is cast, so it is never negative zero.
        Value::Float(value) if negated => Value::Float(0.0 - value),
        Value::Numeric(value) if negated => Value::Numeric(Numeric { mantissa: -value.mantissa, ..value }),
        value => value.into_owned(),
    })
}

fn pad(text: &str, length: u32) -> String {
    let text = text.trim_end_matches(' ');
    text.chars().chain(std::iter::repeat_n(' ', (length as usize).saturating_sub(text.chars().count()))).collect()
}
