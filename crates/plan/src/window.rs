//! Calls of window functions.

use tidewatch_types::{Expr, Type};

use crate::Aggregate;

/// In a plan, each of its expressions is a plain column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WindowCall {
    pub function: WindowFunction,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    /// Over the whole partition.
    Aggregate(Aggregate),
}

impl WindowCall {
    pub fn name(&self) -> &str {
        match &self.function {
            WindowFunction::RowNumber => "row_number",
            WindowFunction::Rank => "rank",
            WindowFunction::DenseRank => "dense_rank",
            WindowFunction::Aggregate(aggregate) => aggregate.function.name(),
        }
    }

    /// Whether it counts up from 1 along the order, and looks at no later row.
    pub fn is_ranking(&self) -> bool {
        matches!(self.function, WindowFunction::RowNumber | WindowFunction::Rank | WindowFunction::DenseRank)
    }

    pub fn exprs(&self) -> Vec<&Expr> {
        if let WindowFunction::Aggregate(aggregate) = &self.function { aggregate.exprs().collect() } else { Vec::new() }
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match &mut self.function {
            WindowFunction::Aggregate(aggregate) => aggregate.exprs_mut().collect(),
            _ => Vec::new(),
        }
    }
}
