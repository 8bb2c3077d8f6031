//! What a reader made of one stretch of its input.

use std::ops::Range;

use tidewatch_engine::sources::{Records, Rejection};
use tidewatch_types::Error;

use super::Place;
use super::text::Encoding;

/// A record that could not be read.
#[derive(Clone, Debug)]
pub struct Fault {
    /// The one on which it begins.
    pub line: u64,
    /// Bytes that are not text are shown as `\xFF`.
    pub record: String,
    pub error: Error,
}

impl Fault {
    /// `input` names the file or the response that it is in.
    pub(crate) fn rejection(self, input: &str) -> Rejection {
        Rejection { place: format!("{input}, line {}", self.line), record: self.record, error: self.error }
    }
}

#[derive(Default)]
pub struct Chunk {
    pub records: Records,
    pub faults: Vec<Fault>,
    /// Where its last record ends, if it has any.
    pub end: Option<Place>,
    /// Whether it is a document that could not be read, which is then its only fault.
    pub(super) is_broken: bool,
    /// The input from `offset` on. Ranges are within this.
    pub(crate) bytes: Vec<u8>,
    pub(crate) offset: u64,
    /// Every record, whatever came of it.
    pub(crate) extents: Vec<Range<usize>>,
    /// The record and the line of each row.
    origins: Vec<(Range<usize>, u64)>,
    encoding: Encoding,
}

impl Chunk {
    pub(super) fn new(offset: u64) -> Self {
        Self { offset, ..Self::default() }
    }

    pub(super) fn add_record(&mut self, extent: Range<usize>, end: Place) {
        self.extents.push(extent);
        self.end = Some(end);
    }

    pub(super) fn add_row(&mut self, extent: Range<usize>, line: u64) {
        self.origins.push((extent, line));
    }

    /// Puts one fault in the place of all that came of a document.
    pub(super) fn fail(&mut self, fault: Fault) {
        (self.faults, self.origins, self.is_broken) = (vec![fault], Vec::new(), true);
    }

    pub(super) fn complete(self, bytes: Vec<u8>, records: Records, encoding: Encoding) -> Self {
        Self { bytes, records, encoding, ..self }
    }

    /// The line on which a row's record begins.
    pub fn line(&self, row: usize) -> u64 {
        self.origins[row].1
    }

    /// Traces an error in one of its rows back to the record.
    pub fn blame(&self, row: usize, error: Error) -> Fault {
        let (extent, line) = self.origins[row].clone();
        Fault { line, record: self.encoding.show(&self.bytes[extent]), error }
    }
}
