//! A stream as the table of its retained rows: written, queried, and followed live.

use tidewatch_engine::{Database, Event, Feed, SubscribeOptions, Value, row};

use crate::client::{Client, start};
use crate::durability::open;
use crate::live::{on_each, started, told};

/// `at(n)` is the nth second of the year 2020. A row goes once another is more than 100 seconds newer.
const TICKS: &str = "
    CREATE FUNCTION at(n bigint) RETURNS timestamptz LANGUAGE sql IMMUTABLE AS 'SELECT to_timestamp(1577836800 + n)';
    CREATE STREAM ticks (at timestamptz, k int NOT NULL DEFAULT 7, v int CHECK (v >= 0))
        WITH (rowtime = 'at', lateness = '10 seconds', retention = '90 seconds');
    CREATE TABLE names (k int PRIMARY KEY, name int);
    INSERT INTO names VALUES (1, 100), (2, 200)";

#[tokio::test]
async fn an_insert_checks_its_rows_and_returns_them() {
    let (_database, mut client) = start(TICKS).await;
    assert_eq!(client.ask("INSERT INTO ticks (at, v) VALUES (at(1), 1), (at(2), 2) RETURNING k + v").await, "8, 9");
    assert_eq!(client.ask("INSERT INTO ticks SELECT at, 1, v * 10 FROM ticks").await, "INSERT 0 2");
    for (row, code) in
        [("at(3), NULL, 1", "23502"), ("at(3), 1, -1", "23514"), ("NULL, 1, 1", "23502"), ("'infinity', 1, 1", "22008")]
    {
        assert_eq!(client.code(&format!("INSERT INTO ticks VALUES (at(3), 1, 1), ({row})")).await, code, "{row}");
    }
    assert_eq!(client.ask("SELECT k, v FROM ticks").await, "7|1, 7|2, 1|10, 1|20");

    client.ask("CREATE STREAM plain (a int); CREATE STREAM dropped (a int); DROP STREAM dropped").await;
    assert_eq!(client.ask("INSERT INTO plain VALUES (1) RETURNING *").await, "1");
    assert_eq!(client.ask("SELECT *, ROWTIME > now() - interval '1 hour' FROM plain").await, "1|t");
}

#[tokio::test]
async fn a_transaction_reads_its_own_rows_and_can_take_them_back() {
    let (database, mut client) = start(TICKS).await;
    let mut other = Client(database.session());
    client.ask("BEGIN; INSERT INTO ticks VALUES (at(1), 1, 1); SAVEPOINT a").await;
    client.ask("INSERT INTO ticks VALUES (at(2), 1, 2), (at(3), 1, 3)").await;
    assert_eq!(client.ask("SELECT v FROM ticks WHERE at <= at(2)").await, "1, 2");
    assert_eq!(other.ask("SELECT count(*) FROM ticks").await, "0");
    client.ask("ROLLBACK TO a; INSERT INTO ticks VALUES (at(4), 1, 4); COMMIT").await;
    client.ask("BEGIN; INSERT INTO ticks VALUES (at(5), 1, 5); ROLLBACK").await;

    client.ask("BEGIN; CREATE STREAM new (a int); INSERT INTO new VALUES (1)").await;
    client.ask("INSERT INTO ticks VALUES (at(6), 1, 6)").await;
    other.ask("INSERT INTO ticks VALUES (at(7), 1, 7)").await;
    client.ask("COMMIT").await;
    assert_eq!(other.ask("SELECT v FROM ticks UNION ALL SELECT a FROM new").await, "1, 4, 7, 6, 1");
}

