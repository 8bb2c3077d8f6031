//! The task that writes the outbox's tables, a bounded *step* to a commit.

mod books;
mod draft;
mod expand;
mod reader;
mod settle;
mod throttles;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use sha2::{Digest, Sha256};
use tidewatch_sql::catalog::{DELIVERIES, NOTIFICATIONS, THROTTLES};
use tidewatch_types::time::SECOND;
use tidewatch_types::{Error, Result, SqlState, TableId, Value};
use tokio::sync::oneshot;

use self::books::Books;
use self::draft::Draft;
use self::reader::{Reach, Reader};
use super::{Office, Report, Tray, ledger, time_until, wait};
use crate::committer::Committer;
use crate::root::Root;
use crate::system_tables::key;
use crate::transaction::Transaction;
use crate::work::perform;

/// About how many rows a step reads of each notification, and how many it takes from each kind of timer.
const STEP_ROWS: usize = 16 << 10;
/// The pause after a step that left nothing to do. It keeps the clerk's syncs few among those of writers.
const REST: Duration = Duration::from_millis(10);
const REST_AFTER_ERROR: Duration = Duration::from_secs(1);
const SHORT_KEY_BYTES: usize = 256;

#[derive(Default)]
struct Clerk {
    books: Books,
    /// For the notifications that the last step left rows of.
    readers: BTreeMap<TableId, Reader>,
}

/// What a step leaves.
struct Left {
    /// Nothing is left to do for this commit or any before it.
    done: u64,
    /// When there is next work, if nothing happens meanwhile.
    next: Option<i64>,
}

impl Committer {
    /// Starts the task, which ends with the committer.
    pub fn start_clerk(self: &Arc<Self>) {
        tokio::spawn(Clerk::default().run(Arc::downgrade(self), self.office().clone()));
    }

    /// Returns once `tidewatch.deliveries` shows all that follows from earlier commits and reports, and from the time.
    pub async fn flush_outbox(&self) -> Result<()> {
        let (office, root, (done, outcome)) = (self.office(), self.published(), oneshot::channel());
        office.news.send_replace(());
        if is_unused(&root) {
            return Ok(());
        }
        let closed = || Error::new(SqlState::ADMIN_SHUTDOWN, "the database is closed");
        office.tray.lock().flushes.push((root.commit, done));
        if office.is_closed.load(Ordering::SeqCst) {
            return Err(closed());
        }
        office.work.notify_one();
        office.hurry.notify_one();
        outcome.await.unwrap_or_else(|_| Err(closed()))
    }
}

fn is_unused(root: &Root) -> bool {
    [NOTIFICATIONS, DELIVERIES, THROTTLES].iter().all(|id| root.tables[id].is_empty())
}

/// Bytes that tell some values from any others, however long they are.
fn short_key<'a>(values: impl Iterator<Item = Value<'a>>) -> Vec<u8> {
    let whole = key(values);
    if whole.len() > SHORT_KEY_BYTES { Sha256::digest(&*whole).to_vec() } else { whole.to_vec() }
}

impl Clerk {
    async fn run(mut self, committer: Weak<Committer>, office: Arc<Office>) {
        // What no step has dealt with yet.
        let mut tray = Tray::default();
        while let Some(committer) = committer.upgrade().filter(|_| !office.is_closed.load(Ordering::SeqCst)) {
            let Tray { reports, flushes } = std::mem::take(&mut *office.tray.lock());
            tray.reports.extend(reports);
            tray.flushes.extend(flushes);
            let (rest, sleep) = match self.serve(&committer, &mut tray).await {
                Ok(next) => (REST, time_until(&committer.clock, next)),
                Err(_) if committer.health().is_err() => (REST, None),
                Err(error) => {
                    tracing::error!(code = error.code.as_str(), cause = error.for_log(), "the outbox is held up");
                    (REST_AFTER_ERROR, Some(REST))
                }
            };
            drop(committer);
            if sleep == Some(Duration::ZERO) {
                tokio::task::yield_now().await;
                continue;
            }
            wait(office.hurry.notified(), Some(rest)).await;
            wait(office.work.notified(), sleep.map(|sleep| sleep.saturating_sub(rest))).await;
        }
    }

    /// Takes a step, and answers those who were waiting for it. Says when to take the next.
    async fn serve(&mut self, committer: &Committer, tray: &mut Tray) -> Result<Option<i64>> {
        match self.step(committer, &tray.reports).await {
            Ok(Left { done, next }) => {
                committer.office().settle(committer, tray.reports.drain(..).map(|(id, _)| id));
                tray.flushes.extract_if(.., |(commit, _)| *commit <= done).for_each(|it| _ = it.1.send(Ok(())));
                Ok(next)
            }
            // A statement has changed a row meanwhile. The books follow the table back to how it is.
            Err(error) if error.code == SqlState::SERIALIZATION_FAILURE => {
                self.readers.clear();
                Ok(Some(i64::MIN))
            }
            Err(error) => {
                *self = Self::default();
                tray.flushes.drain(..).for_each(|(_, done)| _ = done.send(Err(error.clone())));
                Err(error)
            }
        }
    }

    async fn step(&mut self, committer: &Committer, reports: &[(i64, Report)]) -> Result<Left> {
        let (now, root) = (committer.clock.now(), committer.published());
        if is_unused(&root) {
            *self = Self::default();
            return Ok(Left { done: root.commit, next: None });
        }
        let (mut transaction, left) = perform(false, || self.prepare(committer, &root, now, reports))?;
        if transaction.has_written() {
            let head = committer.lock().await?;
            transaction.rebase(head.root())?;
            transaction.commit(head).synced().await?;
        }
        Ok(left)
    }

    fn prepare(
        &mut self,
        committer: &Committer,
        root: &Arc<Root>,
        now: i64,
        reports: &[(i64, Report)],
    ) -> Result<(Transaction, Left)> {
        let mut draft = Draft::new(root, now, &mut self.books);
        draft.settle(reports);
        let (mut reaches, mut readers) = (BTreeMap::new(), std::mem::take(&mut self.readers));
        for (notification, progress) in ledger::notifications(root) {
            let id = notification.id;
            let (reach, reader) =
                draft.read(notification, progress, readers.remove(&id), committer.limits.pending_messages)?;
            self.readers.extend(reader.map(|reader| (id, reader)));
            reaches.insert(id, reach);
        }
        let is_on_time = draft.keep_time(&reaches);
        let (held, free): (Vec<(TableId, Reach)>, _) = reaches.into_iter().partition(|(_, reach)| reach.is_held);
        let least = free.iter().map(|(_, reach)| reach.commit).min().unwrap_or(root.commit);
        // A throttle outlasts its time while rows are held, and must not keep the clerk spinning.
        let soonest = if held.is_empty() { i64::MIN } else { now.saturating_add(SECOND) };
        committer.office().note_held(held.into_iter().map(|(id, _)| id).collect(), root);
        let next_time = draft.next_time().map(|time| time.max(soonest));
        let left = Left {
            done: if is_on_time { least } else { 0 },
            next: if is_on_time && least >= root.commit { next_time } else { Some(i64::MIN) },
        };
        Ok((draft.into_transaction()?, left))
    }
}
