//! Values as clients read and write them: PostgreSQL's text and binary forms, and JSON.
//!
//! Text follows `DateStyle = 'ISO, MDY'`, `IntervalStyle = postgres` and `bytea_output = hex`.

mod array;
mod binary;
mod bytea;
mod column;
pub(crate) mod encoding;
mod identifier;
mod json;
mod number;
mod quote;
mod time;
pub(crate) mod vector;

pub use array::multidimensional;
pub(crate) use array::not_from_one;
pub use binary::{parse_binary, write_binary};
pub use column::{Cells, parse_binary_column, parse_text_column};
pub(crate) use identifier::{byte_to_text, text_to_byte};
pub(crate) use json::write_json_time;
pub use json::{write_json, write_json_string};
pub(crate) use number::parse_float;
pub use quote::{keywords, quote_identifier, quote_literal};

use crate::json::{Jsonb, validate};
use crate::{Error, Reg, Result, SqlState, Type, Value, Zone};

/// Reads a value's text. `zone` is for a `timestamptz` that names none.
#[inline]
pub fn parse_text<'a>(ty: Type, text: &'a str, zone: &Zone) -> Result<Value<'a>> {
    Ok(match ty {
        Type::Bool => Value::Bool(parse_bool(text)?),
        Type::Int2 | Type::Int4 | Type::Int8 => Value::Int(number::parse_int(ty, text)?),
        Type::Float4 | Type::Float8 => Value::Float(parse_float(ty, text)?),
        Type::Numeric => Value::Numeric(text.parse()?),
        Type::Text | Type::Varchar | Type::Char => Value::Text(without_nul(text)?.into()),
        Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz => Value::Int(time::parse(ty, text, zone)?),
        Type::Interval => Value::Interval(time::parse_interval(text)?),
        Type::Bytea => Value::Bytes(bytea::parse(text)?),
        Type::Uuid => Value::Bytes(identifier::parse_uuid(text)?.to_vec().into()),
        Type::Json => validate(text).map(|()| text.into())?,
        Type::Jsonb => Value::Jsonb(Jsonb::parse(text)?.into()),
        Type::Name => identifier::parse_name(without_nul(text)?).into(),
        Type::Oid => Value::Int(identifier::parse_oid(text)?),
        Type::Byte => byte_to_text(identifier::parse_byte(text)).into(),
        Type::Int2Vector => vector::parse(Type::Int2, text)?,
        Type::OidVector => vector::parse(Type::Oid, text)?,
        Type::Reg(_) | Type::Record => return Err(no_input(ty)),
        Type::Array(element) => array::parse(*element, text, zone)?,
    })
}

/// Appends a value's text, or nothing for NULL.
#[inline]
pub fn write_text(ty: Type, value: &Value<'_>, zone: &Zone, out: &mut Vec<u8>) {
    match value {
        Value::Null => {}
        Value::Bool(value) => out.push(if *value { b't' } else { b'f' }),
        Value::Int(value) if ty.is_integer() || ty == Type::Oid => number::write_int(*value, out),
        Value::Int(value) => time::write(ty, *value, time::Style::Sql(zone), out),
        Value::Float(value) => number::write_float(ty, *value, out),
        Value::Numeric(value) => value.write(out),
        Value::Text(text) if ty == Type::Byte => identifier::write_byte(text_to_byte(text), out),
        Value::Text(held) if matches!(ty, Type::Reg(_)) => out.extend_from_slice(Reg::split(held).1.as_bytes()),
        Value::Text(text) => out.extend_from_slice(text.as_bytes()),
        Value::Bytes(bytes) if ty == Type::Uuid => identifier::write_uuid(bytes, out),
        Value::Bytes(bytes) => bytea::write(bytes, out),
        Value::Interval(interval) => time::write_interval(*interval, out),
        Value::Array(elements) => array::write(ty.element(), elements, zone, out),
        Value::Jsonb(document) => Jsonb(document).write(out),
    }
}

/// A value's text, which is empty for NULL.
pub fn to_text(ty: Type, value: &Value<'_>, zone: &Zone) -> String {
    let mut text = Vec::new();
    write_text(ty, value, zone, &mut text);
    String::from_utf8(text).expect("every text form is UTF-8")
}

/// Checks that a client's bytes are UTF-8, without NUL.
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    without_nul(std::str::from_utf8(bytes).map_err(|error| {
        let rest = &bytes[error.valid_up_to()..];
        let claimed = Some(rest[0].leading_ones() as usize).filter(|length| (2..=4).contains(length));
        invalid_bytes(&rest[..claimed.unwrap_or(1).min(rest.len())])
    })?)
}

#[inline]
fn without_nul(text: &str) -> Result<&str> {
    if memchr::memchr(0, text.as_bytes()).is_some() { Err(invalid_bytes(&[0])) } else { Ok(text) }
}

fn no_input(ty: Type) -> Error {
    Error::unsupported(format!("input of type {ty}"))
}

fn invalid_bytes(bytes: &[u8]) -> Error {
    let bytes: String = bytes.iter().map(|byte| format!(" {byte:#04x}")).collect();
    Error::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, format!("invalid byte sequence for encoding \"UTF8\":{bytes}"))
}

/// Any beginning of a word will do, if it begins no other.
fn parse_bool(text: &str) -> Result<bool> {
    let given = trim(text);
    let begins = |word: &&str| word.get(..given.len()).is_some_and(|start| start.eq_ignore_ascii_case(given));
    match (["true", "yes", "on", "1"].iter().any(begins), ["false", "no", "off", "0"].iter().any(begins)) {
        (is_true, is_false) if is_true != is_false => Ok(is_true),
        _ => Err(Error::invalid_text(Type::Bool, text)),
    }
}

#[inline]
pub(crate) fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

#[inline]
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

/// Whether the text starts with a minus, and what follows its sign.
#[inline]
pub(crate) fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}
