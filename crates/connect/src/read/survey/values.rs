//! The narrowest type that holds one value and gives it back.

use tidewatch_engine::sources::{Format, Reading};
use tidewatch_types::{Result, Type};

use crate::read::csv::numbers;
use crate::read::times::{MONTHS, Times, web_log_time};

/// What a `numeric` holds.
const MOST_DIGITS: usize = 38;
const MOST_SECOND_DIGITS: usize = 6;
const DATE: &str = "may be a date. Set time_format to read it as one";

#[derive(PartialEq)]
pub enum Verdict {
    Blank,
    Text,
    /// It looks like a number or a time, and this says why it is neither.
    Doubtful(&'static str),
    Typed(Type),
}

pub struct Judge {
    times: Times,
    /// The type that the option `time_format` gives. A count from 1970 has none, for any number could be one.
    pictured: Option<Type>,
    decimal: Option<u8>,
    is_json: bool,
}

impl Judge {
    pub fn new(reading: &Reading) -> Result<Self> {
        let picture = reading.time_format.as_ref().filter(|it| !it.starts_with("epoch")).map(|it| it.to_uppercase());
        let pictured = picture.map(|picture| match () {
            () if picture.contains("TZ") || picture.contains("OF") => Type::TimestampTz,
            () if picture.contains("HH") || picture.contains("SSSS") => Type::Timestamp,
            () => Type::Date,
        });
        let decimal = if let Format::Csv(csv) = &reading.format { csv.decimal } else { None };
        Ok(Self { times: Times::new(reading)?, pictured, decimal, is_json: reading.format == Format::Json })
    }

    pub fn verdict(&self, text: &str) -> Verdict {
        let text = text.trim_ascii();
        match text.as_bytes() {
            [] | b"\"\"" if self.is_json || text.is_empty() => Verdict::Blank,
            [b'{' | b'[', ..] if self.is_json => Verdict::Typed(Type::Jsonb),
            [b'"', .., b'"'] if self.is_json => self.time(&text[1..text.len() - 1]).unwrap_or(Verdict::Text),
            _ if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => Verdict::Typed(Type::Bool),
            _ if self.is_json => self.number(text).unwrap_or(Verdict::Text),
            _ => match self.time(text) {
                Some(Verdict::Typed(ty)) => Verdict::Typed(ty),
                doubt => self.number(text).or(doubt).unwrap_or(Verdict::Text),
            },
        }
    }

    fn number(&self, text: &str) -> Option<Verdict> {
        if !text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',' | b'-' | b'+' | b'e' | b'E'))
            && (self.decimal.is_none() || text.contains(char::is_alphabetic))
        {
            return None;
        }
        let plain = match self.decimal {
            Some(mark) => numbers::plain(text, mark.into())?,
            None if text.contains(',') => {
                let is_number = [',', '.']
                    .into_iter()
                    .any(|mark| numbers::plain(text, mark).is_some_and(|it| it.parse::<f64>().is_ok()));
                return is_number.then_some(Verdict::Doubtful("has a comma. Set decimal to read it as a number"));
            }
            None => text.into(),
        };
        plain.parse::<f64>().ok()?;
        let (mantissa, exponent) = plain.split_once(['e', 'E']).unwrap_or((&plain, "0"));
        let (digits, is_scaled) = (mantissa.trim_start_matches(['-', '+']), mantissa.len() < plain.len());
        let places = exponent.parse::<i16>().map_or(usize::from(u16::MAX), |it| it.unsigned_abs().into());
        let length = digits.strip_prefix('0').unwrap_or(digits).bytes().filter(u8::is_ascii_digit).count();
        Some(match digits.as_bytes() {
            [b'0', b'0'..=b'9', ..] => Verdict::Doubtful("begins with a zero"),
            _ if plain.starts_with('+') && !digits.contains('.') => Verdict::Doubtful("begins with a plus sign"),
            _ if length + places > MOST_DIGITS => Verdict::Doubtful("has more than 38 digits"),
            _ if is_scaled && !self.is_json && !digits.contains('.') && !exponent.starts_with(['-', '+']) => {
                Verdict::Doubtful("may be a code and not a number")
            }
            _ if plain.parse::<i64>().is_ok() => Verdict::Typed(Type::Int8),
            _ => Verdict::Typed(Type::Numeric),
        })
    }

    fn time(&self, text: &str) -> Option<Verdict> {
        let fits = |ty: &Type| self.times.parse(*ty, text).is_ok();
        let is_iso = matches!(text.as_bytes(), [b'0'..=b'9', _, _, b'0'..=b'9', b'-', _, _, b'-', _, _, ..]);
        if !is_iso {
            let ty = self.pictured.or_else(|| spelled_type(text));
            let mut parts = text.split(' ').next().unwrap_or_default().split(['/', '.', '-']);
            let is_digits =
                |part: &str| (1..=4).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
            let doubt = (parts.clone().count() == 3 && parts.all(is_digits)).then_some(Verdict::Doubtful(DATE));
            return ty.filter(fits).map(Verdict::Typed).or(doubt);
        }
        let clock = text.get(10..)?.trim_start_matches(['T', ' ']);
        let zone = clock.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, ':' | '.'));
        let fraction = clock[..clock.len() - zone.len()].split_once('.').map_or("", |(_, digits)| digits);
        let ty = match (clock, zone) {
            ("", _) => Type::Date,
            _ if !clock.contains(':') => return None,
            (_, "") => Type::Timestamp,
            (_, "Z" | " UTC") => Type::TimestampTz,
            _ if zone.trim_start().starts_with(['+', '-']) => Type::TimestampTz,
            _ => return None,
        };
        Some(match () {
            () if fraction.trim_end_matches('0').len() > MOST_SECOND_DIGITS => {
                Verdict::Doubtful("is finer than a microsecond")
            }
            () if fits(&ty) => Verdict::Typed(ty),
            () => Verdict::Doubtful("is no valid time"),
        })
    }
}

/// The type for a time that is not in ISO 8601 but leaves no doubt: that of a web log, `2026/03/07` or `7 March 2026 9:30 PM`.
fn spelled_type(text: &str) -> Option<Type> {
    if web_log_time(text.as_bytes()).is_some() {
        return Some(Type::TimestampTz);
    }
    let (date, clock) = text.split_once(':').unwrap_or((text, ""));
    let has_year = date.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() == 4);
    let has_month = MONTHS.iter().any(|month| date.as_bytes().windows(3).any(|it| it.eq_ignore_ascii_case(*month)));
    let is_clear = has_year && has_month || date.as_bytes().get(4) == Some(&b'/');
    let is_local =
        clock.trim_end_matches([' ', 'A', 'P', 'M']).bytes().all(|byte| byte.is_ascii_digit() || byte == b':');
    (is_clear && is_local).then_some(if clock.is_empty() { Type::Date } else { Type::Timestamp })
}
