//! What a table asks of the rows that are written to it: defaults, generated columns and checks.

use std::collections::BTreeSet;
use std::sync::Arc;

use sqlparser::ast;
use tidewatch_plan::uses_time;
use tidewatch_types::{Error, Expr, Field, Result, SqlState, Value};

use crate::bind::Binder;
use crate::bind::scope::{Range, Scope};
use crate::catalog::{Column, Definition};
use crate::statement::{Cascade, Check, PartialKey, Rules};

impl Binder<'_> {
    pub(super) fn rules(&mut self, table: &Arc<Definition>) -> Result<Rules> {
        self.progress.reads.insert(table.id);
        let checks = table.checks().iter().map(|check| {
            let condition =
                self.stored(&check.condition, |parser| parser.expr(), |binder, expr| binder.check_expr(&expr, table))?;
            Ok(Check { name: check.name.clone(), condition })
        });
        let (checks, generated) = (checks.collect::<Result<_>>()?, self.generated(table)?);
        let schedules = self.environment.catalog.schedule_columns(table.id).collect();
        Ok(Rules { checks, generated, partial_keys: self.partial_keys(table)?, schedules, table: table.clone() })
    }

    pub(in crate::bind) fn partial_keys(&mut self, table: &Definition) -> Result<Vec<PartialKey>> {
        let catalog = self.environment.catalog;
        let keys = catalog.partial_keys(table.id).map(|(definition, index, sql)| {
            let bound =
                self.stored(sql, |parser| parser.expr(), |binder, expr| binder.index_condition(&expr, table))?;
            Ok(PartialKey {
                name: definition.name.clone(),
                columns: index.columns.clone(),
                condition: self.fixed(bound),
            })
        });
        keys.collect()
    }

    /// For a statement that has no slots.
    pub(in crate::bind) fn fixed_rules(&mut self, table: &Arc<Definition>) -> Result<Rules> {
        let mut rules = self.rules(table)?;
        rules.exprs_mut().for_each(|expr| self.progress.lifter.fix(expr));
        Ok(rules)
    }

    pub(in crate::bind) fn fixed(&mut self, mut expr: Expr) -> Expr {
        self.progress.lifter.fix(&mut expr);
        expr
    }

    /// The tables whose rows foreign keys may change when those of `table` do.
    pub(super) fn cascades(&mut self, table: &Definition) -> Result<Vec<Cascade>> {
        let (mut cascades, mut pending, mut seen) = (Vec::new(), vec![table.id], BTreeSet::new());
        while let Some(parent) = pending.pop() {
            for (child, key) in self.environment.catalog.referrers(parent) {
                if (key.on_delete.changes_rows() || key.on_update.changes_rows()) && seen.insert(child.id) {
                    let defaults = child.columns.iter().map(|column| self.default(column)).collect::<Result<_>>()?;
                    cascades.push(Cascade { rules: self.rules(child)?, defaults });
                    pending.push(child.id);
                }
            }
        }
        Ok(cascades)
    }

    /// That of a generated column is NULL, until the rest of its row is known.
    pub(in crate::bind) fn default(&mut self, column: &Column) -> Result<Expr> {
        if let Some(identity) = column.identity {
            return self.next_value(identity.sequence).and_then(|value| self.assign(value, &column.field, "identity"));
        }
        match &column.default {
            Some(sql) => {
                self.stored(sql, |parser| parser.expr(), |binder, expr| binder.default_expr(&expr, &column.field))
            }
            None => Ok(Expr::constant(column.field.ty, Value::Null)),
        }
    }

    pub(in crate::bind) fn default_expr(&mut self, expr: &ast::Expr, column: &Field) -> Result<Expr> {
        let value = self.in_scope(Scope::default(), "DEFAULT expressions", |binder| binder.expr(expr))?;
        self.assign(value, column, "default expression")
    }

    /// The position and expression of each generated column.
    pub(in crate::bind) fn generated(&mut self, table: &Definition) -> Result<Vec<(usize, Expr)>> {
        let generated =
            table.columns.iter().enumerate().filter_map(|(at, column)| Some((at, column.generated.as_ref()?)));
        let bind = |(at, sql)| {
            Ok((at, self.stored(sql, |parser| parser.expr(), |binder, expr| binder.generation_expr(&expr, table, at))?))
        };
        generated.map(bind).collect()
    }

    pub(in crate::bind) fn generation_expr(&mut self, expr: &ast::Expr, table: &Definition, at: usize) -> Result<Expr> {
        let value = self.over_row(table, "column generation expressions", |binder| binder.expr(expr))?;
        self.assign(value, &table.columns[at].field, "default expression")
    }

    pub(in crate::bind) fn check_expr(&mut self, expr: &ast::Expr, table: &Definition) -> Result<Expr> {
        self.over_row(table, "check constraints", |binder| binder.condition(expr, "CHECK"))
    }

    pub(in crate::bind) fn index_condition(&mut self, expr: &ast::Expr, table: &Definition) -> Result<Expr> {
        self.over_row(table, "index predicates", |binder| binder.condition(expr, "WHERE"))
    }

    /// Whether an expression that was just bound may give another value for the same row.
    pub(in crate::bind) fn varies(&self, expr: &Expr) -> bool {
        expr.is_volatile() || expr.asks_server() || uses_time(expr) || self.progress.used_user
    }

    fn over_row<T>(
        &mut self,
        table: &Definition,
        clause: &'static str,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.in_scope(Range::of(table, 0), clause, bind)
    }

    /// A whole new row, from values for the columns at some positions.
    pub(in crate::bind) fn complete_row(
        &mut self,
        table: &Definition,
        given: impl Iterator<Item = (usize, Expr)>,
    ) -> Result<Vec<Expr>> {
        let mut row = vec![None; table.columns.len()];
        given.for_each(|(position, value)| row[position] = Some(value));
        let visible =
            row.into_iter().zip(&table.columns).map(|(value, column)| value.map_or_else(|| self.default(column), Ok));
        visible.chain(table.hidden_types().map(|ty| Ok(Expr::constant(ty, Value::Null)))).collect()
    }
}

impl Rules {
    pub(super) fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.generated.iter_mut().map(|(_, expr)| expr).chain(self.checks.iter_mut().map(|check| &mut check.condition))
    }
}

/// The error for a value that is given to a column which makes its own.
pub fn generated_always(column: &Column, message: String) -> Error {
    let kind = if column.generated.is_some() {
        "a generated column"
    } else {
        "an identity column defined as GENERATED ALWAYS"
    };
    Error::new(SqlState::GENERATED_ALWAYS, message).with_detail(format!("Column \"{}\" is {kind}.", column.field.name))
}
