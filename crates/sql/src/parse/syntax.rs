//! A statement as it is written. Queries, expressions and types within it are sqlparser's trees.

use std::ops::Range;

use sqlparser::ast::{DataType, Expr, Ident, ObjectName, Query, SelectItem, Subscript, TableWithJoins, With};

use crate::Statement;
use crate::statement::CopyFormat;

pub enum Syntax {
    Read(Read),
    Write(Box<Write>),
    RetryDeliveries(Box<Search>),
    CopyFrom {
        table: ObjectName,
        columns: Vec<Ident>,
        format: CopyFormat,
    },
    CopyTable {
        table: ObjectName,
        columns: Vec<Ident>,
        format: CopyFormat,
    },
    CopyTo(Read, CopyFormat),
    /// Of a `Read` or a `Write`.
    Explain(Box<Syntax>),
    Analyze(Box<Syntax>),
    ExplainRule(ObjectName),
    Declare {
        read: Read,
        hold: bool,
    },
    Fetch {
        count: Option<u64>,
        options: Vec<Setting>,
    },
    /// `body` is the offset of the statement to prepare.
    Prepare {
        name: String,
        types: Vec<DataType>,
        body: usize,
    },
    /// The prepared statement's name. The rest is parsed again when it runs.
    Execute(String),
    AdvanceClock(Box<Expr>),
    Backup,
    AdvanceStream(ObjectName, Box<Expr>),
    Maintain {
        tag: &'static str,
        tables: Vec<ObjectName>,
    },
    /// The command tag. The rest is parsed again when it runs.
    Ddl(&'static str),
    /// A statement with nothing to resolve.
    Complete(Statement),
}

pub enum Read {
    Query(Spanned<Box<Query>>),
    Subscribe { query: Spanned<Box<Query>>, options: Vec<Setting> },
}

/// Something parsed, with the bytes of the statement that it came from.
pub struct Spanned<T> {
    pub node: T,
    pub range: Range<usize>,
}

/// `name = value`, in a `WITH` list.
pub struct Setting {
    pub name: Ident,
    pub value: Expr,
}

pub struct Write {
    pub with: Option<With>,
    pub table: ObjectName,
    pub alias: Option<Ident>,
    pub action: Action,
    pub returning: Vec<SelectItem>,
}

pub enum Action {
    Insert(Insert),
    Update(Vec<Assignment>, Search),
    Delete(Search),
}

pub struct Insert {
    pub columns: Vec<Ident>,
    pub overriding: Overriding,
    /// `None` is `DEFAULT VALUES`.
    pub rows: Option<Box<Query>>,
    pub on_conflict: Option<OnConflict>,
}

/// Whose value for an identity column gives way to the other's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overriding {
    Neither,
    System,
    User,
}

/// `FROM` or `USING`, and `WHERE`.
pub struct Search {
    pub from: Vec<TableWithJoins>,
    pub filter: Option<Expr>,
}

pub struct Assignment {
    pub targets: Vec<Target>,
    pub source: Source,
}

pub struct Target {
    pub name: Ident,
    pub subscripts: Vec<Subscript>,
}

pub enum Source {
    Values(Vec<Expr>),
    Query(Box<Query>),
}

pub struct OnConflict {
    pub target: ConflictTarget,
    /// None is `DO NOTHING`.
    pub assignments: Vec<Assignment>,
    pub filter: Option<Expr>,
}

pub enum ConflictTarget {
    Any,
    Columns(Vec<Ident>),
    Constraint(Ident),
}
