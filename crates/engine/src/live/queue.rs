//! What the rest of the engine tells the hub, in order.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use parking_lot::{Condvar, Mutex, MutexGuard, RwLock};
use tidewatch_dataflow::TemplateId;
use tidewatch_sql::Permit;
use tidewatch_types::{Result, Row, TableId};
use tokio::sync::oneshot;

use super::accounts::Account;
use super::inbox::Inbox;
use super::operators::Measured;
use super::template::Template;
use super::{SubscriptionId, closed};
use crate::root::{Commit, Root};
use crate::streams::Replay;
use crate::work::offload;

/// Writers wait once the hub is this many commits behind. No reader can cause that, only more work than it can do.
const MOST_COMMITS: usize = 8192;
/// Or this many of streams' rows, which nothing else need keep in memory.
const MOST_ROWS: usize = 512 << 10;
/// While the hub builds its state again, it may fall this many times as far behind.
const GRACE: usize = 16;
/// After a wait shorter than this, the hub stays awake as long for the next, for to sleep and be woken takes half of that.
const BRIEF_WAIT: Duration = Duration::from_micros(40);

pub(super) enum Command {
    Subscribe(Request),
    Unsubscribe(Arc<Inbox>, SubscriptionId),
    /// A feed is gone, with all its subscriptions.
    Leave(Arc<Inbox>),
    Flush(oneshot::Sender<()>),
    /// Answers whether a binding is running, and has all the changes that a subscription would need to start so.
    Knows(TemplateId, Row, Start, Option<Arc<Permit>>, oneshot::Sender<bool>),
    /// Keeps these materialized views from now on, and answers with a root that has them.
    Views(Vec<(TableId, Arc<Template>)>, RootReply),
    /// Answers with the rows of `tidewatch.templates`.
    Describe(oneshot::Sender<Vec<Row>>),
    /// A worker process may have come or gone.
    Regroup,
    Measure(oneshot::Sender<Measured>),
    /// Memory is running out, so the server must know which template is the largest.
    Weigh,
}

pub(super) type RootReply = oneshot::Sender<Result<Arc<Root>>>;

pub(super) struct Request {
    pub inbox: Arc<Inbox>,
    pub subscription: SubscriptionId,
    pub template: Arc<Template>,
    pub constants: Row,
    pub start: Start,
    pub permit: Option<Arc<Permit>>,
    pub account: Option<Arc<Account>>,
    /// Its way through its streams' history, as far as the feed has taken it.
    pub replay: Option<Box<Replay>>,
    /// Tells the feed, by being dropped, that a request which has caught up has started.
    pub _handed: Option<Arc<()>>,
}

impl Request {
    /// Fails unless its user may still have it as of this root.
    pub fn check_rights(&self, root: &Root) -> Result<()> {
        self.permit.as_ref().map_or(Ok(()), |permit| permit.check(&root.catalog))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Snapshot,
    Now,
    After {
        commit: u64,
        or_snapshot: bool,
    },
    /// The feed has begun it, and has given every commit that its replay has been through.
    CaughtUp,
}

/// Commits that were synced together, and the root after them.
pub(super) struct Group {
    pub root: Arc<Root>,
    pub commits: Vec<Commit>,
}

pub(super) struct Queue {
    waiting: Mutex<Waiting>,
    /// No later than the root that the hub will have when it gets to a command that is pushed now.
    latest: Mutex<Arc<Root>>,
    arrived: Condvar,
    taken: Condvar,
    /// Every commit up to this one has reached the inboxes.
    delivered: AtomicU64,
    /// The hub's latest root, with the materialized views that are ready to read.
    pub with_views: RwLock<Option<Arc<Root>>>,
    /// Those of them that read the clock.
    pub timed_views: RwLock<Vec<TableId>>,
}

#[derive(Default)]
struct Waiting {
    groups: Vec<Group>,
    commits: usize,
    rows: usize,
    commands: Vec<Command>,
    /// While nothing is live, commits need not wake the hub, and only the last root is kept for it.
    asleep: bool,
    was_brief: bool,
    recovering: bool,
    closed: bool,
}

impl Waiting {
    fn is_empty(&self) -> bool {
        self.groups.is_empty() && self.commands.is_empty()
    }

    fn is_full(&self) -> bool {
        let grace = if self.recovering { GRACE } else { 1 };
        self.commits >= grace * MOST_COMMITS || self.rows >= grace * MOST_ROWS
    }
}

impl Queue {
    pub fn new(root: Arc<Root>) -> Self {
        let (waiting, arrived, taken, with_views, timed_views) = Default::default();
        Self {
            waiting,
            arrived,
            taken,
            delivered: root.commit.into(),
            latest: Mutex::new(root),
            with_views,
            timed_views,
        }
    }

