//! Indexes, and the constraints that concern one table alone.

use std::collections::BTreeSet;

use sqlparser::ast::{self, Ident};
use tidewatch_types::{Error, Result, SqlState, TableId, Type};

use crate::bind::ddl::Editor;
use crate::bind::ddl::names::if_stream;
use crate::catalog::{Check, Definition, Index, IndexOrder, Kind, Partial, PrimaryKey};
use crate::parse::ddl::syntax::{self, Constraint, Rule};
use crate::parse::syntax::Spanned;
use crate::statement::{Rules, Task};

impl Editor<'_> {
    pub(in crate::bind::ddl) fn create_index(&mut self, index: &syntax::Index) -> Result<()> {
        let table = self.find_relation(&index.table)?;
        if !table.is_stored() && !table.is_window() {
            let message = format!("cannot create index on relation \"{}\"", table.name);
            let plural = if table.as_index().is_some() { "es" } else { "s" };
            let detail = format!("This operation is not supported for {}{plural}.", table.kind.noun());
            let hint = "A stream is read by ROWTIME. To find rows by another column, index a window of it.";
            return Err(if_stream(&table, Error::new(SqlState::WRONG_OBJECT_TYPE, message).with_detail(detail), hint));
        }
        if index.unique {
            crate::bind::ddl::source::check_not_replica(&table, "add a unique index to")?;
        }
        // Enforcing it would have to fail the write that the view follows.
        if index.unique && table.as_table().is_none() {
            return Err(Error::unsupported(format!("a unique index on a {}", table.kind.noun())));
        }
        let found = match table.as_mirror() {
            Some(_) => self.indexed_through(&table, index),
            None => self.bind(|binder| binder.key_columns(&table, &index.columns, "")).map(|columns| (table, columns)),
        };
        let (table, columns) = found.map_err(|it| it.with_position(None))?;
        let (name, order, unique) = (index.name.as_ref(), index.order.clone(), index.unique);
        if name.is_some_and(|name| self.skips(&table.schema, &name.value, index.if_not_exists)) {
            return Ok(());
        }
        let partial = index.condition.as_ref().map(|written| self.partial(&table, written, unique)).transpose()?;
        let (is_partial_key, unique) = (unique && partial.is_some(), unique && partial.is_none());
        let index = Index { table: table.id, columns, order, unique, constraint: false, primary: false, partial };
        self.add_index(name, index)?;
        if is_partial_key {
            let partial_keys = self.bind(|binder| binder.partial_keys(&table))?;
            self.tasks.push(Task::Check(Rules { partial_keys, ..Rules::none(&table) }));
        }
        Ok(())
    }

    fn partial(&self, table: &Definition, written: &Spanned<ast::Expr>, unique: bool) -> Result<Partial> {
        self.bind(|binder| {
            let (bound, mut columns) = (binder.index_condition(&written.node, table)?, BTreeSet::new());
            if binder.varies(&bound) {
                let message = "functions in index predicate must be marked IMMUTABLE";
                return Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, message));
            }
            bound.for_each_column(&mut |column| _ = columns.insert(column));
            Ok(Partial { condition: binder.store(&written.range), columns: Vec::from_iter(columns), unique })
        })
    }

    pub(super) fn add_index(&mut self, name: Option<&Ident>, index: Index) -> Result<()> {
        let table = self.get(index.table);
        index.columns.iter().try_for_each(|&column| check_indexable(table.columns[column].field.ty))?;
        if index.primary && table.primary_key().is_some() {
            let message = format!("multiple primary keys for table \"{}\" are not allowed", table.name);
            return Err(Error::new(SqlState::INVALID_TABLE_DEFINITION, message));
        }
        let name = match name {
            Some(name) => name.value.clone(),
            None if index.primary => self.choose_name(&table, &[], "pkey"),
            None => self.choose_name(&table, &index.columns, if index.constraint { "key" } else { "idx" }),
        };
        if index.constraint && self.catalog.find(&table.schema, &name).is_none() {
            self.check_constraint_name(&table, &name)?;
        }
        let id = self.create(&table.schema, &name, Vec::new(), Kind::Index(index.clone()))?;
        if index.primary {
            self.edit(table.id, |table| index.columns.iter().for_each(|&column| table.columns[column].not_null = true));
            self.edit_table(table.id, |table| {
                table.primary_key = Some(PrimaryKey { index: id, columns: index.columns })
            });
        }
        Ok(())
    }

    /// Adds them in PostgreSQL's order, which lets a foreign key refer to a key that comes after it.
    pub(super) fn add_constraints(
        &mut self,
        id: TableId,
        mut constraints: Vec<&Constraint>,
        is_new: bool,
    ) -> Result<()> {
        constraints.sort_by_key(|constraint| match constraint.rule {
            Rule::Check(_) => 0,
            Rule::PrimaryKey(_) => 1,
            Rule::Unique(_) => 2,
            Rule::ForeignKey(_) => 3,
        });
        for Constraint { name, at, rule, validated } in constraints {
            let (table, name, validated) = (self.get(id), name.as_ref(), *validated || is_new);
            match rule {
                Rule::Check(condition) => self.add_check(&table, name, condition, validated)?,
                Rule::ForeignKey(key) => self.add_foreign_key(&table, name, key, validated)?,
                Rule::PrimaryKey(columns) | Rule::Unique(columns) => {
                    let primary = matches!(rule, Rule::PrimaryKey(_));
                    let added = self.add_key(&table, name, columns, primary, is_new);
                    let is_placed = |error: &Error| {
                        is_new && error.code != SqlState::DUPLICATE_TABLE && error.code != SqlState::UNDEFINED_OBJECT
                    };
                    added.map_err(|error| if is_placed(&error) { self.source.place(error, *at) } else { error })?;
                }
            }
        }
        Ok(())
    }

    fn add_key(
        &mut self,
        table: &Definition,
        name: Option<&Ident>,
        names: &[Ident],
        primary: bool,
        is_new: bool,
    ) -> Result<()> {
        let columns = self
            .bind(|binder| binder.key_columns(table, names, " named in key"))
            .map_err(|it| it.with_position(None))?;
        if let Some(twice) = (0..columns.len()).find(|&at| columns[..at].contains(&columns[at])) {
            let kind = if primary { "primary key" } else { "unique" };
            let message = format!("column \"{}\" appears twice in {kind} constraint", names[twice].value);
            return Err(Error::new(SqlState::DUPLICATE_COLUMN, message));
        }
        // As in PostgreSQL, a new table's constraint that repeats another needs no index, unless it has a name to go by.
        if is_new && !primary && name.is_none() && self.catalog.indexes(table.id).any(|(_, it)| it.columns == columns) {
            return Ok(());
        }
        let order = vec![IndexOrder::default(); columns.len()];
        self.add_index(
            name,
            Index { table: table.id, columns, order, unique: true, constraint: true, primary, partial: None },
        )
    }

    fn add_check(
        &mut self,
        table: &Definition,
        name: Option<&Ident>,
        written: &Spanned<ast::Expr>,
        validated: bool,
    ) -> Result<()> {
        let mut columns = BTreeSet::new();
        let condition = self.bind(|binder| {
            binder.check_expr(&written.node, table)?.for_each_column(&mut |column| _ = columns.insert(column));
            Ok(binder.store(&written.range))
        })?;
        let columns = Vec::from_iter(columns);
        let name = self.constraint_name(table, name, if columns.len() == 1 { &columns } else { &[] }, "check")?;
        self.insert_check(table.id, Check { name, condition, columns, validated, comment: None });
        Ok(())
    }

    pub(super) fn insert_check(&mut self, id: TableId, check: Check) {
        self.edit_table(id, |table| {
            table.checks.insert(table.checks.partition_point(|it| it.name < check.name), check)
        });
    }

    pub(super) fn constraint_name(
        &self,
        table: &Definition,
        name: Option<&Ident>,
        columns: &[usize],
        label: &str,
    ) -> Result<String> {
        match name {
            Some(name) => self.check_constraint_name(table, &name.value).map(|()| name.value.clone()),
            None => Ok(self.choose_name(table, columns, label)),
        }
    }

    pub(in crate::bind::ddl) fn check_constraint_name(&self, table: &Definition, name: &str) -> Result<()> {
        let message = || format!("constraint \"{name}\" for relation \"{}\" already exists", table.name);
        self.constraint(table, name).map_or(Ok(()), |_| Err(Error::new(SqlState::DUPLICATE_OBJECT, message())))
    }
}

pub fn check_indexable(ty: Type) -> Result<()> {
    if ty.is_comparable() {
        return Ok(());
    }
    let message = format!("data type {ty} has no default operator class for access method \"btree\"");
    Err(Error::new(SqlState::UNDEFINED_OBJECT, message).with_hint(
        "You must specify an operator class for the index or define a default operator class for the data type.",
    ))
}
