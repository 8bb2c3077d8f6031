//! Settings, prepared statements, notices and cancelling.

use tidewatch_engine::{Reply, Then, Type, Value};

use crate::client::{show, start};

#[tokio::test]
async fn settings_follow_transactions_and_are_reported() {
    let (_, mut client) = start("").await;
    assert!(client.0.take_reports().contains(&("TimeZone", "UTC".into())));
    let noon = "SELECT timestamptz '2026-01-01 12:00+00'::text";
    assert_eq!(client.ask(&format!("SET TIME ZONE 'Asia/Tokyo'; {noon}")).await, "2026-01-01 21:00:00+09");
    assert_eq!(client.0.take_reports(), [("TimeZone", "Asia/Tokyo".into())]);
    assert_eq!(client.ask(&format!("BEGIN; SET LOCAL timezone = 'UTC'; {noon}")).await, "2026-01-01 12:00:00+00");
    assert_eq!(client.ask("COMMIT; BEGIN; SET timezone = 'UTC'; ROLLBACK; SHOW timezone").await, "Asia/Tokyo");
    assert_eq!(client.0.take_reports(), []);
    assert_eq!(client.ask("RESET ALL; SHOW timezone").await, "UTC");
    assert_eq!(client.ask("SET app.tenant = 'x'; SHOW app.tenant").await, "x");
}

#[tokio::test]
async fn a_setting_that_would_not_be_honoured_is_refused() {
    let (_, mut client) = start("").await;
    for (sql, code) in [
        ("SET datestyle = 'German'", "0A000"),
        ("SET lock_timeout = '5s'", "0A000"),
        ("SET statement_timeout = 'soon'", "22023"),
        ("SET client_encoding = 'LATIN1'", "0A000"),
        ("SET server_version = '9'", "55P02"),
        ("SET timezone = 'Nowhere/Land'", "22023"),
        ("SET work_mem = 'plenty'", "22023"),
        ("SET default_with_oids = true", "0A000"),
        ("SET nonsense = 1", "42704"),
    ] {
        assert_eq!(client.code(sql).await, code, "{sql}");
    }
    client.ask("SET default_transaction_read_only = on").await;
    assert_eq!(client.code("CREATE TABLE t (a int)").await, "25006");
    assert_eq!(client.ask("BEGIN READ WRITE; CREATE TABLE t (a int); COMMIT").await, "COMMIT");
}

#[tokio::test]
async fn the_settings_that_open_a_dump_are_taken() {
    let (_, mut client) = start("").await;
    let opening = "SET statement_timeout = 0; SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0;
        SET transaction_timeout = 0; SET client_encoding = 'UTF8'; SET standard_conforming_strings = on;
        SELECT pg_catalog.set_config('search_path', '', false); SET check_function_bodies = false;
        SET xmloption = content; SET client_min_messages = warning; SET escape_string_warning = off;
        SET row_security = off; SET synchronize_seqscans TO off; SET default_tablespace = '';
        SET default_table_access_method = heap; SET default_with_oids = false";
    assert_eq!(client.ask(&format!("{opening}; SHOW check_function_bodies")).await, "off");
    assert_eq!(client.ask("SET work_mem = 65536; SHOW work_mem").await, "64MB");
    assert_eq!(client.ask("SET maintenance_work_mem = '1024MB'; SHOW maintenance_work_mem").await, "1GB");
    assert_eq!(client.ask("RESET work_mem; SHOW work_mem").await, "4MB");
}

#[tokio::test]
async fn row_security_off_lifts_no_policy() {
    let (_, mut client) = start(
        "CREATE TABLE t (a int); INSERT INTO t VALUES (1), (2); CREATE ROLE web; GRANT ALL ON t TO web;
        CREATE POLICY low ON t USING (a < 2); ALTER TABLE t ENABLE ROW LEVEL SECURITY",
    )
    .await;
    assert_eq!(client.ask("SET row_security = off; SELECT count(*) FROM t").await, "2");
    assert_eq!(client.ask("SET ROLE web; TABLE t").await, "1");
    assert_eq!(client.code("INSERT INTO t VALUES (3)").await, "42501");
}

#[tokio::test]
async fn a_prepared_statement_survives_ddl_unless_its_columns_change() {
    let (_, mut client) = start("CREATE TABLE t (a int)").await;
    client.ask("PREPARE p AS SELECT * FROM t WHERE a > $1").await;
    assert_eq!(client.code("PREPARE p AS SELECT 1").await, "42P05");
    assert_eq!(
        client.ask("DROP TABLE t; CREATE TABLE t (a int); INSERT INTO t VALUES (5); EXECUTE p(2 + 2)").await,
        "5"
    );
    client.ask("DROP TABLE t; CREATE TABLE t (a int, b int)").await;
    assert_eq!(client.error("EXECUTE p(1)").await.message, "cached plan must not change result type");
    assert_eq!(client.code("DEALLOCATE p; EXECUTE p(1)").await, "26000");
}

