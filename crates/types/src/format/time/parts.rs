//! Reads a date and a time in any of PostgreSQL's spellings. Each token fills the part that its shape allows and
//! that those before it leave open. Where a number could be either, the month comes before the day.

use super::token::{self, Token, split_fraction, whole};
use super::{Fault, Parsed, Place, Written};
use crate::format::trim;
use crate::time::{DAY, Date, HOUR, MINUTE, SECOND, UNIX_EPOCH};
use crate::{Error, Type, Zone};

#[derive(Default)]
struct Parts {
    /// Whether a bare number is a time of day, as it is for the type `time`.
    is_time_only: bool,
    year: Option<i64>,
    is_short_year: bool,
    is_bc: Option<bool>,
    month: Option<i64>,
    is_month_named: bool,
    day: Option<i64>,
    day_of_year: Option<i64>,
    time: Option<i64>,
    is_pm: Option<bool>,
    place: Option<Place>,
}

pub(super) fn read(ty: Type, text: &str) -> Parsed<Written> {
    let text = trim(text).to_ascii_lowercase();
    let tokens = token::split(&text)?;
    let in_utc = |date| Ok(Written { date, time: 0, place: Place::Offset(0) });
    match (ty, &tokens[..]) {
        (Type::Time, _) => {}
        (_, [Token::Word("epoch")]) => return in_utc(UNIX_EPOCH / DAY),
        (_, [Token::Word("infinity")]) => return in_utc(i64::MAX),
        (_, [Token::Signed(true, "infinity")]) => return in_utc(i64::MIN),
        _ => {}
    }
    let mut parts = Parts { is_time_only: ty == Type::Time, ..Parts::default() };
    for (at, &token) in tokens.iter().enumerate() {
        match token {
            Token::Word("t") if parts.has_date() && at + 1 < tokens.len() => {}
            Token::Word(word) => parts.word(word)?,
            Token::Number(number) => parts.number(number)?,
            Token::Clock(clock) => parts.set_time(token::clock(clock)?)?,
            Token::Signed(is_negative, offset) => parts.offset(is_negative, offset)?,
            Token::Joined(date) if parts.is_time_only && at == 0 && tokens.len() > 1 => parts.date(date)?,
            Token::Joined(joined) => parts.joined(joined)?,
        }
    }
    parts.finish()
}

/// Each part may be given once.
fn fill<T>(part: &mut Option<T>, value: T) -> Parsed<()> {
    part.replace(value).map_or(Ok(()), |_| Err(Fault::Syntax))
}

/// A year, a month or a day.
fn count(digits: &str) -> Parsed<i64> {
    whole(digits).and_then(|count| if count > i32::MAX.into() { Err(Fault::Field) } else { Ok(count) })
}

impl Parts {
    fn has_day(&self) -> bool {
        self.is_time_only || self.day_of_year.is_some() || (self.month.is_some() && self.day.is_some())
    }

    fn has_date(&self) -> bool {
        self.is_time_only || (self.year.is_some() && self.has_day())
    }

    fn word(&mut self, word: &str) -> Parsed<()> {
        if let Some(month) = token::month(word).filter(|_| !self.is_time_only) {
            // In `2 Jan`, the number that was taken for the month is the day.
            if !self.is_month_named && self.day.is_none() {
                self.day = self.month.take();
            }
            self.is_month_named = true;
            return fill(&mut self.month, month);
        }
        match word {
            "at" | "on" => Ok(()),
            "am" | "pm" => fill(&mut self.is_pm, word == "pm"),
            "ad" | "bc" => fill(&mut self.is_bc, word == "bc"),
            "allballs" => self.set_time(0).and_then(|()| fill(&mut self.place, Place::Offset(0))),
            "today" | "tomorrow" | "yesterday" if self.is_time_only => Err(Fault::Syntax),
            "now" | "today" | "tomorrow" | "yesterday" => Err(Fault::Other(
                Error::unsupported(format!("the date/time value \"{word}\" outside a plain literal"))
                    .with_hint("Use now() or current_date."),
            )),
            _ if token::is_weekday(word) && !self.is_time_only => Ok(()),
            _ => fill(&mut self.place, Place::Zone(Zone::in_value(word).map_err(|_| Fault::Syntax)?)),
        }
    }

    fn joined(&mut self, text: &str) -> Parsed<()> {
        if !self.has_day() {
            return self.date(text);
        }
        if !text.starts_with(|c: char| c.is_ascii_digit()) {
            return fill(&mut self.place, Place::Zone(Zone::in_value(text).map_err(Fault::Other)?));
        }
        let (time, offset) = text.split_once('-').ok_or(Fault::Syntax)?;
        self.offset(true, offset)?;
        self.packed_time(time)
    }

