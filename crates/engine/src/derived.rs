//! The tables of `pg_catalog`. Each is computed when it is first read, once for a version of the catalog.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use tidewatch_sql::Catalog;
use tidewatch_sql::system::Description;
use tidewatch_store::Table;
use tidewatch_types::TableId;

/// Besides the published version, each transaction that has changed the catalog has one of its own.
const KEPT_VERSIONS: usize = 8;

/// The versions that were read last, newest first. It is shared by all roots of a database.
#[derive(Default)]
pub(crate) struct Derived(Mutex<VecDeque<Arc<Version>>>);

pub(crate) struct Version {
    pub description: Description,
    tables: Mutex<HashMap<TableId, Arc<Table>>>,
}

impl Derived {
    pub fn of(&self, catalog: &Arc<Catalog>) -> Arc<Version> {
        let mut versions = self.0.lock();
        let known = versions.iter().position(|it| it.description.catalog().version() == catalog.version());
        let version = known.and_then(|at| versions.remove(at)).unwrap_or_else(|| {
            Arc::new(Version { description: Description::new(catalog.clone()), tables: Mutex::default() })
        });
        versions.push_front(version.clone());
        versions.truncate(KEPT_VERSIONS);
        version
    }
}

impl Version {
    pub fn table(&self, id: TableId) -> Option<Arc<Table>> {
        let definition = self.description.catalog().get(id)?;
        let compute = || {
            let mut table = Table::new(&definition.storage_key());
            assert!(table.insert_all(&self.description.rows(id)).is_ok(), "{} repeats a key", definition.name);
            Arc::new(table)
        };
        Some(self.tables.lock().entry(id).or_insert_with(compute).clone())
    }
}
