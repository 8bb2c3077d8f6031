//! Aggregates and `GROUP BY`.
//!
//! The select list, `HAVING` and `ORDER BY` are first bound over the ungrouped rows, with each aggregate call as a new
//! column. Then whatever in them is a grouping expression is replaced by its column, and no other may remain.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};
use tidewatch_plan::{Aggregate, AggregateFunction, ColumnId, Relation};
use tidewatch_types::{Error, Expr, Result, SqlState, Type};

use super::select::check_width;
use crate::bind::Binder;
use crate::bind::expr::{Operand, plain_arguments, without_parentheses};
use crate::bind::names::Name;
use crate::bind::scope::{Clause, Named};

pub fn aggregate_function(name: &str) -> Option<AggregateFunction> {
    Some(match name {
        "count" => AggregateFunction::Count,
        "sum" => AggregateFunction::Sum,
        "avg" => AggregateFunction::Avg,
        "min" => AggregateFunction::Min,
        "max" => AggregateFunction::Max,
        _ => return None,
    })
}

/// The types of an aggregate's argument and result, if it takes an argument of type `given`.
fn signature(function: AggregateFunction, given: Option<Type>) -> Option<(Type, Type)> {
    use AggregateFunction::{Avg, Count, Max, Min, Sum};
    Some(match (function, given) {
        (Count, ty) => (ty.unwrap_or(Type::Text), Type::Int8),
        (Min | Max, None | Some(Type::Varchar)) => (Type::Text, Type::Text),
        (Min | Max, Some(Type::Bool | Type::Bytea)) => return None,
        (Min | Max, Some(ty)) => (ty, ty),
        (Sum, Some(ty @ (Type::Int2 | Type::Int4))) => (ty, Type::Int8),
        (Sum | Avg, Some(ty @ (Type::Int2 | Type::Int4 | Type::Int8 | Type::Numeric))) => (ty, Type::Numeric),
        (Sum, Some(Type::Float4)) => (Type::Float4, Type::Float4),
        (Sum | Avg, Some(ty @ (Type::Float4 | Type::Float8))) => (ty, Type::Float8),
        (Sum | Avg, Some(Type::Interval | Type::Time)) => (Type::Interval, Type::Interval),
        (Sum | Avg, _) => return None,
    })
}

