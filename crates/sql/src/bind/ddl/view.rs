//! `CREATE [OR REPLACE] VIEW`, materialized or not.

use std::collections::BTreeSet;

use sqlparser::ast::ObjectName;
use tidewatch_types::{Error, Result, SqlState, TableId};

use super::names::check_kind;
use super::{Editor, check_columns, named_columns};
use crate::bind::{Purpose, QUERY_DEPTH, bind_standing, bind_view};
use crate::catalog::{Definition, Kind, View};
use crate::parse::ddl::syntax;
use crate::parse::is_streaming;

impl Editor<'_> {
    pub(super) fn create_view(&mut self, view: &syntax::View) -> Result<()> {
        let (schema, name) = self.new_name(&view.name)?;
        if self.skips(&schema, &name, view.if_not_exists) {
            return Ok(());
        }
        let (fields, query, reads) = self.bind(|binder| {
            let streams = is_streaming(&view.query.node);
            (binder.progress.purpose, binder.bars_stream) = match view.materialized {
                true => (Purpose::MaterializedView, Some("a materialized view")),
                false => (if streams { Purpose::StreamingQuery } else { Purpose::Compute }, None),
            };
            // A view that could not be read within a query's limits, or could not stream, is refused now.
            let selection = binder.nested(QUERY_DEPTH, |binder| binder.query(&view.query.node, &[]))?;
            let fields = selection.fields.clone();
            if streams {
                binder.fixed_query(selection, false).and_then(|query| binder.frontiers(&query))?;
            }
            Ok((fields, binder.store(&view.query.range), std::mem::take(&mut binder.progress.reads)))
        })?;
        let columns = named_columns(fields, &view.columns, "CREATE VIEW specifies more column names than columns")?;
        let stored = View { query, mirror: None };
        let kind = if view.materialized { Kind::MaterializedView(stored) } else { Kind::View(stored) };
        match self.catalog.find(&schema, &name).filter(|_| view.or_replace).cloned() {
            Some(old) if reads.contains(&old.id) => {
                let message = format!("infinite recursion detected in rules for relation \"{name}\"");
                Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, message))
            }
            Some(old) => self.replace_view(&old, Definition { columns, kind, ..Definition::clone(&old) }),
            None => self.create(&schema, &name, columns, kind).map(drop),
        }
    }

    pub(super) fn replace_view(&mut self, old: &Definition, mut new: Definition) -> Result<()> {
        check_kind(old, new.kind.noun())?;
        check_columns(&new)?;
        // PostgreSQL has no rule for a materialized view, whose columns are free unless something relies on them.
        if matches!(old.kind, Kind::View(_)) || self.catalog.dependents(old.id).next().is_some() {
            check_extends(old, &new)?;
        }
        for column in &mut new.columns {
            column.comment = old.column_position(&column.field.name).and_then(|at| old.columns[at].comment.clone());
        }
        let is_same = old.columns == new.columns
            && old.references() == new.references()
            && self.query_of(old).ok() == Some(self.query_of(&new)?);
        self.edit(old.id, |view| *view = new);
        if !is_same {
            let id = self.renew(old.id);
            self.check_readers(id)?;
        }
        Ok(())
    }

    /// Checks that the materialized views and standing queries over something that has changed can still be kept.
    pub(super) fn check_readers(&self, id: TableId) -> Result<()> {
        let (mut pending, mut seen) = (vec![id], BTreeSet::new());
        while let Some(id) = pending.pop() {
            for reader in self.catalog.dependents(id).filter(|it| seen.insert(it.id)) {
                match reader.kind {
                    _ if reader.standing_query().is_some() => self.check_standing(reader)?,
                    Kind::Table(_) | Kind::Stream(_) => {}
                    Kind::MaterializedView(_) => {
                        bind_view(reader, &self.environment()).map(|_| pending.push(reader.id))?
                    }
                    _ => pending.push(reader.id),
                }
            }
        }
        Ok(())
    }

    /// Checks that a standing query can run, and that nothing it writes comes back to it.
    pub(super) fn check_standing(&self, definition: &Definition) -> Result<()> {
        let (mut pending, mut seen) = (vec![definition.id], BTreeSet::new());
        while let Some(id) = pending.pop() {
            let (_, reads) = bind_standing(&self.get(id), &self.environment())?;
            if reads.contains(&definition.id) {
                let message = format!("{} would read its own rows", self.describe(definition));
                return Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, message));
            }
            pending.extend(reads.into_iter().filter(|&id| self.get(id).standing_query().is_some() && seen.insert(id)));
        }
        definition.as_window().map_or(Ok(()), |window| self.check_window(definition, window))?;
        definition.as_stream().map_or(Ok(()), |stream| self.check_derived(definition, stream))
    }

    /// A materialized view is always current.
    pub(super) fn refresh(&self, name: &ObjectName) -> Result<()> {
        let view = self.find_relation(name)?;
        check_kind(&view, "materialized view")
            .map_err(|error| Error::new(SqlState::FEATURE_NOT_SUPPORTED, &error.message))
    }
}

/// Checks that a view keeps its columns, though it may have more.
fn check_extends(old: &Definition, new: &Definition) -> Result<()> {
    let invalid = |message: String| Err(Error::new(SqlState::INVALID_TABLE_DEFINITION, message));
    if new.columns.len() < old.columns.len() {
        return invalid("cannot drop columns from view".into());
    }
    match old.columns.iter().zip(&new.columns).map(|(old, new)| (&old.field, &new.field)).find(|(old, new)| old != new)
    {
        Some((old, new)) if old.name != new.name => {
            invalid(format!("cannot change name of view column \"{}\" to \"{}\"", old.name, new.name)).map_err(
                |error| error.with_hint("Use ALTER VIEW ... RENAME COLUMN ... to change name of view column instead."),
            )
        }
        Some((old, new)) => {
            let [from, to] = [old, new].map(|field| field.modifier.describe(field.ty));
            invalid(format!("cannot change data type of view column \"{}\" from {from} to {to}", old.name))
        }
        None => Ok(()),
    }
}
