//! How far each sequence has got. All roots share a sequence's [`Counter`], so no rollback takes a value back.
//!
//! The disk has a *mark* some values ahead of the last one given out, and after a crash counting goes on from there.
//! A mark that has moved is written with the next commit, which is no later than any commit that uses the value.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use imbl::OrdMap;
use parking_lot::Mutex;
use tidewatch_sql::catalog::Sequence;
use tidewatch_types::TableId;

/// How many values a mark is put ahead.
const STRIDE: i64 = 32;

/// A value, and whether it has been given out.
pub(crate) type Position = (i64, bool);

#[derive(Clone, Default)]
pub(crate) struct Counters {
    counters: OrdMap<TableId, Arc<Mutex<Counter>>>,
    marks: Arc<Marks>,
}

struct Counter {
    last: Position,
    mark: Position,
}

#[derive(Default)]
struct Marks {
    unwritten: Mutex<BTreeSet<TableId>>,
    /// How often any has moved, and how many of those moves are known to be on disk.
    moves: AtomicU64,
    synced: AtomicU64,
}

impl Counters {
    /// Gives a sequence a new counter. Other roots keep the old one.
    pub fn start(&mut self, id: TableId, at: Position) {
        self.counters.insert(id, Arc::new(Mutex::new(Counter { last: at, mark: at })));
    }

    pub fn remove(&mut self, id: TableId) {
        self.counters.remove(&id);
    }

    /// `None` once it has run out.
    pub fn next(&self, id: TableId, sequence: &Sequence) -> Option<i64> {
        let Sequence { increment, min, max, cycle, .. } = *sequence;
        let mut counter = self.counters[&id].lock();
        let ((last, is_called), (mark, _)) = (counter.last, counter.mark);
        let (first, end) = if increment > 0 { (min, max) } else { (max, min) };
        let is_past = |value: i64, limit: i64| if increment > 0 { value > limit } else { value < limit };
        let following = last.checked_add(if is_called { increment } else { 0 }).filter(|&value| !is_past(value, end));
        let value = following.or(cycle.then_some(first))?.clamp(min, max);
        if !is_past(value, last) || is_past(value, mark) {
            self.move_mark(
                id,
                &mut counter,
                (value.saturating_add(increment.saturating_mul(STRIDE)).clamp(min, max), true),
            );
        }
        counter.last = (value, true);
        Some(value)
    }

    pub fn set(&self, id: TableId, to: Position) {
        let mut counter = self.counters[&id].lock();
        counter.last = to;
        self.move_mark(id, &mut counter, to);
    }

    /// Pulls each mark back to its last value, so that an orderly restart leaves no gap.
    pub fn settle(&self) {
        for (&id, counter) in &self.counters {
            let mut counter = counter.lock();
            let last = counter.last;
            if counter.mark != last {
                self.move_mark(id, &mut counter, last);
            }
        }
    }

    fn move_mark(&self, id: TableId, counter: &mut Counter, to: Position) {
        counter.mark = to;
        self.marks.unwritten.lock().insert(id);
        self.marks.moves.fetch_add(1, Ordering::SeqCst);
    }

    pub fn mark(&self, id: TableId) -> Option<Position> {
        Some(self.counters.get(&id)?.lock().mark)
    }

    /// Where each stands now.
    pub fn positions(&self) -> Vec<(TableId, Position)> {
        self.counters.iter().map(|(&id, counter)| (id, counter.lock().last)).collect()
    }

    /// The sequences whose marks have moved since this was last asked.
    pub fn take_unwritten(&self) -> BTreeSet<TableId> {
        std::mem::take(&mut self.marks.unwritten.lock())
    }

    /// If a mark may not be on disk, what to tell [`note_synced`](Self::note_synced) after the next commit.
    pub fn unsynced(&self) -> Option<u64> {
        Some(self.marks.moves.load(Ordering::SeqCst)).filter(|&moves| moves > self.marks.synced.load(Ordering::SeqCst))
    }

    pub fn note_synced(&self, moves: u64) {
        self.marks.synced.fetch_max(moves, Ordering::SeqCst);
    }
}
