//! Derived streams, windows and the changes of views, which run within a commit and so can refuse it.

use super::{Scene, assert_refusal};
use crate::code;
use crate::support::{Server, rows};

const FLAG: &str = "--max-template-memory";
const PARTS: &str = "CREATE STREAM orders (size bigint);
    CREATE STREAM parts AS SELECT STREAM i FROM orders, generate_series(1, size) i";
const EXPLOSIVE: &str = "INSERT INTO orders VALUES (2), (1000000000000), (3)";

#[tokio::test]
async fn a_full_follower_has_rows_refused_and_loses_none() {
    let scene = Scene::new(&[FLAG, "2MB"]).await;
    let setup = "CREATE STREAM words (at timestamptz, word text) WITH (rowtime = 'at', lateness = '0 s');
        CREATE STREAM relayed AS SELECT STREAM word FROM words; CREATE STREAM others (word text);
        CREATE STREAM daily AS SELECT STREAM count(DISTINCT word) FROM relayed GROUP BY FLOOR(ROWTIME TO DAY)";
    rows(&scene.offender, setup).await;
    let publish = |day, round| {
        format!("INSERT INTO words SELECT '2020-01-0{day}', rpad(n || ' {round}', 200) FROM numbers WHERE n <= 1000")
    };
    let mut taken = 0;
    while scene.offender.simple_query(&publish(1, taken)).await.is_ok() {
        taken += 1;
        assert!(taken < 40);
    }
    scene.refuses(&publish(1, taken), FLAG).await;
    scene.goes_on_with("INSERT INTO others VALUES ('unrelated')").await;

    rows(&scene.offender, "ADVANCE STREAM words TO '2020-01-02'").await;
    assert_eq!(rows(&scene.offender, "SELECT count FROM daily").await, [(taken * 1000).to_string()]);
    rows(&scene.offender, &publish(2, 0)).await;
}

#[tokio::test]
async fn a_commit_too_large_for_its_followers_is_refused_and_its_parts_lose_nothing() {
    let scene = Scene::new(&[FLAG, "2MB"]).await;
    let setup = "CREATE STREAM words (word text); CREATE STREAM relayed AS SELECT STREAM upper(word) FROM words;
        CREATE TABLE kept (word text); CREATE STREAM noted AS SELECT STREAM upper(word) FROM CHANGES(kept);
        CREATE STREAM unread (word text)";
    rows(&scene.offender, setup).await;
    let publish = |to, count| format!("INSERT INTO {to} SELECT rpad('', 1000) FROM numbers WHERE n <= {count}");
    for (relation, follower) in [("words", "relayed"), ("kept", "noted")] {
        scene.refuses(&publish(relation, 4000), FLAG).await;
        for _ in 0..5 {
            scene.goes_on_with(&publish(relation, 800)).await;
        }
        assert_eq!(rows(&scene.offender, &format!("SELECT count(*) FROM {follower}")).await, ["4000"]);
    }
    scene.goes_on_with(&format!("{}; {}", publish("unread", 4000), publish("words", 1))).await;
    assert_eq!(rows(&scene.offender, "SELECT count(*) FROM tidewatch.rejected_rows").await, ["0"]);
}

#[tokio::test]
async fn a_commit_that_explodes_in_a_follower_is_refused() {
    let scene = Scene::new(&[FLAG, "4MB"]).await;
    let setup = "CREATE STREAM ticks (zero int); CREATE STREAM pairs AS SELECT STREAM a.zero FROM ticks a JOIN ticks b
        ON a.zero = b.zero AND b.ROWTIME BETWEEN a.ROWTIME - interval '1 hour' AND a.ROWTIME + interval '1 hour'";
    rows(&scene.offender, &format!("{PARTS}; {setup}; INSERT INTO ticks VALUES (0)")).await;
    scene.refuses(EXPLOSIVE, FLAG).await;
    scene.refuses("INSERT INTO ticks SELECT 0 FROM numbers WHERE n <= 1000", FLAG).await;

    // The join has the row that it held before, and none of those that were refused.
    scene.goes_on_with("INSERT INTO ticks VALUES (0); INSERT INTO orders VALUES (1)").await;
    let counts =
        "SELECT (SELECT count(*) FROM pairs), (SELECT count(*) FROM parts), count(*) FROM tidewatch.rejected_rows";
    assert_eq!(rows(&scene.offender, counts).await, ["4|1|0"]);
}

