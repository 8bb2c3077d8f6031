//! Functions of byte strings: parts, bits, digests and encodings.

use std::borrow::Cow;
use std::ops::Range;

use md5::Md5;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::text::{negative_length, overlaid};
use crate::format::encoding::{Charset, Encoding};
use crate::function::arguments::{Bytea, Int4, Int8, Parsed, Text};
use crate::function::results::check_length;
use crate::function::{define, note_walk};
use crate::{Error, Function, Result, SqlState, Type};

pub(super) fn add(functions: &mut Vec<Function>) {
    add_encodings(functions);
    define! { functions;
        "||"(a: Bytea, b: Bytea) -> Result<Bytea> = join(&[a, b]);
        "length" | "octet_length"(bytes: Bytea) -> Int4 = bytes.len() as i64;
        "bit_length"(bytes: Bytea) -> Result<Int4> = Type::Int4.checked_int(Some(8 * bytes.len() as i64));
        "bit_count"(bytes: Bytea) -> Int8 = bytes.iter().map(|byte| i64::from(byte.count_ones())).sum();
        "position"(bytes: Bytea, part: Bytea) -> Int4 = memchr::memmem::find(bytes, part).map_or(0, |at| at as i64 + 1);

        "substr" | "substring"(bytes: Bytea, start: Int4) -> Bytea = slice(bytes, start..i64::MAX).into();
        "substr" | "substring"(bytes: Bytea, start: Int4, count: Int4) -> Result<Bytea> =
            if count < 0 { Err(negative_length()) } else { Ok(slice(bytes, start..start + count).into()) };
        "overlay"(bytes: Bytea, part: Bytea, start: Int4) -> Result<Bytea> =
            overlay(bytes, part, start, part.len() as i64);
        "overlay"(bytes: Bytea, part: Bytea, start: Int4, count: Int4) -> Result<Bytea> =
            overlay(bytes, part, start, count);
        "btrim"(bytes: Bytea, set: Bytea) -> Bytea = trim_end(trim_start(bytes, set), set).into();
        "ltrim"(bytes: Bytea, set: Bytea) -> Bytea = trim_start(bytes, set).into();
        "rtrim"(bytes: Bytea, set: Bytea) -> Bytea = trim_end(bytes, set).into();

        "get_byte"(bytes: Bytea, at: Int4) -> Result<Int4> = Ok(bytes[index(at, bytes.len())?].into());
        "get_bit"(bytes: Bytea, at: Int8) -> Result<Int4> =
            Ok((bytes[index(at, 8 * bytes.len())? / 8] >> (at % 8) & 1).into());
        "set_byte"(bytes: Bytea, at: Int4, byte: Int4) -> Result<Bytea> =
            Ok(changed(bytes, index(at, bytes.len())?, |_| byte as u8));
        "set_bit"(bytes: Bytea, at: Int8, bit: Int4) -> Result<Bytea> = set_bit(bytes, at, bit);
    }
}

fn add_encodings(functions: &mut Vec<Function>) {
    define! { functions;
        "md5"(text: Text) -> Text = Encoding::Hex.encode(&Md5::digest(text)).into();
        "md5"(bytes: Bytea) -> Text = Encoding::Hex.encode(&Md5::digest(bytes)).into();
        "sha224"(bytes: Bytea) -> Bytea = Sha224::digest(bytes).to_vec().into();
        "sha256"(bytes: Bytea) -> Bytea = Sha256::digest(bytes).to_vec().into();
        "sha384"(bytes: Bytea) -> Bytea = Sha384::digest(bytes).to_vec().into();
        "sha512"(bytes: Bytea) -> Bytea = Sha512::digest(bytes).to_vec().into();

        "encode"(bytes: Bytea, encoding: Parsed<Encoding>) -> Result<Text> = {
            let text = encoding.encode(bytes);
            check_length(text.len()).map(|()| text.into())
        };
        "decode"(text: Text, encoding: Parsed<Encoding>) -> Result<Bytea> = encoding.decode(text).map(Cow::Owned);
        "convert_to"(text: Text, charset: Parsed<Charset>) -> Result<Bytea> = charset.encode(text);
        "convert_from"(bytes: Bytea, charset: Parsed<Charset>) -> Result<Text> = charset.decode(bytes);
    }
}

pub(super) fn join(parts: &[&[u8]]) -> Result<Cow<'static, [u8]>> {
    check_length(parts.iter().map(|part| part.len()).sum()).map(|()| parts.concat().into())
}

/// Those of some positions, counted from 1, that it has.
fn slice(bytes: &[u8], positions: Range<i64>) -> &[u8] {
    let offset = |position: i64| (position - 1).clamp(0, bytes.len() as i64) as usize;
    &bytes[offset(positions.start)..offset(positions.end)]
}

fn overlay(bytes: &[u8], part: &[u8], start: i64, count: i64) -> Result<Cow<'static, [u8]>> {
    let end = overlaid(start, count)?;
    join(&[slice(bytes, 1..start), part, slice(bytes, end..i64::MAX)])
}

fn is_in(set: &[u8], byte: &u8) -> bool {
    note_walk(set.len());
    set.contains(byte)
}

fn trim_start<'a>(bytes: &'a [u8], set: &[u8]) -> &'a [u8] {
    &bytes[bytes.iter().take_while(|byte| is_in(set, byte)).count()..]
}

fn trim_end<'a>(bytes: &'a [u8], set: &[u8]) -> &'a [u8] {
    &bytes[..bytes.iter().rposition(|byte| !is_in(set, byte)).map_or(0, |last| last + 1)]
}

fn index(at: i64, count: usize) -> Result<usize> {
    usize::try_from(at).ok().filter(|&at| at < count).ok_or_else(|| {
        Error::new(SqlState::ARRAY_SUBSCRIPT_ERROR, format!("index {at} out of valid range, 0..{}", count as i64 - 1))
    })
}

fn changed(bytes: &[u8], at: usize, change: impl FnOnce(u8) -> u8) -> Cow<'static, [u8]> {
    let mut bytes = bytes.to_vec();
    bytes[at] = change(bytes[at]);
    bytes.into()
}

fn set_bit(bytes: &[u8], at: i64, bit: i64) -> Result<Cow<'static, [u8]>> {
    let at = index(at, 8 * bytes.len())?;
    if !matches!(bit, 0 | 1) {
        return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "new bit must be 0 or 1"));
    }
    Ok(changed(bytes, at / 8, |byte| byte & !(1 << (at % 8)) | (bit as u8) << (at % 8)))
}
