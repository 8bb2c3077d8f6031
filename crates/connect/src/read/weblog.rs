//! The common and combined logs of Apache and nginx.
//!
//! ```text
//! 192.0.2.7 - ann [07/Mar/2026:09:30:00 +0100] "GET /a HTTP/1.1" 200 512 "https://example.com/" "curl/8"
//! ```
//!
//! A line may stop before the last two fields, and may have others after them.

use std::borrow::Cow;

use tidewatch_engine::sources::WEB_LOG_FIELDS;
use tidewatch_types::{Error, Result, format};

use super::rows::Rows;
use super::{Syntax, malformed};

pub struct WebLog {
    is_combined: bool,
    columns: [Option<usize>; WEB_LOG_FIELDS.len()],
}

/// What a log has for a value that it lacks.
const MISSING: &str = "-";

impl WebLog {
    pub fn new(is_combined: bool, rows: &mut Rows) -> Self {
        let is_there = |name| is_combined || !WEB_LOG_FIELDS[WEB_LOG_FIELDS.len() - 2..].contains(&name);
        Self { is_combined, columns: WEB_LOG_FIELDS.map(|name| is_there(name).then(|| rows.field(name)).flatten()) }
    }
}

impl Syntax for WebLog {
    fn split(&mut self, record: &str, rows: &mut Rows) -> Result<()> {
        let mut line = Line(record);
        let (ip, username, at) = line.client_and_time()?;
        let [method, uri, protocol] = request_parts(line.quoted("request")?).unwrap_or([MISSING; 3]);
        let (status, bytes) = (line.number("status")?, line.number("size")?);
        let mut fields = [ip, username, at, method, uri, protocol, status, bytes, MISSING, MISSING];
        let mut count = fields.len() - 2;
        if self.is_combined && !line.0.trim_ascii_end().is_empty() {
            (fields[count], fields[count + 1]) = (line.quoted("referrer")?, line.quoted("user agent")?);
            count += 2;
        }
        let is_escaped = record.as_bytes().contains(&b'\\');
        for (&field, column) in fields[..count].iter().zip(self.columns) {
            let Some(column) = column else { continue };
            let text = if is_escaped { unescape(field) } else { field.into() };
            rows.set(column, (field != MISSING).then_some(&text))?;
        }
        Ok(())
    }
}

/// What is left of a line.
struct Line<'a>(&'a str);

impl<'a> Line<'a> {
    /// The address, the user and the time. Between the first two comes an identity that no server looks up any more.
    fn client_and_time(&mut self) -> Result<(&'a str, &'a str, &'a str)> {
        // A client chooses its user name, but a quote in that is escaped, so the first bare one begins the request.
        let quote = closing_quote(self.0, 0).and_then(|quote| match self.0[quote..].starts_with("\"\" [") {
            true => closing_quote(self.0, quote + 2),
            false => Some(quote),
        });
        let front =
            quote.and_then(|quote| self.0[..quote].strip_suffix("] ")).ok_or_else(|| expected("[time] \"request\""))?;
        let (client, at) = front.rsplit_once('[').ok_or_else(|| expected("[time]"))?;
        let parts = client.strip_suffix(' ').and_then(|client| {
            let (ip, rest) = client.split_once(' ')?;
            rest.split_once(' ')
                .filter(|(identity, user)| *identity == MISSING || !user.contains(' '))
                .map(|it| (ip, it.1))
        });
        let (ip, username) = parts.ok_or_else(|| expected("an address, an identity and a user before the time"))?;
        self.0 = &self.0[front.len() + 1..];
        Ok((ip, if username == "\"\"" { "" } else { username }, at))
    }

    fn quoted(&mut self, name: &str) -> Result<&'a str> {
        let rest = self.0.strip_prefix(" \"").ok_or_else(|| expected(&format!("the {name}, in quotes")))?;
        let end = closing_quote(rest, 0).ok_or_else(|| malformed(format!("the {name} has no closing quote")))?;
        self.0 = &rest[end + 1..];
        Ok(&rest[..end])
    }

    fn number(&mut self, name: &str) -> Result<&'a str> {
        let rest = self.0.strip_prefix(' ').unwrap_or_default();
        let (word, rest) = rest.split_at(rest.bytes().position(|byte| byte == b' ').unwrap_or(rest.len()));
        self.0 = rest;
        let is_number = !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit());
        if is_number || word == MISSING { Ok(word) } else { Err(expected(&format!("the {name}"))) }
    }
}

/// The first quote from `at` on that no backslash escapes.
fn closing_quote(text: &str, mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr2(b'"', b'\\', text.as_bytes().get(at..)?)?;
        if text.as_bytes()[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}

/// None if the client sent something that is no HTTP request.
fn request_parts(request: &str) -> Option<[&str; 3]> {
    let (method, rest) = request.split_at(request.bytes().position(|byte| !matches!(byte, b'A'..=b'Z' | b'-' | b'_'))?);
    let rest = rest.strip_prefix(' ').filter(|_| !method.is_empty())?;
    match rest.rsplit_once(' ') {
        Some((uri, protocol)) => protocol.starts_with("HTTP/").then_some([method, uri, protocol]),
        None => rest.starts_with('/').then_some([method, rest, MISSING]),
    }
}

/// Undoes `\"`, `\n`, `\xE4` and the like, unless that would give something that is not text.
fn unescape(field: &str) -> Cow<'_, str> {
    let (mut bytes, mut rest) = (Vec::with_capacity(field.len()), field.as_bytes());
    while let [first, after @ ..] = rest {
        let (byte, length) = escape(after).filter(|_| *first == b'\\').unwrap_or((*first, 0));
        bytes.push(byte);
        rest = &after[length..];
    }
    format::utf8(&bytes).map_or(field.into(), |text| text.to_owned().into())
}

/// The byte that an escape stands for, and its length, from after its backslash.
fn escape(text: &[u8]) -> Option<(u8, usize)> {
    let digit = |digit: u8| char::from(digit).to_digit(16);
    Some(match *text {
        [b'x', high, low, ..] => ((digit(high)? * 16 + digit(low)?) as u8, 3),
        [byte @ (b'"' | b'\\'), ..] => (byte, 1),
        [letter, ..] => (b"\x08\x0c\n\r\t\x0b"[b"bfnrtv".iter().position(|&known| known == letter)?], 1),
        [] => return None,
    })
}

fn expected(what: &str) -> Error {
    malformed(format!("not a line of a web log: expected {what}"))
        .with_hint("For a log in a format of your own, use format = 'regex'.")
}
