//! What the catalog knows of one relation. A definition is stored as it stands, so it holds SQL as text.

use serde::{Deserialize, Serialize};
use tidewatch_types::{Field, TableId, Type};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub id: TableId,
    pub schema: String,
    pub name: String,
    /// The columns that SQL can see. An index has none.
    pub columns: Vec<Column>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Table(Table),
    Index(Index),
    View(View),
    MaterializedView(View),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub field: Field,
    pub not_null: bool,
    pub default: Option<StoredSql>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub primary_key: Option<PrimaryKey>,
    /// In order of name, which is the order in which they are tested.
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrimaryKey {
    pub name: String,
    pub columns: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub condition: StoredSql,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Index {
    /// A table or a materialized view.
    pub table: TableId,
    pub columns: Vec<usize>,
    pub unique: bool,
    /// Whether it enforces a `UNIQUE` constraint, and so goes only with its table.
    pub constraint: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub query: StoredSql,
    /// The relations that the query names, with the number of columns that each had. The query never sees later
    /// columns, so `*` keeps its meaning.
    pub reads: Vec<(TableId, usize)>,
}

/// An expression or a query, with the time zone of the session that wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredSql {
    pub text: String,
    pub zone: String,
}

impl Definition {
    /// Whether rows are stored under its id.
    pub fn is_stored(&self) -> bool {
        matches!(self.kind, Kind::Table(_) | Kind::MaterializedView(_))
    }

    pub fn primary_key(&self) -> Option<&PrimaryKey> {
        if let Kind::Table(table) = &self.kind { table.primary_key.as_ref() } else { None }
    }

    pub fn as_index(&self) -> Option<&Index> {
        if let Kind::Index(index) = &self.kind { Some(index) } else { None }
    }

    pub fn as_view(&self) -> Option<&View> {
        if let Kind::View(view) | Kind::MaterializedView(view) = &self.kind { Some(view) } else { None }
    }

    /// The type of the column that follows the visible ones and is the storage key, where there is no primary key.
    pub fn hidden_column(&self) -> Option<Type> {
        match &self.kind {
            Kind::Table(Table { primary_key: None, .. }) => Some(Type::Int8),
            Kind::MaterializedView(_) => Some(Type::Bytea),
            _ => None,
        }
    }

    /// The types of a stored row.
    pub fn stored_types(&self) -> impl Iterator<Item = Type> {
        self.columns.iter().map(|column| column.field.ty).chain(self.hidden_column())
    }

    /// The positions of the columns by which rows are stored.
    pub fn storage_key(&self) -> Vec<usize> {
        self.primary_key().map_or_else(|| vec![self.columns.len()], |key| key.columns.clone())
    }

    pub fn column_position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.field.name == name)
    }

    /// The relations without which it cannot exist.
    pub(super) fn dependencies(&self) -> Vec<TableId> {
        match &self.kind {
            Kind::Table(_) => Vec::new(),
            Kind::Index(index) => vec![index.table],
            Kind::View(view) | Kind::MaterializedView(view) => view.reads.iter().map(|(id, _)| *id).collect(),
        }
    }
}

impl Kind {
    /// What messages call it.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Table(_) => "table",
            Self::Index(_) => "index",
            Self::View(_) => "view",
            Self::MaterializedView(_) => "materialized view",
        }
    }
}

impl From<Field> for Column {
    fn from(field: Field) -> Self {
        Self { field, not_null: false, default: None }
    }
}
