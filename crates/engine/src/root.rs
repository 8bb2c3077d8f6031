//! The whole database as of one commit.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use imbl::{OrdMap, Vector};
use tidewatch_dataflow::{Columns, Retained, Tables, Visitor};
use tidewatch_plan::Names;
use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::{Index, Kind};
use tidewatch_sql::system::is_derived;
use tidewatch_store::{Append, RowChange, SortedRows, Stream, Table};
use tidewatch_types::key::KeyRange;
use tidewatch_types::{Batch, Error, Key, Result, Row, SqlState, TableId, Type, Zone};

use crate::counters::Counters;
use crate::derived::Derived;
use crate::memory::Memory;
use crate::statistics::Samples;
use crate::streams::StateWrite;
use crate::write::constraints;

/// A clone is cheap, and no change to one copy shows in another.
#[derive(Clone)]
pub(crate) struct Root {
    pub commit: u64,
    /// The commit with which it began again, if it was restored from a backup. No reader resumes from an earlier one.
    pub restored_at: u64,
    pub catalog: Arc<Catalog>,
    /// A materialized view's rows are here only in a root that was asked for with them.
    pub tables: OrdMap<TableId, Arc<Table>>,
    pub streams: OrdMap<TableId, Arc<Stream>>,
    /// The rows that a transaction has published, without their numbers. A committed root has none.
    pub pending: OrdMap<TableId, Vector<Batch>>,
    /// The least watermarks that a transaction gives streams. These too are taken when it commits.
    pub advances: OrdMap<TableId, i64>,
    /// The tables that a transaction has rewritten, each as that left it. Likewise.
    pub rewritten: OrdMap<TableId, Arc<Table>>,
    /// Whether a transaction's changes are to set off no rule. Likewise.
    pub mutes_rules: bool,
    pub counters: Counters,
    pub samples: Arc<Samples>,
    pub memory: Arc<Memory>,
    pub derived: Arc<Derived>,
}

/// What one commit did to the tables and streams that exist after it.
pub(crate) struct Commit {
    pub number: u64,
    pub time: i64,
    /// There is at most one change for each key, and its `old` and `new` both have that key.
    pub changes: Vec<(TableId, Vec<RowChange>)>,
    pub appends: Vec<(TableId, Append)>,
    pub states: Vec<(TableId, StateWrite)>,
    /// The views whose changes only subscriptions read and could not be computed, each with the cause.
    pub lost_changes: Vec<(TableId, Error)>,
    /// The database before it and after it, if it reached any stream.
    pub roots: Option<[Arc<Root>; 2]>,
}

impl Root {
    pub fn new(commit: u64, catalog: Catalog, mut rows: impl FnMut(TableId) -> SortedRows) -> Result<Self> {
        let catalog = Arc::new(catalog);
        let mut root = Self {
            commit,
            restored_at: 0,
            catalog: catalog.clone(),
            tables: OrdMap::new(),
            streams: OrdMap::new(),
            pending: OrdMap::new(),
            advances: OrdMap::new(),
            rewritten: OrdMap::new(),
            mutes_rules: false,
            counters: Counters::default(),
            samples: Arc::default(),
            memory: Arc::default(),
            derived: Arc::default(),
        };
        for definition in catalog.definitions() {
            for id in definition.tables() {
                root.tables.insert(id, Arc::new(Table::from_sorted(&definition.storage_key(), rows(id))));
                root.declare_indexes(id, &Zone::utc())?;
            }
            root.open_stream(definition);
        }
        Ok(root)
    }

    pub fn table(&self, id: TableId) -> Result<&Arc<Table>> {
        self.tables.get(&id).ok_or_else(dropped)
    }

