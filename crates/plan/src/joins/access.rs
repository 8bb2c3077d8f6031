//! How rows that are already at hand find their partners in one more input, and which index serves that.

use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::key::{self, KeyRange};
use tidewatch_types::{Expr, Key, TableId, Type};

use crate::block::comparisons;
use crate::flow::{Columns, Flow, columns_of};
use crate::planner::Planner;
use crate::{ColumnId, IndexShape, Range};

/// The share of rows that a bound, or a filter that we know nothing about, is taken to keep.
pub(crate) const SELECTIVITY: f64 = 0.4;
/// How many rows can be scanned and hashed in the time of one index lookup.
pub(crate) const LOOKUP_COST: f64 = 16.0;
/// A template outlives the sizes that it was planned for, so no table is taken to stay smaller than this.
pub(crate) const GROWN_ROWS: f64 = 1000.0;

/// A conjunct that compares an expression of the new input with one of the rows at hand.
#[derive(Clone)]
pub(crate) struct Link {
    pub conjunct: usize,
    pub inner: Expr,
    pub outer: Expr,
}

#[derive(Default)]
pub(crate) struct Links {
    pub equal: Vec<Link>,
    /// `inner` is one of the array `outer`.
    pub lists: Vec<Link>,
    pub lower: Vec<Link>,
    pub upper: Vec<Link>,
}

impl Links {
    pub fn find(conjuncts: &[Expr], outer: &Flow, inner: &Columns) -> Self {
        let mut links = Self::default();
        for (conjunct, expr) in conjuncts.iter().enumerate() {
            let link = |left: &Expr, right: &Expr| {
                let used = columns_of([left]);
                (!used.is_empty() && used.is_subset(inner) && outer.can_evaluate(right)).then(|| Link {
                    conjunct,
                    inner: left.clone(),
                    outer: right.clone(),
                })
            };
            for (left, comparison, right) in comparisons(expr) {
                match comparison {
                    Comparison::Eq => links.equal.extend(link(left, right)),
                    Comparison::Gt | Comparison::Ge => links.lower.extend(link(left, right)),
                    Comparison::Lt | Comparison::Le => links.upper.extend(link(left, right)),
                    Comparison::Ne => {}
                }
            }
            if expr.op == Op::Any(Comparison::Eq) && !expr.is_volatile() {
                links.lists.extend(link(&expr.args[0], &expr.args[1]));
            }
        }
        links
    }

    pub fn retain(mut self, keep: impl Fn(&Link) -> bool) -> Self {
        [&mut self.equal, &mut self.lists, &mut self.lower, &mut self.upper].into_iter().for_each(|l| l.retain(&keep));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.equal.is_empty() && self.lists.is_empty() && self.lower.is_empty() && self.upper.is_empty()
    }

    /// The bounds of each inner expression that has any.
    pub fn ranges(&self) -> Vec<Bounds> {
        let mut ranges: Vec<Bounds> = Vec::new();
        for Link { inner, .. } in self.lower.iter().chain(&self.upper) {
            let of = |links: &[Link]| links.iter().find(|link| link.inner == *inner).map(|link| link.outer.clone());
            if ranges.iter().all(|range| range.inner != *inner) {
                ranges.push(Bounds { inner: inner.clone(), lower: of(&self.lower), upper: of(&self.upper) });
            }
        }
        ranges
    }

    /// The range that keeps the least `share` of rows.
    pub fn range(&self, share: impl Fn(&Bounds) -> f64) -> Option<Bounds> {
        self.ranges().into_iter().min_by(|a, b| share(a).total_cmp(&share(b)))
    }
}

#[derive(Clone)]
pub(crate) struct Bounds {
    pub inner: Expr,
    pub lower: Option<Expr>,
    pub upper: Option<Expr>,
}

impl Bounds {
    pub fn guessed_share(&self) -> f64 {
        if self.exprs().len() == 2 { SELECTIVITY.powi(4) } else { SELECTIVITY }
    }

    pub fn exprs(&self) -> Vec<&Expr> {
        self.lower.iter().chain(&self.upper).collect()
    }
}

