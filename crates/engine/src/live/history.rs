//! Recent changes of all bindings, for subscribers who resume.
//!
//! One bounded ring serves them all. Each entry points back to its binding's previous one, so a binding costs only its
//! own latest [`Link`], and a replay only its own changes.

use std::collections::VecDeque;

use tidewatch_dataflow::Delta;

const CAPACITY: usize = 64 << 20;

/// Where a binding's change is, or was. The default stands for none.
#[derive(Clone, Copy, Default)]
pub(super) struct Link {
    place: u64,
    commit: u64,
}

#[derive(Default)]
pub(super) struct History {
    entries: VecDeque<(Link, Delta)>,
    /// The place of the first entry.
    first: u64,
    bytes: usize,
}

impl History {
    /// Adds a binding's change after its `latest`, and makes that point to it.
    pub fn record(&mut self, latest: &mut Link, commit: u64, delta: Delta) {
        let link = Link { place: self.first + self.entries.len() as u64, commit };
        self.bytes += footprint(&delta);
        self.entries.push_back((std::mem::replace(latest, link), delta));
        while let Some((_, delta)) = self.entries.pop_front_if(|_| self.bytes > CAPACITY) {
            self.bytes -= footprint(&delta);
            self.first += 1;
        }
    }

    /// A binding's changes after a commit, newest first, unless some have been forgotten.
    pub fn after(&self, mut latest: Link, commit: u64) -> Option<Vec<(u64, Delta)>> {
        let mut changes = Vec::new();
        while latest.commit > commit {
            let (previous, delta) = &self.entries[latest.place.checked_sub(self.first)? as usize];
            changes.push((latest.commit, delta.clone()));
            latest = *previous;
        }
        Some(changes)
    }
}

fn footprint(delta: &Delta) -> usize {
    size_of::<(Link, Delta)>() + 2 * size_of::<usize>() + delta.size()
}
