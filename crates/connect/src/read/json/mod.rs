//! JSON objects: one to a line, or laid out freely in an array or one after another.

mod nested;
mod shape;

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use tidewatch_types::{Error, Result, SqlState, Type, Value};

pub use self::nested::find_records;
use self::shape::Shape;
use super::rows::Rows;
use super::run::Run;
use super::text::Encoding;
use super::{Document, Syntax, line_length};

#[derive(Default)]
pub struct Json {
    /// The keys that lead to the records, if an option gives them.
    path: Option<Vec<String>>,
    is_array: bool,
    /// Whether objects end where their brackets do. Where they end with their lines, a broken one harms no other.
    is_free_form: bool,
    passing: Brackets,
    /// The last object's keys, each with its column. The next is likely to have the same.
    keys: Vec<(String, Option<usize>)>,
}

impl Json {
    pub fn new(path: Option<Vec<String>>) -> Self {
        Self { path, ..Self::default() }
    }
}

impl Syntax for Json {
    fn begin(&mut self, input: &[u8], _: Encoding, _: &mut Rows) -> Result<Option<usize>> {
        let is_free_form = match input.trim_ascii_start() {
            [b'[', rest @ ..] => rest.trim_ascii_start().first().map(|next| matches!(next, b'{' | b']')),
            object @ [b'{', rest @ ..] => {
                let next = rest.iter().find(|&&next| next != b' ');
                next.map(|next| matches!(next, b'\r' | b'\n') || goes_on_below(object))
            }
            other => other.first().map(|_| false),
        };
        self.is_free_form = is_free_form.unwrap_or(false);
        self.is_array = self.is_free_form && input.trim_ascii_start().starts_with(b"[");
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
        let filled = parser.deserialize_map(Fields { keys: &mut self.keys, rows }).map_err(invalid)?;
        parser.end().map_err(invalid)?;
        let outcome = if filled.matches == 0 { rows.no_match("no key of the object") } else { filled.outcome };
        let is_sparse = filled.matches == 0 || filled.has_lists && 2 * filled.matches <= rows.destinations().len();
        if is_sparse && self.path.is_none() { nested::check(record, filled.matches, rows, outcome) } else { outcome }
    }

    fn cut_run(&self, run: &mut Run<'_>, rows: &mut Rows) {
        if !self.is_free_form
            && let Some(shape) = Shape::of(run.first_line(), rows)
        {
            run.fill(|record, columns| shape.cut(record, columns));
        }
    }

    fn check_end(&self, last: &[u8]) -> Result<()> {
        let is_cut = self.is_array && last.trim_ascii_end().last().is_some_and(|&byte| byte != b']');
        let cut = || Error::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid JSON: the array has no end");
        if is_cut { Err(cut()) } else { Ok(()) }
    }

    fn document(&mut self) -> Option<&mut dyn Document> {
        if self.path.as_ref().is_some_and(|path| !path.is_empty()) { Some(self) } else { None }
    }
}

/// Whether an object that is not closed on its line has more members on the next, rather than being broken.
fn goes_on_below(object: &[u8]) -> bool {
    let Some((line, below)) = line_length(object, b'\n').map(|length| object.split_at(length)) else { return false };
    Brackets::default().find_end(line).is_none()
        && (matches!(below.trim_ascii_start(), [b'"' | b'}' | b',', ..]) || line.trim_ascii_end().ends_with(b"["))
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

struct Filled {
    outcome: Result<()>,
    /// How many keys had a column, and whether any other had an array within it.
    matches: usize,
    has_lists: bool,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Visitor<'de> for Fields<'_> {
    type Value = Filled;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let (Self { keys, rows }, mut at) = (self, 0);
        let mut filled = Filled { outcome: Ok(()), matches: 0, has_lists: false };
        while let Some((Text(key), json)) = object.next_entry::<Text<'_>, &RawValue>()? {
            if keys.get(at).is_none_or(|(known, _)| *known != key) {
                keys.truncate(at);
                keys.push((key.to_string(), rows.field(&key)));
            }
            match keys[at].1 {
                Some(column) if plain_text(json.get()).is_some_and(|text| rows.set_plain(column, text)) => {
                    filled.matches += 1;
                }
                Some(column) if filled.outcome.is_ok() => {
                    let value = value(rows.type_of(column), json.get(), rows);
                    (filled.outcome, filled.matches) = (rows.set_value(column, value), filled.matches + 1);
                }
                Some(_) => filled.matches += 1,
                None => filled.has_lists |= json.get().starts_with(['[', '{']) && json.get().contains('['),
            }
            at += 1;
        }
        Ok(filled)
    }
}

/// The text of a number, or of a string that has no escapes.
#[inline]
fn plain_text(json: &str) -> Option<&str> {
    match json.as_bytes() {
        [b'"', within @ .., b'"'] => (!within.contains(&b'\\')).then(|| &json[1..json.len() - 1]),
        [b'-' | b'0'..=b'9', ..] => Some(json),
        _ => None,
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