impl Range {
    /// `positions` are those of the [bounds' expressions](Bounds::exprs).
    pub(crate) fn new(column: usize, bounds: &Bounds, positions: &[usize]) -> Self {
        let (lower, upper) =
            (bounds.lower.as_ref().and(positions.first()), bounds.upper.as_ref().and(positions.last()));
        Self { column, lower: lower.copied(), upper: upper.copied() }
    }
}

/// A way into a table. Every inner expression in it is one of the table's columns.
pub(crate) struct Access {
    pub equal: Vec<Link>,
    pub list: Option<Link>,
    pub range: Option<Bounds>,
    /// Empty for a scan.
    pub index: Vec<usize>,
    /// If that index has yet to be built, the best that there is now.
    pub stopgap: Option<Vec<usize>>,
    /// About how many rows a row at hand matches.
    pub matched: f64,
    /// About how many it reads to find them.
    pub read: f64,
}

pub(crate) struct TableInput {
    pub table: TableId,
    pub columns: Vec<(ColumnId, Type)>,
    /// The position of ROWTIME, if it is a stream.
    pub rowtime: Option<usize>,
}

impl TableInput {
    /// How many lookups a list is taken to make.
    const LIST: f64 = 4.0;
    /// An index that reads this few rows is good enough, whatever a new one would save.
    const FEW: f64 = 256.0;
    /// Or one that reads no more than this many times what a new one would.
    const WASTE: f64 = 8.0;

    pub fn position(&self, column: &Expr) -> usize {
        self.columns.iter().position(|&(id, _)| Some(id) == column.as_column()).expect("a link is to the table")
    }

    pub fn rows(&self, planner: &Planner<'_>) -> f64 {
        (planner.statistics.rows(self.table) as f64).max(if self.is_young(planner) { GROWN_ROWS } else { 1.0 })
    }

    /// Whether the table is too small yet for its contents to say how it will be.
    fn is_young(&self, planner: &Planner<'_>) -> bool {
        // What a standing plan reads as a stream is the rows of one commit.
        let grows = planner.live || planner.standing && self.rowtime.is_none();
        grows && (planner.statistics.rows(self.table) as f64) < GROWN_ROWS
    }

    fn distinct(&self, planner: &Planner<'_>, position: usize) -> f64 {
        planner.statistics.distinct(self.table, position).max(if self.is_young(planner) { 10.0 } else { 1.0 })
    }

    /// The share of rows within a range, measured for the example's bounds where there are any.
    fn share(&self, planner: &Planner<'_>, bounds: &Bounds) -> f64 {
        let key = |bound: &Option<Expr>, suffix: &[u8]| {
            let mut bytes = Vec::new();
            bound.iter().try_for_each(|bound| planner.example(bound).map(|value| key::encode(&value, &mut bytes)))?;
            Some(Key::new(&[&bytes, suffix].concat()))
        };
        match key(&bounds.lower, &[]).zip(key(&bounds.upper, &[key::PAST])).filter(|_| !self.is_young(planner)) {
            Some((start, end)) => {
                planner.statistics.share(self.table, self.position(&bounds.inner), &KeyRange { start, end })
            }
            None => bounds.guessed_share(),
        }
    }

    pub fn access(&self, planner: &Planner<'_>, conjuncts: &[Expr], outer: &Flow) -> Access {
        let inner = self.columns.iter().map(|column| column.0).collect();
        let mut links = Links::find(conjuncts, outer, &inner).retain(|link| link.inner.as_column().is_some());
        links.equal.sort_by_key(|link| self.position(&link.inner));
        links.equal.dedup_by_key(|link| self.position(&link.inner));
        let mut ranges: Vec<_> = links.ranges().into_iter().map(|range| (self.share(planner, &range), range)).collect();
        ranges.sort_by(|a, b| a.0.total_cmp(&b.0));

        let mut best = self.through(planner, &links.equal, None, &ranges);
        if let Some(rowtime) = self.rowtime {
            return self.in_one_pass(planner, rowtime, links, ranges, best);
        }
        for list in links.lists.iter().filter(|list| links.equal.iter().all(|link| link.inner.op != list.inner.op)) {
            let access = self.through(planner, &links.equal, Some(list), &ranges);
            if access.read < best.read || planner.is_lasting() && best.index.is_empty() {
                best = access;
            }
        }
        best
    }

