//! What the planner is told about tables and streams. Distinct counts and the shares of ranges are estimated from a sample.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use parking_lot::Mutex;
use tidewatch_plan::{IndexShape, Statistics};
use tidewatch_store::{Stream, Table};
use tidewatch_types::key::{self, KeyRange};
use tidewatch_types::{Key, Row, TableId, Value, row};

use crate::root::Root;

const SAMPLE_ROWS: usize = 2048;
/// Bounds the time that sampling takes. Of a table too large to cross in such steps, only the two ends are seen.
const LONGEST_STEP: usize = 512;

/// A smaller window is indexed in a moment.
const LARGE_WINDOW_ROWS: usize = 20_000;

/// How many evenly spaced times stand for a stream's ROWTIMEs.
const TIMES: i128 = 256;

/// As much of a value as fits in a key without an allocation.
const KEY_BYTES: usize = 22;

/// The latest estimates, shared by all roots of a database.
#[derive(Default)]
pub(crate) struct Samples(Mutex<HashMap<TableId, Estimate>>);

struct Estimate {
    rows: usize,
    columns: Vec<ColumnEstimate>,
}

struct ColumnEstimate {
    distinct: f64,
    /// The starts of the sampled values' keys, in order.
    keys: Vec<Key>,
}

impl Samples {
    pub fn forget(&self, table: TableId) {
        self.0.lock().remove(&table);
    }

    fn read(&self, root: &Root, id: TableId, column: usize, read: impl Fn(&ColumnEstimate) -> f64) -> f64 {
        let (rows, of_column) = (root.rows(id), |estimate: &Estimate| estimate.columns.get(column).map_or(1.0, &read));
        if let Some(estimate) = self.0.lock().get(&id).filter(|estimate| within(2, estimate.rows, rows)) {
            return of_column(estimate);
        }
        let estimate = match (root.readable(id), root.streams.get(&id).zip(root.catalog.get(id))) {
            (Some(table), _) => Estimate::of(&sample(&table), rows),
            (_, Some((stream, it))) => Estimate::of(&Vec::from_iter(&latest(stream, it.stored_types().count())), rows),
            _ => return 1.0,
        };
        of_column(self.0.lock().entry(id).insert_entry(estimate).get())
    }
}

/// Whether neither count is more than `factor` times the other.
pub(crate) fn within(factor: usize, a: usize, b: usize) -> bool {
    a.max(b) <= a.min(b) * factor
}

impl Estimate {
    fn of(sample: &[&Row], rows: usize) -> Self {
        let width = sample.first().map_or(0, |row| row::cells(row).count());
        let values = |column| sample.iter().map(move |row| row::cell(row, column).value());
        let estimate = |column| ColumnEstimate { distinct: distinct(sample, column, rows), keys: keys(values(column)) };
        Self { rows, columns: (0..width).map(estimate).collect() }
    }
}

fn sample(table: &Table) -> Vec<&Row> {
    let step = (table.len() / SAMPLE_ROWS).clamp(1, LONGEST_STEP);
    let mut rows = table.rows();
    let pick = |turn: usize| {
        // Uneven steps, so as not to fall in with a column that repeats at a fixed period.
        let skipped = FixedState::default().hash_one(turn) as usize % (2 * step - 1);
        if turn.is_multiple_of(2) { rows.nth(skipped) } else { rows.nth_back(skipped) }
    };
    (0..2 * SAMPLE_ROWS).map_while(pick).collect()
}

/// A stream's sample is its latest rows, which are the cheapest to read.
fn latest(stream: &Stream, width: usize) -> Vec<Row> {
    let batches = stream.scan(&Vec::from_iter(0..width), i64::MIN..=i64::MAX, stream.appended() - SAMPLE_ROWS as i64);
    batches.map_while(Result::ok).flat_map(|batch| (0..batch.rows).map(move |row| batch.row(row))).collect()
}

/// A stream's ROWTIMEs move on while its size stays the same, so they are not sampled but taken to be evenly spread.
fn times(stream: &Stream) -> Option<Vec<Key>> {
    let (first, last) = (i128::from(stream.oldest()?), i128::from(stream.latest()));
    Some(keys((0..=TIMES).map(|step| Value::Int((first + (last - first) * step / TIMES) as i64))))
}

/// The estimator of Haas and Stokes, as in PostgreSQL: values seen only once suggest more that were not seen.
fn distinct(sample: &[&Row], column: usize, rows: usize) -> f64 {
    let mut counts: HashMap<&[u8], usize> = HashMap::default();
    sample.iter().for_each(|row| *counts.entry(row::cell(row, column).packed()).or_default() += 1);
    let (sampled, once) = (sample.len() as f64, counts.values().filter(|&&count| count == 1).count() as f64);
    sampled * counts.len() as f64 / (sampled - once + once * sampled / rows as f64)
}

fn keys<'a>(values: impl Iterator<Item = Value<'a>>) -> Vec<Key> {
    let mut bytes = Vec::new();
    let key = |value| {
        bytes.clear();
        key::encode(&value, &mut bytes);
        Key::new(&bytes[..bytes.len().min(KEY_BYTES)])
    };
    let mut keys: Vec<_> = values.map(key).collect();
    keys.sort_unstable();
    keys
}

impl Statistics for Root {
    fn rows(&self, table: TableId) -> usize {
        self.readable(table).map(|table| table.len()).or_else(|| self.retained_rows(table)).unwrap_or(0)
    }

    fn distinct(&self, id: TableId, column: usize) -> f64 {
        match self.readable(id) {
            Some(table) if table.key_columns() == [column] => table.len().max(1) as f64,
            _ => self.samples.read(self, id, column, |estimate| estimate.distinct),
        }
    }

    fn share(&self, id: TableId, column: usize, range: &KeyRange) -> f64 {
        let share = |keys: &[Key]| {
            let start = &range.start[..range.start.len().min(KEY_BYTES)];
            let within =
                keys.partition_point(|key| *key < range.end).saturating_sub(keys.partition_point(|key| **key < *start));
            // A range that the sample missed is taken to be half as wide as one that it could not have.
            (within as f64).max(0.5) / keys.len() as f64
        };
        match self.streams.get(&id).filter(|_| self.rowtime(id) == Some(column)) {
            Some(stream) => times(stream).map_or(1.0, |keys| share(&keys)),
            None => self.samples.read(self, id, column, |estimate| share(&estimate.keys)),
        }
    }

    fn is_slow_to_index(&self, table: TableId) -> bool {
        self.catalog.get(table).is_some_and(|it| it.as_window().is_some()) && self.rows(table) >= LARGE_WINDOW_ROWS
    }

    fn indexes(&self, table: TableId) -> Vec<IndexShape> {
        let Some(table) = self.readable(table) else { return Vec::new() };
        let others = table.indexes().iter().map(|index| (index.columns(), index.is_unique()));
        let all = [(table.key_columns(), true)].into_iter().chain(others);
        all.map(|(columns, unique)| IndexShape { columns: columns.into(), unique }).collect()
    }

    fn rowtime(&self, table: TableId) -> Option<usize> {
        self.catalog.rowtime(table)
    }
}
