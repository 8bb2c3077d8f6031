//! Queries: a body, then `ORDER BY` and `LIMIT`.

mod changes;
mod combine;
mod distinct;
mod from;
mod group;
mod grouping_sets;
mod join;
mod keep;
mod order;
mod periods;
mod select;
mod sets;
mod time_windows;
mod with;

use sqlparser::ast::{self, SetExpr, Spanned};
use tidewatch_plan::{Query, Relation, SortKey};
use tidewatch_types::{Error, Expr, Field, Result, SqlState, Type};

use super::expr::Operand;
use super::names::Name;
use super::scope::{Clause, Named, ROWTIME, Range, Scope};
use super::{Binder, QUERY_DEPTH, refuse};
use crate::catalog::View;
use crate::parse::start;
pub use from::Input;
pub use grouping_sets::GroupingCall;
pub use join::{filter, product};
use order::Tail;
pub use order::direction;
use select::Items;
pub use select::check_width;
pub use sets::{SetCall, returns_set};
pub use time_windows::{exact_length, exactly, utc};
pub use with::CommonTable;

/// A query, and what each of its outputs is called.
#[derive(Clone)]
pub struct Selection {
    pub query: Query,
    pub fields: Vec<Field>,
    /// The ROWTIME of its rows, if they have one. Like an output it is over the relation, and it may be one of them.
    pub rowtime: Option<Expr>,
}

impl Selection {
    /// One whose rows have no ROWTIME.
    pub fn new(query: Query, fields: Vec<Field>) -> Self {
        Self { query, fields, rowtime: None }
    }

    /// The position of the output that is its ROWTIME.
    pub fn visible_rowtime(&self) -> Option<usize> {
        let is_it = |at: &usize| Some(&self.query.outputs[*at]) == self.rowtime.as_ref();
        let copies = (0..self.fields.len()).filter(is_it);
        copies.min_by_key(|&at| self.fields[at].name != ROWTIME)
    }
}

/// Outputs such as a bare literal, by position, whose type is left to where the query is used. Each is NULL meanwhile.
type Untyped = Vec<(usize, Operand)>;

/// A query that may have outputs of no type yet.
struct Open {
    selection: Selection,
    untyped: Untyped,
    /// Where each output is written, as far as that is known.
    places: Vec<usize>,
}

impl From<Selection> for Open {
    fn from(selection: Selection) -> Self {
        Self { selection, untyped: Vec::new(), places: Vec::new() }
    }
}

/// A query's body, with its sort keys bound.
struct Body {
    relation: Relation,
    items: Vec<Named>,
    untyped: Untyped,
    places: Vec<usize>,
    order: Vec<SortKey>,
    rowtime: Option<Expr>,
}

impl Body {
    fn new(relation: Relation, items: Vec<Named>, order: Vec<SortKey>, rowtime: Option<Expr>) -> Self {
        Self { relation, items, untyped: Vec::new(), places: Vec::new(), order, rowtime }
    }
}

fn unsorted(relation: Relation, outputs: Vec<Expr>) -> Query {
    Query { relation, outputs, order: Vec::new() }
}

