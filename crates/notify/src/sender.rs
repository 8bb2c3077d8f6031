//! One channel at work: takes the messages that are due, formats them, sends them and reports how it went.

use std::sync::Arc;
use std::time::Duration;

use tidewatch_engine::outbox::{Channel, Limits, Message, Outbox, Outcome, Transport};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::format::{Content, Templates, envelope};
use crate::rate::Pace;
use crate::transport::smtp::Mailer;
use crate::transport::webhook::Poster;
use crate::transport::{Carrier, file};

/// Each holds a socket.
const MOST_IN_FLIGHT: usize = 512;
/// A host may hold one in this many of the places that are free. So those that hang get ever fewer, and leave some.
const HOST_SHARE: usize = 16;
/// How many are started before the shares are worked out again.
const NETWORK_GROUP: usize = 32;
/// How many share a sync.
const FILE_GROUP: usize = 1024;
const FILE_GROUP_BYTES: usize = 8 << 20;
const TIDY_PERIOD: Duration = Duration::from_secs(10);
/// How long attempts may go on once the channel is stopped. Those that are cut short do not count.
pub const GRACE: Duration = Duration::from_secs(2);

pub struct Sender {
    outbox: Outbox,
    name: String,
    channel: Channel,
    pace: Pace,
    templates: Templates,
}

impl Sender {
    pub fn new(outbox: Outbox, name: String, channel: Channel) -> Self {
        Self { outbox, name, pace: Pace::new(channel.rate), channel, templates: Templates::default() }
    }

    /// Needs a thread to itself, since it waits for the disk.
    pub async fn run(self, stopped: oneshot::Receiver<()>) {
        match self.channel.transport.clone() {
            Transport::Smtp(settings) => self.carry(Mailer::new(settings), stopped).await,
            Transport::Webhook(settings) => self.carry(Poster::new(settings), stopped).await,
            Transport::File { path } => self.write(&path, stopped).await,
        }
    }

    async fn carry<C: Carrier>(mut self, carrier: C, mut stopped: oneshot::Receiver<()>) {
        let (carrier, mut watch) = (Arc::new(carrier), self.outbox.watch());
        let (mut attempts, mut tidying) = (JoinSet::new(), tokio::time::interval(TIDY_PERIOD));
        loop {
            while attempts.try_join_next().is_some() {}
            let free = MOST_IN_FLIGHT - attempts.len();
            let limits = Limits { per_host: free.div_ceil(HOST_SHARE).clamp(1, C::LIMITS.per_host), ..C::LIMITS };
            let messages = self.take(free.min(NETWORK_GROUP), limits);
            let is_busy = !messages.is_empty();
            for (message, content) in messages.into_iter().filter_map(|message| self.format(message)) {
                let carrier = carrier.clone();
                attempts.spawn(async move {
                    let outcome = carrier.send(&message, content).await.err().unwrap_or(Outcome::Sent);
                    message.report(outcome);
                });
            }
            tokio::select! {
                _ = &mut stopped => break,
                () = tokio::task::yield_now(), if is_busy => {}
                _ = watch.changed(self.pace.held_until()) => {}
                Some(_) = attempts.join_next() => {}
                _ = tidying.tick() => carrier.tidy(),
            }
        }
        tokio::time::timeout(GRACE, async { while attempts.join_next().await.is_some() {} }).await.ok();
    }

    async fn write(mut self, path: &str, mut stopped: oneshot::Receiver<()>) {
        let mut watch = self.outbox.watch();
        loop {
            let messages = self.take(FILE_GROUP, Limits { per_host: FILE_GROUP, per_address: FILE_GROUP });
            let is_busy = !messages.is_empty();
            let mut formatted = messages.into_iter().filter_map(|message| self.format(message)).peekable();
            while formatted.peek().is_some() {
                write_group(path, &mut formatted);
            }
            tokio::select! {
                biased;
                _ = &mut stopped => break,
                () = std::future::ready(()), if is_busy => {}
                _ = watch.changed(self.pace.held_until()) => {}
            }
        }
    }

    fn take(&mut self, most: usize, limits: Limits) -> Vec<Message> {
        let now = self.outbox.now();
        let messages = self.outbox.take(&self.name, most.min(self.pace.allowance(now)), limits);
        // A message made after the channel was replaced must not go the old way. Dropping it gives it back.
        let is_current = |(name, channel): &(String, Channel)| *name == self.name && *channel == self.channel;
        if messages.is_empty() || !self.outbox.channels().iter().any(is_current) {
            return Vec::new();
        }
        self.pace.spend(now, messages.len());
        messages
    }

    fn format(&mut self, message: Message) -> Option<(Message, Content)> {
        match self.templates.format(&message) {
            Ok(content) => Some((message, content)),
            Err(cause) => {
                message.report(Outcome::Refused(cause));
                None
            }
        }
    }
}

fn write_group(path: &str, formatted: &mut impl Iterator<Item = (Message, Content)>) {
    let (mut group, mut lines) = (Vec::new(), Vec::new());
    while lines.len() < FILE_GROUP_BYTES
        && let Some((message, content)) = formatted.next()
    {
        envelope(&message, &content, &mut lines);
        lines.push(b'\n');
        group.push(message);
    }
    let error = file::append(path.as_ref(), &lines).err().map(|cause| format!("could not write to {path}: {cause}"));
    group.into_iter().for_each(|message| message.report(error.clone().map_or(Outcome::Sent, Outcome::Failed)));
}
