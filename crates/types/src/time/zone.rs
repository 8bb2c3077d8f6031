//! Time zones, by the names that PostgreSQL knows them.

use std::sync::Arc;

use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::calendar::CYCLE_DAYS;
use super::{DAY, HOUR, MINUTE, SECOND, UNIX_EPOCH, is_infinite, timestamp};
use crate::format::{parse_text, split_sign};
use crate::{Error, Interval, Result, SqlState, Type, Value};

/// Abbreviations in common use, by their minutes east of UTC.
const ABBREVIATIONS: &[(i64, &str)] = &[
    (-600, "HST"),
    (-540, "AKST"),
    (-480, "AKDT PST"),
    (-420, "MST PDT"),
    (-360, "CST MDT"),
    (-300, "CDT COT EST PET"),
    (-240, "AST EDT"),
    (-210, "NST"),
    (-180, "ADT BRT UYT"),
    (-150, "NDT"),
    (-120, "BRST"),
    (0, "GMT UCT UT UTC WET Z ZULU"),
    (60, "BST CET MET MEZ WAT"),
    (120, "CEST EET IST MEST MESZ SAST"),
    (180, "EAT EEST IDT"),
    (300, "PKT"),
    (345, "NPT"),
    (420, "ICT"),
    (480, "AWST HKT MYT PHT"),
    (540, "JST KST"),
    (570, "ACST"),
    (600, "AEST"),
    (630, "ACDT"),
    (660, "AEDT"),
    (720, "NZST"),
    (780, "NZDT"),
];

/// Abbreviations whose offset has changed over the years.
const ALIASES: &[(&str, &str)] = &[
    ("ART", "America/Argentina/Buenos_Aires"),
    ("CLT", "America/Santiago"),
    ("MSK", "Europe/Moscow"),
    ("SGT", "Asia/Singapore"),
];

/// A time zone that is cheap to clone. The default is UTC.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Zone(Option<Arc<(String, TimeZone)>>);

impl Zone {
    pub const fn utc() -> Self {
        Self(None)
    }

    /// Takes what `SET TIME ZONE` takes: `Europe/Paris`, a POSIX rule such as `UTC+3` (which is west), hours east such
    /// as `-8`, or `INTERVAL '-08:00'`. Failing those, it takes an abbreviation such as `PST`.
    pub fn named(name: &str) -> Result<Self> {
        let zone = Self::hours_east(name).or_else(|| Self::with_rules(name)).or_else(|| Self::abbreviated(name));
        zone.ok_or_else(|| invalid(format!("invalid value for parameter \"TimeZone\": \"{name}\"")))
    }

    /// Reads a name as `AT TIME ZONE` does: an abbreviation comes first, and a bare number is hours west.
    pub(crate) fn in_value(name: &str) -> Result<Self> {
        let zone = Self::abbreviated(name).or_else(|| Self::with_rules(name));
        zone.ok_or_else(|| invalid(format!("time zone \"{name}\" not recognized")))
    }

    /// What `SHOW TimeZone` prints. [`Zone::named`] reads it back.
    pub fn name(&self) -> &str {
        self.0.as_ref().map_or("UTC", |zone| &zone.0)
    }

    /// The same zone, for `jiff`.
    pub fn rules(&self) -> TimeZone {
        self.0.as_ref().map_or(TimeZone::UTC, |zone| zone.1.clone())
    }

    /// The local timestamp of an instant.
    pub(crate) fn to_local(&self, instant: i64) -> Result<i64> {
        if is_infinite(instant) { Ok(instant) } else { timestamp(instant.checked_add(self.offset_at(instant))) }
    }

    /// The instant of a local timestamp.
    pub(crate) fn to_instant(&self, local: i64) -> Result<i64> {
        if is_infinite(local) { Ok(local) } else { timestamp(local.checked_sub(self.offset_of_local(local))) }
    }

    /// Microseconds east of UTC at an instant.
    #[inline]
    pub(crate) fn offset_at(&self, instant: i64) -> i64 {
        self.0.as_ref().map_or(0, |zone| i64::from(zone.1.to_offset(within_rules(instant)).seconds()) * SECOND)
    }

    /// Microseconds east of UTC for a local time. One that is skipped or repeated gets the later of its two instants.
    #[inline]
    pub(crate) fn offset_of_local(&self, local: i64) -> i64 {
        let Some(zone) = &self.0 else { return 0 };
        let (AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { after: offset, .. }) =
            zone.1.to_ambiguous_timestamp(Offset::UTC.to_datetime(within_rules(local))).offset();
        i64::from(offset.seconds()) * SECOND
    }

