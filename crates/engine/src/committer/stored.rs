//! How a root is kept on disk: each definition as JSON under its id, roles and grants, the marks of sequences, the rows of users'
//! tables, and every stream.

use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::PUBLIC_ID;
use tidewatch_store::{Logged, Stored, Writes};
use tidewatch_types::{Error, Result, SqlState, TableId};

use super::publisher::Entry;
use crate::root::Root;
use crate::sources::Slots;
use crate::streams::StateWrite;

/// Stored beside the definitions, so that the id of a dropped relation is never given out again.
const NEXT_ID: &[u8] = b"next id";
/// What comes before a sequence's id in the name of its mark.
const MARK: &[u8] = b"mark of ";
/// Likewise before the subject of a role, an owner or a grant.
const ACCESS: &[u8] = b"access to ";
/// The replication slots that are still to be dropped.
const SLOTS: &[u8] = b"abandoned slots";

pub(super) fn load(Stored { commit, definitions, mut rows, streams, .. }: Stored) -> Result<Root> {
    let (mut catalog, mut marks) = (Catalog::default(), Vec::new());
    if !definitions.is_empty() {
        // It may have been dropped or renamed. If it is there, it is among them.
        catalog.remove(PUBLIC_ID);
    }
    for (name, json) in definitions {
        match &*name {
            NEXT_ID => catalog.reserve_ids(serde_json::from_slice(&json).map_err(unreadable)?),
            SLOTS => {}
            _ if name.starts_with(MARK) => marks.push(serde_json::from_slice(&json).map_err(unreadable)?),
            _ if let Some(subject) = name.strip_prefix(ACCESS) => catalog.put(
                serde_json::from_slice(subject).map_err(unreadable)?,
                serde_json::from_slice(&json).map_err(unreadable)?,
            ),
            _ => catalog.insert(serde_json::from_slice(&json).map_err(unreadable)?),
        }
    }
    let mut root = Root::new(commit, catalog, |table| rows.remove(&table).unwrap_or_default())?;
    root.streams.extend(streams);
    marks.into_iter().for_each(|(id, mark)| root.counters.start(id, mark));
    Ok(root)
}

pub(super) fn load_slots(stored: &Stored) -> Result<Slots> {
    let Some((_, json)) = stored.definitions.iter().find(|(name, _)| name == SLOTS) else {
        return Ok(Slots::default());
    };
    serde_json::from_slice(json).map(Slots::new).map_err(unreadable)
}

fn unreadable(cause: serde_json::Error) -> Error {
    Error::new(SqlState::DATA_CORRUPTED, format!("could not read the catalog: {cause}"))
}

impl Logged for Entry {
    fn number(&self) -> Option<u64> {
        self.commit.as_ref().map(|commit| commit.number)
    }

    fn write(&self, writes: &mut Writes<'_>) {
        let Root { catalog, tables, streams, .. } = &*self.root;
        if let Some(before) = &self.catalog_before {
            write_catalog(before, &self.root, writes);
        }
        if let Some(slots) = &self.slots {
            writes.define(SLOTS, (!slots.is_empty()).then(|| json(slots)).as_deref());
        }
        self.root.counters.take_unwritten().into_iter().for_each(|id| write_mark(id, &self.root, writes));
        for (id, changes) in self.commit.iter().flat_map(|commit| &commit.changes) {
            // A window's reserve has no definition.
            if catalog.get(*id).is_none_or(|table| table.is_durable()) {
                writes.change_rows(*id, &tables[id], changes);
            }
        }
        for (id, _) in self.commit.iter().flat_map(|commit| &commit.appends).filter(|(id, _)| id.changed().is_none()) {
            writes.append(*id, &streams[id]);
        }
        for (id, state) in self.commit.iter().flat_map(|commit| &commit.states) {
            match state {
                StateWrite::Snapshot(snapshot) => writes.save_state(*id, snapshot),
                StateWrite::Record(record) => writes.extend_state(*id, record),
            }
        }
    }
}

fn write_catalog(before: &Catalog, root: &Root, writes: &mut Writes<'_>) {
    let after = &root.catalog;
    let changed = after.changes(before).filter_map(|[old, new]| new.or(old));
    for definition in changed.chain(after.get(PUBLIC_ID)) {
        let (id, new) = (definition.id, after.get(definition.id));
        writes.define(&id.0.to_be_bytes(), new.map(json).as_deref());
        if new.is_none() {
            let reserve = definition.as_window().and_then(|window| window.reserve);
            reserve.into_iter().chain([id]).for_each(|id| writes.drop_table(id));
        }
        if definition.as_sequence().is_some() {
            write_mark(id, root, writes);
        }
    }
    for (subject, [_, entry]) in after.access_changes(before) {
        writes.define(&[ACCESS, &json(&subject)].concat(), entry.map(json).as_deref());
    }
    writes.define(NEXT_ID, Some(&json(&after.next_id())));
}

fn write_mark(id: TableId, root: &Root, writes: &mut Writes<'_>) {
    let mark = root.counters.mark(id).map(|mark| json(&(id, mark)));
    writes.define(&[MARK, &id.0.to_be_bytes()].concat(), mark.as_deref());
}

fn json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the catalog is plain data")
}
