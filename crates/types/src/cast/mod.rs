//! Which types convert to which, and which type a mixture of them becomes. Among types, `None` is PostgreSQL's
//! `unknown`: a quoted literal, a NULL or a parameter that has no type yet.

mod convert;

pub use convert::convert;
pub(crate) use convert::kernel;

use crate::{Error, SqlState, Type};

/// Where a cast may be made. Each context allows the casts of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CastContext {
    /// In any expression.
    Implicit,
    /// Into a column.
    Assignment,
    /// Only when written.
    Explicit,
}

/// Types that may stand for one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Boolean,
    Number,
    String,
    DateTime,
    Timespan,
    /// Types that have nothing in common.
    Other,
    Byte,
    Array,
}

/// Each converts implicitly to those after it, and on assignment to those before.
const NUMBERS: [Type; 6] = [Type::Int2, Type::Int4, Type::Int8, Type::Numeric, Type::Float4, Type::Float8];

impl Type {
    pub fn category(self) -> Category {
        match self {
            Self::Bool => Category::Boolean,
            Self::Int2 | Self::Int4 | Self::Int8 | Self::Numeric | Self::Float4 | Self::Float8 | Self::Oid => {
                Category::Number
            }
            Self::Text | Self::Varchar | Self::Char | Self::Name => Category::String,
            Self::Date | Self::Time | Self::Timestamp | Self::TimestampTz => Category::DateTime,
            Self::Interval => Category::Timespan,
            Self::Bytea | Self::Uuid | Self::Json | Self::Jsonb => Category::Other,
            Self::Reg(_) => Category::Number,
            Self::Int2Vector | Self::OidVector | Self::Record => Category::Other,
            Self::Byte => Category::Byte,
            Self::Array(_) => Category::Array,
        }
    }

    /// Whether it wins a tie within its category.
    pub fn is_preferred(self) -> bool {
        matches!(self, Self::Bool | Self::Float8 | Self::Oid | Self::Text | Self::TimestampTz | Self::Interval)
    }

    fn is_string(self) -> bool {
        self.category() == Category::String
    }
}

/// The least context that allows the cast, or `None` if there is no such cast.
pub fn context(from: Type, to: Type) -> Option<CastContext> {
    use CastContext::{Assignment, Explicit, Implicit};
    use Type::{
        Array, Bool, Byte, Char, Date, Int2, Int4, Int8, Interval, Json, Jsonb, Name, Oid, Text, Time, Timestamp,
        TimestampTz, Varchar,
    };
    let rank = |ty| NUMBERS.iter().position(|&number| number == ty);
    if let (Some(from), Some(to)) = (rank(from), rank(to)) {
        return Some(if from <= to { Implicit } else { Assignment });
    }
    match (from, to) {
        (Int2 | Int4 | Int8 | Oid, Type::Reg(_)) | (Type::Reg(_), Oid) => Some(Implicit),
        (Text | Varchar, Type::Reg(crate::Reg::Class)) => Some(Implicit),
        (Type::Reg(_), Int4 | Int8) => Some(Assignment),
        (_, Array(_)) if let Some(element) = from.vector_element() => context(element.array(), to),
        (Byte, Text) | (Int2 | Int4 | Int8, Oid) => Some(Implicit),
        (Name, Varchar | Char) | (Text | Varchar | Char, Byte) | (Oid, Int4 | Int8) => Some(Assignment),
        _ if from == to || (from.is_string() && to.is_string()) => Some(Implicit),
        _ if to.is_string() => Some(Assignment),
        _ if to.element() == Type::Record => None,
        _ if from.is_string() => Some(Explicit),
        (Date, Timestamp) | (Date | Timestamp, TimestampTz) | (Time, Interval) => Some(Implicit),
        (Timestamp | TimestampTz, Date | Time | Timestamp) | (Interval, Time) => Some(Assignment),
        (Json, Jsonb) | (Jsonb, Json) => Some(Assignment),
        (Bool | Byte, Int4) | (Int4 | Jsonb, Bool) | (Int4, Byte) => Some(Explicit),
        (Jsonb, _) if rank(to).is_some() => Some(Explicit),
        (Array(from), Array(to)) => context(*from, *to),
        _ => None,
    }
}

