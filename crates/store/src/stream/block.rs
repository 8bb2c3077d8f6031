//! A stretch of a stream that is read, written and freed as one.

use std::sync::Arc;

use parking_lot::Mutex;
use tidewatch_types::{Layout, Result};

use super::codec;
use super::run::Run;
use super::tail::Runs;
use crate::disk::{Place, put_words, words};

/// A commit, and the watermark that it left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment {
    pub commit: u64,
    pub watermark: i64,
}

impl Moment {
    pub const START: Self = Self { commit: 0, watermark: i64::MIN };

    pub fn put(self, out: &mut Vec<u8>) {
        put_words([self.commit, self.watermark.cast_unsigned()], out);
    }

    pub fn read(bytes: &mut &[u8]) -> Option<Self> {
        words(bytes).map(|[commit, watermark]| Self { commit, watermark: watermark.cast_signed() })
    }
}

/// What is known of a block without reading it.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    /// How many blocks came before it, freed or not.
    pub number: u64,
    pub first_row: i64,
    pub rows: usize,
    pub marks: usize,
    pub bytes: usize,
    /// Of its ROWTIMEs. With no rows, the least is above the greatest.
    pub least: i64,
    pub greatest: i64,
    /// The commit before its first. It stands in for the blocks before this one when they are skipped or freed.
    pub before: Moment,
    pub last: Moment,
    pub last_with_rows: Moment,
}

impl Summary {
    pub fn empty(number: u64, first_row: i64, before: Moment) -> Self {
        let (least, greatest, last, last_with_rows) = (i64::MAX, i64::MIN, before, Moment::START);
        Self { number, first_row, rows: 0, marks: 0, bytes: 0, least, greatest, before, last, last_with_rows }
    }

    pub fn end_row(&self) -> i64 {
        self.first_row + self.rows as i64
    }

    /// The block is freed once the horizon is above this. Its rows must have expired. A reader could still resume
    /// from a commit after the last of them, so the horizon must also have reached the watermarks of those commits.
    pub fn needed_until(&self) -> i64 {
        match self.last == self.last_with_rows {
            true => self.greatest,
            false => self.greatest.max(self.last.watermark.saturating_sub(1)),
        }
    }
}

pub(super) struct Block {
    pub summary: Summary,
    body: Mutex<Body>,
}

#[derive(Clone)]
enum Body {
    Held(Runs),
    Filed(Place, Option<Arc<Kept>>),
}

/// Columns that have been read from a file, and are likely to be wanted again.
struct Kept {
    columns: Vec<usize>,
    run: Run,
}

impl Kept {
    fn select(&self, columns: &[usize]) -> Option<Run> {
        let places = columns.iter().map(|column| self.columns.iter().position(|kept| kept == column));
        Some(self.run.select(&places.collect::<Option<Vec<_>>>()?))
    }
}

impl Block {
    pub fn held(summary: Summary, runs: Runs) -> Self {
        Self { summary, body: Mutex::new(Body::Held(runs)) }
    }

    pub fn filed(summary: Summary, place: Place) -> Self {
        Self { summary, body: Mutex::new(Body::Filed(place, None)) }
    }

    /// Lets go of the rows in memory, for every snapshot, now that they are in a file.
    pub fn move_to(&self, place: Place) {
        let _freed_unlocked = std::mem::replace(&mut *self.body.lock(), Body::Filed(place, None));
    }

    pub fn place(&self) -> Option<Place> {
        if let Body::Filed(place, _) = &*self.body.lock() { Some(place.clone()) } else { None }
    }

    /// Its marks, and only these columns of its rows.
    pub fn read(&self, layouts: &[Layout], columns: &[usize]) -> Result<Vec<Run>> {
        let body = self.body.lock().clone();
        match &body {
            Body::Held(runs) => Ok(runs.last(usize::MAX).into_iter().map(|run| run.select(columns)).collect()),
            Body::Filed(_, Some(kept)) if let Some(run) = kept.select(columns) => Ok(vec![run]),
            Body::Filed(place, _) => Ok(vec![read_file(place, layouts, columns)?]),
        }
    }

    /// All its columns, as one run.
    pub fn read_whole(&self, layouts: &[Layout]) -> Result<Run> {
        let runs = self.read(layouts, &Vec::from_iter(0..layouts.len()))?;
        Ok(Run::concat(&Vec::from_iter(&runs)))
    }

    /// Has these columns stay in memory from now on.
    pub fn keep(&self, layouts: &[Layout], columns: &[usize]) -> Result<()> {
        let Body::Filed(place, kept) = self.body.lock().clone() else { return Ok(()) };
        let before = kept.as_ref().map_or(&[][..], |kept| &kept.columns);
        let columns: Vec<_> = before.iter().chain(columns.iter().filter(|it| !before.contains(it))).copied().collect();
        if columns.len() > before.len() {
            let kept = Kept { run: read_file(&place, layouts, &columns)?, columns };
            *self.body.lock() = Body::Filed(place, Some(Arc::new(kept)));
        }
        Ok(())
    }
}

fn read_file(place: &Place, layouts: &[Layout], columns: &[usize]) -> Result<Run> {
    let file = place.open()?;
    codec::decode(&file.read_checked()?, layouts, columns, |section| file.read(section))
}
