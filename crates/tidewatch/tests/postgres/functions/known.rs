//! The differences from PostgreSQL that are meant.

use tidewatch_types::format::parse_text;
use tidewatch_types::{Numeric, Type, Zone};

use super::Answer;
use super::calls::Call;

const REFUSED: &str = "0A000";
const NUMBER_OVERFLOW: &str = "22003";
const TIME_OVERFLOW: &str = "22008";

pub fn is_excused(call: &Call, args: &[String], ours: &Answer, theirs: &Answer) -> bool {
    let has = |parts: &[&str]| args.iter().any(|arg| parts.iter().any(|part| arg.contains(part)));
    let code = ours.as_ref().err().map(String::as_str);
    match (call.name.as_str(), code) {
        (_, Some(REFUSED)) => true,
        _ if call.is_volatile => ours.as_ref().map(|ours| ours.1) == theirs.as_ref().map(|theirs| theirs.1),
        // A numeric holds 38 digits, also in the steps of a calculation.
        _ if is_beyond_numeric(ours, theirs) => true,
        ("width_bucket", _) if has(&[&"9".repeat(38)]) => true,
        ("to_char", Some(NUMBER_OVERFLOW)) => args[1].contains('V'),

        // PostgreSQL 15 overflows or rounds in these. We give an error, or the exact answer.
        ("make_interval", Some(TIME_OVERFLOW)) => has(&["2147483647", "1e18"]),
        ("age", Some(TIME_OVERFLOW)) => has(&["infinity"]),
        ("-", Some(TIME_OVERFLOW)) | ("extract", None) if has(&["294276-"]) => true,
        ("+" | "-", None) if call.types.contains(&Type::Time) => has(&["2562047788 hours"]),
        ("timezone", _) if has(&["2562047788 hours"]) => true,
        ("/" | "to_char", None) => has(&["-2147483648 mons"]),
        ("right", None) => has(&["-2147483648"]),
        ("width_bucket", Some(NUMBER_OVERFLOW)) => has(&["e308", "2147483647"]),
        ("to_date" | "to_timestamp", Some(TIME_OVERFLOW)) => has(&["Y,YYY"]) && theirs.is_err(),

        // We check the other arguments even if the time is infinite.
        ("-" | "date_trunc" | "timezone", Some(_)) => has(&["infinity"]) && theirs.is_ok(),
        // A date is compared with a timestamp as a timestamp, so it must be in range for one.
        ("=" | "<", Some(TIME_OVERFLOW)) => has(&["5874897-", "4714-11-24 BC"]),
        // Ours is correctly rounded. The GNU C library's may be off in the last place.
        ("cbrt" | "||/", None) => number(ours).zip(number(theirs)).is_some_and(|(a, b)| (a / b - 1.0).abs() < 1e-15),
        // PostgreSQL makes text of a byte that is not UTF-8.
        _ => theirs.as_ref().is_ok_and(|(cell, _)| cell.0.as_ref().is_some_and(|bytes| str::from_utf8(bytes).is_err())),
    }
}

fn number(answer: &Answer) -> Option<f64> {
    answer.as_ref().ok()?.0.text().parse().ok()
}

/// Digits past the 38th are rounded away if they are in the fraction. A number too large or too small is an error.
fn is_beyond_numeric(ours: &Answer, theirs: &Answer) -> bool {
    let Ok((long, oid)) = theirs else { return false };
    let Some(ty) = Type::from_oid(*oid).filter(|ty| ty.element() == Type::Numeric) else { return false };
    let long = long.text();
    match ours {
        Err(code) => code == NUMBER_OVERFLOW && (long.len() > 255 || parse_text(ty, long, &Zone::utc()).is_err()),
        // Rounding PostgreSQL's answer rounds twice, which may change the last digit.
        Ok((short, _)) => short.text().parse().ok().zip(long.parse().ok()).is_some_and(|(a, b): (Numeric, Numeric)| {
            b.to_string() != long && a.scale == b.scale && a.mantissa.abs_diff(b.mantissa) <= 1
        }),
    }
}
