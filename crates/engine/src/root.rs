//! The whole database as of one commit.

use std::sync::Arc;

use imbl::OrdMap;
use tidewatch_dataflow::Tables;
use tidewatch_plan::Names;
use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::{Definition, Kind};
use tidewatch_sql::statement::Alteration;
use tidewatch_store::{RowChange, Table};
use tidewatch_types::key::KeyRange;
use tidewatch_types::{Error, Key, Result, Row, SqlState, TableId, Zone};

use crate::statistics::Samples;
use crate::write::constraints;

/// A clone is cheap, and no change to one copy shows in another.
#[derive(Clone)]
pub(crate) struct Root {
    pub commit: u64,
    pub catalog: Arc<Catalog>,
    /// A materialized view's rows are here only in a root that was asked for with them.
    pub tables: OrdMap<TableId, Arc<Table>>,
    pub samples: Arc<Samples>,
}

/// What one commit did to the tables that exist after it.
pub(crate) struct Commit {
    pub number: u64,
    /// There is at most one change for each key, and its `old` and `new` both have that key.
    pub changes: Vec<(TableId, Vec<RowChange>)>,
}

impl Root {
    /// `rows` gives a table's rows in key order.
    pub fn new(commit: u64, catalog: Catalog, mut rows: impl FnMut(TableId) -> Vec<(Key, Row)>) -> Result<Self> {
        let catalog = Arc::new(catalog);
        let mut root = Self { commit, catalog: catalog.clone(), tables: OrdMap::new(), samples: Arc::default() };
        for definition in catalog.definitions().filter(|definition| matches!(definition.kind, Kind::Table(_))) {
            let table = Table::from_sorted(&definition.storage_key(), rows(definition.id));
            root.tables.insert(definition.id, Arc::new(table));
            root.declare_indexes(definition.id, &Zone::utc())?;
        }
        Ok(root)
    }

    pub fn table(&self, id: TableId) -> Result<&Arc<Table>> {
        self.tables.get(&id).ok_or_else(dropped)
    }

    pub fn table_mut(&mut self, id: TableId) -> Result<&mut Table> {
        self.tables.get_mut(&id).map(Arc::make_mut).ok_or_else(dropped)
    }

    pub fn has_same_catalog(&self, other: &Self) -> bool {
        self.catalog.version() == other.catalog.version()
    }

    /// Makes the tables match a new catalog. Returns those that it made, dropped, or gave other indexes.
    pub fn alter(&mut self, alteration: Alteration, zone: &Zone) -> Result<Vec<TableId>> {
        let Alteration { catalog, created, dropped, .. } = alteration;
        self.catalog = Arc::new(catalog);
        for definition in &dropped {
            self.tables.remove(&definition.id);
            self.samples.forget(definition.id);
        }
        for definition in created.iter().filter(|definition| matches!(definition.kind, Kind::Table(_))) {
            self.tables.insert(definition.id, Arc::new(Table::new(&definition.storage_key())));
        }
        let table_of = |definition: &Arc<Definition>| definition.as_index().map_or(definition.id, |index| index.table);
        let altered: Vec<_> = dropped.iter().chain(&created).map(table_of).collect();
        altered.iter().try_for_each(|&table| self.declare_indexes(table, zone))?;
        Ok(altered)
    }

    /// Gives a table the indexes that the catalog declares, each unique only if it is declared so. Others stay, for
    /// only the committer knows whether a live query has leased them.
    pub fn declare_indexes(&mut self, id: TableId, zone: &Zone) -> Result<()> {
        let (Some(table), Some(definition)) = (self.tables.get_mut(&id), self.catalog.get(id)) else { return Ok(()) };
        let table = Arc::make_mut(table);
        let declared = || self.catalog.indexes(id).map(|(_, index)| index);
        let held = table.indexes().iter().map(|index| index.columns().to_vec());
        let all: Vec<_> = held.chain(declared().map(|index| index.columns.clone())).collect();
        for columns in all {
            let unique = declared().any(|index| index.unique && index.columns == columns);
            let made = table.ensure_index(&columns, unique);
            made.map_err(|violation| constraints::not_indexable(&self.catalog, definition, &violation, zone))?;
        }
        Ok(())
    }
}

fn dropped() -> Error {
    Error::new(SqlState::UNDEFINED_TABLE, "a relation that the statement uses was dropped")
}

impl Tables for Root {
    fn scan(
        &self,
        table: TableId,
        index: &[usize],
        range: &KeyRange,
        visit: &mut dyn FnMut(&Key, &Row) -> bool,
    ) -> bool {
        let Some(mut entries) = self.tables.get(&table).and_then(|table| table.scan(index, range)) else {
            return false;
        };
        entries.all(|(key, row)| visit(key, row));
        true
    }

    fn entry_key(&self, table: TableId, index: &[usize], row: &Row) -> Key {
        self.tables.get(&table).map_or_else(|| Key::new(&[]), |table| table.entry_key(index, row))
    }
}

impl Names for Root {
    fn table(&self, table: TableId) -> String {
        self.catalog.get(table).map(|definition| definition.name.clone()).unwrap_or_default()
    }

    fn column(&self, table: TableId, column: usize) -> String {
        let column = self.catalog.get(table).and_then(|definition| definition.columns.get(column));
        column.map_or("row id", |column| &column.field.name).into()
    }

    fn index(&self, table: TableId, columns: &[usize]) -> Option<String> {
        let primary = self.catalog.get(table)?.primary_key().filter(|key| key.columns.starts_with(columns));
        let declared = || self.catalog.indexes(table).find(|(_, index)| index.columns == columns);
        primary.map(|key| key.name.clone()).or_else(|| Some(declared()?.0.name.clone()))
    }
}
