//! Reads a schedule's text: the properties `DTSTART`, `RRULE`, `RDATE` and `EXDATE`, parted by white space.

use std::ops::RangeInclusive;

use super::Schedule;
use super::recurrence::{DAY, Frequency, Recurrence};
use crate::time::{Date, SECOND, Zone};
use crate::{Error, Result, SqlState};

const MOST_BYTES: usize = 16_384;
/// The end of a counted rule is found by counting.
const MOST_COUNT: i64 = 100_000;
const EXAMPLE: &str = "DTSTART;TZID=America/New_York:20260105T080000 RRULE:FREQ=WEEKLY;BYDAY=MO,FR";
const WEEKDAYS: [&str; 7] = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];

/// The error is the cause, in words.
type Parsed<T> = Result<T, String>;

/// A time, or a whole day.
struct Moment {
    /// In seconds.
    local: i64,
    zone: Zone,
    is_day: bool,
}

/// `NAME;PARAMETER=…:VALUE`.
struct Property<'a> {
    name: &'a str,
    parameters: &'a str,
    value: &'a str,
}

pub(super) fn schedule(text: &str, zone: &Zone) -> Result<Schedule> {
    if text.len() > MOST_BYTES {
        let message = format!("a schedule can have at most {MOST_BYTES} bytes");
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    read(&text.to_ascii_uppercase(), zone).map_err(|cause| {
        Error::new(SqlState::INVALID_DATETIME_FORMAT, format!("invalid schedule \"{text}\": {cause}"))
            .with_hint(format!("A schedule is an iCalendar start and recurrence, such as '{EXAMPLE}'."))
    })
}

fn read(text: &str, zone: &Zone) -> Parsed<Schedule> {
    let properties = text.split_whitespace().map(Property::read).collect::<Parsed<Vec<_>>>()?;
    let named = |name| properties.iter().filter(move |property| property.name == name);
    let only = |name| match named(name).nth(1) {
        Some(_) => Err(format!("{name} is given twice")),
        None => Ok(named(name).next()),
    };
    let start = only("DTSTART")?.ok_or("it has no DTSTART")?;
    let start = start.moment(start.value, zone)?;
    let listed = |name| {
        let moments = named(name).flat_map(|it| it.value.split(',').map(|value| it.moment(value, &start.zone)));
        moments.collect::<Parsed<Vec<_>>>()
    };
    // A day that is added has the start's time.
    let add = |it: &Moment| it.instant(if it.is_day { start.local.rem_euclid(DAY) } else { 0 });
    let mut schedule = Schedule {
        zone: start.zone.clone(),
        recurrence: None,
        until: i64::MAX,
        added: listed("RDATE")?.iter().map(add).collect(),
        excluded: listed("EXDATE")?.iter().map(Moment::instants).collect(),
    };
    match only("RRULE")? {
        Some(rule) if !rule.parameters.is_empty() => return Err("RRULE takes no parameters".into()),
        Some(rule) => {
            let (recurrence, until) = recurrence(rule.value, &start)?;
            schedule.recurrence = Some(recurrence);
            schedule.until = until.map_or(i64::MAX, |until| *until.instants().end());
        }
        None => schedule.added.push(start.instant(0)),
    }
    schedule.added.sort_unstable();
    Ok(schedule)
}

impl<'a> Property<'a> {
    fn read(text: &'a str) -> Parsed<Self> {
        let (head, value) = text.rsplit_once(':').unwrap_or_default();
        let (name, parameters) = head.split_once(';').unwrap_or((head, ""));
        match name {
            "DTSTART" | "RRULE" | "RDATE" | "EXDATE" => Ok(Self { name, parameters, value }),
            _ => Err(format!("expected DTSTART:, RRULE:, RDATE: or EXDATE: at \"{text}\"")),
        }
    }

    /// One of its values. `zone` serves if it names none.
    fn moment(&self, value: &str, zone: &Zone) -> Parsed<Moment> {
        let mut moment = Moment::read(value, zone)?;
        for parameter in self.parameters.split_terminator(';') {
            match parameter.split_once('=') {
                Some(("TZID", _)) if value.ends_with('Z') => return Err(format!("{value} has both Z and a TZID")),
                Some(("TZID", name)) => {
                    let unknown = |_| format!("time zone \"{name}\" not recognized");
                    moment.zone = Zone::in_value(name.trim_matches('"')).map_err(unknown)?;
                }
                Some(("VALUE", kind)) if kind == if moment.is_day { "DATE" } else { "DATE-TIME" } => {}
                _ => return Err(format!("{parameter} does not apply to {}:{value}", self.name)),
            }
        }
        Ok(moment)
    }
}

impl Moment {
    fn read(text: &str, zone: &Zone) -> Parsed<Self> {
        let digits = |text: &str, count| {
            let is_number = text.len() == count && text.bytes().all(|byte| byte.is_ascii_digit());
            text.parse::<i64>().ok().filter(|_| is_number).map(|it| [it / 10_000, it / 100 % 100, it % 100])
        };
        let (date, time) = text.split_once('T').unwrap_or((text, "000000"));
        let (time, zone) = time.strip_suffix('Z').map_or_else(|| (time, zone.clone()), |time| (time, Zone::utc()));
        match (digits(date, 8).map(|[year, month, day]| Date { year, month, day }), digits(time, 6)) {
            (Some(date), Some([hour @ ..24, minute @ ..60, second @ ..60])) if date.is_valid() => {
                let local = date.days() * DAY + hour * 3600 + minute * 60 + second;
                Ok(Self { local, zone, is_day: !text.contains('T') })
            }
            _ => Err(format!("\"{text}\" is not a valid time of the form YYYYMMDDTHHMMSS")),
        }
    }

    /// The instant of the local time that is some seconds later.
    fn instant(&self, seconds: i64) -> i64 {
        self.zone.first_reaches((self.local + seconds) * SECOND)
    }

    fn instants(&self) -> RangeInclusive<i64> {
        self.instant(0)..=if self.is_day { self.instant(DAY) - 1 } else { self.instant(0) }
    }
}

/// An `RRULE`, and its `UNTIL`.
fn recurrence(text: &str, start: &Moment) -> Parsed<(Recurrence, Option<Moment>)> {
    let mut rule = Recurrence { start: start.local, interval: 1, ..Recurrence::default() };
    let (mut until, mut seen) = (None, Vec::new());
    for part in text.split_terminator(';') {
        let (name, value) = part.split_once('=').unwrap_or((part, ""));
        if seen.contains(&name) {
            return Err(format!("{name} is given twice"));
        }
        seen.push(name);
        match name {
            "FREQ" => rule.frequency = frequency(value)?,
            "UNTIL" => until = Some(Moment::read(value, &start.zone)?),
            "COUNT" => rule.count = Some(number(name, value, &(1..=MOST_COUNT))? as usize),
            "INTERVAL" => rule.interval = number(name, value, &(1..=i32::MAX.into()))?,
            "WKST" => rule.week_start = weekday(value)?,
            "BYMONTH" => rule.months = numbers(name, value, 1..=12)?,
            "BYWEEKNO" => rule.weeks = numbers(name, value, -53..=53)?,
            "BYYEARDAY" => rule.year_days = numbers(name, value, -366..=366)?,
            "BYMONTHDAY" => rule.month_days = numbers(name, value, -31..=31)?,
            "BYDAY" => rule.weekdays = value.split(',').map(placed_weekday).collect::<Parsed<_>>()?,
            "BYHOUR" => rule.clock[0] = numbers(name, value, 0..=23)?,
            "BYMINUTE" => rule.clock[1] = numbers(name, value, 0..=59)?,
            "BYSECOND" => rule.clock[2] = numbers(name, value, 0..=59)?,
            "BYSETPOS" => rule.positions = numbers(name, value, -366..=366)?,
            _ => return Err(format!("\"{name}\" is not a part of an RRULE")),
        }
    }
    rule.weekdays.sort_unstable();
    rule.weekdays.dedup();
    let rule = conflict(&rule, &seen).map_or_else(|| Ok(rule.completed()), Err)?;
    if rule.is_too_sparse() {
        return Err("its times are too far apart for this FREQ and COUNT. Give a longer FREQ, or UNTIL".into());
    }
    Ok((rule, until))
}

/// What the standard forbids of a rule that has these parts.
fn conflict(rule: &Recurrence, parts: &[&str]) -> Option<&'static str> {
    use Frequency::{Daily, Monthly, Weekly, Yearly};
    let (has, frequency) = (|part| parts.contains(&part), rule.frequency);
    let is_placed = rule.weekdays.iter().any(|(position, _)| position.is_some());
    let filters = parts.iter().filter(|part| part.starts_with("BY")).count();
    let conflicts = [
        (!has("FREQ"), "the RRULE has no FREQ"),
        (has("COUNT") && has("UNTIL"), "COUNT and UNTIL cannot both be given"),
        (has("BYWEEKNO") && frequency != Yearly, "BYWEEKNO needs FREQ=YEARLY"),
        (has("BYMONTHDAY") && frequency == Weekly, "BYMONTHDAY cannot be used with FREQ=WEEKLY"),
        (
            has("BYYEARDAY") && (Daily..=Monthly).contains(&frequency),
            "BYYEARDAY cannot be used with FREQ=DAILY, WEEKLY or MONTHLY",
        ),
        (
            is_placed && (frequency < Monthly || has("BYWEEKNO")),
            "a numbered BYDAY needs FREQ=MONTHLY or YEARLY, and no BYWEEKNO",
        ),
        (has("BYSETPOS") && filters == 1, "BYSETPOS needs another BY part"),
    ];
    conflicts.into_iter().find_map(|(is_so, conflict)| is_so.then_some(conflict))
}

