//! Statements, with names and types resolved.
//!
//! An `Op::Parameter` anywhere in a statement is a slot, whose value comes from
//! [`Bound::arguments`](crate::Bound::arguments). It is not the user's `$n`.

use std::sync::Arc;

use tidewatch_plan::Query;
use tidewatch_types::{Error, Expr, Field, TableId, Type};

use crate::catalog::Definition;
use crate::{Catalog, Source};

#[derive(Clone, Debug)]
pub enum Statement {
    /// `SELECT`, `VALUES` or `TABLE`.
    Select(Select),
    /// The fields are the query's own. Options come from [`Bound::options`](crate::Bound::options).
    Subscribe(Select),
    Write(Write),
    Truncate(Vec<TableId>),
    CopyFrom(CopyFrom),
    /// Of a `Select` or a `Subscribe`.
    CopyTo(Box<Statement>, CopyFormat),
    /// Of a `Select` or a `Subscribe`.
    Explain(Box<Statement>),
    Ddl(Ddl),
    /// A cursor for a `Select` or a `Subscribe`. Here and in `Fetch` and `Close`, it is named by [`Source::cursor`].
    Declare {
        statement: Box<Statement>,
        hold: bool,
    },
    /// `None` is `ALL`. The timeout comes from [`Bound::options`](crate::Bound::options).
    Fetch {
        count: Option<u64>,
    },
    Close,
    CloseAll,
    /// `tag` is `BEGIN` or `START TRANSACTION`. Serializable transactions meet any isolation level that is asked for.
    Begin {
        tag: &'static str,
        read_only: Option<bool>,
    },
    /// `SET TRANSACTION`, with the access mode if one is given.
    SetTransaction {
        read_only: Option<bool>,
    },
    Commit,
    Rollback,
    /// The name is in lower case. `None` is `DEFAULT`, and a list's items are joined by `, `.
    Set {
        name: String,
        value: Option<String>,
        local: bool,
    },
    /// `None` is `ALL`.
    Reset(Option<String>),
    /// `None` is `ALL`.
    Show(Option<String>),
    /// The caller binds `source`, with `types` as the declared types of its first parameters.
    Prepare {
        name: String,
        types: Vec<Option<Type>>,
        source: Source<'static>,
    },
    Execute(Execute),
    /// `None` is `ALL`.
    Deallocate(Option<String>),
    DiscardAll,
    Flush,
    /// A statement that has nothing to do here, such as `VACUUM`, with its command tag.
    Nothing(&'static str),
}

#[derive(Clone, Debug)]
pub struct Select {
    /// Equal for statements that differ only in lifted constants.
    pub query: Arc<Query>,
    /// One for each of the query's outputs.
    pub fields: Arc<[Field]>,
    /// Every relation that it names, and all that the views among them name.
    pub reads: Arc<[TableId]>,
}

/// `INSERT`, `UPDATE` or `DELETE`. A *row* here is a whole stored row, with the hidden column if there is one, and an
/// expression over a row names its columns by position. `NOT NULL` and uniqueness are left to the caller.
#[derive(Clone, Debug)]
pub struct Write {
    pub table: Arc<Definition>,
    pub action: Action,
    /// Yields what [`Action`] says.
    pub query: Arc<Query>,
    pub checks: Vec<Check>,
    pub returning: Option<Returning>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// The query yields new rows, with NULL in the hidden column.
    Insert(Option<OnConflict>),
    /// The query yields the columns of the old row's storage key, then the new row.
    Update,
    /// The query yields the columns of the storage key.
    Delete,
}

/// Over a new row, which is refused if the condition is false. NULL passes.
#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    pub condition: Expr,
}

/// Over the new row, or the deleted one.
#[derive(Clone, Debug)]
pub struct Returning {
    pub outputs: Vec<Expr>,
    pub fields: Arc<[Field]>,
}

#[derive(Clone, Debug)]
pub struct OnConflict {
    /// The unique indexes whose conflicts are handled. The table's own id stands for its primary key.
    pub arbiters: Vec<TableId>,
    /// `None` is `DO NOTHING`.
    pub update: Option<ConflictUpdate>,
}

/// Over the existing row followed by the proposed one.
#[derive(Clone, Debug)]
pub struct ConflictUpdate {
    pub row: Vec<Expr>,
    pub filter: Option<Expr>,
}

/// `COPY … FROM STDIN`.
#[derive(Clone, Debug)]
pub struct CopyFrom {
    pub table: Arc<Definition>,
    /// The columns that the data holds. The caller reads each value and fits it to its field's modifier.
    pub fields: Vec<Field>,
    /// Makes a whole stored row, with defaults, from those fields by position.
    pub row: Vec<Expr>,
    pub checks: Vec<Check>,
    pub format: CopyFormat,
}

/// The options of `COPY`, checked, and with the encoding's defaults filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CopyFormat {
    pub encoding: CopyEncoding,
    pub delimiter: u8,
    pub null: String,
    pub header: bool,
    pub quote: u8,
    pub escape: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyEncoding {
    Text,
    Csv,
    Binary,
}

/// A `CREATE` or a `DROP`. Its names are resolved only when it is [applied](Ddl::apply).
#[derive(Clone, Debug)]
pub struct Ddl {
    /// The command tag, such as `CREATE TABLE`.
    pub tag: &'static str,
    pub(crate) source: Source<'static>,
}

/// What a [`Ddl`] statement does.
#[derive(Clone, Debug)]
pub struct Alteration {
    /// The catalog afterwards.
    pub catalog: Catalog,
    /// Each comes after those that it depends on.
    pub created: Vec<Arc<Definition>>,
    /// Each comes before those that it depends on.
    pub dropped: Vec<Arc<Definition>>,
    pub notices: Vec<Error>,
}

/// `EXECUTE name (…)`. Its [arguments](Execute::arguments) are bound once the prepared statement's types are known.
#[derive(Clone, Debug)]
pub struct Execute {
    pub name: String,
    pub(crate) source: Source<'static>,
}
