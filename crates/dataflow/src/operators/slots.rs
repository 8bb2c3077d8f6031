//! Gives each distinct key a slot: a small number, by which its owner keeps whatever it likes in plain vectors.

use std::iter;
use std::ops::Range;

use smallvec::SmallVec;
use tidewatch_types::{Batch, Column, Key};

use super::places::Places;

/// Within a batch, the slots of this many integer keys are remembered, which spares hashing them.
const RECENT: usize = 512;
/// With fewer rows than this, it does not pay to look for columns that have only one value.
const FEW_ROWS: usize = 32;
/// So many keys are written, then hashed and then sought, which lets their cache misses overlap.
const TOGETHER: usize = 32;
/// This many slots may stay free for good.
const SPARE: usize = 64;

pub(crate) struct Slots {
    pub columns: Vec<usize>,
    /// Whether a key is [encoded](Column::encode), so that 1.0 is 1.00. Otherwise it is simply the packed values.
    encoded: bool,
    table: Places,
    keys: Vec<Key>,
    /// What those have allocated.
    key_bytes: usize,
    free: Vec<u32>,
    scratch: Vec<u8>,
}

impl Slots {
    pub fn new(columns: Vec<usize>, encoded: bool) -> Self {
        let (table, keys, key_bytes, free, scratch) = Default::default();
        Self { columns, encoded, table, keys, key_bytes, free, scratch }
    }

    /// Every slot is below this.
    pub fn end(&self) -> usize {
        self.keys.len()
    }

    pub fn key(&self, slot: u32) -> &Key {
        &self.keys[slot as usize]
    }

    /// The slot of each row. `created` is told each new slot, and its first row.
    pub fn find_all(&mut self, batch: &Batch, rows: Range<usize>, mut created: impl FnMut(u32, usize)) -> Vec<u32> {
        let columns = self.columns.iter().map(|&at| &batch.columns[at]);
        let varying: SmallVec<[_; 4]> =
            columns.filter(|column| rows.len() < FEW_ROWS || varies(column, &rows)).collect();
        match varying[..] {
            [] if !rows.is_empty() => vec![self.find_each(batch, iter::once(rows.start), &mut created)[0]; rows.len()],
            [column @ Column::Int(keys)] if rows.len() >= RECENT / 2 && column.nulls().is_none() => {
                let (mut recent, mut sought) = ([None; RECENT], Vec::new());
                let place = |(row, &key): (usize, &i64)| match &mut recent[key as usize % RECENT] {
                    Some((known, place)) if *known == key => *place,
                    other => {
                        sought.push(row);
                        other.insert((key, sought.len() as u32 - 1)).1
                    }
                };
                let places: Vec<_> = rows.clone().zip(&keys.values()[rows]).map(place).collect();
                let slots = self.find_each(batch, sought.into_iter(), &mut created);
                places.into_iter().map(|place| slots[place as usize]).collect()
            }
            _ => self.find_each(batch, rows, &mut created),
        }
    }

    fn find_each(
        &mut self,
        batch: &Batch,
        mut rows: impl ExactSizeIterator<Item = usize>,
        created: &mut impl FnMut(u32, usize),
    ) -> Vec<u32> {
        let (mut slots, mut bytes) = (Vec::with_capacity(rows.len()), std::mem::take(&mut self.scratch));
        let mut sought = SmallVec::<[(usize, Range<usize>, u32); TOGETHER]>::new();
        while rows.len() > 0 {
            bytes.clear();
            sought.clear();
            sought.extend(rows.by_ref().take(TOGETHER).map(|row| (row, self.write_key(batch, row, &mut bytes), 0)));
            sought.iter_mut().for_each(|(_, key, hash)| *hash = self.table.hash(&bytes[key.clone()]));
            for (row, key, hash) in &sought {
                let key = &bytes[key.clone()];
                slots.push(self.table.find(*hash, |slot| **self.key(slot) == *key).unwrap_or_else(|| {
                    let slot = self.insert_hashed(*hash, Key::new(key));
                    created(slot, *row);
                    slot
                }));
            }
        }
        self.scratch = bytes;
        slots
    }

    #[inline]
    fn write_key(&self, batch: &Batch, row: usize, out: &mut Vec<u8>) -> Range<usize> {
        let start = out.len();
        for &at in &self.columns {
            match &batch.columns[at] {
                column if self.encoded => column.encode(row, out),
                column => column.pack(row, out),
            }
        }
        start..out.len()
    }

    /// The slot of another's key, which is given one if it has none.
    pub fn find_key(&mut self, key: &Key) -> u32 {
        let hash = self.table.hash(&**key);
        self.table.find(hash, |slot| self.key(slot) == key).unwrap_or_else(|| self.insert_hashed(hash, key.clone()))
    }

    /// Gives a slot to a key that has none.
    pub fn insert(&mut self, key: Key) -> u32 {
        self.insert_hashed(self.table.hash(&*key), key)
    }

    fn insert_hashed(&mut self, hash: u32, key: Key) -> u32 {
        let slot = self.free.pop().unwrap_or(self.keys.len() as u32);
        self.key_bytes += key.allocated();
        match self.keys.get_mut(slot as usize) {
            Some(reused) => *reused = key,
            None => self.keys.push(key),
        }
        self.table.insert(hash, slot);
        slot
    }

    /// Says that no more rows will come for a slot, which keeps the table that finds the others small.
    pub fn close(&mut self, slot: u32) {
        self.table.remove(self.table.hash(&**self.key(slot)), slot);
    }

    pub fn release(&mut self, slot: u32) {
        self.close(slot);
        self.key_bytes -= std::mem::replace(&mut self.keys[slot as usize], Key::new(&[])).allocated();
        self.free.push(slot);
    }

    /// If most slots are free, gives back their memory. `used` are all of the others, and are numbered afresh from 0.
    /// Returns their old numbers, to [`keep`].
    pub fn compact<'a>(&mut self, used: impl Iterator<Item = &'a mut u32>) -> Option<Vec<u32>> {
        if self.free.len() <= SPARE + 3 * (self.keys.len() - self.free.len()) {
            return None;
        }
        let keys = std::mem::take(&mut self.keys);
        (self.table, self.free, self.key_bytes) = Default::default();
        Some(used.map(|slot| std::mem::replace(slot, self.insert(keys[*slot as usize].clone()))).collect())
    }

    pub fn size(&self) -> usize {
        self.table.size() + size_of_val(&self.keys[..]) + self.key_bytes + size_of_val(&self.free[..])
    }
}

/// Leaves only what some slots hold, in their order.
pub(crate) fn keep<T: Default>(held: &mut Vec<T>, slots: &[u32]) {
    *held = slots.iter().map(|&slot| std::mem::take(&mut held[slot as usize])).collect();
}

/// False only if all the rows have one value, as they mostly do in a column that is a period of time.
fn varies(column: &Column, rows: &Range<usize>) -> bool {
    match column {
        _ if column.nulls().is_some_and(|nulls| nulls.null_count() > 0) => true,
        Column::Int(array) => array.values()[rows.start + 1..rows.end] != array.values()[rows.start..rows.end - 1],
        Column::Text(array) => rows.clone().any(|row| array.value(row) != array.value(rows.start)),
        _ => true,
    }
}
