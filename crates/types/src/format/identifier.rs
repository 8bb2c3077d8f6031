//! The text of the types that identify things: `uuid`, and the catalog's `oid`, `name` and `"char"`.

use std::io::Write;

use super::bytea::HEX_DIGITS;
use super::number::parse_int_within;
use crate::{Error, Result, Type};

const MAX_NAME_BYTES: usize = 63;

/// Thirty-two hex digits, perhaps in braces, with a hyphen allowed after any group of four.
pub(super) fn parse_uuid(text: &str) -> Result<[u8; 16]> {
    let read = || {
        let mut rest = text.strip_prefix('{').map_or(Some(text), |rest| rest.strip_suffix('}'))?;
        let mut bits = 0;
        for group in 0..8 {
            let (digits, after) = rest.split_at_checked(4)?;
            bits = digits.chars().try_fold(bits, |bits, digit| Some(bits << 4 | u128::from(digit.to_digit(16)?)))?;
            rest = after.strip_prefix('-').filter(|_| group < 7).unwrap_or(after);
        }
        rest.is_empty().then(|| bits.to_be_bytes())
    };
    read().ok_or_else(|| Error::invalid_text(Type::Uuid, text))
}

pub(super) fn write_uuid(bytes: &[u8], out: &mut Vec<u8>) {
    for (at, &byte) in bytes.iter().enumerate() {
        out.extend(matches!(at, 4 | 6 | 8 | 10).then_some(b'-'));
        out.extend([HEX_DIGITS[usize::from(byte >> 4)], HEX_DIGITS[usize::from(byte & 15)]]);
    }
}

/// A negative `integer` stands for the `oid` with the same bits.
pub(super) fn parse_oid(text: &str) -> Result<i64> {
    let value = parse_int_within(Type::Oid, text, |value| (i32::MIN.into()..=u32::MAX.into()).contains(&value))?;
    Ok((value as u32).into())
}

pub(super) fn parse_name(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_NAME_BYTES)]
}

/// The first byte, or the one that `\ooo` gives in octal.
pub(super) fn parse_byte(text: &str) -> u8 {
    match *text.as_bytes() {
        [b'\\', a @ b'0'..=b'7', b @ b'0'..=b'7', c @ b'0'..=b'7'] => (a & 3) << 6 | (b & 7) << 3 | c & 7,
        [first, ..] => first,
        [] => 0,
    }
}

pub(super) fn write_byte(byte: u8, out: &mut Vec<u8>) {
    match byte {
        0 => {}
        1..0x80 => out.push(byte),
        _ => write!(out, "\\{byte:o}").expect("a vector takes any write"),
    }
}

/// How a [`Type::Byte`] is held.
pub(crate) fn byte_to_text(byte: u8) -> String {
    if byte == 0 { String::new() } else { char::from(byte).into() }
}

pub(crate) fn text_to_byte(text: &str) -> u8 {
    text.chars().next().map_or(0, |held| held as u8)
}
