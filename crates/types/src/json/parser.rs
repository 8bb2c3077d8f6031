//! JSON's grammar, with PostgreSQL's account of what is wrong with a text.

use std::borrow::Cow;

use super::{Kind, check_depth};
use crate::{Error, Result, SqlState};

pub(crate) fn validate(text: &str) -> Result<()> {
    Parser::whole(text, Parser::skip).map(drop)
}

/// Its user looks at the [`kind`](Self::kind) of the next value, then takes it as a scalar or by its members.
pub(super) struct Parser<'a> {
    /// Starts at a token.
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// Reads a text that is one value.
    pub fn whole<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut parser = Self { rest: text, depth: 0 };
        parser.advance(0);
        let value = read(&mut parser)?;
        if parser.rest.is_empty() { Ok(value) } else { Err(parser.expected("end of input")) }
    }

    pub fn kind(&self) -> Kind {
        kind_of(self.rest)
    }

    /// Takes a value that has no members, as it is written.
    pub fn scalar(&mut self) -> Result<&'a str> {
        match self.token()? {
            "" | "," | ":" | "]" | "}" => Err(self.expected("JSON value")),
            token => Ok(self.advance(token.len())),
        }
    }

    /// Takes an array or an object. `each` takes one value, and is given its key, as written, if it has one.
    pub fn members(&mut self, mut each: impl FnMut(&mut Self, Option<&'a str>) -> Result<()>) -> Result<()> {
        let is_object = self.advance(1) == "{";
        let (end, after_member) = if is_object { ('}', "\",\" or \"}\"") } else { (']', "\",\" or \"]\"") };
        self.depth += 1;
        check_depth(self.depth)?;
        let mut is_first = true;
        while !self.take(end) {
            if !is_first && !self.take(',') {
                return Err(self.expected(after_member));
            }
            let key = is_object.then(|| self.key(is_first)).transpose()?;
            each(self, key)?;
            is_first = false;
        }
        self.depth -= 1;
        Ok(())
    }

    /// Takes any value, as it is written.
    pub fn skip(&mut self) -> Result<&'a str> {
        if self.kind().is_scalar() {
            return self.scalar();
        }
        let start = self.rest;
        self.members(|parser, _| parser.skip().map(drop))?;
        Ok(start[..start.len() - self.rest.len()].trim_ascii_end())
    }

    fn key(&mut self, is_first: bool) -> Result<&'a str> {
        if self.kind() != Kind::String {
            return Err(self.expected(if is_first { "string or \"}\"" } else { "string" }));
        }
        let key = self.scalar()?;
        if self.take(':') { Ok(key) } else { Err(self.expected("\":\"")) }
    }

    fn take(&mut self, mark: char) -> bool {
        self.rest.starts_with(mark) && !self.advance(1).is_empty()
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = &rest[span(rest.as_bytes(), |byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'))..];
        taken
    }

    /// The next token, which is empty at the end.
    fn token(&self) -> Result<&'a str> {
        let bytes = self.rest.as_bytes();
        let (length, is_valid) = match bytes.first() {
            None => (0, true),
            Some(b'{' | b'}' | b'[' | b']' | b',' | b':') => (1, true),
            Some(b'"') => string_length(self.rest)?.map_or((bytes.len(), false), |length| (length, true)),
            Some(b'-' | b'0'..=b'9') => number_length(bytes),
            Some(_) => {
                let length = span(bytes, is_in_word).max(1);
                (length, matches!(&bytes[..length], b"true" | b"false" | b"null"))
            }
        };
        let token = &self.rest[..length];
        if is_valid { Ok(token) } else { Err(malformed(format!("Token \"{token}\" is invalid."))) }
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        match self.token() {
            Ok("") => malformed("The input string ended unexpectedly."),
            Ok(token) => malformed(format!("Expected {what}, but found \"{token}\".")),
            Err(error) => error,
        }
    }
}

/// The kind of the value that `text` starts with, if it starts with one.
pub(super) fn kind_of(text: &str) -> Kind {
    match text.as_bytes().first() {
        Some(b'{') => Kind::Object,
        Some(b'[') => Kind::Array,
        Some(b'"') => Kind::String,
        Some(b't') => Kind::True,
        Some(b'f') => Kind::False,
        Some(b'n') => Kind::Null,
        _ => Kind::Number,
    }
}

