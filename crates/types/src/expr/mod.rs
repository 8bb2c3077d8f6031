//! Typed scalar expressions, evaluated a batch at a time.

mod compare;
mod datum;
mod display;
mod evaluate;
mod list;
mod rows;

pub(crate) use datum::{Datum, Operand};
pub(crate) use evaluate::Call;
use rows::Rows;
use serde::{Deserialize, Serialize};

use crate::{Function, Modifier, Row, Type, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Expr {
    pub ty: Type,
    pub op: Op,
    pub args: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// In a query, a column's id. In a plan, its position in the input.
    Column(usize),
    /// A value that is given when the statement runs, counted from 0.
    Parameter(usize),
    /// A row of one value, and where the statement's text has it, if it does.
    Constant(Row, Option<Origin>),
    /// When the transaction began.
    Now,
    Compare(Comparison),
    /// `args[0] op ANY (args[1])`, of an array. `ALL` is the negation of `ANY` with the opposite comparison.
    Any(Comparison),
    /// `args[0] operator ANY (args[1])`, or `ALL`, for an operator that is not a comparison.
    Quantified {
        operator: &'static Function,
        all: bool,
    },
    IsNotDistinct,
    IsNull,
    Not,
    /// Of any number of arguments. Each is evaluated only for the rows that those before it leave open.
    And,
    Or,
    /// Conditions and results in turn, then the `ELSE`.
    Case,
    Coalesce,
    /// A function or an operator. If it is [`zoned`](Function::zoned), the last argument is the zone's name.
    Call(&'static Function),
    /// A function that is written in SQL: an expression whose columns are the arguments. Each is evaluated once.
    Apply(std::sync::Arc<Expr>),
    /// `ARRAY[args]`.
    Array,
    /// Its arguments as one `bytea`, which is equal for two rows just if they are written alike.
    Pack,
    /// Likewise, but hashed with a secret, so that it tells nothing else of them.
    Veil(std::sync::Arc<[u8; 16]>),
    /// To `ty`. If it depends on a time zone, the zone's name is `args[1]`.
    Cast,
    /// Rounds, pads or checks a value to fit a modifier. An explicit cast cuts text that an assignment refuses.
    Fit {
        modifier: Modifier,
        explicit: bool,
    },
}

/// Which of a statement's literals a constant was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    pub literal: usize,
    pub negated: bool,
}

/// Both sides have the same layout, and compare as their keys do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Comparison {
    /// The same comparison with its sides swapped.
    pub fn flipped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
        }
    }
}

/// What an expression can see besides its input.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub parameters: Vec<Value<'static>>,
    /// The value of [`Op::Now`].
    pub now: i64,
    /// Given only to a statement that [asks](Expr::asks_server) it.
    pub server: Option<std::sync::Arc<dyn crate::function::Server>>,
    /// Given only to a statement that uses one.
    pub sequences: Option<std::sync::Arc<dyn crate::function::Sequences>>,
}

impl Expr {
    pub fn new(ty: Type, op: Op, args: Vec<Self>) -> Self {
        Self { ty, op, args }
    }

    pub fn column(ty: Type, column: usize) -> Self {
        Self::new(ty, Op::Column(column), Vec::new())
    }

    /// With a secret of its own.
    pub fn veil(args: Vec<Self>) -> Self {
        Self::new(Type::Bytea, Op::Veil(rand::random::<[u8; 16]>().into()), args)
    }

    pub fn parameter(ty: Type, parameter: usize) -> Self {
        Self::new(ty, Op::Parameter(parameter), Vec::new())
    }

    pub fn constant(ty: Type, value: Value<'_>) -> Self {
        Self::new(ty, Op::Constant(Row::from_iter([value]), None), Vec::new())
    }

    pub fn compare(self, comparison: Comparison, other: Self) -> Self {
        Self::new(Type::Bool, Op::Compare(comparison), vec![self, other])
    }

    pub fn as_column(&self) -> Option<usize> {
        if let Op::Column(column) = self.op { Some(column) } else { None }
    }

    pub fn as_constant(&self) -> Option<Value<'_>> {
        if let Op::Constant(value, _) = &self.op { value.values().next() } else { None }
    }

    /// The arguments without the session's zone, which a function may take after them.
    pub(crate) fn written_args(&self) -> &[Self] {
        let is_zoned = matches!(self.op, Op::Call(function) if function.zoned);
        &self.args[..self.args.len() - usize::from(is_zoned)]
    }

    /// Whether this or any expression within it passes `test`.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self) || self.args.iter().any(|arg| arg.any(test))
    }

    /// Visits every expression within this one, innermost first.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Self)) {
        self.args.iter_mut().for_each(|arg| arg.rewrite(change));
        change(self);
    }

    pub fn for_each_column(&self, visit: &mut impl FnMut(usize)) {
        self.as_column().map(&mut *visit);
        self.args.iter().for_each(|arg| arg.for_each_column(visit));
    }
}
