//! Functions that compare the elements of an array or a list.

use std::cmp::Ordering;

use crate::function::arguments::{Array, Bool, Element, Int4, Rest, Typed, Variadic};
use crate::function::containers::{AnyArray, ArrayOf, Elements, pack};
use crate::function::define;
use crate::{Error, Function, Result, SqlState, Type, Value, row};

/// From this many lookups on, it is quicker to sort an array than to walk it for each.
const WORTH_SORTING: usize = 16;

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        #[compares] "greatest"(values: Variadic<Element>) -> Element = extreme(values, Ordering::Greater);
        #[compares] "least"(values: Variadic<Element>) -> Element = extreme(values, Ordering::Less);

        #[compares] "@>"(whole: AnyArray, part: AnyArray) -> Bool = found(part, whole).all(|is_found| is_found);
        #[compares] "<@"(part: AnyArray, whole: AnyArray) -> Bool = found(part, whole).all(|is_found| is_found);
        #[compares] "&&"(a: AnyArray, b: AnyArray) -> Bool = found(a, b).any(|is_found| is_found);

        #[compares] "array_position"(array: Array, x: Option<Element>) -> Option<Int4> = positions(array, x).next();
        #[compares] "array_position"(array: Array, x: Option<Element>, start: Option<Int4>) -> Result<Option<Int4>> =
            position_from(array, x, start);
        #[compares] "array_positions"(array: Array, x: Option<Element>) -> Result<ArrayOf<Int4>> =
            pack(positions(array, x));
        #[compares] "array_remove"(array: Array, x: Option<Element>) -> Array = {
            let kept = row::cells(array).filter(|cell| !is(&x, &cell.value()));
            kept.flat_map(row::Cell::packed).copied().collect()
        };
        #[compares] "array_replace"(array: Array, old: Option<Element>, new: Option<Element>) -> Result<Array> = {
            let new = new.map_or(Value::Null, |new| new.value);
            pack(row::values(array).map(|element| if is(&old, &element) { new.borrowed() } else { element }))
        };
    }
}

/// The order of two values, in which the trailing blanks of a `char` do not count.
fn order(ty: Type, a: &Value<'_>, b: &Value<'_>) -> Ordering {
    match (a, b) {
        (Value::Text(a), Value::Text(b)) if ty == Type::Char => a.trim_end_matches(' ').cmp(b.trim_end_matches(' ')),
        _ => a.compare(b),
    }
}

/// The first value that no other is `beyond`, leaving out NULLs.
fn extreme(values: Rest<'_>, beyond: Ordering) -> Value<'_> {
    let present = values.filter(|each| !each.value.is_null());
    let best =
        present.reduce(|best, each| if order(each.ty, &each.value, &best.value) == beyond { each } else { best });
    best.map_or(Value::Null, |best| best.value)
}

/// For each of `wanted`, whether it is among `elements`. NULL never is.
fn found(wanted: Elements<'_>, elements: Elements<'_>) -> impl Iterator<Item = bool> {
    let sorted = row::cells(wanted.packed).nth(WORTH_SORTING).map(|_| {
        let mut sorted: Vec<_> = row::cells(elements.packed).filter(|cell| !cell.is_null()).collect();
        sorted.sort_unstable_by(|a, b| order(elements.ty, &a.value(), &b.value()));
        sorted
    });
    wanted.values().map(move |value| match &sorted {
        _ if value.is_null() => false,
        Some(sorted) => sorted.binary_search_by(|cell| order(elements.ty, &cell.value(), &value)).is_ok(),
        None => elements.values().any(|element| order(elements.ty, &element, &value).is_eq()),
    })
}

/// Here NULL is NULL.
fn is(wanted: &Option<Typed<'_>>, element: &Value<'_>) -> bool {
    wanted.as_ref().map_or(element.is_null(), |wanted| order(wanted.ty, &wanted.value, element).is_eq())
}

fn positions(array: &[u8], wanted: Option<Typed<'_>>) -> impl Iterator<Item = i64> {
    row::values(array).zip(1..).filter(move |(element, _)| is(&wanted, element)).map(|(_, at)| at)
}

fn position_from(array: &[u8], wanted: Option<Typed<'_>>, start: Option<i64>) -> Result<Option<i64>> {
    let is_hopeless = array.is_empty() || (wanted.is_none() && !row::cells(array).any(row::Cell::is_null));
    match start {
        Some(start) => Ok(positions(array, wanted).find(|&at| at >= start)),
        None if is_hopeless => Ok(None),
        None => Err(Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "initial position must not be null")),
    }
}
