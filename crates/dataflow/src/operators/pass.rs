//! How a match finds its rows in a stream, which has no index. The input rows are filed as interests, and the stream's
//! rows probe those. So one pass over the stream serves any number of input rows, and its columns are never packed.

use std::iter;
use std::ops::RangeInclusive;
use std::sync::Arc;

use hashbrown::HashMap;
use tidewatch_plan::{Match, Plan};
use tidewatch_types::row::Cell;
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Column, Key};

use crate::changes::{Changes, Stamp};
use crate::match_index::{Crowd, MatchIndex, Owner, Point, Shape};
use crate::span;
use crate::tables::{Retained, Tables};

/// A batch with this many rows is worth handing whole to each interest that wants them all.
const WHOLE_BATCH: usize = 64;

/// Some columns of some of a stream's rows.
pub(crate) struct Part<'a> {
    /// The columns' positions in the stream, ascending.
    pub columns: &'a [usize],
    pub changes: Changes,
}

impl Part<'_> {
    pub fn column(&self, position: usize) -> &Column {
        &self.changes.batch.columns[self.columns.binary_search(&position).expect("the column was read")]
    }

    /// The values of ROWTIME or of the row number, which are never NULL.
    pub fn integers(&self, position: usize) -> &[i64] {
        let Column::Int(values) = self.column(position) else { unreachable!("a time or a number is an integer") };
        values.values()
    }

    /// Has only the rows that `keep` accepts.
    pub fn filter(&self, keep: impl Fn(usize) -> bool) -> Self {
        let rows = (0..self.changes.rows() as u32).filter(|&row| keep(row as usize));
        Self { columns: self.columns, changes: self.changes.take(rows.collect()) }
    }

    fn select(&self, positions: &[usize]) -> Batch {
        Batch { columns: positions.iter().map(|&at| self.column(at).clone()).collect(), rows: self.changes.rows() }
    }

    /// Pairs the rows with the interests that they meet. `reader` gives the match that owns an interest.
    pub fn meet<'r>(
        &self,
        shape: &Shape,
        index: &MatchIndex,
        reader: impl Fn(Owner) -> (&'r Plan, &'r Match),
        mut give: impl FnMut(Owner, Changes),
    ) {
        let (rows, stamps) = (self.changes.rows(), &self.changes.stamps);
        if shape.equal.is_empty() && shape.range.is_none() && rows >= WHOLE_BATCH {
            return index.probe(&Point { key: Key::new(&[]), rank: 0 }, |crowd @ Crowd { owner, weight, .. }| {
                crowd.rows().for_each(|kept| give(owner, Found::new(reader(owner)).with_all(kept, weight, self)));
            });
        }
        let (keys, ranked) = (self.select(&shape.equal), shape.range.map(|column| self.column(column)));
        let (mut found, mut scratch) = (HashMap::new(), Vec::new());
        for (row, stamp) in stamps.iter().enumerate() {
            let Some(rank) = ranked.map_or(Some(0), |column| span::rank(&column.get(row))) else { continue };
            scratch.clear();
            // No interest has a NULL in its key.
            keys.encode_key(row, 0..keys.columns.len(), &mut scratch);
            index.probe(&Point { key: Key::new(&scratch), rank }, |crowd @ Crowd { owner, weight, .. }| {
                let pairs = found.entry(owner).or_insert_with(|| Found::new(reader(owner)));
                for kept in crowd.rows() {
                    if pairs.push(kept, row, stamp.times(weight)) == BATCH_ROWS {
                        give(owner, std::mem::replace(pairs, Found::new(reader(owner))).finish(self));
                    }
                }
            });
        }
        found.into_iter().for_each(|(owner, pairs)| give(owner, pairs.finish(self)));
    }
}

/// Collects one match's pairs of an interest and a row of one part.
struct Found<'a> {
    spec: &'a Match,
    kept: BatchBuilder,
    rows: Vec<u32>,
    stamps: Vec<Stamp>,
}

