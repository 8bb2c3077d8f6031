//! Rules: writes that the server makes when rows come to a stream, or when their time comes.

use serde::{Deserialize, Serialize};
use tidewatch_types::{Field, TableId, Type};

use super::{Catalog, Definition, Kind, StoredSql};

/// It keeps its id when it is replaced, for its waiting batches and its place in a schedule are stored under that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub trigger: Trigger,
    /// A further name for the rows that it runs on.
    pub alias: Option<String>,
    /// Its statements, in their parentheses. The zone is also that of a schedule which names none.
    pub body: StoredSql,
    pub is_enabled: bool,
    /// What a transaction has asked to be done with the batches that wait. Its commit takes them.
    #[serde(skip)]
    pub remedies: Vec<Remedy>,
}

/// What makes a rule run, and on which rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trigger {
    /// The rows that a commit adds to a stream.
    Stream(TableId),
    /// The changes that a commit makes to a table, a window or a view.
    Changes(TableId),
    /// One row of `_due` and `_previous`, at each occurrence of this iCalendar text.
    Schedule(String),
    /// The rows of a table that are due by the iCalendar text in a column, each followed by `_due` and `_previous`.
    Due { table: TableId, column: usize },
}

/// A way for a rule that has failed to go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    Retry,
    Skip,
}

impl Trigger {
    /// The stream whose rows it is, which may be a relation's [changes](TableId::changes).
    pub fn stream(&self) -> Option<TableId> {
        match *self {
            Self::Stream(stream) => Some(stream),
            Self::Changes(relation) => Some(relation.changes()),
            Self::Schedule(_) | Self::Due { .. } => None,
        }
    }

    /// The relation that it names.
    pub fn relation(&self) -> Option<TableId> {
        self.clone().relation_mut().copied()
    }

    pub(super) fn relation_mut(&mut self) -> Option<&mut TableId> {
        match self {
            Self::Stream(id) | Self::Changes(id) | Self::Due { table: id, .. } => Some(id),
            Self::Schedule(_) => None,
        }
    }

    /// The columns that a schedule adds to its rows.
    pub fn times() -> [Field; 2] {
        ["_due", "_previous"].map(|name| Field::new(name, Type::TimestampTz))
    }

    /// The types of the rows that it gives a rule. A stream's are as they are stored, but for the row number.
    pub fn types(&self, catalog: &Catalog) -> Vec<Type> {
        if let Some(stream) = self.stream() {
            let mut types = catalog.stored_types(stream).unwrap_or_default();
            types.pop();
            return types;
        }
        let columns = self.relation().and_then(|table| catalog.get(table)).into_iter().flat_map(|it| &it.columns);
        columns.map(|column| column.field.ty).chain(Self::times().map(|field| field.ty)).collect()
    }
}

impl Definition {
    pub fn as_rule(&self) -> Option<&Rule> {
        if let Kind::Rule(rule) = &self.kind { Some(rule) } else { None }
    }
}

impl Catalog {
    /// The columns of a table by which rules are scheduled.
    pub fn schedule_columns(&self, id: TableId) -> impl Iterator<Item = usize> {
        self.dependents(id).filter_map(move |definition| match definition.as_rule()?.trigger {
            Trigger::Due { table, column } if table == id => Some(column),
            _ => None,
        })
    }

    /// In order of id.
    pub fn rules(&self) -> impl Iterator<Item = (&std::sync::Arc<Definition>, &Rule)> {
        self.definitions().filter_map(|definition| Some((definition, definition.as_rule()?)))
    }
}
