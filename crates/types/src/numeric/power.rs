//! Square roots, powers and logarithms of decimals.

use std::f64::consts::{self, LOG10_E};
use std::sync::LazyLock;

use num_bigint::{BigInt, Sign};

use super::wide::{Wide, power_of_ten};
use super::{MAX_DIGITS, MAX_SCALE, MIN_SIGNIFICANT, Numeric};
use crate::{Error, Result};

/// The scale of the fixed-point numbers below: enough for 38 digits of a result after 38 are lost to an exponent.
const SCALE: i32 = 100;
/// The greatest exponent that is applied by multiplying.
const MAX_EXACT_EXPONENT: u32 = 256;

static ONE: LazyLock<BigInt> = LazyLock::new(|| power_of_ten(SCALE));
static LN_10: LazyLock<BigInt> = LazyLock::new(|| ln_fixed(&*ONE * 10));

impl Numeric {
    pub(crate) fn sqrt(self) -> Result<Self> {
        if self.mantissa < 0 {
            return Err(Error::negative_square_root());
        }
        let scale = (MIN_SIGNIFICANT - (self.leading().weight * 2 + 1)).max(self.scale.into());
        Wide { mantissa: Wide::from(self).truncated(2 * (scale + 1)).sqrt(), scale: scale + 1 }.round(scale)
    }

    pub(crate) fn power(self, exponent: Self) -> Result<Self> {
        let whole = exponent.round(0).ok().filter(|whole| whole.compare(exponent).is_eq()).map(|whole| whole.mantissa);
        if self.mantissa == 0 && exponent.mantissa < 0 {
            return Err(Error::zero_to_negative_power());
        }
        if self.mantissa < 0 && whole.is_none() {
            return Err(Error::complex_power());
        }
        let small = whole.and_then(|whole| i32::try_from(whole).ok());
        let mut scale = MIN_SIGNIFICANT.max(self.scale.into());
        if let Some(exponent) = small.filter(|exponent| exponent.unsigned_abs() <= MAX_EXACT_EXPONENT) {
            return self.exact_power(exponent, scale + 1).round(scale);
        }
        if self.mantissa == 0 {
            return Self::default().round(if small.is_some() { scale } else { MIN_SIGNIFICANT });
        }
        let logarithm = ln(self.abs());
        let (magnitude, tens) = exp(&logarithm * exponent.mantissa / power_of_ten(exponent.scale.into()));
        if small.is_none() {
            let weight = power_weight(logarithm, self.abs().logarithm_weight()?, exponent);
            scale = (MIN_SIGNIFICANT - weight).max(self.scale.max(exponent.scale).into());
        }
        let is_negative = self.mantissa < 0 && whole.is_some_and(|whole| whole % 2 != 0);
        Wide { mantissa: if is_negative { -magnitude } else { magnitude }, scale: SCALE - tens }.round(scale)
    }

    pub(crate) fn exp(self) -> Result<Self> {
        let (mantissa, tens) = exp(Wide::from(self).truncated(SCALE));
        Wide { mantissa, scale: SCALE - tens }
            .round((MIN_SIGNIFICANT - exp_weight(self.to_f64())).max(self.scale.into()))
    }

    pub(crate) fn ln(self) -> Result<Self> {
        let scale = (MIN_SIGNIFICANT - self.logarithm_weight()?).max(self.scale.into());
        Wide { mantissa: ln(self), scale: SCALE }.round(scale)
    }

    pub(crate) fn log(self, base: Self) -> Result<Self> {
        let base_weight = base.logarithm_weight()?;
        let scale = (MIN_SIGNIFICANT + base_weight - self.logarithm_weight()?).max(self.scale.max(base.scale).into());
        let divisor = Some(ln(base)).filter(is_nonzero).ok_or_else(Error::division_by_zero)?;
        Wide { mantissa: ln(self) * &*ONE / divisor, scale: SCALE }.round(scale)
    }

