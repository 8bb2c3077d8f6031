//! The sender's side of the outbox.

mod lanes;
mod message;
mod queue;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tidewatch_sql::catalog::Channel;
use tidewatch_types::{Error, Result, SqlState};
use tokio::sync::watch;

pub use self::lanes::Limits;
pub use self::message::{Message, NotificationType, Outcome};
pub(super) use self::queue::Queue;
use super::{Office, ledger, time_until, wait};
use crate::committer::Committer;
use crate::database::Database;
use crate::work::offload;

/// The right to send a database's messages, which only one holder has at a time. It is given up when the last clone,
/// [`Watch`] and [`Message`] have gone.
#[derive(Clone)]
pub struct Outbox(Arc<Right>);

struct Right(Database);

/// Lets one task wait until it should look at the outbox again.
pub struct Watch {
    outbox: Outbox,
    news: watch::Receiver<()>,
}

impl Database {
    /// Fails with `55006` while another has the right.
    pub fn outbox(&self) -> Result<Outbox> {
        if self.committer().office().has_sender.swap(true, Ordering::SeqCst) {
            return Err(Error::new(SqlState::OBJECT_IN_USE, "the database's messages are being sent already"));
        }
        Ok(Outbox(Arc::new(Right(self.clone()))))
    }
}

impl Drop for Right {
    fn drop(&mut self) {
        self.0.committer().office().has_sender.store(false, Ordering::SeqCst);
    }
}

impl Outbox {
    /// The channels as they are now defined, each with its name. Those that are paused are left out.
    pub fn channels(&self) -> Vec<(String, Channel)> {
        let root = self.committer().published();
        ledger::channels(&root)
            .filter(|(it, _)| !it.is_paused)
            .map(|(it, channel)| (it.full_name(), channel.clone()))
            .collect()
    }

    /// The time by the database's clock.
    pub fn now(&self) -> i64 {
        self.committer().clock.now()
    }

    pub fn watch(&self) -> Watch {
        Watch { outbox: self.clone(), news: self.office().news.subscribe() }
    }

    /// At most `most` of a channel's messages that are due, and whose subscribers and devices are enabled. Hosts take
    /// turns, and so do the addresses of a host, so a backlog for one stands in front of no other.
    pub fn take(&self, channel: &str, most: usize, limits: Limits) -> Vec<Message> {
        let mut queue = self.office().queue.lock();
        let root = queue.catch_up(self.committer());
        queue.take(self, &root, channel, most, limits)
    }

    fn committer(&self) -> &Committer {
        self.0.0.committer()
    }

    fn office(&self) -> &Office {
        self.committer().office()
    }
}

impl Watch {
    /// Returns when the clock reaches `until`, or if since the last call a definition may have changed, a message come
    /// due, a report made room, or the clock been advanced. It may be dropped at any time, and misses nothing.
    pub async fn changed(&mut self, until: Option<i64>) {
        let committer = self.outbox.committer();
        let next = {
            let mut queue = committer.office().queue.lock();
            queue.catch_up(committer);
            queue.next_due()
        };
        wait(self.news.changed(), time_until(&committer.clock, next.into_iter().chain(until).min())).await;
    }
}

impl Office {
    /// Lets messages be taken again if they are still pending, now that what was reported of them is committed.
    pub(super) fn settle(&self, committer: &Committer, messages: impl ExactSizeIterator<Item = i64>) {
        if messages.len() > 0 {
            offload(|| {
                let mut queue = self.queue.lock();
                let root = queue.catch_up(committer);
                messages.for_each(|id| queue.put_back(&root, id));
            });
            self.news.send_replace(());
        }
    }
}
