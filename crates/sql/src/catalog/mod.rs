//! The objects that exist. A clone is cheap, and no change to one copy shows in another.

mod access;
mod channel;
mod definition;
mod inventory;
pub mod kafka;
mod notification;
mod outbox;
mod routine;
mod rule;
mod search_path;
pub mod sink;
pub mod source;
mod stored_sql;
mod stream;
mod system;
mod table;
mod window;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet};
use tidewatch_types::TableId;

pub use access::*;
pub use channel::*;
pub use definition::*;
pub use inventory::*;
pub use notification::*;
pub use outbox::*;
pub use routine::*;
pub use rule::*;
pub use search_path::*;
pub use stored_sql::*;
pub use stream::*;
pub use system::*;
pub use table::*;
pub use window::*;

/// The schema that a new database has, which can be dropped like any other.
pub const PUBLIC: &str = "public";
pub const PUBLIC_ID: TableId = TableId(990);
/// The schema of built-in functions and types, which is searched before any other.
pub const PG_CATALOG: &str = "pg_catalog";
/// The schema in which the server describes itself. SQL can only read it.
pub const SYSTEM: &str = "tidewatch";
/// Their ids follow that of `public`.
const SYSTEM_SCHEMAS: [&str; 3] = [SYSTEM, PG_CATALOG, crate::system::INFORMATION_SCHEMA];

/// Lower ids are kept for the system's relations.
pub const FIRST_USER_ID: TableId = TableId(1000);

#[derive(Clone, Debug)]
pub struct Catalog {
    definitions: OrdMap<TableId, Arc<Definition>>,
    /// By schema and name. Relations and schemas have one to a name, and functions any number.
    names: OrdSet<(String, String, TableId)>,
    /// Pairs of an object and one that depends on it.
    dependents: OrdSet<(TableId, TableId)>,
    access: access::Access,
    next_id: TableId,
    version: u64,
}

/// Holds only the schema `public` and the system's own.
impl Default for Catalog {
    fn default() -> Self {
        let mut catalog = Self {
            definitions: OrdMap::new(),
            names: OrdSet::new(),
            dependents: OrdSet::new(),
            access: access::Access::default(),
            next_id: FIRST_USER_ID,
            version: 0,
        };
        for (name, id) in [PUBLIC].into_iter().chain(SYSTEM_SCHEMAS).zip(PUBLIC_ID.0..) {
            catalog.insert(Arc::new(Definition::new(TableId(id), "", name, Vec::new(), Kind::Schema)));
        }
        system::definitions().into_iter().for_each(|definition| catalog.insert(Arc::new(definition)));
        outbox::definitions().into_iter().for_each(|definition| catalog.insert(Arc::new(definition)));
        inventory::definitions().into_iter().for_each(|definition| catalog.insert(Arc::new(definition)));
        crate::system::definitions().for_each(|definition| catalog.insert(definition));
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

    /// A table, a stream, a view, an index or a sequence.
    pub fn find(&self, schema: &str, name: &str) -> Option<&Arc<Definition>> {
        self.named(schema, name).find(|definition| definition.kind.is_relation())
    }

    pub fn schema(&self, name: &str) -> Option<&Arc<Definition>> {
        self.find("", name)
    }

    /// All that has a name: at most one relation, and any functions and aggregates.
    pub fn named(&self, schema: &str, name: &str) -> impl Iterator<Item = &Arc<Definition>> + use<'_> {
        let key = |id| (schema.to_owned(), name.to_owned(), TableId(id));
        self.names.range(key(0)..=key(u32::MAX)).filter_map(|(.., id)| self.get(*id))
    }

