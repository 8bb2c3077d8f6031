//! Trigonometric and hyperbolic functions.

use std::f64::consts::{LN_2, PI};

use super::float::checked;
use crate::function::arguments::Float8;
use crate::function::define;
use crate::{Error, Function, Result, SqlState};

const RADIANS_PER_DEGREE: f64 = PI / 180.0;

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        "pi"() -> Float8 = PI;
        "degrees"(x: Float8) -> Result<Float8> = checked::<64>(x / RADIANS_PER_DEGREE, [x; 2], true);
        "radians"(x: Float8) -> Result<Float8> = checked::<64>(x * RADIANS_PER_DEGREE, [x; 2], x == 0.0);

        "sin"(x: Float8) -> Result<Float8> = finite(x).map(f64::sin);
        "cos"(x: Float8) -> Result<Float8> = finite(x).map(f64::cos);
        "tan"(x: Float8) -> Result<Float8> = finite(x).map(f64::tan);
        "cot"(x: Float8) -> Result<Float8> = Ok(1.0 / finite(x)?.tan());
        "asin"(x: Float8) -> Result<Float8> = within_one(x).map(f64::asin);
        "acos"(x: Float8) -> Result<Float8> = within_one(x).map(f64::acos);
        "atan"(x: Float8) -> Float8 = x.atan();
        "atan2"(y: Float8, x: Float8) -> Float8 = y.atan2(x);

        "sind"(x: Float8) -> Result<Float8> = finite(x).map(|x| sine_and_cosine(x).0);
        "cosd"(x: Float8) -> Result<Float8> = finite(x).map(|x| sine_and_cosine(x).1);
        "tand"(x: Float8) -> Result<Float8> = finite(x).map(|x| ratio(x, |(sine, cosine)| sine / cosine));
        "cotd"(x: Float8) -> Result<Float8> = finite(x).map(|x| ratio(x, |(sine, cosine)| cosine / sine));
        "asind"(x: Float8) -> Result<Float8> = within_one(x).map(|x| arcs(x.abs()).0.copysign(x));
        "acosd"(x: Float8) -> Result<Float8> = within_one(x).map(|x| if x < 0.0 { 90.0 + arcs(-x).0 } else { arcs(x).1 });
        "atand"(x: Float8) -> Float8 = x.atan() / 1_f64.atan() * 45.0;
        "atan2d"(y: Float8, x: Float8) -> Float8 = y.atan2(x) / 1_f64.atan() * 45.0;

        "sinh"(x: Float8) -> Float8 = x.sinh();
        "cosh"(x: Float8) -> Float8 = x.cosh();
        "tanh"(x: Float8) -> Float8 = x.tanh();
        "asinh"(x: Float8) -> Float8 = area_sine(x.abs()).copysign(x);
        "acosh"(x: Float8) -> Result<Float8> = unless(x < 1.0, x).map(area_cosine);
        "atanh"(x: Float8) -> Result<Float8> = within_one(x).map(|x| area_tangent(x.abs()).copysign(x));
    }
}

fn unless(is_outside: bool, x: f64) -> Result<f64> {
    if is_outside { Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "input is out of range")) } else { Ok(x) }
}

fn finite(x: f64) -> Result<f64> {
    unless(x.is_infinite(), x)
}

fn within_one(x: f64) -> Result<f64> {
    unless(x.abs() > 1.0, x)
}

/// Each is scaled by its own value at 30 or 60 degrees, so that those angles give exactly a half.
fn sine_and_cosine(degrees: f64) -> (f64, f64) {
    let sine = |x: f64| (x * RADIANS_PER_DEGREE).sin() / (30.0 * RADIANS_PER_DEGREE).sin() / 2.0;
    let cosine =
        |x: f64| 1.0 - (1.0 - (x * RADIANS_PER_DEGREE).cos()) / (1.0 - (60.0 * RADIANS_PER_DEGREE).cos()) / 2.0;
    let (mut x, mut sine_sign, mut cosine_sign) = (degrees % 360.0, 1.0, 1.0);
    if x < 0.0 {
        (x, sine_sign) = (-x, -sine_sign);
    }
    if x > 180.0 {
        (x, sine_sign) = (360.0 - x, -sine_sign);
    }
    if x > 90.0 {
        (x, cosine_sign) = (180.0 - x, -cosine_sign);
    }
    (
        sine_sign * if x <= 30.0 { sine(x) } else { cosine(90.0 - x) },
        cosine_sign * if x <= 60.0 { cosine(x) } else { sine(90.0 - x) },
    )
}

/// Exactly 1 at 45 degrees, and never negative zero.
fn ratio(degrees: f64, divide: fn((f64, f64)) -> f64) -> f64 {
    divide(sine_and_cosine(degrees)) / divide(sine_and_cosine(45.0)) + 0.0
}

/// The arcsine and the arccosine, in degrees, of a number from 0 to 1.
fn arcs(x: f64) -> (f64, f64) {
    if x <= 0.5 {
        let arcsine = x.asin() / 0.5_f64.asin() * 30.0;
        (arcsine, 90.0 - arcsine)
    } else {
        let arccosine = x.acos() / 0.5_f64.acos() * 60.0;
        (90.0 - arccosine, arccosine)
    }
}

/// Beyond this, `x² ± 1` is `x²`. The formulas below are those that C libraries use: Rust's own round differently.
const LARGE: f64 = (1 << 28) as f64;

fn area_sine(x: f64) -> f64 {
    match x {
        LARGE.. => x.ln() + LN_2,
        _ if x > 2.0 => (2.0 * x + 1.0 / ((x * x + 1.0).sqrt() + x)).ln(),
        _ => (x + x * x / (1.0 + (1.0 + x * x).sqrt())).ln_1p(),
    }
}

fn area_cosine(x: f64) -> f64 {
    let excess = x - 1.0;
    match x {
        LARGE.. => x.ln() + LN_2,
        _ if x > 2.0 => (2.0 * x - 1.0 / (x + (x * x - 1.0).sqrt())).ln(),
        _ => (excess + (2.0 * excess + excess * excess).sqrt()).ln_1p(),
    }
}

fn area_tangent(x: f64) -> f64 {
    0.5 * if x < 0.5 { 2.0 * x + 2.0 * x * x / (1.0 - x) } else { 2.0 * x / (1.0 - x) }.ln_1p()
}
