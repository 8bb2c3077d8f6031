//! PostgreSQL's binary forms, as its `send` and `recv` functions have them. Everything is big-endian.

use super::{array, byte_to_text, identifier, no_input, parse_text, text_to_byte, utf8, vector};
use crate::json::Jsonb;
use crate::time::{self, DAY};
use crate::{Error, Interval, Numeric, Reg, Result, SqlState, Type, Value, Zone, row};

/// The byte before the text of a `jsonb`.
const JSONB_VERSION: u8 = 1;
const NUMERIC_NEGATIVE: u16 = 0x4000;
/// The signs from here up mean NaN and the infinities.
const NUMERIC_NAN: u16 = 0xc000;
/// A number of this many digits fits in 64 bits, and needs no rounding.
const SHORT_DIGITS: i64 = 18;

/// Appends a value without its length, or nothing for NULL.
#[inline]
pub fn write_binary(ty: Type, value: &Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Null => {}
        Value::Bool(value) => out.push(u8::from(*value)),
        Value::Int(value) => match ty {
            Type::Int2 => out.extend((*value as i16).to_be_bytes()),
            Type::Oid => out.extend((*value as u32).to_be_bytes()),
            // Clamping takes a date's infinities to their 32-bit forms.
            Type::Int4 | Type::Date => {
                out.extend(((*value).clamp(i32::MIN.into(), i32::MAX.into()) as i32).to_be_bytes())
            }
            _ => out.extend(value.to_be_bytes()),
        },
        Value::Float(value) if ty == Type::Float4 => out.extend((*value as f32).to_be_bytes()),
        Value::Float(value) => out.extend(value.to_be_bytes()),
        Value::Numeric(value) => write_numeric(*value, out),
        Value::Text(text) if ty == Type::Byte => out.push(text_to_byte(text)),
        Value::Text(text) if ty.is_catalog_only() => write_catalog_value(ty, text, out),
        Value::Text(text) => out.extend_from_slice(text.as_bytes()),
        Value::Bytes(bytes) => out.extend_from_slice(bytes),
        Value::Interval(Interval { months, days, micros }) => {
            out.extend(micros.to_be_bytes());
            out.extend(days.to_be_bytes());
            out.extend(months.to_be_bytes());
        }
        Value::Array(elements) => write_array(ty.element(), elements, out),
        Value::Jsonb(document) => {
            out.push(JSONB_VERSION);
            Jsonb(document).write(out);
        }
    }
}

#[cold]
fn write_catalog_value(ty: Type, held: &str, out: &mut Vec<u8>) {
    match ty.vector_element() {
        Some(element) => vector::write(element, held, out),
        None if ty == Type::Record => {
            let (x, n) = held.trim_matches(['(', ')']).split_once(',').unwrap_or_default();
            let (x, n) = (x.parse::<i16>().ok(), n.parse::<u32>().unwrap_or_default());
            out.extend([2, Type::Int2.oid(), x.map_or(u32::MAX, |_| 2)].iter().flat_map(|word| word.to_be_bytes()));
            out.extend(x.into_iter().flat_map(i16::to_be_bytes));
            out.extend([Type::Int4.oid(), 4, n].iter().flat_map(|word| word.to_be_bytes()));
        }
        None => out.extend(Reg::split(held).0.to_be_bytes()),
    }
}

/// Digits in base 10,000, after their count, the power of the first, the sign and the scale.
fn write_numeric(value: Numeric, out: &mut Vec<u8>) {
    let mut groups = [0_u16; 11];
    let mut first = groups.len();
    let mut rest = value.mantissa.unsigned_abs();
    let fraction_groups = value.scale.div_ceil(4);
    // Groups are aligned to the decimal point, so the last may be padded.
    let mut padding = 10_u16.pow(u32::from(fraction_groups) * 4 - u32::from(value.scale));
    while rest > 0 {
        let base = u128::from(10_000 / padding);
        first -= 1;
        groups[first] = (rest % base) as u16 * padding;
        (rest, padding) = (rest / base, 1);
    }
    let groups = &groups[first..];
    let count = groups.iter().rposition(|&group| group != 0).map_or(0, |last| last + 1);
    let weight = if count == 0 { 0 } else { groups.len() as i16 - 1 - i16::from(fraction_groups) };
    let sign = if value.mantissa < 0 { NUMERIC_NEGATIVE } else { 0 };
    let header = [count as u16, weight as u16, sign, value.scale.into()];
    out.extend(header.iter().chain(&groups[..count]).flat_map(|word| word.to_be_bytes()));
}

fn write_array(element: Type, elements: &[u8], out: &mut Vec<u8>) {
    let count = row::cells(elements).count() as u32;
    let has_null = row::cells(elements).any(|cell| cell.is_null());
    let header = [u32::from(count > 0), has_null.into(), element.oid(), count, 1];
    out.extend(header[..if count > 0 { 5 } else { 3 }].iter().flat_map(|word| word.to_be_bytes()));
    for value in row::values(elements) {
        let start = out.len();
        out.extend([0; 4]);
        write_binary(element, &value, out);
        let length = if value.is_null() { -1 } else { (out.len() - start - 4) as i32 };
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }
}

