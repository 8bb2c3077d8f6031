//! `extract` and `date_part`: one field of a date, a time or an interval.

use super::calendar::{iso_week, weekday};
use super::{DAY, Date, HOUR, JULIAN_DAY, MINUTE, SECOND, UNIX_EPOCH, Unit, UnitName, Zone, is_infinite, split};
use crate::{Interval, Numeric, Result, Type};

/// What a field is taken from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Date(i64),
    Time(i64),
    Timestamp(i64),
    TimestampTz(i64, &'a Zone),
    Interval(Interval),
}

impl Source<'_> {
    /// NULL for a field that an infinite time does not have, such as its month.
    pub fn extract(self, name: &UnitName) -> Result<Option<Numeric>> {
        let unit = name.unit(self.ty())?;
        let field = self.field(unit).ok_or_else(|| name.unsupported(self.ty()))?;
        match self.infinity() {
            None => Ok(Some(field)),
            Some(_) if grows_forever(unit) => Err(Numeric::not_finite()),
            Some(_) => Ok(None),
        }
    }

    pub fn date_part(self, name: &UnitName) -> Result<Option<f64>> {
        let unit = name.unit(self.ty())?;
        if grows_forever(unit) && self.infinity().is_some() {
            return Ok(self.infinity());
        }
        Ok(self.extract(name)?.map(|field| self.float_field(unit, field)))
    }

    /// PostgreSQL works some fields out in floats, step by step. Taking the same steps rounds them alike.
    fn float_field(self, unit: Unit, exact: Numeric) -> f64 {
        let from_micros = |micros: i64, per_unit: i64| {
            (micros / SECOND * (SECOND / per_unit)) as f64 + (micros % SECOND) as f64 / per_unit as f64
        };
        let day_seconds = (DAY / SECOND) as f64;
        let julian = |(days, time)| (days + JULIAN_DAY) as f64 + from_micros(time, SECOND) / day_seconds;
        match (self, unit) {
            (_, Unit::Second) => from_micros(exact.mantissa as i64, SECOND),
            (_, Unit::Millisecond) => from_micros(exact.mantissa as i64, 1000),
            (Self::Timestamp(at), Unit::Julian) => julian(split(at)),
            (Self::TimestampTz(at, zone), Unit::Julian) => julian(split(at + zone.offset_at(at))),
            (Self::Interval(Interval { months, days, micros }), Unit::Epoch) => {
                let days = [f64::from(months / 12) * 365.25, f64::from(months % 12) * 30.0, days.into()];
                days.iter().fold(micros as f64 / SECOND as f64, |seconds, days| seconds + days * day_seconds)
            }
            (Self::Timestamp(_) | Self::TimestampTz(..), Unit::Epoch) => exact.mantissa as f64 / SECOND as f64,
            _ => exact.to_f64(),
        }
    }

    fn ty(self) -> Type {
        match self {
            Self::Date(_) => Type::Date,
            Self::Time(_) => Type::Time,
            Self::Timestamp(_) => Type::Timestamp,
            Self::TimestampTz(..) => Type::TimestampTz,
            Self::Interval(_) => Type::Interval,
        }
    }

    fn infinity(self) -> Option<f64> {
        match self {
            Self::Date(at) | Self::Timestamp(at) | Self::TimestampTz(at, _) if is_infinite(at) => {
                Some(f64::INFINITY * at as f64)
            }
            _ => None,
        }
    }

    /// `None` if the type has no such field.
    fn field(self, unit: Unit) -> Option<Numeric> {
        match (self, unit) {
            (Self::Date(_), _) if self.infinity().is_some() => Self::Date(0).field(unit),
            _ if self.infinity().is_some() => Some(Numeric::default()),
            (Self::Date(days), Unit::Epoch) => Some(((days - UNIX_EPOCH / DAY) * (DAY / SECOND)).into()),
            (Self::Date(days), _) => calendar_field(unit, days).map(Numeric::from),
            (Self::Time(time), Unit::Epoch) => Some(seconds(time.into())),
            (Self::Time(time), _) => clock_field(unit, time),
            (Self::Timestamp(at) | Self::TimestampTz(at, _), Unit::Epoch) => {
                Some(seconds(i128::from(at) - i128::from(UNIX_EPOCH)))
            }
            (Self::Timestamp(at), _) => timestamp_field(unit, at),
            (Self::TimestampTz(at, zone), Unit::Timezone) => Some((zone.offset_at(at) / SECOND).into()),
            (Self::TimestampTz(at, zone), Unit::TimezoneHour) => clock_field(Unit::Hour, zone.offset_at(at)),
            (Self::TimestampTz(at, zone), Unit::TimezoneMinute) => clock_field(Unit::Minute, zone.offset_at(at)),
            (Self::TimestampTz(at, zone), _) => timestamp_field(unit, at + zone.offset_at(at)),
            (Self::Interval(interval), _) => interval_field(unit, interval),
        }
    }
}

