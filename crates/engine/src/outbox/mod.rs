//! The outbox: where notifications become messages, and wait to be sent. The engine sends nothing itself.
//!
//! One task, the *clerk*, reads each notification's stream from a stored position, and keeps a row of
//! `tidewatch.deliveries` for each message. It works on a snapshot and takes the committer's lock only to commit, so
//! writers pay nothing for it.
//!
//! Whoever sends holds the database's [`Outbox`], [takes](Outbox::take) the messages that are due, and
//! [reports](Message::report) on each. Taking is not recorded, so after a restart a message that was taken and not
//! reported is due again, under the same id.

mod address_book;
mod clerk;
mod delivery;
mod ledger;
mod post;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tidewatch_sql::catalog::DELIVERIES;
pub use tidewatch_sql::catalog::{
    Channel, Digest, Formatter, Notification, Rate, STANDARD_COLUMNS, Secret, Smtp, Template, Throttle, Tls, Transport,
    Variant, Webhook,
};
use tidewatch_store::{Append, Table};
use tidewatch_types::time::SECOND;
use tidewatch_types::{Result, Row, TableId};
use tokio::sync::{Notify, oneshot, watch};

pub(crate) use self::ledger::{describe_changes, held_from};
use self::post::Queue;
pub use self::post::{Limits, Message, NotificationType, Outbox, Outcome, Watch};
use crate::clock::Clock;
use crate::root::{Commit, Root};

/// What the committer, the clerk and the sender share.
#[derive(Default)]
pub(crate) struct Office {
    tray: Mutex<Tray>,
    queue: Mutex<Queue>,
    /// Tells the clerk that it may have work.
    work: Notify,
    /// Cuts short its rest between commits.
    hurry: Notify,
    /// Tells the sender to look again.
    news: watch::Sender<()>,
    /// The notifications that have all the pending messages that they may, and more rows to make them of.
    held: Mutex<Vec<TableId>>,
    has_sender: AtomicBool,
    is_closed: AtomicBool,
}

/// What is waiting for the clerk.
#[derive(Default)]
struct Tray {
    reports: Vec<(i64, Report)>,
    /// Each waits until the notifications of all commits up to this one are messages.
    flushes: Vec<(u64, oneshot::Sender<Result<()>>)>,
}

/// What the sender's side has learned of a message.
enum Report {
    /// With the time from which a wait for the next attempt counts.
    Tried(Outcome, i64),
    /// It cannot go as it is addressed.
    Misaddressed,
}

impl Office {
    /// Takes note of commits that have just been published, the last of which left `root`.
    pub fn published<'a>(&self, root: &Root, commits: impl Iterator<Item = &'a Commit>, is_redefined: bool) {
        let notifies = |(id, append): &(TableId, Append)| {
            !append.batches.is_empty() && root.catalog.get(*id).is_some_and(|it| it.as_notification().is_some())
        };
        let (mut has_news, mut has_work) = (is_redefined, false);
        for commit in commits {
            has_news |= commit.changes.iter().any(|(id, _)| *id == DELIVERIES);
            has_work = has_work || commit.appends.iter().any(notifies);
        }
        if has_news {
            self.news.send_replace(());
        }
        if has_news || has_work {
            self.work.notify_one();
        }
    }

    /// Ends the clerk's task, and with it any wait for the clerk.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        self.tray.lock().flushes.clear();
        self.work.notify_one();
    }

    /// The names of the notifications whose rows wait for room among the pending messages.
    pub fn held_up(&self, root: &Root) -> Vec<String> {
        self.held.lock().iter().filter_map(|&id| Some(root.catalog.get(id)?.full_name())).collect()
    }

    fn note_held(&self, held: Vec<TableId>, root: &Root) {
        let before = std::mem::replace(&mut *self.held.lock(), held.clone());
        for new in held.iter().filter(|id| !before.contains(id)).filter_map(|&id| root.catalog.get(id)) {
            tracing::warn!(notification = new.full_name(), "too many messages are pending, so later ones wait");
        }
    }

    fn report(&self, message: i64, report: Report) {
        self.tray.lock().reports.push((message, report));
        self.work.notify_one();
    }
}

/// Waits for `event`, but no longer than `time`.
async fn wait(event: impl Future, time: Option<Duration>) {
    match time {
        Some(time) => drop(tokio::time::timeout(time, event).await),
        None => drop(event.await),
    }
}

/// How long to sleep for the clock to reach a time, if it will by itself. The system's clock may be set forward meanwhile.
fn time_until(clock: &Clock, time: Option<i64>) -> Option<Duration> {
    let left = time?.saturating_sub(clock.now());
    (left <= 0 || !clock.is_stopped()).then(|| Duration::from_micros(left.clamp(0, 60 * SECOND) as u64))
}

/// Each row of `tidewatch.deliveries` that differs from what was `seen`, as it was and as it is.
fn catch_up(seen: &mut Option<Arc<Table>>, root: &Root, mut visit: impl FnMut(Option<&Row>, Option<&Row>)) {
    let table = &root.tables[&DELIVERIES];
    match seen.replace(table.clone()) {
        Some(old) if old.has_same_rows(table) => {}
        Some(old) => old.changed_keys(table).for_each(|key| visit(old.get(key), table.get(key))),
        None => table.rows().for_each(|row| visit(None, Some(row))),
    }
}
