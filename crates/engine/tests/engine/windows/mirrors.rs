//! Mirrors, and new queries on large windows.

use super::READINGS;
use crate::client::start;
use crate::live::{started, told};

const MIRRORS: &str = "
    CREATE WINDOW tags AS SELECT tag, reader FROM readings KEEP LAST PER tag;
    CREATE SCHEMA dock;
    CREATE WINDOW dock.tags AS SELECT tag AS id, tag * 2 AS twice, reader FROM public.tags WHERE reader = 10;
    CREATE WINDOW dock.even AS SELECT id FROM dock.tags WHERE id % 2 = 0";

#[tokio::test(flavor = "multi_thread")]
async fn a_mirror_follows_its_master_and_passes_deletes_on() {
    let (database, mut client) = start(&format!("{READINGS}; {MIRRORS}")).await;
    let mut feed = started(&database, &["SELECT id FROM dock.tags"]).await;
    client.ask("INSERT INTO readings VALUES ('2026-01-01 10:03Z', 4, 10), ('2026-01-01 10:03Z', 2, 20)").await;
    assert_eq!(told(&mut client, &mut feed).await, ["commit 0: -[2] +[4]"]);
    assert_eq!(client.ask("SELECT id, extract(minute FROM ROWTIME) FROM dock.even").await, "4|3");

    assert_eq!(client.ask("DELETE FROM dock.tags WHERE twice = 2").await, "DELETE 0");
    let delete = "DELETE FROM dock.even e USING (VALUES (4), (4)) v (n) WHERE e.id = n";
    assert_eq!(client.ask(&format!("{delete} RETURNING *, extract(minute FROM ROWTIME)")).await, "4|4|3");
    assert_eq!(client.ask("TABLE tags").await, "1|20, 2|20");
    assert_eq!(told(&mut client, &mut feed).await, ["commit 0: -[4]"]);
}

#[tokio::test]
async fn a_mirror_indexes_its_master_for_as_long_as_it_exists() {
    let (_, mut client) = start(&format!("{READINGS}; {MIRRORS}")).await;
    let explain = "EXPLAIN SELECT tag FROM tags WHERE reader = 10";
    assert!(client.ask(explain).await.contains("index (reader, rowtime)"));
    client.ask("CREATE INDEX by_id ON dock.even (id)").await;
    assert_eq!(client.ask("SELECT tablename FROM pg_indexes WHERE indexname = 'by_id'").await, "tags");
    client.ask("DROP SCHEMA dock CASCADE").await;
    assert!(!client.ask(explain).await.contains("index"));
}

#[tokio::test]
async fn what_a_mirror_cannot_do_is_refused() {
    let (_, mut client) = start(&format!("{READINGS}; {MIRRORS}")).await;
    client.ask("CREATE WINDOW counts AS SELECT reader, count(*) FROM tags GROUP BY reader").await;
    for (sql, code) in [
        ("DELETE FROM counts", "0A000"),
        ("CREATE INDEX ON counts (reader)", "0A000"),
        ("CREATE INDEX ON dock.tags (twice)", "0A000"),
        ("TRUNCATE dock.tags", "0A000"),
        ("INSERT INTO dock.even VALUES (1)", "42809"),
        ("DROP VIEW dock.even", "42809"),
        ("DROP WINDOW tags", "2BP01"),
        ("CREATE OR REPLACE WINDOW dock.even AS SELECT tag AS id FROM readings KEEP LAST", "42P16"),
        ("CREATE OR REPLACE WINDOW dock.even AS TABLE dock.even", "42P17"),
    ] {
        assert_eq!(client.code(sql).await, code, "{sql}");
    }
}

/// The first are read without the index that would suit them, the next while it is built, and the last through it.
#[tokio::test(flavor = "multi_thread")]
async fn subscriptions_to_a_large_window_are_right_before_and_after_it_is_indexed() {
    let setup = "CREATE STREAM s (tag int, site int, battery int);
        CREATE WINDOW tags AS TABLE s KEEP LAST PER tag;
        CREATE WINDOW site AS SELECT * FROM tags WHERE site = 1;
        INSERT INTO s SELECT n, n % 2, n / 4 FROM generate_series(0, 24999) n";
    for relation in ["site", "tags"] {
        let (database, mut client) = start(setup).await;
        let mut feeds = Vec::new();
        for battery in 0..20 {
            let query = format!("SELECT sum(tag) FROM {relation} WHERE battery = {battery}");
            let sum: i64 = client.ask(&query).await.parse().unwrap();
            feeds.push((sum, started(&database, &[&query]).await));
            let is_indexed = client.ask(&format!("EXPLAIN {query}")).await.contains("index (battery");
            assert!(if battery < 3 { !is_indexed } else { is_indexed || battery < 15 }, "{query}");
        }
        client.ask("INSERT INTO s SELECT 30000 + n, 1, n FROM generate_series(0, 19) n").await;
        for (battery, (sum, feed)) in (0..).zip(&mut feeds) {
            assert_eq!(told(&mut client, feed).await, [format!("commit 0: [{sum}]>[{}]", *sum + 30_000 + battery)]);
        }
    }
}
