//! Derived streams and windows hold just what they would have, however often and whenever the server is killed.
//!
//! `TIDEWATCH_SEED` is the first round's seed, and `TIDEWATCH_ROUNDS` the number of rounds.

use std::time::Duration;

use fastrand::Rng;
use tokio_postgres::Client;

use crate::support::{Server, rows, setting};

const SCHEMA: &str = include_str!("exactly_once.sql");
const COMMITS: usize = 90;
const KILLS: usize = 6;

/// A commit of this many rows is too large for the log of a query's state, so a snapshot takes the log's place. The
/// smaller commits before and after it are logged.
const BULK: usize = 16_500;

#[tokio::test]
async fn derived_streams_are_those_of_an_unbroken_run() {
    let first = setting("TIDEWATCH_SEED", 1);
    for seed in first..first + setting("TIDEWATCH_ROUNDS", 1) {
        let mut random = Rng::with_seed(seed);
        let bulk = random.usize(COMMITS / 3..2 * COMMITS / 3);
        let commits = Vec::from_iter((0..COMMITS).map(|n| commit(n, n == bulk, &mut random)));
        let mut kills = Vec::from_iter((2..KILLS).map(|_| random.usize(..COMMITS)).chain([bulk, bulk + 2]));
        kills.sort_unstable();

        let (unbroken, broken) = tokio::join!(unbroken(&commits), broken(&commits, &kills, &mut random));
        for ((name, wanted), (_, found)) in unbroken.iter().zip(&broken) {
            let difference = (0..wanted.len().max(found.len())).find(|&at| wanted.get(at) != found.get(at));
            let difference = difference.map(|at| (at, wanted.get(at), found.get(at)));
            assert_eq!(difference, None, "TIDEWATCH_SEED={seed}, killed near {kills:?}: {name}");
            assert!(!wanted.is_empty() || *name == "pair_rates", "{name} shows nothing");
        }
    }
}

/// About a minute's rows, of which a few are late, and a change to the table.
fn commit(n: usize, is_bulk: bool, random: &mut Rng) -> String {
    let time = |seconds: String| format!("timestamptz '2024-01-01' + ({seconds}) * INTERVAL '1 s'");
    let mut statements = vec![format!("INSERT INTO landed VALUES ({n})")];
    for id in (0..random.usize(..6)).map(|row| n * 10 + row) {
        let (stream, age) = (["clicks", "buys"][random.usize(..2)], random.u32(..260));
        let (at, who, ms) = (time(format!("{} - {age}", n * 60)), random.u8(..6), random.u8(..9));
        statements.push(format!("INSERT INTO {stream} VALUES ({id}, {at}, {who}, {ms})"));
    }
    if is_bulk {
        let at = time(format!("{} - i % 120", n * 60));
        statements
            .push(format!("INSERT INTO clicks SELECT -i, {at}, 6 + i % 500, i % 9 FROM generate_series(1, {BULK}) i"));
    }
    let (id, desk, at) = (random.u8(..6), random.u8(..3), time((n * 60).to_string()));
    statements.push(match random.u8(..5) {
        0 => format!("DELETE FROM traders WHERE id = {id}"),
        _ => format!(
            "INSERT INTO traders VALUES ({id}, {desk}, {at}) ON CONFLICT (id) DO UPDATE SET desk = {desk}, at = {at}"
        ),
    });
    statements.join("; ")
}

async fn unbroken(commits: &[String]) -> Vec<(&'static str, Vec<String>)> {
    let server = Server::in_memory();
    let client = server.connect().await;
    rows(&client, SCHEMA).await;
    write(&client, commits).await.unwrap();
    contents(&client).await
}

/// Each kill comes a random moment after that many commits have landed, while the load goes on.
async fn broken(commits: &[String], kills: &[usize], random: &mut Rng) -> Vec<(&'static str, Vec<String>)> {
    let mut server = Server::start(&["serve"]);
    let (mut client, mut landed) = (server.connect().await, 0);
    rows(&client, SCHEMA).await;
    for &kill in kills {
        let kill = kill.max(landed);
        write(&client, &commits[landed..kill]).await.unwrap();
        let moment = Duration::from_micros(random.u64(..1000) << random.u8(..7));
        _ = tokio::time::timeout(moment, write(&client, &commits[kill..])).await;
        server = server.restart();
        client = server.connect().await;
        landed = rows(&client, "TABLE landed").await.len();
        assert!(landed >= kill, "an acknowledged commit is lost");
    }
    write(&client, &commits[landed..]).await.unwrap();
    contents(&client).await
}

async fn write(client: &Client, commits: &[String]) -> Result<(), tokio_postgres::Error> {
    for commit in commits {
        client.batch_execute(commit).await?;
    }
    Ok(())
}

/// The rows of every stream and window, in their order.
async fn contents(client: &Client) -> Vec<(&'static str, Vec<String>)> {
    rows(client, "FLUSH").await;
    let mut contents = Vec::new();
    for line in SCHEMA.lines() {
        if let ["CREATE", "STREAM" | "WINDOW", name, ..] = Vec::from_iter(line.split(' '))[..] {
            contents.push((name, rows(client, &format!("TABLE {name}")).await));
        }
    }
    contents
}
