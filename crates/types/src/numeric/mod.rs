//! Exact decimals of up to 38 digits, each with a scale of its own.
//!
//! Arithmetic gives PostgreSQL's scales. It works in `i128` where that is enough, and otherwise exactly, as a [`Wide`]
//! that is then made to fit: fraction digits past the 38th digit are rounded away, and whole ones are an error.

mod aggregate;
mod power;
mod text;
mod whole;
mod wide;

use std::cmp::Ordering;
use std::ops::Neg;

use arrow_buffer::i256;

use crate::{Error, Result, SqlState};
use wide::Wide;

const MAX_DIGITS: i32 = 38;
const MAX_SCALE: i32 = u8::MAX as i32;
/// How many significant digits an inexact result has, at least.
const MIN_SIGNIFICANT: i32 = 16;

static POWERS_OF_TEN: [i128; MAX_DIGITS as usize + 1] = {
    let mut powers = [1; MAX_DIGITS as usize + 1];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// `mantissa / 10^scale`. `==` tells `1.0` from `1.00`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Numeric {
    pub mantissa: i128,
    pub scale: u8,
}

#[derive(Clone, Copy)]
pub(crate) enum Rounding {
    /// A half goes away from zero.
    Nearest,
    TowardZero,
    Down,
    Up,
}

impl Numeric {
    /// An Arrow decimal column has one scale, so each value brings its own in the upper half of a 256-bit slot.
    #[inline]
    pub fn to_slot(self) -> i256 {
        i256::from_parts(self.mantissa as u128, self.scale.into())
    }

    #[inline]
    pub fn from_slot(slot: i256) -> Self {
        let (mantissa, scale) = slot.to_parts();
        Self { mantissa: mantissa as i128, scale: scale as u8 }
    }

    #[inline(always)]
    pub fn checked_add(self, other: Self) -> Result<Self> {
        let sum = self.aligned(other).and_then(|(a, b, scale)| Self::exactly(a.checked_add(b), scale));
        sum.map_or_else(|| rarely(move || Wide::combine(self, other, |a, b| a + b).fit()), Ok)
    }

    #[inline(always)]
    pub fn checked_sub(self, other: Self) -> Result<Self> {
        self.checked_add(-other)
    }

    #[inline]
    pub fn checked_mul(self, other: Self) -> Result<Self> {
        let scale = self.scale.checked_add(other.scale);
        let product = scale.and_then(|scale| Self::exactly(multiply(self.mantissa, other.mantissa), scale));
        product.map_or_else(|| rarely(move || Wide::product(self, other).fit()), Ok)
    }

    pub fn checked_div(self, divisor: Self) -> Result<Self> {
        let scale = quotient_scale(self.leading(), self.scale.into(), divisor)?;
        let narrow = || {
            let dividend = shift(self.mantissa, scale - i32::from(self.scale) + i32::from(divisor.scale))?;
            let quotient = dividend / divisor.mantissa;
            let remainder = dividend - quotient * divisor.mantissa;
            let is_nearer_above = remainder.unsigned_abs() * 2 >= divisor.mantissa.unsigned_abs();
            let step = if is_nearer_above { dividend.signum() * divisor.mantissa.signum() } else { 0 };
            Self::exactly(quotient.checked_add(step), scale.try_into().ok()?)
        };
        narrow().map_or_else(|| Wide::from(self).divide(divisor), Ok)
    }

    pub fn checked_rem(self, divisor: Self) -> Result<Self> {
        if divisor.mantissa == 0 {
            return Err(Error::division_by_zero());
        }
        let remainder = self.aligned(divisor).map(|(a, b, scale)| Self { mantissa: a % b, scale });
        remainder.map_or_else(|| Wide::combine(self, divisor, |a, b| a % b).fit(), Ok)
    }

    /// Rounds or pads to `scale` fraction digits, with a half going away from zero. A negative scale rounds to tens,
    /// hundreds and so on.
    #[inline]
    pub fn round(self, scale: i32) -> Result<Self> {
        if scale == i32::from(self.scale) { Ok(self) } else { self.rescale(scale, Rounding::Nearest) }
    }

    pub(crate) fn rescale(self, scale: i32, rounding: Rounding) -> Result<Self> {
        let scale = scale.clamp(-MAX_SCALE, MAX_SCALE);
        let dropped = i32::from(self.scale) - scale;
        if self.mantissa == 0 {
            return Ok(Self { mantissa: 0, scale: scale.max(0) as u8 });
        }
        if dropped <= 0 {
            let padding = (-dropped).min(MAX_DIGITS - self.digits());
            let mantissa = self.mantissa * POWERS_OF_TEN[padding as usize];
            return Ok(Self { mantissa, scale: self.scale + padding as u8 });
        }
        let unit = POWERS_OF_TEN.get(dropped as usize);
        let (kept, rest) = unit.map_or((0, self.mantissa), |unit| (self.mantissa / unit, self.mantissa % unit));
        let goes_outward = match rounding {
            Rounding::Nearest => unit.is_some_and(|unit| rest.abs() >= unit / 2),
            Rounding::TowardZero => false,
            Rounding::Down => rest < 0,
            Rounding::Up => rest > 0,
        };
        let kept = if goes_outward { kept + rest.signum() } else { kept };
        Self::exactly(shift(kept, (-scale).max(0)), scale.max(0) as u8).ok_or_else(overflow)
    }

