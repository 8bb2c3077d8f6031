//! The same live queries on one process and on clusters of several sizes: the memory of each process, the bytes that
//! pass between them, and the pause when one is killed. All are on this machine, so times show overhead and no gain.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::market::{Data, Symbol, Trader};
use crate::report::{Measure, Report};
use crate::servers::{Process, Tidewatch, start_workers};
use crate::settings::Settings;
use crate::sql;
use crate::subscriber::{LiveQuery, Subscriber};
use crate::timing::{Samples, timed};

const SIZES: [usize; 3] = [1, 3, 16];
const SAMPLE_EVERY: usize = 101;
const SMALL_COMMITS: usize = 1000;
const LARGE_COMMITS: usize = 20;
const ROWS_IN_LARGE: usize = 1000;

struct Cluster {
    server: Tidewatch,
    workers: Vec<Process>,
    subscriber: Subscriber,
}

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let data = Data::new(settings.scale);
    for size in SIZES {
        eprintln!("  {size} processes");
        let (workers, peers) = start_workers(settings, size - 1).await?;
        let server = Tidewatch::in_memory(settings, &peers).await?;
        data.load(&server.client).await?;
        let mut cluster = Cluster { subscriber: Subscriber::connect(&server).await?, server, workers };
        let name = |measure: &str| format!("{size} {}: {measure}", if size == 1 { "process" } else { "processes" });
        cluster.subscribe(&data, name, report).await?;
        cluster.write(&data, name, report).await?;
        if let Some(mut worker) = cluster.workers.pop() {
            worker.kill();
            let ((), pause) =
                timed(cluster.change(format!("quotes SET bid = bid + 1 WHERE symbol = '{}'", Symbol(0)))).await?;
            report.add(Measure::time(name("pause when a worker is killed"), pause, None));
            cluster.check_size().await?;
        }
        cluster.subscriber.catch_up().await?;
        cluster.subscriber.check_sample(&cluster.server.client).await?;
    }
    Ok(())
}

/// A trader's exposure to each symbol, which holds a match with each table, an aggregate and its result.
fn exposure(trader: usize) -> LiveQuery {
    let sql = format!(
        "SELECT o.symbol, count(*), sum(o.qty * (o.px - q.bid)) FROM orders o JOIN quotes q ON q.symbol = o.symbol
        WHERE o.trader = '{}' GROUP BY o.symbol",
        Trader(trader)
    );
    LiveQuery::new(sql, trader, SAMPLE_EVERY)
}

impl Cluster {
    async fn subscribe(&mut self, data: &Data, name: impl Fn(&str) -> String, report: &mut Report) -> Result<()> {
        self.check_size().await?;
        self.subscriber.start([exposure(0)]).await?;
        let (before, sent) = (self.server.process.resident_bytes()?, self.bytes_sent().await?);
        let ((), time) = timed(self.subscriber.start((1..data.traders).map(exposure))).await?;
        let (after, rows) = (self.server.process.resident_bytes()?, self.subscriber.inbox.rows as f64);
        report.add(Measure::time(name(&format!("starting {} queries", data.traders)), time, None));
        report.add(Measure::bytes(name("server's memory, tables alone"), before));
        report.add(Measure::bytes(name("server's memory, with the queries"), after));
        if !self.workers.is_empty() {
            let sizes = self.workers.iter().map(Process::resident_bytes).collect::<Result<Vec<_>>>()?;
            report.add(Measure::bytes(name("largest worker's memory"), sizes.into_iter().fold(0.0, f64::max)));
            report.add(Measure::bytes(name("network, for a snapshot's row"), (self.bytes_sent().await? - sent) / rows));
        }
        Ok(())
    }

    async fn write(&mut self, data: &Data, name: impl Fn(&str) -> String, report: &mut Report) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(3);
        for (commits, rows) in [(SMALL_COMMITS, 1), (LARGE_COMMITS, ROWS_IN_LARGE.min(data.orders.len() / 2))] {
            let (sent, mut times) = (self.bytes_sent().await?, Samples::default());
            for _ in 0..commits {
                let (first, began) = (random.usize(..data.orders.len() - rows), Instant::now());
                self.change(format!("orders SET px = px + 1 WHERE id >= {first} AND id < {}", first + rows)).await?;
                times.push(began.elapsed());
            }
            report.add(Measure::time(name(&format!("{rows}-row commit, to the inboxes")), times.percentile(50), None));
            if !self.workers.is_empty() {
                let each = (self.bytes_sent().await? - sent) / (commits * rows) as f64;
                report.add(Measure::bytes(name(&format!("network, for a row of a {rows}-row commit")), each));
            }
            self.subscriber.catch_up().await?;
        }
        Ok(())
    }

    /// Returns once an update has been through every process.
    async fn change(&self, update: String) -> Result<()> {
        self.server.client.batch_execute(&format!("UPDATE {update}")).await?;
        self.server.flush().await
    }

    async fn bytes_sent(&self) -> Result<f64> {
        Ok(sql::number(&self.server.client, "SELECT sum(bytes_sent) FROM tidewatch.processes").await? as f64)
    }

    async fn check_size(&self) -> Result<()> {
        let joined = sql::number(&self.server.client, "SELECT count(*) FROM tidewatch.processes WHERE joined").await?;
        ensure!(
            joined == self.workers.len() + 1,
            "{joined} processes have joined, with {} workers",
            self.workers.len()
        );
        Ok(())
    }
}
