//! The text of arrays: `{1,NULL,"a b"}`.

use std::str::Chars;

use super::{is_space, parse_text, trim, write_text};
use crate::{Error, Result, SqlState, Type, Value, Zone, row};

pub(super) fn write(element: Type, elements: &[u8], zone: &Zone, out: &mut Vec<u8>) {
    out.push(b'{');
    for (at, value) in row::values(elements).enumerate() {
        if at > 0 {
            out.push(b',');
        }
        let start = out.len();
        write_text(element, &value, zone, out);
        if value.is_null() {
            out.extend_from_slice(b"NULL");
        } else if needs_quotes(&out[start..]) {
            let text = out.split_off(start);
            write_quoted(&text, out);
        }
    }
    out.push(b'}');
}

fn needs_quotes(text: &[u8]) -> bool {
    let is_special = |&byte: &u8| matches!(byte, b'"' | b'\\' | b'{' | b'}' | b',') || is_space(byte.into());
    text.is_empty() || text.eq_ignore_ascii_case(b"NULL") || text.iter().any(is_special)
}

fn write_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        if matches!(byte, b'"' | b'\\') {
            out.push(b'\\');
        }
        out.push(byte);
    }
    out.push(b'"');
}

pub(super) fn parse(element: Type, text: &str, zone: &Zone) -> Result<Value<'static>> {
    let malformed =
        || Error::new(SqlState::INVALID_TEXT_REPRESENTATION, format!("malformed array literal: \"{text}\""));
    let literal = trim(text);
    if literal.starts_with('[') && literal.contains('=') {
        return Err(Error::unsupported("an array with explicit bounds"));
    }
    let inside = literal.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).ok_or_else(malformed)?;
    if trim(inside).starts_with('{') && trim(inside).ends_with('}') {
        return Err(multidimensional());
    }
    let (mut packed, mut item) = (Vec::new(), String::new());
    let mut rest = Some(inside).filter(|inside| !trim(inside).is_empty());
    while let Some(items) = rest {
        let mut chars = items.trim_start_matches(is_space).chars();
        item.clear();
        let is_null = read_item(&mut chars, &mut item).ok_or_else(malformed)?;
        rest = match chars.as_str().trim_start_matches(is_space) {
            "" => None,
            more => Some(more.strip_prefix(',').ok_or_else(malformed)?),
        };
        row::pack(&if is_null { Value::Null } else { parse_text(element, &item, zone)? }, &mut packed);
    }
    Ok(Value::Array(packed.into()))
}

pub(crate) fn not_from_one() -> Error {
    Error::unsupported("an array that does not start at 1")
}

/// The refusal of an array of arrays.
pub fn multidimensional() -> Error {
    Error::unsupported("a multidimensional array")
}

/// Unescapes one element into `item`, and says whether it is NULL. `None` if it is malformed.
fn read_item(chars: &mut Chars<'_>, item: &mut String) -> Option<bool> {
    if let Some(quoted) = chars.as_str().strip_prefix('"') {
        *chars = quoted.chars();
        loop {
            match chars.next()? {
                '"' => return Some(false),
                '\\' => item.push(chars.next()?),
                c => item.push(c),
            }
        }
    }
    let (mut length, mut has_escape) = (0, false);
    while !matches!(chars.as_str().as_bytes(), [] | [b',', ..]) {
        let c = chars.next().filter(|c| !matches!(c, '"' | '{' | '}'))?;
        has_escape |= c == '\\';
        item.push(if c == '\\' { chars.next()? } else { c });
        if !is_space(c) {
            length = item.len();
        }
    }
    item.truncate(length);
    (length > 0).then(|| !has_escape && item.eq_ignore_ascii_case("NULL"))
}
