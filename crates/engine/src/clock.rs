//! The time, as statements and live queries see it.
//!
//! A statement reads it when its transaction begins. A live query reads it from a system table, so the passing of time
//! is a commit like any other: a *tick*. Ticks are made only while some live query reads that table.

use std::sync::atomic::{AtomicI64, Ordering};

use tidewatch_plan::CLOCK;
use tidewatch_sql::catalog::Watermark;
use tidewatch_types::format::to_text;
use tidewatch_types::{Error, Result, Row, SqlState, TableId, Type, Value, Zone, time};

use crate::committer::Committer;
use crate::root::Root;
use crate::streams::Sweep;
use crate::system_tables::integer;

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

    /// For a database that has just been opened. Nothing fires twice, but timed work stands until the clock catches up.
    pub fn warn_if_behind(&self, root: &Root) {
        if let Some(reached) = time_reached(root).filter(|&reached| reached > self.now()) {
            let [clock, data] = [self.now(), reached].map(|at| to_text(Type::TimestampTz, &at.into(), &Zone::utc()));
            tracing::warn!(clock, data, "the clock is behind the data, so timed results and schedules wait");
        }
    }
}

/// The latest reading of the clock that is stored: by a tick, or as a watermark.
fn time_reached(root: &Root) -> Option<i64> {
    let follows_clock = |id: &&TableId| {
        root.catalog.get(**id).and_then(|it| it.as_stream()).is_some_and(|it| it.watermark == Watermark::Clock)
    };
    let watermarks = root.streams.keys().filter(follows_clock).map(|&id| root.watermark(id));
    watermarks.chain(root.tables[&CLOCK].rows().filter_map(|row| integer(row, 0))).max()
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
