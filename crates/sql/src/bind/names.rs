//! Finds relations and their columns in the catalog.

use std::sync::Arc;

use sqlparser::ast::{Ident, ObjectName};
use tidewatch_types::{Error, Result, SqlState};

use super::Binder;
use crate::catalog::{Definition, Kind, PUBLIC, SYSTEM};
use crate::parse::start;

/// A name, with its schema if one is written.
#[derive(Clone, Copy)]
pub struct Name<'n> {
    pub schema: Option<&'n str>,
    pub name: &'n str,
    pub at: usize,
}

impl Name<'_> {
    pub fn schema_or_public(&self) -> &str {
        self.schema.unwrap_or(PUBLIC)
    }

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

    pub(super) fn relation(&self, name: Name<'_>) -> Result<&'a Arc<Definition>> {
        match self.environment.catalog.find(name.schema_or_public(), name.name) {
            Some(index) if index.as_index().is_some() => {
                Err(self.error(SqlState::WRONG_OBJECT_TYPE, format!("\"{}\" is an index", name.name), name.at))
            }
            Some(relation) => Ok(relation),
            None if matches!(name.schema, Some("pg_catalog" | "information_schema")) => {
                Err(self.unsupported(format!("the system catalog {name}"), name.at))
            }
            None => Err(self.error(SqlState::UNDEFINED_TABLE, format!("relation \"{name}\" does not exist"), name.at)),
        }
    }

    /// A table whose rows may be changed.
    pub(super) fn writable_table(&self, name: &ObjectName) -> Result<&'a Arc<Definition>> {
        let table = self.relation(self.name(name)?)?;
        match table.kind {
            _ if table.schema == SYSTEM => Err(read_only(table)),
            Kind::Table(_) => Ok(table),
            Kind::View(_) => Err(Error::unsupported("writing to a view")),
            _ => {
                let message = format!("cannot change {} \"{}\"", table.kind.noun(), table.name);
                Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message))
            }
        }
    }

    pub(super) fn target_column(&self, table: &Definition, name: &Ident) -> Result<usize> {
        table.column_position(&name.value).ok_or_else(|| {
            let message = format!("column \"{}\" of relation \"{}\" does not exist", name.value, table.name);
            self.error(SqlState::UNDEFINED_COLUMN, message, start(name.span))
        })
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

pub fn read_only(relation: &Definition) -> Error {
    let message = format!("permission denied for {} {}", relation.kind.noun(), relation.name);
    Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
}

pub fn duplicate_column(name: &str) -> Error {
    Error::new(SqlState::DUPLICATE_COLUMN, format!("column \"{name}\" specified more than once"))
}