fn grows_forever(unit: Unit) -> bool {
    use Unit::{Century, Decade, Epoch, IsoYear, Julian, Millennium, Year};
    matches!(unit, Year | Decade | Century | Millennium | Julian | IsoYear | Epoch)
}

fn seconds(micros: i128) -> Numeric {
    Numeric { mantissa: micros, scale: 6 }
}

fn timestamp_field(unit: Unit, local: i64) -> Option<Numeric> {
    let (days, time) = split(local);
    if unit == Unit::Julian {
        let fraction = Numeric::from(time).checked_div(DAY.into());
        return fraction.and_then(|fraction| fraction.checked_add((days + JULIAN_DAY).into())).ok();
    }
    clock_field(unit, time).or_else(|| calendar_field(unit, days).map(Numeric::from))
}

fn clock_field(unit: Unit, micros: i64) -> Option<Numeric> {
    let within_minute = |scale| Numeric { mantissa: (micros % MINUTE).into(), scale };
    Some(match unit {
        Unit::Microsecond => within_minute(0),
        Unit::Millisecond => within_minute(3),
        Unit::Second => within_minute(6),
        Unit::Minute => (micros % HOUR / MINUTE).into(),
        Unit::Hour => (micros / HOUR).into(),
        _ => return None,
    })
}

fn calendar_field(unit: Unit, days: i64) -> Option<i64> {
    let Date { year, month, day } = Date::from_days(days);
    // There is no year, century or millennium 0.
    let ordinal = |year: i64, length: i64| (year - 1).div_euclid(length) + i64::from(year > 0);
    Some(match unit {
        Unit::Day => day,
        Unit::Week => iso_week(days).1,
        Unit::Month => month,
        Unit::Quarter => (month + 2) / 3,
        Unit::Year => ordinal(year, 1),
        Unit::Decade => year.div_euclid(10),
        Unit::Century => ordinal(year, 100),
        Unit::Millennium => ordinal(year, 1000),
        Unit::Julian => days + JULIAN_DAY,
        Unit::DayOfWeek => (weekday(days) + 1) % 7,
        Unit::DayOfYear => days - Date::new_year(year).days() + 1,
        Unit::IsoDayOfWeek => weekday(days) + 1,
        Unit::IsoYear => ordinal(iso_week(days).0, 1),
        _ => return None,
    })
}

fn interval_field(unit: Unit, interval: Interval) -> Option<Numeric> {
    let (years, months) = (i64::from(interval.months / 12), i64::from(interval.months % 12));
    Some(Numeric::from(match unit {
        Unit::Day => interval.days.into(),
        Unit::Month => months,
        Unit::Quarter => months / 3 + 1,
        Unit::Year => years,
        Unit::Decade => years / 10,
        Unit::Century => years / 100,
        Unit::Millennium => years / 1000,
        // A whole year is 365.25 days, which is 5.25 more than its months.
        Unit::Epoch => return Some(seconds(interval.span() + i128::from(years) * i128::from(DAY * 21 / 4))),
        _ => return clock_field(unit, interval.micros),
    }))
}
