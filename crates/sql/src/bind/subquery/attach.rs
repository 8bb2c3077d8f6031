//! Joins waiting subqueries to the rows that ask them.

use std::mem::replace;

use tidewatch_plan::{ColumnId, Relation};
use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Expr, Result, Type};

use super::{Form, Subquery};
use crate::bind::Binder;
use crate::bind::expr::{connect, is_null, not, only_if};
use crate::bind::query::{filter, product};
use crate::bind::routine::substitute;

/// The rows so far, and the subqueries that have been joined to them.
struct Attached {
    inputs: Vec<Relation>,
    /// What stands for each placeholder. An expression that was copied has the same one again.
    values: Vec<(ColumnId, Expr)>,
}

/// The arguments that come before a part of an expression. In `CASE` and its kin they decide whether it is evaluated.
struct Guard<'e> {
    earlier: &'e [Expr],
    op: &'e Op,
    outer: Option<&'e Guard<'e>>,
}

impl Binder<'_> {
    /// The rows of `input` that meet conditions, which may have subqueries.
    pub(in crate::bind) fn restrict(&mut self, input: Relation, conditions: Vec<Expr>) -> Result<Relation> {
        if self.frame.subqueries.is_empty() || conditions.is_empty() {
            return Ok(filter(input, conditions));
        }
        let all = connect(Op::And, conditions);
        let conjuncts = if all.op == Op::And { all.args } else { vec![all] };
        let used: Vec<_> = conjuncts.iter().flat_map(|conjunct| self.frame.placeholders(conjunct)).collect();
        let (mut attached, mut kept) = (Attached { inputs: vec![input], values: Vec::new() }, Vec::new());
        for mut conjunct in conjuncts {
            let alone = conjunct.as_column().filter(|id| used.iter().filter(|&other| other == id).count() == 1);
            match alone.and_then(|id| self.frame.subquery(id)).filter(|&at| self.frame.subqueries[at].only_tests()) {
                Some(at) => {
                    let Subquery { form, mut operands, query, .. } = self.frame.subqueries.remove(at);
                    operands.iter_mut().try_for_each(|operand| self.visit(operand, None, &mut attached))?;
                    attached.inputs.push(Relation::Exists(Box::new(self.matching_rows(form, operands, query)?)));
                }
                None => {
                    self.visit(&mut conjunct, None, &mut attached)?;
                    kept.push(conjunct);
                }
            }
        }
        Ok(filter(attached.rows(), kept))
    }

    /// Joins to `input` the subqueries in `exprs`, which are rewritten to use them.
    pub(in crate::bind) fn attach<'e>(
        &mut self,
        input: Relation,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Result<Relation> {
        if self.frame.subqueries.is_empty() {
            return Ok(input);
        }
        let mut attached = Attached { inputs: vec![input], values: Vec::new() };
        exprs.into_iter().try_for_each(|expr| self.visit(expr, None, &mut attached))?;
        Ok(attached.rows())
    }

    fn visit(&mut self, expr: &mut Expr, guard: Option<&Guard<'_>>, attached: &mut Attached) -> Result<()> {
        let Some(column) = expr.as_column() else {
            return (0..expr.args.len()).try_for_each(|at| {
                let (earlier, rest) = expr.args.split_at_mut(at);
                self.visit(&mut rest[0], Some(&Guard { earlier, op: &expr.op, outer: guard }), attached)
            });
        };
        if let Some(at) = self.frame.subquery(column) {
            let subquery = self.frame.subqueries.remove(at);
            let value = self.join_subquery(subquery, guard, attached)?;
            attached.values.push((column, value));
        }
        if let Some((_, value)) = attached.values.iter().find(|(placeholder, _)| *placeholder == column) {
            let value = self.copy(value)?;
            *expr = self.cast_expr(value, expr.ty);
        }
        Ok(())
    }

    fn join_subquery(
        &mut self,
        subquery: Subquery,
        guard: Option<&Guard<'_>>,
        attached: &mut Attached,
    ) -> Result<Expr> {
        let Subquery { form, mut operands, mut query, .. } = subquery;
        operands.iter_mut().try_for_each(|operand| self.visit(operand, guard, attached))?;
        let can_fail = query.any_expr(Expr::can_fail) || operands.iter().any(Expr::can_fail);
        if let Some(mut reached) = self.condition_of(guard.filter(|_| can_fail))? {
            attached.compute(vec![self.name_column(&mut reached)]);
            guard_input(&mut query.relation, &reached);
            for operand in operands.iter_mut().filter(|operand| operand.can_fail()) {
                *operand = only_if(reached.clone(), operand.clone());
            }
        }
        let computed = operands.iter_mut().filter(|operand| !operand.args.is_empty());
        attached.compute(computed.map(|operand| self.name_column(operand)).collect());
        if let Form::Call(parameters) = &form {
            query.for_each_expr(&mut |expr| substitute(expr, parameters, &operands));
        }
        self.answer(form, operands, query, &mut attached.inputs)
    }

    /// Whether a part is evaluated, unless it always is. What is volatile cannot be asked twice, and is left out.
    fn condition_of(&mut self, innermost: Option<&Guard<'_>>) -> Result<Option<Expr>> {
        let guards: Vec<_> = std::iter::successors(innermost, |guard| guard.outer).collect();
        let is = |expr, truth: bool| {
            Expr::new(Type::Bool, Op::IsNotDistinct, vec![expr, Expr::constant(Type::Bool, truth.into())])
        };
        let mut terms = Vec::new();
        for Guard { earlier, op, .. } in guards.into_iter().rev() {
            for (at, part) in earlier.iter().enumerate().filter(|(_, part)| !part.is_volatile()) {
                terms.push(match op {
                    Op::And | Op::Or => not(is(self.copy(part)?, **op == Op::Or)),
                    Op::Coalesce => is_null(self.copy(part)?),
                    Op::Case if at % 2 == 0 && at + 1 == earlier.len() => is(self.copy(part)?, true),
                    Op::Case if at % 2 == 0 => not(is(self.copy(part)?, true)),
                    _ => continue,
                });
            }
        }
        Ok((!terms.is_empty()).then(|| connect(Op::And, terms)))
    }
}

impl Subquery {
    /// Whether, as a whole condition, it can be a join that keeps the rows which have a match.
    fn only_tests(&self) -> bool {
        let is_join = match self.form {
            Form::Exists | Form::Any(Comparison::Eq) => true,
            Form::Scalar { .. } | Form::Call(_) | Form::Array | Form::Row(_) | Form::Any(_) => false,
        };
        is_join && !self.operands.iter().any(Expr::is_volatile)
    }
}

impl Attached {
    fn compute(&mut self, columns: Vec<(ColumnId, Expr)>) {
        if !columns.is_empty() {
            self.inputs = vec![product(std::mem::take(&mut self.inputs)).compute(columns)];
        }
    }

    fn rows(self) -> Relation {
        product(self.inputs)
    }
}

/// Leaves a subquery with no rows to work on unless it is `reached`.
fn guard_input(relation: &mut Relation, reached: &Expr) {
    match relation {
        Relation::Aggregate { input, .. } | Relation::Top { input, .. } => guard_input(input, reached),
        _ => *relation = replace(relation, Relation::unit()).filter(reached.clone()),
    }
}
