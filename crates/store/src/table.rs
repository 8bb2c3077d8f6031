//! A table's rows in key order, with its indexes.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::thread;

use foldhash::HashMap;
use parking_lot::Mutex;
use tidewatch_types::key::{KeyRange, PAST};
use tidewatch_types::{Key, Row};

use crate::index::key_of;
use crate::tree::{Entries, SortedRows, Tree};
use crate::{Index, RowChange};

/// The longest primary key. The disk's keys hold 65,535 bytes, of which a few name the table.
pub const MAX_KEY_BYTES: usize = 65_000;

/// Enough to be worth starting a thread for.
const MANY_ROWS: usize = 512;

/// A clone is a snapshot, and shares all that neither side changes.
#[derive(Clone, Debug)]
pub struct Table {
    key: Arc<[usize]>,
    pub(crate) rows: Tree,
    indexes: Vec<Index>,
}

/// Why a table refused a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Violation {
    /// Another row has the same values in these columns, which are the key or those of a unique index.
    Duplicate {
        columns: Arc<[usize]>,
        row: Row,
    },
    KeyTooLong {
        bytes: usize,
    },
}

impl Table {
    /// An empty table, stored by the columns at the positions `key`.
    pub fn new(key: &[usize]) -> Self {
        Self::from_sorted(key, SortedRows::default())
    }

    pub fn from_sorted(key: &[usize], rows: SortedRows) -> Self {
        Self { key: key.into(), rows: rows.into(), indexes: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn key_columns(&self) -> &[usize] {
        &self.key
    }

    pub fn key_of(&self, row: &Row) -> Key {
        key_of(row, &self.key, &[])
    }

    pub fn get(&self, key: &Key) -> Option<&Row> {
        self.rows.get(key).map(|(_, row)| row)
    }

    /// Like [`get`](Self::get), and quicker where a key is mostly near the one before.
    pub fn finder<'a>(&'a self) -> impl FnMut(&Key) -> Option<&'a Row> {
        self.rows.finder()
    }

    /// All rows, in key order.
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &Row> {
        self.rows.rows()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Key, &Row)> {
        self.rows.entries()
    }

    pub fn first(&self) -> Option<(&Key, &Row)> {
        self.rows.entries().next()
    }

    /// Whether both are clones of one table, with no row written since.
    pub fn has_same_rows(&self, other: &Self) -> bool {
        self.rows.is_same(&other.rows)
    }

    /// The keys whose rows differ in another version of the table. What the two share is not looked at.
    pub fn changed_keys<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Key> {
        self.rows.differences(&other.rows).map(|difference| difference.key)
    }

