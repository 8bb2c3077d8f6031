//! What a standing query may hold, and may make and take in one step, which everyone else waits for.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tidewatch_types::budget::{self, Budget, size_text};
use tidewatch_types::{Error, Result, SqlState};

use crate::{Tables, TemplateId};

/// A template that has taken this long in a step asks whether it is still wanted, and as often from then on.
const PATIENCE: Duration = Duration::from_millis(5);
/// What follows a commit has the time limit once more for each so many of its rows.
const ROWS_IN_TIME: usize = 100_000;
/// In place of a template's id, for work that is done for all of them at once.
const ALL: u32 = u32::MAX;
const NAMING: &str = "templates:";

/// Each holds for one template on one worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// The bytes of its operators' state.
    pub state: usize,
    /// The bytes of the rows that are on their way between its operators.
    pub rows: usize,
    /// With fewer such bytes than this, it goes on though the server is out of memory.
    pub little: usize,
    pub time: Duration,
}

impl Limits {
    pub const NONE: Self = Self { state: usize::MAX, rows: usize::MAX, little: usize::MAX, time: Duration::MAX };

    /// Holds one step of a pipeline that no worker runs to the limits on rows and time.
    pub fn enforce<T>(self, tables: &Arc<dyn Tables>, step: impl FnOnce() -> Result<T>) -> Result<T> {
        budget::within(Arc::new(Meter::new(self, tables.clone())), step)
    }

    /// With more time for a commit of very many rows, which is slow without being a runaway.
    pub fn for_rows(self, rows: usize) -> Self {
        Self { time: self.time.saturating_mul(1 + (rows / ROWS_IN_TIME) as u32), ..self }
    }

    pub fn check_state(&self, bytes: usize) -> Result<()> {
        if bytes <= self.state { Ok(()) } else { Err(out_of_memory("holds", "keep", self.state)) }
    }
}

fn out_of_memory(fault: &str, verb: &str, limit: usize) -> Error {
    Error::new(SqlState::OUT_OF_MEMORY, format!("out of memory: the continuous query {fault} too much"))
        .with_detail(format!("It may {verb} {}, for all of its subscribers together.", size_text(limit)))
        .with_hint("Look for a join that lacks a condition, or start the server with a larger --max-template-memory.")
}

/// Has an error from a step's [`Tables::check_cancelled`] stop only these templates.
pub fn only_for(templates: &[TemplateId], error: Error) -> Error {
    error.with_context(templates.iter().fold(NAMING.to_owned(), |named, id| format!("{named} {}", id.0)))
}

/// A worker's budget for one step. It counts for one template at a time.
pub(crate) struct Meter {
    limits: Limits,
    tables: Arc<dyn Tables>,
    began: Instant,
    template: AtomicU32,
    bytes: AtomicUsize,
    /// In nanoseconds from `began`: when the template would have started had it run alone, and when it last asked.
    started: AtomicU64,
    asked: AtomicU64,
}

impl Meter {
    pub fn new(limits: Limits, tables: Arc<dyn Tables>) -> Self {
        let (template, bytes, started, asked) = Default::default();
        Self { limits, tables, began: Instant::now(), template, bytes, started, asked }
    }

    /// How long the step has taken.
    pub fn now(&self) -> Duration {
        self.began.elapsed()
    }

    /// From `now` on, counts for a template that has this many bytes on their way, and has `spent` this much of the step.
    pub fn turn_to(&self, template: TemplateId, bytes: usize, spent: Duration, now: Duration) {
        self.template.store(template.0, Relaxed);
        self.bytes.store(bytes, Relaxed);
        self.started.store(now.saturating_sub(spent).as_nanos() as u64, Relaxed);
    }

    /// From now on, holds each operator's output to the limit on its own.
    pub fn turn_to_all(&self) {
        self.template.store(ALL, Relaxed);
    }

    /// Whether the template may go on.
    pub fn check(&self, bytes: usize, now: Duration) -> Result<()> {
        if bytes > self.limits.rows {
            return Err(out_of_memory("makes", "make at one time", self.limits.rows));
        }
        let since = |then: &AtomicU64| now.saturating_sub(Duration::from_nanos(then.load(Relaxed)));
        let (template, spent) = (self.template.load(Relaxed), since(&self.started));
        if spent > self.limits.time && template != ALL {
            return Err(Error::new(SqlState::QUERY_CANCELED, "canceling a continuous query that takes too long")
                .with_detail(format!("It may take {:?} to follow a commit, for others wait.", self.limits.time))
                .with_hint("Check that its recursion ends, or start the server with a larger --max-step-time."));
        }
        if spent < PATIENCE || since(&self.asked) < PATIENCE {
            return Ok(());
        }
        self.asked.store(now.as_nanos() as u64, Relaxed);
        let Err(error) = self.tables.check_cancelled() else { return Ok(()) };
        let applies = match error.context.as_deref().and_then(|context| context.strip_prefix(NAMING)) {
            Some(named) => named.split(' ').any(|id| id.parse() == Ok(template)),
            None => error.code != SqlState::OUT_OF_MEMORY || bytes >= self.limits.little,
        };
        if applies { Err(error) } else { Ok(()) }
    }
}

impl Budget for Meter {
    fn resize(&self, from: usize, to: usize) -> Result<()> {
        let is_for_all = self.template.load(Relaxed) == ALL;
        let resized = |bytes: usize| if is_for_all { to } else { bytes.saturating_sub(from) + to };
        let bytes = resized(self.bytes.update(Relaxed, Relaxed, resized));
        if to < from { Ok(()) } else { self.check(bytes, self.now()) }
    }

    fn room(&self) -> usize {
        self.limits.rows.saturating_sub(self.bytes.load(Relaxed))
    }
}

/// The size of some state that takes a walk to measure. It is measured again after the input that, at the rate at which it
/// last grew, would add a quarter to it. So measuring costs a constant for each row, and less while the state is steady.
#[derive(Default)]
pub(crate) struct Gauge {
    pub bytes: usize,
    /// The bytes of input since it was measured, and after how many it will be again.
    input: usize,
    due: usize,
}

impl Gauge {
    const LEAST_INPUT: usize = 16 << 10;

    /// Notes that the state has taken this many bytes of input, and gives its size.
    #[inline]
    pub fn follow(&mut self, input: usize, measure: impl FnOnce() -> usize) -> usize {
        self.input += input;
        if self.input > self.due.max(Self::LEAST_INPUT) {
            let bytes = measure();
            let rate = bytes.saturating_sub(self.bytes) as f64 / self.input as f64;
            // A hash table grows in leaps, so one reading without growth is not yet trusted far.
            let due = ((bytes as f64 / 4.0 / rate) as usize).min(2 * self.input).clamp(bytes / 32, 4 * bytes);
            *self = Self { bytes, input: 0, due };
        }
        self.bytes
    }
}
