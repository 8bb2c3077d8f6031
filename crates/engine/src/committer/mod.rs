//! The one place where the database changes.
//!
//! The committer is a lock around the *head*, the newest root, which may not be on disk yet. A writer takes the lock,
//! works on its own task, leaves a new head, and lets go before it waits for the sync. So writers never conflict, and
//! one sync serves all who came while the last was under way. Readers see only the *published* root, which is synced.

mod head;
mod leases;
mod lookout;
mod publisher;
pub mod stored;
mod turns;

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use tidewatch_sql::Catalog;
use tidewatch_store::{Disk, Log, SortedRows};
use tidewatch_types::{Error, Result, Row, SqlState, TableId, row};
use tokio::sync::Mutex;

pub(crate) use head::{Head, Receipt};
pub(crate) use leases::IndexLease;

use self::leases::Leases;
use self::lookout::Lookout;
use self::publisher::{Entry, Publisher};
use self::turns::Holder;
use crate::clock::Clock;
use crate::live::Live;
use crate::memory::Memory;
use crate::outbox::Office;
use crate::root::Root;
use crate::schedules::Schedules;
use crate::sinks;
use crate::sources::{Registry, Slots};
use crate::streams::Streams;
use crate::work::offload;
use crate::{Limits, Options};

pub(crate) struct Committer {
    pub clock: Clock,
    pub limits: Limits,
    pub streams: Streams,
    pub schedules: Schedules,
    pub sources: Registry,
    pub slots: Slots,
    pub memory: Arc<Memory>,
    head: Mutex<Arc<Root>>,
    /// The head as the last commit left it, once that commit has failed and the head has been taken back.
    failed_head: OnceLock<Arc<Root>>,
    holder: Holder,
    publisher: Arc<Publisher>,
    /// With no log, a commit is published at once.
    log: Option<Log<Entry>>,
    lookout: Lookout,
    leases: Leases,
    /// The next key for a row of a table that has no primary key.
    row_id: AtomicI64,
}

impl Committer {
    pub fn open(options: &Options) -> Result<Self> {
        let mut slots = Slots::default();
        let (disk, states, mut root) = match &options.data {
            Some(path) => {
                let (disk, mut stored) = Disk::open_with(path, options.journal_bytes)?;
                slots = stored::load_slots(&stored)?;
                (Some(disk), Some(std::mem::take(&mut stored.states).into_iter().collect()), stored::load(stored)?)
            }
            None => {
                // Nothing is remembered, so only the clock can keep a commit's number from being used twice.
                (None, None, Root::new(commit_from_clock(), Catalog::default(), |_| SortedRows::default())?)
            }
        };
        let clock = Clock::new(options.clock);
        let streams = Streams::open(&mut root, states, clock.now())?;
        let schedules = Schedules::open(&root);
        let memory = root.memory.clone();
        memory.enforce(options.memory);
        let root = Arc::new(root);
        let publisher =
            Arc::new(Publisher::new(root.clone(), Live::start(root.clone(), streams.alarm.clone(), options)?));
        let synced = publisher.clone();
        let log = disk.map(|disk| Log::start(disk, move |entries, outcome| synced.publish(entries, &outcome)));
        let row_id = AtomicI64::new(last_row_id(&root) + 1);
        let (head, log, sources, leases) = (Mutex::new(root), log.transpose()?, Registry::default(), Leases::default());
        let (limits, holder) = (options.limits, Holder::default());
        let committer = Self {
            clock,
            limits,
            streams,
            schedules,
            sources,
            slots,
            memory,
            head,
            failed_head: OnceLock::new(),
            holder,
            publisher,
            log,
            lookout: Lookout::default(),
            leases,
            row_id,
        };
        committer.await_sources();
        Ok(committer)
    }

    /// The newest root that is on disk. It holds every commit that has been acknowledged.
    pub fn published(&self) -> Arc<Root> {
        self.publisher.root()
    }

    pub fn live(&self) -> &Live {
        &self.publisher.live
    }

