//! Bytes to records, in every format.
//!
//! A [`Reader`] takes its input in chunks from anything that can be read. It finds where each record ends, decodes its
//! text, and leaves the fields to the format. A record that cannot be read is a [`Fault`], and the rest go on. What is
//! wrong with the input as a whole, such as a header that names no column, is an error.
//!
//! A reader suits input that may still grow. For input that has an end there is [`Whole`], and a [`Survey`] finds the
//! columns that would hold it.

mod chunk;
mod csv;
mod document;
mod json;
mod message;
mod pattern;
mod rows;
mod run;
mod survey;
mod text;
mod times;
mod weblog;
mod whole;
mod xml;

use std::io::{self, Read};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tidewatch_engine::sources::{Destination, Format, Reading};
use tidewatch_types::{Error, Result, SqlState};

pub use self::chunk::{Chunk, Fault};
pub use self::message::Messages;
use self::rows::Rows;
use self::run::Run;
pub use self::survey::{Proposal, Survey};
use self::text::Encoding;
pub(crate) use self::whole::GZIP;
pub use self::whole::{Whole, unpacked};

/// The most bytes in one record.
pub const LONGEST_RECORD: usize = 1 << 20;
/// The most records that may be rejected from what must be taken all at once.
pub const MOST_FAULTS: usize = 100_000;
/// How many bytes from before its first record a chunk also holds, where the reader has seen them.
pub(crate) const CONTEXT_BYTES: usize = 4096;
const CHUNK_BYTES: usize = 2 * LONGEST_RECORD;
/// A short record takes far more memory as a row or a fault than as bytes.
const CHUNK_RECORDS: usize = 32 << 10;
/// How many bytes are read at a time in search of the first record.
pub(crate) const OPENING_BYTES: usize = 16 << 10;
/// How much of a record that is too long is kept.
const EXCERPT_BYTES: usize = 1000;

/// What sets one format apart. By default a record is a line.
trait Syntax: Send {
    /// Takes in what comes before the records, and gives its length. None if more is needed.
    fn begin(&mut self, _input: &[u8], _encoding: Encoding, _rows: &mut Rows) -> Result<Option<usize>> {
        Ok(Some(0))
    }

    fn line_break(&self) -> u8 {
        b'\n'
    }

    /// The length of the first record, with its ending. None if more is needed, which `is_all` rules out.
    fn measure(&self, input: &[u8], is_all: bool) -> Option<usize> {
        line_length(input, self.line_break()).or(is_all.then_some(input.len()))
    }

    /// Finds the end of a record that is too long to hold, given its pieces in turn.
    fn pass(&mut self, piece: &[u8]) -> Option<usize> {
        line_length(piece, self.line_break())
    }

    /// Whether what was measured only stands between records.
    fn is_filler(&self, record: &[u8]) -> bool {
        record.trim_ascii_start().is_empty()
    }

    /// Gives `rows` the fields of a record, which lacks its line break.
    fn split(&mut self, record: &str, rows: &mut Rows) -> Result<()>;

    /// Cuts the lines at the start of a run into cells, for as long as each is a record that `split` would take alike.
    fn cut_run(&self, _run: &mut Run<'_>, _rows: &mut Rows) {}

    /// Fails if input that ends with these bytes has been cut short.
    fn check_end(&self, _last: &[u8]) -> Result<()> {
        Ok(())
    }

    /// Some if the input must be taken all at once.
    fn document(&mut self) -> Option<&mut dyn Document> {
        None
    }
}

fn syntax(reading: &Reading, rows: &mut Rows) -> Result<Box<dyn Syntax>> {
    Ok(match &reading.format {
        Format::Csv(options) => Box::new(csv::Csv::new(options)),
        Format::Json => Box::new(json::Json::new(reading.records.clone())),
        Format::Xml => Box::new(xml::Xml::new(reading.records.clone())),
        Format::Combined => Box::new(weblog::WebLog::new(true, rows)),
        Format::Common => Box::new(weblog::WebLog::new(false, rows)),
        Format::Regex(pattern) => Box::new(pattern::Pattern::new(pattern, rows)?),
    })
}

/// A format whose records lie within a larger structure.
trait Document {
    /// Whether its end has come.
    fn is_whole(&self, input: &[u8]) -> Result<bool>;

