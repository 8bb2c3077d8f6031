//! Windows and their mirrors.

mod mirrors;
mod model;

use crate::client::start;
use crate::durability::open;
use crate::live::{started, told};

const READINGS: &str = "
    CREATE STREAM readings (at timestamptz, tag int, reader int) WITH (rowtime = 'at', lateness = '0 seconds');
    INSERT INTO readings VALUES ('2026-01-01 10:00Z', 1, 10), ('2026-01-01 10:01Z', 2, 10), ('2026-01-01 10:02Z', 1, 20)";

#[tokio::test]
async fn a_window_starts_from_retained_rows_and_hides_what_its_policy_needs() {
    let (_, mut client) = start(READINGS).await;
    for (definition, expected) in [
        ("AS SELECT reader FROM readings KEEP LAST PER tag", "20, 10"),
        ("(t, r) AS SELECT STREAM tag, reader + 1 FROM readings r KEEP LAST PER t", "1|21, 2|11"),
        ("AS SELECT tag AS t FROM readings WHERE reader = 10 KEEP 1 ROW", "2"),
        ("AS SELECT tag, reader FROM readings KEEP 1 SMALLEST BY -reader PER tag % 2", "2|10, 1|20"),
        ("AS SELECT tag FROM readings keep KEEP INTERVAL '2 minutes'", "2, 1"),
        ("AS SELECT count(*) FROM readings GROUP BY FLOOR(ROWTIME TO MINUTE) KEEP 5 ROWS", "1, 1"),
        ("AS SELECT tag FROM readings UNION ALL SELECT -tag FROM readings KEEP LAST PER tag", "-2, -1, 1, 2"),
    ] {
        client.ask(&format!("CREATE WINDOW w {definition}")).await;
        assert_eq!(client.ask("TABLE w").await, expected, "{definition}");
        client.ask("DROP WINDOW w").await;
    }
    client.ask("CREATE WINDOW w AS SELECT tag FROM readings KEEP LAST PER tag").await;
    assert_eq!(client.ask("SELECT tag, extract(minute FROM ROWTIME) FROM w").await, "1|2, 2|1");
    let joined = "SELECT extract(minute FROM ROWTIME), extract(minute FROM w.ROWTIME) FROM w JOIN readings USING (tag)";
    assert_eq!(client.ask(&format!("{joined} ORDER BY 1")).await, "0|2, 1|1, 2|2");
    assert_eq!(client.ask("DELETE FROM w WHERE tag = 2 RETURNING extract(minute FROM ROWTIME)").await, "1");
    client.ask("ALTER WINDOW w RENAME TO tags; COMMENT ON WINDOW tags IS 'seen'; CREATE INDEX ON tags (tag)").await;
    client.ask("TRUNCATE tags; INSERT INTO readings VALUES ('2026-01-01 10:03Z', 3, 10)").await;
    assert_eq!(client.ask("SELECT tag, obj_description('tags'::regclass, 'pg_class') FROM tags").await, "3|seen");
}

#[tokio::test(flavor = "multi_thread")]
async fn only_last_makes_a_new_row_an_update() {
    let (database, mut client) = start(READINGS).await;
    client.ask("CREATE WINDOW a AS SELECT reader FROM readings KEEP LAST PER tag").await;
    client.ask("CREATE WINDOW b AS SELECT reader FROM readings KEEP 1 ROWS PER tag").await;
    let mut feed = started(&database, &["TABLE a", "TABLE b"]).await;
    client.ask("INSERT INTO readings VALUES ('2026-01-01 10:03Z', 1, 30), ('2026-01-01 09:00Z', 2, 40)").await;
    assert_eq!(told(&mut client, &mut feed).await, ["commit 0: [20]>[30] 1: -[20] +[30]"]);
}

#[tokio::test]
async fn long_periods_follow_the_calendar_in_the_definitions_time_zone() {
    // Clocks there go forward on 8 March, a Sunday.
    for (period, last_moment, boundary) in [
        ("'1' DAY", "2026-03-09 03:59:59.999999Z", "2026-03-09 04:00Z"),
        ("'1 week'", "2026-03-09 03:59:59.999999Z", "2026-03-09 04:00Z"),
        ("'1' MONTH", "2026-04-01 03:59:59.999999Z", "2026-04-01 04:00Z"),
        ("'2 months'", "2026-05-01 03:59:59.999999Z", "2026-05-01 04:00Z"),
        ("'12' HOUR", "2026-03-08 11:59:59.999999Z", "2026-03-08 12:00Z"),
    ] {
        let (_, mut client) = start(READINGS).await;
        client.ask("SET TIME ZONE 'America/New_York'").await;
        client.ask(&format!("CREATE WINDOW w AS SELECT tag FROM readings KEEP EVERY INTERVAL {period}")).await;
        client.ask("SET TIME ZONE 'UTC'; INSERT INTO readings VALUES ('2026-03-08 05:00Z', 7, 0)").await;
        for (time, expected) in [(last_moment, "7"), (boundary, "")] {
            client.ask(&format!("ADVANCE STREAM readings TO '{time}'")).await;
            assert_eq!(client.ask("TABLE w").await, expected, "{period} at {time}");
        }
    }
}

