//! The aggregate functions. Each state depends only on the rows that it holds, never on their order or on rows that
//! have left, so a live result cannot drift from a fresh one.

use arrow_buffer::i256;
use tidewatch_plan::AggregateFunction;
use tidewatch_types::key::{self, Direction};
use tidewatch_types::{Column, Error, Interval, Layout, Numeric, Result, SqlState, Type, Value, row};

use super::float_sum::FloatSum;
use crate::bag::{Bag, Entry};
use crate::changes::Stamp;

pub(crate) struct AggregateCall {
    pub function: AggregateFunction,
    pub argument_type: Type,
    pub ty: Type,
}

/// One aggregate's state for every group, each in its slot.
pub(crate) trait Accumulator: Send {
    fn grow(&mut self);

    /// Adds the values from row `first` on, each to its slot.
    fn add(&mut self, values: &Column, first: usize, slots: &[u32], stamps: &[Stamp]);

    fn pack(&self, slot: u32, out: &mut Vec<u8>) -> Result<()>;

    fn size(&self) -> usize;
}

pub(crate) fn new(call: AggregateCall, retracted: bool) -> Box<dyn Accumulator> {
    use AggregateFunction::{Avg, Count, Max, Min, Sum};
    fn of<S: State>(call: AggregateCall) -> Box<dyn Accumulator> {
        Box::new(States::<S> { call, states: Vec::new(), scratch: Vec::new() })
    }
    match (call.function.clone(), call.argument_type.layout()) {
        (Count, _) => of::<Counter>(call),
        (Min | Max, _) if retracted => of::<AllValues>(call),
        (Min | Max, _) => of::<BestValue>(call),
        (Sum | Avg, Layout::Int) => of::<IntSum>(call),
        (Sum | Avg, Layout::Float) => of::<FloatSum>(call),
        (Sum | Avg, Layout::Interval) => of::<IntervalSum>(call),
        _ => of::<NumericSum>(call),
    }
}

/// One aggregate's state for one group.
pub(super) trait State: Default + Send + 'static {
    /// `value` is not NULL.
    fn add(&mut self, call: &AggregateCall, value: Value<'_>, weight: i64, scratch: &mut Vec<u8>);

    fn finish(&self, call: &AggregateCall) -> Result<Value<'_>>;

    fn allocated(&self) -> usize {
        0
    }
}

struct States<S> {
    call: AggregateCall,
    states: Vec<S>,
    scratch: Vec<u8>,
}

impl<S: State> Accumulator for States<S> {
    fn grow(&mut self) {
        self.states.push(S::default());
    }

    fn add(&mut self, values: &Column, first: usize, slots: &[u32], stamps: &[Stamp]) {
        for (row, (&slot, stamp)) in (first..).zip(slots.iter().zip(stamps)) {
            if !values.is_null(row) {
                self.states[slot as usize].add(&self.call, values.get(row), stamp.weight, &mut self.scratch);
            }
        }
    }

    fn pack(&self, slot: u32, out: &mut Vec<u8>) -> Result<()> {
        self.states[slot as usize].finish(&self.call).map(|value| row::pack(&value, out))
    }

    fn size(&self) -> usize {
        self.states.iter().map(|state| size_of::<S>() + state.allocated()).sum()
    }
}

#[derive(Default)]
struct Counter(i64);

impl State for Counter {
    #[inline]
    fn add(&mut self, _: &AggregateCall, _: Value<'_>, weight: i64, _: &mut Vec<u8>) {
        self.0 += weight;
    }

    fn finish(&self, _: &AggregateCall) -> Result<Value<'_>> {
        Ok(self.0.into())
    }
}

#[derive(Default)]
struct IntSum {
    sum: i128,
    count: i64,
}

impl State for IntSum {
    #[inline]
    fn add(&mut self, _: &AggregateCall, value: Value<'_>, weight: i64, _: &mut Vec<u8>) {
        self.sum += i128::from(value.as_int().unwrap_or(0)) * i128::from(weight);
        self.count += weight;
    }

    fn finish(&self, call: &AggregateCall) -> Result<Value<'_>> {
        match call.ty {
            _ if self.count == 0 => Ok(Value::Null),
            Type::Numeric => exact(call, i256::from_i128(self.sum), 0, self.count),
            _ => i64::try_from(self.sum).map(Value::Int).map_err(|_| out_of_range("bigint")),
        }
    }
}

fn exact(call: &AggregateCall, sum: i256, scale: u8, count: i64) -> Result<Value<'static>> {
    let averaged = call.function == AggregateFunction::Avg;
    if averaged { Numeric::quotient_wide(sum, scale, count) } else { Numeric::from_wide(sum, scale) }
        .map(Value::Numeric)
}

