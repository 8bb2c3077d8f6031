//! Subscribers that come, stall, drop their connections, resume and go.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures_util::future::try_join_all;
use futures_util::{SinkExt, StreamExt};
use serde_json::json;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::Message;

use super::links::{Link, Subscription};
use super::queries;
use super::writer::Writer;
use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::sql;
use crate::subscriber::sign_in;

const AT_ONCE: u64 = 20;
const QUERIES_EACH: usize = 12;
const READ_EVERY: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(60);
/// With this many copies of the whole stream, a socket that is not read passes `--max-lag` in [`HOGGING`].
const COPIES: usize = 32;
const HOGGING: Duration = Duration::from_secs(45);

#[derive(Default)]
pub struct Tally {
    subscriptions: Cell<usize>,
    resumed: Cell<usize>,
    compared: Cell<usize>,
    changes: Cell<usize>,
    cut_off: Cell<usize>,
}

impl Tally {
    pub fn report(&self, report: &mut Report) {
        report.add(Measure::count("subscriptions", self.subscriptions.get()));
        report.add(Measure::count("resumed", self.resumed.get()));
        report.add(Measure::count("results compared with a plain query's", self.compared.get()));
        report.add(Measure::count("rows and changes read", self.changes.get()));
        report.add(Measure::count("sockets cut off for not reading", self.cut_off.get()));
    }
}

fn add(counter: &Cell<usize>, more: usize) {
    counter.set(counter.get() + more);
}

/// Returns once the last has left, which is a little after `end`.
pub async fn run(server: &Tidewatch, writer: &Writer, tally: &Tally, end: Instant) -> Result<()> {
    let visitors = (0..AT_ONCE).map(async |seed| {
        let mut random = Rng::with_seed(seed);
        while Instant::now() < end {
            Visit::start(server, writer, tally, &mut random).await?.stay(&mut random).await?;
        }
        anyhow::Ok(())
    });
    let hogs = async {
        while Instant::now() + HOGGING < end {
            add(&tally.cut_off, hog(server).await?.into());
        }
        Ok(())
    };
    tokio::try_join!(try_join_all(visitors), hogs).map(drop)
}

struct Visit<'a> {
    server: &'a Tidewatch,
    writer: &'a Writer,
    tally: &'a Tally,
    link: Link,
    subscriptions: Vec<Subscription>,
}

impl<'a> Visit<'a> {
    async fn start(server: &'a Tidewatch, writer: &'a Writer, tally: &'a Tally, random: &mut Rng) -> Result<Self> {
        let queries = (0..QUERIES_EACH).map(|_| queries::random(random, writer.trades()));
        let subscriptions: Vec<_> = queries.map(Subscription::new).collect();
        add(&tally.subscriptions, subscriptions.len());
        let link = Link::open(server, random.u32(..3) > 0, &subscriptions).await?;
        Ok(Self { server, writer, tally, link, subscriptions })
    }

    async fn stay(mut self, random: &mut Rng) -> Result<()> {
        let time = Duration::from_millis(random.u64(1000..12_000));
        match random.u32(..8) {
            // Gone before the snapshots have come.
            0 => Ok(()),
            // Gone with changes unread.
            1 => {
                sleep(time).await;
                Ok(())
            }
            2 | 3 => self.follow(time).await,
            4 => {
                sleep(time).await;
                self.compare().await
            }
            5 => {
                self.follow(time).await?;
                self.compare().await
            }
            _ => {
                self.follow(time / 2).await?;
                let Self { server, writer, tally, subscriptions, .. } = self;
                drop(self.link);
                sleep(time / 2).await;
                add(&tally.resumed, subscriptions.iter().filter(|it| it.commit.is_some()).count());
                let link = Link::open(server, random.bool(), &subscriptions).await?;
                Self { server, writer, tally, link, subscriptions }.compare().await
            }
        }
    }

    async fn read(&mut self) -> Result<()> {
        add(&self.tally.changes, self.link.read(&mut self.subscriptions).await?);
        Ok(())
    }

    async fn follow(&mut self, time: Duration) -> Result<()> {
        let end = Instant::now() + time;
        while Instant::now() < end {
            sleep(READ_EVERY).await;
            self.read().await?;
        }
        Ok(())
    }

    /// With the writer paused, each result must come to be what its query gives.
    async fn compare(&mut self) -> Result<()> {
        let (writer, mut due) = (self.writer, Vec::new());
        let client = writer.pause().await;
        client.batch_execute("FLUSH").await?;
        for (at, subscription) in self.subscriptions.iter().enumerate() {
            if let Some(oracle) = &subscription.query.oracle {
                due.push((at, sql::rows(&client, oracle).await?));
            }
        }
        let start = Instant::now();
        loop {
            self.read().await?;
            let outcome = due.iter().try_for_each(|(at, rows)| self.subscriptions[*at].replica.compare(rows.clone()));
            if outcome.is_ok() || start.elapsed() > PATIENCE {
                add(&self.tally.compared, due.len());
                return outcome;
            }
        }
    }
}

/// Asks for much and reads nothing. Returns whether the server had cut it off by the time that it looked.
async fn hog(server: &Tidewatch) -> Result<bool> {
    let mut socket = sign_in(server).await?;
    for id in 0..COPIES {
        let request = json!({"type": "subscribe", "id": id, "sql": "SELECT STREAM * FROM trades"});
        socket.send(Message::text(request.to_string())).await?;
    }
    sleep(HOGGING).await;
    let ending = async {
        loop {
            let message = socket.next().await.context("the server closed a WebSocket")??.into_text()?;
            if message.starts_with(r#"{"type":"error""#) {
                ensure!(message.contains("53000"), "the server sent {message}");
                return Ok(true);
            }
        }
    };
    timeout(2 * READ_EVERY, ending).await.unwrap_or(Ok(false))
}
