//! The rows of an `INSERT`, and `ON CONFLICT`.

use std::collections::BTreeSet;

use sqlparser::ast::{self, Ident};
use tidewatch_plan::{Query, Relation};
use tidewatch_types::{Error, Expr, Result, SqlState, TableId};

use super::row_of;
use super::rules::generated_always;
use crate::bind::Binder;
use crate::bind::expr::{Operand, is_default};
use crate::bind::scope::{Range, Scope};
use crate::catalog::{Column, Definition};
use crate::parse::start;
use crate::parse::syntax::{self, ConflictTarget, Insert, Overriding};
use crate::statement::{ConflictUpdate, OnConflict};

impl Binder<'_> {
    pub(super) fn new_rows(&mut self, table: &Definition, insert: &Insert) -> Result<Query> {
        let (names, rows) = (&insert.columns, insert.rows.as_deref());
        let positions = self.target_columns(table, names)?;
        let listed = rows.map(|rows| self.bare_values(rows)).transpose()?.flatten();
        let (relation, values, order) = match rows {
            None => (Relation::Product(Vec::new()), Vec::new(), Vec::new()),
            Some(rows) => match listed {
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
        for (at, (position, value)) in positions.into_iter().zip(values).enumerate() {
            let is_default = || listed.is_some_and(|values| values.rows.iter().all(|row| is_default(&row.content[at])));
            if !takes_value(&table.columns[position], insert.overriding, is_default)? {
                continue;
            }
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
        Ok((self.beside(Relation::unit(), Relation::Values { columns, rows })?, operands))
    }

    pub(super) fn on_conflict(
        &mut self,
        table: &Definition,
        alias: Option<&Ident>,
        clause: &syntax::OnConflict,
    ) -> Result<OnConflict> {
        let arbiters = self.arbiters(table, &clause.target)?;
        if clause.assignments.is_empty() {
            return Ok(OnConflict { arbiters, update: None });
        }
        if let ConflictTarget::Any = clause.target {
            let message = "ON CONFLICT DO UPDATE requires inference specification or constraint name";
            return Err(
                Error::new(SqlState::SYNTAX_ERROR, message).with_hint("For example, ON CONFLICT (column_name).")
            );
        }
        let (existing, proposed) = (self.new_row(table), self.new_row(table));
        let width = 2 * (proposed - existing);
        let mut scope = Scope::from(Range::of(table, existing).aliased(alias));
        scope.extend(Range::derived("excluded", Range::of(table, proposed).columns).into())?;
        let update = self.in_scope(scope, "UPDATE", |binder| {
            let row = binder.assignments(table, row_of(table, existing), &clause.assignments)?;
            let row = binder.formula(existing, width, row)?;
            let filter = binder.write_filter(clause.filter.as_ref())?;
            let filter = filter.map(|it| binder.formula(existing, width, vec![it])).transpose()?;
            Ok(ConflictUpdate { row, filter, admissions: [None, None] })
        })?;
        Ok(OnConflict { arbiters, update: Some(Box::new(update)) })
    }

    fn arbiters(&self, table: &Definition, target: &ConflictTarget) -> Result<Vec<TableId>> {
        // The id, the name if it is a constraint's, and the columns of each thing that is unique.
        let indexes = self.environment.catalog.indexes(table.id).filter(|(_, index)| index.unique);
        let mut unique = indexes
            .map(|(definition, index)| (definition.id, index.constraint.then_some(&definition.name), &index.columns));
        match target {
            ConflictTarget::Any if self.environment.catalog.partial_keys(table.id).next().is_some() => {
                Err(Error::unsupported("ON CONFLICT with no target, on a table that has a partial unique index,"))
            }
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

/// Whether a column takes the value that is given for it, rather than make its own.
fn takes_value(column: &Column, overriding: Overriding, is_default: impl Fn() -> bool) -> Result<bool> {
    let refusal =
        || generated_always(column, format!("cannot insert a non-DEFAULT value into column \"{}\"", column.field.name));
    match column.identity {
        _ if column.generated.is_some() && !is_default() => Err(refusal()),
        Some(_) if overriding == Overriding::User => Ok(false),
        Some(identity) if identity.always && overriding == Overriding::Neither && !is_default() => {
            Err(refusal().with_hint("Use OVERRIDING SYSTEM VALUE to override."))
        }
        _ => Ok(true),
    }
}
