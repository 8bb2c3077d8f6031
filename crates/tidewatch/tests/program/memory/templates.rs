//! Live and streaming queries, and the followers that run within a commit.

use super::{Scene, assert_refusal, error_of};
use crate::raw::{Raw, query};
use crate::support::rows;
use crate::support::workers::Workers;
use crate::{code, soon};

const FLAG: &str = "--max-template-memory";
const PAIRS: &str = "SELECT count(*) FROM numbers a, numbers b WHERE a.n <> b.n";
/// It holds little, and each of its 100,000 rounds reads the whole table.
const SLOW: &str =
    "SUBSCRIBE WITH RECURSIVE r (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r, numbers WHERE n + 0 * i = 1)
    SELECT count(*) FROM r";

#[tokio::test]
async fn a_template_that_explodes_as_it_starts_is_ended() {
    for workers in ["1", "3"] {
        let scene = Scene::new(&[FLAG, "4MB", "--workers", workers]).await;
        rows(&scene.offender, &format!("CREATE MATERIALIZED VIEW pairs AS {PAIRS}")).await;
        for sql in [
            &format!("SUBSCRIBE {PAIRS}"),
            "SELECT * FROM pairs",
            "SUBSCRIBE SELECT count(*) FROM numbers, generate_series(1, 1000000000000)",
            "SUBSCRIBE SELECT max(repeat('x', 100000) || n) FROM numbers",
            "SUBSCRIBE WITH RECURSIVE r (i) AS (SELECT 1::bigint UNION SELECT 2 * i + j FROM r, generate_series(0, 1) j)
                SELECT count(*) FROM r",
            "SUBSCRIBE SELECT * FROM CHANGES(pairs)",
        ] {
            scene.refuses(sql, FLAG).await;
        }
        assert_eq!(rows(&scene.offender, "SELECT count(*) FROM tidewatch.templates").await, ["1"]);
    }
}

#[tokio::test]
async fn a_commit_that_explodes_ends_only_that_template() {
    for workers in ["1", "3"] {
        let scene = Scene::new(&[FLAG, "8MB", "--workers", workers]).await;
        let setup = "CREATE TABLE news (id int PRIMARY KEY, zero int); CREATE STREAM ticks (zero int);
            DECLARE plain CURSOR FOR SUBSCRIBE SELECT count(*) FROM news";
        rows(&scene.offender, setup).await;
        let runaways = [
            "SELECT n, id FROM numbers, news",
            "SELECT count(*) FROM news a JOIN news b ON a.id <> b.id",
            "SELECT count(*) FROM (SELECT id, zero FROM news LIMIT 9000) a JOIN (SELECT n, zero FROM numbers LIMIT 9000) b
                ON a.zero = b.zero AND id <> n",
            "SELECT STREAM n FROM ticks JOIN numbers USING (zero)",
            "SELECT STREAM a.zero FROM ticks a JOIN ticks b ON a.zero = b.zero
                AND b.ROWTIME BETWEEN a.ROWTIME AND a.ROWTIME + interval '1 hour'",
        ];
        for (number, sql) in runaways.iter().enumerate() {
            rows(&scene.offender, &format!("DECLARE c{number} CURSOR FOR SUBSCRIBE {sql}")).await;
        }
        scene.goes_on_with("INSERT INTO news SELECT * FROM numbers; INSERT INTO ticks SELECT zero FROM numbers").await;
        for (number, sql) in runaways.iter().enumerate() {
            assert_refusal(&scene.end_of(&format!("c{number}")).await, "53200", FLAG, sql);
        }
        let told = rows(&scene.offender, "FETCH ALL FROM plain").await;
        assert!(told.iter().any(|row| row.ends_with("update|{count}|4000")), "{told:?}");
    }
}

#[tokio::test]
async fn state_that_keeps_growing_ends_its_template_and_steady_state_does_not() {
    let scene = Scene::new(&[FLAG, "2MB"]).await;
    let setup = "CREATE TABLE notes (id int, body text);
        CREATE STREAM words (at timestamptz, word text) WITH (rowtime = 'at', lateness = '0 s');
        DECLARE live CURSOR FOR SUBSCRIBE SELECT count(DISTINCT body) FROM notes;
        DECLARE streaming CURSOR FOR SUBSCRIBE SELECT STREAM count(DISTINCT word) FROM words GROUP BY FLOOR(ROWTIME TO DAY);
        DECLARE steady CURSOR FOR SUBSCRIBE SELECT sum(length(body)) FROM notes";
    rows(&scene.offender, setup).await;
    for round in 0..40 {
        let text = format!("rpad(n || ' {round}', 200) FROM numbers WHERE n <= 1000");
        let sql = format!("INSERT INTO notes SELECT n, {text}; INSERT INTO words SELECT '2020-01-01', {text}");
        scene.goes_on_with(&sql).await;
    }
    for cursor in ["live", "streaming"] {
        let error = scene.end_of(cursor).await;
        assert_refusal(&error, "53200", FLAG, cursor);
        assert!(error.message().contains("holds"), "{error:?}");
    }
    let told = rows(&scene.offender, "FETCH ALL FROM steady").await;
    assert!(told[told.len() - 2].ends_with("|8000000"), "{told:?}");
}

#[tokio::test]
async fn a_snapshot_may_be_larger_than_a_step() {
    let scene = Scene::new(&[FLAG, "8MB"]).await;
    rows(&scene.offender, "CREATE TABLE large AS SELECT generate_series(1, 200000) i").await;
    rows(&scene.offender, "DECLARE c CURSOR FOR SUBSCRIBE SELECT count(*) FROM large").await;
    assert!(rows(&scene.offender, "FETCH ALL FROM c").await[0].ends_with("snapshot||200000"));
}

