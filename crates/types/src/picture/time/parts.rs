//! The fields that were read by a picture, and the time that they make together.

use std::ops::Index;

use super::{Field, Keyword};
use crate::time::{self, Date, HOUR, JULIAN_DAY, MINUTE, SECOND, iso_year_start};
use crate::{Error, Modifier, Result, SqlState, Type, Value, Zone};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    BeforeChrist,
    Century,
    Year,
    /// It is read, and not used.
    Quarter,
    Month,
    Week,
    WeekOfMonth,
    DayOfYear,
    Day,
    /// From 1 for Sunday.
    Weekday,
    Julian,
    Afternoon,
    Hour,
    Minute,
    Second,
    SecondOfDay,
    Millisecond,
    Microsecond,
    OffsetHours,
    OffsetMinutes,
}

#[derive(Default)]
pub(super) struct Parts {
    /// As in PostgreSQL, a part that is 0 counts as not given.
    values: [i64; Part::OffsetMinutes as usize + 1],
    /// The sign of the offset, if there is one.
    pub is_west: Option<bool>,
    /// Whether dates are by ISO 8601 weeks, once a field has said.
    is_iso: Option<bool>,
    has_12_hours: bool,
    has_long_year: bool,
    precision: Modifier,
}

impl Index<Part> for Parts {
    type Output = i64;

    fn index(&self, part: Part) -> &i64 {
        &self.values[part as usize]
    }
}

impl Parts {
    /// Learns what a keyword says by being there.
    pub fn note(&mut self, keyword: &Keyword) -> Result<()> {
        use Field::*;
        match keyword.field {
            Meridiem(_) | Hour12 => self.has_12_hours = true,
            Fraction(digits) if keyword.name != "US" => self.precision = Modifier::Precision(digits as u8),
            OffsetMinutes => self.is_west = self.is_west.or(Some(false)),
            Year(digits) | IsoYear(digits) => self.has_long_year = digits > 2,
            YearWithComma => self.has_long_year = true,
            _ => {}
        }
        let is_iso = match keyword.field {
            IsoYear(_) | IsoWeek | IsoDayOfYear | IsoWeekday => true,
            Year(_) | YearWithComma | Month | MonthName | ShortMonthName | RomanMonth => false,
            WeekOfYear | WeekOfMonth | DayOfYear | Day | Weekday => false,
            _ => return Ok(()),
        };
        if self.is_iso.replace(is_iso) == Some(!is_iso) {
            return Err(invalid("invalid combination of date conventions".into())
                .with_hint("Do not mix Gregorian and ISO week date conventions in a formatting template."));
        }
        Ok(())
    }

    pub fn set(&mut self, part: Part, value: i64, keyword: &Keyword) -> Result<()> {
        let earlier = std::mem::replace(&mut self.values[part as usize], value);
        if earlier != 0 && earlier != value && part != Part::Quarter {
            return Err(invalid(format!("conflicting values for \"{}\" field in formatting string", keyword.name)));
        }
        Ok(())
    }

    /// Settles a number whose meaning depends on its field, or on how many characters it was written with.
    pub fn interpret(&mut self, part: Part, field: Field, length: usize) {
        let value = &mut self.values[part as usize];
        let pad = |digits: usize| 10_i64.pow(digits.saturating_sub(length) as u32);
        match field {
            Field::Millisecond => *value *= pad(3),
            Field::Fraction(_) => *value *= pad(6),
            Field::IsoWeekday => *value = if *value >= 7 { 1 } else { *value + 1 },
            // A short year is the one nearest to 2020.
            Field::Year(..4) | Field::IsoYear(..4) if length < 4 => {
                *value += match *value {
                    ..70 | 100..520 => 2000,
                    70..100 => 1900,
                    _ => 1000,
                }
            }
            _ => {}
        }
    }

    pub fn date(&self, text: &str) -> Result<i64> {
        time::date(self.resolve(text)?.0)
    }

    pub fn instant(&self, text: &str, zone: &Zone) -> Result<i64> {
        let (date, time, offset) = self.resolve(text)?;
        let local = time::join(date, time);
        let at = local.and_then(|local| local.checked_sub(offset.unwrap_or_else(|| zone.offset_of_local(local))));
        let at = self.precision.fit(Type::TimestampTz, Value::Int(time::timestamp(at)?), true)?;
        Ok(at.as_int().unwrap_or_default())
    }

