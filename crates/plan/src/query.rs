//! What a query means, with names and types resolved and nothing yet decided about how to run it.

use tidewatch_types::key::Direction;
use tidewatch_types::{Expr, TableId, Type};

/// Names a column throughout one query, so that rewriting a query never renumbers it.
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
    Table { table: TableId, columns: Vec<(ColumnId, Type)>, key: Option<Vec<usize>> },
    Values { columns: Vec<(ColumnId, Type)>, rows: Vec<Vec<Expr>> },
    /// `generate_series(start, stop, step)`, and a time zone's name if the column is a `timestamptz`.
    Series { column: (ColumnId, Type), args: Vec<Expr> },
    /// The cross product. Of no relations, it is one row with no columns.
    Product(Vec<Relation>),
    Filter { input: Box<Relation>, predicate: Expr },
    /// Adds columns to those of the input.
    Compute { input: Box<Relation>, columns: Vec<(ColumnId, Expr)> },
    /// Has only the columns named here. With no `group`, it has exactly one row.
    Aggregate { input: Box<Relation>, group: Vec<(ColumnId, Expr)>, aggregates: Vec<(ColumnId, Aggregate)> },
    /// `ORDER BY … LIMIT … OFFSET`. The counts are `bigint`s that use no column; NULL means that there is none.
    Top { input: Box<Relation>, order: Vec<SortKey>, limit: Expr, offset: Expr },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    pub expr: Expr,
    pub direction: Direction,
}

/// Rows for which `argument` is NULL are left out. `count(*)` counts a constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    pub function: AggregateFunction,
    pub argument: Expr,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AggregateFunction {
    Count,
    Sum,
    Avg,
    Min,
    Max,
}

impl Query {
    /// Visits each expression, but not those within it.
    pub fn for_each_expr(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.relation.for_each_expr(visit);
        self.outputs.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.expr)).for_each(visit);
    }
}

impl Relation {
    pub fn inputs(&self) -> &[Self] {
        match self {
            Self::Table { .. } | Self::Values { .. } | Self::Series { .. } => &[],
            Self::Product(inputs) => inputs,
            Self::Filter { input, .. }
            | Self::Compute { input, .. }
            | Self::Aggregate { input, .. }
            | Self::Top { input, .. } => std::slice::from_ref(input),
        }
    }

    pub fn inputs_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Table { .. } | Self::Values { .. } | Self::Series { .. } => &mut [],
            Self::Product(inputs) => inputs,
            Self::Filter { input, .. }
            | Self::Compute { input, .. }
            | Self::Aggregate { input, .. }
            | Self::Top { input, .. } => std::slice::from_mut(input),
        }
    }

    /// This relation's own expressions, without those of its inputs.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Table { .. } | Self::Product(_) => Vec::new(),
            Self::Values { rows, .. } => rows.iter_mut().flatten().collect(),
            Self::Series { args, .. } => args.iter_mut().collect(),
            Self::Filter { predicate, .. } => vec![predicate],
            Self::Compute { columns, .. } => columns.iter_mut().map(|(_, expr)| expr).collect(),
            Self::Aggregate { group, aggregates, .. } => {
                let arguments = aggregates.iter_mut().map(|(_, aggregate)| &mut aggregate.argument);
                group.iter_mut().map(|(_, expr)| expr).chain(arguments).collect()
            }
            Self::Top { order, limit, offset, .. } => {
                order.iter_mut().map(|key| &mut key.expr).chain([limit, offset]).collect()
            }
        }
    }

    /// Visits each expression of this relation and its inputs, but not those within it.
    pub fn for_each_expr(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.inputs_mut().iter_mut().for_each(|input| input.for_each_expr(visit));
        self.exprs_mut().into_iter().for_each(visit);
    }

    /// The tables that it reads, once for each mention.
    pub fn tables(&self) -> Vec<TableId> {
        match self {
            Self::Table { table, .. } => vec![*table],
            _ => self.inputs().iter().flat_map(Self::tables).collect(),
        }
    }
}
