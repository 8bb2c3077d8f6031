//! The numbers of `jsonb`. They have PostgreSQL's range, far beyond that of [`Numeric`](crate::Numeric), so they are
//! kept and compared as text.

use std::cmp::Ordering;

use crate::format::split_sign;
use crate::{Error, Result, SqlState};

const MAX_WHOLE_DIGITS: i64 = 131_072;
const MAX_SCALE: i64 = 16_383;
/// Even zero is refused with an exponent of this size.
const EXPONENT_LIMIT: u32 = i32::MAX as u32 / 2;

/// Writes a number token with no exponent, and with as many decimal places as it shows.
pub(super) fn write_plain(token: &str, out: &mut Vec<u8>) -> Result<()> {
    let overflow = || Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "value overflows numeric format");
    let (is_negative, unsigned) = split_sign(token);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let exponent = exponent.parse().ok().filter(|exponent: &i32| exponent.unsigned_abs() < EXPONENT_LIMIT);
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let scale = fraction.len() as i64 - i64::from(exponent.ok_or_else(overflow)?);

    let mut digits = whole.bytes().chain(fraction.bytes()).skip_while(|&digit| digit == b'0');
    let count = digits.clone().count() as i64;
    let whole_digits = if count == 0 { 0 } else { (count - scale).max(0) };
    if whole_digits > MAX_WHOLE_DIGITS || scale > MAX_SCALE {
        return Err(overflow());
    }
    out.extend((is_negative && count > 0).then_some(b'-'));
    out.extend(digits.by_ref().chain(std::iter::repeat(b'0')).take(whole_digits as usize));
    out.extend((whole_digits == 0).then_some(b'0'));
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + (scale - count).max(0) as usize, b'0');
        out.extend(digits);
    }
    Ok(())
}

/// A number that [`write_plain`] wrote, without what does not affect its value.
#[derive(PartialEq, Eq)]
pub(super) struct Decimal<'a> {
    is_negative: bool,
    whole: &'a str,
    /// Without trailing zeros.
    fraction: &'a str,
}

impl<'a> Decimal<'a> {
    pub fn new(plain: &'a str) -> Self {
        let (is_negative, unsigned) = split_sign(plain);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        Self { is_negative, whole, fraction: fraction.trim_end_matches('0') }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let size = |number: &Self| (number.whole.len(), number.whole, number.fraction);
        let by_size = size(self).cmp(&size(other));
        other.is_negative.cmp(&self.is_negative).then(if self.is_negative { by_size.reverse() } else { by_size })
    }

    pub fn encode_key(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend((1 << 31 | self.whole.len() as u32).to_be_bytes());
        out.extend(self.whole.bytes().chain(self.fraction.bytes()).chain([0]));
        if self.is_negative {
            out[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }

    /// The nearest integer, if it fits. A half goes away from zero.
    pub fn round(&self) -> Option<i64> {
        let size = self.whole.parse::<i128>().ok()?.checked_add((self.fraction >= "5").into())?;
        if self.is_negative { -size } else { size }.try_into().ok()
    }
}
