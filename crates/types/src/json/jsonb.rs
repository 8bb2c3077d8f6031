//! The stored form of `jsonb`, which never changes, and how to find its parts.
//!
//! A value is read from its end, so that it can be written in one pass. Its last byte holds its [`Kind`]:
//!
//! | kind | before that byte |
//! |---|---|
//! | null, false, true | nothing |
//! | string | its UTF-8 |
//! | number | its text, as PostgreSQL prints it |
//! | array, object | its children, where each ends, how many there are, and a byte for how deep it nests |
//!
//! An object's children are keys and values in turn, with shorter keys first and none twice. Ends and counts are
//! little-endian, in as many bytes as the top half of the last byte says. Each child is a value in its own right, so
//! taking one copies nothing.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::{Document, Kind, into_text, parse_index, position};
use crate::{Result, Value};

#[derive(Clone, Copy)]
pub(crate) struct Jsonb<'a>(pub &'a [u8]);

impl<'a> Jsonb<'a> {
    pub const NULL: Jsonb<'static> = Jsonb(&[Kind::Null as u8]);

    /// The text of a string or a number.
    pub(super) fn bytes(self) -> &'a [u8] {
        &self.0[..self.0.len() - 1]
    }

    pub(super) fn str(self) -> &'a str {
        std::str::from_utf8(self.bytes()).expect("strings and numbers are stored from a str")
    }

    pub(super) fn is_string(self, text: &str) -> bool {
        self.kind() == Kind::String && self.bytes() == text.as_bytes()
    }

    pub(super) fn depth(self) -> usize {
        if self.kind().is_scalar() { 0 } else { self.0[self.0.len() - 2].into() }
    }

    /// A scalar has none.
    #[inline]
    pub(super) fn children(self) -> Children<'a> {
        match *self.0 {
            [ref body @ .., _depth, last] if !self.kind().is_scalar() => {
                let width = usize::from(last >> 4);
                let (body, count) = body.split_at(body.len() - width);
                let (stored, ends) = body.split_at(body.len() - read_size(count) * width);
                Children { stored, ends, width, start: 0 }
            }
            _ => Children { stored: &[], ends: &[], width: 1, start: 0 },
        }
    }

    /// An object's keys and values.
    pub(super) fn pairs(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children();
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    /// The value under a key.
    pub fn get(self, key: &[u8]) -> Option<Self> {
        let children = self.children();
        let (mut low, mut high) = (0, if self.kind() == Kind::Object { children.len() / 2 } else { 0 });
        while low < high {
            let middle = low.midpoint(high);
            let mut pair = children.clone();
            match key_order(pair.nth(middle * 2)?.bytes(), key) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return pair.next(),
                Ordering::Greater => high = middle,
            }
        }
        None
    }

    fn at(self, index: i64) -> Option<Self> {
        let mut children = self.children();
        children.nth(position(index, children.len())?)
    }

    /// Here PostgreSQL takes a scalar for an array of itself.
    pub fn element(self, index: i64) -> Option<Self> {
        match self.kind() {
            Kind::Object => None,
            Kind::Array => self.at(index),
            _ => position(index, 1).map(|_| self),
        }
    }

    /// Each step is a key or the text of an index. One that is NULL leads nowhere.
    pub fn follow<'p>(self, mut path: impl Iterator<Item = Option<&'p str>>) -> Option<Self> {
        path.try_fold(self, |value, step| match value.kind() {
            Kind::Array => value.at(parse_index(step?)?),
            _ => value.get(step?.as_bytes()),
        })
    }

    /// See [`Document::to_text`].
    pub fn text(self) -> Option<Cow<'a, str>> {
        match self.kind() {
            Kind::Null => None,
            Kind::String | Kind::Number => Some(self.str().into()),
            _ => {
                let mut text = Vec::with_capacity(self.0.len());
                self.write(&mut text);
                Some(into_text(text))
            }
        }
    }
}

/// The order in which an object's keys are stored.
pub(super) fn key_order(a: &[u8], b: &[u8]) -> Ordering {
    a.len().cmp(&b.len()).then_with(|| a.cmp(b))
}

#[inline]
fn read_size(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |high, &byte| high << 8 | usize::from(byte))
}

#[derive(Clone)]
pub(super) struct Children<'a> {
    stored: &'a [u8],
    /// Of the children that are still to come.
    ends: &'a [u8],
    width: usize,
    start: usize,
}

impl<'a> Iterator for Children<'a> {
    type Item = Jsonb<'a>;

    #[inline]
    fn next(&mut self) -> Option<Jsonb<'a>> {
        let end = read_size(self.ends.split_off(..self.width)?);
        Some(Jsonb(&self.stored[std::mem::replace(&mut self.start, end)..end]))
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<Jsonb<'a>> {
        if let Some(before) = skipped.checked_sub(1) {
            self.ends = self.ends.get(before * self.width..).unwrap_or_default();
            self.start = read_size(self.ends.split_off(..self.width)?);
        }
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let count = self.ends.len() / self.width;
        (count, Some(count))
    }
}

impl ExactSizeIterator for Children<'_> {}

impl<'a> Document<'a> for Jsonb<'a> {
    #[inline]
    fn kind(self) -> Kind {
        const KINDS: [Kind; 7] =
            [Kind::Null, Kind::String, Kind::Number, Kind::False, Kind::True, Kind::Array, Kind::Object];
        KINDS[usize::from(self.0[self.0.len() - 1] & 15)]
    }

    fn to_text(self) -> Result<Option<Cow<'a, str>>> {
        Ok(self.text())
    }

    fn values(self) -> Result<impl ExactSizeIterator<Item = Self>> {
        let keys = usize::from(self.kind() == Kind::Object);
        Ok(self.children().skip(keys).step_by(keys + 1))
    }

    fn keys(self) -> Result<impl Iterator<Item = Cow<'a, str>>> {
        Ok(self.pairs().map(|(key, _)| key.str().into()))
    }
}

impl<'a> From<Jsonb<'a>> for Cow<'a, [u8]> {
    fn from(json: Jsonb<'a>) -> Self {
        json.0.into()
    }
}

impl<'a> From<Jsonb<'a>> for Value<'a> {
    fn from(json: Jsonb<'a>) -> Self {
        Self::Jsonb(json.into())
    }
}
