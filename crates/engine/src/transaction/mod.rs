//! A private copy of the database, and the record of what was done to it.
//!
//! A transaction that begins under the committer's lock can simply become the head. Any other is *optimistic*: it
//! begins from the published root and records the key ranges that it reads. If they hold the same rows at the head,
//! it would have done just the same there, so its changes are replayed there. Commit order is thus a serial order.

mod deferred;
mod permits;
mod reads;
mod rewritten;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tidewatch_sql::Catalog;
use tidewatch_sql::system::is_derived;
use tidewatch_store::{RowChange, Table, Violation};
use tidewatch_types::key::KeyRange;
use tidewatch_types::{Batch, Error, Result, SqlState, TableId, Zone};

pub(crate) use deferred::Breach;
pub(crate) use reads::Reader;

use self::deferred::Deferred;
use self::permits::Permits;
use self::reads::{Learned, Reads};
use crate::Canceller;
use crate::committer::{Head, Receipt};
use crate::limits::Weight;
use crate::root::Root;
use crate::work::{offload, perform};

/// How many rows and ranges a commit may check or merge without leaving the async runtime.
const BRIEF_COMMIT: usize = 1024;

/// After any error it must be dropped or rolled back to a [`Mark`], for a statement that fails is not undone.
pub(crate) struct Transaction {
    base: Arc<Root>,
    root: Arc<Root>,
    /// Also has the tables that were made, dropped or given other indexes, and the streams that were published to.
    written: BTreeMap<TableId, Written>,
    /// Kept only if it is optimistic.
    reads: Option<Arc<Reads>>,
    /// Likewise: the objects whose definitions its statements relied on.
    used: BTreeSet<TableId>,
    /// Whether it has learned something of the catalog that no such definition shows, such as that a name is free.
    has_read_catalog: bool,
    permits: Permits,
    deferred: Deferred,
    /// That of what statements have written. A source's rows do not count, for it has no way to send fewer.
    pub weight: Weight,
    /// The value of `now()`.
    pub began: i64,
    /// The rows that a rule runs on, if it is a rule's.
    pub arrived: Option<Arc<[Batch]>>,
}

#[derive(Default)]
struct Written {
    /// In the order in which they were made.
    changes: Vec<RowChange>,
    statements: usize,
}

/// A point to which a transaction can go back.
pub(crate) struct Mark {
    root: Arc<Root>,
    /// How many changes each table had.
    changes: BTreeMap<TableId, usize>,
    weight: Weight,
    deferred: Deferred,
}

impl Transaction {
    /// For a root that cannot be overtaken: the locked head, or one that will only be read.
    pub fn new(root: Arc<Root>, began: i64) -> Self {
        let (written, used, permits, deferred, weight) = Default::default();
        Self {
            base: root.clone(),
            root,
            written,
            reads: None,
            used,
            has_read_catalog: false,
            permits,
            deferred,
            weight,
            began,
            arrived: None,
        }
    }

    pub fn optimistic(root: Arc<Root>, began: i64) -> Self {
        Self { reads: Some(Arc::default()), ..Self::new(root, began) }
    }

    pub fn root(&self) -> &Arc<Root> {
        &self.root
    }

    pub fn has_written(&self) -> bool {
        !self.written.is_empty() || self.has_altered()
    }

    pub fn has_altered(&self) -> bool {
        !self.root.has_same_catalog(&self.base)
    }

    /// The tables as they are now. Later writes do not show in it.
    pub fn reader(&self, canceller: &Canceller) -> Arc<Reader> {
        let (root, reads, arrived) = (self.root.clone(), self.reads.clone(), self.arrived.clone());
        Arc::new(Reader { root, reads, arrived, canceller: canceller.clone() })
    }

    /// Notes a read that did not go through a [`Reader`].
    pub fn note_read(&self, table: TableId, index: &[usize], range: impl FnOnce() -> KeyRange) {
        if let Some(reads) = &self.reads {
            reads.note(table, index, range(), Learned::Rows);
        }
    }

    pub fn note_whole_read(&self, table: TableId) {
        self.note_read(table, &[], || KeyRange::prefixed(&[]));
    }

    pub fn read_whole(&self, table: TableId) -> Result<Arc<Table>> {
        self.note_whole_read(table);
        self.root.table(table).cloned()
    }

    /// Whether a range of an index has any row.
    pub fn has_any(&self, table: TableId, index: &[usize], range: KeyRange) -> Result<bool> {
        let has_any = self.root.table(table)?.scan(index, &range).is_some_and(|mut rows| rows.next().is_some());
        if let Some(reads) = &self.reads {
            reads.note(table, index, range, Learned::Presence);
        }
        Ok(has_any)
    }

