//! The text and CSV formats: where a record ends, what its fields hold, and how a field is written.

use memchr::{memchr, memchr_iter, memchr2, memchr3, memrchr};
use tidewatch_sql::statement::{CopyEncoding, CopyFormat};
use tidewatch_types::{Error, Result};

use super::{Front, malformed};

pub(super) const END_MARKER: &[u8] = b"\\.";
/// The letter after a backslash, and the byte that the two stand for.
const ESCAPES: [(u8, u8); 6] = [(b'b', 8), (b'f', 12), (b'n', b'\n'), (b'r', b'\r'), (b't', b'\t'), (b'v', 11)];

/// Finds the end of the record that `input` begins with. If the input is `whole`, its end ends a record too.
pub(super) fn front(input: &[u8], whole: bool, format: &CopyFormat) -> Result<Front> {
    let is_csv = format.encoding == CopyEncoding::Csv;
    let (mut searched, mut in_quotes, mut lines) = (0, false, 1);
    let (length, taken) = loop {
        let rest = &input[searched..];
        let found = match (is_csv, in_quotes) {
            (false, _) => memchr3(b'\n', b'\r', b'\\', rest),
            (true, false) => memchr3(b'\n', b'\r', format.quote, rest),
            (true, true) => memchr3(b'\n', format.quote, format.escape, rest),
        };
        let at = found.map_or(input.len(), |offset| searched + offset);
        let (bytes, breaks) = match input[at..] {
            [b'\n', ..] if in_quotes => (1, 1),
            [b'\n', ..] => break (at, at + 1),
            [b'\r', b'\n', ..] => break (at, at + 2),
            [] | [_] if !whole || input.is_empty() => return Ok(Front::Incomplete),
            [] if in_quotes => return Err(malformed("unterminated CSV quoted field")),
            [] => break (at, at),
            [b'\r', ..] => return Err(stray_carriage_return(is_csv)),
            [b'\\', b'\n', ..] if !is_csv => (2, 1),
            [b'\\', b'.', ..] if !is_csv && at > 0 => return Err(malformed("end-of-copy marker corrupt")),
            [_, _, ..] if !is_csv => (2, 0),
            [escape, next, ..] if in_quotes && is_escape(escape, next, format) => (2, 0),
            [byte, ..] => {
                in_quotes ^= is_csv && byte == format.quote;
                (1, 0)
            }
        };
        (searched, lines) = (at + bytes, lines + breaks);
    };
    match input[..length].strip_prefix(END_MARKER) {
        Some([]) => Ok(Front::End(taken)),
        Some(_) if !is_csv => Err(malformed("end-of-copy marker corrupt")),
        _ => Ok(Front::Record { length, taken, lines }),
    }
}

/// The end of the last line of `input`, if it can be seen to end a record without reading the records before it.
pub(super) fn evident_end(input: &[u8], format: &CopyFormat) -> Option<usize> {
    let lines = &input[..=memrchr(b'\n', input)?];
    let is_evident = if format.encoding == CopyEncoding::Csv {
        let can_count = format.escape == format.quote || memchr(format.escape, lines).is_none();
        can_count && memchr_iter(format.quote, lines).count().is_multiple_of(2)
    } else {
        !lines.ends_with(b"\\\n")
    };
    is_evident.then_some(lines.len())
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

/// The byte that gives others a new meaning: a quote in CSV, and a backslash in text.
pub(super) fn special(format: &CopyFormat) -> u8 {
    if format.encoding == CopyEncoding::Csv { format.quote } else { b'\\' }
}

/// Appends the value of the field at the front of a record's `rest` to `decoded`, and returns the field's length.
pub(super) fn decode(rest: &[u8], format: &CopyFormat, decoded: &mut Vec<u8>) -> usize {
    match format.encoding {
        CopyEncoding::Csv => unquote(rest, format, decoded),
        _ => unescape(rest, format.delimiter, decoded),
    }
}

fn unquote(input: &[u8], format: &CopyFormat, decoded: &mut Vec<u8>) -> usize {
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

fn unescape(input: &[u8], delimiter: u8, decoded: &mut Vec<u8>) -> usize {
    let mut rest = input;
    loop {
        let plain = memchr2(delimiter, b'\\', rest).unwrap_or(rest.len());
        decoded.extend_from_slice(&rest[..plain]);
        rest = &rest[plain..];
        let (byte, after) = match *rest {
            [] | [b'\\'] => return input.len(),
            [b'\\', b'0'..=b'7', ..] => number(&rest[1..], 8, 3),
            [b'\\', b'x', digit, ..] if digit.is_ascii_hexdigit() => number(&rest[2..], 16, 2),
            [b'\\', letter, ref after @ ..] => {
                (ESCAPES.iter().find(|escape| escape.0 == letter).map_or(letter, |escape| escape.1), after)
            }
            _ => return input.len() - rest.len(),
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
