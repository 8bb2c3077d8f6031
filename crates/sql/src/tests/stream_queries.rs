//! `SELECT STREAM`, ROWTIME, windows of time and `CHANGES`.

use tidewatch_plan::{Query, Relation};
use tidewatch_types::Value;

use super::*;

fn query(sql: &str) -> Query {
    Query::clone(&select(&bound(sql).statement).query)
}

fn names(sql: &str) -> String {
    Vec::from_iter(select(&bound(sql).statement).fields.iter().map(|field| field.name.as_str())).join(" ")
}

#[test]
fn a_statement_says_whether_it_streams_and_has_markers() {
    let (plain, marked, bare) = ((false, false), (true, false), (true, true));
    let cases = [
        ("SELECT STREAM * FROM trades", bare),
        ("select /* */ stream DISTINCT at FROM trades", bare),
        ("SELECT STREAM (price + 1) FROM trades", bare),
        ("SELECT STREAM at, 1 FROM trades", bare),
        ("SELECT STREAM NOT price > 1 FROM trades", bare),
        ("SELECT STREAM CASE WHEN true THEN 1 END FROM trades", bare),
        ("WITH t AS (TABLE trades) (SELECT STREAM \"symbol\" FROM t)", bare),
        ("TABLE dear UNION ALL SELECT STREAM uri FROM counts", bare),
        ("DECLARE c CURSOR FOR SELECT STREAM 'a' FROM trades", bare),
        ("COPY (SELECT STREAM * FROM dear) TO STDOUT", bare),
        ("EXPLAIN SELECT STREAM $1::int FROM trades", bare),
        ("SUBSCRIBE SELECT STREAM * FROM trades", marked),
        ("SUBSCRIBE TO dear", marked),
        ("SUBSCRIBE TO edits", marked),
        ("SUBSCRIBE SELECT _op FROM CHANGES(big) c", marked),
        ("SUBSCRIBE trades WITH (since = '2026-01-01')", marked),
        ("SUBSCRIBE trades", plain),
        ("SUBSCRIBE SELECT count(*) FROM dear", plain),
        ("SELECT * FROM dear", plain),
        ("SELECT * FROM (SELECT STREAM * FROM trades) t", plain),
    ];
    for (sql, expected) in cases {
        let bound = bound(sql);
        assert_eq!((select(&bound.statement).streaming, select(&bound.statement).bare), expected, "{sql}");
    }
    let sql = "SUBSCRIBE (SELECT STREAM * FROM trades) WITH (since = '-infinity')";
    assert_eq!(bound(sql).options(&source(sql), &[]).unwrap().since, Some(i64::MIN));
}

#[test]
fn a_column_may_be_named_stream() {
    let lists = ["", ", commit", "AS s", "= 'a'", "|| 'a'", "::name", "NOT IN ('a')", "BETWEEN 'a' AND 'b'", "ISNULL"];
    for list in lists {
        let statement = bound(&format!("SELECT stream {list} FROM tidewatch.late_rows")).statement;
        assert!(matches!(statement, Statement::Select(_)), "{list}");
    }
    assert_eq!(names("SELECT stream * 2 FROM (SELECT 1 AS stream) t"), "?column?");
    assert_eq!(names("SELECT stream AT TIME ZONE 'UTC' FROM (SELECT now() AS stream) t"), "timezone");
    assert_eq!(names("SELECT STREAM stream FROM tidewatch.late_rows"), "stream");
}

