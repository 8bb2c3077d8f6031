//! `RENAME` and `SET SCHEMA`. Stored SQL remembers what its names meant, so little else has to change.

use std::collections::BTreeMap;

use sqlparser::ast::Ident;
use tidewatch_types::format::quote_identifier;
use tidewatch_types::{Error, Result, SqlState, TableId};

use super::Editor;
use super::dependencies::{Part, owning_table};
use super::names::{check_schema_name, column_exists, missing_constraint};
use super::sequence::serial_default;
use super::stream::check_rowtime_name;
use crate::bind::scope::{Clause, Range};
use crate::catalog::{Definition, Kind, STANDARD_COLUMNS, StoredSql};
use crate::text::{Lexer, TokenKind, name_value};

impl Editor<'_> {
    pub(super) fn rename(&mut self, object: &Definition, name: &str) -> Result<()> {
        if object.kind != Kind::Schema {
            return self.relocate(object.id, &object.schema, name);
        }
        check_schema_name(name)?;
        self.relocate(object.id, "", name)?;
        let contents: Vec<_> = self.catalog.contents(&object.name).cloned().collect();
        contents.iter().try_for_each(|it| match self.rival(it) {
            // A function may have got a new id meanwhile.
            Some(it) => self.relocate(it.id, name, &it.name),
            None => Ok(()),
        })
    }

    pub(super) fn set_schema(&mut self, object: &Definition, schema: &Ident) -> Result<()> {
        let schema = self.own_schema(&schema.value)?;
        if owning_table(object).is_some() {
            let message = format!("cannot move an owned {} into another schema", object.kind.noun());
            return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        if schema == object.schema {
            return Ok(());
        }
        let owned: Vec<_> =
            self.catalog.dependents(object.id).filter(|it| owning_table(it).is_some()).cloned().collect();
        self.relocate(object.id, schema, &object.name)?;
        owned.iter().try_for_each(|it| self.relocate(it.id, schema, &it.name))
    }

    fn relocate(&mut self, id: TableId, schema: &str, name: &str) -> Result<()> {
        let old = self.get(id);
        let mut new = Definition { schema: schema.into(), name: name.into(), ..Definition::clone(&old) };
        let in_schema = |error: Error| Error::new(error.code, format!("{} in schema \"{schema}\"", error.message));
        self.check_name_is_free(&new).map_err(|error| if schema == old.schema { error } else { in_schema(error) })?;
        self.respell(&old, &mut new)?;
        if old.as_sequence().is_some() {
            // What clients are shown of a serial column names its sequence.
            let (before, after) = (serial_default(&old), serial_default(&new));
            self.edit_dependents(id, |dependent| {
                let defaults = dependent.columns.iter_mut().filter_map(|column| column.default.as_mut());
                defaults.filter(|default| default.text == before.text).for_each(|default| *default = after.clone());
            });
        }
        self.replace_renamed(new, [&old.name, name]);
        Ok(())
    }

    pub(super) fn rename_column(&mut self, old: &Definition, column: &Ident, name: &str) -> Result<()> {
        let missing = || Error::new(SqlState::UNDEFINED_COLUMN, format!("column \"{}\" does not exist", column.value));
        let position = old.column_position(&column.value).ok_or_else(missing)?;
        if old.as_notification().is_some() && position < STANDARD_COLUMNS.len() {
            return Err(Error::unsupported("renaming a notification's standard column"));
        }
        if old.column_position(name).is_some() {
            return Err(column_exists(old, name));
        }
        let mut new = old.clone();
        new.columns[position].field.name = name.into();
        new.as_stream().map_or(Ok(()), |stream| check_rowtime_name(stream, &new.columns))?;
        self.respell(old, &mut new)?;
        self.replace_renamed(new, [&column.value, name]);
        Ok(())
    }

    pub(super) fn rename_constraint(&mut self, table: &Definition, old: &Ident, name: &str) -> Result<()> {
        let item = self.constraint(table, &old.value).ok_or_else(|| missing_constraint(table, old))?;
        if item.part == Part::Whole {
            self.check_name_is_free(&Definition { name: name.into(), ..Definition::clone(&self.get(item.id)) })?;
        }
        self.check_constraint_name(table, name)?;
        self.edit_constraint(&item, |own, _| *own = name.into());
        Ok(())
    }

    /// A function that looks its names up when it is called may now mean something else, if it has one of `names`.
    fn replace_renamed(&mut self, new: Definition, names: [&str; 2]) {
        self.edit(new.id, |definition| *definition = new);
        let has_name = |text: &str| {
            let words = Lexer::new(text).filter(|token| matches!(token.kind, TokenKind::Word | TokenKind::QuotedName));
            words.map(|word| name_value(&text[word.start..word.end])).any(|word| names.contains(&&*word))
        };
        let affected = self.catalog.definitions().filter(|definition| {
            matches!(&definition.kind, Kind::Function(it) if it.body.search_path.is_some() && has_name(&it.body.text))
        });
        for id in affected.map(|function| function.id).collect::<Vec<_>>() {
            self.renew(id);
        }
    }

    /// Rewrites a table's checks, generated columns and partial indexes to use the names that its columns have in `new`.
    fn respell(&mut self, old: &Definition, new: &mut Definition) -> Result<()> {
        let names: Vec<_> =
            new.columns.iter().map(|column| quote_identifier(&column.field.name).into_owned()).collect();
        let mut indexes: Vec<_> = self.catalog.indexes(old.id).map(|(index, _)| Definition::clone(index)).collect();
        let partials = indexes.iter_mut().filter_map(|index| match &mut index.kind {
            Kind::Index(index) => Some(&mut index.partial.as_mut()?.condition),
            _ => None,
        });
        let checks = new.kind.checks_mut().map_or(&mut [][..], |checks| checks);
        let generated = new.columns.iter_mut().filter_map(|column| column.generated.as_mut());
        for sql in generated.chain(checks.iter_mut().map(|check| &mut check.condition)).chain(partials) {
            for (at, column) in self.mentions(sql, old)?.into_iter().rev() {
                sql.text.replace_range(at..at + reference_length(&sql.text[at..]), &names[column]);
            }
        }
        indexes.into_iter().for_each(|index| self.edit(index.id, |definition| *definition = index));
        Ok(())
    }

    /// Where an expression names each of a table's columns, in order.
    fn mentions(&self, sql: &StoredSql, table: &Definition) -> Result<BTreeMap<usize, usize>> {
        let (_, frame) = self.bind(|binder| {
            binder.stored(
                sql,
                |parser| parser.expr(),
                |binder, expr| {
                    binder.in_frame(Range::of(table, 0).into(), Clause::SelectList, |binder| binder.expr(&expr))
                },
            )
        })?;
        Ok(frame.mentions.into_iter().map(|(column, at)| (at, column)).collect())
    }
}

/// The length of the name, with any qualifiers, at the start of a text.
fn reference_length(text: &str) -> usize {
    let mut tokens = Lexer::new(text);
    let mut end = tokens.next().map_or(0, |name| name.end);
    while tokens.next().is_some_and(|token| &text[token.start..token.end] == ".") {
        end = tokens.next().map_or(end, |name| name.end);
    }
    end
}
