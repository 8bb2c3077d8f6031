//! Throwaway servers on loopback. Dropping one stops it and removes its data.

pub mod duckdb;
mod postgres;
mod process;
mod tidewatch;
mod workers;

use std::net::{Ipv4Addr, TcpListener};

use anyhow::Result;

pub use self::postgres::{Postgres, tool};
pub use self::process::Process;
pub use self::tidewatch::Tidewatch;
pub use self::workers::start_workers;
use crate::settings::Settings;

pub struct Servers {
    pub ours: Tidewatch,
    pub peer: Option<Postgres>,
}

impl Servers {
    pub async fn start(settings: &Settings) -> Result<Self> {
        Self::beside(Tidewatch::start(settings).await?, settings).await
    }

    pub async fn beside(ours: Tidewatch, settings: &Settings) -> Result<Self> {
        let peer = if settings.no_peer { None } else { Some(Postgres::start().await?) };
        Ok(Self { ours, peer })
    }

    /// Does something with the peer, if there is one.
    pub async fn with_peer<T>(&self, work: impl AsyncFnOnce(&Postgres) -> Result<T>) -> Result<Option<T>> {
        match &self.peer {
            Some(peer) => work(peer).await.map(Some).map_err(|error| error.context("on PostgreSQL")),
            None => Ok(None),
        }
    }
}

fn invent_secret() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(32).collect()
}

/// Ports that differ, and that were free a moment ago.
fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let (mut ports, mut held) = ([0; N], Vec::new());
    for port in &mut ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}
