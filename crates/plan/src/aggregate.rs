//! Calls of aggregate functions.

use tidewatch_types::{Expr, Type};

use crate::SortKey;

/// In a plan, each of its expressions is a plain column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    pub function: AggregateFunction,
    /// `count(*)` counts a constant.
    pub arguments: Vec<Expr>,
    /// Only rows for which it is true are aggregated.
    pub filter: Option<Expr>,
    pub distinct: bool,
    /// For a function that [minds the order](AggregateFunction::minds_order), the planner adds keys that break ties.
    pub order: Vec<SortKey>,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AggregateFunction {
    Count,
    Sum,
    Avg,
    /// Takes any type, so it also serves to pick the one value of a subquery.
    Min,
    Max,
}

impl AggregateFunction {
    pub fn name(&self) -> &str {
        match self {
            Self::Count => "count",
            Self::Sum => "sum",
            Self::Avg => "avg",
            Self::Min => "min",
            Self::Max => "max",
        }
    }

    /// Whether the same rows in another order can give another result.
    pub fn minds_order(&self) -> bool {
        false
    }
}

impl Aggregate {
    /// A call with one argument and no clauses.
    pub fn plain(function: AggregateFunction, argument: Expr, ty: Type) -> Self {
        Self { function, arguments: vec![argument], filter: None, distinct: false, order: Vec::new(), ty }
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.arguments.iter().chain(&self.filter).chain(self.order.iter().map(|key| &key.expr))
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.arguments.iter_mut().chain(&mut self.filter).chain(self.order.iter_mut().map(|key| &mut key.expr))
    }
}
