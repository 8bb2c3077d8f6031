//! Finds relations and their columns in the catalog.

use std::sync::Arc;

use sqlparser::ast::{Ident, ObjectName};
use tidewatch_types::{Error, Expr, Result, SqlState, Value};

use super::access::denied;
use super::scope::{Named, Range};
use super::{Binder, Environment};
use crate::catalog::{Definition, Kind, PG_CATALOG, Privileges, Stream, Use, schemas_in};
use crate::parse::start;
use crate::system::INFORMATION_SCHEMA;

const MAX_INDEX_COLUMNS: usize = 32;

/// A name, with its schema if one is written.
#[derive(Clone, Copy)]
pub struct Name<'n> {
    pub schema: Option<&'n str>,
    pub name: &'n str,
    pub at: usize,
}

impl Name<'_> {
    /// The name of a function or a type, unless it is placed outside the schema that has the built-in ones.
    pub fn built_in(&self) -> Option<&str> {
        matches!(self.schema, None | Some("pg_catalog")).then_some(self.name)
    }
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.schema.map_or(Ok(()), |schema| write!(f, "{schema}."))?;
        f.write_str(self.name)
    }
}

impl<'a> Environment<'a> {
    /// The schemas of the search path that exist and may be used. The first is where things are created.
    pub fn schemas(&self) -> impl Iterator<Item = &'a Arc<Definition>> + use<'a> {
        let Self { catalog, role, .. } = *self;
        let named = schemas_in(self.search_path, self.user).filter_map(move |name| catalog.schema(&name));
        named.filter(move |schema| catalog.privileges(role, schema).has_any(Privileges::USAGE))
    }

    /// The relations and functions that a name may mean, in the order of the search path.
    pub fn lookup(&self, schema: Option<&str>, name: &str) -> Vec<&'a Arc<Definition>> {
        let path = std::iter::once(PG_CATALOG).chain(self.schemas().map(|schema| schema.name.as_str()));
        let schemas: Vec<_> = schema.map_or_else(|| path.collect(), |schema| vec![schema]);
        schemas.into_iter().flat_map(|schema| self.catalog.named(schema, name)).collect()
    }
}

