//! Server-sent events.

use std::collections::BTreeMap;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Call;
use crate::support::{Server, rows};
use crate::{soon, with_orders};

/// Reads as an `EventSource` does: an event counts, and so does its id, only once its blank line has come.
pub struct Events {
    body: Incoming,
    unread: Vec<u8>,
    pub last_id: String,
    /// How many more bytes come before the connection is lost.
    allowed: usize,
}

impl Events {
    pub async fn open(call: Call) -> Self {
        let response = call.send().await;
        if response.status() != 200 {
            panic!("{}", super::text(response).await);
        }
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { body: response.into_body(), unread: Vec::new(), last_id: String::new(), allowed: usize::MAX }
    }

    /// The next event that is no heartbeat, or null at the end.
    pub async fn next(&mut self) -> Value {
        loop {
            let event = self.next_of_any_kind().await;
            if event["type"] != "heartbeat" {
                return event;
            }
        }
    }

    /// None once the server has gone, in whatever way.
    pub async fn next_until_cut(&mut self) -> Option<Value> {
        self.read().await.ok().filter(|event| !event.is_null())
    }

    async fn next_of_any_kind(&mut self) -> Value {
        self.read().await.unwrap()
    }

    async fn read(&mut self) -> hyper::Result<Value> {
        let mut searched = 0;
        loop {
            if let Some(end) = self.unread[searched..].windows(2).position(|pair| pair == b"\n\n") {
                let event = String::from_utf8(self.unread.drain(..searched + end + 2).collect()).unwrap();
                let field = |name| event.lines().find_map(|line| line.strip_prefix(name));
                self.last_id = field("id: ").unwrap_or(&self.last_id).into();
                let data = field("data: ").map(|data| serde_json::from_str(data).unwrap());
                return Ok(data.unwrap_or(json!({"type": "heartbeat"})));
            }
            searched = self.unread.len().saturating_sub(1);
            let frame = if self.allowed == 0 { None } else { soon(self.body.frame()).await };
            let Some(frame) = frame else { return Ok(Value::Null) };
            let data = frame?.into_data().unwrap();
            let taken = data.len().min(self.allowed);
            self.unread.extend(&data[..taken]);
            self.allowed -= taken;
        }
    }
}

pub fn subscribe(sql: &str) -> String {
    format!("/v1/subscribe?sql={}", utf8_percent_encode(sql, NON_ALPHANUMERIC))
}

#[tokio::test]
async fn a_query_gives_its_result_its_changes_and_heartbeats() {
    let (server, writer) = with_orders().await;
    let token = Call::post(&server, "/v1/token", "").ok().await;
    let query = subscribe("SELECT id, qty FROM orders WHERE trader = $1");
    let path = format!("{query}&params=%5B%22ann%22%5D&token={}", token["token"].as_str().unwrap());
    let mut events = Events::open(Call::get(&server, &path).anonymous()).await;
    let snapshot = events.next().await;
    assert_eq!((&snapshot["rows"], &snapshot["more"]), (&json!([[1, 100]]), &json!(false)));
    assert_eq!(events.last_id, snapshot["commit"].to_string());

    rows(&writer, "UPDATE orders SET qty = 60").await;
    let (commit, key) = (events.next().await, &snapshot["keys"][0]);
    assert_eq!(
        commit["changes"],
        json!([{"op": "update", "key": key, "row": [1, 60], "old": [1, 100], "changed": ["qty"]}])
    );
    rows(&writer, "DELETE FROM orders WHERE id = 2; FLUSH").await;
    let later = commit["commit"].as_u64().unwrap() + 1;
    while events.last_id != later.to_string() {
        assert_eq!(events.next_of_any_kind().await["type"], "heartbeat");
    }

    let mut too_old = Events::open(Call::get(&server, &path).anonymous().header("last-event-id", "1")).await;
    assert_eq!(too_old.next().await["rows"], json!([[1, 60]]));
}

