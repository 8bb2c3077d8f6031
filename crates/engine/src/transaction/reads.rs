//! What an optimistic transaction has read, as ranges of keys. A range also covers the rows that were not in it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tidewatch_dataflow::{Columns, Tables};
use tidewatch_store::Table;
use tidewatch_types::key::{KeyRange, PAST};
use tidewatch_types::{Key, Result, Row, TableId, Type};

use crate::Canceller;
use crate::root::Root;

/// Past this many ranges of one table, the whole table counts as read.
const MOST_RANGES: usize = 100_000;

/// A root as a query sees it.
pub(crate) struct Reader {
    pub(super) root: Arc<Root>,
    pub(super) reads: Option<Arc<Reads>>,
    pub(super) canceller: Canceller,
}

impl Reader {
    pub fn root(&self) -> &Root {
        &self.root
    }
}

impl Tables for Reader {
    fn scan(
        &self,
        table: TableId,
        index: &[usize],
        range: &KeyRange,
        visit: &mut dyn FnMut(&Key, &Row) -> bool,
    ) -> bool {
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

    fn columns(&self, table: TableId, columns: Vec<(usize, Type)>) -> Option<Columns> {
        let batches = self.root.columns(table, columns)?;
        self.reads.iter().for_each(|reads| reads.note(table, &[], KeyRange::prefixed(&[]), Learned::Rows));
        Some(batches)
    }

    fn entry_key(&self, table: TableId, index: &[usize], row: &Row) -> Key {
        self.root.entry_key(table, index, row)
    }

    fn check_cancelled(&self) -> Result<()> {
        self.canceller.check()
    }
}

/// For each table, the columns of an index and a range of it.
#[derive(Default)]
pub(super) struct Reads(Mutex<HashMap<TableId, Ranges>>);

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
        let mut tables = self.0.lock();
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
        self.0.lock().values().all(|ranges| ranges.len() <= super::BRIEF_COMMIT && ranges.iter().all(is_lookup))
    }

    /// Whether every range holds the same versions of the same rows in both roots.
    pub fn hold(&self, then: &Root, now: &Root) -> bool {
        self.0.lock().iter().all(|(id, ranges)| match (then.tables.get(id), now.tables.get(id)) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(then), Some(now)) if then.has_same_rows(now) => true,
            (Some(then), Some(now)) => {
                ranges.len() < MOST_RANGES && ranges.iter().all(|range| is_unchanged(then, now, range))
            }
        })
    }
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
