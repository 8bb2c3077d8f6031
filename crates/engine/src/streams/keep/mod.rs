//! Applies a window's `KEEP` policy to its table.
//!
//! The table is stored by partition and then by rank, so the next row to be pushed out is always at one end of a range
//! of keys. All that a [`Keeper`] holds itself can be worked out again from the rows.

mod arrivals;
mod expiry;
mod ranks;
mod shelves;

use std::sync::Arc;

use tidewatch_sql::catalog::{Definition, KeepCount, Window};
use tidewatch_store::RowChange;
use tidewatch_types::{Batch, Error, Result, Row, TableId, row};

use self::arrivals::Arrivals;
use self::expiry::Expiry;
use self::ranks::Ranks;
use self::shelves::Shelves;
use crate::root::Root;

pub(crate) struct Keeper {
    definition: Arc<Definition>,
    expiry: Expiry,
    /// For a policy that keeps so many rows of each partition, other than `LAST`.
    ranks: Option<Ranks>,
    arrivals: Arrivals,
}

impl Keeper {
    /// Takes over the rows that the window has in `root`. If another policy kept them, the next step puts them right.
    pub fn new(definition: &Arc<Definition>, root: &Root) -> Result<Self> {
        let window = window(definition);
        let tables = definition.tables().map(|id| root.table(id).map(|table| &**table));
        let tables = tables.collect::<Result<Vec<_>>>()?;
        Ok(Self {
            definition: definition.clone(),
            expiry: Expiry::new(definition, &tables)?,
            ranks: Ranks::new(window, &tables),
            arrivals: Arrivals::new(definition, &tables),
        })
    }

    /// Applies new rows and the watermark to the window's tables, and gives their net changes. `rows` have the stored
    /// columns without the arrival. `deleted` is what users did to the window since the last step, and is in `root` already.
    pub fn step(
        &mut self,
        root: &mut Root,
        rows: &[Batch],
        watermark: i64,
        deleted: &[RowChange],
    ) -> Result<Vec<(TableId, Vec<RowChange>)>> {
        let is_due = self.due(root).is_some_and(|due| due <= watermark);
        if rows.is_empty() && deleted.is_empty() && !is_due {
            return Ok(Vec::new());
        }
        let window = window(&self.definition);
        let kept = self.expiry.kept_at(watermark);
        let mut shelves = Shelves::open(&self.definition, root, &mut self.expiry)?;
        for row in deleted.iter().filter_map(|change| change.old.as_ref()) {
            shelves.forget(row);
            self.ranks.iter_mut().for_each(|ranks| ranks.note_deleted(row, &mut shelves));
        }
        while let Some(row) = shelves.expire(kept.from) {
            self.ranks.iter_mut().for_each(|ranks| ranks.note_expired(&row));
        }
        self.ranks.iter_mut().for_each(|ranks| ranks.settle(&mut shelves));
        shelves.note_rearranged();

        let mut offers = self.arrivals.offers(window, rows, kept.from);
        match &mut self.ranks {
            Some(ranks) => ranks.admit(&mut offers, kept.leaves_first, &mut shelves),
            None if window.count == Some(KeepCount::Last) => {
                offers.latest().for_each(|(key, row)| shelves.show_if_later(key, row));
            }
            None => offers.all().for_each(|(key, row)| shelves.show(key, row)),
        }
        Ok(shelves.close(root))
    }

    /// The least watermark at which a step has something to do.
    pub fn due(&self, root: &Root) -> Option<i64> {
        if self.ranks.as_ref().is_some_and(Ranks::is_unsettled) {
            return Some(i64::MIN);
        }
        self.expiry.due(root.tables.get(&self.definition.id)?)
    }

    /// The rows that steps could not store, each with the cause.
    pub fn take_rejected(&mut self) -> Vec<(Row, Error)> {
        std::mem::take(&mut self.arrivals.rejected)
    }
}

fn window(definition: &Definition) -> &Window {
    definition.as_window().expect("only a window has a keeper")
}

/// A stored row's ROWTIME or arrival, neither of which is ever NULL.
fn number(row: &Row, column: usize) -> i64 {
    row::cell(row, column).value().as_int().unwrap_or_default()
}
