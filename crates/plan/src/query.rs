//! What a query means, with names and types resolved and nothing yet decided about how to run it.
//!
//! Any relation may use columns from outside it: those of an enclosing query, or of earlier inputs of an enclosing
//! [`Product`](Relation::Product). It then has rows for each of their rows. That one rule covers `LATERAL`, outer joins
//! and every kind of subquery:
//!
//! | SQL | relation |
//! |---|---|
//! | `a LEFT JOIN b ON p` | `Product [a, Optional (Filter b p)]` |
//! | `WHERE EXISTS (q)`, `WHERE x IN (q)` | `Product [a, Exists q]` |
//! | a subquery in any other expression | `Product [a, Aggregate q]` with no group, so of exactly one row |

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tidewatch_types::expr::Op;
use tidewatch_types::key::Direction;
use tidewatch_types::{Expr, TableId, Type};

use crate::flow::columns_of;
use crate::{Aggregate, WindowCall};

/// Names a column throughout one query, so that rewriting a query never renumbers it. Ids start at 1. A relation may be
/// cloned with its ids, as long as no two copies' columns are ever in scope together.
pub type ColumnId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub relation: Relation,
    pub outputs: Vec<Expr>,
    pub order: Vec<SortKey>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    /// `columns` has all of the table's, in stored order. `key` is the positions of its primary key, if it has one.
    Table {
        table: TableId,
        columns: Vec<(ColumnId, Type)>,
        key: Option<Vec<usize>>,
    },
    Values {
        columns: Vec<(ColumnId, Type)>,
        rows: Vec<Vec<Expr>>,
    },
    /// `generate_series(start, stop, step)`, and a time zone's name if the values are `timestamptz`s. A second column, if
    /// there is one, is a `bigint` that counts the rows from 1.
    Series {
        columns: Vec<(ColumnId, Type)>,
        args: Vec<Expr>,
    },
    /// The elements of arrays side by side, the shorter padded with NULL. There is a column for each array, and last a
    /// `bigint` that counts the rows from 1.
    Unnest {
        columns: Vec<(ColumnId, Type)>,
        arrays: Vec<Expr>,
    },
    /// The cross product. Of no relations, it is one row with no columns.
    Product(Vec<Relation>),
    /// The input's rows, or one row of NULLs if it has none.
    Optional(Box<Relation>),
    /// One row with no columns if the input has any rows, and otherwise none.
    Exists(Box<Relation>),
    /// The input's rows. Nothing from outside it that could fail is evaluated for the rows that it drops.
    Barrier(Box<Relation>),
    Filter {
        input: Box<Relation>,
        predicate: Expr,
    },
    /// Adds columns to those of the input.
    Compute {
        input: Box<Relation>,
        columns: Vec<(ColumnId, Expr)>,
    },
    /// Has only the columns named here. With no `group`, it has exactly one row.
    Aggregate {
        input: Box<Relation>,
        group: Vec<(ColumnId, Expr)>,
        aggregates: Vec<(ColumnId, Aggregate)>,
    },
    /// `ORDER BY … LIMIT … OFFSET` within each `partition`, whose columns it adds to the input's. The counts are `bigint`s
    /// that use no column of the input; NULL means that there is none.
    Top {
        input: Box<Relation>,
        partition: Vec<(ColumnId, Expr)>,
        order: Vec<SortKey>,
        limit: Expr,
        offset: Expr,
    },
    /// Adds a column for each call to those of the input.
    Window {
        input: Box<Relation>,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        calls: Vec<(ColumnId, WindowCall)>,
    },
    /// `UNION ALL`. Has only `columns`, for which each branch has a list of `outputs`. `key` is those of them in which no
    /// two rows agree, if there are any such.
    Union {
        columns: Vec<(ColumnId, Type)>,
        branches: Vec<Relation>,
        outputs: Vec<Vec<Expr>>,
        key: Option<Vec<ColumnId>>,
    },
    /// The rows of the first branch, and for each row so far the rows of the second, which sees that row as `columns`.
    /// If `distinct`, a row that has been seen is dropped.
    Recursive {
        columns: Vec<(ColumnId, Type)>,
        branches: Box<[Relation; 2]>,
        outputs: [Vec<Expr>; 2],
        distinct: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SortKey {
    pub expr: Expr,
    pub direction: Direction,
}

impl Query {
    /// Visits each expression, but not those within it.
    pub fn for_each_expr(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.relation.for_each_expr(visit);
        self.outputs.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.expr)).for_each(visit);
    }

    fn own_exprs(&self) -> impl Iterator<Item = &Expr> {
        self.outputs.iter().chain(self.order.iter().map(|key| &key.expr))
    }

    /// Whether any expression passes `test`, which is not given those within them.
    pub fn any_expr(&self, mut test: impl FnMut(&Expr) -> bool) -> bool {
        let mut found = self.own_exprs().any(&mut test);
        self.relation.walk(&mut |relation| found = found || relation.exprs().into_iter().any(&mut test));
        found
    }

    /// The columns that it uses from outside it.
    pub fn free_columns(&self) -> BTreeSet<ColumnId> {
        &(&columns_of(self.own_exprs()) - &self.relation.columns()) | &self.relation.free_columns()
    }

    /// Changes the id of each column, wherever it is made or used.
    pub fn renumber(&mut self, id: &impl Fn(ColumnId) -> ColumnId) {
        self.relation.rewrite(&mut |relation| relation.ids_mut().into_iter().for_each(|own| *own = id(*own)));
        self.for_each_expr(&mut |expr| {
            expr.rewrite(&mut |part| {
                if let Op::Column(column) = &mut part.op {
                    *column = id(*column);
                }
            });
        });
    }
}

