//! Calls of functions that are written in SQL. Each is inlined, so that it works wherever its body would.
//!
//! | the body | a call becomes |
//! |---|---|
//! | one expression | that expression, with the arguments in place of the parameters |
//! | any other query | a subquery for its first row |
//! | in `FROM` | a lateral subquery |

mod aggregate;
mod overload;
mod sequence;

use std::sync::Arc;

use sqlparser::ast;
use tidewatch_plan::{ColumnId, Query, Relation};
use tidewatch_types::expr::Op;
use tidewatch_types::{Error, Expr, Field, Result, SqlState};

use self::overload::Call;
use super::access::Acting;
use super::aggregate::WrittenCall;
use super::expr::{Operand, connect, is_null, not, only_if};
use super::names::Name;
use super::query::{Input, Selection, product};
use super::scope::{Clause, Named, Range, Scope};
use super::{Binder, QUERY_DEPTH, terms};
use crate::catalog::{Definition, Function, Kind};

/// An argument of more terms than this is not copied into a body.
const MOST_COPIED: usize = 32;

/// A function's body, bound for one call.
pub struct Body {
    pub query: Query,
    /// The columns that stand for its parameters.
    pub parameters: Vec<ColumnId>,
}

impl Binder<'_> {
    /// `None` if the name is no function of the catalog's.
    pub(super) fn routine_call(&mut self, written: &WrittenCall<'_>) -> Result<Option<Operand>> {
        let name = written.name;
        if !self.has_function(name) {
            return self.sequence_call(written);
        }
        written.check_scalar().map_err(|error| self.source.place(error, name.at))?;
        match self.resolve_function(name, written.args)? {
            Call::BuiltIn(operands) => self.call(name.name, operands, name.at).map(Some),
            Call::Defined(definition, function, _) if function.returns_set || function.result.is_none() => {
                Err(self.unsupported(format!("{}, which returns rows, outside FROM", definition.name), name.at))
            }
            Call::Defined(definition, function, arguments) => {
                let body = self.function_body(definition, function)?;
                Ok(Some(Operand::new(self.inline(body, arguments, function.strict)?, name.at)))
            }
        }
    }

    pub(super) fn has_function(&self, name: Name<'_>) -> bool {
        self.lookup(name).any(|found| matches!(found.kind, Kind::Function(_)))
    }

    fn inline(&mut self, Body { mut query, parameters }: Body, arguments: Vec<Expr>, strict: bool) -> Result<Expr> {
        let inputs = parameters.iter().zip(&arguments).map(|(&id, argument)| Expr::column(argument.ty, id));
        let given = all_given(inputs).filter(|_| strict);
        if query.relation != Relation::unit() {
            return Ok(self.function_subquery(Body { query: first_row(query, given), parameters }, arguments));
        }
        let mut value = query.outputs.remove(0);
        if let Some(given) = given {
            value = only_if(given, value);
        }
        let is_copied =
            |it: &Expr| !it.is_volatile() && terms(it) <= MOST_COPIED && self.frame.placeholders(it).is_empty();
        if !arguments.iter().all(is_copied) {
            return Ok(self.application(value, &parameters, arguments));
        }
        substitute(&mut value, &parameters, &arguments);
        self.count_terms(terms(&value)).map(|()| value)
    }

    /// Evaluates each argument once, and then the body. The time is one more, so that the planner sees it being read.
    fn application(&mut self, mut body: Expr, parameters: &[ColumnId], mut arguments: Vec<Expr>) -> Expr {
        let inputs: Vec<_> = arguments.iter().enumerate().map(|(at, argument)| Expr::column(argument.ty, at)).collect();
        substitute(&mut body, parameters, &inputs);
        body.rewrite(&mut |part| {
            if part.op == Op::Now {
                arguments.push(std::mem::replace(part, Expr::column(part.ty, arguments.len())));
            }
        });
        Expr::new(body.ty, Op::Apply(Arc::new(self.fixed(body))), arguments)
    }

    /// A function of the catalog's in `FROM`.
    pub(super) fn routine_in_from(
        &mut self,
        name: Name<'_>,
        args: &[ast::FunctionArg],
        alias: Option<&ast::TableAlias>,
    ) -> Result<Input> {
        self.count_relation()?;
        let Call::Defined(definition, function, mut arguments) = self.resolve_function(name, args)? else {
            return Err(
                self.unsupported(format!("the built-in {name} in FROM, when another function has its name,"), name.at)
            );
        };
        let Body { mut query, parameters } = self.function_body(definition, function)?;
        let given = self.attach(Relation::unit(), &mut arguments)?;
        let given = self.compute(given, arguments.iter_mut().filter(|argument| !argument.args.is_empty()));
        query.for_each_expr(&mut |expr| substitute(expr, &parameters, &arguments));
        let is_called = all_given(arguments.into_iter()).filter(|_| function.strict);
        if function.returns_set {
            query.relation = is_called.into_iter().fold(query.relation, Relation::filter);
        } else {
            query = first_row(query, is_called);
            query.relation = Relation::Optional(Box::new(self.compute(query.relation, query.outputs.iter_mut())));
        }
        query.relation = product([given, query.relation].into_iter().filter(|it| *it != Relation::unit()).collect());
        let mut fields = result_fields(definition, function);
        if let Some(alias) = alias.filter(|_| definition.columns.is_empty()) {
            fields[0].name.clone_from(&alias.name.value);
        }
        Ok(self.derived(Selection::new(query, fields), name.name.into()))
    }

    pub(super) fn function_body(&mut self, definition: &Definition, function: &Function) -> Result<Body> {
        self.within_routine(definition, |binder| {
            binder.stored(
                &function.body,
                |parser| parser.query(),
                |it, query| it.body_query(definition, function, &query),
            )
        })
    }

    /// Binds part of a function's or an aggregate's definition, which must not lead back to it.
    fn within_routine<T>(&mut self, definition: &Definition, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.progress.calling.contains(&definition.id) {
            return Err(Error::unsupported(format!("the recursive function {}", definition.name)));
        }
        // Functions that each call another twice would expand for ever before anything was copied.
        self.count_terms(100)?;
        self.progress.calling.push(definition.id);
        // As in PostgreSQL, a view lends its owner's privileges to no function that it calls.
        let caller = Acting::role(self.progress.rights.acting.reader);
        let bound = self.acting(caller, |binder| binder.nested(QUERY_DEPTH, bind));
        self.progress.calling.pop();
        bound
    }

    /// Binds a body's own text. A parameter is a column of a frame around the query, so any other column hides it.
    pub(super) fn body_query(
        &mut self,
        definition: &Definition,
        function: &Function,
        query: &ast::Query,
    ) -> Result<Body> {
        let parameters: Vec<_> = function.parameters.iter().map(|_| self.new_column()).collect();
        let all = || function.parameters.iter().zip(&parameters);
        self.arguments = all().map(|(parameter, &id)| Expr::column(parameter.ty, id)).collect();
        let named = all().filter_map(|(it, &id)| Some(Named::column(Field::new(it.name.clone()?, it.ty), id)));
        let scope = Scope::from(Range::derived(&definition.name, named.collect()));
        let wanted = result_fields(definition, function);
        let types: Vec<_> = wanted.iter().map(|field| field.ty).collect();
        let (Selection { mut query, fields, .. }, _) =
            self.in_frame(scope, Clause::Other("a function's parameters"), |binder| binder.query(query, &types))?;
        let mismatch = |detail: String| {
            let declared = function.result.map_or("record".into(), |ty| ty.to_string());
            let message = format!("return type mismatch in function declared to return {declared}");
            Error::new(SqlState::INVALID_FUNCTION_DEFINITION, message).with_detail(detail)
        };
        if fields.len() != wanted.len() {
            return Err(mismatch(format!("Final statement returns {} columns.", fields.len())));
        }
        let outputs = std::mem::take(&mut query.outputs).into_iter().zip(&wanted).map(|(output, field)| {
            let actual = format!("Actual return type is {}.", output.ty);
            self.assign(Operand::new(output, 0), field, "result").map_err(|_| mismatch(actual))
        });
        query.outputs = outputs.collect::<Result<_>>()?;
        Ok(Body { query, parameters })
    }
}

