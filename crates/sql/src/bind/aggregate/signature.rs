//! The types that the built-in aggregates take and give.

use tidewatch_plan::{AggregateFunction, Regression};
use tidewatch_types::Type;
use tidewatch_types::cast::{self, CastContext};

/// The types to which a call's arguments are converted, and its result's. `given` ends with any `WITHIN GROUP` keys.
pub fn signature(function: &AggregateFunction, given: &[Option<Type>]) -> Option<(Vec<Type>, Type)> {
    use AggregateFunction as F;
    use Type::{Bytea, Float8, Int8, Interval, Text};
    let both = |ty: Type| given.iter().all(|&given| converts(given, ty)).then(|| vec![ty; 2]);
    match (function, given) {
        (_, &[only]) => unary(function, only).map(|(argument, result)| (vec![argument], result)),
        (F::Regression(Regression::Count), [_, _]) => Some((both(Float8)?, Int8)),
        (F::Regression(_), [_, _]) => Some((both(Float8)?, Float8)),
        (F::StringAgg, [_, _]) => both(Text).map(|texts| (texts, Text)).or_else(|| Some((both(Bytea)?, Bytea))),
        (F::PercentileCont | F::PercentileDisc, &[fraction, value]) => {
            let fraction = [Float8, Float8.array()].into_iter().find(|&ty| converts(fraction, ty))?;
            let value = match function {
                F::PercentileCont => [Float8, Interval].into_iter().find(|&ty| converts(value, ty))?,
                _ => value?,
            };
            Some((vec![fraction, value], if fraction == Float8 { value } else { value.array() }))
        }
        (F::JsonObjectAgg, [key, value]) => Some((vec![key.unwrap_or(Text), value.unwrap_or(Text)], Type::Json)),
        _ => None,
    }
}

fn unary(function: &AggregateFunction, given: Option<Type>) -> Option<(Type, Type)> {
    use AggregateFunction as F;
    use Type::{Bool, Float4, Float8, Int2, Int4, Int8, Interval, Numeric, Text};
    Some(match (function, given) {
        (F::Count, ty) => (ty.unwrap_or(Text), Int8),
        (F::Min | F::Max, None | Some(Type::Varchar | Type::Name | Type::Byte)) => (Text, Text),
        (F::Min | F::Max, Some(Bool | Type::Bytea | Type::Uuid | Type::Json | Type::Jsonb)) => return None,
        (F::Min | F::Max | F::Mode, Some(ty)) => (ty, ty),
        (F::Sum, Some(ty @ (Int2 | Int4))) => (ty, Int8),
        (F::Sum, Some(Float4)) => (Float4, Float4),
        (F::Sum | F::Avg | F::Spread(_), Some(ty @ (Int2 | Int4 | Int8 | Numeric))) => (ty, Numeric),
        (F::Sum | F::Avg | F::Spread(_), Some(Float4 | Float8)) | (F::Spread(_), None) => (Float8, Float8),
        (F::Sum | F::Avg, Some(Interval | Type::Time)) => (Interval, Interval),
        (F::BoolAnd | F::BoolOr, None | Some(Bool)) => (Bool, Bool),
        (F::BitAnd | F::BitOr | F::BitXor, Some(ty @ (Int2 | Int4 | Int8))) => (ty, ty),
        (F::ArrayAgg, Some(ty)) => (ty, ty.array()),
        (F::JsonAgg { .. }, Some(ty)) => (ty, Type::Json),
        _ => return None,
    })
}

/// Whether an argument of the `given` type, or of none yet, may stand for a parameter.
pub fn converts(given: Option<Type>, to: Type) -> bool {
    given.is_none_or(|from| from == to || cast::context(from, to) == Some(CastContext::Implicit))
}
