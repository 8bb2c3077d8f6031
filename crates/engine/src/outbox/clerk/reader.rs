//! Reads a notification's stream from its stored position.

use tidewatch_sql::catalog::Definition;
use tidewatch_store::{Replayed, Stream};
use tidewatch_types::Result;

use super::STEP_ROWS;
use super::draft::Draft;
use super::expand::Expander;
use crate::outbox::ledger::Progress;

/// A snapshot of the stream. It is kept between steps, so that a large commit is not read from its start by each.
pub(super) struct Reader {
    commits: Box<dyn Iterator<Item = Result<Replayed>> + Send>,
    /// The number of the row that follows the snapshot, and the snapshot's last commit.
    end: (i64, u64),
}

/// The rows that are left are all of later commits than this, and none has an earlier ROWTIME.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub commit: u64,
    pub time: i64,
    /// Whether they wait because too many messages are pending. Nothing may then wait for them in turn.
    pub is_held: bool,
}

impl Reader {
    fn new(notification: &Definition, stream: &Stream, after: u64) -> Self {
        let columns: Vec<_> = (0..notification.stored_types().count()).collect();
        Self {
            commits: Box::new(stream.replay(&columns, after, i64::MIN)),
            end: (stream.appended(), stream.last_commit()),
        }
    }
}

impl<'a> Draft<'a> {
    /// Makes messages of a step's worth of rows. Gives the reader back if it has more.
    pub fn read(
        &mut self,
        notification: &'a Definition,
        mut progress: Progress,
        mut left: Option<Reader>,
        most_pending: usize,
    ) -> Result<(Reach, Option<Reader>)> {
        let stream = &self.base.streams[&notification.id];
        let room = most_pending.saturating_sub(self.books.pending.get(&notification.id).copied().unwrap_or(0));
        if progress.taken < stream.appended() && room > 0 {
            let reader = left.unwrap_or_else(|| Reader::new(notification, stream, progress.commit));
            left = self.take_rows(notification, &mut progress, reader, room.min(STEP_ROWS))?;
            let stored = self.progress(notification.id);
            *stored = Progress { totals: stored.totals, ..progress };
        }
        let time = progress.time.unwrap_or(i64::MIN).min(self.now);
        Ok(match progress.taken < stream.appended() {
            true => (Reach { commit: progress.commit, time, is_held: room == 0 }, left),
            false => (Reach { commit: self.base.commit, time: self.now, is_held: false }, None),
        })
    }

    fn take_rows(
        &mut self,
        notification: &'a Definition,
        progress: &mut Progress,
        mut reader: Reader,
        most: usize,
    ) -> Result<Option<Reader>> {
        let (mut expander, rowtime, mut work) = (Expander::new(self, notification), notification.columns.len(), 0);
        while work < most && progress.taken < reader.end.0 {
            let Some(Replayed { commit, batch, .. }) = reader.commits.next().transpose()? else {
                progress.taken = reader.end.0;
                break;
            };
            let Some(batch) = batch else { continue };
            for row in 0..batch.rows {
                let number = batch.columns[rowtime + 1].get(row).as_int().unwrap_or_default();
                if number >= progress.taken {
                    work += expander.expand(&batch, row, commit);
                    (progress.taken, progress.time) = (number + 1, batch.columns[rowtime].get(row).as_int());
                }
            }
            progress.commit = commit - 1;
        }
        expander.finish();
        if progress.taken < reader.end.0 {
            return Ok(Some(reader));
        }
        progress.commit = reader.end.1;
        Ok(None)
    }
}
