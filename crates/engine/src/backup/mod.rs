//! Backups of an open database, and data directories made from them.
//!
//! `BACKUP TO STDOUT` gives a backup as the data of a `COPY`. It is of the head, for only there do the followers' states
//! agree with a root. Writers wait while those states are copied, and for nothing else.

mod restore;

use std::io::Read;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;

use tidewatch_store::Backup;
use tidewatch_types::{Batch, BatchBuilder, Error, Field, Result, SqlState, Type, Value};

pub use self::restore::{Restored, restore};
use crate::committer::{Committer, stored};
use crate::work::{guard, perform};
use crate::{CopyOut, Database, Rows};

/// A backup is passed on in pieces of at most this size, and is written at most so many ahead of its reader.
const PIECE_BYTES: usize = 256 << 10;
const PIECES_AHEAD: usize = 4;

/// A channel, a source or a sink that is paused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paused {
    /// `channel`, `source` or `sink`.
    pub kind: &'static str,
    pub name: String,
    /// The statement that resumes it.
    pub resumption: String,
}

impl Database {
    /// What a restore, or `ALTER … PAUSE`, has paused.
    pub fn paused(&self) -> Vec<Paused> {
        restore::paused_in(&self.committer().published().catalog)
    }
}

/// Reads a whole backup, and gives the commit that it is as of. `path` names it in errors.
pub fn verify(path: &Path, input: impl Read) -> Result<u64> {
    let backup = Backup::open(path, input)?;
    let commit = backup.commit();
    backup.verify().map(|()| commit)
}

impl Committer {
    /// Returns once all that is in it is on disk. If the disk has failed it gives what is in memory, with a warning.
    pub(crate) async fn back_up(&self) -> Result<(CopyOut, Option<Error>)> {
        let (head, root) = self.lock_to_copy().await?;
        let warning = match self.health() {
            Ok(()) => None,
            // The last commits were refused for certain, and cannot be taken out of the followers' states.
            Err(cause) if cause.code == SqlState::DISK_FULL => return Err(cause),
            Err(_) => Some(Error::new(
                SqlState::WARNING,
                "writes have stopped, and the backup has the commits that failed as they did",
            )),
        };
        let states = perform(false, || Ok(self.streams.states()))?;
        let positions = root.counters.positions();
        head.release().synced().await?;
        let (pieces, written) = mpsc::sync_channel(PIECES_AHEAD);
        let write = move || {
            let outcome = guard(|| stored::image(root, positions, states).write(|bytes| pass_on(bytes, &pieces)));
            outcome.or_else(|error| pieces.send(Err(error))).ok();
        };
        thread::Builder::new().name("tidewatch-backup".into()).spawn(write).map_err(|cause| {
            Error::new(SqlState::INSUFFICIENT_RESOURCES, format!("could not start the backup's thread: {cause}"))
        })?;
        let columns = Arc::from([Field::new("backup", Type::Bytea)]);
        Ok((CopyOut::of_bytes(Rows::of_thread(columns, written)), warning))
    }
}

fn pass_on(bytes: &[u8], pieces: &mpsc::SyncSender<Result<Batch>>) -> Result<()> {
    bytes.chunks(PIECE_BYTES).try_for_each(|piece| {
        let mut batch = BatchBuilder::new([Type::Bytea], 1);
        batch.push_values([Value::Bytes(piece.into())]);
        pieces
            .send(Ok(batch.finish()))
            .map_err(|_| Error::new(SqlState::QUERY_CANCELED, "the backup's reader has gone"))
    })
}
