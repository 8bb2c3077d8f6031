//! `to_char` of a timestamp or an interval.

use std::fmt::Write;

use super::{Field, Keyword, TimePicture};
use crate::picture::{Piece, ordinal_suffix, roman};
use crate::time::{
    self, DAY, Date, HOUR, JULIAN_DAY, MINUTE, MONTHS, SECOND, WEEKDAYS, iso_week, iso_year_start, weekday,
};
use crate::{Error, Interval, Result, SqlState, Zone};

/// What a picture shows.
pub(crate) struct Moment<'a> {
    /// For an interval, its years, months and days.
    date: Date,
    time: i64,
    /// The date as a count. An interval has none.
    days: Option<i64>,
    instant: Option<(i64, &'a Zone)>,
}

impl<'a> Moment<'a> {
    /// `None` if it is infinite.
    pub fn local(at: i64) -> Option<Self> {
        let (days, time) = time::split(at);
        (!time::is_infinite(at)).then(|| Self { date: Date::from_days(days), time, days: Some(days), instant: None })
    }

    pub fn zoned(at: i64, zone: &'a Zone) -> Option<Self> {
        let local = Self::local(if time::is_infinite(at) { at } else { at + zone.offset_at(at) })?;
        Some(Self { instant: Some((at, zone)), ..local })
    }

    pub fn interval(Interval { months, days, micros }: Interval) -> Option<Self> {
        let date = Date { year: (months / 12).into(), month: (months % 12).into(), day: days.into() };
        Some(Self { date, time: micros, days: None, instant: None })
    }

    fn calendar_days(&self) -> Result<i64> {
        self.days.ok_or_else(|| {
            Error::new(SqlState::INVALID_DATETIME_FORMAT, "invalid format specification for an interval value")
                .with_hint("Intervals are not tied to specific calendar dates.")
        })
    }

    fn weekday(&self) -> Result<usize> {
        Ok((weekday(self.calendar_days()?) as usize + 1) % 7)
    }

    /// Minutes east of UTC, as a sign and a count.
    fn offset(&self) -> Result<(char, i64)> {
        let east = self.calendar_days().map(|_| self.instant.map_or(0, |(at, zone)| zone.offset_at(at)))?;
        Ok((if east < 0 { '-' } else { '+' }, east.abs() / MINUTE))
    }

    fn day_of_year(&self) -> i64 {
        let Date { year, month, day } = self.date;
        self.days.map_or((year * 12 + month) * 30 + day, |days| days - Date::new_year(year).days() + 1)
    }

    /// A numeric field's value, and the least digits that it is written with.
    fn number(&self, keyword: &Keyword) -> Result<(i64, usize)> {
        let (Date { year, month, day }, time) = (self.date, self.time);
        let days = || self.days.ok_or_else(|| Error::unsupported(format!("{} of an interval", keyword.name)));
        let last_digits = |year: i64, digits: u32| {
            let shown = self.shown_year(year);
            (if digits == 4 { shown } else { shown % 10_i64.pow(digits) }, digits as usize)
        };
        Ok(match keyword.field {
            Field::Century if self.days.is_none() => (year / 100, 2),
            Field::Century => (if year > 0 { (year - 1) / 100 + 1 } else { year / 100 - 1 }, 2),
            Field::Year(digits) => last_digits(year, digits),
            Field::Quarter => ((month - 1) / 3 + 1, 1),
            Field::Month => (month, 2),
            Field::WeekOfYear => ((self.day_of_year() - 1) / 7 + 1, 2),
            Field::WeekOfMonth => ((day - 1) / 7 + 1, 1),
            Field::DayOfYear => (self.day_of_year(), 3),
            Field::Day => (day, 2),
            Field::Weekday => (self.weekday()? as i64 + 1, 1),
            Field::Julian => (days()? + JULIAN_DAY, 1),
            Field::IsoYear(digits) => last_digits(iso_week(days()?).0, digits),
            Field::IsoWeek => (iso_week(days()?).1, 2),
            Field::IsoDayOfYear => (days()? - iso_year_start(iso_week(days()?).0) + 1, 3),
            Field::IsoWeekday => (weekday(self.calendar_days()?) + 1, 1),
            Field::Hour12 => (Some(time / HOUR % 12).filter(|&hour| hour != 0).unwrap_or(12), 2),
            Field::Hour24 => (time / HOUR, 2),
            Field::Minute => (time % HOUR / MINUTE, 2),
            Field::Second => (time % MINUTE / SECOND, 2),
            Field::Millisecond => (time % SECOND / 1000, 3),
            Field::Fraction(digits) => (time % SECOND / 10_i64.pow(6 - digits), digits as usize),
            _ => (time / SECOND, 1),
        })
    }

