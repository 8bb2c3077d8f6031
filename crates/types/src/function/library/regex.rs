//! Functions and operators of regular expressions. Positions count characters from 1.

use std::borrow::Cow;
use std::rc::Rc;

use super::like::escape_character;
use super::text::{length, split};
use crate::format::to_text;
use crate::function::arguments::{Bool, Char, Int4, Text};
use crate::function::containers::{ArrayOf, pack};
use crate::function::define;
use crate::function::results::{check_growth, check_length};
use crate::regex::{Flags, Regex, Span, from_similar};
use crate::{Error, Function, Result, SqlState, Type, Value, Zone, row};

pub(super) fn add(functions: &mut Vec<Function>) {
    add_operators(functions);
    add_positions(functions);
    define! { functions;
        "regexp_like"(text: Text, pattern: Text) -> Result<Bool> = Ok(single(pattern, "")?.is_match(text));
        "regexp_like"(text: Text, pattern: Text, flags: Text) -> Result<Bool> =
            Ok(single(pattern, flags)?.is_match(text));
        "substring"(text: Text, pattern: Text) -> Result<Option<Text>> = substring(text, pattern);
        "substring"(text: Text, pattern: Text, escape: Text) -> Result<Option<Text>> =
            substring(text, &similar(pattern, escape)?);
        "similar_to_escape"(pattern: Text) -> Result<Text> = similar(pattern, "\\");
        "similar_to_escape"(pattern: Text, escape: Text) -> Result<Text> = similar(pattern, escape);

        "regexp_match"(text: Text, pattern: Text) -> Result<Option<ArrayOf<Text>>> = first_groups(text, pattern, "");
        "regexp_match"(text: Text, pattern: Text, flags: Text) -> Result<Option<ArrayOf<Text>>> =
            first_groups(text, pattern, flags);
        "regexp_split_to_array"(text: Text, pattern: Text) -> Result<ArrayOf<Text>> = pieces(text, pattern, "");
        "regexp_split_to_array"(text: Text, pattern: Text, flags: Text) -> Result<ArrayOf<Text>> =
            pieces(text, pattern, flags);
        // The rows of `regexp_matches`. An array cannot hold arrays, so it holds their text.
        #[internal] "regexp_matches_as_text"(text: Text, pattern: Text) -> Result<ArrayOf<Text>> =
            all_groups(text, pattern, "");
        #[internal] "regexp_matches_as_text"(text: Text, pattern: Text, flags: Text) -> Result<ArrayOf<Text>> =
            all_groups(text, pattern, flags);

        "regexp_replace"(text: Text, pattern: Text, by: Text) -> Result<Text> = replace(text, pattern, by, 1, None, "");
        "regexp_replace"(text: Text, pattern: Text, by: Text, flags: Text) -> Result<Text> =
            replace(text, pattern, by, 1, None, flags);
        "regexp_replace"(text: Text, pattern: Text, by: Text, start: Int4) -> Result<Text> =
            replace(text, pattern, by, start, None, "");
        "regexp_replace"(text: Text, pattern: Text, by: Text, start: Int4, n: Int4) -> Result<Text> =
            replace(text, pattern, by, start, Some(n), "");
        "regexp_replace"(text: Text, pattern: Text, by: Text, start: Int4, n: Int4, flags: Text) -> Result<Text> =
            replace(text, pattern, by, start, Some(n), flags);
    }
}

fn add_operators(functions: &mut Vec<Function>) {
    define! { functions;
        "~"(text: Text, pattern: Text) -> Result<Bool> = Ok(single(pattern, "")?.is_match(text));
        "!~"(text: Text, pattern: Text) -> Result<Bool> = Ok(!single(pattern, "")?.is_match(text));
        "~*"(text: Text, pattern: Text) -> Result<Bool> = Ok(single(pattern, "i")?.is_match(text));
        "!~*"(text: Text, pattern: Text) -> Result<Bool> = Ok(!single(pattern, "i")?.is_match(text));
        // A `char(n)` is matched with its padding.
        "~"(text: Char, pattern: Text) -> Result<Bool> = Ok(single(pattern, "")?.is_match(text));
        "!~"(text: Char, pattern: Text) -> Result<Bool> = Ok(!single(pattern, "")?.is_match(text));
        "~*"(text: Char, pattern: Text) -> Result<Bool> = Ok(single(pattern, "i")?.is_match(text));
        "!~*"(text: Char, pattern: Text) -> Result<Bool> = Ok(!single(pattern, "i")?.is_match(text));
    }
}

