//! Input that is taken all at once, for its records lie within a larger structure.

use std::ops::Range;

use tidewatch_types::{Error, Result, SqlState};

use super::{Chunk, EXCERPT_BYTES, Fault, MOST_FAULTS, Reader, too_many_faults};

/// The most bytes in one document.
pub const LONGEST: usize = 64 << 20;

impl Reader {
    /// Takes nothing until the document has ended, or no more will come.
    pub(super) fn take_document(&mut self, is_all: bool, chunk: &mut Chunk) -> bool {
        let (extent, line) = (self.cursor..self.buffer.len(), self.line());
        let input = &self.buffer[extent.clone()];
        let is_blank = input.trim_ascii_start().is_empty();
        let is_whole = self.syntax.document().map_or(Ok(true), |document| document.is_whole(input));
        if !is_blank && !is_all && is_whole == Ok(false) {
            return false;
        }
        self.advance(extent.len());
        if is_blank {
            return true;
        }
        chunk.add_record(extent.clone(), self.place);
        if self.place.offset > self.unwanted_until
            && let Err(error) = is_whole.and_then(|_| self.split_document(extent.start, line, chunk))
        {
            let record = self.encoding.show(&self.buffer[extent.start..][..extent.len().min(EXCERPT_BYTES)]);
            self.rows.take();
            chunk.fail(Fault { line, record, error });
        }
        true
    }

    fn split_document(&mut self, start: usize, mut line: u64, chunk: &mut Chunk) -> Result<()> {
        let text = self.encoding.decode(&self.buffer[start..])?;
        // Text that had to be decoded had a byte to each character.
        let is_verbatim = text.len() == self.buffer.len() - start;
        let width = |piece: &str| if is_verbatim { piece.len() } else { piece.chars().count() };
        let (mut passed, mut offset) = (0, start);
        let mut added = |range: Range<usize>, outcome| {
            let (before, record) = (&text[passed..range.start], &text[range.clone()]);
            (passed, offset) = (range.start, offset + width(before));
            line += before.matches('\n').count() as u64;
            match outcome {
                Ok(()) => chunk.add_row(offset..offset + width(record), line),
                Err(_) if chunk.faults.len() == MOST_FAULTS => return Err(too_many_faults(&chunk.faults[0])),
                Err(error) => chunk.faults.push(Fault { line, record: record.into(), error }),
            }
            Ok(())
        };
        self.syntax.document().map_or(Ok(()), |document| document.split_all(&text, &mut self.rows, &mut added))
    }
}

pub fn too_long() -> Error {
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "the document is longer than 64 MB")
}

/// The hint for a record within which the real ones seem to lie.
pub fn advise(error: Error, path: &[&str]) -> Error {
    let mark = if path.iter().any(|step| step.contains('.')) { "/" } else { "" };
    error.with_hint(format!("Set records = '{mark}{}' if the records are there.", path.join("/")))
}
