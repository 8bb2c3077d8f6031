//! What an optimistic transaction has read, as ranges of keys. A range also covers the rows that were not in it.
//! What it has read of a stream is a range of ROWTIME.

use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tidewatch_dataflow::{Columns, Retained, Tables, Visitor};
use tidewatch_plan::ARRIVED;
use tidewatch_store::{Stream, Table};
use tidewatch_types::key::{KeyRange, PAST};
use tidewatch_types::{Batch, Key, Result, Row, TableId, Type};

use crate::Canceller;
use crate::root::Root;

/// Past this many ranges of one table, the whole table counts as read.
const MOST_RANGES: usize = 100_000;

/// A root as a query sees it.
pub(crate) struct Reader {
    pub(super) root: Arc<Root>,
    pub(super) reads: Option<Arc<Reads>>,
    pub(super) arrived: Option<Arc<[Batch]>>,
    pub(super) canceller: Canceller,
}

impl Reader {
    pub fn root(&self) -> &Root {
        &self.root
    }
}

impl Tables for Reader {
    fn scan(&self, table: TableId, index: &[usize], range: &KeyRange, visit: Visitor<'_>) -> bool {
        let Some(reads) = &self.reads else { return self.root.scan(table, index, range, visit) };
        let mut seen = range.clone();
        let found = self.root.scan(table, index, range, &mut |key, row| {
            let goes_on = visit(key, row);
            if !goes_on {
                seen.end = KeyRange::prefixed(key).end;
            }
            goes_on
        });
        if found {
            reads.note(table, index, seen, Learned::Rows);
        }
        found
    }

    fn columns(&self, table: TableId, columns: Vec<(usize, Type)>, may_keep: bool) -> Option<Columns> {
        let batches = self.root.columns(table, columns, may_keep)?;
        self.reads.iter().for_each(|reads| reads.note(table, &[], KeyRange::prefixed(&[]), Learned::Rows));
        Some(batches)
    }

    fn retained(&self, stream: TableId, columns: &[usize], times: RangeInclusive<i64>) -> Retained {
        if let Some(rows) = self.arrived.as_ref().filter(|_| stream == ARRIVED) {
            return Box::new(Vec::from_iter(rows.iter().map(|batch| Ok(batch.select(columns)))).into_iter());
        }
        self.reads.iter().for_each(|reads| _ = reads.streams.lock().insert((stream, times.clone())));
        self.root.retained(stream, columns, times)
    }

    fn entry_key(&self, table: TableId, index: &[usize], row: &Row) -> Key {
        self.root.entry_key(table, index, row)
    }

    fn check_cancelled(&self) -> Result<()> {
        self.canceller.check()
    }
}

#[derive(Default)]
pub(super) struct Reads {
    /// For each table, the columns of an index and a range of it.
    tables: Mutex<HashMap<TableId, Ranges>>,
    streams: Mutex<HashSet<(TableId, RangeInclusive<i64>)>>,
}

type Ranges = HashSet<(Vec<usize>, KeyRange, Learned)>;

/// What was learned of a range.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Learned {
    Rows,
    /// Only whether it has any. So a foreign key does not mind changes to the other columns of the row that it needs.
    Presence,
}

impl Reads {
    pub fn note(&self, table: TableId, index: &[usize], range: KeyRange, learned: Learned) {
        let mut tables = self.tables.lock();
        let ranges = tables.entry(table).or_default();
        if ranges.len() < MOST_RANGES {
            ranges.insert((index.into(), range, learned));
        }
    }

    /// Whether all are lookups, and checking them will take little time.
    pub fn are_few(&self) -> bool {
        let is_lookup = |(_, range, _): &(_, KeyRange, _)| {
            !range.start.is_empty() && range.end.strip_suffix(&[PAST]) == Some(&range.start)
        };
        let are_few = |ranges: &Ranges| ranges.len() <= super::BRIEF_COMMIT && ranges.iter().all(is_lookup);
        self.streams.lock().is_empty() && self.tables.lock().values().all(are_few)
    }

    /// Whether every range holds the same versions of the same rows in both roots.
    pub fn hold(&self, then: &Root, now: &Root) -> bool {
        self.tables_hold(then, now)
            && self.streams.lock().iter().all(|(id, times)| {
                let now = now.streams.get(id);
                then.streams.get(id).is_none_or(|then| now.is_some_and(|now| has_same_rows(then, now, times)))
            })
    }

    fn tables_hold(&self, then: &Root, now: &Root) -> bool {
        self.tables.lock().iter().all(|(id, ranges)| match (then.tables.get(id), now.tables.get(id)) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(then), Some(now)) if then.has_same_rows(now) => true,
            (Some(then), Some(now)) => {
                ranges.len() < MOST_RANGES && ranges.iter().all(|range| is_unchanged(then, now, range))
            }
        })
    }
}

/// Whether no row within `times` has come or expired. One that cannot be read is taken to have.
fn has_same_rows(then: &Stream, now: &Stream, times: &RangeInclusive<i64>) -> bool {
    let expired = *times.start()..=now.horizon().saturating_sub(1).min(*times.end());
    now.scan(&[], times.clone(), then.appended()).next().is_none() && then.scan(&[], expired, 0).next().is_none()
}

fn is_unchanged(then: &Table, now: &Table, (index, range, learned): &(Vec<usize>, KeyRange, Learned)) -> bool {
    let (Some(mut then), Some(mut now)) = (then.scan(index, range), now.scan(index, range)) else { return false };
    match learned {
        Learned::Rows => {
            then.all(|(_, old)| now.next().is_some_and(|(_, new)| old.is_same(new))) && now.next().is_none()
        }
        Learned::Presence => then.next().is_some() == now.next().is_some(),
    }
}
