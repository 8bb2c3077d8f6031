//! A span of time, in PostgreSQL's three units.

use crate::time::{DAY, SECOND};
use crate::{Error, Result, SqlState};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    pub fn from_micros(micros: i64) -> Self {
        Self { months: 0, days: 0, micros }
    }

    /// The length by which intervals compare: a month is 30 days, and a day 24 hours.
    pub fn span(self) -> i128 {
        (i128::from(self.months) * 30 + i128::from(self.days)) * i128::from(DAY) + i128::from(self.micros)
    }

    pub fn checked_add(self, other: Self) -> Result<Self> {
        Self::checked(
            self.months.checked_add(other.months),
            self.days.checked_add(other.days),
            self.micros.checked_add(other.micros),
        )
    }

    pub fn checked_sub(self, other: Self) -> Result<Self> {
        Self::checked(
            self.months.checked_sub(other.months),
            self.days.checked_sub(other.days),
            self.micros.checked_sub(other.micros),
        )
    }

    pub fn checked_neg(self) -> Result<Self> {
        Self::default().checked_sub(self)
    }

    pub fn multiply(self, factor: f64) -> Result<Self> {
        self.scale(|part| part * factor)
    }

    pub fn divide(self, divisor: f64) -> Result<Self> {
        if divisor == 0.0 { Err(Error::division_by_zero()) } else { self.scale(|part| part / divisor) }
    }

    /// Scales each unit. A fraction of a month spills into days, and one of a day into time; nothing carries upward.
    fn scale(self, scale: impl Fn(f64) -> f64) -> Result<Self> {
        const DAY_SECONDS: f64 = (DAY / SECOND) as f64;
        let six_places = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let (months, days) = (scale(self.months.into()), scale(self.days.into()));
        let spilt_days = six_places(months.fract() * 30.0);
        let spilt_seconds = six_places((days.fract() + spilt_days - spilt_days.trunc()) * DAY_SECONDS);
        let days = days.trunc() + spilt_days.trunc() + (spilt_seconds / DAY_SECONDS).trunc();
        let micros = (scale(self.micros as f64) + spilt_seconds % DAY_SECONDS * 1e6).round_ties_even();
        let whole = |value: f64| value.is_finite().then_some(value as i128);
        Self::checked(
            whole(months).and_then(|months| months.try_into().ok()),
            whole(days).and_then(|days| days.try_into().ok()),
            whole(micros).and_then(|micros| micros.try_into().ok()),
        )
    }

    /// Of computed parts, each of which is `None` if it overflowed.
    pub fn checked(months: Option<i32>, days: Option<i32>, micros: Option<i64>) -> Result<Self> {
        match (months, days, micros) {
            (Some(months), Some(days), Some(micros)) => Ok(Self { months, days, micros }),
            _ => Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "interval out of range")),
        }
    }
}
