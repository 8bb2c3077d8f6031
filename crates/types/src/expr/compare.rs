//! Kernels that compare values, in the order of their keys.

use std::cmp::Ordering;

use arrow_buffer::BooleanBuffer;

use super::datum::Native;
use super::{Call, Comparison, Datum, Op, Operand, Rows};
use crate::function::arguments::{Any, Bool};
use crate::function::{Kernel, kernel};
use crate::key::float_rank;
use crate::{Layout, Numeric, Result, Value};

pub(super) const IS_NOT_DISTINCT: Kernel = kernel!((a: Any, b: Any) -> Bool = a.value.compare(&b.value).is_eq());

pub(super) fn comparison(call: &Call<'_>) -> Comparison {
    let (Op::Compare(comparison) | Op::Any(comparison)) = call.expr.op else { unreachable!("it is a comparison") };
    comparison
}

pub(super) fn compare(call: &Call<'_>) -> Result<Datum<'static>> {
    let (left, right) = (&call.args[0], &call.args[1]);
    Ok(match call.is_scalar {
        true => Datum::Scalar(Value::Bool(comparison(call).holds(left.get(0).compare(&right.get(0))))),
        false => Datum::boolean(&truth(call), &call.rows, call.length),
    })
}

/// Those of the call's rows for which the comparison holds. Any other row may be among them.
pub(super) fn truth(call: &Call<'_>) -> Rows {
    let (comparison, left, right) = (comparison(call), &call.args[0], &call.args[1]);
    match call.expr.args[0].ty.layout() {
        Layout::Int => compare_natively(call, |a: i64, b| a == b, |a, b| a < b),
        Layout::Float => {
            compare_natively(call, |a, b| float_rank(a) == float_rank(b), |a, b| float_rank(a) < float_rank(b))
        }
        Layout::Numeric => compare_natively(call, |a: Numeric, b| a.compare(b).is_eq(), |a, b| a.compare(b).is_lt()),
        Layout::Text => compare_natively(call, |a: &str, b| a == b, |a, b| a < b),
        _ => test_rows(call, |row| comparison.holds(left.get(row).compare(&right.get(row)))).into(),
    }
}

fn compare_natively<'a, T: Native<'a>>(
    call: &Call<'a>,
    equal: impl Fn(T, T) -> bool,
    less: impl Fn(T, T) -> bool,
) -> Rows {
    let (left, right) = (Operand::new(&call.args[0]), Operand::new(&call.args[1]));
    match comparison(call) {
        Comparison::Eq => rows_where(call, left, right, equal),
        Comparison::Ne => !rows_where(call, left, right, equal),
        Comparison::Lt => rows_where(call, left, right, less),
        Comparison::Ge => !rows_where(call, left, right, less),
        Comparison::Gt => rows_where(call, right, left, less),
        Comparison::Le => !rows_where(call, right, left, less),
    }
}

/// Each shape of operands has a loop of its own, with no branch in it.
fn rows_where<'a, T: Native<'a>>(
    call: &Call<'a>,
    left: Operand<'a, T>,
    right: Operand<'a, T>,
    test: impl Fn(T, T) -> bool,
) -> Rows {
    Rows::from(match (left, right) {
        (Operand::Same(a), Operand::Same(b)) => return Rows::all_if(test(a, b)),
        (Operand::Same(a), Operand::Each(b)) => test_rows(call, |row| test(a, T::at(b, row))),
        (Operand::Each(a), Operand::Same(b)) => test_rows(call, |row| test(T::at(a, row), b)),
        (Operand::Each(a), Operand::Each(b)) => test_rows(call, |row| test(T::at(a, row), T::at(b, row))),
    })
}

/// A bit for each row of the batch, which means something only for those of the call.
#[inline]
fn test_rows(call: &Call<'_>, test: impl Fn(usize) -> bool) -> BooleanBuffer {
    match &call.rows {
        // Earlier filters have left so few that it pays to find them.
        Rows::Some(rows) if rows.count_set_bits() < call.length / 4 => {
            let mut words = vec![0_u64; call.length.div_ceil(64)];
            rows.set_indices().for_each(|row| words[row / 64] |= (u64::from(test(row)) << (row % 64)).to_le());
            BooleanBuffer::new(words.into(), 0, call.length)
        }
        _ => BooleanBuffer::collect_bool(call.length, test),
    }
}

impl Comparison {
    /// Whether it is true of two values that have this order.
    #[inline]
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::Le => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::Ge => order.is_ge(),
        }
    }
}
