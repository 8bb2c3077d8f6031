//! What all of a server's connections share.

use std::time::Duration;

use axum::http::HeaderValue;
use tidewatch_engine::{Database, Feed};
use tidewatch_types::{Error, SqlState};
use tokio::sync::watch;

use crate::home::Addresses;
use crate::pg::Backends;
use crate::sign_in::{Gate, Pass};

pub const USER: &str = "admin";
pub const DATABASE: &str = "tidewatch";
/// Reported to SQL clients, so that one address is enough to find both listeners.
pub const HTTP_PORT_PARAMETER: &str = "tidewatch.http_port";
/// How long a new connection has to prove who it is.
pub const SIGN_IN_DEADLINE: Duration = Duration::from_secs(10);

pub struct Server {
    pub database: Database,
    pub gate: Gate,
    /// As bound.
    pub addresses: Addresses,
    pub allowed_origins: Vec<HeaderValue>,
    pub backends: Backends,
    pub stopping: watch::Sender<bool>,
}

impl Server {
    /// For a client that takes a fresh snapshot if it cannot resume.
    pub fn feed(&self, pass: &Pass, conflate: Option<Duration>) -> Feed {
        let mut feed = Feed::new(&self.database, conflate);
        feed.sign_in(&pass.identity);
        feed.refresh_when_too_old();
        feed
    }

    /// Each connection holds one for as long as it lasts.
    pub fn shift(&self) -> Shift {
        Shift(self.stopping.subscribe())
    }

    /// Tells every connection to end, and returns when they have.
    pub async fn end_connections(&self) {
        self.stopping.send_replace(true);
        self.stopping.closed().await;
    }
}

pub struct Shift(watch::Receiver<bool>);

impl Shift {
    /// Returns when the server is stopping, with what to tell the client.
    pub async fn over(&mut self) -> Error {
        let _ = self.0.wait_for(|stopping| *stopping).await;
        Error::new(SqlState::ADMIN_SHUTDOWN, "terminating connection due to administrator command")
    }
}

pub fn sign_in_timed_out() -> Error {
    Error::new(SqlState::QUERY_CANCELED, "canceling authentication due to timeout")
}