#[tokio::test]
async fn a_window_is_whole_after_a_restart_though_its_stream_has_expired() {
    let home = tempfile::tempdir().unwrap();
    let (database, mut client) = open(home.path()).await.unwrap();
    client.ask(READINGS).await;
    client.ask("CREATE WINDOW tags AS SELECT tag, reader FROM readings KEEP LAST PER tag").await;
    client.ask("CREATE WINDOW top AS SELECT tag FROM readings KEEP 1 SMALLEST BY reader KEEP INTERVAL '1' HOUR").await;
    client.ask("CREATE WINDOW dock AS SELECT tag FROM tags WHERE reader = 10").await;
    client.ask("ALTER STREAM readings SET (retention = '1 minute')").await;
    client.ask("ADVANCE STREAM readings TO '2026-01-01 10:30Z'").await;
    database.close().await;
    drop((database, client));

    let (_database, mut client) = open(home.path()).await.unwrap();
    assert_eq!(client.ask("SELECT count(*) FROM readings").await, "0");
    assert_eq!(client.ask("TABLE tags").await, "1|20, 2|10");
    assert_eq!(client.ask("TABLE dock").await, "2");
    assert_eq!(client.ask("TABLE top").await, "1");
    client.ask("ADVANCE STREAM readings TO '2026-01-01 11:00Z'").await;
    assert_eq!(client.ask("TABLE top").await, "2");
}

#[tokio::test]
async fn a_replaced_window_keeps_its_rows_under_the_new_policy() {
    let (_, mut client) = start(READINGS).await;
    let replace = |rest: &str| format!("CREATE OR REPLACE WINDOW w AS SELECT tag, reader FROM readings {rest}");
    for (rest, expected) in [
        ("KEEP 5 ROWS", "1|10, 2|10, 1|20"),
        ("KEEP 5 ROWS", "1|10, 2|10, 1|20"),
        ("KEEP 2 ROWS", "2|10, 1|20"),
        ("WHERE tag = 9 KEEP 3 ROWS", "2|10, 1|20"),
        ("KEEP INTERVAL '1' MINUTE", "1|20"),
    ] {
        client.ask(&replace(rest)).await;
        assert_eq!(client.ask("TABLE w").await, expected, "{rest}");
    }
    for rest in ["KEEP LAST", "KEEP 2 ROWS PER tag", "KEEP 2 LARGEST BY tag"] {
        assert_eq!(client.code(&replace(rest)).await, "42P16", "{rest}");
    }
}

#[tokio::test]
async fn a_key_that_is_too_long_is_rejected_and_fails_no_writer() {
    let (_, mut client) = start("CREATE STREAM s (k text); CREATE WINDOW w AS TABLE s KEEP LAST PER k").await;
    client.ask("INSERT INTO s VALUES (repeat('x', 70000)), ('short')").await;
    assert_eq!(client.ask("TABLE w").await, "short");
    assert_eq!(client.ask("SELECT count(*) FROM tidewatch.rejected_rows").await, "1");
}

#[tokio::test]
async fn what_a_window_cannot_do_is_refused() {
    let (_, mut client) = start(READINGS).await;
    client.ask("CREATE TABLE t (a int); CREATE WINDOW w AS TABLE readings KEEP LAST PER tag").await;
    for (query, code) in [
        ("SELECT * FROM readings", "42P17"),
        ("SELECT * FROM t", "42P17"),
        ("SELECT * FROM t KEEP LAST", "42P17"),
        ("SELECT * FROM w KEEP LAST", "42P17"),
        ("SELECT * FROM readings KEEP 0 ROWS", "22023"),
        ("SELECT * FROM readings KEEP 99999999999999999999 ROWS", "22023"),
        ("SELECT * FROM readings KEEP 3 LARGEST", "42601"),
        ("SELECT * FROM readings KEEP LAST KEEP 2 ROWS", "42601"),
        ("SELECT * FROM readings KEEP INTERVAL '1' DAY KEEP EVERY INTERVAL '1' DAY", "42601"),
        ("SELECT * FROM readings KEEP INTERVAL '1' DAY PER tag", "42601"),
        ("SELECT * FROM readings KEEP INTERVAL '0' DAY", "22023"),
        ("SELECT * FROM readings KEEP INTERVAL '1' MONTH", "22023"),
        ("SELECT * FROM readings KEEP EVERY INTERVAL '1 month 1 day'", "22023"),
        ("SELECT * FROM readings KEEP EVERY now() - '2000-01-01'", "22023"),
        ("SELECT * FROM readings KEEP LAST PER nothing", "42703"),
        ("SELECT * FROM readings KEEP LAST PER to_json(tag)", "42883"),
        ("SELECT * FROM readings LIMIT 1 KEEP LAST", "0A000"),
        ("SELECT tag, count(*) FROM readings GROUP BY tag KEEP LAST PER tag", "0A000"),
    ] {
        assert_eq!(client.code(&format!("CREATE WINDOW x AS {query}")).await, code, "{query}");
    }
    for (sql, code) in [
        ("INSERT INTO w VALUES (now(), 1, 1)", "42809"),
        ("UPDATE w SET reader = 1", "42809"),
        ("CREATE UNIQUE INDEX ON w (reader)", "0A000"),
        ("ALTER TABLE w ADD x int", "42809"),
        ("DROP TABLE w", "42809"),
        ("DROP WINDOW t", "42809"),
        ("DROP STREAM readings", "2BP01"),
        ("CREATE OR REPLACE WINDOW t AS TABLE readings KEEP LAST", "42809"),
        ("CREATE OR REPLACE WINDOW w AS SELECT tag FROM readings KEEP LAST PER tag", "42P16"),
    ] {
        assert_eq!(client.code(sql).await, code, "{sql}");
    }
}
