//! The limit on the whole process.

use super::{Scene, assert_refusal};
use crate::soon;
use crate::support::rows;

const FLAG: &str = "--max-memory";
/// Only the server's own limit can be met.
const FLAGS: [&str; 6] = [FLAG, "400MB", "--max-query-memory", "64GB", "--max-template-memory", "64GB"];
const NOTES: &str = "CREATE TABLE notes (id bigserial PRIMARY KEY, body text)";
/// Adds 4 MB.
const WRITE: &str = "INSERT INTO notes (body) SELECT repeat('x', 40000) FROM numbers WHERE n <= 100";

#[tokio::test]
async fn the_largest_query_makes_room() {
    let scene = Scene::new(&FLAGS).await;
    rows(&scene.bystander, "BEGIN; DECLARE small CURSOR FOR SELECT n FROM numbers ORDER BY -n; FETCH small").await;
    let sql = "SELECT repeat('x', 4000) FROM generate_series(1, 1000000000000) i ORDER BY -i";
    assert_refusal(&super::error_of(soon(scene.offender.simple_query(sql)).await, sql), "53200", FLAG, sql);
    assert_eq!(rows(&scene.bystander, "FETCH small; COMMIT").await, ["3999"]);
    scene.goes_on().await;
}

#[tokio::test]
async fn queries_that_are_too_large_only_together_are_stopped() {
    let scene = Scene::new(&FLAGS).await;
    let sql = "SELECT repeat('x', 4000) FROM generate_series(1, 1000000000000) i ORDER BY -i";
    let run = async |_| super::error_of(soon(scene.server.connect().await.simple_query(sql)).await, sql);
    for error in futures_util::future::join_all((0..6).map(run)).await {
        assert_refusal(&error, "53200", FLAG, sql);
    }
    scene.goes_on().await;
}

#[tokio::test]
async fn a_template_is_stopped_within_its_step() {
    let scene = Scene::new(&FLAGS).await;
    let sql = "SUBSCRIBE SELECT max(repeat('x', 1000) || i) FROM numbers, generate_series(1, 10000000) i";
    scene.refuses(sql, FLAG).await;
}

#[tokio::test]
async fn the_largest_template_makes_room_and_then_growth_is_refused() {
    let scene = Scene::new(&FLAGS).await;
    rows(&scene.offender, NOTES).await;
    rows(&scene.offender, "DECLARE large CURSOR FOR SUBSCRIBE SELECT count(DISTINCT body || id) FROM notes").await;
    let templates = "SELECT count(*) FROM tidewatch.templates";
    soon(async {
        while rows(&scene.offender, templates).await == ["2"] {
            _ = scene.offender.simple_query(WRITE).await;
        }
    })
    .await;
    assert_refusal(&scene.end_of("large").await, "53200", FLAG, "the template");

    // What the template held comes back in a moment, and is filled in its turn.
    let fill = async {
        loop {
            while scene.offender.simple_query(WRITE).await.is_ok() {}
            let size = "SELECT count(*) * 40000 > 250e6 FROM notes";
            if rows(&scene.offender, size).await == ["t"] {
                break;
            }
        }
    };
    soon(fill).await;
    for sql in
        [WRITE, "UPDATE notes SET body = body || body WHERE id <= 10", "CREATE TABLE more ()", "SUBSCRIBE numbers"]
    {
        // The server may have room for an instant, as the allocator returns a few pages.
        let refusal = loop {
            while scene.offender.simple_query(WRITE).await.is_ok() {}
            let attempt = format!("SET statement_timeout = 5000; DROP TABLE IF EXISTS more; {sql}");
            match scene.server.connect().await.simple_query(&attempt).await {
                Err(error) if error.code().is_some_and(|code| code.code() != "57014") => {
                    break super::error_of(Err(error), sql);
                }
                _ => {}
            }
        };
        assert_refusal(&refusal, "53200", FLAG, sql);
    }
    scene.goes_on().await;
    assert_eq!(
        rows(&scene.offender, "SELECT count(*) > 6000, (SELECT length(body) FROM notes WHERE id = 99) FROM notes")
            .await,
        ["t|40000"]
    );

    rows(&scene.offender, "DELETE FROM notes WHERE id > 1000").await;
    soon(async { while scene.offender.simple_query(WRITE).await.is_err() {} }).await;
    scene.goes_on_with("DROP TABLE notes").await;
}
