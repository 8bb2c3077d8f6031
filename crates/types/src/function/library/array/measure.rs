//! The bounds of an array, and what lies between them.

use crate::function::arguments::{Array, Bool, Element, Int4, Text};
use crate::function::containers::{AnyArray, ArrayOf, Elements, pack};
use crate::function::define;
use crate::{Error, Function, Result, SqlState, Value, row};

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        "cardinality"(array: AnyArray) -> Int4 = array.count() as i64;
        "array_length" | "array_upper"(array: AnyArray, dimension: Int4) -> Option<Int4> = length(array, dimension);
        "array_lower"(array: AnyArray, dimension: Int4) -> Option<Int4> = length(array, dimension).and(Some(1));
        "array_ndims"(array: AnyArray) -> Option<Int4> = length(array, 1).and(Some(1));
        "array_dims"(array: AnyArray) -> Option<Text> = Some(format!("[1:{}]", length(array, 1)?).into());
        #[internal] "generate_subscripts value"(array: AnyArray, dimension: Int4) -> Result<ArrayOf<Int4>> =
            pack(1..=length(array, dimension).unwrap_or(0));
        #[internal] "generate_subscripts value"(array: AnyArray, dimension: Int4, reverse: Bool)
            -> Result<ArrayOf<Int4>> = {
                let subscripts = 1..=length(array, dimension).unwrap_or(0);
                if reverse { pack(subscripts.rev()) } else { pack(subscripts) }
            };

        #[internal] "element"(array: Array, at: Int4) -> Element =
            usize::try_from(at - 1).map_or(Value::Null, |at| row::cell(array, at).value());
        #[internal] "slice"(array: Array, first: Int4, last: Int4) -> Array =
            split(split(array, last).0, first - 1).1.into();
        "trim_array"(array: AnyArray, count: Int4) -> Result<AnyArray> = trim(array, count).map(Into::into);
    }
}

/// An empty array has no dimension.
fn length(array: Elements<'_>, dimension: i64) -> Option<i64> {
    (dimension == 1 && !array.packed.is_empty()).then(|| array.count() as i64)
}

/// The first `count` elements, and the rest.
pub(super) fn split(packed: &[u8], count: i64) -> (&[u8], &[u8]) {
    packed.split_at(row::cells(packed).take(count.max(0) as usize).map(|cell| cell.packed().len()).sum())
}

fn trim(array: Elements<'_>, count: i64) -> Result<&[u8]> {
    let length = array.count() as i64;
    if !(0..=length).contains(&count) {
        let message = format!("number of elements to trim must be between 0 and {length}");
        return Err(Error::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message));
    }
    Ok(split(array.packed, length - count).0)
}