fn add_positions(functions: &mut Vec<Function>) {
    type Part = Result<Option<Text>>;
    define! { functions;
        "regexp_count"(text: Text, pattern: Text) -> Result<Int4> = count(text, pattern, 1, "");
        "regexp_count"(text: Text, pattern: Text, start: Int4) -> Result<Int4> = count(text, pattern, start, "");
        "regexp_count"(text: Text, pattern: Text, start: Int4, flags: Text) -> Result<Int4> =
            count(text, pattern, start, flags);

        "regexp_substr"(text: Text, pattern: Text) -> Part = part(text, pattern, 1, 1, "", 0);
        "regexp_substr"(text: Text, pattern: Text, start: Int4) -> Part = part(text, pattern, start, 1, "", 0);
        "regexp_substr"(text: Text, pattern: Text, start: Int4, n: Int4) -> Part = part(text, pattern, start, n, "", 0);
        "regexp_substr"(text: Text, pattern: Text, start: Int4, n: Int4, flags: Text) -> Part =
            part(text, pattern, start, n, flags, 0);
        "regexp_substr"(text: Text, pattern: Text, start: Int4, n: Int4, flags: Text, group: Int4) -> Part =
            part(text, pattern, start, n, flags, group);

        "regexp_instr"(text: Text, pattern: Text) -> Result<Int4> = place(text, pattern, 1, 1, 0, "", 0);
        "regexp_instr"(text: Text, pattern: Text, start: Int4) -> Result<Int4> =
            place(text, pattern, start, 1, 0, "", 0);
        "regexp_instr"(text: Text, pattern: Text, start: Int4, n: Int4) -> Result<Int4> =
            place(text, pattern, start, n, 0, "", 0);
        "regexp_instr"(text: Text, pattern: Text, start: Int4, n: Int4, end: Int4) -> Result<Int4> =
            place(text, pattern, start, n, end, "", 0);
        "regexp_instr"(text: Text, pattern: Text, start: Int4, n: Int4, end: Int4, flags: Text) -> Result<Int4> =
            place(text, pattern, start, n, end, flags, 0);
        "regexp_instr"(text: Text, pattern: Text, start: Int4, n: Int4, end: Int4, flags: Text, group: Int4)
            -> Result<Int4> = place(text, pattern, start, n, end, flags, group);
    }
}

/// For a function that has no use for the flag `g`.
fn single(pattern: &str, flags: &str) -> Result<Rc<Regex>> {
    let flags = Flags::parse(flags)?;
    if flags.is_global {
        let message = "this function does not support the \"global\" option";
        return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
    }
    Regex::new(pattern, flags)
}

fn similar(pattern: &str, escape: &str) -> Result<Cow<'static, str>> {
    let regex = from_similar(pattern, escape_character(escape)?)?;
    check_length(regex.len()).map(|()| regex.into())
}

fn invalid_parameter(name: &str, value: i64) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid value for parameter \"{name}\": {value}"))
}

/// How far a parameter is above the least that it may be.
fn above(least: i64, name: &str, value: i64) -> Result<usize> {
    usize::try_from(value - least).map_err(|_| invalid_parameter(name, value))
}

/// The byte at which a search begins. It is beyond the text if the position is.
fn offset(text: &str, start: i64) -> Result<usize> {
    let skipped = above(1, "start", start)? as i64;
    let before = split(text, skipped).0;
    Ok(before.len() + usize::from(length(before) < skipped))
}

fn count(text: &str, pattern: &str, start: i64, flags: &str) -> Result<i64> {
    let from = offset(text, start)?;
    Ok(single(pattern, flags)?.matches(text, from)?.count() as i64)
}

/// What a group took of the `n`th match. Group 0 is the whole, and so is group 1 if there is no other.
fn locate(text: &str, pattern: &str, start: i64, n: i64, flags: &str, group: i64) -> Result<Option<Span>> {
    let (from, skipped, group) = (offset(text, start)?, above(1, "n", n)?, above(0, "subexpr", group)?);
    let regex = single(pattern, flags)?;
    match regex.matches(text, from)?.nth(skipped) {
        Some(whole) if group > 0 => Ok(groups(&regex, text, whole)?.nth(group - 1).flatten()),
        whole => Ok(whole),
    }
}

fn part<'a>(text: &'a str, pattern: &str, start: i64, n: i64, flags: &str, group: i64) -> Result<Option<Cow<'a, str>>> {
    Ok(locate(text, pattern, start, n, flags, group)?.map(|span| text[span].into()))
}