    pub fn note_uses(&mut self, objects: &[TableId]) {
        if self.reads.is_some() {
            self.used.extend(objects);
            self.has_read_catalog |= objects.iter().any(|&id| is_derived(id));
        }
    }

    pub fn note_catalog_read(&mut self) {
        self.has_read_catalog = true;
    }

    /// A client that goes on from a savepoint knows that the row's key is taken.
    pub fn note_violation(&self, table: TableId, violation: &Violation) {
        if let (Some(reads), Violation::Duplicate { columns, row }) = (&self.reads, violation) {
            reads.note(table, columns, Table::rival_range(columns, row), Learned::Presence);
        }
    }

    pub fn mark(&self) -> Mark {
        let changes = self.written.iter().map(|(&id, it)| (id, it.changes.len())).collect();
        Mark { root: self.root.clone(), changes, weight: self.weight, deferred: self.deferred.clone() }
    }

    /// Undoes what was done since a mark, or since the start. What was read meanwhile has still been read.
    pub fn roll_back(&mut self, mark: Option<&Mark>) {
        self.root = mark.map_or(&self.base, |mark| &mark.root).clone();
        self.deferred = mark.map(|mark| mark.deferred.clone()).unwrap_or_default();
        self.weight = mark.map(|mark| mark.weight).unwrap_or_default();
        self.written.retain(|id, written| {
            mark.and_then(|mark| mark.changes.get(id)).inspect(|&&kept| written.changes.truncate(kept)).is_some()
        });
    }

    /// What is done to the table must be passed to [`note_changes`](Self::note_changes).
    pub fn table_mut(&mut self, id: TableId) -> Result<&mut Table> {
        Arc::make_mut(&mut self.root).table_mut(id)
    }

    /// Takes one statement's changes, which touch no row twice.
    pub fn note_changes(&mut self, id: TableId, mut changes: Vec<RowChange>) {
        if changes.is_empty() {
            return;
        }
        let written = self.written.entry(id).or_default();
        written.statements += 1;
        if written.changes.is_empty() { written.changes = changes } else { written.changes.append(&mut changes) }
    }

    /// Takes [checked](crate::write::Target::for_stream) rows, which join the stream when the transaction commits.
    pub fn publish(&mut self, stream: TableId, rows: Batch) {
        if rows.rows > 0 {
            Arc::make_mut(&mut self.root).pending.entry(stream).or_default().push_back(rows);
            self.written.entry(stream).or_default();
        }
    }

    /// Has the commit raise a stream's watermark to `to`.
    pub fn advance(&mut self, stream: TableId, to: i64) {
        Arc::make_mut(&mut self.root).advances.entry(stream).and_modify(|least| *least = to.max(*least)).or_insert(to);
        self.written.entry(stream).or_default();
    }

    pub fn mute_rules(&mut self) {
        Arc::make_mut(&mut self.root).mutes_rules = true;
    }

    pub fn truncate(&mut self, id: TableId) -> Result<()> {
        self.note_whole_read(id);
        let table = self.table_mut(id)?;
        let changes = table.rows().cloned().map(RowChange::delete).collect();
        table.clear();
        self.note_changes(id, changes);
        Ok(())
    }

    pub fn alter(&mut self, catalog: Catalog, zone: &Zone) -> Result<()> {
        if catalog.version() == self.root.catalog.version() {
            return Ok(());
        }
        self.check_alterable(&catalog)?;
        for table in Arc::make_mut(&mut self.root).alter(catalog, zone)? {
            self.written.entry(table).or_default();
        }
        Ok(())
    }

    /// Moves the transaction onto `head`, or fails with `40001` if it would not have done the same there.
    pub fn rebase(&mut self, head: &Arc<Root>) -> Result<()> {
        if Arc::ptr_eq(&self.base, head) {
            return Ok(());
        }
        let is_brief = self.is_brief() && !self.has_altered() && self.reads.as_ref().is_none_or(|it| it.are_few());
        self.root = Arc::new(perform(is_brief, || self.replay(head))?);
        self.base = head.clone();
        Ok(())
    }

