//! Publishing to a durable stream over HTTP, beside `COPY` of the same rows in commits of the same size.

use std::time::Duration;

use anyhow::{Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use serde_json::Value;
use tokio::net::TcpStream;

use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::sql;
use crate::timing::{Samples, timed};

const STREAM: &str = "CREATE STREAM trades (at timestamptz, id bigint, symbol text, price numeric(12,2), qty int)";
/// The ways take turns, so that a disk's slow spell falls on all alike.
const ROUNDS: usize = 5;

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    for (rows, commits) in [(100, 1000), (10_000, 50), (200_000, 3)] {
        let (rows, commits) =
            if commits < 10 { (settings.count(rows), commits) } else { (rows, settings.count(commits)) };
        eprintln!("  {rows} rows to a commit");
        let server = Tidewatch::start(settings).await?;
        server.client.batch_execute(STREAM).await?;
        let (copy, mut http) = (sql::prepare_copy(&server.client, "trades").await?, Publisher::connect(&server).await?);
        let [csv, json] = bodies(rows);
        let headed = Bytes::from([b"at,id,symbol,price,qty\n", &csv[..]].concat());

        let mut times: [Samples; 4] = Default::default();
        for _ in 0..ROUNDS {
            times[0].push(repeat(commits, async || sql::feed(&server.client, &copy, &csv).await).await?);
            times[1].push(repeat(commits, async || http.publish("text/csv", &headed, false).await).await?);
            times[2].push(repeat(commits, async || http.publish("application/x-ndjson", &json, false).await).await?);
            times[3].push(repeat(commits, async || http.publish("application/x-ndjson", &json, true).await).await?);
        }
        let found = sql::number(&server.client, "SELECT sum(qty) FROM trades").await?;
        let due = times.len() * ROUNDS * commits * (0..rows).map(quantity).sum::<usize>();
        ensure!(found == due, "the stream's quantities come to {found}, not {due}");

        let [by_copy, rates @ ..] = times.map(|times| (rows * commits) as f64 / times.percentile(50).as_secs_f64());
        for (name, rate) in ["CSV", "JSON lines", "JSON lines with an Idempotency-Key"].into_iter().zip(rates) {
            report.add(
                Measure::rate(format!("{name}, {rows} rows to a commit"), rate, Some(by_copy)).times_peer(0.5, 0.8),
            );
        }
    }
    Ok(())
}

async fn repeat(count: usize, mut work: impl AsyncFnMut() -> Result<()>) -> Result<Duration> {
    let all = async {
        for _ in 0..count {
            work().await?;
        }
        Ok(())
    };
    Ok(timed(all).await?.1)
}

fn quantity(id: usize) -> usize {
    id * 7919 % 1000
}

/// The same rows as CSV and as JSON lines.
fn bodies(rows: usize) -> [Bytes; 2] {
    let fields = |id: usize| {
        let at = Timestamp::from_millisecond(1_735_689_600_000 + id as i64).expect("the rows are of this era");
        (at, id, format!("S{}", id % 500), format!("{}.{:02}", 10 + id % 990, id % 100), quantity(id))
    };
    let csv = |(at, id, symbol, price, qty)| format!("{at},{id},{symbol},{price},{qty}");
    let json = |(at, id, symbol, price, qty)| {
        format!(r#"{{"at":"{at}","id":{id},"symbol":"{symbol}","price":{price},"qty":{qty}}}"#)
    };
    [sql::csv((0..rows).map(fields).map(csv)), sql::csv((0..rows).map(fields).map(json))]
}

struct Publisher {
    sender: SendRequest<Full<Bytes>>,
    authorization: String,
    keys: usize,
}

impl Publisher {
    async fn connect(server: &Tidewatch) -> Result<Self> {
        let stream = TcpStream::connect(&server.http).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let pair = STANDARD.encode(format!("admin:{}", server.password));
        Ok(Self { sender, authorization: format!("Basic {pair}"), keys: 0 })
    }

    async fn publish(&mut self, media_type: &str, body: &Bytes, has_key: bool) -> Result<()> {
        let mut request = Request::post("/v1/streams/trades")
            .header("host", "localhost")
            .header("authorization", &self.authorization)
            .header("content-type", media_type);
        if has_key {
            self.keys += 1;
            request = request.header("idempotency-key", self.keys);
        }
        self.sender.ready().await?;
        let response = self.sender.send_request(request.body(Full::new(body.clone()))?).await?;
        let answer: Value = serde_json::from_slice(&response.into_body().collect().await?.to_bytes())?;
        ensure!(answer["rows"].is_number(), "the server answered {answer}");
        Ok(())
    }
}
