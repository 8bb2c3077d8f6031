//! What the catalog knows of one object. A definition is stored as it stands, so it holds SQL as text.

use serde::{Deserialize, Serialize};
use tidewatch_types::{Error, Field, Result, SqlState, TableId, Type};

use super::sink::Sink;
use super::source::Source;
use super::{
    Aggregate, Check, ForeignKey, Function, Identity, Index, PrimaryKey, Rule, Sequence, StoredSql, Stream, Table,
    is_system_schema,
};
use super::{Channel, Mirror, Policy, Window};

/// Its id stands for a meaning: a table whose rows are rewritten, or a view or a function that is replaced, gets a new
/// one. So whatever was compiled against an id is right for as long as the catalog has that id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub id: TableId,
    /// Empty for a schema.
    pub schema: String,
    pub name: String,
    /// The columns that SQL can see, of a table, a view, or a function that returns rows.
    pub columns: Vec<Column>,
    pub kind: Kind,
    pub comment: Option<String>,
    /// Only for a kind that [can be](Kind::can_pause). It outlasts `CREATE OR REPLACE`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_paused: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Schema,
    Table(Table),
    Index(Index),
    View(View),
    MaterializedView(View),
    Sequence(Sequence),
    Source(Box<Source>),
    Function(Function),
    Aggregate(Box<Aggregate>),
    Stream(Stream),
    Window(Box<Window>),
    Channel(Box<Channel>),
    Rule(Box<Rule>),
    Policy(Box<Policy>),
    Sink(Box<Sink>),
}

/// It has at most one of `default`, `identity` and `generated`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub field: Field,
    pub not_null: bool,
    pub default: Option<StoredSql>,
    pub identity: Option<Identity>,
    /// `GENERATED ALWAYS AS (…) STORED`, over the table's other columns.
    pub generated: Option<StoredSql>,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub query: StoredSql,
    #[serde(default)]
    pub mirror: Option<Mirror>,
}

impl Definition {
    pub fn new(id: TableId, schema: &str, name: &str, columns: Vec<Column>, kind: Kind) -> Self {
        Self { id, schema: schema.into(), name: name.into(), columns, kind, comment: None, is_paused: false }
    }

    /// Its name, with its schema unless that is `public`.
    pub fn full_name(&self) -> String {
        if self.schema == super::PUBLIC { self.name.clone() } else { format!("{}.{}", self.schema, self.name) }
    }

    /// Whether it belongs to the server, so that SQL can only read it.
    pub fn is_system(&self) -> bool {
        is_system_schema(if self.kind == Kind::Schema { &self.name } else { &self.schema })
    }

    /// Whether rows are stored by key under its id. A stream's are not.
    pub fn is_stored(&self) -> bool {
        matches!(self.kind, Kind::Table(_) | Kind::MaterializedView(_) | Kind::Window(_))
    }

    /// Whether its rows outlast a restart. Most of the system's tables are worked out afresh instead.
    pub fn is_durable(&self) -> bool {
        !self.is_system()
            || self.as_stream().is_some()
            || super::system::DURABLE_TABLES.contains(&self.id)
            || super::outbox::DURABLE_TABLES.contains(&self.id)
    }

    /// The relation that an index, a sequence or a policy belongs to, and goes with.
    pub fn part_of(&self) -> Option<TableId> {
        match &self.kind {
            Kind::Index(Index { table, .. }) | Kind::Sequence(Sequence { owner: Some((table, _)), .. }) => Some(*table),
            Kind::Policy(policy) => Some(policy.relation),
            _ => None,
        }
    }

    pub fn as_table(&self) -> Option<&Table> {
        if let Kind::Table(table) = &self.kind { Some(table) } else { None }
    }

    pub fn as_stream(&self) -> Option<&Stream> {
        if let Kind::Stream(stream) = &self.kind { Some(stream) } else { None }
    }

    /// The query that writes it for good, if nothing else may add to it.
    pub fn standing_query(&self) -> Option<&StoredSql> {
        self.as_window().map(|window| &window.query).or_else(|| self.as_stream()?.query.as_ref())
    }

    pub fn foreign_keys(&self) -> &[ForeignKey] {
        self.as_table().map_or(&[], |table| &table.foreign_keys)
    }

    /// Those of a table or a stream, in order of name.
    pub fn checks(&self) -> &[Check] {
        match &self.kind {
            Kind::Table(Table { checks, .. }) | Kind::Stream(Stream { checks, .. }) => checks,
            _ => &[],
        }
    }

