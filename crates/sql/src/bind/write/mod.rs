//! `INSERT`, `UPDATE`, `DELETE` and `COPY FROM`.

mod insert;
mod retry;
mod rules;
mod update;

use std::sync::Arc;

use sqlparser::ast::{Ident, ObjectName};
use tidewatch_plan::{ColumnId, Query, Relation};
use tidewatch_types::expr::Op;
use tidewatch_types::{Error, Expr, Result, SqlState};

use super::access::Acting;
use super::mirror::{Subset, not_a_subset};
use super::names::Name;
use super::scope::{Range, Scope};
use super::{Binder, Purpose};
use crate::catalog::{Definition, Privileges, Test};
use crate::parse::syntax;
use crate::statement::{Action, CopyFormat, CopyFrom, Formula, OnConflict, Returning, Write};

impl Binder<'_> {
    pub(super) fn write(&mut self, written: &syntax::Write) -> Result<Write> {
        (self.progress.purpose, self.bars_stream) = (Purpose::Write, Some("INSERT, UPDATE or DELETE"));
        let write = match &written.with {
            Some(with) => self.with(with, |binder| binder.unlifted_write(written))?,
            None => self.unlifted_write(written)?,
        };
        Ok(self.lift_write(write))
    }

    fn lift_write(&mut self, mut write: Write) -> Write {
        let mut lift = |expr: &mut Expr| self.progress.lifter.lift(expr);
        Arc::make_mut(&mut write.query).for_each_expr(&mut lift);
        write.rules.exprs_mut().for_each(&mut lift);
        let cascades = write.cascades.iter_mut();
        cascades.flat_map(|cascade| cascade.rules.exprs_mut().chain(&mut cascade.defaults)).for_each(&mut lift);

        let mut formulas = Vec::from_iter(write.returning.as_mut().map(|returning| &mut returning.outputs));
        formulas.extend(&mut write.admission);
        if let Action::Insert(Some(OnConflict { update: Some(update), .. })) = &mut write.action {
            formulas.extend(
                update.filter.iter_mut().chain([&mut update.row]).chain(update.admissions.iter_mut().flatten()),
            );
        }
        formulas.iter_mut().for_each(|formula| formula.query.for_each_expr(&mut lift));
        formulas.into_iter().for_each(|formula| formula.number_inputs(self.progress.lifter.slots.len()));
        write
    }

    fn unlifted_write(&mut self, write: &syntax::Write) -> Result<Write> {
        let (name, alias) = (self.name(&write.table)?, write.alias.as_ref());
        let table = match (self.relation(name)?, &write.action) {
            (mirror, syntax::Action::Delete(search)) if mirror.as_mirror().is_some() => {
                return self.delete_through(name, write, search);
            }
            (window, syntax::Action::Delete(_)) if window.is_window() => window,
            _ => self.writable_table(&write.table)?,
        };
        check_only_appends(table, &write.action)?;
        let target = &*self.target_as_written(name, table);
        let first = self.progress.last_column + 1;
        let (mut action, (mut query, others)) = match &write.action {
            syntax::Action::Insert(insert) => {
                let query = self.new_rows(target, insert)?;
                let on_conflict = insert.on_conflict.as_ref().map(|clause| self.on_conflict(target, alias, clause));
                (Action::Insert(on_conflict.transpose()?), (query, Scope::default()))
            }
            syntax::Action::Update(assignments, search) => {
                (Action::Update, self.change(target, alias, search, Some(assignments))?)
            }
            syntax::Action::Delete(search) => (Action::Delete, self.change(target, alias, search, None)?),
        };
        self.check_height(&query.relation)?;
        let is_returning = !write.returning.is_empty();
        let returning = is_returning.then(|| self.returning(table, true, write, others, &mut query)).transpose()?;
        let only_adds = matches!(action, Action::Insert(None | Some(OnConflict { update: None, .. })));
        let cascades = if only_adds { Vec::new() } else { self.cascades(table)? };
        self.conceal_cascades(&cascades);

        let width = table.stored_types().count();
        let returns_own =
            returning.as_ref().is_some_and(|it| uses(&it.outputs.query, &[], it.outputs.inputs.start, width));
        let (command, reads) = match &write.action {
            syntax::Action::Insert(insert) => {
                let has_target = |it: &syntax::OnConflict| !matches!(it.target, syntax::ConflictTarget::Any);
                (Privileges::INSERT, returns_own || insert.on_conflict.as_ref().is_some_and(has_target))
            }
            changing => {
                let command =
                    if matches!(changing, syntax::Action::Delete(_)) { Privileges::DELETE } else { Privileges::UPDATE };
                (command, returns_own || uses(&query, &row_of(table, first), first, width))
            }
        };
        self.require_write(table, command, reads)?;
        if command != Privileges::INSERT {
            self.confine_target(&mut query.relation, (table, first), command, reads)?;
        }
        if let Action::Insert(Some(OnConflict { update: Some(update), .. })) = &mut action {
            self.require(table, Privileges::UPDATE)?;
            let mut admission = |test: fn(_) -> _| self.admission(table, test(Privileges::UPDATE), true);
            update.admissions = [admission(Test::Finds)?, admission(Test::Writes)?];
        }
        let admission =
            if command == Privileges::DELETE { None } else { self.admission(table, Test::Writes(command), reads)? };
        Ok(Write { rules: self.rules(table)?, action, query: Arc::new(query), cascades, returning, admission })
    }

    /// Deletes from a mirror's master the rows that are found in the mirror.
    fn delete_through(&mut self, name: Name<'_>, write: &syntax::Write, search: &syntax::Search) -> Result<Write> {
        let (mirror, mut input) = (self.relation(name)?, self.read(name)?);
        let subset = Subset::of(&input.relation, self.environment.catalog);
        let subset = subset.ok_or_else(|| not_a_subset("DELETE from", mirror))?;
        self.require(mirror, Privileges::DELETE)?;
        let owner = Acting { grantee: self.environment.catalog.owner(mirror), ..self.progress.rights.acting };
        self.require_of(owner.grantee, subset.master, Privileges::DELETE)?;
        let target = (&**subset.master, subset.first_column());
        self.acting(owner, |binder| binder.confine_target(&mut input.relation, target, Privileges::DELETE, false))?;
        input.relation = self.confine_deletion(input.relation, mirror, &input.range)?;
        let (master, mut scope) = (subset.master, Scope::from(input.range.clone().aliased(write.alias.as_ref())));
        let (mut query, others) = self.search(input, write.alias.as_ref(), search, |_| Ok(subset.key()))?;
        self.check_height(&query.relation)?;
        scope.extend(others)?;
        let is_returning = !write.returning.is_empty();
        let returning = is_returning.then(|| self.returning(master, false, write, scope, &mut query)).transpose()?;
        let (rules, query) = (self.rules(master)?, Arc::new(query));
        Ok(Write { rules, action: Action::Delete, query, cascades: Vec::new(), returning, admission: None })
    }

    /// `others` has the tables of `FROM` or `USING`, whose columns `query` is made to yield too. The table that is written
    /// is in scope beside them if it `is_named`.
    fn returning(
        &mut self,
        table: &Definition,
        is_named: bool,
        write: &syntax::Write,
        mut others: Scope,
        query: &mut Query,
    ) -> Result<Returning> {
        let (first, yielded) = (self.new_row(table), query.outputs.len());
        for expr in others.exprs_mut() {
            let known = query.outputs[yielded..].iter().position(|output| output == expr);
            let at = known.unwrap_or_else(|| {
                query.outputs.push(expr.clone());
                self.new_column();
                query.outputs.len() - yielded - 1
            });
            *expr = Expr::column(expr.ty, first + table.stored_types().count() + at);
        }
        let width = self.progress.last_column + 1 - first;
        let own = is_named.then(|| Range::stored(table, first).aliased(write.alias.as_ref()));
        let mut scope = own.map(Scope::from).unwrap_or_default();
        scope.extend(others)?;
        self.in_scope(scope, "RETURNING", |binder| {
            let items = binder.select_list(&write.returning)?;
            let (fields, outputs): (Vec<_>, _) = items.into_iter().map(|item| (item.field, item.expr)).unzip();
            Ok(Returning { outputs: binder.formula(first, width, outputs)?, fields: fields.into() })
        })
    }

    /// Ids for the columns of a stored row. Returns the first.
    pub(super) fn new_row(&mut self, table: &Definition) -> ColumnId {
        let first = self.progress.last_column + 1;
        self.progress.last_column += table.stored_types().count();
        first
    }

    /// Expressions over columns that are numbered from `first`, with the subqueries that they have.
    fn formula(&mut self, first: ColumnId, width: usize, mut outputs: Vec<Expr>) -> Result<Formula> {
        let relation = self.attach(Relation::unit(), &mut outputs)?;
        Ok(Formula { query: Query { relation, outputs, order: Vec::new() }, inputs: first..first + width })
    }

    pub(super) fn copy_from(&mut self, table: &ObjectName, columns: &[Ident], format: CopyFormat) -> Result<CopyFrom> {
        self.progress.purpose = Purpose::Write;
        let table = self.writable_table(table)?;
        let admission = self.fixed_admission(table)?;
        let positions = self.copied_columns(table, columns)?;
        let fields: Vec<_> = positions.iter().map(|&position| table.columns[position].field.clone()).collect();
        let given = fields.iter().enumerate().map(|(column, field)| Expr::column(field.ty, column));
        let row = self.complete_row(table, positions.into_iter().zip(given))?;
        let row = row.into_iter().map(|value| self.fixed(value)).collect();
        Ok(CopyFrom { rules: self.fixed_rules(table)?, fields, row, format, admission, permit: self.permit() })
    }

    /// The positions of the columns that `COPY` moves, in either direction.
    pub(super) fn copied_columns(&self, table: &Definition, names: &[Ident]) -> Result<Vec<usize>> {
        let mut positions = self.target_columns(table, names).map_err(|error| error.with_position(None))?;
        let mut generated = positions.extract_if(.., |position| table.columns[*position].generated.is_some());
        if let Some(position) = generated.by_ref().last().filter(|_| !names.is_empty()) {
            let message = format!("column \"{}\" is a generated column", table.columns[position].field.name);
            return Err(Error::new(SqlState::INVALID_COLUMN_REFERENCE, message)
                .with_detail("Generated columns cannot be used in COPY."));
        }
        drop(generated);
        Ok(positions)
    }
}

