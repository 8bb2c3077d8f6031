//! A million live queries that differ in their constants: what each costs to start, and what they add to a write.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use crate::chart::Chart;
use crate::market::blotter::{self, Desk, PER_TRADER, Requerier, reach};
use crate::market::{Market, Target};
use crate::report::{Measure, Report};
use crate::settings::Settings;
use crate::sql;
use crate::timing::{Samples, time_of, timed};

/// The traders who have the first thousand queries.
const FEW: usize = 1000 / PER_TRADER;
/// How many writes go before those that are measured.
const WARM_UP: usize = 200;

pub async fn run(settings: &Settings, report: &mut Report) -> Result<Desk> {
    let (mut desk, period) = (Desk::open(settings).await?, settings.period(4));
    let ((), indexing) = timed(desk.watch(1)).await?;
    report.add(Measure::time("first query, with its indexes", indexing, desk.market.peer_indexing));

    // Writing to the same orders every time reaches the same subscriptions.
    let (orders_of_few, all) = (desk.market.data.order_ids(|order| order.trader.0 < FEW), desk.market.data.traders);
    let (mut starting, mut costs) = (StartCost::default(), Vec::new());
    desk.watch(FEW).await?;
    for traders in (0..).map(|power| FEW * 10usize.pow(power)).take_while(|&traders| traders < all).chain([all]) {
        eprintln!("  writing with {} queries", traders * PER_TRADER);
        starting.watch(&mut desk, traders).await?;
        if traders == all {
            starting.report(&mut desk, report).await?;
        }
        let cost = write(&mut desk, &orders_of_few, period).await?;
        costs.push((traders * PER_TRADER, [cost.cpu, cost.from_sending.percentile(50)]));
    }
    report_growth(&costs, report);
    if let Some(file) = &settings.plot {
        let names = ["server CPU", "from sending it to its changes, median"];
        let chart = Chart { title: "The cost of a write", counted: "live queries", names, points: &costs };
        fs::write(file, chart.svg()).with_context(|| format!("cannot write {}", file.display()))?;
    }

    write_anywhere(&mut desk, period, report).await?;
    desk.check().await?;
    Ok(desk)
}

/// `costs` has a write's CPU and latency for each number of queries.
fn report_growth(costs: &[(usize, [Duration; 2])], report: &mut Report) {
    for (at, cost) in ["server CPU", "sent to received, p50"].into_iter().enumerate() {
        for (queries, times) in costs {
            report.add(Measure::time(format!("write, {cost}: {queries} queries"), times[at], None));
        }
        let (few, all) = (costs[0].1[at], costs[costs.len() - 1].1[at]);
        report.add(Measure::growth(format!("write, {cost}: growth"), few, all).at_most(1.5, 1.1));
    }
}

/// What the queries after the first thousand have taken to start, without the writes between them.
#[derive(Default)]
struct StartCost {
    time: Duration,
    cpu: Duration,
    bytes: f64,
}

impl StartCost {
    async fn watch(&mut self, desk: &mut Desk, traders: usize) -> Result<()> {
        let usage = |desk: &Desk| {
            let process = &desk.market.servers.ours.process;
            anyhow::Ok((process.cpu()?, process.resident_bytes()?))
        };
        let (cpu_before, bytes_before) = usage(desk)?;
        self.time += time_of(desk.watch(traders)).await?;
        let (cpu, bytes) = usage(desk)?;
        self.cpu += cpu - cpu_before;
        self.bytes += bytes - bytes_before;
        Ok(())
    }