fn result_fields(definition: &Definition, function: &Function) -> Vec<Field> {
    match function.result {
        Some(ty) if definition.columns.is_empty() => vec![Field::new(&definition.name, ty)],
        _ => definition.columns.iter().map(|column| column.field.clone()).collect(),
    }
}

/// Whether none of some values is NULL, if there are any.
fn all_given(values: impl Iterator<Item = Expr>) -> Option<Expr> {
    let tests: Vec<_> = values.map(|value| not(is_null(value))).collect();
    (!tests.is_empty()).then(|| connect(Op::And, tests))
}

/// A query's first row, or none unless `condition` holds.
fn first_row(Query { mut relation, outputs, order }: Query, condition: Option<Expr>) -> Query {
    if !relation.is_single_row() {
        relation = relation.top(Vec::new(), order, Some(1));
    }
    Query { relation: condition.into_iter().fold(relation, Relation::filter), outputs, order: Vec::new() }
}

pub fn substitute(expr: &mut Expr, parameters: &[ColumnId], arguments: &[Expr]) {
    expr.rewrite(&mut |part| {
        let Some(at) = parameters.iter().position(|&id| part.as_column() == Some(id)) else { return };
        let argument = arguments[at].clone();
        // A parameter may have been relabelled, which only a leaf can be.
        *part = match argument.ty == part.ty || argument.as_column().is_some() {
            true => Expr { ty: part.ty, ..argument },
            false => Expr::new(part.ty, Op::Cast, vec![argument]),
        };
    });
}
