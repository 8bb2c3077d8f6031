//! The thread that samples the process's memory, and makes room when that runs short.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use sysinfo::System;
use tidewatch_types::{Error, Result, SqlState};

use super::limits::this_process;
use crate::committer::Committer;

/// In bytes a second. Samples come as often as they must if memory grows this fast, within these bounds.
const FASTEST_GROWTH: f64 = 8e9;
const SHORTEST_NAP: Duration = Duration::from_millis(5);
const LONGEST_NAP: Duration = Duration::from_millis(250);
/// An allocator keeps what is freed for a second or so. Until then, ending one holder seems to have done nothing.
const GRACE: Duration = Duration::from_secs(2);

struct Watcher {
    system: Option<System>,
    next_sweep: Instant,
    next_victim: Instant,
}

/// It stops when the committer goes.
pub(crate) fn watch(committer: &Arc<Committer>) -> Result<()> {
    let committer = Arc::downgrade(committer);
    let started = thread::Builder::new().name("memory".into()).spawn(move || {
        let mut watcher =
            Watcher { system: System::new().ok(), next_sweep: Instant::now(), next_victim: Instant::now() };
        while let Some(nap) = Weak::upgrade(&committer).map(|committer| watcher.look(&committer)) {
            thread::sleep(nap);
        }
    });
    let failed = |cause| Error::new(SqlState::INSUFFICIENT_RESOURCES, format!("could not start a thread: {cause}"));
    started.map(drop).map_err(failed)
}

impl Watcher {
    /// Gives the time until it should look again.
    fn look(&mut self, committer: &Committer) -> Duration {
        let (memory, now) = (&committer.memory, Instant::now());
        let (was_pressed, was_full) = (memory.is_pressed(), memory.is_full());
        let used = this_process(&mut self.system).map_or(0, |process| process.memory() as usize);
        memory.note_used(used);
        match (was_full, memory.is_full()) {
            (false, true) => tracing::warn!(bytes = used, "memory is full"),
            (true, false) => tracing::info!(bytes = used, "memory has room again"),
            _ => {}
        }
        if now >= self.next_sweep || memory.is_pressed() && !was_pressed {
            self.next_sweep = now + if memory.is_pressed() { LONGEST_NAP } else { GRACE };
            if memory.is_pressed() {
                // What a cache held may be all that is needed.
                if memory.columns.clear() {
                    self.next_victim = now + GRACE;
                }
                committer.live().weigh();
            } else {
                memory.live.bytes.store(0, Relaxed);
            }
            return_freed_memory();
        }
        if memory.is_short() && now >= self.next_victim && memory.doom_largest() {
            self.next_victim = now + GRACE;
            committer.live().weigh();
        }
        let room = memory.tenths(8).saturating_sub(used) as f64;
        Duration::from_secs_f64(room / FASTEST_GROWTH).clamp(SHORTEST_NAP, LONGEST_NAP)
    }
}

/// mimalloc gives freed pages back only after much more has been allocated, or when a thread that has allocated ends. So
/// without this, an idle server would seem to stay as full as it ever was.
fn return_freed_memory() {
    _ = thread::Builder::new().spawn(|| drop(std::hint::black_box(Box::new(0_u8))));
}
