//! Which rows an aggregate takes, and what it reads of them.

use std::ops::Range;

use arrow_buffer::BooleanBuffer;
use smallvec::SmallVec;
use tidewatch_plan::{Aggregate, AggregateFunction};
use tidewatch_types::{Batch, Column, Expr, Value};

pub(crate) struct Inputs {
    /// The arguments, then the keys of the order.
    columns: Vec<usize>,
    /// Those of them in which a NULL makes the row not count.
    strict: Range<usize>,
    filter: Option<usize>,
}

impl Inputs {
    pub fn new(call: &Aggregate) -> Self {
        use AggregateFunction::{ArrayAgg, JsonAgg, JsonObjectAgg, StringAgg, User};
        let column = |expr: &Expr| expr.as_column().expect("a plan's aggregates read plain columns");
        let columns: Vec<_> = call.arguments.iter().chain(call.order.iter().map(|key| &key.expr)).map(column).collect();
        let strict = match &call.function {
            ArrayAgg | JsonAgg { .. } | JsonObjectAgg | User(_) => 0..0,
            StringAgg => 0..1,
            function if function.is_ordered_set() => call.arguments.len()..columns.len(),
            _ => 0..call.arguments.len(),
        };
        Self { columns, strict, filter: call.filter.as_ref().map(column) }
    }

    /// The column, if all that is read is the values of one column that are not NULL.
    pub fn only_column(&self) -> Option<usize> {
        self.columns.first().copied().filter(|_| self.columns.len() == 1 && self.strict == (0..1))
    }

    /// A bit for each of some rows that says whether it counts, unless they all do.
    pub fn counted(&self, batch: &Batch, rows: &Range<usize>) -> Option<BooleanBuffer> {
        let needed = self.columns[self.strict.clone()].iter().chain(&self.filter);
        let present = needed.filter_map(|&column| Some(batch.columns[column].nulls()?.inner()));
        let passes = self.filter.and_then(|filter| match &batch.columns[filter] {
            Column::Bool(passes) => Some(passes.values()),
            _ => None,
        });
        present.chain(passes).map(|bits| bits.slice(rows.start, rows.len())).reduce(|all, bits| &all & &bits)
    }

    /// Gives a row's values to `take`, if the row counts. `get` reads one of its columns.
    #[inline]
    pub fn read<'a, T>(&self, get: impl Fn(usize) -> Value<'a>, take: impl FnOnce(&[Value<'a>]) -> T) -> Option<T> {
        if self.filter.is_some_and(|filter| !matches!(get(filter), Value::Bool(true))) {
            return None;
        }
        let take =
            |values: &[Value<'a>]| (!values[self.strict.clone()].iter().any(Value::is_null)).then(|| take(values));
        match self.columns[..] {
            [only] => take(&[get(only)]),
            _ => take(&self.columns.iter().map(|&column| get(column)).collect::<SmallVec<[_; 4]>>()),
        }
    }
}

/// Lists a call's column among `columns`, and has the call read it from a row of just those.
pub(crate) fn gather(expr: &mut Expr, columns: &mut Vec<usize>) {
    let column = expr.as_column().expect("a plan's calls read plain columns");
    let place = columns.iter().position(|&other| other == column).unwrap_or_else(|| {
        columns.push(column);
        columns.len() - 1
    });
    *expr = Expr::column(expr.ty, place);
}
