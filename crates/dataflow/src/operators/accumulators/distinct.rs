//! `DISTINCT` in a call: passes on one of each group's equal rows.

use hashbrown::HashMap;
use smallvec::SmallVec;
use tidewatch_plan::{Aggregate, AggregateFunction};
use tidewatch_types::{Key, Value, key, row};

use super::{is_spelled, with_entry};
use crate::bag::Bag;

pub(super) struct Distinct {
    /// The position of the first value that is compared: that of the order's keys, which cover all that was written
    /// as an argument, if there are any.
    first_compared: usize,
    seen: Seen,
    scratch: Vec<u8>,
}

/// The rows so far, by their group's slot and their key.
enum Seen {
    Counts(HashMap<Key, i64>),
    /// Where equal rows can be written differently, the least way stands for all.
    Spellings(HashMap<Key, Bag>),
}

impl Distinct {
    pub fn new(call: &Aggregate) -> Self {
        let spelled = call.function != AggregateFunction::Count && call.exprs().any(|expr| is_spelled(expr.ty));
        Self {
            first_compared: if call.order.is_empty() { 0 } else { call.arguments.len() },
            seen: if spelled { Seen::Spellings(HashMap::new()) } else { Seen::Counts(HashMap::new()) },
            scratch: Vec::new(),
        }
    }

    /// Takes a change to a group's rows, and gives `pass` the changes to its distinct rows.
    #[inline]
    pub fn add(&mut self, slot: u32, values: &[Value<'_>], weight: i64, mut pass: impl FnMut(&[Value<'_>], i64)) {
        self.scratch.clear();
        self.scratch.extend_from_slice(&slot.to_le_bytes());
        values[self.first_compared..].iter().for_each(|value| key::encode(value, &mut self.scratch));
        let key = &self.scratch[..];
        match &mut self.seen {
            Seen::Counts(counts) => {
                let count = counts.entry(Key::new(key)).or_default();
                let change = i64::from(*count + weight > 0) - i64::from(*count > 0);
                *count += weight;
                if *count == 0 {
                    counts.remove(key);
                }
                if change != 0 {
                    pass(values, change);
                }
            }
            Seen::Spellings(spellings) => {
                let bag = spellings.entry(Key::new(key)).or_default();
                let chosen = |bag: &Bag| bag.iter().find(|entry| entry.weight > 0).map(|entry| Key::new(entry.bytes));
                let before = chosen(bag);
                with_entry([], values, weight, |entry| bag.add(entry));
                let after = chosen(bag);
                if bag.is_empty() {
                    spellings.remove(key);
                }
                if before != after {
                    for (row, weight) in before.iter().map(|row| (row, -1)).chain(after.iter().map(|row| (row, 1))) {
                        pass(&row::values(row).collect::<SmallVec<[_; 4]>>(), weight);
                    }
                }
            }
        }
    }

    pub fn size(&self) -> usize {
        match &self.seen {
            Seen::Counts(counts) => counts.allocation_size(),
            Seen::Spellings(spellings) => {
                spellings.allocation_size() + spellings.values().map(Bag::size).sum::<usize>()
            }
        }
    }
}
