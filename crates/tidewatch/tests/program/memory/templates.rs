//! Live and streaming queries.

use super::{Scene, assert_refusal, error_of};
use crate::raw::{Raw, query};
use crate::soon;
use crate::support::rows;
use crate::support::workers::Workers;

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
