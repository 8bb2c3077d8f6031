//! Seeded orders and quotes. Every scale has ten orders to a trader and two hundred to a symbol.

use std::fmt;

use anyhow::Result;
use fastrand::Rng;
use tokio_postgres::Client;

use crate::settings::scaled;
use crate::sql;

const SCHEMA: &str = "
    CREATE TABLE orders (
        id int PRIMARY KEY, trader text NOT NULL, symbol text NOT NULL,
        qty int NOT NULL, px numeric(12,2) NOT NULL, status text NOT NULL);
    CREATE TABLE quotes (symbol text PRIMARY KEY, bid numeric(12,2) NOT NULL, ask numeric(12,2) NOT NULL)";

pub const MAX_QTY: usize = 1000;
pub const STATUSES: [&str; 4] = ["open", "partial", "filled", "cancelled"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Trader(pub usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Symbol(pub usize);

/// In cents.
#[derive(Clone, Copy)]
pub struct Price(pub usize);

pub struct Order {
    pub trader: Trader,
    pub symbol: Symbol,
    pub qty: usize,
    pub px: Price,
    pub status: &'static str,
}

pub struct Data {
    pub traders: usize,
    /// By id.
    pub orders: Vec<Order>,
    /// By symbol.
    pub bids: Vec<Price>,
}

impl Data {
    pub fn new(scale: f64) -> Self {
        let mut random = Rng::with_seed(1);
        let traders = scaled(100_000, scale);
        let bids: Vec<_> = (0..traders / 20).map(|_| Price::random(&mut random)).collect();
        let order = |_| Order {
            trader: Trader(random.usize(..traders)),
            symbol: Symbol(random.usize(..bids.len())),
            qty: random.usize(1..=MAX_QTY),
            px: Price::random(&mut random),
            status: STATUSES[random.usize(..STATUSES.len())],
        };
        Self { traders, orders: (0..traders * 10).map(order).collect(), bids }
    }

    /// Makes the tables, and fills them.
    pub async fn load(&self, client: &Client) -> Result<()> {
        let order = |(id, order): (usize, &Order)| {
            format!("{id},{},{},{},{},{}", order.trader, order.symbol, order.qty, order.px, order.status)
        };
        let quote = |(symbol, bid): (usize, &Price)| format!("{},{bid},{}", Symbol(symbol), Price(bid.0 + 5));
        client.batch_execute(SCHEMA).await?;
        sql::copy(client, "orders", &sql::csv(self.orders.iter().enumerate().map(order))).await?;
        sql::copy(client, "quotes", &sql::csv(self.bids.iter().enumerate().map(quote))).await
    }

    pub fn order_ids(&self, wanted: impl Fn(&Order) -> bool) -> Vec<usize> {
        (0..self.orders.len()).filter(|&id| wanted(&self.orders[id])).collect()
    }
}

impl Price {
    /// How many different prices there are.
    pub const SPAN: usize = 100_000;

    pub fn random(random: &mut Rng) -> Self {
        Self(1000 + random.usize(..Self::SPAN))
    }
}

impl fmt::Display for Trader {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "trader{:06}", self.0)
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "S{:04}", self.0)
    }
}

impl fmt::Display for Price {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{:02}", self.0 / 100, self.0 % 100)
    }
}
