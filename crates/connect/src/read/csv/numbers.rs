//! Numbers as spreadsheets write them, with a comma or a point before the fraction and the other between thousands.

use tidewatch_types::{Error, Result, SqlState, Type, Value};

use crate::read::rows::Rows;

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
            Self::Stated(mark) if text.contains([',', '.']) => {
                let plain = plain(text.trim_ascii(), mark.into()).ok_or_else(|| {
                    let message = format!("\"{text}\" is not a number with '{}' before its fraction", char::from(mark));
                    Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
                })?;
                rows.parse(ty, &plain).map(Value::into_owned)
            }
            Self::Doubtful if is_grouped(text.trim_ascii(), '.') => Err(advise(Error::new(
                SqlState::INVALID_TEXT_REPRESENTATION,
                format!("the number \"{text}\" is ambiguous"),
            ))),
            _ => rows.parse(ty, text).map_err(|error| if text.contains(',') { advise(error) } else { error }),
        }
    }
}

/// As SQL writes it. None if a mark is out of place.
fn plain(text: &str, mark: char) -> Option<String> {
    let between_thousands = if mark == ',' { '.' } else { ',' };
    let (whole, fraction) = text.split_at(text.find(mark).unwrap_or(text.len()));
    let is_sound = !fraction.contains(between_thousands)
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
