//! A connection to PostgreSQL, on which values are always written the same way, and a dead peer is noticed.

use std::fmt::Display;
use std::io::ErrorKind;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use pgwire::api::client::auth::{DefaultStartupHandler, StartupHandler};
use pgwire::api::client::{ClientInfo, Config, ServerInformation};
use pgwire::error::{ErrorInfo, PgWireClientError, PgWireClientResult, PgWireResult};
use pgwire::messages::copy::{CopyData, CopyDone};
use pgwire::messages::data::DataRow;
use pgwire::messages::response::ReadyForQuery;
use pgwire::messages::simplequery::Query;
use pgwire::messages::startup::{Authentication, BackendKeyData, Startup};
use pgwire::messages::{PgWireBackendMessage as Backend, PgWireFrontendMessage as Frontend, ProtocolVersion};
use pgwire::tokio::client::PgWireClient;
use tidewatch_engine::sources::{PostgresServer, SslMode};
use tidewatch_types::{Error, Result, SqlState};
use tokio::time::{Instant, timeout, timeout_at};

use super::tls;
use super::wire::{Fields, malformed};

const COPY_BYTES: usize = 1 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A server may be silent for any time, while it waits for a lock. After this long, it is asked whether it still has us.
const SILENCE: Duration = Duration::from_secs(15);

/// These outweigh what the role or the database has set. A row that a policy would hide is an error, not left out.
const SETTINGS: &str = "SET client_encoding = 'UTF8'; SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres'; \
    SET TimeZone = 'UTC'; SET extra_float_digits = 3; SET bytea_output = 'hex'; SET standard_conforming_strings = on; \
    SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; SET row_security = off; \
    SELECT pg_catalog.pg_backend_pid()";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Sql,
    /// It takes the commands of logical replication too.
    Replication,
}

/// After an error it must be dropped.
pub struct Connection {
    client: PgWireClient,
    server: PostgresServer,
    process: String,
    /// When the server was last known to be there.
    heard: Instant,
}

impl Connection {
    pub async fn open(server: &PostgresServer, purpose: Purpose) -> Result<Self> {
        let opening = async {
            let client = sign_in(server, purpose).await?;
            let mut new = Self { client, server: server.clone(), process: String::new(), heard: Instant::now() };
            new.process = new.value(SETTINGS).await?.ok_or_else(malformed)?;
            Ok(new)
        };
        timeout(CONNECT_TIMEOUT, opening).await.unwrap_or_else(|_| Err(unreachable(server, "it did not answer")))
    }

    /// The first value that some statements give, unless that is NULL.
    pub async fn value(&mut self, sql: &str) -> Result<Option<String>> {
        self.ask(sql).await?;
        let first = self.next_row().await?;
        if first.is_some() {
            while self.next_row().await?.is_some() {}
        }
        first.map_or(Ok(None), |row| Ok(Fields(&row.data).value()?.map(String::from)))
    }

    pub async fn execute(&mut self, sql: &str) -> Result<()> {
        self.value(sql).await.map(drop)
    }

    /// Runs `COPY … FROM STDIN`. The rows need not wait for an answer, as the server passes over them if that fails.
    pub async fn copy_in(&mut self, sql: &str, mut rows: Bytes) -> Result<()> {
        self.ask(sql).await?;
        while !rows.is_empty() {
            self.send(Frontend::CopyData(CopyData::new(rows.split_to(rows.len().min(COPY_BYTES))))).await?;
        }
        self.send(Frontend::CopyDone(CopyDone::new())).await?;
        self.next_row().await.map(drop)
    }

    /// Sends statements, whose answers must then be taken.
    pub async fn ask(&mut self, sql: &str) -> Result<()> {
        self.heard = Instant::now();
        self.send(Frontend::Query(Query::new(sql.into()))).await
    }

    /// Gives none once the statements are done.
    pub async fn next_row(&mut self) -> Result<Option<DataRow>> {
        loop {
            match self.receive().await? {
                Backend::DataRow(row) => return Ok(Some(row)),
                Backend::ReadyForQuery(_) => return Ok(None),
                _ => {}
            }
        }
    }

    pub async fn send(&mut self, message: Frontend) -> Result<()> {
        self.client.send(message).await.map_err(|cause| lost(&self.server, cause))
    }

    /// No message is lost if it is cancelled.
    pub async fn receive(&mut self) -> Result<Backend> {
        loop {
            let Ok(received) = timeout_at(self.heard + SILENCE, self.client.next()).await else {
                look_for(self.server.clone(), self.process.clone()).await?;
                self.heard = Instant::now();
                continue;
            };
            self.heard = Instant::now();
            match received {
                Some(Ok(Backend::ErrorResponse(error))) => return Err(refusal(error.into())),
                Some(Ok(Backend::NoticeResponse(_) | Backend::ParameterStatus(_))) => {}
                Some(Ok(message)) => return Ok(message),
                Some(Err(cause)) => return Err(lost(&self.server, cause)),
                None => return Err(lost(&self.server, "the server closed it")),
            }
        }
    }
}

