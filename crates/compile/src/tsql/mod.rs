//! T-SQL to Tidewatch SQL.
//!
//! `sqlparser` reads queries and expressions. The statements around them are read here, since T-SQL lets much be left
//! out of those. Every name is resolved, because the meaning of `+`, `=` and `CONVERT` depends on their operands' types.

mod convert;
mod expr;
mod function;
mod query;
mod schema;
mod write;

use std::fmt::Display;

use sqlparser::ast::{Ident, ObjectName};
use sqlparser::dialect::MsSqlDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

pub use self::convert::Kind;
pub use self::expr::Typed;
pub use self::write::ADDRESSING;
use crate::text::same;

/// A chain of operators is a tree as deep as it is long, which is translated and freed by recursion.
const MAX_TOKENS: usize = 20_000;
const MAX_DEPTH: usize = 200;
/// Some translations use an operand twice, so nested ones double with each level. The SQL of all expressions, in which
/// an inner one counts again for each around it, may be this many times as long as the T-SQL.
const MAX_GROWTH: usize = 1000;

type Result<T> = std::result::Result<T, Fault>;

/// Why a text cannot be translated.
pub struct Fault {
    /// Counted from 1 within the text.
    pub line: Option<u64>,
    pub message: String,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
}

/// A class or a chronicle, or in a query anything that `FROM` names.
#[derive(Clone)]
pub struct Relation {
    pub name: String,
    pub columns: Vec<Column>,
    pub role: Role,
}

#[derive(Clone)]
pub enum Role {
    Events,
    Subscriptions,
    Table,
    /// With the name and the T-SQL of each field that is computed from the others.
    Notifications(Vec<(String, String)>),
}

#[derive(Default)]
pub struct Translator {
    relations: Vec<Relation>,
    /// Whether to compare text as it stands.
    matches_case: bool,
    /// The event class whose batch the rule in hand runs on.
    events: Option<String>,
    /// What each enclosing query has in its `FROM`.
    scopes: Vec<Vec<Relation>>,
    /// How many expressions and set operations enclose the one in hand.
    depth: usize,
    /// How many more bytes may be made.
    room: usize,
}

impl Translator {
    pub fn new(matches_case: bool) -> Self {
        Self { matches_case, ..Self::default() }
    }

    pub fn relation(&self, name: &str) -> Option<&Relation> {
        self.relations.iter().find(|relation| same(&relation.name, name))
    }

    pub fn declare(&mut self, relation: Relation) -> Result<()> {
        if self.relation(&relation.name).is_some() {
            return Err(Fault::new(format!("{} is defined twice", relation.name)));
        }
        self.relations.push(relation);
        Ok(())
    }

    /// An expression over a row of some columns.
    pub fn formula(&mut self, text: &str, columns: &[Column]) -> Result<Typed> {
        let mut parser = self.parser(text)?;
        let expr = parser.parse_expr()?;
        parser.expect_token(&Token::EOF)?;
        let row = Relation { name: String::new(), columns: columns.into(), role: Role::Table };
        self.within(vec![row], |translator| translator.expr(&expr))
    }

    fn within<T>(&mut self, scope: Vec<Relation>, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.scopes.push(scope);
        let outcome = work(self);
        self.scopes.pop();
        outcome
    }

    fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Fault::new(format!("an expression or a query is more than {MAX_DEPTH} operators deep")));
        }
        self.depth += 1;
        let outcome = work(self);
        self.depth -= 1;
        outcome
    }

    /// Runs `each` for every statement, with or without semicolons between them.
    fn statements(
        &mut self,
        text: &str,
        mut each: impl FnMut(&mut Self, &mut Parser<'_>) -> Result<Option<String>>,
    ) -> Result<Vec<String>> {
        let (mut parser, mut statements) = (self.parser(text)?, Vec::new());
        while parser.peek_token_ref().token != Token::EOF {
            let line = parser.peek_token_ref().span.start.line;
            let is_idle = ["BEGIN", "END", "SET NOCOUNT ON", "SET NOCOUNT OFF"].iter().any(|it| eat(&mut parser, it));
            if !is_idle && !parser.consume_token(&Token::SemiColon) {
                let statement = each(self, &mut parser);
                statements.extend(statement.map_err(|fault| Fault { line: fault.line.or(Some(line)), ..fault })?);
            }
        }
        Ok(statements)
    }

    fn parser(&mut self, text: &str) -> Result<Parser<'static>> {
        let tokens = Tokenizer::new(&MsSqlDialect {}, text).tokenize_with_location().map_err(ParserError::from)?;
        if tokens.iter().filter(|it| !matches!(it.token, Token::Whitespace(_))).count() > MAX_TOKENS {
            return Err(Fault::new(format!("the T-SQL has more than {MAX_TOKENS} words and signs")));
        }
        // The library's own limit covers only some of its rules.
        let deepen = |depth: usize, token: &Token| match token {
            Token::LParen => (depth < MAX_DEPTH).then_some(depth + 1),
            Token::RParen => Some(depth.saturating_sub(1)),
            _ => Some(depth),
        };
        tokens.iter().map(|it| &it.token).try_fold(0, deepen).ok_or(ParserError::RecursionLimitExceeded)?;
        self.room = self.room.max(MAX_GROWTH * text.len().max(1000));
        Ok(Parser::new(&MsSqlDialect {}).with_tokens_with_locations(tokens))
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        let too_long = || Fault::new("the T-SQL is nested so that its translation would be too long".into());
        self.room = self.room.checked_sub(bytes).ok_or_else(too_long)?;
        Ok(())
    }

    fn known(&self, name: &ObjectName) -> Result<&Relation> {
        let name = unqualified(name)?;
        self.relation(&name.value).ok_or_else(|| Fault::at(name, format!("no class or chronicle is named {name}")))
    }
}

/// Takes these words, if they come next.
fn eat(parser: &mut Parser<'_>, phrase: &str) -> bool {
    let is_next = phrase.split(' ').enumerate().all(|(at, word)| {
        matches!(parser.peek_nth_token(at).token, Token::Word(it) if it.quote_style.is_none() && same(&it.value, word))
    });
    if is_next {
        phrase.split(' ').for_each(|_| parser.advance_token());
    }
    is_next
}

fn parenthesized_names(parser: &mut Parser<'_>) -> Result<Vec<Ident>> {
    parser.expect_token(&Token::LParen)?;
    let names = parser.parse_comma_separated(|parser| {
        let name = parser.parse_identifier();
        _ = eat(parser, "ASC") || eat(parser, "DESC");
        name
    })?;
    parser.expect_token(&Token::RParen)?;
    Ok(names)
}

/// An application's objects are all in one schema, whatever that is called.
fn unqualified(name: &ObjectName) -> Result<&Ident> {
    let last = name.0.last().and_then(|part| part.as_ident()).filter(|_| name.0.len() <= 2);
    last.ok_or_else(|| Fault::new(format!("{name} is in another database")))
}

fn unsupported<T>(what: impl Display) -> Result<T> {
    Err(Fault::new(format!("{what} cannot be translated")))
}

fn unsupported_statement<T>(parser: &Parser<'_>) -> Result<T> {
    unsupported(format_args!("a statement that begins with {}", parser.peek_token_ref().token))
}

impl Fault {
    fn new(message: String) -> Self {
        Self { line: None, message }
    }

    fn at(name: &Ident, message: String) -> Self {
        Self { line: Some(name.span.start.line).filter(|&line| line > 0), message }
    }
}

impl From<ParserError> for Fault {
    fn from(error: ParserError) -> Self {
        let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
            return Self::new("the T-SQL is nested too deeply".into());
        };
        let (cause, place) = text.rsplit_once(" at Line: ").unwrap_or((&text, ""));
        let line = place.split(',').next().and_then(|line| line.parse().ok());
        Self { line, message: format!("the T-SQL cannot be read. {cause}") }
    }
}
