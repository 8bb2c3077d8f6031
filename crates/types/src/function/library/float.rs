//! Arithmetic on floats. A result that leaves the type's range is an error, unless an argument had left it already.

use crate::function::arguments::{Float, Float8};
use crate::function::define;
use crate::{Error, Function, Result};

pub(super) fn add(functions: &mut Vec<Function>) {
    add_signs::<32>(functions);
    add_signs::<64>(functions);
    add_arithmetic::<32, 32, 32>(functions);
    add_arithmetic::<64, 64, 64>(functions);
    // These make `real + integer` a `double precision`.
    add_arithmetic::<32, 64, 64>(functions);
    add_arithmetic::<64, 32, 64>(functions);
    define! { functions;
        "round"(x: Float8) -> Float8 = x.round_ties_even();
        "trunc"(x: Float8) -> Float8 = x.trunc();
        "floor"(x: Float8) -> Float8 = x.floor();
        "ceil" | "ceiling"(x: Float8) -> Float8 = x.ceil();
        "sign"(x: Float8) -> Float8 = f64::from(i8::from(x > 0.0) - i8::from(x < 0.0));
        "|/" | "sqrt"(x: Float8) -> Result<Float8> =
            if x < 0.0 { Err(Error::negative_square_root()) } else { Ok(x.sqrt()) };
        "^" | "power" | "pow"(base: Float8, exponent: Float8) -> Result<Float8> = power(base, exponent);
        "||/" | "cbrt"(x: Float8) -> Float8 = x.cbrt();
        "exp"(x: Float8) -> Result<Float8> = checked::<64>(x.exp(), [x; 2], x.is_infinite());
        "ln"(x: Float8) -> Result<Float8> = positive(x).map(f64::ln);
        "log" | "log10"(x: Float8) -> Result<Float8> = positive(x).map(f64::log10);
        #[volatile] "random"() -> Float8 = fastrand::f64();
    }
}

fn add_signs<const N: u32>(functions: &mut Vec<Function>) {
    define! { functions;
        "+"(x: Float<N>) -> Float<N> = x;
        "-"(x: Float<N>) -> Float<N> = -x;
        "@" | "abs"(x: Float<N>) -> Float<N> = x.abs();
    }
}

fn add_arithmetic<const A: u32, const B: u32, const N: u32>(functions: &mut Vec<Function>) {
    define! { functions;
        "+"(a: Float<A>, b: Float<B>) -> Result<Float<N>> = checked::<N>(a + b, [a, b], true);
        "-"(a: Float<A>, b: Float<B>) -> Result<Float<N>> = checked::<N>(a - b, [a, b], true);
        "*"(a: Float<A>, b: Float<B>) -> Result<Float<N>> = checked::<N>(a * b, [a, b], a == 0.0 || b == 0.0);
        "/"(a: Float<A>, b: Float<B>) -> Result<Float<N>> = divide::<N>(a, b);
    }
}

/// Rounds to `N` bits. For a `real`, working in double precision first changes nothing.
#[inline]
pub(super) fn checked<const N: u32>(result: f64, args: [f64; 2], may_be_zero: bool) -> Result<f64> {
    match if N == 32 { f64::from(result as f32) } else { result } {
        result if result.is_infinite() && args.iter().all(|arg| arg.is_finite()) => {
            Err(Error::float_out_of_range("overflow"))
        }
        0.0 if !may_be_zero => Err(Error::float_out_of_range("underflow")),
        result => Ok(result),
    }
}

#[inline]
fn divide<const N: u32>(a: f64, b: f64) -> Result<f64> {
    if b == 0.0 && !a.is_nan() {
        return Err(Error::division_by_zero());
    }
    checked::<N>(a / b, [a, b], a == 0.0 || b.is_infinite())
}

fn power(base: f64, exponent: f64) -> Result<f64> {
    if base == 0.0 && exponent < 0.0 {
        return Err(Error::zero_to_negative_power());
    }
    if base < 0.0 && exponent.floor() < exponent {
        return Err(Error::complex_power());
    }
    checked::<64>(base.powf(exponent), [base, exponent], base == 0.0 || base.is_infinite() || exponent.is_infinite())
}

fn positive(x: f64) -> Result<f64> {
    if x <= 0.0 { Err(Error::no_logarithm(x == 0.0)) } else { Ok(x) }
}
