//! What `CREATE` and `DROP` do to a catalog.

mod remove;
mod table;

use std::sync::Arc;

use sqlparser::ast::{self, Ident, ObjectName};
use tidewatch_types::{Error, Result, SqlState};

use super::names::{Name, duplicate_column, read_only};
use super::{Binder, Environment, Progress, Purpose};
use crate::catalog::{Column, Definition, Index, Kind, PUBLIC, SYSTEM, StoredSql, View};
use crate::parse::parse;
use crate::parse::syntax::{self, Spanned};
use crate::statement::{Alteration, Ddl};
use crate::text::{NAME_LENGTH, clip};

const MAX_COLUMNS: usize = 1600;
const MAX_INDEX_COLUMNS: usize = 32;

impl Ddl {
    /// Works out what the statement does to the environment's catalog.
    pub fn apply(&self, environment: &Environment<'_>) -> Result<Alteration> {
        let mut progress = Progress::default();
        let mut binder = Binder::new(&self.source, *environment, &mut progress);
        let (created, dropped, notices) = Default::default();
        let mut alteration = Alteration { catalog: environment.catalog.clone(), created, dropped, notices };
        parse(&self.source, |parser| parser.ddl(), |(_, ddl)| binder.alter(&ddl, &mut alteration))?;
        Ok(alteration)
    }
}

impl Alteration {
    /// A definition with the next id, in the one schema that can be changed.
    fn draft(&self, name: &str, columns: Vec<Column>, kind: Kind) -> Definition {
        Definition { id: self.catalog.next_id(), schema: PUBLIC.into(), name: name.into(), columns, kind }
    }

    fn create(&mut self, definition: Definition) -> Result<()> {
        if self.is_taken(&definition.name) {
            return Err(exists(&definition.name, ""));
        }
        if definition.columns.len() > MAX_COLUMNS {
            return Err(too_many_columns());
        }
        for (position, column) in definition.columns.iter().enumerate() {
            if definition.column_position(&column.field.name) != Some(position) {
                return Err(duplicate_column(&column.field.name));
            }
        }
        let definition = Arc::new(definition);
        self.catalog.insert(definition.clone());
        self.created.push(definition);
        Ok(())
    }

    fn is_taken(&self, name: &str) -> bool {
        self.catalog.find(PUBLIC, name).is_some()
    }

    /// Whether `IF NOT EXISTS` leaves nothing to do.
    fn skips(&mut self, name: &str, if_not_exists: bool) -> bool {
        let skips = if_not_exists && self.is_taken(name);
        self.notices.extend(skips.then(|| exists(name, ", skipping")));
        skips
    }

    fn create_index(&mut self, table: &Definition, name: Option<&Ident>, index: Index) -> Result<()> {
        let label = if index.constraint { "key" } else { "idx" };
        let name = name.map_or_else(
            || choose_name(table, &index.columns, label, |name| self.is_taken(name)),
            |name| name.value.clone(),
        );
        self.create(self.draft(&name, Vec::new(), Kind::Index(index)))
    }
}

