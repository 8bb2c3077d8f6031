//! The statements of a rule.

use sqlparser::ast::{self, Expr, ObjectName, SelectItem, SetExpr, TableWithJoins};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;
use tidewatch_types::format::quote_identifier;

use super::function::arguments;
use super::query::{Item, Query, aliased, ranges};
use super::{Column, Fault, Relation, Result, Role, Translator};
use super::{eat, parenthesized_names, unqualified, unsupported, unsupported_statement};
use crate::text::{name, same};

/// The fields that begin every notification class, and the columns that they are here.
pub const ADDRESSING: [(&str, &str); 3] =
    [("SubscriberId", "subscriber"), ("DeviceName", "device"), ("SubscriberLocale", "locale")];

/// The `FROM` and the `WHERE` of an `UPDATE` or a `DELETE`.
struct Search {
    from: Vec<TableWithJoins>,
    condition: Option<Expr>,
}

impl Translator {
    /// `events` is the class whose batches the rule runs on, unless it is scheduled.
    pub fn action(&mut self, text: &str, events: Option<&str>) -> Result<Vec<String>> {
        self.events = events.map(String::from);
        let statements = self.statements(text, |translator, parser| translator.write(parser).map(Some))?;
        if statements.is_empty() { Err(Fault::new("there is no statement".into())) } else { Ok(statements) }
    }

    fn write(&mut self, parser: &mut Parser<'_>) -> Result<String> {
        if ["INSERT TOP", "UPDATE TOP", "DELETE TOP"].iter().any(|phrase| eat(parser, phrase)) {
            unsupported("TOP in a statement that writes")
        } else if eat(parser, "INSERT INTO") || eat(parser, "INSERT") {
            self.insert(parser)
        } else if eat(parser, "UPDATE") {
            self.update(parser)
        } else if ["DELETE FROM", "DELETE", "TRUNCATE TABLE"].iter().any(|phrase| eat(parser, phrase)) {
            self.delete(&parser.parse_object_name(false)?, &Search::parse(parser)?)
        } else if parser.peek_keyword(Keyword::SELECT) {
            self.notify(*parser.parse_query()?)
        } else {
            unsupported_statement(parser)
        }
    }

    fn insert(&mut self, parser: &mut Parser<'_>) -> Result<String> {
        let target = self.known(&parser.parse_object_name(false)?)?.clone();
        let is_query = matches!(parser.peek_nth_token(1).token, Token::Word(word) if word.keyword == Keyword::SELECT);
        let mut columns = Vec::new();
        if parser.peek_token_ref().token == Token::LParen && !is_query {
            for written in parenthesized_names(parser)? {
                columns.push(column_of(&target, &written)?.clone());
            }
        }
        let query = self.query(&*parser.parse_query()?, false)?;
        self.insertion(&target, columns, query)
    }

    /// `SELECT dbo.ClassNotify(…) FROM …` is an `INSERT` of the function's arguments.
    fn notify(&mut self, mut query: ast::Query) -> Result<String> {
        let no_call = || Fault::new("a SELECT on its own must call the Notify function of a notification class".into());
        let SetExpr::Select(select) = &mut *query.body else { return Err(no_call()) };
        let [SelectItem::UnnamedExpr(Expr::Function(call))] = &select.projection[..] else { return Err(no_call()) };
        let called = &unqualified(&call.name)?.value;
        let is_called =
            |it: &&Relation| matches!(it.role, Role::Notifications(_)) && same(&format!("{}Notify", it.name), called);
        let target = self.relations.iter().find(is_called).ok_or_else(no_call)?.clone();
        select.projection = arguments(call)?.into_iter().cloned().map(SelectItem::UnnamedExpr).collect();
        let query = self.query(&query, false)?;
        self.insertion(&target, Vec::new(), query)
    }

    fn insertion(&mut self, target: &Relation, mut columns: Vec<Column>, query: Query) -> Result<String> {
        let (table, Query { mut sql, columns: values }) = (name(&target.name), query);
        let Role::Notifications(computed) = &target.role else {
            let list = if columns.is_empty() { String::new() } else { format!(" ({})", names(&columns)) };
            return Ok(format!("INSERT INTO {table}{list}\n  {sql}"));
        };
        if columns.is_empty() {
            columns.clone_from(&target.columns);
        }
        if columns.len() != values.len() {
            return Err(Fault::new(format!("{table} is given {} values for {} fields", values.len(), columns.len())));
        }
        if !computed.is_empty() {
            let formulas = computed.iter().map(|(_, text)| Ok(self.formula(text, &columns)?.sql));
            let formulas = formulas.collect::<Result<Vec<_>>>().map_err(|fault| Fault { line: None, ..fault })?;
            sql = format!("SELECT *, {}\n  FROM (\n  {sql}\n  ) AS given ({})", formulas.join(", "), names(&columns));
        }
        let fields = columns.iter().map(|column| &column.name).chain(computed.iter().map(|(name, _)| name));
        let fields: Vec<_> = fields
            .map(|field| quote_identifier(ADDRESSING.iter().find(|it| it.0 == field).map_or(field, |it| it.1)))
            .collect();
        Ok(format!("INSERT INTO {table} ({})\n  {sql}", fields.join(", ")))
    }

