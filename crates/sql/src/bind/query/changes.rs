//! `CHANGES(relation)`: the stream of what happens to a relation.

use std::mem::replace;

use sqlparser::ast;
use tidewatch_plan::Relation;
use tidewatch_types::{Expr, Result, SqlState};

use super::from::Input;
use crate::bind::names::Name;
use crate::bind::scope::{Named, Range};
use crate::bind::{Binder, Purpose};
use crate::catalog::Definition;

impl<'a> Binder<'a> {
    pub(super) fn changes(&mut self, function: Name<'_>, args: &[&ast::Expr]) -> Result<Input> {
        let name = if let [only] = args { self.relation_argument(only)? } else { None };
        let name = name.ok_or_else(|| self.misused(function, "CHANGES(relation)"))?;
        if let Some(input) = self.occasion_of_changes(name)? {
            return Ok(input);
        }
        self.check_awaits_changes(function.at)?;
        if self.find_common_table(name).is_some() {
            return Err(self.unsupported("CHANGES of a WITH query", name.at).with_hint("Make it a view."));
        }
        let (definition, read) = self.changing_relation(name)?;
        let table = definition.id.changes();
        let types = self.environment.catalog.stored_types(table).unwrap_or_default();
        let columns: Vec<_> = types.into_iter().map(|ty| (self.new_column(), ty)).collect();
        let mut markers: Vec<_> =
            definition.change_fields().zip(&columns).map(|(field, (id, _))| Named::column(field, *id)).collect();
        let [differing, rowtime] = [0, 1].map(|at| columns[markers.len() + at]).map(|(id, ty)| Expr::column(ty, id));
        let own = markers.split_off(markers.len() - definition.columns.len());
        let range = Range { rowtime: Some(rowtime), ..Range::derived("", [markers, own].concat()) };
        let changes = Input::new(Relation::Table { table, columns, key: None }, range);
        let mut changes = self.visible_changes(definition, &read, changes, differing)?;
        let markers = Vec::from_iter(changes.range.columns.drain(..2));
        self.as_written(name, definition, &mut changes.range);
        changes.range.columns.splice(0..0, markers);
        Ok(changes)
    }

    /// A relation whose changes can be followed, and its rows with no policy applied yet.
    pub(in crate::bind) fn changing_relation(&mut self, name: Name<'_>) -> Result<(&'a Definition, Input)> {
        let definition = self.relation(name)?;
        if definition.as_stream().is_some() {
            let message = format!("cannot read the changes of stream \"{}\"", definition.name);
            let error = self.error(SqlState::WRONG_OBJECT_TYPE, message, name.at);
            return Err(error.with_hint("A stream only gains rows. SELECT STREAM gives them as they come."));
        }
        // Reading it shows that it can be kept current, and finds all that it reads.
        let purpose = replace(&mut self.progress.purpose, Purpose::Changes);
        let read = self.rows_of(definition, name.at);
        self.progress.purpose = purpose;
        read.map(|read| (&**definition, read))
    }

    /// No changes are kept, so only a query that waits for them can have any.
    fn check_awaits_changes(&self, at: usize) -> Result<()> {
        let place = match self.progress.purpose {
            Purpose::Compute | Purpose::LiveQuery | Purpose::StreamingQuery | Purpose::Standing => return Ok(()),
            Purpose::Changes => return Err(self.unsupported("CHANGES of a view that reads CHANGES", at)),
            Purpose::Read => "a plain SELECT",
            Purpose::Write => "a write",
            Purpose::MaterializedView => "a materialized view",
        };
        let hint = "It keeps no rows. Use SELECT STREAM, or store them with CREATE STREAM … AS SELECT STREAM.";
        Err(self.unsupported(format!("CHANGES in {place}"), at).with_hint(hint))
    }
}
