//! Joins an array into text, and splits text into an array.

use std::borrow::Cow;

use crate::format::write_text;
use crate::function::arguments::{SessionZone, Text};
use crate::function::containers::{AnyArray, ArrayOf, Elements, pack};
use crate::function::define;
use crate::function::results::check_growth;
use crate::{Function, Result, Zone};

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        "array_to_string"(array: AnyArray, between: Text, zone: SessionZone) -> Result<Text> =
            join(array, between, None, &zone);
        "array_to_string"(array: AnyArray, between: Text, null: Option<Text>, zone: SessionZone) -> Result<Text> =
            join(array, between, null, &zone);
        "string_to_array"(text: Text, between: Option<Text>) -> Result<ArrayOf<Text>> = split(text, between, None);
        "string_to_array"(text: Text, between: Option<Text>, null: Option<Text>) -> Result<ArrayOf<Text>> =
            split(text, between, null);
    }
}

/// NULLs are left out, unless there is a text for them.
fn join(array: Elements<'_>, between: &str, null: Option<&str>, zone: &Zone) -> Result<Cow<'static, str>> {
    let mut text = Vec::with_capacity(array.packed.len());
    for (at, element) in array.values().filter(|element| !element.is_null() || null.is_some()).enumerate() {
        let before = text.len();
        if at > 0 {
            text.extend_from_slice(between.as_bytes());
        }
        match null {
            Some(null) if element.is_null() => text.extend_from_slice(null.as_bytes()),
            _ => write_text(array.ty, &element, zone, &mut text),
        }
        check_growth(before, text.len())?;
    }
    Ok(String::from_utf8(text).expect("every text form is UTF-8").into())
}

/// With no delimiter, each character is an element.
fn split<'a>(text: &'a str, between: Option<&str>, null: Option<&str>) -> Result<Cow<'static, [u8]>> {
    let element = |part: &'a str| Some(part).filter(|&part| Some(part) != null);
    match between {
        _ if text.is_empty() => Ok(Cow::default()),
        None => pack(text.split_inclusive(|_| true).map(element)),
        Some("") => pack([element(text)]),
        Some(between) => pack(text.split(between).map(element)),
    }
}
