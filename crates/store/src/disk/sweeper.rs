//! Frees the space of dropped tables, on a thread of its own, for fjall cannot delete a range.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use fjall::Keyspace;
use tidewatch_types::TableId;

use super::checkpoint::{DROPPED, ROW, STREAM, table_prefix};

/// Below this, a table's space is left for ordinary compaction to reclaim.
const BYTES_WORTH_COMPACTING: u64 = 1 << 20;

/// A sweep that is cut short is taken up again at the next start.
pub(super) struct Sweeper {
    running: Option<(Sender<TableId>, JoinHandle<()>)>,
    stopping: Arc<AtomicBool>,
}

impl Sweeper {
    pub fn start(entries: Keyspace) -> io::Result<Self> {
        let (sender, tables) = mpsc::channel::<TableId>();
        let stopping = Arc::new(AtomicBool::new(false));
        let stop = stopping.clone();
        let thread = thread::Builder::new().name("tidewatch-sweep".into()).spawn(move || {
            for table in tables {
                if let Err(cause) = sweep(&entries, table, &stop) {
                    tracing::warn!("could not free the space of a dropped table: {cause}");
                }
            }
        })?;
        Ok(Self { running: Some((sender, thread)), stopping })
    }

    pub fn sweep(&self, table: TableId) {
        if let Some((sender, _)) = &self.running {
            sender.send(table).ok();
        }
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        self.stopping.store(true, Ordering::Relaxed);
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            thread.join().ok();
        }
    }
}

fn sweep(entries: &Keyspace, table: TableId, stopping: &AtomicBool) -> fjall::Result<()> {
    let (mut ingestion, mut bytes) = (entries.start_ingestion()?, 0);
    for entry in [ROW, STREAM].into_iter().flat_map(|kind| entries.prefix(table_prefix(kind, table))) {
        if stopping.load(Ordering::Relaxed) {
            return ingestion.finish();
        }
        let (key, row) = entry.into_inner()?;
        bytes += (key.len() + row.len()) as u64;
        ingestion.write_tombstone(key)?;
    }
    // Deleted rows take space until they are compacted, which a database with few writes might never be.
    if bytes <= BYTES_WORTH_COMPACTING.max(entries.disk_space() / 4) {
        ingestion.write_tombstone(table_prefix(DROPPED, table))?;
        return ingestion.finish();
    }
    ingestion.finish()?;
    entries.major_compact()?;
    // fjall deletes the files that a compaction replaced at the next, or when it rotates a memtable that is not empty.
    entries.remove(table_prefix(DROPPED, table))?;
    entries.rotate_memtable().map(drop)
}