#[test]
fn rowtime_is_hidden_and_passed_along() {
    assert_eq!(
        names("SELECT *, ROWTIME, p.ROWTIME, FLOOR(ROWTIME TO DAY) FROM pagerequests p"),
        "uri ip rowtime rowtime floor"
    );
    assert_eq!(query("SELECT ROWTIME FROM trades"), query("SELECT at FROM trades"));
    let sources = [
        "dear",
        "edits",
        "(SELECT upper(uri) FROM pagerequests ORDER BY ip LIMIT 5) t",
        "(TABLE dear UNION ALL SELECT uri FROM counts UNION ALL TABLE dear) t",
        "(SELECT at FROM trades UNION SELECT ROWTIME FROM counts) t",
        "(SELECT DISTINCT at FROM trades) t",
        "(SELECT count(*) FROM trades GROUP BY date_bin('5 min', at, 'epoch')) t",
        "(WITH w AS (TABLE dear) SELECT 1 FROM w, w v) t",
        "(quotes JOIN dear USING (symbol)) t",
        "TUMBLE((TABLE dear), ROWTIME, '1 s')",
    ];
    for source in sources {
        let query = query(&format!("SUBSCRIBE SELECT ROWTIME FROM {source}"));
        assert!(query.free_columns().is_empty() && query.outputs[0].ty == Type::TimestampTz, "{source}");
    }
    assert_eq!(query("SELECT ROWTIME FROM (SELECT 1 AS rowtime FROM trades) t").outputs[0].ty, Type::Int4);
}

#[test]
fn a_stream_orders_the_windows_that_need_it() {
    let is_ordered = |rest: &str| {
        let mut is_ordered = false;
        query(&format!("SELECT {rest}")).relation.walk(&mut |relation| {
            is_ordered |= matches!(relation, Relation::Window { order, .. } if !order.is_empty());
        });
        is_ordered
    };
    assert!(is_ordered("lag(price) OVER w FROM trades WINDOW w AS (PARTITION BY symbol)"));
    assert!(is_ordered("count(*) OVER (RANGE INTERVAL '1' HOUR PRECEDING) FROM dear"));
    assert!(is_ordered("sum(count(*)) OVER (ROWS 2 PRECEDING) FROM dear GROUP BY FLOOR(ROWTIME TO DAY)"));
    assert!(!is_ordered("count(*) OVER (PARTITION BY symbol) FROM trades"));
    assert!(!is_ordered("row_number() OVER () FROM trades GROUP BY symbol"));
    assert!(!is_ordered("row_number() OVER () FROM (TABLE trades ORDER BY price) t"));
    assert!(!is_ordered("row_number() OVER () FROM log"));
}

#[test]
fn page_requests_are_counted_by_the_minute_and_compared_with_their_day() {
    let per_minute = "SELECT STREAM ROWTIME, uri, COUNT(*) FROM PageRequests GROUP BY FLOOR(ROWTIME TO MINUTE), uri";
    assert_eq!(names(per_minute), "rowtime uri count");
    let view = "CREATE VIEW PageRequestsWithCount AS
        SELECT STREAM ROWTIME, uri, COUNT(*) OVER lastHour AS hourlyRate, COUNT(*) OVER lastDay / 24 AS hourlyRateLastDay
        FROM PageRequests
        WINDOW lastHour AS (PARTITION BY uri RANGE INTERVAL '1' HOUR PRECEDING),
            lastDay AS (PARTITION BY uri RANGE INTERVAL '1' DAY PRECEDING)";
    let catalog = define(&CATALOG, view).unwrap();
    let busy = source("SELECT STREAM * FROM PageRequestsWithCount WHERE hourlyRate > hourlyRateLastDay * 3");
    assert_eq!(select(&bind(&busy, &[], &environment(&catalog)).unwrap().statement).fields.len(), 4);
}

#[test]
fn the_lengths_of_windows_are_pinned_and_exact() {
    let sql = |size, least| format!("SELECT STREAM * FROM HOP(trades, at, '1 hour', '{size}') WHERE price > {least}");
    let first = bound(&sql("1 day", 1));
    assert!(first.fits(&source(&sql("1 day", 2)), &[], &environment(&CATALOG)));
    assert!(!first.fits(&source(&sql("2 day", 1)), &[], &environment(&CATALOG)));
    assert_eq!(first.arguments(&source(&sql("1 day", 2)), &[], None).unwrap(), [Value::Numeric(2.into())]);
    assert_eq!(query(&sql("1 day", 1)), query(&sql("24 hours", 1)));
    let nested = "SELECT * FROM TUMBLE((SELECT * FROM TUMBLE(dear, ROWTIME, '1 s')), window_start, '1 h') w";
    assert_eq!(names(nested), "symbol window_start window_end");
}

