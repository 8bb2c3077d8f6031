//! `to_date` and `to_timestamp`: takes from a text what each piece of a picture asks for.
//!
//! Reading is as lax as PostgreSQL's. Any separator stands for any other, white space around a field is skipped, and
//! either the text or the picture may end first.

use super::parts::{Part, Parts};
use super::{Field, Keyword, TimePicture};
use crate::format::{is_space, split_sign};
use crate::picture::{Piece, roman};
use crate::time::{MONTHS, WEEKDAYS};
use crate::{Error, Result, SqlState, Zone};

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    parts: Parts,
    is_exact: bool,
    /// How many more characters than the picture has were skipped since the last field.
    surplus: isize,
}

impl TimePicture {
    pub fn read_date(&self, text: &str) -> Result<i64> {
        self.read(text)?.parts.date(text)
    }

    pub fn read_timestamp(&self, text: &str, zone: &Zone) -> Result<i64> {
        self.read(text)?.parts.instant(text, zone)
    }

    /// None unless the picture takes all of the text.
    pub(super) fn read_whole(&self, text: &str, zone: &Zone) -> Option<i64> {
        self.read(text).ok().filter(|reader| reader.rest.is_empty())?.parts.instant(text, zone).ok()
    }

    fn read<'a>(&self, text: &'a str) -> Result<Reader<'a>> {
        let mut reader = Reader { text, rest: text, parts: Parts::default(), is_exact: false, surplus: 0 };
        for (at, piece) in self.pieces.iter().enumerate() {
            if reader.rest.is_empty() {
                break;
            }
            match piece {
                Piece::Keyword(Keyword { field: Field::Exact, .. }) => reader.is_exact = true,
                Piece::Keyword(keyword) => {
                    reader.skip_spaces();
                    reader.field(keyword, self.pieces.get(at + 1).is_some_and(starts_with_digit))?;
                    reader.surplus = 0;
                    reader.skip_spaces();
                }
                _ => {
                    if at == 0 {
                        reader.skip_spaces();
                    }
                    reader.character(matches!(piece, Piece::Bare(c) if is_separator(*c)));
                }
            }
        }
        Ok(reader)
    }
}

fn is_separator(c: char) -> bool {
    is_space(c) || c.is_ascii_punctuation()
}

fn starts_with_digit(piece: &Piece<Keyword>) -> bool {
    use Field::*;
    match piece {
        Piece::Bare(c) | Piece::Quoted(c) => c.is_ascii_digit(),
        Piece::Keyword(Keyword { field, .. }) => !matches!(
            field,
            Meridiem(_)
                | Era(_)
                | MonthName
                | ShortMonthName
                | RomanMonth
                | WeekdayName
                | ShortWeekdayName
                | ZoneName
                | Offset
                | OffsetHours
                | Exact
        ),
    }
}