    /// The first instant at which the zone's clocks show a local time, or jump past it.
    pub(crate) fn first_reaches(&self, local: i64) -> i64 {
        let Some(zone) = &self.0 else { return local };
        let instant = |offset: Offset| local - i64::from(offset.seconds()) * SECOND;
        match zone.1.to_ambiguous_timestamp(Offset::UTC.to_datetime(within_rules(local))).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => instant(offset),
            AmbiguousOffset::Gap { after, .. } => {
                let early = within_rules(instant(after));
                let jump = zone.1.following(early).next().map_or(early, |transition| transition.timestamp());
                instant(after) + jump.as_microsecond() - early.as_microsecond()
            }
        }
    }

    /// What the zone is called at an instant, such as `CEST`. A fixed offset has the letters that its rule begins with.
    pub(crate) fn abbreviation_at(&self, instant: i64) -> String {
        let name = self.name();
        match self.0.as_ref().filter(|zone| zone.1.iana_name().is_some() || zone.1.to_fixed_offset().is_err()) {
            Some(zone) => zone.1.to_offset_info(within_rules(instant)).abbreviation().into(),
            None if name.starts_with('<') => name[1..].chars().take_while(|&c| c != '>').collect(),
            None => name.chars().take_while(char::is_ascii_alphabetic).collect(),
        }
    }

    fn new(name: impl Into<String>, rules: TimeZone) -> Self {
        Self(Some(Arc::new((name.into(), rules))))
    }

    fn fixed(name: impl Into<String>, east: i64) -> Option<Self> {
        Some(Self::new(name, TimeZone::fixed(Offset::from_seconds((east / SECOND).try_into().ok()?).ok()?)))
    }

    fn abbreviated(name: &str) -> Option<Self> {
        let is_it = |known: &str| known.eq_ignore_ascii_case(name);
        match ABBREVIATIONS.iter().find(|(_, names)| names.split(' ').any(is_it)) {
            Some((minutes, _)) => Self::fixed(name.to_ascii_uppercase(), minutes * MINUTE),
            None => Self::with_rules(ALIASES.iter().find(|(alias, _)| is_it(alias))?.1),
        }
    }

    /// A zone of the IANA database, or a POSIX rule.
    fn with_rules(name: &str) -> Option<Self> {
        if name.eq_ignore_ascii_case("UTC") {
            return Some(Self::utc());
        }
        match TimeZone::get(name) {
            Ok(rules) => Some(Self::new(rules.iana_name()?, rules.clone())),
            Err(_) => Self::posix(&name.to_ascii_uppercase()),
        }
    }

    fn posix(rule: &str) -> Option<Self> {
        let offset = match rule.strip_prefix('<') {
            Some(quoted) => quoted.split_once('>')?.1,
            None => rule.trim_start_matches(|c: char| c.is_ascii_alphabetic()),
        };
        if let Some(west) = parse_clock(offset) {
            return Self::fixed(rule, -west);
        }
        // Daylight saving with no dates follows those of the United States.
        let rules = TimeZone::posix(rule).or_else(|_| TimeZone::posix(&format!("{rule},M3.2.0,M11.1.0")));
        Some(Self::new(rule, rules.ok()?))
    }

    fn hours_east(text: &str) -> Option<Self> {
        let east = match text.split_at_checked("interval".len()) {
            Some((word, quoted)) if word.eq_ignore_ascii_case("interval") => {
                let interval = quoted.trim().strip_prefix('\'')?.strip_suffix('\'')?;
                match parse_text(Type::Interval, interval, &Self::utc()) {
                    Ok(Value::Interval(Interval { months: 0, days: 0, micros })) => micros,
                    _ => return None,
                }
            }
            _ => (text.parse::<f64>().ok().filter(|hours| hours.is_finite())? * HOUR as f64) as i64,
        };
        let seconds = (east / SECOND).abs();
        let clock = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        let clock = clock.trim_end_matches(":00");
        Self::fixed(if east < 0 { format!("<-{clock}>+{clock}") } else { format!("<+{clock}>-{clock}") }, east)
    }
}

fn invalid(message: String) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

/// `[±]h[:m[:s]]`, in microseconds.
fn parse_clock(text: &str) -> Option<i64> {
    let (is_negative, clock) = split_sign(text);
    let mut parts = clock.split(':');
    let mut micros = 0;
    for (unit, part) in [HOUR, MINUTE, SECOND].into_iter().zip(&mut parts) {
        micros += unit * i64::from(part.parse::<u8>().ok().filter(|&count| count < 60)?);
    }
    parts.next().is_none().then_some(if is_negative { -micros } else { micros })
}

/// A moment that has the same offset, within the years that `jiff` handles. Far ahead, rules repeat with the calendar.
fn within_rules(micros: i64) -> jiff::Timestamp {
    const CYCLE: i64 = CYCLE_DAYS * DAY;
    let micros = if micros > 2 * CYCLE { CYCLE + micros % CYCLE } else { micros.max(-20 * CYCLE) };
    jiff::Timestamp::from_second((micros - UNIX_EPOCH).div_euclid(SECOND)).expect("it is from 6000 BC to AD 2800")
}