/// One list of a relation's inputs, for shared and for mutable borrows.
macro_rules! inputs {
    ($relation:expr, $one:path, $($mut:tt)?) => {
        match $relation {
            Relation::Table { .. } | Relation::Values { .. } | Relation::Series { .. } | Relation::Unnest { .. } => {
                &$($mut)? []
            }
            Relation::Product(inputs) | Relation::Union { branches: inputs, .. } => inputs,
            Relation::Recursive { branches, .. } => &$($mut)? branches[..],
            Relation::Optional(input)
            | Relation::Exists(input)
            | Relation::Barrier(input)
            | Relation::Filter { input, .. }
            | Relation::Compute { input, .. }
            | Relation::Aggregate { input, .. }
            | Relation::Top { input, .. }
            | Relation::Window { input, .. } => $one(input),
        }
    };
}

/// Likewise for its own expressions.
macro_rules! exprs {
    ($relation:expr, $iter:ident, $exprs:ident, $($mut:tt)?) => {
        match $relation {
            Relation::Table { .. } | Relation::Product(_) | Relation::Optional(_) => Vec::new(),
            Relation::Exists(_) | Relation::Barrier(_) => Vec::new(),
            Relation::Values { rows, .. } | Relation::Union { outputs: rows, .. } => rows.$iter().flatten().collect(),
            Relation::Recursive { outputs, .. } => outputs.$iter().flatten().collect(),
            Relation::Series { args, .. } | Relation::Unnest { arrays: args, .. } => args.$iter().collect(),
            Relation::Filter { predicate, .. } => vec![predicate],
            Relation::Compute { columns, .. } => columns.$iter().map(|(_, expr)| expr).collect(),
            Relation::Aggregate { group, aggregates, .. } => {
                let called = aggregates.$iter().flat_map(|(_, aggregate)| aggregate.$exprs());
                group.$iter().map(|(_, expr)| expr).chain(called).collect()
            }
            Relation::Top { partition, order, limit, offset, .. } => {
                let order = order.$iter().map(|key| &$($mut)? key.expr);
                partition.$iter().map(|(_, expr)| expr).chain(order).chain([limit, offset]).collect()
            }
            Relation::Window { partition, order, calls, .. } => {
                let called = calls.$iter().flat_map(|(_, call)| call.$exprs());
                partition.$iter().chain(order.$iter().map(|key| &$($mut)? key.expr)).chain(called).collect()
            }
        }
    };
}

impl Relation {
    /// One row with no columns.
    pub fn unit() -> Self {
        Self::Product(Vec::new())
    }

    pub fn filter(self, predicate: Expr) -> Self {
        Self::Filter { input: Box::new(self), predicate }
    }

    /// Adds columns, if there are any to add.
    pub fn compute(self, columns: Vec<(ColumnId, Expr)>) -> Self {
        if columns.is_empty() { self } else { Self::Compute { input: Box::new(self), columns } }
    }

    /// Sorts each partition, and keeps its first `limit` rows or else all.
    pub fn top(self, partition: Vec<(ColumnId, Expr)>, order: Vec<SortKey>, limit: Option<i64>) -> Self {
        let [limit, offset] = [limit, None].map(|count| Expr::constant(Type::Int8, count.into()));
        Self::Top { input: Box::new(self), partition, order, limit, offset }
    }

    pub fn inputs(&self) -> &[Self] {
        inputs!(self, std::slice::from_ref,)
    }

    pub fn inputs_mut(&mut self) -> &mut [Self] {
        inputs!(self, std::slice::from_mut, mut)
    }

    /// This relation's own expressions, without those of its inputs.
    pub fn exprs(&self) -> Vec<&Expr> {
        exprs!(self, iter, exprs,)
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        exprs!(self, iter_mut, exprs_mut, mut)
    }

