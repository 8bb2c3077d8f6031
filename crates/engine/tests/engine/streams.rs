//! Watermarks, streaming subscriptions, derived streams and `CHANGES`.

use std::path::Path;

use tidewatch_engine::{Database, Event, Feed, Options, SubscribeOptions, Value, row};

use crate::client::{self, Client};

const CLICKS: &str = "CREATE STREAM clicks (at timestamptz, uri text) WITH (rowtime = 'at', lateness = '10 seconds')";
const PER_MINUTE: &str =
    "SELECT STREAM to_char(ROWTIME, 'MI') AS minute, count(*) FROM clicks GROUP BY FLOOR(ROWTIME TO MINUTE)";

/// A database whose clock stands at an hour past the start of 2000, when the rows of these tests begin.
async fn open(data: Option<&Path>, setup: &str) -> (Database, Client) {
    let options = Options { workers: 3, clock: Some(3_600_000_000), data: data.map(Into::into), ..Options::default() };
    let database = Database::open(options).await.unwrap();
    let mut client = Client(database.session());
    client.ask(setup).await;
    (database, client)
}

impl Client {
    /// Publishes a click at each of these `minutes:seconds`, in one commit.
    async fn click(&mut self, times: &str) {
        let rows: Vec<_> = times.split(' ').map(|time| format!("('2000-01-01 00:{time}+00', '/')")).collect();
        self.ask(&format!("INSERT INTO clicks VALUES {}", rows.join(", "))).await;
    }

    async fn follow(&mut self, cursor: &str, query: &str) {
        self.ask(&format!("DECLARE {cursor} CURSOR FOR {query}")).await;
    }

    /// What a cursor has got since it was last asked.
    async fn news(&mut self, cursor: &str) -> String {
        self.ask(&format!("FLUSH; FETCH ALL FROM {cursor} WITH (timeout = '0 s')")).await
    }

    /// Likewise, without the commits' numbers and the rows that only mark their ends.
    async fn inserts(&mut self, cursor: &str) -> String {
        let news = self.news(cursor).await;
        news.split(", ").filter_map(|row| Some(row.split_once("|insert|NULL|")?.1)).collect::<Vec<_>>().join(", ")
    }

    async fn watermark(&mut self, stream: &str) -> String {
        self.ask(&format!("SELECT watermark::time FROM tidewatch.streams WHERE name = '{stream}'")).await
    }