    fn update(&mut self, parser: &mut Parser<'_>) -> Result<String> {
        let written = parser.parse_object_name(false)?;
        parser.expect_keyword_is(Keyword::SET)?;
        let assignments = parser.parse_comma_separated(|parser| {
            let column = parser.parse_object_name(false)?;
            parser.expect_token(&Token::Eq)?;
            Ok((column, parser.parse_expr()?))
        })?;
        let search = Search::parse(parser)?;
        let (items, at) = self.target(&written, &search)?;
        self.within(ranges(&items), |translator| {
            let mut settings = Vec::new();
            for (column, value) in &assignments {
                let column = column_of(&items[at].range, unqualified(column)?)?;
                settings.push(format!("{} = {}", name(&column.name), translator.expr(value)?.sql));
            }
            let rest = translator.inner_joins("FROM", &items, at, &search)?;
            Ok(format!("UPDATE {}\n  SET {}{rest}", items[at].sql, settings.join(", ")))
        })
    }

    fn delete(&mut self, written: &ObjectName, search: &Search) -> Result<String> {
        let (mut items, at) = self.target(written, search)?;
        let head = format!("DELETE FROM {}", items[at].sql);
        self.within(ranges(&items), |translator| {
            let outer: Vec<_> = items.iter().filter(|item| is_outer(item)).map(|item| item.join).collect();
            if at > 0 || outer.is_empty() || outer.iter().any(|&join| join != "LEFT JOIN") {
                return Ok(head + &translator.inner_joins("USING", &items, at, search)?);
            }
            // A row of nothing stands in for the target's, so that the joins keep their sides.
            items[0].sql = "(SELECT 1) AS _target".into();
            let condition = translator.exprs(&search.condition)?.pop();
            let condition = condition.map_or(String::new(), |it| format!(" WHERE {}", it.sql));
            Ok(format!("{head}\n  WHERE EXISTS (SELECT 1 FROM {}{condition})", translator.joined(&items, " ")?))
        })
    }

    /// The relations that a statement reads, and which of them it writes. `FROM` may name that one again.
    fn target<'a>(&mut self, written: &ObjectName, search: &'a Search) -> Result<(Vec<Item<'a>>, usize)> {
        let (mut items, wanted) = (self.items(&search.from)?, &unqualified(written)?.value);
        let is_table = |at: &usize| items[*at].table.as_ref().is_some_and(|table| same(table, wanted));
        let by_table: Vec<_> = (0..items.len()).filter(is_table).collect();
        let at = match (items.iter().position(|item| same(&item.range.name, wanted)), &by_table[..]) {
            (Some(at), _) | (None, &[at]) => at,
            (None, []) => {
                let range = self.known(written)?.clone();
                items
                    .insert(0, Item { join: "", sql: String::new(), on: None, table: Some(range.name.clone()), range });
                0
            }
            _ => return Err(Fault::new(format!("{wanted} is in FROM more than once"))),
        };
        let Item { table: Some(table), range: Relation { name: alias, role: Role::Table, .. }, sql, .. } =
            &mut items[at]
        else {
            return unsupported(format_args!("changing {wanted}, which is no chronicle,"));
        };
        *sql = aliased(name(table), alias);
        Ok((items, at))
    }

    /// The other relations as a list, with every condition in `WHERE`.
    fn inner_joins(&mut self, keyword: &str, items: &[Item<'_>], target: usize, search: &Search) -> Result<String> {
        if let Some(item) = items.iter().find(|item| is_outer(item)) {
            return unsupported(format_args!("this {} in an UPDATE or a DELETE", item.join));
        }
        let others: Vec<_> = (0..items.len()).filter(|&at| at != target).map(|at| items[at].sql.as_str()).collect();
        let mut sql = if others.is_empty() { String::new() } else { format!("\n  {keyword} {}", others.join(", ")) };
        for (at, condition) in items.iter().filter_map(|item| item.on).chain(&search.condition).enumerate() {
            let is_either = matches!(condition, Expr::BinaryOp { op: ast::BinaryOperator::Or, .. });
            let condition = self.expr(condition)?;
            sql += if at == 0 { "\n  WHERE " } else { " AND " };
            sql += &if is_either { condition.operand() } else { condition.sql };
        }
        Ok(sql)
    }
}

impl Search {
    fn parse(parser: &mut Parser<'_>) -> Result<Self> {
        let from = eat(parser, "FROM").then(|| parser.parse_comma_separated(Parser::parse_table_and_joins));
        let condition = eat(parser, "WHERE").then(|| parser.parse_expr());
        Ok(Self { from: from.transpose()?.unwrap_or_default(), condition: condition.transpose()? })
    }
}

fn is_outer(item: &Item<'_>) -> bool {
    matches!(item.join, "LEFT JOIN" | "RIGHT JOIN" | "FULL JOIN")
}

fn column_of<'a>(relation: &'a Relation, written: &ast::Ident) -> Result<&'a Column> {
    let found = relation.columns.iter().find(|column| same(&column.name, &written.value));
    found.ok_or_else(|| Fault::at(written, format!("{} has no column {}", relation.name, written.value)))
}

fn names(columns: &[Column]) -> String {
    columns.iter().map(|column| name(&column.name)).collect::<Vec<_>>().join(", ")
}
