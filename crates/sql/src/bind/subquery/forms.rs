//! Each form of subquery as aggregates of one row. They are chosen to change only when the answer may.

use tidewatch_plan::{Aggregate, AggregateFunction, Query, Relation};
use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Expr, Result, Type, Value};

use super::Form;
use crate::bind::Binder;
use crate::bind::expr::{Operand, connect, is_null, not, only_if};

impl Binder<'_> {
    /// A subquery's value, from the relations that it adds to `inputs`. Each operand is a column or a constant.
    pub(super) fn answer(
        &mut self,
        form: Form,
        operands: Vec<Expr>,
        query: Query,
        inputs: &mut Vec<Relation>,
    ) -> Result<Expr> {
        let (relation, value) = match form {
            Form::Exists => {
                let rows = self.matching_rows(form, operands, query)?;
                let (relation, found) = self.any_row(rows);
                (relation, not(is_null(found)))
            }
            Form::Array => self.collect(query),
            Form::Scalar { .. } | Form::Call(_) => {
                self.only_row(query).map(|(relation, mut row)| (relation, row.remove(0)))?
            }
            Form::Row(comparison) => {
                let (relation, row) = self.only_row(query)?;
                (relation, self.compare_pairs(pairs(operands, row), comparison)?)
            }
            Form::Any(Comparison::Eq) if !query.any_expr(Expr::is_volatile) => {
                return self.is_in(operands, query, inputs);
            }
            Form::Any(comparison) if comparison != Comparison::Eq && operands.len() == 1 => {
                self.passes_extreme(&operands[0], comparison, query)
            }
            Form::Any(comparison) => self.passes_any(operands, comparison, query)?,
        };
        inputs.push(relation);
        Ok(value)
    }

    /// The rows on whose existence `EXISTS` or `IN` turns.
    pub(super) fn matching_rows(&mut self, form: Form, operands: Vec<Expr>, mut query: Query) -> Result<Relation> {
        match (form, query.relation) {
            (Form::Exists, Relation::Top { input, limit, offset, .. })
                if limit.as_constant().and_then(|limit| limit.as_int()) > Some(0)
                    && offset.as_constant() == Some(Value::Null) =>
            {
                Ok(*input)
            }
            (Form::Exists, rows) => Ok(rows),
            (_, rows) => {
                let rows = self.compute(rows, query.outputs.iter_mut().filter(|output| output.is_volatile()));
                Ok(rows.filter(self.compare_pairs(pairs(operands, query.outputs), Comparison::Eq)?))
            }
        }
    }

    /// One row, and its column, which is NULL if `rows` has none. Unlike a count, it does not change with each row.
    pub(in crate::bind) fn any_row(&mut self, rows: Relation) -> (Relation, Expr) {
        let (relation, [found]) = self.summarize(rows, [(AggregateFunction::Max, truth(Some(true)))]);
        (relation, found)
    }

    /// One row, and the array of a query's values.
    pub(in crate::bind) fn collect(&mut self, Query { relation, outputs, order }: Query) -> (Relation, Expr) {
        let (id, ty) = (self.new_column(), outputs[0].ty.array());
        let call = Aggregate {
            function: AggregateFunction::ArrayAgg,
            arguments: outputs,
            filter: None,
            distinct: false,
            order,
            ty,
        };
        let array = Expr::new(ty, Op::Coalesce, vec![Expr::column(ty, id), Expr::constant(ty, Value::array([]))]);
        (Relation::Aggregate { input: Box::new(relation), group: Vec::new(), aggregates: vec![(id, call)] }, array)
    }

    /// One row, and a query's values in it. If the query has several rows, it is using those values that fails.
    fn only_row(&mut self, Query { relation, outputs, .. }: Query) -> Result<(Relation, Vec<Expr>)> {
        if relation.is_single_row() && !outputs.iter().any(Expr::is_volatile) {
            return Ok((relation, outputs));
        }
        let mut aggregates = Vec::new();
        let mut add = |function, argument, ty| {
            aggregates.push((self.new_column(), Aggregate::plain(function, argument, ty)));
            Expr::column(ty, aggregates[aggregates.len() - 1].0)
        };
        let mut row: Vec<_> =
            outputs.into_iter().map(|output| add(AggregateFunction::Min, output.clone(), output.ty)).collect();
        if !relation.has_at_most_one_row() {
            let count = add(AggregateFunction::Count, truth(Some(true)), Type::Int8);
            let is_single = self.call("is single row", vec![Operand::new(count, 0)], 0)?;
            row[0] = only_if(self.settle(is_single)?, row[0].clone());
        }
        Ok((Relation::Aggregate { input: Box::new(relation), group: Vec::new(), aggregates }, row))
    }

    /// `IN`: true if a row is equal, which an index can tell, and otherwise NULL if one might have been.
    fn is_in(&mut self, operands: Vec<Expr>, query: Query, inputs: &mut Vec<Relation>) -> Result<Expr> {
        let has_null = |row: &[Expr]| connect(Op::Or, row.iter().cloned().map(is_null).collect());
        let (left_has_null, right_has_null) = (has_null(&operands), has_null(&query.outputs));
        let equal = self.compare_pairs(pairs(operands.clone(), query.outputs), Comparison::Eq)?;
        let again = self.copy_relation(&query.relation, "IN")?;
        let unknown = if operands.len() == 1 {
            let (summary, [has_nulls]) = self.summarize(again, [(AggregateFunction::Max, right_has_null)]);
            inputs.push(summary);
            let has_rows = not(is_null(has_nulls.clone()));
            connect(Op::And, vec![has_rows, connect(Op::Or, vec![has_nulls, left_has_null])])
        } else {
            // Whether a row might be equal depends on the operands, so only pairs that have a NULL are compared.
            let mut found = Vec::new();
            for (rows, has_null) in [(self.copy_relation(&again, "IN")?, left_has_null), (again, right_has_null)] {
                let is_unknown = is_null(self.copy(&equal)?);
                let (relation, any) = self.any_row(rows.filter(has_null).filter(is_unknown));
                inputs.push(relation);
                found.push(not(is_null(any)));
            }
            connect(Op::Or, found)
        };
        let (relation, found) = self.any_row(query.relation.filter(equal));
        inputs.push(relation);
        Ok(Expr::new(Type::Bool, Op::Coalesce, vec![found, connect(Op::And, vec![unknown, truth(None)])]))
    }

    /// An inequality holds for some row if it does for the least or the greatest.
    fn passes_extreme(&mut self, operand: &Expr, comparison: Comparison, mut query: Query) -> (Relation, Expr) {
        let rows = self.compute(query.relation, query.outputs.iter_mut());
        let value = query.outputs.remove(0);
        let calls = [
            (AggregateFunction::Min, value.clone()),
            (AggregateFunction::Max, value.clone()),
            (AggregateFunction::Max, is_null(value)),
        ];
        let (relation, [least, greatest, has_nulls]) = self.summarize(rows, calls);
        let extremes = match comparison {
            Comparison::Gt | Comparison::Ge => vec![least],
            Comparison::Lt | Comparison::Le => vec![greatest],
            Comparison::Eq | Comparison::Ne => vec![least, greatest],
        };
        let mut terms: Vec<_> =
            extremes.into_iter().map(|extreme| operand.clone().compare(comparison, extreme)).collect();
        terms.push(connect(Op::And, vec![has_nulls.clone(), truth(None)]));
        (relation, connect(Op::And, vec![not(is_null(has_nulls)), connect(Op::Or, terms)]))
    }

    /// Compares the operands with every row.
    fn passes_any(
        &mut self,
        operands: Vec<Expr>,
        comparison: Comparison,
        mut query: Query,
    ) -> Result<(Relation, Expr)> {
        let rows = self.compute(query.relation, query.outputs.iter_mut());
        let test = self.compare_pairs(pairs(operands, query.outputs), comparison)?;
        let calls = [(AggregateFunction::Max, test.clone()), (AggregateFunction::Max, is_null(test))];
        let (relation, flags) = self.summarize(rows, calls);
        let [passes, unknown] = flags.map(|flag| Expr::new(Type::Bool, Op::Coalesce, vec![flag, truth(Some(false))]));
        Ok((relation, connect(Op::Or, vec![passes, connect(Op::And, vec![unknown, truth(None)])])))
    }

    /// One row, with the least or greatest of some values.
    fn summarize<const N: usize>(
        &mut self,
        rows: Relation,
        calls: [(AggregateFunction, Expr); N],
    ) -> (Relation, [Expr; N]) {
        let calls =
            calls.map(|(function, value)| (self.new_column(), Aggregate::plain(function, value.clone(), value.ty)));
        let columns = calls.each_ref().map(|(id, call)| Expr::column(call.ty, *id));
        (Relation::Aggregate { input: Box::new(rows), group: Vec::new(), aggregates: calls.into() }, columns)
    }
}

fn pairs(left: Vec<Expr>, right: Vec<Expr>) -> Vec<[Expr; 2]> {
    left.into_iter().zip(right).map(Into::into).collect()
}

fn truth(value: Option<bool>) -> Expr {
    Expr::constant(Type::Bool, value.into())
}