impl Binder<'_> {
    fn alter(&mut self, ddl: &syntax::Ddl, alteration: &mut Alteration) -> Result<()> {
        match ddl {
            syntax::Ddl::Table { name, if_not_exists, columns, constraints } => {
                let name = self.new_name(name)?;
                if alteration.skips(name, *if_not_exists) {
                    return Ok(());
                }
                self.create_table(name, columns, constraints, alteration)
            }
            syntax::Ddl::Index { name, if_not_exists, table, columns, unique } => {
                let (table, index) = self.index(table, columns, *unique)?;
                if name.as_ref().is_some_and(|name| alteration.skips(&name.value, *if_not_exists)) {
                    return Ok(());
                }
                alteration.create_index(&table, name.as_ref(), index)
            }
            syntax::Ddl::View { name, if_not_exists, columns, query, materialized } => {
                let name = self.new_name(name)?;
                if alteration.skips(name, *if_not_exists) {
                    return Ok(());
                }
                let (columns, kind) = self.define_view(columns, query, *materialized)?;
                alteration.create(alteration.draft(name, columns, kind))
            }
            syntax::Ddl::Drop { noun, names, if_exists, cascade } => {
                let names = names.iter().map(|name| self.name(name)).collect::<Result<Vec<_>>>()?;
                alteration.drop_named(noun, &names, *if_exists, *cascade)
            }
        }
    }

    fn new_name<'n>(&self, name: &'n ObjectName) -> Result<&'n str> {
        let Name { schema, name, at } = self.name(name)?;
        match schema {
            None | Some(PUBLIC) => Ok(name),
            Some(schema @ (SYSTEM | "pg_catalog")) => {
                Err(self.error(SqlState::INSUFFICIENT_PRIVILEGE, format!("permission denied for schema {schema}"), at))
            }
            Some(schema) => Err(self.source.place(no_schema(schema, ""), at)),
        }
    }

    fn store<T>(&self, sql: &Spanned<T>) -> StoredSql {
        StoredSql { text: self.source.text()[sql.range.clone()].into(), zone: self.environment.zone.name().into() }
    }

    fn index(&self, table: &ObjectName, columns: &[Ident], unique: bool) -> Result<(Arc<Definition>, Index)> {
        let table = self.relation(self.name(table)?)?;
        match table.kind {
            _ if table.schema == SYSTEM => return Err(read_only(table)),
            Kind::View(_) => {
                let message = format!("cannot create index on relation \"{}\"", table.name);
                return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message)
                    .with_detail("This operation is not supported for views."));
            }
            // Enforcing it would have to fail the write that the view follows.
            Kind::MaterializedView(_) if unique => {
                return Err(Error::unsupported("a unique index on a materialized view"));
            }
            _ => {}
        }
        let columns = self.key_columns(table, columns, "")?;
        Ok((table.clone(), Index { table: table.id, columns, unique, constraint: false }))
    }

    /// The positions of the columns of an index or a key. `role` is how a message says that a column was named.
    pub(super) fn key_columns(&self, table: &Definition, names: &[Ident], role: &str) -> Result<Vec<usize>> {
        if names.len() > MAX_INDEX_COLUMNS {
            let message = format!("cannot use more than {MAX_INDEX_COLUMNS} columns in an index");
            return Err(Error::new(SqlState::TOO_MANY_COLUMNS, message));
        }
        let position = |name: &Ident| {
            let message = || format!("column \"{}\"{role} does not exist", name.value);
            let at = crate::parse::start(name.span);
            table.column_position(&name.value).ok_or_else(|| self.error(SqlState::UNDEFINED_COLUMN, message(), at))
        };
        names.iter().map(position).collect()
    }

    fn define_view(
        &mut self,
        names: &[Ident],
        query: &Spanned<Box<ast::Query>>,
        materialized: bool,
    ) -> Result<(Vec<Column>, Kind)> {
        self.progress.purpose = if materialized { Purpose::MaterializedView } else { Purpose::Compute };
        // A view that could not be read within a query's limits is refused now.
        let mut fields = self.nested(super::QUERY_DEPTH, |binder| binder.query(&query.node, &[]))?.fields;
        if names.len() > fields.len() {
            return Err(Error::new(SqlState::SYNTAX_ERROR, "CREATE VIEW specifies more column names than columns"));
        }
        fields.iter_mut().zip(names).for_each(|(field, name)| field.name.clone_from(&name.value));
        let view = View { query: self.store(query), reads: std::mem::take(&mut self.reads) };
        let kind = if materialized { Kind::MaterializedView(view) } else { Kind::View(view) };
        Ok((fields.into_iter().map(Column::from).collect(), kind))
    }
}

/// A name such as `orders_trader_idx`, with a number after it if that is taken.
fn choose_name(table: &Definition, columns: &[usize], label: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let stem = columns.iter().fold(table.name.clone(), |stem, &column| stem + "_" + &table.columns[column].field.name);
    let named = |suffix: String| clip(&stem, NAME_LENGTH - suffix.len()).to_owned() + &suffix;
    let mut name = named(format!("_{label}"));
    for number in 1.. {
        if !is_taken(&name) {
            break;
        }
        name = named(format!("_{label}{number}"));
    }
    name
}

fn exists(name: &str, outcome: &str) -> Error {
    Error::new(SqlState::DUPLICATE_TABLE, format!("relation \"{name}\" already exists{outcome}"))
}

fn no_schema(schema: &str, outcome: &str) -> Error {
    Error::new(SqlState::INVALID_SCHEMA_NAME, format!("schema \"{schema}\" does not exist{outcome}"))
}

fn too_many_columns() -> Error {
    Error::new(SqlState::TOO_MANY_COLUMNS, format!("tables can have at most {MAX_COLUMNS} columns"))
}
