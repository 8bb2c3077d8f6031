//! The tables that a stage's plan reads: those of a commit, and the rows that have just [arrived](ARRIVED).

use std::ops::RangeInclusive;
use std::sync::Arc;

use tidewatch_plan::ARRIVED;
use tidewatch_types::key::KeyRange;
use tidewatch_types::{Batch, Key, Result, Row, TableId, Type};

use crate::tables::{Columns, Retained, Tables, Visitor};

pub(super) struct WithArrived {
    pub tables: Arc<dyn Tables>,
    pub rows: Vec<Batch>,
}

impl Tables for WithArrived {
    fn scan(&self, table: TableId, index: &[usize], range: &KeyRange, visit: Visitor<'_>) -> bool {
        self.tables.scan(table, index, range, visit)
    }

    fn columns(&self, table: TableId, columns: Vec<(usize, Type)>, may_keep: bool) -> Option<Columns> {
        self.tables.columns(table, columns, may_keep)
    }

    fn retained(&self, stream: TableId, columns: &[usize], times: RangeInclusive<i64>) -> Retained {
        if stream != ARRIVED {
            return self.tables.retained(stream, columns, times);
        }
        Box::new(Vec::from_iter(self.rows.iter().map(|batch| Ok(batch.select(columns)))).into_iter())
    }

    fn entry_key(&self, table: TableId, index: &[usize], row: &Row) -> Key {
        self.tables.entry_key(table, index, row)
    }

    fn prefetch(
        &self,
        table: TableId,
        index: &[usize],
        ranges: &mut dyn Iterator<Item = KeyRange>,
    ) -> Option<Arc<dyn Tables>> {
        self.tables.prefetch(table, index, ranges)
    }

    fn check_cancelled(&self) -> Result<()> {
        self.tables.check_cancelled()
    }
}
