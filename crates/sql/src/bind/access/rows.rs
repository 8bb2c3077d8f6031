//! Policies as filters on the rows that are read.

use std::mem::replace;

use tidewatch_plan::{Relation, SortKey, is_harmless};
use tidewatch_types::expr::Op;
use tidewatch_types::{Error, Expr, Result, SqlState, Type, Value};

use super::changes::Deferred;
use super::{Acting, Need, sources};
use crate::bind::expr::connect;
use crate::bind::names::Name;
use crate::bind::query::Input;
use crate::bind::scope::Range;
use crate::bind::{Binder, Purpose, QUERY_DEPTH};
use crate::catalog::{Definition, Privileges, Restriction, RoleId, StoredSql, Test};

impl Acting {
    /// Those that a policy could bind.
    pub(super) fn bound_roles(self) -> Vec<RoleId> {
        let mut roles = vec![self.reader, self.grantee];
        roles.dedup();
        roles.retain(|&role| role != RoleId::ADMIN);
        roles
    }
}

impl Binder<'_> {
    /// Checks that a relation may be read, and leaves of its rows those that may.
    pub(in crate::bind) fn readable(&mut self, definition: &Definition, mut input: Input) -> Result<Input> {
        self.check_sources(definition)?;
        let hides_columns = definition.as_view().is_some() || definition.is_window();
        let reader = self.progress.rights.acting.reader;
        if hides_columns
            && self.progress.purpose == Purpose::LiveQuery
            && !self.environment.catalog.owns(reader, definition)
        {
            // A subscriber is sent each row's key and its place in the order, which must not spell out a hidden column.
            self.progress.rights.veils = true;
            let is_shown = |key: &&SortKey| input.range.columns.iter().any(|column| column.expr == key.expr);
            input.order.truncate(input.order.iter().take_while(is_shown).count());
        }
        let restrictions = self.restrictions(definition, &[Test::Finds(Privileges::SELECT)])?;
        match self.progress.purpose {
            _ if restrictions.is_empty() => Ok(input),
            Purpose::Changes => {
                let deferred = Deferred { relation: definition.id, range: input.range.clone(), restrictions };
                self.progress.rights.deferred.push(deferred);
                Ok(input)
            }
            purpose if purpose.is_shared() => Err(sources::unshareable(definition)),
            _ => {
                Ok(Input { relation: self.confine(input.relation, definition, &input.range, &restrictions)?, ..input })
            }
        }
    }

    /// The distinct restrictions that these tests put on a relation here, each with its command.
    pub(super) fn restrictions(
        &mut self,
        relation: &Definition,
        tests: &[Test],
    ) -> Result<Vec<(Privileges, Restriction)>> {
        let mut found = Vec::<(_, Restriction)>::new();
        for role in self.progress.rights.acting.bound_roles() {
            for &test in tests {
                let (Test::Finds(command) | Test::Writes(command)) = test;
                let restriction = self.environment.catalog.restriction(role, relation, test);
                self.rely_on(Need::Rows { role, relation: relation.id, test, restriction: restriction.clone() })?;
                let is_new = |new: &Restriction| found.iter().all(|(_, old)| old != new);
                found.extend(restriction.filter(is_new).map(|restriction| (command, restriction)));
            }
        }
        Ok(found)
    }

    /// The `rows` that pass, where `range` has the relation's columns. No expression of the user's that could fail, and
    /// so show a value, is evaluated for the others.
    pub(super) fn confine(
        &mut self,
        mut rows: Relation,
        relation: &Definition,
        range: &Range,
        restrictions: &[(Privileges, Restriction)],
    ) -> Result<Relation> {
        for (command, Restriction { any_of, all_of }) in restrictions {
            self.applying(relation, *command, |binder| {
                // A condition that stands alone can make its subqueries joins.
                let alone = if any_of.len() == 1 { &any_of[..] } else { &[] };
                for sql in alone.iter().chain(all_of) {
                    binder.condition_over(sql, relation, range, |binder, condition| {
                        let conditions = Vec::from_iter(Some(condition).filter(|it| !is_always(it)));
                        rows = binder.restrict(replace(&mut rows, Relation::unit()), conditions)?;
                        Ok(())
                    })?;
                }
                if alone.is_empty() {
                    let passes = binder.connected(Op::Or, any_of, relation, range, &mut rows)?;
                    rows = replace(&mut rows, Relation::unit()).filter(passes);
                }
                Ok(())
            })?;
        }
        Ok(if is_filtered_at_once(&rows) { rows } else { Relation::Barrier(Box::new(rows)) })
    }

    /// Whether a row of `range` passes. The conditions' subqueries are joined to `rows`.
    pub(super) fn passes(
        &mut self,
        rows: &mut Relation,
        relation: &Definition,
        range: &Range,
        restrictions: &[(Privileges, Restriction)],
    ) -> Result<Expr> {
        let mut parts = Vec::new();
        for (command, Restriction { any_of, all_of }) in restrictions {
            for (op, conditions) in [(Op::Or, any_of), (Op::And, all_of)] {
                parts
                    .push(self.applying(relation, *command, |it| it.connected(op, conditions, relation, range, rows))?);
            }
        }
        Ok(connect(Op::And, parts))
    }

    fn connected(
        &mut self,
        op: Op,
        conditions: &[StoredSql],
        relation: &Definition,
        range: &Range,
        rows: &mut Relation,
    ) -> Result<Expr> {
        let mut parts = Vec::new();
        for sql in conditions {
            parts.push(self.condition_over(sql, relation, range, |binder, mut condition| {
                *rows = binder.attach(replace(rows, Relation::unit()), [&mut condition])?;
                Ok(condition)
            })?);
        }
        Ok(if parts.is_empty() { Expr::constant(Type::Bool, Value::Bool(op == Op::And)) } else { connect(op, parts) })
    }

    fn applying<T>(
        &mut self,
        relation: &Definition,
        command: Privileges,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.progress.rights.applying.contains(&(relation.id, command)) {
            let message = format!("infinite recursion detected in policy for relation \"{}\"", relation.name);
            return Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, message));
        }
        self.progress.rights.applying.push((relation.id, command));
        let bound = self.nested(QUERY_DEPTH, bind);
        self.progress.rights.applying.pop();
        bound
    }

    /// Binds a policy's stored condition, and hands it to `then`, which must attach its subqueries.
    pub(in crate::bind) fn condition_over<T>(
        &mut self,
        sql: &StoredSql,
        relation: &Definition,
        range: &Range,
        then: impl FnOnce(&mut Binder<'_>, Expr) -> Result<T>,
    ) -> Result<T> {
        self.stored(
            sql,
            |parser| parser.expr(),
            |binder, written| binder.policy_condition(&written, relation, range, then),
        )
    }

    /// Likewise for one that is part of this text.
    pub(in crate::bind) fn policy_condition<T>(
        &mut self,
        written: &sqlparser::ast::Expr,
        relation: &Definition,
        range: &Range,
        then: impl FnOnce(&mut Binder<'_>, Expr) -> Result<T>,
    ) -> Result<T> {
        let (name, mut range) = (Name { schema: Some(&relation.schema), name: &relation.name, at: 0 }, range.clone());
        self.as_written(name, relation, &mut range);
        self.bars_stream = Some("a policy");
        self.in_scope(range, "policy expressions", |binder| {
            let condition = binder.condition(written, "POLICY")?;
            then(binder, condition)
        })
    }
}

fn is_always(condition: &Expr) -> bool {
    condition.as_constant() == Some(Value::Bool(true))
}

/// Whether every plan applies these filters as it reads the table, before anything that could fail.
fn is_filtered_at_once(rows: &Relation) -> bool {
    match rows {
        Relation::Filter { input, predicate } => is_harmless(predicate) && is_filtered_at_once(input),
        _ => matches!(rows, Relation::Table { .. }),
    }
}
