//! Limits on memory, and runaway queries. In each test the offender gets an error, while another session and its
//! subscription go on.

mod followers;
mod queries;
mod server;
mod templates;

use std::cell::Cell;

use tokio_postgres::error::DbError;
use tokio_postgres::{Client, SimpleQueryMessage};

use crate::soon;
use crate::support::{Server, rows};

/// A server with a table `numbers` of 4,000 rows, and a bystander who subscribes to another.
struct Scene {
    server: Server,
    offender: Client,
    bystander: Client,
    beats: Cell<u32>,
}

impl Scene {
    async fn new(flags: &[&str]) -> Self {
        Self::on(Server::start(&[&["serve", "--memory"], flags].concat())).await
    }

    async fn on(server: Server) -> Self {
        let (offender, bystander) = (server.connect().await, server.connect().await);
        let setup = "CREATE TABLE numbers (n int PRIMARY KEY, zero int);
            INSERT INTO numbers SELECT n, 0 FROM generate_series(1, 4000) n;
            CREATE TABLE pulse (id int PRIMARY KEY, beats int); INSERT INTO pulse VALUES (1, 0);
            DECLARE pulse CURSOR FOR SUBSCRIBE SELECT max(beats) FROM pulse; FETCH ALL FROM pulse";
        rows(&bystander, setup).await;
        Self { server, offender, bystander, beats: Cell::new(0) }
    }

    /// The bystander writes, and is told of it.
    async fn goes_on(&self) {
        self.goes_on_with("").await;
    }

    /// Likewise, in one commit with other statements.
    async fn goes_on_with(&self, sql: &str) {
        let beats = self.beats.replace(self.beats.get() + 1);
        soon(rows(&self.bystander, &format!("{sql}; UPDATE pulse SET beats = beats + 1"))).await;
        let told = soon(rows(&self.bystander, "FETCH ALL FROM pulse")).await;
        let told: Vec<_> = told.iter().map(|row| row.split_once('|').unwrap().1).collect();
        assert_eq!(told, [&format!("old||{beats}"), &format!("update|{{max}}|{}", beats + 1), "commit||"]);
    }

    /// The offender fails for want of memory, and is told which flag gives more.
    async fn refuses(&self, sql: &str, flag: &str) {
        assert_refusal(&error_of(soon(self.offender.simple_query(sql)).await, sql), "53200", flag, sql);
        self.goes_on().await;
    }

    /// Reads a cursor of the offender's to the error that ends it.
    async fn end_of(&self, cursor: &str) -> DbError {
        let fetch = format!("FETCH ALL FROM {cursor}");
        loop {
            if let outcome @ Err(_) = soon(self.offender.simple_query(&fetch)).await {
                rows(&self.offender, &format!("CLOSE {cursor}")).await;
                return error_of(outcome, cursor);
            }
        }
    }
}

fn error_of(outcome: Result<Vec<SimpleQueryMessage>, tokio_postgres::Error>, sql: &str) -> DbError {
    let Err(error) = outcome else { panic!("{sql} should have failed") };
    error.as_db_error().unwrap_or_else(|| panic!("{sql}: {error:?}")).clone()
}

fn assert_refusal(error: &DbError, code: &str, flag: &str, sql: &str) {
    assert!(error.code().code() == code && error.hint().is_some_and(|hint| hint.contains(flag)), "{sql}: {error:?}");
}
