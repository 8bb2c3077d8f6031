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
mod queue;
mod refresh;
mod rows;
mod snapshots;
mod template;
mod views;

use std::sync::Arc;

pub use feed::{Event, Feed, SubscribeOptions, SubscriptionId};
use parking_lot::Mutex;
pub(crate) use rows::ChangeRows;
pub(crate) use template::explain_subscribe;
use tidewatch_dataflow::{Dataflow, Workers};
use tidewatch_plan::CLOCK;
use tidewatch_types::{Error, Result, SqlState};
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
    workers: Mutex<Option<Workers>>,
}

impl Live {
    pub fn start(root: Arc<Root>, alarm: Arc<Alarm>, options: &Options) -> Result<Self> {
        let queue = Arc::new(Queue::new(root.clone()));
        let (shared, max_lag) = (queue.clone(), options.backlog_bytes);
        let workers =
            Dataflow::start(options.workers, move |dataflow| Hub::new(dataflow, root, shared, alarm, max_lag).run())?;
        Ok(Self {
            queue,
            templates: Templates::default(),
            accounts: Accounts::default(),
            refreshers: Refreshers::default(),
            workers: Mutex::new(Some(workers)),
        })
    }

    /// Takes commits that are on disk, in order, and the root after the last of them.
    pub fn committed(&self, root: Arc<Root>, commits: Vec<Commit>) {
        self.queue.push_commits(root, commits);
    }

    /// Ends all subscriptions.
    pub fn close(&self) {
        self.queue.close();
        self.workers.lock().take().into_iter().for_each(Workers::join);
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
