//! Calls of aggregate functions.

use sqlparser::ast::{FunctionArg, FunctionArgExpr};
use tidewatch_plan::{Aggregate, AggregateFunction};
use tidewatch_types::{Expr, Result, SqlState, Type};

use super::Binder;
use super::expr::{Operand, plain_arguments};
use super::names::Name;
use super::query::check_width;
use super::scope::Clause;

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
        _ => return None,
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
}
