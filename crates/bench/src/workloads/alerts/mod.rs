//! A rule that matches ticks with thresholds and keeps a chronicle of highs, beside PostgreSQL and DuckDB.

mod exchange;
mod schedules;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use tokio_postgres::Client;

use self::exchange::{Exchange, Tape};
use crate::report::{Measure, Report};
use crate::servers::{Postgres, Servers, Tidewatch, duckdb};
use crate::settings::Settings;
use crate::sql;

const SYMBOLS: usize = 5_000;
const WATCHES_PER_SYMBOL: u32 = 200;
const BURST: usize = 100_000;

const TABLES: &str = "
CREATE TABLE highs (symbol text PRIMARY KEY, high numeric(12,2));
CREATE TABLE watches (id int PRIMARY KEY, subscriber text, symbol text, target numeric(12,2))";

/// The ticks in a commit, the most commits, and the floor and the goal as multiples of the better peer's rate.
const RACES: [(usize, usize, f64, f64); 3] =
    [(1, 50_000, 1.5, 2.0), (100, 10_000, 5.0, 10.0), (10_000, 400, 4.0, 10.0)];

/// What came of a tape.
struct Outcome {
    /// Ticks a second.
    rate: f64,
    /// Those of earlier tapes included.
    alerts: usize,
}

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    race(settings, report).await?;
    growth(settings, report).await?;
    schedules::run(settings, report).await
}

/// Gives all three the same ticks, in commits of each size.
async fn race(settings: &Settings, report: &mut Report) -> Result<()> {
    if !settings.no_peer {
        duckdb::check_installed().await?;
    }
    let mut exchange = Exchange::new(settings.count(SYMBOLS), WATCHES_PER_SYMBOL);
    let (tables, period) = (exchange.tables(), settings.period(5));
    let record = |(size, commits, ..): (usize, usize, f64, f64)| {
        (exchange.tape(settings.count(commits), size), exchange.alerts())
    };
    let (tapes, due): (Vec<_>, Vec<_>) = RACES.into_iter().map(record).unzip();
    let rates = |name: &str, outcomes: Vec<Outcome>| {
        let found = Vec::from_iter(outcomes.iter().map(|outcome| outcome.alerts));
        ensure!(found == due, "{name} made {found:?} alerts where {due:?} were due");
        Ok(Vec::from_iter(outcomes.iter().map(|outcome| outcome.rate)))
    };

    eprintln!("  matching ticks with {} thresholds", exchange.thresholds());
    let servers = Servers::start(settings).await?;
    let ours = rates("Tidewatch", on_tidewatch(&servers.ours, &tables, &tapes, period).await?)?;
    let mut peers = Vec::new();
    if let Some(outcomes) = servers.with_peer(async |peer| on_postgres(peer, &tables, &tapes, period).await).await? {
        peers.push(("PostgreSQL", rates("PostgreSQL", outcomes)?));
        peers.push(("DuckDB", rates("DuckDB", on_duckdb(&tables, &tapes, period).await?)?));
    }

    for (at, (size, _, floor, goal)) in RACES.into_iter().enumerate() {
        peers.sort_by(|(_, a), (_, b)| b[at].total_cmp(&a[at]));
        let mut lines = peers.iter().map(|(peer, rates)| {
            Measure::rate(format!("ticks in commits of {size}, beside {peer}"), ours[at], Some(rates[at]))
        });
        let alone = || Measure::rate(format!("ticks in commits of {size}"), ours[at], None);
        report.add(lines.next().unwrap_or_else(alone).times_peer(floor, goal));
        lines.for_each(|line| report.add(line));
    }
    report.add(Measure::count("ticks", tapes.iter().map(|tape| tape.size * tape.commits.len()).sum()));
    report.add(Measure::count("alerts", exchange.alerts()));
    burst(settings, &servers, report).await
}

async fn on_tidewatch(
    server: &Tidewatch,
    tables: &[(&str, Bytes)],
    tapes: &[Tape],
    period: Duration,
) -> Result<Vec<Outcome>> {
    install(&server.client, tables, include_str!("tidewatch.sql")).await?;
    let mut outcomes = Vec::new();
    for tape in tapes {
        server.process.settle().await?;
        outcomes.push(play(&server.client, tape, period, "FLUSH").await?);
    }
    server.process.settle().await.map(|()| outcomes)
}

async fn on_postgres(
    peer: &Postgres,
    tables: &[(&str, Bytes)],
    tapes: &[Tape],
    period: Duration,
) -> Result<Vec<Outcome>> {
    install(&peer.client, tables, include_str!("postgres.sql")).await?;
    let mut outcomes = Vec::new();
    for tape in tapes {
        peer.tidy().await?;
        // A connection of its own has the trigger planned for commits of this size.
        outcomes.push(play(&sql::connect(&peer.url).await?, tape, period, "").await?);
    }
    peer.tidy().await.map(|()| outcomes)
}

