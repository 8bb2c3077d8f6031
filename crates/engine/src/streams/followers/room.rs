//! Refuses a commit that the followers have no room for, before any of them has seen it.

use tidewatch_store::RowChange;
use tidewatch_types::budget::size_text;
use tidewatch_types::{Error, Result, Row, SqlState, TableId};

use super::{Follower, Followers};
use crate::root::Root;

/// What a row takes on its way through a follower, besides its values.
const ROW_BYTES: usize = 96;

impl Followers {
    /// Refuses a commit whose new rows could reach a query that holds too much, since dropping its state would lose
    /// results. Likewise one that is too large for a follower to take in one step.
    pub fn check_room(&mut self, root: &Root, changes: &[(TableId, Vec<RowChange>)]) -> Result<()> {
        if self.lasting == 0 {
            return Ok(());
        }
        let most = root.memory.limits().template / 2;
        for (relation, bytes) in sizes(root, changes).filter(|(_, bytes)| *bytes > most) {
            if (0..self.lasting).any(|at| self.is_fed(at, [relation].into())) {
                return Err(too_large(root, relation, bytes, most));
            }
        }
        for at in 0..self.lasting {
            let Follower::Standing(standing) = &mut self.all[at] else { continue };
            let Err(refusal) = standing.check_room(root) else { continue };
            let written = changes.iter().filter(|(_, changes)| changes.iter().any(|change| change.new.is_some()));
            if self.is_fed(at, root.pending.keys().chain(written.map(|(table, _)| table)).copied().collect()) {
                return Err(refusal);
            }
        }
        Ok(())
    }
}

/// About how many bytes a commit brings to each table and stream.
fn sizes(root: &Root, changes: &[(TableId, Vec<RowChange>)]) -> impl Iterator<Item = (TableId, usize)> {
    let size = |row: &Option<Row>| row.as_ref().map_or(0, |row| row.len() + ROW_BYTES);
    let tables = changes.iter().map(move |(id, rows)| (*id, rows.iter().map(|it| size(&it.old) + size(&it.new)).sum()));
    let streams =
        root.pending.iter().map(|(id, rows)| (*id, rows.iter().map(|it| it.size() + it.rows * ROW_BYTES).sum()));
    tables.chain(streams)
}

fn too_large(root: &Root, relation: TableId, bytes: usize, most: usize) -> Error {
    let name = root.catalog.get(relation).map_or("", |definition| &definition.name);
    Error::new(SqlState::OUT_OF_MEMORY, format!("out of memory: the commit is too large for what follows \"{name}\""))
        .with_detail(format!("Its rows there take {}, and may take {}.", size_text(bytes), size_text(most)))
        .with_hint("Split it into several transactions, or start the server with a larger --max-template-memory.")
}
