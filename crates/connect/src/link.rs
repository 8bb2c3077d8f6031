//! What a source's thread has of the database, and what happens when its connector fails.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use tidewatch_engine::sources::{Delivery, Intake, Part, Rejection, Status, explain};
use tidewatch_types::{Error, Result, SqlState};
use tokio::runtime::Handle;
use tokio::sync::watch;

/// A connector that blocks calls [`commit`](Self::commit), [`report`](Self::report) and [`pause`](Self::pause). One that
/// is [hosted](Self::host) must not, and awaits [`deliver`](Self::deliver) and the intake's own methods.
pub(crate) struct Link {
    pub intake: Intake,
    runtime: Handle,
    leash: (mpsc::Receiver<()>, watch::Receiver<()>),
    /// The last one that was committed.
    error: Option<String>,
    /// What the next status's error was made from, if that is known.
    failure: Option<Error>,
}

/// The source stops when this is dropped. It has an end for a thread to wait on, and one for a future.
pub(crate) type Leash = (mpsc::Sender<()>, watch::Sender<()>);

impl Link {
    pub fn new(intake: Intake) -> (Self, Leash) {
        let (blocking, waking) = (mpsc::channel(), watch::channel(()));
        (
            Self { intake, runtime: Handle::current(), leash: (blocking.1, waking.1), error: None, failure: None },
            (blocking.0, waking.0),
        )
    }

    /// Calls `follow` until the source is stopped. A failure is shown as the source's error, until the connector commits
    /// another status. After a pause, it begins again from the position that is stored.
    pub fn work(mut self, follow: fn(&mut Self) -> Result<()>) {
        let panicked = |_| Err(Error::new(SqlState::INTERNAL_ERROR, "internal error: the source panicked"));
        let mut backoff = Backoff::default();
        while let Err(error) = catch_unwind(AssertUnwindSafe(|| follow(&mut self))).unwrap_or_else(panicked) {
            // If even this cannot be committed, the source is gone or the database is closed.
            let status = Status { error: Some(self.explain(error)), ..self.intake.status() };
            if self.pause(Duration::ZERO).and_then(|()| self.report(Vec::new(), status)).is_err()
                || self.set_behind(true).and_then(|()| self.pause(backoff.after_failure())).is_err()
            {
                return;
            }
        }
    }

    /// Runs an asynchronous connector on the source's own thread, where it may compute for as long as it likes. It is
    /// dropped, at any await, when the source is to stop.
    pub fn host(&mut self, follow: impl AsyncFnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (runtime, mut leash) = (self.runtime.clone(), self.leash.1.clone());
        runtime.block_on(async {
            tokio::select! {
                biased;
                _ = leash.changed() => Err(stopped()),
                outcome = follow(self) => outcome,
            }
        })
    }

    /// Gives the error of a status, and keeps it for the log.
    pub fn explain(&mut self, error: Error) -> String {
        explain(self.failure.insert(error))
    }

    /// Fails if the source is to stop.
    pub fn pause(&self, time: Duration) -> Result<()> {
        if self.leash.0.recv_timeout(time) == Err(RecvTimeoutError::Timeout) { Ok(()) } else { Err(stopped()) }
    }

    pub fn set_behind(&self, is_behind: bool) -> Result<()> {
        self.runtime.block_on(self.intake.set_behind(is_behind))
    }

    /// Returns once the delivery is on disk.
    pub async fn deliver(&mut self, delivery: Delivery, reject: impl Fn(usize, Error) -> Rejection) -> Result<()> {
        let error = delivery.status.error.clone();
        self.intake.commit(delivery, reject).await?;
        let failure = self.failure.take();
        if error != self.error {
            let (source, failure) = (self.intake.source().name(), failure.as_ref());
            let (code, cause) = (failure.map(|it| it.code.as_str()), failure.and_then(Error::for_log));
            match error {
                Some(_) => tracing::warn!(source, code, cause, "a source is failing"),
                None => tracing::info!(source, "a source has recovered"),
            }
        }
        self.error = error;
        Ok(())
    }

    /// Delivers no records.
    pub async fn deliver_status(&mut self, parts: Vec<Part>, status: Status) -> Result<()> {
        self.deliver(Delivery { parts, status, ..Delivery::default() }, |_, _| unreachable!("there is no record")).await
    }

    pub fn commit(&mut self, delivery: Delivery, reject: impl Fn(usize, Error) -> Rejection) -> Result<()> {
        self.runtime.clone().block_on(self.deliver(delivery, reject))
    }

    /// Commits with no records.
    pub fn report(&mut self, parts: Vec<Part>, status: Status) -> Result<()> {
        self.runtime.clone().block_on(self.deliver_status(parts, status))
    }
}

fn stopped() -> Error {
    Error::new(SqlState::ADMIN_SHUTDOWN, "the source was stopped")
}

/// The pauses between attempts, which double while failures follow closely on each other.
#[derive(Default)]
pub(crate) struct Backoff {
    /// The last pause, and when it began.
    last: Option<(Duration, Instant)>,
}

impl Backoff {
    const FIRST: Duration = Duration::from_millis(100);
    const LONGEST: Duration = Duration::from_secs(5);
    /// An attempt that lasted this long had worked.
    const STEADY: Duration = Duration::from_secs(30);

    pub fn after_failure(&mut self) -> Duration {
        let recent = self.last.filter(|(pause, began)| began.elapsed() < *pause + Self::STEADY);
        let pause = recent.map_or(Self::FIRST, |(pause, _)| Self::LONGEST.min(pause * 2));
        self.last = Some((pause, Instant::now()));
        pause
    }
}
