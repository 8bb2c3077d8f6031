//! A stream: the rows that commits have appended, in order, with the watermark that each commit left.
//!
//! The latest commits are in the *tail*. Once that is large enough it is sealed as a *block*, which never changes. A
//! *directory* finds blocks by commit, row or ROWTIME. A block holds its rows in memory until the [`Disk`](crate::Disk)
//! has put them in a file, or for good if there is no disk. Retention hides rows exactly, and frees whole blocks.

mod block;
mod codec;
mod copy;
mod directory;
mod read;
mod run;
mod stored;
mod tail;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use tidewatch_types::{Batch, Layout, Type};

pub(crate) use self::copy::Reassembly;
pub use self::read::Replayed;
pub use self::run::size_of_rows;
pub(crate) use self::stored::{LoadingStream, StoredStream};

use self::block::{Moment, Summary};
use self::directory::Directory;
use self::run::Run;
use self::tail::Tail;

/// A commit that leaves this much in the tail seals it, so one that is larger never passes through the journal.
const TAIL_BYTES: usize = 512 << 10;
/// A block ends once it reaches any of these, even within a commit.
const BLOCK_BYTES: usize = 2 << 20;
const BLOCK_ROWS: usize = 32 << 10;
const BLOCK_MARKS: usize = 4096;

/// A clone is a cheap snapshot. It can be read for as long as it lives, even past retention or the stream's end, and
/// what is appended to one copy never shows in another.
#[derive(Clone)]
pub struct Stream {
    shape: Arc<Shape>,
    directory: Arc<Directory>,
    tail: Tail,
    horizon: i64,
    latest: i64,
    freed: Freed,
}

struct Shape {
    layouts: Vec<Layout>,
    rowtime: usize,
}

/// What is remembered of the rows in blocks that have been freed.
#[derive(Clone, Copy)]
struct Freed {
    /// Their last commit, or the start if there are none.
    last: Moment,
    greatest: i64,
}

/// What one commit did to a stream.
#[derive(Clone, Debug)]
pub struct Append {
    pub commit: u64,
    /// The number of the first of its rows.
    pub first_row: i64,
    /// None is empty, and there are none if only the watermark moved. Rows below the horizon are among them.
    pub batches: Vec<Batch>,
    pub watermark: i64,
    pub horizon: i64,
}

impl Stream {
    /// `types` are those of the stored columns, without the row's number. The one at `rowtime` is never NULL.
    pub fn new(types: &[Type], rowtime: usize) -> Self {
        Self {
            shape: Arc::new(Shape { layouts: types.iter().map(|ty| ty.layout()).collect(), rowtime }),
            directory: Arc::default(),
            tail: Tail::new(Summary::empty(0, 0, Moment::START)),
            horizon: i64::MIN,
            latest: i64::MIN,
            freed: Freed { last: Moment::START, greatest: i64::MIN },
        }
    }

    /// Adds a commit, or more to the last one. `watermark` and `horizon` never go back: a lower one changes nothing.
    /// Rows whose ROWTIME is below the horizon are gone from now on, those that come later too.
    pub fn append(&mut self, commit: u64, mut batches: Vec<Batch>, watermark: i64, horizon: i64) -> Append {
        let (first_row, watermark) = (self.appended(), watermark.max(self.watermark()));
        self.horizon = horizon.max(self.horizon);
        self.free_expired();
        batches.retain(|batch| batch.rows > 0);
        let moment = Moment { commit, watermark };
        if batches.is_empty() {
            self.push(Run::of(moment, Batch::default()));
        }
        let bytes: usize = batches.iter().map(|batch| self.push_rows(moment, batch)).sum();
        if bytes.max(self.tail.summary.bytes) >= TAIL_BYTES {
            self.seal();
        }
        Append { commit, first_row, batches, watermark, horizon: self.horizon }
    }

    /// Cuts a batch that is too large for one block. Returns its size.
    fn push_rows(&mut self, moment: Moment, batch: &Batch) -> usize {
        let bytes = size_of_rows(batch);
        let step = batch.rows.div_ceil(bytes.div_ceil(BLOCK_BYTES).max(batch.rows.div_ceil(BLOCK_ROWS)));
        for start in (0..batch.rows).step_by(step) {
            self.push(Run::of(moment, run::slice(batch, start..batch.rows.min(start + step))));
            if step < batch.rows {
                self.seal();
            }
        }
        bytes
    }

    fn push(&mut self, run: Run) {
        self.tail.push(run, self.shape.rowtime);
        let Summary { rows, marks, bytes, greatest, .. } = self.tail.summary;
        self.latest = self.latest.max(greatest);
        if bytes >= BLOCK_BYTES || rows >= BLOCK_ROWS || marks >= BLOCK_MARKS {
            self.seal();
        }
    }

    fn seal(&mut self) {
        let summary = self.tail.summary;
        if summary.marks == 0 {
            return;
        }
        if summary.needed_until() < self.horizon {
            self.freed.add(&summary);
        } else {
            Arc::make_mut(&mut self.directory).push(Arc::new(self.tail.to_merged_block()));
        }
        self.tail.begin_next();
    }

    fn free_expired(&mut self) {
        if self.directory.extent().needed_until < self.horizon {
            Arc::make_mut(&mut self.directory).expire(self.horizon, &mut |block| self.freed.add(block));
        }
        if self.tail.summary.needed_until() < self.horizon {
            self.seal();
        }
    }

    /// Like the horizon and the latest ROWTIME, it is `i64::MIN` at first.
    pub fn watermark(&self) -> i64 {
        self.tail.summary.last.watermark
    }

    /// Rows whose ROWTIME is below this have expired.
    pub fn horizon(&self) -> i64 {
        self.horizon
    }

    /// The greatest ROWTIME that was ever appended.
    pub fn latest(&self) -> i64 {
        self.latest
    }

    /// How many rows were ever appended, which is the number of the next.
    pub fn appended(&self) -> i64 {
        self.tail.summary.end_row()
    }

    /// The last commit that appended, or 0.
    pub fn last_commit(&self) -> u64 {
        self.tail.summary.last.commit
    }

    /// About how many rows are retained. Those that have expired count until their block is freed.
    pub fn rows(&self) -> usize {
        if self.latest < self.horizon { 0 } else { self.directory.extent().rows + self.tail.summary.rows }
    }

    /// The size of the rows that are held, as batches. They take less on disk.
    pub fn bytes(&self) -> u64 {
        (self.directory.extent().bytes + self.tail.summary.bytes) as u64
    }

    /// When retention next has work: the least retained ROWTIME, or the horizon while expired rows are still held.
    pub fn oldest(&self) -> Option<i64> {
        (self.rows() > 0).then(|| self.directory.extent().least.min(self.tail.summary.least).max(self.horizon))
    }
}

impl Freed {
    fn add(&mut self, block: &Summary) {
        self.last = self.last.max(block.last_with_rows);
        self.greatest = self.greatest.max(block.greatest);
    }
}
