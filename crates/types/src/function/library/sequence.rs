//! `nextval` and its kin, which leave the work to the statement's [`Sequences`].

use std::fmt::Debug;

use crate::expr::{Call, Op};
use crate::function::arguments::{Any, Argument, Bool, Int8};
use crate::function::{Kernel, Parameter, kernel};
use crate::{Error, Expr, Function, Result, Value};

/// A sequence is given by its id, or by its name as text.
pub trait Sequences: Debug + Send + Sync {
    fn next(&self, sequence: &Value<'_>) -> Result<i64>;
    /// What `next` last gave this session, from one sequence or from any.
    fn current(&self, sequence: Option<&Value<'_>>) -> Result<i64>;
    /// Unless `is_called`, the next value will be `value` itself.
    fn set(&self, sequence: &Value<'_>, value: i64, is_called: bool) -> Result<i64>;
}

pub(super) fn add(functions: &mut Vec<Function>) {
    const PARAMETERS: [Parameter; 3] = [Any::PARAMETER, Int8::PARAMETER, Bool::PARAMETER];
    let all: [(_, _, Kernel); 5] = [
        ("lastval", 0, kernel!(call () -> Result<Int8> = of(call)?.current(None))),
        ("currval", 1, kernel!(call (it: Any) -> Result<Int8> = of(call)?.current(Some(&it.value)))),
        ("nextval", 1, kernel!(call (it: Any) -> Result<Int8> = of(call)?.next(&it.value))),
        ("setval", 2, kernel!(call (it: Any, to: Int8) -> Result<Int8> = of(call)?.set(&it.value, to, true))),
        ("setval", 3, kernel!(call (it: Any, to: Int8, is: Bool) -> Result<Int8> = of(call)?.set(&it.value, to, is))),
    ];
    functions.extend(all.map(|(name, count, kernel)| Function {
        volatile: true,
        ..Function::new::<Result<Int8>>(name, &PARAMETERS[..count], kernel)
    }));
}

impl Expr {
    /// How many times it calls these functions.
    pub(crate) fn sequence_calls(&self) -> usize {
        let own = match &self.op {
            Op::Call(function) => usize::from(matches!(function.name, "nextval" | "currval" | "setval" | "lastval")),
            Op::Apply(body) => body.sequence_calls(),
            _ => 0,
        };
        own + self.args.iter().map(Self::sequence_calls).sum::<usize>()
    }
}

fn of<'a>(call: &Call<'a>) -> Result<&'a dyn Sequences> {
    call.context.sequences.as_deref().ok_or_else(|| Error::unsupported("a sequence function in this place"))
}
