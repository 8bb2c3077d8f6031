//! Pictures of dates and times.

mod format;
mod parts;
mod read;
mod write;

use super::{Case, Piece, pieces};
use crate::Result;
use crate::function::arguments::FromText;
pub use format::TimeFormat;
pub(crate) use write::Moment;

pub(crate) struct TimePicture {
    pieces: Vec<Piece<Keyword>>,
    /// Whether its text is. `""` has no pieces either.
    is_empty: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Keyword {
    name: &'static str,
    field: Field,
    case: Case,
    /// `FM`: no padding.
    is_unpadded: bool,
    /// `TM`: a name in the locale's language, which is never padded.
    is_translated: bool,
    /// `TH`.
    ordinal: Option<Case>,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Meridiem([&'static str; 2]),
    Era([&'static str; 2]),
    Century,
    /// The year's last digits, or all of them for 4.
    Year(u32),
    YearWithComma,
    Quarter,
    Month,
    MonthName,
    ShortMonthName,
    RomanMonth,
    WeekOfYear,
    WeekOfMonth,
    DayOfYear,
    Day,
    Weekday,
    WeekdayName,
    ShortWeekdayName,
    Julian,
    IsoYear(u32),
    IsoWeek,
    IsoDayOfYear,
    IsoWeekday,
    Hour12,
    Hour24,
    Minute,
    Second,
    SecondOfDay,
    Millisecond,
    /// So many digits of a second.
    Fraction(u32),
    ZoneName,
    Offset,
    OffsetHours,
    OffsetMinutes,
    /// `FX`: from here on, white space is read like any other character.
    Exact,
}

/// A name comes before any that it begins with.
const KEYWORDS: &[(&str, Field)] = {
    use Field::*;
    &[
        ("A.D.", Era(["A.D.", "B.C."])),
        ("A.M.", Meridiem(["A.M.", "P.M."])),
        ("AD", Era(["AD", "BC"])),
        ("AM", Meridiem(["AM", "PM"])),
        ("B.C.", Era(["A.D.", "B.C."])),
        ("BC", Era(["AD", "BC"])),
        ("CC", Century),
        ("DAY", WeekdayName),
        ("DDD", DayOfYear),
        ("DD", Day),
        ("DY", ShortWeekdayName),
        ("D", Weekday),
        ("FF1", Fraction(1)),
        ("FF2", Fraction(2)),
        ("FF3", Fraction(3)),
        ("FF4", Fraction(4)),
        ("FF5", Fraction(5)),
        ("FF6", Fraction(6)),
        ("FX", Exact),
        ("HH24", Hour24),
        ("HH12", Hour12),
        ("HH", Hour12),
        ("IDDD", IsoDayOfYear),
        ("ID", IsoWeekday),
        ("IW", IsoWeek),
        ("IYYY", IsoYear(4)),
        ("IYY", IsoYear(3)),
        ("IY", IsoYear(2)),
        ("I", IsoYear(1)),
        ("J", Julian),
        ("MI", Minute),
        ("MM", Month),
        ("MONTH", MonthName),
        ("MON", ShortMonthName),
        ("MS", Millisecond),
        ("OF", Offset),
        ("P.M.", Meridiem(["A.M.", "P.M."])),
        ("PM", Meridiem(["AM", "PM"])),
        ("Q", Quarter),
        ("RM", RomanMonth),
        ("SSSSS", SecondOfDay),
        ("SSSS", SecondOfDay),
        ("SS", Second),
        ("TZH", OffsetHours),
        ("TZM", OffsetMinutes),
        ("TZ", ZoneName),
        ("US", Fraction(6)),
        ("WW", WeekOfYear),
        ("W", WeekOfMonth),
        ("Y,YYY", YearWithComma),
        ("YYYY", Year(4)),
        ("YYY", Year(3)),
        ("YY", Year(2)),
        ("Y", Year(1)),
    ]
};

impl FromText for TimePicture {
    fn from_text(text: &str) -> Result<Self> {
        Ok(Self { pieces: pieces(text, Keyword::take)?, is_empty: text.is_empty() })
    }
}

impl Keyword {
    /// A prefix that has no keyword after it is dropped.
    fn take(text: &mut &str) -> Option<Self> {
        let is_unpadded = Case::take(text, "FM").is_some();
        let is_translated = !is_unpadded && Case::take(text, "TM").is_some();
        let (name, field, case) =
            KEYWORDS.iter().find_map(|&(name, field)| Some((name, field, Case::take(text, name)?)))?;
        let ordinal = Case::take(text, "TH");
        // PostgreSQL knows this suffix, and does nothing with it.
        *text = text.strip_prefix("SP").filter(|_| ordinal.is_none()).unwrap_or(text);
        Some(Self { name, field, case, is_unpadded, is_translated, ordinal })
    }
}
