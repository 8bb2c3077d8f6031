//! What the planner is told about tables. Distinct counts and the shares of ranges are estimated from a sample.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use parking_lot::Mutex;
use tidewatch_plan::{IndexShape, Statistics};
use tidewatch_store::Table;
use tidewatch_types::key::{self, KeyRange};
use tidewatch_types::{Key, Row, TableId, row};

use crate::root::Root;

const SAMPLE_ROWS: usize = 2048;
/// Bounds the time that sampling takes. Of a table too large to cross in such steps, only the two ends are seen.
const LONGEST_STEP: usize = 512;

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

    fn read(&self, id: TableId, table: &Table, column: usize, read: impl Fn(&ColumnEstimate) -> f64) -> f64 {
        let of_column = |estimate: &Estimate| estimate.columns.get(column).map_or(1.0, &read);
        if let Some(estimate) = self.0.lock().get(&id).filter(|estimate| within(2, estimate.rows, table.len())) {
            return of_column(estimate);
        }
        let estimate = Estimate::of(table);
        of_column(self.0.lock().entry(id).insert_entry(estimate).get())
    }
}

/// Whether neither count is more than `factor` times the other.
pub(crate) fn within(factor: usize, a: usize, b: usize) -> bool {
    a.max(b) <= a.min(b) * factor
}

impl Estimate {
    fn of(table: &Table) -> Self {
        let sample = sample(table);
        let width = sample.first().map_or(0, |row| row::cells(row).count());
        let estimate =
            |column| ColumnEstimate { distinct: distinct(&sample, column, table.len()), keys: keys(&sample, column) };
        Self { rows: table.len(), columns: (0..width).map(estimate).collect() }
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

/// The estimator of Haas and Stokes, as in PostgreSQL: values seen only once suggest more that were not seen.
fn distinct(sample: &[&Row], column: usize, rows: usize) -> f64 {
    let mut counts: HashMap<&[u8], usize> = HashMap::default();
    sample.iter().for_each(|row| *counts.entry(row::cell(row, column).packed()).or_default() += 1);
    let (sampled, once) = (sample.len() as f64, counts.values().filter(|&&count| count == 1).count() as f64);
    sampled * counts.len() as f64 / (sampled - once + once * sampled / rows as f64)
}

fn keys(sample: &[&Row], column: usize) -> Vec<Key> {
    let mut bytes = Vec::new();
    let key = |row: &&Row| {
        bytes.clear();
        key::encode(&row::cell(row, column).value(), &mut bytes);
        Key::new(&bytes[..bytes.len().min(KEY_BYTES)])
    };
    let mut keys: Vec<_> = sample.iter().map(key).collect();
    keys.sort_unstable();
    keys
}

impl Statistics for Root {
    fn rows(&self, table: TableId) -> usize {
        self.readable(table).map_or(0, |table| table.len())
    }

    fn distinct(&self, id: TableId, column: usize) -> f64 {
        match self.readable(id) {
            Some(table) if table.key_columns() == [column] => table.len().max(1) as f64,
            Some(table) => self.samples.read(id, &table, column, |estimate| estimate.distinct),
            None => 1.0,
        }
    }

    fn share(&self, id: TableId, column: usize, range: &KeyRange) -> f64 {
        let share = |ColumnEstimate { keys, .. }: &ColumnEstimate| {
            let start = &range.start[..range.start.len().min(KEY_BYTES)];
            let within =
                keys.partition_point(|key| *key < range.end).saturating_sub(keys.partition_point(|key| **key < *start));
            // A range that the sample missed is taken to be half as wide as one that it could not have.
            (within as f64).max(0.5) / keys.len() as f64
        };
        self.readable(id).map_or(1.0, |table| self.samples.read(id, &table, column, share))
    }

    fn indexes(&self, table: TableId) -> Vec<IndexShape> {
        let Some(table) = self.readable(table) else { return Vec::new() };
        let others = table.indexes().iter().map(|index| (index.columns(), index.is_unique()));
        let all = [(table.key_columns(), true)].into_iter().chain(others);
        all.map(|(columns, unique)| IndexShape { columns: columns.into(), unique }).collect()
    }
}
