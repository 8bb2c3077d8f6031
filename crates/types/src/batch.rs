//! Rows held as columns.

use arrow_array::UInt32Array;

use crate::row::{self, Cell};
use crate::{Column, ColumnBuilder, Row, Type, Value};

/// How many rows an operator aims to put in a batch: enough to spread its overhead, few enough to stay in cache.
pub const BATCH_ROWS: usize = 2048;

/// Every column has `rows` values. A batch may have rows and no columns.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub columns: Vec<Column>,
    pub rows: usize,
}

impl Batch {
    /// One row of no columns: the input of `SELECT 1`.
    pub fn unit() -> Self {
        Self { columns: Vec::new(), rows: 1 }
    }

    pub fn values(&self, row: usize) -> impl Iterator<Item = Value<'_>> {
        self.columns.iter().map(move |column| column.get(row))
    }

    pub fn row(&self, row: usize) -> Row {
        self.values(row).collect()
    }

    pub fn pack(&self, row: usize, out: &mut Vec<u8>) {
        self.columns.iter().for_each(|column| column.pack(row, out));
    }

    /// Appends the key of the given columns.
    #[inline]
    pub fn encode_key(&self, row: usize, columns: impl IntoIterator<Item = usize>, out: &mut Vec<u8>) {
        columns.into_iter().for_each(|column| self.columns[column].encode(row, out));
    }

    /// About how many bytes its values take.
    #[inline]
    pub fn size(&self) -> usize {
        self.columns.iter().map(Column::size).sum()
    }

    pub fn take(&self, rows: Vec<u32>) -> Self {
        self.take_only(rows, |_| true)
    }

    /// Like [`take`](Self::take), but a column that is not `wanted` is left as it is, and must not be read.
    pub fn take_only(&self, rows: Vec<u32>, wanted: impl Fn(usize) -> bool) -> Self {
        let rows = UInt32Array::from(rows);
        let take = |(at, column): (usize, &Column)| if wanted(at) { column.take(&rows) } else { column.clone() };
        Self { columns: self.columns.iter().enumerate().map(take).collect(), rows: rows.len() }
    }

    /// Has only these columns.
    pub fn select(&self, columns: &[usize]) -> Self {
        Self { columns: columns.iter().map(|&column| self.columns[column].clone()).collect(), rows: self.rows }
    }

    pub fn slice(&self, start: usize, rows: usize) -> Self {
        Self { columns: self.columns.iter().map(|column| column.slice(start, rows)).collect(), rows }
    }

    /// `parts` has at least one batch, and all have the same layouts.
    pub fn concat(parts: &[&Self]) -> Self {
        let column = |at: usize| Column::concat(&parts.iter().map(|part| &part.columns[at]).collect::<Vec<_>>());
        Self { columns: (0..parts[0].columns.len()).map(column).collect(), rows: parts.iter().map(|p| p.rows).sum() }
    }

    /// This batch's columns, then those of `right`, which has as many rows.
    pub fn beside(mut self, right: Self) -> Self {
        self.columns.extend(right.columns);
        self
    }
}

pub struct BatchBuilder {
    columns: Vec<ColumnBuilder>,
    rows: usize,
}

impl BatchBuilder {
    pub fn new(types: impl IntoIterator<Item = Type>, capacity: usize) -> Self {
        Self { columns: types.into_iter().map(|ty| ColumnBuilder::new(ty.layout(), capacity)).collect(), rows: 0 }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Takes a cell for each column. Columns left over get NULL.
    #[inline]
    pub fn push_cells<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) {
        let mut cells = cells.into_iter();
        self.columns.iter_mut().for_each(|column| column.push_cell(cells.next().unwrap_or(Cell::NULL)));
        self.rows += 1;
    }

    #[inline]
    pub fn push_packed(&mut self, packed: &[u8]) {
        self.push_cells(row::cells(packed));
    }

    /// Takes a value for each column. Columns left over get NULL.
    pub fn push_values<'a>(&mut self, values: impl IntoIterator<Item = Value<'a>>) {
        let mut values = values.into_iter();
        self.columns.iter_mut().for_each(|column| column.push(&values.next().unwrap_or(Value::Null)));
        self.rows += 1;
    }

    pub fn finish(self) -> Batch {
        Batch { columns: self.columns.into_iter().map(ColumnBuilder::finish).collect(), rows: self.rows }
    }
}
