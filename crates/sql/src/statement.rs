//! Statements, with names and types resolved.
//!
//! An `Op::Parameter` anywhere in a statement is a slot, whose value comes from
//! [`Bound::arguments`](crate::Bound::arguments). It is not the user's `$n`.

use std::ops::Range;
use std::sync::Arc;

use tidewatch_plan::{ColumnId, Query, Relation};
use tidewatch_types::{Error, Expr, Field, TableId, Type};

use crate::catalog::{Definition, ForeignKey};
use crate::{Catalog, Permit, Source};

#[derive(Clone, Debug)]
pub enum Statement {
    /// `SELECT`, `VALUES` or `TABLE`.
    Select(Select),
    /// `SUBSCRIBE` or `SELECT STREAM`. The fields are the query's own.
    /// Options come from [`Bound::options`](crate::Bound::options).
    Subscribe(Select),
    Write(Box<Write>),
    CopyFrom(Arc<CopyFrom>),
    /// Of a `Select` or a `Subscribe`.
    CopyTo(Box<Statement>, CopyFormat),
    /// Of a `Select`, a `Subscribe` or a `Write`.
    Explain(Box<Statement>),
    /// `EXPLAIN ANALYZE`, which runs a query or a write.
    Analyze(Box<Statement>),
    ExplainRule(TableId),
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
    SetConstraints(SetConstraints),
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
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
    DiscardSequences,
    Flush,
    /// `BACKUP TO STDOUT`.
    Backup,
    /// To a `timestamptz` that uses no column.
    AdvanceClock(Expr),
    /// Raises a stream's watermark to a value of its ROWTIME's type, which uses no column.
    AdvanceStream(TableId, Expr),
    /// A statement that has nothing to do here, such as `VACUUM`, with its command tag.
    Nothing(&'static str),
}

#[derive(Clone, Debug)]
pub struct SetConstraints {
    /// None means `ALL`.
    pub names: Vec<String>,
    pub deferred: bool,
}

#[derive(Clone, Debug)]
pub struct Select {
    /// Equal for statements that differ only in lifted constants.
    pub query: Arc<Query>,
    /// One for each of the query's outputs.
    pub fields: Arc<[Field]>,
    /// Every relation that it names, and all that the views among them name.
    pub reads: Arc<[TableId]>,
    /// For each field that is simply a relation's column, that relation and the column's position.
    pub origins: Arc<[Option<(TableId, usize)>]>,
    /// Whether it only appends rows, each once it is final. Only that of a `Subscribe` can be.
    pub streaming: bool,
    /// Whether it is `SELECT STREAM` alone, whose rows have no marker columns.
    pub bare: bool,
    /// Whether it reads a view or a window that may hide from its user the columns which tell rows apart.
    pub veils: bool,
}

/// `INSERT`, `UPDATE` or `DELETE`. A *row* here is a whole stored row, with the hidden column if there is one, and an
/// expression over a row names its columns by position. `NOT NULL` and keys are left to the caller.
#[derive(Clone, Debug)]
pub struct Write {
    pub rules: Rules,
    pub action: Action,
    /// Yields what [`Action`] says, and then whatever `returning` may read of other tables.
    pub query: Arc<Query>,
    /// The tables whose rows foreign keys may change in turn.
    pub cascades: Vec<Cascade>,
    pub returning: Option<Returning>,
    /// Whether the user's policies allow a row that the query yields, if any bind them.
    pub admission: Option<Formula>,
}

impl Write {
    /// Its own query, and then any that `ON CONFLICT DO UPDATE` has for its subqueries.
    pub fn queries(&self) -> impl Iterator<Item = &Query> {
        let update = match &self.action {
            Action::Insert(Some(clause)) => clause.update.as_deref(),
            _ => None,
        };
        let formulas = update.into_iter().flat_map(|update| update.filter.iter().chain([&update.row]));
        std::iter::once(&*self.query).chain(formulas.filter(|it| it.plain().is_none()).map(|it| &it.query))
    }
}

/// A rule's statements, which have no slots. They read the rows that it runs on, whose
/// [types](crate::catalog::Trigger::types) its trigger gives, as the table [`ARRIVED`](tidewatch_plan::ARRIVED).
#[derive(Clone, Debug)]
pub struct RuleBody {
    pub writes: Vec<Write>,
    /// Pairs of something that a statement reads, and the relation to which that statement adds or whose rows it updates.
    pub(crate) copies: Vec<(TableId, TableId)>,
    pub asks_server: bool,
    /// The place of the last statement that uses a sequence.
    pub last_with_sequences: Option<usize>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// The query yields new rows, with NULL in the hidden columns.
    Insert(Option<OnConflict>),
    /// The query yields the columns of the old row's storage key, then the new row.
    Update,
    /// The query yields the columns of the storage key.
    Delete,
}

impl Action {
    pub fn command(&self) -> &'static str {
        match self {
            Self::Insert(_) => "INSERT",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
        }
    }
}

