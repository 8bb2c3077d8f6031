//! `LIKE` and `ILIKE`.
//!
//! A pattern is cut at each `%` into segments. The first must begin the text and the last must end it. Each of the
//! others is taken at the earliest place where it fits, which is never worse than a later one, so nothing backtracks.

use std::borrow::Cow;

use memchr::memmem::Finder;

use crate::function::arguments::{Bool, Char, FromText, Parsed, Text};
use crate::function::results::check_length;
use crate::function::{define, note_walk};
use crate::{Error, Function, Result, SqlState};

/// Stands for `_` in a segment. Text never holds it.
const ANY_CHARACTER: char = '\0';
/// Each takes some hundred bytes.
const MOST_FINDERS: usize = 8;

type Like = Pattern<false>;
type Ilike = Pattern<true>;

pub(super) fn add(functions: &mut Vec<Function>) {
    define! { functions;
        "~~"(text: Text, pattern: Parsed<Like>) -> Result<Bool> = pattern.test(text);
        "!~~"(text: Text, pattern: Parsed<Like>) -> Result<Bool> = Ok(!pattern.test(text)?);
        "~~*"(text: Text, pattern: Parsed<Ilike>) -> Result<Bool> = pattern.test(text);
        "!~~*"(text: Text, pattern: Parsed<Ilike>) -> Result<Bool> = Ok(!pattern.test(text)?);
        // A `char(n)` is matched with its padding.
        "~~"(text: Char, pattern: Parsed<Like>) -> Result<Bool> = pattern.test(text);
        "!~~"(text: Char, pattern: Parsed<Like>) -> Result<Bool> = Ok(!pattern.test(text)?);
        "~~*"(text: Char, pattern: Parsed<Ilike>) -> Result<Bool> = pattern.test(text);
        "!~~*"(text: Char, pattern: Parsed<Ilike>) -> Result<Bool> = Ok(!pattern.test(text)?);
        "like_escape"(pattern: Text, escape: Text) -> Result<Text> = with_backslashes(pattern, escape);
    }
}

struct Pattern<const IGNORES_CASE: bool> {
    first: String,
    /// The segment after each `%`.
    others: Vec<String>,
    /// For the first few of those, if they are searched for as they stand. Setting up a search takes longer than most do.
    finders: Vec<Option<Finder<'static>>>,
    /// A pattern that ends in a backslash is an error, but only for a text that gets as far as the backslash.
    ends_in_escape: bool,
}

impl<const IGNORES_CASE: bool> FromText for Pattern<IGNORES_CASE> {
    fn from_text(text: &str) -> Result<Self> {
        let mut pattern = Self { first: String::new(), others: Vec::new(), finders: Vec::new(), ends_in_escape: false };
        let mut chars = text.chars().map(|c| if IGNORES_CASE { c.to_ascii_lowercase() } else { c });
        while let Some(c) = chars.next() {
            let segment = pattern.others.last_mut().unwrap_or(&mut pattern.first);
            match (c, (c == '\\').then(|| chars.next()).flatten()) {
                ('%', _) => pattern.others.push(String::new()),
                ('_', _) => segment.push(ANY_CHARACTER),
                ('\\', None) => {
                    segment.push(ANY_CHARACTER);
                    pattern.others.push(String::new());
                    pattern.ends_in_escape = true;
                }
                (c, escaped) => segment.push(escaped.unwrap_or(c)),
            }
        }
        let middle = pattern.others.split_last().map_or(&[][..], |(_, middle)| middle);
        let finder = |segment: &String| (!segment.contains(ANY_CHARACTER)).then(|| Finder::new(segment).into_owned());
        pattern.finders = middle.iter().take(MOST_FINDERS).map(finder).collect();
        Ok(pattern)
    }
}

impl<const IGNORES_CASE: bool> Pattern<IGNORES_CASE> {
    fn test(&self, text: &str) -> Result<bool> {
        let matches = if IGNORES_CASE { self.matches(&text.to_ascii_lowercase()) } else { self.matches(text) };
        if matches && self.ends_in_escape {
            return Err(Error::new(
                SqlState::INVALID_ESCAPE_SEQUENCE,
                "LIKE pattern must not end with escape character",
            ));
        }
        Ok(matches)
    }

    fn matches<'t>(&self, text: &'t str) -> bool {
        let Some(rest) = after_prefix(text, &self.first) else { return false };
        let Some((last, middle)) = self.others.split_last() else { return rest.is_empty() };
        let after = |rest: &'t str, (at, segment): (usize, &String)| match self.finders.get(at) {
            Some(Some(finder)) => finder.find(rest.as_bytes()).map(|start| &rest[start + segment.len()..]),
            _ => after_earliest(rest, segment),
        };
        middle.iter().enumerate().try_fold(rest, after).is_some_and(|rest| {
            let mut chars = rest.chars();
            last.chars().rev().all(|wanted| fits(chars.next_back(), wanted))
        })
    }
}

#[inline]
fn fits(found: Option<char>, wanted: char) -> bool {
    found.is_some_and(|found| found == wanted || wanted == ANY_CHARACTER)
}

fn after_prefix<'a>(text: &'a str, segment: &str) -> Option<&'a str> {
    let mut chars = text.chars();
    segment.chars().all(|wanted| fits(chars.next(), wanted)).then_some(chars.as_str())
}

fn after_earliest<'a>(text: &'a str, segment: &str) -> Option<&'a str> {
    if segment.contains(ANY_CHARACTER) {
        return text.char_indices().find_map(|(at, _)| {
            note_walk(segment.len());
            after_prefix(&text[at..], segment)
        });
    }
    memchr::memmem::find(text.as_bytes(), segment.as_bytes()).map(|at| &text[at + segment.len()..])
}

/// What an `ESCAPE` clause gives.
pub(super) fn escape_character(escape: &str) -> Result<Option<char>> {
    if escape.chars().nth(1).is_some() {
        return Err(Error::new(SqlState::INVALID_ESCAPE_SEQUENCE, "invalid escape string")
            .with_hint("Escape string must be empty or one character."));
    }
    Ok(escape.chars().next())
}

/// Rewrites a pattern that has its own `ESCAPE` character, or none, to use the backslash.
fn with_backslashes<'a>(pattern: &'a str, escape: &str) -> Result<Cow<'a, str>> {
    let escape = escape_character(escape)?;
    let mut rewritten = String::with_capacity(pattern.len());
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            _ if Some(c) == escape => rewritten.extend(['\\'].into_iter().chain(chars.next())),
            '\\' => rewritten.push_str("\\\\"),
            _ => rewritten.push(c),
        }
    }
    check_length(rewritten.len())?;
    Ok(rewritten.into())
}
