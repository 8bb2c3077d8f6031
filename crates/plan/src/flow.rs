//! A plan under construction, whose columns are still known by id.

use std::collections::BTreeSet;
use std::sync::Arc;

use tidewatch_types::expr::Op;
use tidewatch_types::{Expr, Type};

use crate::{ColumnId, Expand, Generator, Map, Operator, Plan};

pub(crate) type Columns = BTreeSet<ColumnId>;

/// The id of the column that holds a binding's id. Columns are laid out in order of id, so it comes first.
pub(crate) const BINDING: ColumnId = 0;

pub(crate) fn columns_of<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Columns {
    let mut columns = Columns::new();
    for expr in exprs {
        expr.for_each_column(&mut |column| _ = columns.insert(column));
    }
    columns
}

pub(crate) fn typed(columns: &[(ColumnId, Expr)]) -> Vec<(ColumnId, Type)> {
    columns.iter().map(|(column, expr)| (*column, expr.ty)).collect()
}

#[derive(Clone)]
pub(crate) struct Flow {
    plan: Plan,
    pub columns: Vec<ColumnId>,
    /// Held back so that they share one operator with the next projection.
    filters: Vec<Expr>,
    /// About how many rows there are; in a template, for each binding.
    pub rows: f64,
}

impl Flow {
    pub fn new(operator: Operator, inputs: Vec<Plan>, columns: Vec<(ColumnId, Type)>, rows: f64) -> Self {
        let (columns, types): (Vec<_>, _) = columns.into_iter().unzip();
        let bound = columns.first() == Some(&BINDING);
        Self { plan: Plan::new(operator, inputs, types, bound), columns, filters: Vec::new(), rows }
    }

    /// The rows of flows that have the same columns.
    pub fn union(flows: &[Self]) -> Self {
        let rows = flows.iter().map(|flow| flow.rows).sum();
        Self::new(Operator::Union, flows.iter().map(Self::plan).collect(), flows[0].typed_columns(), rows)
    }

    /// The output of an operator that keeps its input's columns, and may add some.
    pub fn through(&self, operator: Operator, added: Vec<(ColumnId, Type)>) -> Self {
        Self::new(operator, vec![self.plan()], [self.typed_columns(), added].concat(), self.rows)
    }

    /// The same rows, for use in more than one place.
    pub fn shared(self) -> Self {
        if self.plan.inputs.is_empty() { self } else { self.through(Operator::Share, Vec::new()) }
    }

    pub fn typed_columns(&self) -> Vec<(ColumnId, Type)> {
        self.columns.iter().copied().zip(self.plan.types.iter().copied()).collect()
    }

    pub fn is_seed(&self) -> bool {
        self.plan.is_seed()
    }

    pub fn has(&self, column: ColumnId) -> bool {
        self.columns.contains(&column)
    }

    pub fn can_evaluate(&self, expr: &Expr) -> bool {
        !expr.any(&mut |part| part.as_column().is_some_and(|column| !self.has(column)))
    }

    pub fn position(&self, column: ColumnId) -> usize {
        self.columns.iter().position(|&other| other == column).expect("a needed column is kept")
    }

    pub fn positions<'a>(&self, columns: impl IntoIterator<Item = &'a ColumnId>) -> Vec<usize> {
        columns.into_iter().map(|&column| self.position(column)).collect()
    }

    pub fn typed(&self, column: ColumnId) -> (ColumnId, Type) {
        (column, self.plan.types[self.position(column)])
    }

    pub fn expr(&self, column: ColumnId) -> Expr {
        Expr::column(self.typed(column).1, column)
    }

    /// Those of `wanted` that this has.
    pub fn among(&self, wanted: &Columns) -> Vec<ColumnId> {
        wanted.iter().copied().filter(|&column| self.has(column)).collect()
    }

    /// Turns ids into positions.
    pub fn resolve(&self, mut expr: Expr) -> Expr {
        expr.rewrite(&mut |part| {
            if let Op::Column(column) = &mut part.op {
                *column = self.position(*column);
            }
        });
        expr
    }

    pub fn filter(&mut self, predicate: Expr) {
        self.filters.push(predicate);
    }

    /// Has exactly these columns, in this order.
    pub fn project(mut self, outputs: Vec<(ColumnId, Expr)>) -> Self {
        let filters: Vec<_> = std::mem::take(&mut self.filters).into_iter().map(|expr| self.resolve(expr)).collect();
        let columns = typed(&outputs);
        let mut outputs: Vec<_> = outputs.into_iter().map(|(_, expr)| self.resolve(expr)).collect();
        let picks: Option<Vec<_>> = outputs.iter().map(Expr::as_column).collect();
        let mut map = (filters, self.plan.clone());
        if let Some(picks) = picks.filter(|_| map.0.is_empty()) {
            if picks.iter().copied().eq(0..self.columns.len())
                && columns.first().is_some_and(|c| c.0 == BINDING) == self.plan.bound
            {
                return Self { columns: columns.into_iter().map(|(column, _)| column).collect(), ..self };
            }
            // Picking from a map's columns is that map with fewer outputs.
            if let Operator::Map(earlier) = &self.plan.operator
                && !earlier.outputs.iter().any(Expr::is_volatile)
            {
                outputs = picks.iter().map(|&pick| earlier.outputs[pick].clone()).collect();
                map = (earlier.filters.clone(), self.plan.inputs[0].clone());
            }
        }
        Self::new(Operator::Map(Arc::new(Map { filters: map.0, outputs })), vec![map.1], columns, self.rows)
    }

    /// Has exactly these columns, in this order.
    pub fn select(self, columns: &[ColumnId]) -> Self {
        let outputs = columns.iter().map(|&column| (column, self.expr(column))).collect();
        self.project(outputs)
    }

    /// Has those of its columns that are `wanted`, and then the `added` ones.
    pub fn extend(self, wanted: &Columns, added: Vec<(ColumnId, Expr)>) -> Self {
        let kept = self.among(wanted).into_iter().map(|column| (column, self.expr(column)));
        let outputs = kept.chain(added).collect();
        self.project(outputs)
    }

    /// Has those of its columns that are `wanted`, and the `made` ones: about so many `rows` for each that it had.
    pub fn expand(
        self,
        wanted: &Columns,
        made: &[(ColumnId, Type)],
        rows: f64,
        uses: &Columns,
        generator: impl Fn(&Self) -> Generator,
    ) -> Self {
        let flow = self.settle(&(wanted | uses));
        let kept = flow.among(wanted);
        let operator = Operator::Expand(Arc::new(Expand { keep: flow.positions(&kept), generator: generator(&flow) }));
        let columns = kept.iter().map(|&column| flow.typed(column)).chain(made.iter().copied()).collect();
        Self::new(operator, vec![flow.plan()], columns, flow.rows * rows)
    }

    /// Has at least those of its columns that are `wanted`, with its filters applied.
    pub fn settle(self, wanted: &Columns) -> Self {
        if self.filters.is_empty() { self } else { self.extend(wanted, Vec::new()) }
    }

    /// The plan of a flow that has just been projected or settled.
    pub fn plan(&self) -> Plan {
        assert!(self.filters.is_empty(), "filters would be lost");
        self.plan.clone()
    }
}