    /// A table as a query sees it: one that is stored, or one of `pg_catalog`.
    #[inline]
    pub fn readable(&self, id: TableId) -> Option<Cow<'_, Arc<Table>>> {
        match is_derived(id) {
            true => self.derived.of(&self.catalog).table(id).map(Cow::Owned),
            false => self.tables.get(&id).map(Cow::Borrowed),
        }
    }

    pub fn table_mut(&mut self, id: TableId) -> Result<&mut Table> {
        self.tables.get_mut(&id).map(Arc::make_mut).ok_or_else(dropped)
    }

    /// Gives a table an index on these columns, unless it can be scanned by them already.
    pub fn order_by(&mut self, id: TableId, columns: &[usize]) -> Result<()> {
        if !self.table(id)?.is_ordered_by(columns) {
            // Only a unique index can be refused.
            _ = self.table_mut(id)?.ensure_index(columns, false);
        }
        Ok(())
    }

    /// Makes `rows` the whole contents of a table, and gives the changes that that took.
    pub fn replace_rows(&mut self, id: TableId, rows: Vec<Row>) -> Result<Vec<RowChange>> {
        let table = self.table_mut(id)?;
        let removed = table.rows().cloned().map(RowChange::delete);
        let mut changes = table.net(removed.chain(rows.into_iter().map(RowChange::insert)));
        changes.retain(|change| change.old != change.new);
        changes.iter().for_each(|change| table.overwrite(change));
        Ok(changes)
    }

    pub fn has_same_catalog(&self, other: &Self) -> bool {
        self.catalog.version() == other.catalog.version()
    }

    /// Makes the tables, streams and counters match a new catalog. Returns the tables whose definitions or indexes differ.
    pub fn alter(&mut self, catalog: Catalog, zone: &Zone) -> Result<BTreeSet<TableId>> {
        let before = std::mem::replace(&mut self.catalog, Arc::new(catalog));
        let (after, mut altered) = (self.catalog.clone(), BTreeSet::new());
        for [old, new] in after.changes(&before) {
            let Some(changed) = new.or(old) else { continue };
            let (id, restarts) = (changed.id, old.and_then(|old| old.as_sequence()).map(|old| old.restarts));
            match &changed.kind {
                _ if new.is_none() => {
                    changed.tables().for_each(|id| drop(self.tables.remove(&id)));
                    self.streams.remove(&id);
                    self.pending.remove(&id);
                    self.counters.remove(id);
                    self.samples.forget(id);
                }
                Kind::Table(_) | Kind::Window(_) if old.is_none() => {
                    self.tables.extend(changed.tables().map(|id| (id, Arc::new(Table::new(&changed.storage_key())))));
                }
                Kind::Stream(_) => self.open_stream(changed),
                Kind::Sequence(it) if restarts != Some(it.restarts) => self.counters.start(id, (it.first, false)),
                _ => {}
            }
            let indexed = changed.as_index().map(|index| index.table).or(changed.as_mirror().map(|it| it.master));
            altered.extend(changed.tables().chain(indexed));
        }
        altered.iter().try_for_each(|&table| self.declare_indexes(table, zone)).map(|()| altered)
    }

    /// Gives a table the indexes that the catalog declares, each unique only if it is declared so. Others stay, for
    /// only the committer knows whether a live query has leased them.
    pub fn declare_indexes(&mut self, id: TableId, zone: &Zone) -> Result<()> {
        let (Some(table), Some(definition)) = (self.tables.get_mut(&id), self.catalog.get(id)) else { return Ok(()) };
        let table = Arc::make_mut(table);
        let held = table.indexes().iter().map(|index| index.columns().to_vec());
        let all: Vec<_> = held.chain(self.catalog.orders(id).map(|(columns, _)| columns.into())).collect();
        for columns in all {
            let unique = self.catalog.orders(id).any(|order| order == (&columns[..], true));
            let made = table.ensure_index(&columns, unique);
            made.map_err(|violation| constraints::not_indexable(&self.catalog, definition, &violation, zone))?;
        }
        Ok(())
    }
}

pub(crate) fn dropped() -> Error {
    Error::new(SqlState::UNDEFINED_TABLE, "a relation that the statement uses was dropped")
}

impl Tables for Root {
    fn scan(&self, table: TableId, index: &[usize], range: &KeyRange, visit: Visitor<'_>) -> bool {
        let table = self.readable(table);
        let Some(mut entries) = table.as_ref().and_then(|table| table.scan(index, range)) else {
            return false;
        };
        entries.all(|(key, row)| visit(key, row));
        true
    }

    fn columns(&self, table: TableId, columns: Vec<(usize, Type)>, may_keep: bool) -> Option<Columns> {
        let rows = self.tables.get(&table).filter(|_| !self.memory.is_pressed())?;
        let room = if may_keep { self.memory.limits().server / 8 } else { 0 };
        Some(Box::new(self.memory.columns.scan(table, rows, columns, room)?))
    }

    fn retained(&self, stream: TableId, columns: &[usize], times: RangeInclusive<i64>) -> Retained {
        self.scan_stream(stream, columns, times)
    }

    fn entry_key(&self, table: TableId, index: &[usize], row: &Row) -> Key {
        self.readable(table).map_or_else(|| Key::new(&[]), |table| table.entry_key(index, row))
    }
}

impl Names for Root {
    fn table(&self, table: TableId) -> String {
        match table.changed() {
            Some(relation) => format!("CHANGES({})", Names::table(self, relation)),
            None if table == tidewatch_plan::ARRIVED => "the rows that were held".into(),
            None => self.catalog.get(table).map(|definition| definition.name.clone()).unwrap_or_default(),
        }
    }

    fn column(&self, table: TableId, column: usize) -> String {
        let hidden = if self.catalog.rowtime(table) == Some(column) { "rowtime" } else { "row id" };
        let field = self.catalog.get(table).and_then(|definition| {
            let kept = definition.as_window().into_iter().flat_map(|window| &window.hidden);
            definition.columns.iter().map(|column| &column.field).chain(kept).nth(column)
        });
        field.map_or(hidden, |field| &field.name).into()
    }

    fn index(&self, table: TableId, columns: &[usize]) -> Option<String> {
        let serves = |index: &Index| index.columns == columns || index.primary && index.columns.starts_with(columns);
        let serving = self.catalog.indexes(table).filter(|(_, index)| serves(index));
        serving.min_by_key(|(_, index)| !index.primary).map(|(definition, _)| definition.name.clone())
    }
}
