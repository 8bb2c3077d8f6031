//! A hash table of places in its owner's vectors, which hold the keys.

use std::hash::{BuildHasher, Hash};

use hashbrown::{DefaultHashBuilder, HashTable};

/// Each place is kept with its key's hash, so that the table grows, and passes over other keys, without visiting them.
#[derive(Default)]
pub(crate) struct Places {
    table: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
}

impl Places {
    #[inline]
    pub fn hash(&self, key: impl Hash) -> u32 {
        self.hasher.hash_one(key) as u32
    }

    #[inline]
    pub fn find(&self, hash: u32, has_key: impl Fn(u32) -> bool) -> Option<u32> {
        self.table.find(spread(hash), |&(other, place)| other == hash && has_key(place)).map(|&(_, place)| place)
    }

    /// For a key that has no place.
    #[inline]
    pub fn insert(&mut self, hash: u32, place: u32) {
        self.table.insert_unique(spread(hash), (hash, place), |&(hash, _)| spread(hash));
    }

    pub fn remove(&mut self, hash: u32, place: u32) {
        if let Ok(entry) = self.table.find_entry(spread(hash), |&(_, other)| other == place) {
            entry.remove();
        }
    }

    pub fn size(&self) -> usize {
        self.table.allocation_size()
    }
}

/// The table reads both ends of a hash.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
