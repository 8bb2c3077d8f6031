//! Variances, correlations and regressions, from exact sums of the values, their squares and their products.

use num_bigint::BigInt;
use tidewatch_plan::{Aggregate, AggregateFunction, Regression, Spread};
use tidewatch_types::{Numeric, Result, Value};

use super::exact::{Exact, ExactSum, Term};
use super::float_sum::{FloatSum, within_range};
use super::{Merge, State};
use crate::operators::stored::stored;

/// Which spread is wanted, and what the squared deviations of `count` values are divided by, if they are enough.
fn spread(call: &Aggregate, count: i64) -> Option<(Spread, i64)> {
    let AggregateFunction::Spread(spread) = call.function else { return None };
    Some((spread, count - i64::from(spread.sample))).filter(|&(_, divisor)| divisor > 0)
}

/// The spread of integers or decimals. Those of each scale are summed apart.
#[derive(Default)]
pub(super) struct DecimalMoments(Vec<ScaledMoments>);

#[derive(Default)]
struct ScaledMoments {
    scale: u8,
    count: i64,
    sum: ExactSum,
    squares: ExactSum,
}

stored!(DecimalMoments { 0 });
stored!(ScaledMoments { scale, count, sum, squares });

impl DecimalMoments {
    #[inline]
    fn change(&mut self, scale: u8, change: impl FnOnce(&mut ScaledMoments)) {
        let at = self.0.iter().position(|part| part.scale == scale).unwrap_or_else(|| {
            self.0.reserve_exact(1);
            self.0.push(ScaledMoments { scale, ..ScaledMoments::default() });
            self.0.len() - 1
        });
        change(&mut self.0[at]);
        self.0.retain(|part| part.count != 0 || !part.sum.is_empty() || !part.squares.is_empty());
    }
}

impl State for DecimalMoments {
    #[inline]
    fn add(&mut self, _: &Aggregate, values: &[Value<'_>], weight: i64) {
        let Numeric { mantissa, scale } = match values[0] {
            Value::Numeric(value) => value,
            ref value => value.as_int().unwrap_or(0).into(),
        };
        let term = Term { mantissa, exponent: 0 };
        self.change(scale, |part| {
            part.count += weight;
            part.sum.add(term, weight);
            part.squares.add_product(term, term, weight);
        });
    }

    fn finish(&mut self, call: &Aggregate) -> Result<Value<'_>> {
        let count = self.0.iter().map(|part| part.count).sum();
        let Some((Spread { root, .. }, divisor)) = spread(call, count) else { return Ok(Value::Null) };
        let scale = self.0.iter().map(|part| part.scale).max().unwrap_or(0);
        let (mut sum, mut squares) = (BigInt::ZERO, BigInt::ZERO);
        for part in &self.0 {
            let unit = BigInt::from(10).pow((scale - part.scale).into());
            sum += part.sum.total().at_exponent(0) * &unit;
            squares += part.squares.total().at_exponent(0) * &unit * &unit;
        }
        let (dividend, divisor) = (squares * count - &sum * &sum, i128::from(count) * i128::from(divisor));
        Numeric::variance(dividend, 2 * i32::from(scale), divisor, root).map(Value::Numeric)
    }

    fn allocated(&self) -> usize {
        self.0.iter().map(|part| size_of_val(part) + part.sum.allocated() + part.squares.allocated()).sum()
    }
}

impl Merge for DecimalMoments {
    fn merge(&mut self, _: &Aggregate, other: &Self, weight: i64) {
        for added in &other.0 {
            self.change(added.scale, |part| {
                part.count += added.count * weight;
                part.sum.merge(&added.sum, weight);
                part.squares.merge(&added.squares, weight);
            });
        }
    }
}

/// The spread of floats.
#[derive(Default)]
pub(super) struct FloatMoments {
    sum: FloatSum,
    squares: ExactSum,
}

stored!(FloatMoments { sum, squares });

impl FloatMoments {
    #[inline]
    fn add_float(&mut self, value: &Value<'_>, weight: i64) -> Option<Term> {
        let Value::Float(value) = *value else { return None };
        let term = self.sum.add_float(value, weight)?;
        self.squares.add_product(term, term, weight);
        Some(term)
    }

