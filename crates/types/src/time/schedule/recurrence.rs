//! The local times of an `RRULE`, in seconds from 2000-01-01.
//!
//! Time is cut into *periods* of the rule's frequency. A period's number and its times are both computed, so a search
//! begins where it is asked to, however long ago the rule began.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use crate::time::calendar::{CYCLE_DAYS, Date, weekday};

pub(super) const DAY: i64 = 86_400;
/// The hour, the minute and the second: how long each is, and how many make up the next larger unit.
const CLOCK: [(i64, i64); 3] = [(3600, 24), (60, 60), (1, 60)];
/// The start of the year 10000, which iCalendar cannot write.
const END: i64 = 20 * CYCLE_DAYS * DAY;
/// A search ends after this many days, or shorter periods, with nothing in them. By then the calendar has repeated.
const LONGEST_SEARCH: i64 = CYCLE_DAYS;
/// How many periods of less than a day may be looked at to find where a count runs out. The calendar bounds longer ones.
const LONGEST_COUNT: i64 = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Frequency {
    Secondly,
    Minutely,
    Hourly,
    #[default]
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

/// An empty list allows everything, and a negative position counts from the end.
#[derive(Debug, Default)]
pub(super) struct Recurrence {
    pub start: i64,
    pub frequency: Frequency,
    pub interval: i64,
    pub count: Option<usize>,
    /// 0 for Monday.
    pub week_start: i64,
    pub months: Vec<i64>,
    pub weeks: Vec<i64>,
    pub year_days: Vec<i64>,
    pub month_days: Vec<i64>,
    /// Each may have a position among its like, in the month or the year.
    pub weekdays: Vec<(Option<i64>, i64)>,
    /// Hours, minutes and seconds, each in order.
    pub clock: [Vec<i64>; 3],
    /// Which of a period's times to keep.
    pub positions: Vec<i64>,
    /// The time at which `count` runs out.
    pub last: OnceCell<i64>,
    /// How many periods of less than a day have been looked at.
    pub looked_at: Cell<i64>,
}

impl Frequency {
    /// The length of a period, or of a day if that is less.
    fn step(self) -> i64 {
        match self {
            Self::Secondly => 1,
            Self::Minutely => 60,
            Self::Hourly => 3600,
            _ => DAY,
        }
    }
}

impl Recurrence {
    /// Takes from the start whatever the rule leaves unsaid, such as the day of a monthly rule.
    pub fn completed(mut self) -> Self {
        let day = self.start.div_euclid(DAY);
        let date = Date::from_days(day);
        if self.year_days.is_empty() && self.month_days.is_empty() && self.weekdays.is_empty() {
            if self.frequency == Frequency::Weekly || !self.weeks.is_empty() {
                self.weekdays.push((None, weekday(day)));
            } else if self.frequency >= Frequency::Monthly {
                self.month_days.push(date.day);
                if self.frequency == Frequency::Yearly && self.months.is_empty() {
                    self.months.push(date.month);
                }
            }
        }
        for (values, (unit, count)) in self.clock.iter_mut().zip(CLOCK) {
            if values.is_empty() && unit < self.frequency.step() {
                values.push(self.start.div_euclid(unit).rem_euclid(count));
            }
        }
        self
    }

    /// Its times from `from` on, in order.
    pub fn times_from(&self, from: i64) -> impl Iterator<Item = i64> {
        let last = self.last();
        self.uncounted(from.clamp(self.start, END)).take_while(move |&time| time <= last)
    }

    /// Whether a new rule's times lie too far apart, for its frequency, to be counted.
    pub fn is_too_sparse(&self) -> bool {
        if self.frequency < Frequency::Daily {
            self.last();
        }
        self.looked_at.get() > LONGEST_COUNT
    }

    fn last(&self) -> i64 {
        let nth = |n| self.uncounted(self.start).take_while(|_| self.looked_at.get() <= LONGEST_COUNT).nth(n);
        *self.last.get_or_init(|| self.count.and_then(|count| nth(count - 1)).unwrap_or(END - 1))
    }

    fn uncounted(&self, from: i64) -> impl Iterator<Item = i64> {
        let periods = std::iter::successors(self.search(from), |(_, end)| self.search(*end));
        periods.flat_map(move |(starts, _)| self.times_in(starts, from))
    }

    /// The first period with any times that ends after `from`: the starts of the steps that it allows, and its end.
    fn search(&self, mut from: i64) -> Option<(Vec<i64>, i64)> {
        let (first, step) = (self.period_of(self.start), self.frequency.step());
        let mut searched = 0;
        while searched < LONGEST_SEARCH {
            let period = self.period_of(from);
            let Range { start, end } = self.span(period + (first - period).rem_euclid(self.interval));
            if start >= END {
                break;
            }
            searched += (end - start) / step;
            self.looked_at.set(self.looked_at.get() + i64::from(step < DAY));
            from = end;
            if let Some(later) = self.barred_until(start) {
                from = later;
                continue;
            }
            let starts = (start..end).step_by(step as usize).filter(|time| self.allows_day(time.div_euclid(DAY)));
            let starts = Vec::from_iter(starts);
            let count = starts.len() as i64 * self.times_in_step();
            if count > 0 && (self.positions.is_empty() || self.positions.iter().any(|at| at.abs() <= count)) {
                return Some((starts, end));
            }
        }
        None
    }

    fn period_of(&self, time: i64) -> i64 {
        let day = time.div_euclid(DAY);
        match self.frequency {
            Frequency::Yearly => Date::from_days(day).year,
            Frequency::Monthly => Date::from_days(day).year * 12 + Date::from_days(day).month - 1,
            Frequency::Weekly => (day + weekday(0) - self.week_start).div_euclid(7),
            shorter => time.div_euclid(shorter.step()),
        }
    }

    fn span(&self, period: i64) -> Range<i64> {
        let start = |period: i64| match self.frequency {
            Frequency::Yearly => Date::new_year(period).days() * DAY,
            Frequency::Monthly => Date::new_year(0).add_months(period).days() * DAY,
            Frequency::Weekly => (period * 7 - weekday(0) + self.week_start) * DAY,
            shorter => period * shorter.step(),
        };
        start(period)..start(period + 1)
    }

    /// If a period that is shorter than a day is not allowed, the next time at which one might be.
    fn barred_until(&self, start: i64) -> Option<i64> {
        let (step, day) = (self.frequency.step(), start.div_euclid(DAY));
        if step < DAY && !self.allows_day(day) {
            return Some((day + 1) * DAY);
        }
        let mut limits = self.clock.iter().zip(CLOCK).filter(|(values, (unit, _))| *unit >= step && !values.is_empty());
        limits.find_map(|(values, (unit, count))| {
            let (units, value) = (start.div_euclid(unit), start.div_euclid(unit).rem_euclid(count));
            let allowed = values.iter().copied().find(|&allowed| allowed >= value).unwrap_or(count);
            (allowed > value).then_some((units + allowed - value) * unit)
        })
    }

    fn allows_day(&self, day: i64) -> bool {
        let date = Date::from_days(day);
        let in_month = || (date.day, date.days_in_month());
        let in_year = || {
            let [first, next] = [date.year, date.year + 1].map(|year| Date::new_year(year).days());
            (day - first + 1, next - first)
        };
        let is_weekday = |&(position, wanted): &(Option<i64>, i64)| {
            wanted == weekday(day)
                && position.is_none_or(|position| {
                    let is_by_month = self.frequency == Frequency::Monthly || !self.months.is_empty();
                    let (at, days) = if is_by_month { in_month() } else { in_year() };
                    position == (at + 6) / 7 || position == -((days - at) / 7 + 1)
                })
        };
        allows(&self.months, || (date.month, 12))
            && allows(&self.month_days, in_month)
            && allows(&self.year_days, in_year)
            && allows(&self.weeks, || self.week_of(day))
            && (self.weekdays.is_empty() || self.weekdays.iter().any(is_weekday))
    }

    /// The number of a day's week, and how many weeks its year has. A week belongs to the year of its fourth day.
    fn week_of(&self, day: i64) -> (i64, i64) {
        let fourth = day - (weekday(day) - self.week_start).rem_euclid(7) + 3;
        let year = Date::from_days(fourth).year;
        let week = (fourth - Date::new_year(year).days()) / 7 + 1;
        (week, week + (Date::new_year(year + 1).days() - 1 - fourth) / 7)
    }

    /// The parts of the clock that are finer than a step, finest first, each with its length.
    fn fine_parts(&self) -> impl Iterator<Item = (&[i64], i64)> {
        let parts = self.clock.iter().zip(CLOCK).rev().map(|(values, (unit, _))| (&values[..], unit));
        parts.filter(|&(_, unit)| unit < self.frequency.step())
    }

    fn times_in_step(&self) -> i64 {
        self.fine_parts().map(|(values, _)| values.len() as i64).product()
    }

    /// A period may have millions of times, so they are numbered and not listed.
    fn time_at(&self, starts: &[i64], mut index: i64) -> i64 {
        let mut time = 0;
        for (values, unit) in self.fine_parts() {
            time += values[index as usize % values.len()] * unit;
            index /= values.len() as i64;
        }
        starts[index as usize] + time
    }

    fn times_in(&self, starts: Vec<i64>, from: i64) -> impl Iterator<Item = i64> {
        let count = starts.len() as i64 * self.times_in_step();
        let (mut first, mut end) = (0, count);
        while first < end {
            let middle = first.midpoint(end);
            if self.time_at(&starts, middle) < from { first = middle + 1 } else { end = middle }
        }
        let picked = self.positions.iter().map(|&at| if at > 0 { at - 1 } else { count + at });
        let mut picked = Vec::from_iter(picked.filter(|index| (first..count).contains(index)));
        picked.sort_unstable();
        picked.dedup();
        let all = if self.positions.is_empty() { first..count } else { 0..0 };
        all.chain(picked).map(move |index| self.time_at(&starts, index))
    }
}

/// `place` gives a position, and the last that there could be.
fn allows(positions: &[i64], place: impl FnOnce() -> (i64, i64)) -> bool {
    positions.is_empty() || {
        let (at, last) = place();
        positions.contains(&at) || positions.contains(&(at - last - 1))
    }
}