    /// The nearest integer, if it is a `bigint`.
    pub fn to_i64(self) -> Option<i64> {
        self.round(0).ok()?.mantissa.try_into().ok()
    }

    /// The nearest float, so that equal values give equal floats and order is kept.
    #[inline]
    pub fn to_f64(self) -> f64 {
        // Both operands are exact, so the division rounds once.
        if self.mantissa.unsigned_abs() < 1 << f64::MANTISSA_DIGITS && self.scale <= 18 {
            return self.mantissa as i64 as f64 / POWERS_OF_TEN[usize::from(self.scale)] as i64 as f64;
        }
        self.to_string().parse().expect("a decimal reads as a float")
    }

    /// By value: `1.0` equals `1.00`.
    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        match self.aligned(other) {
            Some((a, b, _)) => a.cmp(&b),
            // The one that had to be scaled up has outgrown the other.
            None if self.scale < other.scale => self.mantissa.cmp(&0),
            None => 0.cmp(&other.mantissa),
        }
    }

    pub fn abs(self) -> Self {
        Self { mantissa: self.mantissa.abs(), ..self }
    }

    /// The `n` for which `10^(n - 1) <= |self| < 10^n`, unless it is zero.
    pub(crate) fn whole_digits(self) -> i32 {
        self.digits() - i32::from(self.scale)
    }

    /// Whether the mantissa has no more digits than this.
    #[inline]
    pub(crate) fn has_at_most(self, digits: u8) -> bool {
        POWERS_OF_TEN.get(usize::from(digits)).is_none_or(|&limit| self.mantissa.unsigned_abs() < limit as u128)
    }

    fn digits(self) -> i32 {
        let magnitude = self.mantissa.unsigned_abs();
        u64::try_from(magnitude)
            .map_or_else(|_| magnitude.checked_ilog10(), u64::checked_ilog10)
            .map_or(0, |log| log as i32 + 1)
    }

    #[inline]
    fn exactly(mantissa: Option<i128>, scale: u8) -> Option<Self> {
        let fits = |mantissa: &i128| mantissa.unsigned_abs() < const { 10_u128.pow(MAX_DIGITS as u32) };
        Some(Self { mantissa: mantissa.filter(fits)?, scale })
    }

    /// Both mantissas at the greater scale, and that scale.
    #[inline]
    fn aligned(self, other: Self) -> Option<(i128, i128, u8)> {
        let gap = self.scale.abs_diff(other.scale).into();
        Some(match self.scale.cmp(&other.scale) {
            Ordering::Equal => (self.mantissa, other.mantissa, self.scale),
            Ordering::Less => (shift(self.mantissa, gap)?, other.mantissa, other.scale),
            Ordering::Greater => (self.mantissa, shift(other.mantissa, gap)?, self.scale),
        })
    }

    fn leading(self) -> Leading {
        if self.mantissa == 0 {
            return Leading::default();
        }
        let weight = (self.whole_digits() - 1).div_euclid(4);
        let below = weight * 4 + i32::from(self.scale);
        let (magnitude, unit) = (self.mantissa.abs(), POWERS_OF_TEN[below.unsigned_abs() as usize]);
        Leading { weight, digit: if below < 0 { magnitude * unit } else { magnitude / unit } }
    }
}

/// A number's first digit in base 10,000, and the power that it stands for. PostgreSQL picks scales by them.
#[derive(Default)]
struct Leading {
    weight: i32,
    digit: i128,
}

fn quotient_scale(dividend: Leading, dividend_scale: i32, divisor: Numeric) -> Result<i32> {
    if divisor.mantissa == 0 {
        return Err(Error::division_by_zero());
    }
    let Leading { weight, digit } = divisor.leading();
    let weight = dividend.weight - weight - i32::from(dividend.digit <= digit);
    Ok((MIN_SIGNIFICANT - weight * 4).max(dividend_scale).max(divisor.scale.into()))
}

/// Most mantissas fit 64 bits, and then their product needs no check.
#[inline]
fn multiply(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

/// `mantissa * 10^places`.
#[inline]
fn shift(mantissa: i128, places: i32) -> Option<i128> {
    if mantissa == 0 { Some(0) } else { multiply(mantissa, *POWERS_OF_TEN.get(places as usize)?) }
}

/// Keeps work out of the loop that may need it, which can then hold its values in registers.
#[cold]
#[inline(never)]
fn rarely<T>(work: impl FnOnce() -> T) -> T {
    work()
}

fn overflow() -> Error {
    Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "value overflows numeric format")
        .with_detail(format!("A numeric holds {MAX_DIGITS} digits, within {MAX_SCALE} places after the decimal point."))
}

impl From<i64> for Numeric {
    #[inline]
    fn from(value: i64) -> Self {
        Self { mantissa: value.into(), scale: 0 }
    }
}

impl Neg for Numeric {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self { mantissa: -self.mantissa, ..self }
    }
}
