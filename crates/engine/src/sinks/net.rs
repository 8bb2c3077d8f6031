//! What several changes to a relation come to.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use tidewatch_dataflow::{Change, Delta, DeltaBuilder};
use tidewatch_types::{key, row};

/// The rows that left and those that entered, paired where they agree in `key`, which no two rows share at a time.
pub(super) fn net<'a>(key: Option<&[usize]>, deltas: impl IntoIterator<Item = &'a Delta>) -> Delta {
    let mut copies = Gathered::<&[u8], i64>::default();
    for change in deltas.into_iter().flat_map(Delta::changes) {
        change.old.into_iter().for_each(|old| *copies.of(old) -= 1);
        change.new.into_iter().for_each(|new| *copies.of(new) += 1);
    }
    let (mut versions, mut all) = (Gathered::<Vec<u8>, [Option<&[u8]>; 2]>::default(), DeltaBuilder::default());
    for (row, count) in copies.items.into_iter().filter(|(_, count)| *count != 0) {
        match key {
            Some(key) => versions.of(key_of(key, row))[usize::from(count > 0)] = Some(row),
            None => {
                let (old, new) = ((count < 0).then_some(row), (count > 0).then_some(row));
                (0..count.abs()).for_each(|_| all.push(Change { key: row, position: &[], old, new }));
            }
        }
    }
    versions.items.iter().for_each(|(key, [old, new])| all.push(Change { key, position: &[], old: *old, new: *new }));
    all.finish()
}

pub(super) fn key_of(columns: &[usize], row: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::new();
    columns.iter().for_each(|&at| key::encode(&row::cell(row, at).value(), &mut encoded));
    encoded
}

/// A map that keeps its keys in the order in which they first came.
#[derive(Default)]
struct Gathered<K, V> {
    places: HashMap<K, usize>,
    items: Vec<(K, V)>,
}

impl<K: Clone + Eq + std::hash::Hash, V: Default> Gathered<K, V> {
    fn of(&mut self, key: K) -> &mut V {
        let place = match self.places.entry(key) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                self.items.push((new.key().clone(), V::default()));
                *new.insert(self.items.len() - 1)
            }
        };
        &mut self.items[place].1
    }
}