async fn on_duckdb(tables: &[(&str, Bytes)], tapes: &[Tape], period: Duration) -> Result<Vec<Outcome>> {
    let tables = tables.iter().map(|(table, csv)| (format!("{table}.csv"), csv.clone()));
    let files = tables.chain(tapes.iter().map(|tape| (format!("{}.csv", tape.size), tape.commits.concat().into())));
    let sizes = tapes.iter().map(|tape| tape.size.to_string());
    let arguments = Vec::from_iter([".".into(), period.as_secs().to_string()].into_iter().chain(sizes));
    let output = duckdb::run(include_str!("peer.py"), files, &arguments).await?;
    let outcome = |line: &str| {
        let (rate, alerts) = line.split_once(' ')?;
        Some(Outcome { rate: rate.parse().ok()?, alerts: alerts.parse().ok()? })
    };
    output.lines().map(outcome).collect::<Option<_>>().with_context(|| format!("DuckDB's program printed {output}"))
}

async fn install(client: &Client, tables: &[(&str, Bytes)], application: &str) -> Result<()> {
    client.batch_execute(TABLES).await?;
    for (table, csv) in tables {
        sql::copy(client, table, csv).await?;
    }
    Ok(client.batch_execute(application).await?)
}

/// Times commits for at most `period`, and then `conclusion`. The ticks that are left go in one commit, untimed.
async fn play(client: &Client, tape: &Tape, period: Duration, conclusion: &str) -> Result<Outcome> {
    let copy = sql::prepare_copy(client, "ticks").await?;
    let (start, mut done) = (Instant::now(), 0);
    while done < tape.commits.len() && start.elapsed() < period {
        sql::feed(client, &copy, &tape.commits[done]).await?;
        done += 1;
    }
    client.batch_execute(conclusion).await?;
    let rate = (done * tape.size) as f64 / start.elapsed().as_secs_f64();
    sql::feed(client, &copy, &tape.commits[done..].concat().into()).await?;
    Ok(Outcome { rate, alerts: sql::number(client, "SELECT count(*) FROM price_alert").await? })
}

/// One tick that crosses every threshold of a symbol that has very many.
async fn burst(settings: &Settings, servers: &Servers, report: &mut Report) -> Result<()> {
    let count = settings.count(BURST);
    let cross = async |client: &Client, conclusion: &str| {
        let watches = format!("SELECT -n, 'user' || n, 'HOT', 1 + n % 900 FROM generate_series(1, {count}) n");
        client.batch_execute(&format!("INSERT INTO watches {watches}")).await?;
        let start = Instant::now();
        client.batch_execute("INSERT INTO ticks VALUES ('HOT', 1000)").await?;
        let committed = start.elapsed();
        client.batch_execute(conclusion).await?;
        let concluded = start.elapsed();
        let told = "SELECT count(DISTINCT subscriber) FROM price_alert WHERE symbol = 'HOT'";
        let told = sql::number(client, told).await?;
        ensure!(told == count, "a tick that crosses {count} thresholds told {told} subscribers");
        Ok((committed, concluded))
    };
    let (committed, flushed) = cross(&servers.ours.client, "FLUSH").await?;
    let peer = servers.with_peer(async |peer| Ok(cross(&peer.client, "").await?.0)).await?;
    report.add(Measure::time(format!("a tick that crosses {count} thresholds"), committed, peer));
    report.add(Measure::time("until the outbox has them all", flushed, None).at_most(5.0, 1.0));
    Ok(())
}

/// The cost of a tick among a hundredth as many thresholds, as many, and ten times as many.
async fn growth(settings: &Settings, report: &mut Report) -> Result<()> {
    let mut costs = Vec::new();
    for watches_per_symbol in [WATCHES_PER_SYMBOL / 100, WATCHES_PER_SYMBOL, WATCHES_PER_SYMBOL * 10] {
        let mut exchange = Exchange::new(settings.count(SYMBOLS), watches_per_symbol);
        let thresholds = exchange.thresholds();
        eprintln!("  the cost of a tick among {thresholds} thresholds");
        let server = Tidewatch::start(settings).await?;
        install(&server.client, &exchange.tables(), include_str!("tidewatch.sql")).await?;
        server.process.settle().await?;

        // Few enough that the smallest set still has thresholds to cross at the end.
        let tape = exchange.tape(settings.count(2_000), 100);
        let outcome = play(&server.client, &tape, Duration::MAX, "FLUSH").await?;
        let (found, due) = (outcome.alerts, exchange.alerts());
        ensure!(found == due, "{thresholds} thresholds gave {found} alerts where {due} were due");
        let cost = Duration::from_secs_f64(outcome.rate.recip());
        report.add(Measure::time(
            format!("a tick among {thresholds} thresholds, with {due} alerts in all"),
            cost,
            None,
        ));
        costs.push(cost);
    }
    report.add(Measure::growth("growth from the fewest to the most", costs[0], costs[2]).at_most(2.0, 1.2));
    Ok(())
}
