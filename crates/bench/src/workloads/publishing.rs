//! Publishing to a durable stream over HTTP, beside `COPY` of the same rows in commits of the same size.

use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use jiff::Timestamp;

use crate::http::{Http, JSON_LINES};
use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::sql;
use crate::timing::{Samples, time_of};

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
        let (copy, mut http) = (sql::prepare_copy(&server.client, "trades").await?, Http::connect(&server).await?);
        let [csv, json] = bodies(rows);
        let headed = Bytes::from([b"at,id,symbol,price,qty\n", &csv[..]].concat());
        let mut keys = 0..;
        let mut publish = async |media_type: &str, body: &Bytes, has_key: bool| {
            let key = keys.next().filter(|_| has_key);
            http.post("/v1/streams/trades", media_type, key, body.clone()).await.map(drop)
        };

        let mut times: [Samples; 4] = Default::default();
        for _ in 0..ROUNDS {
            times[0].push(repeat(commits, async || sql::feed(&server.client, &copy, &csv).await).await?);
            times[1].push(repeat(commits, async || publish("text/csv", &headed, false).await).await?);
            times[2].push(repeat(commits, async || publish(JSON_LINES, &json, false).await).await?);
            times[3].push(repeat(commits, async || publish(JSON_LINES, &json, true).await).await?);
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
    time_of(all).await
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
