//! Creating, changing and dropping streams, and writing to them.

use tidewatch_types::time::{DAY, MINUTE, SECOND};

use super::*;
use crate::bind_standing;
use crate::catalog::{Definition, LATE_ROWS, Stream, Watermark};

fn relation<'c>(catalog: &'c Catalog, name: &str) -> &'c Definition {
    catalog.find("public", name).unwrap()
}

fn stream<'c>(catalog: &'c Catalog, name: &str) -> &'c Stream {
    relation(catalog, name).as_stream().unwrap()
}

#[test]
fn a_stored_row_ends_with_what_is_hidden() {
    use Type::{Int8, Numeric, Text, TimestampTz};
    let layout = |id| (CATALOG.stored_types(id).unwrap(), CATALOG.rowtime(id));
    let id = |name| relation(&CATALOG, name).id;
    assert_eq!(layout(id("pagerequests")), (vec![Text, Text, TimestampTz, Int8], Some(2)));
    assert_eq!(layout(id("trades")), (vec![TimestampTz, Text, Numeric, Int8], Some(0)));
    assert_eq!(
        layout(id("log").changes()),
        (vec![Text, Text.array(), Text, Type::Int4, Text.array(), TimestampTz, Int8], Some(5))
    );
    assert_eq!(layout(id("log")).1, None);
    assert_eq!(layout(LATE_ROWS).1, Some(5));

    let Statement::Write(write) = bound("INSERT INTO pagerequests VALUES ('/') RETURNING ROWTIME").statement else {
        panic!()
    };
    assert_eq!(Vec::from_iter(write.query.outputs.iter().map(|output| output.ty)), layout(id("pagerequests")).0);
    assert_eq!(write.returning.unwrap().outputs.plain().unwrap()[0].as_column(), Some(2));
    let Statement::CopyFrom(copy) = bound("COPY trades FROM STDIN").statement else { panic!() };
    assert_eq!((copy.row.len(), &*copy.rules.checks[0].name), (4, "trades_price_check"));
    assert_eq!(select(&bound("COPY pagerequests TO STDOUT").statement).fields.len(), 2);
}

#[test]
fn options_are_set_and_reset() {
    let script =
        "CREATE STREAM s (n int, t timestamp) WITH (rowtime = t, lateness = INTERVAL '2' SECOND, idle = '1 min')";
    let catalog = define(&CATALOG, script).unwrap();
    let watermark = Watermark::Rows { lateness: 2 * SECOND, idle: Some(MINUTE) };
    assert_eq!(*stream(&catalog, "s"), Stream::new(1, watermark));
    assert!(relation(&catalog, "s").columns[1].not_null);

    let script = "ALTER STREAM s SET (retention = '7 days', lateness = '0'); ALTER STREAM s RESET (idle);
        ALTER STREAM s RENAME t TO rowtime; ALTER STREAM s RENAME TO r; COMMENT ON STREAM r IS 'readings'";
    let expected = Stream { retention: Some(7 * DAY), ..Stream::new(1, Watermark::Rows { lateness: 0, idle: None }) };
    assert_eq!(*stream(&define(&catalog, script).unwrap(), "r"), expected);
}

