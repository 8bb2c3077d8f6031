//! The aggregates that are called with `WITHIN GROUP`: percentiles and `mode`.

use tidewatch_plan::{Aggregate, AggregateFunction};
use tidewatch_types::format::to_text;
use tidewatch_types::{Error, Result, SqlState, Type, Value, Zone, row};

use super::{State, with_entry};
use crate::bag::{Bag, Entry};
use crate::operators::stored::stored;

/// The sorted values, with a cursor for each fraction. A change moves a cursor by about one value.
#[derive(Default)]
pub(super) struct Percentiles {
    /// The argument, which differs among rows only while a commit is being applied.
    fractions: Bag,
    values: Bag,
    count: i64,
    cursors: Vec<Cursor>,
}

/// A place among the values, and how many lie before it.
#[derive(Default)]
struct Cursor {
    bytes: Vec<u8>,
    before: i64,
}

stored!(Percentiles { fractions, values, count, cursors });
stored!(Cursor { bytes, before });

impl Cursor {
    /// Moves to the value that has `rank` others before it, which exists.
    fn seek<'a>(&mut self, values: &'a Bag, rank: i64) -> Value<'a> {
        while self.before > rank {
            let entry = values.last_below(&self.bytes).expect("values lie before the cursor");
            self.before -= entry.weight;
            entry.bytes.clone_into(&mut self.bytes);
        }
        for entry in values.iter_from(&self.bytes) {
            if self.before + entry.weight > rank {
                entry.bytes.clone_into(&mut self.bytes);
                return row::cell(entry.payload(), 0).value();
            }
            self.before += entry.weight;
        }
        Value::Null
    }

    fn percentile<'a>(&mut self, call: &Aggregate, values: &'a Bag, count: i64, at: &Value<'_>) -> Result<Value<'a>> {
        let Value::Float(fraction) = *at else { return Ok(Value::Null) };
        if !(0.0..=1.0).contains(&fraction) {
            let fraction = to_text(Type::Float8, at, &Zone::utc()).replace("Infinity", "inf").to_lowercase();
            let message = format!("percentile value {fraction} is not between 0 and 1");
            return Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
        }
        if count == 0 {
            return Ok(Value::Null);
        }
        if call.function == AggregateFunction::PercentileDisc {
            return Ok(self.seek(values, ((fraction * count as f64).ceil() as i64 - 1).max(0)));
        }
        let rank = fraction * (count - 1) as f64;
        Ok(match (self.seek(values, rank as i64), self.seek(values, rank.ceil() as i64)) {
            (Value::Float(low), Value::Float(high)) if rank.fract() > 0.0 => {
                Value::Float(low + rank.fract() * (high - low))
            }
            (Value::Interval(low), Value::Interval(high)) => {
                Value::Interval(high.checked_sub(low)?.multiply(rank.fract())?.checked_add(low)?)
            }
            (exact, _) => exact,
        })
    }
}

impl State for Percentiles {
    fn add(&mut self, call: &Aggregate, values: &[Value<'_>], weight: i64) {
        with_entry([], &values[..1], weight, |entry| self.fractions.add(entry));
        with_entry([(&values[1], call.order[0].direction)], &values[1..], weight, |entry| {
            self.values.add(entry);
            let later = self.cursors.iter_mut().filter(|cursor| entry.bytes < &cursor.bytes[..]);
            later.for_each(|cursor| cursor.before += weight);
        });
        self.count += weight;
    }

    fn finish(&mut self, call: &Aggregate) -> Result<Value<'_>> {
        let Self { fractions, values, count, cursors } = self;
        let mut percentile = |index: usize, fraction: Value<'_>| {
            if index == cursors.len() {
                // Fractions mostly rise, so a new cursor has least far to go from the one before.
                let start = cursors.last().map(|last| Cursor { bytes: last.bytes.clone(), before: last.before });
                cursors.push(start.unwrap_or_default());
            }
            cursors[index].percentile(call, values, *count, &fraction)
        };
        match fractions.first().map_or(Value::Null, |entry| row::cell(entry.bytes, 0).value()) {
            Value::Array(fractions) => {
                let found = row::values(&fractions).enumerate().map(|(index, fraction)| percentile(index, fraction));
                Ok(Value::array(found.collect::<Result<Vec<_>>>()?))
            }
            fraction => percentile(0, fraction),
        }
    }

    fn allocated(&self) -> usize {
        self.fractions.size() + self.values.size() + size_of_val(&self.cursors[..])
    }
}

/// The commonest value, and of several the first in order.
#[derive(Default)]
pub(super) struct Mode {
    values: Bag,
    /// Each value's key, after bytes that sort the greatest count first. It is made when the result is first asked for.
    by_count: Option<Bag>,
}

stored!(Mode { values, by_count });

const COUNT_BYTES: usize = size_of::<i64>();

/// How many values are equal to the one with this key, however they are written.
fn count_equal(values: &Bag, key: &[u8]) -> i64 {
    values.iter_from(key).take_while(|entry| entry.head() == key).map(|entry| entry.weight).sum()
}

fn index(by_count: &mut Bag, key: &[u8], count: i64, weight: i64) {
    if count > 0 {
        by_count.add(Entry { bytes: &[&(!count).to_be_bytes(), key].concat(), split: COUNT_BYTES, weight });
    }
}

impl State for Mode {
    fn add(&mut self, call: &Aggregate, values: &[Value<'_>], weight: i64) {
        with_entry([(&values[0], call.order[0].direction)], values, weight, |entry| {
            self.values.add(entry);
            if let Some(by_count) = &mut self.by_count {
                let count = count_equal(&self.values, entry.head());
                index(by_count, entry.head(), count - weight, -1);
                index(by_count, entry.head(), count, 1);
            }
        });
    }

    fn finish(&mut self, _: &Aggregate) -> Result<Value<'_>> {
        let by_count = self.by_count.get_or_insert_with(|| {
            let (mut by_count, mut entries) = (Bag::default(), self.values.iter().peekable());
            while let Some(first) = entries.next() {
                let others = std::iter::from_fn(|| entries.next_if(|entry| entry.head() == first.head()));
                index(&mut by_count, first.head(), first.weight + others.map(|entry| entry.weight).sum::<i64>(), 1);
            }
            by_count
        });
        let commonest = by_count.first().and_then(|first| self.values.iter_from(first.payload()).next());
        Ok(commonest.map_or(Value::Null, |entry| row::cell(entry.payload(), 0).value()))
    }

    fn allocated(&self) -> usize {
        self.values.size() + self.by_count.as_ref().map_or(0, Bag::size)
    }
}
