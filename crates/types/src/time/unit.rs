//! The names of units and fields of time, as intervals, `date_trunc` and `extract` spell them.

use crate::{Error, Result, SqlState, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unit {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
    Timezone,
    TimezoneHour,
    TimezoneMinute,
    Epoch,
    Julian,
    DayOfWeek,
    DayOfYear,
    IsoDayOfWeek,
    IsoYear,
}

impl Unit {
    /// `name` is in lower case. As in PostgreSQL, only its first ten letters count.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.get(..10).unwrap_or(name) {
            "us" | "usec" | "usecs" | "usecond" | "useconds" | "microsecon" => Self::Microsecond,
            "ms" | "msec" | "msecs" | "msecond" | "mseconds" | "millisecon" => Self::Millisecond,
            "s" | "sec" | "secs" | "second" | "seconds" => Self::Second,
            "m" | "min" | "mins" | "minute" | "minutes" => Self::Minute,
            "h" | "hr" | "hrs" | "hour" | "hours" => Self::Hour,
            "d" | "day" | "days" => Self::Day,
            "w" | "week" | "weeks" => Self::Week,
            "mon" | "mons" | "month" | "months" => Self::Month,
            "qtr" | "quarter" => Self::Quarter,
            "y" | "yr" | "yrs" | "year" | "years" => Self::Year,
            "dec" | "decs" | "decade" | "decades" => Self::Decade,
            "c" | "cent" | "century" | "centuries" => Self::Century,
            "mil" | "mils" | "millennia" | "millennium" => Self::Millennium,
            "timezone" => Self::Timezone,
            "timezone_h" => Self::TimezoneHour,
            "timezone_m" => Self::TimezoneMinute,
            "epoch" => Self::Epoch,
            "j" | "jd" | "julian" => Self::Julian,
            "dow" => Self::DayOfWeek,
            "doy" => Self::DayOfYear,
            "isodow" => Self::IsoDayOfWeek,
            "isoyear" => Self::IsoYear,
            _ => return None,
        })
    }
}

/// A unit as a function's argument. What is wrong with a name depends on the type that it is applied to.
pub(crate) struct UnitName {
    name: String,
    unit: Option<Unit>,
}

impl UnitName {
    pub fn new(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        Self { unit: Unit::named(&name), name }
    }

    pub(super) fn unit(&self, ty: Type) -> Result<Unit> {
        self.unit.ok_or_else(|| self.unrecognized(ty))
    }

    pub(super) fn unrecognized(&self, ty: Type) -> Error {
        Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("unit \"{}\" not recognized for type {ty}", self.name))
    }

    pub(super) fn unsupported(&self, ty: Type) -> Error {
        Error::new(SqlState::FEATURE_NOT_SUPPORTED, format!("unit \"{}\" not supported for type {ty}", self.name))
    }
}
