//! Frees the space of dropped tables, on a thread of its own, for fjall cannot delete a range.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use fjall::{Database, Keyspace};
use tidewatch_types::TableId;

use super::checkpoint::{DROPPED, ROW, STREAM, table_prefix};

/// Few enough that a checkpoint never waits long for them.
const ROWS_AT_ONCE: usize = 1024;
/// Below this, a table's space is left for ordinary compaction to reclaim.
const BYTES_WORTH_COMPACTING: u64 = 1 << 20;

/// A sweep that is cut short is taken up again at the next start.
pub(super) struct Sweeper {
    running: Option<(Sender<TableId>, JoinHandle<()>)>,
    stopping: Arc<AtomicBool>,
}

impl Sweeper {
    pub fn start(database: Database, entries: Keyspace) -> io::Result<Self> {
        let (sender, tables) = mpsc::channel::<TableId>();
        let stopping = Arc::new(AtomicBool::new(false));
        let stop = stopping.clone();
        let thread = thread::Builder::new().name("tidewatch-sweep".into()).spawn(move || {
            for table in tables {
                if let Err(cause) = sweep(&database, &entries, table, &stop) {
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

fn sweep(database: &Database, entries: &Keyspace, table: TableId, stopping: &AtomicBool) -> fjall::Result<()> {
    let (mut batch, mut bytes) = (database.batch(), 0);
    for entry in [ROW, STREAM].into_iter().flat_map(|kind| entries.prefix(table_prefix(kind, table))) {
        if stopping.load(Ordering::Relaxed) {
            return Ok(());
        }
        let (key, row) = entry.into_inner()?;
        bytes += (key.len() + row.len()) as u64;
        batch.remove(entries, key);
        if batch.len() == ROWS_AT_ONCE {
            std::mem::replace(&mut batch, database.batch()).commit()?;
        }
    }
    batch.commit()?;
    // Deleted rows take space until they are compacted, which a database with few writes might never be.
    if bytes <= BYTES_WORTH_COMPACTING.max(entries.disk_space() / 4) {
        return entries.remove(table_prefix(DROPPED, table));
    }
    entries.rotate_memtable_and_wait()?;
    entries.major_compact()?;
    // fjall deletes the files that a compaction replaced only when it next rotates a memtable that is not empty.
    entries.remove(table_prefix(DROPPED, table))?;
    entries.rotate_memtable().map(drop)
}
