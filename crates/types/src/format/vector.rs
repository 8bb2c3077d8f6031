//! `int2vector` and `oidvector`, the catalog's arrays that count from 0. One is held as its text, such as `1 3`.

use super::{parse_text, to_text, write_binary};
use crate::{Result, Type, Value, Zone};

/// Where an array's binary form has its lower bound.
const LOWER_BOUND: std::ops::Range<usize> = 16..20;

/// The text in its usual form.
pub(super) fn parse(element: Type, text: &str) -> Result<Value<'static>> {
    let words: Vec<_> = elements(element, text)?.iter().map(|value| to_text(element, value, &Zone::utc())).collect();
    Ok(words.join(" ").into())
}

pub(crate) fn to_array(element: Type, text: &str) -> Result<Value<'static>> {
    elements(element, text).map(Value::array)
}

pub(super) fn write(element: Type, text: &str, out: &mut Vec<u8>) {
    let start = out.len();
    write_binary(element.array(), &to_array(element, text).unwrap_or(Value::Null), out);
    out[start..].get_mut(LOWER_BOUND).unwrap_or_default().fill(0);
}

fn elements(element: Type, text: &str) -> Result<Vec<Value<'_>>> {
    text.split_ascii_whitespace().map(|word| parse_text(element, word, &Zone::utc())).collect()
}
