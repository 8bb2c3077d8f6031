//! `GROUP BY`.
//!
//! The select list, `HAVING` and `ORDER BY` are first bound over the ungrouped rows, with each aggregate call as a new
//! column. Then whatever in them is a grouping expression is replaced by its column, and no other may remain.

use std::collections::BTreeSet;
use std::mem::{replace, take};

use sqlparser::ast;
use tidewatch_plan::{ColumnId, Relation};
use tidewatch_types::expr::Op;
use tidewatch_types::{Error, Expr, Result, SqlState, Type};

use super::grouping_sets::Set;
use super::select::{Items, check_width};
use crate::bind::Binder;
use crate::bind::expr::without_parentheses;
use crate::bind::scope::{Clause, Range};

/// A bound `GROUP BY`. A plain one has one set, of all its keys.
pub struct Grouping {
    pub keys: Vec<Expr>,
    pub sets: Vec<Set>,
}

/// Rows that are about to be grouped, and what the expressions that follow grouping are rewritten to.
pub struct Groups {
    input: Relation,
    /// The columns of the ungrouped rows.
    ungrouped: BTreeSet<ColumnId>,
    keys: Vec<(ColumnId, Expr)>,
    sets: Vec<Set>,
    /// Each call of `GROUPING()`, with its value in each set.
    calls: Vec<(ColumnId, Vec<i64>)>,
    /// Each ROWTIME whose periods are grouped, with a period's start over the keys' columns.
    periods: Vec<(ColumnId, Expr)>,
    /// That of each group, if they all have one.
    pub rowtime: Option<Expr>,
}

