//! `DISTINCT` in a call: passes on one of each group's equal rows.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use smallvec::SmallVec;
use tidewatch_plan::{Aggregate, AggregateFunction};
use tidewatch_types::{Key, Layout, Result, Value, key, row};

use super::int_set::IntSet;
use super::with_entry;
use crate::bag::Bag;
use crate::operators::slots::keep;
use crate::operators::stored::{Stored, load_all};
use crate::stream::timed::saved::{Reader, put_count};

pub(super) struct Distinct {
    /// The position of the first value that is compared: that of the order's keys, which cover all that was written
    /// as an argument, if there are any.
    first_compared: usize,
    seen: Seen,
    scratch: Vec<u8>,
}

/// For each slot, its rows so far.
enum Seen {
    /// Where a row is one integer, which is not NULL and never leaves.
    Ints(Vec<IntSet>),
    Counts(Vec<HashMap<Key, i64>>),
    /// Where equal rows can be written differently, the least way stands for all.
    Spellings(Vec<HashMap<Key, Bag>>),
}

macro_rules! on_sets {
    ($seen:expr, $sets:ident => $body:expr) => {
        match $seen {
            Seen::Ints($sets) => $body,
            Seen::Counts($sets) => $body,
            Seen::Spellings($sets) => $body,
        }
    };
}

type Pass<'a> = &'a mut dyn FnMut(&[Value<'_>], i64);

impl Distinct {
    pub fn new(call: &Aggregate, retracted: bool) -> Self {
        let is_one_int = matches!(&call.arguments[..], [only] if only.ty.layout() == Layout::Int);
        let seen = if is_one_int && call.order.is_empty() && !call.function.minds_order() && !retracted {
            Seen::Ints(Vec::new())
        } else if call.function != AggregateFunction::Count && call.exprs().any(|expr| expr.ty.is_spelled()) {
            Seen::Spellings(Vec::new())
        } else {
            Seen::Counts(Vec::new())
        };
        Self { first_compared: if call.order.is_empty() { 0 } else { call.arguments.len() }, seen, scratch: Vec::new() }
    }

    /// Starts to bring into the processor's cache what adding a value will look at.
    #[inline]
    pub fn touch(&self, slot: u32, value: &Value<'_>) {
        if let (Seen::Ints(sets), Value::Int(int)) = (&self.seen, value) {
            sets[slot as usize].touch(*int);
        }
    }

    /// Takes a change to a group's rows, and gives `pass` the changes to its distinct rows.
    #[inline]
    pub fn add(&mut self, slot: u32, values: &[Value<'_>], weight: i64, mut pass: impl FnMut(&[Value<'_>], i64)) {
        let (slot, compared) = (slot as usize, &values[self.first_compared..]);
        match &mut self.seen {
            Seen::Ints(sets) => {
                if values[0].as_int().is_some_and(|int| sets[slot].insert(int)) {
                    pass(values, 1);
                }
            }
            Seen::Counts(sets) => match count(&mut sets[slot], encoded(compared, &mut self.scratch), weight) {
                0 => {}
                change => pass(values, change),
            },
            Seen::Spellings(sets) => {
                spell(&mut sets[slot], encoded(compared, &mut self.scratch), values, weight, &mut pass);
            }
        }
    }

    pub fn grow(&mut self, end: usize) {
        on_sets!(&mut self.seen, sets => sets.resize_with(end, Default::default));
    }

    pub fn release(&mut self, slot: u32) {
        on_sets!(&mut self.seen, sets => sets[slot as usize] = Default::default());
    }

    pub fn keep(&mut self, slots: &[u32]) {
        on_sets!(&mut self.seen, sets => keep(sets, slots));
    }

    pub fn save(&self, slot: u32, out: &mut Vec<u8>) {
        match &self.seen {
            Seen::Ints(sets) => sets[slot as usize].members().save(out),
            Seen::Counts(sets) => save_map(&sets[slot as usize], out),
            Seen::Spellings(sets) => save_map(&sets[slot as usize], out),
        }
    }

    pub fn restore(&mut self, slot: u32, saved: &mut Reader<'_>) -> Result<()> {
        on_sets!(&mut self.seen, sets => sets[slot as usize] = load_all(saved)?);
        Ok(())
    }

    pub fn size(&self) -> usize {
        let rows = match &self.seen {
            Seen::Ints(_) => 0,
            Seen::Counts(sets) => sets.iter().flat_map(HashMap::keys).map(Key::allocated).sum(),
            Seen::Spellings(sets) => sets.iter().flatten().map(|(key, bag)| key.allocated() + bag.size()).sum(),
        };
        on_sets!(&self.seen, sets => sets.iter().fold(rows, |sum, set| sum + size_of_val(set) + set.allocation_size()))
    }
}

fn encoded(values: &[Value<'_>], scratch: &mut Vec<u8>) -> Key {
    scratch.clear();
    values.iter().for_each(|value| key::encode(value, scratch));
    Key::new(scratch)
}

/// Returns 1 if that makes the key present, -1 if absent, and otherwise 0.
fn count(counts: &mut HashMap<Key, i64>, key: Key, weight: i64) -> i64 {
    let mut entry = match counts.entry(key) {
        Entry::Occupied(entry) => entry,
        absent => absent.insert(0),
    };
    let before = entry.insert(entry.get() + weight);
    if before + weight == 0 {
        entry.remove();
    }
    i64::from(before + weight > 0) - i64::from(before > 0)
}

fn spell(spellings: &mut HashMap<Key, Bag>, key: Key, values: &[Value<'_>], weight: i64, pass: Pass<'_>) {
    let bag = spellings.entry(key.clone()).or_default();
    let chosen = |bag: &Bag| bag.iter().find(|entry| entry.weight > 0).map(|entry| Key::new(entry.bytes));
    let before = chosen(bag);
    with_entry([], values, weight, |entry| bag.add(entry));
    let after = chosen(bag);
    if bag.is_empty() {
        spellings.remove(&key);
    }
    if before != after {
        for (row, weight) in before.iter().map(|row| (row, -1)).chain(after.iter().map(|row| (row, 1))) {
            pass(&row::values(row).collect::<SmallVec<[_; 4]>>(), weight);
        }
    }
}

fn save_map(map: &HashMap<Key, impl Stored>, out: &mut Vec<u8>) {
    put_count(map.len(), out);
    for (key, value) in map {
        key.save(out);
        value.save(out);
    }
}
