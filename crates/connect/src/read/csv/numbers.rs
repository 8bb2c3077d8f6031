//! Numbers as spreadsheets write them, with a comma or a point before the fraction, and the other or a space between
//! thousands.

use tidewatch_types::{Error, Result, SqlState, Type, Value};

use crate::read::rows::Rows;

/// What else stands between thousands: a space, two that do not break, and the apostrophes of Switzerland.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
const MINUS: char = '\u{2212}';

#[derive(Clone, Copy)]
pub enum Decimal {
    /// The option names the mark before the fraction.
    Stated(u8),
    /// A point is taken for it.
    Unstated,
    /// Semicolons part the fields, as they do where the mark is a comma. So `1.234` could be a whole number.
    Doubtful,
}

impl Decimal {
    pub fn parse<'a>(self, ty: Type, text: &'a str, rows: &Rows) -> Result<Value<'a>> {
        let advise = |error: Error| error.with_hint("Set decimal to the mark before a fraction: ',' or '.'.");
        match self {
            Self::Stated(mark) if text.trim_ascii().contains([',', '.']) || text.trim_ascii().contains(SPACERS) => {
                let plain = plain(text.trim_ascii(), mark.into()).ok_or_else(|| {
                    let message = format!("\"{text}\" is not a number with '{}' before its fraction", char::from(mark));
                    Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
                })?;
                rows.parse(ty, &plain).map(Value::into_owned)
            }
            Self::Doubtful if is_grouped(text.trim_ascii().trim_start_matches(MINUS), '.') => Err(advise(Error::new(
                SqlState::INVALID_TEXT_REPRESENTATION,
                format!("the number \"{text}\" is ambiguous"),
            ))),
            _ if let Some(digits) = text.trim_ascii_start().strip_prefix(MINUS) => {
                rows.parse(ty, &format!("-{digits}")).map(Value::into_owned)
            }
            _ => rows.parse(ty, text).map_err(|error| {
                let digits = text.trim_ascii().trim_start_matches('-');
                let is_marked = |c: char| c.is_ascii_digit() || matches!(c, ',' | '.') || SPACERS.contains(&c);
                match error.code {
                    SqlState::NUMERIC_VALUE_OUT_OF_RANGE => error,
                    _ if !text.contains(char::is_numeric) => {
                        error.with_hint("If it stands for no value, set null to it.")
                    }
                    _ if !digits.chars().all(is_marked) => error
                        .with_hint("Save the column as plain numbers, with no unit and with any minus sign in front."),
                    _ if digits.contains(',') || digits.contains(SPACERS) || is_grouped(digits, '.') => advise(error),
                    _ => error,
                }
            }),
        }
    }
}

/// As SQL writes it. None if a mark is out of place.
pub fn plain(text: &str, mark: char) -> Option<String> {
    let between_thousands = text.chars().find(|c| SPACERS.contains(c)).unwrap_or(if mark == ',' { '.' } else { ',' });
    let text = text.replacen(MINUS, "-", 1);
    let (whole, fraction) = text.split_at(text.find(mark).unwrap_or(text.len()));
    let is_sound = !fraction.contains(between_thousands)
        && !whole.replace(between_thousands, "").contains([',', '.'])
        && (!whole.contains(between_thousands) || is_grouped(whole, between_thousands));
    is_sound.then(|| whole.replace(between_thousands, "") + &fraction.replace(mark, "."))
}

/// Whether it is a whole number with the mark between its thousands.
fn is_grouped(text: &str, mark: char) -> bool {
    let are_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let Some((first, rest)) = text.trim_start_matches(['-', '+']).split_once(mark) else { return false };
    matches!(first.as_bytes(), [b'1'..=b'9', ..])
        && first.len() <= 3
        && are_digits(first)
        && rest.split(mark).all(|group| group.len() == 3 && are_digits(group))
}