    /// What a schema holds, in order of name. The empty name holds the schemas.
    pub fn contents(&self, schema: &str) -> impl Iterator<Item = &Arc<Definition>> + use<'_> {
        let key = |schema| (schema, String::new(), TableId(0));
        self.names.range(key(schema.to_owned())..key(format!("{schema}\0"))).filter_map(|(.., id)| self.get(*id))
    }

    /// In order of id.
    pub fn definitions(&self) -> impl Iterator<Item = &Arc<Definition>> {
        self.definitions.values()
    }

    /// Each definition that differs from an earlier catalog's, as it was and as it is.
    pub fn changes<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = [Option<&'a Arc<Definition>>; 2]> {
        before.definitions.diff(&self.definitions).map(|difference| match difference {
            DiffItem::Add(_, new) => [None, Some(new)],
            DiffItem::Update { old: (_, old), new: (_, new) } => [Some(old), Some(new)],
            DiffItem::Remove(_, old) => [Some(old), None],
        })
    }

    /// All that refers to an object, in order of id.
    pub fn dependents(&self, id: TableId) -> impl Iterator<Item = &Arc<Definition>> {
        self.dependents.range((id, TableId(0))..=(id, TableId(u32::MAX))).filter_map(|(_, other)| self.get(*other))
    }

    /// A table's indexes, those of its primary key and its `UNIQUE` constraints included.
    pub fn indexes(&self, table: TableId) -> impl Iterator<Item = (&Arc<Definition>, &Index)> {
        self.dependents(table).filter_map(|definition| Some((definition, definition.as_index()?)))
    }

    /// A table's indexes that are unique among only some of its rows, each with its condition.
    pub fn partial_keys(&self, table: TableId) -> impl Iterator<Item = (&Arc<Definition>, &Index, &StoredSql)> {
        self.indexes(table).filter_map(|(definition, index)| {
            Some((definition, index, &index.partial.as_ref().filter(|partial| partial.unique)?.condition))
        })
    }

    /// The columns by which a table must be kept in order besides its storage key, and whether they are unique. They
    /// are those of its indexes and its mirrors, and those of its foreign keys so that the rows which refer to a key are
    /// found quickly.
    pub fn orders(&self, id: TableId) -> impl Iterator<Item = (&[usize], bool)> {
        let indexes = self.indexes(id).filter(|(_, index)| !index.primary);
        let table = self.get(id).and_then(|table| table.as_table());
        let stored_by = table.and_then(|table| table.primary_key.as_ref()).map_or(&[][..], |key| &key.columns);
        let keys = table.into_iter().flat_map(|table| &table.foreign_keys).map(|key| (&*key.columns, false));
        let keys = keys.filter(|(columns, _)| !stored_by.starts_with(columns));
        let mirrors = self.dependents(id).filter_map(|it| it.as_mirror()).filter(move |mirror| mirror.master == id);
        let mirrors = mirrors.filter(|mirror| !mirror.index.is_empty()).map(|mirror| (&*mirror.index, false));
        indexes.map(|(_, index)| (&*index.columns, index.unique)).chain(keys).chain(mirrors)
    }

    /// The foreign keys that refer to a table, each with the table that has it.
    pub fn referrers(&self, id: TableId) -> impl Iterator<Item = (&Arc<Definition>, &ForeignKey)> {
        self.dependents(id).flat_map(move |child| {
            let keys = child.as_table().into_iter().flat_map(|table| &table.foreign_keys);
            keys.filter(move |key| key.table == id).map(move |key| (child, key))
        })
    }

    /// The id that the next relation will get.
    pub fn next_id(&self) -> TableId {
        self.next_id
    }

    /// Gives no later relation an id below `next`. This keeps the ids of dropped relations unused across a restart.
    pub fn reserve_ids(&mut self, next: TableId) {
        self.next_id = self.next_id.max(next);
    }

    /// Adds a definition, or replaces the one with its id, without checking it. Stored definitions may be put back in any order.
    pub fn insert(&mut self, definition: Arc<Definition>) {
        let id = definition.id;
        self.remove(id);
        self.reserve_ids(TableId(id.0 + 1));
        self.names.insert((definition.schema.clone(), definition.name.clone(), id));
        self.dependents.extend(definition.references().into_iter().map(|dependency| (dependency, id)));
        self.definitions.insert(id, definition);
        self.version = new_version();
    }

    /// Removes one definition, whatever depends on it.
    pub fn remove(&mut self, id: TableId) -> Option<Arc<Definition>> {
        let definition = self.definitions.remove(&id)?;
        self.names.remove(&(definition.schema.clone(), definition.name.clone(), id));
        for dependency in definition.references() {
            self.dependents.remove(&(dependency, id));
        }
        self.version = new_version();
        Some(definition)
    }
}

pub fn is_system_schema(name: &str) -> bool {
    SYSTEM_SCHEMAS.contains(&name)
}

/// Counted for the whole process, because concurrent transactions each change a copy of the same catalog.
fn new_version() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}
