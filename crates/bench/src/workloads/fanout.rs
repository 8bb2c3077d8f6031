//! Quotes change as fast as the client can read. Each is in about 1,100 rows of the blotters.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use futures_util::stream::FuturesUnordered;

use crate::market::blotter::{Desk, Requerier, reach};
use crate::market::{Market, Target};
use crate::report::{Measure, Report};
use crate::servers::Postgres;
use crate::settings::Settings;

/// How many connections write, to either server.
const WRITERS: usize = 8;
/// How many commits may have changes that the client has yet to receive.
const IN_FLIGHT: usize = 32;

/// `desk` is one on which every blotter is already live.
pub async fn run(settings: &Settings, desk: Option<Desk>, report: &mut Report) -> Result<()> {
    let mut desk = match desk {
        Some(desk) => desk,
        None => open(settings).await?,
    };
    let mut reaches = vec![0; desk.market.data.bids.len()];
    desk.market.data.orders.iter().for_each(|order| reaches[order.symbol.0] += reach(order));

    eprintln!("  moving quotes");
    let period = settings.period(10);
    let cpu_before = desk.market.servers.ours.process.cpu()?;
    let ours = push(&mut desk, &reaches, period).await?;
    let market = &desk.market;
    let cpu = market.servers.ours.process.cpu()? - cpu_before;
    let peer = market.servers.with_peer(async |peer| requery(market, peer, &reaches, period).await).await?;

    let rate = |name, count: fn(&Moved) -> usize| {
        let rate = |moved: &Moved| count(moved) as f64 / moved.time.as_secs_f64();
        Measure::rate(name, rate(&ours), peer.as_ref().map(rate))
    };
    report.add(rate("row changes received", |moved| moved.changes).at_least(500e3, 2e6));
    report.add(rate("commits", |moved| moved.commits));
    report.add(Measure::time("server CPU for a row change", cpu.div_f64(ours.changes as f64), None));
    desk.check().await
}

async fn open(settings: &Settings) -> Result<Desk> {
    let mut desk = Desk::open(settings).await?;
    desk.watch(desk.market.data.traders).await?;
    Ok(desk)
}

#[derive(Default)]
struct Moved {
    commits: usize,
    changes: usize,
    /// Until the last change was received.
    time: Duration,
}

impl Moved {
    /// Picks a quote to move, and counts it. `reaches` has how many rows show each.
    fn pick(&mut self, random: &mut Rng, reaches: &[usize]) -> (Target, usize) {
        let symbol = random.usize(..reaches.len());
        self.commits += 1;
        self.changes += reaches[symbol];
        (Target::Quote(symbol), reaches[symbol])
    }
}

async fn push(desk: &mut Desk, reaches: &[usize], period: Duration) -> Result<Moved> {
    let (market, inbox) = (&desk.market, &mut desk.subscriber.inbox);
    let writers = try_join_all((0..WRITERS).map(|_| market.writer())).await?;
    let (mut random, mut moved) = (Rng::with_seed(3), Moved::default());
    let (start, earlier) = (Instant::now(), inbox.changes);
    let mut unacknowledged = FuturesUnordered::new();
    // For each commit in flight, the count of changes at which it will have been received.
    let mut in_flight = VecDeque::new();
    loop {
        in_flight.drain(..in_flight.partition_point(|&due| due <= inbox.changes));
        while in_flight.len() < IN_FLIGHT && start.elapsed() < period {
            let (quote, _) = moved.pick(&mut random, reaches);
            unacknowledged.push(writers[moved.commits % WRITERS].reprice(quote, 1));
            in_flight.push_back(earlier + moved.changes);
        }
        tokio::select! {
            biased;
            Some(acknowledged) = unacknowledged.next() => acknowledged?,
            received = inbox.receive(), if !in_flight.is_empty() => received?,
            else => break,
        }
    }
    inbox.await_changes(earlier + moved.changes).await?;
    Ok(Moved { time: start.elapsed(), ..moved })
}

async fn requery(market: &Market, peer: &Postgres, reaches: &[usize], period: Duration) -> Result<Moved> {
    let requeriers = try_join_all((0..WRITERS).map(|_| Requerier::connect(market, peer))).await?;
    let start = Instant::now();
    let shares = requeriers.iter().zip(3..).map(async |(requerier, seed)| {
        let (mut random, mut moved) = (Rng::with_seed(seed), Moved::default());
        while start.elapsed() < period {
            let (quote, due) = moved.pick(&mut random, reaches);
            requerier.write(quote, due).await?;
        }
        anyhow::Ok(moved)
    });
    let shares = try_join_all(shares).await?;
    let (commits, changes) = (shares.iter().map(|share| share.commits), shares.iter().map(|share| share.changes));
    Ok(Moved { commits: commits.sum(), changes: changes.sum(), time: start.elapsed() })
}
