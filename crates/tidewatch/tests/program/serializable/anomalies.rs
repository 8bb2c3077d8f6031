//! The anomalies that have names, each made on purpose.

use tokio_postgres::Client;

use super::{CONFLICT, ask};
use crate::support::{Server, rows};

const SCHEMA: &str = "CREATE TABLE wards (id int PRIMARY KEY, name text);
    INSERT INTO wards SELECT generate_series(0, 120), 'ward';
    CREATE TABLE doctors (id int PRIMARY KEY, ward int REFERENCES wards, shifts int);
    INSERT INTO doctors SELECT n, n / 2, 1 FROM generate_series(0, 199) n;
    CREATE VIEW staffing AS SELECT ward, count(*) FROM doctors GROUP BY ward;
    CREATE MATERIALIZED VIEW kept AS TABLE staffing;
    CREATE STREAM calls (ward int);
    CREATE WINDOW last_call AS TABLE calls KEEP 1 ROWS;
    CREATE TABLE beds (n int); INSERT INTO beds VALUES (1); CREATE UNIQUE INDEX one_each ON beds (n);
    CREATE TABLE log (n int)";

const HIRE: &str = "INSERT INTO doctors VALUES (500, 110, 1)";

/// Each is a name, what one transaction does, and what another does and commits meanwhile. The other has read `log`, to
/// which the first then writes, so the first can come neither before it nor after it.
const ANOMALIES: &[(&str, &str, &str)] = &[
    ("write skew", "SELECT shifts FROM doctors WHERE id = 3", "UPDATE doctors SET shifts = 0 WHERE id = 3"),
    (
        "a lost update",
        "UPDATE doctors SET shifts = shifts + 1 WHERE id = 3",
        "UPDATE doctors SET shifts = 5 WHERE id = 3",
    ),
    ("a phantom at a key", "SELECT FROM doctors WHERE id = 500", HIRE),
    ("a phantom in a range", "SELECT FROM doctors WHERE id BETWEEN 400 AND 600", HIRE),
    ("a phantom in an index", "SELECT FROM doctors WHERE ward = 110", HIRE),
    (
        "a row that moves into an index's range",
        "SELECT FROM doctors WHERE ward = 110",
        "UPDATE doctors SET ward = 110 WHERE id = 0",
    ),
    ("a phantom in an aggregate", "SELECT max(id) FROM doctors", HIRE),
    ("a phantom under a limit", "SELECT id FROM doctors ORDER BY id LIMIT 1", "INSERT INTO doctors VALUES (-1)"),
    ("a phantom in a join", "SELECT FROM wards w JOIN doctors d ON d.ward = w.id WHERE w.id = 110", HIRE),
    ("a phantom in a view", "SELECT FROM staffing WHERE ward = 110", HIRE),
    ("a phantom in a materialized view", "SELECT FROM kept WHERE ward = 110", HIRE),
    ("a phantom in a stream", "SELECT count(*) FROM calls", "INSERT INTO calls VALUES (1)"),
    ("a phantom in a window", "TABLE last_call", "INSERT INTO calls VALUES (1)"),
    ("a phantom that an update missed", "UPDATE doctors SET shifts = 2 WHERE ward = 110", HIRE),
    ("a child whose parent has gone", HIRE, "DELETE FROM wards WHERE id = 110"),
    ("a parent that has gained a child", "DELETE FROM wards WHERE id = 110", HIRE),
    ("a duplicate that has gone", "INSERT INTO doctors VALUES (3)", "DELETE FROM doctors WHERE id = 3"),
    (
        "a row that a new check refuses",
        "INSERT INTO doctors VALUES (500, 1, 9)",
        "ALTER TABLE doctors ADD CHECK (shifts < 5)",
    ),
    ("a new check that a row breaks", "ALTER TABLE doctors ADD CHECK (id < 300)", HIRE),
    ("a copy that lacks a row", "CREATE TABLE copy AS TABLE doctors", HIRE),
    (
        "a view that was replaced",
        "TABLE staffing",
        "CREATE OR REPLACE VIEW staffing AS SELECT 1 AS ward, 2::bigint AS count",
    ),
    ("a phantom in the catalog", "SELECT FROM pg_class WHERE relname = 'new'", "CREATE TABLE new ()"),
    ("a name that was looked up", "SELECT to_regclass('new')", "CREATE TABLE new ()"),
    ("a table that was missing", "TABLE new", "CREATE TABLE new ()"),
    ("a drop that found nothing", "DROP TABLE IF EXISTS new", "CREATE TABLE new ()"),
    (
        "a row that a dropped index kept out",
        "INSERT INTO beds VALUES (1) ON CONFLICT DO NOTHING",
        "DROP INDEX one_each",
    ),
];

