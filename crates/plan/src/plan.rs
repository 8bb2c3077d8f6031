//! How a query runs: a graph of operators, as plain data. Columns here are positions in an operator's input.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidewatch_types::key::Direction;
use tidewatch_types::{Expr, TableId, Type};

use crate::{Aggregate, WindowCall};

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Operator {
    /// One row with no columns.
    Unit,
    /// A row for each of a template's bindings: its id, then its constants.
    Bindings,
    /// In a streaming plan, the rows of the stage before.
    Input,
    Map(Arc<Map>),
    Expand(Arc<Expand>),
    Match(Arc<Match>),
    Join(Arc<Join>),
    Aggregate(Arc<Grouping>),
    Top(Arc<Top>),
    Window(Arc<Windowing>),
    /// The rows of all inputs.
    Union,
    /// Its input's rows, computed once however many operators read them.
    Share,
    Recurse(Arc<Recursion>),
    /// The rows that a [`Recursion`] sends round again: its own columns, then their depth.
    Working,
}

impl Operator {
    /// Whether, in a live plan, it keeps rows of its own.
    pub fn holds_rows(&self) -> bool {
        matches!(self, Self::Join(_) | Self::Aggregate(_) | Self::Top(_) | Self::Window(_) | Self::Recurse(_))
    }
}

/// Keeps the rows that pass each filter in turn, and computes `outputs` from them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Map {
    pub filters: Vec<Expr>,
    pub outputs: Vec<Expr>,
}

/// Makes any number of rows from each input row: its columns `keep`, then the generated ones.
#[derive(Debug, Serialize, Deserialize)]
pub struct Expand {
    pub keep: Vec<usize>,
    pub generator: Generator,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Generator {
    Values(Vec<Vec<Expr>>),
    /// The arguments of `generate_series`. If a second column is generated, it is the value's place from 1.
    Series(Vec<Expr>),
    /// Arrays' elements side by side, and their place from 1.
    Unnest(Vec<Expr>),
    /// An array's elements, without repeats.
    Members(Expr),
}

/// Joins the input to a table: the input's columns `keep`, then the table's `columns`.
///
/// An input row finds its table rows in `index`. A changed table row finds its input rows in the match index.
#[derive(Debug, Serialize, Deserialize)]
pub struct Match {
    pub table: TableId,
    /// The index's columns. With none, the table is scanned.
    pub index: Vec<usize>,
    /// Likewise, of one that serves less well but already exists, if the plan may start before `index` does.
    pub stopgap: Option<Vec<usize>>,
    /// If the table is a stream, the positions of ROWTIME and of the row number. It then has no index, and all of a batch
    /// of input rows share one pass over it, or over the part that a `range` of ROWTIME picks.
    pub stream: Option<(usize, usize)>,
    /// Pairs of an input column and the table column that it equals, in the table's order.
    pub equal: Vec<(usize, usize)>,
    pub range: Option<Range>,
    pub keep: Vec<usize>,
    /// In the table's order.
    pub columns: Vec<usize>,
    /// Whether an input row that finds none is kept, with NULLs. Never in a live plan, nor with a stream or a range.
    pub outer: bool,
}

impl Match {
    /// Whether every input row is paired with every row of the table.
    pub fn is_scan(&self) -> bool {
        self.equal.is_empty() && self.range.is_none()
    }
}

/// Narrows a join to about the rows whose `column` lies between two columns of the left input. A filter after the
/// join makes it exact.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Range {
    pub column: usize,
    pub lower: Option<usize>,
    pub upper: Option<usize>,
}

/// Joins two inputs: the columns `keep[0]` of the left, then `keep[1]` of the right.
#[derive(Debug, Serialize, Deserialize)]
pub struct Join {
    /// The columns of each side that must be equal, and not NULL.
    pub keys: [Vec<usize>; 2],
    pub range: Option<Range>,
    pub keep: [Vec<usize>; 2],
    /// Whether a left row with no partner is kept, with NULLs on the right. Such a join has no range.
    pub outer: bool,
    /// If set, only this many of the left's kept columns outlive the filter that makes the range exact. So when only a
    /// row's bounds change, the right rows that stay within them need not be touched.
    pub steady: Option<usize>,
}

/// Groups the input by its first `group` columns: those, then a column for each aggregate.
///
/// A second input, if there is one, lists groups that exist even when they have no rows.
#[derive(Debug, Serialize, Deserialize)]
pub struct Grouping {
    pub group: usize,
    pub aggregates: Vec<Aggregate>,
}

