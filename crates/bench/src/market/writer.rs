//! The one-row writes: each moves the price of an order or of a quote.

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Statement};

use super::Symbol;
use crate::sql;

/// A row to write to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Order(usize),
    Quote(usize),
}

impl Target {
    /// Its primary key, as a parameter.
    pub fn key(self) -> Box<dyn ToSql + Sync> {
        match self {
            Self::Order(id) => Box::new(id as i32),
            Self::Quote(symbol) => Box::new(Symbol(symbol).to_string()),
        }
    }
}

/// How many cents each row's price has moved on one server. Moves add up in any order, so two servers can each make
/// as many as they have time for, and be brought to the same state afterwards.
#[derive(Default)]
pub struct Moves(RefCell<BTreeMap<Target, i32>>);

impl Moves {
    /// The moves that would take `other` to the same prices.
    pub fn ahead_of(&self, other: &Self) -> BTreeMap<Target, i32> {
        let mut difference = self.0.borrow().clone();
        other.0.borrow().iter().for_each(|(&target, cents)| *difference.entry(target).or_default() -= cents);
        difference.retain(|_, cents| *cents != 0);
        difference
    }
}

/// A connection with the writes prepared.
pub struct Writer<'a> {
    pub client: Client,
    order: Statement,
    quote: Statement,
    moves: &'a Moves,
}

impl<'a> Writer<'a> {
    pub(super) async fn connect(url: &str, moves: &'a Moves) -> Result<Self> {
        let client = sql::connect(url).await?;
        let order = client.prepare("UPDATE orders SET px = px + $2::int * 0.01 WHERE id = $1").await?;
        let quote = "UPDATE quotes SET bid = bid + $2::int * 0.01, ask = ask + $2::int * 0.01 WHERE symbol = $1";
        Ok(Self { order, quote: client.prepare(quote).await?, client, moves })
    }

    pub async fn reprice(&self, target: Target, cents: i32) -> Result<()> {
        let statement = if let Target::Order(_) = target { &self.order } else { &self.quote };
        let updated = self.client.execute(statement, &[&*target.key(), &cents]).await?;
        ensure!(updated == 1, "a write to {target:?} updated {updated} rows");
        *self.moves.0.borrow_mut().entry(target).or_default() += cents;
        Ok(())
    }
}
