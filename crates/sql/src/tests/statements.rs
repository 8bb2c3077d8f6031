//! Tidewatch's own statements and refusals, and what a caller is handed.

use std::time::Duration;

use tidewatch_types::{Field, SqlState, Value};

use super::*;
use crate::{Options, bind_view};

#[test]
fn refusals_name_the_construct() {
    let cases = [
        ("SELECT * FROM log TABLESAMPLE SYSTEM (1)", "TABLESAMPLE"),
        ("SELECT 1 BETWEEN SYMMETRIC 2 AND 0", "SYMMETRIC"),
        ("SELECT x'1f'", "bit string"),
        ("SUBSCRIBE SELECT random()", "random()"),
        ("SUBSCRIBE SELECT * FROM log FOR UPDATE", "FOR UPDATE"),
        ("WITH a AS (SELECT random()) SELECT * FROM a, a b", "volatile"),
        ("WITH a AS (DELETE FROM log RETURNING *) SELECT * FROM a", "a write in WITH"),
        ("WITH RECURSIVE a AS (SELECT 1 UNION (SELECT * FROM a LIMIT 1)) TABLE a", "LIMIT"),
        ("DELETE FROM big", "view"),
        ("CREATE TABLE t (a int UNIQUE DEFERRABLE)", "DEFERRABLE"),
        ("CREATE INDEX ON log (lower(line))", "expression"),
        ("CREATE TRIGGER t AFTER INSERT ON log", "CREATE TRIGGER"),
        ("COPY log FROM '/etc/passwd'", "file"),
        ("EXPLAIN ANALYZE RULE r", "RULE"),
        ("FETCH BACKWARD FROM c", "BACKWARD"),
        ("SELECT 1 INTO t", "SELECT INTO"),
        ("MOVE 1 IN c", "MOVE"),
        ("DECLARE c SCROLL CURSOR FOR SELECT 1", "SCROLL"),
        ("DECLARE c BINARY CURSOR FOR SELECT 1", "BINARY"),
        ("SELECT 1 AS U&\"a\"", "U&"),
        ("COPY log TO $$file$$", "file"),
        ("COMMENT ON ROLE admin IS 'a'", "COMMENT ON ROLE"),
        ("DROP RULE r ON log", "rule"),
        ("ALTER SEQUENCE q SET LOGGED", "SET LOGGED"),
        ("ALTER FUNCTION f LEAKPROOF", "LEAKPROOF"),
        ("ALTER ROLE ALL SET a = 1", "ALTER ROLE ALL"),
        ("PREPARE p AS MERGE INTO log", "MERGE"),
        ("SET SESSION AUTHORIZATION DEFAULT", "SET SESSION AUTHORIZATION"),
    ];
    for (sql, construct) in cases {
        let error = failure(sql);
        assert!(error.code == SqlState::FEATURE_NOT_SUPPORTED && error.message.contains(construct), "{sql}: {error}");
    }
    assert_eq!(failure("DELETE FROM tidewatch.templates").code, SqlState::INSUFFICIENT_PRIVILEGE);
    assert_eq!(failure("DROP TABLE tidewatch.templates").code, SqlState::INSUFFICIENT_PRIVILEGE);
}

#[test]
fn refusals_say_what_to_do_instead() {
    let cases = [
        ("ALTER NOTIFICATION n SET (body = 'a')", "CREATE OR REPLACE NOTIFICATION"),
        ("ALTER SOURCE s SET (path = 'a')", "CREATE OR REPLACE SOURCE"),
        ("ALTER WINDOW w ADD COLUMN a int", "create it again"),
        ("ALTER TABLE trades ADD COLUMN a int", "create it again"),
        ("CREATE INDEX ON trades (symbol)", "window"),
        ("TRUNCATE trades", "retention"),
        ("SELECT * FROM TUMBLE(TABLE trades, DESCRIPTOR(at), INTERVAL '1 s')", "TUMBLE(relation, time, size)"),
        ("SELECT * FROM TABLE(TUMBLE(TABLE trades, DESCRIPTOR(at), INTERVAL '1 s'))", "function alone"),
    ];
    for (sql, words) in cases {
        let error = failure(sql);
        assert!(error.hint.as_ref().is_some_and(|hint| hint.contains(words)), "{sql}: {error:?}");
    }
}

#[test]
fn the_columns_of_windows_and_notifications_are_renamed() {
    let script = "CREATE WINDOW w AS SELECT symbol FROM trades KEEP 1 ROW; ALTER WINDOW w RENAME COLUMN symbol TO a;
        CREATE NOTIFICATION n (price int); ALTER NOTIFICATION n RENAME price TO b";
    let catalog = define(&CATALOG, script).unwrap();
    let position = |relation, column| catalog.find("public", relation).unwrap().column_position(column);
    assert_eq!([position("w", "a"), position("n", "b")], [Some(0), Some(5)]);
    assert_eq!(define(&catalog, "ALTER TABLE n RENAME device TO c").unwrap_err().code, SqlState::FEATURE_NOT_SUPPORTED);
}

