//! Changes to the catalog: what survives reopening, what live queries see, and how transactions stay serializable.

use crate::client::{Client, start};
use crate::durability::open;
use crate::live::{on_each, started, told};

#[tokio::test]
async fn each_change_survives_reopening() {
    let home = tempfile::tempdir().unwrap();
    for (change, query, answer) in [
        (
            "CREATE SCHEMA app; CREATE TABLE app.p (id serial PRIMARY KEY, x int)",
            "INSERT INTO app.p (x) VALUES (5) RETURNING id",
            "1",
        ),
        ("ALTER TABLE app.p SET SCHEMA public", "INSERT INTO p (x) VALUES (6) RETURNING id", "2"),
        (
            "CREATE TABLE c (junk int, p int REFERENCES p ON UPDATE CASCADE); INSERT INTO c VALUES (0, 2)",
            "INSERT INTO c VALUES (0, 9)",
            "23503",
        ),
        ("CREATE MATERIALIZED VIEW v AS SELECT sum(p) FROM c; ALTER TABLE c DROP junk", "TABLE v", "2"),
        (
            "ALTER TABLE p ALTER id TYPE bigint, ADD y int GENERATED ALWAYS AS (x * 2) STORED",
            "TABLE p",
            "1|5|10, 2|6|12",
        ),
        (
            "ALTER TABLE p RENAME x TO z; ALTER TABLE c RENAME TO d",
            "UPDATE p SET id = 7, z = 1 WHERE id = 2 RETURNING y",
            "2",
        ),
        ("ALTER TABLE d ADD PRIMARY KEY (p)", "TABLE v", "7"),
        ("ALTER TABLE d DROP CONSTRAINT d_pkey, ADD CHECK (p > 1)", "INSERT INTO d VALUES (1)", "23514"),
        ("CREATE FUNCTION f(a int, b int) RETURNS int RETURN a * b", "SELECT f(2, 3)", "6"),
        ("CREATE AGGREGATE product(int) (SFUNC = f, STYPE = int, INITCOND = 2)", "SELECT product(z) FROM p", "10"),
        ("CREATE OR REPLACE FUNCTION f(a int, b int) RETURNS int RETURN a + b", "SELECT product(z) FROM p", "8"),
        (
            "CREATE TABLE copy AS TABLE p; TRUNCATE p RESTART IDENTITY CASCADE",
            "SELECT nextval('p_id_seq'), count(*) FROM copy",
            "1|2",
        ),
        ("SELECT setval('p_id_seq', 50, false)", "SELECT nextval('p_id_seq')", "50"),
        ("DROP SCHEMA public CASCADE", "CREATE TABLE t (a int)", "3F000"),
        ("ALTER SCHEMA app RENAME TO public", "CREATE TABLE p (a int)", "CREATE TABLE"),
    ] {
        let (database, mut client) = open(home.path()).await.unwrap();
        client.ask(change).await;
        database.close().await;
        let (database, mut client) = open(home.path()).await.unwrap();
        let is_error = answer.len() == 5 && !answer.contains('|');
        let given = if is_error { client.code(query).await.into() } else { client.ask(query).await };
        assert_eq!(given, answer, "{change}");
        database.close().await;
    }
}

#[tokio::test]
async fn a_sequence_repeats_no_value_after_an_unclean_stop() {
    let home = tempfile::tempdir().unwrap();
    let draws = ["INSERT INTO t DEFAULT VALUES RETURNING id", "SELECT nextval('t_id_seq')"];
    let mut last = 0;
    for (round, count) in [1, 1, 33, 33, 34, 34].into_iter().enumerate() {
        let (database, mut client) = open(home.path()).await.unwrap();
        client.ask("CREATE TABLE IF NOT EXISTS t (id serial)").await;
        let before = database.last_commit();
        for _ in 0..count {
            let value = client.ask(draws[round % 2]).await.parse().unwrap();
            assert!(value > std::mem::replace(&mut last, value));
        }
        assert!(round % 2 == 0 || database.last_commit() - before <= 2, "a sync serves many values");
    }
}

const LEDGER: &str = "
    CREATE TABLE t (junk int, id int PRIMARY KEY, x int);
    INSERT INTO t VALUES (0, 1, 10);
    CREATE FUNCTION f(x int) RETURNS int RETURN x + 1;
    CREATE VIEW v AS SELECT id, f(x) FROM t;
    CREATE MATERIALIZED VIEW total AS SELECT sum(f) FROM v";