/// How many of the first bytes pass a test.
#[inline]
fn span(bytes: &[u8], test: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| !test(byte)).unwrap_or(bytes.len())
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The length of the token, and whether it is a number.
fn number_length(bytes: &[u8]) -> (usize, bool) {
    let digits = |at: usize| span(&bytes[at..], |byte| byte.is_ascii_digit());
    let is_one_of = |at: usize, set: &[u8]| bytes.get(at).is_some_and(|byte| set.contains(byte));
    let sign = usize::from(is_one_of(0, b"-"));
    let mut end = sign + if is_one_of(sign, b"0") { 1 } else { digits(sign) };
    let mut is_valid = end > sign;
    for (marks, signs) in [(&b"."[..], &b""[..]), (b"eE", b"+-")] {
        if is_one_of(end, marks) {
            let start = end + 1 + usize::from(is_one_of(end + 1, signs));
            end = start + digits(start);
            is_valid &= end > start;
        }
    }
    let junk = span(&bytes[end..], is_in_word);
    (end + junk, is_valid && junk == 0)
}

/// With its quotes. `None` if it is not closed.
fn string_length(text: &str) -> Result<Option<usize>> {
    let (bytes, mut at) = (text.as_bytes(), 1);
    loop {
        at += span(&bytes[at..], |byte| byte >= b' ' && byte != b'"' && byte != b'\\');
        at += match bytes[at..] {
            [] | [b'\\'] => return Ok(None),
            [b'"', ..] => return Ok(Some(at + 1)),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', ref rest @ ..] if rest.iter().take(4).all(u8::is_ascii_hexdigit) => 2 + rest.len().min(4),
            [b'\\', b'u', ..] => return Err(malformed("\"\\u\" must be followed by four hexadecimal digits.")),
            [b'\\', ..] => {
                let escape: String = text[at..].chars().take(2).collect();
                return Err(malformed(format!("Escape sequence \"{escape}\" is invalid.")));
            }
            [control, ..] => return Err(malformed(format!("Character with value {control:#04x} must be escaped."))),
        };
    }
}

/// The contents of a string token.
pub(super) fn unquote(token: &str) -> Result<Cow<'_, str>> {
    unescape(&token[1..token.len() - 1])
}

/// Replaces escapes that the parser has passed. It does not check that they stand for characters, and this does.
pub(super) fn unescape(mut rest: &str) -> Result<Cow<'_, str>> {
    let mut text = String::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        let (character, length) = match escape.as_bytes()[0] {
            b'u' => code_point(escape)?,
            b'b' => ('\x08', 1),
            b'f' => ('\x0c', 1),
            b'n' => ('\n', 1),
            b'r' => ('\r', 1),
            b't' => ('\t', 1),
            itself => (itself.into(), 1),
        };
        text.push_str(plain);
        text.push(character);
        rest = &escape[length..];
    }
    Ok(if text.is_empty() { rest.into() } else { (text + rest).into() })
}

/// Reads `uXXXX`, or a surrogate pair of them, and says how long it is.
fn code_point(escape: &str) -> Result<(char, usize)> {
    let unit = |digits: &str| u16::from_str_radix(&digits[..4], 16).expect("the parser checked the digits");
    let units = [Some(unit(&escape[1..])), escape[5..].strip_prefix("\\u").map(unit)];
    match (char::decode_utf16(units.into_iter().flatten()).next(), units) {
        (Some(Ok('\0')), _) => {
            Err(Error::new(SqlState::UNTRANSLATABLE_CHARACTER, "unsupported Unicode escape sequence")
                .with_detail("\\u0000 cannot be converted to text."))
        }
        (Some(Ok(character)), _) => Ok((character, character.len_utf16() * 6 - 1)),
        (_, [Some(0xd800..0xdc00), Some(0xd800..0xdc00)]) => {
            Err(malformed("Unicode high surrogate must not follow a high surrogate."))
        }
        _ => Err(malformed("Unicode low surrogate must follow a high surrogate.")),
    }
}

fn malformed(detail: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for type json").with_detail(detail)
}
