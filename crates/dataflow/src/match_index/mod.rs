//! The match index: given a table's row, which standing interests does it meet?
//!
//! An interest asks for equal values in some columns, and perhaps a range of one more. All interests that ask of the
//! same columns of a table share one index, whichever query they come from, so a row costs one probe for each such set
//! of columns and then only its matches.

mod crowd;

use hashbrown::HashMap;
use tidewatch_plan::Match;
use tidewatch_types::row::{self, Cell};
use tidewatch_types::{Key, key};

pub(crate) use self::crowd::Crowd;
use crate::bag::{Bag, Entry};
use crate::changes::Changes;
use crate::span::{self, Span};

/// The columns that interests ask about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub equal: Vec<usize>,
    pub range: Option<usize>,
}

/// Where a table's row falls in an index of some [`Shape`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Point {
    pub key: Key,
    /// Zero if the shape has no range.
    pub rank: u64,
}

impl Shape {
    pub fn of(spec: &Match) -> Self {
        Self { equal: spec.equal.iter().map(|pair| pair.1).collect(), range: spec.range.map(|range| range.column) }
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.equal.iter().copied().chain(self.range)
    }

    /// None if a NULL keeps the row from meeting any interest.
    pub fn locate(&self, cells: &[Cell<'_>], scratch: &mut Vec<u8>) -> Option<Point> {
        let value = |column: usize| cells.get(column).filter(|cell| !cell.is_null()).map(|cell| cell.value());
        scratch.clear();
        for &column in &self.equal {
            key::encode(&value(column)?, scratch);
        }
        let rank = self.range.map_or(Some(0), |column| span::rank(&value(column)?))?;
        Some(Point { key: Key::new(scratch), rank })
    }
}

/// Says whose an interest is.
pub(crate) type Owner = [u8; 6];

pub(crate) struct MatchIndex {
    ranged: bool,
    buckets: HashMap<Key, Bag>,
    scratch: Vec<u8>,
}

impl MatchIndex {
    pub fn new(shape: &Shape) -> Self {
        Self { ranged: shape.range.is_some(), buckets: HashMap::new(), scratch: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.buckets.is_empty()
    }

    /// Adds a row of a match's input as an interest, unless it can meet nothing. Returns its span and about how many
    /// bytes it added.
    pub fn file(
        &mut self,
        spec: &Match,
        owner: Owner,
        input: &Changes,
        row: usize,
        scratch: &mut Vec<u8>,
    ) -> Option<(Span, i64)> {
        let equal = spec.equal.iter().map(|pair| pair.0);
        let span = spec.range.map_or(Some(0..=0), |range| span::of_row(&range, &input.batch, row))?;
        if equal.clone().any(|column| input.batch.columns[column].is_null(row)) {
            return None;
        }
        scratch.clear();
        input.batch.encode_key(row, equal, scratch);
        let key = Key::new(scratch);
        scratch.clear();
        input.pack(row, &spec.keep, scratch);
        let size = self.add(&key, &span, owner, scratch, input.stamps[row].weight);
        Some((span, size))
    }

    /// Adds `weight` copies of an interest, which carries the packed `row`. Returns about how many bytes that added.
    pub fn add(&mut self, key: &Key, span: &Span, owner: Owner, row: &[u8], weight: i64) -> i64 {
        let bytes = &mut self.scratch;
        bytes.clear();
        if self.ranged {
            span::encode(span, bytes);
        }
        bytes.extend_from_slice(&owner);
        let (first, rest) = row.split_at(row::cells(row).next().map_or(0, |first| first.packed().len()));
        bytes.extend_from_slice(rest);
        let bucket = self.buckets.entry(key.clone()).or_default();
        let size = crowd::add(bucket, bytes, first, weight);
        if bucket.is_empty() {
            self.buckets.remove(key);
            if self.buckets.capacity() / 8 > self.buckets.len().max(64) {
                self.buckets.shrink_to(2 * self.buckets.len());
            }
        }
        size
    }

    /// Visits the interests that `point` meets.
    #[inline]
    pub fn probe<'a>(&'a self, point: &Point, mut visit: impl FnMut(Crowd<'a>)) {
        let Some(bucket) = self.buckets.get(&point.key) else { return };
        let visit = |entry| visit(crowd_of(entry, self.ranged));
        if self.ranged {
            return span::holding(bucket, point.rank, visit);
        }
        bucket.touch();
        bucket.iter().for_each(visit);
    }

    /// Costs a pass over the whole index.
    pub fn retain(&mut self, keep: impl Fn(Owner) -> bool) {
        self.buckets.retain(|_, bucket| {
            bucket.retain(|&entry| keep(crowd_of(entry, self.ranged).owner));
            !bucket.is_empty()
        });
    }
}

/// An entry's head is any span, the owner, and the rest of the row. Its payload is the members.
#[inline]
fn crowd_of(entry: Entry<'_>, ranged: bool) -> Crowd<'_> {
    let head = &entry.head()[if ranged { span::encoded_length(entry.bytes) } else { 0 }..];
    let (&owner, rest) = head.split_first_chunk().expect("a head has its owner");
    Crowd { owner, members: entry.payload(), rest, weight: entry.weight }
}
