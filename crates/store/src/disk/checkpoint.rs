//! The database as of some commit, in one fjall keyspace. Checkpoints move the journal's entries into it.
//!
//! | key | value |
//! |---|---|
//! | `c` | the commit's number, and the digest of everything else |
//! | `d` name | a definition |
//! | `r` table, key | a row |
//! | `s` table, kind, number | a part of a stream, or of a state log |
//! | `x` table | nothing: the table was dropped, and its entries are still to be swept |
//!
//! Entries are *ingested*: written as sorted files, which are synced and then made part of the keyspace by one rename.
//! A batch would pass through fjall's own journal, all of which is replayed at each start until it passes 64 MB.

use std::path::Path;

use fjall::{Database, Keyspace, KeyspaceCreateOptions};
use tidewatch_types::TableId;

use super::record::Record;
use super::sweeper::Sweeper;

pub(super) const COMMIT: u8 = b'c';
pub(super) const DEFINITION: u8 = b'd';
pub(super) const ROW: u8 = b'r';
pub(super) const STREAM: u8 = b's';
pub(super) const DROPPED: u8 = b'x';

/// The start of the keys of one kind that belong to a table.
pub(super) fn table_prefix(kind: u8, table: TableId) -> [u8; 5] {
    let [a, b, c, d] = table.0.to_be_bytes();
    [kind, a, b, c, d]
}

/// The table that a key marks as dropped.
pub(super) fn dropped_table(key: &[u8]) -> Option<TableId> {
    if let &[DROPPED, a, b, c, d] = key { Some(TableId(u32::from_be_bytes([a, b, c, d]))) } else { None }
}

pub(super) struct Checkpoint {
    pub sweeper: Sweeper,
    pub entries: Keyspace,
    /// Its threads compact the keyspace.
    _database: Database,
}

impl Checkpoint {
    pub fn open(directory: &Path) -> fjall::Result<Self> {
        // Only start-up reads, and reads everything once, so a block cache and filters would be of no use.
        let database =
            Database::builder(directory.join("tables")).cache_size(1 << 20).manual_journal_persist(true).open()?;
        let options = || KeyspaceCreateOptions::default().filter_policy(fjall::config::FilterPolicy::disabled());
        let entries = database.keyspace("entries", options)?;
        Ok(Self { sweeper: Sweeper::start(entries.clone())?, entries, _database: database })
    }

    /// The commit that it is as of, and the digest that its entries should have.
    pub fn position(&self) -> fjall::Result<(u64, u64)> {
        let value = self.entries.get([COMMIT])?.unwrap_or_default();
        Ok(if let &[commit, digest] = value.as_chunks().0 {
            [commit, digest].map(u64::from_be_bytes).into()
        } else {
            (0, 0)
        })
    }

    /// Takes in records, all or none. Only the last value of a key is written.
    pub fn advance(&self, records: &[Record<'_>]) -> fjall::Result<()> {
        let Some(last) = records.last() else { return Ok(()) };
        let position = [last.commit, last.digest].map(u64::to_be_bytes);
        let mut entries: Vec<_> = records.iter().flat_map(|record| record.entries()).collect();
        entries.push((&[COMMIT], Some(position.as_flattened())));
        entries.sort_by_key(|(key, _)| *key);
        let mut ingestion = self.entries.start_ingestion()?;
        for (key, value) in entries.chunk_by(|a, b| a.0 == b.0).filter_map(|versions| versions.last().copied()) {
            match value {
                Some(value) => ingestion.write(key, value)?,
                None => ingestion.write_tombstone(key)?,
            }
        }
        ingestion.finish()?;
        entries.iter().filter_map(|(key, _)| dropped_table(key)).for_each(|table| self.sweeper.sweep(table));
        Ok(())
    }
}
