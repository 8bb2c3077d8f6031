//! What all of a server's connections share.

use std::time::Duration;

use axum::http::HeaderValue;
use prometheus_client::metrics::gauge::Gauge;
use tidewatch_engine::{Database, Feed, terminated};
use tidewatch_types::{Error, SqlState};
use tokio::sync::watch;

use crate::home::Addresses;
use crate::http::Metrics;
use crate::pg::Backends;
use crate::serve::ListenerLimits;
use crate::sign_in::{Gate, Pass};
use crate::tls::Tls;

pub const USER: &str = "admin";
pub const DATABASE: &str = "tidewatch";
/// Reported to SQL clients, so that one address is enough to find both listeners.
pub const HTTP_PORT_PARAMETER: &str = "tidewatch.http_port";
/// Likewise, `on` or `off`.
pub const TLS_PARAMETER: &str = "tidewatch.tls";
/// How long a new connection has to prove who it is.
pub const SIGN_IN_DEADLINE: Duration = Duration::from_secs(10);

pub struct Server {
    pub database: Database,
    pub gate: Gate,
    /// As bound.
    pub addresses: Addresses,
    pub allowed_origins: Vec<HeaderValue>,
    /// If it is set, nothing is served without it.
    pub tls: Option<Tls>,
    pub limits: ListenerLimits,
    pub metrics: Metrics,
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
    pub fn shift(&self, protocol: Protocol) -> Shift {
        let name = match protocol {
            Protocol::Sql => "postgresql",
            Protocol::Http => "http",
            Protocol::WebSocket => "websocket",
            Protocol::Events => "events",
        };
        let open = self.metrics.connections.get_or_create_owned(&[("protocol", name)]);
        open.inc();
        Shift { stopping: self.stopping.subscribe(), open }
    }

    /// Tells every connection to end, and returns when they have.
    pub async fn end_connections(&self) {
        self.stopping.send_replace(true);
        self.backends.terminate_all();
        self.stopping.closed().await;
    }

    /// Returns when the server is stopping, with what to tell the client.
    pub async fn stop(&self) -> Error {
        let _ = self.stopping.subscribe().wait_for(|stopping| *stopping).await;
        terminated()
    }
}

pub enum Protocol {
    Sql,
    Http,
    WebSocket,
    /// An HTTP connection while it carries server-sent events.
    Events,
}

pub struct Shift {
    stopping: watch::Receiver<bool>,
    open: Gauge,
}

impl Drop for Shift {
    fn drop(&mut self) {
        self.open.dec();
    }
}

impl Shift {
    /// As [`Server::stop`].
    pub async fn over(&mut self) -> Error {
        let _ = self.stopping.wait_for(|stopping| *stopping).await;
        terminated()
    }
}

pub fn sign_in_timed_out() -> Error {
    Error::new(SqlState::QUERY_CANCELED, "canceling authentication due to timeout")
}
