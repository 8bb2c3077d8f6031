//! Functions and operators: what there are, which one a call means, and how each runs over a batch.
//!
//! A function is one entry of a `define!` table under `library/`, written on plain values:
//!
//! ```text
//! "starts_with"(text: Text, prefix: Text) -> Bool = text.starts_with(prefix);
//! "ceil" | "ceiling"(x: Float8) -> Float8 = x.ceil();
//! "/"(a: Numeric, b: Numeric) -> Result<Numeric> = a.checked_div(b);
//! #[volatile] "random"() -> Float8 = fastrand::f64();
//! ```
//!
//! Everything else follows from the types. They give the signature that [`resolve()`] matches, say whether the function
//! can fail or needs the session's zone, and make the body into a loop over Arrow buffers. The loop skips a row for
//! which an argument is NULL, unless that argument is an `Option` or `Variadic`. `arguments.rs` and `results.rs` list
//! the types.

pub(crate) mod arguments;
pub(crate) mod containers;
mod library;
mod resolve;
pub(crate) mod results;
mod server;

use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

pub use library::sequence::Sequences;
pub use resolve::{Resolved, resolve};
pub use results::{MAX_VALUE_BYTES, check_length};
pub use server::Server;

use crate::expr::{Call, Datum};
use crate::regex::Regex;
use crate::{Expr, Result, Type, budget};

/// One overload of a function or an operator.
pub struct Function {
    pub name: &'static str,
    /// Whether it takes the name of the session's time zone, as `text`, after the arguments that are written.
    pub zoned: bool,
    /// Whether two calls with the same arguments can differ.
    pub volatile: bool,
    /// Whether it serves some syntax, and is no function of PostgreSQL's.
    pub internal: bool,
    pub can_fail: bool,
    /// Whether it needs an equality or an order for the elements of its first argument.
    compares: bool,
    /// Without the zone.
    parameters: Vec<Parameter>,
    result: Pattern,
    pub(crate) kernel: Kernel,
}

pub(crate) type Kernel = fn(&Call<'_>) -> Result<Datum<'static>>;

/// The types that may stand in one place of a signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Exactly(Type),
    Any,
    NonArray,
    /// The common type of the call's `Element`s and of the elements of its `Array`s.
    Element,
    Array,
    /// Like `Element` and `Array`, but one must be of a known type, and none is cast.
    AnyElement,
    AnyArray,
}

#[derive(Clone, Copy)]
pub(crate) struct Parameter {
    pattern: Pattern,
    role: Role,
    /// Whether reading the argument can fail.
    can_fail: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// NULL here makes the result NULL.
    Strict,
    Nullable,
    /// The rest of the arguments: one or more, which may be NULL.
    Variadic,
    SessionZone,
}

impl Function {
    /// An operator's name is made of punctuation.
    pub fn is_operator(&self) -> bool {
        is_operator(self.name)
    }

    /// What each written argument may be. If it [`is_variadic`](Self::is_variadic), the last may be repeated.
    pub fn signature(&self) -> impl Iterator<Item = Pattern> {
        self.parameters.iter().map(|parameter| parameter.pattern)
    }

    /// Whether it can fail for some row, given these arguments. A match against a sound pattern cannot.
    pub(crate) fn can_fail_with(&self, args: &[Expr]) -> bool {
        let Some(pattern) = args.get(1).and_then(Expr::as_constant).filter(|_| self.can_fail) else {
            return self.can_fail;
        };
        match self.name {
            "~~" | "!~~" | "~~*" | "!~~*" => pattern.as_text().is_some_and(|pattern| pattern.ends_with('\\')),
            "~" | "!~" | "~*" | "!~*" => {
                pattern.as_text().is_some_and(|text| Regex::new(text, <_>::default()).is_err())
            }
            _ => true,
        }
    }

    /// Whether a NULL in this position makes the result NULL.
    pub fn is_strict(&self, position: usize) -> bool {
        self.parameters.get(position).is_some_and(|parameter| parameter.role == Role::Strict)
    }

    fn new<R: results::Output>(name: &'static str, all: &[Parameter], kernel: Kernel) -> Self {
        let parameters: Vec<_> = all.iter().copied().filter(|parameter| parameter.role != Role::SessionZone).collect();
        let can_fail = R::CAN_FAIL || parameters.iter().any(|parameter| parameter.can_fail);
        let zoned = parameters.len() < all.len();
        Self {
            name,
            zoned,
            volatile: false,
            internal: false,
            compares: false,
            can_fail,
            parameters,
            result: R::PATTERN,
            kernel,
        }
    }

    pub fn is_variadic(&self) -> bool {
        self.parameters.last().is_some_and(|parameter| parameter.role == Role::Variadic)
    }

    fn pattern(&self, position: usize) -> Pattern {
        self.parameters[position.min(self.parameters.len() - 1)].pattern
    }
}

fn is_operator(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| b"+-*/<>=~!@#%^&|`?".contains(&byte))
}

/// Each overload exists once, so its address is its identity.
impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

static BY_NAME: LazyLock<HashMap<&str, Vec<Function>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    library::all().into_iter().for_each(|function| by_name.entry(function.name).or_default().push(function));
    by_name
});

/// Every overload of every function and operator, in no order.
pub fn all() -> impl Iterator<Item = &'static Function> {
    BY_NAME.values().flatten()
}

/// The functions of one name, in an order that is the same in every process.
pub(crate) fn namesakes(name: &str) -> impl Iterator<Item = &'static Function> {
    overloads(name).iter().chain(server::CALLS.iter().filter(move |call| call.name == name))
}

fn overloads(name: &str) -> &'static [Function] {
    BY_NAME.get(name).map_or(&[], Vec::as_slice)
}

/// Notes a walk over this many bytes, where one call may make any number of them. A short one is not counted.
#[inline]
pub(crate) fn note_walk(bytes: usize) {
    const BYTES_PER_ROW: usize = 64;
    if bytes >= BYTES_PER_ROW {
        budget::spend(bytes / BYTES_PER_ROW);
    }
}

/// Makes a [`Kernel`] of a body that is written for one row. A name before the arguments is bound to the [`Call`].
macro_rules! kernel {
    (($($arg:ident: $ty:ty),*) -> $result:ty = $body:expr) => {
        $crate::function::kernel!(call ($($arg: $ty),*) -> $result = $body)
    };
    ($call:ident ($($arg:ident: $ty:ty),*) -> $result:ty = $body:expr) => {
        |$call| {
            let _position = 0;
            $(let mut $arg = <$ty as $crate::function::arguments::Argument>::reader($call, _position);
            let _position = _position + 1;)*
            <$result as $crate::function::results::Output>::run($call, |_row| {
                $(let $arg = <$ty as $crate::function::arguments::Argument>::read(&mut $arg, _row)?;)*
                Ok($crate::function::results::compute::<$result>(|| $body))
            })
        }
    };
}

/// Adds a table of functions to a `Vec<Function>`.
macro_rules! define {
    ($functions:ident; $(
        $(#[$flag:ident])? $($name:literal)|+ ($($arg:ident: $ty:ty),*) -> $result:ty = $body:expr;
    )*) => {$({
        let parameters = [$(<$ty as $crate::function::arguments::Argument>::PARAMETER),*];
        let kernel: $crate::function::Kernel = $crate::function::kernel!(($($arg: $ty),*) -> $result = $body);
        let overload = |name| $crate::Function::new::<$result>(name, &parameters, kernel);
        $(let overload = |name| $crate::Function { $flag: true, ..overload(name) };)?
        $functions.extend([$($name),+].map(overload));
    })*};
}

use define;
pub(crate) use kernel;
