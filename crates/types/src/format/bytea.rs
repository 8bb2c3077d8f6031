//! The text of byte strings: `\x` and hex digits, or on input also bytes with octal escapes.

use std::borrow::Cow;

use crate::{Error, Result, SqlState};

pub(super) const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

pub(super) fn write(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(b"\\x");
    out.extend(hex(bytes));
}

pub(super) fn hex(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.iter().flat_map(|&byte| [byte >> 4, byte & 15].map(|digit| HEX_DIGITS[usize::from(digit)]))
}

pub(super) fn parse(text: &str) -> Result<Cow<'_, [u8]>> {
    match text.strip_prefix("\\x") {
        Some(hex) => parse_hex(hex).map(Cow::Owned),
        None if text.contains('\\') => parse_escaped(text.as_bytes()).map(Cow::Owned),
        None => Ok(text.as_bytes().into()),
    }
}

pub(super) fn parse_hex(hex: &str) -> Result<Vec<u8>> {
    let invalid = |message: String| Error::new(SqlState::INVALID_PARAMETER_VALUE, message);
    let digit = |c: char| c.to_digit(16).ok_or_else(|| invalid(format!("invalid hexadecimal digit: \"{c}\"")));
    let mut bytes = Vec::with_capacity(hex.len() / 2);
    let mut chars = hex.chars();
    while let Some(high) = chars.find(|c| !matches!(c, ' ' | '\n' | '\t' | '\r')) {
        let high = digit(high)?;
        let low = chars.next().ok_or_else(|| invalid("invalid hexadecimal data: odd number of digits".into()))?;
        bytes.push((high << 4 | digit(low)?) as u8);
    }
    Ok(bytes)
}

pub(super) fn parse_escaped(mut rest: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(rest.len());
    loop {
        let (byte, length) = match *rest {
            [] => return Ok(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', ..] => {
                return Err(Error::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for type bytea"));
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
