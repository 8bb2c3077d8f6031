//! What operators need from whoever holds the tables.

use std::ops::RangeInclusive;
use std::sync::Arc;

use tidewatch_types::key::KeyRange;
use tidewatch_types::{Batch, Key, Result, Row, TableId, Type};

pub type Columns = Box<dyn Iterator<Item = Batch> + Send>;

/// A stream's rows, which may have to be read from disk.
pub type Retained = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// Takes an entry of an index, and says whether it wants the next.
pub type Visitor<'a> = &'a mut dyn FnMut(&Key, &Row) -> bool;

/// All tables as of one commit.
pub trait Tables: Send + Sync {
    /// Visits, in order and until `visit` says false, the entries within `range` of the index on the columns `index`.
    /// With no columns, that is the index by which the table is stored. An entry's key begins with those columns and
    /// is unique.
    ///
    /// Returns false if there is no such index.
    fn scan(&self, table: TableId, index: &[usize], range: &KeyRange, visit: Visitor<'_>) -> bool;

    /// All of a table's rows in the order in which it is stored, if it has a faster way to give them than
    /// [`scan`](Self::scan). `columns` are ascending positions, with their types. No batch is empty. If it
    /// `may_keep` them, a later call may be quicker still.
    fn columns(&self, table: TableId, columns: Vec<(usize, Type)>, may_keep: bool) -> Option<Columns>;

    /// Those of a stream's retained rows whose ROWTIME is within `times`, in the order in which they came. `columns` are
    /// ascending positions.
    fn retained(&self, stream: TableId, columns: &[usize], times: RangeInclusive<i64>) -> Retained;

    /// The key that `row` has, or would have, in that index.
    fn entry_key(&self, table: TableId, index: &[usize], row: &Row) -> Key;

    /// Likewise for many rows, which tables in another process answer in one go.
    fn entry_keys(&self, table: TableId, index: &[usize], rows: Vec<Row>) -> Vec<Key> {
        rows.iter().map(|row| self.entry_key(table, index, row)).collect()
    }

    /// If the tables are in another process, a copy of them that has fetched the start of all these ranges in one go.
    fn prefetch(&self, _: TableId, _index: &[usize], _: &mut dyn Iterator<Item = KeyRange>) -> Option<Arc<dyn Tables>> {
        None
    }

    /// Asked between batches. An error stops the query.
    fn check_cancelled(&self) -> Result<()> {
        Ok(())
    }
}
