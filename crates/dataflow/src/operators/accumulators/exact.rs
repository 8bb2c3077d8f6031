//! Sums of numbers and of their products, with no rounding at all.

use std::ops::{Mul, Sub};

use arrow_buffer::i256;
use num_bigint::BigInt;

use crate::operators::stored::stored;

/// A bin takes this many exponents. A piece then has at most 53 + 31 bits, which leaves room for 2^43 of them.
const BIN_BITS: i32 = 32;
const PIECE_BITS: u32 = f64::MANTISSA_DIGITS;

/// `mantissa * 2^exponent`.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub mantissa: i128,
    pub exponent: i32,
}

impl Term {
    /// `value` is finite.
    #[inline]
    pub fn of_float(value: f64) -> Self {
        let (biased, fraction) = ((value.to_bits() >> 52 & 0x7ff) as i32, value.to_bits() & ((1 << 52) - 1));
        let magnitude = i128::from(if biased == 0 { fraction } else { fraction | 1 << 52 });
        Self { mantissa: if value < 0.0 { -magnitude } else { magnitude }, exponent: biased.max(1) - 1075 }
    }

    /// Terms that add up to this one, each of at most [`PIECE_BITS`].
    #[inline]
    fn pieces(self) -> impl Iterator<Item = Self> {
        let (mut rest, mut exponent) = (self.mantissa.unsigned_abs(), self.exponent);
        std::iter::from_fn(move || {
            let low = (rest != 0).then_some((rest & ((1 << PIECE_BITS) - 1)) as i128)?;
            let piece = Self { mantissa: if self.mantissa < 0 { -low } else { low }, exponent };
            (rest, exponent) = (rest >> PIECE_BITS, exponent + PIECE_BITS as i32);
            Some(piece)
        })
    }
}

/// Integer sums of the terms of like size, in order. The unit of bin `n` is `2^(32 n)`.
#[derive(Default)]
pub(super) struct ExactSum(Vec<(i32, i128)>);

stored!(ExactSum { 0 });

impl ExactSum {
    #[inline]
    pub fn add(&mut self, term: Term, weight: i64) {
        for Term { mantissa, exponent } in term.pieces() {
            let units = (mantissa << exponent.rem_euclid(BIN_BITS)).wrapping_mul(weight.into());
            self.add_to_bin(exponent.div_euclid(BIN_BITS), units);
        }
    }

    #[inline]
    pub fn add_product(&mut self, left: Term, right: Term, weight: i64) {
        for (a, b) in left.pieces().flat_map(|a| right.pieces().map(move |b| (a, b))) {
            self.add(Term { mantissa: a.mantissa * b.mantissa, exponent: a.exponent + b.exponent }, weight);
        }
    }

    pub fn merge(&mut self, other: &Self, weight: i64) {
        other.0.iter().for_each(|&(bin, units)| self.add_to_bin(bin, units.wrapping_mul(weight.into())));
    }

    #[inline]
    fn add_to_bin(&mut self, bin: i32, units: i128) {
        match self.0.binary_search_by_key(&bin, |entry| entry.0) {
            Ok(at) if self.0[at].1 == -units => _ = self.0.remove(at),
            Ok(at) => self.0[at].1 = self.0[at].1.wrapping_add(units),
            Err(at) => self.0.insert(at, (bin, units)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn allocated(&self) -> usize {
        self.0.capacity() * size_of::<(i32, i128)>()
    }

    /// The nearest float.
    pub fn rounded(&self) -> f64 {
        let bits = |total: i256| 256 - total.wrapping_abs().leading_zeros();
        // From the top down, until lower bins are too small to matter.
        let (mut total, mut unit) = (i256::ZERO, self.0.last().map_or(0, |top| top.0));
        for &(bin, units) in self.0.iter().rev() {
            while unit > bin && bits(total) < 200 {
                (total, unit) = (total << BIN_BITS as u8, unit - 1);
            }
            if unit == bin {
                total = total.wrapping_add(i256::from_i128(units));
            }
        }
        let dropped = bits(total).saturating_sub(126) as u8;
        let kept = total >> dropped;
        // An odd last bit records that something was dropped, so that a near tie does not round as a tie.
        let kept = kept.as_i128() | i128::from(kept << dropped != total);
        scaled(kept, unit * BIN_BITS + i32::from(dropped))
    }

    pub fn total(&self) -> Exact {
        let least = self.0.first().map_or(0, |first| first.0);
        let mantissa = self.0.iter().map(|&(bin, units)| BigInt::from(units) << ((bin - least) * BIN_BITS)).sum();
        Exact { mantissa, exponent: least * BIN_BITS }
    }
}

/// `mantissa * 2^exponent`, where the power alone may be out of a float's range.
fn scaled(mantissa: i128, exponent: i32) -> f64 {
    if mantissa == 0 { 0.0 } else { mantissa as f64 * 2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2) }
}

/// A [`Term`] of any size.
pub(super) struct Exact {
    mantissa: BigInt,
    exponent: i32,
}

impl Exact {
    /// The mantissa for an exponent that is no greater than its own.
    pub fn at_exponent(self, exponent: i32) -> BigInt {
        self.mantissa << (self.exponent - exponent)
    }

    /// The float nearest to its quotient by a positive number.
    pub fn divided(self, divisor: i64) -> f64 {
        // The dividend is cut or padded to one length, so that the result does not depend on how it was held.
        let excess = self.mantissa.bits() as i32 - 126;
        let dividend = if excess > 0 { self.mantissa >> excess } else { self.mantissa << -excess };
        scaled(i128::try_from(dividend).expect("it has 126 bits") / i128::from(divisor), self.exponent + excess)
    }
}

impl From<i64> for Exact {
    fn from(value: i64) -> Self {
        Self { mantissa: value.into(), exponent: 0 }
    }
}

impl Mul for Exact {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self { mantissa: self.mantissa * other.mantissa, exponent: self.exponent + other.exponent }
    }
}

impl Sub for Exact {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let exponent = self.exponent.min(other.exponent);
        Self { mantissa: self.at_exponent(exponent) - other.at_exponent(exponent), exponent }
    }
}
