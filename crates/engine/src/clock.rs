//! The time, as statements and live queries see it.
//!
//! A statement reads it when its transaction begins. A live query reads it from a system table, so the passing of time
//! is a commit like any other: a *tick*. Ticks are made only while some live query reads that table.

use std::sync::atomic::{AtomicI64, Ordering};

use tidewatch_plan::CLOCK;
use tidewatch_types::{Error, Result, Row, SqlState, Value, time};

use crate::committer::Committer;
use crate::streams::Sweep;

/// Follows the system's clock, or if it is stopped stands at a time of its own.
pub(crate) struct Clock {
    stopped: Option<AtomicI64>,
}

impl Clock {
    pub fn new(stopped_at: Option<i64>) -> Self {
        Self { stopped: stopped_at.map(AtomicI64::new) }
    }

    pub fn now(&self) -> i64 {
        self.stopped.as_ref().map_or_else(time::now, |stopped| stopped.load(Ordering::SeqCst))
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.is_some()
    }
}

/// The one row of [`CLOCK`].
pub(crate) fn clock_row(now: i64) -> Row {
    [Value::Int(now), Value::Int(0)].into_iter().collect()
}

impl Committer {
    /// Commits the time, if it has moved.
    pub async fn tick(&self) -> Result<()> {
        // Read under the lock, so that ticks are in order.
        self.replace_rows(CLOCK, |_| vec![clock_row(self.clock.now())]).await
    }

    /// `ADVANCE CLOCK`.
    pub async fn advance_clock(&self, to: i64) -> Result<()> {
        let Some(stopped) = &self.clock.stopped else {
            let error = Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, "the clock is running");
            return Err(error.with_hint("Start the server with --clock to stop it."));
        };
        if to == i64::MAX || stopped.fetch_max(to, Ordering::SeqCst) > to {
            return Err(Error::new(
                SqlState::INVALID_PARAMETER_VALUE,
                "the clock can only go forward, to a finite time",
            ));
        }
        self.tick().await?;
        self.move_watermarks(Sweep::All).await?;
        self.flush_outbox().await
    }
}
