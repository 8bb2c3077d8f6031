//! `CREATE TABLE`.

use std::collections::BTreeSet;

use sqlparser::ast::{self, Ident};
use tidewatch_types::{Error, Field, Result, SqlState};

use super::{MAX_COLUMNS, choose_name, too_many_columns};
use crate::bind::Binder;
use crate::catalog::{Check, Column, Definition, Index, Kind, PrimaryKey, Table};
use crate::parse::syntax::{self, Constraint, Rule, Spanned};
use crate::statement::Alteration;

impl Binder<'_> {
    pub(super) fn create_table(
        &mut self,
        name: &str,
        columns: &[syntax::Column],
        constraints: &[Constraint],
        alteration: &mut Alteration,
    ) -> Result<()> {
        if columns.len() > MAX_COLUMNS {
            return Err(too_many_columns());
        }
        let columns = columns.iter().map(|column| self.define_column(column)).collect::<Result<_>>()?;
        let mut draft = alteration.draft(name, columns, Kind::Table(Table::default()));
        let (mut table, mut unique) = (Table::default(), Vec::new());
        for Constraint { name, at, rule } in constraints {
            match rule {
                Rule::PrimaryKey(_) if table.primary_key.is_some() => {
                    let message = format!("multiple primary keys for table \"{}\" are not allowed", draft.name);
                    return Err(self.error(SqlState::INVALID_TABLE_DEFINITION, message, *at));
                }
                Rule::PrimaryKey(columns) => {
                    let columns = self.constraint_columns(&draft, columns, "primary key", *at)?;
                    columns.iter().for_each(|&column| draft.columns[column].not_null = true);
                    let chosen = || choose_name(&draft, &[], "pkey", |name| alteration.is_taken(name));
                    let name = name.as_ref().map_or_else(chosen, |name| name.value.clone());
                    table.primary_key = Some(PrimaryKey { name, columns });
                }
                Rule::Unique(columns) => unique.push((name, self.constraint_columns(&draft, columns, "unique", *at)?)),
                Rule::Check(condition) => {
                    let check = self.define_check(&draft, name.as_ref(), condition, &table.checks)?;
                    table.checks.push(check);
                }
            }
        }
        table.checks.sort_by(|a, b| a.name.cmp(&b.name));

        // As in PostgreSQL, a constraint that repeats an earlier one needs no index, unless it has a name to go by.
        let mut enforced: BTreeSet<_> = table.primary_key.iter().map(|key| key.columns.clone()).collect();
        unique.retain(|(name, columns)| enforced.insert(columns.clone()) || name.is_some());
        draft.kind = Kind::Table(table);
        alteration.create(draft.clone())?;
        unique.into_iter().try_for_each(|(name, columns)| {
            alteration.create_index(
                &draft,
                name.as_ref(),
                Index { table: draft.id, columns, unique: true, constraint: true },
            )
        })
    }

    fn define_column(&mut self, column: &syntax::Column) -> Result<Column> {
        let at = crate::parse::start(column.name.span);
        let (ty, modifier) = self.data_type(&column.ty).map_err(|error| self.source.place(error, at))?;
        let field = Field { name: column.name.value.clone(), ty, modifier };
        if let Some(default) = &column.default {
            self.default_expr(&default.node, &field)?;
        }
        let default = column.default.as_ref().map(|default| self.store(default));
        Ok(Column { field, not_null: column.not_null == Some(true), default })
    }

    fn constraint_columns(&self, table: &Definition, names: &[Ident], kind: &str, at: usize) -> Result<Vec<usize>> {
        let columns = self.key_columns(table, names, " named in key")?;
        match (0..columns.len()).find(|&index| columns[..index].contains(&columns[index])) {
            Some(index) => {
                let message = format!("column \"{}\" appears twice in {kind} constraint", names[index].value);
                Err(self.error(SqlState::DUPLICATE_COLUMN, message, at))
            }
            None => Ok(columns),
        }
    }

    fn define_check(
        &mut self,
        table: &Definition,
        name: Option<&Ident>,
        condition: &Spanned<ast::Expr>,
        earlier: &[Check],
    ) -> Result<Check> {
        let mut columns = BTreeSet::new();
        self.check_expr(&condition.node, table)?.for_each_column(&mut |column| _ = columns.insert(column));
        let is_taken = |name: &str| earlier.iter().any(|check| check.name == name);
        let name = match name {
            Some(name) if is_taken(&name.value) => {
                let message = format!("check constraint \"{}\" already exists", name.value);
                return Err(Error::new(SqlState::DUPLICATE_OBJECT, message));
            }
            Some(name) => name.value.clone(),
            None if columns.len() == 1 => choose_name(table, &Vec::from_iter(columns), "check", is_taken),
            None => choose_name(table, &[], "check", is_taken),
        };
        Ok(Check { name, condition: self.store(condition) })
    }
}
