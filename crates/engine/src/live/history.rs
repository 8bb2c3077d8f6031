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

/// The place of the binding's change before, and this one unless it is forgotten.
type Entry = (Link, Option<Delta>);

#[derive(Default)]
pub(super) struct History {
    entries: VecDeque<Entry>,
    /// The place of the first entry.
    first: u64,
    bytes: usize,
}

impl History {
    /// Adds a binding's change after its `latest`, and makes that point to it.
    pub fn record(&mut self, latest: &mut Link, commit: u64, delta: Delta) {
        let link = Link { place: self.first + self.entries.len() as u64, commit };
        self.bytes += footprint(&delta);
        self.entries.push_back((std::mem::replace(latest, link), Some(delta)));
        self.trim();
    }

    /// Frees the changes of a binding that has gone. Their places stay until they are the first.
    pub fn forget(&mut self, mut latest: Link) {
        while let Some(at) = latest.place.checked_sub(self.first).filter(|_| latest.commit > 0) {
            let (previous, delta) = &mut self.entries[at as usize];
            self.bytes -= delta.take().as_ref().map_or(0, footprint);
            latest = *previous;
        }
        self.trim();
        if self.entries.len() < self.entries.capacity() / 4 {
            self.entries.shrink_to_fit();
        }
    }

    fn trim(&mut self) {
        loop {
            let is_full = self.bytes + self.entries.len() * size_of::<Entry>() > CAPACITY;
            let Some((_, delta)) = self.entries.pop_front_if(|(_, delta)| is_full || delta.is_none()) else { return };
            self.bytes -= delta.as_ref().map_or(0, footprint);
            self.first += 1;
        }
    }

    /// A binding's changes after a commit, newest first, unless some have been forgotten.
    pub fn after(&self, mut latest: Link, commit: u64) -> Option<Vec<(u64, Delta)>> {
        let mut changes = Vec::new();
        while latest.commit > commit {
            let (previous, delta) = &self.entries[latest.place.checked_sub(self.first)? as usize];
            changes.push((latest.commit, delta.clone()?));
            latest = *previous;
        }
        Some(changes)
    }
}

fn footprint(delta: &Delta) -> usize {
    2 * size_of::<usize>() + delta.size()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_changes_of_bindings_that_have_gone_are_freed() {
        let (mut history, mut links) = (History::default(), [Link::default(); 2]);
        for commit in 1..=100 {
            history.record(&mut links[commit as usize % 2], commit, Delta::default());
        }
        let whole = history.bytes;
        history.forget(links[0]);
        assert_eq!((history.bytes, history.after(links[1], 0).map(|it| it.len())), (whole / 2, Some(50)));
        history.forget(links[1]);
        assert_eq!((history.bytes, history.entries.capacity()), (0, 0));
    }
}
