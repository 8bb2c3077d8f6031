//! The text of dates, times and intervals.
//!
//! Input is first tried as plain ISO 8601, which is nearly all of it. The rest is split into [`token`]s, whose
//! meanings [`parts`] and [`interval`] work out from their shapes and their order.

mod interval;
mod iso;
mod parts;
mod token;
mod write;

pub(super) use interval::parse_interval;
pub(super) use write::{Style, write, write_interval};

use crate::time::{self, Zone};
use crate::{Error, Result, SqlState, Type};

/// A date and a time as they were written, each checked by itself.
struct Written {
    /// Days from 2000-01-01, or an infinity.
    date: i64,
    time: i64,
    place: Place,
}

/// Where a written time is local.
#[derive(Default)]
enum Place {
    #[default]
    Unsaid,
    /// Microseconds east of UTC.
    Offset(i64),
    Zone(Zone),
}

/// What is wrong with some text. [`Fault::report`] adds the text and its type.
enum Fault {
    Syntax,
    Field,
    MonthOrDay,
    Offset,
    Other(Error),
}

type Parsed<T> = Result<T, Fault>;

impl Fault {
    fn report(self, ty: Type, text: &str) -> Error {
        let out_of_range = |code, what: &str| Error::new(code, format!("{what} out of range: \"{text}\""));
        match self {
            Self::Syntax => {
                let name = ty.to_string().replace(" without time zone", "");
                Error::new(
                    SqlState::INVALID_DATETIME_FORMAT,
                    format!("invalid input syntax for type {name}: \"{text}\""),
                )
            }
            Self::Field if ty == Type::Interval => {
                out_of_range(SqlState::INTERVAL_FIELD_OVERFLOW, "interval field value")
            }
            Self::Field => out_of_range(SqlState::DATETIME_FIELD_OVERFLOW, "date/time field value"),
            Self::MonthOrDay => {
                Self::Field.report(ty, text).with_hint("Write a date as year-month-day or month/day/year.")
            }
            Self::Offset => out_of_range(SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE, "time zone displacement"),
            Self::Other(error) => error,
        }
    }
}

/// Reads a `date`, a `time`, a `timestamp` or a `timestamptz`. What the type has no room for is checked and left out.
pub(super) fn parse(ty: Type, text: &str, zone: &Zone) -> Result<i64> {
    let written = match iso::read(ty, text.as_bytes()) {
        Some(written) => written,
        None => parts::read(ty, text).map_err(|fault| fault.report(ty, text))?,
    };
    written.resolve(ty, zone).map_err(|error| Error::new(error.code, format!("{}: \"{text}\"", error.message)))
}

/// Like [`parse`], but gives up on anything but plain ISO 8601.
#[inline]
pub(super) fn parse_plain(ty: Type, text: &[u8], zone: &Zone) -> Option<i64> {
    iso::read(ty, text)?.resolve(ty, zone).ok()
}

impl Written {
    #[inline]
    fn resolve(&self, ty: Type, zone: &Zone) -> Result<i64> {
        let offset = |local| match &self.place {
            _ if ty == Type::Timestamp => 0,
            Place::Unsaid => zone.offset_of_local(local),
            Place::Offset(offset) => *offset,
            Place::Zone(zone) => zone.offset_of_local(local),
        };
        match ty {
            Type::Time => Ok(self.time),
            _ if time::is_infinite(self.date) => Ok(self.date),
            Type::Date => time::date(self.date),
            _ => time::timestamp(time::join(self.date, self.time).and_then(|local| local.checked_sub(offset(local)))),
        }
    }
}
