//! The rows of `tidewatch.sinks` and `tidewatch.sink_positions`.

use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::SINK_POSITIONS;
use tidewatch_store::RowChange;
use tidewatch_types::{Result, Row, TableId, Value};

use super::Sink;
use crate::committer::Committer;
use crate::root::Root;
use crate::system_tables::{id, integer, text};
use crate::transaction::Transaction;

/// How far a stream has been sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    /// The number of the first row that the far side may lack.
    pub row: i64,
    /// A watermark that the stream had before that row came.
    pub watermark: i64,
}

/// What outlasts a restart.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Stored {
    pub place: Place,
    /// The connector's own.
    pub state: Option<String>,
    /// How many rows the stream had when it was restored from a backup, if that state is from before then.
    pub restored_rows: Option<i64>,
}

impl Place {
    fn read(root: &Root, sink: TableId) -> Self {
        let number = |column| integer(find(root, sink)?, column);
        Self { row: number(1).unwrap_or(0), watermark: number(2).unwrap_or(i64::MIN) }
    }
}

impl Stored {
    pub fn read(root: &Root, sink: TableId) -> Self {
        let state = find(root, sink).and_then(|row| text(row, 3)).map(String::from);
        let restored_rows = find(root, sink).and_then(|row| integer(row, 4));
        Self { place: Place::read(root, sink), state, restored_rows }
    }

    fn put(&self, sink: TableId, transaction: &mut Transaction) {
        let watermark = Some(self.place.watermark).filter(|&watermark| watermark != i64::MIN);
        let new = [
            id(sink),
            self.place.row.into(),
            watermark.into(),
            self.state.as_deref().into(),
            self.restored_rows.into(),
        ];
        let change = RowChange { old: find(transaction.root(), sink).cloned(), new: Some(new.into_iter().collect()) };
        transaction.record(SINK_POSITIONS, vec![change]);
    }

    /// Returns once it is on disk.
    pub async fn write(&self, committer: &Committer, sink: &Sink) -> Result<()> {
        let head = committer.lock().await?;
        sink.check_is_in(&head.root().catalog)?;
        let mut transaction = Transaction::new(head.root().clone(), head.now());
        self.put(sink.id(), &mut transaction);
        if sink.relation.as_stream().is_some_and(|stream| stream.retention.is_some()) {
            // The rows that were spared for the sink may go now.
            transaction.advance(sink.relation.id, i64::MIN);
        }
        transaction.commit(head).synced().await
    }
}

/// For a database that has just been restored. The original may have given the numbers of its next rows to others.
pub(crate) fn note_restored(transaction: &mut Transaction) {
    let root = transaction.root().clone();
    for sink in Sink::all(&root.catalog) {
        let mut stored = Stored::read(&root, sink.id());
        if let Some(stream) = root.streams.get(&sink.relation.id).filter(|_| stored.state.is_some()) {
            stored.restored_rows.get_or_insert(stream.appended());
            stored.put(sink.id(), transaction);
        }
    }
}

/// The watermark by which retention must go, so as to spare the rows that a stream's sinks have yet to send.
/// `gains_rows` says whether the commit that is being made adds to them.
pub(crate) fn held_watermark(root: &Root, stream: TableId, gains_rows: bool) -> i64 {
    let appended = root.streams.get(&stream).map_or(0, |stream| stream.appended());
    let sinks = root.catalog.dependents(stream).filter(|dependent| dependent.as_sink().is_some());
    let behind = sinks.map(|sink| Place::read(root, sink.id)).filter(|place| gains_rows || place.row < appended);
    behind.map(|place| place.watermark).min().unwrap_or(i64::MAX)
}

/// The names of the sinks that have yet to send a row which retention would have removed by now.
pub(crate) fn holding_retention(root: &Root) -> impl Iterator<Item = String> {
    Sink::all(&root.catalog).filter_map(|sink| {
        let (stream, retention) = (root.streams.get(&sink.relation.id)?, sink.relation.as_stream()?.retention?);
        let expired = i64::MIN..=stream.watermark().checked_sub(retention)?.checked_sub(1)?;
        stream.scan(&[], expired, Place::read(root, sink.id()).row).next().map(|_| sink.name())
    })
}

/// Adds to a commit that changes the catalog the removal of the positions of sinks that it drops.
pub(crate) fn forget_dropped(before: &Catalog, root: &mut Root, changes: &mut Vec<(TableId, Vec<RowChange>)>) {
    let (after, mut removed) = (root.catalog.clone(), Vec::new());
    for [old, new] in after.changes(before) {
        let Some((id, sink)) = old.filter(|_| new.is_none()).and_then(|old| Some((old.id, old.as_sink()?))) else {
            continue;
        };
        removed.extend(find(root, id).cloned().map(RowChange::delete));
        if root.streams.contains_key(&sink.relation) {
            root.advances.entry(sink.relation).or_insert(i64::MIN);
        }
    }
    root.record(SINK_POSITIONS, removed, changes);
}

/// The rows of `tidewatch.sinks`.
pub(crate) fn describe(committer: &Committer, root: &Root) -> Vec<Row> {
    let all = committer.sinks().progress.lock().clone();
    let row = |sink: Sink| {
        let progress = all.get(&sink.id()).cloned().unwrap_or_default();
        let (position, lag) = match root.streams.get(&sink.relation.id) {
            Some(stream) => {
                let row = progress.position.unwrap_or_else(|| Place::read(root, sink.id()).row);
                (Some(row), Some(stream.appended() - row))
            }
            None => {
                let lag = progress.lacks.map(|first| (root.commit + 1).saturating_sub(first) as i64);
                (progress.position, progress.position.map(|_| lag.unwrap_or(0)))
            }
        };
        let names = [sink.name(), sink.peer().name().into(), sink.relation.full_name()].map(Value::from);
        let counts = [position.into(), lag.into(), progress.error.into(), Value::Int(progress.rows_written as i64)];
        [id(sink.id())].into_iter().chain(names).chain(counts).chain([Value::Bool(sink.definition.is_paused)]).collect()
    };
    Sink::all(&root.catalog).map(row).collect()
}

fn find(root: &Root, sink: TableId) -> Option<&Row> {
    root.system_row(SINK_POSITIONS, [id(sink)])
}
