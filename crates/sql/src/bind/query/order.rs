//! `ORDER BY`, `LIMIT`, `OFFSET` and `FETCH FIRST`.

use sqlparser::ast::{self, LimitClause, OrderByKind, OrderBySort};
use tidewatch_plan::{Query, Relation, SortKey, WindowCall, WindowFunction};
use tidewatch_types::expr::{Comparison, Op};
use tidewatch_types::key::Direction;
use tidewatch_types::{Error, Expr, Result, SqlState, Type, Value};

use super::join::product;
use super::select::{Items, check_width};
use super::{Body, Open, Selection};
use crate::bind::expr::{ONE, Operand, without_parentheses};
use crate::bind::scope::{Clause, Named};
use crate::bind::{Binder, refuse};
use crate::parse::start;

/// The clauses around a query's body.
#[derive(Default)]
pub struct Tail<'q> {
    pub with: Option<&'q ast::With>,
    pub order: &'q [ast::OrderByExpr],
    limit: Option<&'q ast::Expr>,
    offset: Option<&'q ast::Expr>,
    with_ties: bool,
    /// Transactions are serializable, so these have nothing to do.
    pub locks: Vec<&'q ast::LockClause>,
}

impl<'q> Tail<'q> {
    /// Whether anything follows the body.
    pub fn has_clauses(&self) -> bool {
        !self.order.is_empty() || self.limit.is_some() || self.offset.is_some() || !self.locks.is_empty()
    }

    pub fn refuse_locks(&self, construct: &str) -> Result<()> {
        self.locks.first().map_or(Ok(()), |lock| {
            let message = format!("FOR {} is not allowed with {construct}", lock.lock_type);
            Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message))
        })
    }

    pub fn add(
        &mut self,
        with: Option<&'q ast::With>,
        order: Option<&'q ast::OrderBy>,
        limit: Option<&'q LimitClause>,
        fetch: Option<&'q ast::Fetch>,
    ) -> Result<()> {
        set_once(&mut self.with, with, "WITH")?;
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
            refuse([(*percent, "FETCH … PERCENT")])?;
            self.with_ties = *with_ties;
            // A count in parentheses has been read as a `LIMIT`.
            if quantity.is_some() || !with_ties || self.limit.is_none() {
                set_once(&mut self.limit, Some(quantity.as_ref().unwrap_or(&ONE)), "LIMIT")?;
            }
        }
        Ok(())
    }
}

fn set_once<T>(clause: &mut Option<T>, given: Option<T>, name: &str) -> Result<()> {
    given.and_then(|given| clause.replace(given)).map_or(Ok(()), |_| Err(repeated(name)))
}

pub fn direction(key: &ast::OrderByExpr) -> Result<Direction> {
    let ast::OrderByExpr { expr: _, options: ast::OrderByOptions { sort, nulls_first }, with_fill } = key;
    refuse([(matches!(sort, Some(OrderBySort::Using(_))), "ORDER BY … USING"), (with_fill.is_some(), "WITH FILL")])?;
    let descending = matches!(sort, Some(OrderBySort::Desc));
    Ok(Direction { descending, nulls_first: nulls_first.unwrap_or(descending) })
}

fn repeated(clause: &str) -> Error {
    Error::new(SqlState::SYNTAX_ERROR, format!("multiple {clause} clauses not allowed"))
}