    pub fn as_index(&self) -> Option<&Index> {
        if let Kind::Index(index) = &self.kind { Some(index) } else { None }
    }

    pub fn as_view(&self) -> Option<&View> {
        if let Kind::View(view) | Kind::MaterializedView(view) = &self.kind { Some(view) } else { None }
    }

    pub fn as_sequence(&self) -> Option<&Sequence> {
        if let Kind::Sequence(sequence) = &self.kind { Some(sequence) } else { None }
    }

    pub fn as_sink(&self) -> Option<&Sink> {
        if let Kind::Sink(sink) = &self.kind { Some(sink) } else { None }
    }

    pub fn as_source(&self) -> Option<&Source> {
        if let Kind::Source(source) = &self.kind { Some(source) } else { None }
    }

    /// The positions of the columns that take values from outside, rather than always make their own.
    pub fn fillable_columns(&self) -> impl Iterator<Item = usize> {
        let is_fillable = |column: &Column| column.generated.is_none() && !column.identity.is_some_and(|it| it.always);
        (0..self.columns.len()).filter(move |&at| is_fillable(&self.columns[at]))
    }

    /// Whether a row that gives nothing for a fillable column is bound to be refused.
    pub fn needs_value(&self, at: usize) -> bool {
        let (column, is_rowtime) = (&self.columns[at], self.as_stream().is_some_and(|stream| stream.rowtime == at));
        (column.not_null || is_rowtime) && column.default.is_none() && column.identity.is_none()
    }

    pub fn primary_key(&self) -> Option<&PrimaryKey> {
        self.as_table()?.primary_key.as_ref()
    }

    /// The types that a function or an aggregate takes, which tell it from others of its name.
    pub fn argument_types(&self) -> Option<Vec<Type>> {
        match &self.kind {
            Kind::Function(function) => Some(function.parameters.iter().map(|parameter| parameter.ty).collect()),
            Kind::Aggregate(aggregate) => Some(aggregate.arguments.clone()),
            _ => None,
        }
    }

    /// The type of the column that follows the visible ones and is the storage key, where there is no primary key.
    pub fn hidden_column(&self) -> Option<Type> {
        match &self.kind {
            Kind::Table(Table { primary_key: None, .. }) => Some(Type::Int8),
            Kind::MaterializedView(_) => Some(Type::Bytea),
            _ => None,
        }
    }

    /// The types of all that follows the visible columns in a stored row.
    pub fn hidden_types(&self) -> impl Iterator<Item = Type> + use<> {
        let stream = self.as_stream();
        let rowtime = stream.filter(|stream| stream.rowtime == self.columns.len()).map(|_| Type::TimestampTz);
        let kept = self.as_window().map(Window::hidden_types).unwrap_or_default();
        rowtime.into_iter().chain(stream.map(|_| Type::Int8)).chain(self.hidden_column()).chain(kept)
    }

    /// The types of a stored row.
    pub fn stored_types(&self) -> impl Iterator<Item = Type> {
        self.columns.iter().map(|column| column.field.ty).chain(self.hidden_types())
    }

    /// The positions of the columns by which rows are stored.
    pub fn storage_key(&self) -> Vec<usize> {
        self.identity().unwrap_or_else(|| vec![self.columns.len()])
    }

    /// The positions of the columns that make two versions the same row, if any do.
    pub fn identity(&self) -> Option<Vec<usize>> {
        self.primary_key().map(|key| &key.columns).or(self.as_window().map(|window| &window.key)).cloned()
    }

