//! `min` and `max`. Of equal values that are written differently, the one whose packed form is least is chosen.

use std::cmp::Ordering;

use tidewatch_plan::{Aggregate, AggregateFunction};
use tidewatch_types::key::Direction;
use tidewatch_types::{Result, Row, Value, row};

use super::{Merge, State, is_spelled, with_entry};
use crate::bag::Bag;

/// Where the best value may leave.
#[derive(Default)]
pub(super) struct AllValues(Bag);

impl State for AllValues {
    fn add(&mut self, call: &Aggregate, values: &[Value<'_>], weight: i64) {
        let direction = Direction { descending: call.function == AggregateFunction::Max, nulls_first: false };
        with_entry([(&values[0], direction)], values, weight, |entry| self.0.add(entry));
    }

    fn finish(&mut self, _: &Aggregate) -> Result<Value<'_>> {
        Ok(self.0.first().map_or(Value::Null, |best| row::cell(best.payload(), 0).value()))
    }

    fn allocated(&self) -> usize {
        self.0.size()
    }
}

/// Where no value leaves, or the rest can be found again.
#[derive(Default)]
pub(super) struct BestValue(Option<Value<'static>>);

impl State for BestValue {
    #[inline]
    fn add(&mut self, call: &Aggregate, values: &[Value<'_>], _: i64) {
        let value = &values[0];
        let packed = |value: &Value<'_>| Row::from_iter([value.borrowed()]);
        let beats = |best: &Value<'_>| match value.compare(best) {
            Ordering::Equal => is_spelled(call.ty) && packed(value)[..] < packed(best)[..],
            order => order.is_gt() == matches!(call.function, AggregateFunction::Max),
        };
        if self.0.as_ref().is_none_or(beats) {
            self.0 = Some(value.borrowed().into_owned());
        }
    }

    fn remove(&mut self, _: &Aggregate, values: &[Value<'_>]) -> bool {
        self.0.as_ref().is_some_and(|best| values[0].compare(best).is_ne())
    }

    fn finish(&mut self, _: &Aggregate) -> Result<Value<'_>> {
        Ok(self.0.as_ref().map_or(Value::Null, Value::borrowed))
    }
}

impl Merge for BestValue {
    fn merge(&mut self, call: &Aggregate, other: &Self) {
        if other.0.is_some() {
            self.add(call, other.0.as_slice(), 1);
        }
    }
}
