//! A statement that changes the catalog, as it is written.

use sqlparser::ast::{DataType, Expr, Ident, ObjectName, OrderByExpr, Query};

use super::access::{Access, RoleName, Switch};
use crate::catalog::{IndexOrder, KeepCount, Reaction, Timing, Volatility};
use crate::parse::syntax::{Setting, Spanned};

pub enum Ddl {
    Access(Access),
    Schema { name: Option<Ident>, if_not_exists: bool, owner: Option<RoleName> },
    Table { name: ObjectName, if_not_exists: bool, contents: Contents },
    Stream(Stream),
    Window(Box<Window>),
    Index(Index),
    View(View),
    Sequence { name: ObjectName, if_not_exists: bool, options: SequenceOptions },
    Sink(Sink),
    Source(Source),
    Notification(super::notification::Notification),
    Template { template: super::notification::Template, or_replace: bool },
    DropTemplate { template: super::notification::Template, if_exists: bool },
    Channel(super::notification::Channel),
    Rule(Box<NewRule>),
    Function(Box<Function>),
    Aggregate(Box<Aggregate>),
    Alter { object: Object, if_exists: bool, alter: Alter },
    Drop { objects: Vec<Object>, if_exists: bool, cascade: bool },
    Comment { object: Object, member: Option<Member>, text: Option<String> },
    Truncate { tables: Vec<ObjectName>, restart: bool, cascade: bool },
    Refresh(ObjectName),
}

/// Something that a statement names, and what it takes it to be.
pub struct Object {
    /// As [`Kind::noun`](crate::catalog::Kind::noun) has it.
    pub noun: &'static str,
    pub name: ObjectName,
    /// Of a function or an aggregate, if they are given.
    pub arguments: Option<Vec<DataType>>,
}

impl Object {
    pub fn named(noun: &'static str, name: ObjectName) -> Self {
        Self { noun, name, arguments: None }
    }
}

pub enum Member {
    Column(Ident),
    Constraint(Ident),
}

pub enum Contents {
    Elements(Vec<Element>),
    Query { columns: Vec<Ident>, query: Box<Query>, with_data: bool },
}

pub struct NewRule {
    pub name: ObjectName,
    pub or_replace: bool,
    pub if_not_exists: bool,
    pub on: On,
    pub alias: Option<Ident>,
    pub body: Spanned<Vec<crate::parse::syntax::Write>>,
}

pub enum On {
    Stream(ObjectName),
    Changes(ObjectName),
    Schedule(Spanned<String>),
    /// A table, and its column of schedules.
    Due(ObjectName, Ident),
}

pub struct Stream {
    pub name: ObjectName,
    pub or_replace: bool,
    pub if_not_exists: bool,
    pub contents: StreamContents,
    pub options: Vec<Setting>,
}

pub enum StreamContents {
    Elements(Vec<Element>),
    Query { columns: Vec<Ident>, query: Spanned<Box<Query>> },
}

pub struct Window {
    pub name: ObjectName,
    pub or_replace: bool,
    pub if_not_exists: bool,
    pub body: Spanned<WindowBody>,
}

pub struct WindowBody {
    pub columns: Vec<Ident>,
    pub query: Spanned<Box<Query>>,
    /// A mirror has none.
    pub keep: Option<Keep>,
}

#[derive(Default)]
pub struct Keep {
    pub count: Option<KeepCount>,
    /// The first `per` are those of `PER`, and any other is that of `BY`.
    pub keys: Vec<OrderByExpr>,
    pub per: usize,
    pub time: Option<Expr>,
    pub every: bool,
}

