//! A table's constraints, its indexes, and sequences. Columns are named by position.

use serde::{Deserialize, Serialize};
use tidewatch_types::{TableId, Type};

use super::StoredSql;

/// A `UNIQUE` constraint is not here: it is an [`Index`], whose name it has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub primary_key: Option<PrimaryKey>,
    /// In order of name, which is the order in which they are tested.
    pub checks: Vec<Check>,
    /// In order of creation, which is the order in which they are tested.
    pub foreign_keys: Vec<ForeignKey>,
    pub replica: Option<super::source::Replica>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrimaryKey {
    /// The index that has its name. One of the system's tables may have none.
    pub index: TableId,
    pub columns: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub condition: StoredSql,
    /// Those that the condition reads, in order.
    pub columns: Vec<usize>,
    /// False after `NOT VALID`: rows that were there before may break it.
    pub validated: bool,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForeignKey {
    pub name: String,
    pub columns: Vec<usize>,
    /// The table that it refers to, and the column there for each of its own.
    pub table: TableId,
    pub referenced: Vec<usize>,
    /// The unique index on those columns, which may have them in another order.
    pub index: TableId,
    /// `MATCH FULL`: its columns are all NULL, or none is.
    pub match_full: bool,
    pub on_delete: Reaction,
    pub on_update: Reaction,
    #[serde(default)]
    pub timing: Timing,
    /// False after `NOT VALID`: rows that were there before may break it.
    pub validated: bool,
    pub comment: Option<String>,
}

/// Whether a key is checked at the end of each statement, or of the transaction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Timing {
    #[default]
    Immediate,
    /// Immediate, until `SET CONSTRAINTS` says otherwise.
    Deferrable,
    /// Deferred, until `SET CONSTRAINTS` says otherwise.
    Deferred,
}

/// What happens to the rows that refer to a key when it goes or changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reaction {
    #[default]
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Index {
    /// A table or a materialized view.
    pub table: TableId,
    pub columns: Vec<usize>,
    /// How each column was declared. An index finds the same rows in any order.
    pub order: Vec<IndexOrder>,
    /// Among all rows. A partial index has its own.
    pub unique: bool,
    /// Whether it enforces a primary key or a `UNIQUE` constraint, and so goes only with that.
    pub constraint: bool,
    /// Whether it is the primary key's. That is the order in which the rows are stored, so it takes no space.
    pub primary: bool,
    #[serde(default)]
    pub partial: Option<Partial>,
}

/// An index's `WHERE`. The index holds every row all the same, so this only narrows what must be unique.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partial {
    pub condition: StoredSql,
    /// Those that the condition reads, in order.
    pub columns: Vec<usize>,
    pub unique: bool,
}

impl Index {
    pub fn is_declared_unique(&self) -> bool {
        self.partial.as_ref().map_or(self.unique, |partial| partial.unique)
    }

    /// Whether its key or its condition has a column.
    pub fn reads(&self, column: usize) -> bool {
        self.columns.contains(&column) || self.partial.as_ref().is_some_and(|it| it.columns.contains(&column))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexOrder {
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// `ALWAYS`, rather than `BY DEFAULT`.
    pub always: bool,
    pub sequence: TableId,
}

/// How far it has got is no part of the catalog, for no rollback takes a value back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sequence {
    pub ty: Type,
    pub start: i64,
    pub increment: i64,
    pub min: i64,
    pub max: i64,
    pub cache: i64,
    pub cycle: bool,
    /// The table and column with which it is dropped.
    pub owner: Option<(TableId, usize)>,
    /// How often it has been restarted, and the first value since.
    pub restarts: u64,
    pub first: i64,
}

impl Reaction {
    pub const ALL: [Self; 5] = [Self::NoAction, Self::Restrict, Self::Cascade, Self::SetNull, Self::SetDefault];

    /// As SQL writes it.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::NoAction => "NO ACTION",
            Self::Restrict => "RESTRICT",
            Self::Cascade => "CASCADE",
            Self::SetNull => "SET NULL",
            Self::SetDefault => "SET DEFAULT",
        }
    }

    pub fn changes_rows(self) -> bool {
        !matches!(self, Self::NoAction | Self::Restrict)
    }
}
