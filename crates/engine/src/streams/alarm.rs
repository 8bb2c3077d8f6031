//! Moves the watermarks that follow the clock. That takes a commit, which is made only when something is due: a result,
//! a row's leaving a window, a row's expiry, or a scheduled rule.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tidewatch_sql::catalog::Watermark;
use tidewatch_store::Stream;
use tidewatch_types::time::SECOND;
use tidewatch_types::{Error, Result, TableId};

use super::followers::Failure;
use super::round::Timing;
use super::{Alarm, Due, State};
use crate::committer::Committer;
use crate::root::Root;
use crate::schedules::Firing;

/// The least time between two looks at what is due.
const REST: Duration = Duration::from_millis(10);
/// How long a row may outstay its retention while nothing is written.
const EXPIRY_PERIOD: i64 = SECOND / 4;
/// How often the clock ticks while the changes of a view depend on it.
const TICK: i64 = SECOND / 10;
/// While any stream is written to, those that follow the clock are moved on this often, so that joins to them let go.
const SWEEP: i64 = 10 * SECOND;

/// Which watermarks to bring up to the clock, besides those that are due.
#[derive(Clone, Copy)]
pub(crate) enum Sweep<'a> {
    None,
    Of(&'a [TableId]),
    All,
}

/// The clock's part in a commit. No writer hears if that is refused, so it is made again without what is to blame.
#[derive(Default)]
pub(crate) struct Timely {
    pub(super) due: Due,
    /// Rules whose writes a follower could not take, each with the cause. Their batches wait.
    pub(super) failed_rules: Vec<(TableId, Error)>,
    /// Streams that feed a follower which has failed before any rule has run.
    stalling: Vec<TableId>,
}

impl Timely {
    /// Notes why the commit is refused, after `rule` has run.
    pub(super) fn blame(&mut self, Failure { error, streams }: Failure, rule: Option<TableId>) -> Error {
        match rule {
            Some(rule) => self.failed_rules.push((rule, error.clone())),
            None => self.stalling = streams,
        }
        error
    }
}

impl Committer {
    /// Starts the task, which ends with the committer.
    pub fn start_alarm(self: &Arc<Self>) {
        tokio::spawn(keep_time(Arc::downgrade(self), self.streams.alarm.clone()));
    }

    /// Returns once that has been published. Says whether anything was due, and when something next is.
    pub async fn move_watermarks(&self, sweep: Sweep<'_>) -> Result<(bool, Option<i64>)> {
        let mut timely = Timely::default();
        loop {
            let head = self.lock_patiently().await?;
            let (mut root, now, began) = (Root::clone(head.root()), head.now(), Instant::now());
            let next =
                self.streams.state.lock().touch_due(&mut root, sweep, &self.streams.alarm.wanted.lock().clone(), now);
            let next = next.into_iter().chain(self.schedules.next_due()).min();
            let Firing { changes, due } = self.schedules.fire(&mut root, now);
            let (touched, failed_rules) = (root.advances.clone(), timely.failed_rules.len());
            let has_moved = !touched.is_empty() || !changes.is_empty();
            timely.due = due;
            let receipt = if has_moved { head.commit_timely(root, changes, &mut timely) } else { head.release() };
            let Err(error) = receipt.synced().await else { return Ok((has_moved, next)) };

            timely.stalling.retain(|stream| touched.contains_key(stream));
            if timely.stalling.is_empty() && timely.failed_rules.len() == failed_rules {
                return Err(error);
            }
            let until = Instant::now() + rest_after_refusal(&error, began);
            timely.stalling.drain(..).for_each(|stream| self.streams.state.lock().activity.stall(stream, until));
        }
    }

    /// How long to wait before some work of the server's own that has failed is tried again, unless writes have stopped.
    pub fn rest_after(&self, error: &Error, began: Instant) -> Option<Duration> {
        self.health().is_ok().then(|| rest_after_refusal(error, began))
    }

    /// Whether the changes of a view are followed, and depend on the time.
    pub async fn follows_clock(&self) -> Result<bool> {
        self.lock_patiently().await.map(|_head| self.streams.state.lock().followers.read_clock())
    }
}

/// Long enough that a commit which keeps failing holds writers up for a twentieth of the time.
fn rest_after_refusal(error: &Error, began: Instant) -> Duration {
    tracing::warn!(code = error.code.as_str(), cause = error.for_log(), "a commit of the server's own was refused");
    Duration::from_secs(1).max(began.elapsed() * 19)
}

