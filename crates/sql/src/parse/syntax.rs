//! A statement as it is written. Queries, expressions and types within it are sqlparser's trees.

use std::ops::Range;

use sqlparser::ast::{DataType, Expr, Ident, ObjectName, Query, SelectItem};

use crate::Statement;
use crate::statement::CopyFormat;

pub enum Syntax {
    Read(Read),
    Write(Box<Write>),
    Truncate(Vec<ObjectName>),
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
    Explain(Read),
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
    Query(Box<Query>),
    Subscribe { query: Spanned<Box<Query>>, options: Vec<Setting> },
}

/// Something parsed, with the bytes of the statement that it came from.
pub struct Spanned<T> {
    pub node: T,
    pub range: Range<usize>,
}

/// `name = value`, in a `WITH` list or an `UPDATE`.
pub struct Setting {
    pub name: Ident,
    pub value: Expr,
}

pub struct Write {
    pub table: ObjectName,
    pub alias: Option<Ident>,
    pub action: Action,
    pub returning: Vec<SelectItem>,
}

pub enum Action {
    /// No `rows` is `DEFAULT VALUES`.
    Insert {
        columns: Vec<Ident>,
        rows: Option<Box<Query>>,
        on_conflict: Option<OnConflict>,
    },
    Update(Update),
    Delete(Option<Expr>),
}

pub struct Update {
    pub assignments: Vec<Setting>,
    pub filter: Option<Expr>,
}

pub struct OnConflict {
    pub target: ConflictTarget,
    pub update: Option<Update>,
}

pub enum ConflictTarget {
    Any,
    Columns(Vec<Ident>),
    Constraint(Ident),
}

pub enum Ddl {
    Table {
        name: ObjectName,
        if_not_exists: bool,
        columns: Vec<Column>,
        constraints: Vec<Constraint>,
    },
    Index {
        name: Option<Ident>,
        if_not_exists: bool,
        table: ObjectName,
        columns: Vec<Ident>,
        unique: bool,
    },
    View {
        name: ObjectName,
        if_not_exists: bool,
        columns: Vec<Ident>,
        query: Spanned<Box<Query>>,
        materialized: bool,
    },
    /// `noun` is as [`Kind::noun`](crate::catalog::Kind::noun) has it.
    Drop {
        noun: &'static str,
        names: Vec<ObjectName>,
        if_exists: bool,
        cascade: bool,
    },
}

pub struct Column {
    pub name: Ident,
    pub ty: DataType,
    pub not_null: Option<bool>,
    pub default: Option<Spanned<Expr>>,
}

pub struct Constraint {
    pub name: Option<Ident>,
    pub at: usize,
    pub rule: Rule,
}

pub enum Rule {
    PrimaryKey(Vec<Ident>),
    Unique(Vec<Ident>),
    Check(Box<Spanned<Expr>>),
}
