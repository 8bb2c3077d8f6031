//! A commit's new rows. They stay in their columns while their keys compete, and only those that win are packed.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use tidewatch_sql::catalog::{Definition, KeepCount, Window};
use tidewatch_store::{MAX_KEY_BYTES, Table};
use tidewatch_types::{Batch, Error, Key, Row, SqlState, Value, key, row};

use super::{number, window};

pub(super) struct Arrivals {
    /// The position of the arrival in a stored row, if there is one.
    column: Option<usize>,
    last: i64,
    /// The arrival counts down where that puts the earlier of two rows first.
    stride: i64,
    pub rejected: Vec<(Row, Error)>,
}

/// The rows that are in time, in order of arrival.
pub(super) struct Offers<'a> {
    pub list: Vec<Offer>,
    pub packer: Packer<'a>,
}

pub(super) struct Offer {
    pub key: Key,
    /// How many of the key's bytes are the partition's.
    per: u32,
    pub time: i64,
    batch: u32,
    row: u32,
    /// Its number among the commit's offers.
    place: u32,
}

pub(super) struct Packer<'a> {
    batches: &'a [Batch],
    /// The first offer's arrival, and what each adds to that.
    numbering: Option<(i64, i64)>,
    bytes: Vec<u8>,
}

impl Arrivals {
    pub fn new(definition: &Definition, tables: &[&Table]) -> Self {
        let window = window(definition);
        let column = window.numbers_arrivals().then_some(definition.columns.len() + window.hidden.len());
        let stride = if matches!(window.count, Some(KeepCount::Largest(_))) { -1 } else { 1 };
        let rows = || tables.iter().flat_map(|table| table.rows());
        let furthest = column.and_then(|column| rows().map(|row| number(row, column).abs()).max());
        Self { column, last: stride * furthest.unwrap_or(0), stride, rejected: Vec::new() }
    }

    /// Numbers the rows whose ROWTIME is at least `from`.
    pub fn offers<'a>(&mut self, window: &Window, batches: &'a [Batch], from: i64) -> Offers<'a> {
        let numbering = self.column.map(|_| (self.last + self.stride, self.stride));
        let (per, rank) = window.key[..window.key.len() - usize::from(self.column.is_some())].split_at(window.per);
        let mut list = Vec::with_capacity(batches.iter().map(|batch| batch.rows).sum());
        let mut bytes = Vec::new();
        for (number, batch) in (0..).zip(batches) {
            for row in 0..batch.rows {
                let Some(time) = batch.columns[window.rowtime].get(row).as_int() else {
                    self.rejected.push((batch.row(row), no_time()));
                    continue;
                };
                if time < from {
                    continue;
                }
                bytes.clear();
                batch.encode_key(row, per.iter().copied(), &mut bytes);
                let per = bytes.len() as u32;
                batch.encode_key(row, rank.iter().copied(), &mut bytes);
                if numbering.is_some() {
                    key::encode(&Value::Int(self.last + self.stride), &mut bytes);
                }
                if bytes.len() > MAX_KEY_BYTES {
                    self.rejected.push((batch.row(row), too_long(bytes.len())));
                    continue;
                }
                self.last += self.stride;
                let (key, place) = (Key::new(&bytes), list.len() as u32);
                list.push(Offer { key, per, time, batch: number, row: row as u32, place });
            }
        }
        Offers { list, packer: Packer { batches, numbering, bytes } }
    }
}

impl Offers<'_> {
    /// Each with its key, in order of that.
    pub fn all(&mut self) -> impl Iterator<Item = (Key, Row)> {
        // Packed before they are sorted, the rows are read from their columns in order.
        let mut entries = Vec::from_iter(self.list.iter().map(|offer| self.packer.entry(offer)));
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        entries.into_iter()
    }

    /// Likewise, but of each key only the last by ROWTIME and then by arrival.
    pub fn latest(&mut self) -> impl Iterator<Item = (Key, Row)> {
        let (hasher, mut places) = (RandomState::default(), HashTable::with_capacity(self.list.len()));
        let (list, mut distinct) = (&mut self.list, 0);
        for at in 0..list.len() {
            let hash = hasher.hash_one(&list[at].key);
            match places.find(hash, |&place: &u32| list[place as usize].key == list[at].key) {
                Some(&place) if list[place as usize].time <= list[at].time => list.swap(place as usize, at),
                Some(_) => {}
                None => {
                    list.swap(distinct, at);
                    places.insert_unique(hash, distinct as u32, |&place| hasher.hash_one(&list[place as usize].key));
                    distinct += 1;
                }
            }
        }
        list.truncate(distinct);
        self.all()
    }

    /// The places of each partition's offers, with the partitions in order.
    pub fn partitions(&self) -> Vec<Vec<u32>> {
        let partition = |places: &Vec<u32>| self.list[places[0] as usize].partition();
        let (hasher, mut partitions) = (RandomState::default(), HashTable::new());
        for offer in &self.list {
            let is_its_own = |places: &Vec<u32>| partition(places) == offer.partition();
            partitions
                .entry(hasher.hash_one(offer.partition()), is_its_own, |places| hasher.hash_one(partition(places)))
                .or_insert_with(Vec::new)
                .get_mut()
                .push(offer.place);
        }
        let mut partitions: Vec<_> = partitions.into_iter().collect();
        partitions.sort_by_cached_key(|places| self.list[places[0] as usize].key.clone());
        partitions
    }
}

impl Offer {
    pub fn partition(&self) -> &[u8] {
        &self.key[..self.per as usize]
    }
}

impl Packer<'_> {
    pub fn entry(&mut self, offer: &Offer) -> (Key, Row) {
        self.bytes.clear();
        self.batches[offer.batch as usize].pack(offer.row as usize, &mut self.bytes);
        if let Some((first, stride)) = self.numbering {
            row::pack(&Value::Int(first + stride * i64::from(offer.place)), &mut self.bytes);
        }
        (offer.key.clone(), Row::from_packed(&self.bytes))
    }
}

fn no_time() -> Error {
    Error::new(SqlState::NOT_NULL_VIOLATION, "a window cannot keep a row whose ROWTIME is null")
}

fn too_long(bytes: usize) -> Error {
    let message = format!("the values of PER and BY take {bytes} bytes, and the most is {MAX_KEY_BYTES}");
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
}
