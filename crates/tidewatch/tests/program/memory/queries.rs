//! Queries that are run once.

use tokio_postgres::NoTls;

use super::{Scene, error_of};
use crate::raw::{Raw, query};
use crate::soon;
use crate::support::rows;

const FLAG: &str = "--max-query-memory";
/// More rows than any machine could hold.
const ENDLESS: &str = "generate_series(1, 1000000000000) i";
const COUNTING: &str =
    "WITH RECURSIVE r (i) AS (SELECT 1::bigint UNION ALL SELECT i + 1 FROM r) SELECT count(*) FROM r";
const CROSSED: &str = "FROM numbers a, numbers b, numbers c, numbers d WHERE a.n + b.n + c.n + d.n < 0";

#[tokio::test]
async fn whatever_holds_rows_is_held_to_the_limit() {
    let scene = Scene::new(&[FLAG, "4MB"]).await;
    rows(&scene.offender, "CREATE TABLE copies (i bigint); CREATE STREAM events (i bigint)").await;
    for sql in [
        format!("SELECT i FROM {ENDLESS} ORDER BY -i"),
        format!("SELECT count(*) FROM (SELECT i FROM {ENDLESS} GROUP BY i) groups"),
        format!("SELECT count(*) FROM (SELECT DISTINCT repeat('x', 1000) || i FROM {ENDLESS}) groups"),
        format!("SELECT count(DISTINCT i) FROM {ENDLESS}"),
        format!("SELECT length(string_agg(i::text, ',')) FROM {ENDLESS}"),
        format!("SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY i) FROM {ENDLESS}"),
        format!("SELECT sum(i) OVER (ORDER BY -i) FROM {ENDLESS}"),
        format!("SELECT DISTINCT ON (i) i FROM {ENDLESS} ORDER BY i"),
        format!("SELECT count(*) FROM (SELECT i FROM {ENDLESS} LIMIT 9e9) a JOIN (SELECT i FROM {ENDLESS} LIMIT 9e9) b USING (i)"),
        format!("SELECT count(*) FROM {ENDLESS} WHERE i > (SELECT max(n) FROM numbers WHERE n < i)"),
        "WITH RECURSIVE r (i) AS (SELECT 1::bigint UNION SELECT 2 * i + j FROM r, generate_series(0, 1) j) SELECT count(*) FROM r".into(),
        "WITH RECURSIVE r (s) AS (SELECT 'x' UNION ALL SELECT s || s FROM r) SELECT count(*) FROM r".into(),
        "SELECT length(repeat('x', 100000000))".into(),
        "SELECT max(length(repeat('x', 100000) || n)) FROM numbers".into(),
        "SELECT s, n FROM (SELECT string_agg(repeat('x', 200), '') s FROM numbers) big, numbers".into(),
        format!("INSERT INTO copies SELECT i FROM {ENDLESS}"),
        format!("INSERT INTO events SELECT i FROM {ENDLESS}"),
        format!("CREATE TABLE more AS SELECT i FROM {ENDLESS}"),
        format!("DELETE FROM numbers WHERE n = (SELECT count(DISTINCT i) FROM {ENDLESS})"),
        format!("DECLARE c CURSOR WITH HOLD FOR SELECT i FROM {ENDLESS}"),
        format!("DECLARE c CURSOR FOR SELECT i FROM {ENDLESS}; FETCH ALL FROM c"),
        format!("EXPLAIN ANALYZE SELECT i FROM {ENDLESS} ORDER BY -i"),
        "SUBSCRIBE SELECT a.n, b.n FROM numbers a, numbers b ORDER BY a.n + b.n".into(),
    ] {
        scene.refuses(&sql, FLAG).await;
    }
    assert_eq!(rows(&scene.offender, "SELECT count(*) FROM copies").await, ["0"]);
}

#[tokio::test]
async fn rows_that_only_pass_through_do_not_count() {
    let scene = Scene::new(&[FLAG, "2MB"]).await;
    let many = "FROM generate_series(1, 300000) i";
    for (sql, answer) in [
        (format!("SELECT count(*) {many} WHERE md5(i::text) <> ''"), "300000"),
        (format!("SELECT sum(i) {many} GROUP BY i % 10 ORDER BY 1 LIMIT 1"), "4499880000"),
        (format!("SELECT i {many} ORDER BY -i LIMIT 1"), "300000"),
    ] {
        assert_eq!(rows(&scene.offender, &sql).await, [answer]);
    }
    assert_eq!(rows(&scene.offender, &format!("SELECT i {many}")).await.len(), 300_000);
}