    /// It has every commit that has been acknowledged.
    pub fn latest(&self) -> Arc<Root> {
        self.latest.lock().clone()
    }

    pub fn push(&self, command: Command) -> Result<()> {
        let mut waiting = self.waiting.lock();
        if waiting.closed {
            return Err(closed());
        }
        waiting.commands.push(command);
        waiting.asleep = false;
        drop(waiting);
        self.arrived.notify_one();
        Ok(())
    }

    pub fn push_commits(&self, root: Arc<Root>, commits: Vec<Commit>) {
        let mut waiting = self.waiting.lock();
        if waiting.asleep || waiting.closed {
            self.set_delivered(root.commit);
            *self.latest.lock() = root.clone();
            let _older = waiting.groups.pop();
            waiting.groups.push(Group { root, commits: Vec::new() });
            return drop(waiting);
        }
        if waiting.is_full() {
            offload(|| self.taken.wait_while(&mut waiting, |waiting| waiting.is_full() && !waiting.closed));
        }
        let batches = commits.iter().flat_map(|commit| &commit.appends).flat_map(|(_, append)| &append.batches);
        waiting.rows += batches.map(|batch| batch.rows).sum::<usize>();
        waiting.commits += commits.len();
        *self.latest.lock() = root.clone();
        waiting.groups.push(Group { root, commits });
        drop(waiting);
        self.arrived.notify_one();
    }

    /// Takes all that is waiting. If nothing is, waits until `deadline`, or with none puts the queue to sleep.
    /// None once the queue is closed.
    pub fn take(&self, deadline: Option<Instant>) -> Option<(Vec<Group>, Vec<Command>)> {
        let mut waiting = self.waiting.lock();
        match deadline {
            _ if !waiting.is_empty() => {}
            Some(deadline) => {
                let began = Instant::now();
                while waiting.is_empty() && waiting.was_brief && Instant::now() < deadline.min(began + BRIEF_WAIT) {
                    MutexGuard::unlocked(&mut waiting, thread::yield_now);
                }
                self.arrived.wait_while_until(&mut waiting, |waiting| waiting.is_empty() && !waiting.closed, deadline);
                waiting.was_brief = !waiting.is_empty() && began.elapsed() < BRIEF_WAIT;
            }
            None => {
                waiting.asleep = true;
                self.arrived.wait_while(&mut waiting, |waiting| waiting.asleep && !waiting.closed);
            }
        }
        (waiting.commits, waiting.rows, waiting.recovering) = (0, 0, false);
        self.taken.notify_all();
        (!waiting.closed).then(|| (std::mem::take(&mut waiting.groups), std::mem::take(&mut waiting.commands)))
    }

    /// Lets writers run further ahead, until the hub next takes what is waiting.
    pub fn begin_recovery(&self) {
        self.waiting.lock().recovering = true;
        self.taken.notify_all();
    }

    pub fn is_closed(&self) -> bool {
        self.waiting.lock().closed
    }

    /// Refuses further commands, and ends the subscriptions that were still to start.
    pub fn close(&self) {
        let mut waiting = self.waiting.lock();
        waiting.closed = true;
        let commands = std::mem::take(&mut waiting.commands);
        drop(waiting);
        self.arrived.notify_all();
        self.taken.notify_all();
        for command in commands {
            if let Command::Subscribe(request) = command {
                request.inbox.end(request.subscription, closed());
            }
        }
    }

    /// Tells whether a subscription has been given up by a command that the hub has yet to take.
    pub fn departures(&self) -> impl Fn(&Arc<Inbox>, SubscriptionId) -> bool + use<> {
        let departure = |command: &Command| match command {
            Command::Unsubscribe(inbox, id) => Some((Arc::as_ptr(inbox), Some(*id))),
            Command::Leave(inbox) => Some((Arc::as_ptr(inbox), None)),
            _ => None,
        };
        let departures: HashSet<_> = self.waiting.lock().commands.iter().filter_map(departure).collect();
        move |inbox, id| [Some(id), None].iter().any(|&id| departures.contains(&(Arc::as_ptr(inbox), id)))
    }

    pub fn delivered(&self) -> u64 {
        self.delivered.load(Ordering::Acquire)
    }

    pub fn set_delivered(&self, commit: u64) {
        self.delivered.store(commit, Ordering::Release);
    }
}
