//! Moves the watermarks that follow the clock. That takes a commit, which is made only when something is due: a result,
//! a row's leaving a window, a row's expiry, or a scheduled rule.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tidewatch_sql::catalog::Watermark;
use tidewatch_store::Stream;
use tidewatch_types::time::SECOND;
use tidewatch_types::{Result, TableId};

use super::round::Timing;
use super::{Alarm, State};
use crate::committer::Committer;
use crate::root::Root;
use crate::schedules::Firing;

/// The least time between two looks at what is due.
const REST: Duration = Duration::from_millis(10);
/// How long a row may outstay its retention while nothing is written.
const EXPIRY_PERIOD: i64 = SECOND / 4;
/// How often the clock ticks while the changes of a view depend on it.
const TICK: i64 = SECOND / 10;

/// Which watermarks to bring up to the clock, besides those that are due.
#[derive(Clone, Copy)]
pub(crate) enum Sweep<'a> {
    None,
    Of(&'a [TableId]),
    All,
}

impl Committer {
    /// Starts the task, which ends with the committer.
    pub fn start_alarm(self: &Arc<Self>) {
        tokio::spawn(keep_time(Arc::downgrade(self), self.streams.alarm.clone()));
    }

    /// Returns once that has been published. Says whether anything was due, and when something next is.
    pub async fn move_watermarks(&self, sweep: Sweep<'_>) -> Result<(bool, Option<i64>)> {
        let head = self.lock_patiently().await?;
        let (mut root, now) = (Root::clone(head.root()), head.now());
        let next = {
            let state = &mut *self.streams.state.lock();
            let mut next = self.schedules.next_due();
            for (stream, due) in state.due_times(&root, &self.streams.alarm.wanted.lock().clone(), now) {
                if due <= now {
                    state.activity.touch(&mut root, stream, now)
                } else {
                    next = Some(next.map_or(due, |next| next.min(due)))
                }
            }
            match sweep {
                Sweep::None => {}
                Sweep::Of(streams) => streams.iter().for_each(|&stream| state.activity.touch(&mut root, stream, now)),
                Sweep::All => state.activity.touch_all(&mut root, now),
            }
            next
        };
        let Firing { changes, due } = self.schedules.fire(&mut root, now);
        let has_moved = !root.advances.is_empty() || !changes.is_empty();
        if has_moved { head.commit_due(root, changes, due) } else { head.release() }
            .synced()
            .await
            .map(|()| (has_moved, next))
    }

    /// Whether the changes of a view are followed, and depend on the time.
    pub async fn follows_clock(&self) -> Result<bool> {
        self.lock_patiently().await.map(|_head| self.streams.state.lock().followers.read_clock())
    }
}

async fn keep_time(committer: Weak<Committer>, alarm: Arc<Alarm>) -> Option<()> {
    let mut last_tick = i64::MIN;
    loop {
        let wait = {
            let committer = committer.upgrade()?;
            let (clock, is_ticking) = (&committer.clock, committer.follows_clock().await.ok()?);
            if is_ticking && clock.now() >= last_tick.saturating_add(TICK) {
                last_tick = clock.now();
                committer.tick().await.ok()?;
            }
            let (_, due) = committer.move_watermarks(Sweep::None).await.ok()?;
            let due =
                due.into_iter().chain(is_ticking.then_some(last_tick + TICK)).min().filter(|_| !clock.is_stopped());
            // The system's clock may be set forward meanwhile.
            due.map(|due| Duration::from_micros(due.saturating_sub(clock.now()).clamp(0, 60 * SECOND) as u64))
        };
        tokio::time::sleep(REST).await;
        match wait {
            Some(wait) => _ = tokio::time::timeout(wait.saturating_sub(REST), alarm.changed.notified()).await,
            None => alarm.changed.notified().await,
        }
    }
}

impl State {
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
