//! `date_trunc` and `date_bin`: the start of the period that holds a time.

use super::calendar::weekday;
use super::{DAY, Date, HOUR, MINUTE, SECOND, Unit, UnitName, Zone, is_infinite, join, out_of_range, timestamp};
use crate::{Error, Interval, Result, SqlState, Type};

pub(crate) fn truncate_timestamp(name: &UnitName, at: i64) -> Result<i64> {
    truncate(name, Type::Timestamp, at, &Zone::utc())
}

pub(crate) fn truncate_zoned(name: &UnitName, at: i64, zone: &Zone) -> Result<i64> {
    truncate(name, Type::TimestampTz, at, zone)
}

pub(crate) fn truncate_interval(name: &UnitName, interval: Interval) -> Result<Interval> {
    let unit = period(name, Type::Interval)?;
    if let Some(step) = fixed_length(unit) {
        return Ok(Interval { micros: interval.micros / step * step, ..interval });
    }
    let step = match unit {
        Unit::Day => return Ok(Interval { micros: 0, ..interval }),
        Unit::Week => return Err(name.unsupported(Type::Interval)),
        _ => months(unit) as i32,
    };
    Ok(Interval { months: interval.months / step * step, days: 0, micros: 0 })
}

/// Periods of length `stride` lie end to end, and one of them starts at `origin`.
#[inline]
pub(crate) fn bin(stride: Interval, at: i64, origin: i64) -> Result<i64> {
    if is_infinite(at) {
        return Ok(at);
    }
    if is_infinite(origin) {
        return Err(out_of_range("origin"));
    }
    if stride.months != 0 {
        let message = "timestamps cannot be binned into intervals containing months or years";
        return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    let stride = i64::from(stride.days).checked_mul(DAY).and_then(|days| days.checked_add(stride.micros));
    let stride = stride.ok_or_else(|| out_of_range("interval"))?;
    if stride <= 0 {
        return Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "stride must be greater than zero"));
    }
    let elapsed = at.checked_sub(origin).ok_or_else(|| out_of_range("interval"))?;
    timestamp(at.checked_sub(elapsed.rem_euclid(stride)))
}

fn truncate(name: &UnitName, ty: Type, at: i64, zone: &Zone) -> Result<i64> {
    if is_infinite(at) {
        return Ok(at);
    }
    let unit = period(name, ty)?;
    let local = at + zone.offset_at(at);
    if let Some(step) = fixed_length(unit) {
        return timestamp(Some(at - local.rem_euclid(step)));
    }
    let start = join(first_day(unit, local.div_euclid(DAY)), 0);
    timestamp(start.map(|start| start - zone.offset_of_local(start)))
}

fn first_day(unit: Unit, days: i64) -> i64 {
    match unit {
        Unit::Day => days,
        Unit::Week => days - weekday(days),
        _ => {
            let Date { year, month, .. } = Date::from_days(days);
            // Centuries and millennia are counted from year 1.
            let origin = if unit >= Unit::Century { 12 } else { 0 };
            let elapsed = (year * 12 + month - 1 - origin).rem_euclid(months(unit));
            Date { year, month, day: 1 }.add_months(-elapsed).days()
        }
    }
}

fn period(name: &UnitName, ty: Type) -> Result<Unit> {
    match name.unit(ty)? {
        unit if unit <= Unit::Millennium => Ok(unit),
        unit if unit <= Unit::TimezoneMinute => Err(name.unsupported(ty)),
        _ => Err(name.unrecognized(ty)),
    }
}

fn fixed_length(unit: Unit) -> Option<i64> {
    [1, 1000, SECOND, MINUTE, HOUR].get(unit as usize).copied()
}

fn months(unit: Unit) -> i64 {
    match unit {
        Unit::Quarter => 3,
        Unit::Year => 12,
        Unit::Decade => 120,
        Unit::Century => 1200,
        Unit::Millennium => 12_000,
        _ => 1,
    }
}
