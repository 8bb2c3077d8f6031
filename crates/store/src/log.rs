//! The one thread that writes: it takes all the commits that are waiting, syncs once, and hands them back.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex};
use tidewatch_types::{Error, Result, SqlState};

use crate::{Disk, Writes};

/// A commit on its way to the disk.
pub trait Logged: Send + 'static {
    /// Above those before it. With none it has nothing to write, and only keeps its place in the order.
    fn number(&self) -> Option<u64>;

    fn write(&self, writes: &mut Writes<'_>);
}

/// After one failed sync nothing more is written, for what the disk then holds is unknown.
pub struct Log<T> {
    queue: Arc<Queue<T>>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

struct Queue<T> {
    waiting: Mutex<Waiting<T>>,
    filled: Condvar,
}

struct Waiting<T> {
    commits: Vec<T>,
    closed: bool,
}

impl<T: Logged> Log<T> {
    /// `synced` is called on the log's thread with each group of commits, in order, and whether it is on the disk.
    pub fn start(disk: Disk, synced: impl FnMut(Vec<T>, Result<()>) + Send + 'static) -> Result<Self> {
        let waiting = Mutex::new(Waiting { commits: Vec::new(), closed: false });
        let queue = Arc::new(Queue { waiting, filled: Condvar::new() });
        let taken = queue.clone();
        let thread = thread::Builder::new().name("tidewatch-log".into()).spawn(move || run(disk, &taken, synced));
        let thread = thread.map_err(|cause| {
            Error::new(SqlState::INSUFFICIENT_RESOURCES, format!("could not start the log's thread: {cause}"))
        })?;
        Ok(Self { queue, thread: Mutex::new(Some(thread)) })
    }

    /// After [`close`](Self::close), the commit is dropped.
    pub fn append(&self, commit: T) {
        let mut waiting = self.queue.waiting.lock();
        if !waiting.closed {
            waiting.commits.push(commit);
        }
        drop(waiting);
        self.queue.filled.notify_one();
    }
}

impl<T> Log<T> {
    /// Returns once all that was appended has been handed back, and the data directory is unlocked.
    pub fn close(&self) {
        self.queue.waiting.lock().closed = true;
        self.queue.filled.notify_one();
        // The last owner may be let go of by `synced`, and a thread cannot wait for itself.
        if let Some(thread) = self.thread.lock().take().filter(|thread| thread.thread().id() != thread::current().id())
        {
            thread.join().ok();
        }
    }
}

impl<T> Drop for Log<T> {
    fn drop(&mut self) {
        self.close();
    }
}

impl<T> Queue<T> {
    /// Waits for commits. There are none once the log is closed and drained.
    fn take(&self) -> Option<Vec<T>> {
        let mut waiting = self.waiting.lock();
        self.filled.wait_while(&mut waiting, |waiting| waiting.commits.is_empty() && !waiting.closed);
        Some(std::mem::take(&mut waiting.commits)).filter(|commits| !commits.is_empty())
    }
}

fn run<T: Logged>(mut disk: Disk, queue: &Queue<T>, mut synced: impl FnMut(Vec<T>, Result<()>)) {
    let mut health = Ok(());
    while let Some(commits) = queue.take() {
        health = health.and_then(|()| {
            catch_unwind(AssertUnwindSafe(|| write(&mut disk, &commits)))
                .unwrap_or_else(|_| Err(Error::new(SqlState::INTERNAL_ERROR, "the log's thread panicked")))
                .map_err(with_remedy)
                .inspect_err(|cause| {
                    tracing::error!(code = cause.code.as_str(), cause = cause.message, "writes have stopped")
                })
        });
        synced(commits, health.clone());
    }
}

fn with_remedy(cause: Error) -> Error {
    match cause.code {
        SqlState::DISK_FULL => cause.with_hint("Writes have stopped. Free some space, then restart the server."),
        SqlState::IO_ERROR => cause.with_hint("Writes have stopped. Check the disk, then restart the server."),
        _ => cause,
    }
}

fn write<T: Logged>(disk: &mut Disk, commits: &[T]) -> Result<()> {
    let Some(last) = commits.iter().rev().find_map(T::number) else { return Ok(()) };
    let mut writes = disk.writes();
    commits.iter().for_each(|commit| commit.write(&mut writes));
    writes.sync(last)
}
