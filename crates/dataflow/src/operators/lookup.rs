//! The half of a match in which an input row finds its rows in a table.

use std::borrow::Borrow;
use std::ops::Range;
use std::sync::Arc;

use tidewatch_plan::{Match, Plan};
use tidewatch_types::key::{self, KeyRange};
use tidewatch_types::row::pick;
use tidewatch_types::{Batch, BatchBuilder, Key, Row};

use crate::Tables;
use crate::changes::{Changes, Stamp};

/// One input row's way through a table. It can stop, and go on later in a newer version of the table.
pub(crate) struct Search {
    /// The values that the table's columns must equal.
    pub key: Key,
    way: Way,
    /// What it takes if its index turns out not to exist. Failing that, the table is scanned.
    stopgap: Option<Box<Way>>,
}

struct Way {
    order: Order,
    /// The entries that are still to be read.
    range: KeyRange,
    /// Whether every entry in `range` has the values that are searched for.
    exact: bool,
}

#[derive(Clone, Copy)]
enum Order {
    Index,
    Stopgap,
    Stored,
}

impl Order {
    fn columns(self, spec: &Match) -> &[usize] {
        match self {
            Self::Index => &spec.index,
            Self::Stopgap => spec.stopgap.as_deref().unwrap_or_default(),
            Self::Stored => &[],
        }
    }
}

impl Way {
    /// The commonest: the index is on just the columns that are searched. `encoded` holds the key.
    #[inline]
    fn of_key(key: &Key, encoded: &mut Vec<u8>) -> Self {
        encoded.push(key::PAST);
        Self { order: Order::Index, range: KeyRange { start: key.clone(), end: Key::new(encoded) }, exact: true }
    }

    #[inline]
    fn new(order: Order, spec: &Match, input: &Batch, row: usize, scratch: &mut Vec<u8>) -> Self {
        let index = order.columns(spec);
        scratch.clear();
        let fixed = index.iter().map_while(|&column| spec.equal.iter().find(|pair| pair.1 == column));
        let count = fixed.clone().count();
        input.encode_key(row, fixed.map(|pair| pair.0), scratch);
        let prefix = scratch.len();
        let range = spec.range.filter(|range| index.get(count) == Some(&range.column));
        input.encode_key(row, range.and_then(|range| range.lower), scratch);
        let start = Key::new(scratch);
        scratch.truncate(prefix);
        input.encode_key(row, range.and_then(|range| range.upper), scratch);
        scratch.push(key::PAST);
        Self { order, range: KeyRange { start, end: Key::new(scratch) }, exact: count == spec.equal.len() }
    }
}

impl Search {
    /// None if a NULL or an empty range keeps the row from matching anything.
    pub fn new(spec: &Match, input: &Batch, row: usize, scratch: &mut Vec<u8>) -> Option<Self> {
        let bounds = spec.range.iter().flat_map(|range| [range.lower, range.upper]).flatten();
        if spec.equal.iter().map(|pair| pair.0).chain(bounds).any(|column| input.columns[column].is_null(row)) {
            return None;
        }
        if let Some((lower, upper)) = spec.range.and_then(|range| range.lower.zip(range.upper))
            && input.columns[lower].get(row).compare(&input.columns[upper].get(row)).is_gt()
        {
            return None;
        }
        scratch.clear();
        input.encode_key(row, spec.equal.iter().map(|pair| pair.0), scratch);
        let key = Key::new(scratch);
        let way = match spec.range {
            None if spec.equal.iter().map(|pair| &pair.1).eq(&spec.index) => Way::of_key(&key, scratch),
            _ => Way::new(Order::Index, spec, input, row, scratch),
        };
        let stopgap = spec.stopgap.as_ref().map(|_| Box::new(Way::new(Order::Stopgap, spec, input, row, scratch)));
        (way.range.start < way.range.end).then_some(Self { key, way, stopgap })
    }