#[test]
fn every_spelling_of_subscribe_is_one_query() {
    let spellings = [
        "SUBSCRIBE TO public.log",
        "subscribe select * from log",
        "SUBSCRIBE TO (TABLE log) WITH (snapshot)",
        "COPY (SUBSCRIBE log WITH (snapshot = off)) TO STDOUT CSV HEADER",
        "DECLARE c NO SCROLL CURSOR WITH HOLD FOR SUBSCRIBE (SELECT line, level FROM log)",
        "EXPLAIN SUBSCRIBE TO log",
    ];
    let first = bound("SUBSCRIBE log").statement;
    spellings.iter().for_each(|sql| assert_eq!(select(&bound(sql).statement).query, select(&first).query, "{sql}"));
}

#[test]
fn options_take_literals_and_parameters() {
    let options = |sql, parameters: &[Value<'_>]| try_bind(sql, &[Some(Type::Text)])?.options(&source(sql), parameters);
    assert_eq!(
        options("SUBSCRIBE log WITH (snapshot = false, conflate = '250 ms', after = $1)", &["12".into()]),
        Ok(Options {
            snapshot: false,
            conflate: Some(Duration::from_millis(250)),
            after: Some(12),
            ..Options::default()
        })
    );
    assert_eq!(options("FETCH ALL c WITH (timeout = '0 s')", &[]).unwrap().timeout, Some(Duration::ZERO));
    assert_eq!(options("SUBSCRIBE log WITH (after = -1)", &[]).unwrap_err().code, SqlState::INVALID_PARAMETER_VALUE);
    assert_eq!(options("SUBSCRIBE log WITH (timeout = '1 s')", &[]).unwrap_err().position, Some(21));
}

#[test]
fn session_statements() {
    let cases = [
        ("BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY", r#"Begin { tag: "BEGIN", read_only: Some(true) }"#),
        ("END WORK", "Commit"),
        ("SET TIME ZONE -8", r#"Set { name: "timezone", value: Some("-8"), local: false }"#),
        ("SET LOCAL DateStyle TO ISO, 'MDY'", r#"Set { name: "datestyle", value: Some("iso, MDY"), local: true }"#),
        ("SET app.x = DEFAULT", r#"Set { name: "app.x", value: None, local: false }"#),
        ("SHOW TRANSACTION ISOLATION LEVEL", r#"Show(Some("transaction_isolation"))"#),
        ("DEALLOCATE PREPARE ALL", "Deallocate(None)"),
        ("FETCH FORWARD 10 IN c", "Fetch { count: Some(10) }"),
        ("CLOSE ALL", "CloseAll"),
        ("VACUUM (ANALYZE, VERBOSE off) log", r#"Nothing("VACUUM")"#),
    ];
    cases.iter().for_each(|(sql, expected)| assert_eq!(format!("{:?}", bound(sql).statement), *expected));

    let Statement::Prepare { types, source, .. } = bound("PREPARE p (int) AS SELECT $1, nope").statement else {
        panic!()
    };
    assert_eq!(bind(&source, &types, &environment(&CATALOG)).unwrap_err().position, Some(31));
    let Statement::Execute(execute) = bound("EXECUTE p ('7')").statement else { panic!() };
    assert_eq!(execute.arguments(&[Type::Int4], &environment(&CATALOG)).unwrap()[0].as_constant(), Some(Value::Int(7)));
}

#[test]
fn writes_yield_keys_and_whole_rows() {
    use Type::{Int4, Int8, Text};
    let cases: [(_, &[Type]); 4] = [
        ("INSERT INTO log (level) VALUES (1)", &[Text, Int4, Int8]),
        ("UPDATE log SET level = 1", &[Int8, Text, Int4, Int8]),
        ("DELETE FROM log", &[Int8]),
        ("DELETE FROM quotes", &[Text]),
    ];
    for (sql, types) in cases {
        let Statement::Write(write) = bound(sql).statement else { panic!() };
        assert_eq!(Vec::from_iter(write.query.outputs.iter().map(|output| output.ty)), types);
    }
    let Statement::CopyFrom(copy) = bound("COPY orders (trader, id) FROM STDIN").statement else { panic!() };
    assert_eq!([copy.row[0].as_column(), copy.row[1].as_column()], [Some(1), Some(0)]);
    assert_eq!(copy.rules.checks[0].name, "orders_qty_check");
}

#[test]
fn a_materialized_view_is_stored_only_for_plain_reads() {
    let relation = |name| CATALOG.find("public", name).unwrap();
    let tables = |sql| select(&bound(sql).statement).query.relation.tables();
    assert_eq!(tables("TABLE totals"), [relation("totals").id]);
    let reads = select(&bound("SUBSCRIBE totals").statement).reads.clone();
    assert_eq!(*reads, ["orders", "big", "totals"].map(|name| relation(name).id));
    assert_eq!(tables("SUBSCRIBE totals"), [relation("orders").id]);
    assert_eq!(
        bind_view(relation("totals"), &environment(&CATALOG)).unwrap().0.relation.tables(),
        [relation("orders").id]
    );
}

#[test]
fn a_view_does_not_see_later_columns() {
    let mut catalog = define(&CATALOG, "CREATE VIEW pairs AS SELECT * FROM log, quotes").unwrap();
    let read = |catalog: &Catalog| bind(&source("TABLE pairs"), &[], &environment(catalog)).unwrap().statement;
    let mut log = (**catalog.find("public", "log").unwrap()).clone();
    log.columns.push(Field::new("extra", Type::Bool).into());
    catalog.insert(log.into());
    assert_eq!(select(&read(&catalog)).query.outputs[2].ty, Type::Text);
}
