//! A watermark that waits for the slowest part of a source.

use foldhash::HashMap;
use tidewatch_sql::catalog::Watermark;
use tidewatch_types::Error;

use super::Source;
use crate::committer::Committer;
use crate::transaction::Transaction;

/// A source's records may come in lanes, such as the partitions of a topic, each in its own order of time. The stream's
/// watermark then goes by the greatest ROWTIME of the lane that is furthest behind.
#[derive(Clone, Debug, Default)]
pub struct Lanes {
    /// The lane of each of a delivery's records.
    pub of_records: Vec<usize>,
    /// The lanes to wait for. One that has given no row to this intake keeps the watermark where it is.
    pub awaited: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Pace {
    /// Those of the next delivery.
    pub coming: Option<Lanes>,
    /// The greatest ROWTIME that each lane has given.
    greatest: HashMap<usize, i64>,
}

impl Pace {
    /// Takes a transaction that has published a delivery's records, but for those that `failed`, which are in order.
    pub fn keep(
        &mut self,
        failed: &[(usize, Error)],
        source: &Source,
        committer: &Committer,
        transaction: &mut Transaction,
    ) {
        let Some(lanes) = self.coming.take() else { return };
        let (id, stream) = (source.target.id, source.target.as_stream());
        let Some(stream) = stream.filter(|stream| matches!(stream.watermark, Watermark::Rows { .. })) else { return };
        let mut failed = failed.iter().map(|(record, _)| *record).peekable();
        let stored = lanes.of_records.iter().enumerate().filter(|(record, _)| failed.next_if_eq(record).is_none());
        let batches = transaction.root().pending.get(&id).into_iter().flatten();
        let times =
            batches.flat_map(|batch| (0..batch.rows).map(|row| batch.columns[stream.rowtime].get(row).as_int()));
        for ((_, &lane), time) in stored.zip(times) {
            let greatest = self.greatest.entry(lane).or_insert(i64::MIN);
            *greatest = time.unwrap_or(i64::MIN).min(transaction.began).max(*greatest);
        }
        let limit = lanes.awaited.iter().map(|lane| self.greatest.get(lane).copied().unwrap_or(i64::MIN)).min();
        if committer.streams.set_limit(source.definition.id, id, limit.unwrap_or(i64::MAX)) {
            transaction.advance(id, i64::MIN);
        }
    }
}
