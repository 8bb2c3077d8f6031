//! Calls of aggregate functions. Each is bound as a column, which the query's grouping then makes.

mod rows;
mod signature;
mod written;

use std::sync::Arc;

use sqlparser::ast;
use tidewatch_plan::{Aggregate, AggregateFunction, SortKey, UserAggregate};

use tidewatch_types::key::Direction;
use tidewatch_types::{Error, Expr, Result, SqlState, Type};

pub use self::signature::converts;
use self::signature::signature;
pub use self::written::WrittenCall;
use super::Binder;
use super::expr::{Operand, is_null, not, only_if, plain_arguments};
use super::query::{check_width, direction};
use super::scope::Clause;

impl Binder<'_> {
    /// `None` for a call of any other kind of function.
    pub(super) fn aggregate_or_window(&mut self, call: &WrittenCall<'_>) -> Result<Option<Operand>> {
        let at = call.name.at;
        let bound = match self.window_function(call) {
            Ok(None) => self.aggregate_function(call),
            other => other,
        };
        let bound = bound.map_err(|error| self.source.place(error, at))?;
        Ok(bound.map(|expr| Operand::new(expr, at)))
    }

    fn aggregate_function(&mut self, call: &WrittenCall<'_>) -> Result<Option<Expr>> {
        let built_in = call.name.built_in().and_then(AggregateFunction::named);
        let Some(function) = built_in.map_or_else(|| self.any_aggregate(call.name), |function| Ok(Some(function)))?
        else {
            let Err(misuse) = call.check_scalar() else { return Ok(None) };
            // That there is no such function is the first thing to say.
            let missing =
                self.exprs(plain_arguments(call.args)?).and_then(|args| self.call(call.name.name, args, call.name.at));
            return Err(missing.err().filter(|error| error.code == SqlState::UNDEFINED_FUNCTION).unwrap_or(misuse));
        };
        let result = match call.over {
            Some(over) => self.window_aggregate(function, call, over)?,
            None => self.group_aggregate(function, call)?,
        };
        let is_jsonb = result.ty == Type::Json && matches!(call.name.name, "jsonb_agg" | "jsonb_object_agg");
        Ok(Some(if is_jsonb { self.cast_expr(result, Type::Jsonb) } else { result }))
    }

    fn group_aggregate(&mut self, function: AggregateFunction, call: &WrittenCall<'_>) -> Result<Expr> {
        let aggregate = self.aggregate(function, call, Clause::AggregateArgument)?;
        let fraction = aggregate.arguments.first().filter(|_| aggregate.function.is_ordered_set());
        let fraction = fraction.filter(|fraction| self.frame.scope.has_any(&self.frame.sources(fraction))).cloned();
        let result = self.aggregate_column(aggregate)?;
        // A fraction belongs to the group, not to its rows. Used outside the call too, it has to be grouped.
        let Some(fraction) = fraction else { return Ok(result) };
        self.mention(&fraction, call.name.at);
        Ok(only_if(not(is_null(fraction)), result))
    }

    /// The column for an aggregate, which is that of an equal one if there is any.
    fn aggregate_column(&mut self, aggregate: Aggregate) -> Result<Expr> {
        let (id, level) = (self.new_column(), self.level_of(&aggregate)?);
        let frame = self.enclosing.get_mut(level).unwrap_or(&mut self.frame);
        let fault = match frame.clause {
            Clause::AggregateArgument => Some("aggregate function calls cannot be nested".into()),
            Clause::Other(clause) => Some(format!("aggregate functions are not allowed in {clause}")),
            _ => None,
        };
        if let Some(fault) = fault {
            return Err(Error::new(SqlState::GROUPING_ERROR, fault));
        }
        let (ty, lifter) = (aggregate.ty, &mut self.progress.lifter);
        let mut alike = frame.aggregates.iter().filter(|(_, known)| same_form(known, &aggregate));
        if let Some((id, _)) = alike.find(|(_, known)| lifter.unify_all(known.exprs().zip(aggregate.exprs()))) {
            return Ok(Expr::column(ty, *id));
        }
        frame.aggregates.push((id, aggregate));
        check_width(frame.aggregates.len()).map(|()| Expr::column(ty, id))
    }

    /// Which frame an aggregate belongs to, counted from the outermost: the nearest whose columns it uses.
    fn level_of(&self, aggregate: &Aggregate) -> Result<usize> {
        let own = self.enclosing.len();
        let used = aggregate.exprs().flat_map(|expr| self.frame.sources(expr)).collect();
        let outer = self.enclosing.iter().rposition(|frame| frame.scope.has_any(&used));
        let Some(level) = outer.filter(|_| !self.frame.scope.has_any(&used)) else { return Ok(own) };
        if aggregate.exprs().any(|expr| !self.frame.placeholders(expr).is_empty()) {
            return Err(Error::unsupported("a subquery in an aggregate of an outer query"));
        }
        let mut inner = self.enclosing[level..].iter().flat_map(|frame| &frame.aggregates);
        if inner.any(|(column, _)| used.contains(column)) {
            return Err(Error::new(SqlState::GROUPING_ERROR, "aggregate function calls cannot be nested"));
        }
        Ok(level)
    }

    /// Binds all of a call but its `OVER`, with its arguments as part of `clause`.
    pub(super) fn aggregate(
        &mut self,
        function: AggregateFunction,
        call: &WrittenCall<'_>,
        clause: Clause,
    ) -> Result<Aggregate> {
        let mut aggregate = match self.in_clause(clause, |binder| binder.count_of_rows(&function, call))? {
            Some(count) => count,
            None => self.unfiltered_aggregate(function, call, clause)?,
        };
        if let Some(filter) = call.filter {
            let filter = self.in_clause(Clause::Other("FILTER"), |binder| binder.condition(filter, "FILTER"))?;
            // A row that is filtered out must not fail. A fraction belongs to no row.
            let fractions = if aggregate.function.is_ordered_set() { aggregate.arguments.len() } else { 0 };
            for expr in aggregate.exprs_mut().skip(fractions).filter(|expr| expr.can_fail()) {
                *expr = only_if(self.copy(&filter)?, expr.clone());
            }
            aggregate.filter = Some(filter);
        }
        Ok(aggregate)
    }

    fn unfiltered_aggregate(
        &mut self,
        function: AggregateFunction,
        call: &WrittenCall<'_>,
        clause: Clause,
    ) -> Result<Aggregate> {
        let mut aggregate = self.in_clause(clause, |binder| {
            let mut aggregate = binder.typed_aggregate(function, call)?;
            let order = binder.inner_sort_keys(call.order)?;
            aggregate.order.extend(order);
            Ok(aggregate)
        })?;
        if call.distinct {
            self.order_distinct(&mut aggregate)?;
        }
        if !aggregate.function.minds_order() && !aggregate.function.is_ordered_set() {
            aggregate.order.clear();
        }
        match &mut aggregate.function {
            AggregateFunction::JsonAgg { .. } | AggregateFunction::JsonObjectAgg => self.write_json(&mut aggregate)?,
            // An inverse is trusted to remove any row, which it cannot be if their order is said to matter.
            AggregateFunction::User(user) if !call.order.is_empty() => {
                *user = Arc::new(UserAggregate { moving: None, ..UserAggregate::clone(user) });
            }
            _ => {}
        }
        Ok(aggregate)
    }

    /// The call with its arguments and its `WITHIN GROUP`.
    fn typed_aggregate(&mut self, mut function: AggregateFunction, call: &WrittenCall<'_>) -> Result<Aggregate> {
        if function == AggregateFunction::Count && call.args.is_empty() && call.within_group.is_empty() {
            let counted = Expr::constant(Type::Bool, true.into());
            return call.check_parameterless().map(|()| Aggregate::plain(function, counted, Type::Int8));
        }
        let mut operands = self.aggregate_operands(&mut function, call)?;
        operands.extend(self.exprs(call.within_group.iter().map(|key| &key.expr))?);
        let given: Vec<_> = operands.iter().map(|operand| self.type_of(operand)).collect();
        let (types, ty);
        if let AggregateFunction::User(_) = function {
            (function, types, ty) = self.resolve_aggregate(call.name, &given)?;
            if types.is_empty() {
                call.check_parameterless()?;
            }
        } else {
            (types, ty) = signature(&function, &given).ok_or_else(|| self.no_aggregate(&function, call, &operands))?;
        }
        if function == AggregateFunction::ArrayAgg && ty == types[0] {
            return Err(Error::unsupported("an array of more than one dimension"));
        }
        call.check_within_group(&function)?;
        let converted = operands.into_iter().zip(types).map(|(operand, ty)| self.convert(operand, ty));
        let mut arguments = converted.collect::<Result<Vec<_>>>()?;
        let keys = arguments.split_off(call.args.len()).into_iter().zip(call.within_group);
        let order = keys.map(|(expr, written)| sort_key(expr, written)).collect::<Result<_>>()?;
        Ok(Aggregate { function, arguments, filter: None, distinct: call.distinct, order, ty })
    }

    fn aggregate_operands(&mut self, function: &mut AggregateFunction, call: &WrittenCall<'_>) -> Result<Vec<Operand>> {
        if !matches!(function, AggregateFunction::JsonAgg { .. } | AggregateFunction::JsonObjectAgg) {
            return self.exprs(plain_arguments(call.args)?);
        }
        let operand = |arg| {
            let (operand, is_compound) = self.json_argument(arg, call.name.at)?;
            if let AggregateFunction::JsonAgg { breaks_lines } = function {
                *breaks_lines = is_compound;
            }
            if call.distinct && is_compound && self.type_of(&operand) == Some(Type::Json) {
                return Err(Error::unsupported("DISTINCT over rows in an aggregate"));
            }
            Ok(operand)
        };
        call.args.iter().map(operand).collect()
    }

    fn no_aggregate(&self, function: &AggregateFunction, call: &WrittenCall<'_>, operands: &[Operand]) -> Error {
        use AggregateFunction::{JsonAgg, Mode, PercentileDisc};
        let takes_any = matches!((function, operands.len()), (JsonAgg { .. } | Mode, 1) | (PercentileDisc, 2));
        if takes_any && operands.last().is_some_and(|last| self.type_of(last).is_none()) {
            return unknown_polymorphic();
        }
        self.no_function(call.name.name, operands, call.name.at)
    }

    /// Sort keys that are plain expressions, in which a name or a number does not refer to the select list.
    pub(super) fn inner_sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        check_width(keys.len())?;
        let key = |key: &ast::OrderByExpr| {
            Ok(SortKey { expr: self.comparable(&key.expr, Type::check_order)?, direction: direction(key)? })
        };
        keys.iter().map(key).collect()
    }

    /// An expression whose type passes `check`.
    pub(super) fn comparable(&mut self, written: &ast::Expr, check: fn(Type) -> Result<()>) -> Result<Expr> {
        let operand = self.expr(written)?;
        let at = operand.at;
        let expr = self.settle(operand)?;
        check(expr.ty).map(|()| expr).map_err(|error| self.source.place(error, at))
    }

    /// Completes the order with the arguments that it lacks, as PostgreSQL sorts rows to find the distinct ones.
    fn order_distinct(&mut self, Aggregate { arguments, order, .. }: &mut Aggregate) -> Result<()> {
        let mut is_listed = vec![false; arguments.len()];
        for key in order.iter() {
            let found = arguments.iter().position(|argument| self.progress.lifter.unify(argument, &key.expr));
            let message = "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list";
            is_listed[found.ok_or_else(|| Error::new(SqlState::INVALID_COLUMN_REFERENCE, message))?] = true;
        }
        for (argument, _) in arguments.iter().zip(is_listed).filter(|(_, is_listed)| !is_listed) {
            argument.ty.check_equality()?;
            order.push(SortKey { expr: self.copy(argument)?, direction: Direction::default() });
        }
        Ok(())
    }

    /// Makes each argument the JSON that stands for it.
    fn write_json(&mut self, aggregate: &mut Aggregate) -> Result<()> {
        let has_key = aggregate.function == AggregateFunction::JsonObjectAgg;
        for (position, argument) in aggregate.arguments.iter_mut().enumerate() {
            let mut operand = Operand::new(argument.clone(), 0);
            if has_key && position == 0 {
                operand = self.apply("json key", vec![operand], 0)?;
            }
            *argument = self.apply("to_json", vec![operand], 0).and_then(|json| self.settle(json))?;
        }
        Ok(())
    }
}

fn sort_key(expr: Expr, written: &ast::OrderByExpr) -> Result<SortKey> {
    expr.ty.check_order()?;
    Ok(SortKey { expr, direction: direction(written)? })
}

/// Whether two calls differ at most in their expressions.
pub(super) fn same_form(a: &Aggregate, b: &Aggregate) -> bool {
    (&a.function, a.distinct, a.arguments.len(), a.filter.is_some())
        == (&b.function, b.distinct, b.arguments.len(), b.filter.is_some())
        && same_directions(&a.order, &b.order)
}

pub(super) fn same_directions(a: &[SortKey], b: &[SortKey]) -> bool {
    a.iter().map(|key| key.direction).eq(b.iter().map(|key| key.direction))
}

pub(super) fn unknown_polymorphic() -> Error {
    Error::new(SqlState::DATATYPE_MISMATCH, "could not determine polymorphic type because input has type unknown")
}
