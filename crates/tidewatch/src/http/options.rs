//! What a client may say about a query, wherever it says it: parameters, and how to subscribe.

use std::borrow::Cow;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use tidewatch_types::{Error, Interval, Result, SqlState, Type, Value, Zone, format};

use super::problem::malformed;

const MAX_CONFLATE: Duration = Duration::from_secs(24 * 60 * 60);

/// A string that is borrowed from the request unless it has escapes.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Reads a JSON object. The parser alone would also take an array, as the fields in order.
pub fn object<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T> {
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(malformed("expected a JSON object"));
    }
    serde_json::from_slice(json).map_err(malformed)
}

/// A parameter in PostgreSQL's text form. A number keeps the digits that it was written with, and an object is
/// its JSON.
pub fn parameter(raw: &RawValue) -> Result<Option<Cow<'_, str>>> {
    if !raw.get().starts_with('[') {
        return scalar(raw);
    }
    let element = |raw| {
        let quote = |text: Cow<str>| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        Ok(scalar(raw)?.map_or("NULL".into(), quote))
    };
    let elements: Vec<&RawValue> = serde_json::from_str(raw.get()).map_err(malformed)?;
    let elements: Vec<String> = elements.into_iter().map(element).collect::<Result<_>>()?;
    Ok(Some(format!("{{{}}}", elements.join(",")).into()))
}

fn scalar(raw: &RawValue) -> Result<Option<Cow<'_, str>>> {
    match raw.get().as_bytes() {
        b"null" => Ok(None),
        [b'[', ..] => Err(Error::unsupported("a parameter that is a nested array")),
        [b'"', ..] => {
            let Text(text) = serde_json::from_str(raw.get()).map_err(malformed)?;
            format::utf8(text.as_bytes())?;
            Ok(Some(text))
        }
        _ => Ok(Some(raw.get().into())),
    }
}

pub fn since(text: Option<&str>) -> Result<Option<i64>> {
    text.map_or(Ok(None), |text| Ok(format::parse_text(Type::TimestampTz, text, &Zone::utc())?.as_int()))
}

/// An interval such as `250 ms`, or a number of milliseconds.
pub fn conflate(given: &str) -> Result<Option<Duration>> {
    let unit = if given.parse::<f64>().is_ok() { " ms" } else { "" };
    let duration = match format::parse_text(Type::Interval, &format!("{given}{unit}"), &Zone::utc())? {
        Value::Interval(Interval { months: 0, days: 0, micros }) => micros.try_into().ok().map(Duration::from_micros),
        _ => None,
    };
    let out_of_range = || Error::new(SqlState::INVALID_PARAMETER_VALUE, "conflate must be from 0 to 24 hours");
    let duration = duration.filter(|duration| *duration <= MAX_CONFLATE).ok_or_else(out_of_range)?;
    Ok((!duration.is_zero()).then_some(duration))
}