impl Binder<'_> {
    pub(super) fn group_by(&mut self, written: &[ast::Expr], items: &Items<'_>) -> Result<Grouping> {
        let mut keys = Vec::new();
        let sets = self.grouping_sets(written, items, &mut keys)?;
        Ok(Grouping { keys, sets })
    }

    /// The position of a key among `keys`, once added if it is new.
    pub(super) fn group_key(&mut self, written: &ast::Expr, items: &Items<'_>, keys: &mut Vec<Expr>) -> Result<usize> {
        // Unlike in ORDER BY, an input column comes before an output of the same name.
        let is_input = matches!(without_parentheses(written), ast::Expr::Identifier(name)
            if !self.frame.scope.named(&name.value).is_empty());
        let key = match if is_input { None } else { self.referenced_item(written, items, "GROUP BY")? } {
            Some(item) => self.copy(&item.expr)?,
            None => self
                .in_clause(Clause::Other("GROUP BY"), |binder| binder.expr(written))
                .and_then(|key| self.settle(key))?,
        };
        self.check_key(&key)?;
        self.progress.lifter.pin(&key);
        let known = keys.iter().position(|known| self.progress.lifter.unify(known, &key));
        keys.extend(known.is_none().then_some(key));
        check_width(keys.len()).map(|()| known.unwrap_or(keys.len() - 1))
    }

    fn check_key(&self, key: &Expr) -> Result<()> {
        key.ty.check_equality()?;
        let used = self.frame.sources(key);
        if used.iter().any(|&column| self.frame.windows.has(column)) {
            return Err(Error::new(SqlState::WINDOWING_ERROR, "window functions are not allowed in GROUP BY"));
        }
        let calls = if self.frame.aggregates.iter().any(|(column, _)| used.contains(column)) {
            "aggregate functions"
        } else if self.frame.groupings.iter().any(|call| used.contains(&call.column)) {
            "grouping operations"
        } else {
            return Ok(());
        };
        Err(Error::new(SqlState::GROUPING_ERROR, format!("{calls} are not allowed in GROUP BY")))
    }

    /// Gives each key a column.
    pub(super) fn groups(&mut self, input: Relation, mut grouping: Grouping) -> Result<Groups> {
        let calls = self.grouping_values(&grouping)?;
        self.add_session_ends(&input, &mut grouping);
        let Grouping { keys, sets } = grouping;
        let input = self.expand(input, keys.iter())?;
        let mut ungrouped = input.columns();
        keys.iter().for_each(|key| ungrouped.extend(self.frame.placeholders(key)));
        let keys: Vec<_> = keys.into_iter().map(|key| (self.new_column(), key)).collect();
        let periods = self.periods(&input, &keys)?;
        let period_of = |time: &Expr| periods.iter().find(|(column, _)| time.as_column() == Some(*column));
        let rowtime = self.frame.scope.rowtimes().find_map(period_of).filter(|_| sets.len() == 1);
        let rowtime = rowtime.map(|(_, start)| start.clone());
        Ok(Groups { input, ungrouped, keys, sets, calls, periods, rowtime })
    }

    /// Groups the rows, and rewrites `exprs`, and their subqueries and set-returning calls, to be over the groups.
    pub(super) fn group<'e>(
        &mut self,
        mut groups: Groups,
        exprs: impl Iterator<Item = &'e mut Expr>,
    ) -> Result<Relation> {
        let mut keys: Vec<_> = groups.keys.iter().map(|(_, key)| key.clone()).collect();
        let mut aggregates = take(&mut self.frame.aggregates);
        let arguments = aggregates.iter_mut().flat_map(|(_, aggregate)| aggregate.exprs_mut());
        let input = self.attach(replace(&mut groups.input, Relation::unit()), keys.iter_mut().chain(arguments))?;

        for expr in exprs {
            // A constant needs no group, and matching it would only pin it, unless it is itself a key that a set lacks.
            match groups.keys.iter().find(|(_, key)| key == expr && groups.sets.len() > 1) {
                Some((id, _)) => *expr = Expr::column(expr.ty, *id),
                None => self.regroup(expr, &mut groups)?,
            }
        }
        self.regroup_pending(&mut groups)?;

        let Groups { keys: mut group, sets, calls, .. } = groups;
        group.iter_mut().zip(keys).for_each(|((_, written), attached)| *written = attached);
        if sets.len() > 1 {
            return self.aggregate_by_sets(input, group, aggregates, &sets, calls);
        }
        let grouped = self.aggregate_by(input, group, aggregates);
        let zero = |(column, _)| (column, Expr::constant(Type::Int4, 0_i64.into()));
        Ok(grouped.compute(calls.into_iter().map(zero).collect()))
    }

    fn regroup_pending(&mut self, groups: &mut Groups) -> Result<()> {
        let (mut sets, mut subqueries) = (take(&mut self.frame.sets), take(&mut self.frame.subqueries));
        sets.iter_mut().flat_map(|call| call.rows.exprs_mut()).try_for_each(|arg| self.regroup(arg, groups))?;
        for subquery in &mut subqueries {
            subquery.operands.iter_mut().try_for_each(|operand| self.regroup(operand, groups))?;
            for column in &subquery.query.free_columns() & &groups.ungrouped {
                let key = self.key_column(column, groups).map_err(|name| {
                    self.ungrouped(column, format!("subquery uses ungrouped column \"{name}\" from outer query"))
                })?;
                subquery.query.renumber(&|other| if other == column { key } else { other });
            }
        }
        (self.frame.sets, self.frame.subqueries) = (sets, subqueries);
        Ok(())
    }

    fn regroup(&mut self, expr: &mut Expr, groups: &mut Groups) -> Result<()> {
        let id = match expr.as_column() {
            Some(column) if !groups.ungrouped.contains(&column) && groups.find(column).is_none() => return Ok(()),
            Some(column) if let Some(start) = groups.period(column).filter(|_| self.frame.mentions_rowtime) => {
                *expr = start.clone();
                return Ok(());
            }
            Some(column) => self.key_column(column, groups).map_err(|name| {
                let fault = "must appear in the GROUP BY clause or be used in an aggregate function";
                self.ungrouped(column, format!("column \"{name}\" {fault}"))
            })?,
            None if expr.as_constant().is_some() => return Ok(()),
            None => match groups.keys.iter().find(|(_, key)| self.progress.lifter.unify(key, expr)) {
                Some((id, _)) => *id,
                None => {
                    self.regroup_runs(expr, groups);
                    return expr.args.iter_mut().try_for_each(|arg| self.regroup(arg, groups));
                }
            },
        };
        *expr = Expr::column(expr.ty, id);
        Ok(())
    }

    /// Finds keys such as `a AND b` where they have been flattened into a longer chain.
    fn regroup_runs(&mut self, chain: &mut Expr, groups: &Groups) {
        let is_chain = matches!(chain.op, Op::And | Op::Or);
        for (id, key) in groups.keys.iter().filter(|(_, key)| is_chain && key.op == chain.op) {
            let (length, lifter) = (key.args.len(), &mut self.progress.lifter);
            while let Some(at) = chain.args.windows(length).position(|run| lifter.unify_all(key.args.iter().zip(run))) {
                chain.args.splice(at..at + length, [Expr::column(Type::Bool, *id)]);
            }
        }
    }

    /// The key that is this column. It becomes one if its table's primary key is in every set; if not, gives its name.
    fn key_column(&mut self, column: ColumnId, groups: &mut Groups) -> Result<ColumnId, String> {
        if let Some(position) = groups.find(column) {
            return Ok(groups.keys[position].0);
        }
        let is_grouped = |column: &ColumnId| {
            groups.find(*column).is_some_and(|key| groups.sets.iter().all(|set| set.contains(&key)))
        };
        let is_determined = |range: &Range| !range.key.is_empty() && range.key.iter().all(is_grouped);
        let key = match self.frame.scope.ranges.iter().find_map(|range| Some((range, range.name_of(column)?))) {
            Some((range, own)) if is_determined(range) => own.expr,
            Some((range, own)) => return Err(format!("{}.{}", range.name, own.field.name)),
            None if self
                .frame
                .scope
                .ranges
                .iter()
                .any(|range| range.present == Some(column) && is_determined(range)) =>
            {
                Expr::column(Type::Bool, column)
            }
            None => return Err("?column?".into()),
        };
        groups.sets.iter_mut().for_each(|set| set.push(groups.keys.len()));
        groups.keys.push((self.new_column(), key));
        Ok(groups.keys[groups.keys.len() - 1].0)
    }

    fn ungrouped(&self, column: ColumnId, message: String) -> Error {
        let mention = self.frame.mentions.iter().find(|(mentioned, _)| *mentioned == column);
        self.error(SqlState::GROUPING_ERROR, message, mention.map_or(0, |(_, at)| *at))
    }
}

impl Groups {
    fn period(&self, rowtime: ColumnId) -> Option<&Expr> {
        self.periods.iter().find(|(column, _)| *column == rowtime).map(|(_, start)| start)
    }

    /// The position of the key that is this column, as whatever type.
    fn find(&self, column: ColumnId) -> Option<usize> {
        self.keys.iter().position(|(_, key)| key.as_column() == Some(column))
    }
}
