//! Functions and operators of dates, times and intervals.

use crate::format::to_text;
use crate::function::arguments::{
    Date, Float8, FromText, Int4, Interval, Numeric, Parsed, SessionZone, Time, Timestamp, TimestampTz,
};
use crate::function::define;
use crate::time::{self, DAY, SECOND, Source, UNIX_EPOCH, UnitName, add_interval, is_infinite, midnight};
use crate::{Error, Function, Result, SqlState, Type, Value, Zone};

pub(super) fn add(functions: &mut Vec<Function>) {
    add_arithmetic(functions);
    add_fields(functions);
    define! { functions;
        "timezone"(zone: Parsed<Zone>, at: TimestampTz) -> Result<Timestamp> = zone.to_local(at);
        "timezone"(zone: Parsed<Zone>, local: Timestamp) -> Result<TimestampTz> = zone.to_instant(local);
        "timezone"(east: Interval, at: TimestampTz) -> Result<Timestamp> =
            shift(at, Interval::from_micros(offset(east)?));
        "timezone"(east: Interval, local: Timestamp) -> Result<TimestampTz> =
            shift(local, Interval::from_micros(-offset(east)?));
        "to_timestamp"(seconds: Float8) -> Result<TimestampTz> = from_unix(seconds);
        #[volatile] "clock_timestamp"() -> TimestampTz = time::now();
    }
}

fn add_arithmetic(functions: &mut Vec<Function>) {
    define! { functions;
        "+"(date: Date, days: Int4) -> Result<Date> = add_days(date, days);
        "+"(days: Int4, date: Date) -> Result<Date> = add_days(date, days);
        "-"(date: Date, days: Int4) -> Result<Date> = add_days(date, -days);
        "-"(end: Date, start: Date) -> Result<Int4> = days_between(start, end);
        "+"(date: Date, time: Time) -> Result<Timestamp> = shift(midnight(date)?, Interval::from_micros(time));
        "+"(time: Time, date: Date) -> Result<Timestamp> = shift(midnight(date)?, Interval::from_micros(time));
        "+"(date: Date, by: Interval) -> Result<Timestamp> = shift(midnight(date)?, by);
        "+"(by: Interval, date: Date) -> Result<Timestamp> = shift(midnight(date)?, by);
        "-"(date: Date, by: Interval) -> Result<Timestamp> = shift(midnight(date)?, by.checked_neg()?);

        "+"(time: Time, by: Interval) -> Result<Time> = add_interval(Type::Time, time, by, &Zone::utc());
        "+"(by: Interval, time: Time) -> Result<Time> = add_interval(Type::Time, time, by, &Zone::utc());
        "-"(time: Time, by: Interval) -> Time = (time - by.micros % DAY).rem_euclid(DAY);
        "-"(end: Time, start: Time) -> Interval = Interval::from_micros(end - start);

        "+"(at: Timestamp, by: Interval) -> Result<Timestamp> = shift(at, by);
        "+"(by: Interval, at: Timestamp) -> Result<Timestamp> = shift(at, by);
        "-"(at: Timestamp, by: Interval) -> Result<Timestamp> = shift(at, by.checked_neg()?);
        "-"(end: Timestamp, start: Timestamp) -> Result<Interval> = time::between(start, end);

        "+"(at: TimestampTz, by: Interval, zone: SessionZone) -> Result<TimestampTz> = shift_in(&zone, at, by);
        "+"(by: Interval, at: TimestampTz, zone: SessionZone) -> Result<TimestampTz> = shift_in(&zone, at, by);
        "-"(at: TimestampTz, by: Interval, zone: SessionZone) -> Result<TimestampTz> =
            shift_in(&zone, at, by.checked_neg()?);
        "-"(end: TimestampTz, start: TimestampTz) -> Result<Interval> = time::between(start, end);

        "+"(a: Interval, b: Interval) -> Result<Interval> = a.checked_add(b);
        "-"(a: Interval, b: Interval) -> Result<Interval> = a.checked_sub(b);
        "-"(interval: Interval) -> Result<Interval> = interval.checked_neg();
        "*"(interval: Interval, factor: Float8) -> Result<Interval> = interval.multiply(factor);
        "*"(factor: Float8, interval: Interval) -> Result<Interval> = interval.multiply(factor);
        "/"(interval: Interval, divisor: Float8) -> Result<Interval> = interval.divide(divisor);
        // An equal interval that adds alike in every month and zone.
        #[internal] "interval_in_hours"(interval: Interval) -> Result<Interval> =
            Interval::checked(Some(0), Some(0), interval.span().try_into().ok());
    }
}

