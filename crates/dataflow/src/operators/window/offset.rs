//! The arithmetic of `RANGE … PRECEDING` and `FOLLOWING`. Nothing overflows: a target may lie beyond all values.

use std::cmp::Ordering;

use tidewatch_types::time::{DAY, HOUR, add_interval, is_infinite};
use tidewatch_types::{Error, Interval, Result, SqlState, Type, Value, Zone};

/// A distance from a key of type `ty`, which is not negative.
#[derive(Clone)]
pub(crate) struct Offset {
    ty: Type,
    distance: Value<'static>,
    zone: Zone,
}

/// The key at which a frame starts or ends.
pub(crate) enum Target {
    Value(Value<'static>),
    /// An integer, a time or the length of an interval.
    Wide(i128),
    /// How every key compares with it.
    Beyond(Ordering),
}

impl Target {
    /// How a key, which is not NULL, compares with it.
    #[inline]
    pub fn order_of(&self, key: &Value<'_>) -> Ordering {
        match self {
            Self::Value(target) => key.compare(target),
            Self::Wide(target) => wide(key).cmp(target),
            Self::Beyond(order) => *order,
        }
    }
}

fn wide(value: &Value<'_>) -> i128 {
    if let Value::Interval(interval) = value { interval.span() } else { value.as_int().unwrap_or(0).into() }
}

impl Offset {
    pub fn new(ty: Type, distance: Value<'_>, zone: Zone) -> Result<Self> {
        let distance = match distance {
            Value::Interval(interval) if ty == Type::Time => Value::Int(interval.micros),
            other => other.into_owned(),
        };
        let is_valid = match &distance {
            Value::Float(distance) => *distance >= 0.0,
            Value::Numeric(distance) => distance.mantissa >= 0,
            other => wide(other) >= 0,
        };
        if !is_valid {
            let message = "invalid preceding or following size in window function";
            return Err(Error::new(SqlState::INVALID_PRECEDING_OR_FOLLOWING_SIZE, message));
        }
        Ok(Self { ty, distance, zone })
    }

    /// The key that lies this far above or below another. The target is an `upper` limit of a frame's keys, or a lower.
    pub fn target(&self, key: &Value<'_>, above: bool, upper: bool) -> Target {
        match (key, &self.distance) {
            (Value::Float(key), Value::Float(distance)) => {
                let sum = if above { key + distance } else { key - distance };
                // Every number is within an infinite distance of infinity.
                let everything = if upper { f64::INFINITY } else { f64::NEG_INFINITY };
                Target::Value(Value::Float(if sum.is_nan() && !key.is_nan() { everything } else { sum }))
            }
            (Value::Numeric(key), Value::Numeric(distance)) => {
                let beyond = Target::Beyond(if above { Ordering::Less } else { Ordering::Greater });
                key.checked_add(if above { *distance } else { -*distance })
                    .map_or(beyond, |sum| Target::Value(sum.into()))
            }
            (&Value::Int(time), Value::Interval(_)) if is_infinite(time) => Target::Wide(time.into()),
            (&Value::Int(time), &Value::Interval(distance)) => {
                let distance = if above { Ok(distance) } else { distance.checked_neg() };
                let sum = distance.and_then(|distance| add_interval(self.ty, time, distance, &self.zone));
                Target::Wide(sum.unwrap_or(if above { i64::MAX - 1 } else { i64::MIN + 1 }).into())
            }
            (key, distance) => Target::Wide(wide(key) + if above { wide(distance) } else { -wide(distance) }),
        }
    }

    /// Whether a later key can have an earlier target, as months and a zone's days are not all of one length.
    pub fn wavers(&self) -> bool {
        let Value::Interval(Interval { months, days, .. }) = self.distance else { return false };
        self.ty != Type::Interval && months != 0 || self.ty == Type::TimestampTz && days != 0
    }

    /// An offset at least as long that does not waver. Also says whether the target could lie on the other side of the key.
    pub fn steady(&self) -> (Self, bool) {
        match self.distance {
            Value::Interval(Interval { months, days, micros })
                if self.ty != Type::Interval && (months, days) != (0, 0) =>
            {
                let days_long = (i64::from(months).abs() * 31 + i64::from(days).abs()).saturating_mul(DAY);
                let zone_changes = if self.ty == Type::TimestampTz { 26 * HOUR } else { 0 };
                let longest = days_long.saturating_add(micros.saturating_abs()).saturating_add(zone_changes);
                let distance = Value::Interval(Interval::from_micros(longest));
                (Self { distance, ..self.clone() }, months < 0 || days < 0 || micros < 0)
            }
            _ => (self.clone(), false),
        }
    }
}
