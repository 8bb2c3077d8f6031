//! How a root is kept on disk: each definition as JSON under its id, and the rows of users' tables.

use std::sync::Arc;

use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::{Definition, SYSTEM};
use tidewatch_store::{Logged, Stored, Writes};
use tidewatch_types::{Error, Result, SqlState, TableId};

use super::publisher::Entry;
use crate::root::Root;

/// Stored beside the definitions, so that the id of a dropped relation is never given out again.
const NEXT_ID: &[u8] = b"next id";

pub(super) fn load(Stored { commit, definitions, mut rows }: Stored) -> Result<Root> {
    let unreadable = |cause| Error::new(SqlState::DATA_CORRUPTED, format!("could not read the catalog: {cause}"));
    let mut catalog = Catalog::default();
    for (name, json) in definitions {
        match &*name {
            NEXT_ID => catalog.reserve_ids(serde_json::from_slice(&json).map_err(unreadable)?),
            _ => catalog.insert(serde_json::from_slice(&json).map_err(unreadable)?),
        }
    }
    Root::new(commit, catalog, |table| rows.remove(&table).unwrap_or_default())
}

impl Logged for Entry {
    fn number(&self) -> Option<u64> {
        self.commit.as_ref().map(|commit| commit.number)
    }

    fn write(&self, writes: &mut Writes<'_>) {
        let Root { catalog, tables, .. } = &*self.root;
        if let Some(before) = &self.catalog_before {
            write_catalog(before, catalog, writes);
        }
        for (id, changes) in self.commit.iter().flat_map(|commit| &commit.changes) {
            if catalog.get(*id).is_some_and(|table| table.schema != SYSTEM) {
                writes.change_rows(*id, &tables[id], changes);
            }
        }
    }
}

fn write_catalog(before: &Catalog, after: &Catalog, writes: &mut Writes<'_>) {
    let name = |id: TableId| id.0.to_be_bytes();
    for dropped in before.definitions().filter(|old| after.get(old.id).is_none()) {
        writes.define(&name(dropped.id), None);
        writes.drop_table(dropped.id);
    }
    let is_new = |new: &&Arc<Definition>| before.get(new.id).is_none_or(|old| !Arc::ptr_eq(old, new));
    for definition in after.definitions().filter(is_new) {
        writes.define(&name(definition.id), Some(&json(definition)));
    }
    writes.define(NEXT_ID, Some(&json(&after.next_id())));
}

fn json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the catalog is plain data")
}