    fn replay(&self, head: &Root) -> Result<Root> {
        let mut root = head.clone();
        if !head.has_same_catalog(&self.base) && (self.has_altered() || !self.is_unaffected(&head.catalog)) {
            return Err(conflict("concurrent changes to the catalog"));
        }
        if !head.has_same_catalog(&self.base) {
            self.permits.check(&head.catalog)?;
        }
        if self.has_altered() {
            (root.catalog, root.counters) = (self.root.catalog.clone(), self.root.counters.clone());
            let current = |(id, own)| (TableId::clone(id), Arc::clone(head.streams.get(id).unwrap_or(own)));
            root.streams = self.root.streams.iter().map(current).collect();
        }
        (root.pending, root.advances) = (self.root.pending.clone(), self.root.advances.clone());
        root.rewritten = self.root.rewritten.clone();
        for (&id, written) in &self.written {
            let is_untouched = self.base.tables.get(&id).map(Arc::as_ptr) == head.tables.get(&id).map(Arc::as_ptr);
            match self.root.tables.get(&id) {
                None => drop(root.tables.remove(&id)),
                Some(table) if is_untouched => drop(root.tables.insert(id, table.clone())),
                Some(_) => {
                    written.replay(&mut root, id, self.has_altered()).ok_or_else(|| conflict("concurrent update"))?
                }
            }
        }
        if self.reads.as_ref().is_some_and(|reads| !reads.hold(&self.base, head)) {
            return Err(conflict("read/write dependencies among transactions"));
        }
        Ok(root)
    }

    /// Whether its statements would mean the same under another catalog, and its rows meet the same constraints.
    fn is_unaffected(&self, now: &Catalog) -> bool {
        let then = &self.base.catalog;
        let is_kept = |id| then.get(id).is_none_or(|old| Some(old) == now.get(id));
        // A unique index may have been why `ON CONFLICT` wrote nothing.
        let keeps_keys = |id| then.indexes(id).filter(|(_, index)| index.unique).all(|(it, _)| is_kept(it.id));
        !self.has_read_catalog
            && self.used.iter().chain(self.written.keys()).all(|&id| is_kept(id) && keeps_keys(id))
            && self.written.keys().all(|&id| {
                then.referrers(id).map(|(_, key)| key).eq(now.referrers(id).map(|(_, key)| key))
                    && then.partial_keys(id).eq(now.partial_keys(id))
                    && then.schedule_columns(id).eq(now.schedule_columns(id))
            })
    }

    /// `head` is the root that the transaction began from, or was [rebased](Self::rebase) onto.
    pub fn commit(self, head: Head<'_>) -> Receipt {
        if !self.has_written() {
            return head.release();
        }
        let (root, changes) = self.finish();
        head.commit(root, changes)
    }

    /// The database as it has left it, and each table's net changes.
    pub fn finish(self) -> (Root, Vec<(TableId, Vec<RowChange>)>) {
        let is_brief = self.is_brief();
        let root = Arc::unwrap_or_clone(self.root);
        let net = |(id, written): (TableId, Written)| Some((id, written.into_net(root.tables.get(&id)?)));
        let net = || self.written.into_iter().filter_map(net).filter(|(_, changes)| !changes.is_empty()).collect();
        let changes = if is_brief { net() } else { offload(net) };
        (root, changes)
    }

    fn is_brief(&self) -> bool {
        self.written.values().map(|written| written.changes.len()).sum::<usize>() <= BRIEF_COMMIT
    }
}

impl Written {
    /// Gives up if a row that it changes is no longer the version that it saw, or one that it adds has a rival.
    fn replay(&self, root: &mut Root, id: TableId, is_altered: bool) -> Option<()> {
        let table = root.table_mut(id).ok()?;
        for change in &self.changes {
            if let Some(old) = &change.old {
                table.get(&table.key_of(old)).filter(|current| current.is_same(old))?;
            }
            table.apply(change).ok()?;
        }
        if is_altered { root.declare_indexes(id, &Zone::utc()).ok() } else { Some(()) }
    }

    fn into_net(self, table: &Table) -> Vec<RowChange> {
        let keeps_key = |change: &RowChange| match (&change.old, &change.new) {
            (Some(old), Some(new)) => table.key_of(old) == table.key_of(new),
            _ => true,
        };
        let only_inserts = self.changes.iter().all(|change| change.old.is_none());
        if only_inserts || self.statements == 1 && self.changes.iter().all(keeps_key) {
            return self.changes;
        }
        table.net(self.changes)
    }
}

pub(crate) fn conflict(cause: &str) -> Error {
    Error::new(SqlState::SERIALIZATION_FAILURE, format!("could not serialize access due to {cause}"))
        .with_hint("The transaction might succeed if retried.")
}
