//! The count policies, other than `LAST`: each partition shows its best rows, as their keys rank them.
//!
//! Where a worse row can outlast a better one it waits in the reserve. Every row there ranks below all that its
//! partition shows, and between steps only a full partition has any.

use std::cmp::Ordering;

use foldhash::HashMap;
use tidewatch_sql::catalog::{KeepCount, Window};
use tidewatch_store::Table;
use tidewatch_types::key::{self, KeyRange};
use tidewatch_types::{Key, Row, row};

use super::arrivals::{Offer, Offers, Packer};
use super::shelves::Shelves;

pub(super) struct Ranks {
    limit: usize,
    /// Whether the best key is the greatest.
    keeps_greatest: bool,
    has_reserve: bool,
    per: Vec<usize>,
    /// How many rows each partition shows.
    sizes: HashMap<Key, usize>,
    /// The partitions that may show too many rows, or too few.
    unsettled: Vec<Key>,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Best,
    Worst,
}

impl Ranks {
    /// `tables` are the shown rows, and then any reserve.
    pub fn new(window: &Window, tables: &[&Table]) -> Option<Self> {
        let (limit, keeps_greatest) = match window.count? {
            KeepCount::Last => return None,
            KeepCount::Rows(limit) | KeepCount::Largest(limit) => (limit, true),
            KeepCount::Smallest(limit) => (limit, false),
        };
        let (has_reserve, per) = (window.reserve.is_some() && window.time.is_some(), window.key[..window.per].into());
        let (sizes, unsettled) = Default::default();
        let mut ranks = Self { limit, keeps_greatest, has_reserve, per, sizes, unsettled };
        for row in tables[0].rows() {
            *ranks.sizes.entry(ranks.partition(row)).or_default() += 1;
        }
        let reserved = tables[1..].iter().flat_map(|table| table.rows()).map(|row| ranks.partition(row));
        let short = reserved.filter(|partition| !has_reserve || ranks.size(partition) < limit);
        let long = ranks.sizes.iter().filter(|(_, size)| **size > limit).map(|(partition, _)| partition.clone());
        ranks.unsettled = short.chain(long).collect();
        Some(ranks)
    }

    pub fn is_unsettled(&self) -> bool {
        !self.unsettled.is_empty()
    }

    /// A deleted row leaves a gap that no earlier row fills.
    pub fn note_deleted(&mut self, row: &Row, shelves: &mut Shelves<'_>) {
        let partition = self.partition(row);
        self.discard_reserve(&partition, shelves);
        self.resize(&partition, self.size(&partition).saturating_sub(1));
    }

    pub fn note_expired(&mut self, row: &Row) {
        let partition = self.partition(row);
        self.resize(&partition, self.size(&partition).saturating_sub(1));
        if self.has_reserve {
            self.unsettled.push(partition);
        }
    }

    /// Brings each partition as near to the limit as its rows allow.
    pub fn settle(&mut self, shelves: &mut Shelves<'_>) {
        let mut partitions = std::mem::take(&mut self.unsettled);
        partitions.sort_unstable();
        partitions.dedup();
        for partition in partitions {
            let size = self.size(&partition);
            let room = self.limit.saturating_sub(size);
            let promoted: Vec<_> = self.keys(&shelves.reserve.table, &partition, End::Best).take(room).collect();
            self.resize(&partition, self.limit.min(size + promoted.len()));
            promoted.into_iter().for_each(|key| shelves.promote(key));

            let excess = size.saturating_sub(self.limit);
            let demoted: Vec<_> = self.keys(&shelves.shown.table, &partition, End::Worst).take(excess).collect();
            demoted.into_iter().for_each(|key| self.push_out(key, i64::MIN, shelves));
            if !self.has_reserve {
                self.discard_reserve(&partition, shelves);
            }
        }
    }

