//! The messages of `/v1/live`.

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use crate::support::{PASSWORD, Server, rows};
use crate::{soon, with_orders};

pub struct Socket(WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Socket {
    pub async fn open(server: &Server) -> Self {
        Self(connect_async(format!("ws://{}/v1/live", server.http)).await.unwrap().0)
    }

    pub async fn sign_in(server: &Server) -> Self {
        Self::sign_in_conflating(server, Value::Null).await
    }

    async fn sign_in_conflating(server: &Server, conflate: Value) -> Self {
        let mut socket = Self::open(server).await;
        let auth = json!({"type": "auth", "user": "admin", "password": PASSWORD, "conflate": conflate});
        assert_eq!(socket.ask(auth).await, json!({"type": "welcome"}));
        socket
    }

    pub async fn send(&mut self, request: impl ToString) {
        self.0.send(Message::text(request.to_string())).await.unwrap();
    }

    pub async fn ask(&mut self, request: impl ToString) -> Value {
        self.send(request).await;
        self.next().await
    }

    /// The next message that is not a heartbeat.
    pub async fn next(&mut self) -> Value {
        soon(async {
            loop {
                let message = self.next_of_any_kind().await;
                if message["type"] != "heartbeat" {
                    return message;
                }
            }
        })
        .await
    }

    /// Null once the socket has closed.
    async fn next_of_any_kind(&mut self) -> Value {
        match soon(self.0.next()).await {
            Some(Ok(Message::Text(text))) => serde_json::from_str(&text).unwrap(),
            _ => Value::Null,
        }
    }

    /// The `field` lists of a message and of those that continue it, joined, and how many messages there were.
    async fn gather(&mut self, field: &str) -> (Vec<Value>, usize) {
        let mut parts = vec![self.next().await];
        while parts[parts.len() - 1]["more"] == true {
            parts.push(self.next().await);
        }
        assert!(parts.iter().all(|part| part["commit"] == parts[0]["commit"]));
        (parts.iter().flat_map(|part| part[field].as_array().unwrap().clone()).collect(), parts.len())
    }
}

pub fn subscribe(id: impl Into<Value>, sql: &str) -> Value {
    json!({"type": "subscribe", "id": id.into(), "sql": sql})
}

fn with(mut request: Value, field: &str, value: impl Into<Value>) -> Value {
    request[field] = value.into();
    request
}

#[tokio::test]
async fn a_socket_that_does_not_sign_in_is_told_why_and_closed() {
    let server = Server::in_memory();
    let auth = json!({"type": "auth", "user": "admin", "password": PASSWORD});
    let cases = [
        (with(auth.clone(), "password", "wrong"), "28P01"),
        (with(auth.clone(), "user", "nobody"), "28P01"),
        (with(auth.clone(), "conflate", "-1 s"), "22023"),
        (with(auth, "password", "x".repeat(100_000)), "54000"),
        (subscribe("a", "SELECT 1"), "28000"),
    ];
    for (request, code) in cases {
        let mut socket = Socket::open(&server).await;
        assert_eq!(socket.ask(request).await["code"], code);
        assert_eq!(socket.next().await, Value::Null);
    }
}

#[tokio::test]
async fn only_our_own_pages_and_named_ones_may_connect() {
    let server = Server::start(&["serve", "--memory", "--allow-origin", "https://desk.example"]);
    let status = async |host: &str, origin: &str| {
        let mut request = format!("ws://{}/v1/live", server.http).into_client_request().unwrap();
        request.headers_mut().insert("host", host.parse().unwrap());
        request.headers_mut().insert("origin", origin.parse().unwrap());
        match connect_async(request).await {
            Ok((_, response)) => response.status(),
            Err(Error::Http(response)) => response.status(),
            Err(other) => panic!("{other}"),
        }
    };
    let own = server.http.to_string();
    assert_eq!(status(&own, &format!("http://{own}")).await, 101);
    assert_eq!(status(&own, "https://desk.example").await, 101);
    assert_eq!(status(&own, "https://other.example").await, 403);
    assert_eq!(status("other.example", "http://other.example").await, 403);
}

#[tokio::test]
async fn one_commit_message_holds_the_changes_of_every_subscription() {
    let (server, writer) = with_orders().await;
    let mut socket = Socket::sign_in(&server).await;
    let request = with(subscribe("a", "SELECT id, qty FROM orders WHERE trader = $1"), "params", ["ann"]);
    let snapshot = socket.ask(request).await;
    let (commit, key) = (&snapshot["commit"], &snapshot["keys"][0]);
    let columns = json!([{"name": "id", "type": "int4"}, {"name": "qty", "type": "int4"}]);
    let expected = json!({"type": "snapshot", "id": "a", "commit": commit, "columns": columns,
        "rows": [[1, 100]], "keys": [key], "more": false});
    assert_eq!(snapshot, expected);
    assert_eq!(socket.ask(subscribe(7, "SUBSCRIBE SELECT sum(qty) FROM orders")).await["rows"], json!([["300"]]));

    rows(&writer, "UPDATE orders SET qty = 60 WHERE id = 1").await;
    let (mut changes, _) = socket.gather("changes").await;
    changes.sort_by_key(|change| change["id"].is_number());
    let update = json!({"id": "a", "op": "update", "key": key, "row": [1, 60], "old": [1, 100], "changed": ["qty"]});
    assert_eq!((changes.len(), &changes[0], &changes[1]["row"]), (2, &update, &json!(["260"])));

    socket.send(json!({"type": "unsubscribe", "id": 7})).await;
    assert_eq!(socket.ask(json!({"type": "unsubscribe", "id": 7})).await["code"], "42704");
    rows(&writer, "DELETE FROM orders").await;
    assert_eq!(socket.next().await["changes"], json!([{"id": "a", "op": "delete", "key": key, "row": [1, 60]}]));
}

#[tokio::test]
async fn an_error_ends_only_what_it_is_about() {
    let (server, writer) = with_orders().await;
    let mut socket = Socket::sign_in(&server).await;
    socket.ask(subscribe("safe", "SELECT qty FROM orders WHERE id = 1")).await;
    socket.ask(subscribe("risky", "SELECT 1 / qty FROM orders")).await;
    let cases = [
        (subscribe("safe", "SELECT 1"), json!("safe"), "42710"),
        (subscribe("b", "SELECT * FROM nothing"), json!("b"), "42P01"),
        (with(subscribe("b", "SELECT * FROM orders WHERE id = $1"), "params", ["x"]), json!("b"), "22P02"),
        (with(subscribe("b", "SELECT 1"), "colour", "red"), json!("b"), "08P01"),
        (json!({"type": "subscribe", "id": "b"}), json!("b"), "08P01"),
        (json!({"type": "dance"}), Value::Null, "08P01"),
        (json!("not an object"), Value::Null, "08P01"),
    ];
    for (request, id, code) in cases {
        let error = socket.ask(&request).await;
        assert_eq!((&error["type"], &error["id"], &error["code"]), (&json!("error"), &id, &json!(code)), "{request}");
    }

    rows(&writer, "UPDATE orders SET qty = 0 WHERE id = 2").await;
    let error = socket.next().await;
    assert_eq!((&error["id"], &error["code"]), (&json!("risky"), &json!("22012")));
    rows(&writer, "UPDATE orders SET qty = 5").await;
    assert_eq!(socket.next().await["changes"][0]["id"], "safe");
    assert_eq!(socket.ask(subscribe("risky", "SELECT 1")).await["rows"], json!([[1]]));
}

#[tokio::test]
async fn positions_sort_as_the_rows_do() {
    let (server, writer) = with_orders().await;
    let mut socket = Socket::sign_in(&server).await;
    let snapshot = socket.ask(subscribe("a", "SELECT trader FROM orders ORDER BY qty DESC")).await;
    assert_eq!(snapshot["rows"], json!([["bob"], ["ann"]]));
    rows(&writer, "INSERT INTO orders VALUES (3, 'cy', 150)").await;
    let inserted = socket.next().await;
    let positions = [&snapshot["positions"][0], &inserted["changes"][0]["position"], &snapshot["positions"][1]];
    assert!(positions.map(|position| position.as_str().unwrap()).is_sorted());
}

#[tokio::test]
async fn a_subscription_resumes_or_starts_afresh() {
    let (mut server, sql) = (Server::start(&["serve"]), "SELECT qty FROM orders WHERE id = 1");
    let writer = server.connect().await;
    rows(&writer, crate::ORDERS).await;
    let ready = Socket::sign_in(&server).await.ask(with(subscribe("a", sql), "snapshot", false)).await;
    let columns = json!([{"name": "qty", "type": "int4"}]);
    assert_eq!(ready, json!({"type": "ready", "id": "a", "commit": ready["commit"], "columns": columns}));
    rows(&writer, "UPDATE orders SET qty = 60").await;

    let resume = with(subscribe("a", sql), "after", ready["commit"].clone());
    let mut socket = Socket::sign_in(&server).await;
    assert_eq!(socket.ask(&resume).await, ready);
    assert_eq!(socket.next().await["changes"][0]["row"], json!([60]));

    server = server.restart();
    assert_eq!(Socket::sign_in(&server).await.ask(resume).await["rows"], json!([[60]]));
}

#[tokio::test]
async fn conflation_sends_net_changes() {
    let (server, writer) = with_orders().await;
    let mut socket = Socket::sign_in_conflating(&server, json!("500 ms")).await;
    socket.ask(subscribe("a", "SELECT qty FROM orders WHERE id = 1")).await;
    for _ in 0..50 {
        rows(&writer, "UPDATE orders SET qty = qty + 1").await;
    }
    let (mut held, mut messages) = (json!([100]), 0);
    while held != json!([150]) {
        let change = socket.next().await["changes"][0].take();
        assert_eq!(change["old"], held);
        (held, messages) = (change["row"].clone(), messages + 1);
    }
    assert!(messages < 50);
}

#[tokio::test]
async fn large_snapshots_and_commits_are_split() {
    let (server, writer) = with_orders().await;
    rows(&writer, "INSERT INTO orders SELECT n, 'cy', 0 FROM generate_series(3, 10000) n").await;
    let mut socket = Socket::sign_in(&server).await;
    socket.send(subscribe("a", "SELECT id FROM orders ORDER BY id")).await;
    let (snapshot, messages) = socket.gather("rows").await;
    assert!(messages > 1 && snapshot.into_iter().eq((1..=10_000).map(|id| json!([id]))));
    rows(&writer, "DELETE FROM orders").await;
    let (changes, messages) = socket.gather("changes").await;
    assert!(messages > 1 && changes.len() == 10_000);
}

#[tokio::test]
async fn a_client_may_send_all_its_subscriptions_before_it_reads() {
    const COUNT: usize = 5000;
    let (server, _writer) = with_orders().await;
    let mut socket = Socket::sign_in(&server).await;
    // Requests and replies are both padded, so that each way holds more than the system's buffers do.
    let sql = format!("SELECT id, '{}' FROM orders WHERE id = $1", "x".repeat(4000));
    for id in 0..COUNT {
        let request = with(subscribe(id, &sql), "params", [1 + id % 2]);
        soon(socket.0.feed(Message::text(request.to_string()))).await.unwrap();
    }
    soon(socket.0.flush()).await.unwrap();
    let mut answered = [false; COUNT];
    for _ in 0..COUNT {
        let snapshot = socket.next().await;
        let id = snapshot["id"].as_u64().unwrap() as usize;
        answered[id] = snapshot["rows"][0][0] == 1 + id % 2;
    }
    assert!(answered.iter().all(|is_right| *is_right));
}

#[tokio::test]
async fn a_quiet_socket_gets_a_heartbeat_with_the_latest_commit() {
    let (server, writer) = with_orders().await;
    let mut socket = Socket::sign_in(&server).await;
    let start = socket.ask(subscribe("a", "SELECT * FROM orders WHERE id = 1")).await["commit"].as_u64();
    rows(&writer, "DELETE FROM orders WHERE id = 2").await;
    let heartbeat = socket.next_of_any_kind().await;
    assert!(heartbeat["type"] == "heartbeat" && heartbeat["commit"].as_u64() > start, "{heartbeat}");
}
