//! The text and CSV formats: where a record ends, what its fields hold, and how a field is written.

use memchr::{memchr, memchr2, memchr3};
use tidewatch_sql::statement::{CopyEncoding, CopyFormat};
use tidewatch_types::{Error, Result};

use super::{Front, malformed};

const END_MARKER: &[u8] = b"\\.";
/// The letter after a backslash, and the byte that the two stand for.
const ESCAPES: [(u8, u8); 6] = [(b'b', 8), (b'f', 12), (b'n', b'\n'), (b'r', b'\r'), (b't', b'\t'), (b'v', 11)];

/// Finds the end of a record. It keeps its place, so a record that comes in many pieces is searched once.
#[derive(Default)]
pub(super) struct Splitter {
    searched: usize,
    in_quotes: bool,
    /// The line breaks within the record so far.
    breaks: u64,
}

impl Splitter {
    /// `input` begins with the record. If it is `whole`, its end ends a record too.
    pub fn front(&mut self, input: &[u8], whole: bool, format: &CopyFormat) -> Result<Front> {
        let is_csv = format.encoding == CopyEncoding::Csv;
        let (length, taken) = loop {
            let rest = &input[self.searched..];
            let found = match (is_csv, self.in_quotes) {
                (false, _) => memchr3(b'\n', b'\r', b'\\', rest),
                (true, false) => memchr3(b'\n', b'\r', format.quote, rest),
                (true, true) => memchr3(b'\n', format.quote, format.escape, rest),
            };
            let at = found.map_or(input.len(), |offset| self.searched + offset);
            self.searched = at;
            self.searched += match input[at..] {
                [b'\n', ..] if self.in_quotes => self.pass_break(1),
                [b'\n', ..] => break (at, at + 1),
                [b'\r', b'\n', ..] => break (at, at + 2),
                [] | [_] if !whole || input.is_empty() => return Ok(Front::Incomplete),
                [] if self.in_quotes => return Err(malformed("unterminated CSV quoted field")),
                [] => break (at, at),
                [b'\r', ..] => return Err(stray_carriage_return(is_csv)),
                [b'\\', b'\n', ..] if !is_csv => self.pass_break(2),
                [b'\\', b'.', ..] if !is_csv && at > 0 => return Err(malformed("end-of-copy marker corrupt")),
                [_, _, ..] if !is_csv => 2,
                [escape, next, ..] if self.in_quotes && is_escape(escape, next, format) => 2,
                [byte, ..] => {
                    self.in_quotes ^= is_csv && byte == format.quote;
                    1
                }
            };
        };
        let lines = std::mem::take(self).breaks + 1;
        match input[..length].strip_prefix(END_MARKER) {
            Some([]) => Ok(Front::End(taken)),
            Some(_) if !is_csv => Err(malformed("end-of-copy marker corrupt")),
            _ => Ok(Front::Record { length, taken, lines }),
        }
    }

    fn pass_break(&mut self, bytes: usize) -> usize {
        self.breaks += 1;
        bytes
    }
}

/// Whether two bytes within quotes stand for the second.
fn is_escape(first: u8, second: u8, format: &CopyFormat) -> bool {
    first == format.escape && (second == format.escape || second == format.quote)
}

fn stray_carriage_return(is_csv: bool) -> Error {
    if is_csv {
        malformed("unquoted carriage return found in data")
            .with_hint("Use quoted CSV field to represent carriage return.")
    } else {
        malformed("literal carriage return found in data").with_hint("Use \"\\r\" to represent carriage return.")
    }
}

/// The fields of one record.
pub(super) struct Fields<'a> {
    /// None after the last field.
    rest: Option<&'a [u8]>,
    format: &'a CopyFormat,
}

impl<'a> Fields<'a> {
    pub fn new(record: &'a [u8], format: &'a CopyFormat) -> Self {
        Self { rest: Some(record), format }
    }

    pub fn is_done(&self) -> bool {
        self.rest.is_none()
    }

