//! Ten thousand live queries of different shapes: what they add to a commit that changes none of them, and how soon
//! one more is live.

mod builder;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use self::builder::Builder;
use crate::market::{Market, Target};
use crate::report::{Measure, Report};
use crate::settings::Settings;
use crate::sql;
use crate::subscriber::{LiveQuery, Subscriber};
use crate::timing::{Samples, timed};

const SAMPLE_EVERY: usize = 11;
/// How many commits are made between waits for the live queries, so that they cannot fall far behind.
const BURST: usize = 20;
const WHOLE_TABLE: &str = "SELECT status, count(*), sum(qty) FROM orders GROUP BY status";

pub async fn run(settings: &Settings, report: &mut Report) -> Result<()> {
    let market = Market::open(settings, &["trader", "symbol", "px"]).await?;
    let (server, period) = (&market.servers.ours, settings.period(4));
    let mut subscriber = Subscriber::connect(server).await?;
    let mut builder = Builder::new(&market.data);
    let mut orders = QuietWrites::new("an order", builder.quiet_orders().map(Target::Order));
    let mut quotes = QuietWrites::new("a quote", builder.quiet_symbols().map(Target::Quote));
    let alone = [orders.cost(&market, period).await?, quotes.cost(&market, period).await?];

    let count = settings.count(10_000);
    eprintln!("  starting {count} queries");
    let queries: Vec<_> = (0..count).map(|user| LiveQuery::new(builder.view(), user, SAMPLE_EVERY)).collect();
    let bytes_before = server.process.resident_bytes()?;
    let ((), time) = timed(subscriber.start(queries)).await?;
    let templates = sql::number(&server.client, "SELECT count(*) FROM tidewatch.templates").await?;
    ensure!(templates == count, "{count} shapes made {templates} templates");
    report.add(Measure::count("live queries, each its own template", templates));
    report.add(Measure::time("all live, with their indexes", time, None));
    report.add(Measure::bytes(
        "resident memory for them and their indexes",
        server.process.resident_bytes()? - bytes_before,
    ));

    eprintln!("  writing");
    for (writes, alone) in [&mut orders, &mut quotes].into_iter().zip(alone) {
        let watched = writes.cost(&market, period).await?;
        let name = |what| format!("commit to {} in no view, {what}", writes.subject);
        report.add(Measure::time(name("server CPU: no queries"), alone.cpu, None));
        report.add(Measure::time(name("server CPU: all queries"), watched.cpu, None));
        report.add(Measure::growth(name("server CPU: growth"), alone.cpu, watched.cpu).at_most(3.0, 1.2));
        report.add(Measure::growth(name("elapsed: growth"), alone.elapsed, watched.elapsed).at_most(3.0, 1.2));
    }
    subscriber.catch_up().await?;
    subscriber.inbox.await_changes(0).await.context("after commits that should change no view")?;

    eprintln!("  adding shapes");
    let shapes = (0..count.div_ceil(20)).map(|_| builder.view()).collect();
    let (ours, peer) = start_singly(&market, &mut subscriber, shapes).await?;
    let live = |name, percent| {
        Measure::time(name, ours.percentile(percent), peer.as_ref().map(|peer| peer.percentile(percent)))
    };
    report.add(live("a new shape is live, p50", 50).at_most(0.1, 0.01));
    report.add(live("a new shape is live, p99", 99).at_most(0.1, 0.01));
    report.add(live("a new shape is live, max", 100));
    let (ours, peer) = start_singly(&market, &mut subscriber, vec![WHOLE_TABLE.into()]).await?;
    report.add(Measure::time(
        "one that groups the whole table",
        ours.percentile(50),
        peer.map(|peer| peer.percentile(50)),
    ));

    market.check(&mut subscriber).await?;
    write_anywhere(&market, &mut subscriber, period).await?;
    market.check(&mut subscriber).await
}

/// Writes to rows that are in no view. Each goes up a cent and back, so that it never drifts into one.
struct QuietWrites {
    subject: &'static str,
    targets: Vec<Target>,
    made: usize,
}

/// Of one commit, with all that it sets off.
struct Cost {
    cpu: Duration,
    elapsed: Duration,
}

impl QuietWrites {
    fn new(subject: &'static str, targets: impl Iterator<Item = Target>) -> Self {
        Self { subject, targets: targets.collect(), made: 0 }
    }

    fn next(&mut self) -> (Target, i32) {
        let (pass, at) = (self.made / self.targets.len(), self.made % self.targets.len());
        self.made += 1;
        (self.targets[at], if pass.is_multiple_of(2) { 1 } else { -1 })
    }

    async fn cost(&mut self, market: &Market, period: Duration) -> Result<Cost> {
        let (writer, server) = (market.writer().await?, &market.servers.ours);
        let mut write_for = async |period| {
            let (start, cpu_before, mut commits) = (Instant::now(), server.process.cpu()?, 0);
            while start.elapsed() < period {
                for (target, cents) in std::iter::repeat_with(|| self.next()).take(BURST) {
                    writer.reprice(target, cents).await?;
                    commits += 1;
                }
                server.flush().await?;
            }
            Ok(Cost { cpu: (server.process.cpu()? - cpu_before) / commits, elapsed: start.elapsed() / commits })
        };
        let _warm_up = write_for(period / 4).await?;
        write_for(period).await
    }
}

/// How long each query takes to be live, and how long the peer takes to answer it once.
async fn start_singly(
    market: &Market,
    subscriber: &mut Subscriber,
    queries: Vec<String>,
) -> Result<(Samples, Option<Samples>)> {
    let mut ours = Samples::default();
    for (user, query) in queries.iter().enumerate() {
        ours.push(timed(subscriber.start([LiveQuery::new(query.clone(), user, SAMPLE_EVERY)])).await?.1);
    }
    let peer = market.servers.with_peer(async |peer| {
        let mut samples = Samples::default();
        for query in &queries {
            samples.push(timed(sql::rows(&peer.client, query)).await?.1);
        }
        Ok(samples)
    });
    Ok((ours, peer.await?))
}

/// Moves prices far enough to change the views, so that more than their snapshots is checked.
async fn write_anywhere(market: &Market, subscriber: &mut Subscriber, period: Duration) -> Result<()> {
    let (writer, mut random, start) = (market.writer().await?, Rng::with_seed(5), Instant::now());
    while start.elapsed() < period {
        for _ in 0..BURST {
            let (order, quote) = (random.usize(..market.data.orders.len()), random.usize(..market.data.bids.len()));
            for target in [Target::Order(order), Target::Quote(quote)] {
                writer.reprice(target, random.i32(-20_000..20_000)).await?;
            }
        }
        subscriber.catch_up().await?;
    }
    ensure!(subscriber.inbox.changes > 0, "writes all over the tables changed no view");
    Ok(())
}
