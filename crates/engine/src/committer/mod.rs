//! The one place where the database changes.
//!
//! The committer is a lock around the *head*, the newest root, which may not be on disk yet. A writer takes the lock,
//! works on its own task, leaves a new head, and lets go before it waits for the sync. So writers never conflict, and
//! one sync serves all who came while the last was under way. Readers see only the *published* root, which is synced.

mod leases;
mod publisher;
pub mod stored;
mod turns;

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use tidewatch_sql::Catalog;
use tidewatch_store::{Disk, Log, RowChange};
use tidewatch_types::{Error, Result, Row, SqlState, TableId, row};
use tokio::sync::{Mutex, MutexGuard, oneshot};

pub(crate) use leases::IndexLease;

use self::leases::Leases;
use self::publisher::{Entry, Publisher};
use self::turns::Holder;
use crate::clock::Clock;
use crate::live::Live;
use crate::memory::Memory;
use crate::outbox::{self, Office};
use crate::root::{Commit, Root};
use crate::schedules::Schedules;
use crate::sinks;
use crate::sources::{Registry, Slots};
use crate::streams::{Due, Streams};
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
    leases: Leases,
    /// The next key for a row of a table that has no primary key.
    row_id: AtomicI64,
}

/// The right to commit. It must not be held while waiting on a client.
pub(crate) struct Head<'a> {
    committer: &'a Committer,
    root: MutexGuard<'a, Arc<Root>>,
    now: i64,
    /// None if there is none, or if the disk has failed and the head is held only to be rearranged.
    log: Option<&'a Log<Entry>>,
}

/// Says when a root has been synced and published.
#[derive(Default)]
#[must_use]
pub(crate) struct Receipt {
    pending: Option<Pending>,
    /// Why the commit was not made after all.
    refusal: Option<Error>,
    pub warnings: Vec<Error>,
}

struct Pending {
    outcome: oneshot::Receiver<Result<()>>,
    /// The root that was replaced. Freed on the log's thread, it would hold up the next sync.
    _replaced: Arc<Root>,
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
                (None, None, Root::new(commit_from_clock(), Catalog::default(), |_| Vec::new())?)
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
        self.health().map(|()| Head { committer: self, root, now: self.clock.now(), log: self.log.as_ref() })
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
                Ok(Head { committer: self, root, now: self.clock.now(), log: None })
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
            drop(Head { committer: self, root, now: self.clock.now(), log: self.log.as_ref() }.write_marks());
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

impl Head<'_> {
    pub fn root(&self) -> &Arc<Root> {
        &self.root
    }

    /// The time of the commit that it may make.
    pub fn now(&self) -> i64 {
        self.now
    }

    /// Makes `root`, which is the head with `changes` made to it, the next commit, with all that follows from those.
    pub fn commit(self, root: Root, changes: Vec<(TableId, Vec<RowChange>)>) -> Receipt {
        self.commit_due(root, changes, Due::new())
    }

    /// Likewise, and runs scheduled rules within it.
    pub fn commit_due(self, mut root: Root, mut changes: Vec<(TableId, Vec<RowChange>)>, due: Due) -> Receipt {
        if let Err(refusal) = root.memory.check_commit(&root, &changes) {
            return Receipt { refusal: Some(refusal), ..self.release() };
        }
        root.commit = self.root.commit + 1;
        let catalog_before = (!root.has_same_catalog(&self.root)).then(|| self.root.catalog.clone());
        catalog_before.iter().for_each(|before| self.committer.follow_sources(before, &mut root, &mut changes));
        catalog_before.iter().for_each(|before| outbox::describe_changes(before, &mut root, &mut changes));
        catalog_before.iter().for_each(|before| sinks::forget_dropped(before, &mut root, &mut changes));
        let (appends, states, roots) = Default::default();
        let mut commit = Commit { number: root.commit, time: self.now, changes, appends, states, roots };
        let warnings = match self.committer.streams.complete(self.committer, &self.root, &mut root, &mut commit, due) {
            Ok(warnings) => warnings,
            Err(refusal) => return Receipt { refusal: Some(refusal), ..self.release() },
        };
        root.mutes_rules = false;
        if self.committer.schedules.follow(&self.root, &mut root, &mut commit) {
            self.committer.streams.alarm.look_again();
        }
        if let Some(before) = &catalog_before {
            self.committer.slots.follow(before, &root.catalog);
            self.committer.announce_sources(before, &root.catalog);
            self.committer.remove_unused_indexes(&mut root);
        }
        let root = Arc::new(root);
        commit.roots = (!commit.appends.is_empty()).then(|| [self.root.clone(), root.clone()]);
        let slots = self.committer.slots.take_unwritten();
        Receipt { warnings, ..self.append(Entry { root, commit: Some(commit), catalog_before, slots, synced: None }) }
    }

    /// Lets go without a commit. What was learned from the head must still be kept back until the receipt is good.
    pub fn release(self) -> Receipt {
        let root = self.root.clone();
        if Arc::ptr_eq(&root, &self.committer.published()) { Receipt::default() } else { self.rearrange(root) }
    }

    /// Commits nothing but the sequences' marks, if any has moved.
    fn write_marks(self) -> Receipt {
        if self.log.is_none() || self.root.counters.unsynced().is_none() {
            return self.release();
        }
        let root = Root::clone(&self.root);
        self.commit(root, Vec::new())
    }

    /// Puts in the head's place a root that has the same rows.
    fn rearrange(self, root: Arc<Root>) -> Receipt {
        self.append(Entry { root, commit: None, catalog_before: None, slots: None, synced: None })
    }

    fn append(mut self, entry: Entry) -> Receipt {
        let replaced = std::mem::replace(&mut *self.root, entry.root.clone());
        let Some(log) = self.log else {
            self.committer.publisher.publish(vec![entry], &Ok(()));
            return Receipt::default();
        };
        let (synced, outcome) = oneshot::channel();
        log.append(Entry { synced: Some(synced), ..entry });
        Receipt { pending: Some(Pending { outcome, _replaced: replaced }), ..Receipt::default() }
    }
}

impl Receipt {
    pub fn is_refused(&self) -> bool {
        self.refusal.is_some()
    }

    pub async fn synced(self) -> Result<()> {
        if let Some(mut pending) = self.pending {
            (&mut pending.outcome).await.unwrap_or_else(|_| Err(closed()))?;
        }
        self.refusal.map_or(Ok(()), Err)
    }
}
