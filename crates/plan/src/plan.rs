//! How a query runs: a graph of operators, as plain data. Columns here are positions in an operator's input.

use std::sync::Arc;

use tidewatch_types::key::Direction;
use tidewatch_types::{Expr, TableId, Type};

use crate::AggregateFunction;

/// An operator and all that feeds it. Clones are the same operator, so one may feed several others.
#[derive(Clone, Debug)]
pub struct Plan(Arc<Node>);

#[derive(Debug)]
pub struct Node {
    pub operator: Operator,
    pub inputs: Vec<Plan>,
    pub types: Vec<Type>,
    /// Whether the first column is a binding's id. Rows without one serve all of a template's bindings.
    pub bound: bool,
}

#[derive(Clone, Debug)]
pub enum Operator {
    /// One row with no columns.
    Unit,
    /// A row for each of a template's bindings: its id, then its constants.
    Bindings,
    Map(Arc<Map>),
    Expand(Arc<Expand>),
    Match(Arc<Match>),
    Join(Arc<Join>),
    Aggregate(Arc<Grouping>),
    Top(Arc<Top>),
    /// The rows of all inputs.
    Union,
}

/// Keeps the rows that pass each filter in turn, and computes `outputs` from them.
#[derive(Clone, Debug)]
pub struct Map {
    pub filters: Vec<Expr>,
    pub outputs: Vec<Expr>,
}

/// Makes any number of rows from each input row: its columns `keep`, then the generated ones.
#[derive(Debug)]
pub struct Expand {
    pub keep: Vec<usize>,
    pub generator: Generator,
}

#[derive(Debug)]
pub enum Generator {
    Values(Vec<Vec<Expr>>),
    /// The arguments of `generate_series`.
    Series(Vec<Expr>),
    /// An array's elements, without repeats.
    Members(Expr),
}

/// Joins the input to a table: the input's columns `keep`, then the table's `columns`.
///
/// An input row finds its table rows in `index`. A changed table row finds its input rows in the match index.
#[derive(Debug)]
pub struct Match {
    pub table: TableId,
    /// The index's columns. With none, the table is scanned.
    pub index: Vec<usize>,
    /// Pairs of an input column and the table column that it equals, in the table's order.
    pub equal: Vec<(usize, usize)>,
    pub range: Option<Range>,
    pub keep: Vec<usize>,
    /// In the table's order.
    pub columns: Vec<usize>,
}

/// Narrows a join to about the rows whose `column` lies between two columns of the left input. A filter after the
/// join makes it exact.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub column: usize,
    pub lower: Option<usize>,
    pub upper: Option<usize>,
}

/// Joins two inputs: the columns `keep[0]` of the left, then `keep[1]` of the right.
#[derive(Debug)]
pub struct Join {
    /// The columns of each side that must be equal, and not NULL.
    pub keys: [Vec<usize>; 2],
    pub range: Option<Range>,
    pub keep: [Vec<usize>; 2],
}

/// Groups the input by its first `group` columns: those, then a column for each aggregate.
///
/// A second input, if there is one, lists groups that exist even when they have no rows.
#[derive(Debug)]
pub struct Grouping {
    pub group: usize,
    pub aggregates: Vec<AggregateCall>,
}

#[derive(Clone, Copy, Debug)]
pub struct AggregateCall {
    pub function: AggregateFunction,
    pub argument: usize,
    pub argument_type: Type,
    pub ty: Type,
}

/// Sorts the rows that agree in their first `partition` columns, and keeps a stretch of them.
#[derive(Debug)]
pub struct Top {
    pub partition: usize,
    pub order: Vec<(usize, Direction)>,
    /// In a live plan, a count that depends on the binding is a column of the partition.
    pub limit: Expr,
    pub offset: Expr,
}

/// A template's plan. Its rows are a binding's id, the query's `outputs` columns, and then hidden ones.
#[derive(Debug)]
pub struct LivePlan {
    pub root: Plan,
    pub outputs: usize,
    /// The columns that tell one row of a result from another, if there are any such.
    pub identity: Option<Vec<usize>>,
    pub order: Vec<(usize, Direction)>,
    /// Gives the same rows as `root`, in order, when run once. There is one only if that costs about as much as
    /// reading a stored result would, so that none need be stored.
    pub snapshot: Option<Plan>,
}

impl Plan {
    pub(crate) fn new(node: Node) -> Self {
        Self(Arc::new(node))
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Every operator once, each after its inputs.
    pub fn nodes(&self) -> Vec<&Self> {
        fn visit<'a>(plan: &'a Plan, seen: &mut Vec<&'a Plan>) {
            if !seen.iter().any(|other| other.is_same(plan)) {
                plan.inputs.iter().for_each(|input| visit(input, seen));
                seen.push(plan);
            }
        }
        let mut seen = Vec::new();
        visit(self, &mut seen);
        seen
    }

    /// The indexes that the plan reads, each as a table and its columns.
    pub fn indexes(&self) -> Vec<(TableId, Vec<usize>)> {
        let index = |node: &Self| match &node.operator {
            Operator::Match(spec) if !spec.index.is_empty() => Some((spec.table, spec.index.clone())),
            _ => None,
        };
        let mut indexes: Vec<_> = self.nodes().into_iter().filter_map(index).collect();
        indexes.sort();
        indexes.dedup();
        indexes
    }
}

impl std::ops::Deref for Plan {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}