    pub fn column_position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.field.name == name)
    }

    /// The same, where it is an error that there is none.
    pub(crate) fn column_named(&self, name: &str) -> Result<usize> {
        let message = || format!("column \"{name}\" of relation \"{}\" does not exist", self.name);
        self.column_position(name).ok_or_else(|| Error::new(SqlState::UNDEFINED_COLUMN, message()))
    }

    /// Visits all the SQL that it holds.
    pub(crate) fn for_each_sql(&mut self, visit: &mut impl FnMut(&mut StoredSql)) {
        let own: Vec<_> = match &mut self.kind {
            Kind::Schema | Kind::Sequence(_) | Kind::Source(_) | Kind::Sink(_) | Kind::Channel(_) => Vec::new(),
            Kind::Index(index) => index.partial.iter_mut().map(|partial| &mut partial.condition).collect(),
            Kind::Table(table) => table.checks.iter_mut().map(|check| &mut check.condition).collect(),
            Kind::Stream(Stream { checks, query, .. }) => {
                checks.iter_mut().map(|check| &mut check.condition).chain(query).collect()
            }
            Kind::View(view) | Kind::MaterializedView(view) => vec![&mut view.query],
            Kind::Window(window) => vec![&mut window.query],
            Kind::Rule(rule) => vec![&mut rule.body],
            Kind::Policy(policy) => policy.using.iter_mut().chain(&mut policy.check).collect(),
            Kind::Function(Function { parameters, body, .. }) => {
                parameters.iter_mut().flat_map(|parameter| &mut parameter.default).chain([body]).collect()
            }
            Kind::Aggregate(aggregate) => {
                let folds = std::iter::once(&mut aggregate.plain).chain(&mut aggregate.moving);
                folds.flat_map(|fold| fold.inverse.iter_mut().chain(&mut fold.finish).chain([&mut fold.step])).collect()
            }
        };
        let columns = self.columns.iter_mut().flat_map(|column| column.default.iter_mut().chain(&mut column.generated));
        columns.chain(own).for_each(visit);
    }

    /// Visits the id of each object that it needs, which may be itself. A table's own parts are left out: its primary
    /// key's index and its identities' sequences need it instead.
    pub(crate) fn for_each_reference(&mut self, visit: &mut impl FnMut(&mut TableId)) {
        self.for_each_sql(&mut |sql| sql.uses.iter_mut().for_each(|used| visit(&mut used.id)));
        match &mut self.kind {
            Kind::Table(table) => {
                table.replica.iter_mut().for_each(|replica| visit(&mut replica.source));
                table.foreign_keys.iter_mut().flat_map(|key| [&mut key.table, &mut key.index]).for_each(visit);
            }
            Kind::Source(source) => visit(&mut source.target),
            Kind::Policy(policy) => visit(&mut policy.relation),
            Kind::Sink(sink) => visit(&mut sink.relation),
            Kind::Rule(rule) => rule.trigger.relation_mut().into_iter().for_each(visit),
            Kind::Index(Index { table, .. }) | Kind::Sequence(Sequence { owner: Some((table, _)), .. }) => visit(table),
            Kind::View(View { mirror: Some(mirror), .. }) => visit(&mut mirror.master),
            _ => {}
        }
    }

    pub(crate) fn references(&self) -> Vec<TableId> {
        let mut ids = Vec::new();
        self.clone().for_each_reference(&mut |id| ids.push(*id));
        ids
    }
}

impl Kind {
    /// What messages call it.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Schema => "schema",
            Self::Table(_) => "table",
            Self::Stream(Stream { notification: Some(_), .. }) => "notification",
            Self::Stream(_) => "stream",
            Self::Channel(_) => "channel",
            Self::Index(_) => "index",
            Self::Window(_) | Self::View(View { mirror: Some(_), .. }) => "window",
            Self::View(_) => "view",
            Self::MaterializedView(_) => "materialized view",
            Self::Sequence(_) => "sequence",
            Self::Source(_) => "source",
            Self::Sink(_) => "sink",
            Self::Rule(_) => "rule",
            Self::Policy(_) => "policy",
            Self::Function(_) => "function",
            Self::Aggregate(_) => "aggregate",
        }
    }

    pub(crate) fn checks_mut(&mut self) -> Option<&mut Vec<Check>> {
        match self {
            Self::Table(Table { checks, .. }) | Self::Stream(Stream { checks, .. }) => Some(checks),
            _ => None,
        }
    }

    /// Whether its name is among those of tables. Routines, rules, channels and policies have names of their own.
    pub fn is_relation(&self) -> bool {
        !self.is_routine() && !matches!(self, Self::Rule(_) | Self::Channel(_) | Self::Policy(_))
    }

    /// Whether it reaches outside the database, and so takes `PAUSE` and `RESUME`.
    pub fn can_pause(&self) -> bool {
        matches!(self, Self::Channel(_) | Self::Source(_) | Self::Sink(_))
    }

    /// Whether a query can read it.
    pub fn has_rows(&self) -> bool {
        matches!(self, Self::Table(_) | Self::Stream(_) | Self::Window(_) | Self::View(_) | Self::MaterializedView(_))
    }

    /// Whether it is a function or an aggregate. These have names of their own, apart from those of relations.
    pub fn is_routine(&self) -> bool {
        matches!(self, Self::Function(_) | Self::Aggregate(_))
    }
}

impl From<Field> for Column {
    fn from(field: Field) -> Self {
        Self { field, not_null: false, default: None, identity: None, generated: None, comment: None }
    }
}
