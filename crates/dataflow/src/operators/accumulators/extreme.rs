//! `min` and `max`. Of equal values that are written differently, the one whose packed form is least is chosen.

use std::cmp::Ordering;
use std::collections::VecDeque;

use tidewatch_plan::{Aggregate, AggregateFunction};
use tidewatch_types::key::Direction;
use tidewatch_types::{Result, Row, Value, row};

use super::{Merge, State, with_entry};
use crate::bag::Bag;
use crate::operators::stored::stored;

#[inline]
fn beats(call: &Aggregate, value: &Value<'_>, other: &Value<'_>) -> bool {
    let packed = |value: &Value<'_>| Row::from_iter([value.borrowed()]);
    match value.compare(other) {
        Ordering::Equal => call.ty.is_spelled() && may_differ(value, other) && packed(value)[..] < packed(other)[..],
        order => order.is_gt() == matches!(call.function, AggregateFunction::Max),
    }
}

/// Whether two equal values might be written differently. It spares packing them in the commonest cases.
#[inline]
fn may_differ(value: &Value<'_>, other: &Value<'_>) -> bool {
    match (value, other) {
        (Value::Numeric(value), Value::Numeric(other)) => value.scale != other.scale,
        (Value::Float(value), _) => *value == 0.0,
        _ => true,
    }
}

/// Where the best value may leave.
#[derive(Default)]
pub(super) struct AllValues(Bag);

stored!(AllValues { 0 });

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

/// Where values leave in the order in which they came: those that no later one beats, each with how many times it came.
#[derive(Default)]
pub(super) struct Contenders(VecDeque<(Value<'static>, i64)>);

stored!(Contenders { 0 });

impl State for Contenders {
    fn add(&mut self, call: &Aggregate, values: &[Value<'_>], weight: i64) {
        while self.0.back().is_some_and(|(last, _)| beats(call, &values[0], last)) {
            self.0.pop_back();
        }
        match self.0.back_mut() {
            Some((last, copies)) if !beats(call, last, &values[0]) => *copies += weight,
            _ => self.0.push_back((values[0].borrowed().into_owned(), weight)),
        }
    }

    fn remove(&mut self, call: &Aggregate, values: &[Value<'_>]) -> bool {
        match self.0.front_mut() {
            Some((best, _)) if beats(call, best, &values[0]) => {}
            Some((_, copies @ 2..)) => *copies -= 1,
            _ => _ = self.0.pop_front(),
        }
        true
    }

    fn finish(&mut self, _: &Aggregate) -> Result<Value<'_>> {
        Ok(self.0.front().map_or(Value::Null, |(best, _)| best.borrowed()))
    }

    fn allocated(&self) -> usize {
        self.0.capacity() * size_of::<(Value<'_>, i64)>()
            + self.0.iter().map(|(value, _)| value.variable_length()).sum::<usize>()
    }
}

/// A set's best value stands for all of them, since they leave together.
impl Merge<BestValue> for Contenders {
    fn merge(&mut self, call: &Aggregate, other: &BestValue, weight: i64) {
        match other.0.as_slice() {
            [] => {}
            best if weight > 0 => self.add(call, best, 1),
            best => _ = self.remove(call, best),
        }
    }
}

/// Where no value leaves, or the rest can be found again.
#[derive(Default)]
pub(super) struct BestValue(Option<Value<'static>>);

stored!(BestValue { 0 });

impl State for BestValue {
    #[inline]
    fn add(&mut self, call: &Aggregate, values: &[Value<'_>], _: i64) {
        if self.0.as_ref().is_none_or(|best| beats(call, &values[0], best)) {
            self.0 = Some(values[0].borrowed().into_owned());
        }
    }

    fn remove(&mut self, _: &Aggregate, values: &[Value<'_>]) -> bool {
        self.0.as_ref().is_some_and(|best| values[0].compare(best).is_ne())
    }

    fn finish(&mut self, _: &Aggregate) -> Result<Value<'_>> {
        Ok(self.0.as_ref().map_or(Value::Null, Value::borrowed))
    }

    fn allocated(&self) -> usize {
        self.0.as_ref().map_or(0, Value::variable_length)
    }
}

impl Merge for BestValue {
    fn merge(&mut self, call: &Aggregate, other: &Self, weight: i64) {
        if other.0.is_some() {
            self.add(call, other.0.as_slice(), weight);
        }
    }
}
