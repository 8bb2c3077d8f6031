//! Row constructors, which exist only to be compared.

use sqlparser::ast::{self, FunctionArguments, InTarget};
use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::{Error, Expr, Result, SqlState, Type};

use super::compare::comparison;
use super::{Operand, connect, is_null, not, plain_arguments, without_parentheses};
use crate::bind::Binder;

/// The fields of `(a, b)` or `ROW(a, b)`.
fn fields(expr: &ast::Expr) -> Option<Vec<&ast::Expr>> {
    match without_parentheses(expr) {
        ast::Expr::Tuple(fields) => Some(fields.iter().collect()),
        ast::Expr::Function(ast::Function {
            name,
            args: FunctionArguments::List(list),
            over: None,
            filter: None,
            ..
        }) if name.0.len() == 1
            && name.0[0].as_ident().is_some_and(|name| name.value == "row" && name.quote_style.is_none()) =>
        {
            plain_arguments(&list.args).ok()
        }
        _ => None,
    }
    .filter(|fields| !fields.is_empty())
}

impl Binder<'_> {
    /// Binds an expression if it is a test of a row.
    pub(super) fn row_test(&mut self, expr: &ast::Expr) -> Option<Result<Operand>> {
        use ast::Expr as Written;
        let is_row = |expr: &ast::Expr| fields(expr).is_some();
        let negate = |negated: bool| move |test: Operand| if negated { test.negated() } else { test };
        Some(match expr {
            Written::BinaryOp { left, op, right } if is_row(left) => match without_parentheses(right) {
                Written::Subquery(query) => self.compare_with_query(left, comparison(op)?, query, false),
                _ => self.compare_rows(left, comparison(op).filter(|_| is_row(right))?, right),
            },
            Written::IsNull(row) | Written::IsNotNull(row) if is_row(row) => {
                self.row_null_test(row, matches!(expr, Written::IsNull(_)))
            }
            Written::IsDistinctFrom(left, right) | Written::IsNotDistinctFrom(left, right)
                if is_row(left) && is_row(right) =>
            {
                self.rows_not_distinct(left, right).map(negate(matches!(expr, Written::IsDistinctFrom(..))))
            }
            Written::Between { expr, negated, low, high } if [expr, low, high].iter().all(|row| is_row(row)) => {
                self.row_between(expr, low, high).map(negate(*negated))
            }
            Written::In { expr, target: InTarget::List(items), negated, global: false }
                if is_row(expr) && items.iter().all(is_row) =>
            {
                self.row_in_list(expr, items).map(negate(*negated))
            }
            _ => return None,
        })
    }

    /// A row's fields, or else one value.
    pub(in crate::bind) fn row(&mut self, expr: &ast::Expr) -> Result<Vec<Operand>> {
        self.exprs(fields(expr).unwrap_or_else(|| vec![expr]))
    }

    /// The fields of two rows, in pairs that can be compared.
    pub(in crate::bind) fn row_pairs(
        &mut self,
        left: Vec<Operand>,
        comparison: Comparison,
        right: Vec<Operand>,
    ) -> Result<Vec<[Expr; 2]>> {
        if left.len() != right.len() {
            let error = Error::new(SqlState::SYNTAX_ERROR, "unequal number of entries in row expressions");
            return Err(self.source.place(error, self.operator_before(&right[0])));
        }
        left.into_iter().zip(right).map(|(left, right)| self.sides(left, comparison, right)).collect()
    }

    /// Compares two rows, by their first pair that is unequal or has a NULL.
    pub(in crate::bind) fn compare_pairs(&mut self, mut pairs: Vec<[Expr; 2]>, comparison: Comparison) -> Result<Expr> {
        let test = |[left, right]: [Expr; 2], comparison| left.compare(comparison, right);
        let (strictly, or_equal) = match comparison {
            Comparison::Eq | Comparison::Ne => {
                let op = if comparison == Comparison::Eq { Op::And } else { Op::Or };
                return Ok(connect(op, pairs.into_iter().map(|pair| test(pair, comparison)).collect()));
            }
            Comparison::Lt | Comparison::Le => (Comparison::Lt, Comparison::Le),
            Comparison::Gt | Comparison::Ge => (Comparison::Gt, Comparison::Ge),
        };
        self.nested(2 * pairs.len(), |_| Ok(()))?;
        let mut rest = test(pairs.pop().expect("a row has a field"), comparison);
        // `a <= b AND (a < b OR …)` leaves the first field a bound that an index can serve.
        for [left, right] in pairs.into_iter().rev() {
            if left.is_volatile() || right.is_volatile() {
                return Err(Error::unsupported("a volatile function in a row that is compared for order"));
            }
            let bound = test([self.copy(&left)?, self.copy(&right)?], or_equal);
            rest = connect(Op::And, vec![bound, connect(Op::Or, vec![test([left, right], strictly), rest])]);
        }
        Ok(rest)
    }

    fn compare_rows(&mut self, left: &ast::Expr, comparison: Comparison, right: &ast::Expr) -> Result<Operand> {
        let left = self.row(left)?;
        Ok(Operand::new(self.compare_row_again(&left, comparison, right)?, left[0].at))
    }

    fn compare_row_again(&mut self, left: &[Operand], comparison: Comparison, right: &ast::Expr) -> Result<Expr> {
        let (left, right) =
            (left.iter().map(|field| self.copy_operand(field)).collect::<Result<_>>()?, self.row(right)?);
        let pairs = self.row_pairs(left, comparison, right)?;
        self.compare_pairs(pairs, comparison)
    }

    /// A row is NULL if all of its fields are, and not NULL if none is.
    fn row_null_test(&mut self, row: &ast::Expr, null: bool) -> Result<Operand> {
        let fields = self.row(row)?;
        let at = fields[0].at;
        let tests = fields
            .into_iter()
            .map(|field| self.settle(field).map(is_null).map(|test| if null { test } else { not(test) }));
        Ok(Operand::new(connect(Op::And, tests.collect::<Result<_>>()?), at))
    }

    fn rows_not_distinct(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<Operand> {
        let (left, right) = (self.row(left)?, self.row(right)?);
        let (at, pairs) = (left[0].at, self.row_pairs(left, Comparison::Eq, right)?);
        let tests = pairs.into_iter().map(|pair| Expr::new(Type::Bool, Op::IsNotDistinct, pair.into()));
        Ok(Operand::new(connect(Op::And, tests.collect()), at))
    }

    fn row_between(&mut self, row: &ast::Expr, low: &ast::Expr, high: &ast::Expr) -> Result<Operand> {
        let row = self.row(row)?;
        let bounds = vec![
            self.compare_row_again(&row, Comparison::Ge, low)?,
            self.compare_row_again(&row, Comparison::Le, high)?,
        ];
        Ok(Operand::new(connect(Op::And, bounds), row[0].at))
    }

    fn row_in_list(&mut self, row: &ast::Expr, items: &[ast::Expr]) -> Result<Operand> {
        let row = self.row(row)?;
        let arms = items.iter().map(|item| self.compare_row_again(&row, Comparison::Eq, item));
        let arms = arms.collect::<Result<Vec<_>>>()?;
        let narrowing = first_fields_as_list(&arms);
        Ok(Operand::new(connect(Op::And, narrowing.into_iter().chain([connect(Op::Or, arms)]).collect()), row[0].at))
    }
}

/// `a IN (1, 3)`, which follows from `(a, b) IN ((1, 2), (3, 4))` and which an index can serve.
fn first_fields_as_list(arms: &[Expr]) -> Option<Expr> {
    let sides =
        |arm| -> &[Expr] { &Some(arm).filter(|arm: &&Expr| arm.op == Op::And).map_or(arm, |arm| &arm.args[0]).args };
    let [column, first] = sides(arms.first().filter(|_| arms.len() > 1)?) else { return None };
    let values = arms.iter().map(|arm| match sides(arm) {
        [own, value]
            if own == column && value.ty == first.ty && matches!(value.op, Op::Constant(..) | Op::Parameter(_)) =>
        {
            Some(value.clone())
        }
        _ => None,
    });
    let values =
        values.collect::<Option<_>>().filter(|_| column.as_column().is_some() && first.ty != first.ty.array())?;
    let list = Expr::new(first.ty.array(), Op::Array, values);
    Some(Expr::new(Type::Bool, Op::Any(Comparison::Eq), vec![column.clone(), list]))
}
