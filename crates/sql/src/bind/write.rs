//! `UPDATE`, `DELETE` and `COPY FROM`, and what all writes share: defaults, checks and `RETURNING`.

use std::sync::Arc;

use sqlparser::ast::{self, Ident, ObjectName};
use tidewatch_plan::Query;
use tidewatch_types::{Error, Expr, Field, Result, SqlState, Value};

use super::expr::is_default;
use super::query::filter;
use super::scope::{Clause, Range, Scope};
use super::{Binder, Purpose};
use crate::catalog::{Column, Definition, Kind};
use crate::parse::syntax::{self, Setting};
use crate::statement::{Action, Check, ConflictUpdate, CopyFormat, CopyFrom, OnConflict, Returning, Write};

impl Binder<'_> {
    pub(super) fn write(&mut self, write: &syntax::Write) -> Result<Write> {
        self.progress.purpose = Purpose::Compute;
        let (table, alias) = (self.writable_table(&write.table)?, write.alias.as_ref());
        let (mut action, mut query) = match &write.action {
            syntax::Action::Insert { columns, rows, on_conflict } => {
                let query = self.new_rows(table, columns, rows.as_deref())?;
                let on_conflict =
                    on_conflict.as_ref().map(|clause| self.on_conflict(table, alias, clause)).transpose()?;
                (Action::Insert(on_conflict), query)
            }
            syntax::Action::Update(update) => {
                (Action::Update, self.change(table, alias, update.filter.as_ref(), Some(&update.assignments))?)
            }
            syntax::Action::Delete(filter) => (Action::Delete, self.change(table, alias, filter.as_ref(), None)?),
        };
        let mut returning = self.returning(Range::of(table, 0).aliased(alias), &write.returning)?;
        let mut checks = if matches!(action, Action::Delete) { Vec::new() } else { self.checks(table)? };

        let mut lift = |expr: &mut Expr| self.progress.lifter.lift(expr);
        query.for_each_expr(&mut lift);
        if let Action::Insert(Some(OnConflict { update: Some(ConflictUpdate { row, filter }), .. })) = &mut action {
            row.iter_mut().chain(filter).for_each(&mut lift);
        }
        returning.iter_mut().flat_map(|returning| &mut returning.outputs).for_each(&mut lift);
        checks.iter_mut().for_each(|check| lift(&mut check.condition));
        Ok(Write { table: table.clone(), action, query: Arc::new(query), checks, returning })
    }

    /// The storage key of each row that passes `condition`, then its new value if there are assignments.
    fn change(
        &mut self,
        table: &Definition,
        alias: Option<&Ident>,
        condition: Option<&ast::Expr>,
        assignments: Option<&[Setting]>,
    ) -> Result<Query> {
        let old = row_of(table, self.progress.last_column + 1);
        let mut outputs: Vec<_> = table.storage_key().into_iter().map(|position| old[position].clone()).collect();
        let scan = self.scan(table);
        let relation = self.in_scope(scan.range.aliased(alias), "UPDATE", |binder| {
            let condition = binder.write_filter(condition)?;
            if let Some(assignments) = assignments {
                outputs.extend(binder.assignments(table, old, assignments)?);
            }
            Ok(filter(scan.relation, Vec::from_iter(condition)))
        })?;
        Ok(Query { relation, outputs, order: Vec::new() })
    }

    pub(super) fn write_filter(&mut self, condition: Option<&ast::Expr>) -> Result<Option<Expr>> {
        self.in_clause(Clause::Other("WHERE"), |binder| {
            condition.map(|expr| binder.condition(expr, "WHERE")).transpose()
        })
    }

    /// A row with the columns that `SET` names replaced.
    pub(super) fn assignments(
        &mut self,
        table: &Definition,
        mut row: Vec<Expr>,
        settings: &[Setting],
    ) -> Result<Vec<Expr>> {
        let mut assigned = vec![false; row.len()];
        for Setting { name, value } in settings {
            let position = self.target_column(table, name)?;
            if std::mem::replace(&mut assigned[position], true) {
                let message = format!("multiple assignments to same column \"{}\"", name.value);
                return Err(Error::new(SqlState::SYNTAX_ERROR, message));
            }
            let column = &table.columns[position];
            row[position] = match is_default(value) {
                true => self.default(column)?,
                false => self.expr(value).and_then(|value| self.assign(value, &column.field, "expression"))?,
            };
        }
        Ok(row)
    }

    fn returning(&mut self, row: Range, list: &[ast::SelectItem]) -> Result<Option<Returning>> {
        if list.is_empty() {
            return Ok(None);
        }
        let items = self.in_scope(row, "RETURNING", |binder| binder.select_list(list, &[]))?;
        let (fields, outputs): (Vec<_>, _) = items.into_iter().map(|item| (item.field, item.expr)).unzip();
        Ok(Some(Returning { outputs, fields: fields.into() }))
    }

    pub(super) fn default(&mut self, column: &Column) -> Result<Expr> {
        match &column.default {
            Some(sql) => {
                self.stored(sql, |parser| parser.expr(), |binder, expr| binder.default_expr(&expr, &column.field))
            }
            None => Ok(Expr::constant(column.field.ty, Value::Null)),
        }
    }

    pub(super) fn default_expr(&mut self, expr: &ast::Expr, column: &Field) -> Result<Expr> {
        let value = self.in_scope(Scope::default(), "DEFAULT expressions", |binder| binder.expr(expr))?;
        self.assign(value, column, "default expression")
    }

    fn checks(&mut self, table: &Definition) -> Result<Vec<Check>> {
        let Kind::Table(constraints) = &table.kind else { return Ok(Vec::new()) };
        let checks = constraints.checks.iter().map(|check| {
            let condition =
                self.stored(&check.condition, |parser| parser.expr(), |binder, expr| binder.check_expr(&expr, table))?;
            Ok(Check { name: check.name.clone(), condition })
        });
        checks.collect()
    }

    pub(super) fn check_expr(&mut self, expr: &ast::Expr, table: &Definition) -> Result<Expr> {
        self.in_scope(Range::of(table, 0), "check constraints", |binder| binder.condition(expr, "CHECK"))
    }

    /// A whole new row, from values for the columns at some positions.
    pub(super) fn complete_row(
        &mut self,
        table: &Definition,
        given: impl Iterator<Item = (usize, Expr)>,
    ) -> Result<Vec<Expr>> {
        let mut row = vec![None; table.columns.len()];
        given.for_each(|(position, value)| row[position] = Some(value));
        let visible =
            row.into_iter().zip(&table.columns).map(|(value, column)| value.map_or_else(|| self.default(column), Ok));
        visible.chain(table.hidden_column().map(|ty| Ok(Expr::constant(ty, Value::Null)))).collect()
    }

    pub(super) fn copy_from(&mut self, table: &ObjectName, columns: &[Ident], format: CopyFormat) -> Result<CopyFrom> {
        let table = self.writable_table(table)?;
        let positions = self.target_columns(table, columns)?;
        let fields: Vec<_> = positions.iter().map(|&position| table.columns[position].field.clone()).collect();
        let given = fields.iter().enumerate().map(|(column, field)| Expr::column(field.ty, column));
        let (mut row, mut checks) = (self.complete_row(table, positions.into_iter().zip(given))?, self.checks(table)?);
        let conditions = checks.iter_mut().map(|check| &mut check.condition);
        row.iter_mut().chain(conditions).for_each(|expr| self.progress.lifter.fix(expr));
        Ok(CopyFrom { table: table.clone(), fields, row, checks, format })
    }
}

/// A stored row whose columns are numbered from `first`.
pub fn row_of(table: &Definition, first: usize) -> Vec<Expr> {
    table.stored_types().zip(first..).map(|(ty, column)| Expr::column(ty, column)).collect()
}
