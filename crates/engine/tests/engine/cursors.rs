//! Cursors over queries and over subscriptions.

use crate::client::start;

const NUMBERS: &str = "CREATE TABLE t (a int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)";

#[tokio::test]
async fn a_cursor_keeps_its_snapshot_and_ends_with_its_transaction() {
    let (_, mut client) = start(NUMBERS).await;
    assert_eq!(client.code("DECLARE c CURSOR FOR SELECT 1").await, "25P01");
    assert_eq!(client.ask("BEGIN; DECLARE c CURSOR FOR SELECT a FROM t ORDER BY a; FETCH 2 FROM c").await, "1, 2");
    assert_eq!(client.ask("DECLARE held CURSOR WITH HOLD FOR TABLE t; DELETE FROM t; FETCH ALL FROM c").await, "3");
    assert_eq!(client.ask("FETCH c").await, "");
    assert_eq!(client.code("COMMIT; FETCH c").await, "34000");
    assert_eq!(client.ask("FETCH ALL FROM held").await, "1, 2, 3");
    assert_eq!(client.code("DECLARE held CURSOR WITH HOLD FOR SELECT 1").await, "42P03");
    assert_eq!(client.code("CLOSE held; FETCH held").await, "34000");
}

#[tokio::test]
async fn rolling_back_to_a_savepoint_closes_later_cursors_whatever_their_names() {
    let (_, mut client) = start(NUMBERS).await;
    client.ask("BEGIN; DECLARE kept CURSOR FOR TABLE t; DECLARE c CURSOR FOR TABLE t; SAVEPOINT s").await;
    client.ask("CLOSE c; DECLARE c CURSOR FOR SELECT 7; ROLLBACK TO s").await;
    assert_eq!(client.ask("FETCH 1 FROM kept").await, "1");
    assert_eq!(client.code("FETCH c").await, "34000");
}

/// Leaves out each row's commit number.
fn changes(rows: &str) -> Vec<&str> {
    rows.split(", ").filter_map(|row| Some(row.split_once('|')?.1)).collect()
}

#[tokio::test]
async fn a_fetch_waits_for_changes_and_loses_none_when_cancelled() {
    let (database, mut client) = start(NUMBERS).await;
    client.ask("DECLARE c CURSOR FOR SUBSCRIBE SELECT a FROM t WHERE a > 2").await;
    assert_eq!(changes(&client.ask("FLUSH; FETCH ALL FROM c").await), ["snapshot|NULL|3", "ready|NULL|NULL"]);
    assert_eq!(client.ask("FETCH ALL FROM c WITH (timeout = '1 ms')").await, "");

    let canceller = client.0.canceller();
    let (code, ()) = tokio::join!(biased; client.code("FETCH ALL FROM c"), async { canceller.cancel() });
    assert_eq!(code, "57014");

    let (rows, _) =
        tokio::join!(biased; client.ask("FETCH 1 FROM c"), database.execute("INSERT INTO t VALUES (4)", &[]));
    assert_eq!(changes(&rows), ["insert|NULL|4"]);
    let rows = client.ask("TRUNCATE t; INSERT INTO t VALUES (3); FLUSH; FETCH ALL FROM c").await;
    assert_eq!(changes(&rows), ["commit|NULL|NULL", "delete|NULL|4", "commit|NULL|NULL"]);
}
