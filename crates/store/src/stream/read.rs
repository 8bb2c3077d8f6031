//! Reading a stream, a block at a time: as a table, or as the commits that made it.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use tidewatch_types::{BATCH_ROWS, Batch, Column, Result};

use super::block::{Block, Moment};
use super::directory::Extent;
use super::run::{self, Run};
use super::{Shape, Stream};

/// A live query reads the rows that each commit expires, so it comes back many times to the few blocks that the horizon
/// is passing through. This many of them stay in memory once they are read in that way, until they are freed.
const EXPIRING_BLOCKS_KEPT: usize = 4;

/// A commit, or a part of one. Each part has the watermark that the whole commit left.
#[derive(Clone, Debug)]
pub struct Replayed {
    pub commit: u64,
    /// It is never empty.
    pub batch: Option<Batch>,
    pub watermark: i64,
}

impl Replayed {
    fn new(Moment { commit, watermark }: Moment, batch: Option<Batch>) -> Self {
        Self { commit, batch, watermark }
    }
}

impl Stream {
    /// The retained rows whose ROWTIME is within `times` and whose number is at least `from_row`, in order of arrival.
    /// `columns` are ascending, and the position after the last stored column is the row's number. No batch is empty.
    pub fn scan(
        &self,
        columns: &[usize],
        times: RangeInclusive<i64>,
        from_row: i64,
    ) -> impl Iterator<Item = Result<Batch>> + Send + use<> {
        let (from, to) = (self.horizon.max(*times.start()), *times.end());
        let selection = Selection::new(&self.shape, columns, from..=to);
        let wanted =
            move |it: &Extent| it.end_row > from_row && it.rows > 0 && it.least.max(from) <= it.greatest.min(to);
        let horizon = self.horizon;
        self.blocks(wanted).enumerate().flat_map(move |(nth, block)| {
            let is_expiring = nth < EXPIRING_BLOCKS_KEPT
                && from == horizon
                && block.summary.least < from
                && to < block.summary.greatest;
            let kept = if is_expiring { block.keep(&selection.shape.layouts, &selection.columns) } else { Ok(()) };
            let batches = |parts: Vec<Part>| {
                let skipped = |part: &Part| from_row.saturating_sub(part.first_row).max(0) as usize;
                parts.iter().flat_map(|part| selection.cut(part, skipped(part)..part.run.batch.rows)).collect()
            };
            each(kept.and_then(|()| selection.read(&block)).map(batches))
        })
    }

    /// The commits after `after`, in order, each with those of its retained rows whose ROWTIME is at least `from`. A
    /// commit may come as several consecutive items. A stretch that has no such row, and whose watermarks are not
    /// above `from`, may be skipped, as is one that has expired: an item with no batch then gives its last commit.
    pub fn replay(
        &self,
        columns: &[usize],
        after: u64,
        from: i64,
    ) -> impl Iterator<Item = Result<Replayed>> + Send + use<> {
        let from = from.max(self.horizon);
        let selection = Selection::new(&self.shape, columns, from..=i64::MAX);
        let wanted = move |it: &Extent| it.last.commit > after && (it.greatest >= from || it.last.watermark > from);
        let mut reached = after;
        self.directory.search(wanted).chain([Arc::new(self.tail.to_block())]).flat_map(move |block| {
            let before = block.summary.before;
            let skipped = (before.commit > reached).then(|| Ok(Replayed::new(before, None)));
            reached = reached.max(block.summary.last.commit);
            skipped.into_iter().chain(each(selection.read(&block).map(|parts| selection.commits(&parts, after))))
        })
    }

    /// The watermark as of the end of a commit, if no row of a later one is lost. Once the horizon has reached that
    /// watermark it may be forgotten, and the answer is then an earlier one.
    pub fn watermark_at(&self, commit: u64) -> Result<i64> {
        let Some(block) = self.blocks(move |it| it.last.commit > commit).next() else { return Ok(self.watermark()) };
        let marked =
            block.read(&self.shape.layouts, &[])?.into_iter().flat_map(|run| run.marks).map(|mark| mark.moment);
        let known = marked.chain([block.summary.before, self.freed.last]).filter(|moment| moment.commit <= commit);
        Ok(known.max().unwrap_or(Moment::START).watermark)
    }

    /// Whether any row at or after this ROWTIME has expired. It may read a block, and says yes if it cannot.
    pub fn has_lost_since(&self, rowtime: i64) -> bool {
        if self.freed.last != Moment::START && self.freed.greatest >= rowtime {
            return true;
        }
        let Some(last) = self.horizon.checked_sub(1).filter(|&last| rowtime <= last) else { return false };
        let selection = Selection::new(&self.shape, &[], rowtime..=last);
        let mut blocks = self.blocks(move |it| it.least <= last && it.greatest >= rowtime);
        blocks.any(|block| block.summary.least >= rowtime || selection.may_be_in(&block, 0))
    }