    fn shown_year(&self, year: i64) -> i64 {
        if year > 0 || self.days.is_none() { year } else { 1 - year }
    }

    /// The columns that a number takes. For some fields a minus is one more, and for the rest it replaces a zero.
    fn width(&self, keyword: &Keyword, (number, digits): (i64, usize)) -> usize {
        let sign = match keyword.field {
            Field::Millisecond | Field::Fraction(_) => return digits,
            _ if keyword.is_unpadded => return 0,
            Field::Year(2..) => self.shown_year(self.date.year),
            Field::Hour12 => self.time / HOUR,
            Field::Century | Field::Month | Field::Hour24 | Field::Minute | Field::Second => number,
            _ => 0,
        };
        digits + usize::from(sign < 0)
    }

    fn write(&self, keyword: &Keyword, out: &mut String) -> Result<()> {
        let (Date { year, month, .. }, start) = (self.date, out.len());
        let mut word = |word: &str, width: usize| {
            keyword.case.write(word, out);
            out.extend(std::iter::repeat_n(
                ' ',
                if keyword.is_unpadded { 0 } else { width.saturating_sub(word.len()) },
            ));
        };
        let name_width = if keyword.is_translated { 0 } else { 9 };
        let month_name = || self.calendar_days().map(|_| MONTHS[month as usize - 1]);
        match keyword.field {
            Field::Exact => {}
            Field::Quarter if month == 0 => {}
            Field::RomanMonth if month == 0 && year == 0 => {}
            Field::RomanMonth if month == 0 => word(if year > 0 { "XII" } else { "I" }, 4),
            Field::RomanMonth => word(&roman(month.rem_euclid(13)), 4),
            Field::Meridiem(words) => word(words[usize::from(self.time % DAY >= 12 * HOUR)], 0),
            Field::Era(words) => word(self.calendar_days().map(|_| words[usize::from(year <= 0)])?, 0),
            Field::MonthName => word(month_name()?, name_width),
            Field::ShortMonthName => word(&month_name()?[..3], 0),
            Field::WeekdayName => word(WEEKDAYS[self.weekday()?], name_width),
            Field::ShortWeekdayName => word(&WEEKDAYS[self.weekday()?][..3], 0),
            Field::ZoneName => {
                self.calendar_days()?;
                word(&self.instant.map(|(at, zone)| zone.abbreviation_at(at)).unwrap_or_default(), 0);
            }
            Field::Offset | Field::OffsetHours | Field::OffsetMinutes => self.write_offset(keyword, out)?,
            _ => {
                self.write_number(keyword, out)?;
                keyword.ordinal.inspect(|case| case.write(ordinal_suffix(&out[start..]), out));
            }
        }
        Ok(())
    }

    fn write_number(&self, keyword: &Keyword, out: &mut String) -> Result<()> {
        if keyword.field == Field::YearWithComma {
            let year = self.shown_year(self.date.year);
            write!(out, "{},{:03}", year / 1000, year % 1000).expect("a string takes any write");
            return Ok(());
        }
        let (number, mut buffer) = (self.number(keyword)?, itoa::Buffer::new());
        let (sign, digits) = (if number.0 < 0 { "-" } else { "" }, buffer.format(number.0.unsigned_abs()));
        out.push_str(sign);
        (sign.len() + digits.len()..self.width(keyword, number)).for_each(|_| out.push('0'));
        out.push_str(digits);
        Ok(())
    }

    fn write_offset(&self, keyword: &Keyword, out: &mut String) -> Result<()> {
        let (sign, minutes) = self.offset()?;
        let (hours, minutes, width) = (minutes / 60, minutes % 60, if keyword.is_unpadded { 0 } else { 2 });
        match keyword.field {
            Field::OffsetHours => write!(out, "{sign}{hours:02}"),
            Field::OffsetMinutes => write!(out, "{minutes:02}"),
            _ if self.instant.is_none_or(|(at, zone)| zone.offset_at(at) % HOUR == 0) => {
                write!(out, "{sign}{hours:0width$}")
            }
            _ => write!(out, "{sign}{hours:0width$}:{minutes:02}"),
        }
        .expect("a string takes any write");
        Ok(())
    }
}

impl TimePicture {
    /// NULL for an empty picture, or for no moment.
    pub fn write(&self, moment: Option<Moment<'_>>) -> Result<Option<String>> {
        let Some(moment) = moment.filter(|_| !self.is_empty) else { return Ok(None) };
        let mut out = String::with_capacity(4 * self.pieces.len());
        for piece in &self.pieces {
            match piece {
                Piece::Keyword(keyword) => moment.write(keyword, &mut out)?,
                Piece::Bare(c) | Piece::Quoted(c) => out.push(*c),
            }
        }
        Ok(Some(out))
    }
}
