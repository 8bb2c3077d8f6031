//! Calls of functions that only the server can answer, because they read the catalog or the session.

use std::fmt::Debug;
use std::sync::LazyLock;

use super::arguments::{Any, Argument, Int4, Variadic};
use super::results::Inferred;
use super::{Function, Kernel, kernel};
use crate::expr::{Call, Op};
use crate::{Error, Expr, Result, Type, Value};

pub trait Server: Debug + Send + Sync {
    /// The server numbers its own functions.
    fn answer(&self, function: usize, arguments: &[Value<'_>]) -> Result<Value<'static>>;
}

/// A call that only reads, and one that has an effect.
pub(super) static CALLS: LazyLock<[Function; 2]> = LazyLock::new(|| {
    let kernel: Kernel = kernel!(call (function: Int4, arguments: Variadic<Any>) -> Result<Inferred> =
        answer(call, function, arguments.map(|argument| argument.value).collect()));
    let reading =
        || Function::new::<Result<Inferred>>("server", &[Int4::PARAMETER, <Variadic<Any>>::PARAMETER], kernel);
    [reading(), Function { volatile: true, ..reading() }]
});

fn answer<'a>(call: &Call<'_>, function: i64, arguments: Vec<Value<'_>>) -> Result<Value<'a>> {
    let absent = || Error::unsupported("a function of the catalog or the session in this place");
    call.context.server.as_ref().ok_or_else(absent)?.answer(function as usize, &arguments)
}

impl Expr {
    /// A call of one of the [`Server`]'s functions.
    pub fn ask_server(ty: Type, function: usize, has_effect: bool, mut args: Vec<Self>) -> Self {
        args.insert(0, Self::constant(Type::Int4, Value::Int(function as i64)));
        Self::new(ty, Op::Call(&CALLS[usize::from(has_effect)]), args)
    }

    /// Whether any part of it needs a [`Server`].
    pub fn asks_server(&self) -> bool {
        self.any(&mut |part| match &part.op {
            Op::Call(function) => CALLS.contains(function),
            Op::Apply(body) => body.asks_server(),
            _ => false,
        })
    }
}
