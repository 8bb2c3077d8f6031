//! Lets a lone writer wait for the disk on its worker's own thread.
//!
//! To [`offload`] the wait costs a fifth of a quick commit, for the worker moves to another thread whose caches are cold. But
//! while a worker waits and the others sleep, none watches the sockets. So a thread wakes one of them if the wait is long.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::runtime::Handle;

use crate::work::offload;

/// A wait is noticed after once or twice this long.
const PATIENCE: Duration = Duration::from_millis(2);
/// After a wait longer than this, the next is offloaded.
const QUICK: Duration = Duration::from_millis(1);

static WAITS: Mutex<Waits> = Mutex::new(Waits { current: Vec::new(), are_new: false });
static BEGUN: Condvar = Condvar::new();
static IS_WATCHING: LazyLock<bool> =
    LazyLock::new(|| thread::Builder::new().name("lookout".into()).spawn(watch).is_ok());

struct Waits {
    current: Vec<(ThreadId, Instant, Handle)>,
    /// Whether any has begun since the last look. While they keep coming, none need wake the thread.
    are_new: bool,
}

#[derive(Default)]
pub(super) struct Lookout {
    was_slow: AtomicBool,
}

impl Lookout {
    /// Does `work`, which blocks. The runtime must be one that can offload.
    pub fn wait_for(&self, work: impl FnOnce()) {
        let (runtime, began) = (Handle::current(), Instant::now());
        if self.was_slow.load(Ordering::Relaxed) || !has_idle_workers(&runtime) || !*IS_WATCHING {
            offload(work);
        } else {
            let (this, mut waits) = (thread::current().id(), WAITS.lock());
            waits.current.push((this, began, runtime));
            waits.are_new = true;
            MutexGuard::unlocked(&mut waits, || {
                BEGUN.notify_one();
                work();
            });
            waits.current.retain(|(thread, ..)| *thread != this);
        }
        self.was_slow.store(began.elapsed() > QUICK, Ordering::Relaxed);
    }
}

/// Whether there are other workers, and all are asleep.
fn has_idle_workers(runtime: &Handle) -> bool {
    let metrics = runtime.metrics();
    let is_awake = |&worker: &usize| metrics.worker_park_unpark_count(worker).is_multiple_of(2);
    metrics.num_workers() > 1 && (0..metrics.num_workers()).filter(is_awake).count() <= 1
}

fn watch() {
    let mut waits = WAITS.lock();
    loop {
        BEGUN.wait_while(&mut waits, |waits| !waits.are_new && waits.current.is_empty());
        waits.are_new = false;
        MutexGuard::unlocked(&mut waits, || thread::sleep(PATIENCE));
        // The worker that wakes for this task then finds the sockets unwatched, and watches them.
        for (.., runtime) in waits.current.extract_if(.., |(_, began, _)| began.elapsed() >= PATIENCE) {
            runtime.spawn(async {});
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use tokio::time::sleep;

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn other_tasks_go_on_during_a_long_wait() {
        let (sender, receiver) = mpsc::channel();
        // Timers are watched with the sockets, and the worker that was watching them runs the task that they wake.
        tokio::spawn(async move {
            sleep(Duration::from_millis(100)).await;
            sender.send(())
        });
        let waiter = tokio::spawn(async move {
            sleep(Duration::from_millis(50)).await;
            Lookout::default().wait_for(|| receiver.recv_timeout(Duration::from_secs(20)).unwrap());
        });
        waiter.await.unwrap();
    }
}