    /// Once all are live.
    async fn report(&self, desk: &mut Desk, report: &mut Report) -> Result<()> {
        let traders = desk.market.data.traders;
        let (all, added) = (traders * PER_TRADER, (traders - FEW) * PER_TRADER);
        let bytes = desk.market.servers.ours.process.resident_bytes()?;
        desk.check().await?;
        let servers = &desk.market.servers;
        let peer_time = servers.with_peer(async |peer| {
            let ((rows, time), ours) = (timed(blotter::query_all(peer)).await?, desk.subscriber.inbox.rows);
            ensure!(rows == ours, "the blotters have {rows} rows, but their snapshots had {ours}");
            Ok(time)
        });
        let counted = sql::number(&servers.ours.client, "SELECT sum(bytes) FROM tidewatch.templates").await?;

        report.add(Measure::count("live queries", all));
        report.add(Measure::count("rows in their snapshots", desk.subscriber.inbox.rows));
        report.add(Measure::time("all snapshots received", self.time, peer_time.await?));
        report.add(Measure::time("server CPU to start a query", self.cpu / added as u32, None).at_most(50e-6, 20e-6));
        report.add(Measure::bytes("resident memory for a query", self.bytes / added as f64).at_most(1e3, 300.0));
        report.add(Measure::bytes("the same, by tidewatch.templates", counted as f64 / all as f64));
        report.add(Measure::bytes("resident memory in all", bytes));
        Ok(())
    }
}

/// Latency is measured on orders from the whole table, which are in no cache.
async fn write_anywhere(desk: &mut Desk, period: Duration, report: &mut Report) -> Result<()> {
    let mut orders = desk.market.data.order_ids(|_| true);
    Rng::with_seed(2).shuffle(&mut orders);
    let ours = write(desk, &orders, period).await?;
    let peer = write_and_requery(&desk.market, &orders, period).await?;

    let from_sending = |percent| {
        let (ours, peer) = (ours.from_sending.percentile(percent), peer.as_ref().map(|peer| peer.percentile(percent)));
        Measure::time(format!("any order, sent to received, p{percent}"), ours, peer)
    };
    let from_acknowledgement = |percent| {
        let ours = ours.from_acknowledgement.percentile(percent);
        Measure::time(format!("any order, acknowledged to received, p{percent}"), ours, None)
    };
    report.add(from_sending(50));
    report.add(from_sending(99).at_most(5e-3, 1e-3));
    report.add(from_acknowledgement(50));
    report.add(from_acknowledgement(99).at_most(5e-3, 1e-3));
    Ok(())
}

struct WriteCost {
    /// The server's, for one write.
    cpu: Duration,
    /// Until the client has the last of the write's changes.
    from_sending: Samples,
    /// The same, or zero if the changes came first.
    from_acknowledgement: Samples,
}

/// Writes to the orders in turn, each after the changes from the one before have come.
async fn write(desk: &mut Desk, orders: &[usize], period: Duration) -> Result<WriteCost> {
    let (market, inbox) = (&desk.market, &mut desk.subscriber.inbox);
    let (writer, process) = (market.writer().await?, &market.servers.ours.process);
    let mut write_one = async |id: usize| {
        let due = inbox.changes + reach(&market.data.orders[id]);
        let sent = Instant::now();
        let acknowledged = async { writer.reprice(Target::Order(id), 1).await.map(|()| sent.elapsed()) };
        let received = async { inbox.await_changes(due).await.map(|()| sent.elapsed()) };
        tokio::try_join!(acknowledged, received)
    };
    let mut orders = orders.iter().copied().cycle();
    for id in orders.by_ref().take(WARM_UP) {
        write_one(id).await?;
    }

    let (mut from_sending, mut from_acknowledgement) = (Samples::default(), Samples::default());
    let (start, cpu_before) = (Instant::now(), process.cpu()?);
    for id in orders.take_while(|_| start.elapsed() < period) {
        let (acknowledged, received) = write_one(id).await?;
        from_sending.push(received);
        from_acknowledgement.push(received.saturating_sub(acknowledged));
    }
    let cpu = (process.cpu()? - cpu_before) / from_sending.count() as u32;
    Ok(WriteCost { cpu, from_sending, from_acknowledgement })
}

async fn write_and_requery(market: &Market, orders: &[usize], period: Duration) -> Result<Option<Samples>> {
    let samples = market.servers.with_peer(async |peer| {
        let requerier = Requerier::connect(market, peer).await?;
        let write_one = |id: usize| timed(requerier.write(Target::Order(id), reach(&market.data.orders[id])));
        let (mut orders, mut samples) = (orders.iter().copied().cycle(), Samples::default());
        for id in orders.by_ref().take(WARM_UP) {
            write_one(id).await?;
        }
        let start = Instant::now();
        for id in orders.take_while(|_| start.elapsed() < period) {
            samples.push(write_one(id).await?.1);
        }
        Ok(samples)
    });
    samples.await
}
