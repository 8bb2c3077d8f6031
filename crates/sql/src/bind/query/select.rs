//! `SELECT`, and the select list.

use sqlparser::ast::{self, Distinct, GroupByExpr, SelectItem, SelectItemQualifiedWildcardKind};
use tidewatch_plan::{Relation, SortKey};
use tidewatch_types::{Error, Expr, Field, Modifier, Result, SqlState, Type, Value};

use super::grouping_sets::has_sets;
use super::join::{Joined, product};
use super::order::Tail;
use super::{Body, Untyped};
use crate::bind::expr::{column_name, namesake, without_parentheses};
use crate::bind::scope::{Clause, Named};
use crate::bind::{Binder, refuse};
use crate::parse::{says_stream, start};

const MAX_ITEMS: usize = 1664;

pub fn check_width(items: usize) -> Result<()> {
    if items > MAX_ITEMS {
        return Err(Error::new(
            SqlState::TOO_MANY_COLUMNS,
            format!("target lists can have at most {MAX_ITEMS} entries"),
        ));
    }
    Ok(())
}

/// A bound select list.
#[derive(Default)]
pub struct Items<'q> {
    pub named: Vec<Named>,
    untyped: Untyped,
    /// Where each is written.
    places: Vec<usize>,
    /// The items that have subqueries, by position, as they are written. Two subqueries are equal only if written alike.
    pub with_subqueries: Vec<(usize, &'q ast::Expr)>,
}

impl Items<'_> {
    pub fn of(named: Vec<Named>) -> Self {
        Self { named, ..Self::default() }
    }
}

/// The expressions that are computed last, from the rows that grouping and `HAVING` leave.
struct Outputs<'q> {
    items: Items<'q>,
    order: Vec<SortKey>,
    distinct_on: Vec<Expr>,
    /// It is only passed along, so it is not among the expressions that must be computed.
    rowtime: Option<Expr>,
}

impl Outputs<'_> {
    fn exprs(&mut self) -> impl Iterator<Item = &mut Expr> {
        let items = self.items.named.iter_mut().map(|item| &mut item.expr);
        items.chain(self.order.iter_mut().map(|key| &mut key.expr)).chain(&mut self.distinct_on)
    }
}

