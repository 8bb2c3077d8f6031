//! Explicit transactions are serializable, and include DDL.

use tidewatch_engine::{Database, Options, Status};

use crate::client::{Client, start};

const DOCTORS: &str = "CREATE TABLE doctors (id int PRIMARY KEY, ward int, on_call bool);
    CREATE INDEX ON doctors (ward);
    INSERT INTO doctors SELECT n, n / 2, true FROM generate_series(0, 199) n";

/// Runs two transactions that overlap, and gives what the second's `COMMIT` says.
async fn overlap(first: &str, second: &str) -> (String, Client) {
    let (database, mut a) = start(DOCTORS).await;
    let mut b = Client(database.session());
    a.ask(&format!("BEGIN; {first}")).await;
    b.ask(&format!("BEGIN; {second}")).await;
    a.ask("COMMIT").await;
    let said =
        b.0.execute("COMMIT", &[]).await.map_or_else(|error| error.code.to_string(), |done| done.tag.to_string());
    assert_eq!(b.0.status(), Status::Idle);
    (said, b)
}

#[tokio::test]
async fn anomalies_are_refused() {
    let leave =
        |id| format!("SELECT * FROM doctors WHERE ward = 1; UPDATE doctors SET on_call = false WHERE id = {id}");
    let join = |id| format!("SELECT count(*) FROM doctors WHERE ward = 500; INSERT INTO doctors VALUES ({id}, 500)");
    let (add, insert) = ("UPDATE doctors SET ward = ward + 1 WHERE id = 0", "INSERT INTO doctors VALUES (300)");
    for (anomaly, first, second) in [
        ("write skew", &*leave(2), &*leave(3)),
        ("a phantom", &join(300), &join(301)),
        ("a lost update", add, add),
        ("a duplicate key", insert, insert),
        (
            "a skipped row that went",
            "DELETE FROM doctors WHERE id = 1",
            "INSERT INTO doctors VALUES (1), (300) ON CONFLICT DO NOTHING",
        ),
        ("a row that a truncate missed", insert, "TRUNCATE doctors"),
        ("a dropped table", "DROP TABLE doctors", insert),
        ("one name twice", "CREATE TABLE t (a int)", "CREATE TABLE t (b int)"),
        (
            "a row that a new index refuses",
            "DELETE FROM doctors WHERE id % 2 = 0; CREATE UNIQUE INDEX ON doctors (ward)",
            "INSERT INTO doctors VALUES (300, 1)",
        ),
    ] {
        assert_eq!(overlap(first, second).await.0, "40001", "{anomaly}");
    }
}

#[tokio::test]
async fn transactions_that_do_not_meet_both_commit() {
    let leave = |ward| format!("UPDATE doctors SET on_call = false WHERE ward = {ward}");
    let (said, mut client) = overlap(&leave(1), &leave(2)).await;
    assert_eq!(said, "COMMIT");
    assert_eq!(client.ask("SELECT id FROM doctors WHERE NOT on_call ORDER BY id").await, "2, 3, 4, 5");
    assert_eq!(overlap("CREATE TABLE t (a int)", &leave(2)).await.0, "COMMIT");
    assert_eq!(overlap("DELETE FROM doctors", "SELECT * FROM doctors").await.0, "COMMIT");

    let (said, mut client) = overlap(&leave(1), "CREATE INDEX ON doctors (on_call)").await;
    assert_eq!(said, "COMMIT");
    assert_eq!(client.ask("SELECT id FROM doctors WHERE on_call = false ORDER BY id").await, "2, 3");
}

#[tokio::test]
async fn a_transaction_sees_one_snapshot_and_its_own_writes() {
    let (database, mut inside) =
        start("CREATE TABLE t (a int); CREATE MATERIALIZED VIEW n AS SELECT count(*) FROM t").await;
    let mut outside = Client(database.session());
    assert_eq!(inside.ask("BEGIN; INSERT INTO t VALUES (1); CREATE TABLE u (b int); TABLE n").await, "1");
    assert_eq!(outside.ask("INSERT INTO t VALUES (2), (3); TABLE t").await, "2, 3");
    assert_eq!(outside.ask("TABLE n").await, "2");
    assert_eq!(outside.code("TABLE u").await, "42P01");
    assert_eq!(inside.ask("INSERT INTO u TABLE t; TABLE u").await, "1");
    inside.ask("ROLLBACK").await;
    assert_eq!(inside.code("TABLE u").await, "42P01");
    assert_eq!(inside.ask("CREATE TABLE u (c text); INSERT INTO u VALUES ('new'); TABLE u").await, "new");
}

#[tokio::test]
async fn a_failed_transaction_takes_only_its_end() {
    let (_, mut client) = start("CREATE TABLE t (a int)").await;
    assert_eq!(client.code("BEGIN; INSERT INTO t VALUES (1); SELECT 1 / 0").await, "22012");
    assert_eq!(client.0.status(), Status::Failed);
    for sql in ["SELECT 1", "TABLE missing", "BEGIN"] {
        assert_eq!(client.code(sql).await, "25P02");
    }
    assert_eq!(client.ask("COMMIT").await, "ROLLBACK");
    assert_eq!(client.ask("TABLE t").await, "");
    assert_eq!(client.code("BEGIN READ ONLY; DELETE FROM t").await, "25006");
    assert_eq!(client.ask("ROLLBACK; DELETE FROM t").await, "DELETE 0");
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_transfers_keep_the_total() {
    let home = tempfile::tempdir().unwrap();
    let database = Database::open(Options { data: Some(home.path().into()), ..Options::default() }).await.unwrap();
    let mut client = Client(database.session());
    client.ask("CREATE TABLE accounts (id int PRIMARY KEY, balance int, moves int)").await;
    client.ask("INSERT INTO accounts SELECT n, 100, 0 FROM generate_series(0, 3) n").await;
    let transfer = |seed: u64| {
        let (mut session, mut random) = (database.session(), fastrand::Rng::with_seed(seed));
        tokio::spawn(async move {
            for _ in 0..20 {
                let (from, to) = (random.u8(0..4), random.u8(0..4));
                let script = format!(
                    "UPDATE accounts SET balance = balance - 7, moves = moves + 1 WHERE id = {from};
                     UPDATE accounts SET balance = balance + 7 WHERE id = {to}"
                );
                if seed.is_multiple_of(2) {
                    session.execute(&script, &[]).await.expect("an implicit transaction never conflicts");
                    continue;
                }
                while let Err(error) = session.execute(&format!("BEGIN; {script}; COMMIT"), &[]).await {
                    assert_eq!(error.code.as_str(), "40001");
                }
            }
        })
    };
    for task in Vec::from_iter((0..6).map(transfer)) {
        assert_eq!(client.ask("SELECT sum(balance) FROM accounts").await, "400");
        task.await.unwrap();
    }
    assert_eq!(client.ask("SELECT sum(balance), sum(moves) FROM accounts").await, "400|120");
}
