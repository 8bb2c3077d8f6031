//! Values as JSON, in forms that JavaScript reads without loss.

use super::bytea::{self, HEX_DIGITS};
use super::{time, to_text, write_text};
use crate::{Type, Value, Zone, row};

/// Appends a value as JSON. A `numeric`, a `bigint` and a float that is not finite are strings; times are in RFC 3339,
/// in UTC; an array is an array, and a document is itself. [`parse_text`](super::parse_text) reads back each number, boolean and string.
#[inline]
pub fn write_json(ty: Type, value: &Value<'_>, out: &mut Vec<u8>) {
    const UTC: &Zone = &Zone::utc();
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(value) => out.extend_from_slice(if *value { b"true" } else { b"false" }),
        Value::Int(_) if matches!(ty, Type::Int2 | Type::Int4 | Type::Oid) => write_text(ty, value, UTC, out),
        Value::Int(at) if ty != Type::Int8 => quoted(out, |out| time::write(ty, *at, time::Style::Rfc3339, out)),
        Value::Float(float) if float.is_finite() => write_text(ty, value, UTC, out),
        Value::Jsonb(_) => write_text(ty, value, UTC, out),
        // A line break can only be between tokens, and would end a message that is sent as a line.
        Value::Text(text) if ty == Type::Json => out.extend(text.bytes().filter(|byte| !matches!(byte, b'\n' | b'\r'))),
        Value::Text(_) if ty.is_encoded() => write_json_string(&to_text(ty, value, UTC), out),
        Value::Text(text) => write_json_string(text, out),
        Value::Bytes(bytes) if ty == Type::Bytea => quoted(out, |out| {
            out.push(b'\\');
            bytea::write(bytes, out);
        }),
        Value::Array(elements) => write_array(ty.element(), elements, out),
        _ => quoted(out, |out| write_text(ty, value, UTC, out)),
    }
}

/// Appends a JSON string, with its quotes.
pub fn write_json_string(text: &str, out: &mut Vec<u8>) {
    quoted(out, |out| {
        let mut rest = text.as_bytes();
        while let Some(at) = rest.iter().position(|&byte| byte < b' ' || byte == b'"' || byte == b'\\') {
            out.extend_from_slice(&rest[..at]);
            match rest[at] {
                byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
                b'\n' => out.extend_from_slice(b"\\n"),
                b'\r' => out.extend_from_slice(b"\\r"),
                b'\t' => out.extend_from_slice(b"\\t"),
                0x08 => out.extend_from_slice(b"\\b"),
                0x0c => out.extend_from_slice(b"\\f"),
                byte => out.extend([b'\\', b'u', b'0', b'0', b'0' + (byte >> 4), HEX_DIGITS[usize::from(byte & 15)]]),
            }
            rest = &rest[at + 1..];
        }
        out.extend_from_slice(rest);
    });
}

/// Appends a timestamp as `to_json` does.
pub(crate) fn write_json_time(ty: Type, at: i64, zone: &Zone, out: &mut Vec<u8>) {
    quoted(out, |out| time::write(ty, at, time::Style::Json(zone), out));
}

fn write_array(element: Type, elements: &[u8], out: &mut Vec<u8>) {
    out.push(b'[');
    for (at, value) in row::values(elements).enumerate() {
        if at > 0 {
            out.push(b',');
        }
        write_json(element, &value, out);
    }
    out.push(b']');
}

#[inline]
fn quoted(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    write(out);
    out.push(b'"');
}