impl Binder<'_> {
    /// An output of unknown type takes the type at its position in `expected`, or else text.
    pub(super) fn query(&mut self, query: &ast::Query, expected: &[Type]) -> Result<Selection> {
        let (body, tail) = self.unwrap_query(query)?;
        let mut open = self.open_query(body, &tail)?;
        self.settle_outputs(&mut open, expected).map(|()| open.selection)
    }

    /// Places an error at one of a query's outputs.
    fn at_output(&self, error: Error, places: &[usize], position: usize) -> Error {
        let error = error.with_position(None);
        if let Some(&at) = places.get(position) { self.source.place(error, at) } else { error }
    }

    /// One side of a set operation.
    fn branch(&mut self, body: &SetExpr) -> Result<Open> {
        self.count_relation()?;
        match body {
            SetExpr::Query(query) => self.unwrap_query(query).and_then(|(body, tail)| self.open_query(body, &tail)),
            _ => self.open_query(body, &Tail::default()),
        }
    }

    fn open_query(&mut self, body: &SetExpr, tail: &Tail<'_>) -> Result<Open> {
        let bind = |binder: &mut Self| match body {
            SetExpr::SetOperation { .. } => {
                let combined = binder.set_operations(body)?;
                binder.finish_combined(combined, tail).map(Open::from)
            }
            _ => {
                let bind = |binder: &mut Self| binder.body(body, tail).and_then(|body| binder.finish(body, tail));
                Ok(binder.in_frame(Scope::default(), Clause::SelectList, bind)?.0)
            }
        };
        let open = self.nested(QUERY_DEPTH, |binder| match tail.with {
            Some(with) => binder.with(with, bind),
            None => bind(binder),
        })?;
        self.check_height(&open.selection.query.relation).map(|()| open)
    }

    fn settle_outputs(&mut self, Open { selection, untyped, .. }: &mut Open, types: &[Type]) -> Result<()> {
        for (position, operand) in untyped.drain(..) {
            let ty = types.get(position).copied().unwrap_or(Type::Text);
            (selection.query.outputs[position], selection.fields[position].ty) = (self.give_type(operand, ty)?, ty);
        }
        Ok(())
    }

    /// An operand that had no type when it was bound. If it is a parameter, a later clause may have given it one.
    fn give_type(&mut self, operand: Operand, ty: Type) -> Result<Expr> {
        if let Some((number, other)) = operand.parameter().zip(self.type_of(&operand)).filter(|(_, other)| *other != ty)
        {
            let message = format!("inconsistent types deduced for parameter ${}", number + 1);
            let error = self.error(SqlState::AMBIGUOUS_PARAMETER, message, operand.at);
            return Err(error.with_detail(format!("{other} versus {ty}")));
        }
        self.convert(operand, ty)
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
            let is_live = self.progress.purpose.live_noun().is_some();
            refuse([
                (!locks.is_empty() && is_live, "FOR UPDATE or FOR SHARE in a live query"),
                (for_clause.is_some(), "FOR XML, JSON or BROWSE"),
                (settings.is_some(), "SETTINGS"),
                (format_clause.is_some(), "FORMAT"),
                (!pipe_operators.is_empty(), "a pipe operator"),
            ])?;
            tail.add(with.as_ref(), order_by.as_ref(), limit_clause.as_ref(), fetch.as_ref())?;
            tail.locks.extend(locks);
            match &**body {
                SetExpr::Query(inner) => query = inner,
                body => return Ok((body, tail)),
            }
        }
    }

    /// The rows of a query that is `VALUES` and nothing more.
    pub(super) fn bare_values<'q>(&self, query: &'q ast::Query) -> Result<Option<&'q ast::Values>> {
        Ok(match self.unwrap_query(query)? {
            (SetExpr::Values(values), tail) if tail.with.is_none() && !tail.has_clauses() => Some(values),
            _ => None,
        })
    }

    /// The relation of a query that is `TABLE name` and nothing more.
    pub(super) fn bare_relation<'q>(&self, query: &'q ast::Query) -> Result<Option<Name<'q>>> {
        match self.unwrap_query(query)? {
            (SetExpr::Table(table), tail) if tail.with.is_none() && !tail.has_clauses() => {
                self.table_name(table).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn table_name<'q>(&self, ast::Table { schema_name, table_name }: &'q ast::Table) -> Result<Name<'q>> {
        self.name_from(schema_name.iter().chain(table_name))
    }

    fn body(&mut self, body: &SetExpr, tail: &Tail<'_>) -> Result<Body> {
        let input = match body {
            SetExpr::Select(select) => return self.select(select, tail),
            SetExpr::Values(values) => self.values(values)?,
            SetExpr::Table(table) => self.named_input(self.table_name(table)?)?,
            _ => return Err(Error::unsupported("a write in WITH, or in place of a query,")),
        };
        let Input { relation, range, order: inherited } = input;
        let (items, rowtime) = (Items::of(range.columns.clone()), range.rowtime.clone());
        self.frame.scope = range.into();
        let mut order =
            self.in_clause(Clause::Other("this ORDER BY"), |binder| binder.sort_keys(tail.order, &items))?;
        let relation = self.attach(relation, order.iter_mut().map(|key| &mut key.expr))?;
        let order = if order.is_empty() { inherited } else { order };
        Ok(Body::new(relation, items.named, order, rowtime))
    }

    /// Applies the clauses that follow a set operation, which may be sorted only by its columns.
    fn finish_combined(&mut self, combined: Selection, tail: &Tail<'_>) -> Result<Selection> {
        let Selection { query, fields, rowtime } = combined;
        tail.refuse_locks("UNION/INTERSECT/EXCEPT")?;
        let items =
            Items::of(fields.into_iter().zip(query.outputs).map(|(field, expr)| Named { field, expr }).collect());
        self.in_scope(Scope { ranges: Vec::new(), columns: items.named.clone() }, "this ORDER BY", |binder| {
            let order = binder.sort_keys(tail.order, &items)?;
            if let Some(key) = order.iter().position(|key| items.named.iter().all(|item| item.expr != key.expr)) {
                let message = "invalid UNION/INTERSECT/EXCEPT ORDER BY clause";
                return Err(binder
                    .error(SqlState::FEATURE_NOT_SUPPORTED, message, start(tail.order[key].span()))
                    .with_detail("Only result column names can be used, not expressions or functions.")
                    .with_hint("Add the expression/function to every SELECT, or move the UNION into a FROM clause."));
            }
            let body = Body::new(query.relation, items.named, order, rowtime);
            Ok(binder.finish(body, tail)?.selection)
        })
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
        let rows = self.beside(Relation::unit(), Relation::Values { columns: ids, rows })?;
        Ok(Input::new(rows, Range::derived("*VALUES*", columns)))
    }

    /// A view's definition, bound afresh for each use.
    pub(super) fn view(&mut self, view: &View) -> Result<Selection> {
        self.stored_query(&view.query)
    }

    /// The columns of a stored relation at some positions.
    pub(super) fn select_columns(&mut self, name: Name<'_>, positions: &[usize]) -> Result<Selection> {
        let Input { relation, range, order } = self.read(name)?;
        let items = positions.iter().map(|&position| range.columns[position].clone()).collect();
        Ok(self.finish(Body::new(relation, items, order, None), &Tail::default())?.selection)
    }
}
