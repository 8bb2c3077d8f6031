//! One pass of a commit through the streams: what it appends to each, and where that leaves their watermarks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use tidewatch_dataflow::Arrival;
use tidewatch_sql::catalog::Watermark;
use tidewatch_store::{Append, RowChange};
use tidewatch_types::{Batch, Column, Error, Layout, TableId, Value};

use super::logs;
use crate::outbox::held_from;
use crate::root::{Commit, Root};
use crate::sinks::held_watermark;
use crate::transaction::Transaction;

pub(super) struct Round<'a> {
    /// The database before this round.
    pub before: Arc<Root>,
    pub root: &'a mut Root,
    pub now: i64,
    /// Each table's net changes in this round, and what it has appended to each stream.
    pub changes: Vec<(TableId, Vec<RowChange>)>,
    appends: Vec<(TableId, Append)>,
    pub lost_changes: Vec<(TableId, Error)>,
    pub warnings: Vec<Error>,
    /// How many rows have been late for each stream.
    late: Vec<(TableId, usize)>,
    /// Streams whose watermarks may not move yet. One that would have moved has the least that it was to move to.
    held: BTreeMap<TableId, Option<i64>>,
    activity: &'a mut Activity,
}

/// What says whether a stream is idle. It starts afresh with the server, so that downtime does not count.
pub(super) struct Activity {
    started: i64,
    last_rows: HashMap<TableId, i64>,
    /// How many rows have been late for each stream.
    pub late: HashMap<TableId, i64>,
    /// Streams, each with a source of it that is behind.
    behind: BTreeSet<(TableId, TableId)>,
    /// Likewise, each with the ROWTIME that the slowest part of that source has reached.
    limits: BTreeMap<(TableId, TableId), i64>,
    /// Streams whose watermarks the clock could not move, each with when that is next tried.
    stalled: HashMap<TableId, Instant>,
}

/// How a stream keeps time.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    rowtime: usize,
    pub watermark: Watermark,
    pub retention: Option<i64>,
}

impl Timing {
    pub fn of(root: &Root, id: TableId) -> Option<Self> {
        let rowtime = root.catalog.rowtime(id)?;
        Some(match root.catalog.get(id).and_then(|definition| definition.as_stream()) {
            Some(stream) => Self { rowtime, watermark: stream.watermark, retention: stream.retention },
            None => Self { rowtime, watermark: Watermark::Clock, retention: None },
        })
    }

    pub fn horizon(&self, watermark: i64) -> i64 {
        self.retention.map_or(i64::MIN, |retention| watermark.saturating_sub(retention))
    }
}

impl Activity {
    pub fn new(now: i64) -> Self {
        Self {
            started: now,
            last_rows: HashMap::new(),
            late: HashMap::new(),
            behind: BTreeSet::new(),
            limits: BTreeMap::new(),
            stalled: HashMap::new(),
        }
    }

    /// Follows a change to the catalog, which may have mended what stalled a stream.
    pub fn redefine(&mut self, root: &Root) {
        self.last_rows.retain(|id, _| root.streams.contains_key(id));
        self.late.retain(|id, _| root.streams.contains_key(id));
        self.stalled.clear();
    }

    pub fn stall(&mut self, stream: TableId, until: Instant) {
        self.stalled.insert(stream, until);
    }

    pub fn is_stalled(&self, stream: TableId) -> bool {
        self.stalled.get(&stream).is_some_and(|until| Instant::now() < *until)
    }

    pub fn set_behind(&mut self, source: TableId, stream: TableId, is_behind: bool, now: i64) {
        if is_behind {
            self.behind.insert((stream, source));
        } else if self.behind.remove(&(stream, source)) {
            self.last_rows.insert(stream, now);
        }
    }

    /// Says whether that raises it.
    pub fn set_limit(&mut self, source: TableId, stream: TableId, limit: i64) -> bool {
        let before = match limit {
            i64::MAX => self.limits.remove(&(stream, source)),
            _ => self.limits.insert((stream, source), limit),
        };
        before.is_some_and(|before| before < limit)
    }

    /// When a stream will be idle if no row comes, or since when it has been.
    pub fn idle_from(&self, stream: TableId, idle: Option<i64>) -> Option<i64> {
        let is_behind = self.behind.range((stream, TableId(0))..=(stream, TableId(u32::MAX))).next().is_some();
        idle.filter(|_| !is_behind)
            .map(|idle| self.last_rows.get(&stream).unwrap_or(&self.started).saturating_add(idle))
    }

