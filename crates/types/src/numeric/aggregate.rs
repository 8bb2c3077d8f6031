//! The last step of a sum, an average, a variance or a standard deviation.

use arrow_buffer::i256;
use num_bigint::{BigInt, Sign};

use super::wide::Wide;
use super::{Numeric, quotient_scale, shift};
use crate::Result;

impl Numeric {
    /// The sum of parts that are each a mantissa and a scale. Given the `count` of values in them, it is their average.
    pub fn total(parts: impl Iterator<Item = (i256, u8)> + Clone, count: Option<i64>) -> Result<Self> {
        let scale = parts.clone().map(|(_, scale)| scale).max().unwrap_or(0);
        let add = |sum: i128, (part, own): (i256, u8)| sum.checked_add(shift(part.to_i128()?, (scale - own).into())?);
        if let Some(sum) = Self::exactly(parts.clone().try_fold(0, add), scale) {
            return count.map_or(Ok(sum), |count| sum.checked_div(count.into()));
        }
        let mantissa = parts.map(|(part, own)| Wide::from_i256(part, own).truncated(scale.into())).sum();
        let sum = Wide { mantissa, scale: scale.into() };
        match count {
            Some(count) => sum.divide(count.into()),
            None => sum.fit(),
        }
    }

    /// `dividend / 10^scale / divisor`, or its square `root`, at the scale that PostgreSQL gives the quotient.
    pub fn variance(dividend: BigInt, scale: i32, divisor: i128, root: bool) -> Result<Self> {
        if dividend.sign() != Sign::Plus {
            return Ok(Self::default());
        }
        let (dividend, divisor) = (Wide { mantissa: dividend, scale }, Self { mantissa: divisor, scale: 0 });
        if !root {
            return dividend.divide(divisor);
        }
        // The variance is rounded first, but need not fit a numeric.
        let scale = quotient_scale(dividend.leading(), scale, divisor)?;
        let variance = Wide { mantissa: (dividend.truncated(scale + 1) / divisor.mantissa + 5) / 10, scale };
        Wide { mantissa: variance.truncated(2 * (scale + 1)).sqrt(), scale: scale + 1 }.round(scale)
    }
}
