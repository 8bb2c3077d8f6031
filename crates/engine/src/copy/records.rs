//! Splits a block into records and fields, a batch at a time. Only a value that has escapes is copied.

use std::ops::Range;

use memchr::memchr3;
use tidewatch_sql::statement::{CopyEncoding, CopyFrom};
use tidewatch_types::format::Cells;
use tidewatch_types::{BATCH_ROWS, Error};

use super::marks::Marks;
use super::{Fault, Front, binary, malformed, shown, text};

/// Where a value lies in the block. Positions past the block's end are among the decoded values.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
}

impl Span {
    const NULL: Self = Self { start: u32::MAX, end: u32::MAX };

    /// A block is little more than a gigabyte at most, and decoding makes no value longer.
    #[inline]
    fn of(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }
}

/// Why no more records are in a batch.
pub(super) enum Stop {
    Full,
    EndOfBlock,
    EndOfData,
    /// The next record is at fault. If it only lacks fields, it is the batch's last, with NULL for them.
    Fault(Fault),
}

pub(super) struct Records<'a> {
    statement: &'a CopyFrom,
    input: &'a [u8],
    /// Where the next record starts.
    next: usize,
    /// How many lines come before it.
    pub line: u64,
    /// The batch's values, row after row.
    spans: Vec<Span>,
    decoded: Vec<u8>,
    /// The line on which each of the batch's records ends.
    pub lines: Vec<u64>,
}

impl<'a> Records<'a> {
    pub fn new(statement: &'a CopyFrom, input: &'a [u8]) -> Self {
        Self { statement, input, next: 0, line: 0, spans: Vec::new(), decoded: Vec::new(), lines: Vec::new() }
    }

    /// Passes over the line of column names. Gives the reason if nothing can follow.
    pub fn skip_header(&mut self) -> Option<Stop> {
        self.take_record().err()
    }

    /// Replaces the batch with the next.
    pub fn split(&mut self) -> Stop {
        let rows = BATCH_ROWS.min((self.input.len() - self.next) / (self.width() + 1));
        self.spans.clear();
        self.spans.reserve(rows * self.width());
        self.decoded.clear();
        self.lines = Vec::with_capacity(rows);
        loop {
            if self.statement.format.encoding != CopyEncoding::Binary {
                self.add_plain_records();
            }
            if self.lines.len() == BATCH_ROWS {
                return Stop::Full;
            }
            if let Err(stop) = self.take_record().and_then(|record| self.add_record(record)) {
                return stop;
            }
        }
    }

