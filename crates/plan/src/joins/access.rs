//! How rows that are already at hand find their partners in one more input, and which index serves that.

use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Expr, TableId, Type};

use crate::block::comparisons;
use crate::flow::{Columns, Flow, columns_of};
use crate::{ColumnId, IndexShape, Range, Statistics};

/// The share of rows that a bound, or a filter that we know nothing about, is taken to keep.
pub(crate) const SELECTIVITY: f64 = 0.4;
/// How many rows can be scanned and hashed in the time of one index lookup.
pub(crate) const LOOKUP_COST: f64 = 6.0;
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

    /// The bounds of one inner expression: one that is `preferred`, else one bounded on both sides, else any.
    pub fn range(&self, preferred: impl Fn(&Expr) -> bool) -> Option<Bounds> {
        let bounds = |link: &Link| {
            let of = |links: &[Link]| links.iter().find(|other| other.inner == link.inner).map(|l| l.outer.clone());
            Bounds { inner: link.inner.clone(), lower: of(&self.lower), upper: of(&self.upper) }
        };
        let candidates = self.lower.iter().chain(&self.upper).rev().map(bounds);
        candidates.max_by_key(|bounds| (preferred(&bounds.inner), bounds.lower.is_some() && bounds.upper.is_some()))
    }
}

#[derive(Clone)]
pub(crate) struct Bounds {
    pub inner: Expr,
    pub lower: Option<Expr>,
    pub upper: Option<Expr>,
}

impl Bounds {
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
    /// About how many rows a row at hand matches.
    pub matched: f64,
    /// About how many it reads to find them.
    pub read: f64,
}

pub(crate) struct TableInput<'a> {
    pub table: TableId,
    pub columns: Vec<(ColumnId, Type)>,
    pub statistics: &'a dyn Statistics,
    /// A live plan may ask for an index that does not exist yet.
    pub live: bool,
}

impl TableInput<'_> {
    /// How many lookups a list is taken to make.
    const LIST: f64 = 4.0;
    /// An index that reads this few rows is good enough, whatever a new one would save.
    const FEW: f64 = 64.0;

    pub fn position(&self, column: &Expr) -> usize {
        self.columns.iter().position(|&(id, _)| Some(id) == column.as_column()).expect("a link is to the table")
    }

    pub fn rows(&self) -> f64 {
        (self.statistics.rows(self.table) as f64).max(if self.live { GROWN_ROWS } else { 1.0 })
    }

    pub fn distinct(&self, position: usize) -> f64 {
        let measured = self.statistics.distinct(self.table, position).max(1.0);
        let unknown = self.live && (self.statistics.rows(self.table) as f64) < GROWN_ROWS;
        if unknown { measured.max(10.0) } else { measured }
    }

    pub fn access(&self, conjuncts: &[Expr], outer: &Flow) -> Access {
        let inner = self.columns.iter().map(|column| column.0).collect();
        let mut links = Links::find(conjuncts, outer, &inner).retain(|link| link.inner.as_column().is_some());
        links.equal.sort_by_key(|link| self.position(&link.inner));
        links.equal.dedup_by_key(|link| self.position(&link.inner));

        let indexes = self.statistics.indexes(self.table);
        let mut best = self.through(&links, None, &indexes);
        for list in &links.lists {
            if links.equal.iter().all(|link| link.inner.op != list.inner.op) {
                let access = self.through(&links, Some(list), &indexes);
                if access.read < best.read || self.live && best.index.is_empty() {
                    best = access;
                }
            }
        }
        best
    }

    fn through(&self, links: &Links, list: Option<&Link>, indexes: &[IndexShape]) -> Access {
        let equal: Vec<_> = links.equal.iter().chain(list).map(|link| self.position(&link.inner)).collect();
        let bounded: Vec<_> = links.lower.iter().chain(&links.upper).map(|link| self.position(&link.inner)).collect();
        let lookups = if list.is_some() { Self::LIST } else { 1.0 };
        let prefix = |index: &[usize]| index.iter().take_while(|column| equal.contains(column)).count();
        let read = |index: &IndexShape| {
            let (fixed, rest) = index.columns.split_at(prefix(&index.columns));
            let bounds = bounded.iter().filter(|&column| rest.first() == Some(column)).count();
            let rows = fixed.iter().fold(self.rows(), |rows, &column| rows / self.distinct(column));
            let rows = if index.unique && rest.is_empty() { 1.0 } else { rows.max(1.5) };
            (!fixed.is_empty() || bounds > 0).then(|| rows * SELECTIVITY.powi(bounds.min(2) as i32))
        };

        let mut ideal = IndexShape { columns: equal.clone(), unique: false };
        ideal.columns.sort_by(|&a, &b| self.distinct(b).total_cmp(&self.distinct(a)));
        ideal.columns.extend(links.range(|_| false).map(|b| self.position(&b.inner)).filter(|c| !equal.contains(c)));
        let least = read(&ideal).unwrap_or(self.rows());

        let usable = indexes.iter().filter_map(|index| Some((index, read(index)?)));
        let existing = usable.min_by(|a, b| a.1.total_cmp(&b.1));
        let narrows_as_ideal = |index: &IndexShape| equal.is_empty() || prefix(&index.columns) > 0;
        let (index, read) = match existing {
            Some((index, read)) if !self.live || narrows_as_ideal(index) && read <= Self::FEW.max(8.0 * least) => {
                (index.columns.clone(), read)
            }
            _ if self.live => (ideal.columns, least),
            _ => (Vec::new(), self.rows()),
        };
        let range = links.range(|inner| index.get(prefix(&index)) == Some(&self.position(inner)));
        let (matched, read) = (least.min(read) * lookups, read * lookups);
        Access { equal: links.equal.clone(), list: list.cloned(), range, index, matched, read }
    }
}
