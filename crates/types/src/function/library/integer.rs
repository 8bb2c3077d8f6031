//! Arithmetic and bit operations on integers. Every width is held as an `i64`, and checked against its own range.

use crate::function::arguments::{Bool, Int, Int2, Int4, Int8};
use crate::function::define;
use crate::{Error, Function, Result, SqlState};

pub(super) fn add(functions: &mut Vec<Function>) {
    add_width::<16>(functions);
    add_width::<32>(functions);
    add_width::<64>(functions);
    add_divisors::<32>(functions);
    add_divisors::<64>(functions);
    // A subquery that stands for a value passes its count of rows through this.
    define! { functions;
        #[internal] "is single row"(rows: Int8) -> Result<Bool> =
            if rows > 1 { Err(too_many_rows()) } else { Ok(true) };
    }
    // As in C, a `smallint` is shifted as an `integer`, and the distance is taken modulo the width.
    define! { functions;
        "<<"(x: Int2, by: Int4) -> Int2 = ((x as i32).wrapping_shl(by as u32) as i16).into();
        "<<"(x: Int4, by: Int4) -> Int4 = (x as i32).wrapping_shl(by as u32).into();
        "<<"(x: Int8, by: Int4) -> Int8 = x.wrapping_shl(by as u32);
        ">>"(x: Int2, by: Int4) -> Int2 = (x as i32).wrapping_shr(by as u32).into();
        ">>"(x: Int4, by: Int4) -> Int4 = (x as i32).wrapping_shr(by as u32).into();
        ">>"(x: Int8, by: Int4) -> Int8 = x.wrapping_shr(by as u32);
    }
}

fn add_width<const N: u32>(functions: &mut Vec<Function>) {
    define! { functions;
        "+"(a: Int<N>, b: Int<N>) -> Result<Int<N>> = checked::<N>(a.checked_add(b));
        "-"(a: Int<N>, b: Int<N>) -> Result<Int<N>> = checked::<N>(a.checked_sub(b));
        "*"(a: Int<N>, b: Int<N>) -> Result<Int<N>> = checked::<N>(a.checked_mul(b));
        "/"(a: Int<N>, b: Int<N>) -> Result<Int<N>> = checked::<N>(a.checked_div(divisor(b)?));
        "%" | "mod"(a: Int<N>, b: Int<N>) -> Result<Int<N>> = Ok(a.wrapping_rem(divisor(b)?));
        "+"(x: Int<N>) -> Int<N> = x;
        "-"(x: Int<N>) -> Result<Int<N>> = checked::<N>(x.checked_neg());
        "@" | "abs"(x: Int<N>) -> Result<Int<N>> = checked::<N>(x.checked_abs());
        "&"(a: Int<N>, b: Int<N>) -> Int<N> = a & b;
        "|"(a: Int<N>, b: Int<N>) -> Int<N> = a | b;
        "#"(a: Int<N>, b: Int<N>) -> Int<N> = a ^ b;
        "~"(x: Int<N>) -> Int<N> = !x;
    }
}

fn add_divisors<const N: u32>(functions: &mut Vec<Function>) {
    define! { functions;
        "gcd"(a: Int<N>, b: Int<N>) -> Result<Int<N>> = checked::<N>(gcd(a, b).try_into().ok());
        "lcm"(a: Int<N>, b: Int<N>) -> Result<Int<N>> = {
            let multiple = (a.unsigned_abs() / gcd(a, b).max(1)).checked_mul(b.unsigned_abs());
            checked::<N>(multiple.and_then(|multiple| multiple.try_into().ok()))
        };
    }
}

fn gcd(a: i64, b: i64) -> u64 {
    if b == 0 { a.unsigned_abs() } else { gcd(b, a.wrapping_rem(b)) }
}

#[inline]
fn checked<const N: u32>(result: Option<i64>) -> Result<i64> {
    Int::<N>::TYPE.checked_int(result)
}

fn too_many_rows() -> Error {
    Error::new(SqlState::CARDINALITY_VIOLATION, "more than one row returned by a subquery used as an expression")
}

#[inline]
fn divisor(value: i64) -> Result<i64> {
    if value == 0 { Err(Error::division_by_zero()) } else { Ok(value) }
}
