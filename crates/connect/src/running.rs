//! Keeps one thread at work for each source that is defined.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use tidewatch_engine::Database;
use tidewatch_engine::sources::{Connector, Delivery, Intake, Part, Rejection, Source, Sources, Status, explain};
use tidewatch_types::{Error, Result, SqlState};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::file;

/// Defaults and checks are evaluated by recursion.
const STACK_BYTES: usize = 16 << 20;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The sources of a database, at work. They stop soon after it is dropped, and keep the database open until then.
#[must_use = "sources stop when this is dropped"]
pub struct Running {
    stop: oneshot::Sender<()>,
    supervisor: JoinHandle<()>,
}

/// Runs the sources that are defined, now and later. It needs a tokio runtime, and fails with `55006` if the database's
/// sources are running already.
pub fn start(database: &Database) -> Result<Running> {
    let (stop, stopped) = oneshot::channel();
    Ok(Running { stop, supervisor: tokio::spawn(supervise(database.sources(beginning)?, stopped)) })
}

impl Running {
    /// Returns once no source will commit again.
    pub async fn stop(self) {
        drop(self.stop);
        self.supervisor.await.ok();
    }
}

fn beginning(connector: &Connector) -> Result<Vec<Part>> {
    match connector {
        Connector::File { path, from_end } => file::beginning(path, *from_end),
    }
}

fn follow(link: &mut Link) -> Result<()> {
    match link.intake.source().connector().clone() {
        Connector::File { path, from_end } => file::follow(link, &path, from_end),
    }
}

async fn supervise(mut sources: Sources, mut stopped: oneshot::Receiver<()>) {
    let mut workers: Vec<Worker> = Vec::new();
    while let Ok(mut defined) = sources.list().await {
        end(workers.extract_if(.., |worker| !defined.contains(&worker.source)).collect()).await;
        defined.retain(|source| workers.iter().all(|worker| worker.source != *source));
        workers.extend(defined.into_iter().filter_map(|source| Worker::start(sources.intake(source))));
        tokio::select! {
            () = sources.changed() => {}
            _ = &mut stopped => break,
        }
    }
    end(workers).await;
}

async fn end(workers: Vec<Worker>) {
    let endings: Vec<_> = workers.into_iter().map(|Worker { _leash, ended, .. }| ended).collect();
    for ended in endings {
        ended.await.ok();
    }
}

struct Worker {
    source: Source,
    /// The thread stops when this is dropped.
    _leash: mpsc::Sender<()>,
    ended: oneshot::Receiver<()>,
}

impl Worker {
    fn start(intake: Intake) -> Option<Self> {
        let ((_leash, leash), (ending, ended)) = (mpsc::channel(), oneshot::channel());
        let (source, link) = (intake.source().clone(), Link { intake, runtime: Handle::current(), leash, error: None });
        let thread = std::thread::Builder::new().name("source".into()).stack_size(STACK_BYTES).spawn(move || {
            link.work();
            drop(ending);
        });
        thread.inspect_err(|cause| tracing::error!("could not start source {}: {cause}", source.name())).ok()?;
        Some(Self { source, _leash, ended })
    }
}

/// What a source's thread has of the database.
pub(crate) struct Link {
    pub intake: Intake,
    runtime: Handle,
    leash: mpsc::Receiver<()>,
    /// The last one that was committed.
    error: Option<String>,
}

impl Link {
    /// After a failure, the source begins again from the position that is stored.
    fn work(mut self) {
        let panicked = |_| Err(Error::new(SqlState::INTERNAL_ERROR, "internal error: the source panicked"));
        while let Err(error) = catch_unwind(AssertUnwindSafe(|| follow(&mut self))).unwrap_or_else(panicked) {
            // If even this cannot be committed, the source is gone or the database is closed.
            let status = Status { error: Some(explain(&error)), ..Status::default() };
            if self.pause(Duration::ZERO).and_then(|()| self.report(Vec::new(), status)).is_err() {
                return;
            }
            self.set_behind(true).and_then(|()| self.pause(RETRY_PAUSE)).ok();
        }
    }

    /// Fails if the source is to stop.
    pub fn pause(&self, time: Duration) -> Result<()> {
        match self.leash.recv_timeout(time) {
            Err(RecvTimeoutError::Timeout) => Ok(()),
            _ => Err(Error::new(SqlState::ADMIN_SHUTDOWN, "the source was stopped")),
        }
    }

    pub fn set_behind(&self, is_behind: bool) -> Result<()> {
        self.runtime.block_on(self.intake.set_behind(is_behind))
    }

    pub fn commit(&mut self, delivery: Delivery, reject: impl Fn(usize, Error) -> Rejection) -> Result<()> {
        let error = delivery.status.error.clone();
        self.runtime.block_on(self.intake.commit(delivery, reject))?;
        if let Some(error) = error.as_ref().filter(|_| error != self.error) {
            tracing::warn!("source {}: {error}", self.intake.source().name());
        }
        self.error = error;
        Ok(())
    }

    /// Commits with no records.
    pub fn report(&mut self, parts: Vec<Part>, status: Status) -> Result<()> {
        self.commit(Delivery { parts, status, ..Delivery::default() }, |_, _| unreachable!("there is no record"))
    }
}
