//! Joins, fills and changes arrays.

use std::borrow::Cow;

use super::measure::split;
use crate::format::{multidimensional, not_from_one};
use crate::function::arguments::{AnyElement, Array, Element, Int4, Typed};
use crate::function::containers::{AnyArray, ArrayOf, Elements};
use crate::function::define;
use crate::function::library::bytes::join;
use crate::function::results::check_length;
use crate::row::{self, Cell};
use crate::{Error, Function, Result, SqlState, Value};

/// PostgreSQL's limit.
const MAX_ELEMENTS: usize = (1 << 27) - 1;

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        "||" | "array_cat"(a: Option<Array>, b: Option<Array>) -> Option<Result<Array>> =
            a.or(b).map(|_| join(&[a.unwrap_or_default(), b.unwrap_or_default()]));
        "||" | "array_append"(array: Option<Array>, last: Option<Element>) -> Result<Array> =
            join(&[array.unwrap_or_default(), &packed(last)]);
        "||" | "array_prepend"(first: Option<Element>, array: Option<Array>) -> Result<Array> =
            join(&[&packed(first), array.unwrap_or_default()]);
        "array_fill"(value: Option<AnyElement>, lengths: Option<ArrayOf<Int4>>) -> Result<AnyArray> =
            repeat(&packed(value), fill_length(lengths, None)?).map(Cow::from);
        "array_fill"(value: Option<AnyElement>, lengths: Option<ArrayOf<Int4>>, starts: Option<ArrayOf<Int4>>)
            -> Result<AnyArray> = repeat(&packed(value), fill_length(lengths, Some(starts))?).map(Cow::from);
        #[internal] "set element"(array: Option<Array>, at: Option<Int4>, new: Option<Element>) -> Result<Array> =
            set(array.unwrap_or_default(), at, &packed(new));
    }
}

fn packed(element: Option<Typed<'_>>) -> Vec<u8> {
    let mut packed = Vec::new();
    row::pack(&element.map_or(Value::Null, |element| element.value), &mut packed);
    packed
}

fn repeat(element: &[u8], count: i64) -> Result<Vec<u8>> {
    let Some(count) = usize::try_from(count).ok().filter(|&count| count <= MAX_ELEMENTS) else {
        let message = format!("array size exceeds the maximum allowed ({MAX_ELEMENTS})");
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    };
    check_length(element.len() * count)?;
    Ok(element.repeat(count))
}

/// How many elements `array_fill` is asked for. `starts` is its third argument, if it has one.
fn fill_length(lengths: Option<Elements<'_>>, starts: Option<Option<Elements<'_>>>) -> Result<i64> {
    let null = |what| Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, format!("{what} cannot be null"));
    let numbers = |array: Elements<'_>| {
        array.values().map(|value| value.as_int()).collect::<Option<Vec<_>>>().ok_or_else(|| null("dimension values"))
    };
    let (Some(lengths), None | Some(Some(_))) = (lengths, starts) else {
        return Err(null("dimension array or low bound array"));
    };
    let (lengths, starts) = (numbers(lengths)?, starts.flatten().map(numbers).transpose()?);
    match (&lengths[..], starts.as_deref()) {
        (_, Some(starts)) if starts.len() != lengths.len() => {
            Err(Error::new(SqlState::ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts")
                .with_detail("Low bound array has different size than dimensions array."))
        }
        ([], _) => Ok(0),
        ([length], Some([start])) if *length > 0 && *start != 1 => Err(not_from_one()),
        ([length], _) => Ok(*length),
        _ => Err(multidimensional()),
    }
}

/// Past the end, the array is padded with NULLs.
fn set(array: &[u8], at: Option<i64>, new: &[u8]) -> Result<Cow<'static, [u8]>> {
    let null = || Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "array subscript in assignment must not be null");
    let at = at.ok_or_else(null)?;
    if at < 1 || (array.is_empty() && at > 1) {
        return Err(not_from_one());
    }
    let (before, rest) = split(array, at - 1);
    let padding = repeat(Cell::NULL.packed(), at - 1 - row::cells(before).count() as i64)?;
    join(&[before, &padding, new, split(rest, 1).1])
}
