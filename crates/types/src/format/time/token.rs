//! Splits the text of a date, a time or an interval into pieces, by shape alone.

use super::{Fault, Parsed};
use crate::format::is_space;
use crate::time::{HOUR, MINUTE, MONTHS, SECOND, WEEKDAYS};

/// No date or interval is longer than this, apart from spaces around it.
const MAX_LENGTH: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token<'a> {
    /// `12`, `12.5`, `.5`.
    Number(&'a str),
    /// `03:04`, `03:04:05.6`.
    Clock(&'a str),
    /// Parts with punctuation between them: `2026-01-02`, `2-jan-2026`, `europe/paris`.
    Joined(&'a str),
    Word(&'a str),
    /// Whether the sign is a minus, and what follows it: `+05:30`, `-3`, `-infinity`.
    Signed(bool, &'a str),
}

/// `text` is in lower case.
pub(super) fn split(text: &str) -> Parsed<Vec<Token<'_>>> {
    let mut cursor = Cursor { text, at: 0 };
    let mut tokens = Vec::new();
    while let Some(first) = cursor.peek() {
        let start = cursor.at;
        tokens.push(match first {
            _ if text.len() > MAX_LENGTH => return Err(Fault::Syntax),
            b'0'..=b'9' | b'.' => cursor.numeric(),
            b'a'..=b'z' => cursor.alphabetic(),
            b'+' | b'-' => cursor.signed()?,
            _ if first.is_ascii_punctuation() || is_space(first.into()) => {
                cursor.at = start + 1;
                continue;
            }
            _ => return Err(Fault::Syntax),
        });
    }
    Ok(tokens)
}

struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// Passes bytes of a class and any of `others`, and returns everything since `start`.
    fn pass(&mut self, start: usize, class: fn(&u8) -> bool, others: &[u8]) -> &'a str {
        while self.peek().is_some_and(|byte| class(&byte) || others.contains(&byte)) {
            self.at += 1;
        }
        &self.text[start..self.at]
    }

    fn numeric(&mut self) -> Token<'a> {
        let start = self.at;
        let digits = self.pass(start, u8::is_ascii_digit, b"");
        let separator = match self.peek() {
            Some(b':') => return Token::Clock(self.pass(start, u8::is_ascii_digit, b":.")),
            Some(separator @ (b'-' | b'/' | b'.')) => separator,
            _ => return Token::Number(digits),
        };
        self.at += 1;
        if !digits.is_empty() && !self.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            return Token::Joined(self.pass(start, u8::is_ascii_alphanumeric, &[separator]));
        }
        let two_parts = self.pass(start, u8::is_ascii_digit, b"");
        match self.peek() == Some(separator) {
            false if separator == b'.' => Token::Number(two_parts),
            _ => Token::Joined(self.pass(start, u8::is_ascii_digit, &[separator])),
        }
    }

    fn alphabetic(&mut self) -> Token<'a> {
        let start = self.at;
        let word = self.pass(start, u8::is_ascii_alphabetic, b"");
        // Digits after a word make it a zone's name, as in `est5edt`, but not in `t0304`, `jan2` or `1h30m`.
        let stands_alone =
            matches!(word, "t" | "y" | "m" | "d" | "h" | "s" | "am" | "pm" | "mon") || month(word).is_some();
        match self.peek() {
            Some(b'+' | b'0'..=b'9') if stands_alone => Token::Word(word),
            Some(b'+' | b'0'..=b'9' | b'-' | b'/' | b'.') => {
                Token::Joined(self.pass(start, u8::is_ascii_alphanumeric, b"+-/_.:"))
            }
            _ => Token::Word(word),
        }
    }

    fn signed(&mut self) -> Parsed<Token<'a>> {
        let is_negative = self.peek() == Some(b'-');
        self.at += 1;
        self.pass(self.at, u8::is_ascii_whitespace, b"");
        match self.peek() {
            Some(b'0'..=b'9') => Ok(Token::Signed(is_negative, self.pass(self.at, u8::is_ascii_digit, b":.-"))),
            Some(b'a'..=b'z') => Ok(Token::Signed(is_negative, self.pass(self.at, u8::is_ascii_alphabetic, b""))),
            _ => Err(Fault::Syntax),
        }
    }
}

pub(super) fn month(word: &str) -> Option<i64> {
    let word = if word == "sept" { "sep" } else { word };
    MONTHS.iter().position(|name| spells(word, name)).map(|at| at as i64 + 1)
}

pub(super) fn is_weekday(word: &str) -> bool {
    matches!(word, "tues" | "weds" | "thur" | "thurs") || WEEKDAYS.iter().any(|name| spells(word, name))
}

/// Whether a word is a name, or its first three letters.
fn spells(word: &str, name: &str) -> bool {
    word.eq_ignore_ascii_case(name) || word.eq_ignore_ascii_case(&name[..3])
}

/// Digits alone. None at all are zero.
pub(super) fn whole(digits: &str) -> Parsed<i64> {
    match digits {
        "" => Ok(0),
        _ if digits.bytes().all(|byte| byte.is_ascii_digit()) => digits.parse().map_err(|_| Fault::Field),
        _ => Err(Fault::Syntax),
    }
}

/// The digits before a decimal point, and the fraction after it.
pub(super) fn split_fraction(number: &str) -> Parsed<(&str, f64)> {
    match number.split_at(number.find('.').unwrap_or(number.len())) {
        (digits, "" | ".") => Ok((digits, 0.0)),
        (digits, fraction) if fraction[1..].bytes().all(|byte| byte.is_ascii_digit()) => {
            Ok((digits, fraction.parse().map_err(|_| Fault::Syntax)?))
        }
        _ => Err(Fault::Syntax),
    }
}

/// `h:m`, `h:m:s`, `h:m:s.f` or `m:s.f`, with any number of hours, in microseconds.
pub(super) fn clock(text: &str) -> Parsed<i128> {
    let (digits, fraction) = split_fraction(text)?;
    match digits.split(':').map(whole).collect::<Parsed<Vec<_>>>()?[..] {
        [minutes, seconds] if text.contains('.') => time_of(0, minutes, seconds, fraction),
        [hours, minutes] => time_of(hours, minutes, 0, 0.0),
        [hours, minutes, seconds] => time_of(hours, minutes, seconds, fraction),
        _ => Err(Fault::Syntax),
    }
}

/// The 60th second is a leap second, and runs on into the next minute.
pub(super) fn time_of(hours: i64, minutes: i64, seconds: i64, fraction: f64) -> Parsed<i128> {
    if minutes >= 60 || seconds > 60 {
        return Err(Fault::Field);
    }
    let within_hour = minutes * MINUTE + seconds * SECOND + (fraction * 1e6).round_ties_even() as i64;
    Ok(i128::from(hours) * i128::from(HOUR) + i128::from(within_hour))
}
