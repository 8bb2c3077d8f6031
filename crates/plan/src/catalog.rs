//! What the planner needs to know about tables.

use tidewatch_types::TableId;
use tidewatch_types::key::KeyRange;

/// An index is known by its columns, which are positions in the table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexShape {
    pub columns: Vec<usize>,
    pub unique: bool,
}

/// Estimates decide only how fast a plan runs, never what it returns.
pub trait Statistics {
    fn rows(&self, table: TableId) -> usize;

    /// About how many different values a column holds.
    fn distinct(&self, table: TableId, column: usize) -> f64;

    /// About what share of the rows have a value in a column whose key is within `range`.
    fn share(&self, table: TableId, column: usize, range: &KeyRange) -> f64;

    /// The table's indexes, the one that it is stored by first.
    fn indexes(&self, table: TableId) -> Vec<IndexShape>;

    /// Whether a new live query should rather start without a new index of the table than wait for one.
    fn is_slow_to_index(&self, _table: TableId) -> bool {
        false
    }

    /// The position of ROWTIME, if the table is a stream or the [changes](TableId::changes) of a relation. Such a table
    /// has no index, and cannot be given one.
    fn rowtime(&self, _table: TableId) -> Option<usize> {
        None
    }
}

/// Names for `EXPLAIN`.
pub trait Names {
    fn table(&self, table: TableId) -> String;

    fn column(&self, table: TableId, column: usize) -> String;

    /// The name of a declared index on these columns, if there is one.
    fn index(&self, table: TableId, columns: &[usize]) -> Option<String>;
}