/// Fails if the server cannot be reached, or no longer has a process.
fn look_for(server: PostgresServer, process: String) -> BoxFuture<'static, Result<()>> {
    Box::pin(async move {
        let sql = format!("SELECT 1 FROM pg_catalog.pg_stat_activity WHERE pid = {process}");
        let asking = async { Connection::open(&server, Purpose::Sql).await?.value(&sql).await };
        match timeout(2 * CONNECT_TIMEOUT, asking).await {
            Ok(Ok(Some(_))) => Ok(()),
            // A server that has no room for another connection is there.
            Ok(Err(error)) if error.code != SqlState::CONNECTION_FAILURE => Ok(()),
            _ => Err(lost(&server, "the server has gone silent")),
        }
    })
}

async fn sign_in(server: &PostgresServer, purpose: Purpose) -> Result<PgWireClient> {
    // The library does not export the type of this setting.
    let mode = if server.ssl_mode > SslMode::Prefer { "sslmode=require" } else { "sslmode=prefer" };
    let mut config: Config = mode.parse().expect("it knows both");
    config.host(&server.host).port(server.port).user(&server.user).dbname(&server.database);
    config.protocol_version(ProtocolVersion::PROTOCOL3_0);
    if let Some(password) = &server.password {
        config.password(password.reveal());
    }
    let connect =
        |tls| PgWireClient::connect(config.clone().into(), Greeting(purpose, DefaultStartupHandler::new()), tls);
    let tls = (server.ssl_mode != SslMode::Disable).then(|| tls::connector(server)).transpose()?;
    let connected = match connect(tls).await {
        Err(first) if server.ssl_mode == SslMode::Prefer && may_be_for_tls(&first) => {
            connect(None).await.map_err(|second| if may_be_for_tls(&second) { first } else { second })
        }
        connected => connected,
    };
    connected.map_err(|cause| match cause {
        PgWireClientError::RemoteError(error) => refusal(*error),
        PgWireClientError::UnexpectedMessage(_) => unreachable(server, "it asks for a way to sign in that we lack"),
        cause => unreachable(server, cause),
    })
}

/// Whether the handshake failed, or `pg_hba.conf` has no line for such a connection.
fn may_be_for_tls(error: &PgWireClientError) -> bool {
    match error {
        PgWireClientError::IoError(cause) => cause.kind() == ErrorKind::InvalidData,
        PgWireClientError::RemoteError(error) => error.code == "28000",
        _ => false,
    }
}

/// What the server said. A code that we have no name for counts as a failure of the connection if its class says so.
fn refusal(ErrorInfo { code, message, detail, hint, .. }: ErrorInfo) -> Error {
    let is_passing = code.starts_with("08") || code.starts_with("57");
    let known = if is_passing { Some(SqlState::CONNECTION_FAILURE) } else { SqlState::from_code(&code) };
    let detail = detail.map(|detail| format!(" ({})", detail.trim_end_matches('.'))).unwrap_or_default();
    let error = Error::new(known.unwrap_or(SqlState::FDW_ERROR), format!("PostgreSQL says: {message}{detail}"));
    hint.into_iter().fold(error, Error::with_hint)
}

fn unreachable(PostgresServer { host, port, .. }: &PostgresServer, cause: impl Display) -> Error {
    Error::new(SqlState::CONNECTION_FAILURE, format!("could not connect to {host} port {port}: {cause}"))
}

fn lost(PostgresServer { host, port, .. }: &PostgresServer, cause: impl Display) -> Error {
    Error::new(SqlState::CONNECTION_FAILURE, format!("the connection to {host} port {port} was lost: {cause}"))
}

/// The library's own start-up, but for the first message, in which that cannot ask for replication.
struct Greeting(Purpose, DefaultStartupHandler);

#[async_trait::async_trait]
impl StartupHandler for Greeting {
    async fn startup<C>(&mut self, client: &mut C) -> PgWireClientResult<()>
    where
        C: ClientInfo + Sink<Frontend> + Unpin + Send,
        PgWireClientError: From<C::Error>,
    {
        let (config, mut startup) = (client.config(), Startup::new());
        (startup.protocol_number_major, startup.protocol_number_minor) = config.get_protocol_version().version_number();
        let parameters = [
            ("user", config.get_user()),
            ("database", config.get_dbname()),
            ("application_name", Some("tidewatch")),
            ("replication", (self.0 == Purpose::Replication).then_some("database")),
        ];
        startup
            .parameters
            .extend(parameters.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))));
        Ok(client.send(Frontend::Startup(startup)).await?)
    }

    async fn on_authentication<C>(&mut self, client: &mut C, message: Authentication) -> PgWireClientResult<()>
    where
        C: ClientInfo + Stream<Item = PgWireResult<Backend>> + Sink<Frontend> + Unpin + Send,
        PgWireClientError: From<C::Error>,
    {
        self.1.on_authentication(client, message).await
    }

    async fn on_backend_key<C>(&mut self, client: &mut C, message: BackendKeyData) -> PgWireClientResult<()>
    where
        C: ClientInfo + Sink<Frontend> + Unpin + Send,
        PgWireClientError: From<C::Error>,
    {
        self.1.on_backend_key(client, message).await
    }

    async fn on_ready_for_query<C>(
        &mut self,
        client: &mut C,
        message: ReadyForQuery,
    ) -> PgWireClientResult<ServerInformation>
    where
        C: ClientInfo + Sink<Frontend> + Unpin + Send,
        PgWireClientError: From<C::Error>,
    {
        self.1.on_ready_for_query(client, message).await
    }
}