impl<'a> Binder<'a> {
    /// sqlparser also takes a string for a name.
    pub(super) fn ident<'n>(&self, ident: &'n Ident) -> Result<&'n str> {
        if ident.quote_style == Some('\'') {
            Err(self.source.syntax_error(start(ident.span)))
        } else {
            Ok(&ident.value)
        }
    }

    pub(super) fn name<'n>(&self, name: &'n ObjectName) -> Result<Name<'n>> {
        self.name_from(name.0.iter().filter_map(|part| part.as_ident()))
    }

    pub(super) fn name_from<'n>(&self, idents: impl Iterator<Item = &'n Ident>) -> Result<Name<'n>> {
        let mut idents = idents.peekable();
        let at = idents.peek().map_or(0, |first| start(first.span));
        let parts = idents.map(|ident| self.ident(ident)).collect::<Result<Vec<_>>>()?;
        match parts[..] {
            [name] => Ok(Name { schema: None, name, at }),
            [schema, name] => Ok(Name { schema: Some(schema), name, at }),
            [database, schema, name] if database == self.environment.database => {
                Ok(Name { schema: Some(schema), name, at })
            }
            [_, _, _] => {
                let message = format!("cross-database references are not implemented: \"{}\"", parts.join("."));
                Err(self.error(SqlState::FEATURE_NOT_SUPPORTED, message, at))
            }
            _ => {
                let message = format!("improper qualified name (too many dotted names): {}", parts.join("."));
                Err(self.error(SqlState::SYNTAX_ERROR, message, at))
            }
        }
    }

    /// The relations and functions that a name may mean in this text.
    pub(super) fn lookup(&self, name: Name<'_>) -> impl Iterator<Item = &'a Arc<Definition>> + use<'a> {
        let settled = self.uses.iter().filter(|used| used.is_named(name.schema, name.name));
        let found: Vec<_> = match self.is_settled {
            true => settled.filter_map(|used| self.environment.catalog.get(used.id)).collect(),
            false => self.environment.lookup(name.schema, name.name),
        };
        found.into_iter()
    }

    /// Records that this text names an object, and returns what the text knows of it.
    pub(super) fn note_use(&mut self, name: Name<'_>, object: &Definition) -> &Use {
        self.progress.reads.insert(object.id);
        let position = self.uses.iter().position(|used| used.id == object.id).unwrap_or_else(|| {
            let columns = object.columns.iter().enumerate().map(|(at, column)| (column.field.clone(), Some(at)));
            let (id, schema, name) = (object.id, object.schema.clone(), object.name.clone());
            self.uses.push(Use { id, schema, name, bare: false, columns: columns.collect() });
            self.uses.len() - 1
        });
        self.uses[position].bare |= name.schema.is_none();
        &self.uses[position]
    }

    /// Notes a use of a relation, and gives its range the names that it had when this text was written.
    pub(super) fn as_written(&mut self, name: Name<'_>, relation: &Definition, range: &mut Range) {
        let used = self.note_use(name, relation);
        let columns = used.columns.iter().map(|(field, position)| Named {
            field: field.clone(),
            // A column can only be dropped if nothing comes of it here.
            expr: position.map_or_else(|| Expr::constant(field.ty, Value::Null), |at| range.columns[at].expr.clone()),
        });
        range.columns = columns.collect();
        (range.name, range.relation) = (used.name.clone(), Some((used.schema.clone(), used.name.clone())));
    }

    pub(super) fn relation(&self, name: Name<'_>) -> Result<&'a Arc<Definition>> {
        match self.lookup(name).find(|found| found.kind.is_relation()) {
            Some(index) if index.as_index().is_some() => {
                Err(self.error(SqlState::WRONG_OBJECT_TYPE, format!("\"{}\" is an index", name.name), name.at))
            }
            Some(relation) => Ok(relation),
            None if name
                .schema
                .map_or(name.name.starts_with("pg_"), |it| [PG_CATALOG, INFORMATION_SCHEMA].contains(&it)) =>
            {
                Err(self.unsupported(format!("the system catalog {name}"), name.at))
            }
            None => Err(self.error(SqlState::UNDEFINED_TABLE, format!("relation \"{name}\" does not exist"), name.at)),
        }
    }

    /// A table whose rows may be changed.
    pub(super) fn writable_table(&self, name: &ObjectName) -> Result<&'a Arc<Definition>> {
        let table = self.relation(self.name(name)?)?;
        match table.kind {
            _ if table.is_system() && !table.is_address_book() => Err(denied(table)),
            Kind::Stream(Stream { query: Some(_), .. }) => {
                Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("cannot change stream \"{}\"", table.name))
                    .with_hint("Only its own query writes to a derived stream."))
            }
            Kind::Table(_) | Kind::Stream(_) => super::ddl::source::check_not_replica(table, "change").map(|()| table),
            _ if table.is_window() => {
                Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("cannot change window \"{}\"", table.name))
                    .with_hint(
                        "Its rows come from its stream, so insert into that. A window allows only DELETE and TRUNCATE.",
                    ))
            }
            Kind::View(_) => Err(Error::unsupported("writing to a view")),
            _ => {
                let message = format!("cannot change {} \"{}\"", table.kind.noun(), table.name);
                Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message))
            }
        }
    }

    pub(super) fn target_column(&self, table: &Definition, name: &Ident) -> Result<usize> {
        table.column_named(&name.value).map_err(|error| self.source.place(error, start(name.span)))
    }

    /// The positions of the columns of an index or a key. `role` is how a message says that a column was named.
    pub(super) fn key_columns(&self, table: &Definition, names: &[Ident], role: &str) -> Result<Vec<usize>> {
        if names.len() > MAX_INDEX_COLUMNS {
            let message = format!("cannot use more than {MAX_INDEX_COLUMNS} columns in an index");
            return Err(Error::new(SqlState::TOO_MANY_COLUMNS, message));
        }
        let position = |name: &Ident| {
            let message = || format!("column \"{}\"{role} does not exist", name.value);
            let missing = || self.error(SqlState::UNDEFINED_COLUMN, message(), start(name.span));
            table.column_position(&name.value).ok_or_else(missing)
        };
        names.iter().map(position).collect()
    }

    /// The positions of the columns named, or of all if none is.
    pub(super) fn target_columns(&self, table: &Definition, names: &[Ident]) -> Result<Vec<usize>> {
        if names.is_empty() {
            return Ok((0..table.columns.len()).collect());
        }
        let mut positions = Vec::new();
        for name in names {
            let position = self.target_column(table, name)?;
            if positions.contains(&position) {
                return Err(self.source.place(duplicate_column(&name.value), start(name.span)));
            }
            positions.push(position);
        }
        Ok(positions)
    }
}

pub fn duplicate_column(name: &str) -> Error {
    Error::new(SqlState::DUPLICATE_COLUMN, format!("column \"{name}\" specified more than once"))
}