impl Binder<'_> {
    /// Binds the clauses in PostgreSQL's order, which decides what error is met first and how parameters are typed.
    pub(super) fn select(&mut self, select: &ast::Select, tail: &Tail<'_>) -> Result<Body> {
        let group = check_clauses(select)?;
        self.check_may_stream(select)?;
        let Joined { relations, mut conditions, scope, order: inherited } = self.sources(&select.from)?;
        self.frame.scope = scope;
        self.declare_windows(&select.named_window)?;
        let mut items = self.items(&select.projection)?;
        if let Some(condition) = &select.selection {
            conditions.push(self.in_clause(Clause::Other("WHERE"), |binder| binder.condition(condition, "WHERE"))?);
        }
        let mut relation = self.restrict(product(relations), conditions)?;
        self.frame.clause = Clause::AfterGrouping;
        let mut having = self.barring_windows("window functions are not allowed in HAVING", |binder| {
            select.having.iter().map(|having| binder.condition(having, "HAVING")).collect::<Result<Vec<_>>>()
        })?;
        let is_distinct = select.distinct == Some(Distinct::Distinct);
        if is_distinct || group.iter().any(has_sets) {
            self.settle_items(&mut items)?;
        }
        let order = self.sort_keys(tail.order, &items)?;
        let grouping = self.group_by(group, &items)?;
        let shown_keys = is_distinct.then(|| self.shown_keys(&order, tail.order, &items)).transpose()?;
        let distinct_on = match &select.distinct {
            Some(Distinct::On(keys)) => self.distinct_keys(keys, &order, &items)?,
            _ => Vec::new(),
        };
        let mut outputs = Outputs { items, order, distinct_on, rowtime: self.frame.scope.rowtimes().next().cloned() };
        let mut windows = std::mem::take(&mut self.frame.windows);

        let frame = &self.frame;
        if !(group.is_empty() && having.is_empty() && frame.aggregates.is_empty() && frame.groupings.is_empty()) {
            tail.refuse_locks(if group.is_empty() { "aggregate functions" } else { "GROUP BY clause" })?;
            if frame.aggregates.iter().any(|(_, aggregate)| aggregate.function.minds_order()) {
                relation = sorted(relation, inherited);
            }
            let groups = self.groups(relation, grouping)?;
            outputs.rowtime = groups.rowtime.clone();
            if outputs.rowtime.is_none() {
                windows.drop_implied_order();
            }
            relation = self.group(groups, outputs.exprs().chain(windows.exprs_mut()).chain(&mut having))?;
            relation = self.restrict(relation, having)?;
        } else if !windows.is_empty() {
            if !inherited.is_empty() {
                windows.drop_implied_order();
            }
            relation = sorted(relation, inherited);
        } else if outputs.order.is_empty() && !is_distinct {
            outputs.order = inherited;
        }
        if !windows.is_empty() {
            tail.refuse_locks("window functions")?;
            relation = self.attach(relation, windows.exprs_mut())?;
            relation = windows.apply(relation);
        }
        if is_distinct || !outputs.distinct_on.is_empty() {
            tail.refuse_locks("DISTINCT clause")?;
        }
        self.project(relation, outputs, shown_keys)
    }

    fn check_may_stream(&self, select: &ast::Select) -> Result<()> {
        let Some(statement) = self.bars_stream.filter(|_| says_stream(select)) else { return Ok(()) };
        let hint = "To store its results as they come, use CREATE STREAM … AS SELECT STREAM. \
            To read the rows that are retained, leave out STREAM.";
        Err(self
            .unsupported(format!("SELECT STREAM in {statement}"), start(select.select_token.0.span))
            .with_hint(hint))
    }

    /// Computes the outputs. For `SELECT DISTINCT`, `shown_keys` says which item each sort key is.
    fn project(&mut self, input: Relation, mut outputs: Outputs<'_>, shown_keys: Option<Vec<usize>>) -> Result<Body> {
        let is_ambiguous = !outputs.distinct_on.is_empty() && !self.frame.sets.is_empty();
        refuse([(is_ambiguous, "a set-returning function with DISTINCT ON")])?;
        let relation = self.expand(input, outputs.exprs().map(|expr| &*expr))?;
        let mut relation = self.attach(relation, outputs.exprs())?;
        let Outputs { items: Items { named: mut items, untyped, places, .. }, mut order, distinct_on, mut rowtime } =
            outputs;
        if let Some(shown) = shown_keys {
            let shown_rowtime = items.iter().position(|item| Some(&item.expr) == rowtime.as_ref());
            relation = self.distinct(relation, items.iter_mut().map(|item| &mut item.expr))?;
            rowtime = shown_rowtime.map(|item| items[item].expr.clone());
            order.iter_mut().zip(shown).for_each(|(key, item)| key.expr = items[item].expr.clone());
        } else if !distinct_on.is_empty() {
            relation = self.distinct_on(relation, distinct_on, &order);
        }
        Ok(Body { relation, items, untyped, places, order, rowtime })
    }

    /// A list of outputs that is no part of a query.
    pub(in crate::bind) fn select_list(&mut self, list: &[SelectItem]) -> Result<Vec<Named>> {
        let mut items = self.items(list)?;
        self.settle_items(&mut items).map(|()| items.named)
    }

    fn settle_items(&mut self, Items { named, untyped, .. }: &mut Items<'_>) -> Result<()> {
        untyped
            .drain(..)
            .try_for_each(|(at, operand)| self.give_type(operand, Type::Text).map(|expr| named[at].expr = expr))
    }

    fn items<'q>(&mut self, list: &'q [SelectItem]) -> Result<Items<'q>> {
        let mut items = Items::default();
        for item in list {
            match item {
                SelectItem::UnnamedExpr(expr) => self.item(expr, None, &mut items)?,
                SelectItem::ExprWithAlias { expr, alias } => self.item(expr, Some(alias), &mut items)?,
                SelectItem::Wildcard(options) => items.named.extend(self.wildcard(None, options)?),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                    items.named.extend(self.wildcard(Some(table), options)?);
                }
                SelectItem::QualifiedWildcard(..) | SelectItem::ExprWithAliases { .. } => {
                    return Err(Error::unsupported("expanding an expression into columns"));
                }
            }
            check_width(items.named.len())?;
        }
        Ok(items)
    }

    fn item<'q>(&mut self, written: &'q ast::Expr, alias: Option<&ast::Ident>, items: &mut Items<'q>) -> Result<()> {
        let (position, subqueries) = (items.named.len(), self.frame.subqueries.len());
        let operand = self.expr(written)?;
        items.places.resize(position + 1, operand.at);
        if self.frame.subqueries.len() > subqueries {
            items.with_subqueries.push((position, without_parentheses(written)));
        }
        let (modifier, expr) = match self.type_of(&operand) {
            Some(_) => (operand.modifier, self.settle(operand)?),
            None => {
                items.untyped.push((position, operand));
                (Modifier::None, Expr::constant(Type::Text, Value::Null))
            }
        };
        let name = match (alias, namesake(written)) {
            (Some(alias), _) => Some(alias.value.clone()),
            (None, ast::Expr::Subquery(query)) => self.subquery_name(query),
            (None, _) => None,
        };
        let name = name.unwrap_or_else(|| column_name(written, expr.ty));
        items.named.push(Named { field: Field { name, ty: expr.ty, modifier }, expr });
        Ok(())
    }

    fn wildcard(
        &mut self,
        table: Option<&ast::ObjectName>,
        options: &ast::WildcardAdditionalOptions,
    ) -> Result<Vec<Named>> {
        // Tokens do not count when the library's nodes are compared.
        refuse([(*options != ast::WildcardAdditionalOptions::default(), "an option after *")])?;
        let table = table.map(|table| self.name(table)).transpose()?;
        let at = table.map_or(start(options.wildcard_token.0.span), |table| table.at);
        let columns = match table {
            Some(table) => self.range(table)?.columns.clone(),
            None if self.frame.scope.ranges.is_empty() => {
                return Err(self.error(SqlState::SYNTAX_ERROR, "SELECT * with no tables specified is not valid", at));
            }
            None => self.frame.scope.columns.clone(),
        };
        columns.iter().for_each(|column| self.mention(&column.expr, at));
        Ok(columns)
    }
}

