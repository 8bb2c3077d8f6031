//! Tables that `ALTER TABLE` has rewritten. Each is a new table whose rows are all inserted, but to those who follow
//! its `CHANGES` nothing has happened.

use std::collections::BTreeSet;
use std::sync::Arc;

use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::{Definition, Trigger};
use tidewatch_store::RowChange;
use tidewatch_types::{Error, Result, SqlState, TableId};

use super::Transaction;
use crate::root::Root;

impl Transaction {
    /// Takes note that the table `new` has just been given the rows of `old`. `before` is the root that had that.
    pub fn note_rewrite(&mut self, before: &Root, old: &Definition, new: TableId) -> Result<()> {
        let rows = before.table(old.id)?;
        let earlier = self.root.rewritten.get(&old.id).or(self.base.tables.get(&old.id));
        if !earlier.map_or(rows.is_empty(), |it| it.has_same_rows(rows)) && is_ruled(&self.root.catalog, new) {
            let message = format!("cannot alter \"{}\" because a rule has yet to run on its changes", old.name);
            return Err(Error::new(SqlState::OBJECT_IN_USE, message).with_hint("Commit first, or alter it first."));
        }
        self.note_moved(new)
    }

    /// Takes note that the rows which a new table has so far were only moved there.
    pub fn note_moved(&mut self, new: TableId) -> Result<()> {
        let (table, root) = (self.root.table(new)?.clone(), Arc::make_mut(&mut self.root));
        root.rewritten.insert(new, table);
        Ok(())
    }
}

impl Root {
    /// Takes from a commit's `changes` those that it has really made, and leaves those that only moved rows.
    pub fn take_real_changes(
        &mut self,
        changes: &mut Vec<(TableId, Vec<RowChange>)>,
    ) -> Vec<(TableId, Vec<RowChange>)> {
        let mut real = std::mem::take(changes);
        if self.rewritten.is_empty() {
            return real;
        }
        for (id, moved) in std::mem::take(&mut self.rewritten) {
            let Some(table) = self.tables.get(&id).filter(|_| !moved.is_empty()) else { continue };
            let change = |key| RowChange { old: moved.get(key).cloned(), new: table.get(key).cloned() };
            let since: Vec<_> = moved.changed_keys(table).map(change).collect();
            real.retain(|(other, _)| *other != id);
            real.extend((!since.is_empty()).then_some((id, since)));
            changes.push((id, moved.rows().cloned().map(RowChange::insert).collect()));
        }
        real
    }
}

/// Whether a rule runs on the changes of a table, or of a view over it.
fn is_ruled(catalog: &Catalog, table: TableId) -> bool {
    let (mut pending, mut seen) = (vec![table], BTreeSet::new());
    while let Some(id) = pending.pop() {
        for dependent in catalog.dependents(id) {
            if dependent.as_rule().is_some_and(|rule| rule.trigger == Trigger::Changes(id)) {
                return true;
            }
            let reads_it = dependent.as_view().is_some() || dependent.kind.is_routine();
            pending.extend((reads_it && seen.insert(dependent.id)).then_some(dependent.id));
        }
    }
    false
}
