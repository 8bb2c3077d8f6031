//! Kafka in and out, against librdkafka's mock cluster. That keeps only the last 5 MB of a partition, so each round fills a
//! few topics with kcat, and then times their way in.

use std::fmt::Write;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use jiff::Timestamp;
use tempfile::NamedTempFile;
use tokio::time::sleep;

use crate::report::{Measure, Report};
use crate::servers::{Process, Tidewatch};
use crate::settings::Settings;
use crate::sql;
use crate::timing::timed;

const PARTITIONS: usize = 4;
/// Of about 110 bytes each.
const PARTITION_RECORDS: usize = 40_000;
const POLL: Duration = Duration::from_millis(2);

const STREAM: &str = "CREATE STREAM trades (at timestamptz, id bigint, symbol text, price numeric(12,2), qty int)
    WITH (rowtime = 'at', lateness = '1 second')";

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let (_mock, brokers) = start_mock().await?;
    let server = Tidewatch::start(settings).await?;
    server.client.batch_execute(STREAM).await?;
    let reach = |topic: &str| format!("type = 'kafka', brokers = '{brokers}', topic = '{topic}'");
    let (topics, each) = (settings.count(20), PARTITIONS * PARTITION_RECORDS);
    let records = topics * each;
    eprintln!("  producing {records} records");
    let mut random = Rng::with_seed(7);
    for topic in 0..topics {
        for partition in 0..PARTITIONS {
            let ids = (topic * each + partition..(topic + 1) * each).step_by(PARTITIONS);
            produce(&brokers, topic, partition, ids, &mut random).await?;
        }
    }

    // One source reads the topics in turn, so the time includes connecting to each.
    let cpu = server.process.cpu()?;
    let ((), time) = timed(async {
        for topic in 0..topics {
            let define = format!(
                "CREATE OR REPLACE SOURCE bus INTO trades WITH ({}, format = 'json')",
                reach(&topic.to_string())
            );
            server.client.batch_execute(&define).await?;
            until(&server, "sources", "rows_read + rows_rejected", (topic + 1) * each).await?;
        }
        Ok(())
    })
    .await?;
    let cpu = server.process.cpu()? - cpu;
    for (query, due) in [
        ("SELECT count(DISTINCT id) FROM trades", records),
        ("SELECT count(*) FROM trades", records),
        ("SELECT count(*) FROM tidewatch.late_rows", 0),
    ] {
        let found = sql::number(&server.client, query).await?;
        ensure!(found == due, "{query} gave {found}, not {due}");
    }
    report
        .add(Measure::rate("JSON records into a stream", records as f64 / time.as_secs_f64(), None).at_least(3e5, 1e6));
    report.add(Measure::time("the server's CPU time for each", cpu / records as u32, None));

    let ((), time) = timed(async {
        let define = format!("DROP SOURCE bus; CREATE SINK out FROM trades WITH ({}, key = 'symbol')", reach("out"));
        server.client.batch_execute(&define).await?;
        until(&server, "sinks", "rows_written", records).await
    })
    .await?;
    let mut query = Command::new("kcat");
    query.args(["-Q", "-b", &brokers]).args((0..PARTITIONS).flat_map(|at| ["-t".into(), format!("out:{at}:-1")]));
    let ends = Process::spawn(&mut query)?.finish().await?;
    let sent: usize = ends.lines().filter_map(|line| line.rsplit_once("offset ")?.1.parse::<usize>().ok()).sum();
    ensure!(sent == records, "the topic has had {sent} records, not {records}");
    report.add(Measure::rate("the stream's rows out to a topic", records as f64 / time.as_secs_f64(), None));
    Ok(())
}

/// The cluster lives within a consumer of an empty topic. Gives its brokers too.
async fn start_mock() -> Result<(Process, String)> {
    let mock =
        Process::spawn(Command::new("kcat").args(["-C", "-b", "", "-t", "unused", "-X", "test.mock.num.brokers=1"]))?;
    loop {
        if let Some((_, rest)) = mock.output().split_once("replaced with ")
            && let Some((brokers, _)) = rest.split_once('\n')
        {
            return Ok((mock, brokers.into()));
        }
        sleep(POLL).await;
    }
}

/// Trade `n` is `n` milliseconds after the start of 2025.
async fn produce(
    brokers: &str,
    topic: usize,
    partition: usize,
    ids: impl Iterator<Item = usize>,
    random: &mut Rng,
) -> Result<()> {
    let (file, mut lines) = (NamedTempFile::new()?, String::new());
    for id in ids {
        let at = Timestamp::from_millisecond(1_735_689_600_000 + id as i64)?;
        let (symbol, cents, qty) = (random.u32(..1000), random.u32(100..100_000), random.u32(1..1000));
        let price = format_args!("{}.{:02}", cents / 100, cents % 100);
        writeln!(
            lines,
            r#"{{"at":"{at}","id":{id},"symbol":"S{symbol:03}","price":{price},"qty":{qty},"venue":"X"}}"#
        )?;
    }
    std::fs::write(&file, lines)?;
    let mut command = Command::new("kcat");
    command.args(["-P", "-b", brokers, "-t", &topic.to_string(), "-p", &partition.to_string(), "-l"]).arg(file.path());
    Process::spawn(&mut command)?.finish().await.map(drop)
}

/// Waits until a count of the one source or sink has got this far.
async fn until(server: &Tidewatch, table: &str, count: &str, due: usize) -> Result<()> {
    loop {
        let query = format!("SELECT {count} >= {due}, error FROM tidewatch.{table}");
        let rows = sql::rows(&server.client, &query).await?;
        ensure!(rows[0][1].is_none(), "{query} gave {rows:?}");
        if rows[0][0].as_deref() == Some("t") {
            return Ok(());
        }
        sleep(POLL * 5).await;
    }
}
