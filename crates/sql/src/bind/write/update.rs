//! The rows that `UPDATE` and `DELETE` find, and `SET`.

use sqlparser::ast::{self, Ident};
use tidewatch_plan::Query;
use tidewatch_types::{Error, Expr, Result, SqlState};

use super::row_of;
use super::rules::generated_always;
use crate::bind::Binder;
use crate::bind::expr::{Operand, is_default};
use crate::bind::query::{Input, product};
use crate::bind::scope::{Clause, Scope};
use crate::catalog::Definition;
use crate::parse::syntax::{Assignment, Search, Source, Target};

/// A row that `SET` is changing.
struct Changed<'t> {
    table: &'t Definition,
    row: Vec<Expr>,
    /// For each column that has been assigned to, whether that was to all of it.
    assigned: Vec<Option<bool>>,
}

impl Binder<'_> {
    /// The storage key of each row that is found, then its new value if there are assignments. Also returns the names
    /// of the other tables.
    pub(super) fn change(
        &mut self,
        table: &Definition,
        alias: Option<&Ident>,
        search: &Search,
        assignments: Option<&[Assignment]>,
    ) -> Result<(Query, Scope)> {
        let old = row_of(table, self.progress.last_column + 1);
        let mut outputs: Vec<_> = table.storage_key().into_iter().map(|position| old[position].clone()).collect();
        let scan = self.scan(table);
        self.search(scan, alias, search, |binder| {
            if let Some(assignments) = assignments {
                outputs.extend(binder.assignments(table, old, assignments)?);
            }
            Ok(outputs)
        })
    }

    /// The `outputs` of each row of `target` that is found, and the names of the other tables.
    pub(super) fn search(
        &mut self,
        target: Input,
        alias: Option<&Ident>,
        search: &Search,
        outputs: impl FnOnce(&mut Self) -> Result<Vec<Expr>>,
    ) -> Result<(Query, Scope)> {
        let mut others = self.sources(&search.from)?;
        let mut scope = Scope::from(target.range.aliased(alias));
        scope.extend(others.scope.clone())?;
        others.relations.insert(0, target.relation);
        let query = self.in_scope(scope, "UPDATE", |binder| {
            others.conditions.extend(binder.write_filter(search.filter.as_ref())?);
            let found = binder.restrict(product(others.relations), others.conditions)?;
            let mut outputs = outputs(binder)?;
            Ok(Query { relation: binder.attach(found, &mut outputs)?, outputs, order: Vec::new() })
        })?;
        Ok((query, others.scope))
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
        row: Vec<Expr>,
        assignments: &[Assignment],
    ) -> Result<Vec<Expr>> {
        let mut changed = Changed { table, assigned: vec![None; row.len()], row };
        for Assignment { targets, source } in assignments {
            let values = match source {
                Source::Values(values) => values
                    .iter()
                    .map(|value| (!is_default(value)).then(|| self.expr(value)).transpose())
                    .collect::<Result<_>>()?,
                Source::Query(query) => self.row_subquery(query)?.into_iter().map(Some).collect::<Vec<_>>(),
            };
            if values.len() != targets.len() {
                return Err(Error::new(SqlState::SYNTAX_ERROR, "number of columns does not match number of values"));
            }
            targets.iter().zip(values).try_for_each(|(target, value)| self.assign_to(&mut changed, target, value))?;
        }
        Ok(changed.row)
    }

    /// No value is `DEFAULT`.
    fn assign_to(
        &mut self,
        changed: &mut Changed<'_>,
        Target { name, subscripts }: &Target,
        value: Option<Operand>,
    ) -> Result<()> {
        let (position, is_whole) = (self.target_column(changed.table, name)?, subscripts.is_empty());
        if changed.assigned[position].replace(is_whole).is_some_and(|was_whole| was_whole || is_whole) {
            let message = format!("multiple assignments to same column \"{}\"", name.value);
            return Err(Error::new(SqlState::SYNTAX_ERROR, message));
        }
        let column = &changed.table.columns[position];
        changed.row[position] = match value {
            None if is_whole => self.default(column)?,
            None => return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, "cannot set an array element to DEFAULT")),
            Some(_) if column.generated.is_some() || column.identity.is_some_and(|identity| identity.always) => {
                return Err(generated_always(
                    column,
                    format!("column \"{}\" can only be updated to DEFAULT", name.value),
                ));
            }
            Some(value) if is_whole => self.assign(value, &column.field, "expression")?,
            Some(value) => {
                // Each assignment to an element wraps those before it.
                let old = self.copy(&changed.row[position])?;
                self.nested(depth(&old), |binder| binder.assign_element(&column.field, old, subscripts, value))?
            }
        };
        Ok(())
    }
}

fn depth(expr: &Expr) -> usize {
    1 + expr.args.iter().map(depth).max().unwrap_or(0)
}
