//! `POST /v1/streams/{name}`.

use futures_util::future::join_all;
use hyper::Method;
use serde_json::json;

use super::Call;
use crate::support::{Server, rows};

const JSON: &str = "application/json";
const LINES: &str = "application/x-ndjson";
const CSV: &str = "text/csv";
const TRADES: &str = "CREATE STREAM trades (symbol text NOT NULL, qty int DEFAULT 7 CHECK (qty > 0))";

pub fn publish(server: &Server, place: &str, media_type: &str, body: impl ToString) -> Call {
    Call::post(server, &format!("/v1/streams/{place}"), body).header("content-type", media_type)
}

#[tokio::test]
async fn each_format_gives_the_same_rows() {
    let server = Server::in_memory();
    let client = server.connect().await;
    let cases = [
        ("", JSON, r#"[{"symbol":"a","qty":1},{"Symbol":"é","other":2}]"#),
        ("", JSON, "{\"symbol\":\"a\",\n \"qty\":1}\n{\"symbol\":\"é\"}"),
        ("", LINES, "{\"qty\":\"1\",\"symbol\":\"a\"}\r\n\r\n{\"symbol\":\"é\"}"),
        ("", "text/csv; charset=UTF-8", "qty,symbol\n1,a\n7,\"é\""),
        ("?delimiter=%3A&skip=1", CSV, "a title\nsymbol:qty\na:1\né:7\n"),
        ("?format=csv", "text/plain", "symbol\tqty\na\t1\né\t7\n"),
    ];
    for (options, media_type, body) in cases {
        rows(&client, &format!("DROP STREAM IF EXISTS trades; {TRADES}")).await;
        let receipt = publish(&server, &format!("public.Trades{options}"), media_type, body).ok().await;
        assert_eq!(receipt["rows"], 2, "{body}");
        assert_eq!(rows(&client, "SELECT * FROM trades ORDER BY qty").await, ["a|1", "é|7"], "{body}");
    }
    let latin = Call::new(&server, Method::POST, "/v1/streams/trades", &b"symbol\n\xe8"[..]);
    latin.header("content-type", "text/csv; charset=latin1").ok().await;
    assert_eq!(rows(&client, "SELECT qty FROM trades WHERE symbol = 'è'").await, ["7"]);
    for (media_type, empty) in [(JSON, "[]"), (LINES, ""), (CSV, "symbol,qty")] {
        assert_eq!(publish(&server, "trades", media_type, empty).ok().await["rows"], 0);
    }
}

#[tokio::test]
async fn a_bad_record_is_named_and_no_row_is_stored() {
    let server = Server::in_memory();
    let client = server.connect().await;
    rows(&client, &format!("{TRADES}; CREATE TABLE keyed (id int PRIMARY KEY, n serial)")).await;
    let long = format!("symbol,qty\n{}b,0\n", "a,1\n".repeat(40_000));
    let [unreadable, refused] = ["\"many\"", "0"]
        .map(|qty| "{\"symbol\":\"a\"}\n".repeat(60_000) + &format!("{{\"symbol\":\"b\",\"qty\":{qty}}}"));
    let cases = [
        ("trades", LINES, &unreadable[..], "22P02", r#"line 60001, column qty: {"symbol":"b","qty":"many"}"#),
        ("trades", LINES, &refused, "23514", "line 60001"),
        ("trades", CSV, "symbol,qty\na,1\nb,many\n", "22P02", "line 3, column qty: b,many"),
        ("trades", CSV, &long, "23514", "line 40002"),
        ("trades", LINES, "{\"symbol\":\"a\"}\n{\"qty\":1}", "23502", "line 2"),
        ("trades", JSON, r#"[{"symbol":"a"},{"symbol":}]"#, "22P02", r#"line 1: {"symbol":}"#),
        ("keyed", CSV, "id\n1\n2\n1\n", "23505", "line 4"),
    ];
    for (name, media_type, body, code, context) in cases {
        let (_, error) = publish(&server, name, media_type, body).answer().await;
        assert_eq!((&error["code"], &error["context"]), (&json!(code), &json!(context)), "{error}");
    }
    let refusals = [
        ("trades", JSON, r#"[{"symbol":"a"},"#, "400 22P02"),
        ("trades", "application/x-www-form-urlencoded", "{}", "415 0A000"),
        ("trades?colour=red", CSV, "symbol\na", "400 22023"),
        ("nothing", CSV, "symbol\na", "404 42P01"),
        ("trades;DROP%20TABLE%20keyed", CSV, "symbol\na", "400 42602"),
        ("tidewatch.idempotency_keys", CSV, "hour\n1", "403 42501"),
    ];
    for (name, media_type, body, expected) in refusals {
        assert_eq!(publish(&server, name, media_type, body).refusal().await, expected, "{name}");
    }
    // The refusal reaches a client that is still sending.
    assert_eq!(publish(&server, "trades", CSV, " ".repeat((64 << 20) + 1)).refusal().await, "413 54000");
    assert_eq!(rows(&client, "SELECT (SELECT count(*) FROM trades), count(*) FROM keyed").await, ["0|0"]);

    publish(&server, "keyed", JSON, json!([{"id": 1}, {"id": 2, "n": 0}])).ok().await;
    assert_eq!(rows(&client, "SELECT id, n > 0 FROM keyed ORDER BY id").await, ["1|t", "2|f"]);
}

#[tokio::test]
async fn a_large_body_keeps_its_order_wherever_its_lines_end() {
    let server = Server::in_memory();
    let client = server.connect().await;
    let records = |record: fn(usize) -> String| (1..=20_000).map(record).collect::<String>();
    let bodies = [
        (CSV, format!("n,note\n{}", records(|n| format!("{n},plain text\n")))),
        (CSV, format!("n,note\n{}", records(|n| format!("{n},\"{}\"\n", "0,x\n".repeat(20))))),
        (LINES, records(|n| format!("{{\"n\":{n}}}\n"))),
    ];
    for (media_type, body) in bodies {
        rows(&client, "DROP TABLE IF EXISTS t; CREATE TABLE t (place serial, n int, note text)").await;
        publish(&server, "t", media_type, body.trim_end()).ok().await;
        assert_eq!(rows(&client, "SELECT count(*), bool_and(n = place) FROM t").await, ["20000|t"]);
    }
}

#[tokio::test]
async fn a_key_stores_its_rows_once_among_rivals_and_across_a_kill() {
    let server = Server::start(&["serve", "--clock", "2026-03-07T09:30:00Z"]);
    rows(&server.connect().await, &format!("{TRADES}; CREATE STREAM other (symbol text)")).await;
    let keyed = |server: &Server, name, body| publish(server, name, CSV, body).header("idempotency-key", "k");
    let answers = join_all((0..16).map(|_| keyed(&server, "trades", "symbol\na\nb").ok())).await;
    assert!(answers.iter().all(|answer| *answer == json!({"rows": 2, "commit": answers[0]["commit"]})));

    let server = server.restart();
    let client = server.connect().await;
    let retry = keyed(&server, "trades", "symbol\na\nb");
    assert_eq!(retry.clone().send().await.headers()["idempotent-replayed"], "true");
    assert_eq!(keyed(&server, "trades", "symbol\nc").refusal().await, "422 22023");
    assert_eq!(keyed(&server, "other", "symbol\nc").ok().await["rows"], 1);
    rows(&client, "ADVANCE CLOCK TO '2026-03-08T09:59:00Z'").await;
    assert_eq!(retry.clone().ok().await, answers[0]);
    assert_eq!(rows(&client, "SELECT count(*) FROM trades").await, ["2"]);

    rows(&client, "ADVANCE CLOCK TO '2026-03-08T10:00:00Z'").await;
    assert_ne!(retry.ok().await, answers[0]);
    let counts = "SELECT (SELECT count(*) FROM trades), count(*) FROM tidewatch.idempotency_keys";
    assert_eq!(rows(&client, counts).await, ["4|1"]);
}

#[tokio::test]
async fn requests_that_a_kill_cut_off_can_all_be_sent_again() {
    let mut server = Server::start(&["serve"]);
    rows(&server.connect().await, TRADES).await;
    let call = |server: &Server, n: usize| {
        publish(server, "trades", CSV, format!("symbol,qty\na,{n}")).header("idempotency-key", &n.to_string())
    };
    for kill_after in [5, 25, 45] {
        let sent: Vec<_> = (1..=60).map(|n| tokio::spawn(call(&server, n).try_send())).collect();
        sent.into_iter().nth(kill_after).unwrap().await.unwrap().unwrap();
        server = server.restart();
    }
    join_all((1..=60).map(|n| call(&server, n).ok())).await;
    assert_eq!(rows(&server.connect().await, "SELECT count(*), count(DISTINCT qty) FROM trades").await, ["60|60"]);
}

#[tokio::test]
async fn records_are_found_within_a_document() {
    let server = Server::in_memory();
    let client = server.connect().await;
    client.batch_execute("CREATE STREAM s (n int)").await.unwrap();
    let body = "{\"data\":\n{\"items\": [{\"n\": 1}, {\"n\": 2}]}}";
    assert_eq!(publish(&server, "s?records=data.items", JSON, body).ok().await["rows"], 2);
    assert_eq!(publish(&server, "s", JSON, body).answer().await.0, 400);
    assert_eq!(rows(&client, "TABLE s").await, ["1", "2"]);
}
