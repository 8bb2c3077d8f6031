//! Dates and times over PostgreSQL's range: the calendar, time zones and arithmetic.
//!
//! A date counts days, and a timestamp microseconds, from 2000-01-01. `i64::MIN` and `i64::MAX` are their infinities.

mod calendar;
mod extract;
mod period;
mod schedule;
mod truncate;
mod unit;
mod zone;

use std::ops::Range;

pub(crate) use calendar::{Date, MONTHS, WEEKDAYS, iso_week, iso_year_start, weekday};
pub(crate) use extract::Source;
pub use period::Period;
pub use schedule::Schedule;
pub(crate) use truncate::{bin, truncate_interval, truncate_timestamp, truncate_zoned};
pub(crate) use unit::{Unit, UnitName};
pub use zone::Zone;

use crate::{Error, Interval, Result, SqlState, Type};

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
/// 1970-01-01, as a timestamp.
pub const UNIX_EPOCH: i64 = -10_957 * DAY;

/// The Julian day number of 2000-01-01.
pub(crate) const JULIAN_DAY: i64 = 2_451_545;
/// From 4714-11-24 BC to the end of 5874897.
const DATES: Range<i64> = -JULIAN_DAY..2_145_031_949;
/// From 4714-11-24 BC to the end of 294276.
const TIMESTAMPS: Range<i64> = -JULIAN_DAY * DAY..106_751_983 * DAY;

/// The clock, as a `timestamptz`.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond() + UNIX_EPOCH
}

#[inline]
pub fn is_infinite(value: i64) -> bool {
    value == i64::MIN || value == i64::MAX
}

/// `value` is a `time`, a `timestamp` or a `timestamptz`, and so is the result. Months and days move the local date.
#[inline]
pub fn add_interval(ty: Type, value: i64, interval: Interval, zone: &Zone) -> Result<i64> {
    match interval {
        _ if ty == Type::Time => Ok((value + interval.micros % DAY).rem_euclid(DAY)),
        _ if is_infinite(value) => Ok(value),
        Interval { months: 0, days: 0, micros } => timestamp(value.checked_add(micros)),
        _ => add_by_calendar(ty, value, interval, zone),
    }
}

fn add_by_calendar(ty: Type, value: i64, interval: Interval, zone: &Zone) -> Result<i64> {
    let zone = if ty == Type::TimestampTz { zone } else { &Zone::utc() };
    let move_date = |at: i64, change: &dyn Fn(i64) -> i64| {
        let (days, time) = split(at + zone.offset_at(at));
        timestamp(join(change(days), time).and_then(|local| local.checked_sub(zone.offset_of_local(local))))
    };
    let mut at = value;
    if interval.months != 0 {
        at = move_date(at, &|days| Date::from_days(days).add_months(interval.months.into()).days())?;
    }
    if interval.days != 0 {
        at = move_date(at, &|days| days + i64::from(interval.days))?;
    }
    timestamp(at.checked_add(interval.micros))
}

/// `end - start`, with each 24 hours as a day.
pub(crate) fn between(start: i64, end: i64) -> Result<Interval> {
    if is_infinite(start) || is_infinite(end) {
        return Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "cannot subtract infinite timestamps"));
    }
    let micros = end.checked_sub(start);
    Interval::checked(Some(0), micros.map(|micros| (micros / DAY) as i32), micros.map(|micros| micros % DAY))
}

/// The timestamp at which a date begins.
pub(crate) fn midnight(date: i64) -> Result<i64> {
    if is_infinite(date) {
        return Ok(date);
    }
    timestamp(join(date, 0))
        .map_err(|_| Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "date out of range for timestamp"))
}

/// A finite timestamp's date and time of day.
#[inline]
pub(crate) fn split(timestamp: i64) -> (i64, i64) {
    (timestamp.div_euclid(DAY), timestamp.rem_euclid(DAY))
}

#[inline]
pub(crate) fn join(date: i64, time: i64) -> Option<i64> {
    date.checked_mul(DAY)?.checked_add(time)
}

/// Checks that a computed timestamp is in range.
#[inline]
pub(crate) fn timestamp(micros: Option<i64>) -> Result<i64> {
    micros.filter(|micros| TIMESTAMPS.contains(micros)).ok_or_else(|| out_of_range("timestamp"))
}

/// Checks that a computed date is in range.
#[inline]
pub(crate) fn date(days: i64) -> Result<i64> {
    if DATES.contains(&days) { Ok(days) } else { Err(out_of_range("date")) }
}

pub(crate) fn out_of_range(what: &str) -> Error {
    Error::new(SqlState::DATETIME_FIELD_OVERFLOW, format!("{what} out of range"))
}
