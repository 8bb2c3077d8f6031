//! The text of integers and floats.

use std::fmt::LowerExp;
use std::io::Write;
use std::str::FromStr;

use super::{split_sign, trim};
use crate::{Error, Result, SqlState, Type};

#[inline]
pub(super) fn parse_int(ty: Type, text: &str) -> Result<i64> {
    parse_int_within(ty, text, |value| ty.holds(value))
}

/// Perhaps a minus, and too few digits to overflow.
#[inline]
pub(super) fn parse_plain_int(text: &[u8]) -> Option<i64> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    let append = |value: i64, digit: &u8| digit.is_ascii_digit().then(|| value * 10 + i64::from(digit - b'0'));
    let magnitude = match digits.len() {
        4..=8 => parse_digits_at_once(digits),
        1..=18 => digits.iter().try_fold(0, append),
        _ => None,
    };
    Some(sign * magnitude?)
}

/// Four to eight digits, as the bytes of one word. With no loop, numbers of mixed lengths mispredict no branch.
#[inline]
fn parse_digits_at_once(text: &[u8]) -> Option<i64> {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    let [first, last] = [text.first_chunk()?, text.last_chunk()?].map(|&half| u64::from(u32::from_le_bytes(half)));
    let padding = 8 * (8 - text.len());
    let digits = (first << padding | last << 32) ^ ((u64::from(b'0') * EACH_BYTE) << padding);
    // Adding this sets the top bit of a byte that is over nine.
    let are_digits = (digits | digits.wrapping_add(0x76 * EACH_BYTE)) & (0x80 * EACH_BYTE) == 0;
    are_digits.then(|| {
        let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        ((fours & 0xffff) * 10_000 + (fours >> 32)) as i64
    })
}

#[inline]
pub(super) fn parse_int_within(ty: Type, text: &str, fits: impl Fn(i64) -> bool) -> Result<i64> {
    match trim(text).parse::<i64>() {
        Ok(value) if fits(value) => Ok(value),
        _ => Err(int_fault(ty, text, &fits)),
    }
}

/// Digits that are out of range are blamed before whatever follows them.
#[cold]
fn int_fault(ty: Type, text: &str, fits: &dyn Fn(i64) -> bool) -> Error {
    let number = trim(text);
    let unsigned = split_sign(number).1;
    let digits = unsigned.bytes().take_while(u8::is_ascii_digit).count();
    if digits == 0 || number[..number.len() - unsigned.len() + digits].parse().is_ok_and(fits) {
        return Error::invalid_text(ty, text);
    }
    out_of_range(format!("value \"{text}\""), ty)
}

#[inline]
pub(super) fn write_int(value: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

pub(crate) fn parse_float(ty: Type, text: &str) -> Result<f64> {
    let number = trim(text);
    let value = if ty == Type::Float4 { number.parse::<f32>().map(f64::from) } else { number.parse() };
    let value = value.map_err(|_| Error::invalid_text(ty, text))?;
    let has_digits = || number.bytes().take_while(|byte| !byte.is_ascii_alphabetic()).any(|byte| byte > b'0');
    if (value == 0.0 || value.is_infinite()) && has_digits() {
        return Err(out_of_range(format!("\"{text}\""), ty));
    }
    Ok(value)
}

/// The fewest digits that read back as the same value.
pub(super) fn write_float(ty: Type, value: f64, out: &mut Vec<u8>) {
    let mut buffer = ryu::Buffer::new();
    let is_real = ty == Type::Float4;
    let plain = if is_real { f64::from(1e-4_f32)..1e6 } else { 1e-4..1e15 };
    let text = match value {
        _ if value.is_nan() => "NaN",
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ if value != 0.0 && !plain.contains(&value.abs()) => {
            return match is_real {
                true => write_scientific(value as f32, f32::MANTISSA_DIGITS, out),
                false => write_scientific(value, f64::MANTISSA_DIGITS, out),
            };
        }
        _ if is_real => buffer.format_finite(value as f32),
        _ => buffer.format_finite(value),
    };
    out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes());
}

/// PostgreSQL passes over digits that lie exactly between two floats, though they would read back: it writes `1e23`
/// as `9.999999999999999e+22`.
fn write_scientific<F: LowerExp + FromStr + PartialEq>(value: F, bits: u32, out: &mut Vec<u8>) {
    let shortest = format!("{value:e}");
    let places = shortest.bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit).count() - 1;
    let nearest = |places| format!("{value:.places$e}");
    for text in [nearest(places), shortest].into_iter().chain((places + 1..).map(nearest)) {
        let (digits, exponent) = text.split_once('e').expect("it is written with an exponent");
        let exponent: i32 = exponent.parse().expect("an exponent is an integer");
        if text.parse().is_ok_and(|read: F| read == value) && !is_midpoint(digits, exponent, bits) {
            return write!(out, "{digits}e{exponent:+03}").expect("a vector takes any write");
        }
    }
}

/// Whether the decimal takes exactly one more bit than a float has.
fn is_midpoint(digits: &str, exponent: i32, bits: u32) -> bool {
    let digits = digits.replace(['-', '.'], "");
    let odd_part = || {
        let whole: u128 = digits.parse().ok()?;
        let zeros = u32::try_from(exponent + 1 - digits.len() as i32).ok()?;
        (whole >> whole.trailing_zeros()).checked_mul(5_u128.checked_pow(zeros)?)
    };
    odd_part().is_some_and(|odd| odd.ilog2() == bits)
}

fn out_of_range(what: String, ty: Type) -> Error {
    Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, format!("{what} is out of range for type {ty}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_integer_is_read_as_any_other() {
        for length in 1..=18 {
            let digits = &b"987654321098765432"[..length];
            for (at, byte) in (0..length).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
                let text = [&digits[..at], &[byte], &digits[at + 1..]].concat();
                let general = str::from_utf8(&text).ok().and_then(|text| text.parse().ok()).filter(|_| byte != b'+');
                assert_eq!(parse_plain_int(&text), general, "{text:?}");
            }
        }
    }
}
