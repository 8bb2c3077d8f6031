//! Aggregates that `CREATE AGGREGATE` defines. Each of their functions becomes one expression over the state.

use std::sync::Arc;

use sqlparser::ast::ObjectName;
use tidewatch_plan::{AggregateFunction, Fold, Relation, UserAggregate, uses_time};
use tidewatch_types::expr::Op;
use tidewatch_types::{Error, Expr, Result, SqlState, Type, Value, Zone, format};

use super::all_given;
use super::overload::{Call, narrow};
use crate::bind::Binder;
use crate::bind::expr::{Operand, only_if};
use crate::bind::names::Name;
use crate::catalog::{self, Definition, Kind, StoredSql};

/// PostgreSQL's names for its operators are one of these, for the type of the left operand, and then an ending.
const STEMS: [(&str, Type); 15] = [
    ("int2", Type::Int2),
    ("int4", Type::Int4),
    ("int42", Type::Int4),
    ("int8", Type::Int8),
    ("int82", Type::Int8),
    ("int84", Type::Int8),
    ("float4", Type::Float4),
    ("float8", Type::Float8),
    ("float84", Type::Float8),
    ("numeric_", Type::Numeric),
    ("interval_", Type::Interval),
    ("text", Type::Text),
    ("text_", Type::Text),
    ("date_", Type::Date),
    ("bool", Type::Bool),
];

const ENDINGS: [(&str, &str); 14] = [
    ("pl", "+"),
    ("add", "+"),
    ("mi", "-"),
    ("sub", "-"),
    ("mul", "*"),
    ("div", "/"),
    ("and", "&"),
    ("or", "|"),
    ("xor", "#"),
    ("cat", "||"),
    ("larger", "greatest"),
    ("smaller", "least"),
    ("and_statefunc", "least"),
    ("or_statefunc", "greatest"),
];