/// Rows that are in a subquery's order, for what minds it.
fn sorted(input: Relation, order: Vec<SortKey>) -> Relation {
    if order.is_empty() { input } else { input.top(Vec::new(), order, None) }
}

/// Refuses every clause that [`Binder::select`] does not bind, and returns the grouping expressions.
fn check_clauses(select: &ast::Select) -> Result<&[ast::Expr]> {
    let ast::Select {
        select_token: _,
        projection: _,
        from: _,
        selection: _,
        having: _,
        top_before_distinct: _,
        window_before_qualify: _,
        optimizer_hints,
        distinct: _,
        select_modifiers,
        top,
        exclude,
        into,
        lateral_views,
        prewhere,
        connect_by,
        group_by,
        cluster_by,
        distribute_by,
        sort_by,
        named_window: _,
        qualify,
        value_table_mode,
        flavor,
    } = select;
    refuse([
        (into.is_some(), "SELECT INTO"),
        (!optimizer_hints.is_empty() || select_modifiers.is_some(), "a hint after SELECT"),
        (top.is_some(), "TOP"),
        (exclude.is_some(), "EXCLUDE"),
        (!lateral_views.is_empty(), "LATERAL VIEW"),
        (prewhere.is_some(), "PREWHERE"),
        (!connect_by.is_empty(), "CONNECT BY"),
        (!(cluster_by.is_empty() && distribute_by.is_empty() && sort_by.is_empty()), "CLUSTER, DISTRIBUTE or SORT BY"),
        (qualify.is_some(), "QUALIFY"),
        (value_table_mode.is_some(), "SELECT AS"),
        (*flavor != ast::SelectFlavor::Standard, "FROM before SELECT"),
    ])?;
    match group_by {
        GroupByExpr::Expressions(exprs, modifiers) if modifiers.is_empty() => Ok(exprs),
        _ => Err(Error::unsupported("GROUP BY ALL or WITH ROLLUP")),
    }
}