pub enum Element {
    Column(Box<Column>),
    Constraint(Constraint),
    /// The words after `INCLUDING` that are in force, such as `DEFAULTS`.
    Like(ObjectName, Vec<&'static str>),
}

pub struct Column {
    pub name: Ident,
    pub ty: DataType,
    pub not_null: Option<bool>,
    pub filling: Option<Filling>,
    pub constraints: Vec<Constraint>,
}

/// Where a column's values come from when none is given.
pub enum Filling {
    Default(Spanned<Expr>),
    Serial,
    Identity { always: bool, options: SequenceOptions },
    Generated(Spanned<Expr>),
}

pub struct Constraint {
    pub name: Option<Ident>,
    pub at: usize,
    pub rule: Rule,
    /// False after `NOT VALID`.
    pub validated: bool,
}

pub enum Rule {
    PrimaryKey(Vec<Ident>),
    Unique(Vec<Ident>),
    Check(Box<Spanned<Expr>>),
    ForeignKey(ForeignKey),
}

pub struct ForeignKey {
    pub columns: Vec<Ident>,
    pub table: ObjectName,
    /// None means the primary key.
    pub referenced: Vec<Ident>,
    pub match_full: bool,
    pub on_delete: Reaction,
    pub on_update: Reaction,
    pub timing: Timing,
}

pub struct Index {
    pub name: Option<Ident>,
    pub if_not_exists: bool,
    pub table: ObjectName,
    pub columns: Vec<Ident>,
    pub order: Vec<IndexOrder>,
    pub unique: bool,
    pub condition: Option<Box<Spanned<Expr>>>,
}

pub struct View {
    pub name: ObjectName,
    pub or_replace: bool,
    pub if_not_exists: bool,
    pub materialized: bool,
    pub columns: Vec<Ident>,
    pub query: Spanned<Box<Query>>,
}

pub struct Sink {
    pub name: ObjectName,
    pub or_replace: bool,
    pub if_not_exists: bool,
    pub relation: ObjectName,
    pub options: Vec<(Ident, String)>,
}

pub struct Source {
    pub name: ObjectName,
    pub or_replace: bool,
    pub if_not_exists: bool,
    pub target: SourceTarget,
    pub options: Vec<(Ident, String)>,
}

pub enum SourceTarget {
    Relation(ObjectName),
    Schema(Ident),
}

/// An inner `None` is `NO MINVALUE`, a bare `RESTART`, `OWNED BY NONE` and the like.
#[derive(Default)]
pub struct SequenceOptions {
    pub name: Option<ObjectName>,
    pub ty: Option<DataType>,
    pub increment: Option<i64>,
    pub min: Option<Option<i64>>,
    pub max: Option<Option<i64>>,
    pub start: Option<i64>,
    pub restart: Option<Option<i64>>,
    pub cache: Option<i64>,
    pub cycle: Option<bool>,
    pub owner: Option<Option<(ObjectName, Ident)>>,
}

pub enum Alter {
    Rename(Option<Member>, Ident),
    SetSchema(Ident),
    Owner(RoleName),
    RowSecurity(Vec<Switch>),
    Sequence(Box<SequenceOptions>),
    Table(Vec<TableAction>),
    SetOptions(Vec<Setting>),
    ResetOptions(Vec<Ident>),
    Remedy(crate::catalog::Remedy),
    Enable(bool),
    Pause(bool),
}

pub enum TableAction {
    AddColumn { column: Box<Column>, if_not_exists: bool },
    AddConstraint(Constraint),
    Drop { member: Member, if_exists: bool, cascade: bool },
    Validate(Ident),
    Column(Ident, Box<ColumnAction>),
}

pub enum ColumnAction {
    Type { ty: DataType, using: Option<Expr> },
    Default(Option<Spanned<Expr>>),
    NotNull(bool),
    AddIdentity { always: bool, options: SequenceOptions },
    SetIdentity { always: Option<bool>, options: SequenceOptions },
    DropIdentity { if_exists: bool },
    DropExpression { if_exists: bool },
}

pub struct Function {
    pub name: ObjectName,
    pub or_replace: bool,
    pub parameters: Vec<Parameter>,
    /// Those of `RETURNS TABLE` are among the parameters, as outputs.
    pub result: Option<DataType>,
    pub returns_set: bool,
    pub strict: bool,
    pub volatility: Volatility,
    pub search_path: Option<String>,
    pub body: Body,
}

pub struct Parameter {
    pub name: Option<Ident>,
    pub ty: DataType,
    pub is_input: bool,
    pub is_output: bool,
    pub default: Option<Spanned<Expr>>,
}

/// The text of a query.
pub struct Body {
    pub text: String,
    /// Whether it was given as a string, so that its names are looked up when it is called.
    pub is_quoted: bool,
}

pub struct Aggregate {
    pub name: ObjectName,
    pub or_replace: bool,
    pub arguments: Vec<DataType>,
    pub plain: Fold,
    pub moving: Fold,
}

#[derive(Default)]
pub struct Fold {
    pub state: Option<DataType>,
    pub initial: Option<String>,
    pub step: Option<Spanned<ObjectName>>,
    pub inverse: Option<Spanned<ObjectName>>,
    pub finish: Option<Spanned<ObjectName>>,
}
