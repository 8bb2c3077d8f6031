//! The durable copy of the database, in one fjall keyspace.
//!
//! | key | value |
//! |---|---|
//! | `c` | the last commit's number, and the digest of everything else |
//! | `d` name | a definition |
//! | `r` table, key | a row |
//! | `x` table | nothing: the table was dropped, and its rows are still to be swept |
//!
//! fjall's recovery stops without a word at a damaged journal entry. Two checks at start-up name the loss. The last
//! synced commit, recorded in a file of its own, shows a journal that was cut short. The digest, a sum of the hashes
//! of all entries, shows a gap before the end.

use std::path::Path;

use fjall::{Database, Keyspace, KeyspaceCreateOptions, OwnedWriteBatch, PersistMode};
use foldhash::{HashMap, HashSet};
use tidewatch_types::{Error, Key, Result, Row, SqlState, TableId};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::directory::{Directory, io_error};
use crate::sweeper::Sweeper;
use crate::{RowChange, Table};

const COMMIT: u8 = b'c';
const DEFINITION: u8 = b'd';
pub(crate) const ROW: u8 = b'r';
pub(crate) const DROPPED: u8 = b'x';

/// The start of the keys of one kind that belong to a table.
pub(crate) fn table_prefix(kind: u8, table: TableId) -> [u8; 5] {
    let [a, b, c, d] = table.0.to_be_bytes();
    [kind, a, b, c, d]
}

/// An open data directory.
pub struct Disk {
    sweeper: Sweeper,
    entries: Keyspace,
    database: Database,
    digests: Digests,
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

    /// Returns whether the table ever had rows.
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
        // Only start-up reads, and reads everything once, so a block cache and filters would be of no use.
        let builder = Database::builder(path.join("tables")).cache_size(1 << 20).manual_journal_persist(true);
        let database = builder.open().map_err(failed)?;
        let options = || KeyspaceCreateOptions::default().filter_policy(fjall::config::FilterPolicy::disabled());
        let entries = database.keyspace("entries", options).map_err(failed)?;
        let sweeper = Sweeper::start(database.clone(), entries.clone()).map_err(|cause| failed(cause.into()))?;
        let mut disk = Self { sweeper, entries, database, digests: Digests::default(), directory };
        let stored = disk.load()?;
        Ok((disk, stored))
    }

    fn load(&mut self) -> Result<Stored> {
        let failed = |cause| storage_error("read", &self.directory, cause);
        let table_of = |id: [u8; 4]| TableId(u32::from_be_bytes(id));
        let mut dropped = HashSet::default();
        for entry in self.entries.prefix([DROPPED]) {
            dropped.extend(entry.key().map_err(failed)?.last_chunk().copied().map(table_of));
        }
        let (mut stored, mut digest) = (Stored::default(), 0);
        for entry in self.entries.range(..[DROPPED]) {
            let (key, value) = entry.into_inner().map_err(failed)?;
            match (&*key, value.as_chunks().0) {
                ([COMMIT], &[commit, sum]) => (stored.commit, digest) = [commit, sum].map(u64::from_be_bytes).into(),
                ([DEFINITION, name @ ..], _) => {
                    self.digests.define(name, Some(&value));
                    stored.definitions.push((name.into(), value.to_vec()));
                }
                (&[ROW, a, b, c, d, ref row_key @ ..], _) => {
                    let table = table_of([a, b, c, d]);
                    if !dropped.contains(&table) {
                        self.digests.change_row(table, 0, hash(&key, Some(&value)));
                        stored.rows.entry(table).or_default().push((Key::new(row_key), Row::from_packed(&value)));
                    }
                }
                _ => return Err(self.directory.damaged("It has an entry of an unknown kind.".into())),
            }
        }
        self.check(stored.commit, digest)?;
        dropped.into_iter().for_each(|table| self.sweeper.sweep(table));
        Ok(stored)
    }

    fn check(&mut self, commit: u64, digest: u64) -> Result<()> {
        let detail = match self.directory.last_synced() {
            Some(synced) if synced > commit => format!("Commit {synced} was synced, but it ends at commit {commit}."),
            _ if digest == self.digests.total => return Ok(()),
            Some(_) => format!("Changes made before commit {commit} are missing."),
            // With the record deleted, the loss is accepted: what was read becomes the whole.
            None => return self.writes().sync(commit),
        };
        Err(self.directory.damaged(detail))
    }

    /// Begins a set of writes that reach the disk all together or not at all.
    pub fn writes(&mut self) -> Writes<'_> {
        Writes { batch: self.database.batch(), key: Vec::new(), dropped: Vec::new(), disk: self }
    }
}

/// Later writes to a key win over earlier ones. Unless [`sync`](Self::sync) succeeds, the disk must not be used again.
pub struct Writes<'a> {
    disk: &'a mut Disk,
    batch: OwnedWriteBatch,
    key: Vec<u8>,
    dropped: Vec<TableId>,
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

    /// Forgets a table's rows at once, and frees their space in the background. The id must not be used again.
    pub fn drop_table(&mut self, id: TableId) {
        if self.disk.digests.drop_table(id) {
            self.put(&table_prefix(DROPPED, id), &[], Some(&[]));
            self.dropped.push(id);
        }
    }

    fn put(&mut self, prefix: &[u8], name: &[u8], new: Option<&[u8]>) {
        self.key.clear();
        self.key.extend_from_slice(prefix);
        self.key.extend_from_slice(name);
        match new {
            Some(value) => self.batch.insert(&self.disk.entries, &*self.key, value),
            None => self.batch.remove(&self.disk.entries, &*self.key),
        }
    }

    /// Returns once the writes, and `commit` as the last commit's number, would survive a power cut.
    pub fn sync(mut self, commit: u64) -> Result<()> {
        let Disk { entries, digests, directory, sweeper, .. } = self.disk;
        self.batch.insert(entries, [COMMIT], [commit, digests.total].map(u64::to_be_bytes).as_flattened());
        let synced = self.batch.durability(Some(PersistMode::SyncData)).commit();
        synced.map_err(|cause| storage_error("write to", directory, cause))?;
        directory.record_synced(commit).map_err(|cause| io_error("write to", directory.path(), &cause))?;
        self.dropped.into_iter().for_each(|table| sweeper.sweep(table));
        Ok(())
    }
}

fn storage_error(action: &str, directory: &Directory, cause: fjall::Error) -> Error {
    let path = directory.path();
    match cause {
        fjall::Error::Io(cause) | fjall::Error::Storage(fjall::LsmError::Io(cause)) => io_error(action, path, &cause),
        fjall::Error::Poisoned => io_error(action, path, &std::io::Error::other("an earlier write failed")),
        _ => Error::new(SqlState::DATA_CORRUPTED, format!("data directory \"{}\" is damaged", path.display()))
            .with_detail(format!("The storage layer reports: {cause:?}."))
            .with_hint("Restore a backup."),
    }
}

#[cfg(test)]
mod tests;