fn frequency(text: &str) -> Parsed<Frequency> {
    Ok(match text {
        "SECONDLY" => Frequency::Secondly,
        "MINUTELY" => Frequency::Minutely,
        "HOURLY" => Frequency::Hourly,
        "DAILY" => Frequency::Daily,
        "WEEKLY" => Frequency::Weekly,
        "MONTHLY" => Frequency::Monthly,
        "YEARLY" => Frequency::Yearly,
        _ => return Err(format!("\"{text}\" is not a frequency")),
    })
}

fn weekday(text: &str) -> Parsed<i64> {
    let found = WEEKDAYS.into_iter().zip(0..).find(|&(name, _)| name == text);
    found.map(|(_, day)| day).ok_or_else(|| format!("\"{text}\" is not one of {}", WEEKDAYS.join(", ")))
}

/// `FR`, or `-1FR`.
fn placed_weekday(text: &str) -> Parsed<(Option<i64>, i64)> {
    let (position, day) = text.split_at(text.find(char::is_alphabetic).unwrap_or(0));
    let position = (!position.is_empty()).then(|| number("BYDAY", position, &(-53..=53)));
    Ok((position.transpose()?, weekday(day)?))
}

/// A range that has negative numbers is one of positions, and so lacks zero.
fn number(name: &str, text: &str, range: &RangeInclusive<i64>) -> Parsed<i64> {
    let (least, most) = (*range.start(), *range.end());
    text.parse().ok().filter(|number| range.contains(number) && (*number != 0 || least == 0)).ok_or_else(|| {
        let but = if least < 0 { " other than 0" } else { "" };
        format!("{name} takes a number from {least} to {most}{but}, not \"{text}\"")
    })
}

/// In order, and each once.
fn numbers(name: &str, text: &str, range: RangeInclusive<i64>) -> Parsed<Vec<i64>> {
    let mut numbers = text.split(',').map(|text| number(name, text, &range)).collect::<Parsed<Vec<_>>>()?;
    numbers.sort_unstable();
    numbers.dedup();
    Ok(numbers)
}
