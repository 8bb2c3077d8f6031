//! Objects that differ only in their values, as those that one program writes do. Once the first has been parsed, the keys
//! and the punctuation of the others need only be compared with its own.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use tidewatch_types::Type;

use super::Text;
use crate::read::rows::Rows;
use crate::read::run::Cells;

pub struct Shape<'a> {
    /// What stands before each value, and where the value goes.
    members: Vec<(&'a str, Use)>,
    closing: &'a str,
    /// Whether so few keys have columns that the real records could lie within another's value.
    is_sparse: bool,
}

#[derive(Clone, Copy)]
enum Use {
    None,
    Text(usize),
    /// To a column of JSON, where a string keeps its quotes.
    Verbatim(usize),
}

impl<'a> Shape<'a> {
    /// None unless it is an object that fills some columns, each once, and none of them an array.
    pub fn of(record: &'a str, rows: &mut Rows) -> Option<Self> {
        let mut parser = serde_json::Deserializer::from_str(record);
        let entries = parser.deserialize_map(Entries).ok().filter(|_| parser.end().is_ok())?;
        let (mut members, mut is_filled, mut passed) = (Vec::new(), vec![false; rows.destinations().len()], 0);
        for (Text(key), json) in entries {
            let used = match rows.field(&key).map(|column| (column, rows.type_of(column))) {
                None => Use::None,
                Some((_, Type::Array(_))) => return None,
                Some((column, _)) if std::mem::replace(&mut is_filled[column], true) => return None,
                Some((column, Type::Json | Type::Jsonb)) => Use::Verbatim(column),
                Some((column, _)) => Use::Text(column),
            };
            let start = json.get().as_ptr().addr() - record.as_ptr().addr();
            members.push((&record[passed..start], used));
            passed = start + json.get().len();
        }
        let matches = is_filled.iter().filter(|&&is_filled| is_filled).count();
        (matches > 0).then(|| Self { members, closing: &record[passed..], is_sparse: 2 * matches <= is_filled.len() })
    }

    /// None if the record has another shape.
    #[inline]
    pub fn cut(&self, mut record: &'a str, columns: &mut [Cells<'a>]) -> Option<()> {
        for &(before, used) in &self.members {
            // These are too short for a call to memcmp to pay.
            let (start, rest) = record.split_at_checked(before.len())?;
            record = start.bytes().zip(before.bytes()).all(|(a, b)| a == b).then_some(rest)?;
            match (used, *record.as_bytes().first()?) {
                (_, ..=b' ') => return None,
                (Use::Text(column), _) if let Some(text) = take_plain(&mut record) => {
                    columns[column].push(Some(Cow::Borrowed(text)));
                }
                (Use::None, b'[' | b'{') if self.is_sparse => return None,
                (Use::None, _) => _ = take::<IgnoredAny>(&mut record)?,
                (Use::Text(column), b'"') => columns[column].push(Some(take::<Text<'_>>(&mut record)?.0.0)),
                (Use::Text(column) | Use::Verbatim(column), first) => {
                    let (IgnoredAny, json) = take(&mut record)?;
                    columns[column].push((first != b'n').then_some(Cow::Borrowed(json)));
                }
            }
        }
        (record == self.closing).then_some(())
    }
}

/// Takes a string with no escapes or a decimal with no exponent from the front of some text. Most values are one of those,
/// and shorter than it takes a parser to start.
#[inline]
fn take_plain<'a>(text: &mut &'a str) -> Option<&'a str> {
    let bytes = text.as_bytes();
    let past =
        |from: usize, is_within: fn(&u8) -> bool| from + bytes[from..].iter().take_while(|it| is_within(it)).count();
    let (value, end) = if bytes[0] == b'"' {
        let end = past(1, |&byte| byte != b'"' && byte != b'\\' && byte >= b' ');
        (bytes.get(end) == Some(&b'"')).then_some((1..end, end + 1))?
    } else {
        let first = usize::from(bytes[0] == b'-');
        let point = past(first, u8::is_ascii_digit);
        let end = if bytes.get(point) == Some(&b'.') { past(point + 1, u8::is_ascii_digit) } else { point };
        let is_whole_sound = point == first + 1 || point > first && bytes[first] != b'0';
        (is_whole_sound && end != point + 1 && !matches!(bytes.get(end), Some(b'e' | b'E'))).then_some((0..end, end))?
    };
    let value = &text[value];
    *text = &text[end..];
    Some(value)
}

/// Takes a value from the front of some text, and also gives it as it is written.
#[inline]
fn take<'a, T: Deserialize<'a>>(text: &mut &'a str) -> Option<(T, &'a str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    let (json, rest) = text.split_at(values.byte_offset());
    *text = rest;
    Some((value, json))
}

/// An object's members, in order.
struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(Text<'de>, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| object.next_entry().transpose()).collect()
    }
}
