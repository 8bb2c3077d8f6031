//! The workloads. Each has a module that starts its servers, checks their answers and adds to the report.

mod alerts;
mod blotters;
mod cluster;
mod deliveries;
mod fanout;
mod interfaces;
mod kafka;
mod load;
mod mirrors;
mod newcomer;
pub mod nexmark;
mod operators;
mod publishing;
mod reconnects;
mod replica;
mod restart;
mod sliding;
mod snapshots;
mod soak;
mod users;
mod views;
mod writes;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use tokio::time::timeout;

use crate::market::blotter::Desk;
use crate::report::Report;
use crate::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Workload {
    /// A million live queries that differ in their constants
    Blotters,
    /// The same queries, with quotes changing as fast as the client can read
    Fanout,
    /// Ten thousand live queries of different shapes
    Views,
    /// The delay to a small subscription while large ones start and are dropped
    Newcomer,
    /// A hundred thousand roles, each with a live query under one row policy
    Users,
    /// Ten thousand WebSockets that all connect at once
    Reconnects,
    /// Memory and network traffic on clusters of 3 and 16 processes
    Cluster,
    /// Rows in and out through each interface, on data of five shapes; start-up, and an index
    Interfaces,
    /// Publishing over HTTP, beside COPY
    Publishing,
    /// Updates and selects by key, from pgbench
    Writes,
    /// Plain queries that scan, join and group, beside PostgreSQL and DuckDB
    Snapshots,
    /// A one-row change under each kind of live query, in tables of two sizes
    Operators,
    /// Files of CSV and JSON by `tidewatch load`, beside COPY
    Load,
    /// New queries on mirrors of a million-row window
    Mirrors,
    /// A PostgreSQL source that follows pgbench
    Replica,
    /// The Nexmark suite of streaming queries, beside Flink
    Nexmark,
    /// Sliding windows of a minute and of a day, and memory over a long run
    Sliding,
    /// Restarts after a short and a long history, and a stream of several gigabytes
    Restart,
    /// A rule that matches ticks with a million thresholds, beside PostgreSQL and DuckDB, and a million schedules
    Alerts,
    /// Signed webhooks, alone and beside a receiver that never answers
    Deliveries,
    /// JSON records from librdkafka's mock cluster into a stream, and a stream out to it
    Kafka,
    /// Memory and disk under a long mixed load, with subscribers coming and going. It runs only when named
    Soak,
}

/// Runs the chosen workloads. One that fails does not stop the rest.
pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let is_chosen = |workload: &&Workload| {
        settings.workloads.is_empty() && **workload != Workload::Soak || settings.workloads.contains(workload)
    };
    let (mut desk, mut failed) = (None, Vec::new());
    for &workload in Workload::value_variants().iter().filter(is_chosen) {
        let name = format!("{workload:?}").to_lowercase();
        eprintln!("{name}");
        report.begin(&name, workload.peer());
        let limit = match workload {
            Workload::Nexmark => settings.time_limit() * 3,
            Workload::Soak => settings.time_limit() * 2 + settings.soak_time(),
            _ => settings.time_limit(),
        };
        let outcome = timeout(limit, workload.run(settings, &mut desk, report)).await;
        if let Err(error) = outcome.context("out of time").flatten() {
            eprintln!("  failed: {error:#}");
            report.fail();
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "{} failed", failed.join(" and "));
    Ok(())
}

impl Workload {
    /// The heading of the column of the peer's figures.
    fn peer(self) -> &'static str {
        match self {
            Self::Nexmark => "Flink",
            Self::Alerts | Self::Snapshots => "peer",
            Self::Publishing => "COPY",
            Self::Soak | Self::Cluster | Self::Newcomer => "",
            _ => "PostgreSQL",
        }
    }

    /// `desk` carries the blotters' set-up to the workload that follows, which uses it or stops its servers.
    async fn run(self, settings: &Settings, desk: &mut Option<Desk>, report: &mut Report) -> Result<()> {
        match (self, desk.take().filter(|_| self == Self::Fanout)) {
            (Self::Blotters, _) => blotters::run(settings, report).await.map(|used| *desk = Some(used)),
            (Self::Fanout, desk) => fanout::run(settings, desk, report).await,
            (Self::Views, _) => views::run(settings, report).await,
            (Self::Newcomer, _) => newcomer::run(settings, report).await,
            (Self::Users, _) => users::run(settings, report).await,
            (Self::Reconnects, _) => reconnects::run(settings, report).await,
            (Self::Cluster, _) => cluster::run(settings, report).await,
            (Self::Interfaces, _) => interfaces::run(settings, report).await,
            (Self::Publishing, _) => publishing::run(settings, report).await,
            (Self::Writes, _) => writes::run(settings, report).await,
            (Self::Snapshots, _) => snapshots::run(settings, report).await,
            (Self::Operators, _) => operators::run(settings, report).await,
            (Self::Load, _) => load::run(settings, report).await,
            (Self::Mirrors, _) => mirrors::run(settings, report).await,
            (Self::Replica, _) => replica::run(settings, report).await,
            (Self::Nexmark, _) => nexmark::run(settings, report).await,
            (Self::Sliding, _) => sliding::run(settings, report).await,
            (Self::Restart, _) => restart::run(settings, report).await,
            (Self::Alerts, _) => alerts::run(settings, report).await,
            (Self::Deliveries, _) => deliveries::run(settings, report).await,
            (Self::Kafka, _) => kafka::run(settings, report).await,
            (Self::Soak, _) => soak::run(settings, report).await,
        }
    }
}
