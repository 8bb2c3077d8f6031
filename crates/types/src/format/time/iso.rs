//! The quick way to read `2026-01-02 03:04:05.678+01`, or its date or its time alone. It allocates nothing, and
//! gives up on anything else, errors included.

use super::{Place, Written};
use crate::Type;
use crate::time::{Date, HOUR, MINUTE, SECOND};

#[inline]
pub(super) fn read(ty: Type, text: &[u8]) -> Option<Written> {
    let (date, clock) = match ty {
        Type::Time => (0, text),
        _ => match read_date(text)? {
            (date, []) => return Some(Written { date, time: 0, place: Place::Unsaid }),
            (date, [b' ' | b'T', clock @ ..]) => (date, clock),
            _ => return None,
        },
    };
    let (time, offset) = read_time(clock)?;
    Some(Written { date, time, place: read_offset(offset)? })
}

fn read_date(text: &[u8]) -> Option<(i64, &[u8])> {
    let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2, ref rest @ ..] = *text else { return None };
    let year = pair(y1, y2, 100)? * 100 + pair(y3, y4, 100)?;
    let date = Date { year, month: pair(m1, m2, 13)?, day: pair(d1, d2, 32)? };
    (year > 0 && date.is_valid()).then(|| (date.days(), rest))
}

fn read_time(text: &[u8]) -> Option<(i64, &[u8])> {
    let [h1, h2, b':', m1, m2, b':', s1, s2, ref rest @ ..] = *text else { return None };
    let mut time = pair(h1, h2, 24)? * HOUR + pair(m1, m2, 60)? * MINUTE + pair(s1, s2, 60)? * SECOND;
    let [b'.', fraction @ ..] = rest else { return Some((time, rest)) };
    let (mut unit, mut rest) = (SECOND, fraction);
    while let ([digit @ b'0'..=b'9', more @ ..], 10..) = (rest, unit) {
        (unit, rest) = (unit / 10, more);
        time += i64::from(digit - b'0') * unit;
    }
    (unit < SECOND).then_some((time, rest))
}

fn read_offset(text: &[u8]) -> Option<Place> {
    let east = match *text {
        [] => return Some(Place::Unsaid),
        [b'Z'] => 0,
        [b'+' | b'-', h1, h2] => pair(h1, h2, 16)? * HOUR,
        [b'+' | b'-', h1, h2, b':', m1, m2] => pair(h1, h2, 16)? * HOUR + pair(m1, m2, 60)? * MINUTE,
        _ => return None,
    };
    Some(Place::Offset(if text[0] == b'-' { -east } else { east }))
}

/// Two digits that make a number below `limit`.
#[inline]
fn pair(tens: u8, ones: u8, limit: i64) -> Option<i64> {
    let number = (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| i64::from((tens - b'0') * 10 + ones - b'0'));
    number.filter(|&number| number < limit)
}
