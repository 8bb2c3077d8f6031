//! `tidewatch serve`: opens the database, listens, and stops cleanly when asked.

mod access;
mod limits;
mod listen;
mod memory;

use std::io::{self, IsTerminal, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewatch_engine::{Database, Size};
use tidewatch_types::format::parse_text;
use tidewatch_types::{SqlState, Type, Zone};
use tokio::sync::watch;
use tokio::time::timeout;

pub use self::access::{Access, Keeping};
use self::limits::EngineLimits;
pub use self::limits::ListenerLimits;
pub use self::listen::Options as ListenOptions;
use self::listen::{Entrance, Listeners};
use self::memory::MemoryFlags;
use crate::failure::{Failure, Outcome};
use crate::home::{Addresses, DEFAULT_DATA, Home};
use crate::log;
use crate::script::Splitter;
use crate::server::Server;
use crate::sign_in::Gate;
use crate::signals::StopSignals;

/// How long a stopping server waits for its connections to end, and then for its sources, sinks and channels.
const GRACE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// Where the data is kept
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
    /// Keep nothing on disk
    #[arg(long, conflicts_with = "data")]
    memory: bool,
    /// How much is written to the journal between two checkpoints
    #[arg(long, value_name = "SIZE", default_value = "32MB", conflicts_with = "memory")]
    journal_size: Size,
    /// Threads that keep live queries current [default: half the cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    workers: Option<u16>,
    #[command(flatten)]
    cluster: crate::cluster::Options,
    /// SQL to apply, in one transaction, if the database is new
    #[arg(long, value_name = "FILE")]
    init: Option<PathBuf>,
    /// Stop the clock at this time, so that only ADVANCE CLOCK moves it
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    clock: Option<i64>,
    /// How far a subscriber may fall behind before it is ended
    #[arg(long, value_name = "SIZE", default_value = "64MB", help_heading = "Limits")]
    max_lag: Size,
    // The heading "Limits" stays in force after each of these three.
    #[command(flatten)]
    listen: ListenOptions,
    #[command(flatten)]
    limits: EngineLimits,
    #[command(flatten)]
    memory_limits: MemoryFlags,
    #[command(flatten)]
    pub log: log::Options,
}

pub async fn run(options: Options) -> Outcome {
    let (peers, entrance) = (options.cluster.peers()?, options.listen.bind()?);
    let data = (!options.memory).then_some(options.data);
    let workers = options.workers.map_or_else(default_workers, usize::from);
    let database = open(tidewatch_engine::Options {
        data: data.clone(),
        journal_bytes: options.journal_size.0 as u64,
        workers,
        peers,
        backlog_bytes: options.max_lag.0,
        clock: options.clock,
        limits: options.limits.into(),
        memory: options.memory_limits.into(),
    })
    .await?;
    let connectors = tidewatch_connect::start(&database)?;
    match &options.init {
        Some(path) if database.is_new() => {
            let script = std::fs::read_to_string(path).map_err(|cause| Failure::file("read", path, cause))?;
            apply(&database, &script, path).await?;
            tracing::info!(file = %path.display(), "applied the first script");
        }
        Some(path) => {
            tracing::info!(file = %path.display(), "not applying the first script, as the database is not new")
        }
        None => {}
    }
    let started = Started::new(database, connectors, entrance, data.map_or(Keeping::Memory, Keeping::Disk))?;
    started.run(None, |_| String::new()).await
}

fn default_workers() -> usize {
    (std::thread::available_parallelism().map_or(1, NonZero::get) / 2).max(1)
}

async fn open(options: tidewatch_engine::Options) -> Outcome<Database> {
    let data = options.data.clone().unwrap_or_default();
    if options.data.is_some() {
        Home(data.clone()).create()?;
    }
    let (version, process, began) = (env!("CARGO_PKG_VERSION"), std::process::id(), Instant::now());
    let folder = options.data.as_ref().map(|data| data.display().to_string());
    tracing::info!(version, process, data = folder, workers = options.workers, "starting");
    let database = Database::open(options).await.map_err(|error| match error.code {
        SqlState::OBJECT_IN_USE => Failure::new(format_args!("{} is locked by another server", data.display()))
            .with_hint("Stop that server, or choose another directory with --data."),
        _ => error.into(),
    })?;
    if !database.is_new() {
        tracing::info!(commit = database.last_commit(), ms = began.elapsed().as_millis() as u64, "recovered the data");
    }
    Ok(database)
}

