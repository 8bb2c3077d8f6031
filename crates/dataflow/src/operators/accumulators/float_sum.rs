//! The exact sum of floats, rounded once at the end. It is the same in any order, and survives the removal of 1e300
//! or NaN.

use tidewatch_plan::{Aggregate, AggregateFunction};
use tidewatch_types::{Error, Result, Type, Value};

use super::exact::{ExactSum, Term};
use super::{Merge, State};
use crate::operators::stored::stored;

#[derive(Default)]
pub(super) struct FloatSum {
    pub finite: ExactSum,
    pub count: i64,
    /// How many terms are each of [`SPECIAL`].
    special: [i64; 4],
}

stored!(FloatSum { finite, count, special });

const SPECIAL: [f64; 4] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];

impl FloatSum {
    /// Returns the term, if it is finite and not zero.
    #[inline]
    pub fn add_float(&mut self, term: f64, weight: i64) -> Option<Term> {
        self.count += weight;
        if !term.is_finite() || term == 0.0 {
            let kind = if term.is_nan() { 0 } else { SPECIAL.iter().position(|s| s.to_bits() == term.to_bits())? };
            self.special[kind] += weight;
            return None;
        }
        let term = Term::of_float(term);
        self.finite.add(term, weight);
        Some(term)
    }

    pub fn all_finite(&self) -> bool {
        self.special[..3] == [0; 3]
    }

    pub fn total(&self) -> Result<f64> {
        Ok(match self.special.map(|count| count > 0) {
            [true, ..] | [_, true, true, _] => f64::NAN,
            [_, true, ..] => f64::INFINITY,
            [_, _, true, _] => f64::NEG_INFINITY,
            _ => within_range(self.finite.rounded())?,
        })
    }
}

/// Checks what was computed from finite terms.
pub(super) fn within_range(result: f64) -> Result<f64> {
    Some(result).filter(|result| result.is_finite()).ok_or_else(|| Error::float_out_of_range("overflow"))
}

impl State for FloatSum {
    #[inline]
    fn add(&mut self, _: &Aggregate, values: &[Value<'_>], weight: i64) {
        if let Value::Float(term) = values[0] {
            self.add_float(term, weight);
        }
    }

    fn finish(&mut self, call: &Aggregate) -> Result<Value<'_>> {
        Ok(Value::Float(match self.total()? {
            _ if self.count == 0 => return Ok(Value::Null),
            sum if call.function == AggregateFunction::Avg => sum / self.count as f64,
            _ if self.special[3] == self.count => -0.0,
            sum if call.ty == Type::Float4 && sum.is_finite() => within_range((sum as f32).into())?,
            sum => sum,
        }))
    }

    fn allocated(&self) -> usize {
        self.finite.allocated()
    }
}

impl Merge for FloatSum {
    fn merge(&mut self, _: &Aggregate, other: &Self, weight: i64) {
        self.finite.merge(&other.finite, weight);
        self.count += other.count * weight;
        self.special.iter_mut().zip(other.special).for_each(|(count, more)| *count += more * weight);
    }
}

#[cfg(test)]
mod tests {
    use tidewatch_types::{Expr, SqlState};

    use super::*;

    fn sum(terms: &[(f64, i64)]) -> Result<Value<'static>> {
        let call = Aggregate::plain(AggregateFunction::Sum, Expr::column(Type::Float8, 0), Type::Float8);
        let mut sum = FloatSum::default();
        terms.iter().for_each(|&(term, weight)| sum.add(&call, &[Value::Float(term)], weight));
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
