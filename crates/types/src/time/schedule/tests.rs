use super::*;
use crate::format::{parse_text, write_text};
use crate::time::{DAY, HOUR};
use crate::{Type, Value};

fn new_york() -> Zone {
    Zone::named("America/New_York").unwrap()
}

fn at(text: &str) -> i64 {
    parse_text(Type::TimestampTz, text, &new_york()).unwrap().as_int().unwrap()
}

fn parse(text: &str) -> Schedule {
    Schedule::parse(text, &new_york()).unwrap()
}

/// The first occurrences, as New York writes them.
fn first(text: &str, count: usize) -> Vec<String> {
    let schedule = parse(text);
    let show = |instant| {
        let mut text = Vec::new();
        write_text(Type::TimestampTz, &Value::Int(instant), &new_york(), &mut text);
        String::from_utf8(text).unwrap()
    };
    std::iter::successors(schedule.next(at("1900-01-01")), |&last| schedule.next(last)).take(count).map(show).collect()
}

/// Each rule starts at 09:00 on its first date. One that goes on ends with `…`.
#[test]
fn rules_fall_on_the_days_that_the_standard_says() {
    for (rule, days) in [
        ("DAILY;INTERVAL=10;COUNT=5", "1997-09-02 1997-09-12 1997-09-22 1997-10-02 1997-10-12"),
        ("WEEKLY;UNTIL=19970912T000000Z;WKST=SU;BYDAY=TU,TH", "1997-09-02 1997-09-04 1997-09-09 1997-09-11"),
        ("WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=MO", "1997-08-05 1997-08-10 1997-08-19 1997-08-24"),
        ("WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=SU", "1997-08-05 1997-08-17 1997-08-19 1997-08-31"),
        ("MONTHLY;INTERVAL=2;BYDAY=1SU,-1SU", "1997-09-07 1997-09-28 1997-11-02 1997-11-30 1998-01-04 …"),
        ("MONTHLY;BYMONTHDAY=-3", "1997-09-28 1997-10-29 1997-11-28 1997-12-29 1998-01-29 1998-02-26 …"),
        ("MONTHLY;BYDAY=FR;BYMONTHDAY=13", "1998-02-13 1998-03-13 1998-11-13 1999-08-13 2000-10-13 …"),
        ("MONTHLY;COUNT=3;BYDAY=TU,WE,TH;BYSETPOS=3", "1997-09-04 1997-10-07 1997-11-06"),
        ("MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-2", "1997-09-29 1997-10-30 1997-11-27 1997-12-30 …"),
        ("MONTHLY;BYMONTHDAY=15,30;COUNT=5", "2007-01-15 2007-01-30 2007-02-15 2007-03-15 2007-03-30"),
        ("MONTHLY", "2026-01-31 2026-03-31 2026-05-31 …"),
        ("YEARLY", "2096-02-29 2104-02-29 …"),
        ("YEARLY;INTERVAL=3;COUNT=5;BYYEARDAY=1,100,200", "1997-01-01 1997-04-10 1997-07-19 2000-01-01 2000-04-09"),
        ("YEARLY;BYDAY=20MO", "1997-05-19 1998-05-18 1999-05-17 …"),
        ("YEARLY;BYWEEKNO=20;BYDAY=MO", "1997-05-12 1998-05-11 1999-05-17 …"),
        ("YEARLY;INTERVAL=4;BYMONTH=11;BYDAY=TU;BYMONTHDAY=2,3,4,5,6,7,8", "1996-11-05 2000-11-07 2004-11-02 …"),
    ] {
        let text = format!("DTSTART:{}T090000\r\nRRULE:FREQ={rule}", days[..10].replace('-', ""));
        let found = first(&text, days.split(' ').count() + usize::from(!days.ends_with('…')));
        let expected = Vec::from_iter(days.split(' ').filter(|&day| day != "…").map(|day| format!("{day} 09:00:00")));
        let found = Vec::from_iter(found.iter().map(|time| &time[..19]));
        assert_eq!(found[..found.len() - usize::from(days.ends_with('…'))], expected, "{rule}");
    }
}

#[test]
fn times_of_day_are_added_and_taken_away() {
    for (rest, times) in [
        ("", "02 09:00"),
        ("RRULE:FREQ=HOURLY;INTERVAL=3;UNTIL=19970902T150000", "02 09:00, 02 12:00, 02 15:00"),
        ("RRULE:FREQ=MINUTELY;INTERVAL=90;COUNT=4", "02 09:00, 02 10:30, 02 12:00, 02 13:30"),
        ("RRULE:FREQ=MINUTELY;INTERVAL=20;BYHOUR=9;COUNT=4", "02 09:00, 02 09:20, 02 09:40, 03 09:00"),
        ("rrule:freq=daily;byhour=17,8;byminute=5;until=19970903", "02 17:05, 03 08:05, 03 17:05"),
        ("RRULE:FREQ=DAILY;COUNT=4 EXDATE:19970902T130000Z EXDATE;VALUE=DATE:19970904", "03 09:00, 05 09:00"),
        ("RDATE:19970909,19970905T100000 RDATE;TZID=Asia/Tokyo:19970902T220000", "02 09:00, 05 10:00, 09 09:00"),
    ] {
        let found = first(&format!("DTSTART;TZID=America/New_York:19970902T090000 {rest}"), 9);
        assert_eq!(Vec::from_iter(found.iter().map(|time| &time[8..16])).join(", "), times, "{rest}");
    }
}

