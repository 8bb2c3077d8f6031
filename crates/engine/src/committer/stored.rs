//! How a root is kept on disk: each definition as JSON under its id, roles and grants, the marks of sequences, the rows of users'
//! tables, and every stream.

use std::sync::Arc;

use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::PUBLIC_ID;
use tidewatch_store::{Disk, Image, Logged, Stored, Writes};
use tidewatch_types::{Error, Result, SqlState, TableId};

use super::publisher::Entry;
use crate::counters::Position;
use crate::root::Root;
use crate::sources::Slots;
use crate::streams::StateWrite;

/// Stored beside the definitions, so that the id of a dropped relation is never given out again.
const NEXT_ID: &[u8] = b"next id";
/// What comes before a sequence's id in the name of its mark.
const MARK: &[u8] = b"mark of ";
/// Likewise before the subject of a role, an owner or a grant.
const ACCESS: &[u8] = b"access to ";
const RESTORED_AT: &[u8] = b"restored at";
/// The replication slots that are still to be dropped.
const SLOTS: &[u8] = b"abandoned slots";

pub(super) fn load(Stored { commit, definitions, mut rows, streams, .. }: Stored) -> Result<Root> {
    let (mut catalog, mut marks, mut restored_at) = (Catalog::default(), Vec::new(), 0);
    if !definitions.is_empty() {
        // It may have been dropped or renamed. If it is there, it is among them.
        catalog.remove(PUBLIC_ID);
    }
    for (name, json) in definitions {
        match &*name {
            NEXT_ID => catalog.reserve_ids(serde_json::from_slice(&json).map_err(unreadable)?),
            SLOTS => {}
            RESTORED_AT => restored_at = serde_json::from_slice(&json).map_err(unreadable)?,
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
    root.restored_at = restored_at;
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
            if is_durable(catalog, *id) {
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
    catalog_entries(before, after).for_each(|(name, entry)| writes.define(&name, entry.as_deref()));
    for [old, new] in after.changes(before) {
        if let Some(dropped) = old.filter(|_| new.is_none()) {
            let reserve = dropped.as_window().and_then(|window| window.reserve);
            reserve.into_iter().chain([dropped.id]).for_each(|id| writes.drop_table(id));
        }
        if let Some(sequence) = new.or(old).filter(|it| it.as_sequence().is_some()) {
            write_mark(sequence.id, root, writes);
        }
    }
}

/// The names whose entries differ between two catalogs, each with its new entry.
fn catalog_entries<'a>(before: &'a Catalog, after: &'a Catalog) -> impl Iterator<Item = (Vec<u8>, Option<Vec<u8>>)> {
    let changed = after.changes(before).filter_map(|[old, new]| new.or(old)).chain(after.get(PUBLIC_ID));
    let definitions = changed.map(|it| (it.id.0.to_be_bytes().into(), after.get(it.id).map(json)));
    let access =
        after.access_changes(before).map(|(subject, [_, new])| ([ACCESS, &json(&subject)].concat(), new.map(json)));
    definitions.chain(access).chain([(NEXT_ID.into(), Some(json(&after.next_id())))])
}

fn write_mark(id: TableId, root: &Root, writes: &mut Writes<'_>) {
    writes.define(&mark_name(id), root.counters.mark(id).map(|mark| json(&(id, mark))).as_deref());
}

fn mark_name(id: TableId) -> Vec<u8> {
    [MARK, &id.0.to_be_bytes()].concat()
}

/// A window's reserve has no definition.
fn is_durable(catalog: &Catalog, table: TableId) -> bool {
    catalog.get(table).is_none_or(|table| table.is_durable())
}

/// All that the disk would have of a root, given where its sequences stood and the states of its followers.
pub fn image(root: Arc<Root>, positions: Vec<(TableId, Position)>, states: Vec<(TableId, Vec<u8>)>) -> Image {
    let new = Catalog::default();
    let catalog = catalog_entries(&new, &root.catalog).filter_map(|(name, entry)| Some((name, entry?)));
    let definitions = catalog.chain(positions.iter().map(|mark| (mark_name(mark.0), json(mark)))).collect();
    let tables = root.tables.clone().into_iter().filter(|(id, _)| is_durable(&root.catalog, *id)).collect();
    let streams = root.streams.clone().into_iter().filter(|(id, it)| id.changed().is_none() && it.last_commit() > 0);
    Image { commit: root.commit, definitions, tables, streams: streams.collect(), states }
}

/// Has a disk that was filled from a backup go on from `commit`, and closes it.
pub fn begin_again(mut disk: Disk, commit: u64) -> Result<()> {
    let mut writes = disk.writes();
    writes.define(RESTORED_AT, Some(&json(&commit)));
    writes.sync(commit)
}

fn json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the catalog is plain data")
}
