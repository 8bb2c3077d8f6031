//! A PostgreSQL source, while `pgbench` runs its standard transaction upstream and a live query sums the balances.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

use crate::probe::Probe;
use crate::report::{Measure, Report};
use crate::servers::{Postgres, Process, Tidewatch, tool};
use crate::settings::Settings;
use crate::sql;
use crate::subscriber::Subscriber;
use crate::timing::{Samples, timed};

const PUBLISH: &str = "CREATE TABLE probe (id int PRIMARY KEY, n int); INSERT INTO probe VALUES (1, 0);
CREATE PUBLICATION everything FOR ALL TABLES";
const BALANCES: &str =
    "SELECT (SELECT sum(abalance) FROM pgbench_accounts), (SELECT sum(tbalance) FROM pgbench_tellers),
  (SELECT sum(bbalance) FROM pgbench_branches), (SELECT sum(delta) FROM pgbench_history)";
/// The pause between probes.
const REST: Duration = Duration::from_millis(5);

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    // In this order the server stops first, and so logs no lost connection.
    let (upstream, server) = (Postgres::start_with(&["wal_level=logical"]).await?, Tidewatch::start(settings).await?);
    let (branches, period) = (settings.count(10), settings.period(20));
    eprintln!("  loading {} accounts", branches * 100_000);
    pgbench(&upstream, &["--initialize", &format!("--scale={branches}")]).await?;
    upstream.client.batch_execute(PUBLISH).await?;
    upstream.tidy().await?;

    let ((), time) = timed(copy(&server, &upstream)).await?;
    report.add(Measure::rate("first copy, rows", branches as f64 * 1e5 / time.as_secs_f64(), None));
    server.process.settle().await?;
    let mut balances = Subscriber::of(&server, BALANCES).await?;
    // Its row shares the replication stream with `pgbench`'s transactions, and its time includes PostgreSQL's commit.
    let mut probe = Probe {
        writer: &upstream.client,
        update: "UPDATE probe SET n = n + 1",
        subscriber: Subscriber::of(&server, "SELECT * FROM probe").await?,
        rest: REST,
    };

    let cpu = server.process.cpu()?;
    let (rate, full) = probe_during(&mut probe, load(&upstream, period, None), &mut balances).await?;
    let (behind, cpu) = (probe.time().await?, server.process.cpu()? - cpu);
    report.add(Measure::rate("pgbench's full rate, transactions", rate, None));
    report.add(Measure::time("at that rate: the longest delay", full.percentile(100), None).at_most(1.0, 0.25));
    report.add(Measure::time("at that rate: behind at the end", behind, None).at_most(0.1, 0.02));
    report.add(Measure::time("at that rate: our CPU for each", cpu.div_f64(rate * period.as_secs_f64()), None));

    let (_, half) = probe_during(&mut probe, load(&upstream, period, Some(rate / 2.0)), &mut balances).await?;
    report.add(Measure::time("at half: upstream write to subscriber, p50", half.percentile(50), None));
    report.add(
        Measure::time("at half: upstream write to subscriber, p99", half.percentile(99), None).at_most(0.02, 0.01),
    );

    probe.time().await?;
    balances.catch_up().await?;
    balances.check_sample(&upstream.client).await
}

async fn copy(server: &Tidewatch, Postgres { url, .. }: &Postgres) -> Result<()> {
    let options = format!("type = 'postgres', url = '{url}', publication = 'everything'");
    server.client.batch_execute(&format!("CREATE SOURCE app INTO SCHEMA public WITH ({options})")).await?;
    loop {
        let status = sql::rows(&server.client, "SELECT rows_read > 0, error FROM tidewatch.sources").await?.concat();
        ensure!(status[1].is_none(), "the source failed: {:?}", status[1]);
        if status[0].as_deref() == Some("t") {
            return Ok(());
        }
        sleep(REST).await;
    }
}

/// Gives the transactions in a second.
async fn load(upstream: &Postgres, period: Duration, rate: Option<f64>) -> Result<f64> {
    let (time, rate) = (format!("--time={}", period.as_secs()), rate.map(|rate| format!("--rate={rate}")));
    let options = ["--no-vacuum", "--protocol=prepared", "--client=16", "--jobs=2", &time];
    let output = pgbench(upstream, &Vec::from_iter(options.into_iter().chain(rate.as_deref()))).await?;
    let figure = output.lines().find_map(|line| line.strip_prefix("tps =")?.split_whitespace().next()?.parse().ok());
    figure.with_context(|| format!("pgbench gave no rate: {output}"))
}

async fn pgbench(upstream: &Postgres, options: &[&str]) -> Result<String> {
    Process::spawn(Command::new(tool("pgbench")?).args(options).arg(&upstream.url).env("LC_ALL", "C"))?.finish().await
}

/// Probes until the load ends, while `other` is read.
async fn probe_during(
    probe: &mut Probe<'_>,
    load: impl Future<Output = Result<f64>>,
    other: &mut Subscriber,
) -> Result<(f64, Samples)> {
    let reading = async {
        loop {
            other.inbox.receive().await?;
        }
    };
    tokio::select! {
        done = probe.during(load) => done,
        failed = reading => failed,
    }
}
