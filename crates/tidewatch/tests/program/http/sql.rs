//! `POST /v1/sql`.

use serde_json::json;

use super::Call;
use crate::support::rows;
use crate::with_orders;

#[tokio::test]
async fn a_statement_gives_its_rows_its_count_and_its_notices() {
    let (server, _) = with_orders().await;
    let sql = "SELECT id, qty::bigint AS qty, $2::jsonb AS extra FROM orders WHERE trader = ANY($1) ORDER BY id";
    let read = Call::post(&server, "/v1/sql", json!({"sql": sql, "params": [["ann", "\"x"], {"a": 1}]})).ok().await;
    let columns =
        json!([{"name": "id", "type": "int4"}, {"name": "qty", "type": "int8"}, {"name": "extra", "type": "jsonb"}]);
    let expected = json!({"columns": columns, "rows": [[1, "100", {"a": 1}]], "command": "SELECT", "count": 1,
        "commit": read["commit"], "notices": []});
    assert_eq!(read, expected);

    let wrote = Call::sql(&server, "DROP TABLE IF EXISTS nothing; UPDATE orders SET qty = 0").ok().await;
    assert_eq!((&wrote["command"], &wrote["count"], &wrote["rows"]), (&json!("UPDATE"), &json!(2), &json!([])));
    assert_eq!(wrote["commit"], read["commit"].as_u64().unwrap() + 1);
    assert_eq!(wrote["notices"][0]["severity"], "NOTICE");
}

#[tokio::test]
async fn a_request_that_fails_says_why_and_writes_nothing() {
    let (server, client) = with_orders().await;
    let cases = [
        ("DELETE FROM orders; SELECT * FROM nothing", "404 42P01"),
        ("DELETE FROM orders; SELECT 1 / 0", "400 22012"),
        ("INSERT INTO orders VALUES (1)", "409 23505"),
        ("BEGIN; DELETE FROM orders", "400 25001"),
        ("DELETE FROM orders; COPY orders FROM STDIN", "400 0A000"),
        ("SUBSCRIBE orders", "400 0A000"),
        ("SELECT '\0'", "400 22021"),
    ];
    for (sql, expected) in cases {
        assert_eq!(Call::sql(&server, sql).refusal().await, expected, "{sql}");
    }
    for body in [r#"["SELECT 1"]"#, "{", r#"{"sql":"SELECT 1","nope":1}"#, r#"{"sql":"SELECT $1","params":[1,2]}"#] {
        assert_eq!(Call::post(&server, "/v1/sql", body).refusal().await, "400 08P01", "{body}");
    }
    assert_eq!(Call::post(&server, "/v1/sql", " ".repeat(17 << 20)).refusal().await, "413 54000");
    assert_eq!(rows(&client, "SELECT count(*) FROM orders").await, ["2"]);
    assert_eq!(Call::sql(&server, "SELECT nope").answer().await.1["position"], 8);
}