/// Whether `first`, which may fail, can still commit once `other` has.
async fn both_commit(a: &Client, b: &Client, schema: usize, first: &str, other: &str) -> bool {
    a.batch_execute(&format!("CREATE SCHEMA s{schema}; SET search_path = s{schema}; {SCHEMA}")).await.unwrap();
    a.batch_execute("BEGIN; INSERT INTO log VALUES (1); SAVEPOINT s").await.unwrap();
    if ask(a, first).await.is_err() {
        a.batch_execute("ROLLBACK TO s").await.unwrap();
    }
    b.batch_execute(&format!("SET search_path = s{schema}; BEGIN; TABLE log; {other}; COMMIT")).await.unwrap();
    ask(a, "COMMIT").await.inspect_err(|code| assert_eq!(code, CONFLICT, "{first}")).is_ok()
}

#[tokio::test]
async fn each_is_refused() {
    let server = Server::in_memory();
    let (a, b, mut allowed) = (server.connect().await, server.connect().await, Vec::<&str>::new());
    for (number, (name, first, other)) in ANOMALIES.iter().enumerate() {
        allowed.extend(both_commit(&a, &b, number, first, other).await.then_some(*name));
    }
    assert!(allowed.is_empty(), "{allowed:#?}");
}

#[tokio::test]
async fn their_near_misses_commit() {
    let server = Server::in_memory();
    let (a, b) = (server.connect().await, server.connect().await);
    let near_misses = [
        ("SELECT FROM doctors WHERE id BETWEEN 400 AND 499", HIRE),
        ("SELECT FROM doctors WHERE ward = 111", HIRE),
        ("INSERT INTO doctors VALUES (3)", "UPDATE doctors SET shifts = 5 WHERE id = 3"),
        (HIRE, "UPDATE wards SET name = 'new' WHERE id = 110"),
        (HIRE, "CREATE TABLE new ()"),
        ("INSERT INTO calls VALUES (1)", "INSERT INTO calls VALUES (2)"),
    ];
    for (number, (first, other)) in near_misses.into_iter().enumerate() {
        assert!(both_commit(&a, &b, number, first, other).await, "{first} beside {other}");
    }
}

/// A report sees a batch closed, so no receipt may join that batch afterwards.
#[tokio::test]
async fn what_a_reader_has_seen_stays_true() {
    const REPORT: &str = "SELECT count(*) FROM receipts WHERE batch = (TABLE open_batch) - 1";
    let server = Server::in_memory();
    let (clerk, other) = (server.connect().await, server.connect().await);
    other.batch_execute("CREATE TABLE open_batch AS SELECT 1 AS n; CREATE TABLE receipts (batch int)").await.unwrap();
    clerk.batch_execute("BEGIN; INSERT INTO receipts TABLE open_batch").await.unwrap();
    other.batch_execute("UPDATE open_batch SET n = 2").await.unwrap();
    assert_eq!(rows(&other, &format!("BEGIN READ ONLY; {REPORT}; COMMIT")).await, ["0"]);
    assert_eq!(ask(&clerk, "COMMIT").await, Err(CONFLICT.into()));
    assert_eq!(rows(&other, REPORT).await, ["0"]);
}
