//! SQL values as JSON, and back.

use std::borrow::Cow;

use super::number::Decimal;
use super::parser::unquote;
use super::{Builder, Document, Jsonb, Kind, into_text, invalid};
use crate::format::{parse_text, to_text, write_json_string, write_json_time, write_text};
use crate::{Result, Type, Value, Zone, row};

/// Appends what `to_json` makes of a value.
pub(crate) fn write_value(ty: Type, value: &Value<'_>, zone: &Zone, out: &mut Vec<u8>) {
    match (value, ty) {
        (Value::Null, _) => out.extend_from_slice(b"null"),
        (Value::Bool(value), _) => out.extend_from_slice(if *value { b"true" } else { b"false" }),
        (Value::Float(float), _) if float.is_finite() => write_text(ty, value, zone, out),
        (_, Type::Int2 | Type::Int4 | Type::Int8 | Type::Numeric | Type::Json | Type::Jsonb) => {
            write_text(ty, value, zone, out);
        }
        (Value::Int(at), Type::Timestamp | Type::TimestampTz) => write_json_time(ty, *at, zone, out),
        (Value::Text(text), _) if !ty.is_encoded() => write_json_string(text, out),
        (Value::Array(elements), _) => {
            out.push(b'[');
            for (at, element) in row::values(elements).enumerate() {
                out.extend((at > 0).then_some(b','));
                write_value(ty.element(), &element, zone, out);
            }
            out.push(b']');
        }
        _ => write_json_string(&to_text(ty, value, zone), out),
    }
}

fn written(ty: Type, value: &Value<'_>, zone: &Zone) -> Cow<'static, str> {
    let mut text = Vec::new();
    write_value(ty, value, zone, &mut text);
    into_text(text)
}

/// The key that a value makes in an object.
pub(crate) fn key_text<'a>(ty: Type, value: Value<'a>, zone: &Zone) -> Result<Cow<'a, str>> {
    match (value, ty) {
        (_, Type::Json | Type::Jsonb | Type::Array(_)) => {
            Err(invalid("key value must be scalar, not array, composite, or json"))
        }
        (Value::Text(text), _) if !ty.is_encoded() => Ok(text),
        (value, _) => {
            let text = written(ty, &value, zone);
            Ok(if text.starts_with('"') { unquote(&text)?.into_owned().into() } else { text })
        }
    }
}

impl Builder {
    /// Adds what `to_jsonb` makes of a value.
    pub fn value(&mut self, ty: Type, value: &Value<'_>, zone: &Zone) -> Result<()> {
        match (value, ty) {
            (Value::Null, _) => self.push(Jsonb::NULL),
            (Value::Jsonb(document), _) => self.push(Jsonb(document)),
            (Value::Text(text), Type::Json) => self.parse(text),
            (Value::Text(text), _) if !ty.is_encoded() => self.string(text),
            (Value::Int(number), _) if ty.is_integer() => self.parse(itoa::Buffer::new().format(*number)),
            (Value::Array(elements), _) => self.container(Kind::Array, |builder| {
                row::values(elements).try_for_each(|element| builder.value(ty.element(), &element, zone))
            }),
            _ => self.parse(&written(ty, value, zone)),
        }
    }
}

impl Jsonb<'_> {
    /// Casts to a boolean or a number.
    pub fn cast(self, to: Type) -> Result<Value<'static>> {
        match (self.kind(), to) {
            (kind @ (Kind::False | Kind::True), Type::Bool) => Ok(Value::Bool(kind == Kind::True)),
            (Kind::Number, _) if to.is_integer() => to.checked_int(Decimal::new(self.str()).round()).map(Value::Int),
            (Kind::Number, _) if to != Type::Bool => parse_text(to, self.str(), &Zone::utc()).map(Value::into_owned),
            (Kind::Number, _) => Err(invalid(format!("cannot cast jsonb numeric to type {to}"))),
            (kind, _) => Err(invalid(format!("cannot cast jsonb {} to type {to}", kind.name()))),
        }
    }
}