    /// A row whose ROWTIME is at most `leaves_first` outlasts no other, so once it is outranked it is of no more use.
    pub fn admit(&mut self, offers: &mut Offers<'_>, leaves_first: i64, shelves: &mut Shelves<'_>) {
        let mut rivals = Vec::new();
        for places in offers.partitions() {
            rivals.clear();
            rivals.extend(places.into_iter().map(|place| &offers.list[place as usize]));
            self.admit_to_partition(&mut rivals, &mut offers.packer, leaves_first, shelves);
        }
    }

    fn admit_to_partition(
        &mut self,
        rivals: &mut [&Offer],
        packer: &mut Packer<'_>,
        leaves_first: i64,
        shelves: &mut Shelves<'_>,
    ) {
        let best_first = |a: &&Offer, b: &&Offer| self.compare(&a.key, &b.key);
        let contenders = rivals.len().min(self.limit);
        if contenders < rivals.len() {
            rivals.select_nth_unstable_by(contenders, best_first);
        }
        rivals[..contenders].sort_unstable_by(best_first);

        // The best fill what room there is. The next meets the worst row that is shown, and so on inwards.
        let partition = rivals[0].partition();
        let size = self.size(partition);
        let seated = contenders.min(self.limit - size);
        let mut beaten = Vec::new();
        if seated < contenders {
            let bouts = rivals[seated..contenders].iter().zip(self.keys(&shelves.shown.table, partition, End::Worst));
            beaten.extend(bouts.take_while(|(offer, key)| self.compare(&offer.key, key).is_lt()).map(|(_, key)| key));
        }
        self.resize(partition, size + seated);
        let (winners, losers) = rivals.split_at_mut(seated + beaten.len());
        beaten.into_iter().for_each(|key| self.push_out(key, leaves_first, shelves));
        if self.keeps_greatest {
            winners.reverse();
        }
        winners.iter().map(|offer| packer.entry(offer)).for_each(|(key, row)| shelves.show(key, row));
        if self.has_reserve {
            let lasting = losers.iter().filter(|offer| offer.time > leaves_first);
            lasting.map(|offer| packer.entry(offer)).for_each(|(key, row)| shelves.hold(key, row));
        }
    }

    fn push_out(&self, key: Key, leaves_first: i64, shelves: &mut Shelves<'_>) {
        if self.has_reserve && shelves.shown.table.get(&key).is_some_and(|row| shelves.time_of(row) > leaves_first) {
            shelves.demote(key);
        } else {
            shelves.discard_shown(&key);
        }
    }

    fn discard_reserve(&self, partition: &[u8], shelves: &mut Shelves<'_>) {
        let keys: Vec<_> = self.keys(&shelves.reserve.table, partition, End::Best).collect();
        keys.iter().for_each(|key| drop(shelves.discard_reserved(key)));
    }

    /// The better key is the less.
    fn compare(&self, a: &Key, b: &Key) -> Ordering {
        if self.keeps_greatest { b.cmp(a) } else { a.cmp(b) }
    }

    fn keys<'t>(&self, table: &'t Table, partition: &[u8], from: End) -> impl Iterator<Item = Key> + use<'t> {
        let backwards = self.keeps_greatest == (from == End::Best);
        let mut scan = if table.is_empty() { None } else { table.scan(&[], &KeyRange::prefixed(partition)) };
        std::iter::from_fn(move || {
            let scan = scan.as_mut()?;
            if backwards { scan.next_back() } else { scan.next() }.map(|(key, _)| key.clone())
        })
    }

    fn partition(&self, row: &Row) -> Key {
        let mut bytes = Vec::new();
        self.per.iter().for_each(|&column| key::encode(&row::cell(row, column).value(), &mut bytes));
        Key::new(&bytes)
    }

    fn size(&self, partition: &[u8]) -> usize {
        self.sizes.get(partition).copied().unwrap_or(0)
    }

    fn resize(&mut self, partition: &[u8], size: usize) {
        match size {
            0 => self.sizes.remove(partition),
            _ => self.sizes.insert(Key::new(partition), size),
        };
    }
}
