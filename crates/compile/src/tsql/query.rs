//! Queries, and the relations in their `FROM`.

use sqlparser::ast::{
    self, Distinct, Expr, GroupByExpr, JoinConstraint, JoinOperator, OrderByExpr, OrderByKind, OrderBySort, Select,
    SelectItem, SelectItemQualifiedWildcardKind, SetExpr, TableFactor, TableWithJoins, Top, TopQuantity,
};

use super::{Column, Fault, Relation, Result, Role, Translator, Typed, unqualified, unsupported};
use crate::text::{name, same};

/// These only choose how SQL Server locks.
const IDLE_HINTS: [&str; 6] = ["nolock", "rowlock", "tablock", "tablockx", "updlock", "holdlock"];

pub struct Query {
    pub sql: String,
    pub columns: Vec<Column>,
}

/// One relation of a `FROM`, and how it is joined to those before it.
pub struct Item<'a> {
    /// Empty for the first, and after a comma.
    pub join: &'static str,
    pub sql: String,
    pub on: Option<&'a Expr>,
    /// Under its alias.
    pub range: Relation,
    /// The class or chronicle, unless it is a subquery.
    pub table: Option<String>,
}

impl Translator {
    /// With `folds`, its text comes in the form in which it is compared.
    pub(super) fn query(&mut self, query: &ast::Query, folds: bool) -> Result<Query> {
        let order = match query.order_by.as_ref().map(|order| &order.kind) {
            Some(OrderByKind::Expressions(keys)) => &keys[..],
            _ => &[],
        };
        let refused = [
            (query.with.is_some(), "WITH"),
            (query.limit_clause.is_some() || query.fetch.is_some(), "OFFSET or FETCH"),
            (query.for_clause.is_some() || !query.locks.is_empty(), "FOR"),
        ];
        refuse_any(&refused)?;
        self.body(&query.body, order, folds)
    }