    /// The values of one column, in the first so many rows of the batch.
    pub fn cells(&self, column: usize, rows: usize) -> impl Cells<'_> {
        self.spans.chunks_exact(self.width()).take(rows).map(move |row| self.value(row[column]))
    }

    #[inline]
    fn value(&self, span: Span) -> Option<&[u8]> {
        let (start, end, length) = (span.start as usize, span.end as usize, self.input.len());
        self.input.get(start..end).or_else(|| self.decoded.get(start - length..end - length))
    }

    fn width(&self) -> usize {
        self.statement.fields.len()
    }

    /// Takes records in one pass for as long as they need no decoding and have the right number of fields.
    fn add_plain_records(&mut self) {
        let (input, format, width) = (self.input, &self.statement.format, self.width());
        let (delimiter, null) = (format.delimiter, format.null.as_bytes());
        let (mut start, mut passed, mut fields, mut known) = (self.next, self.next, 0, None);
        for at in Marks::new(input, start, [delimiter, b'\n', b'\r', text::special(format)]) {
            let (after, is_last) = match input[at..] {
                _ if at < passed => continue,
                [byte, ..] if byte == delimiter => (at + 1, false),
                [b'\n', ..] => (at + 1, true),
                [b'\r', b'\n', ..] => (at + 2, true),
                _ => {
                    let Some((span, end)) = (at == start).then(|| self.simple_field(at)).flatten() else { break };
                    (known, passed) = (Some(span), end);
                    continue;
                }
            };
            fields += 1;
            let written = &input[start..at];
            if is_last != (fields == width) || fields > width || width == 1 && written == text::END_MARKER {
                break;
            }
            self.spans.push(if written == null { Span::NULL } else { known.unwrap_or(Span::of(start..at)) });
            (start, passed, known) = (after, after, None);
            if is_last {
                (self.next, self.line, fields) = (after, self.line + 1, 0);
                self.lines.push(self.line);
                if self.lines.len() == BATCH_ROWS {
                    break;
                }
            }
        }
        self.spans.truncate(self.lines.len() * width);
    }

    /// The value and the end of a field that starts at `at`, if it is `\N` for NULL, or is quoted and has no escape or
    /// line break.
    fn simple_field(&self, at: usize) -> Option<(Span, usize)> {
        let (rest, format) = (&self.input[at..], &self.statement.format);
        let (span, length) = if format.encoding == CopyEncoding::Csv {
            let inside = rest.strip_prefix(&[format.quote])?;
            let length = memchr3(format.quote, format.escape, b'\n', inside)?;
            (inside[length] == format.quote).then(|| (Span::of(at + 1..at + 1 + length), length + 2))?
        } else {
            (format.null == "\\N" && rest.starts_with(b"\\N")).then_some((Span::NULL, 2))?
        };
        [format.delimiter, b'\n', b'\r'].contains(rest.get(length)?).then_some((span, at + length))
    }

    /// Finds the next record, whatever it holds.
    fn take_record(&mut self) -> Result<Range<usize>, Stop> {
        let (start, rest) = (self.next, &self.input[self.next..]);
        let is_binary = self.statement.format.encoding == CopyEncoding::Binary;
        let error = match Front::of(rest, true, self.statement) {
            Ok(Front::Record { length, taken, lines }) => {
                (self.next, self.line) = (start + taken, self.line + lines);
                return Ok(start..start + length);
            }
            Ok(Front::End(taken)) if is_binary && taken < rest.len() => binary::data_after_end(),
            Ok(Front::End(_)) => return Err(Stop::EndOfData),
            Ok(Front::Incomplete) if rest.is_empty() => return Err(Stop::EndOfBlock),
            Ok(Front::Incomplete) => malformed("unexpected EOF in COPY data"),
            Err(error) => error,
        };
        Err(Stop::Fault(Fault { error, line: self.line + 1, within_line: String::new() }))
    }

    fn add_record(&mut self, record: Range<usize>) -> Result<(), Stop> {
        let (start, record) = (record.start, &self.input[record]);
        if self.statement.format.encoding != CopyEncoding::Binary {
            let blame = |error, line| Stop::Fault(Fault { error, line, within_line: shown(record) });
            return self.add_text_record(record).map_err(|error| blame(error, self.line));
        }
        let span = |field: Range<usize>| Span::of(start + field.start..start + field.end);
        self.spans.extend(binary::fields(record).map(|field| field.map_or(Span::NULL, span)));
        self.lines.push(self.line);
        Ok(())
    }

    fn add_text_record(&mut self, record: &[u8]) -> Result<(), Error> {
        let CopyFrom { fields, format, .. } = self.statement;
        let (mut rest, mut missing) = (Some(record).filter(|record| !fields.is_empty() || !record.is_empty()), None);
        for field in fields {
            let Some(text) = rest else {
                missing.get_or_insert(&field.name);
                self.spans.push(Span::NULL);
                continue;
            };
            let start = self.input.len() + self.decoded.len();
            let length = text::decode(text, format, &mut self.decoded);
            let value = Span::of(start..self.input.len() + self.decoded.len());
            self.spans.push(if &text[..length] == format.null.as_bytes() { Span::NULL } else { value });
            rest = text.get(length + 1..);
        }
        if rest.is_some() {
            return Err(malformed("extra data after last expected column"));
        }
        // As in PostgreSQL, a bad value is blamed before the lack of a later one.
        self.lines.push(self.line);
        missing.map_or(Ok(()), |name| Err(malformed(format!("missing data for column \"{name}\""))))
    }
}