#[tokio::test]
async fn wide_rows_are_not_read_ahead_past_the_limit() {
    let scene = Scene::new(&[FLAG, "70MB"]).await;
    let wide = "SELECT repeat('x', 12000 + i % 2) AS x FROM generate_series(1, 150000) i";
    assert_eq!(rows(&scene.offender, &format!("SELECT length(max(x)) FROM ({wide}) wide")).await, ["12001"]);
}

#[tokio::test]
async fn a_rule_over_the_limit_fails_and_its_batch_waits() {
    let scene = Scene::new(&[FLAG, "4MB"]).await;
    let setup = "CREATE STREAM orders (size bigint); CREATE TABLE parts (i bigint);
        CREATE RULE split ON orders DO (INSERT INTO parts SELECT generate_series(1, size) FROM orders)";
    rows(&scene.offender, setup).await;
    scene.goes_on_with("INSERT INTO orders VALUES (1000000000000)").await;
    let state = "SELECT waiting, error LIKE '%out of memory%', (SELECT count(*) FROM orders) FROM tidewatch.rules";
    assert_eq!(rows(&scene.offender, state).await, ["1|t|1"]);
}

#[tokio::test]
async fn a_runaway_ends_at_a_timeout_or_a_cancel() {
    let scene = Scene::new(&[]).await;
    let slow_sum = "CREATE FUNCTION plus(a int, b int) RETURNS int LANGUAGE sql RETURN a + b;
        CREATE AGGREGATE slow_sum (int) (sfunc = plus, stype = int)";
    rows(&scene.offender, slow_sum).await;
    let runaways = [
        format!("SELECT count(*) {CROSSED}"),
        COUNTING.into(),
        "SELECT slow_sum(0 * i) OVER (ORDER BY i ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) FROM generate_series(1, 30000) i".into(),
        format!("UPDATE numbers SET zero = (SELECT count(*) {CROSSED})"),
    ];
    for sql in &runaways {
        let timed = format!("SET statement_timeout = 300; {sql}");
        let error = error_of(soon(scene.offender.simple_query(&timed)).await, sql);
        assert_eq!(error.message(), "canceling statement due to statement timeout");

        // A cancel that comes before the statement has begun is rightly ignored, so they are sent until one counts.
        let (offender, cancel) = (scene.server.connect().await, async |token: tokio_postgres::CancelToken| {
            loop {
                token.cancel_query(NoTls).await.unwrap();
                rows(&scene.bystander, "SELECT count(*) FROM numbers").await;
            }
        });
        tokio::select! {
            ran = soon(offender.simple_query(sql)) => assert_eq!(error_of(ran, sql).code().code(), "57014"),
            () = cancel(offender.cancel_token()) => {}
        }
        scene.goes_on().await;
    }
}

#[tokio::test]
async fn a_runaway_ends_when_its_client_hangs_up() {
    let scene = Scene::new(&[]).await;
    rows(&scene.offender, "CREATE SEQUENCE progress").await;
    let mut raw = Raw::connect(&scene.server).await;
    raw.send([query(&format!("UPDATE numbers SET zero = (SELECT count(nextval('progress')) FROM {ENDLESS})"))]).await;
    let has_begun = "SELECT nextval('progress') + 1 < nextval('progress')";
    soon(async { while rows(&scene.bystander, has_begun).await != ["t"] {} }).await;
    drop(raw);
    let (mut last, mut unmoved) = (0, 0);
    soon(async {
        while unmoved < 200 {
            let next: i64 = rows(&scene.bystander, "SELECT nextval('progress')").await[0].parse().unwrap();
            (last, unmoved) = (next, if next == last + 1 { unmoved + 1 } else { 0 });
        }
    })
    .await;
    scene.goes_on().await;
}

#[tokio::test]
async fn a_snapshot_that_finds_no_row_can_be_stopped() {
    let scene = Scene::new(&[]).await;
    let wide =
        "CREATE TABLE wide AS SELECT generate_series(1, 100000) i; INSERT INTO numbers SELECT i + 4000, 0 FROM wide";
    rows(&scene.offender, wide).await;
    let sql = "SET statement_timeout = 3000; SUBSCRIBE SELECT n FROM numbers, wide WHERE n + i < 0";
    assert_eq!(error_of(soon(scene.offender.simple_query(sql)).await, sql).code().code(), "57014");
    scene.goes_on().await;
}