/// Sorts the rows that agree in their first `partition` columns, and keeps a stretch of them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Top {
    pub partition: usize,
    pub order: Vec<(usize, Direction)>,
    /// In a live plan, a count that depends on the binding is a column of the partition.
    pub limit: Expr,
    pub offset: Expr,
}

/// Sorts the rows that agree in their first `partition` columns, and adds a column for each call.
#[derive(Debug, Serialize, Deserialize)]
pub struct Windowing {
    pub partition: usize,
    /// Rows that agree in these are peers.
    pub order: Vec<(usize, Direction)>,
    /// Orders peers. Rows that agree in these too are ordered by their packed values.
    pub ties: Vec<(usize, Direction)>,
    pub calls: Vec<WindowCall>,
    /// A call and a column of the partition. Rows whose rank by that call is above that column's value, or all rows if it
    /// is NULL, are left out. All calls are then rankings.
    pub cutoff: Option<(usize, usize)>,
}

/// The rows of the first input, and of the second, which is computed from `working` and has its columns.
#[derive(Debug, Serialize, Deserialize)]
pub struct Recursion {
    pub working: Plan,
    pub distinct: bool,
}

/// A template's plan. Its rows are a binding's id, the query's `outputs` columns, and then hidden ones.
#[derive(Debug, Serialize, Deserialize)]
pub struct LivePlan {
    pub root: Plan,
    /// The types of a binding's id and constants.
    pub binding: Vec<Type>,
    pub outputs: usize,
    /// The columns that tell one row of a result from another, if there are any such.
    pub identity: Option<Vec<usize>>,
    pub order: Vec<(usize, Direction)>,
    /// Gives the same rows as `root`, in order, when run once. There is one only if that costs about as much as
    /// reading a stored result would, so that none need be stored.
    pub snapshot: Option<Plan>,
    /// What it computes from the time and the parameters alone.
    pub readings: Vec<Expr>,
}

/// How a template runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TemplatePlan {
    Live(Arc<LivePlan>),
    Stream(Arc<crate::StreamPlan>),
}

impl TemplatePlan {
    pub fn as_live(&self) -> Option<&Arc<LivePlan>> {
        if let Self::Live(plan) = self { Some(plan) } else { None }
    }

    /// Whether each binding's whole result is held, for snapshots.
    pub fn keeps_results(&self) -> bool {
        self.as_live().is_some_and(|plan| plan.snapshot.is_none())
    }

    /// What it computes from the time and the parameters alone.
    pub fn readings(&self) -> &[Expr] {
        self.as_live().map_or(&[], |plan| &plan.readings)
    }

    /// The plans that it is made of.
    pub fn parts(&self) -> Vec<&Plan> {
        match self {
            Self::Live(plan) => vec![&plan.root],
            Self::Stream(plan) => plan.plans().collect(),
        }
    }
}

impl Plan {
    pub(crate) fn new(operator: Operator, inputs: Vec<Self>, types: Vec<Type>, bound: bool) -> Self {
        Self(Arc::new(Node { operator, inputs, types, bound }))
    }

    /// Stands for the rows of a stage of a streaming plan.
    pub fn input(types: Vec<Type>) -> Self {
        Self::new(Operator::Input, Vec::new(), types, false)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether, in a live plan, its rows change only when the bindings do.
    pub fn is_seed(&self) -> bool {
        use Operator::{Bindings, Expand, Map, Share, Unit};
        self.nodes().iter().all(|node| matches!(node.operator, Unit | Bindings | Map(_) | Expand(_) | Share))
    }

    /// Every operator once, each after its inputs.
    pub fn nodes(&self) -> Vec<&Self> {
        fn visit<'a>(plan: &'a Plan, seen: &mut HashSet<*const Node>, nodes: &mut Vec<&'a Plan>) {
            if seen.insert(Arc::as_ptr(&plan.0)) {
                plan.inputs.iter().for_each(|input| visit(input, seen, nodes));
                nodes.push(plan);
            }
        }
        let mut nodes = Vec::new();
        visit(self, &mut HashSet::new(), &mut nodes);
        nodes
    }

    pub fn tables(&self) -> BTreeSet<TableId> {
        let table = |node: &Self| if let Operator::Match(spec) = &node.operator { Some(spec.table) } else { None };
        self.nodes().into_iter().filter_map(table).collect()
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