#[test]
fn a_derived_stream_takes_its_rowtime_from_its_query() {
    let rows = Watermark::Rows { lateness: 0, idle: None };
    let cases = [
        ("AS SELECT STREAM symbol, at FROM trades", (1, Watermark::Query), 2),
        ("AS SELECT STREAM symbol FROM dear", (1, Watermark::Query), 2),
        ("(n, t) AS SELECT STREAM count(*), ROWTIME FROM trades GROUP BY FLOOR(at TO HOUR)", (1, Watermark::Query), 2),
        (
            "AS SELECT STREAM count(*) FROM trades GROUP BY FLOOR(at AT TIME ZONE 'CET' TO DAY)",
            (1, Watermark::Query),
            2,
        ),
        ("AS SELECT STREAM window_end FROM TUMBLE(trades, at, '1 h') GROUP BY 1", (1, Watermark::Query), 2),
        ("AS SELECT STREAM window_start FROM HOP(trades, at, '1 h', '2 h') GROUP BY 1", (0, Watermark::Query), 1),
        ("AS SELECT STREAM window_start FROM SESSION(trades, at, '1 h') GROUP BY 1", (0, Watermark::Query), 1),
        ("AS SELECT STREAM symbol FROM dear UNION ALL SELECT uri FROM counts", (1, Watermark::Query), 2),
        ("AS SELECT STREAM _op FROM edits", (1, Watermark::Query), 2),
        ("AS SELECT STREAM at::date FROM trades GROUP BY 1", (1, Watermark::Clock), 1),
        ("WITH (rowtime = t, lateness = '0') AS SELECT STREAM ip::timestamp AS t FROM pagerequests", (0, rows), 1),
    ];
    for (rest, expected, outputs) in cases {
        let catalog = define(&CATALOG, &format!("CREATE STREAM s {rest}")).unwrap_or_else(|it| panic!("{rest}: {it}"));
        let Stream { rowtime, watermark, .. } = *stream(&catalog, "s");
        assert_eq!((rowtime, watermark), expected, "{rest}");
        let bind = || bind_standing(relation(&catalog, "s"), &environment(&catalog)).unwrap().0;
        assert_eq!((bind().outputs.len(), bind()), (outputs, bind()), "{rest}");
    }
}

#[test]
fn a_replaced_stream_keeps_its_id() {
    let script =
        "CREATE OR REPLACE STREAM s (id serial, k int GENERATED ALWAYS AS IDENTITY, n int DEFAULT 1 CHECK (n > 0));
        CREATE OR REPLACE STREAM d AS SELECT STREAM n FROM s WHERE n > 1";
    let first = define(&CATALOG, script).unwrap();
    assert_eq!(define(&first, &script.replace(" > ", ">")).unwrap().version(), first.version());

    let changed = script.replace("));", ")) WITH (retention = '1 day');").replace("n > 1", "n > 2");
    let second = define(&first, &changed).unwrap();
    let ids: Vec<_> = second.changes(&first).map(|pair| pair.map(|it| it.map(|it| it.id))).collect();
    assert_eq!(ids, ["s", "d"].map(|name| [Some(relation(&first, name).id); 2]));
    assert_eq!(stream(&second, "s").retention, Some(DAY));

    for (from, to) in
        [("DEFAULT 1", "DEFAULT 2"), ("n > 0", "n > 5"), ("IDENTITY", "IDENTITY (START 5)"), ("M n", "M k")]
    {
        assert_eq!(define(&first, &script.replace(from, to)).unwrap_err().code.to_string(), "42P16", "{to}");
    }
}

#[test]
fn what_a_derived_stream_reads_must_go_on_streaming() {
    let script = "CREATE VIEW v AS SELECT symbol FROM trades; CREATE STREAM a AS SELECT STREAM * FROM v;
        CREATE STREAM b AS SELECT STREAM * FROM a JOIN log ON line = symbol";
    let catalog = define(&CATALOG, script).unwrap();
    let cases = [
        ("CREATE OR REPLACE STREAM a AS SELECT STREAM symbol FROM b", "42P17"),
        ("CREATE OR REPLACE STREAM a AS SELECT STREAM symbol FROM a", "42P17"),
        ("CREATE OR REPLACE VIEW v AS SELECT symbol FROM b", "42P17"),
        ("CREATE OR REPLACE VIEW v AS SELECT symbol FROM quotes", "42P17"),
        ("CREATE OR REPLACE VIEW v AS SELECT symbol FROM trades LIMIT 1", "0A000"),
        ("ALTER TABLE log DROP level", "2BP01"),
        ("DROP STREAM a", "2BP01"),
    ];
    for (sql, code) in cases {
        assert_eq!(define(&catalog, sql).expect_err(sql).code.to_string(), code, "{sql}");
    }
    define(&catalog, "ALTER TABLE log ADD extra int; CREATE OR REPLACE VIEW v AS SELECT * FROM dear").unwrap();
    assert!(define(&catalog, "DROP STREAM trades CASCADE").unwrap().find("public", "b").is_none());
}

#[test]
fn a_stream_outlives_what_its_defaults_and_checks_use() {
    let script = "CREATE SEQUENCE q; CREATE FUNCTION ok(int) RETURNS bool LANGUAGE sql RETURN $1 > 0;
        CREATE STREAM s (n int DEFAULT nextval('q') CHECK (ok(n))); DROP SEQUENCE q CASCADE; DROP FUNCTION ok CASCADE";
    let catalog = define(&CATALOG, script).unwrap();
    assert!(relation(&catalog, "s").columns[0].default.is_none() && stream(&catalog, "s").checks.is_empty());
}

