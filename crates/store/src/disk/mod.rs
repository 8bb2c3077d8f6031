//! The durable copy of the database: a checkpoint, and a journal of the commits since.
//!
//! Reading stops at a damaged record, as it must at one that a crash tore. Two checks at start-up tell the two apart and
//! name a loss. The last synced commit, recorded in a file of its own, shows a journal that was cut short. The digest, a
//! sum of the hashes of all entries, shows a gap before the end.
//!
//! The blocks of streams, and large states of standing queries, are in files of their own that entries refer to. The
//! journal's record is still what commits them. Start-up checks the lengths of those files, and reads no block.

mod checkpoint;
mod directory;
mod entries;
mod files;
mod journal;
mod record;
mod state;
mod streams;
mod sweeper;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use foldhash::{HashMap, HashSet};
use tidewatch_types::{Error, Key, Result, Row, SqlState, TableId};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub(crate) use self::entries::{BLOCK, Entries, HEAD, Series, TAIL, put_words, words};
pub(crate) use self::files::{Cursor, Found, Place, Section};

use self::checkpoint::{COMMIT, Checkpoint, DEFINITION, DROPPED, ROW, STREAM, dropped_table, table_prefix};
use self::directory::{Directory, io_error};
use self::files::{Claims, Files};
use self::journal::Segment;
use self::record::RecordBuilder;
use self::streams::{Loader, Streams};
use crate::{RowChange, Stream, Table};

/// An open data directory.
pub struct Disk {
    /// The file of the journal whose turn it is.
    active: Segment,
    /// Gives back the other file, once the checkpoint has taken it in.
    resting: Option<JoinHandle<fjall::Result<Segment>>>,
    checkpoint: Arc<Checkpoint>,
    commit: u64,
    digests: Digests,
    streams: Streams,
    files: Files,
    /// Last, so that the lock is held until fjall has stopped.
    directory: Directory,
}

/// What a data directory held when it was opened.
#[derive(Default)]
pub struct Stored {
    /// 0 if nothing was ever committed.
    pub commit: u64,
    /// Names and their definitions, in order of name.
    pub definitions: Vec<(Vec<u8>, Vec<u8>)>,
    /// Each table's rows, in key order.
    pub rows: HashMap<TableId, Vec<(Key, Row)>>,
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
    /// Locks the directory, making it if need be, and reads all that it holds.
    pub fn open(path: &Path) -> Result<(Self, Stored)> {
        let directory = Directory::open(path)?;
        let failed = |cause| storage_error("read", &directory, cause);
        let checkpoint = Arc::new(Checkpoint::open(path).map_err(failed)?);
        let open = |number| Segment::open(path, number).map_err(|cause| failed(cause.into()));
        let (active, other) = (open(0)?, open(1)?);
        let files = Files::open(path).map_err(|cause| failed(cause.into()))?;
        let mut loader = Loader::new(files.list().map_err(|cause| failed(cause.into()))?);
        let (digests, streams) = Default::default();
        let mut disk = Self { active, resting: None, checkpoint, commit: 0, digests, streams, files, directory };
        disk.replay(&other).map_err(|cause| storage_error("read", &disk.directory, cause))?;
        let mut stored = disk.load(&mut loader)?;
        let claims = loader.finish(&mut disk.streams, &mut stored)?;
        disk.begin(other, claims).map_err(|cause| storage_error("write to", &disk.directory, cause))?;
        disk.forget_losses()?;
        Ok((disk, stored))
    }

    /// Brings the checkpoint as far as the journal goes without a gap.
    fn replay(&self, other: &Segment) -> fjall::Result<()> {
        let files = [self.active.read()?, other.read()?];
        let (mut commit, _) = self.checkpoint.position()?;
        let mut records: Vec<_> = files.iter().flat_map(|file| file.records()).collect();
        records.sort_by_key(|record| record.after);
        records.retain(|record| (record.after == commit).then(|| commit = record.commit).is_some());
        self.checkpoint.advance(&records)
    }

