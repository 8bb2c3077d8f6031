//! Keeps the server within its memory.
//!
//! Queries and templates count what they hold, and each has a limit of its own. The whole is judged by the process's resident
//! memory, which a [thread](mod@watch) samples. As that nears the server's limit, three things happen in turn:
//!
//! | the server is | from | and |
//! |---|---|---|
//! | *pressed* | 80% | caches give way, and templates are measured |
//! | *short* | 90% | the largest query or template is ended, unless all are little |
//! | *full* | 100% | whatever would add to it is refused |

mod limits;
mod query;
mod watch;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};

pub use limits::MemoryLimits;
use parking_lot::Mutex;
pub(crate) use query::QueryBudget;
use tidewatch_dataflow::Limits;
use tidewatch_sql::catalog::SYSTEM;
use tidewatch_store::RowChange;
use tidewatch_types::budget::size_text;
use tidewatch_types::{Error, Result, Row, SqlState, TableId};
pub(crate) use watch::watch;

use crate::columns::ColumnCache;
use crate::root::Root;

/// A full server lets a commit lengthen rows by this many bytes, as counting does. A row of its own counts for more.
const SLIGHT_GROWTH: isize = 1 << 10;

#[derive(Default)]
pub(crate) struct Memory {
    /// There are none while the database opens, for what was accepted once must load again.
    limits: OnceLock<MemoryLimits>,
    /// The process's resident bytes, a moment ago.
    used: AtomicUsize,
    /// What queries hold now, and what else the process had then.
    held_by_queries: AtomicUsize,
    rest: AtomicUsize,
    queries: Mutex<Vec<Weak<Holder>>>,
    /// Stands for the largest template.
    pub live: Holder,
    pub columns: Arc<ColumnCache>,
}

/// Something that can be ended to free memory.
#[derive(Default)]
pub(crate) struct Holder {
    pub bytes: AtomicUsize,
    pub is_doomed: AtomicBool,
}

impl Memory {
    pub fn enforce(&self, limits: MemoryLimits) {
        self.limits.get_or_init(|| limits);
    }

    pub fn limits(&self) -> &MemoryLimits {
        self.limits.get().unwrap_or(&MemoryLimits::NONE)
    }

    pub fn template_limits(&self) -> Limits {
        let &MemoryLimits { template, step_time, .. } = self.limits();
        Limits { state: template, rows: template, little: self.little(), time: step_time }
    }

    /// What holds less than this is never blamed for the state of the server.
    pub fn little(&self) -> usize {
        self.limits().server / 16
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    fn note_used(&self, used: usize) {
        self.used.store(used, Relaxed);
        self.rest.store(used.saturating_sub(self.held_by_queries()), Relaxed);
    }

    /// Whether queries hold more than there is room for. Several can grow faster than the process is sampled.
    fn is_overdrawn(&self) -> bool {
        self.is_full() || self.rest.load(Relaxed) + self.held_by_queries() > self.limits().server
    }

    fn tenths(&self, tenths: usize) -> usize {
        self.limits().server / 10 * tenths
    }

    pub fn is_pressed(&self) -> bool {
        self.used() >= self.tenths(8)
    }

    fn is_short(&self) -> bool {
        self.used() >= self.tenths(9)
    }

    pub fn is_full(&self) -> bool {
        self.used() >= self.limits().server
    }

    /// Asked before anything is added that stays.
    #[inline]
    pub fn check_room(&self) -> Result<()> {
        if self.is_full() { Err(self.exhausted("the server is full")) } else { Ok(()) }
    }

    /// Refuses a commit that adds to users' tables or streams, if the server is full.
    pub fn check_commit(&self, root: &Root, changes: &[(TableId, Vec<RowChange>)]) -> Result<()> {
        let Err(refusal) = self.check_room() else { return Ok(()) };
        let is_users = |id: TableId| root.catalog.get(id).is_some_and(|relation| relation.schema != SYSTEM);
        let rows = changes.iter().filter(|(table, _)| is_users(*table)).flat_map(|(_, changes)| changes);
        let size = |row: &Option<Row>| row.as_ref().map_or(0, |row| 2 * SLIGHT_GROWTH + row.len() as isize);
        let growth: isize = rows.map(|RowChange { old, new }| size(new) - size(old)).sum();
        if growth > SLIGHT_GROWTH || root.pending.keys().any(|&stream| is_users(stream)) {
            Err(refusal)
        } else {
            Ok(())
        }
    }

    /// For a query or a template that is ended to make room.
    pub fn eviction(&self) -> Error {
        self.exhausted("the server is nearly full, and the query is among its largest")
    }

    fn exhausted(&self, cause: &str) -> Error {
        let (used, limit) = (size_text(self.used()), size_text(self.limits().server));
        Error::new(SqlState::OUT_OF_MEMORY, format!("out of memory: {cause}"))
            .with_detail(format!("It uses {used}, and may use {limit}."))
            .with_hint(
                "Delete rows, drop relations or end subscriptions, or start the server with a larger --max-memory.",
            )
    }

    fn register(&self) -> Arc<Holder> {
        let (holder, mut queries) = (Arc::default(), self.queries.lock());
        if queries.len() == queries.capacity() {
            queries.retain(|query| query.strong_count() > 0);
            // Otherwise each new one could cost a sweep.
            let running = queries.len();
            queries.reserve(running);
        }
        queries.push(Arc::downgrade(&holder));
        holder
    }

    pub fn held_by_queries(&self) -> usize {
        self.held_by_queries.load(Relaxed)
    }

    /// Tells the largest holder to end, and says whether there was one worth ending.
    fn doom_largest(&self) -> bool {
        let queries: Vec<_> = self.queries.lock().iter().filter_map(Weak::upgrade).collect();
        let holders = queries.iter().map(Arc::as_ref).chain([&self.live]).filter(|it| !it.is_doomed.load(Relaxed));
        let largest = holders.map(|it| (it.bytes.load(Relaxed), it)).max_by_key(|(bytes, _)| *bytes);
        largest.filter(|(bytes, _)| *bytes >= self.little()).map(|(_, it)| it.is_doomed.store(true, Relaxed)).is_some()
    }
}
