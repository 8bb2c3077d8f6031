//! `SELECT`, and the select list.

use sqlparser::ast::{self, Distinct, GroupByExpr, SelectItem, SelectItemQualifiedWildcardKind};
use tidewatch_types::{Error, Field, Result, SqlState, Type};

use super::Body;
use super::from::{Joined, filter, product};
use crate::bind::expr::column_name;
use crate::bind::scope::{Clause, Named};
use crate::bind::{Binder, refuse};
use crate::parse::start;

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

impl Binder<'_> {
    /// Binds the clauses in PostgreSQL's order, which decides what error is met first and how parameters are typed.
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        order: &[ast::OrderByExpr],
        expected: &[Type],
    ) -> Result<Body> {
        let group = check_clauses(select)?;
        let Joined { relations, mut conditions, scope, order: inherited } = self.sources(&select.from)?;
        self.frame.scope = scope;
        let mut items = self.select_list(&select.projection, expected)?;
        if let Some(condition) = &select.selection {
            conditions.push(self.in_clause(Clause::Other("WHERE"), |binder| binder.condition(condition, "WHERE"))?);
        }
        self.frame.clause = Clause::AfterGrouping;
        let mut having =
            select.having.iter().map(|having| self.condition(having, "HAVING")).collect::<Result<Vec<_>>>()?;
        let mut order = self.sort_keys(order, &items)?;
        let group = self.group_keys(group, &items)?;

        let mut relation = filter(product(relations), conditions);
        if !(group.is_empty() && having.is_empty() && self.frame.aggregates.is_empty()) {
            let (outputs, keys) =
                (items.iter_mut().map(|item| &mut item.expr), order.iter_mut().map(|key| &mut key.expr));
            relation = self.group(relation, group, outputs.chain(keys).chain(&mut having))?;
            relation = filter(relation, having);
        } else if order.is_empty() {
            order = inherited;
        }
        if let Some(series) = self.frame.series.take() {
            relation = product(vec![relation, series]);
        }
        Ok(Body { relation, items, order })
    }

    pub(in crate::bind) fn select_list(&mut self, list: &[SelectItem], expected: &[Type]) -> Result<Vec<Named>> {
        let mut items = Vec::new();
        for item in list {
            match item {
                SelectItem::UnnamedExpr(expr) => items.push(self.item(expr, None, expected.get(items.len()))?),
                SelectItem::ExprWithAlias { expr, alias } => {
                    items.push(self.item(expr, Some(alias), expected.get(items.len()))?);
                }
                SelectItem::Wildcard(options) => items.extend(self.wildcard(None, options)?),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                    items.extend(self.wildcard(Some(table), options)?);
                }
                SelectItem::QualifiedWildcard(..) | SelectItem::ExprWithAliases { .. } => {
                    return Err(Error::unsupported("expanding an expression into columns"));
                }
            }
            check_width(items.len())?;
        }
        Ok(items)
    }

    fn item(&mut self, written: &ast::Expr, alias: Option<&ast::Ident>, expected: Option<&Type>) -> Result<Named> {
        let operand = self.expr(written)?;
        let (ty, modifier) = (self.type_of(&operand).or(expected.copied()).unwrap_or(Type::Text), operand.modifier);
        let name = alias.map_or_else(|| column_name(written, ty), |alias| alias.value.clone());
        Ok(Named { field: Field { name, ty, modifier }, expr: self.convert(operand, ty)? })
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
        distinct,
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
        named_window,
        qualify,
        value_table_mode,
        flavor,
    } = select;
    refuse([
        (matches!(distinct, Some(Distinct::Distinct)), "SELECT DISTINCT"),
        (matches!(distinct, Some(Distinct::On(_))), "SELECT DISTINCT ON"),
        (into.is_some(), "SELECT INTO"),
        (!named_window.is_empty(), "WINDOW"),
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