/// What a table asks of each row that is written to it.
#[derive(Clone, Debug)]
pub struct Rules {
    pub table: Arc<Definition>,
    /// The position of each generated column, and its value over the row.
    pub generated: Vec<(usize, Expr)>,
    pub checks: Vec<Check>,
    pub partial_keys: Vec<PartialKey>,
    /// The columns by which rules are scheduled.
    pub schedules: Vec<usize>,
}

/// Columns that are unique among the rows that meet a condition, which has no slots.
#[derive(Clone, Debug)]
pub struct PartialKey {
    pub name: String,
    pub columns: Vec<usize>,
    pub condition: Expr,
}

impl Rules {
    pub fn none(table: &Arc<Definition>) -> Self {
        let (generated, checks, partial_keys, schedules) = Default::default();
        Self { table: table.clone(), generated, checks, partial_keys, schedules }
    }
}

#[derive(Clone, Debug)]
pub struct Cascade {
    pub rules: Rules,
    /// One for each column.
    pub defaults: Vec<Expr>,
}

/// Expressions over a row. If they have subqueries they are a query of one row, which takes the row's values as further
/// slots, after the statement's own.
#[derive(Clone, Debug)]
pub struct Formula {
    pub query: Query,
    /// The ids that the row's columns had while it was bound.
    pub(crate) inputs: Range<ColumnId>,
}

impl Formula {
    /// The expressions, if they have no subquery.
    pub fn plain(&self) -> Option<&[Expr]> {
        (self.query.relation == Relation::unit()).then_some(&self.query.outputs)
    }
}

/// Over a new row, which is refused if the condition is false. NULL passes.
#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    pub condition: Expr,
}

/// Over the new row or the deleted one, followed by the columns of other tables.
#[derive(Clone, Debug)]
pub struct Returning {
    pub outputs: Formula,
    pub fields: Arc<[Field]>,
}

#[derive(Clone, Debug)]
pub struct OnConflict {
    /// The unique indexes whose conflicts are handled.
    pub arbiters: Vec<TableId>,
    /// `None` is `DO NOTHING`.
    pub update: Option<Box<ConflictUpdate>>,
}

/// Over the existing row followed by the proposed one.
#[derive(Clone, Debug)]
pub struct ConflictUpdate {
    pub row: Formula,
    pub filter: Option<Formula>,
    /// Whether the user's policies let them update the existing row, and write the new one. Each is over that row alone.
    pub admissions: [Option<Formula>; 2],
}

/// `COPY … FROM STDIN`.
#[derive(Clone, Debug)]
pub struct CopyFrom {
    pub rules: Rules,
    /// The columns that the data holds. The caller reads each value and fits it to its field's modifier.
    pub fields: Vec<Field>,
    /// Makes a whole stored row, with defaults, from those fields by position.
    pub row: Vec<Expr>,
    pub format: CopyFormat,
    pub admission: Option<Formula>,
    pub permit: Option<Arc<Permit>>,
}

/// What makes whole rows of a source's records. It has no slots.
#[derive(Clone, Debug)]
pub struct Filling {
    pub rules: Rules,
    /// For each column of a stored row.
    pub defaults: Vec<Expr>,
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

/// `CREATE`, `ALTER`, `DROP`, `TRUNCATE` and the like. Its names are resolved only when it is [applied](Ddl::apply).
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
    /// To be done in order, once the tables and indexes match that catalog.
    pub tasks: Vec<Task>,
    pub notices: Vec<Error>,
}

/// Work on rows that an [`Alteration`] needs. It has no slots.
#[derive(Clone, Debug)]
pub enum Task {
    /// Gives a new table the rows of a query, over the tables as they were.
    Fill(Arc<Definition>, Query),
    /// Gives a new table the rows of the one that it replaces. `row` has its visible columns, over an old row.
    Rewrite {
        from: Arc<Definition>,
        row: Vec<Expr>,
        rules: Rules,
    },
    /// Tests a table's rows against `NOT NULL` and these checks.
    Check(Rules),
    CheckKey(Arc<Definition>, ForeignKey),
    Truncate(TableId),
}

/// `EXECUTE name (…)`. Its [arguments](Execute::arguments) are bound once the prepared statement's types are known.
#[derive(Clone, Debug)]
pub struct Execute {
    pub name: String,
    pub(crate) source: Source<'static>,
}
