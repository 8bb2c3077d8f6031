//! Dates and times that are written relative to the present.

use tidewatch_types::Type;

pub enum Relative<'a> {
    Now,
    /// `today`, `tomorrow` or `yesterday`, perhaps with a time of day.
    Day {
        from_today: i32,
        time: Option<&'a str>,
    },
}

impl<'a> Relative<'a> {
    pub fn can_be(ty: Type) -> bool {
        matches!(ty, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz)
    }

    pub fn read(text: &'a str) -> Option<Self> {
        let text = text.trim_ascii();
        let (word, time) = text.split_once(' ').map_or((text, None), |(word, time)| (word, Some(time)));
        if word.eq_ignore_ascii_case("now") && time.is_none() {
            return Some(Self::Now);
        }
        let day = ["yesterday", "today", "tomorrow"].iter().position(|day| word.eq_ignore_ascii_case(day))?;
        // Reading anything more as a time would lose a zone.
        let is_clock = time.is_none_or(|time| time.bytes().all(|byte| matches!(byte, b'0'..=b':' | b'.' | b' ')));
        is_clock.then_some(Self::Day { from_today: day as i32 - 1, time })
    }
}