#[tokio::test]
async fn a_step_that_takes_too_long_is_ended() {
    let scene = Scene::new(&["--max-step-time", "2s"]).await;
    assert_refusal(&error_of(soon(scene.offender.simple_query(SLOW)).await, SLOW), "57014", "--max-step-time", SLOW);
    scene.goes_on().await;
}

/// Starts a subscription whose first step has no end, and returns once that holds up everything else.
async fn stuck(scene: &Scene) -> Raw {
    let mut raw = Raw::connect(&scene.server).await;
    raw.send([query(SLOW)]).await;
    let flush = "SET statement_timeout = 500; FLUSH";
    soon(async { while scene.offender.simple_query(flush).await.is_ok() {} }).await;
    raw
}

#[tokio::test]
async fn a_subscription_that_is_given_up_as_it_starts_stops_its_work() {
    let scene = Scene::new(&["--max-step-time", "0", "--workers", "2"]).await;
    let mut raw = stuck(&scene).await;
    raw.0.cancel().await.unwrap();
    assert_eq!(raw.until("ready").await, "57014, ready I");
    scene.goes_on().await;

    drop(stuck(&scene).await);
    scene.goes_on().await;
    assert_eq!(rows(&scene.bystander, "SELECT count(*) FROM tidewatch.templates").await, ["1"]);
}

#[tokio::test]
async fn worker_processes_keep_the_limits_and_stop_when_told() {
    let workers = Workers::start(1);
    let scene = Scene::on(workers.serve(&["--memory", "--workers", "1", FLAG, "8MB", "--max-step-time", "0"])).await;
    let joined = "SELECT count(*) FROM tidewatch.processes WHERE joined";
    soon(async { while rows(&scene.offender, joined).await != ["2"] {} }).await;
    // A recursive template runs on one worker, and successive ones take turns.
    let doubling =
        "SUBSCRIBE WITH RECURSIVE r (s) AS (SELECT 'x' UNION ALL SELECT s || s FROM r) SELECT count(*) FROM r";
    for _ in 0..2 {
        scene.refuses(doubling, FLAG).await;
    }
    for _ in 0..2 {
        let mut raw = stuck(&scene).await;
        raw.0.cancel().await.unwrap();
        assert_eq!(raw.until("ready").await, "57014, ready I");
        scene.goes_on().await;
    }
    workers.check_logs(&scene.server);
}

#[tokio::test]
async fn a_step_without_end_does_not_keep_the_server_from_stopping() {
    let mut scene = Scene::new(&["--max-step-time", "0"]).await;
    let _raw = stuck(&scene).await;
    assert!(scene.server.process.signal("TERM").success());
}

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
async fn a_row_that_explodes_in_a_follower_is_listed_and_the_others_go_through() {
    let scene = Scene::new(&[FLAG, "4MB"]).await;
    let setup = "CREATE STREAM orders (size bigint);
        CREATE STREAM parts AS SELECT STREAM i FROM orders, generate_series(1, size) i;
        CREATE STREAM ticks (zero int); CREATE STREAM pairs AS SELECT STREAM a.zero FROM ticks a JOIN ticks b
            ON a.zero = b.zero AND b.ROWTIME BETWEEN a.ROWTIME - interval '1 hour' AND a.ROWTIME + interval '1 hour'";
    rows(&scene.offender, setup).await;
    scene.goes_on_with("INSERT INTO orders VALUES (2), (1000000000000), (3); INSERT INTO ticks VALUES (7)").await;
    assert_eq!(rows(&scene.offender, "SELECT i FROM parts ORDER BY i").await, ["1", "1", "2", "2", "3"]);
    scene.goes_on_with("INSERT INTO ticks SELECT 0 FROM numbers WHERE n <= 1000").await;
    let listed = "SELECT source, code, left(record, 14) FROM tidewatch.rejected_rows ORDER BY source";
    assert_eq!(rows(&scene.offender, listed).await, ["pairs|53200|", "parts|53200|(1000000000000"]);

    // The join still has the row that it held before.
    scene.goes_on_with("INSERT INTO ticks VALUES (7)").await;
    assert_eq!(rows(&scene.offender, "SELECT count(*) FROM pairs WHERE zero = 7").await, ["4"]);
    let replayed =
        "CREATE STREAM again WITH (since = '-infinity') AS SELECT STREAM i FROM orders, generate_series(1, size) i";
    assert_eq!(code(scene.offender.simple_query(replayed).await), "53200");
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
async fn a_view_whose_changes_explode_says_so_and_starts_again() {
    let scene = Scene::new(&[FLAG, "48MB"]).await;
    let setup = "CREATE TABLE news (id int PRIMARY KEY);
        CREATE VIEW total AS SELECT count(*) / 6 AS count FROM news, generate_series(id, id + 5);
        CREATE STREAM totals AS SELECT STREAM _op, count FROM CHANGES(total)";
    rows(&scene.offender, setup).await;
    scene.goes_on_with("INSERT INTO news SELECT generate_series(1, 200000)").await;
    assert_eq!(rows(&scene.offender, "SELECT source, code FROM tidewatch.rejected_rows").await, ["total|53200"]);
    scene.goes_on_with("INSERT INTO news VALUES (0)").await;
    assert_eq!(rows(&scene.offender, "SELECT * FROM totals").await, ["old|200000", "update|200001"]);
}
