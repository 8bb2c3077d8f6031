//! Large tables' columns, kept as Arrow arrays from one scan to the next.
//!
//! Tables are stored as rows, and unpacking those is most of a scan's work. So a scan keeps what it unpacks, a *stretch* of
//! keys at a time. A later scan compares its version of the table with the one that the stretches are of, which costs only
//! what has changed, and unpacks again just the stretches that have.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use imbl::OrdMap;
use parking_lot::Mutex;
use tidewatch_dataflow::Ahead;
use tidewatch_store::Table;
use tidewatch_types::key::KeyRange;
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Column, Key, Result, TableId, Type, budget, row};
use tokio::runtime::Handle;
use tokio::time::Instant;

/// A smaller table is unpacked afresh.
const LEAST_ROWS: usize = 8 * BATCH_ROWS;
const CAPACITY: usize = 2 << 30;
/// A table's columns go once no scan has begun for this long.
const UNUSED: Duration = Duration::from_secs(60);
/// A scan reads ahead after so many batches of at most this size, if its budget has room for as many more.
const PLAIN_BATCHES: usize = 8;
const PLAIN_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(crate) struct ColumnCache {
    tables: Mutex<HashMap<TableId, (Instant, Arc<Version>)>>,
    bytes: Arc<AtomicUsize>,
}

struct Version {
    table: Arc<Table>,
    /// By their first keys. They do not overlap, and there may be gaps.
    stretches: Mutex<OrdMap<Key, Arc<Stretch>>>,
}

struct Stretch {
    range: KeyRange,
    rows: usize,
    /// Each with its position in the table.
    columns: Mutex<Vec<(usize, Column)>>,
    bytes: Arc<AtomicUsize>,
}

impl ColumnCache {
    /// All rows of a large table, in key order. `columns` are ascending positions, with their types. Nothing more is
    /// kept once the cache holds `room` bytes.
    pub fn scan(
        self: &Arc<Self>,
        id: TableId,
        table: &Arc<Table>,
        columns: Vec<(usize, Type)>,
        room: usize,
    ) -> Option<impl Iterator<Item = Batch> + Send + use<>> {
        let runtime = Handle::try_current().ok().filter(|_| table.len() >= LEAST_ROWS)?;
        let known = self.tables.lock().get(&id).map(|(_, version)| version.clone());
        let version = Version::of(table, known);
        if self.tables.lock().insert(id, (Instant::now(), version.clone())).is_none() {
            runtime.spawn(expire(Arc::downgrade(self), id));
        }
        let (bytes, rest, ahead) = (self.bytes.clone(), KeyRange::prefixed(&[]), Ahead::default());
        let scan = Scan { version, columns: columns.into(), room: room.min(CAPACITY), bytes, rest, ahead, plain: 0 };
        Some(scan.filter(|batch| batch.rows > 0))
    }

    /// Lets go of all that no scan is reading, and says whether there was anything.
    pub fn clear(&self) -> bool {
        let freed = std::mem::take(&mut *self.tables.lock());
        !freed.is_empty()
    }
}

/// Gives a batch for each stretch. Once it is well under way, spare cores unpack the next ones.
struct Scan {
    version: Arc<Version>,
    columns: Arc<[(usize, Type)]>,
    room: usize,
    bytes: Arc<AtomicUsize>,
    /// The keys whose stretches have yet to be begun.
    rest: KeyRange,
    ahead: Ahead<Batch>,
    /// How many batches in a row have been small enough to hold several of.
    plain: usize,
}

impl Scan {
    fn next_stretch(&mut self) -> Option<Arc<Stretch>> {
        let stretch = (self.rest.start < self.rest.end).then(|| self.version.stretch(&self.rest, &self.bytes))?;
        self.rest.start = stretch.range.end.clone();
        Some(stretch)
    }

    fn note(&mut self, batch: Batch) -> Batch {
        self.plain = if batch.size() <= PLAIN_BYTES { self.plain + 1 } else { 0 };
        batch
    }

    fn unpacking(&self, stretch: Arc<Stretch>) -> impl FnOnce() -> Result<Batch> + use<> {
        let (table, columns, room) = (self.version.table.clone(), self.columns.clone(), self.room);
        move || Ok(stretch.batch(&table, &columns, room))
    }
}

impl Iterator for Scan {
    type Item = Batch;

    fn next(&mut self) -> Option<Batch> {
        let may_share = self.plain >= PLAIN_BATCHES && budget::room() >= PLAIN_BATCHES * PLAIN_BYTES;
        while (may_share && !self.ahead.is_full() || self.ahead.is_empty())
            && let Some(stretch) = self.next_stretch()
        {
            if self.ahead.is_empty() && (!may_share || stretch.has_all(&self.columns)) {
                let batch = stretch.batch(&self.version.table, &self.columns, self.room);
                return Some(self.note(batch));
            }
            self.ahead.push(self.unpacking(stretch));
        }
        let batch = self.ahead.pop_or_stop()?;
        Some(self.note(batch))
    }
}

async fn expire(cache: Weak<ColumnCache>, id: TableId) -> Option<()> {
    loop {
        let due = cache.upgrade()?.tables.lock().get(&id)?.0 + UNUSED;
        if due <= Instant::now() {
            let _freed = cache.upgrade()?.tables.lock().remove(&id);
            return None;
        }
        tokio::time::sleep_until(due).await;
    }
}