pub(crate) fn is_implicit(from: Type, to: Type) -> bool {
    context(from, to) == Some(CastContext::Implicit)
}

/// Whether the result depends on the session's time zone.
pub fn needs_zone(from: Type, to: Type) -> bool {
    (from.element() == Type::TimestampTz) != (to.element() == Type::TimestampTz)
}

/// Whether the cast leaves every [`Value`](crate::Value) as it is.
pub fn is_relabel(from: Type, to: Type) -> bool {
    use Type::{Array, Char, Float4, Float8, Int2, Int4, Int8, Name, Oid, Text, Varchar};
    match (from, to) {
        (Name, Text | Varchar | Char) | (Oid, Int8) => true,
        (Int2, Int4) | (Int2 | Int4, Int8) | (Float4, Float8) | (Text | Varchar, Text | Varchar | Char) => true,
        (Array(from), Array(to)) => is_relabel(*from, *to),
        _ => from == to,
    }
}

pub(crate) fn can_fail(from: Type, to: Type) -> bool {
    use Type::{Bool, Float4, Float8, Int2, Int4, Int8, Interval, Numeric, Time, Timestamp, TimestampTz};
    match (from, to) {
        (Int2 | Int4 | Int8, Numeric | Float4 | Float8 | Bool) | (Numeric, Float8) | (Bool | Time | Interval, _) => {
            false
        }
        (Timestamp | TimestampTz, Type::Date | Time) => false,
        _ => !is_relabel(from, to) && !to.is_string(),
    }
}

/// The type of a `CASE`, a `COALESCE`, an `ARRAY` or a column of `VALUES`. If all are unknown, it is `text`.
pub fn common_type(types: &[Option<Type>]) -> Option<Type> {
    let mut known = types.iter().flatten().copied();
    let yields = |a: Type, b: Type| !a.is_preferred() && is_implicit(a, b) && !is_implicit(b, a);
    let common = known.clone().reduce(|a, b| if yields(a, b) { b } else { a }).unwrap_or(Type::Text);
    known.all(|ty| ty.category() == common.category() && is_implicit(ty, common)).then_some(common)
}

/// Why types have no [`common_type`]. `construct` is what holds them, such as `CASE`.
pub fn no_common_type(construct: &str, types: &[Option<Type>]) -> Error {
    let mut known = types.iter().flatten().copied();
    let first = known.next().unwrap_or(Type::Text);
    if let Some(other) = known.clone().find(|ty| ty.category() != first.category()) {
        let message = format!("{construct} types {first} and {other} cannot be matched");
        return Error::new(SqlState::DATATYPE_MISMATCH, message);
    }
    let other = known.find(|&ty| common_type(&[Some(first), Some(ty)]).is_none()).unwrap_or(first);
    Error::new(SqlState::CANNOT_COERCE, format!("{construct} could not convert type {other} to {first}"))
}

/// The type to which both sides of a comparison are cast, or `None` if they do not compare.
///
/// Opposite a `char`, a `varchar` or an unknown loses its trailing spaces too, so it goes to `text` by way of `char`.
pub fn comparison_type(left: Option<Type>, right: Option<Type>) -> Option<Type> {
    let common = match (left, right) {
        (Some(ty), _) | (_, Some(ty)) if !ty.is_comparable() => return None,
        (Some(Type::Reg(_)), _) => return comparison_type(Some(Type::Oid), right),
        (_, Some(Type::Reg(_))) => return comparison_type(left, Some(Type::Oid)),
        (Some(Type::Byte), Some(ty)) | (Some(ty), Some(Type::Byte)) if ty.is_string() => Type::Text,
        (Some(a), Some(b)) if a == b => a,
        (Some(Type::Array(_)), Some(_)) => return None,
        (Some(Type::Time), Some(Type::Interval)) | (Some(Type::Interval), Some(Type::Time)) => Type::Interval,
        // A `real` meets any other number in double precision.
        (Some(_), Some(_)) => {
            common_type(&[left, right]).map(|ty| if ty == Type::Float4 { Type::Float8 } else { ty })?
        }
        _ => left.or(right).unwrap_or(Type::Text),
    };
    Some(if common.is_string() { Type::Text } else { common })
}
