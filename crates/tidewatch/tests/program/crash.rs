//! What was acknowledged, or shown to a subscriber, survives SIGKILL.

use futures_util::future::join_all;

use crate::raw::{Raw, query};
use crate::support::{Server, rows};

const WRITERS: usize = 8;
const SCHEMA: &str = "CREATE TABLE entries (writer int, n int, PRIMARY KEY (writer, n));
    CREATE TABLE tally (n int); INSERT INTO tally VALUES (0)";

#[tokio::test]
async fn every_acknowledged_commit_is_there_after_a_kill() {
    let mut server = Server::start(&["serve"]);
    rows(&server.connect().await, SCHEMA).await;
    let mut stored = [0; WRITERS];
    for commits_before_kill in [30, 200, 500] {
        let clients = join_all((0..WRITERS).map(|_| server.connect())).await;
        let mut subscriber = Raw::connect(&server).await;
        subscriber.send([query("SUBSCRIBE tally")]).await;

        let writing = clients.iter().enumerate().map(async |(writer, client)| {
            let mut acknowledged = stored[writer];
            let entry = |n| format!("INSERT INTO entries VALUES ({writer}, {n}); UPDATE tally SET n = n + 1");
            while client.batch_execute(&entry(acknowledged + 1)).await.is_ok() {
                acknowledged += 1;
            }
            acknowledged
        });
        let mut seen = 0;
        let killing = async {
            while seen < stored.iter().sum::<usize>() + commits_before_kill {
                let row = subscriber.next().await;
                assert_ne!(row, "closed");
                seen = row.rsplit('|').next().and_then(|n| n.parse().ok()).unwrap_or(seen);
            }
            server.process.child.kill().unwrap();
        };
        let (acknowledged, ()) = tokio::join!(join_all(writing), killing);

        server = server.restart();
        let client = server.connect().await;
        for (writer, acknowledged) in acknowledged.into_iter().enumerate() {
            let found = rows(&client, &format!("SELECT n FROM entries WHERE writer = {writer} ORDER BY n")).await;
            assert!(found.iter().zip(1..).all(|(n, expected)| *n == expected.to_string()));
            assert!((acknowledged..=acknowledged + 1).contains(&found.len()), "{} of {acknowledged}", found.len());
            stored[writer] = found.len();
        }
        let total: usize = stored.iter().sum();
        assert!(total >= seen);
        assert_eq!(rows(&client, "SELECT n FROM tally").await, [total.to_string()], "no commit is there in part");
    }
}
