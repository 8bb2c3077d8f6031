//! Nexmark's q4 and q5, with the benchmark's events and SQL.

use std::cmp::Reverse;
use std::time::Instant;

use anyhow::Result;
use differential_dataflow::input::Input as _;
use differential_dataflow::operators::CountTotal;
use differential_dataflow::{AsCollection, Data, VecCollection};
use nexmark::event::Event;
use tidewatch_bench::settings::scaled;
use tidewatch_bench::workloads::nexmark::events::{self, INPUTS};
use tidewatch_bench::workloads::nexmark::{COMMIT_EVENTS, END, EVENTS, EVENTS_PER_SECOND, START, queries};
use tidewatch_engine::{Batch, Database, Options, Type, Value};
use tidewatch_types::BatchBuilder;
use timely::dataflow::operators::vec::Map;

use crate::embedded;
use crate::peer::{self, Max, Time};
use crate::race::Turn;

/// In milliseconds, as the SQL has them.
const SLIDE: Time = 2_000;
const WINDOW: Time = 10_000;
const LATENESS: Time = 4_000;
/// The peer's times count from here, so that they fit in 32 bits and no window starts before zero.
const ORIGIN: u64 = START - WINDOW as u64;
/// The first moment of 2000, from which a `timestamp` counts, in milliseconds from 1970.
const MILLENNIUM: i64 = 946_684_800_000;

/// Its id, and then its category, and when it opens and expires.
type Auction = (u32, (u32, Time, Time));
/// Its auction, and then its price and time.
type Bid = (u32, (u32, Time));
type Rows<'scope, D> = VecCollection<'scope, Time, D, i64>;

/// A commit's auctions and bids. Neither query reads people.
struct Commit {
    /// Whole rows, each with its place in [`INPUTS`].
    batches: [(usize, Batch); 2],
    /// The peer has only the fields that the queries read.
    auctions: Vec<Auction>,
    bids: Vec<Bid>,
    watermark: Time,
}

pub struct Input(Vec<Commit>);

impl Input {
    pub fn new(scale: f64) -> Self {
        let mut events = events::events(START, EVENTS_PER_SECOND).take(scaled(EVENTS, scale)).peekable();
        let commit = || events.peek().is_some().then(|| Commit::new(events.by_ref().take(COMMIT_EVENTS)));
        Self(std::iter::from_fn(commit).collect())
    }

    pub async fn our_q4(&self) -> Result<Turn<2>> {
        self.ours(4, "SELECT category, price::bigint FROM result").await
    }

    pub async fn our_q5(&self) -> Result<Turn<3>> {
        self.ours(5, "SELECT STREAM (extract(epoch FROM window_start) * 1000)::bigint, auction, total FROM result")
            .await
    }

    /// Revises each auction's winning price as bids come, and keeps only that price.
    pub fn peer_q4(&self) -> Turn<2> {
        self.peer(true, |auctions, bids, output| {
            let valid = auctions.join_core(bids.arrange_by_key(), |&id, &(category, opens, expires), &(price, at)| {
                (opens..=expires).contains(&at).then_some(((id, category), price))
            });
            let winners = greatest(valid, |(auction, price), _| (auction, price)).count_total_core::<i64>();
            let sales = winners.explode(|((_, category), Max(price))| [(category, (1i64, i64::from(price)))]);
            let totals = sales.count_total_core::<i64>();
            output.attach(totals, |&(category, (count, sum))| [category.into(), (sum + count / 2) / count]);
        })
    }

    /// Counts bids by slide, and dates each count at the ends of its windows. So a window is added up and ranked once,
    /// when it closes, and nothing is retracted or kept afterwards.
    pub fn peer_q5(&self) -> Turn<3> {
        self.peer(false, |_, bids, output| {
            let slides = bids.map(|(auction, (_, at))| (at - at % SLIDE, auction)).consolidate();
            let windows = slides.join_function(|(slide, auction)| {
                let starts = (0..WINDOW / SLIDE).map(move |back| slide - back * SLIDE);
                starts.map(move |start| ((start, auction), start + WINDOW, 1i64))
            });
            let hottest = greatest(windows.consolidate(), |(start, auction), total| (start, (total, Reverse(auction))));
            let rows = hottest.consolidate().inner.map(|(start, time, Max(best))| ((start, best), time, 1i64));
            output.attach(rows.as_collection(), |&(start, (total, Reverse(auction)))| {
                [ORIGIN as i64 + i64::from(start), auction.into(), total]
            });
        })
    }

