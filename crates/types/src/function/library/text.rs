//! Functions of text. Positions count characters from 1, and only ASCII letters have a case, as in the `C` locale.

use std::borrow::Cow;

use crate::cast::convert;
use crate::format::write_text;
use crate::function::arguments::{Any, Bool, Char, Int4, NonArray, Rest, SessionZone, Text, Typed, Variadic};
use crate::function::results::{check_growth, check_length};
use crate::function::{define, note_walk};
use crate::{Error, Function, Result, SqlState, Type, Zone};

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        "||"(a: Text, b: Text) -> Result<Text> = join(a, b);
        "||"(a: Text, b: NonArray, zone: SessionZone) -> Result<Text> = with_text(b, &zone, |b| join(a, b));
        "||"(a: NonArray, b: Text, zone: SessionZone) -> Result<Text> = with_text(a, &zone, |a| join(a, b));
        "concat"(parts: Variadic<Any>, zone: SessionZone) -> Result<Text> = concat("", parts, &zone);
        "concat_ws"(separator: Text, parts: Variadic<Any>, zone: SessionZone) -> Result<Text> =
            concat(separator, parts, &zone);
        "num_nulls"(values: Variadic<Any>) -> Int4 = values.filter(|each| each.value.is_null()).count() as i64;
        "num_nonnulls"(values: Variadic<Any>) -> Int4 = values.filter(|each| !each.value.is_null()).count() as i64;

        "length" | "char_length" | "character_length"(text: Text) -> Int4 = length(text);
        "octet_length"(text: Text) -> Int4 = text.len() as i64;
        "octet_length"(padded: Char) -> Int4 = padded.len() as i64;
        "bit_length"(text: Text) -> Result<Int4> = Type::Int4.checked_int(Some(8 * text.len() as i64));
        "strpos" | "position"(text: Text, part: Text) -> Int4 = text.find(part).map_or(0, |at| length(&text[..at]) + 1);
        "^@" | "starts_with"(text: Text, prefix: Text) -> Bool = text.starts_with(prefix);

        "lower"(text: Text) -> Text = text.to_ascii_lowercase().into();
        "upper"(text: Text) -> Text = text.to_ascii_uppercase().into();
        "initcap"(text: Text) -> Text = capitalize(text).into();
        "reverse"(text: Text) -> Text = text.chars().rev().collect();
        "ascii"(text: Text) -> Int4 = text.chars().next().map_or(0, |first| u32::from(first).into());
        "chr"(code: Int4) -> Result<Text> = Ok(character(code)?.to_string().into());
        "repeat"(text: Text, times: Int4) -> Result<Text> = repeat(text, times.max(0) as usize);
        "replace"(text: Text, from: Text, to: Text) -> Result<Text> = replace(text, from, to);
        "translate"(text: Text, from: Text, to: Text) -> Result<Text> = translate(text, from, to);
        "overlay"(text: Text, part: Text, start: Int4) -> Result<Text> = overlay(text, part, start, length(part));
        "overlay"(text: Text, part: Text, start: Int4, count: Int4) -> Result<Text> = overlay(text, part, start, count);

        "substr" | "substring"(text: Text, start: Int4) -> Text = split(text, start - 1).1.into();
        "substr" | "substring"(text: Text, start: Int4, count: Int4) -> Result<Text> = substring(text, start, count);
        "split_part"(text: Text, delimiter: Text, n: Int4) -> Result<Text> = field(text, delimiter, n).map(Cow::Borrowed);
        "left"(text: Text, count: Int4) -> Text =
            split(text, if count < 0 { length(text) + count } else { count }).0.into();
        "right"(text: Text, count: Int4) -> Text =
            split(text, if count < 0 { -count } else { length(text) - count }).1.into();

        "btrim"(text: Text) -> Text = text.trim_matches(' ').into();
        "ltrim"(text: Text) -> Text = text.trim_start_matches(' ').into();
        "rtrim"(text: Text) -> Text = text.trim_end_matches(' ').into();
        "btrim"(text: Text, set: Text) -> Text = text.trim_matches(|c| is_in(set, c)).into();
        "ltrim"(text: Text, set: Text) -> Text = text.trim_start_matches(|c| is_in(set, c)).into();
        "rtrim"(text: Text, set: Text) -> Text = text.trim_end_matches(|c| is_in(set, c)).into();

        "lpad"(text: Text, width: Int4) -> Result<Text> = join(&padding(text, width, " ")?, split(text, width).0);
        "rpad"(text: Text, width: Int4) -> Result<Text> = join(split(text, width).0, &padding(text, width, " ")?);
        "lpad"(text: Text, width: Int4, fill: Text) -> Result<Text> =
            join(&padding(text, width, fill)?, split(text, width).0);
        "rpad"(text: Text, width: Int4, fill: Text) -> Result<Text> =
            join(split(text, width).0, &padding(text, width, fill)?);
    }
}

pub(super) fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

/// The first `count` characters, and the rest.
pub(super) fn split(text: &str, count: i64) -> (&str, &str) {
    text.split_at(text.char_indices().nth(count.max(0) as usize).map_or(text.len(), |(at, _)| at))
}