impl Binder<'_> {
    /// Some aggregate of this name. [`resolve_aggregate`](Self::resolve_aggregate) picks the right one.
    pub(in crate::bind) fn any_aggregate(&mut self, name: Name<'_>) -> Result<Option<AggregateFunction>> {
        let found = self.lookup(name).find(|found| matches!(found.kind, Kind::Aggregate(_)));
        found.map(|definition| self.user_aggregate(definition)).transpose()
    }

    /// The aggregate that takes such arguments, with the types of its arguments and of its result.
    pub(in crate::bind) fn resolve_aggregate(
        &mut self,
        name: Name<'_>,
        given: &[Option<Type>],
    ) -> Result<(AggregateFunction, Vec<Type>, Type)> {
        let candidates = self.lookup(name).filter_map(|definition| match &definition.kind {
            Kind::Aggregate(aggregate) => Some((aggregate.arguments.clone(), (definition, aggregate))),
            _ => None,
        });
        let mut candidates = candidates.collect();
        narrow(&mut candidates, given);
        candidates.dedup_by(|later, earlier| later.0 == earlier.0);
        let (definition, aggregate) = self.only(candidates, name, given)?;
        self.note_use(name, definition);
        Ok((self.user_aggregate(definition)?, aggregate.arguments.clone(), aggregate.result))
    }

    pub(in crate::bind) fn user_aggregate(&mut self, definition: &Definition) -> Result<AggregateFunction> {
        let Kind::Aggregate(aggregate) = &definition.kind else { unreachable!("it was found as an aggregate") };
        self.within_routine(definition, |binder| {
            let plain = binder.fold(&aggregate.plain, &aggregate.arguments)?;
            let moving = aggregate.moving.as_ref().map(|fold| binder.fold(fold, &aggregate.arguments)).transpose()?;
            Ok(AggregateFunction::User(Arc::new(UserAggregate { name: definition.name.clone(), plain, moving })))
        })
    }

    fn fold(&mut self, fold: &catalog::Fold, arguments: &[Type]) -> Result<Fold> {
        let types = [&[fold.state], arguments].concat();
        let mut support = |sql: &StoredSql, types: &[Type]| {
            self.stored(sql, |parser| parser.qualified_name(), |binder, name| binder.support_call(&name, types))
        };
        let (step, strict) = support(&fold.step, &types)?;
        let (inverse, is_inverse_strict) = fold.inverse.as_ref().map(|sql| support(sql, &types)).transpose()?.unzip();
        let finish = fold.finish.as_ref().map(|sql| support(sql, &types[..1])).transpose()?.map(|(finish, strict)| {
            match all_given([Expr::column(fold.state, 0)].into_iter()).filter(|_| strict) {
                Some(given) => only_if(given, finish),
                None => finish,
            }
        });
        let invalid = |message| Err(Error::new(SqlState::INVALID_FUNCTION_DEFINITION, message));
        if is_inverse_strict.is_some_and(|inverse| inverse != strict) {
            return invalid("strictness of aggregate's forward and inverse transition functions must match");
        }
        let can_start = |&first: &Type| first == fold.state || (first, fold.state) == (Type::Varchar, Type::Text);
        if strict && fold.initial.is_none() && !arguments.first().is_some_and(can_start) {
            return invalid(
                "must not omit initial value when transition function is strict and transition type is not compatible with input type",
            );
        }
        let zone = Zone::named(&fold.step.zone)?;
        let initial =
            fold.initial.as_ref().map_or(Ok(Value::Null), |text| format::parse_text(fold.state, text, &zone))?;
        Ok(Fold { initial: [initial].into_iter().collect(), step, inverse, strict, finish })
    }

    /// A call with columns of these types as its arguments, and whether the function is strict. That is not tested.
    pub(in crate::bind) fn support_call(&mut self, name: &ObjectName, types: &[Type]) -> Result<(Expr, bool)> {
        let name = self.name(name)?;
        let operands = types.iter().enumerate().map(|(at, &ty)| Operand::new(Expr::column(ty, at), name.at)).collect();
        let call = match self.has_function(name) {
            true => self.resolve_operands(name, &vec![None; types.len()], operands),
            false => Ok(Call::BuiltIn(operands)),
        };
        let (value, strict) =
            call.and_then(|call| self.support_value(name, call)).map_err(|it| it.with_position(None))?;
        if value.is_volatile() || uses_time(&value) {
            return Err(Error::unsupported(format!("{name}, which is volatile or reads the clock, in an aggregate")));
        }
        Ok((self.fixed(value), strict))
    }

    fn support_value(&mut self, name: Name<'_>, call: Call<'_>) -> Result<(Expr, bool)> {
        match call {
            Call::Defined(definition, function, arguments) => {
                let body = self.function_body(definition, function)?;
                if body.query.relation != Relation::unit() || function.returns_set || function.result.is_none() {
                    return Err(Error::unsupported(format!(
                        "{name}, which is more than an expression, in an aggregate"
                    )));
                }
                Ok((self.inline(body, arguments, false)?, function.strict))
            }
            Call::BuiltIn(mut operands) => {
                let (own, state) = (name.built_in().unwrap_or_default(), self.type_of(&operands[0]));
                let mut endings =
                    STEMS.iter().filter(|(_, ty)| Some(*ty) == state).filter_map(|(stem, _)| own.strip_prefix(stem));
                let mut operator =
                    endings.find_map(|ending| Some(ENDINGS.iter().find(|(known, _)| *known == ending)?.1));
                if matches!(own, "int8inc" | "int8dec") && operands.len() == 1 {
                    operands.push(Operand::new(Expr::constant(Type::Int8, Value::Int(1)), name.at));
                    operator = Some(if own == "int8inc" { "+" } else { "-" });
                }
                let value =
                    self.call(operator.unwrap_or(name.name), operands, name.at).and_then(|it| self.settle(it))?;
                let is_strict = operator.is_some() || matches!(value.op, Op::Call(function) if function.is_strict(0));
                Ok((value, is_strict))
            }
        }
    }
}
