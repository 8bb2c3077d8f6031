//! The rows that a join holds of one input: by key to find partners, and by deadline to let them go.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use tidewatch_types::{Key, Result, Type};

use super::timeline::{Held, Life, Region, Timeline};
use crate::stream::timed::saved::{self, Reader};

pub(super) struct Side {
    /// Of the kept columns.
    pub types: Vec<Type>,
    pub passed: i64,
    /// None is empty.
    keys: HashMap<Key, Timeline>,
    /// Each key, with its least deadline.
    queue: BTreeSet<(i64, Key)>,
    /// Of all the rows.
    bytes: usize,
}

impl Side {
    pub fn new(types: Vec<Type>) -> Self {
        Self { types, passed: i64::MIN, keys: HashMap::new(), queue: BTreeSet::new(), bytes: 0 }
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&Timeline> {
        self.keys.get(key)
    }

    pub fn least_deadline(&self) -> Option<i64> {
        self.queue.first().map(|(deadline, _)| *deadline)
    }

    #[inline]
    pub fn insert(&mut self, key: &[u8], life: Life, matched: bool, packed: &[u8]) {
        let rows = match self.keys.get_mut(key) {
            Some(rows) => rows,
            None => self.keys.entry(Key::new(key)).or_default(),
        };
        let before = rows.least_deadline();
        rows.insert(life, matched, packed);
        requeue(&mut self.queue, key, before, rows.least_deadline());
        self.bytes += size_of::<Held>() + packed.len();
    }

    /// Removes those of a key's rows in a region that `take` says yes to.
    pub fn remove(&mut self, key: &[u8], region: &Region, mut take: impl FnMut(&Held, &[u8]) -> bool) {
        let Some(rows) = self.keys.get_mut(key) else { return };
        let before = rows.least_deadline();
        rows.remove(region, &mut |row, packed| {
            let is_taken = take(row, packed);
            self.bytes -= if is_taken { size_of::<Held>() + packed.len() } else { 0 };
            is_taken
        });
        let after = rows.least_deadline();
        requeue(&mut self.queue, key, before, after);
        if after.is_none() {
            self.keys.remove(key);
        }
    }

    /// Lets go of the rows whose deadline is below `passed`, and shows each to `leave` with its key.
    pub fn pass(&mut self, passed: i64, mut leave: impl FnMut(&Key, &Held, &[u8])) {
        self.passed = passed;
        while let Some((_, key)) = self.queue.first().filter(|(deadline, _)| *deadline < passed).cloned() {
            self.remove(&key, &Region { deadlines: [i64::MIN, passed - 1], ..Region::ALL }, |row, packed| {
                leave(&key, row, packed);
                true
            });
        }
        if self.keys.len() <= self.keys.capacity() / 4 {
            self.keys.shrink_to(self.keys.len() * 2);
        }
    }

    pub fn save(&self, out: &mut Vec<u8>) {
        saved::put_int(self.passed, out);
        saved::put_count(self.queue.len(), out);
        for (_, key) in &self.queue {
            let (rows, mut count, mut previous) = (&self.keys[key], 0, 0);
            rows.for_each(&Region::ALL, |_, _| count += 1);
            saved::put_bytes(key, out);
            saved::put_count(count, out);
            rows.for_each(&Region::ALL, |Held { life, matched, .. }, packed| {
                saved::put_int(life.time.wrapping_sub(std::mem::replace(&mut previous, life.time)), out);
                saved::put_int(life.deadline.wrapping_sub(life.time), out);
                saved::put_number(matched.get().into(), out);
                out.extend_from_slice(packed);
            });
        }
    }

    pub fn restore(&mut self, reader: &mut Reader<'_>) -> Result<()> {
        self.passed = reader.int()?;
        for _ in 0..reader.count()? {
            let (key, mut time) = (reader.bytes()?, 0_i64);
            for _ in 0..reader.count()? {
                time = time.wrapping_add(reader.int()?);
                let life = Life { time, deadline: time.wrapping_add(reader.int()?) };
                let (matched, packed) = (reader.number()? != 0, reader.row(&self.types)?);
                self.insert(key, life, matched, packed);
            }
        }
        Ok(())
    }

    pub fn size(&self) -> usize {
        let keys = self.keys.allocation_size() + self.keys.keys().map(Key::allocated).sum::<usize>();
        keys + self.queue.len() * size_of::<(i64, Key)>() + self.bytes
    }
}

/// Follows a change of a key's least deadline.
#[inline]
fn requeue(queue: &mut BTreeSet<(i64, Key)>, key: &[u8], before: Option<i64>, after: Option<i64>) {
    if before != after {
        if let Some(before) = before {
            queue.remove(&(before, Key::new(key)));
        }
        queue.extend(after.map(|after| (after, Key::new(key))));
    }
}
