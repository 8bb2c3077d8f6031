//! Merges commits, so that a reader gets at most one change for each row in an interval.

use std::collections::BTreeMap;
use std::time::Duration;

use tidewatch_dataflow::{Change, Delta, DeltaBuilder};
use tokio::time::Instant;

use super::{Event, SubscriptionId};

/// An interval longer than this is as good as for ever.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub(super) struct Conflater {
    interval: Duration,
    /// The earliest time for the next merged commit.
    due: Instant,
    commit: u64,
    rows: BTreeMap<SubscriptionId, BTreeMap<Box<[u8]>, Net>>,
}

/// What has become of one key since the last merged commit.
struct Net {
    position: Box<[u8]>,
    /// The row that the reader holds, if the key's first change showed one.
    old: Option<Box<[u8]>>,
    /// Its last version.
    new: Box<[u8]>,
    /// Inserts less deletes. Only a row with no identity goes beyond one either way.
    copies: i64,
}

impl Conflater {
    pub fn new(interval: Duration) -> Self {
        let interval = interval.min(LONGEST);
        Self { interval, due: Instant::now() + interval, commit: 0, rows: BTreeMap::new() }
    }

    pub fn add(&mut self, commit: u64, changes: Vec<(SubscriptionId, Delta)>) {
        self.commit = self.commit.max(commit);
        for (subscription, delta) in changes {
            let rows = self.rows.entry(subscription).or_default();
            for Change { key, position, old, new } in delta.changes() {
                let first = || Net { position: [].into(), old: old.map(Box::from), new: [].into(), copies: 0 };
                let net = rows.entry(key.into()).or_insert_with(first);
                net.copies += i64::from(new.is_some()) - i64::from(old.is_some());
                (net.position, net.new) = (position.into(), new.or(old).unwrap_or_default().into());
                // A row that came and went is forgotten at once, so that memory follows the result.
                if net.copies == 0 && net.old.is_none() {
                    rows.remove(key);
                }
            }
        }
    }

    pub fn forget(&mut self, subscription: SubscriptionId) {
        self.rows.remove(&subscription);
    }

    /// When there will be something to take.
    pub fn due(&self) -> Option<Instant> {
        (!self.rows.is_empty()).then_some(self.due)
    }

    /// The merged commit, unless its changes came to nothing.
    pub fn take(&mut self) -> Option<Event> {
        let mut delta = DeltaBuilder::default();
        let changes = std::mem::take(&mut self.rows).into_iter().filter_map(|(subscription, rows)| {
            for (key, Net { position, old, new, copies }) in &rows {
                let (old, new) = (old.as_deref(), Some(&new[..]));
                let (change, times) = match copies {
                    // A row that reads the same may have moved, unless its key includes its place.
                    0 => (Change { key, position, old, new }, i64::from(old != new || position.len() > key.len())),
                    1.. => (Change { key, position, old: None, new }, *copies),
                    _ => (Change { key, position, old: old.or(new), new: None }, -copies),
                };
                (0..times).for_each(|_| delta.push(change));
            }
            (delta.size() > 0).then(|| (subscription, delta.finish()))
        });
        let changes: Vec<_> = changes.collect();
        (!changes.is_empty()).then(|| {
            self.due = Instant::now() + self.interval;
            Event::Commit { commit: self.commit, changes }
        })
    }
}