    /// The columns that this relation adds to, or has instead of, those of its inputs.
    fn own_columns(&self) -> Vec<(ColumnId, Type)> {
        let typed = |(id, expr): &(ColumnId, Expr)| (*id, expr.ty);
        match self {
            Self::Table { columns, .. }
            | Self::Values { columns, .. }
            | Self::Series { columns, .. }
            | Self::Unnest { columns, .. }
            | Self::Union { columns, .. }
            | Self::Recursive { columns, .. } => columns.clone(),
            Self::Compute { columns, .. } | Self::Top { partition: columns, .. } => columns.iter().map(typed).collect(),
            Self::Aggregate { group, aggregates, .. } => {
                group.iter().map(typed).chain(aggregates.iter().map(|(id, call)| (*id, call.ty))).collect()
            }
            Self::Window { calls, .. } => calls.iter().map(|(id, call)| (*id, call.ty)).collect(),
            Self::Product(_) | Self::Optional(_) | Self::Exists(_) | Self::Barrier(_) | Self::Filter { .. } => {
                Vec::new()
            }
        }
    }

    /// Each mention of a column by this relation itself, other than in an expression.
    fn ids_mut(&mut self) -> Vec<&mut ColumnId> {
        fn ids<T>(columns: &mut [(ColumnId, T)]) -> impl Iterator<Item = &mut ColumnId> {
            columns.iter_mut().map(|(id, _)| id)
        }
        match self {
            Self::Table { columns, .. }
            | Self::Values { columns, .. }
            | Self::Series { columns, .. }
            | Self::Unnest { columns, .. }
            | Self::Recursive { columns, .. } => ids(columns).collect(),
            Self::Union { columns, key, .. } => ids(columns).chain(key.iter_mut().flatten()).collect(),
            Self::Compute { columns, .. } | Self::Top { partition: columns, .. } => ids(columns).collect(),
            Self::Aggregate { group, aggregates, .. } => ids(group).chain(ids(aggregates)).collect(),
            Self::Window { calls, .. } => ids(calls).collect(),
            Self::Product(_) | Self::Optional(_) | Self::Exists(_) | Self::Barrier(_) | Self::Filter { .. } => {
                Vec::new()
            }
        }
    }

    /// Those that it passes on from its inputs, and then its own.
    pub fn typed_columns(&self) -> Vec<(ColumnId, Type)> {
        let hides =
            matches!(self, Self::Aggregate { .. } | Self::Exists(_) | Self::Union { .. } | Self::Recursive { .. });
        let passed = if hides { &[] } else { self.inputs() };
        passed.iter().flat_map(Self::typed_columns).chain(self.own_columns()).collect()
    }

    pub fn columns(&self) -> BTreeSet<ColumnId> {
        self.typed_columns().into_iter().map(|(id, _)| id).collect()
    }

    /// The columns that it uses and does not make: those from outside it.
    pub fn free_columns(&self) -> BTreeSet<ColumnId> {
        let (mut used, mut made) = (BTreeSet::new(), BTreeSet::new());
        self.walk(&mut |relation| {
            made.extend(relation.own_columns().into_iter().map(|(id, _)| id));
            relation.exprs().iter().for_each(|expr| expr.for_each_column(&mut |column| _ = used.insert(column)));
        });
        &used - &made
    }

    /// An id above that of every column made within it.
    pub fn unused_column(&self) -> ColumnId {
        let mut unused = 0;
        self.walk(&mut |relation| {
            unused = relation.own_columns().iter().fold(unused, |most, (id, _)| most.max(id + 1))
        });
        unused
    }

    /// Whether it has exactly one row, whatever the tables hold.
    pub fn is_single_row(&self) -> bool {
        matches!(self, Self::Aggregate { group, .. } if group.is_empty())
    }

    /// How many relations lie within each other, at most.
    pub fn height(&self) -> usize {
        1 + self.inputs().iter().map(Self::height).max().unwrap_or(0)
    }

    /// Visits this relation and all within it, inputs first.
    pub fn walk(&self, visit: &mut impl FnMut(&Self)) {
        self.inputs().iter().for_each(|input| input.walk(visit));
        visit(self);
    }

    /// Like [`walk`](Self::walk), and may replace what it visits.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Self)) {
        self.inputs_mut().iter_mut().for_each(|input| input.rewrite(change));
        change(self);
    }

    /// Visits each expression of this relation and its inputs, but not those within it.
    pub fn for_each_expr(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.rewrite(&mut |relation| relation.exprs_mut().into_iter().for_each(&mut *visit));
    }

    /// The tables that it reads, once for each mention.
    pub fn tables(&self) -> Vec<TableId> {
        match self {
            Self::Table { table, .. } => vec![*table],
            _ => self.inputs().iter().flat_map(Self::tables).collect(),
        }
    }
}
