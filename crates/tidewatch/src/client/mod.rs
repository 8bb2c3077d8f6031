//! The commands that talk to a running server, and how they find it.

pub mod backup;
pub mod load;
pub mod shell;
mod trust;
pub mod watch;

use std::borrow::Cow;
use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pgwire::api::client::Config;
use pgwire::api::client::auth::DefaultStartupHandler;
use pgwire::error::{ErrorInfo, PgWireClientError};
use pgwire::messages::ProtocolVersion;
use pgwire::tokio::client::PgWireClient;

use self::trust::Trust;
use crate::failure::{Facts, Failure, Outcome};
use crate::home::{self, Addresses, DEFAULT_ADDRESSES, Home};
use crate::server::{DATABASE, USER};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The server's data directory, which holds its addresses and password [default: tidewatch-data]
    #[arg(long, value_name = "DIR", conflicts_with = "url")]
    data: Option<PathBuf>,
    /// The server, as postgresql://USER@HOST:PORT/tidewatch, with the password there or in TIDEWATCH_PASSWORD; may have sslmode and sslrootcert
    #[arg(long)]
    url: Option<String>,
}

/// A server, and how to sign in to it.
struct Target {
    config: Config,
    host: String,
    trust: Trust,
    /// Known unless the server was named by URL.
    addresses: Option<Addresses>,
}

impl Options {
    /// Holds to the server that is found now, so that a later search cannot turn up another while it is down.
    fn pin(&mut self) {
        if self.url.is_none() && self.data.is_none() {
            self.data = Home::usual().map(|home| home.0);
        }
    }

    fn target(&self) -> Outcome<Target> {
        let (mut target, home) = match (&self.url, &self.data) {
            (Some(url), _) => (Target::from_url(url)?, None),
            (None, Some(data)) => {
                let home = Home(data.clone());
                let idle = || no_server(format_args!("no server is running in {}", data.display()));
                (Target::at(home.addresses().ok_or_else(idle)?, Some(&home))?, Some(home))
            }
            (None, None) => {
                let home = Home::usual();
                (Target::at(home.as_ref().and_then(Home::addresses).unwrap_or(DEFAULT_ADDRESSES), home.as_ref())?, home)
            }
        };
        let config = &mut target.config;
        if config.get_password().is_none() {
            let password = match (home::password_from_environment()?, home) {
                (None, Some(home)) => home.password()?,
                (password, _) => password,
            };
            config.password(password.unwrap_or_default());
        }
        config.user(config.get_user().unwrap_or(USER).to_owned());
        config.dbname(config.get_dbname().unwrap_or(DATABASE).to_owned());
        config.protocol_version(ProtocolVersion::PROTOCOL3_0);
        Ok(target)
    }
}

impl Target {
    fn at(addresses: Addresses, home: Option<&Home>) -> Outcome<Self> {
        let (trust, host) = (Trust::local(home.and_then(Home::certificate)), addresses.sql.ip().to_string());
        let mut config: Config = trust.setting().parse().map_err(Failure::new)?;
        config.host(&host).port(addresses.sql.port());
        Ok(Self { config, host, trust, addresses: Some(addresses) })
    }

    fn from_url(url: &str) -> Outcome<Self> {
        // The URL may hold a password, so it is not repeated.
        let invalid = || Failure::new("--url is not valid").with_hint("Write postgresql://admin@HOST:PORT/tidewatch.");
        let uri: hyper::Uri = url.parse().map_err(|_| invalid())?;
        let host = uri.host().ok_or_else(invalid)?.trim_matches(['[', ']']);
        let (trust, url) = Trust::from_url(url, host)?;
        Ok(Self { config: url.parse().map_err(|_| invalid())?, host: host.into(), trust, addresses: None })
    }

    async fn connect(&self) -> Outcome<PgWireClient> {
        let (config, connector) = (Arc::new(self.config.clone()), self.trust.connector.clone());
        let connecting = PgWireClient::connect(config, DefaultStartupHandler::new(), connector);
        let place = format!("{} port {}", self.host, self.config.get_ports().first().unwrap_or(&5432));
        match tokio::time::timeout(CONNECT_TIMEOUT, connecting).await {
            Ok(Ok(client)) => Ok(client),
            Ok(Err(PgWireClientError::RemoteError(error))) => Err(refused(Failure::from(*error))),
            Ok(Err(cause)) => Err(unreached(&place, cause)),
            Err(_) => Err(no_server(format_args!("{place} did not answer"))),
        }
    }
}

fn unreached(place: &str, cause: impl Display) -> Failure {
    let failure = no_server(format_args!("could not connect to {place}: {cause}"));
    // The PostgreSQL library gives the cause only as text.
    match cause.to_string() {
        cause if cause.contains("certificate") => {
            failure.with_hint("Add sslrootcert=FILE to --url, naming the server's certificate or its authority's.")
        }
        cause if cause.contains("TLS is not enabled") => {
            failure.with_hint("On a network that you trust, add sslmode=disable to --url.")
        }
        _ => failure,
    }
}

fn no_server(message: impl Display) -> Failure {
    Failure::new(message).with_hint("Start a server with `tidewatch serve`, or name one with --data or --url.")
}

/// Adds advice to a server's refusal to let us in.
fn refused(failure: Failure) -> Failure {
    if failure.code.as_deref() == Some("28P01") {
        return failure.with_hint("Set TIDEWATCH_PASSWORD, or unset it and name the server's directory with --data.");
    }
    failure
}

fn connection_lost() -> Failure {
    Failure::new("the connection to the server was lost")
}

impl From<ErrorInfo> for Failure {
    fn from(error: ErrorInfo) -> Self {
        Self::from(Facts {
            message: error.message,
            code: Some(error.code),
            detail: error.detail,
            hint: error.hint,
            context: error.where_context,
            position: error.position.and_then(|position| position.parse().ok()),
            excerpt: String::new(),
        })
    }
}

/// The values in the body of a `DataRow`, each of which is behind its length. NULL, whose length is negative, is empty.
fn cells(mut data: &[u8]) -> io::Result<Vec<Cow<'_, str>>> {
    let mut cells = Vec::new();
    while let Some((length, rest)) = data.split_first_chunk() {
        let length = usize::try_from(i32::from_be_bytes(*length)).unwrap_or(0);
        let (value, rest) = rest.split_at_checked(length).ok_or(io::ErrorKind::InvalidData)?;
        cells.push(String::from_utf8_lossy(value));
        data = rest;
    }
    Ok(cells)
}

/// Numbers are set flush right.
fn is_number(ty: Option<tidewatch_types::Type>) -> bool {
    use tidewatch_types::Type::{Float4, Float8, Int2, Int4, Int8, Numeric};
    matches!(ty, Some(Int2 | Int4 | Int8 | Float4 | Float8 | Numeric))
}
