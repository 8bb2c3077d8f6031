//! Dates and times as files have them. A spelling that could mean two things is refused unless an option settles it.

use tidewatch_engine::sources::Reading;
use tidewatch_types::{Error, Result, SqlState, TimeFormat, Type, Value, Zone, format};

pub const MONTHS: [&[u8; 3]; 12] =
    [b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec"];

/// From 1927 to 2173, as spreadsheets count.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 10_000.0..100_000.0;

pub struct Times {
    pub zone: Zone,
    format: Option<TimeFormat>,
    /// Whether the format could take a date such as `2026-03-07` to mean something else.
    is_year_first: bool,
}

impl Times {
    pub fn new(reading: &Reading) -> Result<Self> {
        let format = reading.time_format.as_deref();
        Ok(Self {
            zone: Zone::named(&reading.zone)?,
            format: format.map(TimeFormat::new).transpose()?,
            is_year_first: format.is_some_and(|picture| picture.starts_with(['Y', 'y'])),
        })
    }

    /// Whether it is in ISO 8601, and no option bears on it.
    #[inline]
    pub fn is_plain(&self, text: &str) -> bool {
        is_iso(text) && !self.is_year_first
    }

    /// As [`parse`](Self::parse), for a time that is plain and sound.
    #[inline]
    pub fn parse_iso(&self, ty: Type, text: &str) -> Option<i64> {
        self.is_plain(text).then(|| format::parse_text(ty, text, &self.zone).ok()?.as_int())?
    }

    /// Reads a `date`, a `timestamp` or a `timestamptz`.
    pub fn parse(&self, ty: Type, text: &str) -> Result<Value<'static>> {
        let plain = |text| format::parse_text(ty, text, &self.zone).map(Value::into_owned);
        let is_iso = is_iso(text);
        match &self.format {
            Some(format) if self.is_year_first || !is_iso => format.read(ty, text, &self.zone).map(Value::Int),
            _ if is_iso => plain(text),
            _ => match web_log_time(text.as_bytes()) {
                Some(iso) => format::utf8(&iso).and_then(plain),
                None => check_is_clear(text).and_then(|()| plain(text)),
            },
        }
    }
}

fn is_iso(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', _, _, b'0'..=b'9', b'-', _, _, b'-', ..])
}

/// Respells `07/Mar/2026:09:30:00 +0100` as ISO 8601 has it.
pub fn web_log_time(text: &[u8]) -> Option<[u8; 25]> {
    let text: &[u8; 26] = text.try_into().ok()?;
    let month = MONTHS.iter().position(|name| **name == text[3..6])? as u8 + 1;
    let mut iso = *b"yyyy-mm-dd hh:mm:ss+hh:mm";
    for (from, to) in [(7..11, 0), (0..2, 8), (12..20, 11), (21..24, 19), (24..26, 23)] {
        iso[to..to + from.len()].copy_from_slice(&text[from]);
    }
    (iso[5], iso[6]) = (b'0' + month / 10, b'0' + month % 10);
    ([text[2], text[6], text[11], text[20]] == *b"//: ").then_some(iso)
}

/// Refuses what PostgreSQL would read by a convention that the file may not follow.
fn check_is_clear(text: &str) -> Result<()> {
    let is_date_with_year_last = |word: &str| {
        let digits = word.bytes().take_while(u8::is_ascii_digit).count();
        matches!((digits, &word.as_bytes()[digits..]), (1 | 2, [b'/' | b'.' | b'-', b'0'..=b'9', ..]))
    };
    let hint = if text.split(' ').any(is_date_with_year_last) {
        match text.contains(':') {
            true => "Set time_format to say which part is the day, such as to 'DD/MM/YYYY HH24:MI:SS'.",
            false => "Set time_format to say which part is the day, such as to 'DD/MM/YYYY'.",
        }
    } else if text.parse::<f64>().is_ok_and(|days| SPREADSHEET_DAYS.contains(&days)) {
        "If it is a spreadsheet's count of days, format the column as dates and save the file again."
    } else if text.parse::<f64>().is_ok_and(f64::is_finite) && (text.len() != "yyyymmdd".len() || text.contains('.')) {
        "If it counts from 1970, set time_format to 'epoch' or 'epoch_ms'."
    } else {
        return Ok(());
    };
    Err(Error::new(SqlState::INVALID_DATETIME_FORMAT, format!("the time \"{text}\" is ambiguous")).with_hint(hint))
}