fn out_of_range(ty: &str) -> Error {
    Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, format!("{ty} out of range"))
}

/// A sum has the greatest scale among its terms, so those of each scale are summed apart.
#[derive(Default)]
struct NumericSum(Vec<ScaledSum>);

struct ScaledSum {
    scale: u8,
    sum: i256,
    count: i64,
}

impl State for NumericSum {
    #[inline]
    fn add(&mut self, _: &AggregateCall, value: Value<'_>, weight: i64, _: &mut Vec<u8>) {
        let Value::Numeric(Numeric { mantissa, scale }) = value else { return };
        let at = self.0.iter().position(|part| part.scale == scale).unwrap_or_else(|| {
            self.0.reserve_exact(1);
            self.0.push(ScaledSum { scale, sum: i256::ZERO, count: 0 });
            self.0.len() - 1
        });
        let (part, term) = (&mut self.0[at], i256::from_i128(mantissa));
        part.sum = part.sum.wrapping_add(if weight == 1 { term } else { term.wrapping_mul(weight.into()) });
        part.count += weight;
        if part.count == 0 && part.sum == i256::ZERO {
            self.0.swap_remove(at);
        }
    }

    fn finish(&self, call: &AggregateCall) -> Result<Value<'_>> {
        let Some(scale) = self.0.iter().map(|part| part.scale).max() else { return Ok(Value::Null) };
        let add = |sum: i256, part: &ScaledSum| {
            sum.checked_add(part.sum.checked_mul(i256::from(10).checked_pow((scale - part.scale).into())?)?)
        };
        let sum = self.0.iter().try_fold(i256::ZERO, add).ok_or_else(|| out_of_range("numeric"))?;
        exact(call, sum, scale, self.0.iter().map(|part| part.count).sum())
    }

    fn allocated(&self) -> usize {
        self.0.capacity() * size_of::<ScaledSum>()
    }
}

#[derive(Default)]
struct IntervalSum {
    /// Months, days and microseconds.
    sums: [i128; 3],
    count: i64,
}

impl State for IntervalSum {
    fn add(&mut self, _: &AggregateCall, value: Value<'_>, weight: i64, _: &mut Vec<u8>) {
        let Value::Interval(Interval { months, days, micros }) = value else { return };
        for (sum, term) in self.sums.iter_mut().zip([months.into(), days.into(), micros]) {
            *sum += i128::from(term) * i128::from(weight);
        }
        self.count += weight;
    }

    fn finish(&self, call: &AggregateCall) -> Result<Value<'_>> {
        let [months, days, micros] = self.sums;
        let (Ok(months), Ok(days), Ok(micros)) = (months.try_into(), days.try_into(), micros.try_into()) else {
            return Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "interval out of range"));
        };
        let sum = Interval { months, days, micros };
        match call.function {
            _ if self.count == 0 => Ok(Value::Null),
            AggregateFunction::Avg => sum.divide(self.count as f64).map(Value::Interval),
            _ => Ok(Value::Interval(sum)),
        }
    }
}

/// A value as an entry that sorts first if it is the one wanted.
fn ranked<'a>(call: &AggregateCall, value: &Value<'_>, weight: i64, bytes: &'a mut Vec<u8>) -> Entry<'a> {
    bytes.clear();
    let direction = Direction { descending: call.function == AggregateFunction::Max, nulls_first: false };
    key::encode_directed(value, direction, bytes);
    let split = bytes.len();
    row::pack(value, bytes);
    Entry { bytes, split, weight }
}

/// For `min` and `max` where the best value may leave.
#[derive(Default)]
struct AllValues(Bag);

impl State for AllValues {
    fn add(&mut self, call: &AggregateCall, value: Value<'_>, weight: i64, scratch: &mut Vec<u8>) {
        self.0.add(ranked(call, &value, weight, scratch));
    }

    fn finish(&self, _: &AggregateCall) -> Result<Value<'_>> {
        Ok(self.0.first().map_or(Value::Null, |best| row::cell(best.payload(), 0).value()))
    }

    fn allocated(&self) -> usize {
        self.0.size()
    }
}

/// For `min` and `max` where no value leaves.
#[derive(Default)]
struct BestValue {
    bytes: Vec<u8>,
    split: usize,
}

impl State for BestValue {
    fn add(&mut self, call: &AggregateCall, value: Value<'_>, weight: i64, scratch: &mut Vec<u8>) {
        let split = ranked(call, &value, weight, scratch).split;
        if self.bytes.is_empty() || *scratch < self.bytes {
            self.bytes.clone_from(scratch);
            self.split = split;
        }
    }

    fn finish(&self, _: &AggregateCall) -> Result<Value<'_>> {
        Ok(row::cell(&self.bytes[self.split..], 0).value())
    }
}
