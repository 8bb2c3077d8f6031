//! All the streams and state logs of a data directory: reading them at start-up, and writing them in each sync.

use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use tidewatch_types::{Error, Result, SqlState, TableId};

use super::entries::{BLOCK, Entries, HEAD, STATE, TAIL};
use super::files::{Claims, Place};
use super::state::StateLog;
use super::{Disk, Stored, Writes};
use crate::Stream;
use crate::stream::{LoadingStream, StoredStream};

#[derive(Default)]
pub(super) struct Streams {
    streams: HashMap<TableId, StoredStream>,
    states: HashMap<TableId, StateLog>,
    /// The state logs that start-up could not read.
    damaged: Vec<TableId>,
    /// The latest state of each stream that the sync under way is to write.
    changed: HashMap<TableId, Arc<Stream>>,
    /// What that sync replaces. Until it has succeeded a crash would bring these back, so they keep their files.
    replaced_streams: Vec<Arc<Stream>>,
    replaced_states: Vec<Place>,
}

impl Streams {
    pub fn remove(&mut self, id: TableId) {
        self.changed.remove(&id);
        self.replaced_streams.extend(self.streams.remove(&id).and_then(StoredStream::into_written));
        self.replaced_states.extend(self.states.remove(&id).into_iter().flat_map(StateLog::into_places));
    }

    pub fn synced(&mut self) {
        self.replaced_streams.clear();
        self.replaced_states.clear();
    }
}

impl Disk {
    /// Removes the entries of what was lost, once that has been accepted, so that the next start does not name it.
    pub(super) fn forget_losses(&mut self) -> Result<()> {
        let (damaged, commit) = (std::mem::take(&mut self.streams.damaged), self.commit);
        if damaged.is_empty() && self.streams.changed.is_empty() {
            return Ok(());
        }
        let mut writes = self.writes();
        damaged.into_iter().for_each(|id| writes.clear_state(id));
        writes.sync(commit)
    }
}

impl Writes<'_> {
    /// Stores a stream as it is now. It must be the one that was last stored under this id, with commits appended.
    pub fn append(&mut self, id: TableId, stream: &Arc<Stream>) {
        self.disk.streams.changed.insert(id, stream.clone());
    }

    /// Replaces the whole of a standing query's state log with a snapshot, of any size.
    pub fn save_state(&mut self, id: TableId, snapshot: &[u8]) {
        self.clear_state(id);
        self.extend_state(id, snapshot);
    }

    /// Adds a record to a state log.
    pub fn extend_state(&mut self, id: TableId, record: &[u8]) {
        let (streams, mut entries) = self.entries(id);
        if let Err(cause) = streams.states.entry(id).or_default().push(record, &mut entries) {
            self.failure.get_or_insert(cause);
        }
    }

    fn clear_state(&mut self, id: TableId) {
        let (streams, mut entries) = self.entries(id);
        streams.replaced_states.extend(streams.states.entry(id).or_default().clear(&mut entries));
    }

    /// Adds the changed streams to the record, and syncs the files that it refers to.
    pub(super) fn write_streams(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        for (id, stream) in std::mem::take(&mut self.disk.streams.changed) {
            let (streams, mut entries) = self.entries(id);
            streams.replaced_streams.extend(streams.streams.entry(id).or_default().write(stream, &mut entries)?);
        }
        self.disk.files.sync()
    }

    fn entries(&mut self, id: TableId) -> (&mut Streams, Entries<'_>) {
        let Disk { streams, digests, files, .. } = self.disk;
        (streams, Entries { id, record: &mut self.record, digests, files })
    }
}

/// Gathers entries at start-up, in order of key.
pub(super) struct Loader {
    claims: Claims,
    streams: HashMap<TableId, LoadingStream>,
    states: HashMap<TableId, (StateLog, Records)>,
}

/// Those of a state log, or the first damage that was found among them.
type Records = Result<Vec<Vec<u8>>>;

impl Loader {
    pub fn new(claims: Claims) -> Self {
        Self { claims, streams: HashMap::default(), states: HashMap::default() }
    }

    /// `name` is what follows the id in the entry's key.
    pub fn add(&mut self, id: TableId, name: &[u8], entry: &[u8], hash: u64) -> Result<()> {
        let unknown = || Error::new(SqlState::DATA_CORRUPTED, "a stream has a stored entry of an unknown kind");
        let (&[kind], &number) = name.split_last_chunk().ok_or_else(unknown)? else { return Err(unknown()) };
        let (number, files) = (u64::from_be_bytes(number), &mut self.claims.of(id));
        match kind {
            BLOCK => self.streams.entry(id).or_default().add_block(number, entry, files),
            HEAD => self.streams.entry(id).or_default().add_head(number, entry, hash),
            TAIL => self.streams.entry(id).or_default().add_to_tail(number, entry, hash),
            STATE => {
                let (log, records) = self.states.entry(id).or_insert_with(|| (StateLog::default(), Ok(Vec::new())));
                match (log.load(number, entry, hash, files), &mut *records) {
                    (Ok(record), Ok(records)) => records.push(record),
                    (Err(cause), Ok(_)) if cause.code == SqlState::DATA_CORRUPTED => *records = Err(cause),
                    (Err(cause), Ok(_)) => return Err(cause),
                    (_, Err(_)) => {}
                }
                Ok(())
            }
            _ => Err(unknown()),
        }
    }

    /// Describes something that was synced and cannot be read, if there is any.
    pub fn loss(&self) -> Option<Error> {
        let damaged = || self.states.values().find_map(|(_, records)| records.as_ref().err().cloned());
        self.claims.shortfall().or_else(damaged)
    }

    /// A state log that is damaged is left out of `stored`, as is a block that is not all there.
    pub fn finish(self, streams: &mut Streams, stored: &mut Stored) -> Result<Claims> {
        for (id, loading) in self.streams {
            let (kept, stream) = loading.finish()?;
            streams.changed.extend(kept.has_missing_blocks().then(|| (id, stream.clone())));
            streams.streams.insert(id, kept);
            stored.streams.insert(id, stream);
        }
        for (id, (log, records)) in self.states {
            streams.states.insert(id, log);
            match records {
                Ok(records) => drop(stored.states.insert(id, records)),
                Err(_) => streams.damaged.push(id),
            }
        }
        Ok(self.claims)
    }
}