    /// Adds each record to `rows`, in order.
    fn split_all(&mut self, text: &str, rows: &mut Rows, added: &mut Added<'_>) -> Result<()>;
}

/// Is told where a record lay in a document, and whether it made a row.
type Added<'a> = dyn FnMut(Range<usize>, Result<()>) -> Result<()> + 'a;

fn line_length(input: &[u8], line_break: u8) -> Option<usize> {
    memchr::memchr(line_break, input).map(|at| at + 1)
}

fn malformed(message: impl Into<String>) -> Error {
    Error::new(SqlState::BAD_COPY_FILE_FORMAT, message)
}

/// The end of a record, from which a reader can go on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub offset: u64,
    /// How many line breaks come before it.
    pub lines: u64,
    /// Whether the record was taken as whole only because the input ended.
    pub is_cut: bool,
}

pub struct Reader {
    syntax: Box<dyn Syntax>,
    encoding: Encoding,
    rows: Rows,
    /// Bytes that have been dealt with, and from `cursor` on those that have not.
    buffer: Vec<u8>,
    cursor: usize,
    /// That of the cursor.
    place: Place,
    /// A record that is too long, whose end has not come.
    passing: Option<Fault>,
    unwanted_until: u64,
    /// Whether all of the input is taken at once.
    is_document: bool,
}

impl Reader {
    /// Reads from the start of the input as far as its records begin. None if it ends before that.
    pub fn open(reading: &Reading, columns: &[Destination], input: &mut impl Read) -> Result<Option<Self>> {
        let mut rows = Rows::new(reading, columns)?;
        let mut syntax = syntax(reading, &mut rows)?;
        let mut buffer = Vec::new();
        while fill(&mut buffer, input, OPENING_BYTES)? > 0 {
            let (encoding, mark) = Encoding::of_input(&buffer, reading)?;
            if let Some(length) = syntax.begin(&buffer[mark..], encoding, &mut rows)? {
                let (place, is_document) = (Place::default(), syntax.document().is_some());
                let mut reader = Self {
                    syntax,
                    encoding,
                    rows,
                    buffer,
                    cursor: 0,
                    place,
                    passing: None,
                    unwanted_until: 0,
                    is_document,
                };
                reader.advance(mark + length);
                return Ok(Some(reader));
            }
            if buffer.len() > LONGEST_RECORD {
                return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "no record begins within the first 1 MB"));
            }
        }
        Ok(None)
    }

    /// Goes on from where an earlier reader of the same input was. The next bytes given must be those that follow.
    pub fn resume(&mut self, place: Place) {
        (self.buffer, self.cursor, self.place) = (Vec::new(), 0, place);
    }

    /// Makes neither rows nor faults of the records that end at or before an offset.
    pub fn pass_over(&mut self, offset: u64) {
        self.unwanted_until = offset;
    }

    /// Whether a record has begun and not ended.
    pub fn is_within_record(&self) -> bool {
        self.cursor < self.buffer.len() || self.passing.is_some()
    }

    /// How much of the input has been dealt with.
    pub fn place(&self) -> Place {
        self.place
    }

    /// The names of the fields so far, in the order in which they came, each with its column.
    pub fn fields(&self) -> &[(String, Option<usize>)] {
        self.rows.fields()
    }

    /// The number of the line on which the next record begins.
    pub fn line(&self) -> u64 {
        self.place.lines + 1
    }

    /// The next records, from at most two megabytes of input or from one document, and whether more may be ready.
    pub fn read(&mut self, input: &mut impl Read) -> Result<(Chunk, bool)> {
        let most = if self.is_document { document::LONGEST + 1 } else { CHUNK_BYTES };
        let room = most - (self.buffer.len() - self.cursor);
        let has_more_input = fill(&mut self.buffer, input, room)? == room;
        if has_more_input && self.is_document {
            return Err(document::too_long());
        }
        let chunk = self.take_records(false);
        let is_full = has_more_input || chunk.extents.len() == CHUNK_RECORDS;
        Ok((chunk, is_full))
    }

    /// Takes what is left as whole, for no more will come.
    pub fn finish(&mut self) -> Chunk {
        self.take_records(true)
    }

    fn take_records(&mut self, is_all: bool) -> Chunk {
        let mut chunk = Chunk::new(self.place.offset - self.cursor as u64);
        let most = if is_all { usize::MAX } else { CHUNK_RECORDS };
        let mut next_run = 0;
        while self.is_within_record() && chunk.extents.len() < most {
            if (next_run..self.buffer.len()).contains(&self.cursor) {
                next_run = self.take_run(most - chunk.extents.len(), &mut chunk);
            } else if !self.take_record(is_all, &mut chunk) {
                break;
            }
        }
        let dropped = self.cursor.saturating_sub(CONTEXT_BYTES);
        // One full buffer is likely to be followed by another.
        let mut kept =
            Vec::with_capacity(if self.buffer.len() < CHUNK_BYTES { 0 } else { CONTEXT_BYTES + CHUNK_BYTES });
        kept.extend_from_slice(&self.buffer[dropped..]);
        self.cursor -= dropped;
        chunk.complete(std::mem::replace(&mut self.buffer, kept), self.rows.take(), self.encoding)
    }

    /// Returns false if more input is needed.
    fn take_record(&mut self, is_all: bool, chunk: &mut Chunk) -> bool {
        if self.is_document {
            return self.take_document(is_all, chunk);
        }
        let (start, line, follows_cut, rest) =
            (self.cursor, self.line(), self.place.is_cut, &self.buffer[self.cursor..]);
        let is_short = rest.len() <= LONGEST_RECORD;
        let allowed = &rest[..rest.len().min(LONGEST_RECORD)];
        let measured = self.passing.is_none().then(|| self.syntax.measure(allowed, is_all && is_short));
        let length = match measured {
            Some(Some(length)) => length,
            Some(None) if is_short => return false,
            _ => return self.pass_long_record(is_all, chunk),
        };
        self.advance(length);
        let record = &self.buffer[start..self.cursor];
        self.place.is_cut =
            is_all && self.cursor == self.buffer.len() && record.last() != Some(&self.syntax.line_break());
        if self.syntax.is_filler(record) {
            return true;
        }
        chunk.add_record(start..self.cursor, self.place);
        if self.place.offset > self.unwanted_until {
            let text = if follows_cut { Err(rest_of_cut_line()) } else { self.encoding.decode(record) };
            match text.and_then(|text| self.rows.add(|rows| self.syntax.split(text::trim_line(&text), rows))) {
                Ok(()) => chunk.add_row(start..self.cursor, line),
                Err(error) => chunk.faults.push(Fault { line, record: self.encoding.show(record), error }),
            }
        }
        true
    }

    fn pass_long_record(&mut self, is_all: bool, chunk: &mut Chunk) -> bool {
        let (start, rest) = (self.cursor, &self.buffer[self.cursor..]);
        let fault = self.passing.take().unwrap_or_else(|| Fault {
            line: self.line(),
            record: self.encoding.show(&rest[..EXCERPT_BYTES]),
            error: Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "the record does not end within 1 MB"),
        });
        let length = self.syntax.pass(rest);
        self.advance(length.unwrap_or(rest.len()));
        if length.is_none() && !is_all {
            self.passing = Some(fault);
            return false;
        }
        self.place.is_cut = length.is_none();
        chunk.add_record(start.max(self.cursor.saturating_sub(CONTEXT_BYTES))..self.cursor, self.place);
        chunk.faults.extend((self.place.offset > self.unwanted_until).then_some(fault));
        true
    }

    fn advance(&mut self, length: usize) {
        let passed = &self.buffer[self.cursor..][..length];
        self.place.lines += memchr::memchr_iter(self.syntax.line_break(), passed).count() as u64;
        self.place.offset += length as u64;
        self.cursor += length;
    }
}

/// The value of the option `format` that a file's name calls for.
pub fn format_of_file(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    // Rotation adds a number or a date.
    let name = name.trim_end_matches(".gz").trim_end_matches(|c| matches!(c, '0'..='9' | '.' | '-'));
    match name.rsplit(['.', '_']).next()? {
        "csv" | "tsv" => Some("csv"),
        "json" | "jsonl" | "ndjson" => Some("json"),
        "xml" => Some("xml"),
        "log" => Some("combined"),
        _ => None,
    }
}

/// Appends `most` bytes, or as many as there are.
fn fill(buffer: &mut Vec<u8>, input: &mut impl Read, most: usize) -> Result<usize> {
    input.take(most as u64).read_to_end(buffer).map_err(unreadable)
}

pub(crate) fn too_many_faults(first: &Fault) -> Error {
    let cause = tidewatch_engine::sources::explain(&first.error);
    let message = format!("more than {MOST_FAULTS} records cannot be read, the first on line {}: {cause}", first.line);
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
}

pub(crate) fn unreadable(cause: io::Error) -> Error {
    Error::new(SqlState::IO_ERROR, cause.to_string())
}

fn rest_of_cut_line() -> Error {
    malformed("this is the rest of a line that was read without it, when its file seemed to be finished")
}
