//! The Gregorian calendar, extended to all years.

/// The calendar repeats every 400 years.
pub(super) const CYCLE_DAYS: i64 = 146_097;
/// From 2000-01-01 to 2000-03-01. Years that start in March end with the leap day, which keeps the formulas simple.
const MARCH: i64 = 60;

pub(crate) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(crate) const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// Year 0 is 1 BC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Date {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Date {
    pub fn new_year(year: i64) -> Self {
        Self { year, month: 1, day: 1 }
    }

    #[inline]
    pub fn from_days(days: i64) -> Self {
        let (cycle, day) = ((days - MARCH).div_euclid(CYCLE_DAYS), (days - MARCH).rem_euclid(CYCLE_DAYS));
        let year = (day - day / 1460 + day / 36_524 - day / (CYCLE_DAYS - 1)) / 365;
        let day = day - (year * 365 + year / 4 - year / 100);
        let month = (day * 5 + 2) / 153;
        Self {
            year: 2000 + cycle * 400 + year + i64::from(month >= 10),
            month: (month + 2) % 12 + 1,
            day: day - (month * 153 + 2) / 5 + 1,
        }
    }

    /// Days from 2000-01-01.
    #[inline]
    pub fn days(self) -> i64 {
        let years = self.year - 2000 - i64::from(self.month <= 2);
        let (cycle, year) = (years.div_euclid(400), years.rem_euclid(400));
        let day = ((self.month + 9) % 12 * 153 + 2) / 5 + self.day - 1;
        MARCH + cycle * CYCLE_DAYS + year * 365 + year / 4 - year / 100 + day
    }

    #[inline]
    pub fn is_valid(self) -> bool {
        (1..=12).contains(&self.month) && (1..=self.days_in_month()).contains(&self.day)
    }

    /// A day that the new month lacks becomes its last.
    pub fn add_months(self, months: i64) -> Self {
        let months = self.year * 12 + self.month - 1 + months;
        let moved = Self { year: months.div_euclid(12), month: months.rem_euclid(12) + 1, ..self };
        Self { day: self.day.min(moved.days_in_month()), ..moved }
    }

    pub fn days_in_month(self) -> i64 {
        match self.month {
            2 if self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0) => 29,
            2 => 28,
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }
}

/// 0 for Monday, to 6 for Sunday.
pub(crate) fn weekday(days: i64) -> i64 {
    (days + 5).rem_euclid(7)
}

/// The ISO 8601 year and week: a week belongs to the year of its Thursday.
pub(crate) fn iso_week(days: i64) -> (i64, i64) {
    let thursday = days - weekday(days) + 3;
    let year = Date::from_days(thursday).year;
    (year, (thursday - Date::new_year(year).days()) / 7 + 1)
}

/// The Monday of an ISO 8601 year's first week, which is the one that holds 4 January.
pub(crate) fn iso_year_start(year: i64) -> i64 {
    let fourth = Date::new_year(year).days() + 3;
    fourth - weekday(fourth)
}