/// All or nothing, so a database whose script failed is still new at the next start.
pub async fn apply(database: &Database, script: &str, path: &Path) -> Outcome {
    let mut session = database.session();
    session.execute("BEGIN", &[]).await?;
    for statement in Splitter::split(script) {
        let place = |failure: Failure| failure.within(&statement, Some(path));
        statement.check_stays_in_transaction().map_err(place)?;
        session.execute(&statement.text, &[]).await.map_err(|error| place(error.into()))?;
    }
    session.execute("COMMIT", &[]).await?;
    Ok(())
}

/// A server that has all it needs to take connections.
pub struct Started {
    server: Arc<Server>,
    listeners: Listeners,
    access: Access,
    signals: StopSignals,
    connectors: tidewatch_connect::Running,
    channels: tidewatch_notify::Running,
}

impl Started {
    pub fn new(
        database: Database,
        connectors: tidewatch_connect::Running,
        entrance: Entrance,
        keeping: Keeping,
    ) -> Outcome<Self> {
        let Entrance { listeners, addresses, allowed_origins, tls, jwts, limits } = entrance;
        let signals = StopSignals::new()?;
        let access = Access::new(keeping, addresses, tls.as_ref())?;
        let channels = tidewatch_notify::start(&database)?;
        for paused in database.paused() {
            tracing::warn!(kind = paused.kind, name = paused.name, until = paused.resumption, "paused");
        }
        let server = Arc::new(Server {
            gate: Gate::new(database.clone(), &access.password, &access.token_key, jwts),
            database,
            addresses,
            allowed_origins,
            tls,
            limits,
            metrics: Default::default(),
            backends: Default::default(),
            stopping: watch::Sender::new(false),
        });
        Ok(Self { server, listeners, access, signals, connectors, channels })
    }

    /// Serves until told to stop. The console's link opens `query`, and `advice` is printed last.
    pub async fn run(mut self, query: Option<&str>, advice: impl FnOnce(&Access) -> String) -> Outcome {
        let mut lines = self.access.banner();
        if io::stdout().is_terminal() {
            lines += &self.access.invitation(&self.server.gate.tokens.new_code(), query);
        }
        lines += &advice(&self.access);
        // A server is of use even if nobody reads its output.
        let _ = io::stdout().write_all(lines.as_bytes());
        let Addresses { sql, http } = self.server.addresses;
        tracing::info!(%sql, %http, tls = self.server.tls.is_some(), max_connections = self.listeners.door.most, "ready");
        let accepting = self.listeners.accept(&self.server);
        let signal = self.signals.wait().await;

        tracing::info!(signal, "stopping");
        drop(accepting);
        // In a task of its own, since closing the database blocks this one.
        tokio::spawn(exit_at_once(self.signals));
        if timeout(GRACE, self.server.end_connections()).await.is_err() {
            tracing::warn!(connections = self.server.stopping.receiver_count(), "not waiting for slow connections");
        }
        if timeout(GRACE, async { tokio::join!(self.connectors.stop(), self.channels.stop()) }).await.is_err() {
            tracing::warn!("not waiting for slow sources, sinks or channels");
        }
        self.server.database.close().await;
        tracing::info!(commit = self.server.database.last_commit(), "stopped");
        Ok(())
    }
}

async fn exit_at_once(mut signals: StopSignals) {
    signals.wait().await;
    log::last_words(&Failure::new("stopped without waiting; no acknowledged commit is lost"));
    std::process::exit(1);
}

fn parse_time(text: &str) -> Result<i64, &'static str> {
    let time = parse_text(Type::TimestampTz, text, &Zone::utc()).ok().and_then(|time| time.as_int());
    time.filter(|time| ![i64::MIN, i64::MAX].contains(time)).ok_or("expected a time such as 2026-03-07T00:00:00Z")
}
