//! Writes the stored form of [`Jsonb`].

use std::ops::Range;

use super::jsonb::key_order;
use super::parser::{Parser, unquote};
use super::{Jsonb, Kind, check_depth, number};
use crate::Result;
use crate::function::results::{check_growth, check_length};

impl Jsonb<'_> {
    pub fn parse(text: &str) -> Result<Vec<u8>> {
        Builder::build(text.len(), |builder| builder.parse(text))
    }
}

/// Takes values in the order in which they are written. Within an object, they are keys and values in turn.
pub(crate) struct Builder {
    out: Vec<u8>,
    /// Where in `out` each child of each unfinished array or object is.
    children: Vec<Range<usize>>,
    depth: usize,
}

impl Builder {
    /// The one value that `fill` adds, which is expected to take about `capacity` bytes.
    pub fn build(capacity: usize, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<u8>> {
        let mut builder = Self { out: Vec::with_capacity(capacity + 16), children: Vec::new(), depth: 0 };
        fill(&mut builder)?;
        Ok(builder.out)
    }

    pub fn push(&mut self, value: Jsonb<'_>) -> Result<()> {
        self.add(|out| out.extend_from_slice(value.0))
    }

    pub fn extend<'a>(&mut self, values: impl IntoIterator<Item = Jsonb<'a>>) -> Result<()> {
        values.into_iter().try_for_each(|value| self.push(value))
    }

    pub fn nulls(&mut self, count: usize) -> Result<()> {
        check_length(count * size_of::<Range<usize>>())?;
        self.extend(std::iter::repeat_n(Jsonb::NULL, count))
    }

    pub fn string(&mut self, text: &str) -> Result<()> {
        self.add(|out| {
            out.extend_from_slice(text.as_bytes());
            out.push(Kind::String as u8);
        })
    }

    /// Adds an array or an object, whose children `fill` adds. Of two equal keys, the later is kept.
    pub fn container(&mut self, kind: Kind, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (start, first) = (self.out.len(), self.children.len());
        self.depth += 1;
        check_depth(self.depth)?;
        fill(self)?;
        self.depth -= 1;
        if kind == Kind::Object {
            self.sort_pairs(start, first);
        }
        let children = &self.children[first..];
        let depth = 1 + children.iter().map(|child| Jsonb(&self.out[child.clone()]).depth()).max().unwrap_or(0);
        check_depth(depth)?;
        let width = (self.out.len() - start).max(1).ilog2() as usize / 8 + 1;
        for size in children.iter().map(|child| child.end - start).chain([children.len()]) {
            self.out.extend_from_slice(&size.to_le_bytes()[..width]);
        }
        self.out.extend([depth as u8, (width as u8) << 4 | kind as u8]);
        self.children.truncate(first);
        self.finish_value(start)
    }

    /// Adds the value that a text holds.
    pub fn parse(&mut self, text: &str) -> Result<()> {
        Parser::whole(text, |parser| self.read(parser))
    }

    fn read(&mut self, parser: &mut Parser<'_>) -> Result<()> {
        match parser.kind() {
            kind @ (Kind::Array | Kind::Object) => self.container(kind, |builder| {
                parser.members(|parser, key| {
                    key.map_or(Ok(()), |key| builder.string(&unquote(key)?))?;
                    builder.read(parser)
                })
            }),
            Kind::String => self.string(&unquote(parser.scalar()?)?),
            kind => {
                let (token, start) = (parser.scalar()?, self.out.len());
                if kind == Kind::Number {
                    number::write_plain(token, &mut self.out)?;
                }
                self.out.push(kind as u8);
                self.finish_value(start)
            }
        }
    }

    fn add(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let start = self.out.len();
        write(&mut self.out);
        self.finish_value(start)
    }

    fn finish_value(&mut self, start: usize) -> Result<()> {
        if self.depth > 0 {
            self.children.push(start..self.out.len());
        }
        check_growth(start, self.out.len())
    }

    /// Puts in order the object whose bytes begin at `start`, and its children at `first`.
    fn sort_pairs(&mut self, start: usize, first: usize) {
        type Pair = [Range<usize>; 2];
        let key = |[key, _]: &Pair| Jsonb(&self.out[key.clone()]).bytes();
        let (pairs, _) = self.children[first..].as_chunks();
        if pairs.is_sorted_by(|a, b| key_order(key(a), key(b)).is_lt()) {
            return;
        }
        let mut pairs: Vec<Pair> = pairs.iter().rev().cloned().collect();
        pairs.sort_by(|a, b| key_order(key(a), key(b)));
        pairs.dedup_by(|a, b| key(a) == key(b));

        // The children are copied in order to the end, and then moved down over the originals.
        let unsorted = start..self.out.len();
        self.children.truncate(first);
        for child in pairs.into_iter().flatten() {
            let at = self.out.len() - unsorted.len();
            self.children.push(at..at + child.len());
            self.out.extend_from_within(child);
        }
        self.out.drain(unsorted);
    }
}
