//! Blotters: a trader's orders of at least some quantity, with their quotes. Each trader has ten.
//!
//! Tidewatch is asked each one as a live query. PostgreSQL has them as the rows of a table, and is asked again.

use std::ops::Range;
use std::pin::pin;

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use tokio_postgres::Statement;

use super::{Data, MAX_QTY, Market, Order, Symbol, Target, Trader, Writer};
use crate::servers::Postgres;
use crate::settings::Settings;
use crate::sql;
use crate::subscriber::{LiveQuery, Subscriber};

pub const PER_TRADER: usize = 10;
const SAMPLE_EVERY: usize = 101;
const COLUMNS: &str = "o.id, o.symbol, o.qty, o.px, o.status, q.bid, q.ask";
const TABLES: &str = "orders o JOIN quotes q ON q.symbol = o.symbol";

/// A market, and the client that watches its blotters.
pub struct Desk {
    pub market: Market,
    pub subscriber: Subscriber,
    /// How many of the traders are watching.
    watching: usize,
}

impl Desk {
    /// No blotter is live yet.
    pub async fn open(settings: &Settings) -> Result<Self> {
        let market = Market::open(settings, &["trader, qty", "symbol"]).await?;
        market.servers.with_peer(async |peer| store(peer, &market.data).await).await?;
        Ok(Self { subscriber: Subscriber::connect(&market.servers.ours).await?, market, watching: 0 })
    }

    /// Starts blotters until the first `traders` all have theirs.
    pub async fn watch(&mut self, traders: usize) -> Result<()> {
        let query = |(trader, least): (Trader, usize)| {
            let sql = format!("SELECT {COLUMNS} FROM {TABLES} WHERE o.trader = '{trader}' AND o.qty >= {least}");
            LiveQuery::new(sql, trader.0, SAMPLE_EVERY)
        };
        let newcomers = std::mem::replace(&mut self.watching, traders)..traders;
        self.subscriber.start(blotters(newcomers).map(query)).await
    }

    /// Checks the number of rows in all the snapshots, that no change is surplus, and the sampled results.
    pub async fn check(&mut self) -> Result<()> {
        let changes = self.subscriber.inbox.changes;
        self.market.check(&mut self.subscriber).await?;
        self.subscriber.inbox.await_changes(changes).await?;
        let watched = self.market.data.orders.iter().filter(|order| order.trader.0 < self.watching);
        let (rows, due) = (self.subscriber.inbox.rows, watched.map(reach).sum::<usize>());
        ensure!(rows == due, "the snapshots held {rows} rows where {due} were due");
        Ok(())
    }
}

/// How many blotters show an order.
pub fn reach(order: &Order) -> usize {
    thresholds().filter(|&least| order.qty >= least).count()
}

fn thresholds() -> impl Iterator<Item = usize> {
    (1..=MAX_QTY).step_by(MAX_QTY / PER_TRADER)
}

fn blotters(traders: Range<usize>) -> impl Iterator<Item = (Trader, usize)> {
    traders.flat_map(|trader| thresholds().map(move |least| (Trader(trader), least)))
}

async fn store(peer: &Postgres, data: &Data) -> Result<()> {
    let lines = blotters(0..data.traders).enumerate().map(|(id, (trader, least))| format!("{id},{trader},{least}"));
    peer.client.batch_execute("CREATE TABLE blotters (id int PRIMARY KEY, trader text, qty int)").await?;
    sql::copy(&peer.client, "blotters", &sql::csv(lines)).await?;
    peer.client.batch_execute("CREATE INDEX ON blotters (trader, qty)").await?;
    peer.tidy().await
}

/// The rows of the peer's blotters `b`.
fn batched(condition: &str) -> String {
    format!(
        "SELECT {COLUMNS}, b.id FROM {TABLES} JOIN blotters b ON o.trader = b.trader AND o.qty >= b.qty {condition}"
    )
}

/// Has the peer send every blotter's rows, in one statement, and counts them.
pub async fn query_all(peer: &Postgres) -> Result<usize> {
    let mut chunks = pin!(peer.client.copy_out(&format!("COPY ({}) TO STDOUT", batched(""))).await?);
    let mut rows = 0;
    while let Some(chunk) = chunks.try_next().await? {
        rows += memchr::memchr_iter(b'\n', &chunk).count();
    }
    Ok(rows)
}

/// Keeps blotters current on the peer, by following each write with one query for those that it affects.
pub struct Requerier<'a> {
    writer: Writer<'a>,
    of_order: Statement,
    of_quote: Statement,
}

impl<'a> Requerier<'a> {
    pub async fn connect(market: &'a Market, peer: &Postgres) -> Result<Self> {
        let writer = market.peer_writer(peer).await?;
        let affected = async |key| {
            let showing = "SELECT a.id FROM orders w JOIN blotters a ON w.trader = a.trader AND w.qty >= a.qty";
            // Given `EXISTS` in place of the array, the planner reads all the blotters.
            writer.client.prepare(&batched(&format!("WHERE b.id = ANY (ARRAY({showing} WHERE w.{key} = $1))"))).await
        };
        Ok(Self { of_order: affected("id").await?, of_quote: affected("symbol").await?, writer })
    }

    /// `due` is how many of the blotters' rows the write changes.
    pub async fn write(&self, target: Target, due: usize) -> Result<()> {
        self.writer.reprice(target, 1).await?;
        let query = async |statement| self.writer.client.query(statement, &[&*target.key()]).await;
        let changed = match target {
            Target::Order(id) => {
                query(&self.of_order).await?.iter().filter(|row| row.get::<_, i32>(0) as usize == id).count()
            }
            Target::Quote(symbol) => {
                let symbol = Symbol(symbol).to_string();
                query(&self.of_quote).await?.iter().filter(|row| row.get::<_, &str>(1) == symbol).count()
            }
        };
        ensure!(changed == due, "{target:?} is in {changed} rows of the blotters where {due} were due");
        Ok(())
    }
}