    /// Whether any row of a later commit has expired. It may read a block, and says yes if it cannot.
    pub fn has_lost_after(&self, commit: u64) -> bool {
        if self.freed.last.commit > commit {
            return true;
        }
        let Some(last) = self.horizon.checked_sub(1) else { return false };
        let selection = Selection::new(&self.shape, &[], i64::MIN..=last);
        let mut blocks = self.blocks(move |it| it.least <= last && it.last.commit > commit);
        blocks.any(|block| block.summary.before.commit >= commit || selection.may_be_in(&block, commit))
    }

    /// The tail counts as the last block.
    fn blocks<F: Fn(&Extent) -> bool>(&self, wanted: F) -> impl Iterator<Item = Arc<Block>> + use<F> {
        let tail = wanted(&Extent::of(&self.tail.summary)).then(|| Arc::new(self.tail.to_block()));
        self.directory.search(wanted).chain(tail)
    }
}

fn each<T>(items: Result<Vec<T>>) -> impl Iterator<Item = Result<T>> {
    let (items, error) = items.map_or_else(|error| (Vec::new(), Some(Err(error))), |items| (items, None));
    items.into_iter().map(Ok).chain(error)
}

/// The columns and ROWTIMEs that a reader wants.
struct Selection {
    shape: Arc<Shape>,
    /// The stored columns that it wants, then ROWTIME if that is none of them.
    columns: Vec<usize>,
    wanted: usize,
    /// The place of ROWTIME among those.
    rowtime: usize,
    is_numbered: bool,
    times: RangeInclusive<i64>,
}

/// A run, with the columns of a selection.
struct Part {
    run: Run,
    first_row: i64,
    overlap: Overlap,
}

/// How many of a block's rows are within a selection's times.
#[derive(Clone, Copy)]
enum Overlap {
    None,
    Some,
    All,
}

impl Selection {
    fn new(shape: &Arc<Shape>, wanted: &[usize], times: RangeInclusive<i64>) -> Self {
        let mut columns: Vec<_> = wanted.iter().copied().filter(|&column| column < shape.layouts.len()).collect();
        let (is_numbered, wanted) = (columns.len() < wanted.len(), columns.len());
        let rowtime = columns.iter().position(|&column| column == shape.rowtime).unwrap_or(wanted);
        columns.extend((rowtime == wanted).then_some(shape.rowtime));
        Self { shape: shape.clone(), columns, wanted, rowtime, is_numbered, times }
    }

    fn read(&self, block: &Block) -> Result<Vec<Part>> {
        let (least, greatest) = (block.summary.least, block.summary.greatest);
        let (overlap, columns) = if greatest < *self.times.start() || least > *self.times.end() {
            (Overlap::None, 0)
        } else if self.times.contains(&least) && self.times.contains(&greatest) {
            (Overlap::All, self.wanted)
        } else {
            (Overlap::Some, self.columns.len())
        };
        let mut end = block.summary.first_row;
        let part = |run: Run| {
            let first_row = end;
            end += run.batch.rows as i64;
            Part { run, first_row, overlap }
        };
        Ok(block.read(&self.shape.layouts, &self.columns[..columns])?.into_iter().map(part).collect())
    }

    /// Those of a part's `rows` that are selected, in batches that suit an operator.
    fn cut(&self, part: &Part, rows: Range<usize>) -> impl Iterator<Item = Batch> {
        let end = rows.end;
        rows.step_by(BATCH_ROWS).filter_map(move |start| self.batch(part, start..end.min(start + BATCH_ROWS)))
    }

    fn batch(&self, part: &Part, rows: Range<usize>) -> Option<Batch> {
        let kept: Option<Vec<u32>> = match part.overlap {
            Overlap::None => return None,
            Overlap::All => None,
            Overlap::Some => {
                let times = (0..).zip(&part.run.times(self.rowtime)[rows.clone()]);
                let kept: Vec<_> = times.filter(|(_, time)| self.times.contains(time)).map(|(row, _)| row).collect();
                Some(kept).filter(|kept| kept.len() < rows.len())
            }
        };
        if kept.as_ref().is_some_and(Vec::is_empty) {
            return None;
        }
        let mut batch = run::slice(&part.run.batch, rows.clone());
        batch.columns.truncate(self.wanted);
        if self.is_numbered {
            batch.columns.push(Column::Int(rows.map(|row| part.first_row + row as i64).collect::<Vec<_>>().into()));
        }
        Some(if let Some(kept) = kept { batch.take(kept) } else { batch })
    }

    fn commits(&self, parts: &[Part], after: u64) -> Vec<Replayed> {
        let mut items = Vec::new();
        for part in parts {
            let mut end = 0;
            for mark in &part.run.marks {
                end += mark.rows;
                if mark.moment.commit > after {
                    let mut batches = self.cut(part, end - mark.rows..end);
                    items.push(Replayed::new(mark.moment, batches.next()));
                    items.extend(batches.map(|batch| Replayed::new(mark.moment, Some(batch))));
                }
            }
        }
        items
    }

    /// Whether a block has a selected row of a commit after `after`, or cannot be read.
    fn may_be_in(&self, block: &Block, after: u64) -> bool {
        self.read(block).ok().is_none_or(|parts| self.commits(&parts, after).iter().any(|item| item.batch.is_some()))
    }
}
