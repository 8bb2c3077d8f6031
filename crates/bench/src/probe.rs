//! A row that is updated again and again, and watched over a WebSocket, to see what other work delays its changes.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;
use tokio_postgres::Client;

use crate::subscriber::Subscriber;
use crate::timing::Samples;

pub struct Probe<'a> {
    pub writer: &'a Client,
    /// Makes one change to what the subscriber watches.
    pub update: &'a str,
    pub subscriber: Subscriber,
    /// The pause between updates.
    pub rest: Duration,
}

impl Probe<'_> {
    /// From before the statement is sent until its change has come.
    pub async fn time(&mut self) -> Result<Duration> {
        let (inbox, sent) = (&mut self.subscriber.inbox, Instant::now());
        let due = inbox.changes + 1;
        let written = async { Ok(self.writer.batch_execute(self.update).await?) };
        let received = async { inbox.await_changes(due).await.map(|()| sent.elapsed()) };
        Ok(tokio::try_join!(written, received)?.1)
    }

    /// Probes at least once, and until `work` ends.
    pub async fn during<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<(T, Samples)> {
        let has_ended = Cell::new(false);
        let working = async { work.await.inspect(|_| has_ended.set(true)) };
        let probing = async {
            let mut samples = Samples::default();
            while samples.count() == 0 || !has_ended.get() {
                samples.push(self.time().await?);
                sleep(self.rest).await;
            }
            Ok(samples)
        };
        tokio::try_join!(working, probing)
    }
}
