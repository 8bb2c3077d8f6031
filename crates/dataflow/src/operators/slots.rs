//! Gives each distinct key a slot: a small number, by which its owner keeps whatever it likes in plain vectors.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;
use tidewatch_types::{Batch, Column, Key, key, row};

/// Within a batch, the slots of this many integer keys are remembered, which spares hashing them.
const RECENT: usize = 512;
/// With fewer rows than this, it does not pay to look for columns that have only one value.
const FEW_ROWS: usize = 32;
/// This many slots may stay free for good.
const SPARE: usize = 64;

pub(crate) struct Slots {
    pub columns: Vec<usize>,
    /// Whether a key is [encoded](key::encode), so that 1.0 is 1.00. Otherwise it is simply the packed values.
    encoded: bool,
    table: HashTable<u32>,
    hasher: DefaultHashBuilder,
    keys: Vec<Key>,
    /// What those have allocated.
    key_bytes: usize,
    free: Vec<u32>,
    scratch: Vec<u8>,
}

impl Slots {
    pub fn new(columns: Vec<usize>, encoded: bool) -> Self {
        let (table, hasher) = (HashTable::new(), DefaultHashBuilder::default());
        Self { columns, encoded, table, hasher, keys: Vec::new(), key_bytes: 0, free: Vec::new(), scratch: Vec::new() }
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
        let mut find = |row| self.find(batch, row, &mut created);
        match varying[..] {
            [] if !rows.is_empty() => vec![find(rows.start); rows.len()],
            [column @ Column::Int(keys)] if rows.len() >= RECENT / 2 && column.nulls().is_none() => {
                let mut recent = [None; RECENT];
                let slot = |(row, &key): (usize, &i64)| match &mut recent[key as usize % RECENT] {
                    Some((known, slot)) if *known == key => *slot,
                    place => place.insert((key, find(row))).1,
                };
                rows.clone().zip(&keys.values()[rows]).map(slot).collect()
            }
            _ => rows.map(find).collect(),
        }
    }

    #[inline]
    fn find(&mut self, batch: &Batch, row: usize, created: &mut impl FnMut(u32, usize)) -> u32 {
        self.scratch.clear();
        for &at in &self.columns {
            match &batch.columns[at] {
                column if self.encoded => key::encode(&column.get(row), &mut self.scratch),
                column => row::pack(&column.get(row), &mut self.scratch),
            }
        }
        let hash = self.hasher.hash_one(&self.scratch[..]);
        let found = self.table.find(hash, |&slot| **self.key(slot) == self.scratch[..]).copied();
        found.unwrap_or_else(|| {
            let slot = self.insert_hashed(hash, Key::new(&self.scratch));
            created(slot, row);
            slot
        })
    }

    /// Gives a slot to a key that has none.
    pub fn insert(&mut self, key: Key) -> u32 {
        self.insert_hashed(self.hasher.hash_one(&*key), key)
    }

    fn insert_hashed(&mut self, hash: u64, key: Key) -> u32 {
        let slot = self.free.pop().unwrap_or(self.keys.len() as u32);
        self.key_bytes += key.allocated();
        match self.keys.get_mut(slot as usize) {
            Some(reused) => *reused = key,
            None => self.keys.push(key),
        }
        self.table.insert_unique(hash, slot, |&slot| self.hasher.hash_one(&*self.keys[slot as usize]));
        slot
    }

    /// Says that no more rows will come for a slot, which keeps the table that finds the others small.
    pub fn close(&mut self, slot: u32) {
        if let Ok(entry) = self.table.find_entry(self.hasher.hash_one(&**self.key(slot)), |&other| other == slot) {
            entry.remove();
        }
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
        (self.table, self.free, self.key_bytes) = (HashTable::with_capacity(self.table.len()), Vec::new(), 0);
        Some(used.map(|slot| std::mem::replace(slot, self.insert(keys[*slot as usize].clone()))).collect())
    }

    pub fn size(&self) -> usize {
        self.table.allocation_size() + size_of_val(&self.keys[..]) + self.key_bytes + size_of_val(&self.free[..])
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
