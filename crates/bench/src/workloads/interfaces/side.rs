//! Either server, for the work that both are given.

use anyhow::{Result, bail};
use tokio_postgres::Client;

use super::ALL;
use crate::digest::Digest;
use crate::servers::{Postgres, Tidewatch};

#[derive(Clone, Copy)]
pub enum Side<'a> {
    Ours(&'a Tidewatch),
    Peer(&'a Postgres),
}

impl<'a> Side<'a> {
    pub fn client(self) -> &'a Client {
        match self {
            Self::Ours(server) => &server.client,
            Self::Peer(server) => &server.client,
        }
    }

    pub fn ours(self) -> Result<&'a Tidewatch> {
        match self {
            Self::Ours(server) => Ok(server),
            Self::Peer(_) => bail!("only Tidewatch has this interface"),
        }
    }

    /// Has the upkeep that follows earlier work done now.
    pub async fn settle(self) -> Result<()> {
        match self {
            Self::Ours(server) => server.process.settle().await,
            Self::Peer(server) => server.tidy().await,
        }
    }

    /// Waits for the live queries, of which the peer has none.
    pub async fn flush(self) -> Result<()> {
        match self {
            Self::Ours(server) => server.flush().await,
            Self::Peer(_) => Ok(()),
        }
    }

    /// Of what the table holds.
    pub async fn digest(self) -> Result<Digest> {
        Digest::of_query(self.client(), ALL).await
    }
}
