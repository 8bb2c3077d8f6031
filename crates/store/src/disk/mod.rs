//! The durable copy of the database: a checkpoint, and a journal of the commits since.
//!
//! A record that a crash tore looks like one that is damaged. Three checks at start-up tell the two apart and name a loss.
//! A record is written only once the one before it is synced, so a whole one beyond a gap shows damage. The last synced
//! commit, recorded in a file of its own, shows a journal that was cut short. The digest, a sum of the hashes of all
//! entries, shows any that the checkpoint lacks.
//!
//! The blocks of streams, and large states of standing queries, are in files of their own that entries refer to. The
//! journal's record is still what commits them. Start-up checks the lengths of those files, and reads no block.

mod audit;
mod checkpoint;
mod directory;
mod draft;
mod entries;
mod files;
mod journal;
mod keeper;
mod load;
mod record;
mod recovery;
mod state;
mod streams;
mod synced;
mod trouble;

use std::io;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use tidewatch_types::{Error, Result, TableId};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub(crate) use self::directory::{FORMAT, check_format};
pub use self::draft::Draft;
pub(crate) use self::entries::{BLOCK, Entries, HEAD, Series, TAIL, put_words, words};
pub(crate) use self::files::{Cursor, Found, Place, Section};

use self::checkpoint::{Checkpoint, DEFINITION, DROPPED, ROW, table_prefix};
use self::directory::{Directory, io_error};
use self::files::Files;
use self::journal::Segment;
use self::keeper::Keeper;
use self::record::RecordBuilder;
use self::streams::{Loader, Streams};
use self::synced::Synced;
use crate::{RowChange, SortedRows, Stream, Table};

/// An open data directory.
pub struct Disk {
    /// The file of the journal whose turn it is.
    active: Segment,
    /// It has the other file, and the checkpoint.
    keeper: Keeper,
    synced: Synced,
    /// What went wrong once the last commit was safe. It is the next one that fails.
    failure: Option<Error>,
    commit: u64,
    digests: Digests,
    streams: Streams,
    files: Files,
    /// Last, so that the lock is held until the keeper has stopped.
    directory: Directory,
}

/// What a data directory held when it was opened.
#[derive(Default)]
pub struct Stored {
    /// 0 if nothing was ever committed.
    pub commit: u64,
    /// Names and their definitions, in order of name.
    pub definitions: Vec<(Vec<u8>, Vec<u8>)>,
    pub rows: HashMap<TableId, SortedRows>,
    /// The streams that have been appended to.
    pub streams: HashMap<TableId, Arc<Stream>>,
    /// Each state log: its snapshot, then its records, in order.
    pub states: HashMap<TableId, Vec<Vec<u8>>>,
}

/// The sums of the hashes of entries. Each table has its own, so that it can be dropped without being read.
#[derive(Default)]
struct Digests {
    tables: HashMap<TableId, u64>,
    definitions: HashMap<Vec<u8>, u64>,
    total: u64,
}

impl Digests {
    fn change_row(&mut self, table: TableId, old: u64, new: u64) {
        for digest in [self.tables.entry(table).or_default(), &mut self.total] {
            *digest = digest.wrapping_sub(old).wrapping_add(new);
        }
    }

    fn define(&mut self, name: &[u8], new: Option<&[u8]>) {
        let old = self.definitions.remove(name).unwrap_or(0);
        self.definitions.extend(new.map(|_| (name.into(), hash(name, new))));
        self.total = self.total.wrapping_sub(old).wrapping_add(hash(name, new));
    }

    /// Returns whether the table ever had entries.
    fn drop_table(&mut self, table: TableId) -> bool {
        self.tables.remove(&table).inspect(|digest| self.total = self.total.wrapping_sub(*digest)).is_some()
    }
}

fn hash(key: &[u8], value: Option<&[u8]>) -> u64 {
    value.map_or(0, |value| xxh3_64_with_seed(value, xxh3_64(key)))
}

impl Disk {
    /// How much a file of the journal takes by default, before a checkpoint is made of it.
    pub const JOURNAL_BYTES: u64 = 32 << 20;

    /// Locks the directory, making it if need be, and reads all that it holds.
    pub fn open(path: &Path) -> Result<(Self, Stored)> {
        Self::open_with(path, Self::JOURNAL_BYTES)
    }

