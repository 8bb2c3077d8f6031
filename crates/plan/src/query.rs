//! What a query means, with names and types resolved and nothing yet decided about how to run it.

use std::collections::BTreeSet;

use tidewatch_types::key::Direction;
use tidewatch_types::{Expr, TableId, Type};

/// Names a column throughout one query, so that rewriting a query never renumbers it. Ids start at 1.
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
    /// `generate_series(start, stop, step)`, and a time zone's name if the column is a `timestamptz`.
    Series {
        column: (ColumnId, Type),
        args: Vec<Expr>,
    },
    /// The cross product. Of no relations, it is one row with no columns.
    Product(Vec<Relation>),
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
    /// `ORDER BY … LIMIT … OFFSET`. The counts are `bigint`s that use no column; NULL means that there is none.
    Top {
        input: Box<Relation>,
        order: Vec<SortKey>,
        limit: Expr,
        offset: Expr,
    },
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

/// One list of a relation's expressions, for shared and for mutable borrows.
macro_rules! own_exprs {
    ($relation:expr, $iter:ident, $($mut:tt)?) => {
        match $relation {
            Relation::Table { .. } | Relation::Product(_) => Vec::new(),
            Relation::Values { rows, .. } => rows.$iter().flatten().collect(),
            Relation::Series { args, .. } => args.$iter().collect(),
            Relation::Filter { predicate, .. } => vec![predicate],
            Relation::Compute { columns, .. } => columns.$iter().map(|(_, expr)| expr).collect(),
            Relation::Aggregate { group, aggregates, .. } => {
                let arguments = aggregates.$iter().map(|(_, aggregate)| &$($mut)? aggregate.argument);
                group.$iter().map(|(_, expr)| expr).chain(arguments).collect()
            }
            Relation::Top { order, limit, offset, .. } => {
                order.$iter().map(|key| &$($mut)? key.expr).chain([limit, offset]).collect()
            }
        }
    };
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
    pub fn exprs(&self) -> Vec<&Expr> {
        own_exprs!(self, iter,)
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        own_exprs!(self, iter_mut, mut)
    }

    /// The columns that this relation adds to, or has instead of, those of its inputs.
    fn own_columns(&self) -> Vec<ColumnId> {
        fn ids<T>(columns: &[(ColumnId, T)]) -> Vec<ColumnId> {
            columns.iter().map(|(column, _)| *column).collect()
        }
        match self {
            Self::Table { columns, .. } | Self::Values { columns, .. } => ids(columns),
            Self::Series { column, .. } => vec![column.0],
            Self::Compute { columns, .. } => ids(columns),
            Self::Aggregate { group, aggregates, .. } => [ids(group), ids(aggregates)].concat(),
            Self::Product(_) | Self::Filter { .. } | Self::Top { .. } => Vec::new(),
        }
    }

    pub fn columns(&self) -> BTreeSet<ColumnId> {
        let passed = if matches!(self, Self::Aggregate { .. }) { &[] } else { self.inputs() };
        passed.iter().flat_map(Self::columns).chain(self.own_columns()).collect()
    }

    /// The columns that it uses and does not make: those of an enclosing query.
    pub fn free_columns(&self) -> BTreeSet<ColumnId> {
        let (mut used, mut made) = (BTreeSet::new(), BTreeSet::new());
        self.walk(&mut |relation| {
            made.extend(relation.own_columns());
            relation.exprs().iter().for_each(|expr| expr.for_each_column(&mut |column| _ = used.insert(column)));
        });
        &used - &made
    }

    /// An id above that of every column made within it.
    pub fn unused_column(&self) -> ColumnId {
        let mut unused = 0;
        self.walk(&mut |relation| unused = relation.own_columns().iter().fold(unused, |most, id| most.max(id + 1)));
        unused
    }

    /// Visits this relation and all within it, inputs first.
    pub fn walk(&self, visit: &mut impl FnMut(&Self)) {
        self.inputs().iter().for_each(|input| input.walk(visit));
        visit(self);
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