    /// The way into a stream, with the estimates of `scan`. Only ROWTIME narrows what is read. Live, the match index also
    /// tells which bindings a row is for; what is the same for all of them is faster as a filter.
    fn in_one_pass(
        &self,
        planner: &Planner<'_>,
        rowtime: usize,
        links: Links,
        ranges: Vec<(f64, Bounds)>,
        scan: Access,
    ) -> Access {
        let differs = |outer: &Expr| planner.live && !columns_of([outer]).is_empty();
        let instant = links.equal.iter().find(|link| self.position(&link.inner) == rowtime).map(|link| Bounds {
            inner: link.inner.clone(),
            lower: Some(link.outer.clone()),
            upper: Some(link.outer.clone()),
        });
        let ranges = || ranges.iter().map(|(_, range)| range);
        let timed = ranges().find(|range| self.position(&range.inner) == rowtime);
        let range = instant.or(timed.or_else(|| ranges().find(|it| it.exprs().into_iter().any(differs))).cloned());

        let Links { equal, lists, .. } = links.retain(|link| differs(&link.outer));
        let list = lists.into_iter().find(|list| equal.iter().all(|link| link.inner.op != list.inner.op));
        Access { equal, list, range, index: Vec::new(), ..scan }
    }

    /// `ranges` each have the share of rows that they keep, the narrowest first. A lasting plan may ask for an index that
    /// does not exist yet.
    fn through(&self, planner: &Planner<'_>, links: &[Link], list: Option<&Link>, ranges: &[(f64, Bounds)]) -> Access {
        let equal: Vec<_> = links.iter().chain(list).map(|link| self.position(&link.inner)).collect();
        let prefix = |index: &[usize]| index.iter().take_while(|column| equal.contains(column)).count();
        let range_of = |index: &[usize]| {
            ranges.iter().find(|(_, range)| index.get(prefix(index)) == Some(&self.position(&range.inner)))
        };
        let rows = self.rows(planner);
        let read = |index: &IndexShape| {
            let (fixed, range) = (&index.columns[..prefix(&index.columns)], range_of(&index.columns));
            let found = fixed.iter().fold(rows, |rows, &column| rows / self.distinct(planner, column));
            let found = if index.unique && fixed == index.columns { 1.0 } else { found.max(1.5) };
            (!fixed.is_empty() || range.is_some()).then(|| found * range.map_or(1.0, |(share, _)| *share))
        };

        let mut ideal = IndexShape { columns: equal.clone(), unique: false };
        ideal.columns.sort_by(|&a, &b| self.distinct(planner, b).total_cmp(&self.distinct(planner, a)));
        ideal.columns.extend(ranges.iter().map(|(_, range)| self.position(&range.inner)).find(|c| !equal.contains(c)));
        let least = read(&ideal).unwrap_or(rows);

        let indexes = planner.statistics.indexes(self.table);
        let existing =
            indexes.iter().filter_map(|index| Some((index, read(index)?))).min_by(|a, b| a.1.total_cmp(&b.1));
        let is_trusted = |index: &IndexShape| !self.is_young(planner) || equal.is_empty() || prefix(&index.columns) > 0;
        let (index, read) = match existing {
            Some((index, read))
                if !planner.is_lasting() || is_trusted(index) && read <= Self::FEW.max(Self::WASTE * least) =>
            {
                (index.columns.clone(), read)
            }
            _ if planner.is_lasting() => (ideal.columns, least),
            _ => (Vec::new(), rows),
        };
        let lookups = if list.is_some() { Self::LIST } else { 1.0 };
        let matched = ranges.iter().skip(1).fold(least.min(read), |rows, (share, _)| rows * share) * lookups;
        // A scan reads whole columns, and filters those faster than it could match row by row.
        if index.is_empty() {
            return Access { equal: Vec::new(), list: None, range: None, index, stopgap: None, matched, read };
        }
        let range = range_of(&index).or(ranges.first()).map(|(_, range)| range.clone());
        let is_new = indexes.iter().all(|known| known.columns != index);
        let stopgap = is_new.then(|| existing.map(|(known, _)| known.columns.clone()).unwrap_or_default());
        Access { equal: links.to_vec(), list: list.cloned(), range, index, stopgap, matched, read: read * lookups }
    }
}