impl Binder<'_> {
    pub(super) fn sort_keys(&mut self, keys: &[ast::OrderByExpr], items: &Items<'_>) -> Result<Vec<SortKey>> {
        check_width(keys.len())?;
        let key = |key @ ast::OrderByExpr { expr, .. }: &_| {
            let direction = direction(key)?;
            Ok(SortKey { expr: self.sort_key(expr, items, "ORDER BY")?, direction })
        };
        keys.iter().map(key).collect()
    }

    pub(super) fn sort_key(&mut self, key: &ast::Expr, items: &Items<'_>, clause: &str) -> Result<Expr> {
        let key = match self.referenced_item(key, items, clause)? {
            Some(item) => self.copy(&item.expr)?,
            None => self.expr(key).and_then(|operand| self.settle(operand))?,
        };
        key.ty.check_order().map(|()| key)
    }

    /// The item of the select list that a key refers to, by its bare name or its position, or by repeating its subqueries.
    pub(super) fn referenced_item<'i>(
        &mut self,
        key: &ast::Expr,
        Items { named: items, with_subqueries, .. }: &'i Items<'_>,
        clause: &str,
    ) -> Result<Option<&'i Named>> {
        if let Some(&(position, _)) = with_subqueries.iter().find(|(_, written)| *written == without_parentheses(key)) {
            self.pin_with_subqueries(&items[position].expr);
            return Ok(Some(&items[position]));
        }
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

    pub(super) fn finish(&mut self, body: Body, tail: &Tail<'_>) -> Result<Open> {
        let Body { relation, items, untyped, places, mut order, rowtime } = body;
        let mut rowtime = self.column_named_rowtime(&relation, &items).unwrap_or(rowtime);
        let (fields, mut outputs): (_, Vec<_>) = items.into_iter().map(|item| (item.field, item.expr)).unzip();

        // A sort key is computed once, as a column. An output that was copied to make it shows that same value.
        let shown: Vec<_> = order.iter().map(|key| outputs.iter().position(|output| key.expr == *output)).collect();
        let mut relation = self.compute(relation, order.iter_mut().map(|key| &mut key.expr));
        for (key, output) in order.iter().zip(shown) {
            if let Some(output) = output {
                let computed = std::mem::replace(&mut outputs[output], key.expr.clone());
                rowtime = rowtime.map(|time| if time == computed { key.expr.clone() } else { time });
            }
        }
        if tail.limit.is_some() || tail.offset.is_some() {
            relation = self.limit(relation, &order, tail)?;
        }
        for table in tail.locks.iter().filter_map(|lock| lock.of.as_ref()) {
            let table = self.name(table)?;
            if !self.frame.scope.ranges.iter().any(|range| range.name == table.name) {
                let message =
                    format!("relation \"{table}\" in FOR {} clause not found in FROM clause", tail.locks[0].lock_type);
                return Err(self.error(SqlState::UNDEFINED_TABLE, message, table.at));
            }
        }
        let query = Query { relation, outputs, order };
        Ok(Open { selection: Selection { query, fields, rowtime }, untyped, places })
    }

    fn limit(&mut self, mut input: Relation, order: &[SortKey], tail: &Tail<'_>) -> Result<Relation> {
        let (mut offset, mut limit) = (self.row_count(tail.offset, "OFFSET")?, self.row_count(tail.limit, "LIMIT")?);
        let counts = self.attach(Relation::unit(), [&mut offset, &mut limit])?;
        if tail.with_ties {
            input = self.with_ties(input, order, &mut limit, &offset)?;
        }
        let top = Relation::Top { input: Box::new(input), partition: Vec::new(), order: order.to_vec(), limit, offset };
        Ok(if counts == Relation::unit() { top } else { product(vec![counts, top]) })
    }

    /// The rows that rank within the counts. What is left of `limit` is only to give no rows, or fail, unless it is positive.
    fn with_ties(&mut self, input: Relation, order: &[SortKey], limit: &mut Expr, offset: &Expr) -> Result<Relation> {
        if order.is_empty() {
            return Err(Error::new(SqlState::SYNTAX_ERROR, "WITH TIES cannot be specified without ORDER BY clause"));
        }
        if limit.as_constant() == Some(Value::Null) {
            return Err(Error::new(
                SqlState::INVALID_ROW_COUNT_IN_LIMIT_CLAUSE,
                "row count cannot be null in FETCH FIRST ... WITH TIES clause",
            ));
        }
        let number = |value: Option<i64>| Expr::constant(Type::Int8, value.into());
        let or = |count: Expr, default| Expr::new(Type::Int8, Op::Coalesce, vec![count, number(Some(default))]);
        let counts = [limit.clone(), or(offset.clone(), 0)].map(|count| Operand::new(count, 0));
        let last = self.call("+", counts.into(), 0).and_then(|last| self.settle(last))?;
        let is_positive = limit.clone().compare(Comparison::Gt, number(Some(0)));
        *limit = Expr::new(Type::Int8, Op::Case, vec![is_positive, number(None), limit.clone()]);

        let rank = self.new_column();
        let calls = vec![(rank, WindowCall::plain(WindowFunction::Rank, Type::Int8))];
        let ranked = Relation::Window { input: Box::new(input), partition: Vec::new(), order: order.to_vec(), calls };
        Ok(ranked.filter(Expr::column(Type::Int8, rank).compare(Comparison::Le, or(last, i64::MAX))))
    }

    fn row_count(&mut self, count: Option<&ast::Expr>, clause: &'static str) -> Result<Expr> {
        let Some(count) = count else { return Ok(Expr::constant(Type::Int8, Value::Null)) };
        let count = self.in_clause(Clause::Other(clause), |binder| binder.expr(count))?;
        let (at, count) = (count.at, self.argument_of(clause, count, Type::Int8)?);
        if self.frame.scope.has_any(&self.frame.sources(&count)) {
            let message = format!("argument of {clause} must not contain variables");
            return Err(self.error(SqlState::INVALID_COLUMN_REFERENCE, message, at));
        }
        self.progress.lifter.pin(&count);
        Ok(count)
    }
}
