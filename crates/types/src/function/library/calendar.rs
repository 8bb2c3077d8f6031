//! Dates, times and intervals made from their fields, and measured against the calendar.

use std::cmp::Ordering;

use crate::format::parse_text;
use crate::function::arguments::{Bool, Date, Float8, Int4, Interval, SessionZone, Text, Time, Timestamp, TimestampTz};
use crate::function::define;
use crate::time::{self, DAY, HOUR, MINUTE, SECOND, is_infinite};
use crate::{Error, Function, Result, SqlState, Type, Zone};

/// How many days an interval's month has.
const MONTH_DAYS: i128 = 30;

pub(super) fn add(functions: &mut Vec<Function>) {
    add_constructors(functions);
    add_overlaps(functions);
    define! { functions;
        "age"(end: Timestamp, start: Timestamp) -> Result<Interval> = age(start, end, &Zone::utc());
        "age"(end: TimestampTz, start: TimestampTz, zone: SessionZone) -> Result<Interval> = age(start, end, &zone);
        "justify_hours"(interval: Interval) -> Result<Interval> = justify_hours(interval);
        "justify_days"(interval: Interval) -> Result<Interval> = justify_days(interval);
        "justify_interval"(interval: Interval) -> Result<Interval> = justify(interval);
        "isfinite"(date: Date) -> Bool = !is_infinite(date);
        "isfinite"(at: Timestamp) -> Bool = !is_infinite(at);
        "isfinite"(at: TimestampTz) -> Bool = !is_infinite(at);
        "isfinite"(_interval: Interval) -> Bool = true;
    }
}

fn add_constructors(functions: &mut Vec<Function>) {
    define! { functions;
        "make_date"(year: Int4, month: Int4, day: Int4) -> Result<Date> = make_date(year, month, day);
        "make_time"(hour: Int4, minute: Int4, second: Float8) -> Result<Time> = make_time(hour, minute, second);
        "make_timestamp"(year: Int4, month: Int4, day: Int4, hour: Int4, minute: Int4, second: Float8)
            -> Result<Timestamp> = make_timestamp([year, month, day, hour, minute], second, &Zone::utc());
        "make_timestamptz"(year: Int4, month: Int4, day: Int4, hour: Int4, minute: Int4, second: Float8, zone: SessionZone)
            -> Result<TimestampTz> = make_timestamp([year, month, day, hour, minute], second, &zone);
        "make_timestamptz"(year: Int4, month: Int4, day: Int4, hour: Int4, minute: Int4, second: Float8, zone: Text)
            -> Result<TimestampTz> = {
                let local = make_timestamp([year, month, day, hour, minute], second, &Zone::utc())?;
                instant_in(zone, local)
            };
        "make_interval"(years: Int4, months: Int4, weeks: Int4, days: Int4, hours: Int4, mins: Int4, secs: Float8)
            -> Result<Interval> = {
                let micros = i128::from(hours * HOUR) + i128::from(mins * MINUTE);
                let micros = secs.is_finite().then(|| micros.saturating_add(to_micros(secs) as i128));
                interval((years * 12 + months).into(), (weeks * 7 + days).into(), micros.unwrap_or(i128::MAX))
            };
    }
}

fn add_overlaps(functions: &mut Vec<Function>) {
    type Clock = Option<Time>;
    type Local = Option<Timestamp>;
    type Instant = Option<TimestampTz>;
    define! { functions;
        "overlaps"(a: Clock, b: Clock, c: Clock, d: Clock) -> Option<Bool> = overlaps([a, b], [c, d]);
        "overlaps"(a: Local, b: Local, c: Local, d: Local) -> Option<Bool> = overlaps([a, b], [c, d]);
        "overlaps"(a: Instant, b: Instant, c: Instant, d: Instant) -> Option<Bool> = overlaps([a, b], [c, d]);
    }
}

fn interval(months: i128, days: i128, micros: i128) -> Result<Interval> {
    Interval::checked(months.try_into().ok(), days.try_into().ok(), micros.try_into().ok())
}

fn to_micros(seconds: f64) -> f64 {
    (seconds * SECOND as f64).round_ties_even()
}

/// A negative year is BC.
fn make_date(year: i64, month: i64, day: i64) -> Result<i64> {
    let date = time::Date { year: year + i64::from(year < 0), month, day };
    if year == 0 || !date.is_valid() {
        let message = format!("date field value out of range: {year}-{month:02}-{day:02}");
        return Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, message));
    }
    time::date(date.days())
}

