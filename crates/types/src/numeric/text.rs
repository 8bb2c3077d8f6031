//! Decimals to and from their digits.

use std::fmt;
use std::str::FromStr;

use num_bigint::{BigInt, Sign};

use super::wide::Wide;
use super::{MAX_DIGITS, Numeric};
use crate::format::{split_sign, trim};
use crate::{Error, Result, Type};

/// Exponents are clamped to this, which is far outside the range of any value.
const MAX_EXPONENT: i64 = 1 << 29;

impl Numeric {
    /// Those of the mantissa, without its sign.
    #[inline]
    pub(crate) fn write_digits(self, buffer: &mut itoa::Buffer) -> &str {
        let magnitude = self.mantissa.unsigned_abs();
        match u64::try_from(magnitude) {
            Ok(small) => buffer.format(small),
            Err(_) => buffer.format(magnitude),
        }
    }

    pub(crate) fn write(self, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let digits = self.write_digits(&mut buffer);
        let scale = usize::from(self.scale);
        let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
        if self.mantissa < 0 {
            out.push(b'-');
        }
        out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
        if scale > 0 {
            out.push(b'.');
            out.resize(out.len() + scale - fraction.len(), b'0');
            out.extend_from_slice(fraction);
        }
    }

    /// The quick way to read a short number with no exponent. It gives up on anything else.
    #[inline]
    pub(crate) fn parse_plain(text: &[u8]) -> Option<Self> {
        text.strip_prefix(b"-").map_or_else(|| parse_short(text), |unsigned| Some(-parse_short(unsigned)?))
    }

    /// `digits / 10^scale`, of any number of digits from 0 to 9.
    pub(crate) fn from_digits(is_negative: bool, digits: impl Iterator<Item = u8>, scale: i64) -> Result<Self> {
        let mut digits = digits.skip_while(|&digit| digit == 0);
        // Rounding looks at only one digit past those that fit.
        let kept: Vec<u8> = digits.by_ref().take(MAX_DIGITS as usize + 1).collect();
        let scale = (scale - digits.count() as i64).clamp(-MAX_EXPONENT, MAX_EXPONENT) as i32;
        let sign = if is_negative { Sign::Minus } else { Sign::Plus };
        Wide { mantissa: BigInt::from_radix_be(sign, &kept, 10).expect("the digits are decimal"), scale }.fit()
    }

    /// The first `digits` significant digits of a float, without trailing zeros.
    pub(crate) fn from_float(value: f64, digits: usize) -> Result<Self> {
        if !value.is_finite() {
            return Err(Self::not_finite());
        }
        let text = format!("{value:.*e}", digits - 1);
        let (mantissa, exponent) = text.split_once('e').expect("it is written with an exponent");
        format!("{}e{exponent}", mantissa.trim_end_matches('0')).parse()
    }

    pub(crate) fn not_finite() -> Error {
        Error::unsupported("NaN or Infinity in type numeric")
    }
}

impl FromStr for Numeric {
    type Err = Error;

    #[inline]
    fn from_str(text: &str) -> Result<Self> {
        let (is_negative, unsigned) = split_sign(trim(text));
        match parse_short(unsigned.as_bytes()) {
            Some(value) => Ok(if is_negative { -value } else { value }),
            None => parse_any(is_negative, unsigned).unwrap_or_else(|| Err(Error::invalid_text(Type::Numeric, text))),
        }
    }
}

/// Digits and perhaps a point, few enough for a `u64`.
#[inline]
fn parse_short(text: &[u8]) -> Option<Numeric> {
    if text.len() > 19 || matches!(text, b"" | b".") {
        return None;
    }
    let (mut mantissa, mut scale) = (0, None);
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => mantissa = mantissa * 10 + u64::from(byte - b'0'),
            b'.' if scale.is_none() => scale = Some((text.len() - at - 1) as u8),
            _ => return None,
        }
    }
    Some(Numeric { mantissa: mantissa.into(), scale: scale.unwrap_or(0) })
}

/// `None` if it is not a number.
fn parse_any(is_negative: bool, text: &str) -> Option<Result<Numeric>> {
    if ["nan", "inf", "infinity"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
        return Some(Err(Numeric::not_finite()));
    }
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exponent = exponent.parse::<i64>().ok()?.clamp(-MAX_EXPONENT, MAX_EXPONENT);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = whole.bytes().chain(fraction.bytes()).map(|byte| byte.wrapping_sub(b'0'));
    let is_number = whole.len() + fraction.len() > 0 && digits.clone().all(|digit| digit < 10);
    is_number.then(|| Numeric::from_digits(is_negative, digits, fraction.len() as i64 - exponent))
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        f.pad(&String::from_utf8_lossy(&text))
    }
}
