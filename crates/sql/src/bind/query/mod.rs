//! Queries: a body, then `ORDER BY` and `LIMIT`.

mod from;
mod group;
mod order;
mod select;
mod series;

use sqlparser::ast::{self, SetExpr};
use tidewatch_plan::{Query, Relation, SortKey};
use tidewatch_types::{Error, Expr, Field, Result, SqlState, Type};

use super::expr::Operand;
use super::names::Name;
use super::scope::{Clause, Named, Range, Scope};
use super::{Binder, QUERY_DEPTH, refuse};
use crate::catalog::View;
use crate::parse::start;
use from::Input;
pub use from::filter;
pub use group::aggregate_function;
use order::Tail;

/// A query, and what each of its outputs is called.
pub struct Selection {
    pub query: Query,
    pub fields: Vec<Field>,
}

/// A query's body, with its sort keys bound.
struct Body {
    relation: Relation,
    items: Vec<Named>,
    order: Vec<SortKey>,
}

impl Binder<'_> {
    /// An output of unknown type takes the type at its position in `expected`, or else text.
    pub(super) fn query(&mut self, query: &ast::Query, expected: &[Type]) -> Result<Selection> {
        let (body, tail) = self.unwrap_query(query)?;
        self.nested(QUERY_DEPTH, |binder| {
            let bind = |binder: &mut Self| binder.body(body, tail.order, expected);
            let (body, _) = binder.in_frame(Scope::default(), Clause::SelectList, bind)?;
            binder.finish(body, &tail)
        })
    }

    /// Finds the body within any parentheses, and gathers the clauses that follow it at each level.
    fn unwrap_query<'q>(&self, mut query: &'q ast::Query) -> Result<(&'q SetExpr, Tail<'q>)> {
        let mut tail = Tail::default();
        loop {
            let ast::Query {
                with,
                body,
                order_by,
                limit_clause,
                fetch,
                locks,
                for_clause,
                settings,
                format_clause,
                pipe_operators,
            } = query;
            if let Some(with) = with {
                return Err(self.unsupported("WITH (a common table expression)", start(with.with_token.0.span)));
            }
            refuse([
                (!locks.is_empty(), "FOR UPDATE or FOR SHARE"),
                (for_clause.is_some(), "FOR XML, JSON or BROWSE"),
                (settings.is_some(), "SETTINGS"),
                (format_clause.is_some(), "FORMAT"),
                (!pipe_operators.is_empty(), "a pipe operator"),
            ])?;
            tail.add(order_by.as_ref(), limit_clause.as_ref(), fetch.as_ref())?;
            match &**body {
                SetExpr::Query(inner) => query = inner,
                body => return Ok((body, tail)),
            }
        }
    }

    /// The rows of a query that is `VALUES` and nothing more.
    pub(super) fn bare_values<'q>(&self, query: &'q ast::Query) -> Result<Option<&'q ast::Values>> {
        Ok(match self.unwrap_query(query)? {
            (SetExpr::Values(values), tail) if tail.is_empty() => Some(values),
            _ => None,
        })
    }

    fn body(&mut self, body: &SetExpr, order: &[ast::OrderByExpr], expected: &[Type]) -> Result<Body> {
        let input = match body {
            SetExpr::Select(select) => return self.select(select, order, expected),
            SetExpr::Values(values) => self.values(values)?,
            SetExpr::Table(table) => {
                let ast::Table { schema_name, table_name } = &**table;
                self.read(self.name_from(schema_name.iter().chain(table_name))?)?
            }
            SetExpr::SetOperation { op, .. } => return Err(Error::unsupported(op)),
            _ => return Err(Error::unsupported("a write in place of a query")),
        };
        let Input { relation, range, order: inherited } = input;
        let items = range.columns.clone();
        self.frame.scope = range.into();
        let order = self.in_clause(Clause::Other("this ORDER BY"), |binder| binder.sort_keys(order, &items))?;
        Ok(Body { relation, items, order: if order.is_empty() { inherited } else { order } })
    }

    /// Checks that the rows of `VALUES` are of one length, and returns it.
    pub(super) fn values_width(&self, values: &ast::Values) -> Result<usize> {
        let ast::Values { explicit_row, value_keyword, rows } = values;
        refuse([(*explicit_row || *value_keyword, "VALUES ROW")])?;
        let width = rows.first().map_or(0, |row| row.content.len());
        select::check_width(width)?;
        match rows.iter().find(|row| row.content.len() != width) {
            Some(row) => {
                let at = start(row.opening_token.0.span) + 1;
                Err(self.error(SqlState::SYNTAX_ERROR, "VALUES lists must all be the same length", at))
            }
            None => Ok(width),
        }
    }

    fn values(&mut self, values: &ast::Values) -> Result<Input> {
        let width = self.values_width(values)?;
        let mut rows: Vec<Vec<Expr>> = values.rows.iter().map(|_| Vec::with_capacity(width)).collect();
        let mut fields = Vec::new();
        for position in 0..width {
            let column = values.rows.iter().map(|row| &row.content[position]);
            let operands: Vec<Operand> = self.in_clause(Clause::Other("VALUES"), |binder| binder.exprs(column))?;
            let (ty, modifier) = self.common_type("VALUES", &operands)?;
            rows.iter_mut().zip(self.convert_all(operands, ty)?).for_each(|(row, value)| row.push(value));
            fields.push(Field { name: format!("column{}", position + 1), ty, modifier });
        }
        let ids: Vec<_> = fields.iter().map(|field| (self.new_column(), field.ty)).collect();
        let columns = fields.into_iter().zip(&ids).map(|(field, (id, _))| Named::column(field, *id)).collect();
        Ok(Input::new(Relation::Values { columns: ids, rows }, Range::derived("*VALUES*", columns)))
    }

    /// A view's definition, bound afresh for each use.
    pub(super) fn view(&mut self, view: &View) -> Result<Selection> {
        let bind = |binder: &mut Binder<'_>, query: Box<ast::Query>| {
            binder.reads.clone_from(&view.reads);
            binder.query(&query, &[])
        };
        self.stored(&view.query, |parser| parser.query(), bind)
    }

    /// The columns of a stored relation at some positions.
    pub(super) fn select_columns(&mut self, name: Name<'_>, positions: &[usize]) -> Result<Selection> {
        let Input { relation, range, order } = self.read(name)?;
        let items = positions.iter().map(|&position| range.columns[position].clone()).collect();
        self.finish(Body { relation, items, order }, &Tail::default())
    }
}