    fn squared_deviations(&self) -> Result<f64> {
        deviations(&self.sum, &self.sum, &self.squares)
    }
}

/// The sum of `(x - avg(x)) * (y - avg(y))` over at least one row.
fn deviations(x: &FloatSum, y: &FloatSum, products: &ExactSum) -> Result<f64> {
    if !(x.all_finite() && y.all_finite()) {
        return Ok(f64::NAN);
    }
    within_range((products.total() * Exact::from(x.count) - x.finite.total() * y.finite.total()).divided(x.count))
}

impl State for FloatMoments {
    #[inline]
    fn add(&mut self, _: &Aggregate, values: &[Value<'_>], weight: i64) {
        self.add_float(&values[0], weight);
    }

    fn finish(&mut self, call: &Aggregate) -> Result<Value<'_>> {
        let Some((Spread { root, .. }, divisor)) = spread(call, self.sum.count) else { return Ok(Value::Null) };
        let variance = self.squared_deviations()? / divisor as f64;
        Ok(Value::Float(if root { variance.sqrt() } else { variance }))
    }

    fn allocated(&self) -> usize {
        self.sum.allocated() + self.squares.allocated()
    }
}

impl Merge for FloatMoments {
    fn merge(&mut self, call: &Aggregate, other: &Self, weight: i64) {
        self.sum.merge(call, &other.sum, weight);
        self.squares.merge(&other.squares, weight);
    }
}

/// How two floats vary together.
#[derive(Default)]
pub(super) struct JointMoments {
    x: FloatMoments,
    y: FloatMoments,
    products: ExactSum,
}

stored!(JointMoments { x, y, products });

impl JointMoments {
    /// There is at least one row.
    fn compute(&self, wanted: Regression) -> Result<Option<f64>> {
        let (Self { x, y, products }, count) = (self, self.x.sum.count as f64);
        let (sxx, syy) = (|| x.squared_deviations(), || y.squared_deviations());
        let sxy = || deviations(&x.sum, &y.sum, products);
        Ok(Some(match wanted {
            Regression::Count => count,
            Regression::AvgX => x.sum.total()? / count,
            Regression::AvgY => y.sum.total()? / count,
            Regression::Sxx => sxx()?,
            Regression::Syy => syy()?,
            Regression::Sxy => sxy()?,
            Regression::PopulationCovariance => sxy()? / count,
            Regression::SampleCovariance if count < 2.0 => return Ok(None),
            Regression::SampleCovariance => sxy()? / (count - 1.0),
            // The rest are of the best line, and there is none through points that lie one above another.
            _ if sxx()? == 0.0 => return Ok(None),
            Regression::Slope => sxy()? / sxx()?,
            Regression::Intercept => (y.sum.total()? - x.sum.total()? * sxy()? / sxx()?) / count,
            Regression::R2 if syy()? == 0.0 => 1.0,
            Regression::R2 => sxy()?.powi(2) / (sxx()? * syy()?),
            Regression::Correlation if syy()? == 0.0 => return Ok(None),
            Regression::Correlation => sxy()? / (sxx()? * syy()?).sqrt(),
        }))
    }
}

impl State for JointMoments {
    #[inline]
    fn add(&mut self, _: &Aggregate, values: &[Value<'_>], weight: i64) {
        if let (Some(y), Some(x)) = (self.y.add_float(&values[0], weight), self.x.add_float(&values[1], weight)) {
            self.products.add_product(x, y, weight);
        }
    }

    fn finish(&mut self, call: &Aggregate) -> Result<Value<'_>> {
        match call.function {
            AggregateFunction::Regression(wanted) if self.x.sum.count > 0 => self.compute(wanted).map(Value::from),
            _ => Ok(Value::Null),
        }
    }

    fn allocated(&self) -> usize {
        self.x.allocated() + self.y.allocated() + self.products.allocated()
    }
}

impl Merge for JointMoments {
    fn merge(&mut self, call: &Aggregate, other: &Self, weight: i64) {
        self.x.merge(call, &other.x, weight);
        self.y.merge(call, &other.y, weight);
        self.products.merge(&other.products, weight);
    }
}
