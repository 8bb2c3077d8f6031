//! Defines a foreign key.

use std::collections::BTreeSet;

use sqlparser::ast::Ident;
use tidewatch_types::{Error, Result, SqlState, TableId, Type, cast};

use crate::bind::ddl::Editor;
use crate::catalog::{Definition, ForeignKey, Reaction};
use crate::parse::ddl::syntax;

impl Editor<'_> {
    pub(super) fn add_foreign_key(
        &mut self,
        table: &Definition,
        name: Option<&Ident>,
        written: &syntax::ForeignKey,
        validated: bool,
    ) -> Result<()> {
        let parent = self.find_granted(&written.table, crate::catalog::Privileges::REFERENCES)?;
        crate::bind::ddl::source::check_not_replica(&parent, "refer to")?;
        if parent.as_table().is_none() {
            let message = format!("referenced relation \"{}\" is not a table", parent.name);
            return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        let columns = self.named_in_key(table, &written.columns)?;
        let (index, referenced) = self.referenced_key(&parent, &written.referenced)?;
        if columns.len() != referenced.len() {
            return Err(invalid("number of referencing and referenced columns for foreign key disagree".into()));
        }
        let name = self.constraint_name(table, name, &columns, "fkey")?;
        let syntax::ForeignKey { match_full, on_delete, on_update, timing, .. } = *written;
        let key = ForeignKey {
            name,
            columns,
            table: parent.id,
            referenced,
            index,
            match_full,
            on_delete,
            on_update,
            timing,
            validated,
            comment: None,
        };
        check_reactions(table, &key)?;
        self.check_key_types(table, &key)?;
        self.edit_table(table.id, |table| table.foreign_keys.push(key));
        Ok(())
    }

    fn named_in_key(&self, table: &Definition, names: &[Ident]) -> Result<Vec<usize>> {
        let columns = self.bind(|binder| binder.key_columns(table, names, " referenced in foreign key constraint"));
        columns.map_err(|error| error.with_position(None))
    }

    /// The unique index that a key refers to, and the columns as the key has them.
    fn referenced_key(&self, parent: &Definition, names: &[Ident]) -> Result<(TableId, Vec<usize>)> {
        if names.is_empty() {
            let message = || format!("there is no primary key for referenced table \"{}\"", parent.name);
            let key = parent.primary_key().ok_or_else(|| Error::new(SqlState::UNDEFINED_OBJECT, message()))?;
            return Ok((key.index, key.columns.clone()));
        }
        let referenced = self.named_in_key(parent, names)?;
        let wanted = BTreeSet::from_iter(&referenced);
        if wanted.len() < referenced.len() {
            return Err(invalid("foreign key referenced-columns list must not contain duplicates".into()));
        }
        let mut unique =
            self.catalog.indexes(parent.id).filter(|(_, it)| it.unique && it.columns.len() == wanted.len());
        match unique.find(|(_, index)| BTreeSet::from_iter(&index.columns) == wanted) {
            Some((index, _)) => Ok((index.id, referenced)),
            None => Err(invalid(format!(
                "there is no unique constraint matching given keys for referenced table \"{}\"",
                parent.name
            ))),
        }
    }

    /// Keys are compared as they are stored, so each pair of columns must be stored alike.
    pub(super) fn check_key_types(&self, table: &Definition, key: &ForeignKey) -> Result<()> {
        let parent = self.get(key.table);
        for (&own, &other) in key.columns.iter().zip(&key.referenced) {
            let (own, other) = (&table.columns[own].field, &parent.columns[other].field);
            let both = |test: fn(Type) -> bool| test(own.ty) && test(other.ty);
            if own.ty == other.ty || both(Type::is_integer) || both(|ty| matches!(ty, Type::Text | Type::Varchar)) {
                continue;
            }
            if cast::context(own.ty, other.ty) == Some(cast::CastContext::Implicit) {
                return Err(Error::unsupported(format!("a foreign key from type {} to type {}", own.ty, other.ty)));
            }
            let detail = format!(
                "Key columns \"{}\" and \"{}\" are of incompatible types: {} and {}.",
                own.name, other.name, own.ty, other.ty
            );
            let message = format!("foreign key constraint \"{}\" cannot be implemented", key.name);
            return Err(Error::new(SqlState::DATATYPE_MISMATCH, message).with_detail(detail));
        }
        Ok(())
    }
}

fn check_reactions(table: &Definition, key: &ForeignKey) -> Result<()> {
    let event = match key.on_delete {
        _ if key.columns.iter().all(|&column| table.columns[column].generated.is_none()) => return Ok(()),
        _ if key.on_update.changes_rows() => "UPDATE",
        Reaction::SetNull | Reaction::SetDefault => "DELETE",
        _ => return Ok(()),
    };
    let message = format!("invalid ON {event} action for foreign key constraint containing generated column");
    Err(Error::new(SqlState::SYNTAX_ERROR, message))
}

fn invalid(message: String) -> Error {
    Error::new(SqlState::INVALID_FOREIGN_KEY, message)
}
