//! `ORDER BY`, `LIMIT`, `OFFSET` and `FETCH FIRST`.

use sqlparser::ast::{self, LimitClause, OrderByKind, OrderBySort};
use tidewatch_plan::{Query, Relation, SortKey};
use tidewatch_types::key::Direction;
use tidewatch_types::{Error, Expr, Result, SqlState, Type, Value};

use super::select::check_width;
use super::{Body, Selection};
use crate::bind::expr::{ONE, without_parentheses};
use crate::bind::scope::{Named, Scope};
use crate::bind::{Binder, refuse};
use crate::parse::start;

/// The clauses that follow a query's body.
#[derive(Default)]
pub struct Tail<'q> {
    pub order: &'q [ast::OrderByExpr],
    limit: Option<&'q ast::Expr>,
    offset: Option<&'q ast::Expr>,
}

impl<'q> Tail<'q> {
    pub fn is_empty(&self) -> bool {
        self.order.is_empty() && self.limit.is_none() && self.offset.is_none()
    }

    pub fn add(
        &mut self,
        order: Option<&'q ast::OrderBy>,
        limit: Option<&'q LimitClause>,
        fetch: Option<&'q ast::Fetch>,
    ) -> Result<()> {
        match order {
            None => {}
            Some(_) if !self.order.is_empty() => return Err(repeated("ORDER BY")),
            Some(ast::OrderBy { kind: OrderByKind::Expressions(keys), interpolate: None }) => self.order = keys,
            Some(_) => return Err(Error::unsupported("ORDER BY ALL or INTERPOLATE")),
        }
        match limit {
            None => {}
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                set_once(&mut self.limit, limit.as_ref(), "LIMIT")?;
                set_once(&mut self.offset, offset.as_ref().map(|offset| &offset.value), "OFFSET")?;
            }
            Some(_) => return Err(Error::unsupported("LIMIT with a list")),
        }
        if let Some(ast::Fetch { with_ties, percent, quantity }) = fetch {
            refuse([(*with_ties, "FETCH … WITH TIES"), (*percent, "FETCH … PERCENT")])?;
            set_once(&mut self.limit, Some(quantity.as_ref().unwrap_or(&ONE)), "LIMIT")?;
        }
        Ok(())
    }
}

fn set_once<'q>(clause: &mut Option<&'q ast::Expr>, expr: Option<&'q ast::Expr>, name: &str) -> Result<()> {
    expr.and_then(|expr| clause.replace(expr)).map_or(Ok(()), |_| Err(repeated(name)))
}

fn repeated(clause: &str) -> Error {
    Error::new(SqlState::SYNTAX_ERROR, format!("multiple {clause} clauses not allowed"))
}

impl Binder<'_> {
    pub(super) fn sort_keys(&mut self, keys: &[ast::OrderByExpr], items: &[Named]) -> Result<Vec<SortKey>> {
        check_width(keys.len())?;
        let key = |ast::OrderByExpr { expr, options: ast::OrderByOptions { sort, nulls_first }, with_fill }: &_| {
            refuse([
                (matches!(sort, Some(OrderBySort::Using(_))), "ORDER BY … USING"),
                (with_fill.is_some(), "WITH FILL"),
            ])?;
            let descending = matches!(sort, Some(OrderBySort::Desc));
            let direction = Direction { descending, nulls_first: nulls_first.unwrap_or(descending) };
            let expr = match self.referenced_item(expr, items, "ORDER BY")? {
                Some(item) => self.copy(&item.expr)?,
                None => self.expr(expr).and_then(|operand| self.settle(operand))?,
            };
            Ok(SortKey { expr, direction })
        };
        keys.iter().map(key).collect()
    }

    /// The item of the select list that a key refers to, by its bare name or its position.
    pub(super) fn referenced_item<'i>(
        &mut self,
        key: &ast::Expr,
        items: &'i [Named],
        clause: &str,
    ) -> Result<Option<&'i Named>> {
        let (value, sign, at) = match without_parentheses(key) {
            ast::Expr::Identifier(name) => return self.named_item(name, items, clause),
            ast::Expr::Value(value) => (&value.value, "", start(value.span)),
            ast::Expr::Prefixed { prefix, value } if prefix.value == "-" => match &**value {
                ast::Expr::Value(value) => (&value.value, "-", start(prefix.span)),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let position = match value {
            ast::Value::Placeholder(_) => return Ok(None),
            ast::Value::Number(digits, _) => format!("{sign}{digits}").parse::<i32>().ok(),
            _ => None,
        };
        let position = position
            .ok_or_else(|| self.error(SqlState::SYNTAX_ERROR, format!("non-integer constant in {clause}"), at))?;
        let item = usize::try_from(position).ok().and_then(|position| items.get(position.checked_sub(1)?));
        let message = || format!("{clause} position {position} is not in select list");
        item.map(Some).ok_or_else(|| self.error(SqlState::INVALID_COLUMN_REFERENCE, message(), at))
    }

    fn named_item<'i>(&mut self, name: &ast::Ident, items: &'i [Named], clause: &str) -> Result<Option<&'i Named>> {
        let mut named = items.iter().filter(|item| item.field.name == name.value);
        let Some(first) = named.next() else { return Ok(None) };
        if named.all(|other| self.progress.lifter.unify(&first.expr, &other.expr)) {
            return Ok(Some(first));
        }
        let message = format!("{clause} \"{}\" is ambiguous", name.value);
        Err(self.error(SqlState::AMBIGUOUS_COLUMN, message, start(name.span)))
    }

    pub(super) fn finish(&mut self, body: Body, tail: &Tail<'_>) -> Result<Selection> {
        let Body { relation, items, mut order } = body;
        let (fields, mut outputs): (_, Vec<_>) = items.into_iter().map(|item| (item.field, item.expr)).unzip();

        // A sort key is computed once, as a column. An output that was copied to make it shows that same value.
        let shown: Vec<_> = order.iter().map(|key| outputs.iter().position(|output| key.expr == *output)).collect();
        let mut relation = self.compute(relation, order.iter_mut().map(|key| &mut key.expr));
        for (key, output) in order.iter().zip(shown) {
            if let Some(output) = output {
                outputs[output] = key.expr.clone();
            }
        }
        if tail.limit.is_some() || tail.offset.is_some() {
            let (offset, limit) = (self.row_count(tail.offset, "OFFSET")?, self.row_count(tail.limit, "LIMIT")?);
            relation =
                Relation::Top { input: Box::new(relation), partition: Vec::new(), order: order.clone(), limit, offset };
        }
        Ok(Selection { query: Query { relation, outputs, order }, fields })
    }

    fn row_count(&mut self, count: Option<&ast::Expr>, clause: &'static str) -> Result<Expr> {
        let Some(count) = count else { return Ok(Expr::constant(Type::Int8, Value::Null)) };
        let count = self.in_scope(Scope::default(), clause, |binder| binder.expr(count))?;
        let count = self.argument_of(clause, count, Type::Int8)?;
        self.progress.lifter.pin(&count);
        Ok(count)
    }
}
