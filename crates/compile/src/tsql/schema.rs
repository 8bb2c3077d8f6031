//! Fields, and the statements that make chronicles and indexes.

use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::convert::data_type;
use super::{Column, Relation, Result, Role, Translator, Typed};
use super::{eat, parenthesized_names, unqualified, unsupported, unsupported_statement};
use crate::text::{block, name};

impl Translator {
    /// A field's type and what follows it, such as `money NOT NULL`.
    pub fn field(&mut self, text: &str) -> Result<Typed> {
        let (mut parser, mut keys) = (self.parser(text)?, Vec::new());
        let column = self.column_type(&mut parser, &mut keys)?;
        parser.expect_token(&Token::EOF)?;
        if keys.is_empty() { Ok(column) } else { unsupported("a key of several fields") }
    }

    /// Statements that make tables and indexes, in a form that keeps what is there already.
    pub fn schema(&mut self, text: &str) -> Result<Vec<String>> {
        self.statements(text, |translator, parser| {
            if eat(parser, "IF") {
                // It can only be asking whether the object exists.
                parser.parse_expr()?;
                let guards = [Keyword::BEGIN, Keyword::CREATE, Keyword::DROP].map(|word| parser.peek_keyword(word));
                if guards.contains(&true) { Ok(None) } else { unsupported_statement(parser) }
            } else if eat(parser, "DROP TABLE") || eat(parser, "DROP INDEX") {
                parser.parse_object_name(false)?;
                eat(parser, "ON").then(|| parser.parse_object_name(false)).transpose()?;
                Ok(None)
            } else if eat(parser, "CREATE TABLE") {
                translator.table(parser).map(Some)
            } else if eat(parser, "CREATE") {
                translator.index(parser)
            } else {
                unsupported_statement(parser)
            }
        })
    }

    fn table(&mut self, parser: &mut Parser<'_>) -> Result<String> {
        let table = unqualified(&parser.parse_object_name(false)?)?.value.clone();
        let (mut columns, mut lines, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        parser.expect_token(&Token::LParen)?;
        while !parser.consume_token(&Token::RParen) {
            if let Some(key) = key(parser)? {
                keys.push(format!("{key} {}", key_columns(parser)?));
            } else if [Keyword::FOREIGN, Keyword::CHECK].iter().any(|&word| parser.peek_keyword(word)) {
                return unsupported(format_args!("the constraint {}", parser.peek_token_ref().token));
            } else {
                let (column, Typed { sql, kind }) =
                    (parser.parse_identifier()?.value, self.column_type(parser, &mut keys)?);
                lines.push(format!("{} {sql}", name(&column)));
                columns.push(Column { name: column, kind });
            }
            if parser.peek_token_ref().token != Token::RParen {
                parser.expect_token(&Token::Comma)?;
            }
        }
        skip_file_group(parser)?;
        let statement = format!("CREATE TABLE IF NOT EXISTS {} {}", name(&table), block(&[lines, keys].concat()));
        self.declare(Relation { name: table, columns, role: Role::Table }).map(|()| statement)
    }

    /// A key of the whole table may follow with no comma, and is added to `keys`.
    fn column_type(&mut self, parser: &mut Parser<'_>, keys: &mut Vec<String>) -> Result<Typed> {
        let mut column = data_type(&parser.parse_data_type()?, 1)?;
        loop {
            if let Some(key) = key(parser)? {
                match parser.peek_token_ref().token {
                    Token::LParen => keys.push(format!("{key} {}", key_columns(parser)?)),
                    _ => column.sql += &format!(" {key}"),
                }
            } else if eat(parser, "NOT NULL") {
                column.sql += " NOT NULL";
            } else if eat(parser, "DEFAULT") {
                // The library would take a NOT NULL that follows as a test of the value.
                column.sql += &format!(" DEFAULT {}", self.expr(&parser.parse_prefix()?)?.sql);
            } else if eat(parser, "IDENTITY") {
                column.sql += &identity(parser)?;
            } else if !eat(parser, "NULL") {
                return Ok(column);
            }
        }
    }

    /// An index of events is left out, since a rule has its batch in hand.
    fn index(&mut self, parser: &mut Parser<'_>) -> Result<Option<String>> {
        let unique = if eat(parser, "UNIQUE") { "UNIQUE " } else { "" };
        skip_clustering(parser);
        if !eat(parser, "INDEX") {
            return unsupported(format_args!("CREATE {}", parser.peek_token_ref().token));
        }
        let index = name(&parser.parse_identifier()?.value);
        parser.expect_keyword_is(Keyword::ON)?;
        let (table, columns) = (self.known(&parser.parse_object_name(false)?)?, key_columns(parser)?);
        match table.role {
            Role::Table | Role::Subscriptions => {
                Ok(Some(format!("CREATE {unique}INDEX IF NOT EXISTS {index} ON {} {columns}", name(&table.name))))
            }
            _ if unique.is_empty() => Ok(None),
            _ => unsupported("a unique index of events or notifications"),
        }
    }
}

/// Takes a constraint's name, and the words that begin a key.
fn key(parser: &mut Parser<'_>) -> Result<Option<&'static str>> {
    eat(parser, "CONSTRAINT").then(|| parser.parse_identifier()).transpose()?;
    let key = ["PRIMARY KEY", "UNIQUE"].into_iter().find(|phrase| eat(parser, phrase));
    skip_clustering(parser);
    Ok(key)
}

fn key_columns(parser: &mut Parser<'_>) -> Result<String> {
    let columns: Vec<_> = parenthesized_names(parser)?.iter().map(|column| name(&column.value)).collect();
    skip_file_group(parser).map(|()| format!("({})", columns.join(", ")))
}

fn identity(parser: &mut Parser<'_>) -> Result<String> {
    let mut sql = " GENERATED BY DEFAULT AS IDENTITY".to_owned();
    if parser.consume_token(&Token::LParen) {
        let start = parser.parse_literal_uint()?;
        parser.expect_token(&Token::Comma)?;
        sql += &format!(" (MINVALUE {start} INCREMENT {})", parser.parse_literal_uint()?);
        parser.expect_token(&Token::RParen)?;
    }
    Ok(sql)
}

fn skip_clustering(parser: &mut Parser<'_>) {
    _ = eat(parser, "CLUSTERED") || eat(parser, "NONCLUSTERED");
}

fn skip_file_group(parser: &mut Parser<'_>) -> Result<()> {
    Ok(eat(parser, "ON").then(|| parser.parse_identifier()).transpose().map(drop)?)
}
