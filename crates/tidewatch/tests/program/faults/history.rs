//! What has been done to one data directory, and the check of the server against that.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;

use super::machine::{Client, Failure, text};
use super::model::{self, EPOCH, Transaction};
use crate::http::events::Events;
use crate::receivers::{Receiver, Request};

pub const WRITERS: usize = 3;
/// How far each writer has got, as a subscriber is told.
pub const PROGRESS: &str = "SELECT writer, max(n) FROM entries GROUP BY writer";

pub struct History {
    /// The commits that the last check found, in their order.
    commits: Vec<Transaction>,
    writers: [Writer; WRITERS],
    /// The file that grows, and how many lines it has. Each transaction adds one, and is a second later.
    file: File,
    lines: Cell<usize>,
    hook: Receiver<Request>,
}

#[derive(Default)]
struct Writer {
    /// Its transactions, but for one that is known to have failed.
    sent: RefCell<Vec<Transaction>>,
    /// How many of them were acknowledged, shown to a subscriber or found by a check.
    certain: Cell<usize>,
}

/// How hard the writers go.
#[derive(Clone, Copy)]
pub struct Load {
    pub most: usize,
    /// One transaction in so many seals blocks.
    pub padded: u8,
}

impl History {
    pub fn new(file: File, hook: Receiver<Request>) -> Self {
        Self { commits: Vec::new(), writers: Default::default(), file, lines: Cell::new(0), hook }
    }

    /// Each writer goes on until it fails, which it then gives, or has made its most.
    pub async fn write(&self, client: Client, load: Load, mut random: Rng) -> Vec<Failure> {
        let writers = (0..WRITERS).map(|writer| self.write_as(writer, client, load, random.fork()));
        join_all(writers).await.into_iter().filter_map(Result::err).collect()
    }

    async fn write_as(&self, writer: usize, client: Client, load: Load, mut random: Rng) -> Result<(), Failure> {
        let Writer { sent, certain } = &self.writers[writer];
        for _ in 0..load.most {
            self.lines.update(|lines| lines + 1);
            let (number, n) = (self.lines.get() as i32, sent.borrow().len() + 1);
            (&self.file)
                .write_all(format!("{{\"number\": {number}, \"at\": {}}}\n", EPOCH + number).as_bytes())
                .unwrap();
            let transaction = Transaction::new(writer, n, 10 + number, random.u8(..load.padded) == 0, &mut random);
            let sql = transaction.sql();
            sent.borrow_mut().push(transaction);
            match client.run(&sql).await {
                Ok(_) => certain.set(n),
                Err(failure) => {
                    sent.borrow_mut().pop_if(|_| matches!(&failure, Failure::Refused(code, _) if code == "53100"));
                    return Err(failure);
                }
            }
        }
        Ok(())
    }

    /// Follows [`PROGRESS`] to its end, or until it is done. What a subscriber is shown is as certain as what a writer is told.
    pub async fn watch(&self, events: &mut Events, shown: &mut [usize; WRITERS], is_done: impl Fn(&[usize]) -> bool) {
        while !is_done(shown)
            && let Some(event) = events.next_until_cut().await
        {
            assert_ne!(event["type"], "error", "{event}");
            let changes = event["changes"].as_array().into_iter().flatten().map(|change| &change["row"]);
            for row in changes.chain(event["rows"].as_array().into_iter().flatten()) {
                let [writer, n] = [0, 1].map(|column| row[column].as_u64().unwrap() as usize);
                shown[writer] = n;
                self.writers[writer].certain.update(|certain| certain.max(n));
            }
        }
    }

    pub fn certain(&self) -> [usize; WRITERS] {
        self.writers.each_ref().map(|writer| writer.certain.get())
    }

    /// For a server that has started: waits for its source and its deliveries, and checks everything.
    pub async fn check(&mut self, client: Client) -> Result<(), Failure> {
        while count(client, "lines").await? < self.lines.get() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.commits = self.survivors(client).await?;
        for (id, writer) in self.writers.iter().enumerate() {
            writer.certain.set(self.commits.iter().filter(|commit| commit.writer == id).count());
            writer.sent.borrow_mut().truncate(writer.certain.get());
        }
        compare(client, &self.commits, self.lines.get()).await?;
        self.check_deliveries(client).await
    }

    /// For a server whose writes have stopped: it shows what was acknowledged, and no more.
    pub async fn check_stopped(&self, client: Client) -> Result<(), Failure> {
        let commits = self.survivors(client).await?;
        assert_eq!(commits.len(), self.certain().iter().sum::<usize>(), "a commit that failed can be read");
        compare(client, &commits, count(client, "lines").await?).await
    }

    /// The server says in which order the writers' commits came, and whether those in doubt are among them.
    async fn survivors(&self, client: Client) -> Result<Vec<Transaction>, Failure> {
        let mut order = client.run("SELECT writer, n FROM events").await?;
        order.dedup();
        let (mut counts, mut commits) = ([0; WRITERS], Vec::new());
        for (at, found) in order.iter().enumerate() {
            let writer: usize = found.split(' ').next().unwrap().parse().unwrap();
            let commit = self.writers[writer].sent.borrow().get(counts[writer]).cloned();
            let commit = commit.unwrap_or_else(|| panic!("transaction {found} was refused, or is there twice"));
            assert_eq!(*found, format!("{writer} {}", commit.n), "a transaction is missing, or is there twice");
            assert!(self.commits.get(at).is_none_or(|known| known.writer == writer), "the order has changed");
            counts[writer] += 1;
            commits.push(commit);
        }
        let certain = self.certain();
        assert!(
            counts.iter().zip(certain).all(|(&found, certain)| found >= certain),
            "{counts:?} of {certain:?} are left"
        );
        Ok(commits)
    }

    /// A message may have come many times, but each notification has just one id, and nothing else has come.
    async fn check_deliveries(&self, client: Client) -> Result<(), Failure> {
        let notes = model::notes(&self.commits, self.lines.get());
        while count(client, "tidewatch.deliveries WHERE status = 'sent'").await? < notes.len() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let (mut subjects, mut ids) = (BTreeSet::new(), BTreeMap::new());
        for message in self.hook.received().iter().map(Request::json) {
            let [id, subject] = ["id", "subject"].map(|name| text(&message[name]));
            let earlier = ids.insert(id, subject.clone());
            assert_eq!(earlier, subjects.replace(subject), "an id has changed, or is used twice: {message}");
        }
        assert_eq!(subjects, notes);
        let listed = client.run("SELECT id::text FROM tidewatch.deliveries ORDER BY 1").await?;
        assert_eq!(listed, Vec::from_iter(ids.into_keys()));
        Ok(())
    }
}

async fn count(client: Client, relation: &str) -> Result<usize, Failure> {
    Ok(client.run(&format!("SELECT count(*) FROM {relation}")).await?[0].parse().unwrap())
}

async fn compare(client: Client, commits: &[Transaction], lines: usize) -> Result<(), Failure> {
    for (query, mut expected) in model::expected(commits, lines) {
        let mut found = client.run(&query).await?;
        found.sort();
        expected.sort();
        let at = (0..found.len().max(expected.len())).find(|&at| found.get(at) != expected.get(at));
        assert_eq!(at.map(|at| found.get(at)), at.map(|at| expected.get(at)), "the first difference in {query}");
    }
    Ok(())
}