#[test]
fn changes_read_their_relation_and_all_that_it_reads() {
    let sql = "SELECT STREAM *, big.ROWTIME FROM CHANGES(public.big)";
    let ids = ["orders", "big"].map(|name| CATALOG.find("public", name).unwrap().id);
    assert_eq!(names(sql), "_op _changed id worth rowtime");
    assert_eq!(*select(&bound(sql).statement).reads, ids);
    assert_eq!(query(sql).relation.tables(), [ids[1].changes()]);
}

#[test]
fn misuses_are_named() {
    assert_failures(&[
        ("SELECT ROWTIME FROM log", "42703", "rowtime"),
        ("SELECT ROWTIME FROM trades, counts", "42702", "rowtime"),
        ("SELECT ROWTIME FROM (SELECT DISTINCT symbol FROM trades) t", "42703", "rowtime"),
        ("SELECT ROWTIME FROM (TABLE dear UNION TABLE dear) t", "42703", "rowtime"),
        ("SELECT ROWTIME FROM (TABLE dear UNION ALL SELECT line FROM log) t", "42703", "rowtime"),
        ("SELECT ROWTIME FROM pagerequests GROUP BY uri", "42803", "pagerequests.rowtime"),
        ("SELECT at FROM trades GROUP BY FLOOR(ROWTIME TO DAY)", "42803", "trades.at"),
        ("SELECT ROWTIME FROM (SELECT at AS rowtime FROM orders) t GROUP BY FLOOR(ROWTIME TO DAY)", "42803", "rowtime"),
        ("SELECT FLOOR(at TO fortnight) FROM trades", "22023", "fortnight"),
        ("SELECT CEIL(at TO DAY) FROM trades", "0A000", "CEIL"),
        ("SELECT STREAM random() FROM trades", "0A000", "random()"),
        ("INSERT INTO log SELECT STREAM symbol FROM trades", "0A000", "SELECT STREAM"),
        ("CREATE TABLE t AS SELECT * FROM (SELECT STREAM * FROM trades) t", "0A000", "SELECT STREAM"),
        ("CREATE MATERIALIZED VIEW m AS SELECT STREAM * FROM trades", "0A000", "SELECT STREAM"),
        ("SUBSCRIBE log WITH (since = '-infinity')", "0A000", "since"),
        ("SELECT * FROM TUMBLE(trades, at)", "42883", "TUMBLE"),
        ("SELECT * FROM SESSION(1, at, '1 s')", "42883", "SESSION"),
        ("SELECT * FROM TUMBLE(trades, price, '1 s')", "42804", "timestamp"),
        ("SELECT * FROM TUMBLE(trades, now(), '1 s')", "0A000", "time"),
        ("SELECT * FROM TUMBLE(trades, at, $1)", "0A000", "constant"),
        ("SELECT * FROM TUMBLE(trades, at, at - at)", "0A000", "constant"),
        ("SELECT * FROM TUMBLE(trades, at, NULL)", "22023", "null"),
        ("SELECT * FROM TUMBLE(trades, at, '1 month')", "22023", "months"),
        ("SELECT * FROM HOP(trades, at, '0', '1 s')", "22023", "greater than zero"),
        ("SELECT * FROM HOP(trades, at, '1 ms', '1 day')", "54000", "slide"),
        ("SELECT * FROM CHANGES(log)", "0A000", "plain SELECT"),
        ("SELECT * FROM edits", "0A000", "plain SELECT"),
        ("INSERT INTO log SELECT _op FROM edits", "0A000", "CHANGES"),
        ("CREATE MATERIALIZED VIEW m AS TABLE edits", "0A000", "CHANGES"),
        ("SELECT STREAM * FROM CHANGES(trades)", "42809", "stream"),
        ("SELECT STREAM * FROM CHANGES(edits)", "0A000", "CHANGES of a view"),
        ("SELECT STREAM * FROM CHANGES(pg_class)", "0A000", "pg_class"),
        ("WITH log AS (SELECT 1) SELECT STREAM * FROM CHANGES(log)", "0A000", "WITH"),
    ]);
}