    fn warnings(&mut self) -> Vec<String> {
        self.0.take_notices().into_iter().map(|notice| notice.report.message.clone()).collect()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_period_is_given_when_the_watermark_reaches_its_end() {
    let (_database, mut client) = open(None, CLICKS).await;
    client.follow("c", PER_MINUTE).await;
    client.click("00:59 00:01").await;
    client.click("01:09.999999").await;
    client.click("00:59.999999").await;
    assert_eq!(client.news("c").await, "");
    client.click("01:10").await;
    assert_eq!(client.news("c").await, "00|3");
    client.ask("ADVANCE STREAM clicks TO '2000-01-01 00:02+00'; ADVANCE STREAM clicks TO '1999-01-01'").await;
    assert_eq!((client.news("c").await, client.watermark("clicks").await), ("01|2".into(), "00:02:00".into()));
    assert_eq!(client.warnings(), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_period_of_a_shifted_time_gets_the_rows_from_both_sides_of_a_fall() {
    // Each has the times that come before the query starts, and those that come after.
    for (shift, before, after, wanted) in [
        ("1 day", "", "04-03 02:10-05, 04-03 02:50-05, 04-03 03:10-05", "03:00:00|2, 03:30:00|1"),
        ("1 day", "10-31 01:40-04, 10-31 01:35-05", "", "01:30:00|2"),
        ("1 month", "01-28 12:00-05, 01-31 11:00-05", "", "11:00:00|1, 12:00:00|1"),
    ] {
        let (_database, mut client) = open(None, &CLICKS.replace("10 seconds", "0 s")).await;
        let publish = |times: &str| {
            let times = times.split(", ").filter(|time| !time.is_empty());
            String::from_iter(times.map(|time| format!("INSERT INTO clicks VALUES ('1999-{time}'); FLUSH;")))
        };
        client.ask(&format!("{} SET TIME ZONE 'America/New_York'", publish(before))).await;
        let bin = format!("date_bin('30 min', at + INTERVAL '{shift}', 'epoch')");
        client.follow("c", &format!("SELECT STREAM {bin}::time, count(*) FROM clicks GROUP BY {bin}")).await;
        for insert in publish(after).split_inclusive("FLUSH;").chain(["ADVANCE STREAM clicks TO '2000-01-01'"]) {
            client.ask(insert).await;
        }
        assert_eq!(client.news("c").await, wanted, "{before} {after}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_late_row_is_stored_listed_and_left_out_only_of_what_was_final() {
    let (_database, mut client) = open(None, CLICKS).await;
    client.follow("minutes", PER_MINUTE).await;
    client.follow("rows", "SELECT STREAM at::time FROM clicks").await;
    // Lateness is judged by the watermark before the commit.
    client.click("01:40 00:30").await;
    client.click("00:45 01:15 01:30").await;
    assert_eq!(client.warnings(), ["2 rows were late for stream \"clicks\""]);
    client.click("03:00").await;
    assert_eq!(client.news("minutes").await, "00|1, 01|3");
    assert_eq!(client.news("rows").await, "00:01:40, 00:00:30, 00:00:45, 00:01:15, 00:01:30, 00:03:00");
    assert_eq!(
        client.ask("SELECT stream, event_time::time, watermark::time, data->>'uri' FROM tidewatch.late_rows").await,
        "clicks|00:00:45|00:01:30|/, clicks|00:01:15|00:01:30|/"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_row_from_the_future_takes_the_watermark_no_further_than_the_clock() {
    let (_database, mut client) = open(None, CLICKS).await;
    client.ask("INSERT INTO clicks VALUES ('2999-01-01', '/')").await;
    assert_eq!(client.watermark("clicks").await, "00:59:50");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_stream_follows_the_clock_but_downtime_does_not_count() {
    let data = tempfile::tempdir().unwrap();
    let setup = format!("{}, idle = '1 minute'); CREATE STREAM minutes AS {PER_MINUTE}", CLICKS.trim_end_matches(')'));
    let (database, mut client) = open(Some(data.path()), &setup).await;
    client.click("59:30").await;
    client.ask("ADVANCE CLOCK TO '2000-01-01 01:00:59+00'").await;
    assert_eq!(client.ask("SELECT * FROM minutes").await, "");
    database.close().await;

    let options = Options { clock: Some(7_200_000_000), data: Some(data.path().into()), ..Options::default() };
    let mut client = Client(Database::open(options).await.unwrap().session());
    client.ask("ADVANCE CLOCK TO '2000-01-01 02:00:59+00'").await;
    assert_eq!(client.ask("SELECT * FROM minutes").await, "");
    client.ask("ADVANCE CLOCK TO '2000-01-01 02:01+00'").await;
    assert_eq!(
        (client.ask("SELECT * FROM minutes").await, client.watermark("clicks").await),
        ("59|1".into(), "02:00:50".into())
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_clock_closes_periods_with_no_write_and_then_makes_no_commits() {
    let setup = "CREATE STREAM pings (n int);
        CREATE STREAM bursts AS SELECT STREAM sum(n) AS n FROM pings GROUP BY date_bin('20 ms', ROWTIME, 'epoch')";
    let (database, mut client) = client::start(setup).await;
    client.follow("c", "SELECT STREAM sum(n) FROM bursts GROUP BY date_bin('100 ms', ROWTIME, 'epoch')").await;
    client.follow("d", "SELECT STREAM lag(n) OVER () FROM pings").await;
    client.ask("INSERT INTO pings VALUES (1), (2)").await;
    assert_eq!(client.ask("FETCH ALL FROM c").await, "3");
    assert_eq!(client.ask("FETCH ALL FROM d").await, "NULL, 1");
    let last = database.last_commit();
    client.ask("FLUSH").await;
    assert_eq!(database.last_commit(), last);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_clock_expires_rows_with_no_write() {
    let (_database, mut client) = client::start("CREATE STREAM pings (n int) WITH (retention = '50 ms')").await;
    client.follow("c", "SUBSCRIBE SELECT count(*) FROM pings").await;
    client.ask("FETCH ALL FROM c; INSERT INTO pings VALUES (1)").await;
    while !client.ask("FETCH ALL FROM c").await.contains("|update|{count}|0") {}
    assert_eq!(client.ask("SELECT count(*) FROM pings").await, "0");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_subscription_starts_with_whole_results_or_is_refused() {
    let (_database, mut client) =
        open(None, &format!("{}, retention = '90 seconds')", CLICKS.trim_end_matches(')'))).await;
    client.click("00:10 01:10 01:50 02:05 02:20").await;
    client.follow("c", PER_MINUTE).await;
    client.click("03:10").await;
    assert_eq!(client.news("c").await, "02|2");

    for query in [
        "SELECT STREAM count(*) FROM clicks GROUP BY FLOOR(ROWTIME TO HOUR)",
        "SELECT STREAM count(*) OVER (RANGE INTERVAL '2' MINUTE PRECEDING) FROM clicks",
        "SELECT STREAM lag(uri) OVER () FROM clicks",
        "SUBSCRIBE (SELECT STREAM * FROM clicks) WITH (since = '2000-01-01 00:01+00')",
        "SUBSCRIBE (SELECT STREAM * FROM clicks) WITH (after = 0)",
    ] {
        assert_eq!(client.code(&format!("DECLARE refused CURSOR FOR {query}")).await, "72000", "{query}");
    }
    client.follow("kept", &format!("SUBSCRIBE ({PER_MINUTE}) WITH (since = '-infinity')")).await;
    assert_eq!(client.inserts("kept").await, "02|2");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_is_resumed_after_a_restart_under_the_same_commits() {
    let data = tempfile::tempdir().unwrap();
    let (database, mut client) = open(Some(data.path()), CLICKS).await;
    client.click("00:10 00:20").await;
    let queries = [PER_MINUTE, "SELECT STREAM at::time FROM clicks", "SELECT at::time FROM clicks"];
    for (at, query) in queries.iter().enumerate() {
        client.follow(&format!("c{at}"), &format!("SUBSCRIBE ({query}) WITH (snapshot = false)")).await;
    }
    let after = database.last_commit();
    for times in ["00:30 01:20", "00:05", "02:30"] {
        client.click(times).await;
    }
    let mut unbroken = Vec::new();
    for at in 0..queries.len() {
        unbroken.push(client.news(&format!("c{at}")).await);
    }
    assert!(unbroken[0].contains("insert|NULL|00|3") && unbroken[0].contains("insert|NULL|01|1"), "{unbroken:?}");
    database.close().await;

    let (_database, mut client) = open(Some(data.path()), "").await;
    for (at, query) in queries.iter().enumerate() {
        client.follow(&format!("c{at}"), &format!("SUBSCRIBE ({query}) WITH (after = {after})")).await;
        assert_eq!(client.news(&format!("c{at}")).await, unbroken[at], "{query}");
    }
    client.follow("since", "SUBSCRIBE clicks WITH (since = '2000-01-01 00:01:20+00')").await;
    client.click("03:10").await;
    assert_eq!([client.inserts("c0").await, client.inserts("c2").await], ["02|1", "00:03:10"]);
    assert_eq!(client.inserts("since").await.matches("|/").count(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replay_meets_the_present_with_no_gap_and_no_repeat() {
    const ROWS: i64 = 3000;
    let (database, _client) = client::start("CREATE STREAM pings (n bigint)").await;
    let writer = database.clone();
    tokio::spawn(async move {
        for n in 0..ROWS {
            writer.execute("INSERT INTO pings VALUES ($1)", &[n.into()]).await.unwrap();
            tokio::task::yield_now().await;
        }
    });
    for query in ["SELECT STREAM n FROM pings", "SELECT STREAM count(*) OVER (ROWS UNBOUNDED PRECEDING) - 1 FROM pings"]
    {
        let (mut feed, mut next) = (Feed::new(&database, None), 0);
        feed.subscribe(query, &[], SubscribeOptions { since: Some(i64::MIN), ..Default::default() }).await.unwrap();
        while next < ROWS {
            let Event::Commit { changes, .. } = feed.next().await else { continue };
            for new in changes[0].1.changes().filter_map(|change| change.new) {
                assert_eq!(row::values(new).next(), Some(Value::Int(next)));
                next += 1;
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_reader_gets_the_end_of_its_replay_before_what_came_later() {
    let (database, mut client) = client::start("CREATE STREAM pings (n bigint); INSERT INTO pings VALUES (1)").await;
    let (mut feed, options) =
        (Feed::new(&database, None), SubscribeOptions { since: Some(i64::MIN), ..<_>::default() });
    feed.subscribe("SELECT STREAM n FROM pings", &[], options).await.unwrap();
    assert!(matches!(feed.next().await, Event::Snapshot { .. }));
    client.ask("INSERT INTO pings VALUES (2)").await;
    client.ask("FLUSH").await;
    for n in [1, 2] {
        let Event::Commit { changes, .. } = feed.next().await else { panic!("expected a commit") };
        assert!(row::values(changes[0].1.changes().next().unwrap().new.unwrap()).eq([Value::Int(n)]));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn streaming_queries_share_a_template_and_an_error_ends_only_its_own() {
    let (_database, mut client) = open(None, "CREATE STREAM pings (host text, n int)").await;
    for host in 0..10 {
        client
            .follow(
                &format!("c{host}"),
                &format!("SELECT STREAM 6 / n FROM pings WHERE host IN ('h{host}', 'all') AND n >= 0"),
            )
            .await;
    }
    assert_eq!(client.ask("SELECT bindings FROM tidewatch.templates").await, "10");
    client.ask("INSERT INTO pings VALUES ('h1', 2), ('h2', 0), ('all', 6), ('h1', -1), (NULL, 1)").await;
    assert_eq!([client.news("c0").await, client.news("c1").await], ["1", "3, 1"]);
    assert_eq!(client.code("FETCH ALL FROM c2").await, "22012");
    client.follow("again", "SELECT STREAM 6 / n FROM pings WHERE host IN ('h2', 'all') AND n >= 0").await;
    client.ask("INSERT INTO pings VALUES ('h2', 3)").await;
    assert_eq!(client.news("again").await, "2");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_is_joined_as_of_the_commit_of_each_row() {
    let query = "SELECT STREAM p.n, r.rate FROM pings p LEFT JOIN rates r ON r.n = p.n";
    let setup =
        format!("CREATE STREAM pings (n int); CREATE TABLE rates (n int, rate int); CREATE STREAM rated AS {query}");
    let (_database, mut client) = open(None, &setup).await;
    client.follow("c", query).await;
    for change in ["SELECT", "INSERT INTO rates VALUES (1, 5)", "UPDATE rates SET rate = 6"] {
        client.ask(&format!("INSERT INTO pings VALUES (1); {change}")).await;
    }
    assert_eq!([client.news("c").await, client.ask("TABLE rated").await], ["1|NULL, 1|5, 1|6"; 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_derived_stream_lists_the_rows_that_it_cannot_compute_and_goes_on() {
    let (_database, mut client) =
        open(None, "CREATE STREAM pings (n int); CREATE STREAM shares AS SELECT STREAM 6 / n AS share FROM pings")
            .await;
    client.ask("INSERT INTO pings VALUES (1), (0), (3)").await;
    assert_eq!(client.warnings(), ["stream \"shares\" left out 1 row: division by zero"]);
    assert_eq!(client.ask("TABLE shares").await, "6, 2");
    assert_eq!(
        client.ask("SELECT source, record, code FROM tidewatch.rejected_rows").await,
        "shares|(0, 2000-01-01 01:00:00+00)|22012"
    );
}

/// Spare cores take some of its batches, and some of its aggregates.
#[tokio::test(flavor = "multi_thread")]
async fn a_large_commit_gives_its_rows_in_order_without_those_that_fail() {
    let setup = "CREATE STREAM pings (at timestamptz, n int) WITH (rowtime = 'at', lateness = '0 s');
        CREATE STREAM asks (at timestamptz, n int) WITH (rowtime = 'at', lateness = '0 s');
        CREATE STREAM shares AS SELECT STREAM n, 9000 / (n % 9000) AS share, md5(n::text) FROM pings;
        CREATE STREAM totals AS SELECT STREAM n % 2 AS odd, count(DISTINCT n / 4), sum(n)
            FROM pings GROUP BY FLOOR(at TO HOUR), 1;
        CREATE STREAM answers AS SELECT STREAM n,
            (SELECT sum(p.n) FROM pings p WHERE p.n / 10 = a.n AND p.at BETWEEN a.at AND a.at + interval '1 s')
            FROM asks a";
    let (_database, mut client) = open(None, setup).await;
    let publish = "INSERT INTO pings SELECT '2000-01-01 00:00+00', n FROM generate_series(0, 39999) n;
        INSERT INTO asks SELECT '2000-01-01 00:00+00', n FROM generate_series(0, 6999) n";
    client.ask(publish).await;
    assert_eq!(client.warnings(), ["stream \"shares\" left out 5 rows: division by zero"]);
    let shares = (0..40_000).filter(|n| n % 9000 > 0).map(|n| format!("{n}|{}", 9000 / (n % 9000)));
    assert!(client.ask("SELECT n, share FROM shares").await == Vec::from_iter(shares).join(", "));

    client.ask("ADVANCE STREAM pings TO '2000-01-01 01:00+00'; ADVANCE STREAM asks TO '2000-01-01 01:00+00'").await;
    assert_eq!(client.ask("TABLE totals").await, "0|10000|399980000, 1|10000|400000000");
    let answers = (0..7000).map(|n| if n < 4000 { format!("{n}|{}", n * 100 + 45) } else { format!("{n}|NULL") });
    assert!(client.ask("SELECT * FROM answers ORDER BY n").await == Vec::from_iter(answers).join(", "));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replaced_derived_stream_keeps_its_rows_and_its_place() {
    let (_database, mut client) = open(None, &format!("{CLICKS}; CREATE STREAM minutes AS {PER_MINUTE}")).await;
    client.click("00:10 01:10 01:20").await;
    client.follow("c", "SELECT STREAM * FROM minutes").await;
    client.ask(&format!("CREATE OR REPLACE STREAM minutes AS {PER_MINUTE}")).await;
    assert_eq!(client.news("c").await, "");
    client
        .ask(&format!(
            "CREATE OR REPLACE STREAM minutes AS {}",
            PER_MINUTE.replace("count(*)", "count(*) * 10 AS count")
        ))
        .await;
    assert_eq!(client.code("FETCH ALL FROM c").await, "55000");
    client.click("02:10").await;
    assert_eq!(client.ask("TABLE minutes").await, "00|1, 01|20");
}

#[tokio::test(flavor = "multi_thread")]
async fn changes_are_a_stream_of_what_each_commit_did() {
    let setup = "CREATE TABLE orders (id int PRIMARY KEY, qty int); CREATE TABLE notes (note text);
        CREATE VIEW large AS SELECT id, qty FROM orders WHERE qty > 100; INSERT INTO orders VALUES (1, 500), (2, 5)";
    let (_database, mut client) = open(None, setup).await;
    for relation in ["orders", "notes", "large"] {
        client.follow(relation, &format!("SELECT STREAM * FROM CHANGES({relation})")).await;
    }
    client.ask("UPDATE orders SET qty = 200 WHERE id = 2; INSERT INTO notes VALUES ('a')").await;
    client.ask("UPDATE orders SET qty = qty; UPDATE notes SET note = 'b'").await;
    client.ask("DELETE FROM orders WHERE id = 1").await;
    assert_eq!(client.news("orders").await, "old|NULL|2|5, update|{qty}|2|200, delete|NULL|1|500");
    assert_eq!(client.news("notes").await, "insert|NULL|a, delete|NULL|a, insert|NULL|b");
    assert_eq!(client.news("large").await, "insert|NULL|2|200, delete|NULL|1|500");
    client.ask("ALTER TABLE orders ADD COLUMN desk text").await;
    assert_eq!(client.code("FETCH ALL FROM orders").await, "55000");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_row_that_enters_a_view_during_downtime_is_told_once() {
    let data = tempfile::tempdir().unwrap();
    let setup = "CREATE TABLE tags (tag text PRIMARY KEY, seen timestamptz);
        INSERT INTO tags VALUES ('old', now() - interval '1 hour'), ('soon', now()), ('later', now() + interval '1 minute');
        CREATE VIEW silent AS SELECT tag FROM tags WHERE seen < now() - interval '10 seconds'";
    let (database, mut client) = open(Some(data.path()), setup).await;
    client.ask("CREATE STREAM alarms AS SELECT STREAM tag FROM CHANGES(silent) WHERE _op = 'insert'").await;
    client.ask("ADVANCE CLOCK TO now() + interval '11 seconds'").await;
    assert_eq!(client.ask("TABLE alarms").await, "soon");
    database.close().await;

    let options = Options { clock: Some(7_200_000_000), data: Some(data.path().into()), ..Options::default() };
    let mut client = Client(Database::open(options).await.unwrap().session());
    assert_eq!(client.ask("FLUSH; TABLE alarms").await, "soon, later");
}

#[tokio::test(flavor = "multi_thread")]
async fn what_could_never_be_final_is_refused_with_a_hint() {
    let (_database, mut client) = open(None, &format!("{CLICKS}; CREATE TABLE pages (uri text)")).await;
    for query in [
        "count(*) FROM clicks",
        "uri, count(*) FROM clicks GROUP BY uri",
        "DISTINCT uri FROM clicks",
        "* FROM clicks ORDER BY uri",
        "* FROM clicks LIMIT 3",
        "* FROM pages",
        "lead(uri) OVER () FROM clicks",
        "count(*) OVER (PARTITION BY uri) FROM clicks",
        "a.uri FROM clicks a JOIN clicks b USING (uri)",
        "a.uri FROM clicks a JOIN clicks b ON b.at > a.at",
        "p.uri FROM pages p LEFT JOIN clicks c USING (uri)",
        "* FROM clicks WHERE at > now() - interval '1 hour'",
    ] {
        let error = client.error(&format!("DECLARE c CURSOR FOR SELECT STREAM {query}")).await;
        assert_eq!(error.code.as_str(), "0A000", "{query}");
        assert!(error.hint.as_ref().is_some_and(|hint| hint.contains("SUBSCRIBE")), "{query}: {error}");
    }
}

#[tokio::test]
async fn a_commit_does_not_cost_more_for_each_way_through_a_plan() {
    let counts = Vec::from_iter((1..=21).map(|n| format!("(SELECT count(*) FROM t WHERE a > n + {n}) AS c{n}")));
    let setup = format!(
        "CREATE TABLE t (a int); INSERT INTO t SELECT generate_series(1, 40); CREATE STREAM s (n int);
         CREATE STREAM counted AS SELECT STREAM {} FROM s",
        counts.join(", ")
    );
    let (_database, mut client) = open(None, &setup).await;
    client.ask("INSERT INTO s VALUES (1)").await;
    assert_eq!(client.ask("SELECT c21 FROM counted").await, "18");
}
