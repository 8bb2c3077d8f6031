//! Cuts a CSV record into cells, as RFC 4180 has it. It is strict about quotes, so that a stray one spoils its own line
//! and does not swallow others.

use std::borrow::Cow;
use std::ops::Range;

use tidewatch_types::{Error, Result};

use crate::read::{line_length, malformed};

#[derive(Clone, Copy)]
pub struct Marks {
    pub delimiter: u8,
    pub line_break: u8,
}

pub struct Cell {
    /// Within its quotes, if it has any.
    text: Range<usize>,
    pub is_quoted: bool,
    /// Where the delimiter or the line break after it is, or else the end of the input.
    end: usize,
}

enum Flaw {
    Unclosed,
    TextAfterQuote,
}

impl Marks {
    /// The length of the first record, with its line break. If its quotes are amiss, that is its first line.
    pub fn measure(self, input: &[u8], is_all: bool) -> Option<usize> {
        let line = line_length(input, self.line_break).or(is_all.then_some(input.len()))?;
        if memchr::memchr(b'"', &input[..line]).is_none() {
            return Some(line);
        }
        match self.scan(input).last()? {
            Ok(cell) if cell.end < input.len() => Some(cell.end + 1),
            Ok(_) => is_all.then_some(input.len()),
            Err(Flaw::Unclosed) => is_all.then_some(line),
            Err(Flaw::TextAfterQuote) => Some(line),
        }
    }

    pub fn cells(self, record: &str) -> impl Iterator<Item = Result<Cell>> {
        self.scan(record.as_bytes()).map(|cell| cell.map_err(Flaw::report))
    }

    /// Whether every cell is empty.
    pub fn is_blank(self, record: &[u8]) -> bool {
        let is_empty = |cell: &[u8]| matches!(cell.trim_ascii(), b"" | b"\"\"");
        record.split(|&byte| byte == self.delimiter).all(is_empty)
    }

    fn scan(self, input: &[u8]) -> impl Iterator<Item = Result<Cell, Flaw>> {
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let cell = self.cell(input, next?);
            next =
                cell.as_ref().ok().filter(|cell| input.get(cell.end) == Some(&self.delimiter)).map(|cell| cell.end + 1);
            Some(cell)
        })
    }

    #[inline]
    fn cell(self, input: &[u8], start: usize) -> Result<Cell, Flaw> {
        let is_end = |byte: u8| byte == self.delimiter || byte == self.line_break;
        let after_spaces = |at: usize| {
            at + input[at..].iter().take_while(|&&byte| matches!(byte, b' ' | b'\r') && !is_end(byte)).count()
        };
        let opening = after_spaces(start);
        if input.get(opening) != Some(&b'"') {
            let end = start + input[start..].iter().take_while(|&&byte| !is_end(byte)).count();
            return Ok(Cell { text: start..end, is_quoted: false, end });
        }
        let mut closing = opening + 1;
        loop {
            closing += memchr::memchr(b'"', &input[closing..]).ok_or(Flaw::Unclosed)?;
            if input.get(closing + 1) != Some(&b'"') {
                break;
            }
            closing += 2;
        }
        let end = after_spaces(closing + 1);
        let is_sound = input.get(end).is_none_or(|&byte| is_end(byte));
        is_sound.then_some(Cell { text: opening + 1..closing, is_quoted: true, end }).ok_or(Flaw::TextAfterQuote)
    }
}

impl Cell {
    #[inline]
    pub fn text<'a>(&self, record: &'a str) -> Cow<'a, str> {
        let text = &record[self.text.clone()];
        if self.is_quoted && text.contains('"') { text.replace("\"\"", "\"").into() } else { text.into() }
    }
}

impl Flaw {
    fn report(self) -> Error {
        let message = match self {
            Self::Unclosed => "a quoted field has no closing quote",
            Self::TextAfterQuote => "a quoted field goes on after its closing quote",
        };
        malformed(message).with_hint("Write a quote within a quoted field twice.")
    }
}