    /// Likewise, with another size for each file of the journal.
    pub fn open_with(path: &Path, journal_bytes: u64) -> Result<(Self, Stored)> {
        let (directory, failed) = (Directory::open(path)?, |cause| io_error("open", path, &cause));
        // The start that made it may have ended before its syncs.
        directory.sync()?;
        let (checkpoint, synced) = (Checkpoint::open(path)?, Synced::new(path));
        let mut journal = [Segment::open(path, 0, journal_bytes)?, Segment::open(path, 1, journal_bytes)?];
        let mut files = Files::open(path).map_err(failed)?;
        let (mut loader, mut streams) = (Loader::new(files.list().map_err(failed)?), Streams::default());
        let (mut stored, digests) = recovery::recover(&checkpoint, &journal, &synced, &mut loader)?;
        let claims = loader.finish(&mut streams, &mut stored)?;

        // The journal starts afresh, from what was loaded.
        journal.iter_mut().try_for_each(Segment::erase)?;
        let ([active, rested], dropped, commit) = (journal, checkpoint.dropped()?, stored.commit);
        let keeper = Keeper::start(checkpoint, dropped, rested)?;
        files.begin(claims).map_err(failed)?;
        let mut disk = Self { active, keeper, synced, failure: None, commit, digests, streams, files, directory };
        disk.active.append(&RecordBuilder::new().finish(commit, commit, disk.digests.total))?;
        disk.synced.record(commit)?;
        disk.synced.sync()?;
        disk.directory.sync()?;
        disk.forget_losses()?;
        Ok((disk, stored))
    }

    /// Only when the journal's file is far overdue do commits wait for the other.
    fn after_commit(&mut self, wants_checkpoint: bool) -> Result<()> {
        self.streams.synced();
        self.synced.record(self.commit)?;
        if self.active.is_overfull() {
            self.keeper.wait()?;
        }
        if wants_checkpoint || self.active.is_full() {
            self.keeper.change_turns(&mut self.active);
        }
        Ok(())
    }

    /// Begins a set of writes that reach the disk all together or not at all.
    pub fn writes(&mut self) -> Writes<'_> {
        Writes { record: RecordBuilder::new(), key: Vec::new(), frees_space: false, failure: None, disk: self }
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.files.close();
        self.synced.sync().ok();
    }
}

/// Later writes to a key win over earlier ones. Unless [`sync`](Self::sync) succeeds, the disk must not be used again.
pub struct Writes<'a> {
    disk: &'a mut Disk,
    record: RecordBuilder,
    key: Vec<u8>,
    /// Whether a table is dropped, whose rows are swept only once a checkpoint has that.
    frees_space: bool,
    /// Why a file could not be written, for the sync to report.
    failure: Option<io::Error>,
}

impl Writes<'_> {
    /// Stores changes that each keep their row's key, as those of [`Table::net`] do.
    pub fn change_rows(&mut self, id: TableId, table: &Table, changes: &[RowChange]) {
        for RowChange { old, new } in changes {
            let Some(row) = new.as_ref().or(old.as_ref()) else { continue };
            self.put(&table_prefix(ROW, id), &table.key_of(row), new.as_deref());
            self.disk.digests.change_row(id, hash(&self.key, old.as_deref()), hash(&self.key, new.as_deref()));
        }
    }

    /// Adds, replaces or removes a definition.
    pub fn define(&mut self, name: &[u8], definition: Option<&[u8]>) {
        self.put(&[DEFINITION], name, definition);
        self.disk.digests.define(name, definition);
    }

    /// Forgets the rows, the stream and the state log of an id at once, and frees their space in the background. The
    /// id must not be used again.
    pub fn drop_table(&mut self, id: TableId) {
        self.disk.streams.remove(id);
        if self.disk.digests.drop_table(id) {
            self.put(&table_prefix(DROPPED, id), &[], Some(&[]));
            self.frees_space = true;
        }
    }

    fn put(&mut self, prefix: &[u8], name: &[u8], new: Option<&[u8]>) {
        self.key.clear();
        self.key.extend_from_slice(prefix);
        self.key.extend_from_slice(name);
        self.record.put(&self.key, new);
    }

    /// Returns once the writes, and `commit` as the last commit's number, would survive a power cut.
    pub fn sync(mut self, commit: u64) -> Result<()> {
        self.disk.failure.take().map_or_else(|| self.disk.keeper.check(), Err)?;
        self.write_streams().map_err(|cause| io_error("write to", self.disk.directory.path(), &cause))?;
        let Self { disk, record, frees_space, .. } = self;
        disk.active.append(&record.finish(std::mem::replace(&mut disk.commit, commit), commit, disk.digests.total))?;
        disk.failure = disk.after_commit(frees_space).err();
        Ok(())
    }
}

#[cfg(test)]
mod tests;
