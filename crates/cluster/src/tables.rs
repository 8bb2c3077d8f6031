//! The server's tables, as a worker process reads them.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tidewatch_dataflow::{Columns, Report, Retained, Tables, Visitor};
use tidewatch_types::key::KeyRange;
use tidewatch_types::{Batch, Key, Result, Row, SqlState, TableId, Type};

use crate::bond::Bond;
use crate::link::Link;
use crate::protocol::{Page, Question, Reply, Stretch, Version};

/// Ranges that are fetched together share this many entries, each within the bounds below.
const PREFETCHED_ENTRIES: usize = 32 << 10;
const LEAST_PAGE: usize = 16;
/// A scan may stop at any entry, so its pages start at this size and grow.
const FIRST_PAGE: usize = 512;
const LARGEST_PAGE: usize = 8192;

/// The link to the server. A process's workers take turns to ask on it.
pub(crate) struct Line {
    link: Mutex<Link>,
    bond: Arc<Bond>,
    closed: Mutex<Vec<u64>>,
}

impl Line {
    pub fn new(link: Link, bond: Arc<Bond>) -> Arc<Self> {
        Arc::new(Self { link: Mutex::new(link), bond, closed: Mutex::default() })
    }

    pub fn tables(self: &Arc<Self>, version: Version) -> Arc<dyn Tables> {
        Arc::new(Remote { line: self.clone(), version, fetched: None })
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<T> {
        self.link.lock().receive()
    }

    /// Ends a step.
    pub fn report(&self, report: Report, bytes_sent: u64) -> io::Result<()> {
        let closed = std::mem::take(&mut *self.closed.lock());
        self.link.lock().send(&Reply::Done { report: Box::new(report), closed, bytes_sent })
    }

    /// An operator has no way to fail for want of a table, and must not go on with a part of one. So if there is no
    /// answer it is unwound, as far as the guard that every operator runs within, and the step is never reported.
    fn ask<T: DeserializeOwned>(&self, question: Question) -> T {
        let mut link = self.link.lock();
        link.send(&Reply::Ask(question)).and_then(|()| link.receive()).unwrap_or_else(|cause| {
            self.bond.cut(format_args!("the server: {cause}"));
            std::panic::resume_unwind(Box::new(cause))
        })
    }
}

struct Remote {
    line: Arc<Line>,
    version: Version,
    fetched: Option<Fetched>,
}

/// The first pages of some ranges of one index.
struct Fetched {
    table: TableId,
    index: Vec<usize>,
    pages: HashMap<KeyRange, Page>,
}

impl Remote {
    fn pages(&self, table: TableId, index: &[usize], ranges: Vec<KeyRange>, most: usize) -> Option<Vec<Page>> {
        self.line.ask(Question::Scan { version: self.version, table, index: index.into(), ranges, most })
    }
}

impl Tables for Remote {
    fn scan(&self, table: TableId, index: &[usize], range: &KeyRange, visit: Visitor<'_>) -> bool {
        let mut read =
            |page: &Page| page.entries.iter().all(|(key, row)| visit(key, row)).then(|| page.next.clone())?;
        let fetched = self.fetched.as_ref().filter(|it| it.table == table && it.index == index);
        let mut next = fetched.and_then(|it| it.pages.get(range)).map_or_else(|| Some(range.start.clone()), &mut read);
        let mut most = FIRST_PAGE;
        while let Some(start) = next {
            let rest = vec![KeyRange { start, end: range.end.clone() }];
            let Some(pages) = self.pages(table, index, rest, most) else { return false };
            (next, most) = (pages.first().and_then(&mut read), LARGEST_PAGE.min(most * 2));
        }
        true
    }

    fn columns(&self, _: TableId, _: Vec<(usize, Type)>, _: bool) -> Option<Columns> {
        None
    }

    fn retained(&self, stream: TableId, columns: &[usize], times: RangeInclusive<i64>) -> Retained {
        let stretch = self.line.ask(Question::Open { version: self.version, stream, columns: columns.into(), times });
        Box::new(Cursor { line: self.line.clone(), stretch })
    }

    fn entry_key(&self, table: TableId, index: &[usize], row: &Row) -> Key {
        self.entry_keys(table, index, vec![row.clone()]).remove(0)
    }

    fn entry_keys(&self, table: TableId, index: &[usize], rows: Vec<Row>) -> Vec<Key> {
        if rows.is_empty() {
            return Vec::new();
        }
        self.line.ask(Question::EntryKeys { version: self.version, table, index: index.into(), rows })
    }

    /// A template that takes long asks the step's own tables. That the server is short of memory is nothing to it.
    fn check_cancelled(&self) -> Result<()> {
        let verdict: Result<()> = if self.version == 0 { self.line.ask(Question::Cancelled) } else { Ok(()) };
        verdict.or_else(|error| if error.code == SqlState::OUT_OF_MEMORY { Ok(()) } else { Err(error) })
    }

    fn prefetch(
        &self,
        table: TableId,
        index: &[usize],
        ranges: &mut dyn Iterator<Item = KeyRange>,
    ) -> Option<Arc<dyn Tables>> {
        let ranges = Vec::from_iter(HashSet::from_iter(ranges));
        let most = PREFETCHED_ENTRIES.checked_div(ranges.len())?.clamp(LEAST_PAGE, FIRST_PAGE);
        let pages = self.pages(table, index, ranges.clone(), most)?;
        let fetched = Fetched { table, index: index.into(), pages: ranges.into_iter().zip(pages).collect() };
        Some(Arc::new(Self { line: self.line.clone(), version: self.version, fetched: Some(fetched) }))
    }
}

/// A stream's rows as of the step that opened it, which later steps may go on reading.
struct Cursor {
    line: Arc<Line>,
    stretch: Stretch,
}

impl Iterator for Cursor {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        if self.stretch.batch.is_none() {
            self.stretch = self.line.ask(Question::Next(self.stretch.cursor?));
        }
        self.stretch.batch.take()
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        self.line.closed.lock().extend(self.stretch.cursor);
    }
}
