//! Live queries.
//!
//! A subscription is a [`Template`](template::Template), which many share, and a row of constants. A [`Feed`] hands
//! both to the [`Hub`], one thread that gives commits and bindings to the dataflow and puts the changes that
//! come back in each feed's [`Inbox`](inbox::Inbox).

mod accounts;
mod audience;
mod bindings;
mod catching;
mod conflate;
mod feed;
mod history;
mod hub;
mod inbox;
mod indexes;
mod inventory;
mod operators;
mod queue;
mod refresh;
mod rows;
mod snapshots;
mod template;
mod views;

use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

pub use feed::{Event, Feed, SubscribeOptions, SubscriptionId};
use parking_lot::Mutex;
pub(crate) use rows::ChangeRows;
pub(crate) use template::{analyze_subscribe, explain_subscribe};
use tidewatch_cluster::{Crew, Roll};
use tidewatch_plan::CLOCK;
use tidewatch_types::{Error, Result, Row, SqlState, Value};
use tokio::sync::oneshot;
pub(crate) use views::root_with_views;

use self::accounts::Accounts;
use self::hub::Hub;
use self::queue::{Command, Queue};
use self::refresh::Refreshers;
use self::template::Templates;
use crate::Options;
use crate::committer::Committer;
use crate::root::{Commit, Root};
use crate::streams::{Alarm, Sweep};

/// A running clock could keep something due for ever.
const MOST_MOVES: usize = 8;

pub(crate) struct Live {
    queue: Arc<Queue>,
    templates: Templates,
    accounts: Accounts,
    refreshers: Refreshers,
    pub roll: Arc<Roll>,
    hub: Mutex<Option<JoinHandle<()>>>,
}

impl Live {
    pub fn start(root: Arc<Root>, alarm: Arc<Alarm>, options: &Options) -> Result<Self> {
        let queue = Arc::new(Queue::new(root.clone()));
        let roll = Arc::new(Roll::of(options.peers.as_ref()));
        let (started, outcome) = mpsc::channel();
        let (shared, told, listed, options) = (queue.clone(), queue.clone(), roll.clone(), options.clone());
        let hub = thread::Builder::new().name("hub".into()).spawn(move || {
            match Crew::start(options.workers, options.peers, listed, move || _ = told.push(Command::Regroup)) {
                Ok(crew) => {
                    _ = started.send(Ok(()));
                    Hub::new(crew, root, shared, alarm, options.backlog_bytes).run();
                }
                Err(error) => _ = started.send(Err(error)),
            }
        });
        let failed = |cause| Error::new(SqlState::INSUFFICIENT_RESOURCES, format!("could not start a thread: {cause}"));
        let hub = hub.map_err(failed)?;
        outcome.recv().map_err(|_| closed())??;
        Ok(Self {
            queue,
            templates: Templates::default(),
            accounts: Accounts::default(),
            refreshers: Refreshers::default(),
            roll,
            hub: Mutex::new(Some(hub)),
        })
    }

    /// Takes commits that are on disk, in order, and the root after the last of them.
    pub fn committed(&self, root: Arc<Root>, commits: Vec<Commit>) {
        self.queue.push_commits(root, commits);
    }

    /// Has the templates weighed, and the largest ended if the server has chosen it.
    pub fn weigh(&self) {
        _ = self.queue.push(Command::Weigh);
    }

    /// Ends all subscriptions.
    pub fn close(&self) {
        self.queue.close();
        self.hub.lock().take().into_iter().for_each(|hub| _ = hub.join());
    }

    /// The rows of `tidewatch.processes`.
    fn processes(&self) -> Vec<Row> {
        let row = |address: String, absence: Option<String>, sent: u64| {
            let (joined, error) = (Value::Bool(absence.is_none()), absence.map_or(Value::Null, Value::from));
            Row::from_iter([address.into(), joined, error, Value::Int(sent as i64)])
        };
        let workers = self.roll.workers().map(|it| row(it.address, it.absence, it.bytes_sent));
        workers.chain([row("server".into(), None, self.roll.bytes_sent())]).collect()
    }

    async fn ask<T>(&self, command: impl FnOnce(oneshot::Sender<T>) -> Command) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.queue.push(command(reply))?;
        answer.await.map_err(|_| closed())
    }
}

/// Returns once every commit so far, and the time that has passed, have reached their subscribers' inboxes.
pub(crate) async fn flush(committer: &Committer) -> Result<()> {
    let live = committer.live();
    if live.refreshers.is_wanted(CLOCK) || committer.follows_clock().await? {
        committer.tick().await?;
    }
    // A watermark that moves may make another due, as a stream's does that of one derived from it.
    for _ in 0..MOST_MOVES {
        live.ask(Command::Flush).await?;
        if !committer.move_watermarks(Sweep::None).await?.0 {
            break;
        }
    }
    committer.flush_outbox().await?;
    live.ask(Command::Flush).await
}

fn closed() -> Error {
    Error::new(SqlState::ADMIN_SHUTDOWN, "the database is closed")
}
