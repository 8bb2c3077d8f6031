//! The exact sum of floats, rounded once at the end. It is the same in any order, and survives the removal of 1e300
//! or NaN.

use arrow_buffer::i256;
use tidewatch_plan::AggregateFunction;
use tidewatch_types::{Error, Result, SqlState, Type, Value};

use super::accumulators::{AggregateCall, State};

/// A bin takes this many exponents. A term then has at most 53 + 31 bits, which leaves room for 2^43 of them.
const BIN_BITS: u32 = 32;
/// The exponent of the least bit of the least float.
const LEAST_EXPONENT: i32 = -1074;

#[derive(Default)]
pub(super) struct FloatSum {
    /// Integer sums of the terms of like size, in order. The unit of bin `n` is `2^(32 n - 1074)`.
    bins: Vec<(u8, i128)>,
    count: i64,
    /// How many terms are each of [`SPECIAL`].
    special: [i64; 4],
}

const SPECIAL: [f64; 4] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];

impl State for FloatSum {
    #[inline]
    fn add(&mut self, _: &AggregateCall, value: Value<'_>, weight: i64, _: &mut Vec<u8>) {
        let Value::Float(term) = value else { return };
        self.count += weight;
        if !term.is_finite() || term == 0.0 {
            let kind = if term.is_nan() { Some(0) } else { SPECIAL.iter().position(|s| s.to_bits() == term.to_bits()) };
            return kind.into_iter().for_each(|kind| self.special[kind] += weight);
        }
        let (biased, fraction) = ((term.to_bits() >> 52 & 0x7ff) as u32, term.to_bits() & ((1 << 52) - 1));
        let (mantissa, exponent) = if biased == 0 { (fraction, 0) } else { (fraction | 1 << 52, biased - 1) };
        let weight = if term < 0.0 { -weight } else { weight };
        let units = (i128::from(mantissa) << (exponent % BIN_BITS)).wrapping_mul(weight.into());
        let bin = (exponent / BIN_BITS) as u8;
        match self.bins.binary_search_by_key(&bin, |entry| entry.0) {
            Ok(at) if self.bins[at].1 == -units => _ = self.bins.remove(at),
            Ok(at) => self.bins[at].1 = self.bins[at].1.wrapping_add(units),
            Err(at) => self.bins.insert(at, (bin, units)),
        }
    }

    fn finish(&self, call: &AggregateCall) -> Result<Value<'_>> {
        let averaged = call.function == AggregateFunction::Avg;
        let sum = match self.special.map(|count| count > 0) {
            _ if self.count == 0 => return Ok(Value::Null),
            [true, ..] | [_, true, true, _] => f64::NAN,
            [_, true, ..] => f64::INFINITY,
            [_, _, true, _] => f64::NEG_INFINITY,
            _ if self.special[3] == self.count && !averaged => -0.0,
            _ => {
                let sum = if call.ty == Type::Float4 { f64::from(self.rounded() as f32) } else { self.rounded() };
                let overflow = || Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: overflow");
                Some(sum).filter(|sum| sum.is_finite()).ok_or_else(overflow)?
            }
        };
        Ok(Value::Float(if averaged { sum / self.count as f64 } else { sum }))
    }

    fn allocated(&self) -> usize {
        self.bins.capacity() * size_of::<(u8, i128)>()
    }
}

impl FloatSum {
    fn rounded(&self) -> f64 {
        let bits = |total: i256| 256 - total.wrapping_abs().leading_zeros();
        // From the top down, until lower bins are too small to matter.
        let (mut total, mut unit) = (i256::ZERO, self.bins.last().map_or(0, |top| top.0));
        for &(bin, units) in self.bins.iter().rev() {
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
        let exponent = i32::from(unit) * BIN_BITS as i32 + LEAST_EXPONENT + i32::from(dropped);
        kept as f64 * 2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(terms: &[(f64, i64)]) -> Result<Value<'static>> {
        let call = AggregateCall { function: AggregateFunction::Sum, argument_type: Type::Float8, ty: Type::Float8 };
        let mut sum = FloatSum::default();
        terms.iter().for_each(|&(term, weight)| sum.add(&call, Value::Float(term), weight, &mut Vec::new()));
        sum.finish(&call).map(Value::into_owned)
    }

    #[test]
    fn forgets_what_is_removed() {
        for gone in [1e300, -1e-300, 5e-324, f64::NAN, f64::INFINITY, f64::MAX] {
            assert_eq!(sum(&[(0.1, 1), (gone, 3), (0.25, 1), (gone, -3)]), Ok(Value::Float(0.35)));
        }
        assert_eq!(sum(&[(1e300, 1), (7e-45, 1), (-1e300, 1)]), Ok(Value::Float(7e-45)));
        assert_eq!(sum(&[(f64::MAX, 2)]).unwrap_err().code, SqlState::NUMERIC_VALUE_OUT_OF_RANGE);
    }

    #[test]
    fn rounds_as_one_addition_does() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let a = f64::from_bits(random.u64(..));
            let b = a * (random.f64() - 0.5) * 2_f64.powi(random.i32(-70..3));
            if (a + b).is_finite() {
                assert_eq!(sum(&[(a, 1), (b, 1)]), Ok(Value::Float(a + b)), "{a:e} + {b:e}");
            }
        }
    }
}