#[tokio::test]
async fn a_writer_conflicts_only_with_changes_to_the_times_that_it_read() {
    let early = "SELECT count(*) FROM ticks WHERE at <= at(20)";
    for (read, meanwhile, commits) in [
        ("SELECT 1", "INSERT INTO ticks VALUES (at(15), 1, 1)", true),
        (early, "INSERT INTO ticks VALUES (at(21), 1, 1)", true),
        (early, "INSERT INTO ticks VALUES (at(20), 1, 1)", false),
        (early, "INSERT INTO ticks VALUES (at(110), 1, 1)", true),
        (early, "INSERT INTO ticks VALUES (at(111), 1, 1)", false),
        ("SELECT 1", "DROP STREAM ticks", false),
    ] {
        let (database, mut client) = start(&format!("{TICKS}; INSERT INTO ticks VALUES (at(10), 1, 1)")).await;
        client.ask(&format!("BEGIN; {read}; INSERT INTO ticks VALUES (at(200), 2, 2)")).await;
        database.execute(meanwhile, &[]).await.unwrap();
        let outcome = client.0.execute("COMMIT", &[]).await.map(drop).map_err(|error| error.code.as_str());
        assert_eq!(outcome, if commits { Ok(()) } else { Err("40001") }, "{read}; {meanwhile}");
    }
}

#[tokio::test]
async fn a_range_of_rowtime_narrows_the_scan_and_no_plan_scans_twice() {
    let rows = "INSERT INTO ticks SELECT at(n / 100), n % 3, n FROM generate_series(0, 9999) n";
    let (_database, mut client) = start(&format!("{TICKS}; {rows}")).await;
    for (condition, count, scan) in [
        ("at > at(10) AND at < at(13)", "200", "Scan ticks on at from"),
        ("ROWTIME = at(99) AND k = 0", "34", "Scan ticks on at from"),
        ("at > now() - interval '1 hour'", "0", "Scan ticks on at from"),
        ("at < (SELECT at(max(k)) FROM names)", "200", "Scan ticks on at up to"),
        ("at < NULL", "0", ""),
    ] {
        let query = format!("SELECT count(*) FROM ticks WHERE {condition}");
        assert_eq!(client.ask(&query).await, count, "{query}");
        let plan = client.ask(&format!("EXPLAIN {query}")).await;
        assert!(plan.contains(scan), "{plan}");
    }
    let query = "SELECT name, (SELECT max(v) FROM ticks t WHERE t.k = n.k) FROM names n ORDER BY 1";
    assert_eq!(client.ask(query).await, "100|9997, 200|9998");
    for prefix in ["EXPLAIN", "EXPLAIN SUBSCRIBE"] {
        let plan = client.ask(&format!("{prefix} {query}")).await;
        assert!(plan.contains("Scan ticks") && !plan.contains("ticks on"), "{plan}");
    }
    let plan = client.ask("EXPLAIN SUBSCRIBE SELECT v FROM ticks WHERE k = 1").await;
    assert!(plan.contains("Match ticks on k = $1"), "{plan}");
}

