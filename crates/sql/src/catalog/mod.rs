//! The relations that exist. A clone is cheap, and no change to one copy shows in another.

mod definition;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use imbl::{OrdMap, OrdSet};
use tidewatch_types::{Field, TableId, Type};

pub use definition::*;

/// The schema of names that are not qualified.
pub const PUBLIC: &str = "public";
/// The schema in which the server describes itself. SQL can only read it.
pub const SYSTEM: &str = "tidewatch";

/// `tidewatch.templates (id bigint PRIMARY KEY, sql text, bindings bigint, subscriptions bigint, bytes bigint)`.
pub const TEMPLATES: TableId = TableId(1);

/// Lower ids are kept for the system's relations.
const FIRST_USER_ID: TableId = TableId(1000);

#[derive(Clone, Debug)]
pub struct Catalog {
    definitions: OrdMap<TableId, Arc<Definition>>,
    names: OrdMap<(String, String), TableId>,
    /// Pairs of a relation and one that depends on it.
    dependents: OrdSet<(TableId, TableId)>,
    next_id: TableId,
    version: u64,
}

/// Holds only the system's relations.
impl Default for Catalog {
    fn default() -> Self {
        let mut catalog = Self {
            definitions: OrdMap::new(),
            names: OrdMap::new(),
            dependents: OrdSet::new(),
            next_id: FIRST_USER_ID,
            version: 0,
        };
        catalog.insert(Arc::new(templates()));
        catalog
    }
}

impl Catalog {
    /// Two catalogs in one process that have the same version have the same contents.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn get(&self, id: TableId) -> Option<&Arc<Definition>> {
        self.definitions.get(&id)
    }

    pub fn find(&self, schema: &str, name: &str) -> Option<&Arc<Definition>> {
        self.get(*self.names.get(&(schema.to_owned(), name.to_owned()))?)
    }

    /// In order of creation, so each comes after those that it depends on.
    pub fn definitions(&self) -> impl Iterator<Item = &Arc<Definition>> {
        self.definitions.values()
    }

    /// The indexes on a relation and the views that name it, in order of creation.
    pub fn dependents(&self, id: TableId) -> impl Iterator<Item = &Arc<Definition>> {
        self.dependents.range((id, TableId(0))..=(id, TableId(u32::MAX))).filter_map(|(_, other)| self.get(*other))
    }

    /// A table's indexes, those of `UNIQUE` constraints included. The primary key is not among them.
    pub fn indexes(&self, table: TableId) -> impl Iterator<Item = (&Arc<Definition>, &Index)> {
        self.dependents(table).filter_map(|definition| Some((definition, definition.as_index()?)))
    }

    /// The id that the next relation will get.
    pub fn next_id(&self) -> TableId {
        self.next_id
    }

    /// Gives no later relation an id below `next`. This keeps the ids of dropped relations unused across a restart.
    pub fn reserve_ids(&mut self, next: TableId) {
        self.next_id = self.next_id.max(next);
    }

    /// Adds a definition without checking it. Stored definitions may be put back in any order.
    pub fn insert(&mut self, definition: Arc<Definition>) {
        let id = definition.id;
        self.reserve_ids(TableId(id.0 + 1));
        self.names.insert((definition.schema.clone(), definition.name.clone()), id);
        self.dependents.extend(definition.dependencies().into_iter().map(|dependency| (dependency, id)));
        self.definitions.insert(id, definition);
        self.version = new_version();
    }

    /// Removes one definition, whatever depends on it.
    pub fn remove(&mut self, id: TableId) -> Option<Arc<Definition>> {
        let definition = self.definitions.remove(&id)?;
        self.names.remove(&(definition.schema.clone(), definition.name.clone()));
        for dependency in definition.dependencies() {
            self.dependents.remove(&(dependency, id));
        }
        self.version = new_version();
        Some(definition)
    }
}

/// Counted for the whole process, because concurrent transactions each change a copy of the same catalog.
fn new_version() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

fn templates() -> Definition {
    let columns = ["id", "sql", "bindings", "subscriptions", "bytes"]
        .map(|name| Field::new(name, if name == "sql" { Type::Text } else { Type::Int8 }).into());
    let primary_key = Some(PrimaryKey { name: "templates_pkey".into(), columns: vec![0] });
    Definition {
        id: TEMPLATES,
        schema: SYSTEM.into(),
        name: "templates".into(),
        columns: columns.into(),
        kind: Kind::Table(Table { primary_key, checks: Vec::new() }),
    }
}
