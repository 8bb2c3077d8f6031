//! Running a statement's work: off the async runtime if it is long, shielded from panics, and open to cancelling.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use tidewatch_types::{Error, Result, SqlState};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Notify;

/// Lets the runtime move this thread's other tasks elsewhere while `work` runs, if it has anywhere to move them.
pub(crate) fn offload<T>(work: impl FnOnce() -> T) -> T {
    if can_offload() { tokio::task::block_in_place(work) } else { work() }
}

pub(crate) fn can_offload() -> bool {
    Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread)
}

/// Turns a panic into an error. Statements change only their own copy of the database, so none leaves damage behind.
pub(crate) fn guard<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        // That is how a budget stops work.
        panic.downcast_ref::<Error>().cloned().map_or(Ok(()), Err)?;
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::new(SqlState::INTERNAL_ERROR, format!("internal error: {}", cause.unwrap_or("panic"))))
    })
}

/// Guards `work`, and offloads it unless it is so brief that moving tasks would cost more.
pub(crate) fn perform<T>(is_brief: bool, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if is_brief { guard(work) } else { offload(|| guard(work)) }
}

/// What a client is told when the server stops.
pub fn terminated() -> Error {
    Error::new(SqlState::ADMIN_SHUTDOWN, "terminating connection due to administrator command")
}

/// Cancels what a [`Session`](crate::Session) is doing, from any thread.
#[derive(Clone, Debug, Default)]
pub struct Canceller(Arc<Request>);

#[derive(Debug, Default)]
struct Request {
    pending: AtomicBool,
    is_terminated: AtomicBool,
    is_displaced: AtomicBool,
    made: Notify,
    /// In microseconds from [`EPOCH`], or zero for none.
    deadline: AtomicU64,
    client: OnceLock<Client>,
    /// Likewise, when the client is next looked for, or zero if the statement has yet to take long.
    next_look: AtomicU64,
}

/// Says whether the client has gone.
struct Client(Box<dyn Fn() -> bool + Send + Sync>);

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Client")
    }
}

/// A statement that computes looks for its client after this long, and as often from then on.
const LOOK_FOR_CLIENT: Duration = Duration::from_secs(1);

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

impl Canceller {
    /// Ends the statement that is running or waiting with `57014`. If there is none, nothing happens.
    pub fn cancel(&self) {
        self.0.pending.store(true, Ordering::SeqCst);
        self.0.made.notify_waiters();
    }

    /// Ends that statement and every later one with `57P01`. A commit that is on its way to the disk goes on.
    pub fn terminate(&self) {
        self.0.is_terminated.store(true, Ordering::SeqCst);
        self.0.made.notify_waiters();
    }

    /// Has a statement that computes for long ask `is_gone` now and then, and end once that says yes. A caller whose task
    /// runs the statement has no other way to notice.
    pub fn watch_client(&self, is_gone: impl Fn() -> bool + Send + Sync + 'static) {
        self.0.client.get_or_init(|| Client(Box::new(is_gone)));
    }

    pub(crate) fn reset(&self) {
        self.0.next_look.store(0, Ordering::Relaxed);
        self.0.pending.store(false, Ordering::Relaxed);
        self.allow(None);
    }

    /// Fails the work that holds the committer's lock. The client never sees that, for the work is begun again.
    pub(crate) fn displace(&self) {
        self.0.is_displaced.store(true, Ordering::Relaxed);
    }

    pub(crate) fn take_displacement(&self) -> bool {
        self.0.is_displaced.swap(false, Ordering::Relaxed)
    }

    /// Sets how long the statement that starts now may take.
    pub(crate) fn allow(&self, time: Option<Duration>) {
        let deadline = time.map_or(0, |time| (EPOCH.elapsed() + time).as_micros() as u64);
        self.0.deadline.store(deadline, Ordering::Relaxed);
    }

    fn time_left(&self) -> Option<Duration> {
        let deadline = self.0.deadline.load(Ordering::Relaxed);
        (deadline != 0).then(|| Duration::from_micros(deadline).saturating_sub(EPOCH.elapsed()))
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.0.is_terminated.load(Ordering::SeqCst) {
            return Err(terminated());
        }
        if self.0.pending.load(Ordering::SeqCst) || self.0.is_displaced.load(Ordering::Relaxed) {
            return Err(Error::new(SqlState::QUERY_CANCELED, "canceling statement due to user request"));
        }
        if self.time_left() == Some(Duration::ZERO) {
            return Err(Error::new(SqlState::QUERY_CANCELED, "canceling statement due to statement timeout")
                .with_hint("Raise statement_timeout. Only a superuser can pass the server's --statement-timeout."));
        }
        Ok(())
    }

    /// Like [`check`](Self::check), for work that is long enough to look for its client.
    pub(crate) fn check_thoroughly(&self) -> Result<()> {
        let Some(Client(is_gone)) = self.0.client.get() else { return self.check() };
        let (now, due) = (EPOCH.elapsed(), Duration::from_micros(self.0.next_look.load(Ordering::Relaxed)));
        if now >= due {
            self.0.next_look.store((now + LOOK_FOR_CLIENT).as_micros() as u64, Ordering::Relaxed);
            if !due.is_zero() && is_gone() {
                self.cancel();
            }
        }
        self.check()
    }

    /// Like [`unless_cancelled`](Self::unless_cancelled), for a wait on work that is done for this client alone.
    pub(crate) async fn unless_abandoned<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = pin!(self.unless_cancelled(work));
        loop {
            self.check_thoroughly()?;
            if let Ok(outcome) = tokio::time::timeout(LOOK_FOR_CLIENT, &mut work).await {
                return outcome;
            }
        }
    }

    /// Waits for `work`, or drops it when cancelled.
    pub(crate) async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.check()?;
        let mut work = pin!(work);
        loop {
            let cancelled = async {
                let made = self.0.made.notified();
                self.check()?;
                match self.time_left() {
                    // Boxed, for a timer would make every statement's future larger.
                    Some(left) => drop(Box::pin(tokio::time::timeout(left, made)).await),
                    None => made.await,
                }
                self.check()
            };
            tokio::select! {
                biased;
                result = &mut work => return result,
                checked = cancelled => checked?,
            }
        }
    }
}
