//! Periods that lie end to end, by the clock or by the calendar.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{DAY, Date, UNIX_EPOCH, Zone, timestamp};
use crate::Interval;

const EPOCH_DAY: i64 = UNIX_EPOCH / DAY;
/// The Monday before that.
const EPOCH_WEEK: i64 = EPOCH_DAY - 3;

/// They are counted from the start of 1970, or of its first week if they are whole weeks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Period {
    Micros(i64),
    /// These two begin at a local midnight.
    Days(i64),
    Months(i64),
}

impl Period {
    /// There is none if the length is not above zero, or has months and anything else.
    pub fn new(length: Interval) -> Option<Self> {
        if length.months != 0 {
            let is_whole = length.months > 0 && length.days == 0 && length.micros == 0;
            return is_whole.then_some(Self::Months(length.months.into()));
        }
        let micros = i64::try_from(length.span()).ok().filter(|&micros| micros > 0)?;
        Some(if micros % DAY == 0 { Self::Days(micros / DAY) } else { Self::Micros(micros) })
    }

    /// The period that holds a time. An end that is out of range is infinite, and such a time is a period of its own.
    pub fn around(self, at: i64, zone: &Zone) -> Range<i64> {
        if timestamp(Some(at)).is_err() {
            return at..at.saturating_add(1);
        }
        let day = || (at + zone.offset_at(at)).div_euclid(DAY);
        let guess = match self {
            Self::Micros(length) => (at.saturating_sub(UNIX_EPOCH)).div_euclid(length),
            Self::Days(length) => (day() - first_day(length)).div_euclid(length),
            Self::Months(length) => {
                let Date { year, month, .. } = Date::from_days(day());
                ((year - 1970) * 12 + month - 1).div_euclid(length)
            }
        };
        // Where a change of offset repeats midnight, the local date is no sure guide.
        let number = guess - i64::from(self.start(guess, zone) > at) + i64::from(self.start(guess + 1, zone) <= at);
        self.start(number, zone)..self.start(number + 1, zone)
    }

    fn start(self, number: i64, zone: &Zone) -> i64 {
        let midnight = |day: i64| {
            let local = timestamp(day.checked_mul(DAY)).ok();
            local.map_or(if day < 0 { i64::MIN } else { i64::MAX }, |local| local - zone.offset_of_local(local))
        };
        match self {
            Self::Micros(length) => {
                let start = i128::from(number) * i128::from(length) + i128::from(UNIX_EPOCH);
                start.clamp(i64::MIN.into(), i64::MAX.into()) as i64
            }
            Self::Days(length) => midnight(first_day(length) + number * length),
            Self::Months(length) => midnight(Date::new_year(1970).add_months(number * length).days()),
        }
    }
}

fn first_day(length: i64) -> i64 {
    if length % 7 == 0 { EPOCH_WEEK } else { EPOCH_DAY }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::HOUR;

    /// Havana skips a midnight each spring and repeats one each autumn, and Samoa skipped 30 December 2011.
    #[test]
    fn periods_lie_end_to_end_whatever_the_zone_does() {
        for zone in ["America/Havana", "Pacific/Apia"].map(|name| Zone::named(name).unwrap()) {
            for period in [Period::Micros(7 * HOUR), Period::Days(1), Period::Days(14), Period::Months(3)] {
                let mut current = period.around(4000 * DAY, &zone);
                for at in (4000 * DAY..4800 * DAY).step_by(HOUR as usize / 2) {
                    let around = period.around(at, &zone);
                    assert!(around.contains(&at), "{period:?} at {at}");
                    assert!(around == current || around.start == current.end, "{period:?} at {at}");
                    current = around;
                }
            }
        }
    }

    #[test]
    fn the_longest_periods_end_at_infinity() {
        let (period, zone) = (Period::Months(i32::MAX.into()), Zone::named("Asia/Tokyo").unwrap());
        assert_eq!(period.around(0, &zone).end, i64::MAX);
        assert_eq!(period.around(-20_000 * DAY, &zone).start, i64::MIN);
    }
}