#[test]
fn misuses_are_named() {
    assert_failures(&[
        ("CREATE STREAM s (a int PRIMARY KEY)", "0A000", "PRIMARY KEY"),
        ("CREATE STREAM s (a int, UNIQUE (a))", "0A000", "UNIQUE"),
        ("CREATE STREAM s (a int REFERENCES orders)", "0A000", "FOREIGN KEY"),
        ("CREATE STREAM s (LIKE orders INCLUDING ALL)", "0A000", "index"),
        ("CREATE STREAM s (t timestamp) WITH (rowtime = t)", "22023", "lateness"),
        ("CREATE STREAM s (t timestamp) WITH (lateness = '1 s')", "22023", "rowtime"),
        ("CREATE STREAM s (t timestamp) WITH (idle = '1 s')", "22023", "rowtime"),
        ("CREATE STREAM s (t date) WITH (rowtime = t, lateness = '0')", "42804", "timestamp"),
        ("CREATE STREAM s (t date) WITH (rowtime = u, lateness = '0')", "42703", "\"u\""),
        ("CREATE STREAM s (a int) WITH (retention = '1 month')", "22023", "months"),
        ("CREATE STREAM s (a int) WITH (retention = '-1 s')", "22023", "negative"),
        ("CREATE STREAM s (a int) WITH (retention = 7)", "22023", "interval"),
        ("CREATE STREAM s (a int) WITH (since = '-infinity')", "22023", "since"),
        ("CREATE STREAM s (a int) WITH (keep = '1 s')", "42601", "keep"),
        ("CREATE STREAM s (rowtime timestamptz)", "42P16", "ROWTIME"),
        ("CREATE STREAM s AS SELECT STREAM ip::timestamptz AS rowtime FROM pagerequests", "42P16", "ROWTIME"),
        ("CREATE STREAM s AS SELECT * FROM trades", "42P17", "SELECT STREAM"),
        ("CREATE STREAM s AS SELECT STREAM count(*) FROM trades", "0A000", "streaming query"),
        ("CREATE VIEW v AS SELECT STREAM count(*) FROM trades", "0A000", "streaming query"),
        ("CREATE STREAM s AS SELECT STREAM current_user FROM trades", "0A000", "current_user"),
        ("CREATE OR REPLACE STREAM log (a int)", "42809", "not a stream"),
        ("CREATE OR REPLACE STREAM counts (uri text, count bigint)", "42P16", "source"),
        ("ALTER STREAM trades RESET (rowtime, lateness)", "42P16", "ROWTIME"),
        ("ALTER STREAM trades RESET (lateness)", "22023", "lateness"),
        ("ALTER STREAM trades RENAME symbol TO rowtime", "42P16", "ROWTIME"),
        ("ALTER STREAM trades ADD a int", "0A000", "ADD"),
        ("ALTER STREAM counts SET (since = '-infinity')", "0A000", "since"),
        ("ALTER STREAM log SET (retention = '1 s')", "42809", "not a stream"),
        ("DROP TABLE trades", "42809", "not a table"),
        ("TRUNCATE trades", "42809", "not a table"),
        ("CREATE INDEX ON trades (symbol)", "42809", "index"),
        ("UPDATE trades SET price = 1", "42809", "update stream"),
        ("DELETE FROM trades", "42809", "delete from stream"),
        ("INSERT INTO trades DEFAULT VALUES ON CONFLICT DO NOTHING", "0A000", "ON CONFLICT"),
        ("INSERT INTO counts DEFAULT VALUES", "42809", "change stream"),
        ("COPY tidewatch.late_rows FROM STDIN", "42501", "late_rows"),
        ("ADVANCE STREAM counts TO now()", "42809", "advance"),
        ("ADVANCE STREAM pagerequests TO now()", "42809", "advance"),
        ("ADVANCE STREAM log TO now()", "42809", "not a stream"),
        ("ADVANCE STREAM trades TO 5", "42804", "watermark"),
    ]);
}
