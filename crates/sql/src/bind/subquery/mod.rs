//! Subqueries in expressions.
//!
//! Each is first bound as a placeholder column, and waits in its frame. Only once a clause is whole is it known which
//! rows the subquery is asked about: those before grouping or after, and under what conditions. It is then *attached*:
//! joined to those rows as relations, while the placeholder gives way to an expression of their columns.

mod attach;
mod forms;

use std::collections::BTreeSet;

use sqlparser::ast::{self, SetExpr};
use sqlparser::tokenizer::Span;
use tidewatch_plan::{ColumnId, Query};
use tidewatch_types::expr::Comparison;
use tidewatch_types::{Expr, Field, Result, SqlState, Type, Value};

use super::Binder;
use super::expr::Operand;
use super::query::Selection;
use super::routine::Body;
use super::scope::{Frame, Named};
use crate::parse::start;

pub struct Subquery {
    placeholder: ColumnId,
    form: Form,
    /// What the query's outputs are compared with, one by one. These are expressions of the outer query.
    pub operands: Vec<Expr>,
    pub query: Query,
}

enum Form {
    Exists,
    /// The one value of its one row, with its column's name and where it is written.
    Scalar {
        name: String,
        at: usize,
    },
    /// The one value of a function's body, in which these columns stand for the operands.
    Call(Vec<ColumnId>),
    Array,
    /// Compares the operands with its one row.
    Row(Comparison),
    /// Compares them with each row.
    Any(Comparison),
}

impl Frame {
    /// The placeholders of the waiting subqueries that are in `expr`.
    pub fn placeholders(&self, expr: &Expr) -> Vec<ColumnId> {
        let mut found = Vec::new();
        expr.for_each_column(&mut |column| found.extend(self.subquery(column).map(|_| column)));
        found
    }

    /// The columns that `expr` uses, itself or through its subqueries and set-returning calls.
    pub fn sources(&self, expr: &Expr) -> BTreeSet<ColumnId> {
        let (mut sources, mut open) = (BTreeSet::new(), vec![expr]);
        while let Some(expr) = open.pop() {
            expr.for_each_column(&mut |column| {
                if let Some(subquery) = self.subquery(column).map(|at| &self.subqueries[at]) {
                    open.extend(&subquery.operands);
                    sources.extend(subquery.query.free_columns());
                } else if sources.insert(column) {
                    open.extend(
                        self.sets.iter().filter(|call| call.column == column).flat_map(|call| call.rows.exprs()),
                    );
                }
            });
        }
        sources
    }

    fn subquery(&self, placeholder: ColumnId) -> Option<usize> {
        self.subqueries.iter().position(|subquery| subquery.placeholder == placeholder)
    }
}

