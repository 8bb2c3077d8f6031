//! Decimals of any size, for the steps of a calculation that outgrow `i128`.

use arrow_buffer::i256;
use num_bigint::{BigInt, Sign};

use super::{Leading, MAX_DIGITS, MAX_SCALE, MIN_SIGNIFICANT, Numeric, overflow, quotient_scale};
use crate::Result;

/// `mantissa / 10^scale`.
pub(super) struct Wide {
    pub mantissa: BigInt,
    pub scale: i32,
}

pub(super) fn power_of_ten(exponent: i32) -> BigInt {
    BigInt::from(10).pow(exponent.unsigned_abs())
}

impl From<Numeric> for Wide {
    fn from(value: Numeric) -> Self {
        Self { mantissa: value.mantissa.into(), scale: value.scale.into() }
    }
}

impl Wide {
    pub fn from_i256(mantissa: i256, scale: u8) -> Self {
        Self { mantissa: BigInt::from_signed_bytes_le(&mantissa.to_le_bytes()), scale: scale.into() }
    }

    /// Applies `operation` to the mantissas at their common scale.
    #[cold]
    pub fn combine(a: Numeric, b: Numeric, operation: fn(BigInt, BigInt) -> BigInt) -> Self {
        let scale = a.scale.max(b.scale).into();
        Self { mantissa: operation(Self::from(a).truncated(scale), Self::from(b).truncated(scale)), scale }
    }

    #[cold]
    pub fn product(a: Numeric, b: Numeric) -> Self {
        Self { mantissa: BigInt::from(a.mantissa) * b.mantissa, scale: i32::from(a.scale) + i32::from(b.scale) }
    }

    #[cold]
    pub fn divide(self, divisor: Numeric) -> Result<Numeric> {
        let scale = quotient_scale(self.leading(), self.scale, divisor)?;
        // One more digit, cut off, is all that rounding needs.
        let mantissa = self.truncated(scale + 1 + i32::from(divisor.scale)) / divisor.mantissa;
        Self { mantissa, scale: scale + 1 }.round(scale)
    }

    /// The mantissa at another scale.
    pub fn truncated(&self, scale: i32) -> BigInt {
        let unit = power_of_ten(scale - self.scale);
        if scale < self.scale { &self.mantissa / unit } else { &self.mantissa * unit }
    }

    #[cold]
    pub fn fit(self) -> Result<Numeric> {
        self.round(self.scale.max(0))
    }

    /// Rounds to `wanted` fraction digits, or to as many as fit.
    pub fn round(&self, wanted: i32) -> Result<Numeric> {
        let Some(whole_digits) = self.whole_digits() else {
            return Ok(Numeric { mantissa: 0, scale: wanted.min(MAX_SCALE) as u8 });
        };
        let scale = wanted.min(MAX_DIGITS - whole_digits).min(MAX_SCALE);
        let is_too_small = scale < wanted && whole_digits + scale < MIN_SIGNIFICANT;
        if scale < 0 || is_too_small {
            return Err(overflow());
        }
        let half = if self.mantissa.sign() == Sign::Minus { -5 } else { 5 };
        let mantissa: BigInt = (self.truncated(scale + 1) + half) / 10;
        // Rounding up can carry into one digit too many.
        Numeric::exactly((&mantissa).try_into().ok(), scale as u8).map_or_else(|| Self { mantissa, scale }.fit(), Ok)
    }

    /// `None` for zero.
    fn whole_digits(&self) -> Option<i32> {
        (self.mantissa.sign() != Sign::NoSign).then(|| self.mantissa.magnitude().to_string().len() as i32 - self.scale)
    }

    pub fn leading(&self) -> Leading {
        let weight = self.whole_digits().map_or(0, |digits| (digits - 1).div_euclid(4));
        let digit = self.truncated(-weight * 4).magnitude().try_into().expect("it is below 10,000");
        Leading { weight, digit }
    }
}
