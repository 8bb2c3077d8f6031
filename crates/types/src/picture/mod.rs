//! The templates of `to_char`, `to_date`, `to_timestamp` and `to_number`, such as `YYYY-MM-DD` and `9,999.00`.
//!
//! They are called pictures here, as a template is something else. Names and signs are those of the `C` locale.

mod number;
mod time;

use crate::{Error, Result, SqlState};
pub(crate) use number::NumberPicture;
pub use time::TimeFormat;
pub(crate) use time::{Moment, TimePicture};

/// A picture is refused beyond this, so that what it writes needs no check.
const MAX_BYTES: usize = 1 << 20;

/// One piece of a picture.
#[derive(Clone, Copy, PartialEq)]
enum Piece<K> {
    Keyword(K),
    /// A character that is no keyword.
    Bare(char),
    Quoted(char),
}

/// Cuts a picture into pieces. `keyword` takes one from the front of the text, if there is one.
fn pieces<K>(mut rest: &str, keyword: impl Fn(&mut &str) -> Option<K>) -> Result<Vec<Piece<K>>> {
    if rest.len() > MAX_BYTES {
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "format string is too long"));
    }
    let (mut pieces, mut is_quoted) = (Vec::new(), false);
    loop {
        if !is_quoted && let Some(keyword) = keyword(&mut rest) {
            pieces.push(Piece::Keyword(keyword));
            continue;
        }
        let mut chars = rest.chars();
        match chars.next() {
            None => return Ok(pieces),
            Some('"') => is_quoted = !is_quoted,
            Some('\\') if is_quoted => pieces.push(Piece::Quoted(chars.next().unwrap_or('\\'))),
            Some('\\') if rest[1..].starts_with('"') => pieces.extend(chars.next().map(Piece::Bare)),
            Some(c) => pieces.push(if is_quoted { Piece::Quoted(c) } else { Piece::Bare(c) }),
        }
        rest = chars.as_str();
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Case {
    Upper,
    Lower,
    Title,
}

impl Case {
    /// Takes a word, given in capitals, from the front of a text that has it all in one case.
    fn take(text: &mut &str, word: &str) -> Option<Self> {
        let (start, rest) = text.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word))?;
        let is_lower = |part: &str| !part.bytes().any(|byte| byte.is_ascii_uppercase());
        let case = match start {
            _ if start == word => Self::Upper,
            _ if is_lower(start) => Self::Lower,
            "Day" | "Dy" | "Month" | "Mon" => Self::Title,
            _ => return None,
        };
        *text = rest;
        Some(case)
    }

    /// `Title` leaves a word as it is.
    fn write(self, word: &str, out: &mut String) {
        out.extend(word.chars().map(|c| match self {
            Self::Upper => c.to_ascii_uppercase(),
            Self::Lower => c.to_ascii_lowercase(),
            Self::Title => c,
        }));
    }
}

/// What makes an ordinal of some digits.
fn ordinal_suffix(digits: &str) -> &'static str {
    match digits.as_bytes() {
        [.., b'1', _] => "th",
        [.., b'1'] => "st",
        [.., b'2'] => "nd",
        [.., b'3'] => "rd",
        _ => "th",
    }
}

/// From 1 to 3999.
fn roman(mut number: i64) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut numeral = String::new();
    for (value, letters) in values.into_iter().zip("M CM D CD C XC L XL X IX V IV I".split(' ')) {
        numeral.extend(std::iter::repeat_n(letters, (number / value) as usize));
        number %= value;
    }
    numeral
}