impl Binder<'_> {
    pub(super) fn exists(&mut self, query: &ast::Query) -> Result<Operand> {
        let (Selection { mut query, .. }, at) = self.subquery(query)?;
        query.outputs.clear();
        Ok(self.wait(Form::Exists, Vec::new(), query, Type::Bool, at))
    }

    pub(super) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Operand> {
        let (selection, at) = self.subquery(query)?;
        self.scalar_selection(selection, at)
    }

    /// The one value of a query that is already bound.
    fn scalar_selection(&mut self, selection: Selection, at: usize) -> Result<Operand> {
        let (query, Field { name, ty, modifier }) = self.single_column(selection, at)?;
        Ok(self.wait(Form::Scalar { name, at }, Vec::new(), query, ty, at).with_modifier(modifier))
    }

    pub(super) fn function_subquery(&mut self, Body { query, parameters }: Body, arguments: Vec<Expr>) -> Expr {
        let (placeholder, ty) = (self.new_column(), query.outputs[0].ty);
        self.frame.subqueries.push(Subquery { placeholder, form: Form::Call(parameters), operands: arguments, query });
        Expr::column(ty, placeholder)
    }

    /// Each value of a query's one row.
    pub(super) fn row_subquery(&mut self, query: &ast::Query) -> Result<Vec<Operand>> {
        let mut values = Vec::new();
        loop {
            let (Selection { mut query, fields, .. }, at) = self.subquery(query)?;
            if fields.len() > 1 && query.any_expr(Expr::is_volatile) {
                return Err(self.unsupported("a volatile function in a subquery that sets several columns", at));
            }
            let Some(field) = fields.get(values.len()).cloned() else { return Ok(values) };
            query.outputs = vec![query.outputs.swap_remove(values.len())];
            values.push(self.scalar_selection(Selection::new(query, vec![field]), at)?);
            if values.len() == fields.len() {
                return Ok(values);
            }
        }
    }

    pub(super) fn array_subquery(&mut self, query: &ast::Query) -> Result<Operand> {
        let (selection, at) = self.subquery(query)?;
        let (query, Field { ty, modifier, .. }) = self.single_column(selection, at)?;
        if matches!(ty, Type::Array(_)) {
            return Err(self.unsupported("an array of more than one dimension", at));
        }
        Ok(self.wait(Form::Array, Vec::new(), query, ty.array(), at).with_modifier(modifier))
    }

    /// `left op ANY (query)`, or without `any`, a row compared with a query's one row.
    pub(super) fn compare_with_query(
        &mut self,
        left: &ast::Expr,
        comparison: Comparison,
        query: &ast::Query,
        any: bool,
    ) -> Result<Operand> {
        let (Selection { mut query, fields, .. }, query_at) = self.subquery(query)?;
        let left = self.row(left)?;
        let at = left.first().map_or(query_at, |first| first.at);
        if left.len() != fields.len() {
            let message =
                format!("subquery has too {} columns", if left.len() < fields.len() { "many" } else { "few" });
            return Err(self.error(
                SqlState::SYNTAX_ERROR,
                message,
                self.operator_before(&Operand::new(Expr::constant(Type::Bool, Value::Null), query_at)),
            ));
        }
        let outputs =
            fields.into_iter().zip(query.outputs).map(|(field, expr)| Named { field, expr }.operand(query_at));
        let pairs = self.row_pairs(left, comparison, outputs.collect())?;
        let operands: Vec<_>;
        (operands, query.outputs) = pairs.into_iter().map(|[operand, output]| (operand, output)).unzip();
        let used: Vec<_> = operands.iter().flat_map(|operand| self.frame.sources(operand)).collect();
        if self.frame.sets.iter().any(|call| used.contains(&call.column)) {
            return Err(self.unsupported("comparing a set-returning function with a subquery", at));
        }
        Ok(self.wait(if any { Form::Any(comparison) } else { Form::Row(comparison) }, operands, query, Type::Bool, at))
    }

    /// The name of a waiting scalar subquery's column.
    pub(super) fn subquery_name(&self, query: &ast::Query) -> Option<String> {
        let written = self.query_start(query);
        self.frame.subqueries.iter().rev().find_map(|subquery| match &subquery.form {
            Form::Scalar { name, at } if *at == written => Some(name.clone()),
            _ => None,
        })
    }

    /// Pins an expression's literals, those in its subqueries too.
    pub(super) fn pin_with_subqueries(&mut self, expr: &Expr) {
        let mut open = vec![expr];
        while let Some(expr) = open.pop() {
            self.progress.lifter.pin(expr);
            for at in self.frame.placeholders(expr).into_iter().filter_map(|id| self.frame.subquery(id)) {
                let Subquery { operands, query, .. } = &self.frame.subqueries[at];
                open.extend(operands);
                query.any_expr(|expr| {
                    self.progress.lifter.pin(expr);
                    false
                });
            }
        }
    }

    /// Where the parenthesis before a query is.
    fn query_start(&self, query: &ast::Query) -> usize {
        let (mut body, mut with) = (&*query.body, query.with.as_ref());
        let first = loop {
            match (with, body) {
                (Some(with), _) => break with.with_token.0.span,
                (_, SetExpr::Select(select)) => break select.select_token.0.span,
                (_, SetExpr::Query(inner)) => (body, with) = (&inner.body, inner.with.as_ref()),
                (_, SetExpr::SetOperation { left, .. }) => body = left,
                (_, SetExpr::Values(values)) => break values.rows[0].opening_token.0.span,
                (_, SetExpr::Table(table)) => break table.table_name.as_ref().map_or(Span::empty(), |name| name.span),
                _ => break Span::empty(),
            }
        };
        self.source.text()[..start(first)].rfind('(').unwrap_or(0)
    }

    fn single_column(&self, Selection { query, fields, .. }: Selection, at: usize) -> Result<(Query, Field)> {
        match <[Field; 1]>::try_from(fields) {
            Ok([field]) => Ok((query, field)),
            Err(_) => Err(self.error(SqlState::SYNTAX_ERROR, "subquery must return only one column", at)),
        }
    }

    /// A subquery, and where it is written.
    fn subquery(&mut self, query: &ast::Query) -> Result<(Selection, usize)> {
        self.count_relation()?;
        self.frame.in_subquery = true;
        let selection = self.query(query, &[]);
        self.frame.in_subquery = false;
        Ok((selection?, self.query_start(query)))
    }

    fn wait(&mut self, form: Form, operands: Vec<Expr>, query: Query, ty: Type, at: usize) -> Operand {
        let placeholder = self.new_column();
        self.frame.subqueries.push(Subquery { placeholder, form, operands, query });
        Operand::new(Expr::column(ty, placeholder), at)
    }
}