fn join(a: &str, b: &str) -> Result<Cow<'static, str>> {
    check_length(a.len() + b.len())?;
    Ok([a, b].concat().into())
}

pub(super) fn with_text<T>(argument: Typed<'_>, zone: &Zone, then: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    then(convert(argument.ty, Type::Text, argument.value, zone)?.as_text().unwrap_or_default())
}

fn concat(separator: &str, parts: Rest<'_>, zone: &Zone) -> Result<Cow<'static, str>> {
    let mut text = Vec::new();
    for (at, part) in parts.filter(|part| !part.value.is_null()).enumerate() {
        let before = text.len();
        text.extend(if at > 0 { separator } else { "" }.bytes());
        write_text(part.ty, &part.value, zone, &mut text);
        check_growth(before, text.len())?;
    }
    Ok(String::from_utf8(text).expect("every text form is UTF-8").into())
}

fn substring(text: &str, start: i64, count: i64) -> Result<Cow<'_, str>> {
    if count < 0 {
        return Err(negative_length());
    }
    Ok(split(split(text, start - 1 + count).0, start - 1).1.into())
}

pub(super) fn negative_length() -> Error {
    Error::new(SqlState::SUBSTRING_ERROR, "negative substring length not allowed")
}

/// The position just after what `overlay` replaces.
pub(super) fn overlaid(start: i64, count: i64) -> Result<i64> {
    if start <= 0 { Err(negative_length()) } else { Type::Int4.checked_int(Some(start + count)) }
}

fn overlay(text: &str, part: &str, start: i64, count: i64) -> Result<Cow<'static, str>> {
    let after = split(text, overlaid(start, count)? - 1).1;
    join(&join(split(text, start - 1).0, part)?, after)
}

/// A negative `n` counts from the last field.
fn field<'a>(text: &'a str, delimiter: &str, n: i64) -> Result<&'a str> {
    let skipped = match n {
        0 => return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "field position must not be zero")),
        _ if delimiter.is_empty() => return Ok(if n.abs() == 1 { text } else { "" }),
        1.. => n - 1,
        _ => text.split(delimiter).count() as i64 + n,
    };
    let nth = |skipped: usize| {
        let &[byte] = delimiter.as_bytes() else { return text.split(delimiter).nth(skipped) };
        let mut ends = memchr::memchr_iter(byte, text.as_bytes()).chain([text.len()]);
        let start = skipped.checked_sub(1).map_or(Some(0), |before| Some(ends.nth(before)? + 1))?;
        ends.next().map(|end| &text[start..end])
    };
    Ok(usize::try_from(skipped).ok().and_then(nth).unwrap_or_default())
}

/// A search for a character needs no setting up, as one for a string does.
fn lone_character(pattern: &str) -> Option<char> {
    pattern.parse().ok()
}

fn is_in(set: &str, c: char) -> bool {
    note_walk(set.len());
    set.contains(c)
}

fn capitalize(text: &str) -> String {
    let is_in_word = |c: char| c.is_ascii_alphanumeric();
    let pairs = text.chars().zip(std::iter::once(' ').chain(text.chars()));
    pairs.map(|(c, before)| if is_in_word(before) { c.to_ascii_lowercase() } else { c.to_ascii_uppercase() }).collect()
}

/// A character of `from` that `to` has no partner for is left out.
fn translate(text: &str, from: &str, to: &str) -> Result<Cow<'static, str>> {
    let partner = |c| {
        note_walk(from.len());
        from.chars().position(|each| each == c).map_or(Some(c), |at| to.chars().nth(at))
    };
    let translated: String = text.chars().filter_map(partner).collect();
    check_length(translated.len()).map(|()| translated.into())
}

fn repeat(text: &str, times: usize) -> Result<Cow<'static, str>> {
    check_length(text.len().saturating_mul(times))?;
    Ok(text.repeat(times).into())
}

fn replace<'a>(text: &'a str, from: &str, to: &str) -> Result<Cow<'a, str>> {
    if from.is_empty() {
        return Ok(text.into());
    }
    if to.len() > from.len() {
        check_length(text.len() + text.matches(from).count() * (to.len() - from.len()))?;
    }
    Ok(lone_character(from).map_or_else(|| text.replace(from, to), |from| text.replace(from, to)).into())
}

/// As much of `fill`, over and over, as brings `text` to `width` characters.
fn padding(text: &str, width: i64, fill: &str) -> Result<Cow<'static, str>> {
    let (missing, each) = ((width - length(text)).max(0), length(fill).max(1));
    join(&repeat(fill, (missing / each) as usize)?, split(fill, missing % each).0)
}

fn character(code: i64) -> Result<char> {
    let beyond_limit = |message: String| Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message);
    match code {
        ..0 => Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "character number must be positive")),
        0 => Err(beyond_limit("null character not permitted".into())),
        0x11_0000.. => Err(beyond_limit(format!("requested character too large for encoding: {code}"))),
        _ => char::from_u32(code as u32)
            .ok_or_else(|| beyond_limit(format!("requested character not valid for encoding: {code}"))),
    }
}