    pub fn office(&self) -> &Arc<Office> {
        &self.publisher.office
    }

    pub fn sinks(&self) -> &sinks::Registry {
        &self.publisher.sinks
    }

    /// Fails once writes have stopped.
    pub fn health(&self) -> Result<()> {
        self.publisher.stopped.get().cloned().map_or(Ok(()), Err)
    }

    pub fn is_durable(&self) -> bool {
        self.log.is_some()
    }

    /// Reserves keys for `count` rows of a table that has no primary key, and returns the first.
    pub fn reserve_row_ids(&self, count: usize) -> i64 {
        self.row_id.fetch_add(count as i64, Ordering::Relaxed)
    }

    /// Like [`lock`](Self::lock), but it [displaces](turns) nobody. It is for looking whether there is anything to do.
    pub async fn lock_patiently(&self) -> Result<Head<'_>> {
        let root = self.head.lock().await;
        self.health().map(|()| Head::new(self, root, self.log.as_ref()))
    }

    /// Whether writes have stopped for another reason than a close. Readers are then still served.
    pub fn has_failed(&self) -> bool {
        self.publisher.stopped.get().is_some_and(|cause| cause.code != SqlState::ADMIN_SHUTDOWN)
    }

    /// For one who will commit nothing, and so needs no disk.
    async fn lock_to_rearrange(&self) -> Result<Head<'_>> {
        match self.lock().await {
            Err(_) if self.has_failed() => {
                let mut root = self.head.lock().await;
                // The commits beyond it have failed.
                _ = self.failed_head.set(std::mem::replace(&mut *root, self.published()));
                Ok(Head::new(self, root, None))
            }
            head => head,
        }
    }

    /// Also gives the root that the followers agree with. That is the head's, unless the disk has failed.
    pub async fn lock_to_copy(&self) -> Result<(Head<'_>, Arc<Root>)> {
        let head = self.lock_to_rearrange().await?;
        let root = self.failed_head.get().unwrap_or(head.root()).clone();
        Ok((head, root))
    }

    /// Commits `rows` as the whole contents of a system table.
    pub async fn replace_rows(&self, id: TableId, rows: impl FnOnce(&Root) -> Vec<Row>) -> Result<()> {
        let head = self.lock().await?;
        let mut root = Root::clone(head.root());
        let changes = root.replace_rows(id, rows(head.root()))?;
        let receipt = if changes.is_empty() { head.release() } else { head.commit(root, vec![(id, changes)]) };
        receipt.synced().await
    }

    /// Returns once no value that a sequence has given could be given again after a crash.
    pub async fn sync_marks(&self) -> Result<()> {
        let counters = self.published().counters.clone();
        let Some(moves) = counters.unsynced().filter(|_| self.log.is_some()) else { return Ok(()) };
        self.lock().await?.write_marks().synced().await.map(|()| counters.note_synced(moves))
    }

    /// Lets the commits that are under way finish, and refuses later ones.
    pub async fn close(&self) {
        let root = self.head.lock().await;
        if self.publisher.stopped.set(closed()).is_ok() {
            root.counters.settle();
            drop(Head::new(self, root, self.log.as_ref()).write_marks());
        }
        offload(|| self.stop_threads());
    }

    /// Unlocks the data directory at once, though a task of its own may still hold the committer.
    pub fn stop_threads(&self) {
        self.log.iter().for_each(Log::close);
        self.live().close();
        self.office().close();
    }
}

/// The time in microseconds, which is above any commit that was numbered from 1 or from an earlier time.
pub(crate) fn commit_from_clock() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}

fn closed() -> Error {
    Error::new(SqlState::ADMIN_SHUTDOWN, "the database is closed")
}

fn last_row_id(root: &Root) -> i64 {
    let keyless = root.catalog.definitions().filter(|definition| definition.hidden_column().is_some());
    let last = keyless.filter_map(|definition| {
        let last = root.tables.get(&definition.id)?.rows().next_back()?;
        row::cell(last, definition.columns.len()).value().as_int()
    });
    last.max().unwrap_or(0)
}