#[tokio::test]
async fn retained_rows_survive_reopening() {
    let home = tempfile::tempdir().unwrap();
    let (database, mut client) = open(home.path()).await.unwrap();
    client.ask(TICKS).await;
    client.ask("INSERT INTO ticks SELECT at(n / 1000), 1, n FROM generate_series(0, 99999) n").await;
    client.ask("INSERT INTO ticks VALUES (at(150), 1, 100000)").await;
    database.close().await;
    drop((database, client));

    let (_database, mut client) = open(home.path()).await.unwrap();
    assert_eq!(client.ask("SELECT count(*), min(v), max(v) FROM ticks").await, "50001|50000|100000");
    assert_eq!(client.ask("SELECT v FROM ticks LIMIT 2").await, "50000, 50001");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_live_result_gains_the_rows_that_come_and_loses_those_that_expire() {
    on_each(&format!("{TICKS}; INSERT INTO ticks VALUES (at(0), 1, 5)"), async |database, client| {
        let queries = [
            "SELECT v FROM ticks WHERE k = 1",
            "SELECT name, coalesce(max(v), 0) FROM names LEFT JOIN ticks USING (k) WHERE k = 1 GROUP BY name",
        ];
        let feed = &mut started(database, &queries).await;
        for rows in ["(at(50), 1, 3), (at(50), 2, 9)", "(at(100), 2, 9)", "(at(101), 2, 9), (at(0), 1, 8)"] {
            client.ask(&format!("INSERT INTO ticks VALUES {rows}")).await;
        }
        client.ask("ADVANCE STREAM ticks TO '2020-01-01 00:02:30+00'").await;
        let expired = ["commit 0: -[5] 1: [100, 5]>[100, 3]", "commit 0: -[3] 1: [100, 3]>[100, 0]"];
        assert_eq!(told(client, feed).await, ["commit 0: +[3]", expired[0], expired[1]]);
    })
    .await;
}

/// The last row that each subscription of a feed has been sent.
async fn last_rows(client: &mut Client, feed: &mut Feed, count: usize) -> Vec<String> {
    let mut rows = vec![String::new(); count];
    let mut take = |event: Event| {
        let changes = match event {
            Event::Snapshot { subscription, rows, .. } => vec![(subscription, rows)],
            Event::Commit { changes, .. } => changes,
            Event::Ready { .. } | Event::Ended { .. } => panic!("a subscription had no snapshot, or ended"),
        };
        for (subscription, delta) in changes {
            let last = delta.changes().filter_map(|change| change.new).last().unwrap();
            let values: Vec<_> = row::values(last).map(|value| value.as_int().unwrap().to_string()).collect();
            rows[subscription.0 as usize] = values.join("|");
        }
        rows.iter().all(|row| !row.is_empty())
    };
    while !take(feed.next().await) {}
    client.ask("FLUSH").await;
    std::iter::from_fn(|| feed.try_next()).for_each(|event| _ = take(event));
    rows
}

/// These bindings share passes that take many steps, and rows expire on both sides of where each has come to.
#[tokio::test(flavor = "multi_thread")]
async fn bindings_that_load_amid_appends_and_expiry_are_exact() {
    async fn write(database: Database) {
        for second in 100..160 {
            let sql = "INSERT INTO ticks SELECT at($1::int - n % 5), n % 4, n FROM generate_series(1, 30) n";
            database.execute(sql, &[Value::Int(second)]).await.unwrap();
            tokio::task::yield_now().await;
        }
    }
    let rows = "INSERT INTO ticks SELECT at(n * 37 % 100), n % 4, n FROM generate_series(1, 150000) n";
    on_each(&format!("{TICKS}; {rows}"), async |database, client| {
        let totals = "SELECT count(*), sum(v), min(v) FROM ticks";
        let mut queries = vec![totals.to_owned(), format!("{totals} WHERE at < '2020-01-01 00:01:10+00'")];
        queries.push(format!("{totals} JOIN names USING (k) WHERE name = 200"));
        queries.extend((0..12).map(|n| format!("{totals} WHERE k = {} AND at > '2020-01-01 00:00:{n}+00'", n % 4)));

        let (mut feed, writer) = (Feed::new(database, None), tokio::spawn(write(database.clone())));
        for sql in &queries {
            feed.subscribe(sql, &[], SubscribeOptions::default()).await.unwrap();
        }
        writer.await.unwrap();
        for (sql, held) in queries.iter().zip(last_rows(client, &mut feed, queries.len()).await) {
            assert_eq!(held, client.ask(sql).await, "{sql}");
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_file_fails_queries_and_ends_subscriptions() {
    let home = tempfile::tempdir().unwrap();
    let (database, mut client) = open(home.path()).await.unwrap();
    client.ask(&format!("{TICKS}; CREATE MATERIALIZED VIEW total AS SELECT sum(v) FROM ticks")).await;
    client.ask("INSERT INTO ticks SELECT at(n / 1000), 1, n FROM generate_series(0, 49999) n").await;
    client.ask("INSERT INTO ticks SELECT at(50), 2, n FROM generate_series(1, 3000) n").await;
    database.close().await;
    drop((database, client));

    let (database, mut client) = open(home.path()).await.unwrap();
    for file in std::fs::read_dir(home.path().join("streams")).unwrap() {
        std::fs::write(file.unwrap().path(), "").unwrap();
    }
    assert_eq!(client.code("SELECT sum(v) FROM ticks").await, "XX001");
    assert_eq!(client.code("TABLE total").await, "XX001");
    for sql in ["SELECT v FROM ticks", "SELECT sum(v) FROM ticks"] {
        let ended = match database.subscribe(sql, &[]).await.unwrap().next().await {
            Event::Ended { error, .. } => error,
            _ => panic!("{sql} went on"),
        };
        assert_eq!(ended.code.as_str(), "XX001");
    }
}
