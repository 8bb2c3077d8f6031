//! SQL that is kept as text, with what its names meant when it was written. So it keeps its meaning when things are
//! renamed or moved, and `*` never sees a later column.

use serde::{Deserialize, Serialize};
use tidewatch_types::{Field, TableId};

/// An expression or a query.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredSql {
    pub text: String,
    /// That of the session which wrote it.
    pub zone: String,
    pub uses: Vec<Use>,
    /// For a function's body that was given as a string. As in PostgreSQL that depends on nothing, and its names are
    /// looked up whenever it is called.
    pub search_path: Option<String>,
}

/// A relation or a function that stored SQL names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Use {
    pub id: TableId,
    /// What it was called.
    pub schema: String,
    pub name: String,
    /// Whether the text also names it without its schema.
    pub bare: bool,
    /// The columns that it had, each with its position now unless it has been dropped.
    pub columns: Vec<(Field, Option<usize>)>,
}

impl StoredSql {
    /// The server's own, which names only what is built in.
    pub(crate) fn built_in(text: &str) -> Self {
        Self { text: text.into(), zone: "UTC".into(), uses: Vec::new(), search_path: None }
    }
}

impl Use {
    pub fn is_named(&self, schema: Option<&str>, name: &str) -> bool {
        self.name == name && schema.map_or(self.bare, |schema| schema == self.schema)
    }
}