    /// The date, the time of day, and the offset east of UTC.
    fn resolve(&self, text: &str) -> Result<(i64, i64, Option<i64>)> {
        let out_of_range = |code, what: &str| Error::new(code, format!("{what} out of range: \"{text}\""));
        let (time, date) = (self.time()?, self.days()?);
        let (date, time) =
            date.zip(time).ok_or_else(|| out_of_range(SqlState::DATETIME_FIELD_OVERFLOW, "date/time field value"))?;
        let (hours, minutes) = (self[Part::OffsetHours], self[Part::OffsetMinutes]);
        if !(0..16).contains(&hours) || !(0..60).contains(&minutes) {
            return Err(out_of_range(SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE, "time zone displacement"));
        }
        let offset = hours * HOUR + minutes * MINUTE;
        Ok((date, time, self.is_west.map(|is_west| if is_west { -offset } else { offset })))
    }

    fn given(&self, part: Part) -> Option<i64> {
        Some(self[part]).filter(|&value| value != 0)
    }

    /// `None` if a part is out of range.
    fn time(&self) -> Result<Option<i64>> {
        let seconds = self[Part::SecondOfDay];
        let mut hour = self.given(Part::Hour).unwrap_or(seconds / 3600);
        if self.has_12_hours {
            if !(1..=12).contains(&hour) {
                return Err(invalid(format!("hour \"{hour}\" is invalid for the 12-hour clock"))
                    .with_hint("Use the 24-hour clock, or give an hour between 1 and 12."));
            }
            hour = hour % 12 + 12 * self[Part::Afternoon];
        }
        let places = [
            (hour, 24),
            (self.given(Part::Minute).unwrap_or(seconds / 60 % 60), 60),
            (self.given(Part::Second).unwrap_or(seconds % 60), 60),
            (self[Part::Millisecond] * 1000 + self[Part::Microsecond], SECOND),
        ];
        Ok(places.into_iter().try_fold(0, |sum, (count, base)| (0..base).contains(&count).then(|| sum * base + count)))
    }

    /// Year 0 is 1 BC.
    fn year(&self) -> Option<i64> {
        let sign = 1 - 2 * self[Part::BeforeChrist];
        Some(match (self.given(Part::Year), self.given(Part::Century).map(|century| century * sign)) {
            (None, None) => return None,
            (None, Some(century)) => (century - i64::from(century > 0)) * 100 + 1,
            (Some(year), Some(century)) if !self.has_long_year => match year % 100 {
                0 => century * 100 + i64::from(century < 0),
                year if century > 0 => (century - 1) * 100 + year,
                year => (century + 1) * 100 - year + 1,
            },
            (Some(year), _) => year * sign + i64::from(year * sign < 0),
        })
    }

    /// Each way of giving a date overrides those before it. `None` if a part is out of range.
    fn days(&self) -> Result<Option<i64>> {
        let is_iso = self.is_iso == Some(true);
        let mut has_year = self.year().is_some();
        let mut date = Date::new_year(self.year().unwrap_or(0));
        if let Some(julian) = self.given(Part::Julian) {
            (date, has_year) = (Date::from_days(julian - JULIAN_DAY), true);
        }
        let first_day = |week: i64| (week - 1) * 7 + 1;
        let mut day_of_year = self.given(Part::DayOfYear);
        match self.given(Part::Week) {
            Some(week) if is_iso => {
                let weekday = self.given(Part::Weekday).map_or(0, |day| if day > 1 { day - 2 } else { 6 });
                date = Date::from_days(iso_year_start(date.year) + (week - 1) * 7 + weekday);
            }
            week => day_of_year = week.map(first_day).or(day_of_year),
        }
        date.day = self.given(Part::WeekOfMonth).map(first_day).or(self.given(Part::Day)).unwrap_or(date.day);
        date.month = self.given(Part::Month).unwrap_or(date.month);
        if let Some(day) = day_of_year.filter(|_| date.month <= 1 || date.day <= 1) {
            if date.year == 0 && self[Part::BeforeChrist] == 0 {
                return Err(invalid("cannot calculate day of year without year information".into()));
            }
            date = match is_iso {
                true => Date::from_days(iso_year_start(date.year) + day - 1),
                false => with_day_of_year(date, day),
            };
        }
        // Without a year, a day that the month lacks runs into the next.
        let is_sound = if has_year { date } else { Date { year: 0, month: 1, ..date } }.is_valid();
        Ok((is_sound && (1..=12).contains(&date.month)).then(|| date.days()))
    }
}

/// Fills whichever of the month and the day is still the first.
fn with_day_of_year(date: Date, day: i64) -> Date {
    let new_year = Date::new_year(date.year);
    let days_before = |month: i64| new_year.add_months(month - 1).days() - new_year.days();
    let month = (1..=12).find(|&month| day <= days_before(month + 1)).unwrap_or(13);
    Date {
        year: date.year,
        month: if date.month <= 1 { month } else { date.month },
        day: if date.day <= 1 { day - days_before(month) } else { date.day },
    }
}

fn invalid(message: String) -> Error {
    Error::new(SqlState::INVALID_DATETIME_FORMAT, message)
}