    fn load(&mut self, loader: &mut Loader) -> Result<Stored> {
        let failed = |cause| storage_error("read", &self.directory, cause);
        let (entries, (commit, digest)) = (&self.checkpoint.entries, self.checkpoint.position().map_err(failed)?);
        let mut dropped = HashSet::default();
        for entry in entries.prefix([DROPPED]) {
            dropped.extend(dropped_table(&entry.key().map_err(failed)?));
        }
        let mut stored = Stored { commit, ..Stored::default() };
        for entry in entries.range(..[DROPPED]) {
            let (key, value) = entry.into_inner().map_err(failed)?;
            match &*key {
                [COMMIT] => {}
                [DEFINITION, name @ ..] => {
                    self.digests.define(name, Some(&value));
                    stored.definitions.push((name.into(), value.to_vec()));
                }
                &[kind @ (ROW | STREAM), a, b, c, d, ref name @ ..] => {
                    let table = TableId(u32::from_be_bytes([a, b, c, d]));
                    if dropped.contains(&table) {
                        continue;
                    }
                    let hash = hash(&key, Some(&value));
                    self.digests.change_row(table, 0, hash);
                    match kind {
                        ROW => stored.rows.entry(table).or_default().push((Key::new(name), Row::from_packed(&value))),
                        _ => loader.add(table, name, &value, hash)?,
                    }
                }
                _ => return Err(self.directory.damaged("It has an entry of an unknown kind.".into())),
            }
        }
        self.commit = commit;
        self.check(digest, loader)?;
        dropped.into_iter().for_each(|table| self.checkpoint.sweeper.sweep(table));
        Ok(stored)
    }

    fn check(&self, digest: u64, loader: &Loader) -> Result<()> {
        let commit = self.commit;
        let detail = match self.directory.last_synced() {
            Some(synced) if synced > commit => format!("Commit {synced} was synced, but it ends at commit {commit}."),
            Some(_) if digest != self.digests.total => format!("Changes made before commit {commit} are missing."),
            Some(_) if let Some(loss) = loader.loss() => loss,
            // With the record deleted, any loss is accepted: what was read becomes the whole.
            _ => return Ok(()),
        };
        Err(self.directory.damaged(detail))
    }

    /// Starts the journal afresh, from what was loaded.
    fn begin(&mut self, mut other: Segment, claims: Claims) -> fjall::Result<()> {
        self.files.begin(claims)?;
        self.active.erase()?;
        other.erase()?;
        self.directory.sync()?;
        self.rest(other)?;
        self.active.append(&RecordBuilder::new().finish(self.commit, self.commit, self.digests.total))?;
        Ok(self.directory.record_synced(self.commit)?)
    }

    /// Has a file's records checkpointed, on a thread of its own.
    fn rest(&mut self, mut segment: Segment) -> fjall::Result<()> {
        let checkpoint = self.checkpoint.clone();
        let advance = move || {
            checkpoint.advance(&segment.read()?.records().collect::<Vec<_>>())?;
            Ok(segment.recycle().map(|()| segment)?)
        };
        self.resting = Some(thread::Builder::new().name("tidewatch-checkpoint".into()).spawn(advance)?);
        Ok(())
    }

    /// Gives the other file its turn, if it is ready. Only when this one is far overdue do commits wait for that.
    fn change_turns(&mut self) -> fjall::Result<()> {
        let Some(resting) = self.resting.take_if(|resting| resting.is_finished() || self.active.is_overfull()) else {
            return Ok(());
        };
        let rested = resting.join().unwrap_or(Err(fjall::Error::Poisoned))?;
        let full = std::mem::replace(&mut self.active, rested);
        self.rest(full)
    }

    /// Begins a set of writes that reach the disk all together or not at all.
    pub fn writes(&mut self) -> Writes<'_> {
        Writes { record: RecordBuilder::new(), key: Vec::new(), frees_space: false, failure: None, disk: self }
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.files.close();
        self.resting.take().map(JoinHandle::join);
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
        self.write_streams().map_err(|cause| io_error("write to", self.disk.directory.path(), &cause))?;
        let Self { disk, record, frees_space, .. } = self;
        let record = record.finish(std::mem::replace(&mut disk.commit, commit), commit, disk.digests.total);
        let mut write = || {
            disk.active.append(&record)?;
            disk.directory.record_synced(commit)?;
            disk.streams.synced();
            if frees_space || disk.active.is_full() { disk.change_turns() } else { Ok(()) }
        };
        write().map_err(|cause| storage_error("write to", &disk.directory, cause))
    }
}

fn storage_error(action: &str, directory: &Directory, cause: fjall::Error) -> Error {
    let path = directory.path();
    match cause {
        fjall::Error::Io(cause) | fjall::Error::Storage(fjall::LsmError::Io(cause)) => io_error(action, path, &cause),
        fjall::Error::Poisoned => io_error(action, path, &io::Error::other("an earlier write failed")),
        _ => Error::new(SqlState::DATA_CORRUPTED, format!("data directory \"{}\" is damaged", path.display()))
            .with_detail(format!("The storage layer reports: {cause:?}."))
            .with_hint("Restore a backup."),
    }
}

#[cfg(test)]
mod tests;