fn substring<'a>(text: &'a str, pattern: &str) -> Result<Option<Cow<'a, str>>> {
    part(text, pattern, 1, 1, "", 1)
}

fn place(text: &str, pattern: &str, start: i64, n: i64, end: i64, flags: &str, group: i64) -> Result<i64> {
    if !matches!(end, 0 | 1) {
        return Err(invalid_parameter("endoption", end));
    }
    let span = locate(text, pattern, start, n, flags, group)?;
    Ok(span.map_or(0, |span| length(&text[..if end == 1 { span.end } else { span.start }]) + 1))
}

/// What each group took, or the whole match if there are no groups.
fn groups(regex: &Regex, text: &str, whole: Span) -> Result<impl Iterator<Item = Option<Span>> + use<>> {
    Ok(regex.captures(text, whole)?.into_iter().skip(regex.groups.min(1)))
}

fn group_array(regex: &Regex, text: &str, whole: Span) -> Result<Cow<'static, [u8]>> {
    pack(groups(regex, text, whole)?.map(|span| span.map(|span| &text[span])))
}

fn first_groups(text: &str, pattern: &str, flags: &str) -> Result<Option<Cow<'static, [u8]>>> {
    let regex = single(pattern, flags)?;
    regex.matches(text, 0)?.next().map(|whole| group_array(&regex, text, whole)).transpose()
}

fn all_groups(text: &str, pattern: &str, flags: &str) -> Result<Cow<'static, [u8]>> {
    let flags = Flags::parse(flags)?;
    let regex = Regex::new(pattern, flags)?;
    let mut packed = Vec::new();
    for whole in regex.matches(text, 0)?.take(if flags.is_global { usize::MAX } else { 1 }) {
        let (groups, before) = (Value::Array(group_array(&regex, text, whole)?), packed.len());
        row::pack(&to_text(Type::Text.array(), &groups, &Zone::utc()).into(), &mut packed);
        check_growth(before, packed.len())?;
    }
    Ok(packed.into())
}

/// An empty match does not cut at either end of the text, or just after another match.
fn pieces(text: &str, pattern: &str, flags: &str) -> Result<Cow<'static, [u8]>> {
    let regex = single(pattern, flags)?;
    let mut previous_end = 0;
    let cuts = regex.matches(text, 0)?;
    let cuts = cuts.filter(|cut| cut.end > std::mem::replace(&mut previous_end, cut.end) && cut.start < text.len());
    let cuts = cuts.chain(std::iter::once(text.len()..text.len()));
    pack(cuts.scan(0, |from, cut| Some(&text[std::mem::replace(from, cut.end)..cut.start])))
}

/// Replaces the `n`th match, or every one if `n` is 0. Without an `n`, the flag `g` decides.
fn replace<'a>(
    text: &'a str,
    pattern: &str,
    by: &str,
    start: i64,
    n: Option<i64>,
    flags: &str,
) -> Result<Cow<'a, str>> {
    let (from, flags) = (offset(text, start)?, Flags::parse(flags)?);
    let n = above(0, "n", n.unwrap_or((!flags.is_global).into()))?;
    let regex = Regex::new(pattern, flags)?;
    let (mut out, mut copied) = (String::new(), 0);
    for whole in regex.matches(text, from)?.skip(n.saturating_sub(1)).take(if n == 0 { usize::MAX } else { 1 }) {
        out += &text[std::mem::replace(&mut copied, whole.end)..whole.start];
        expand(by, &regex, text, whole, &mut out)?;
    }
    Ok(if out.is_empty() { text[copied..].into() } else { (out + &text[copied..]).into() })
}

/// Writes a replacement, in which `\1` is a group, `\&` the whole match and `\\` a backslash.
fn expand(mut by: &str, regex: &Regex, text: &str, whole: Span, out: &mut String) -> Result<()> {
    let mut captures = Vec::new();
    while let Some((before, after)) = by.split_once('\\') {
        let (inserted, skipped) = match after.bytes().next() {
            Some(digit @ b'1'..=b'9') => {
                if captures.is_empty() {
                    captures = regex.captures(text, whole.clone())?;
                }
                (captures.get(usize::from(digit - b'0')).cloned().flatten().map_or("", |span| &text[span]), 1)
            }
            Some(b'&') => (&text[whole.clone()], 1),
            next => ("\\", usize::from(next == Some(b'\\'))),
        };
        check_growth(out.len(), out.len() + before.len() + inserted.len())?;
        out.extend([before, inserted]);
        by = &after[skipped..];
    }
    check_growth(out.len(), out.len() + by.len()).map(|()| *out += by)
}