impl Reader<'_> {
    fn skip(&mut self, test: impl Fn(char) -> bool) -> bool {
        self.rest.strip_prefix(test).map(|rest| self.rest = rest).is_some()
    }

    fn skip_spaces(&mut self) {
        while !self.is_exact && self.skip(is_space) {
            self.surplus += 1;
        }
    }

    /// Passes what stands for one of the picture's own characters.
    fn character(&mut self, is_a_separator: bool) {
        if !self.is_exact && is_a_separator {
            self.surplus -= isize::from(!self.skip(is_separator));
        } else if !self.is_exact && self.surplus > 0 {
            self.surplus -= 1;
        } else {
            self.skip(|_| true);
        }
    }

    fn field(&mut self, keyword: &Keyword, digits_follow: bool) -> Result<()> {
        self.parts.note(keyword)?;
        let (part, value) = match keyword.field {
            Field::Meridiem(words) => (Part::Afternoon, self.word(keyword, words)?),
            Field::Era(words) => (Part::BeforeChrist, self.word(keyword, words)?),
            Field::MonthName => (Part::Month, self.word(keyword, MONTHS)? + 1),
            Field::ShortMonthName => (Part::Month, self.word(keyword, MONTHS.map(|name| &name[..3]))? + 1),
            Field::RomanMonth => (Part::Month, 12 - self.word(keyword, (1..=12).rev().map(roman))?),
            Field::WeekdayName => (Part::Weekday, self.word(keyword, WEEKDAYS)? + 1),
            Field::ShortWeekdayName => (Part::Weekday, self.word(keyword, WEEKDAYS.map(|name| &name[..3]))? + 1),
            Field::ZoneName | Field::Offset => {
                let message = format!("formatting field \"{}\" is only supported in to_char", keyword.name);
                return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message));
            }
            _ => return self.numeric_field(keyword, digits_follow),
        };
        self.parts.set(part, value, keyword)
    }

    fn numeric_field(&mut self, keyword: &Keyword, digits_follow: bool) -> Result<()> {
        let (part, digits) = match keyword.field {
            Field::Century => (Part::Century, 2),
            Field::Year(digits) | Field::IsoYear(digits) => (Part::Year, digits),
            Field::YearWithComma => (Part::Year, 0),
            Field::Month => (Part::Month, 2),
            Field::WeekOfYear | Field::IsoWeek => (Part::Week, 2),
            Field::WeekOfMonth => (Part::WeekOfMonth, 1),
            Field::DayOfYear | Field::IsoDayOfYear => (Part::DayOfYear, 3),
            Field::Day => (Part::Day, 2),
            Field::Weekday | Field::IsoWeekday => (Part::Weekday, 1),
            Field::Julian => (Part::Julian, 1),
            Field::Hour12 | Field::Hour24 => (Part::Hour, 2),
            Field::Minute => (Part::Minute, 2),
            Field::Second => (Part::Second, 2),
            Field::SecondOfDay => (Part::SecondOfDay, keyword.name.len() as u32),
            Field::Millisecond => (Part::Millisecond, 3),
            Field::Fraction(digits) => (Part::Microsecond, digits),
            Field::OffsetHours => (Part::OffsetHours, 2),
            Field::OffsetMinutes => (Part::OffsetMinutes, 2),
            _ => (Part::Quarter, 1),
        };
        if part == Part::OffsetHours {
            self.offset_sign();
        }
        let before = self.rest.len();
        let value = match keyword.field {
            Field::YearWithComma => self.year_with_comma(keyword)?,
            _ if digits_follow && !keyword.is_unpadded && keyword.ordinal.is_none() => {
                self.fixed_number(keyword, digits as usize)?
            }
            _ => self.number(keyword, usize::MAX)?,
        };
        self.parts.set(part, value, keyword)?;
        self.parts.interpret(part, keyword.field, before - self.rest.len());
        if keyword.ordinal.is_some() && !matches!(part, Part::OffsetHours | Part::OffsetMinutes) {
            self.skip(|_| true);
            self.skip(|_| true);
        }
        Ok(())
    }

    /// The minus may have been taken for a separator.
    fn offset_sign(&mut self) {
        let is_minus = self.rest.starts_with('-');
        let follows_minus = self.surplus > 0 && self.text[..self.text.len() - self.rest.len()].ends_with('-');
        self.parts.is_west = Some(if self.skip(|c| matches!(c, '+' | '-' | ' ')) { is_minus } else { follows_minus });
    }

    /// Which of some words comes next, in any case.
    fn word(&mut self, keyword: &Keyword, words: impl IntoIterator<Item = impl AsRef<str>>) -> Result<i64> {
        for (word, number) in words.into_iter().zip(0..) {
            if let Some((start, rest)) = self.rest.split_at_checked(word.as_ref().len())
                && start.eq_ignore_ascii_case(word.as_ref())
            {
                self.rest = rest;
                return Ok(number);
            }
        }
        Err(self.invalid(keyword, "The given value did not match any of the allowed values for this field."))
    }

    /// A whole number of at most `width` characters, its sign among them.
    fn number(&mut self, keyword: &Keyword, width: usize) -> Result<i64> {
        let text = self.rest.trim_start_matches(is_space);
        let unsigned = split_sign(text).1;
        let sign = text.len() - unsigned.len();
        let digits = unsigned.bytes().take(width - sign).take_while(u8::is_ascii_digit).count();
        if digits == 0 {
            return Err(self.invalid(keyword, "Value must be an integer."));
        }
        let (number, rest) = text.split_at(sign + digits);
        self.rest = rest;
        number.parse::<i32>().map(i64::from).map_err(|_| {
            let message = format!("value for \"{}\" in source string is out of range", keyword.name);
            Error::new(SqlState::DATETIME_FIELD_OVERFLOW, message)
        })
    }

    fn fixed_number(&mut self, keyword: &Keyword, width: usize) -> Result<i64> {
        let before = self.rest.trim_start_matches(is_space);
        let number = self.number(keyword, width)?;
        let found = before.len() - self.rest.len();
        if found < width {
            self.rest = before;
            let detail = format!("Field requires {width} characters, but only {found} could be parsed.");
            return Err(self
                .invalid(keyword, &detail)
                .with_hint("If your source string is not fixed-width, try using the \"FM\" modifier."));
        }
        Ok(number)
    }

    fn year_with_comma(&mut self, keyword: &Keyword) -> Result<i64> {
        let thousands = self.number(keyword, usize::MAX)?;
        if !self.skip(|c| c == ',') {
            return Err(self.invalid(keyword, "A comma must follow the thousands."));
        }
        Ok(thousands * 1000 + self.number(keyword, 3)?)
    }

    fn invalid(&self, keyword: &Keyword, detail: &str) -> Error {
        let value = self.rest.split(is_space).next().unwrap_or_default();
        Error::new(SqlState::INVALID_DATETIME_FORMAT, format!("invalid value \"{value}\" for \"{}\"", keyword.name))
            .with_detail(detail)
    }
}
