//! Arithmetic on decimals.

use crate::function::arguments::{Int4, Numeric};
use crate::function::define;
use crate::numeric::Rounding;
use crate::{Function, Result};

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        "+"(a: Numeric, b: Numeric) -> Result<Numeric> = a.checked_add(b);
        "-"(a: Numeric, b: Numeric) -> Result<Numeric> = a.checked_sub(b);
        "*"(a: Numeric, b: Numeric) -> Result<Numeric> = a.checked_mul(b);
        "/"(a: Numeric, b: Numeric) -> Result<Numeric> = a.checked_div(b);
        "%" | "mod"(a: Numeric, b: Numeric) -> Result<Numeric> = a.checked_rem(b);
        "^" | "power" | "pow"(base: Numeric, exponent: Numeric) -> Result<Numeric> = base.power(exponent);
        "+"(x: Numeric) -> Numeric = x;
        "-"(x: Numeric) -> Numeric = -x;
        "@" | "abs"(x: Numeric) -> Numeric = x.abs();
        "sign"(x: Numeric) -> Numeric = (x.mantissa.signum() as i64).into();
        "sqrt"(x: Numeric) -> Result<Numeric> = x.sqrt();
        "round"(x: Numeric) -> Result<Numeric> = x.round(0);
        "round"(x: Numeric, places: Int4) -> Result<Numeric> = x.round(places as i32);
        "trunc"(x: Numeric) -> Result<Numeric> = x.rescale(0, Rounding::TowardZero);
        "trunc"(x: Numeric, places: Int4) -> Result<Numeric> = x.rescale(places as i32, Rounding::TowardZero);
        "floor"(x: Numeric) -> Result<Numeric> = x.rescale(0, Rounding::Down);
        "ceil" | "ceiling"(x: Numeric) -> Result<Numeric> = x.rescale(0, Rounding::Up);
    }
}
