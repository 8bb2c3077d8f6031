//! A setting that is a length of time, as PostgreSQL reads and shows it.

use tidewatch_types::{Error, Result, SqlState};

/// From the largest, in milliseconds.
const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1)];

/// In milliseconds, which is also what a bare number means.
pub(super) fn read(name: &str, value: &str) -> Result<u64> {
    let number = value.trim().trim_end_matches(char::is_alphabetic);
    let scale = match &value.trim()[number.len()..] {
        "" => Some(1.0),
        "us" => Some(0.001),
        written => UNITS.iter().find(|(unit, _)| *unit == written).map(|&(_, scale)| scale as f64),
    };
    let read = number.trim().parse::<f64>().ok().zip(scale).map(|(number, scale)| (number * scale).round_ties_even());
    read.filter(|read| (0.0..=f64::from(i32::MAX)).contains(read)).map(|read| read as u64).ok_or_else(|| {
        Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid value for parameter \"{name}\": \"{value}\""))
    })
}

/// In the largest unit that leaves a whole number.
pub(super) fn show(milliseconds: u64) -> String {
    let unit = UNITS.iter().find(|&&(_, scale)| milliseconds > 0 && milliseconds.is_multiple_of(scale));
    unit.map_or_else(|| "0".into(), |(unit, scale)| format!("{}{unit}", milliseconds / scale))
}
