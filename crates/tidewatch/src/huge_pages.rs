//! Lets the process have transparent huge pages only while it is busy.
//!
//! With them, work on large state takes up to two fifths less time. But the kernel makes them by filling the holes that the
//! allocator has given back, so a quiet server would stay as large as it had ever been.

use std::thread;
use std::time::Duration;

use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};
use rustix::time::{ClockId, clock_gettime};

const PERIOD: Duration = Duration::from_millis(100);

/// Does nothing if whoever started the process has turned them off.
pub fn follow_load() -> std::io::Result<()> {
    if transparent_huge_pages_are_disabled() != Ok(false) {
        return Ok(());
    }
    let spent = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
    let follow = move || {
        let mut is_busy = false;
        while disable_transparent_huge_pages(!is_busy).is_ok() {
            let before = spent();
            thread::sleep(PERIOD);
            is_busy = spent().saturating_sub(before) > PERIOD / 2;
        }
    };
    thread::Builder::new().name("huge pages".into()).spawn(follow).map(drop)
}
