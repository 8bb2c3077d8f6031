//! Writes commits in groups: it takes all that are waiting, syncs once, and hands them back.
//!
//! A thread of its own does that. But a writer who has had the log to itself has no one to share a sync with, and is
//! offered a [`Turn`] to write for itself, which spares it waking that thread and being woken by it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tidewatch_types::{Error, Result, SqlState};

use crate::{Disk, Writes};

/// After this many commits in a row that met no other, writers take turns.
const LONE_COMMITS: usize = 4;
/// Every so many go to the thread all the same. One task that runs many writers would otherwise seem alone for ever.
const TRIAL_PERIOD: usize = 64;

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
    /// Held from taking a group until it is handed back, which keeps groups in order. None once the log is closed.
    pen: Mutex<Option<Pen<T>>>,
}

struct Waiting<T> {
    commits: Vec<T>,
    /// Whether a group has been taken, and not yet synced.
    is_writing: bool,
    /// How many commits in a row have found no other on its way.
    lone: usize,
    closed: bool,
}

struct Pen<T> {
    disk: Disk,
    health: Result<()>,
    synced: Box<dyn FnMut(Vec<T>, Result<()>) + Send>,
}

/// If it is dropped, the log's thread writes the commit.
pub struct Turn<'a, T>(&'a Queue<T>);

impl<T: Logged> Log<T> {
    /// `synced` is called with each group of commits, in order, and whether it is on the disk.
    pub fn start(disk: Disk, synced: impl FnMut(Vec<T>, Result<()>) + Send + 'static) -> Result<Self> {
        let waiting = Mutex::new(Waiting { commits: Vec::new(), is_writing: false, lone: 0, closed: false });
        let pen = Mutex::new(Some(Pen { disk, health: Ok(()), synced: Box::new(synced) }));
        let queue = Arc::new(Queue { waiting, filled: Condvar::new(), pen });
        let served = queue.clone();
        let thread = thread::Builder::new().name("tidewatch-log".into()).spawn(move || served.serve());
        let thread = thread.map_err(|cause| {
            Error::new(SqlState::INSUFFICIENT_RESOURCES, format!("could not start the log's thread: {cause}"))
        })?;
        Ok(Self { queue, thread: Mutex::new(Some(thread)) })
    }

    /// After [`close`](Self::close), the commit is dropped.
    pub fn append(&self, commit: T) -> Option<Turn<'_, T>> {
        let mut waiting = self.queue.waiting.lock();
        waiting.lone = if waiting.is_writing || !waiting.commits.is_empty() { 0 } else { waiting.lone + 1 };
        let is_alone = waiting.lone > LONE_COMMITS && !waiting.lone.is_multiple_of(TRIAL_PERIOD);
        if !waiting.closed {
            waiting.commits.push(commit);
        }
        drop(waiting);
        // To drop the turn is to wake the thread.
        Some(Turn(&self.queue)).filter(|_| is_alone)
    }
}

impl<T: Logged> Turn<'_, T> {
    /// Blocks until the commit has been handed back, unless another is writing.
    pub fn take(self) {
        self.0.pen.try_lock().into_iter().for_each(|pen| self.0.write_group(pen));
    }
}

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        if !self.0.waiting.lock().commits.is_empty() {
            self.0.filled.notify_one();
        }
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

impl<T: Logged> Queue<T> {
    /// Returns once the log is closed and drained.
    fn serve(&self) {
        loop {
            let mut waiting = self.waiting.lock();
            self.filled.wait_while(&mut waiting, |waiting| waiting.commits.is_empty() && !waiting.closed);
            let is_drained = waiting.commits.is_empty();
            drop(waiting);
            if is_drained {
                return drop(self.pen.lock().take());
            }
            self.write_group(self.pen.lock());
        }
    }

    fn write_group(&self, mut pen: MutexGuard<'_, Option<Pen<T>>>) {
        let mut waiting = self.waiting.lock();
        let Some(Pen { disk, health, synced }) = pen.as_mut().filter(|_| !waiting.commits.is_empty()) else { return };
        let commits = std::mem::take(&mut waiting.commits);
        waiting.is_writing = true;
        drop(waiting);
        if health.is_ok() {
            *health = catch_unwind(AssertUnwindSafe(|| write(disk, &commits)))
                .unwrap_or_else(|_| Err(Error::new(SqlState::INTERNAL_ERROR, "the log panicked")))
                .map_err(with_remedy)
                .inspect_err(|cause| {
                    tracing::error!(code = cause.code.as_str(), cause = cause.message, "writes have stopped")
                });
        }
        self.waiting.lock().is_writing = false;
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