async fn keep_time(committer: Weak<Committer>, alarm: Arc<Alarm>) -> Option<()> {
    let (mut last_tick, mut tick_after) = (i64::MIN, Instant::now());
    loop {
        let wait = {
            let (committer, began) = (committer.upgrade()?, Instant::now());
            let (clock, is_ticking) = (&committer.clock, committer.follows_clock().await.ok()?);
            if is_ticking && clock.now() >= last_tick.saturating_add(TICK) {
                last_tick = clock.now();
                if began >= tick_after
                    && let Err(error) = committer.tick().await
                {
                    tick_after = Instant::now() + committer.rest_after(&error, began)?;
                }
            }
            match committer.move_watermarks(Sweep::None).await {
                Ok((_, due)) => {
                    let due = due.into_iter().chain(is_ticking.then_some(last_tick + TICK)).min();
                    // The system's clock may be set forward meanwhile.
                    let until = |due: i64| due.saturating_sub(clock.now()).clamp(0, 60 * SECOND) as u64;
                    Ok(due.filter(|_| !clock.is_stopped()).map(until).map(Duration::from_micros))
                }
                Err(error) => Err(committer.rest_after(&error, began)?),
            }
        };
        tokio::time::sleep(REST).await;
        match wait {
            Ok(Some(wait)) => _ = tokio::time::timeout(wait.saturating_sub(REST), alarm.changed.notified()).await,
            Ok(None) => alarm.changed.notified().await,
            Err(rest) => tokio::time::sleep(rest).await,
        }
    }
}

impl State {
    /// Has the commit of `root` move the watermarks that are due or swept. Gives when another is next due.
    fn touch_due(&mut self, root: &mut Root, sweep: Sweep<'_>, subscribed: &[(TableId, i64)], now: i64) -> Option<i64> {
        let mut later = Vec::new();
        for (stream, due) in self.due_times(root, subscribed, now) {
            match due <= now {
                true if self.activity.is_stalled(stream) => later.push(now + SECOND),
                true => self.activity.touch(root, stream, now),
                false => later.push(due),
            }
        }
        if let Sweep::Of(streams) = sweep {
            streams.iter().for_each(|&stream| self.activity.touch(root, stream, now));
        }
        if matches!(sweep, Sweep::All) || self.last_rows.saturating_sub(self.last_sweep) >= SWEEP {
            self.last_sweep = now;
            self.activity.touch_all(root, now);
        }
        later.into_iter().min()
    }

    /// Streams, each with a time at which the clock should move its watermark.
    fn due_times(&mut self, root: &Root, subscribed: &[(TableId, i64)], now: i64) -> Vec<(TableId, i64)> {
        let (mut wakes, mut times) = (BTreeMap::new(), Vec::new());
        subscribed.iter().for_each(|&(stream, watermark)| await_watermark(&mut wakes, root, stream, watermark));
        for (&id, stream) in &root.streams {
            let Some(timing) = Timing::of(root, id) else { continue };
            if let Some(watermark) = expiry(stream, timing, self.activity.watermark(id, timing, stream.latest(), now)) {
                await_watermark(&mut wakes, root, id, watermark);
            }
            // From then on rows are late by the clock, whether or not anything waits for them.
            if let Watermark::Rows { lateness, idle } = timing.watermark {
                let is_ahead = |from: &i64| from.saturating_sub(lateness) > stream.watermark();
                times.extend(self.activity.idle_from(id, idle).filter(is_ahead).map(|from| (id, from)));
            }
        }
        self.followers.add_wakes(root, &mut wakes);
        times.extend(wakes.into_iter().filter_map(|(id, watermark)| Some((id, self.time_of(root, id, watermark)?))));
        times
    }

    /// When the clock will take a stream's watermark this far, if it can.
    fn time_of(&self, root: &Root, id: TableId, watermark: i64) -> Option<i64> {
        match Timing::of(root, id)?.watermark {
            Watermark::Clock => Some(watermark),
            Watermark::Query => None,
            Watermark::Rows { lateness, idle } => {
                let time = watermark.checked_add(lateness)?;
                if root.streams.get(&id)?.latest() >= time {
                    Some(time)
                } else {
                    Some(time.max(self.activity.idle_from(id, idle)?))
                }
            }
        }
    }
}

/// The watermark at which to look for expired rows. `possible` is where the clock could put it now.
fn expiry(stream: &Stream, timing: Timing, possible: i64) -> Option<i64> {
    let first = stream.oldest()?.checked_add(timing.retention?)?.checked_add(1)?;
    let due = first.max(stream.watermark().saturating_add(EXPIRY_PERIOD));
    // The oldest time is only a bound while a block has both expired rows and others.
    let is_in_vain = due <= possible && stream.scan(&[], i64::MIN..=timing.horizon(possible) - 1, 0).next().is_none();
    Some(if is_in_vain { possible.saturating_add(EXPIRY_PERIOD) } else { due })
}

/// Keeps the first watermark that is awaited of each stream, among those that it has yet to reach.
pub(super) fn await_watermark(wakes: &mut BTreeMap<TableId, i64>, root: &Root, stream: TableId, watermark: i64) {
    if watermark > root.watermark(stream) {
        wakes.entry(stream).and_modify(|first| *first = watermark.min(*first)).or_insert(watermark);
    }
}
