//! Ten thousand browsers, each with a socket and a live query under a row policy, that all connect at once.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::future::try_join_all;
use futures_util::{SinkExt, StreamExt};
use ring::hmac;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::timing::timed;

const ORDERS_EACH: usize = 10;
const QUERY: &str = "SELECT id, qty FROM orders WHERE trader = $1";
const SCHEMA: &str = "
CREATE TABLE orders (id int PRIMARY KEY, trader text, qty int);
CREATE ROLE web;
CREATE ROLE desk LOGIN PASSWORD 'for the benchmark';
GRANT SELECT ON orders TO web, desk;
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON orders TO web USING (trader = jwt_claim('sub'));
CREATE POLICY every ON orders TO desk USING (true)";

struct Browser {
    socket: WebSocketStream<TcpStream>,
    trader: usize,
    /// The last commit that it was told of.
    commit: u64,
}

/// How a browser signs in, and where it resumes.
struct Greeting {
    trader: usize,
    auth: Value,
    after: Option<u64>,
}

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let count = settings.count(10_000);
    let files = rlimit::increase_nofile_limit(u64::MAX)?;
    ensure!(files > count as u64 + 100, "{count} connections need a higher limit on open files than {files}");
    let secret: String = std::iter::repeat_with(fastrand::alphanumeric).take(40).collect();
    let mut key = NamedTempFile::new()?;
    key.write_all(secret.as_bytes())?;
    let mut server = Tidewatch::durable(settings, &[format!("--jwt-key={}", key.path().display())]).await?;
    let fill = format!(
        "INSERT INTO orders SELECT n, 't' || n % {count}, 0 FROM generate_series(1, {count} * {ORDERS_EACH}) n"
    );
    server.client.batch_execute(&format!("{SCHEMA}; {fill}")).await?;
    let by_token =
        |trader, after| Greeting { trader, auth: json!({"type": "auth", "token": jwt(&secret, trader)}), after };
    let mut add = |name: &str, time| report.add(Measure::time(name, time, None).at_most(5.0, 2.0));

    let before = server.process.resident_bytes()?;
    let (browsers, time) = connect(&server, (0..count).map(|trader| by_token(trader, None))).await?;
    add(&format!("{count} sockets connect, sign in by JWT and get a snapshot"), time);
    let bytes_each = (server.process.resident_bytes()? - before) / count as f64;

    let greetings: Vec<_> = browsers.into_iter().map(|it| by_token(it.trader, Some(it.commit))).collect();
    let (browsers, time) = connect(&server, greetings.into_iter()).await?;
    add("they all drop, reconnect and resume", time);

    server.restart().await?;
    drop(browsers);
    let (_, time) = connect(&server, (0..count).map(|trader| by_token(trader, None))).await?;
    add("they all come back to a server that was killed", time);

    let auth = json!({"type": "auth", "user": "desk", "password": "for the benchmark"});
    let (_, time) =
        connect(&server, (0..count).map(|trader| Greeting { trader, auth: auth.clone(), after: None })).await?;
    add("they all drop, and sign in by a role's password", time);
    report.add(Measure::bytes("memory for each socket and its query", bytes_each));
    Ok(())
}

fn jwt(secret: &str, trader: usize) -> String {
    let claims = json!({"role": "web", "sub": format!("t{trader}"), "exp": jiff::Timestamp::now().as_second() + 3600});
    let text = [json!({"alg": "HS256"}), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), text.as_bytes());
    format!("{text}.{}", URL_SAFE_NO_PAD.encode(signature))
}

/// The time until the last is live. Each must then be told of a change to one of its own orders, and of no other.
async fn connect(server: &Tidewatch, greetings: impl Iterator<Item = Greeting>) -> Result<(Vec<Browser>, Duration)> {
    let greetings: Vec<_> = greetings.collect();
    let count = greetings.len();
    let (mut browsers, time) = timed(try_join_all(greetings.into_iter().map(|it| Browser::open(server, it)))).await?;
    server.client.batch_execute(&format!("UPDATE orders SET qty = qty + 1 WHERE id <= {count}")).await?;
    for browser in &mut browsers {
        let message = browser.receive().await?;
        let changes = message["changes"].as_array().map_or(&[][..], Vec::as_slice);
        let owner = changes.first().and_then(|change| change["row"][0].as_u64()).map(|id| id as usize % count);
        ensure!(changes.len() == 1 && owner == Some(browser.trader), "trader {} got {message}", browser.trader);
    }
    Ok((browsers, time))
}

impl Browser {
    async fn open(server: &Tidewatch, Greeting { trader, auth, after }: Greeting) -> Result<Self> {
        let stream = TcpStream::connect(&server.http).await?;
        stream.set_nodelay(true)?;
        // A connection that is reset leaves no port waiting to be freed.
        stream.set_zero_linger()?;
        let config = WebSocketConfig::default().read_buffer_size(2 << 10);
        let (mut socket, _) = client_async_with_config(&server.live_url, stream, Some(config)).await?;
        let subscribe =
            json!({"type": "subscribe", "id": 1, "sql": QUERY, "params": [format!("t{trader}")], "after": after});
        socket.feed(Message::text(auth.to_string())).await?;
        socket.send(Message::text(subscribe.to_string())).await?;

        let mut browser = Self { socket, trader, commit: 0 };
        let (_welcome, start) = (browser.receive().await?, browser.receive().await?);
        let is_live = match after {
            Some(_) => start["type"] == "ready",
            None => start["rows"].as_array().is_some_and(|rows| rows.len() == ORDERS_EACH),
        };
        ensure!(is_live, "trader {trader} got {start}");
        Ok(browser)
    }

    async fn receive(&mut self) -> Result<Value> {
        loop {
            let text = self.socket.next().await.context("the server closed a WebSocket")??.into_text()?;
            let message: Value = serde_json::from_str(&text)?;
            ensure!(message["type"] != "error", "the server sent {message}");
            if message["type"] != "heartbeat" {
                self.commit = message["commit"].as_u64().unwrap_or(self.commit);
                return Ok(message);
            }
        }
    }
}
