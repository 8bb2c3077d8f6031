//! The names that a client gave its subscriptions, found by name and by number, in about 32 bytes each.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use tidewatch_engine::SubscriptionId;

const INLINE: usize = 22;

#[derive(Default)]
pub struct Names {
    by_number: Vec<Name>,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

/// A name as it is written in JSON. Most are short, and then sending a change follows no pointer.
#[derive(Clone)]
enum Name {
    Short(u8, [u8; INLINE]),
    Long(Box<[u8]>),
}

impl Name {
    const NONE: Self = Self::Short(0, [0; INLINE]);

    fn new(json: &[u8]) -> Self {
        let mut bytes = [0; INLINE];
        let Some(space) = bytes.get_mut(..json.len()) else { return Self::Long(json.into()) };
        space.copy_from_slice(json);
        Self::Short(json.len() as u8, bytes)
    }

    #[inline]
    fn json(&self) -> &[u8] {
        match self {
            Self::Short(length, bytes) => &bytes[..usize::from(*length)],
            Self::Long(bytes) => bytes,
        }
    }
}

impl Names {
    #[inline]
    pub fn get(&self, id: SubscriptionId) -> &[u8] {
        self.by_number[id.0 as usize].json()
    }

    pub fn find(&self, name: &[u8]) -> Option<SubscriptionId> {
        let found = self.numbers.find(self.hasher.hash_one(name), |number| self.get(SubscriptionId(*number)) == name);
        found.copied().map(SubscriptionId)
    }

    pub fn all(&self) -> Vec<SubscriptionId> {
        self.numbers.iter().copied().map(SubscriptionId).collect()
    }

    /// Neither `id` nor `name` is in use.
    pub fn insert(&mut self, id: SubscriptionId, name: &[u8]) {
        let Self { by_number, numbers, hasher } = self;
        by_number.resize(by_number.len().max(id.0 as usize + 1), Name::NONE);
        by_number[id.0 as usize] = Name::new(name);
        numbers
            .insert_unique(hasher.hash_one(name), id.0, |number| hasher.hash_one(by_number[*number as usize].json()));
    }

    pub fn remove(&mut self, id: SubscriptionId) {
        let name = std::mem::replace(&mut self.by_number[id.0 as usize], Name::NONE);
        if let Ok(entry) = self.numbers.find_entry(self.hasher.hash_one(name.json()), |number| *number == id.0) {
            entry.remove();
        }
    }
}