/// Two servers get the same commits, and one of them also some that are refused after all else has followed them.
#[tokio::test]
async fn a_refused_commit_leaves_no_trace() {
    let setup = "CREATE TABLE totals (k int PRIMARY KEY, total bigint);
        CREATE STREAM events (at timestamptz, k int, size bigint) WITH (rowtime = 'at', lateness = '0 s');
        CREATE STREAM periods AS SELECT STREAM k, count(*) FROM events GROUP BY FLOOR(ROWTIME TO MINUTE), k;
        CREATE STREAM running AS SELECT STREAM k, count(*) OVER (PARTITION BY k RANGE interval '90 s' PRECEDING) FROM events;
        CREATE WINDOW latest AS SELECT * FROM events KEEP 3 ROWS PER k;
        CREATE VIEW grand AS SELECT sum(total), count(DISTINCT total) FROM totals;
        CREATE STREAM grands AS SELECT STREAM _op, sum, count FROM CHANGES(grand);
        CREATE STREAM orders (size bigint);
        CREATE STREAM parts AS SELECT STREAM i FROM orders, generate_series(1, size) i;
        CREATE RULE add ON events DO (INSERT INTO totals SELECT k, count(*) FROM events GROUP BY k
            ON CONFLICT (k) DO UPDATE SET total = totals.total + excluded.total);
        CREATE RULE relay ON events DO (INSERT INTO orders SELECT max(size) FROM events)";
    let publish = |round: u32, size: u64| {
        let at = format!("timestamptz '2020-01-01' + interval '1 s' * ({round} * 25 + n)");
        format!("INSERT INTO events SELECT {at}, n % 4, {size} FROM generate_series(-1, 20) n")
    };
    let redefinitions = [
        "",
        "DROP STREAM running",
        "CREATE OR REPLACE WINDOW latest AS SELECT * FROM events KEEP 1 ROWS PER k",
        "CREATE STREAM extra AS SELECT STREAM k FROM events",
        "DROP RULE add; DROP STREAM grands",
    ];
    let mut outcomes = Vec::new();
    for is_disturbed in [false, true] {
        let mut server = Server::start(&["serve", "--data", "data", "--clock", "2021-01-01", FLAG, "4MB"]);
        let mut client = server.connect().await;
        rows(&client, setup).await;
        for round in 0..20 {
            if round % 7 == 6 {
                server = server.restart();
                client = server.connect().await;
            }
            if is_disturbed {
                let sql = format!("{}; {}", redefinitions[round as usize % 5], publish(round + 3, 1 << 40));
                assert_eq!(code(client.simple_query(&sql).await), "53200", "{sql}");
            }
            rows(&client, &publish(round, 2)).await;
        }
        let mut outcome = Vec::new();
        for from in [
            "* FROM totals",
            "* FROM periods",
            "* FROM running",
            "* FROM latest",
            "* FROM grands",
            "* FROM parts",
            "run, rule, rows_in FROM tidewatch.rule_runs",
        ] {
            let mut found = rows(&client, &format!("SELECT {from}")).await;
            found.sort();
            outcome.push(found);
        }
        assert!(outcome.iter().all(|rows| !rows.is_empty()));
        outcomes.push(outcome);
    }
    assert_eq!(outcomes[0], outcomes[1]);
}

#[tokio::test]
async fn a_view_whose_changes_explode_refuses_the_commit_unless_only_subscribers_read_them() {
    let scene = Scene::new(&[FLAG, "48MB"]).await;
    let setup = "CREATE TABLE news (id int PRIMARY KEY);
        CREATE VIEW total AS SELECT count(*) / 6 AS count FROM news, generate_series(id, id + 5);
        CREATE STREAM totals AS SELECT STREAM _op, count FROM CHANGES(total)";
    let flood = "INSERT INTO news SELECT generate_series(1, 200000)";
    rows(&scene.offender, setup).await;
    scene.goes_on_with("INSERT INTO news VALUES (0)").await;
    scene.refuses(flood, FLAG).await;
    scene.goes_on_with("INSERT INTO news VALUES (-1)").await;
    assert_eq!(rows(&scene.offender, "SELECT * FROM totals").await, ["old|0", "update|1", "old|1", "update|2"]);

    rows(&scene.offender, "DROP STREAM totals").await;
    rows(&scene.offender, "DECLARE c CURSOR FOR SUBSCRIBE SELECT * FROM CHANGES(total)").await;
    scene.goes_on_with(flood).await;
    assert_refusal(&scene.end_of("c").await, "53200", FLAG, flood);
}

#[tokio::test]
async fn a_scheduled_rule_whose_rows_explode_waits_and_the_others_run() {
    let scene = Scene::new(&[FLAG, "4MB", "--clock", "2020-01-01"]).await;
    let daily = "ON SCHEDULE 'DTSTART:20200102T000000Z RRULE:FREQ=DAILY'";
    let setup = format!(
        "{PARTS}; CREATE RULE fine {daily} DO (INSERT INTO orders VALUES (1)); CREATE RULE wild {daily} DO ({EXPLOSIVE})"
    );
    rows(&scene.offender, &setup).await;
    rows(&scene.offender, "ADVANCE CLOCK TO '2020-01-02 01:00'").await;
    let statuses = "SELECT name, status, waiting FROM tidewatch.rules ORDER BY name";
    assert_eq!(rows(&scene.offender, statuses).await, ["fine|active|0", "wild|failed|1"]);

    rows(&scene.offender, "DROP STREAM parts; ALTER RULE wild RETRY").await;
    assert_eq!(rows(&scene.offender, "SELECT size FROM orders ORDER BY size").await, ["1", "2", "3", "1000000000000"]);
}

#[tokio::test]
async fn a_period_that_explodes_as_the_clock_closes_it_holds_only_its_own_stream_back() {
    let scene = Scene::new(&[FLAG, "4MB", "--clock", "2020-01-01"]).await;
    let hourly =
        |from| format!("AS SELECT STREAM sum(size)::bigint AS size FROM {from} GROUP BY FLOOR(ROWTIME TO HOUR)");
    let setup = format!(
        "CREATE STREAM wild (size bigint); CREATE STREAM orders {}; CREATE STREAM tame (size bigint); CREATE STREAM sums {};
        CREATE STREAM parts AS SELECT STREAM i FROM orders, generate_series(1, size) i;
        INSERT INTO wild VALUES (1000000000000); INSERT INTO tame VALUES (5)",
        hourly("wild"),
        hourly("tame")
    );
    rows(&scene.offender, &setup).await;
    rows(&scene.offender, "ADVANCE CLOCK TO '2020-01-01 02:00'").await;
    let closed = "SELECT (SELECT max(size) FROM orders), (SELECT max(size) FROM sums)";
    assert_eq!(rows(&scene.offender, closed).await, ["|5"]);
    scene.refuses("INSERT INTO wild VALUES (1)", FLAG).await;

    rows(&scene.offender, "DROP STREAM parts").await;
    rows(&scene.offender, "FLUSH").await;
    assert_eq!(rows(&scene.offender, closed).await, ["1000000000000|5"]);
}