    /// NULL is `Some(None)`. A field with quotes or escapes is decoded into `decoded`.
    #[inline]
    pub fn take<'d>(&mut self, decoded: &'d mut Vec<u8>) -> Option<Option<&'d [u8]>>
    where
        'a: 'd,
    {
        let (rest, format) = (self.rest?, self.format);
        let is_csv = format.encoding == CopyEncoding::Csv;
        let special = if is_csv { format.quote } else { b'\\' };
        let plain = rest.iter().position(|&byte| byte == format.delimiter || byte == special).unwrap_or(rest.len());
        let is_plain = rest.get(plain) != Some(&special);
        let length = match (is_plain, is_csv) {
            (true, _) => plain,
            (false, true) => unquote(rest, format, decoded),
            (false, false) => unescape(rest, format.delimiter, decoded),
        };
        self.rest = rest.get(length + 1..);
        let written = &rest[..length];
        Some((written != format.null.as_bytes()).then_some(if is_plain { written } else { decoded }))
    }
}

/// Decodes the CSV field at the front of `input`, and returns its length there.
fn unquote(input: &[u8], format: &CopyFormat, decoded: &mut Vec<u8>) -> usize {
    decoded.clear();
    let (mut rest, mut in_quotes) = (input, false);
    loop {
        let run = memchr2(format.quote, if in_quotes { format.escape } else { format.delimiter }, rest);
        let (plain, special) = rest.split_at(run.unwrap_or(rest.len()));
        decoded.extend_from_slice(plain);
        rest = match *special {
            [escape, next, ref rest @ ..] if in_quotes && is_escape(escape, next, format) => {
                decoded.push(next);
                rest
            }
            [quote, ref rest @ ..] if quote == format.quote => {
                in_quotes = !in_quotes;
                rest
            }
            [escape, ref rest @ ..] if in_quotes => {
                decoded.push(escape);
                rest
            }
            _ => return input.len() - special.len(),
        };
    }
}

/// Decodes the text field at the front of `input`, and returns its length there.
fn unescape(input: &[u8], delimiter: u8, decoded: &mut Vec<u8>) -> usize {
    decoded.clear();
    let mut rest = input;
    loop {
        let (byte, after) = match *rest {
            [] | [b'\\'] => return input.len(),
            [byte, ..] if byte == delimiter => return input.len() - rest.len(),
            [b'\\', b'0'..=b'7', ..] => number(&rest[1..], 8, 3),
            [b'\\', b'x', digit, ..] if digit.is_ascii_hexdigit() => number(&rest[2..], 16, 2),
            [b'\\', letter, ref after @ ..] => {
                (ESCAPES.iter().find(|escape| escape.0 == letter).map_or(letter, |escape| escape.1), after)
            }
            [byte, ref after @ ..] => (byte, after),
        };
        decoded.push(byte);
        rest = after;
    }
}

/// The byte that up to `most` digits at the front of `input` give, and what follows them.
fn number(input: &[u8], radix: u32, most: usize) -> (u8, &[u8]) {
    let digits = input.iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix));
    let (value, count) = digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
    (value as u8, &input[count..])
}

/// Writes a value that is not NULL, in a row of `width` columns.
pub(super) fn write_field(text: &[u8], width: usize, format: &CopyFormat, out: &mut Vec<u8>) {
    if format.encoding != CopyEncoding::Csv {
        for &byte in text {
            match ESCAPES.iter().find(|escape| byte < b' ' && escape.1 == byte) {
                Some(&(letter, _)) => out.extend_from_slice(&[b'\\', letter]),
                None if byte == b'\\' || byte == format.delimiter => out.extend_from_slice(&[b'\\', byte]),
                None => out.push(byte),
            }
        }
        return;
    }
    let has_special = memchr3(format.delimiter, format.quote, b'\n', text).or_else(|| memchr(b'\r', text)).is_some();
    if !has_special && text != format.null.as_bytes() && (width > 1 || text != END_MARKER) {
        return out.extend_from_slice(text);
    }
    out.push(format.quote);
    for &byte in text {
        out.extend([format.escape].into_iter().filter(|_| byte == format.quote || byte == format.escape));
        out.push(byte);
    }
    out.push(format.quote);
}
