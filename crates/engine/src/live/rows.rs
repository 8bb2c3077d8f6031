//! One subscription as the rows of `SUBSCRIBE`: `_commit`, `_op` and `_changed`, then the query's own columns.

use std::sync::Arc;

use tidewatch_dataflow::{Change, Delta};
use tidewatch_types::{BATCH_ROWS, Batch, BatchBuilder, Error, Field, Result, Type, Value, row};

use super::{Event, Feed, SubscribeOptions};
use crate::Identity;
use crate::compiled::Compiled;
use crate::job::Caller;
use crate::streams::{for_each_op, shown_changes};

pub(crate) struct ChangeRows {
    feed: Feed,
    columns: Arc<[Field]>,
    /// Whether it has only the query's own rows and columns, as `SELECT STREAM` alone does.
    is_bare: bool,
    current: Option<Unfinished>,
    /// Given once the rows before it have been, and from then on.
    ended: Option<Error>,
}

/// An event whose rows have not all been given.
struct Unfinished {
    commit: u64,
    delta: Delta,
    /// How many of the delta's bytes are left.
    rest: usize,
    is_snapshot: bool,
    /// The row that closes it. A commit earns one only by changing a column.
    marker: Option<&'static str>,
}

impl ChangeRows {
    /// Returns once the commit at which it starts is fixed.
    pub async fn open(
        caller: &Caller,
        identity: &Identity,
        statement: &Arc<Compiled>,
        slots: Vec<Value<'static>>,
        options: SubscribeOptions,
    ) -> Result<Self> {
        let mut feed = Feed::new(&caller.database, options.conflate);
        feed.canceller = Some(caller.canceller.clone());
        feed.sign_in(identity);
        let subscription = feed.start(statement, slots, options).await?;
        feed.started().await?;
        let is_bare = statement.select().is_some_and(|select| select.bare);
        Ok(Self { columns: feed.columns(subscription).clone(), feed, is_bare, current: None, ended: None })
    }

    /// Waits for at least one row. If the wait is cancelled, no row is lost.
    pub async fn next(&mut self) -> Result<Batch> {
        loop {
            if let Some(batch) = self.try_next()? {
                return Ok(batch);
            }
            let event = self.feed.next().await;
            self.begin(event);
        }
    }

    pub fn try_next(&mut self) -> Result<Option<Batch>> {
        let mut rows = None::<BatchBuilder>;
        while rows.as_ref().is_none_or(|rows| rows.rows() < BATCH_ROWS) && self.ended.is_none() {
            let Some(current) = &mut self.current else {
                let Some(event) = self.feed.try_next() else { break };
                self.begin(event);
                continue;
            };
            let markers = [Type::Int8, Type::Text, Type::Text.array()].into_iter().filter(|_| !self.is_bare);
            let rows =
                rows.get_or_insert_with(|| BatchBuilder::new(markers.chain(self.columns.iter().map(|c| c.ty)), 4));
            let is_finished = if self.is_bare { current.write_bare(rows) } else { current.write(&self.columns, rows) };
            if is_finished {
                self.current = None;
            }
        }
        match (rows.filter(|rows| rows.rows() > 0), &self.ended) {
            (None, Some(error)) => Err(error.clone()),
            (rows, _) => Ok(rows.map(BatchBuilder::finish)),
        }
    }

    fn begin(&mut self, event: Event) {
        let (commit, delta, is_snapshot, marker) = match event {
            Event::Snapshot { commit, rows, more, .. } => (commit, rows, true, (!more).then_some("ready")),
            Event::Ready { commit, .. } => (commit, Delta::default(), true, Some("ready")),
            Event::Commit { commit, mut changes } => {
                (commit, changes.pop().map(|c| c.1).unwrap_or_default(), false, None)
            }
            Event::Ended { error, .. } => return self.ended = Some(error),
        };
        self.current = Some(Unfinished { commit, rest: delta.size(), delta, is_snapshot, marker });
    }
}

impl Unfinished {
    /// Like [`write`](Self::write), for a stream's rows alone.
    fn write_bare(&mut self, rows: &mut BatchBuilder) -> bool {
        let mut changes = self.delta.changes_in_last(self.rest);
        let room = BATCH_ROWS - rows.rows();
        changes.by_ref().take(room).filter_map(|change| change.new).for_each(|new| rows.push_packed(new));
        self.rest = changes.rest();
        self.rest == 0
    }

    /// Adds rows until the batch is full. True if it is finished.
    fn write(&mut self, columns: &[Field], rows: &mut BatchBuilder) -> bool {
        let commit = Value::Int(self.commit as i64);
        let push = |rows: &mut BatchBuilder, op: &str, changed: Value<'_>, packed: &[u8]| {
            rows.push_values([commit.clone(), op.into(), changed].into_iter().chain(row::values(packed)));
        };
        let mut changes = self.delta.changes_in_last(self.rest);
        while rows.rows() < BATCH_ROWS {
            let Some(Change { old, new, .. }) = changes.next() else {
                self.marker.into_iter().for_each(|marker| push(rows, marker, Value::Null, &[]));
                return true;
            };
            for_each_op(old, new, columns.iter().map(|column| column.name.as_str()), |op, differing, packed| {
                push(rows, if self.is_snapshot { "snapshot" } else { op }, shown_changes(op, &differing), packed);
                self.marker = self.marker.or((!self.is_snapshot).then_some("commit"));
            });
        }
        self.rest = changes.rest();
        false
    }
}