    /// An order means nothing without `TOP`, which only a plain `SELECT` has.
    fn body(&mut self, body: &SetExpr, order: &[OrderByExpr], folds: bool) -> Result<Query> {
        match body {
            SetExpr::Select(select) => self.select(select, order, folds),
            SetExpr::Query(query) => self.query(query, folds).map(|it| Query { sql: format!("({})", it.sql), ..it }),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let mut side = |side: &SetExpr| {
                    let is_limited = matches!(side, SetExpr::Select(select) if select.top.is_some());
                    let query = self.deeper(|translator| translator.body(side, &[], folds))?;
                    Ok::<_, Fault>(if is_limited { Query { sql: format!("({})", query.sql), ..query } } else { query })
                };
                let (left, right, gap) = (side(left)?, side(right)?, self.gap());
                let op = format!("{op} {set_quantifier}");
                Ok(Query { sql: format!("{}{gap}{}{gap}{}", left.sql, op.trim_end(), right.sql), ..left })
            }
            SetExpr::Values(values) => {
                let rows = values.rows.iter().map(|row| self.exprs(&row.content)).collect::<Result<Vec<_>>>()?;
                let columns = rows.iter().take(1).flatten().map(|it| Column { name: String::new(), kind: it.kind });
                let lists: Vec<_> = rows.iter().map(|row| format!("({})", list(row))).collect();
                Ok(Query { sql: format!("VALUES {}", lists.join(", ")), columns: columns.collect() })
            }
            _ => unsupported(body),
        }
    }

    pub(super) fn select(&mut self, select: &Select, order: &[OrderByExpr], folds: bool) -> Result<Query> {
        let groups = match &select.group_by {
            GroupByExpr::Expressions(keys, modifiers) if modifiers.is_empty() => keys,
            other => return unsupported(other),
        };
        refuse_any(&[
            (select.into.is_some(), "SELECT … INTO"),
            (matches!(select.distinct, Some(Distinct::On(_))), "DISTINCT ON"),
            (select.qualify.is_some() || !select.connect_by.is_empty(), "QUALIFY or CONNECT BY"),
        ])?;
        let (gap, items) = (self.gap(), self.items(&select.from)?);
        self.within(ranges(&items), |translator| {
            let (outputs, columns) = translator.projection(&select.projection, folds)?;
            let distinct = if select.distinct == Some(Distinct::Distinct) { "DISTINCT " } else { "" };
            let mut clauses = vec![format!("SELECT {distinct}{}", outputs.join(", "))];
            if !items.is_empty() {
                clauses.push(format!("FROM {}", translator.joined(&items, gap)?));
            }
            for (keyword, exprs) in
                [("WHERE", select.selection.as_slice()), ("GROUP BY", groups), ("HAVING", select.having.as_slice())]
            {
                if !exprs.is_empty() {
                    clauses.push(format!("{keyword} {}", list(&translator.exprs(exprs)?)));
                }
            }
            if let Some(top) = &select.top {
                clauses.push(translator.limit(top, order, select)?);
            }
            Ok(Query { sql: clauses.join(gap), columns })
        })
    }

    fn projection(&mut self, items: &[SelectItem], folds: bool) -> Result<(Vec<String>, Vec<Column>)> {
        let (mut outputs, mut columns) = (Vec::new(), Vec::new());
        for item in items {
            let (expr, alias) = match item {
                SelectItem::UnnamedExpr(expr) => (expr, None),
                SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias)),
                _ => {
                    outputs.push(self.wildcard(item, &mut columns)?);
                    continue;
                }
            };
            let own_name = match expr {
                Expr::Identifier(column) => Some(column),
                Expr::CompoundIdentifier(parts) => parts.last(),
                _ => None,
            };
            let value = self.expr(expr)?;
            columns.push(Column { name: alias.or(own_name).map_or("", |it| &it.value).into(), kind: value.kind });
            let sql = if folds { self.folded(value) } else { value.sql };
            outputs.push(sql + &alias.map_or(String::new(), |alias| format!(" AS {}", name(&alias.value))));
        }
        Ok((outputs, columns))
    }

    fn wildcard(&mut self, item: &SelectItem, columns: &mut Vec<Column>) -> Result<String> {
        let table = match item {
            SelectItem::Wildcard(_) => None,
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), _) => {
                Some(&unqualified(table)?.value)
            }
            _ => return unsupported(item),
        };
        let ranges =
            self.scopes.last().into_iter().flatten().filter(|it| table.is_none_or(|table| same(table, &it.name)));
        let found: Vec<_> = ranges.flat_map(|range| range.columns.clone()).collect();
        self.spend(found.iter().map(|column| size_of::<Column>() + column.name.len()).sum())?;
        columns.extend(found);
        Ok(table.map_or("*".into(), |table| name(table) + ".*"))
    }

    /// In T-SQL, NULL sorts before every value.
    fn limit(&mut self, top: &Top, order: &[OrderByExpr], select: &Select) -> Result<String> {
        let count = match &top.quantity {
            Some(TopQuantity::Constant(count)) if !top.percent => count.to_string(),
            Some(TopQuantity::Expr(count)) if !top.percent => self.expr(count)?.operand(),
            _ => return unsupported(top),
        };
        let mut keys = Vec::new();
        for key in order {
            let aliased = select.projection.iter().find_map(|item| match (item, &key.expr) {
                (SelectItem::ExprWithAlias { expr, alias }, Expr::Identifier(it)) if same(&alias.value, &it.value) => {
                    Some(expr)
                }
                _ => None,
            });
            let value = self.expr(aliased.unwrap_or(&key.expr))?;
            let sql = if select.distinct.is_some() { value.sql } else { self.folded(value) };
            keys.push(
                sql + if key.options.sort == Some(OrderBySort::Desc) { " DESC NULLS LAST" } else { " NULLS FIRST" },
            );
        }
        let order = if keys.is_empty() { String::new() } else { format!("ORDER BY {} ", keys.join(", ")) };
        Ok(order
            + &if top.with_ties { format!("FETCH FIRST {count} ROWS WITH TIES") } else { format!("LIMIT {count}") })
    }

    pub(super) fn items<'a>(&mut self, from: &'a [TableWithJoins]) -> Result<Vec<Item<'a>>> {
        let mut items = Vec::new();
        for table in from {
            items.push(self.item(&table.relation)?);
            for join in &table.joins {
                let (keyword, constraint) = match &join.join_operator {
                    JoinOperator::Join(on) | JoinOperator::Inner(on) => ("JOIN", on),
                    JoinOperator::CrossJoin(on) => ("CROSS JOIN", on),
                    JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => ("LEFT JOIN", on),
                    JoinOperator::Right(on) | JoinOperator::RightOuter(on) => ("RIGHT JOIN", on),
                    JoinOperator::FullOuter(on) => ("FULL JOIN", on),
                    _ => return unsupported(join.to_string().trim()),
                };
                let on = match constraint {
                    JoinConstraint::On(on) => Some(on),
                    JoinConstraint::None => None,
                    _ => return unsupported(join.to_string().trim()),
                };
                items.push(Item { join: keyword, on, ..self.item(&join.relation)? });
            }
        }
        Ok(items)
    }

    fn item<'a>(&mut self, factor: &TableFactor) -> Result<Item<'a>> {
        let is_idle = |hint: &Expr| IDLE_HINTS.iter().any(|idle| same(idle, &hint.to_string()));
        let (sql, mut range, table, alias) = match factor {
            TableFactor::Table { name, alias, args, with_hints, sample: None, version: None, .. }
                if args.is_none() && with_hints.iter().all(is_idle) =>
            {
                let relation = self.known(name)?;
                (self.rows_of(relation)?, relation.clone(), Some(relation.name.clone()), alias.as_ref())
            }
            TableFactor::Derived { subquery, alias: Some(alias), lateral: false, sample: None }
                if alias.columns.is_empty() =>
            {
                let Query { sql, columns } = self.within(Vec::new(), |translator| translator.query(subquery, false))?;
                (format!("({sql})"), Relation { name: String::new(), columns, role: Role::Table }, None, Some(alias))
            }
            _ => return unsupported(factor),
        };
        range.name = alias.map_or(range.name, |alias| alias.name.value.clone());
        Ok(Item { join: "", sql: aliased(sql, &range.name), on: None, range, table })
    }

    /// What the name of a class means in a rule.
    fn rows_of(&self, relation: &Relation) -> Result<String> {
        let table = name(&relation.name);
        match relation.role {
            Role::Subscriptions => Ok(format!("(SELECT * FROM {table} WHERE Enabled = 1)")),
            Role::Events if !self.events.as_ref().is_some_and(|events| same(events, &relation.name)) => Err(
                Fault::new(format!("the rule does not run on a batch of {table}, so it must read a chronicle instead")),
            ),
            Role::Notifications(_) => unsupported(format_args!("reading the notification class {table}")),
            Role::Events | Role::Table => Ok(table),
        }
    }

    pub(super) fn joined(&mut self, items: &[Item<'_>], gap: &str) -> Result<String> {
        let mut sql = String::new();
        for item in items {
            sql += &match item.join {
                _ if sql.is_empty() => item.sql.clone(),
                "" => format!(", {}", item.sql),
                join => format!("{gap}{join} {}", item.sql),
            };
            if let Some(on) = item.on {
                sql += &format!(" ON {}", self.expr(on)?.sql);
            }
        }
        Ok(sql)
    }

    /// What parts clauses. Those of a subquery stay on one line.
    pub(super) fn gap(&self) -> &'static str {
        if self.scopes.is_empty() { "\n  " } else { " " }
    }
}

pub(super) fn aliased(sql: String, alias: &str) -> String {
    if sql == name(alias) { sql } else { format!("{sql} AS {}", name(alias)) }
}

pub(super) fn ranges(items: &[Item<'_>]) -> Vec<Relation> {
    items.iter().map(|item| item.range.clone()).collect()
}

fn list(values: &[Typed]) -> String {
    values.iter().map(|value| value.sql.as_str()).collect::<Vec<_>>().join(", ")
}

fn refuse_any(clauses: &[(bool, &str)]) -> Result<()> {
    clauses.iter().find(|(is_there, _)| *is_there).map_or(Ok(()), |(_, clause)| unsupported(clause))
}