#[tokio::test]
async fn parameters_are_typed_by_the_statement() {
    let (database, mut client) = start("CREATE TABLE t (a smallint, b numeric, c date)").await;
    let insert = "INSERT INTO t VALUES ($1, $2, $3) RETURNING *";
    assert_eq!(client.0.prepare(insert, &[]).unwrap().parameters(), [Type::Int2, Type::Numeric, Type::Date]);
    let outcome = database.execute(insert, &[1.into(), 2.into(), "2026-03-07".into()]).await.unwrap();
    assert_eq!(show(&outcome, client.0.zone()), "1|2|2026-03-07");
    for (first, code) in [(Value::Int(1 << 20), "22003"), (Value::Bool(true), "42804")] {
        let error = database.execute(insert, &[first, Value::Null, Value::Null]).await.unwrap_err();
        assert_eq!(error.code.as_str(), code);
    }
}

#[tokio::test]
async fn a_panic_fails_only_its_statement() {
    let (_, mut client) = start("CREATE TABLE t (a int)").await;
    let prepared = client.0.prepare("INSERT INTO t VALUES ($1)", &[]).unwrap();
    let mistyped = client.0.run(&prepared, vec!["text".into()], Then::Sync).await;
    assert_eq!(mistyped.err().unwrap().code.as_str(), "XX000");
    assert_eq!(client.ask("INSERT INTO t VALUES (1); TABLE t").await, "1");
}

#[tokio::test]
async fn a_plan_follows_the_indexes() {
    let (_, mut client) = start("CREATE TABLE t (a int); INSERT INTO t SELECT * FROM generate_series(1, 1000)").await;
    let explain = "EXPLAIN SELECT * FROM t WHERE a = 5";
    assert!(!client.ask(explain).await.contains("by_a"));
    assert!(client.ask(&format!("CREATE INDEX by_a ON t (a); {explain}")).await.contains("by_a"));
    client.ask("CREATE INDEX IF NOT EXISTS by_a ON t (a)").await;
    assert_eq!(client.0.take_notices()[0].report.message, "relation \"by_a\" already exists, skipping");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_long_query_leaves_the_runtime_free_and_can_be_cancelled() {
    let (_, mut client) = start("").await;
    let canceller = client.0.canceller();
    let Ok(Reply::Rows(mut rows)) = client.reply("SELECT count(*) FROM generate_series(1, 1000000000000)").await else {
        panic!()
    };
    let counting = tokio::spawn(async move { rows.next(1).await });
    tokio::spawn(async move { canceller.cancel() });
    assert_eq!(counting.await.unwrap().unwrap_err().code.as_str(), "57014");
    assert_eq!(client.ask("SELECT 1").await, "1");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_that_works_or_waits_too_long_is_cancelled() {
    let (_database, mut client) = start("CREATE TABLE t (a int)").await;
    assert_eq!(client.ask("SET statement_timeout = 120000; SHOW statement_timeout").await, "2min");
    client.ask("DECLARE c CURSOR FOR SUBSCRIBE t; FETCH ALL FROM c").await;
    for sql in ["SELECT count(*) FROM generate_series(1, 1000000000000)", "FETCH ALL FROM c"] {
        let error = client.error(&format!("SET LOCAL statement_timeout = '0.02 s'; {sql}")).await;
        assert_eq!(error.message, "canceling statement due to statement timeout", "{sql}");
    }
    assert_eq!(
        client.ask("INSERT INTO t VALUES (1); FETCH 1 FROM c").await.split_once('|').unwrap().1,
        "insert|NULL|1"
    );
}

#[tokio::test]
async fn a_write_is_explained_and_not_done() {
    let (_, mut client) = start("CREATE TABLE t (a int PRIMARY KEY); INSERT INTO t VALUES (1)").await;
    for sql in ["DELETE FROM t WHERE a = 1", "UPDATE t SET a = 2 RETURNING a", "INSERT INTO t VALUES (3)"] {
        let plan = client.ask(&format!("EXPLAIN {sql}")).await;
        assert!(plan.starts_with(&format!("{} on t, ", &sql[..6])), "{plan}");
    }
    assert_eq!(client.ask("TABLE t").await, "1");
}

#[tokio::test]
async fn explain_abridges_a_column_whose_expression_doubles_at_every_level() {
    let (_, mut client) = start("CREATE TABLE t (n int)").await;
    let doubled = format!("{}t{}", "(SELECT n + n AS n FROM ".repeat(40), ") s".repeat(40));
    let plan = client.ask(&format!("EXPLAIN SUBSCRIBE SELECT * FROM {doubled} WHERE n > 1")).await;
    assert!(plan.contains('…') && plan.len() < 10_000, "{plan}");
}
