//! `json`, whose parts are slices of the text that was written, with its spacing and its repeated keys.

use std::borrow::Cow;

use super::parser::{Parser, kind_of, unescape, unquote};
use super::{Document, Kind, into_text, parse_index, position};
use crate::format::write_json_string;
use crate::{Result, Value};

/// Valid JSON, with no space around it, except that PostgreSQL keeps the space before a lone scalar.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a>(pub &'a str);

impl<'a> Json<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(if kind_of(text.trim_ascii()).is_scalar() { text.trim_ascii_end() } else { text.trim_ascii() })
    }

    /// As in PostgreSQL, what reads one string of a document fails if any has an escape that is no character.
    pub fn decodable(self) -> Result<Self> {
        if self.0.contains("\\u") { unescape(self.0).map(|_| self) } else { Ok(self) }
    }

    /// Visits the values of an array or an object, each with its key as it is written.
    fn for_each(self, mut visit: impl FnMut(Option<&'a str>, Self) -> Result<()>) -> Result<()> {
        if self.kind().is_scalar() {
            return Ok(());
        }
        Parser::whole(self.0, |parser| parser.members(|parser, key| visit(key, Self(parser.skip()?))))
    }

    /// What `then` finds in the last value under `key` in which it finds anything.
    fn under(self, key: &str, then: impl Fn(Self) -> Result<Option<Self>>) -> Result<Option<Self>> {
        let mut found = None;
        self.for_each(|written, value| {
            if written.map(unquote).transpose()?.is_some_and(|own| own == key) {
                found = then(value)?.or(found);
            }
            Ok(())
        })?;
        Ok(found)
    }

    pub fn field(self, key: &str) -> Result<Option<Self>> {
        self.under(key, |value| Ok(Some(value)))
    }

    pub fn element(self, index: i64) -> Result<Option<Self>> {
        if self.kind() != Kind::Array {
            return Ok(None);
        }
        let mut values = self.values()?;
        Ok(position(index, values.len()).and_then(|at| values.nth(at)))
    }

    /// Each step is a key or the text of an index.
    pub fn follow(self, path: &[&str]) -> Result<Option<Self>> {
        let [step, rest @ ..] = path else { return Ok(Some(self)) };
        match (self.kind(), parse_index(step)) {
            (Kind::Array, Some(index)) => self.element(index)?.map_or(Ok(None), |element| element.follow(rest)),
            _ => self.under(step, |value| value.follow(rest)),
        }
    }

    /// Without spacing, and without the fields that are null.
    pub fn strip_nulls(self) -> Result<Cow<'static, str>> {
        let mut out = Vec::with_capacity(self.0.len());
        Parser::whole(self.0, |parser| write_stripped(parser, &mut out))?;
        Ok(into_text(out))
    }
}

fn write_stripped(parser: &mut Parser<'_>, out: &mut Vec<u8>) -> Result<()> {
    let [open, close] = match parser.kind() {
        Kind::Array => *b"[]",
        Kind::Object => *b"{}",
        Kind::String => return unquote(parser.scalar()?).map(|text| write_json_string(&text, out)),
        _ => return parser.scalar().map(|token| out.extend_from_slice(token.as_bytes())),
    };
    out.push(open);
    let start = out.len();
    parser.members(|parser, key| {
        if key.is_some() && parser.kind() == Kind::Null {
            return parser.scalar().map(drop);
        }
        out.extend((out.len() > start).then_some(b','));
        if let Some(key) = key {
            write_json_string(&unquote(key)?, out);
            out.push(b':');
        }
        write_stripped(parser, out)
    })?;
    out.push(close);
    Ok(())
}

impl<'a> Document<'a> for Json<'a> {
    fn kind(self) -> Kind {
        kind_of(self.0.trim_ascii_start())
    }

    fn to_text(self) -> Result<Option<Cow<'a, str>>> {
        match self.kind() {
            Kind::Null => Ok(None),
            Kind::String => unquote(self.0.trim_ascii_start()).map(Some),
            _ => Ok(Some(self.0.into())),
        }
    }

    fn values(self) -> Result<impl ExactSizeIterator<Item = Self>> {
        let mut values = Vec::new();
        self.for_each(|_, value| {
            values.push(value);
            Ok(())
        })?;
        Ok(values.into_iter())
    }

    fn keys(self) -> Result<impl Iterator<Item = Cow<'a, str>>> {
        let mut keys = Vec::new();
        self.for_each(|key, _| key.map(unquote).transpose().map(|key| keys.extend(key)))?;
        Ok(keys.into_iter())
    }
}

impl<'a> From<Json<'a>> for Value<'a> {
    fn from(json: Json<'a>) -> Self {
        json.0.into()
    }
}