    /// The entries within `range` of the order that begins with `columns`, or `None` if there is no such order.
    /// With no columns, that is the order of the key.
    pub fn scan(&self, columns: &[usize], range: &KeyRange) -> Option<Scan<'_>> {
        let rows = self.ordered_by(columns)?;
        // No key is a prefix of another, so a whole key's range holds it alone. That spares a point read the cursor.
        if (columns.is_empty() || *columns == *self.key)
            && range.end.strip_suffix(&[PAST]) == Some(&range.start)
            && let Some(entry) = rows.get(&range.start)
        {
            return Some(Scan(Found::One(Some(entry))));
        }
        Some(Scan(Found::Range(rows.range(range.clone()))))
    }

    /// The key that `row` has, or would have, in the order that [`scan`](Self::scan) reads for `columns`.
    pub fn entry_key(&self, columns: &[usize], row: &Row) -> Key {
        let primary = self.key_of(row);
        if self.key.starts_with(columns) { primary } else { key_of(row, columns, &primary) }
    }

    /// Whether [`scan`](Self::scan) serves these columns: they are an index's, or the first of the key's.
    pub fn is_ordered_by(&self, columns: &[usize]) -> bool {
        self.ordered_by(columns).is_some()
    }

    fn ordered_by(&self, columns: &[usize]) -> Option<&Tree> {
        if self.key.starts_with(columns) { Some(&self.rows) } else { self.index(columns).map(|index| &index.rows) }
    }

    /// A row that equals `row` in `columns`, which are the key or an index's. NULL equals nothing in an index.
    pub fn rival(&self, columns: &[usize], row: &Row) -> Option<&Row> {
        if *columns == *self.key { self.get(&self.key_of(row)) } else { self.index(columns)?.rival(row) }
    }

    /// The range of keys in which [`rival`](Self::rival) looks.
    pub fn rival_range(columns: &[usize], row: &Row) -> KeyRange {
        KeyRange::prefixed(&key_of(row, columns, &[]))
    }

    pub fn indexes(&self) -> &[Index] {
        &self.indexes
    }

    pub fn index(&self, columns: &[usize]) -> Option<&Index> {
        self.indexes.iter().find(|index| *index.columns == *columns)
    }

    /// Adopts an index of exactly this table's rows, unless it has one on those columns.
    pub fn add_index(&mut self, index: Index) {
        if self.index(&index.columns).is_none() {
            self.indexes.push(index);
        }
    }

    /// Sees that there is an index on `columns`, and sets whether it refuses duplicates.
    pub fn ensure_index(&mut self, columns: &[usize], unique: bool) -> Result<(), Violation> {
        let mut index = self.index(columns).cloned().unwrap_or_else(|| Index::build(self, columns));
        if unique
            && !index.unique
            && let Some(row) = index.duplicate()
        {
            return Err(Violation::Duplicate { columns: columns.into(), row: row.clone() });
        }
        index.unique = unique;
        self.drop_index(columns);
        self.indexes.push(index);
        Ok(())
    }

    pub fn drop_index(&mut self, columns: &[usize]) {
        self.indexes.retain(|index| *index.columns != *columns);
    }

    /// Makes a change, or refuses it and changes nothing. `old` is a row that the table holds.
    pub fn apply(&mut self, change: &RowChange) -> Result<(), Violation> {
        let (old, new) = self.keyed(change);
        if let Some((key, row)) = &new {
            if old.as_ref().is_none_or(|(old_key, _)| old_key != key) {
                check_length(key)?;
                if self.rows.get(key).is_some() {
                    return Err(Violation::Duplicate { columns: self.key.clone(), row: (*row).clone() });
                }
            }
            self.check_unique(row, old.as_ref().map(|(key, _)| key))?;
        }
        self.replace(old, new);
        Ok(())
    }

    /// Makes changes that touch no row twice. On a violation the table must be discarded.
    pub fn apply_all(&mut self, changes: &[RowChange]) -> Result<(), Violation> {
        let key = self.key.clone();
        let follow = |index: &mut Index| changes.iter().for_each(|change| index.follow(&key, change));
        self.with_indexes_aside(changes.len(), follow, |table| changes.iter().try_for_each(|it| table.apply(it)))
    }

    /// Does `work` on the table without its indexes that can refuse nothing, and has each of those `follow` by itself. For
    /// many rows, another thread begins on them meanwhile.
    fn with_indexes_aside<T>(
        &mut self,
        rows: usize,
        follow: impl Fn(&mut Index) + Sync,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let mut aside = Vec::from_iter(self.indexes.extract_if(.., |index| !index.unique));
        let is_shared = rows >= MANY_ROWS && !aside.is_empty();
        let left = Mutex::new(aside.iter_mut());
        let take_turns = || std::iter::from_fn(|| left.lock().next()).for_each(&follow);
        let outcome = thread::scope(|scope| {
            // If no thread can be had, this one does it all.
            _ = is_shared.then(|| thread::Builder::new().name("indexer".into()).spawn_scoped(scope, take_turns));
            let outcome = work(self);
            take_turns();
            outcome
        });
        self.indexes.append(&mut aside);
        outcome
    }

    /// Makes a change with no checks: `new` takes the place of any row with its key.
    pub fn overwrite(&mut self, change: &RowChange) {
        let (old, new) = self.keyed(change);
        self.replace(old, new);
    }

    /// Stores a row under its own key with no checks, and returns the row that had that key.
    pub fn put(&mut self, key: Key, row: Row) -> Option<Row> {
        if self.indexes.is_empty() {
            return self.rows.insert(key, row);
        }
        let replaced = self.rows.insert(key.clone(), row.clone());
        self.indexes.iter_mut().for_each(|index| index.replace(&key, replaced.as_ref(), Some(&row)));
        replaced
    }

    pub fn take(&mut self, key: &Key) -> Option<Row> {
        let removed = self.rows.remove(key);
        self.indexes.iter_mut().for_each(|index| index.replace(key, removed.as_ref(), None));
        removed
    }

    /// Inserts many rows faster than one by one. On a violation it says which row, and the table must be discarded.
    pub fn insert_all(&mut self, rows: &[Row]) -> Result<(), (usize, Violation)> {
        let keys: Vec<_> = rows.iter().map(|row| self.key_of(row)).collect();
        if self.is_empty() && self.fill(&keys, rows) {
            return Ok(());
        }
        let entries = || keys.iter().zip(rows);
        let insert = |table: &mut Self| {
            entries().enumerate().try_for_each(|(at, (key, row))| table.insert(key, row).map_err(|it| (at, it)))
        };
        self.with_indexes_aside(rows.len(), |index| index.insert_all(entries()), insert)
    }

    fn insert(&mut self, key: &Key, row: &Row) -> Result<(), Violation> {
        check_length(key)?;
        if self.rows.insert(key.clone(), row.clone()).is_some() {
            return Err(Violation::Duplicate { columns: self.key.clone(), row: row.clone() });
        }
        self.check_unique(row, None)?;
        self.indexes.iter_mut().for_each(|index| index.replace(key, None, Some(row)));
        Ok(())
    }

    /// Builds an empty table's trees from the bottom up, unless some row would be refused.
    fn fill(&mut self, keys: &[Key], rows: &[Row]) -> bool {
        if keys.iter().any(|key| check_length(key).is_err()) {
            return false;
        }
        let entries = keys.iter().cloned().zip(rows.iter().cloned());
        if keys.is_sorted_by(|a, b| a < b) {
            self.rows = Tree::from_sorted(entries);
        } else {
            let mut entries = Vec::from_iter(entries);
            entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            if !entries.is_sorted_by(|a, b| a.0 < b.0) {
                return false;
            }
            self.rows = Tree::from_sorted(entries);
        }
        self.indexes.iter_mut().for_each(|index| index.insert_all(keys.iter().zip(rows)));
        let has_duplicate = self.indexes.iter().any(|index| index.unique && index.duplicate().is_some());
        if has_duplicate {
            self.clear();
        }
        !has_duplicate
    }

    /// Deletes every row, and keeps the indexes.
    pub fn clear(&mut self) {
        self.rows = Tree::default();
        self.indexes.iter_mut().for_each(|index| index.rows = Tree::default());
    }

    /// The effect of a sequence of changes, as one for each key. A row whose key changed is a delete and an insert.
    pub fn net(&self, changes: impl IntoIterator<Item = RowChange>) -> Vec<RowChange> {
        let mut net: Vec<RowChange> = Vec::new();
        let mut places: HashMap<Key, usize> = HashMap::default();
        let halves = |RowChange { old, new }| [old.map(|row| (row, false)), new.map(|row| (row, true))];
        for (row, is_new) in changes.into_iter().flat_map(halves).flatten() {
            match places.entry(self.key_of(&row)) {
                Entry::Occupied(place) => net[*place.get()].new = is_new.then_some(row),
                Entry::Vacant(place) => {
                    place.insert(net.len());
                    net.push(if is_new { RowChange::insert(row) } else { RowChange::delete(row) });
                }
            }
        }
        net.retain(|change| change.old.is_some() || change.new.is_some());
        net
    }

    fn keyed<'a>(&self, change: &'a RowChange) -> (Keyed<'a>, Keyed<'a>) {
        let keyed = |row: &'a Option<Row>| row.as_ref().map(|row| (self.key_of(row), row));
        (keyed(&change.old), keyed(&change.new))
    }

    /// `replaced` is the key of the row that `row` takes the place of, which is no rival.
    fn check_unique(&self, row: &Row, replaced: Option<&Key>) -> Result<(), Violation> {
        let is_taken = |index: &&Index| index.rival(row).is_some_and(|rival| Some(&self.key_of(rival)) != replaced);
        match self.indexes.iter().filter(|index| index.unique).find(is_taken) {
            Some(index) => Err(Violation::Duplicate { columns: index.columns.clone(), row: row.clone() }),
            None => Ok(()),
        }
    }

    fn replace(&mut self, old: Keyed<'_>, new: Keyed<'_>) {
        if let Some((key, _)) = old
            && new.as_ref().is_none_or(|(new_key, _)| *new_key != key)
        {
            self.take(&key);
        }
        if let Some((key, row)) = new {
            self.put(key, row.clone());
        }
    }
}

type Keyed<'a> = Option<(Key, &'a Row)>;

fn check_length(key: &Key) -> Result<(), Violation> {
    if key.len() > MAX_KEY_BYTES { Err(Violation::KeyTooLong { bytes: key.len() }) } else { Ok(()) }
}

/// Rows with their keys in the order scanned, from either end.
pub struct Scan<'a>(Found<'a>);

enum Found<'a> {
    One(Option<(&'a Key, &'a Row)>),
    Range(Entries<'a>),
}

impl<'a> Iterator for Scan<'a> {
    type Item = (&'a Key, &'a Row);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        match &mut self.0 {
            Found::One(entry) => entry.take(),
            Found::Range(entries) => entries.next(),
        }
    }
}

impl DoubleEndedIterator for Scan<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        match &mut self.0 {
            Found::One(entry) => entry.take(),
            Found::Range(entries) => entries.next_back(),
        }
    }
}

#[cfg(test)]
mod tests;