    /// Where the clock and a stream's `latest` ROWTIME put its watermark.
    pub fn watermark(&self, stream: TableId, timing: Timing, latest: i64, now: i64) -> i64 {
        match timing.watermark {
            Watermark::Clock => now,
            Watermark::Query => i64::MIN,
            Watermark::Rows { lateness, idle } => {
                let is_idle = self.idle_from(stream, idle).is_some_and(|from| from <= now);
                let limits = self.limits.range((stream, TableId(0))..=(stream, TableId(u32::MAX)));
                if is_idle { now } else { limits.fold(latest.min(now), |least, (_, &limit)| least.min(limit)) }
                    .saturating_sub(lateness)
            }
        }
    }

    /// Has the next commit move a stream's watermark, if the clock has left that behind.
    pub fn touch(&self, root: &mut Root, id: TableId, now: i64) {
        let Some((stream, timing)) = root.streams.get(&id).zip(Timing::of(root, id)) else { return };
        if self.watermark(id, timing, stream.latest(), now) > stream.watermark() && !self.is_stalled(id) {
            root.advances.entry(id).or_insert(i64::MIN);
        }
    }

    pub fn touch_all(&self, root: &mut Root, now: i64) {
        root.streams.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.touch(root, id, now));
    }
}

impl<'a> Round<'a> {
    pub fn new(
        before: Arc<Root>,
        root: &'a mut Root,
        now: i64,
        changes: Vec<(TableId, Vec<RowChange>)>,
        activity: &'a mut Activity,
    ) -> Self {
        if !root.has_same_catalog(&before) {
            let new = root.streams.keys().filter(|id| !before.streams.contains_key(*id));
            activity.last_rows.extend(new.map(|&id| (id, now)));
        }
        let (appends, lost_changes, warnings, late, held) = Default::default();
        Self { before, root, now, changes, appends, lost_changes, warnings, late, held, activity }
    }

    /// The commit stands. Gives the warnings for its writer.
    pub fn finish(self) -> Vec<Error> {
        self.late.into_iter().for_each(|(stream, rows)| *self.activity.late.entry(stream).or_default() += rows as i64);
        self.warnings
    }

    pub fn touch(&mut self, stream: TableId) {
        self.activity.touch(self.root, stream, self.now);
    }

    /// Where [`touch`](Self::touch) would put a stream's watermark.
    pub fn watermark_now(&self, id: TableId) -> i64 {
        let Some((stream, timing)) = self.root.streams.get(&id).zip(Timing::of(self.root, id)) else { return i64::MIN };
        self.activity.watermark(id, timing, stream.latest(), self.now).max(stream.watermark())
    }

    /// Appends what writers have published. A stream that a follower writes is left to that, though it is touched.
    pub fn append_pending(&mut self) {
        let is_written = |root: &Root, id: TableId| {
            id.changed().is_none()
                && root.catalog.get(id).is_none_or(|definition| definition.standing_query().is_none())
        };
        let ids: BTreeSet<_> = self.root.pending.keys().chain(self.root.advances.keys()).copied().collect();
        // The server's own streams have the lowest ids, and so come after those that may add to them.
        for id in ids.into_iter().rev() {
            if is_written(self.root, id) {
                let rows = self.root.pending.remove(&id).into_iter().flatten().collect();
                self.append(id, rows, i64::MIN);
            }
        }
    }

