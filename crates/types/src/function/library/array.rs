//! Functions of arrays, and of lists of values of any one type.

use std::borrow::Cow;
use std::cmp::Ordering;

use crate::function::arguments::{Array, Element, Rest, Typed, Variadic};
use crate::function::define;
use crate::function::results::check_length;
use crate::{Function, Result, Type, Value, row};

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        "greatest"(values: Variadic<Element>) -> Element = extreme(values, Ordering::Greater);
        "least"(values: Variadic<Element>) -> Element = extreme(values, Ordering::Less);
        "||"(a: Option<Array>, b: Option<Array>) -> Option<Result<Array>> = a.or(b).map(|_| join(a, b));
        "||"(array: Option<Array>, last: Option<Element>) -> Result<Array> = join(array, Some(&packed(last)));
        "||"(first: Option<Element>, array: Option<Array>) -> Result<Array> = join(Some(&packed(first)), array);
    }
}

/// The first value that no other is `beyond`, leaving out NULLs.
fn extreme(values: Rest<'_>, beyond: Ordering) -> Value<'_> {
    let order = |a: &Typed<'_>, b: &Typed<'_>| match (&a.value, &b.value) {
        (Value::Text(left), Value::Text(right)) if a.ty == Type::Char => {
            left.trim_end_matches(' ').cmp(right.trim_end_matches(' '))
        }
        (left, right) => left.compare(right),
    };
    let present = values.filter(|each| !each.value.is_null());
    let best = present.reduce(|best, each| if order(&each, &best) == beyond { each } else { best });
    best.map_or(Value::Null, |best| best.value)
}

fn packed(element: Option<Typed<'_>>) -> Vec<u8> {
    let mut packed = Vec::new();
    row::pack(&element.map_or(Value::Null, |element| element.value), &mut packed);
    packed
}

fn join(a: Option<&[u8]>, b: Option<&[u8]>) -> Result<Cow<'static, [u8]>> {
    let (a, b) = (a.unwrap_or_default(), b.unwrap_or_default());
    check_length(a.len() + b.len())?;
    Ok([a, b].concat().into())
}
