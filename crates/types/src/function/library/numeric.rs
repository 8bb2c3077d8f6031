//! Arithmetic on decimals.

use crate::function::arguments::{Int4, Int8, Numeric};
use crate::function::define;
use crate::numeric::Rounding;
use crate::{Error, Function, Result, SqlState};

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

        "exp"(x: Numeric) -> Result<Numeric> = x.exp();
        "ln"(x: Numeric) -> Result<Numeric> = x.ln();
        "log" | "log10"(x: Numeric) -> Result<Numeric> = x.log(10.into());
        "log"(base: Numeric, x: Numeric) -> Result<Numeric> = x.log(base);

        "div"(a: Numeric, b: Numeric) -> Result<Numeric> = a.whole_quotient(b);
        "gcd"(a: Numeric, b: Numeric) -> Result<Numeric> = a.gcd(b);
        "lcm"(a: Numeric, b: Numeric) -> Result<Numeric> = a.lcm(b);
        "factorial"(n: Int8) -> Result<Numeric> = factorial(n);

        "scale"(x: Numeric) -> Int4 = x.scale.into();
        "min_scale"(x: Numeric) -> Int4 = x.trimmed().scale.into();
        "trim_scale"(x: Numeric) -> Numeric = x.trimmed();
    }
}

fn factorial(n: i64) -> Result<Numeric> {
    if n < 0 {
        return Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "factorial of a negative number is undefined"));
    }
    (1..=n).try_fold(Numeric::from(1), |product, factor| product.checked_mul(factor.into()))
}
