//! Updates and selects by key, from `pgbench`, with no live query.

use std::io::Write;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use tempfile::NamedTempFile;
use tokio_postgres::Client;

use crate::report::{Measure, Report};
use crate::servers::{Process, Servers, tool};
use crate::settings::Settings;
use crate::sql;
use crate::timing::timed;

const SCHEMA: &str = "CREATE TABLE accounts (id int PRIMARY KEY, owner text NOT NULL, balance bigint NOT NULL)";
const UPDATE: &str = "UPDATE accounts SET balance = balance + 1 WHERE id = :id";
const SELECT: &str = "SELECT owner, balance FROM accounts WHERE id = :id";
/// The servers take this many turns each, so that a noisy spell does not fall on only one.
const ROUNDS: usize = 3;

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let (mut servers, rows) = (Servers::start(settings).await?, settings.count(1_000_000));
    eprintln!("  loading {rows} accounts");
    let csv = sql::csv((1..=rows).map(|id| format!("{id},{},0", owner(id))));
    let our_load = load(&servers.ours.client, &csv).await?;
    let peer_load = servers.with_peer(async |peer| load(&peer.client, &csv).await).await?;
    servers.with_peer(async |peer| peer.tidy().await).await?;
    if settings.policies {
        servers.ours.confine(&[("accounts", "owner")]).await?;
    }
    report.add(Measure::time("load by COPY", our_load, peer_load));

    let (ours, peer) = alternate(&servers, UPDATE, rows, settings.period(5)).await?;
    report.add(Measure::rate("update by key", ours.median(), peer.as_ref().map(Turns::median)).times_peer(2.0, 4.0));
    check(&servers.ours.client, rows, ours.transactions).await?;
    if let Some((server, turns)) = servers.peer.as_ref().zip(peer) {
        check(&server.client, rows, turns.transactions).await.context("on PostgreSQL")?;
        server.tidy().await?;
    }

    let (ours, peer) = alternate(&servers, SELECT, rows, settings.period(5)).await?;
    report.add(Measure::rate("select by key", ours.median(), peer.as_ref().map(Turns::median)).times_peer(1.2, 2.0));
    Ok(())
}

fn owner(id: usize) -> String {
    format!("owner of account {id}")
}

async fn load(client: &Client, csv: &Bytes) -> Result<Duration> {
    client.batch_execute(SCHEMA).await?;
    Ok(timed(sql::copy(client, "accounts", csv)).await?.1)
}

/// Every update must have added one. `pgbench` does not look at the rows that it selects, so some are checked here.
async fn check(client: &Client, rows: usize, updates: usize) -> Result<()> {
    let sum = sql::number(client, "SELECT sum(balance) FROM accounts").await?;
    ensure!(sum == updates, "the balances add up to {sum} after {updates} updates");
    let select = client.prepare(&SELECT.replace(":id", "$1")).await?;
    for id in (1..=rows).step_by(rows / 100) {
        let found: String = client.query_one(&select, &[&(id as i32)]).await?.try_get(0)?;
        ensure!(found == owner(id), "account {id} belongs to {found:?}");
    }
    Ok(())
}

/// Runs a statement on each server in turn.
async fn alternate(
    servers: &Servers,
    statement: &str,
    rows: usize,
    period: Duration,
) -> Result<(Turns, Option<Turns>)> {
    eprintln!("  {statement}");
    let mut script = NamedTempFile::new()?;
    writeln!(script, "\\set id random(1, {rows})\n{statement};")?;
    let pgbench = async |url: &str, round: usize| {
        let mut command = Command::new(tool("pgbench")?);
        command.args(["--no-vacuum", "--protocol=prepared", "--client=16", "--jobs=2"]);
        command.args([format!("--time={}", period.as_secs()), format!("--random-seed={round}")]);
        Process::spawn(command.arg("--file").arg(script.path()).arg(url).env("LC_ALL", "C"))?.finish().await
    };
    let (mut ours, mut peers) = (Turns::default(), Turns::default());
    for round in 0..ROUNDS {
        ours.record(&pgbench(&servers.ours.user_url(), round).await?)?;
        servers.with_peer(async |peer| peers.record(&pgbench(&peer.url, round).await?)).await?;
    }
    Ok((ours, servers.peer.as_ref().map(|_| peers)))
}

/// One server's runs of `pgbench`.
#[derive(Default)]
struct Turns {
    /// In rising order.
    rates: Vec<f64>,
    transactions: usize,
}

impl Turns {
    fn record(&mut self, output: &str) -> Result<()> {
        let figure = |label| {
            let figure = output.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
            figure.with_context(|| format!("pgbench did not report {label:?}: {output}"))
        };
        self.transactions += figure("number of transactions actually processed:")?.parse::<usize>()?;
        self.rates.push(figure("tps =")?.parse()?);
        self.rates.sort_by(f64::total_cmp);
        Ok(())
    }

    fn median(&self) -> f64 {
        self.rates[self.rates.len() / 2]
    }
}
