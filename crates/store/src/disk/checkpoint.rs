//! The database as of some commit, in a log-structured merge tree. Checkpoints move the journal's entries into it.
//!
//! | key | value |
//! |---|---|
//! | `c` | the commit's number, and the digest of everything else |
//! | `d` name | a definition |
//! | `r` table, key | a row |
//! | `s` table, kind, number | a part of a stream, or of a state log |
//! | `x` table | nothing: the table was dropped, and its entries are still to be swept |
//!
//! Entries are *ingested*: written as sorted files, which are synced and then made part of the tree by one rename.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsm_tree::compaction::Leveled;
use lsm_tree::config::{CompressionPolicy, FilterPolicy};
use lsm_tree::{
    AbstractTree, AnyTree, Cache, CompressionType, Config, Guard, KvPair, SeqNo, SequenceNumberCounter, UserKey,
};
use tidewatch_types::{Error, Result, TableId};

use super::audit;
use super::directory::sync_folder;
use super::record::Record;
use super::trouble::{damaged, failed};

pub(super) const COMMIT: u8 = b'c';
pub(super) const DEFINITION: u8 = b'd';
pub(super) const ROW: u8 = b'r';
pub(super) const STREAM: u8 = b's';
pub(super) const DROPPED: u8 = b'x';

/// Nothing reads the tree as it once was, so no old value or file need be kept.
const LATEST: SeqNo = SeqNo::MAX;
const FILE_BYTES: u64 = 64 << 20;
/// Below this, a dropped table's space is left for ordinary compaction to reclaim.
const BYTES_WORTH_COMPACTING: u64 = 1 << 20;
/// A dropped table with more entries than this may have whole files to itself.
const MANY_ENTRIES: usize = 100_000;

/// The start of the keys of one kind that belong to a table.
pub(super) fn table_prefix(kind: u8, table: TableId) -> [u8; 5] {
    let [a, b, c, d] = table.0.to_be_bytes();
    [kind, a, b, c, d]
}

/// The table that a key marks as dropped.
fn dropped_table(key: &[u8]) -> Option<TableId> {
    if let &[DROPPED, a, b, c, d] = key { Some(TableId(u32::from_be_bytes([a, b, c, d]))) } else { None }
}

/// After a write has failed it must not be written to again.
pub(super) struct Checkpoint {
    pub tree: AnyTree,
    pub folder: PathBuf,
}

impl Checkpoint {
    pub fn open(directory: &Path) -> Result<Self> {
        let folder = directory.join("checkpoint");
        prepare(&folder).map_err(|cause| failed("open", &folder, &cause))?;
        audit::check(&folder)?;
        let (next, [plain, packed]) = (SequenceNumberCounter::default(), [CompressionType::None, CompressionType::Lz4]);
        // Only start-up reads, and reads everything once, so a block cache and filters would be of no use.
        let tree = Config::new(&folder, next.clone(), SequenceNumberCounter::default())
            .use_cache(Arc::new(Cache::with_capacity_bytes(1 << 20)))
            .filter_policy(FilterPolicy::disabled())
            .data_block_compression_policy(CompressionPolicy::new([plain, plain, packed]))
            .open()
            .map_err(|cause| explain("open", &folder, cause))?;
        next.set(tree.get_highest_seqno().map_or(0, |last| last + 1));
        Ok(Self { tree, folder })
    }

    /// The commit that it is as of, and the digest that its entries should have.
    pub fn position(&self) -> Result<(u64, u64)> {
        let value = self.tree.get([COMMIT], LATEST).map_err(|cause| explain("read", &self.folder, cause))?;
        Ok(if let &[commit, digest] = value.unwrap_or_default().as_chunks().0 {
            [commit, digest].map(u64::from_be_bytes).into()
        } else {
            (0, 0)
        })
    }

    /// In order of key.
    pub fn entries(&self, keys: Range<&[u8]>) -> impl Iterator<Item = Result<KvPair>> {
        let entries = self.tree.range(keys, LATEST, None);
        entries.map(|entry| entry.into_inner().map_err(|cause| explain("read", &self.folder, cause)))
    }

    /// Keys that part all the entries but the marks of dropped tables into stretches, each no longer than a file.
    pub fn bounds(&self) -> Vec<UserKey> {
        let version = self.tree.current_version();
        let starts = version.iter_tables().map(|file| file.metadata.key_range.min().clone());
        let mut bounds = Vec::from_iter(starts.filter(|start| **start < [DROPPED][..]));
        bounds.extend([UserKey::empty(), [DROPPED].into()]);
        bounds.sort_unstable();
        bounds.dedup();
        bounds
    }