    /// A whole date in one token.
    fn date(&mut self, text: &str) -> Parsed<()> {
        let pieces = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|piece| !piece.is_empty());
        let (names, numbers): (Vec<_>, Vec<_>) = pieces.partition(|piece| piece.starts_with(char::is_alphabetic));
        for name in names {
            fill(&mut self.month, token::month(name).ok_or(Fault::Syntax)?)?;
            self.is_month_named = true;
        }
        numbers.into_iter().try_for_each(|digits| self.date_field(digits))?;
        if self.has_date() && self.time.is_none() { Ok(()) } else { Err(Fault::Syntax) }
    }

    fn number(&mut self, number: &str) -> Parsed<()> {
        let is_date_begun = self.year.or(self.month).or(self.day).is_some();
        match number.len() {
            _ if self.has_date() => self.packed_time(number),
            _ if number.contains('.') && !is_date_begun => self.date(number),
            6.. if !is_date_begun || self.time.is_none() => self.packed_date(number),
            _ => self.date_field(number),
        }
    }

    fn date_field(&mut self, digits: &str) -> Parsed<()> {
        let value = count(digits)?;
        let is_long = digits.len() >= 3;
        let part = match (self.year, self.month, self.day) {
            _ if self.day_of_year.is_some() => return Err(Fault::Syntax),
            (Some(_), None, None) if digits.len() == 3 && (1..=366).contains(&value) => &mut self.day_of_year,
            (None, None, None) if is_long => return self.set_year(digits),
            (None, Some(_), None) if is_long && self.is_month_named => return self.set_year(digits),
            (None, Some(_), Some(_)) => return self.set_year(digits),
            (_, None, _) => &mut self.month,
            _ => &mut self.day,
        };
        fill(part, value)
    }

    fn set_year(&mut self, digits: &str) -> Parsed<()> {
        self.is_short_year = digits.len() <= 2;
        fill(&mut self.year, count(digits)?)
    }

    /// `yyyymmdd` or `yymmdd`.
    fn packed_date(&mut self, digits: &str) -> Parsed<()> {
        let (year, rest) = digits.split_at(digits.len() - 4);
        self.set_year(year)?;
        fill(&mut self.month, whole(&rest[..2])?)?;
        fill(&mut self.day, whole(&rest[2..])?)
    }

    /// `hhmm`, or `hhmmss` and perhaps a fraction.
    fn packed_time(&mut self, number: &str) -> Parsed<()> {
        let (digits, fraction) = split_fraction(number)?;
        if !matches!(digits.len(), 4 | 6) {
            return Err(Fault::Syntax);
        }
        self.set_time(token::time_of(whole(&digits[..2])?, whole(&digits[2..4])?, whole(&digits[4..])?, fraction)?)
    }

    fn set_time(&mut self, micros: i128) -> Parsed<()> {
        if micros > DAY.into() { Err(Fault::Field) } else { fill(&mut self.time, micros as i64) }
    }

    /// `h`, `hmm`, `h:m` or `h:m:s`.
    fn offset(&mut self, is_negative: bool, text: &str) -> Parsed<()> {
        let (hours, minutes, seconds) = match text.split(':').map(whole).collect::<Parsed<Vec<_>>>()?[..] {
            [packed] if text.len() > 2 => (packed / 100, packed % 100, 0),
            [hours] => (hours, 0, 0),
            [hours, minutes] => (hours, minutes, 0),
            [hours, minutes, seconds] => (hours, minutes, seconds),
            _ => return Err(Fault::Syntax),
        };
        if hours > 15 || minutes >= 60 || seconds >= 60 {
            return Err(Fault::Offset);
        }
        let east = hours * HOUR + minutes * MINUTE + seconds * SECOND;
        fill(&mut self.place, Place::Offset(if is_negative { -east } else { east }))
    }

    fn finish(self) -> Parsed<Written> {
        let date = self.days()?;
        let time = match (self.time.unwrap_or(0), self.is_pm) {
            (time, None) => time,
            (time, Some(is_pm)) if time < 13 * HOUR => time % (12 * HOUR) + if is_pm { 12 * HOUR } else { 0 },
            _ => return Err(Fault::Field),
        };
        let date = if self.is_time_only { self.time.map(|_| 0) } else { date };
        Ok(Written { date: date.ok_or(Fault::Syntax)?, time, place: self.place.unwrap_or_default() })
    }

    /// `None` if a part is missing, and those given are sound.
    fn days(&self) -> Parsed<Option<i64>> {
        let year = match self.year {
            Some(year @ 1..) if self.is_bc == Some(true) => Some(1 - year),
            Some(year) if self.is_short_year && self.is_bc != Some(true) => Some(1970 + (year + 30) % 100),
            Some(0) => return Err(Fault::Field),
            year => year,
        };
        if !matches!(self.month, None | Some(1..=12)) || !matches!(self.day, None | Some(1..=31)) {
            return Err(Fault::MonthOrDay);
        }
        match (year, self.month, self.day, self.day_of_year) {
            (Some(year), None, None, Some(day)) => Ok(Some(Date::new_year(year).days() + day - 1)),
            (Some(year), Some(month), Some(day), None) => match (Date { year, month, day }) {
                date if date.is_valid() => Ok(Some(date.days())),
                _ => Err(Fault::Field),
            },
            _ => Ok(None),
        }
    }
}