fn make_time(hour: i64, minute: i64, second: f64) -> Result<i64> {
    let micros = to_micros(second);
    let is_sound = (0..=24).contains(&hour) && (0..60).contains(&minute) && (0.0..=MINUTE as f64).contains(&micros);
    is_sound.then(|| hour * HOUR + minute * MINUTE + micros as i64).filter(|&time| time <= DAY).ok_or_else(|| {
        let message = format!("time field value out of range: {hour}:{minute:02}:{second:02}");
        Error::new(SqlState::DATETIME_FIELD_OVERFLOW, message)
    })
}

fn make_timestamp([year, month, day, hour, minute]: [i64; 5], second: f64, zone: &Zone) -> Result<i64> {
    zone.to_instant(time::timestamp(time::join(make_date(year, month, day)?, make_time(hour, minute, second)?))?)
}

/// Here a numeric zone is east of UTC, as in a timestamp's text, and must have its sign.
fn instant_in(zone: &str, local: i64) -> Result<i64> {
    if !zone.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-') {
        return Zone::in_value(zone)?.to_instant(local);
    }
    let origin = format!("2000-01-01 00:00 {zone}");
    let west = parse_text(Type::TimestampTz, &origin, &Zone::utc()).ok().and_then(|origin| origin.as_int());
    let west = west.filter(|_| zone.starts_with(['+', '-'])).ok_or_else(|| {
        Error::new(
            SqlState::INVALID_PARAMETER_VALUE,
            format!("invalid input syntax for type numeric time zone: \"{zone}\""),
        )
    })?;
    time::timestamp(local.checked_add(west))
}

/// Subtracts field by field. Days are borrowed from the month of the earlier time.
fn age(start: i64, end: i64, zone: &Zone) -> Result<Interval> {
    if is_infinite(start) || is_infinite(end) {
        return Err(time::out_of_range("timestamp"));
    }
    if end < start {
        return age(end, start, zone)?.checked_neg();
    }
    let [(from, from_time), (to, to_time)] = [start, end].map(|at| time::split(at + zone.offset_at(at)));
    let (from, to) = (time::Date::from_days(from), time::Date::from_days(to));
    let (borrowed_days, micros) = time::split(to_time - from_time);
    let days = to.day - from.day + borrowed_days;
    let borrowed_months = days.div_euclid(from.days_in_month()).min(0);
    let months = (to.year - from.year) * 12 + to.month - from.month + borrowed_months;
    interval(months.into(), (days - borrowed_months * from.days_in_month()).into(), micros.into())
}

/// Carries whole large units out of the small ones, and gives both one sign.
fn carry(large: i128, small: i128, per_large: i128) -> (i128, i128) {
    let total = large * per_large + small;
    (total / per_large, total % per_large)
}

fn justify_hours(Interval { months, days, micros }: Interval) -> Result<Interval> {
    let (days, micros) = carry(days.into(), micros.into(), DAY.into());
    interval(months.into(), days, micros)
}

fn justify_days(Interval { months, days, micros }: Interval) -> Result<Interval> {
    let (months, days) = carry(months.into(), days.into(), MONTH_DAYS);
    interval(months, days, micros.into())
}

fn justify(whole: Interval) -> Result<Interval> {
    let (days, micros) = carry(0, whole.span(), DAY.into());
    let (months, days) = carry(0, days, MONTH_DAYS);
    interval(months, days, micros)
}

/// A period holds its start but not its end. One that lacks an end is known only to hold the end that it has.
fn overlaps(a: [Option<i64>; 2], b: [Option<i64>; 2]) -> Option<bool> {
    let period = |ends: [Option<i64>; 2]| match ends {
        [Some(one), Some(other)] => Some((one.min(other), Some(one.max(other)))),
        [one, other] => Some((one.or(other)?, None)),
    };
    let (a, b) = (period(a)?, period(b)?);
    let ((_, earlier_end), (later_start, later_end)) = match a.0.cmp(&b.0) {
        Ordering::Equal => return a.1.and(b.1).map(|_| true),
        Ordering::Less => (a, b),
        Ordering::Greater => (b, a),
    };
    if later_start < earlier_end? { Some(true) } else { later_end.map(|_| false) }
}
