//! What a data directory keeps, and how it refuses to open.

use std::fs;
use std::path::Path;

use tidewatch_engine::{Database, Options, Result};

use crate::client::Client;

pub async fn open(path: &Path) -> Result<(Database, Client)> {
    let database = Database::open(Options { data: Some(path.into()), ..Options::default() }).await?;
    let client = Client(database.session());
    Ok((database, client))
}

#[tokio::test]
async fn rows_definitions_and_commit_numbers_survive_reopening() {
    let home = tempfile::tempdir().unwrap();
    let (database, mut client) = open(home.path()).await.unwrap();
    assert!(database.is_new());
    for sql in [
        "CREATE TABLE keyed (id int PRIMARY KEY, name text UNIQUE); CREATE TABLE bag (a int DEFAULT 7)",
        "CREATE MATERIALIZED VIEW total AS SELECT sum(a) FROM bag",
        "INSERT INTO keyed VALUES (2, 'a'), (3, 'b'), (9, 'c'); INSERT INTO bag VALUES (1), (1)",
        "UPDATE keyed SET id = id - 1 WHERE id < 9",
        "DELETE FROM keyed WHERE id = 9",
        "SELECT count(*) FROM tidewatch.templates",
        "CREATE TABLE gone (a int); INSERT INTO gone VALUES (1)",
        "INSERT INTO gone VALUES (2); DROP TABLE gone",
        "BEGIN; INSERT INTO bag VALUES (100)",
    ] {
        client.ask(sql).await;
    }
    let commit = database.last_commit();
    database.close().await;
    assert_eq!(client.code("COMMIT").await, "57P01");

    let (database, mut client) = open(home.path()).await.unwrap();
    assert_eq!((database.is_new(), database.last_commit()), (false, commit));
    assert_eq!(client.ask("TABLE keyed").await, "1|a, 2|b");
    assert_eq!(client.code("INSERT INTO keyed VALUES (5, 'a')").await, "23505");
    client.ask("INSERT INTO bag DEFAULT VALUES; CREATE TABLE gone (a int); INSERT INTO gone VALUES (3)").await;
    assert_eq!(client.ask("TABLE total").await, "9");
    drop((database, client));

    let (_, mut client) = open(home.path()).await.unwrap();
    assert_eq!(client.ask("TABLE gone").await, "3");
    assert_eq!(client.ask("TABLE bag").await, "1, 1, 7");
}

#[tokio::test]
async fn a_locked_directory_says_who_holds_it() {
    let home = tempfile::tempdir().unwrap();
    let _first = open(home.path()).await.unwrap();
    let error = open(home.path()).await.err().unwrap();
    assert!(error.to_string().ends_with(&format!("is locked by process {} (55006)", std::process::id())), "{error}");
}

#[tokio::test]
async fn a_damaged_journal_is_named_at_every_start() {
    let home = tempfile::tempdir().unwrap();
    let (database, mut client) = open(home.path()).await.unwrap();
    for sql in ["CREATE TABLE t (a text)", "INSERT INTO t VALUES ('landmark')", "INSERT INTO t VALUES ('later')"] {
        client.ask(sql).await;
    }
    database.close().await;

    let journal = home.path().join("journal-0");
    let mut bytes = fs::read(&journal).unwrap();
    let landmark = bytes.windows(8).position(|window| window == b"landmark").unwrap();
    bytes[landmark..landmark + 64].fill(0);
    fs::write(&journal, &bytes[..landmark + 4096]).unwrap();
    for _ in 0..2 {
        let error = open(home.path()).await.err().unwrap();
        assert_eq!(error.code.as_str(), "XX001");
        assert_eq!(error.detail.as_deref(), Some("Commit 3 was synced, but it ends at commit 1."));
    }
}

#[tokio::test]
async fn a_state_whose_loss_is_accepted_is_made_again() {
    let home = tempfile::tempdir().unwrap();
    let (database, mut client) = open(home.path()).await.unwrap();
    for sql in [
        "CREATE STREAM s (at timestamptz, note text) WITH (rowtime = 'at', lateness = '0 s')",
        "CREATE STREAM days AS SELECT STREAM count(*), length(max(note)) FROM s GROUP BY FLOOR(ROWTIME TO DAY)",
        "INSERT INTO s VALUES ('2024-01-01', repeat('x', 200000))",
    ] {
        client.ask(sql).await;
    }
    database.close().await;

    // The row is too small for a block, and the state too large for the journal.
    let file = fs::read_dir(home.path().join("streams")).unwrap().next().unwrap().unwrap().path();
    fs::write(&file, b"").unwrap();
    assert!(open(home.path()).await.err().unwrap().message.contains(file.to_str().unwrap()));
    fs::remove_file(home.path().join("synced")).unwrap();
    for time in ["2024-01-01 12:00", "2024-01-02"] {
        let (database, mut client) = open(home.path()).await.unwrap();
        client.ask(&format!("INSERT INTO s VALUES ('{time}', 'a')")).await;
        database.close().await;
    }
    assert_eq!(open(home.path()).await.unwrap().1.ask("TABLE days").await, "2|200000");
}