fn add_fields(functions: &mut Vec<Function>) {
    type Unit = Parsed<UnitName>;
    define! { functions;
        "date_trunc"(unit: Unit, at: Timestamp) -> Result<Timestamp> = time::truncate_timestamp(&unit, at);
        "date_trunc"(unit: Unit, by: Interval) -> Result<Interval> = time::truncate_interval(&unit, by);
        "date_trunc"(unit: Unit, at: TimestampTz, zone: SessionZone) -> Result<TimestampTz> =
            time::truncate_zoned(&unit, at, &zone);
        "date_trunc"(unit: Unit, at: TimestampTz, zone: Parsed<Zone>) -> Result<TimestampTz> =
            time::truncate_zoned(&unit, at, &zone);
        "date_bin"(stride: Interval, at: Timestamp, origin: Timestamp) -> Result<Timestamp> =
            time::bin(stride, at, origin);
        "date_bin"(stride: Interval, at: TimestampTz, origin: TimestampTz) -> Result<TimestampTz> =
            time::bin(stride, at, origin);

        "extract"(unit: Unit, date: Date) -> Result<Option<Numeric>> = Source::Date(date).extract(&unit);
        "extract"(unit: Unit, time: Time) -> Result<Option<Numeric>> = Source::Time(time).extract(&unit);
        "extract"(unit: Unit, at: Timestamp) -> Result<Option<Numeric>> = Source::Timestamp(at).extract(&unit);
        "extract"(unit: Unit, by: Interval) -> Result<Option<Numeric>> = Source::Interval(by).extract(&unit);
        "extract"(unit: Unit, at: TimestampTz, zone: SessionZone) -> Result<Option<Numeric>> =
            Source::TimestampTz(at, &zone).extract(&unit);

        "date_part"(unit: Unit, date: Date) -> Result<Option<Float8>> =
            Source::Timestamp(midnight(date)?).date_part(&unit);
        "date_part"(unit: Unit, time: Time) -> Result<Option<Float8>> = Source::Time(time).date_part(&unit);
        "date_part"(unit: Unit, at: Timestamp) -> Result<Option<Float8>> = Source::Timestamp(at).date_part(&unit);
        "date_part"(unit: Unit, by: Interval) -> Result<Option<Float8>> = Source::Interval(by).date_part(&unit);
        "date_part"(unit: Unit, at: TimestampTz, zone: SessionZone) -> Result<Option<Float8>> =
            Source::TimestampTz(at, &zone).date_part(&unit);
    }
}

impl FromText for Zone {
    fn from_text(name: &str) -> Result<Self> {
        Self::in_value(name)
    }
}

impl FromText for UnitName {
    fn from_text(name: &str) -> Result<Self> {
        Ok(Self::new(name))
    }
}

#[inline]
fn shift(at: i64, by: Interval) -> Result<i64> {
    shift_in(&Zone::utc(), at, by)
}

#[inline]
fn shift_in(zone: &Zone, at: i64, by: Interval) -> Result<i64> {
    add_interval(Type::TimestampTz, at, by, zone)
}

fn add_days(date: i64, days: i64) -> Result<i64> {
    if is_infinite(date) { Ok(date) } else { time::date(date + days) }
}

fn days_between(start: i64, end: i64) -> Result<i64> {
    if is_infinite(start) || is_infinite(end) {
        return Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "cannot subtract infinite dates"));
    }
    Ok(end - start)
}

/// An interval as a time zone: whole seconds east of UTC, in microseconds.
fn offset(east: Interval) -> Result<i64> {
    if east.months != 0 || east.days != 0 {
        let east = to_text(Type::Interval, &Value::Interval(east), &Zone::utc());
        let message = format!("interval time zone \"{east}\" must not include months or days");
        return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
    }
    Ok(east.micros / SECOND * SECOND)
}

fn from_unix(seconds: f64) -> Result<i64> {
    if seconds.is_nan() {
        return Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "timestamp cannot be NaN"));
    }
    // The cast saturates, which makes an infinite float an infinite timestamp.
    let micros = ((seconds + (UNIX_EPOCH / SECOND) as f64) * SECOND as f64).round_ties_even() as i64;
    if seconds.is_infinite() { Ok(micros) } else { time::timestamp(Some(micros)) }
}
