//! The tables that the live workloads share, loaded into both servers.

pub mod blotter;
mod data;
mod writer;

use std::time::Duration;

use anyhow::Result;

pub use self::data::{Data, MAX_QTY, Order, Price, STATUSES, Symbol, Trader};
use self::writer::Moves;
pub use self::writer::{Target, Writer};
use crate::servers::{Postgres, Servers};
use crate::settings::Settings;
use crate::subscriber::Subscriber;
use crate::timing::timed;

pub struct Market {
    pub data: Data,
    pub servers: Servers,
    /// How long the peer took to build the indexes that it was given. Tidewatch is left to make its own.
    pub peer_indexing: Option<Duration>,
    our_moves: Moves,
    peer_moves: Moves,
}

impl Market {
    /// `peer_indexes` are the columns of each index of `orders`.
    pub async fn open(settings: &Settings, peer_indexes: &[&str]) -> Result<Self> {
        let (data, mut servers) = (Data::new(settings.scale), Servers::start(settings).await?);
        eprintln!("  loading {} orders and {} quotes", data.orders.len(), data.bids.len());
        data.load(&servers.ours.client).await?;
        if settings.policies {
            servers.ours.confine(&[("orders", "status"), ("quotes", "symbol")]).await?;
        }
        let peer_indexing = servers.with_peer(async |peer| {
            data.load(&peer.client).await?;
            let create: String =
                peer_indexes.iter().map(|index| format!("CREATE INDEX ON orders ({index});")).collect();
            let ((), time) = timed(async { Ok(peer.client.batch_execute(&create).await?) }).await?;
            peer.tidy().await?;
            Ok(time)
        });
        let peer_indexing = peer_indexing.await?;
        Ok(Self { data, servers, peer_indexing, our_moves: Moves::default(), peer_moves: Moves::default() })
    }

    pub async fn writer(&self) -> Result<Writer<'_>> {
        Writer::connect(&self.servers.ours.url, &self.our_moves).await
    }

    pub async fn peer_writer(&self, peer: &Postgres) -> Result<Writer<'_>> {
        Writer::connect(&peer.url, &self.peer_moves).await
    }

    /// Brings the peer to the same prices, and checks the sampled live results against it.
    pub async fn check(&self, subscriber: &mut Subscriber) -> Result<()> {
        subscriber.catch_up().await?;
        let Some(peer) = &self.servers.peer else { return subscriber.check_sample(&self.servers.ours.client).await };
        let writer = self.peer_writer(peer).await?;
        writer.client.batch_execute("BEGIN").await?;
        for (target, cents) in self.our_moves.ahead_of(&self.peer_moves) {
            writer.reprice(target, cents).await?;
        }
        writer.client.batch_execute("COMMIT").await?;
        subscriber.check_sample(&peer.client).await
    }
}
