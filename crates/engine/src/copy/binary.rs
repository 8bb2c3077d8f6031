//! The binary format: a header, then rows of a field count and fields that each have a length, then a count of -1.

use std::ops::Range;

use tidewatch_types::{Error, Result};

use super::{Front, malformed};

/// The signature, no flags and no extension.
pub(super) const HEADER: &[u8; 19] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(super) const TRAILER: [u8; 2] = (-1_i16).to_be_bytes();
pub(super) const NULL: [u8; 4] = (-1_i32).to_be_bytes();
const SIGNATURE_BYTES: usize = 11;

/// The length of the header, once it has all come. If the input is `whole`, it must have.
pub(super) fn header(input: &[u8], whole: bool) -> Result<Option<usize>> {
    let unrecognized = || malformed("COPY file signature not recognized");
    let incomplete = || if whole { Err(unrecognized()) } else { Ok(None) };
    if input.iter().zip(&HEADER[..SIGNATURE_BYTES]).any(|(found, wanted)| found != wanted) {
        return Err(unrecognized());
    }
    let Some(&[.., high, low, _, _, a, b, c, d]) = input.first_chunk::<{ HEADER.len() }>() else {
        return incomplete();
    };
    if [high, low] != [0, 0] {
        return Err(malformed("unrecognized critical flags in COPY file header"));
    }
    let length = HEADER.len() + u32::from_be_bytes([a, b, c, d]) as usize;
    if input.len() < length { incomplete() } else { Ok(Some(length)) }
}

pub(super) fn front(input: &[u8], width: usize) -> Result<Front> {
    let count = match input.first_chunk() {
        None => return Ok(Front::Incomplete),
        Some(&TRAILER) => return Ok(Front::End(TRAILER.len())),
        Some(&count) => i16::from_be_bytes(count),
    };
    if usize::try_from(count) != Ok(width) {
        return Err(malformed(format!("row field count is {count}, expected {width}")));
    }
    let mut rest = &input[2..];
    for _ in 0..width {
        if rest.first_chunk().is_some_and(|&length| i32::from_be_bytes(length) < -1) {
            return Err(malformed("invalid field size"));
        }
        if take_field(&mut rest).is_none() {
            return Ok(Front::Incomplete);
        }
    }
    let length = input.len() - rest.len();
    Ok(Front::Record { length, taken: length, lines: 1 })
}

/// Where the fields of a whole record lie within it. NULL is `None`.
pub(super) fn fields(record: &[u8]) -> impl Iterator<Item = Option<Range<usize>>> {
    let mut rest = &record[2..];
    std::iter::from_fn(move || {
        let (field, end) = (take_field(&mut rest)?, record.len() - rest.len());
        Some(field.map(|field| end - field.len()..end))
    })
}

pub(super) fn data_after_end() -> Error {
    malformed("received copy data after EOF marker")
}

fn take_field<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let (length, rest) = input.split_first_chunk()?;
    *input = rest;
    match *length {
        NULL => Some(None),
        length => input.split_off(..u32::from_be_bytes(length) as usize).map(Some),
    }
}
