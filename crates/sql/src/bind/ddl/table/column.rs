//! A column's definition, and the changes to one that leave its values as they are.

use sqlparser::ast;
use tidewatch_types::{Error, Field, Result, SqlState, TableId};

use crate::bind::ddl::Editor;
use crate::bind::ddl::dependencies::{Item, reads};
use crate::bind::ddl::sequence::serial_default;
use crate::catalog::{Column, Definition, Identity, StoredSql};
use crate::parse::ddl::syntax::{self, Filling, SequenceOptions};
use crate::parse::syntax::Spanned;

impl Editor<'_> {
    /// All that needs no table. [`fill_column`](Self::fill_column) does the rest.
    pub(super) fn define_column(&self, column: &syntax::Column) -> Result<Column> {
        let field = self.field(&column.name, &column.ty)?;
        let default = match &column.filling {
            Some(Filling::Default(default)) => self.column_default(default, &field)?,
            _ => None,
        };
        Ok(Column { not_null: column.not_null == Some(true), default, ..field.into() })
    }

    pub(in crate::bind::ddl) fn define_default(
        &self,
        default: &Spanned<ast::Expr>,
        field: &Field,
    ) -> Result<StoredSql> {
        self.bind(|binder| binder.default_expr(&default.node, field).map(|_| binder.store(&default.range)))
    }

    fn column_default(&self, default: &Spanned<ast::Expr>, field: &Field) -> Result<Option<StoredSql>> {
        Ok(Some(self.define_default(default, field)?).filter(|sql| !sql.text.eq_ignore_ascii_case("null")))
    }

    pub(super) fn fill_column(&mut self, id: TableId, at: usize, column: &syntax::Column) -> Result<()> {
        let table = self.get(id);
        match &column.filling {
            None | Some(Filling::Default(_)) => {}
            Some(Filling::Serial) => {
                let sequence = self.create_owned_sequence(&table, at, &SequenceOptions::default())?;
                let default = serial_default(&self.get(sequence));
                self.edit(id, |table| table.columns[at].default = Some(default));
            }
            Some(Filling::Identity { always, options }) => self.add_identity(&table, at, *always, options)?,
            Some(Filling::Generated(expr)) => {
                let sql = self.bind(|binder| {
                    let bound = binder.generation_expr(&expr.node, &table, at)?;
                    if binder.varies(&bound) {
                        return Err(Error::new(
                            SqlState::INVALID_OBJECT_DEFINITION,
                            "generation expression is not immutable",
                        ));
                    }
                    Ok(binder.store(&expr.range))
                })?;
                self.edit(id, |table| table.columns[at].generated = Some(sql));
            }
        }
        Ok(())
    }

    /// Checks that no generated column reads another.
    pub(super) fn check_generated(&self, table: &Definition) -> Result<()> {
        let generated = self.bind(|binder| binder.generated(table))?;
        let Some((read, _)) = generated.iter().find(|(at, _)| generated.iter().any(|(_, expr)| reads(expr, *at)))
        else {
            return Ok(());
        };
        let name = &table.columns[*read].field.name;
        let message = format!("cannot use generated column \"{name}\" in column generation expression");
        Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, message)
            .with_detail("A generated column cannot reference another generated column."))
    }

    pub(super) fn set_default(
        &mut self,
        table: &Definition,
        at: usize,
        default: Option<&Spanned<ast::Expr>>,
    ) -> Result<()> {
        let column = &table.columns[at];
        refuse_if(column.identity.is_some(), SqlState::SYNTAX_ERROR, table, at, "is an identity column")?;
        refuse_if(column.generated.is_some(), SqlState::SYNTAX_ERROR, table, at, "is a generated column")?;
        let default = default.map(|default| self.column_default(default, &column.field)).transpose()?.flatten();
        self.edit(table.id, |table| table.columns[at].default = default);
        Ok(())
    }

    pub(super) fn set_not_null(&mut self, table: &Definition, at: usize, not_null: bool) -> Result<()> {
        let column = &table.columns[at];
        refuse_if(!not_null && column.identity.is_some(), SqlState::SYNTAX_ERROR, table, at, "is an identity column")?;
        if !not_null && table.primary_key().is_some_and(|key| key.columns.contains(&at)) {
            let message = format!("column \"{}\" is in a primary key", column.field.name);
            return Err(Error::new(SqlState::INVALID_TABLE_DEFINITION, message));
        }
        self.edit(table.id, |table| table.columns[at].not_null = not_null);
        Ok(())
    }

    pub(super) fn add_identity(
        &mut self,
        table: &Definition,
        at: usize,
        always: bool,
        options: &SequenceOptions,
    ) -> Result<()> {
        let (column, code) = (&table.columns[at], SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE);
        refuse_if(!column.not_null, code, table, at, "must be declared NOT NULL before identity can be added")?;
        refuse_if(column.identity.is_some(), code, table, at, "is already an identity column")?;
        refuse_if(
            column.default.is_some() || column.generated.is_some(),
            code,
            table,
            at,
            "already has a default value",
        )?;
        let sequence = self.create_owned_sequence(table, at, options)?;
        self.edit(table.id, |table| table.columns[at].identity = Some(Identity { always, sequence }));
        Ok(())
    }

    pub(super) fn set_identity(
        &mut self,
        table: &Definition,
        at: usize,
        always: Option<bool>,
        options: &SequenceOptions,
    ) -> Result<()> {
        let old = table.columns[at].identity.ok_or_else(|| lacks(table, at, "an identity"))?;
        self.edit(table.id, |table| {
            table.columns[at].identity = Some(Identity { always: always.unwrap_or(old.always), ..old })
        });
        self.alter_sequence(old.sequence, options)
    }

    pub(super) fn drop_identity(&mut self, table: &Definition, at: usize, if_exists: bool) -> Result<()> {
        let Some(identity) = table.columns[at].identity else {
            return self.fail_unless(if_exists, lacks(table, at, "an identity"));
        };
        self.edit(table.id, |table| table.columns[at].identity = None);
        self.doomed(vec![Item::whole(identity.sequence)], false).map(|doomed| self.remove(&doomed))
    }

    pub(super) fn drop_expression(&mut self, table: &Definition, at: usize, if_exists: bool) -> Result<()> {
        if table.columns[at].generated.is_none() {
            return self.fail_unless(if_exists, lacks(table, at, "a stored generated"));
        }
        self.edit(table.id, |table| table.columns[at].generated = None);
        Ok(())
    }
}

fn fault(code: SqlState, table: &Definition, at: usize, what: &str) -> Error {
    Error::new(code, format!("column \"{}\" of relation \"{}\" {what}", table.columns[at].field.name, table.name))
}

fn refuse_if(is_so: bool, code: SqlState, table: &Definition, at: usize, what: &str) -> Result<()> {
    if is_so { Err(fault(code, table, at, what)) } else { Ok(()) }
}

fn lacks(table: &Definition, at: usize, kind: &str) -> Error {
    fault(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, table, at, &format!("is not {kind} column"))
}