impl Binder<'_> {
    pub(in crate::bind) fn aggregate(
        &mut self,
        function: AggregateFunction,
        name: Name<'_>,
        args: &[FunctionArg],
    ) -> Result<Operand> {
        let aggregate = match (&function, args) {
            (AggregateFunction::Count, [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]) => {
                Aggregate::plain(function, Expr::constant(Type::Bool, true.into()), Type::Int8)
            }
            (AggregateFunction::Count, []) => {
                let message = "count(*) must be used to call a parameterless aggregate function";
                return Err(self.error(SqlState::WRONG_OBJECT_TYPE, message, name.at));
            }
            _ => {
                let mut args =
                    self.in_clause(Clause::AggregateArgument, |binder| binder.exprs(plain_arguments(args)?))?;
                let types = if let [only] = &args[..] { signature(function.clone(), self.type_of(only)) } else { None };
                let (argument, ty) = types.ok_or_else(|| self.no_function(name.name, &args, name.at))?;
                Aggregate::plain(function, self.convert(args.remove(0), argument)?, ty)
            }
        };
        let fault = match self.frame.clause {
            Clause::SelectList | Clause::AfterGrouping => {
                return Ok(Operand::new(self.aggregate_column(aggregate)?, name.at));
            }
            Clause::AggregateArgument => "aggregate function calls cannot be nested".into(),
            Clause::Other(clause) => format!("aggregate functions are not allowed in {clause}"),
        };
        Err(self.error(SqlState::GROUPING_ERROR, fault, name.at))
    }

    /// The column for an aggregate, which is that of an equal one if there is any.
    fn aggregate_column(&mut self, aggregate: Aggregate) -> Result<Expr> {
        let (ty, lifter) = (aggregate.ty, &mut self.progress.lifter);
        let mut known = self.frame.aggregates.iter().filter(|(_, known)| known.function == aggregate.function);
        if let Some((id, _)) = known.find(|(_, known)| lifter.unify(&known.arguments[0], &aggregate.arguments[0])) {
            return Ok(Expr::column(ty, *id));
        }
        let id = self.new_column();
        self.frame.aggregates.push((id, aggregate));
        check_width(self.frame.aggregates.len()).map(|()| Expr::column(ty, id))
    }

    pub(super) fn group_keys(&mut self, written: &[ast::Expr], items: &[Named]) -> Result<Vec<Expr>> {
        check_width(written.len())?;
        let mut keys = Vec::new();
        for key in written {
            let key = self.group_key(key, items)?;
            self.progress.lifter.pin(&key);
            if !keys.iter().any(|known| self.progress.lifter.unify(known, &key)) {
                keys.push(key);
            }
        }
        Ok(keys)
    }

    fn group_key(&mut self, key: &ast::Expr, items: &[Named]) -> Result<Expr> {
        // Unlike in ORDER BY, an input column comes before an output of the same name.
        let is_input = matches!(without_parentheses(key), ast::Expr::Identifier(name)
            if self.frame.scope.columns.iter().any(|column| column.field.name == name.value));
        let Some(item) = (if is_input { None } else { self.referenced_item(key, items, "GROUP BY")? }) else {
            let operand = self.in_clause(Clause::Other("GROUP BY"), |binder| binder.expr(key))?;
            return self.settle(operand);
        };
        let uses = |test: &dyn Fn(ColumnId) -> bool| item.expr.any(&mut |expr| expr.as_column().is_some_and(test));
        if uses(&|column| self.is_aggregate(column)) {
            return Err(Error::new(SqlState::GROUPING_ERROR, "aggregate functions are not allowed in GROUP BY"));
        }
        if uses(&|column| self.is_series(column)) {
            return Err(Error::unsupported("a set-returning function in GROUP BY"));
        }
        self.copy(&item.expr)
    }

    fn is_aggregate(&self, column: ColumnId) -> bool {
        self.frame.aggregates.binary_search_by_key(&column, |(id, _)| *id).is_ok()
    }

    fn is_series(&self, column: ColumnId) -> bool {
        matches!(self.frame.series, Some(Relation::Series { column: (id, _), .. }) if id == column)
    }

    /// Groups `input`, and rewrites `exprs` to be over the groups.
    pub(super) fn group<'e>(
        &mut self,
        input: Relation,
        keys: Vec<Expr>,
        exprs: impl Iterator<Item = &'e mut Expr>,
    ) -> Result<Relation> {
        let mut group = keys.into_iter().map(|key| (self.new_column(), key)).collect();
        for expr in exprs {
            self.regroup(expr, &mut group)?;
        }
        Ok(Relation::Aggregate {
            input: Box::new(input),
            group,
            aggregates: std::mem::take(&mut self.frame.aggregates),
        })
    }

    fn regroup(&mut self, expr: &mut Expr, group: &mut Vec<(ColumnId, Expr)>) -> Result<()> {
        let column = expr.as_column();
        let lifter = &mut self.progress.lifter;
        // A column may have been retyped. A constant needs no group, and matching it would only pin it.
        let key = group.iter().find(|(_, key)| match column {
            Some(_) => key.as_column() == column,
            None => expr.as_constant().is_none() && lifter.unify(key, expr),
        });
        let id = match (key, column) {
            (Some((id, _)), _) => *id,
            (None, None) => return expr.args.iter_mut().try_for_each(|arg| self.regroup(arg, group)),
            (None, Some(column)) if self.is_aggregate(column) || self.is_series(column) => column,
            (None, Some(column)) => {
                let key = self.dependent_column(column, group)?;
                let id = self.new_column();
                group.push((id, key));
                id
            }
        };
        *expr = Expr::column(expr.ty, id);
        Ok(())
    }

    /// An ungrouped column, if its table's primary key is grouped.
    fn dependent_column(&self, column: ColumnId, group: &[(ColumnId, Expr)]) -> Result<Expr> {
        let mut columns =
            self.frame.scope.ranges.iter().flat_map(|range| range.columns.iter().map(move |own| (range, own)));
        let is_grouped = |column: &ColumnId| group.iter().any(|(_, key)| key.as_column() == Some(*column));
        let name = match columns.find(|(_, own)| own.expr.as_column() == Some(column)) {
            Some((range, own)) if !range.key.is_empty() && range.key.iter().all(is_grouped) => {
                return Ok(own.expr.clone());
            }
            Some((range, own)) => format!("{}.{}", range.name, own.field.name),
            None => "?column?".into(),
        };
        let message =
            format!("column \"{name}\" must appear in the GROUP BY clause or be used in an aggregate function");
        let mention = self.frame.mentions.iter().find(|(mentioned, _)| *mentioned == column);
        Err(self.error(SqlState::GROUPING_ERROR, message, mention.map_or(0, |(_, at)| *at)))
    }
}