#[test]
fn a_skipped_time_comes_just_after_the_gap() {
    let daily = first("DTSTART:20260307T023000 RRULE:FREQ=DAILY", 3);
    assert_eq!(daily, ["2026-03-07 02:30:00-05", "2026-03-08 03:00:00-04", "2026-03-09 02:30:00-04"]);
    let often = first("DTSTART:20260308T013000 RRULE:FREQ=MINUTELY;INTERVAL=30", 3);
    assert_eq!(often, ["2026-03-08 01:30:00-05", "2026-03-08 03:00:00-04", "2026-03-08 03:30:00-04"]);
}

#[test]
fn a_repeated_time_comes_once_at_the_first() {
    let text = "DTSTART:20261031T013000 RRULE:FREQ=DAILY";
    assert_eq!(first(text, 3), ["2026-10-31 01:30:00-04", "2026-11-01 01:30:00-04", "2026-11-02 01:30:00-05"]);
    assert_eq!(parse(text).next(at("2026-11-01 01:10-05")), Some(at("2026-11-02 01:30-05")));
}

#[test]
fn a_search_neither_starts_at_the_start_nor_goes_on_for_ever() {
    let (secondly, now) = (parse("DTSTART:19700101T000000Z RRULE:FREQ=SECONDLY"), at("2026-06-01 12:00"));
    assert_eq!(secondly.next(now), Some(now + SECOND));
    assert_eq!(secondly.latest(at("1980-01-01"), now + SECOND - 1), Some(now));
    assert_eq!(secondly.next(i64::MAX - 1), None);
    for never in ["YEARLY;BYMONTH=2;BYMONTHDAY=30", "SECONDLY;INTERVAL=2;BYSECOND=1", "DAILY;BYHOUR=1;BYSETPOS=2"] {
        assert_eq!(parse(&format!("DTSTART:20260101T000000Z RRULE:FREQ={never}")).next(now), None);
    }
}

#[test]
fn the_latest_is_the_last_that_stepping_finds() {
    let schedule = parse("DTSTART:20260101T000000 RRULE:FREQ=HOURLY;INTERVAL=7;BYDAY=MO,SA,SU;COUNT=200");
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let after = at("2025-12-20") + random.i64(0..4000) * HOUR;
        let through = after + random.i64(0..30 * DAY / HOUR) * HOUR;
        let steps = std::iter::successors(schedule.next(after), |&last| schedule.next(last));
        assert_eq!(schedule.latest(after, through), steps.take_while(|&time| time <= through).last());
    }
}

#[test]
fn a_bad_schedule_says_why() {
    let rule = |rule| format!("DTSTART:20260105T080000 RRULE:{rule}");
    for (text, cause) in [
        (String::new(), "it has no DTSTART"),
        ("every day".into(), "expected DTSTART:"),
        ("DTSTART:20260230T080000".into(), "not a valid time"),
        ("DTSTART:2026010éT240000".into(), "not a valid time"),
        ("DTSTART;TZID=Mars/Olympus:20260105T080000".into(), "not recognized"),
        ("DTSTART;TZID=Asia/Tokyo:20260105T080000Z".into(), "both Z and a TZID"),
        ("DTSTART;VALUE=DATE:20260105T080000".into(), "VALUE=DATE does not apply"),
        (rule("COUNT=1"), "no FREQ"),
        (rule("FREQ=OFTEN"), "not a frequency"),
        (rule("FREQ=DAILY;FREQ=DAILY"), "FREQ is given twice"),
        (rule("FREQ=DAILY RRULE:FREQ=WEEKLY"), "RRULE is given twice"),
        (rule("FREQ=DAILY;INTERVAL=0"), "INTERVAL takes a number from 1"),
        (rule("FREQ=MONTHLY;BYMONTHDAY=0"), "other than 0"),
        (rule("FREQ=DAILY;COUNT=2;UNTIL=20270101"), "cannot both"),
        (rule("FREQ=WEEKLY;BYDAY=1MO"), "a numbered BYDAY"),
        (rule("FREQ=WEEKLY;BYDAY=MON"), "not one of MO"),
        (rule("FREQ=SECONDLY;INTERVAL=3601;BYMINUTE=1;BYSECOND=1;COUNT=100000"), "too far apart"),
        (rule("FREQ=YEARLY;BYEASTER=0"), "not a part of an RRULE"),
    ] {
        let error = Schedule::parse(&text, &Zone::utc()).unwrap_err();
        assert!(error.code.as_str() == "22007" && error.message.contains(cause), "{error}");
    }
}
