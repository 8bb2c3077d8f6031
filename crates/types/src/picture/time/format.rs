//! A stated way of writing times in a file. Unlike `to_timestamp`, it takes a value whole or not at all.

use super::TimePicture;
use crate::function::arguments::FromText;
use crate::picture::Piece;
use crate::time::{self, DAY, SECOND, UNIX_EPOCH};
use crate::{Error, Result, SqlState, Type, Zone};

/// 1000-01-01. An earlier time most likely comes from a year of two digits where the picture has four.
const EARLIEST: i64 = -365_242 * DAY;
/// 10000-01-01. A later time most likely comes from a count in a smaller unit than was stated.
const LATEST: i64 = 2_921_940 * DAY;

/// A picture such as `DD/MM/YYYY HH24:MI`, or a count from 1970: `epoch`, `epoch_ms`, `epoch_us` or `epoch_ns`.
pub struct TimeFormat {
    name: String,
    style: Style,
}

enum Style {
    /// The number of decimal digits by which the unit is smaller than a second.
    Count(u32),
    Picture(TimePicture),
}

impl TimeFormat {
    pub fn new(name: &str) -> Result<Self> {
        let style = match ["epoch", "epoch_ms", "epoch_us", "epoch_ns"].iter().position(|count| *count == name) {
            Some(at) => Style::Count(3 * at as u32),
            None => Style::Picture(TimePicture::from_text(name)?),
        };
        let has_date = |picture: &TimePicture| {
            let names_year =
                |piece: &Piece<_>| matches!(piece, Piece::Keyword(super::Keyword { name, .. }) if name.contains("YY"));
            picture.pieces.iter().any(names_year)
        };
        if matches!(&style, Style::Picture(picture) if !has_date(picture)) {
            let error =
                Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("the time format \"{name}\" has no year"));
            return Err(error.with_hint("Use a picture such as 'DD/MM/YYYY HH24:MI:SS', or 'epoch' or 'epoch_ms'."));
        }
        Ok(Self { name: name.into(), style })
    }

    /// Reads a `date`, a `timestamp` or a `timestamptz`.
    pub fn read(&self, ty: Type, text: &str, zone: &Zone) -> Result<i64> {
        let (utc, is_local) = (Zone::utc(), ty != Type::TimestampTz);
        let time = match &self.style {
            Style::Count(digits) => count(text, *digits).map(|at| if is_local { at + zone.offset_at(at) } else { at }),
            Style::Picture(picture) => picture.read_whole(text, if is_local { &utc } else { zone }),
        };
        let mismatch = || {
            let message = format!("\"{text}\" is not a time in the format \"{}\"", self.name);
            Error::new(SqlState::INVALID_DATETIME_FORMAT, message)
        };
        let time = time.filter(|time| (EARLIEST..LATEST).contains(time)).ok_or_else(mismatch)?;
        if ty == Type::Date { time::date(time.div_euclid(DAY)) } else { Ok(time) }
    }
}

fn count(text: &str, digits: u32) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let scale = 10_i128.checked_pow(digits.checked_add(fraction.len().try_into().ok()?)?)?;
    let number: i128 = [whole, fraction].concat().parse().ok()?;
    let micros = i64::try_from(number.checked_mul(SECOND.into())? / scale).ok()?;
    micros.checked_add(UNIX_EPOCH).filter(|time| (EARLIEST..LATEST).contains(time))
}