impl Formula {
    /// Makes its inputs columns by position or, if it has subqueries, parameters after the statement's `slots`.
    pub(super) fn number_inputs(&mut self, slots: usize) {
        let (inputs, is_plain) = (self.inputs.clone(), self.plain().is_some());
        self.query.for_each_expr(&mut |expr| {
            expr.rewrite(&mut |part| match part.as_column().filter(|id| inputs.contains(id)) {
                Some(id) if is_plain => part.op = Op::Column(id - inputs.start),
                Some(id) => part.op = Op::Parameter(slots + id - inputs.start),
                None => {}
            });
        });
    }
}

/// Whether a query uses any of `width` columns from `first` on, other than to yield one of those that are `passed` on.
fn uses(query: &Query, passed: &[Expr], first: ColumnId, width: usize) -> bool {
    let is_own =
        |expr: &Expr| expr.any(&mut |it| it.as_column().is_some_and(|id| (first..first + width).contains(&id)));
    let mut found = query.outputs.iter().any(|output| is_own(output) && !passed.contains(output));
    query.relation.walk(&mut |part| found |= part.exprs().into_iter().any(is_own));
    found
}

/// Refuses all that a stream cannot take.
fn check_only_appends(table: &Definition, action: &syntax::Action) -> Result<()> {
    let verb = match action {
        _ if table.as_stream().is_none() => return Ok(()),
        syntax::Action::Insert(syntax::Insert { on_conflict: None, .. }) => return Ok(()),
        syntax::Action::Insert(_) => {
            return Err(Error::unsupported("ON CONFLICT on a stream").with_hint("A stream has no keys."));
        }
        syntax::Action::Update(..) => "update",
        syntax::Action::Delete(_) => "delete from",
    };
    Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("cannot {verb} stream \"{}\"", table.name))
        .with_hint("A stream only takes new rows. Old ones go when its retention says so."))
}

/// A stored row whose columns are numbered from `first`.
pub fn row_of(table: &Definition, first: usize) -> Vec<Expr> {
    table.stored_types().zip(first..).map(|(ty, column)| Expr::column(ty, column)).collect()
}