impl Version {
    /// Takes from an `other` version the stretches that are the same in both.
    fn of(table: &Arc<Table>, other: Option<Arc<Self>>) -> Arc<Self> {
        let mut stretches = OrdMap::new();
        if let Some(other) = other {
            if other.table.has_same_rows(table) {
                return other;
            }
            stretches = other.stretches.lock().clone();
            // After this many changes few stretches would be left, so the rest are not looked at.
            let mut patience = 16 * stretches.len();
            for key in other.table.changed_keys(table) {
                let holder = stretches.get_prev(key).filter(|(_, stretch)| *key < stretch.range.end);
                holder.map(|(start, _)| start.clone()).and_then(|start| stretches.remove(&start));
                if patience == 0 {
                    stretches.clear();
                    break;
                }
                patience -= 1;
            }
        }
        Arc::new(Self { table: table.clone(), stretches: Mutex::new(stretches) })
    }

    /// The stretch at the start of `rest`.
    fn stretch(&self, rest: &KeyRange, bytes: &Arc<AtomicUsize>) -> Arc<Stretch> {
        let mut stretches = self.stretches.lock();
        let mut range = rest.clone();
        match stretches.get_next(&rest.start) {
            Some((start, stretch)) if *start == rest.start => return stretch.clone(),
            Some((start, _)) => range.end = start.clone(),
            None => {}
        }
        let mut keys = self.table.scan(&[], &range).into_iter().flatten().map(|(key, _)| key);
        let rows = keys.by_ref().take(BATCH_ROWS).count();
        range.end = keys.next().cloned().unwrap_or(range.end);
        let stretch = Arc::new(Stretch { range, rows, columns: Mutex::default(), bytes: bytes.clone() });
        stretches.insert(rest.start.clone(), stretch.clone());
        stretch
    }
}

impl Stretch {
    fn has_all(&self, wanted: &[(usize, Type)]) -> bool {
        let held = self.columns.lock();
        wanted.iter().all(|(position, _)| held.iter().any(|(at, _)| at == position))
    }

    fn batch(&self, table: &Table, wanted: &[(usize, Type)], room: usize) -> Batch {
        let mut held = self.columns.lock();
        // A column's type may have been altered since.
        let find = |&(position, ty): &(usize, Type)| {
            held.iter().find(|(at, column)| *at == position && column.layout() == ty.layout()).map(|(_, it)| it.clone())
        };
        let found: Vec<_> = wanted.iter().map(find).collect();
        let missing: Vec<_> =
            wanted.iter().zip(&found).filter(|(_, found)| found.is_none()).map(|(it, _)| *it).collect();
        let mut unpacked = BatchBuilder::new(missing.iter().map(|(_, ty)| *ty), self.rows);
        if !missing.is_empty() {
            for (_, packed) in table.scan(&[], &self.range).into_iter().flatten() {
                unpacked.push_cells(row::pick(packed, missing.iter().map(|(position, _)| *position)));
            }
        }
        let unpacked = unpacked.finish().columns;
        if self.bytes.load(Ordering::Relaxed) < room {
            self.bytes.fetch_add(unpacked.iter().map(size).sum(), Ordering::Relaxed);
            held.extend(missing.iter().map(|(position, _)| *position).zip(unpacked.iter().cloned()));
        }
        let mut unpacked = unpacked.into_iter();
        Batch {
            columns: found.into_iter().filter_map(|found| found.or_else(|| unpacked.next())).collect(),
            rows: self.rows,
        }
    }
}

impl Drop for Stretch {
    fn drop(&mut self) {
        self.bytes.fetch_sub(self.columns.get_mut().iter().map(|(_, column)| size(column)).sum(), Ordering::Relaxed);
    }
}

fn size(column: &Column) -> usize {
    column.array().get_array_memory_size()
}

#[cfg(test)]
mod tests {
    use tidewatch_store::RowChange;
    use tidewatch_types::{Row, Value};

    use super::*;

    #[tokio::test]
    async fn every_version_of_a_table_reads_as_its_rows() {
        let mut random = fastrand::Rng::with_seed(1);
        let row = |id: i64, value: i64| Row::from_iter([Value::Int(id), value.to_string().into()]);
        let (cache, mut table, mut versions) = (Arc::new(ColumnCache::default()), Table::new(&[0]), Vec::new());
        (0..20_000).for_each(|id| table.overwrite(&RowChange::insert(row(id * 2, 0))));
        for round in 0..24 {
            let (first, run) = (random.i64(-3000..43_000), [1, 5, 100, 3000][round % 4]);
            for id in first..first + run {
                let row = row(if round % 3 == 0 { random.i64(0..40_000) } else { id }, round as i64);
                table.overwrite(&if round % 5 == 0 { RowChange::delete(row) } else { RowChange::insert(row) });
            }
            versions.push(Arc::new(table.clone()));
            // Older versions are read too, as transactions do, and some scans stop early.
            let (version, batches) = (&versions[round - random.usize(..=round.min(1))], [2, 99, 99][round % 3]);
            let scan = cache.scan(TableId(1), version, vec![(0, Type::Int8), (1, Type::Text)], CAPACITY).unwrap();
            let rows: Vec<_> =
                scan.take(batches).flat_map(|batch| (0..batch.rows).map(move |at| batch.row(at))).collect();
            assert!(
                rows.iter().eq(version.rows().take(if batches == 2 { rows.len() } else { usize::MAX })),
                "round {round}"
            );
        }
    }
}