#[tokio::test(flavor = "multi_thread")]
async fn subscriptions_outlast_changes_that_keep_their_meaning() {
    on_each(LEDGER, async |database, client| {
        let mut feed = started(database, &["TABLE v", "TABLE total"]).await;
        for sql in [
            "CREATE OR REPLACE FUNCTION f(x int) RETURNS int RETURN x + 1",
            "CREATE OR REPLACE VIEW v AS select id,  f(x) from t",
            "CREATE OR REPLACE MATERIALIZED VIEW total AS SELECT sum(f) FROM v",
            "ALTER TABLE t ADD CHECK (x > 0), ALTER x SET NOT NULL, ADD UNIQUE (x)",
            "ALTER TABLE t RENAME x TO y; ALTER TABLE t RENAME TO u; ALTER VIEW v RENAME TO w",
            "BEGIN; ALTER TABLE u ADD z int; ROLLBACK; REFRESH MATERIALIZED VIEW total",
            "UPDATE u SET y = 20",
        ] {
            client.ask(sql).await;
        }
        assert_eq!(told(client, &mut feed).await, ["commit 0: [1, 11]>[1, 21] 1: [11]>[21]"]);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_of_meaning_ends_subscriptions_and_refills_views() {
    on_each(LEDGER, async |database, client| {
        for (sql, total) in [
            ("ALTER TABLE t DROP junk; UPDATE t SET x = 20", "21"),
            ("ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 20)", "42"),
            ("CREATE OR REPLACE FUNCTION f(x int) RETURNS int RETURN x * 2", "80"),
            ("CREATE OR REPLACE VIEW v AS SELECT id, f(id) FROM t", "4"),
            ("CREATE OR REPLACE MATERIALIZED VIEW total AS SELECT max(f) FROM v", "2"),
        ] {
            client.ask("TABLE total").await;
            let mut feed = started(database, &["TABLE total"]).await;
            client.ask(sql).await;
            assert_eq!(client.ask("TABLE total").await, total, "{sql}");
            assert_eq!(told(client, &mut feed).await, ["ended 0: 55000"], "{sql}");
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn functions_aggregates_and_cascades_are_live() {
    let setup = "
        CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY, p int REFERENCES p ON DELETE CASCADE, x int);
        INSERT INTO p VALUES (1), (2); INSERT INTO c VALUES (1, 1, 10), (2, 2, 5);
        CREATE AGGREGATE total(int) (SFUNC = int4pl, STYPE = int, MSFUNC = int4pl, MINVFUNC = int4mi, MSTYPE = int);
        CREATE FUNCTION best(wanted int) RETURNS int LANGUAGE sql AS 'SELECT x FROM c WHERE p = wanted ORDER BY x DESC';
        CREATE FUNCTION above(n int) RETURNS TABLE (id int) LANGUAGE sql AS 'SELECT id FROM c WHERE x > n'";
    on_each(setup, async |database, client| {
        let mut feed =
            started(database, &["SELECT total(x) FROM c", "SELECT best(id) FROM p", "SELECT * FROM above(7)"]).await;
        client.ask("INSERT INTO c VALUES (3, 2, 8)").await;
        client.ask("DELETE FROM p WHERE id = 1").await;
        assert_eq!(
            told(client, &mut feed).await,
            ["commit 0: [15]>[23] 1: [5]>[8] 2: +[3]", "commit 0: [23]>[13] 1: -[10] 2: -[1]"]
        );
        // These bodies look their names up when they are called.
        client.ask("ALTER TABLE c RENAME TO d").await;
        let mut ends = told(client, &mut feed).await;
        ends.sort();
        assert_eq!(ends, ["ended 1: 55000", "ended 2: 55000"]);
    })
    .await;
}

#[tokio::test]
async fn a_transaction_fails_just_if_a_concurrent_commit_undermines_it() {
    let setup = "
        CREATE TABLE p (id int PRIMARY KEY, x int); CREATE TABLE c (p int REFERENCES p); CREATE TABLE loose (p int);
        INSERT INTO p VALUES (1, 1); CREATE VIEW v AS SELECT 1 AS one";
    for (own, other, conflicts) in [
        ("INSERT INTO c VALUES (1)", "DELETE FROM p", true),
        ("DELETE FROM p", "INSERT INTO c VALUES (1)", true),
        ("TRUNCATE p CASCADE", "INSERT INTO c VALUES (1)", true),
        ("INSERT INTO c VALUES (1)", "UPDATE p SET x = 2; INSERT INTO c VALUES (1)", false),
        ("INSERT INTO loose VALUES (9)", "ALTER TABLE loose ADD FOREIGN KEY (p) REFERENCES p", true),
        ("ALTER TABLE loose ADD FOREIGN KEY (p) REFERENCES p", "INSERT INTO loose VALUES (9)", true),
        ("DELETE FROM p", "CREATE TABLE n (p int REFERENCES p); INSERT INTO n VALUES (1)", true),
        ("INSERT INTO p VALUES (2, 1)", "CREATE UNIQUE INDEX ON p (x)", true),
        ("INSERT INTO p VALUES (2)", "ALTER TABLE p ALTER x SET NOT NULL", true),
        ("ALTER TABLE p ALTER x SET NOT NULL", "INSERT INTO p VALUES (2)", true),
        ("ALTER TABLE p ADD y int", "INSERT INTO p VALUES (2)", true),
        ("INSERT INTO p VALUES (2)", "ALTER TABLE p ADD y int", true),
        ("INSERT INTO loose TABLE v", "CREATE OR REPLACE VIEW v AS SELECT 2 AS one", true),
        ("INSERT INTO loose TABLE v", "ALTER TABLE p ADD y int; CREATE INDEX ON loose (p)", false),
        (
            "SAVEPOINT s; UPDATE p SET x = 0 WHERE id = 5; ROLLBACK TO s; INSERT INTO loose VALUES (1)",
            "UPDATE p SET x = 2",
            false,
        ),
    ] {
        let (database, mut client) = start(setup).await;
        client.ask(&format!("BEGIN; {own}")).await;
        Client(database.session()).ask(other).await;
        let code = client.0.execute("COMMIT", &[]).await.err().map(|error| error.code.as_str());
        assert_eq!(code, conflicts.then_some("40001"), "{own} against {other}");
    }
}

#[tokio::test]
async fn what_is_not_enforced_is_refused() {
    let (_, mut client) =
        start("CREATE TABLE t (a int PRIMARY KEY, b text); CREATE FUNCTION f() RETURNS int RETURN 1").await;
    for (sql, named) in [
        ("CREATE TEMPORARY TABLE u (a int)", "TEMPORARY"),
        ("CREATE TABLE u (a int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED)", "DEFERRABLE"),
        ("CREATE TABLE u (a int UNIQUE NULLS NOT DISTINCT)", "NULLS NOT DISTINCT"),
        ("CREATE INDEX ON t (lower(b))", "expression"),
        ("CREATE FUNCTION g() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END'", "plpgsql"),
        ("CREATE FUNCTION g() RETURNS int LANGUAGE sql AS 'DELETE FROM t RETURNING a'", "one query"),
        ("CREATE FUNCTION g() RETURNS int LANGUAGE sql AS 'SELECT g()'", "recursive"),
        ("CREATE OR REPLACE FUNCTION f() RETURNS int RETURN f()", "recursive"),
        ("EXPLAIN (ANALYZE) RULE r", "ANALYZE"),
        ("SUBSCRIBE SELECT lastval()", "volatile"),
    ] {
        let error = client.error(sql).await;
        assert!(error.code.as_str() == "0A000" && error.message.contains(named), "{sql}: {error}");
    }
    client.ask("EXPLAIN (COSTS OFF, FORMAT TEXT, ANALYZE false) SELECT f()").await;
}

#[tokio::test]
async fn concurrent_transactions_cannot_break_a_partial_or_deferred_key() {
    let tables = "CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1);
        CREATE TABLE c (a int, p int REFERENCES p INITIALLY DEFERRED); CREATE UNIQUE INDEX ON c (a) WHERE a > 0";
    for (own, other) in [
        ("INSERT INTO c VALUES (1)", "INSERT INTO c VALUES (1)"),
        ("INSERT INTO c VALUES (0), (0)", "CREATE UNIQUE INDEX ON c (a) WHERE a = 0"),
        ("CREATE UNIQUE INDEX ON c (a) WHERE a = 0", "INSERT INTO c VALUES (0), (0)"),
        ("INSERT INTO c VALUES (1, 1)", "DELETE FROM p"),
        ("DELETE FROM p", "INSERT INTO c VALUES (1, 1)"),
    ] {
        let (database, mut client) = start(tables).await;
        client.ask(&format!("BEGIN; {own}")).await;
        Client(database.session()).ask(other).await;
        assert_eq!(client.code("COMMIT").await, "40001", "{own} against {other}");
    }
}
