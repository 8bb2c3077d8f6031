//! Writes dates, times and intervals.

use crate::format::number::write_int;
use crate::time::{self, Date, SECOND, Zone};
use crate::{Interval, Type};

#[derive(Clone, Copy)]
pub(in crate::format) enum Style<'a> {
    /// `2026-01-02 04:04:05+01`.
    Sql(&'a Zone),
    /// `2026-01-02T03:04:05Z`.
    Rfc3339,
    /// `2026-01-02T04:04:05+01:00`.
    Json(&'a Zone),
}

pub(in crate::format) fn write(ty: Type, value: i64, style: Style<'_>, out: &mut Vec<u8>) {
    let offset = match (ty, value, style) {
        (Type::Time, ..) => return write_clock(value.unsigned_abs(), out),
        (_, i64::MAX, _) => return out.extend_from_slice(b"infinity"),
        (_, i64::MIN, _) => return out.extend_from_slice(b"-infinity"),
        (Type::TimestampTz, _, Style::Sql(zone) | Style::Json(zone)) => zone.offset_at(value),
        _ => 0,
    };
    let (days, time) = if ty == Type::Date { (value, 0) } else { time::split(value + offset) };
    let Date { year, month, day } = Date::from_days(days);
    let shown_year = if year > 0 { year } else { 1 - year } as u64;
    write_padded(shown_year / 100, out);
    out.extend(pair(shown_year % 100));
    write_after(b'-', month as u64, out);
    write_after(b'-', day as u64, out);
    if ty != Type::Date {
        out.push(if matches!(style, Style::Sql(_)) { b' ' } else { b'T' });
        write_clock(time as u64, out);
    }
    match (ty, style) {
        (Type::TimestampTz, Style::Sql(_)) => write_offset(offset, false, out),
        (Type::TimestampTz, Style::Json(_)) => write_offset(offset, true, out),
        (Type::TimestampTz, Style::Rfc3339) => out.push(b'Z'),
        _ => {}
    }
    if year <= 0 {
        out.extend_from_slice(b" BC");
    }
}

pub(in crate::format) fn write_interval(Interval { months, days, micros }: Interval, out: &mut Vec<u8>) {
    let start = out.len();
    let mut follows_minus = false;
    let mut write_sign = |is_negative: bool, out: &mut Vec<u8>| {
        out.extend((out.len() > start).then_some(b' '));
        out.extend(if is_negative { Some(b'-') } else { follows_minus.then_some(b'+') });
        follows_minus = is_negative;
    };
    for (count, unit) in [(months / 12, " year"), (months % 12, " mon"), (days, " day")] {
        if count != 0 {
            write_sign(count < 0, out);
            write_int(count.unsigned_abs().into(), out);
            out.extend_from_slice(unit.as_bytes());
            out.extend((count != 1).then_some(b's'));
        }
    }
    if micros != 0 || out.len() == start {
        write_sign(micros < 0, out);
        write_clock(micros.unsigned_abs(), out);
    }
}

fn write_clock(micros: u64, out: &mut Vec<u8>) {
    let (seconds, fraction) = (micros / SECOND as u64, micros % SECOND as u64);
    write_padded(seconds / 3600, out);
    write_after(b':', seconds / 60 % 60, out);
    write_after(b':', seconds % 60, out);
    if fraction > 0 {
        write_after(b'.', fraction / 10_000, out);
        out.extend(pair(fraction / 100 % 100));
        out.extend(pair(fraction % 100));
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

fn write_offset(east: i64, with_minutes: bool, out: &mut Vec<u8>) {
    let seconds = (east / SECOND).unsigned_abs();
    write_after(if east < 0 { b'-' } else { b'+' }, seconds / 3600, out);
    if with_minutes || !seconds.is_multiple_of(3600) {
        write_after(b':', seconds / 60 % 60, out);
    }
    if !seconds.is_multiple_of(60) {
        write_after(b':', seconds % 60, out);
    }
}

/// At least two digits.
#[inline]
fn write_padded(number: u64, out: &mut Vec<u8>) {
    if number < 100 { out.extend(pair(number)) } else { write_int(number as i64, out) }
}

#[inline]
fn write_after(separator: u8, number: u64, out: &mut Vec<u8>) {
    let [tens, ones] = pair(number);
    out.extend([separator, tens, ones]);
}

#[inline]
fn pair(number: u64) -> [u8; 2] {
    [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]
}