    async fn ours<const N: usize>(&self, number: usize, result: &str) -> Result<Turn<N>> {
        let (database, query) = (Database::open(Options::default()).await?, queries::ours()[number]);
        database.execute(&query.setup(), &[]).await?;
        let mut output = embedded::Output::subscribe(&database, result).await?;

        let start = Instant::now();
        for (input, rows) in self.0.iter().flat_map(|commit| &commit.batches) {
            if query.reads(&INPUTS[*input]) {
                embedded::publish(&database, INPUTS[*input].name, rows).await?;
            }
        }
        for statement in query.conclusion(&events::time(END)) {
            database.execute(&statement, &[]).await?;
        }
        output.drain()?;
        let phases = vec![(start.elapsed(), output.changes)];
        database.close().await;
        Ok(Turn { phases })
    }

    /// The dataflow's time is the watermark.
    fn peer<const N: usize>(
        &self,
        reads_auctions: bool,
        query: impl for<'scope> FnOnce(Rows<'scope, Auction>, Rows<'scope, Bid>, &peer::Output<N>),
    ) -> Turn<N> {
        let (mut worker, output) = (peer::worker(), peer::Output::default());
        let (mut auctions, mut bids) = worker.dataflow::<Time, _, _>(|scope| {
            let ((auction_input, auctions), (bid_input, bids)) = (scope.new_collection(), scope.new_collection());
            query(auctions, bids, &output);
            (auction_input, bid_input)
        });

        let start = Instant::now();
        for commit in &self.0 {
            if reads_auctions {
                commit.auctions.iter().for_each(|&auction| auctions.update(auction, 1));
            }
            commit.bids.iter().for_each(|&bid| bids.update(bid, 1));
            auctions.advance_to(commit.watermark);
            bids.advance_to(commit.watermark);
            auctions.flush();
            bids.flush();
            output.complete(&mut worker, commit.watermark);
        }
        drop((auctions, bids));
        output.complete(&mut worker, Time::MAX);
        Turn { phases: vec![(start.elapsed(), output.take())] }
    }
}

/// Turns each row, with its count, into a key and a candidate for that key's maximum.
fn greatest<D: Data, K: Data, V: Data + Copy>(
    rows: Rows<'_, D>,
    split: impl Fn(D, i64) -> (K, V) + 'static,
) -> VecCollection<'_, Time, K, Max<V>> {
    let candidates = rows.inner.map(move |(row, time, count)| {
        let (key, value) = split(row, count);
        (key, time, Max(value))
    });
    candidates.as_collection()
}

impl Commit {
    fn new(events: impl Iterator<Item = Event>) -> Self {
        use Type::{Int8, Text, Timestamp};
        let mut auction_rows =
            BatchBuilder::new([Int8, Text, Text, Int8, Int8, Timestamp, Timestamp, Int8, Int8, Text], 0);
        let mut bid_rows = BatchBuilder::new([Int8, Int8, Int8, Text, Text, Timestamp, Text], 0);
        let (mut auctions, mut bids, mut latest) = (Vec::new(), Vec::new(), 0);
        let int = |number: usize| Value::Int(number as i64);
        let timestamp = |millis: u64| Value::Int((millis as i64 - MILLENNIUM) * 1000);
        let time = |millis: u64| (millis - ORIGIN) as Time;
        for event in events {
            latest = time(event.timestamp());
            match event {
                Event::Person(_) => {}
                Event::Auction(it) => {
                    auctions.push((it.id as u32, (it.category as u32, latest, time(it.expires))));
                    auction_rows.push_values([
                        int(it.id),
                        it.item_name.into(),
                        it.description.into(),
                        int(it.initial_bid),
                        int(it.reserve),
                        timestamp(it.date_time),
                        timestamp(it.expires),
                        int(it.seller),
                        int(it.category),
                        it.extra.into(),
                    ]);
                }
                Event::Bid(it) => {
                    bids.push((it.auction as u32, (it.price as u32, latest)));
                    bid_rows.push_values([
                        int(it.auction),
                        int(it.bidder),
                        int(it.price),
                        it.channel.into(),
                        it.url.into(),
                        timestamp(it.date_time),
                        it.extra.into(),
                    ]);
                }
            }
        }
        let batches = [(1, auction_rows.finish()), (2, bid_rows.finish())];
        Self { batches, auctions, bids, watermark: latest - LATENESS }
    }
}