    /// Gives `found` the matches among the next entries, each of which costs one of `budget`. True once all are read.
    pub fn read(
        &mut self,
        spec: &Match,
        tables: &dyn Tables,
        budget: &mut usize,
        found: &mut impl FnMut(&Row),
    ) -> bool {
        let (mut resume, mut scratch) = (None, Vec::new());
        let exists = tables.scan(spec.table, self.index(spec), &self.way.range, &mut |key, row| {
            if *budget == 0 {
                resume = Some(key.clone());
                return false;
            }
            *budget -= 1;
            if self.way.exact || self.has_key(spec, row, &mut scratch) {
                found(row);
            }
            true
        });
        if !exists && !self.index(spec).is_empty() {
            let scan = || Way { order: Order::Stored, range: KeyRange::prefixed(&[]), exact: false };
            self.way = self.stopgap.take().map_or_else(scan, |way| *way);
            return self.read(spec, tables, budget, found);
        }
        resume.map(|start| self.way.range.start = start).is_none()
    }

    /// For each of `rows`, whether the search has yet to pass its place.
    pub fn is_before(&self, spec: &Match, tables: &dyn Tables, rows: Vec<Row>) -> impl Iterator<Item = bool> {
        tables.entry_keys(spec.table, self.index(spec), rows).into_iter().map(|key| key >= self.way.range.start)
    }

    /// [Prefetches](Tables::prefetch) what `searches` will read next.
    pub fn prefetch(
        spec: &Match,
        tables: &dyn Tables,
        searches: impl Iterator<Item: Borrow<Self>>,
    ) -> Option<Arc<dyn Tables>> {
        let range = |way: &Way| matches!(way.order, Order::Index).then(|| way.range.clone());
        tables.prefetch(spec.table, &spec.index, &mut searches.filter_map(|search| range(&search.borrow().way)))
    }

    /// The searches of some of a batch's rows.
    pub fn each(spec: &Match, input: &Batch, rows: Range<usize>) -> impl Iterator<Item = Self> {
        let mut scratch = Vec::new();
        rows.filter_map(move |row| Self::new(spec, input, row, &mut scratch))
    }

    fn index<'a>(&self, spec: &'a Match) -> &'a [usize] {
        self.way.order.columns(spec)
    }

    fn has_key(&self, spec: &Match, row: &Row, scratch: &mut Vec<u8>) -> bool {
        scratch.clear();
        pick(row, spec.equal.iter().map(|pair| pair.1)).for_each(|cell| key::encode_cell(cell, scratch));
        scratch[..] == *self.key
    }
}

/// Collects pairs of a row of one input batch and a table's row.
pub(crate) struct Pairs<'a> {
    spec: &'a Match,
    sources: Vec<u32>,
    stamps: Vec<Stamp>,
    found: BatchBuilder,
}

impl<'a> Pairs<'a> {
    pub fn new(plan: &Plan, spec: &'a Match, capacity: usize) -> Self {
        let found = BatchBuilder::new(plan.types[spec.keep.len()..].iter().copied(), capacity);
        Self { spec, sources: Vec::with_capacity(capacity), stamps: Vec::with_capacity(capacity), found }
    }

    /// `row` is packed. An empty one is all NULLs.
    #[inline]
    pub fn push(&mut self, source: usize, row: &[u8], stamp: Stamp) {
        self.sources.push(source as u32);
        self.stamps.push(stamp);
        self.found.push_cells(pick(row, self.spec.columns.iter().copied()));
    }

    pub fn rows(&self) -> usize {
        self.sources.len()
    }

    pub fn finish(self, input: &Batch) -> Changes {
        let kept = input.select(&self.spec.keep);
        let one_each = self.sources.iter().copied().eq(0..input.rows as u32);
        let kept = if one_each { kept } else { kept.take(self.sources) };
        Changes { batch: kept.beside(self.found.finish()), stamps: self.stamps }
    }
}
