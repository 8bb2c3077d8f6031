//! Signed webhooks through the durable outbox, alone and beside a receiver that never answers.

mod receiver;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

pub use self::receiver::Receiver;
use crate::report::{Measure, Report};
use crate::servers::Tidewatch;
use crate::settings::Settings;
use crate::sql;

const MESSAGES: usize = 200_000;
const COMMIT_ROWS: usize = 1_000;
/// For each receiver.
const SUBSCRIBERS: usize = 10_000;

const APPLICATION: &str = "
CREATE CHANNEL hooks WITH (type = 'webhook', secret = 'whsec_b25seSBmb3IgdGhlIGJlbmNobWFyaw==', allow_private = true);
CREATE NOTIFICATION price_alert (symbol text, price numeric(12,2))
  WITH (subject = '{{ symbol }} reached {{ price }}', body = 'Dear {{ subscriber }}, {{ symbol }} is at {{ price }}.')";

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let count = settings.count(MESSAGES).next_multiple_of(COMMIT_ROWS);
    let (alone, cpu) = measure(settings, count, 0).await?;
    report.add(Measure::rate("signed webhooks", alone, None).at_least(10e3, 30e3));
    report.add(Measure::time("server CPU for each", cpu, None));
    let (beside, _) = measure(settings, count, count).await?;
    let name = format!("with {count} waiting for a receiver that never answers");
    report.add(Measure::rate(name, beside, None).at_least(10e3, 30e3));
    Ok(())
}

/// Messages a second, and the server's CPU for each, from the first notification until all are recorded as sent.
async fn measure(settings: &Settings, count: usize, stuck: usize) -> Result<(f64, Duration)> {
    eprintln!("  sending {count} webhooks, behind {stuck} that get no answer");
    let (mut live, mut dead) = (Receiver::start(true).await?, Receiver::start(false).await?);
    let server = Tidewatch::start(settings).await?;
    server.client.batch_execute(APPLICATION).await?;
    subscribe(&server, "live", &live).await?;
    subscribe(&server, "dead", &dead).await?;
    notify(&server, "dead", stuck).await?;
    dead.wait_for(stuck.min(1)).await?;
    server.process.settle().await?;

    let (start, cpu) = (Instant::now(), server.process.cpu()?);
    notify(&server, "live", count).await?;
    live.wait_for(count).await?;
    // The last answers may still be on their way to the server.
    while sql::number(&server.client, "SELECT sent FROM tidewatch.notifications").await? < count {
        server.flush().await?;
    }
    let (rate, cpu) = (count as f64 / start.elapsed().as_secs_f64(), server.process.cpu()? - cpu);

    let requests = live.tally.borrow().requests;
    ensure!(requests == count, "{count} messages came in {requests} requests");
    let pending = "SELECT count(*) FROM tidewatch.deliveries WHERE status = 'pending'";
    let pending = sql::number(&server.client, pending).await?;
    ensure!(pending == stuck, "{pending} messages are pending, and {stuck} should be");
    Ok((rate, cpu / count as u32))
}

/// Each subscriber of the group has an address of its own at the receiver.
async fn subscribe(server: &Tidewatch, group: &str, receiver: &Receiver) -> Result<()> {
    let (numbers, address) = (format!("generate_series(0, {SUBSCRIBERS} - 1) n"), receiver.address);
    let statements = format!(
        "INSERT INTO tidewatch.subscribers (id) SELECT '{group}' || n FROM {numbers};
         INSERT INTO tidewatch.devices (subscriber, name, channel, address)
           SELECT '{group}' || n, 'app', 'hooks', 'http://{address}/' || n FROM {numbers}"
    );
    Ok(server.client.batch_execute(&statements).await?)
}

async fn notify(server: &Tidewatch, group: &str, count: usize) -> Result<()> {
    for first in (0..count).step_by(COMMIT_ROWS) {
        let insert = format!(
            "INSERT INTO price_alert (subscriber, symbol, price)
               SELECT '{group}' || n % {SUBSCRIBERS}, 'S' || n % 5000, n / 100.0
               FROM generate_series({first}, {first} + {COMMIT_ROWS} - 1) n"
        );
        server.client.batch_execute(&insert).await?;
    }
    Ok(())
}
