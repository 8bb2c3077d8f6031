//! The PostgreSQL source and sink, between the program and a real cluster.

mod definitions;
mod failures;
mod guide;
mod kills;
mod restores;
mod rows;
mod sinks;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::client::{Client, Failure, Row, sorted};
use crate::cluster::Cluster;
use crate::support::{PASSWORD, Server};

const PATIENCE: Duration = Duration::from_secs(120);

struct Pair {
    here: Client,
    there: Client,
    server: Server,
    cluster: Cluster,
}

impl Pair {
    /// `schema` is run upstream.
    fn new(schema: &str) -> Self {
        Self::of(Cluster::start_logical(), Server::start(&["serve"]), schema)
    }

    fn of(cluster: Cluster, server: Server, schema: &str) -> Self {
        let mut there = cluster.connect();
        there.rows(schema);
        Self { here: Client::of(&server), there, server, cluster }
    }

    /// The statement for the source `app`, of the publication `p`.
    fn source(&self, login: &str) -> String {
        source_at(&self.cluster.url(login))
    }

    /// Creates that, and waits for its first copy.
    fn follow(mut self) -> Self {
        self.here.rows(&self.source("admin"));
        self.catch_up();
        self
    }

    /// Kills the program, and starts it again.
    fn restart(self) -> Self {
        let server = self.server.restart();
        Self { here: Client::of(&server), server, ..self }
    }

    fn revive_cluster(&mut self) {
        self.cluster.start_again();
        self.there = self.cluster.connect();
    }

    /// Waits until `attempt` gives no complaint.
    fn until(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<(), String>) {
        let deadline = Instant::now() + PATIENCE;
        while let Err(complaint) = attempt(self) {
            if Instant::now() > deadline {
                panic!("{complaint:.2000}\n{}", std::fs::read_to_string(self.server.folder().join("log")).unwrap());
            }
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    /// Waits until the source is well, and has all that is now committed upstream.
    fn catch_up(&mut self) {
        let end = text(self.there.rows("SELECT pg_current_wal_flush_lsn()"));
        self.until(|pair| {
            let status = text(pair.here.rows("SELECT position, error FROM tidewatch.sources"));
            let position = status.strip_suffix("|NULL").filter(|position| position.get(1..2) == Some("/"));
            let is_there =
                position.is_some_and(|it| pair.ask_there(&format!("SELECT '{it}'::pg_lsn >= '{end}'")) == "t");
            is_there.then_some(()).ok_or(format!("the source is at {status}, short of {end}"))
        });
    }

    /// Waits until a query here gives the rows of one there.
    fn until_same(&mut self, here: &str, there: &str) {
        self.until(|pair| {
            let ours = pair.here.run(here, &[]).map(|mut replies| sorted(replies.remove(0).rows));
            let theirs = pair.there.run(there, &[]).map(|mut replies| sorted(replies.remove(0).rows));
            (ours.is_ok() && ours == theirs).then_some(()).ok_or(format!("{here}: {ours:?}\n{there}: {theirs:?}"))
        });
    }

    fn until_copied(&mut self, table: &str) {
        self.until_same(&format!("SELECT * FROM app.{table}"), &format!("SELECT * FROM {table}"));
    }

    fn assert_same(&mut self, table: &str) {
        let ours = sorted(self.here.rows(&format!("SELECT * FROM app.{table}")));
        assert!(ours == sorted(self.there.rows(&format!("SELECT * FROM {table}"))), "{table} has {:.2000}", text(ours));
    }

    /// Waits until `/healthz` gives a cause that has these words.
    fn until_unwell(&mut self, words: &str) {
        self.until(|pair| {
            let health = pair.health();
            (health.starts_with("HTTP/1.1 503") && health.contains(words)).then_some(()).ok_or(health)
        });
    }

    fn until_well(&mut self) {
        self.until(|pair| Some(pair.health()).filter(|it| !it.starts_with("HTTP/1.1 200")).map_or(Ok(()), Err));
    }

    fn health(&self) -> String {
        let (mut socket, mut response) = (TcpStream::connect(self.server.http).unwrap(), String::new());
        let login = BASE64_STANDARD.encode(format!("admin:{PASSWORD}"));
        let headers = format!("Host: localhost\r\nAuthorization: Basic {login}\r\nConnection: close");
        socket.write_all(format!("GET /healthz HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
        socket.read_to_string(&mut response).map(|_| response).unwrap()
    }

    fn ask(&mut self, sql: &str) -> String {
        text(self.here.rows(sql))
    }

    fn ask_there(&mut self, sql: &str) -> String {
        text(self.there.rows(sql))
    }

    fn refusal(&mut self, sql: &str) -> Failure {
        self.here.run(sql, &[]).expect_err(sql)
    }

    /// Has a rule keep each change of the replica of a table `(id, …)` in `heard`.
    fn listen(&mut self, table: &str) {
        self.here.rows(&format!(
            "CREATE TABLE heard (n serial PRIMARY KEY, change text); CREATE RULE listen ON CHANGES(app.{table}) AS c \
             DO (INSERT INTO heard (change) SELECT _op || ' ' || id FROM c WHERE _op <> 'old' ORDER BY id, _op)"
        ));
    }

    fn heard(&mut self) -> String {
        self.ask("SELECT change FROM heard ORDER BY n")
    }
}

fn source_at(url: &str) -> String {
    format!("CREATE OR REPLACE SOURCE app INTO SCHEMA app WITH (type = 'postgres', url = '{url}', publication = 'p')")
}

/// Rows as `a|b, c|d`.
fn text(rows: Vec<Row>) -> String {
    let row =
        |row: &Row| row.iter().map(|it| if it.0.is_some() { it.text() } else { "NULL" }).collect::<Vec<_>>().join("|");
    rows.iter().map(row).collect::<Vec<_>>().join(", ")
}
