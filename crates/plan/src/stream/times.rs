//! Which of a stream's columns rise with ROWTIME. Whether a result can ever be final turns on that alone.

use std::collections::BTreeMap;

use tidewatch_types::expr::{Context, Op};
use tidewatch_types::{Expr, Type, Value};

use super::Frontier;
use crate::block::Block;
use crate::flow::columns_of;
use crate::{ColumnId, Relation};

/// The columns that have a frontier.
#[derive(Clone, Default)]
pub(super) struct Times(pub BTreeMap<ColumnId, Frontier>);

impl Times {
    pub fn of(&self, expr: &Expr) -> Option<Frontier> {
        if let Some(column) = expr.as_column() {
            return self.0.get(&column).cloned();
        }
        let mut varying = (0..expr.args.len()).filter(|&at| !columns_of([&expr.args[at]]).is_empty());
        let at = varying.next().filter(|_| varying.next().is_none())?;
        let rises = match expr.op {
            Op::Cast | Op::Fit { .. } => at == 0,
            Op::Call(function) => {
                matches!((function.name, at), ("+", _) | ("-", 0) | ("date_trunc" | "date_bin" | "timezone", 1))
            }
            _ => false,
        };
        let is_time = matches!(expr.ty, Type::Date | Type::Timestamp | Type::TimestampTz);
        let inner = self.of(&expr.args[at]).filter(|_| rises && is_time)?;
        let mut curve = expr.clone();
        curve.args[at] = Expr::column(expr.args[at].ty, 0);
        Some(Frontier::Through(Box::new(inner), curve))
    }

    /// Among `exprs`, the place and the frontier of the one by which a group is soonest complete.
    pub fn period<'e>(&self, exprs: impl Iterator<Item = &'e Expr>, example: &Context) -> Option<(usize, Frontier)> {
        let timed = exprs.enumerate().filter_map(|(at, expr)| Some((at, self.of(expr)?)));
        timed.min_by_key(|(_, frontier)| frontier.slowness(example))
    }

    /// Adds the columns that a block computes or generates from these.
    pub fn learn(&mut self, block: &Block<'_>) {
        loop {
            let computed = block.computed.iter().filter_map(|(column, expr)| Some((*column, self.of(expr)?)));
            let generated = block.inputs.iter().filter_map(|input| self.of_series(input));
            let found: Vec<_> = computed.chain(generated).filter(|(column, _)| !self.0.contains_key(column)).collect();
            if found.is_empty() {
                return;
            }
            self.0.extend(found);
        }
    }

    fn of_series(&self, relation: &Relation) -> Option<(ColumnId, Frontier)> {
        let Relation::Series { columns, args } = relation else { return None };
        let ends = [self.of(&args[0])?, self.of(&args[1])?];
        let rises = matches!(args[2].as_constant(), Some(Value::Interval(step)) if step.span() > 0);
        rises.then(|| (columns[0].0, Frontier::Between(Box::new(ends))))
    }

    /// Those of `columns` once they have been held by one input of a stage, until a frontier passed the one at `gate`.
    /// Each comes with its place among the input's columns.
    pub fn after_holding<'c>(
        &self,
        columns: impl Iterator<Item = (usize, &'c (ColumnId, Expr))>,
        (stage, port): (usize, usize),
        gate: Option<&Expr>,
    ) -> Self {
        let held = |(column, (id, expr)): (usize, &(ColumnId, Expr))| {
            let frontier = self.of(expr)?;
            let held = Frontier::Held { stage, port, column };
            Some((*id, if gate == Some(expr) { frontier.settled() } else { Frontier::Least(vec![frontier, held]) }))
        };
        Self(columns.filter_map(held).collect())
    }
}
