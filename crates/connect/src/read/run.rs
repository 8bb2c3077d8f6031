//! The quick way through lines that are alike: all are cut into cells, and then each column is read at once.
//!
//! A run gives the rows that its records would give one by one, or none. So whatever is unusual, and every error, is left to
//! the way of a single record.

use std::borrow::Cow;

use super::text::{BYTE_ORDER_MARK, trim_line};
use super::{Chunk, Reader};

/// Little enough that the text and its cells stay in cache.
const RUN_BYTES: usize = 32 << 10;
/// Fewer do not pay for making their columns.
const FEWEST_RECORDS: usize = 16;

/// The text of a column's value in each record. None is NULL.
pub type Cells<'a> = Vec<Option<Cow<'a, str>>>;

pub struct Run<'a> {
    /// Whole lines.
    text: &'a str,
    line_break: u8,
    most: usize,
    /// A column that has no field is left empty.
    columns: Vec<Cells<'a>>,
    /// Where each record ends in the text.
    ends: Vec<usize>,
}

impl<'a> Run<'a> {
    pub fn first_line(&self) -> &'a str {
        trim_line(self.text.split(char::from(self.line_break)).next().unwrap_or_default())
    }

    /// Takes lines until `cut` gives up on one. It must add one cell to each of the same columns every time.
    #[inline]
    pub fn fill(&mut self, mut cut: impl FnMut(&'a str, &mut [Cells<'a>]) -> Option<()>) {
        let (text, mut start) = (self.text, 0);
        for end in memchr::memchr_iter(self.line_break, text.as_bytes()).take(self.most) {
            let line = &text[start..end];
            if line.starts_with(BYTE_ORDER_MARK) || cut(trim_line(line), &mut self.columns).is_none() {
                break;
            }
            start = end + 1;
            self.ends.push(start);
        }
        self.columns.iter_mut().for_each(|cells| cells.truncate(self.ends.len()));
    }
}

impl Reader {
    /// Takes up to `most` records from the next stretch of input. Gives the place in the buffer before which it is not worth
    /// trying again.
    pub(super) fn take_run(&mut self, most: usize, chunk: &mut Chunk) -> usize {
        let (start, end) = (self.cursor, self.buffer.len().min(self.cursor + RUN_BYTES));
        if self.is_document || self.passing.is_some() || self.place.is_cut || self.place.offset < self.unwanted_until {
            return end;
        }
        let (line_break, stretch) = (self.syntax.line_break(), &self.buffer[start..end]);
        let lines = &stretch[..memchr::memrchr(line_break, stretch).map_or(0, |last| last + 1)];
        let most = most.min(memchr::memchr_iter(line_break, lines).count());
        let Some(Ok(Cow::Borrowed(text))) = (most >= FEWEST_RECORDS).then(|| self.encoding.decode(lines)) else {
            return end;
        };
        let columns = self.rows.destinations().iter().map(|_| Vec::with_capacity(most)).collect();
        let mut run = Run { text, line_break, most, columns, ends: Vec::with_capacity(most) };
        self.syntax.cut_run(&mut run, &mut self.rows);
        if run.ends.len() < FEWEST_RECORDS || !self.rows.add_columns(&run.columns, run.ends.len()) {
            return end;
        }
        for &length in &run.ends {
            let extent = self.cursor..start + length;
            self.cursor = extent.end;
            self.place.offset += extent.len() as u64;
            self.place.lines += 1;
            chunk.add_record(extent.clone(), self.place);
            chunk.add_row(extent, self.place.lines);
        }
        if run.ends.len() == most { self.cursor } else { end }
    }
}
