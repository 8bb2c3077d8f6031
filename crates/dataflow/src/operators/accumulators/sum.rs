//! `sum` and `avg` of integers, decimals and intervals, in counters too wide to overflow on the way.

use arrow_buffer::i256;
use smallvec::SmallVec;
use tidewatch_plan::{Aggregate, AggregateFunction};
use tidewatch_types::{Interval, Numeric, Result, Type, Value};

use super::{Merge, State};
use crate::operators::stored::stored;

#[derive(Default)]
pub(super) struct IntSum {
    sum: i128,
    count: i64,
}

stored!(IntSum { sum, count });

impl State for IntSum {
    #[inline]
    fn add(&mut self, _: &Aggregate, values: &[Value<'_>], weight: i64) {
        self.sum += i128::from(values[0].as_int().unwrap_or(0)) * i128::from(weight);
        self.count += weight;
    }

    fn finish(&mut self, call: &Aggregate) -> Result<Value<'_>> {
        match call.ty {
            _ if self.count == 0 => Ok(Value::Null),
            Type::Numeric => total(call, std::iter::once((i256::from_i128(self.sum), 0)), self.count),
            _ => Type::Int8.checked_int(self.sum.try_into().ok()).map(Value::Int),
        }
    }
}

impl Merge for IntSum {
    fn merge(&mut self, _: &Aggregate, other: &Self, weight: i64) {
        self.sum += other.sum * i128::from(weight);
        self.count += other.count * weight;
    }
}

fn total(call: &Aggregate, parts: impl Iterator<Item = (i256, u8)> + Clone, count: i64) -> Result<Value<'static>> {
    Numeric::total(parts, (call.function == AggregateFunction::Avg).then_some(count)).map(Value::Numeric)
}

/// A sum has the greatest scale among its terms, so those of each scale are summed apart.
#[derive(Default)]
pub(super) struct NumericSum(SmallVec<[ScaledSum; 1]>);

#[derive(Clone, Copy)]
struct ScaledSum {
    scale: u8,
    sum: i256,
    count: i64,
}

stored!(NumericSum { 0 });
stored!(ScaledSum { scale, sum, count });

impl NumericSum {
    #[inline(never)]
    fn add_part(&mut self, mut added: ScaledSum, weight: i64) {
        if weight != 1 {
            (added.sum, added.count) = (added.sum.wrapping_mul(weight.into()), added.count * weight);
        }
        let Some(at) = self.0.iter().position(|part| part.scale == added.scale) else {
            self.0.reserve_exact(1);
            return self.0.push(added);
        };
        let part = &mut self.0[at];
        (part.sum, part.count) = (part.sum.wrapping_add(added.sum), part.count + added.count);
        if part.count == 0 && part.sum == i256::ZERO {
            self.0.swap_remove(at);
        }
    }
}

impl State for NumericSum {
    #[inline(always)]
    fn add(&mut self, _: &Aggregate, values: &[Value<'_>], weight: i64) {
        let Value::Numeric(Numeric { mantissa, scale }) = values[0] else { return };
        let sum = i256::from_i128(mantissa);
        match self.0.first_mut() {
            Some(part) if part.scale == scale && part.count > 0 && weight == 1 => {
                (part.sum, part.count) = (part.sum.wrapping_add(sum), part.count + 1);
            }
            _ => self.add_part(ScaledSum { scale, sum, count: 1 }, weight),
        }
    }

    fn finish(&mut self, call: &Aggregate) -> Result<Value<'_>> {
        if self.0.is_empty() {
            return Ok(Value::Null);
        }
        total(call, self.0.iter().map(|part| (part.sum, part.scale)), self.0.iter().map(|part| part.count).sum())
    }

    fn allocated(&self) -> usize {
        if self.0.spilled() { self.0.capacity() * size_of::<ScaledSum>() } else { 0 }
    }
}

impl Merge for NumericSum {
    fn merge(&mut self, _: &Aggregate, other: &Self, weight: i64) {
        other.0.iter().for_each(|&part| self.add_part(part, weight));
    }
}

#[derive(Default)]
pub(super) struct IntervalSum {
    /// Months, days and microseconds.
    sums: [i128; 3],
    count: i64,
}

stored!(IntervalSum { sums, count });

impl State for IntervalSum {
    fn add(&mut self, _: &Aggregate, values: &[Value<'_>], weight: i64) {
        let Value::Interval(Interval { months, days, micros }) = values[0] else { return };
        for (sum, term) in self.sums.iter_mut().zip([months.into(), days.into(), micros]) {
            *sum += i128::from(term) * i128::from(weight);
        }
        self.count += weight;
    }

    fn finish(&mut self, call: &Aggregate) -> Result<Value<'_>> {
        let [months, days, micros] = self.sums;
        let sum = Interval::checked(months.try_into().ok(), days.try_into().ok(), micros.try_into().ok())?;
        match call.function {
            _ if self.count == 0 => Ok(Value::Null),
            AggregateFunction::Avg => sum.divide(self.count as f64).map(Value::Interval),
            _ => Ok(Value::Interval(sum)),
        }
    }
}

impl Merge for IntervalSum {
    fn merge(&mut self, _: &Aggregate, other: &Self, weight: i64) {
        self.sums.iter_mut().zip(other.sums).for_each(|(sum, term)| *sum += term * i128::from(weight));
        self.count += other.count * weight;
    }
}