impl<'a> Found<'a> {
    fn new((plan, spec): (&Plan, &'a Match)) -> Self {
        let kept = BatchBuilder::new(plan.types[..spec.keep.len()].iter().copied(), 1);
        Self { spec, kept, rows: Vec::new(), stamps: Vec::new() }
    }

    /// Returns how many pairs there now are.
    #[inline]
    fn push<'c>(&mut self, kept: impl Iterator<Item = Cell<'c>>, row: usize, stamp: Stamp) -> usize {
        self.kept.push_cells(kept);
        self.rows.push(row as u32);
        self.stamps.push(stamp);
        self.rows.len()
    }

    fn finish(self, part: &Part<'_>) -> Changes {
        Changes {
            batch: self.kept.finish().beside(part.select(&self.spec.columns).take(self.rows)),
            stamps: self.stamps,
        }
    }

    /// The pairs of one interest and every row.
    fn with_all<'c>(mut self, kept: impl Iterator<Item = Cell<'c>>, weight: i64, part: &Part<'_>) -> Changes {
        self.kept.push_cells(kept);
        let batch = self.kept.finish().take(vec![0; part.changes.rows()]).beside(part.select(&self.spec.columns));
        Changes { batch, stamps: part.changes.stamps.iter().map(|stamp| stamp.times(weight)).collect() }
    }
}

/// Input rows of one match that are read for together.
pub(crate) struct Pass {
    plan: Plan,
    spec: Arc<Match>,
    shape: Shape,
    index: MatchIndex,
    /// Holds every ROWTIME that any of them asks for.
    pub times: RangeInclusive<i64>,
}

impl Pass {
    pub fn new(plan: &Plan, spec: &Arc<Match>, input: &[Changes]) -> Self {
        let is_timed = spec.range.zip(spec.stream).is_some_and(|(range, (rowtime, _))| range.column == rowtime);
        let mut shape = Shape::of(spec);
        // One row's range of times is just what is read.
        let is_alone = input.iter().map(Changes::rows).sum::<usize>() == 1;
        shape.range.take_if(|_| is_timed && is_alone);

        let (mut index, mut hull, mut scratch) = (MatchIndex::new(&shape), None, Vec::new());
        for (changes, row) in input.iter().flat_map(|changes| iter::repeat(changes).zip(0..changes.rows())) {
            let Some((span, _)) = index.file(spec, Owner::default(), changes, row, &mut scratch) else { continue };
            let (start, end) = span.into_inner();
            hull = Some(hull.map_or((start, end), |(least, most)| (start.min(least), end.max(most))));
        }
        let times = match hull {
            None => RangeInclusive::new(i64::MAX, i64::MIN),
            Some((start, end)) if is_timed => span::integer(start)..=span::integer(end),
            Some(_) => i64::MIN..=i64::MAX,
        };
        Self { plan: plan.clone(), spec: spec.clone(), shape, index, times }
    }

    /// The columns that pairing needs, ascending.
    pub fn columns(&self) -> Vec<usize> {
        ascending(self.shape.columns().chain(self.spec.columns.iter().copied()))
    }

    pub fn read(&self, tables: &dyn Tables, columns: &[usize]) -> Retained {
        match self.times.is_empty() {
            true => Box::new(iter::empty()),
            false => tables.retained(self.spec.table, columns, self.times.clone()),
        }
    }

    /// `part` lies within [`times`](Self::times). Nothing that it gives is empty.
    pub fn pair(&self, part: &Part<'_>, mut give: impl FnMut(Changes)) {
        part.meet(
            &self.shape,
            &self.index,
            |_| (&self.plan, &self.spec),
            |_, pairs| {
                if pairs.rows() > 0 {
                    give(pairs);
                }
            },
        );
    }
}

pub(crate) fn ascending(columns: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut columns: Vec<_> = columns.collect();
    columns.sort_unstable();
    columns.dedup();
    columns
}