    /// The tables that are still to be swept.
    pub fn dropped(&self) -> Result<BTreeSet<TableId>> {
        let tables = self.tree.prefix([DROPPED], LATEST, None).map(|entry| entry.key().map(|key| dropped_table(&key)));
        let tables: lsm_tree::Result<_> = tables.filter_map(Result::transpose).collect();
        tables.map_err(|cause| explain("read", &self.folder, cause))
    }

    /// Takes in records, all or none, and gives the tables that they drop. Only the last value of a key is written.
    pub fn advance(&self, records: &[Record<'_>]) -> Result<BTreeSet<TableId>> {
        let Some(last) = records.last() else { return Ok(BTreeSet::new()) };
        let position = [last.commit, last.digest].map(u64::to_be_bytes);
        let mut entries: Vec<_> = records.iter().flat_map(|record| record.entries()).collect();
        entries.push((&[COMMIT], Some(position.as_flattened())));
        entries.sort_by_key(|(key, _)| *key);
        self.write(|tree| {
            let mut ingestion = tree.ingestion()?;
            for (key, value) in entries.chunk_by(|a, b| a.0 == b.0).filter_map(|versions| versions.last().copied()) {
                match value {
                    Some(value) => ingestion.write(key, value)?,
                    None => ingestion.write_tombstone(key)?,
                }
            }
            ingestion.finish()
        })?;
        Ok(entries.iter().filter_map(|(key, _)| dropped_table(key)).collect())
    }

    /// Merges some files, if that is due. Says whether it did.
    pub fn compact(&self) -> Result<bool> {
        let before = self.tree.current_version().id();
        self.write(|tree| tree.compact(Arc::new(Leveled::default()), LATEST))?;
        Ok(self.tree.current_version().id() != before)
    }

    /// Frees the space of dropped tables. The tree can delete whole files and single keys, but not a range.
    pub fn sweep(&self, tables: &BTreeSet<TableId>) -> Result<()> {
        if tables.is_empty() {
            return Ok(());
        }
        let prefixes = |kinds: &[u8]| {
            Vec::from_iter(kinds.iter().flat_map(|&kind| tables.iter().map(move |&table| table_prefix(kind, table))))
        };
        self.write(|tree| {
            for prefix in prefixes(&[ROW, STREAM]) {
                if tree.prefix(prefix, LATEST, None).nth(MANY_ENTRIES).is_some() {
                    tree.drop_range(lsm_tree::util::prefix_to_range(&prefix))?;
                }
            }
            let (mut ingestion, mut bytes) = (tree.ingestion()?, 0);
            for entry in prefixes(&[ROW, STREAM, DROPPED]).iter().flat_map(|prefix| tree.prefix(prefix, LATEST, None)) {
                let (key, value) = entry.into_inner()?;
                bytes += (key.len() + value.len()) as u64;
                ingestion.write_tombstone(key)?;
            }
            ingestion.finish()?;
            // Deleted rows take space until they are compacted, which a database with few writes might never be.
            let is_worth_it = bytes > BYTES_WORTH_COMPACTING.max(tree.disk_space() / 4);
            if is_worth_it { tree.major_compact(FILE_BYTES, LATEST) } else { Ok(()) }
        })
    }

    /// Then deletes the files that were replaced.
    fn write(&self, change: impl FnOnce(&AnyTree) -> lsm_tree::Result<()>) -> Result<()> {
        change(&self.tree)
            .and_then(|()| self.tree.get_version_history_lock().maintenance(&self.folder, LATEST))
            .map_err(|cause| explain("write to", &self.folder, cause))
    }
}

/// A kill may have come between a rename and its sync. The journal is about to be erased on the strength of that rename.
fn prepare(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        // A draft of `current`, which a kill just before the rename leaves.
        if entry.file_name().as_encoded_bytes().starts_with(b".tmp") {
            fs::remove_file(entry.path())?;
        }
    }
    sync_folder(folder)
}

fn explain(action: &str, folder: &Path, cause: lsm_tree::Error) -> Error {
    match cause {
        lsm_tree::Error::Io(cause) if cause.kind() != ErrorKind::UnexpectedEof => failed(action, folder, &cause),
        _ => audit::check(folder).err().unwrap_or_else(|| damaged(&[folder], format!("Its reader reports {cause:?}."))),
    }
}
