//! The rows of an `INSERT`, and `ON CONFLICT`.

use std::collections::BTreeSet;

use sqlparser::ast::{self, Ident};
use tidewatch_plan::{Query, Relation};
use tidewatch_types::{Error, Expr, Result, SqlState, TableId};

use super::Binder;
use super::expr::{Operand, is_default};
use super::scope::{Range, Scope};
use super::write::row_of;
use crate::catalog::Definition;
use crate::parse::start;
use crate::parse::syntax::{self, ConflictTarget};
use crate::statement::{ConflictUpdate, OnConflict};

impl Binder<'_> {
    pub(super) fn new_rows(&mut self, table: &Definition, names: &[Ident], rows: Option<&ast::Query>) -> Result<Query> {
        let positions = self.target_columns(table, names)?;
        let (relation, values, order) = match rows {
            None => (Relation::Product(Vec::new()), Vec::new(), Vec::new()),
            Some(rows) => match self.bare_values(rows)? {
                Some(values) => {
                    let width = self.values_width(values)?;
                    self.check_count(width, positions.len(), names)?;
                    let bind = |binder: &mut Self| binder.listed_rows(table, &positions[..width], values);
                    let (relation, values) = self.in_scope(Scope::default(), "VALUES", bind)?;
                    (relation, values, Vec::new())
                }
                None => {
                    let expected: Vec<_> = positions.iter().map(|&position| table.columns[position].field.ty).collect();
                    let selection = self.query(rows, &expected)?;
                    self.check_count(selection.fields.len(), positions.len(), names)?;
                    let Query { relation, outputs, order } = selection.query;
                    let values = outputs.into_iter().zip(selection.fields);
                    (
                        relation,
                        values.map(|(expr, field)| Operand::new(expr, 0).with_modifier(field.modifier)).collect(),
                        order,
                    )
                }
            },
        };
        let mut given = Vec::new();
        for (position, value) in positions.into_iter().zip(values) {
            let value = self.assign(value, &table.columns[position].field, "expression");
            given.push((position, value.map_err(|error| error.with_position(None))?));
        }
        Ok(Query { relation, outputs: self.complete_row(table, given.into_iter())?, order })
    }

    fn check_count(&self, values: usize, targets: usize, names: &[Ident]) -> Result<()> {
        if values > targets {
            return Err(Error::new(SqlState::SYNTAX_ERROR, "INSERT has more expressions than target columns"));
        }
        names.get(values).map_or(Ok(()), |unfilled| {
            let message = "INSERT has more target columns than expressions";
            Err(self.error(SqlState::SYNTAX_ERROR, message, start(unfilled.span)))
        })
    }

    /// `VALUES`, in which each value takes its column's type on its own. Returns the relation and its columns.
    fn listed_rows(
        &mut self,
        table: &Definition,
        positions: &[usize],
        values: &ast::Values,
    ) -> Result<(Relation, Vec<Operand>)> {
        let mut defaults: Vec<Option<Expr>> = vec![None; positions.len()];
        let mut rows = Vec::with_capacity(values.rows.len());
        for written in &values.rows {
            let mut row = Vec::with_capacity(positions.len());
            for ((value, &position), default) in written.content.iter().zip(positions).zip(&mut defaults) {
                let column = &table.columns[position];
                row.push(match default {
                    _ if !is_default(value) => {
                        self.expr(value).and_then(|value| self.assign_type(value, &column.field, "expression"))?
                    }
                    Some(default) => self.copy(default)?,
                    None => default.insert(self.default(column)?).clone(),
                });
            }
            rows.push(row);
        }
        let columns: Vec<_> =
            positions.iter().map(|&position| (self.new_column(), table.columns[position].field.ty)).collect();
        let operands = columns.iter().map(|&(id, ty)| Operand::new(Expr::column(ty, id), 0)).collect();
        Ok((Relation::Values { columns, rows }, operands))
    }

    pub(super) fn on_conflict(
        &mut self,
        table: &Definition,
        alias: Option<&Ident>,
        clause: &syntax::OnConflict,
    ) -> Result<OnConflict> {
        let arbiters = self.arbiters(table, &clause.target)?;
        let Some(update) = &clause.update else { return Ok(OnConflict { arbiters, update: None }) };
        if let ConflictTarget::Any = clause.target {
            let message = "ON CONFLICT DO UPDATE requires inference specification or constraint name";
            return Err(
                Error::new(SqlState::SYNTAX_ERROR, message).with_hint("For example, ON CONFLICT (column_name).")
            );
        }
        let existing = row_of(table, 0);
        let mut scope = Scope::from(Range::of(table, 0).aliased(alias));
        scope.extend(Range::derived("excluded", Range::of(table, existing.len()).columns).into())?;
        let update = self.in_scope(scope, "UPDATE", |binder| {
            let row = binder.assignments(table, existing, &update.assignments)?;
            Ok(ConflictUpdate { row, filter: binder.write_filter(update.filter.as_ref())? })
        })?;
        Ok(OnConflict { arbiters, update: Some(update) })
    }

    fn arbiters(&self, table: &Definition, target: &ConflictTarget) -> Result<Vec<TableId>> {
        // The id, the name if it is a constraint's, and the columns of each thing that is unique.
        let primary = table.primary_key().map(|key| (table.id, Some(&key.name), &key.columns));
        let indexes = self.environment.catalog.indexes(table.id).filter(|(_, index)| index.unique);
        let mut unique =
            primary.into_iter().chain(indexes.map(|(definition, index)| {
                (definition.id, index.constraint.then_some(&definition.name), &index.columns)
            }));
        match target {
            ConflictTarget::Any => Ok(unique.map(|(id, ..)| id).collect()),
            ConflictTarget::Constraint(name) => {
                let message = || format!("constraint \"{}\" for table \"{}\" does not exist", name.value, table.name);
                let found = unique.find(|(_, own, _)| *own == Some(&name.value));
                found.map(|(id, ..)| vec![id]).ok_or_else(|| Error::new(SqlState::UNDEFINED_OBJECT, message()))
            }
            ConflictTarget::Columns(names) => {
                let wanted = BTreeSet::from_iter(self.key_columns(table, names, "")?);
                let matching = unique.filter(|(.., columns)| wanted == columns.iter().copied().collect());
                let arbiters: Vec<_> = matching.map(|(id, ..)| id).collect();
                if arbiters.is_empty() {
                    let message = "there is no unique or exclusion constraint matching the ON CONFLICT specification";
                    return Err(Error::new(SqlState::INVALID_COLUMN_REFERENCE, message));
                }
                Ok(arbiters)
            }
        }
    }
}
