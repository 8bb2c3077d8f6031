//! JSON objects: one to a line, or laid out freely in an array or one after another.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use tidewatch_types::{Error, Result, SqlState, Type, Value};

use super::rows::Rows;
use super::text::Encoding;
use super::{Syntax, line_length, malformed};

#[derive(Default)]
pub struct Json {
    /// Whether objects end where their brackets do. Where they end with their lines, a broken one harms no other.
    is_free_form: bool,
    passing: Brackets,
    /// The last object's keys, each with its column. The next is likely to have the same.
    keys: Vec<(String, Option<usize>)>,
}

impl Syntax for Json {
    fn begin(&mut self, input: &[u8], _: Encoding, _: &Rows) -> Result<Option<usize>> {
        let is_free_form = match input.trim_ascii_start() {
            [b'[', rest @ ..] => rest.trim_ascii_start().first().map(|next| matches!(next, b'{' | b']')),
            [b'{', rest @ ..] => rest.iter().find(|&&next| next != b' ').map(|next| matches!(next, b'\r' | b'\n')),
            other => other.first().map(|_| false),
        };
        self.is_free_form = is_free_form.unwrap_or(false);
        Ok(is_free_form.map(|_| 0))
    }

    fn measure(&self, input: &[u8], is_all: bool) -> Option<usize> {
        let length = match self.is_free_form {
            false => line_length(input, b'\n'),
            true if is_between_objects(&input[0]) => Some(input.iter().take_while(|it| is_between_objects(it)).count()),
            true => Brackets::default().find_end(input),
        };
        length.or(is_all.then_some(input.len()))
    }

    fn pass(&mut self, piece: &[u8]) -> Option<usize> {
        if self.is_free_form { self.passing.find_end(piece) } else { line_length(piece, b'\n') }
    }

    fn is_filler(&self, record: &[u8]) -> bool {
        record.iter().all(if self.is_free_form { is_between_objects } else { u8::is_ascii_whitespace })
    }

    fn split(&mut self, record: &str, rows: &mut Rows) -> Result<()> {
        let mut parser = serde_json::Deserializer::from_str(record);
        let outcome = parser.deserialize_map(Fields { keys: &mut self.keys, rows }).map_err(invalid)?;
        parser.end().map_err(invalid).and(outcome)
    }
}

fn is_between_objects(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'[' | b',' | b']')
}

/// How far into a value a scan is.
#[derive(Default)]
struct Brackets {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Brackets {
    fn find_end(&mut self, input: &[u8]) -> Option<usize> {
        input.iter().position(|&byte| self.ends_with(byte)).map(|at| at + 1)
    }

    fn ends_with(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = self.is_in_string,
            b'"' => self.is_in_string = !self.is_in_string,
            _ if self.is_in_string => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                return self.depth == 0;
            }
            _ => return self.depth == 0 && matches!(byte, b',' | b'\n'),
        }
        false
    }
}

/// Gives an object's values to their columns.
struct Fields<'a> {
    keys: &'a mut Vec<(String, Option<usize>)>,
    rows: &'a mut Rows,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Visitor<'de> for Fields<'_> {
    type Value = Result<()>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let (Self { keys, rows }, mut outcome, mut at) = (self, None, 0);
        while let Some((Text(key), json)) = object.next_entry::<Text<'_>, &RawValue>()? {
            if keys.get(at).is_none_or(|(known, _)| *known != key) {
                keys.truncate(at);
                keys.push((key.to_string(), rows.column_for(&key)));
            }
            if let (Some(column), None | Some(Ok(()))) = (keys[at].1, &outcome) {
                let value = value(rows.type_of(column), json.get(), rows);
                outcome = Some(rows.set_value(column, value));
            }
            at += 1;
        }
        Ok(outcome.unwrap_or_else(|| {
            let hint = format!("The columns are: {}.", rows.column_names());
            Err(malformed("no key of the object is the name of a column").with_hint(hint))
        }))
    }
}

/// A string is read as the type's text, and so is any other value as it is written.
fn value<'a>(ty: Type, json: &'a str, rows: &Rows) -> Result<Value<'a>> {
    match (ty, json.as_bytes()[0]) {
        (_, b'n') => Ok(Value::Null),
        (Type::Json | Type::Jsonb, _) => rows.parse(ty, json),
        (Type::Array(element), b'[') => {
            let elements: Vec<&RawValue> = serde_json::from_str(json).map_err(invalid)?;
            let elements = elements.into_iter().map(|json| value(*element, json.get(), rows));
            Ok(Value::array(elements.collect::<Result<Vec<_>>>()?))
        }
        (_, b'"') => match serde_json::from_str(json).map_err(invalid)? {
            Text(Cow::Borrowed(text)) => rows.parse(ty, text),
            Text(Cow::Owned(text)) => rows.parse(ty, &text).map(Value::into_owned),
        },
        _ => rows.parse(ty, json),
    }
}

fn invalid(cause: serde_json::Error) -> Error {
    // Its line is counted within the record, and would only mislead.
    let cause = cause.to_string();
    let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
    Error::new(SqlState::INVALID_TEXT_REPRESENTATION, format!("invalid JSON: {cause}"))
}