/// Reads a value that is all of `bytes`.
pub fn parse_binary(ty: Type, bytes: &[u8]) -> Result<Value<'_>> {
    let mut input = Input(bytes);
    let value = match ty {
        Type::Text | Type::Varchar | Type::Char => return Ok(utf8(bytes)?.into()),
        Type::Bytea => return Ok(Value::Bytes(bytes.into())),
        Type::Json => return parse_text(ty, utf8(bytes)?, &Zone::utc()),
        Type::Jsonb => match input.take()? {
            [JSONB_VERSION] => return parse_text(ty, utf8(input.0)?, &Zone::utc()),
            [other] => {
                return Err(Error::new(SqlState::INTERNAL_ERROR, format!("unsupported jsonb version number {other}")));
            }
        },
        Type::Name => return whole_name(utf8(bytes)?),
        Type::Uuid => Value::Bytes(input.slice(16)?.into()),
        Type::Oid => Value::Int(u32::from_be_bytes(input.take()?).into()),
        Type::Byte => byte_to_text(u8::from_be_bytes(input.take()?)).into(),
        Type::Bool => Value::Bool(input.take()? != [0]),
        Type::Int2 => Value::Int(i16::from_be_bytes(input.take()?).into()),
        Type::Int4 => Value::Int(input.i32()?.into()),
        Type::Int8 => Value::Int(input.i64()?),
        Type::Float4 => Value::Float(f32::from_be_bytes(input.take()?).into()),
        Type::Float8 => Value::Float(f64::from_be_bytes(input.take()?)),
        Type::Numeric => Value::Numeric(input.numeric()?),
        Type::Date => Value::Int(match input.i32()? {
            i32::MIN => i64::MIN,
            i32::MAX => i64::MAX,
            days => time::date(days.into())?,
        }),
        Type::Time => Value::Int(match input.i64()? {
            micros @ 0..=DAY => micros,
            _ => return Err(time::out_of_range("time")),
        }),
        Type::Timestamp | Type::TimestampTz => Value::Int(match input.i64()? {
            micros if time::is_infinite(micros) => micros,
            micros => time::timestamp(Some(micros))?,
        }),
        Type::Interval => Value::Interval(Interval { micros: input.i64()?, days: input.i32()?, months: input.i32()? }),
        Type::Reg(_) | Type::Int2Vector | Type::OidVector | Type::Record => return Err(no_input(ty)),
        Type::Array(element) => input.array(*element)?,
    };
    if input.0.is_empty() { Ok(value) } else { Err(invalid("incorrect binary data format")) }
}

/// The binary form of a name is not cut short, as its text is.
fn whole_name(text: &str) -> Result<Value<'_>> {
    let is_whole = identifier::parse_name(text).len() == text.len();
    is_whole.then(|| text.into()).ok_or_else(|| Error::new(SqlState::NAME_TOO_LONG, "identifier too long"))
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn slice(&mut self, length: usize) -> Result<&'a [u8]> {
        let too_short = || Error::new(SqlState::PROTOCOL_VIOLATION, "insufficient data left in message");
        self.0.split_off(..length).ok_or_else(too_short)
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.slice(N)?.try_into().expect("the slice has that length"))
    }

    fn u16(&mut self) -> Result<u16> {
        self.take().map(u16::from_be_bytes)
    }

    fn i32(&mut self) -> Result<i32> {
        self.take().map(i32::from_be_bytes)
    }

    fn i64(&mut self) -> Result<i64> {
        self.take().map(i64::from_be_bytes)
    }

    fn numeric(&mut self) -> Result<Numeric> {
        let invalid = |part: &str| invalid(&format!("invalid {part} in external \"numeric\" value"));
        let (count, weight, sign, scale) = (self.u16()?, self.u16()? as i16, self.u16()?, self.u16()?);
        match sign {
            0 | NUMERIC_NEGATIVE if scale < 0x4000 => {}
            0 | NUMERIC_NEGATIVE => return Err(invalid("scale")),
            NUMERIC_NAN.. => return Err(Numeric::not_finite()),
            _ => return Err(invalid("sign")),
        }
        let groups = self.slice(usize::from(count) * 2)?.chunks(2).map(|pair| u16::from_be_bytes([pair[0], pair[1]]));
        if groups.clone().any(|group| group >= 10_000) {
            return Err(invalid("digit"));
        }
        let digits = groups.flat_map(|group| [1000, 100, 10, 1].map(|unit| (group / unit % 10) as u8));
        let length = (i64::from(weight) + 1) * 4 + i64::from(scale);
        let digits = digits.chain(std::iter::repeat(0)).take(length.max(0) as usize);
        if length.max(scale.into()) <= SHORT_DIGITS {
            let size = digits.fold(0_i64, |size, digit| size * 10 + i64::from(digit));
            return Ok(Numeric { mantissa: if sign == 0 { size } else { -size }.into(), scale: scale as u8 });
        }
        Numeric::from_digits(sign == NUMERIC_NEGATIVE, digits, scale.into())
    }

    fn array(&mut self, element: Type) -> Result<Value<'static>> {
        let (dimensions, _has_null, oid) = (self.i32()?, self.i32()?, self.i32()? as u32);
        if oid != element.oid() {
            let (expected, given) = (element.oid(), Type::from_oid(oid).map_or("-".into(), |ty| ty.to_string()));
            let message = format!(
                "binary data has array element type {oid} ({given}) instead of expected {expected} ({element})"
            );
            return Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
        }
        let (count, lower_bound) = match dimensions {
            ..0 => return Err(invalid(&format!("invalid number of dimensions: {dimensions}"))),
            0 => (0, 1),
            1 => (self.i32()? as u32, self.i32()?),
            _ => return Err(array::multidimensional()),
        };
        if lower_bound != 1 && count > 0 {
            return Err(array::not_from_one());
        }
        let mut packed = Vec::new();
        for _ in 0..count {
            match self.i32()? {
                -1 => row::pack(&Value::Null, &mut packed),
                length => row::pack(&parse_binary(element, self.slice(length as u32 as usize)?)?, &mut packed),
            }
        }
        Ok(Value::Array(packed.into()))
    }
}

fn invalid(message: &str) -> Error {
    Error::new(SqlState::INVALID_BINARY_REPRESENTATION, message)
}
