//! `ALTER TABLE`. However many actions it has, the rows are rewritten or checked once, at its end.

use std::sync::Arc;

use sqlparser::ast::{self, Ident};
use tidewatch_types::{Error, Expr, Field, Result, SqlState, TableId};

use super::constraint::check_indexable;
use crate::bind::ddl::dependencies::{Item, Part};
use crate::bind::ddl::names::{check_kind, column_exists, if_stream};
use crate::bind::ddl::sequence::check_identity_type;
use crate::bind::ddl::{Editor, check_columns};
use crate::bind::scope::Range;
use crate::bind::write::row_of;
use crate::catalog::{Definition, Index, Kind};
use crate::parse::ddl::syntax::{self, ColumnAction, Member, SequenceOptions, TableAction};
use crate::statement::Task;

/// A table that is being altered.
struct Altered {
    before: Arc<Definition>,
    /// Each column that it now has, from a row as it was before.
    row: Vec<Expr>,
}

impl Editor<'_> {
    pub(in crate::bind::ddl) fn alter_table(&mut self, before: Arc<Definition>, actions: &[TableAction]) -> Result<()> {
        let hint = "A stream's columns and checks are fixed. Drop it and create it again.";
        check_kind(&before, "table").map_err(|error| if_stream(&before, error, hint))?;
        let (id, mut actions) = (before.id, Vec::from_iter(actions));
        let mut altered = Altered { row: row_of(&before, 0)[..before.columns.len()].into(), before };
        actions.sort_by_key(|action| pass(action));
        let (mut constraints, mut validated) = (Vec::new(), Vec::new());
        for action in actions {
            let table = self.get(id);
            match action {
                TableAction::Drop { member, if_exists, cascade } => {
                    self.drop_member(&mut altered, member, *if_exists, *cascade)?
                }
                TableAction::AddColumn { column, if_not_exists }
                    if table.column_position(&column.name.value).is_some() =>
                {
                    self.fail_unless(*if_not_exists, column_exists(&table, &column.name.value))?;
                }
                TableAction::AddColumn { column, .. } => {
                    altered.row.push(self.add_column(&table, column)?);
                    constraints.extend(&column.constraints);
                }
                TableAction::Column(name, action) => self.alter_column(&mut altered, &table, name, action)?,
                TableAction::AddConstraint(constraint) => constraints.push(constraint),
                TableAction::Validate(name) => validated.push(name),
            }
        }
        self.add_constraints(id, constraints, false)?;
        validated.into_iter().try_for_each(|name| self.validate(id, name))?;
        self.finish(altered)
    }

    fn alter_column(
        &mut self,
        altered: &mut Altered,
        table: &Definition,
        name: &Ident,
        action: &ColumnAction,
    ) -> Result<()> {
        let at = table.column_named(&name.value)?;
        match action {
            ColumnAction::Type { ty, using } => {
                let field = self.field(name, ty)?;
                altered.row[at] = self.conversion(&altered.before, name, using.as_ref(), &field)?;
                self.set_type(table, at, field)
            }
            ColumnAction::Default(default) => self.set_default(table, at, default.as_ref()),
            ColumnAction::NotNull(not_null) => self.set_not_null(table, at, *not_null),
            ColumnAction::AddIdentity { always, options } => self.add_identity(table, at, *always, options),
            ColumnAction::SetIdentity { always, options } => self.set_identity(table, at, *always, options),
            ColumnAction::DropIdentity { if_exists } => self.drop_identity(table, at, *if_exists),
            ColumnAction::DropExpression { if_exists } => self.drop_expression(table, at, *if_exists),
        }
    }

    /// Returns the value that the rows which exist get.
    fn add_column(&mut self, table: &Definition, written: &syntax::Column) -> Result<Expr> {
        let (at, column) = (table.columns.len(), self.define_column(written)?);
        self.edit(table.id, |table| table.columns.push(column));
        self.fill_column(table.id, at, written)?;
        let table = self.get(table.id);
        check_columns(&table).and_then(|()| self.check_generated(&table))?;
        self.bind(|binder| binder.default(&table.columns[at]).map(|value| binder.fixed(value)))
    }

    fn drop_member(&mut self, altered: &mut Altered, member: &Member, if_exists: bool, cascade: bool) -> Result<()> {
        let table = self.get(altered.before.id);
        let found = match member {
            Member::Column(name) => {
                table.column_named(&name.value).map(|at| Item { id: table.id, part: Part::Column(at) })
            }
            Member::Constraint(name) => self.constraint(&table, &name.value).ok_or_else(|| no_constraint(&table, name)),
        };
        let doomed = match found {
            Ok(item) => self.doomed(vec![item], cascade)?,
            Err(error) => return self.fail_unless(if_exists, error),
        };
        self.remove(&doomed);
        for item in doomed.iter().rev() {
            if let Part::Column(at) = item.part {
                altered.row.remove(at);
                self.remove_column(table.id, at);
            }
        }
        Ok(())
    }

    /// Removes a column that nothing needs, and renumbers those after it wherever they are named.
    fn remove_column(&mut self, id: TableId, at: usize) {
        let shift = |column: &mut usize| *column -= usize::from(*column > at);
        self.edit(id, |table| drop(table.columns.remove(at)));
        self.edit_table(id, |table| {
            table.primary_key.iter_mut().flat_map(|key| &mut key.columns).for_each(shift);
            table.checks.iter_mut().flat_map(|check| &mut check.columns).for_each(shift);
            table.foreign_keys.iter_mut().flat_map(|key| &mut key.columns).for_each(shift);
        });
        self.edit_dependents(id, |dependent| match &mut dependent.kind {
            Kind::Index(index) => {
                index.columns.iter_mut().chain(index.partial.iter_mut().flat_map(|it| &mut it.columns)).for_each(shift);
            }
            Kind::Sequence(sequence) => sequence.owner.iter_mut().for_each(|(_, column)| shift(column)),
            Kind::Rule(rule) => match &mut rule.trigger {
                crate::catalog::Trigger::Due { table, column } if *table == id => shift(column),
                _ => {}
            },
            Kind::Table(child) => {
                child
                    .foreign_keys
                    .iter_mut()
                    .filter(|key| key.table == id)
                    .flat_map(|key| &mut key.referenced)
                    .for_each(shift);
            }
            _ => {}
        });
        self.move_in_uses(id, |column| (column != at).then(|| column - usize::from(column > at)));
    }

    /// Tells stored SQL where a table's columns now are.
    fn move_in_uses(&mut self, id: TableId, place: impl Fn(usize) -> Option<usize>) {
        self.edit_dependents(id, |dependent| {
            dependent.for_each_sql(&mut |sql| {
                let columns = sql.uses.iter_mut().filter(|used| used.id == id).flat_map(|used| &mut used.columns);
                columns.for_each(|(_, position)| *position = position.and_then(&place));
            });
        });
    }

    /// A column's value as `field`, from a row as it was before.
    fn conversion(&self, before: &Definition, name: &Ident, using: Option<&ast::Expr>, field: &Field) -> Result<Expr> {
        let column = ast::Expr::Identifier(name.clone());
        self.bind(|binder| {
            let value = binder
                .in_scope(Range::of(before, 0), "transform expressions", |it| it.expr(using.unwrap_or(&column)))?;
            binder.assign(value, field, "expression").map(|value| binder.fixed(value)).map_err(|error| match using {
                _ if error.code != SqlState::DATATYPE_MISMATCH => error,
                Some(_) => uncastable("result of USING clause for ", field)
                    .with_hint("You might need to add an explicit cast."),
                None => {
                    let cast = format!("{}::{}", field.name, field.modifier.describe(field.ty));
                    uncastable("", field).with_hint(format!("You might need to specify \"USING {cast}\"."))
                }
            })
        })
    }

    fn set_type(&mut self, table: &Definition, at: usize, field: Field) -> Result<()> {
        let dependents = self.dependents(&Item { id: table.id, part: Part::Column(at) })?;
        if let Some(user) = dependents.others.iter().find(|other| !matches!(other.part, Part::Constraint(_))) {
            let kind = if user.part == Part::Whole { "a view or rule" } else { "a generated column" };
            let detail = format!("{} depends on column \"{}\"", self.describe_item(user), field.name);
            let message = format!("cannot alter type of a column used by {kind}");
            return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_detail(detail));
        }
        if self.catalog.indexes(table.id).any(|(_, index)| index.columns.contains(&at)) {
            check_indexable(field.ty)?;
        }
        let is_tested = |index: &Index| index.partial.as_ref().is_some_and(|partial| partial.columns.contains(&at));
        if field.ty != table.columns[at].field.ty && self.catalog.indexes(table.id).any(|(_, it)| is_tested(it)) {
            return Err(Error::unsupported("changing the type of a column in an index's WHERE"));
        }
        if let Some(identity) = table.columns[at].identity {
            check_identity_type(field.ty)?;
            self.reconfigure(&self.get(identity.sequence), field.ty, &SequenceOptions::default())?;
        }
        self.edit(table.id, |table| table.columns[at].field = field.clone());
        self.move_in_uses(table.id, |column| (column != at).then_some(column));
        let table = self.get(table.id);
        self.bind(|binder| binder.default(&table.columns[at])).map(drop).map_err(|_| uncastable("default for ", &field))
    }

    fn validate(&mut self, id: TableId, name: &Ident) -> Result<()> {
        let table = self.get(id);
        if self.constraint(&table, &name.value).ok_or_else(|| no_constraint(&table, name))?.part == Part::Whole {
            let message = format!(
                "constraint \"{}\" of relation \"{}\" is not a foreign key or check constraint",
                name.value, table.name
            );
            return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        self.edit_table(id, |table| {
            table.checks.iter_mut().for_each(|check| check.validated |= check.name == name.value);
            table.foreign_keys.iter_mut().for_each(|key| key.validated |= key.name == name.value);
        });
        Ok(())
    }

    /// Leaves the tasks that make the rows fit the new definition.
    fn finish(&mut self, Altered { before, row }: Altered) -> Result<()> {
        let keeps_key = self.get(before.id).storage_key() == before.storage_key();
        let rewrites = !keeps_key || row != row_of(&before, 0)[..before.columns.len()];
        let after = if rewrites { self.renew(before.id) } else { before.id };
        let after = self.get(after);
        self.check_views(&after)?;
        let (Some(old), Some(new)) = (before.as_table(), after.as_table()) else { return Ok(()) };

        let mut rules = self.bind(|binder| binder.fixed_rules(&after))?;
        let mut is_due = new.checks.iter().map(|check| check.validated && (rewrites || !old.checks.contains(check)));
        rules.checks.retain(|_| is_due.next() == Some(true));
        if rewrites {
            self.tasks.push(Task::Rewrite { from: before.clone(), row, rules });
        } else if !rules.checks.is_empty()
            || before.columns.iter().zip(&after.columns).any(|(old, new)| new.not_null && !old.not_null)
        {
            self.tasks.push(Task::Check(rules));
        }
        let own =
            new.foreign_keys.iter().filter(|key| !old.foreign_keys.contains(key) || rewrites).map(|key| (&after, key));
        let referrers = self.catalog.referrers(after.id).filter(|(child, _)| rewrites && child.id != after.id);
        for (child, key) in own.chain(referrers) {
            self.check_key_types(child, key)?;
            self.tasks.extend(key.validated.then(|| Task::CheckKey(child.clone(), key.clone())));
        }
        Ok(())
    }

    /// A view that groups by a primary key relies on it.
    fn check_views(&self, table: &Definition) -> Result<()> {
        let mut readers = self.catalog.dependents(table.id).filter(|_| table.primary_key().is_none());
        let Some(view) =
            readers.find(|it| self.query_of(it).is_err_and(|error| error.code == SqlState::GROUPING_ERROR))
        else {
            return Ok(());
        };
        let message =
            format!("cannot drop the primary key of {} because other objects depend on it", self.describe(table));
        Err(Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
            .with_detail(format!("{} groups by it", self.describe(view))))
    }
}

/// PostgreSQL does the actions in this order, whatever order they are written in.
fn pass(action: &TableAction) -> u8 {
    use ColumnAction as Column;
    match action {
        TableAction::Drop { .. } => 0,
        TableAction::Column(_, action) => match **action {
            Column::Default(None)
            | Column::NotNull(false)
            | Column::DropIdentity { .. }
            | Column::DropExpression { .. } => 0,
            Column::Type { .. } => 1,
            Column::NotNull(true) => 3,
            Column::Default(Some(_)) | Column::AddIdentity { .. } | Column::SetIdentity { .. } => 4,
        },
        TableAction::AddColumn { .. } | TableAction::AddConstraint(_) | TableAction::Validate(_) => 2,
    }
}

fn uncastable(what: &str, field: &Field) -> Error {
    let message = format!("{what}column \"{}\" cannot be cast automatically to type {}", field.name, field.ty);
    Error::new(SqlState::DATATYPE_MISMATCH, message)
}

fn no_constraint(table: &Definition, name: &Ident) -> Error {
    let message = format!("constraint \"{}\" of relation \"{}\" does not exist", name.value, table.name);
    Error::new(SqlState::UNDEFINED_OBJECT, message)
}
