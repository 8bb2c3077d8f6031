//! Work that spare cores do ahead of the thread that wants its results in order.
//!
//! That thread does whatever no helper has begun, so it never waits behind another's work, and one core is enough.

use std::collections::VecDeque;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;

use parking_lot::Mutex;
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use tidewatch_types::{Result, budget};

/// One thread could not keep more than this fed.
const MOST_HELPERS: usize = 7;
/// Expressions are evaluated by recursion.
const STACK_BYTES: usize = 16 << 20;

static HELPERS: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let spare = NonZero::new(thread::available_parallelism().ok()?.get() - 1)?;
    let pool = ThreadPoolBuilder::new().num_threads(spare.get().min(MOST_HELPERS));
    pool.thread_name(|_| "helper".into()).stack_size(STACK_BYTES).build().ok()
});

/// Pieces of work, in order. Dropping it drops those that have not begun.
pub struct Ahead<T> {
    tasks: VecDeque<Arc<Task<T>>>,
    is_joined: bool,
}

struct Task<T> {
    /// Locked while the work is done.
    state: Mutex<State<T>>,
    is_done: AtomicBool,
}

struct State<T> {
    work: Option<Box<dyn FnOnce() -> Result<T> + Send>>,
    outcome: Option<thread::Result<Result<T>>>,
}

impl<T> Default for Ahead<T> {
    fn default() -> Self {
        Self { tasks: VecDeque::new(), is_joined: false }
    }
}

impl<T> Drop for Ahead<T> {
    fn drop(&mut self) {
        // From the last, so that a helper which comes free finds nothing to begin.
        self.tasks.iter().rev().filter(|_| self.is_joined).for_each(|task| task.state.lock().work = None);
    }
}

impl<T: Send + 'static> Ahead<T> {
    /// Dropping this one also waits for the pieces that have begun, so that none outlasts its turn of a shared budget.
    pub fn joined() -> Self {
        Self { tasks: VecDeque::new(), is_joined: true }
    }

    /// What `work` makes of each item, in order. If that `is_shared`, spare cores take some of them.
    pub fn map<I: Send + 'static>(
        items: impl Iterator<Item = I>,
        is_shared: bool,
        work: impl Fn(I) -> T + Clone + Send + 'static,
    ) -> impl Iterator<Item = T> {
        let (mut ahead, mut items) = (Self::joined(), items.fuse());
        std::iter::from_fn(move || {
            while is_shared
                && !ahead.is_full()
                && let Some((item, work)) = items.next().map(|item| (item, work.clone()))
            {
                ahead.push(move || Ok(work(item)));
            }
            ahead.pop_or_stop().or_else(|| items.next().map(&work))
        })
    }

    /// Whether it has enough to keep every helper busy while the caller does a piece itself.
    pub fn is_full(&self) -> bool {
        self.tasks.len() >= HELPERS.as_ref().map_or(1, |helpers| 2 * helpers.current_num_threads() + 3)
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub fn is_next_done(&self) -> bool {
        self.tasks.front().is_some_and(|task| task.is_done.load(Ordering::Relaxed))
    }

    /// The work runs within the [budget] that is current now.
    pub fn push(&mut self, work: impl FnOnce() -> Result<T> + Send + 'static) {
        let current = budget::current();
        let work = move || match current {
            Some(current) => budget::within(current, work),
            None => work(),
        };
        let state = Mutex::new(State { work: Some(Box::new(work)), outcome: None });
        let task = Arc::new(Task { state, is_done: AtomicBool::new(false) });
        if let Some(helpers) = &*HELPERS {
            let task = Arc::downgrade(&task);
            helpers.spawn_fifo(move || task.upgrade().iter().for_each(|task| task.try_run()));
        }
        self.tasks.push_back(task);
    }

    /// The result of the oldest piece. If that panicked, so does this.
    pub fn pop(&mut self) -> Result<Option<T>> {
        let Some(oldest) = self.tasks.pop_front() else { return Ok(None) };
        oldest.try_run();
        self.tasks.iter().take_while(|_| !oldest.is_done.load(Ordering::Relaxed)).for_each(|later| later.try_run());
        let outcome = oldest.state.lock().outcome.take().expect("whoever had the lock has done the work");
        outcome.unwrap_or_else(|panic| resume_unwind(panic)).map(Some)
    }

    /// Likewise, for work that fails only if its budget stops it. That then stops the caller's.
    pub fn pop_or_stop(&mut self) -> Option<T> {
        self.pop().unwrap_or_else(|error| resume_unwind(Box::new(error)))
    }
}

impl<T> Task<T> {
    /// Does the work, unless another thread has begun it.
    fn try_run(&self) {
        if let Some(mut state) = self.state.try_lock()
            && let Some(work) = state.work.take()
        {
            state.outcome = Some(catch_unwind(AssertUnwindSafe(work)));
            self.is_done.store(true, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use tidewatch_types::{Error, SqlState};

    use super::*;

    #[test]
    fn results_errors_and_panics_come_in_the_order_of_their_work() {
        let (mut random, mut ahead) = (fastrand::Rng::with_seed(1), Ahead::default());
        for piece in 0..300 {
            let effort = random.u64(..100_000);
            ahead.push(move || match ((0..effort).map(std::hint::black_box).max(), piece % 100) {
                (_, 98) => Err(Error::new(SqlState::DIVISION_BY_ZERO, "")),
                (_, 99) => resume_unwind(Box::new(piece)),
                _ => Ok(piece),
            });
        }
        for piece in 0..300 {
            match (catch_unwind(AssertUnwindSafe(|| ahead.pop())), piece % 100) {
                (Ok(Err(error)), 98) => assert_eq!(error.code, SqlState::DIVISION_BY_ZERO),
                (Err(panic), 99) => assert_eq!(panic.downcast_ref(), Some(&piece)),
                (Ok(Ok(result)), ..98) => assert_eq!(result, Some(piece)),
                _ => panic!("piece {piece} has another's outcome"),
            }
        }
        assert_eq!(ahead.pop(), Ok(None));
    }

    #[test]
    fn no_joined_work_goes_on_once_it_is_dropped() {
        for wanted in 0..50 {
            let token = Arc::new(());
            let held = std::iter::repeat_with(|| token.clone());
            let work = |token| (0..100_000).map(std::hint::black_box).max().map(|_| drop(token));
            assert_eq!(Ahead::map(held, true, work).take(wanted).count(), wanted);
            assert_eq!(Arc::strong_count(&token), 1);
        }
    }
}
