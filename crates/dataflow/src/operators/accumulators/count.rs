//! Aggregates that come down to counting: rows, truths and bits.

use tidewatch_plan::{Aggregate, AggregateFunction};
use tidewatch_types::{Result, Value};

use super::{Merge, State};
use crate::operators::stored::stored;

#[derive(Default)]
pub(super) struct Counter(i64);

stored!(Counter { 0 });

impl State for Counter {
    #[inline]
    fn add(&mut self, _: &Aggregate, _: &[Value<'_>], weight: i64) {
        self.0 += weight;
    }

    fn finish(&mut self, _: &Aggregate) -> Result<Value<'_>> {
        Ok(self.0.into())
    }
}

impl Merge for Counter {
    fn merge(&mut self, _: &Aggregate, other: &Self, weight: i64) {
        self.0 += other.0 * weight;
    }
}

/// How many values there are, and how many have each of their first `BITS` set. A boolean is one bit.
pub(super) struct BitCounts<const BITS: usize> {
    values: i64,
    set: [i64; BITS],
}

stored!([const BITS: usize] BitCounts<BITS> { values, set });

impl<const BITS: usize> Default for BitCounts<BITS> {
    fn default() -> Self {
        Self { values: 0, set: [0; BITS] }
    }
}

impl<const BITS: usize> State for BitCounts<BITS> {
    #[inline]
    fn add(&mut self, _: &Aggregate, values: &[Value<'_>], weight: i64) {
        let bits = values[0].as_int().unwrap_or(i64::from(matches!(values[0], Value::Bool(true))));
        self.values += weight;
        self.set.iter_mut().enumerate().for_each(|(bit, count)| *count += -(bits >> bit & 1) & weight);
    }

    fn finish(&mut self, call: &Aggregate) -> Result<Value<'_>> {
        let is_set = |count: i64| match call.function {
            AggregateFunction::BoolAnd | AggregateFunction::BitAnd => count == self.values,
            AggregateFunction::BitXor => count % 2 == 1,
            _ => count > 0,
        };
        let bits = self.set.iter().rev().fold(0, |high, &count| high << 1 | i64::from(is_set(count)));
        Ok(match BITS {
            _ if self.values == 0 => Value::Null,
            1 => Value::Bool(bits == 1),
            _ => Value::Int(bits),
        })
    }
}

impl<const BITS: usize> Merge for BitCounts<BITS> {
    fn merge(&mut self, _: &Aggregate, other: &Self, weight: i64) {
        self.values += other.values * weight;
        self.set.iter_mut().zip(&other.set).for_each(|(count, more)| *count += more * weight);
    }
}