    /// PostgreSQL's estimate of the power of ten of the logarithm's first digit, by which it picks a scale.
    fn logarithm_weight(self) -> Result<i32> {
        if self.mantissa <= 0 {
            return Err(Error::no_logarithm(self.mantissa == 0));
        }
        let tenths = |mantissa| self.compare(Self { mantissa, scale: 1 });
        if tenths(9).is_ge() && tenths(11).is_le() {
            let excess = self.checked_sub(1.into())?;
            return Ok(if excess.mantissa == 0 { 0 } else { excess.whole_digits() - 1 });
        }
        let dropped = 4 * (self.leading().weight - 1);
        let kept = u32::try_from(Wide::from(self).truncated(-dropped)).expect("it has at most eight digits");
        Ok((f64::from(kept).ln() + f64::from(dropped) * consts::LN_10).abs().log10() as i32)
    }

    /// Right to at least `scale` places.
    fn exact_power(self, exponent: i32, scale: i32) -> Wide {
        let mantissa = BigInt::from(self.mantissa).pow(exponent.unsigned_abs());
        let own_scale = i32::from(self.scale) * exponent.abs();
        match exponent {
            0.. => Wide { mantissa, scale: own_scale },
            _ => Wide { mantissa: power_of_ten(own_scale + scale) / mantissa, scale },
        }
    }
}

/// The power of ten of the first digit of `e` to a power, by which PostgreSQL picks a scale.
fn exp_weight(power: f64) -> i32 {
    (power * LOG10_E).clamp(-1e3, 1e3) as i32
}

/// PostgreSQL estimates it from eight digits of the base's logarithm, which shows when the result is a power of ten.
fn power_weight(logarithm: BigInt, logarithm_weight: i32, exponent: Numeric) -> i32 {
    let unit = 10_f64.powi((8 - logarithm_weight).max(0));
    let rough = |value: f64| (value * unit).round() / unit;
    let logarithm = Wide { mantissa: logarithm, scale: SCALE }.fit().map_or(0.0, Numeric::to_f64);
    exp_weight(rough(rough(logarithm) * exponent.to_f64()))
}

/// The natural logarithm of a positive number, in fixed point.
fn ln(value: Numeric) -> BigInt {
    let tens = value.whole_digits() - 1;
    ln_fixed(Wide::from(value).truncated(SCALE - tens)) + &*LN_10 * tens
}

/// `e` to a fixed-point power, as a fixed-point number and the power of ten that multiplies it.
fn exp(power: BigInt) -> (BigInt, i32) {
    // A result beyond these bounds is too large, or rounds to nothing, whatever its digits.
    let bound = |tens: i32| &*LN_10 * tens;
    let power = power.clamp(bound(-2 * MAX_SCALE), bound(2 * MAX_DIGITS));
    let tens = i32::try_from(&power / &*LN_10).expect("it is within the bounds");
    (exp_fixed(power - bound(tens)), tens)
}

/// For `x` from 1 to 10. Square roots bring it near 1, where the series for `2 atanh((x - 1) / (x + 1))` is short.
fn ln_fixed(x: BigInt) -> BigInt {
    const ROOTS: u32 = 4;
    let x = (0..ROOTS).fold(x, |x, _| (x * &*ONE).sqrt());
    let ratio = (&x - &*ONE) * &*ONE / (&x + &*ONE);
    let square = &ratio * &ratio / &*ONE;
    let powers = std::iter::successors(Some(ratio), |power| Some(power * &square / &*ONE));
    let terms = powers.take_while(is_nonzero).zip((1_u32..).step_by(2)).map(|(power, odd)| power / odd);
    terms.sum::<BigInt>() << (ROOTS + 1)
}

/// Taylor's series, for a small `x`.
fn exp_fixed(x: BigInt) -> BigInt {
    let terms = std::iter::successors(Some((ONE.clone(), 1_u32)), |(term, n)| Some((term * &x / &*ONE / n, n + 1)));
    terms.map(|(term, _)| term).take_while(is_nonzero).sum()
}

fn is_nonzero(value: &BigInt) -> bool {
    value.sign() != Sign::NoSign
}
