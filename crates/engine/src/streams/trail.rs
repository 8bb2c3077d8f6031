//! The way back to a standing query's state as of the last commit: a snapshot, and a record of each step since.
//!
//! The store, if there is one, has the same bytes. A restart follows its copy, and a commit that is refused follows this one.

use std::sync::Arc;

use tidewatch_dataflow::{Pipeline, StepRecord};
use tidewatch_types::Result;

/// The records may grow to this before a snapshot replaces them, or to the size of the last snapshot if that is more.
/// So going back reads a few times the state at most, and saving costs a constant for each row.
const LEAST_LOG: usize = 256 << 10;
/// A record that is not yet written may be this many times as large, for values take less once they are packed.
const SLACK: usize = 4;

/// What the store must add to a state.
pub(crate) enum StateWrite {
    Snapshot(Arc<Vec<u8>>),
    Record(Vec<u8>),
}

enum Step {
    Snapshot(Arc<Vec<u8>>),
    Record(StepRecord),
}

#[derive(Default)]
pub(super) struct Trail {
    snapshot: Arc<Vec<u8>>,
    /// End to end.
    written: Vec<u8>,
    /// With no store, records are written only to go back.
    unwritten: Vec<StepRecord>,
    /// Those of the commit that is being made.
    unsettled: Vec<Step>,
    /// How many more bytes the records may take. With none, the next step is saved as a snapshot.
    room: usize,
}

impl Trail {
    /// Of a state that the store has.
    pub fn stored(snapshot: Vec<u8>, written: Vec<u8>) -> Self {
        let room = snapshot.len().max(LEAST_LOG).saturating_sub(written.len());
        Self { snapshot: Arc::new(snapshot), written, room, ..Self::default() }
    }

    /// Of a state that the store has yet to get.
    pub fn unstored(pipeline: &mut Pipeline) -> Self {
        Self { snapshot: Arc::new(pipeline.snapshot()), ..Self::default() }
    }

    pub fn begin_step(&self, pipeline: &mut Pipeline) {
        pipeline.record = (self.room > 0).then(|| StepRecord::within(SLACK * self.room));
    }

    pub fn end_step(&mut self, pipeline: &mut Pipeline) {
        if let Some(record) = pipeline.record.take() {
            return self.unsettled.push(Step::Record(record));
        }
        let snapshot = pipeline.snapshot();
        self.room = snapshot.len().max(LEAST_LOG);
        self.unsettled.push(Step::Snapshot(Arc::new(snapshot)));
    }

    /// The commit stands. Gives what the store must add, if it `is_stored`.
    pub fn settle(&mut self, is_stored: bool) -> Vec<StateWrite> {
        let mut writes = Vec::new();
        for step in self.unsettled.drain(..) {
            let size = match step {
                Step::Snapshot(snapshot) => {
                    writes.extend(is_stored.then(|| StateWrite::Snapshot(snapshot.clone())));
                    (self.snapshot, self.written, self.unwritten) = (snapshot, Vec::new(), Vec::new());
                    0
                }
                Step::Record(record) if is_stored => {
                    let start = self.written.len();
                    record.write(&mut self.written);
                    writes.push(StateWrite::Record(self.written[start..].into()));
                    self.written.len() - start
                }
                Step::Record(record) => self.unwritten.push_mut(record).size() / SLACK,
            };
            self.room = self.room.saturating_sub(size);
        }
        writes
    }

    /// The commit is refused.
    pub fn discard(&mut self) {
        self.unsettled.clear();
        self.room = 0;
    }

    /// Gives a new pipeline the state.
    pub fn follow(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        self.unwritten.drain(..).for_each(|record| record.write(&mut self.written));
        pipeline.restore(&self.snapshot, &self.written)
    }
}
