//! Rules that fail, and `RETRY`, `SKIP` and `DISABLE`.

use super::{commit_each, notes, open};

const DIVIDES: &str = "
    CREATE STREAM s (n int, label text) WITH (retention = '1 minute');
    CREATE TABLE notes (id serial PRIMARY KEY, note text);
    CREATE TABLE offsets (n int); INSERT INTO offsets VALUES (0);
    CREATE RULE r ON s DO (
      INSERT INTO notes (note) SELECT string_agg(concat(n, label), '+' ORDER BY label) FROM s;
      UPDATE offsets o SET n = o.n WHERE EXISTS (SELECT FROM s WHERE 1 / (s.n + o.n) < 9))";
const STATE: &str = "SELECT status, waiting, error FROM tidewatch.rules";

#[tokio::test]
async fn batches_wait_in_order_across_a_restart_and_past_retention() {
    let home = tempfile::tempdir().unwrap();
    let (database, mut client) = open(Some(home.path()), &[DIVIDES, "INSERT INTO s VALUES (1)"]).await;
    assert_eq!(client.ask("INSERT INTO s VALUES (0, 'a'), (0, NULL)").await, "INSERT 0 2");
    assert_eq!(client.0.take_notices()[0].report.message, "rule \"r\" failed: statement 2: division by zero");
    commit_each(&mut client, &["INSERT INTO s VALUES (2)", "INSERT INTO s VALUES (-1)", "INSERT INTO s VALUES (3)"])
        .await;
    assert_eq!(notes(&mut client).await, "1");
    assert_eq!(client.ask("SELECT count(*) FROM s").await, "6");
    database.close().await;

    let (database, mut client) = open(Some(home.path()), &["ADVANCE CLOCK TO '2000-02-01'"]).await;
    assert_eq!(client.ask("SELECT count(*) FROM s").await, "0");
    assert_eq!(database.failed_rules(), [("r".into(), "statement 2: division by zero".into())]);
    commit_each(&mut client, &["ALTER RULE r RETRY", "BEGIN; ALTER RULE r SKIP; ROLLBACK"]).await;
    assert_eq!(client.ask(STATE).await, "failed|4|statement 2: division by zero");

    client.ask("UPDATE offsets SET n = 1; ALTER RULE r RETRY").await;
    assert_eq!(notes(&mut client).await, "0a+0, 2");
    assert_eq!(client.ask(STATE).await, "failed|2|statement 2: division by zero");
    client.ask("ALTER RULE r SKIP; INSERT INTO s VALUES (4)").await;
    assert_eq!(notes(&mut client).await, "3, 4");
    assert_eq!(client.ask(STATE).await, "active|0|NULL");
    assert_eq!(database.failed_rules(), []);
    let runs = "SELECT string_agg(concat(rows_in, CASE WHEN error IS NOT NULL THEN '!' END), ' ' ORDER BY run)";
    assert_eq!(client.ask(&format!("{runs} FROM tidewatch.rule_runs")).await, "1 2! 2! 2 1 1! 1 1");
    assert_eq!(client.ask("SELECT count(*) FROM tidewatch.rule_batches").await, "0");
}

#[tokio::test]
async fn a_replaced_rule_keeps_its_batches_and_a_dropped_one_leaves_nothing() {
    let large = "INSERT INTO s SELECT n, repeat('x', 200) FROM generate_series(0, 19999) n";
    let (database, mut client) = open(None, &[DIVIDES, "INSERT INTO s VALUES (0)", large]).await;
    let elsewhere = "CREATE STREAM t (n int, label text); CREATE OR REPLACE RULE r ON t DO (DELETE FROM notes)";
    assert_eq!(client.code(elsewhere).await, "55000");
    client
        .ask("CREATE OR REPLACE RULE r ON s DO (INSERT INTO notes (note) SELECT 1 / count(label) + sum(n) FROM s)")
        .await;
    assert_eq!(client.ask("SELECT waiting FROM tidewatch.rules").await, "2");
    client.ask("ALTER RULE r SKIP").await;
    assert_eq!(notes(&mut client).await, "199990000");
    commit_each(&mut client, &["INSERT INTO s VALUES (0)", "DROP RULE r"]).await;
    for table in ["rules", "rule_runs", "rule_batches"] {
        assert_eq!(client.ask(&format!("SELECT count(*) FROM tidewatch.{table}")).await, "0");
    }
    assert_eq!(database.failed_rules(), []);
}

#[tokio::test]
async fn a_failure_undoes_its_own_rule_alone() {
    let rules = "
        CREATE TABLE parents (n int PRIMARY KEY);
        CREATE TABLE children (n int REFERENCES parents DEFERRABLE INITIALLY DEFERRED);
        CREATE STREAM echoes (n int);
        CREATE RULE q ON s DO (INSERT INTO echoes SELECT n FROM s; INSERT INTO children SELECT n FROM s);
        CREATE RULE z ON echoes DO (INSERT INTO notes (note) VALUES ('echo'))";
    let (_database, mut client) = open(None, &[DIVIDES, rules, "INSERT INTO s VALUES (7)"]).await;
    assert_eq!(notes(&mut client).await, "7");
    assert_eq!(client.ask("SELECT name, status FROM tidewatch.rules ORDER BY 1").await, "q|failed, r|active, z|active");
    client.ask("INSERT INTO parents VALUES (7); ALTER RULE q RETRY").await;
    assert_eq!(notes(&mut client).await, "echo");
}

#[tokio::test]
async fn a_disabled_rule_misses_its_batches() {
    let (_database, mut client) = open(None, &[DIVIDES, "ALTER RULE r DISABLE", "INSERT INTO s VALUES (0)"]).await;
    assert_eq!(client.ask(STATE).await, "disabled|0|NULL");
    commit_each(&mut client, &["ALTER RULE r ENABLE", "INSERT INTO s VALUES (2)", "ALTER RULE r RETRY"]).await;
    assert_eq!(notes(&mut client).await, "2");
}
