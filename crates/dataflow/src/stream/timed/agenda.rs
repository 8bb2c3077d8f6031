//! Slots that wait for a time.

use std::collections::BTreeMap;

use smallvec::SmallVec;
use tidewatch_types::Result;

use super::saved::{Reader, put_count};
use crate::operators::stored::Stored;

/// The slots of one time, as they came.
pub(super) type Due = SmallVec<[u32; 4]>;

#[derive(Default)]
pub(super) struct Agenda<T>(BTreeMap<T, Due>);

impl<T: Copy + Ord + Stored> Agenda<T> {
    pub fn push(&mut self, time: T, slot: u32) {
        match self.0.last_entry() {
            Some(last) if *last.key() == time => last.into_mut().push(slot),
            _ => self.0.entry(time).or_default().push(slot),
        }
    }

    pub fn extend(&mut self, time: T, slots: &[u32]) {
        self.0.entry(time).or_default().extend_from_slice(slots);
    }

    pub fn first(&self) -> Option<T> {
        self.0.first_key_value().map(|(&time, _)| time)
    }

    pub fn last(&self) -> Option<T> {
        self.0.last_key_value().map(|(&time, _)| time)
    }

    /// Takes the first time's slots, if it has come.
    pub fn pop_if(&mut self, has_come: impl FnOnce(T) -> bool) -> Option<(T, Due)> {
        self.0.first_entry().filter(|first| has_come(*first.key())).map(|first| first.remove_entry())
    }

    pub fn slots_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.0.values_mut().flatten()
    }

    /// `save` appends what a slot stands for. The slot's number is not kept.
    pub fn save(&self, out: &mut Vec<u8>, mut save: impl FnMut(u32, &mut Vec<u8>)) {
        put_count(self.0.len(), out);
        for (time, slots) in &self.0 {
            time.save(out);
            put_count(slots.len(), out);
            slots.iter().for_each(|&slot| save(slot, out));
        }
    }

    /// `restore` reads what a slot stood for, and gives it a new one.
    pub fn load(saved: &mut Reader<'_>, mut restore: impl FnMut(&mut Reader<'_>) -> Result<u32>) -> Result<Self> {
        let times = 0..saved.count()?;
        let load = |_| Ok((T::load(saved)?, (0..saved.count()?).map(|_| restore(saved)).collect::<Result<_>>()?));
        times.map(load).collect::<Result<_>>().map(Self)
    }

    pub fn size(&self) -> usize {
        self.0.values().map(|slots| size_of::<(T, Due)>() + size_of_val(&slots[..])).sum()
    }
}