#[tokio::test]
async fn a_connection_that_is_cut_anywhere_resumes_without_gap_or_repeat() {
    let (server, writer) = with_orders().await;
    rows(&writer, "INSERT INTO orders SELECT n, 'cy', 0 FROM generate_series(3, 9000) n").await;
    let call = Call::get(&server, &subscribe("SELECT id, qty FROM orders"));
    let (mut held, mut last_id, mut snapshots) = (BTreeMap::new(), String::new(), 0);
    let mut random = fastrand::Rng::with_seed(6);
    // The first is cut within the snapshot, and the last is not cut.
    let cuts = [100_000, 400_000].into_iter().chain(std::iter::repeat_with(|| random.usize(..300_000)).take(6));
    for (round, allowed) in cuts.chain([usize::MAX]).enumerate() {
        let mut events = Events::open(call.clone().header("last-event-id", &last_id)).await;
        (events.allowed, events.last_id) = (allowed, last_id);
        let update = format!("UPDATE orders SET qty = qty + 1 WHERE id % 9 IN ({round}, 0)");
        let newest = Call::sql(&server, &update).ok().await["commit"].to_string();
        while events.last_id != newest {
            let event = events.next().await;
            let list = |name: &str| event[name].as_array().cloned().unwrap_or_default();
            snapshots += usize::from(event["type"] == "snapshot");
            held.extend(list("rows").into_iter().map(|row| (row[0].as_i64(), row)));
            for change in list("changes") {
                assert_eq!(held.insert(change["row"][0].as_i64(), change["row"].clone()).unwrap(), change["old"]);
            }
            if event.is_null() {
                break;
            }
        }
        last_id = events.last_id;
    }
    let result = Call::sql(&server, "SELECT id, qty FROM orders ORDER BY id").ok().await;
    assert_eq!((Value::from_iter(held.into_values()), snapshots), (result["rows"].clone(), 1));
}

#[tokio::test]
async fn a_stream_is_replayed_and_resumed_across_a_restart() {
    let mut server = Server::start(&["serve"]);
    let client = server.connect().await;
    for sql in ["CREATE STREAM s (n int)", "INSERT INTO s VALUES (1)"] {
        rows(&client, sql).await;
    }
    let written = subscribe("SUBSCRIBE (SELECT STREAM n FROM s) WITH (since = '-infinity')");
    let paths = ["/v1/streams/s?since=-infinity", &written];
    let mut events = Events::open(Call::get(&server, paths[0])).await;
    assert_eq!(events.next().await["rows"], json!([]));
    assert_eq!(events.next().await["changes"][0]["row"], json!([1]));
    assert!(server.process.signal("TERM").success());
    assert_eq!(events.next().await["code"], "57P01");
    assert!(events.next().await.is_null());

    let server = server.restart();
    rows(&server.connect().await, "INSERT INTO s VALUES (2)").await;
    for path in paths {
        let mut resumed = Events::open(Call::get(&server, path).header("last-event-id", &events.last_id)).await;
        assert_eq!(resumed.next().await["type"], "ready");
        assert_eq!(resumed.next().await["changes"][0]["row"], json!([2]));
    }
}

#[tokio::test]
async fn a_get_never_writes_and_says_what_is_wrong_with_it() {
    let (server, client) = with_orders().await;
    rows(&client, "CREATE SEQUENCE numbers").await;
    let writes = [
        "DELETE FROM orders",
        "SELECT 1; DELETE FROM orders",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "SELECT nextval('numbers')",
        "SELECT * INTO copied FROM orders",
    ];
    for sql in writes {
        assert_eq!(Call::get(&server, &subscribe(sql)).answer().await.0, 400, "{sql}");
    }
    assert_eq!(rows(&client, "SELECT count(*), nextval('numbers') FROM orders").await, ["2|1"]);

    let cases = [
        (subscribe("SELECT 1 / (qty - 100) FROM orders"), "400 22012"),
        (subscribe("SELECT 1") + "&colour=red", "400 08P01"),
        (subscribe("SELECT 1") + "%FF", "400 08P01"),
        ("/v1/subscribe".into(), "400 08P01"),
        ("/v1/streams/nothing".into(), "404 42P01"),
    ];
    for (path, expected) in cases {
        assert_eq!(Call::get(&server, &path).refusal().await, expected, "{path}");
    }
    let call = Call::get(&server, &subscribe("TABLE orders"));
    assert_eq!(call.clone().anonymous().refusal().await, "401 28000");
    assert_eq!(call.header("sec-fetch-site", "cross-site").refusal().await, "403 42501");
}