    /// Adds rows to a stream, and moves its watermark at least to `floor`. A ROWTIME that is the commit's may be left out.
    pub fn append(&mut self, id: TableId, mut rows: Vec<Batch>, floor: i64) {
        let advance = self.root.advances.remove(&id);
        let Some((stream, timing)) = self.root.streams.get(&id).zip(Timing::of(self.root, id)) else { return };
        let (before, mut latest) = (stream.watermark(), stream.latest());
        if rows.is_empty() && advance.is_none() && floor <= before {
            return;
        }
        if !rows.is_empty() {
            self.activity.last_rows.insert(id, self.now);
        }
        if timing.watermark == Watermark::Clock {
            for batch in &mut rows {
                batch.columns.truncate(timing.rowtime);
                batch.columns.push(Column::repeat(Layout::Int, &Value::Int(self.now.max(before)), batch.rows));
            }
        } else {
            let times = rows.iter().flat_map(|batch| logs::times(batch, timing.rowtime));
            let (least, greatest) =
                times.fold((i64::MAX, latest), |(least, most), &time| (least.min(time), most.max(time)));
            latest = greatest;
            if least < before {
                let late = logs::list_late(self, id, &rows, timing.rowtime, before);
                self.late.push((id, late));
            }
        }
        let least = floor.max(advance.unwrap_or(before)).max(before);
        let mut watermark = self.activity.watermark(id, timing, latest, self.now).max(least);
        if let Some(awaited) = self.held.get_mut(&id).filter(|_| watermark > before) {
            (*awaited, watermark) = (Some(least).max(*awaited), before);
        }
        let horizon = if id.changed().is_some() { i64::MAX } else { timing.horizon(watermark) };
        let spared = || held_from(self.root, id).min(timing.horizon(held_watermark(self.root, id, !rows.is_empty())));
        let horizon = if timing.retention.is_some() { horizon.min(spared()) } else { horizon };
        let (commit, stream) = (self.root.commit, self.root.streams.get_mut(&id).expect("it was just read"));
        if !rows.is_empty() || watermark > before || horizon > stream.horizon() {
            self.appends.push((id, Arc::make_mut(stream).append(commit, rows, watermark, horizon)));
        }
    }

    /// Keeps a stream's watermark where it is until it is [released](Self::release).
    pub fn hold(&mut self, stream: TableId) {
        self.held.insert(stream, None);
    }

    pub fn is_held_back(&self, stream: TableId) -> bool {
        self.held.get(&stream).is_some_and(Option::is_some)
    }

    pub fn release(&mut self, stream: TableId) {
        self.root.advances.extend(self.held.remove(&stream).flatten().map(|least| (stream, least)));
    }

    /// Makes what `work` does to a transaction part of the round.
    pub fn transact<T>(&mut self, work: impl FnOnce(&mut Transaction) -> T) -> T {
        let mut transaction = Transaction::new(Arc::new(self.root.clone()), self.now);
        let outcome = work(&mut transaction);
        let (root, changes) = transaction.finish();
        *self.root = root;
        changes.into_iter().for_each(|(table, changes)| self.note_changes(table, changes));
        outcome
    }

    /// Begins another round from the database as it is now.
    pub fn reopen(&mut self) {
        self.before = Arc::new(self.root.clone());
    }

    pub fn appended(&self, stream: TableId) -> Option<&Append> {
        self.appends.iter().find(|(id, _)| *id == stream).map(|(_, append)| append)
    }

    pub fn arrival(&self, stream: TableId) -> Option<Arrival> {
        self.appended(stream).map(|it| Arrival { stream, first_row: it.first_row, batches: it.batches.clone() })
    }

    pub fn changes_of(&self, table: TableId) -> &[RowChange] {
        self.changes.iter().find(|(id, _)| *id == table).map_or(&[], |(_, changes)| changes)
    }

    /// Takes note of changes that have been made to a table of the root.
    pub fn note_changes(&mut self, table: TableId, changes: Vec<RowChange>) {
        add_changes(&mut self.changes, self.root, table, changes);
    }

    /// Adds what the round did to the commit, and begins another if it has left rows to append.
    pub fn close(&mut self, commit: &mut Commit) -> bool {
        for (table, changes) in self.changes.drain(..) {
            add_changes(&mut commit.changes, self.root, table, changes);
        }
        for (stream, append) in self.appends.drain(..) {
            match commit.appends.iter_mut().find(|(id, _)| *id == stream) {
                Some((_, earlier)) => {
                    earlier.batches.extend(append.batches);
                    (earlier.watermark, earlier.horizon) = (append.watermark, append.horizon);
                }
                None => commit.appends.push((stream, append)),
            }
        }
        commit.lost_changes.append(&mut self.lost_changes);
        self.root.advances.clear();
        let goes_on = !self.root.pending.is_empty();
        if goes_on {
            self.reopen();
        }
        goes_on
    }
}

/// Keeps to one change for each key.
pub(crate) fn add_changes(
    all: &mut Vec<(TableId, Vec<RowChange>)>,
    root: &Root,
    table: TableId,
    changes: Vec<RowChange>,
) {
    match (all.iter_mut().find(|(id, _)| *id == table), root.tables.get(&table)) {
        _ if changes.is_empty() => {}
        (Some((_, earlier)), Some(rows)) => *earlier = rows.net(std::mem::take(earlier).into_iter().chain(changes)),
        _ => all.push((table, changes)),
    }
}
