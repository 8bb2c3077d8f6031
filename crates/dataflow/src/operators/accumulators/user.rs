//! Aggregates that a user has defined, run as PostgreSQL runs their functions.

use tidewatch_plan::{Aggregate, AggregateFunction, Fold};
use tidewatch_types::expr::Context;
use tidewatch_types::{BatchBuilder, Error, Expr, Result, SqlState, Value, budget, row};

use super::State;
use crate::operators::stored::stored;

/// Takes rows in order, by the aggregate's `MOVING` functions or its plain ones.
#[derive(Default)]
pub(super) struct Folding<const MOVING: bool> {
    /// None before the first row.
    state: Option<Result<Value<'static>>>,
    rows: i64,
}

stored!([const MOVING: bool] Folding<MOVING> { state, rows });

impl<const MOVING: bool> Folding<MOVING> {
    fn definition(call: &Aggregate) -> &Fold {
        let AggregateFunction::User(user) = &call.function else { unreachable!("it is made for no other function") };
        user.moving.as_ref().filter(|_| MOVING).unwrap_or(&user.plain)
    }

    fn step(&mut self, call: &Aggregate, arguments: &[Value<'_>]) -> Result<Value<'static>> {
        let fold = Self::definition(call);
        let state = self.state.take().unwrap_or_else(|| Ok(initial(fold)))?;
        if fold.strict && state.is_null() {
            let first = arguments.first().filter(|_| self.rows == 0);
            return Ok(first.map_or(Value::Null, |first| first.borrowed().into_owned()));
        }
        match evaluate(&fold.step, call, fold, &state, arguments)? {
            Value::Null if MOVING => {
                let message = "moving-aggregate transition function must not return null";
                Err(Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, message))
            }
            next => Ok(next),
        }
    }
}

fn initial(fold: &Fold) -> Value<'static> {
    row::cell(&fold.initial, 0).value().into_owned()
}

fn passes_over(fold: &Fold, arguments: &[Value<'_>]) -> bool {
    fold.strict && arguments.iter().any(Value::is_null)
}

fn evaluate(
    expr: &Expr,
    call: &Aggregate,
    fold: &Fold,
    state: &Value<'_>,
    arguments: &[Value<'_>],
) -> Result<Value<'static>> {
    let mut input = BatchBuilder::new([fold.step.ty].into_iter().chain(call.arguments.iter().map(|arg| arg.ty)), 1);
    input.push_values([state.borrowed()].into_iter().chain(arguments.iter().map(Value::borrowed)));
    Ok(expr.evaluate(&input.finish(), &Context::default())?.get(0).into_owned())
}

impl<const MOVING: bool> State for Folding<MOVING> {
    fn add(&mut self, call: &Aggregate, values: &[Value<'_>], weight: i64) {
        if !passes_over(Self::definition(call), values) {
            for _ in 0..weight {
                budget::spend(1);
                self.state = Some(self.step(call, values));
                self.rows += 1;
            }
        }
    }

    fn remove(&mut self, call: &Aggregate, values: &[Value<'_>]) -> bool {
        let fold = Self::definition(call);
        if passes_over(fold, values) {
            return true;
        }
        let (Some(inverse), Some(Ok(state))) = (&fold.inverse, self.state.take()) else { return false };
        self.rows -= 1;
        if self.rows > 0 {
            self.state = evaluate(inverse, call, fold, &state, values).ok().filter(|state| !state.is_null()).map(Ok);
        }
        self.rows == 0 || self.state.is_some()
    }

    fn finish(&mut self, call: &Aggregate) -> Result<Value<'_>> {
        let fold = Self::definition(call);
        let state = self.state.get_or_insert_with(|| Ok(initial(fold))).as_ref().map_err(Error::clone)?;
        fold.finish.as_ref().map_or(Ok(state.borrowed()), |finish| evaluate(finish, call, fold, state, &[]))
    }

    fn allocated(&self) -> usize {
        self.state.iter().flatten().map(Value::variable_length).sum()
    }
}
