//! The last step of a variance or a standard deviation.

use num_bigint::{BigInt, Sign};

use super::wide::Wide;
use super::{Numeric, quotient_scale};
use crate::Result;

impl Numeric {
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
