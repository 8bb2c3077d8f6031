//! Text to syntax. sqlparser reads queries, expressions and types. The statements around them are read here, so that
//! they have exactly PostgreSQL's clauses and Tidewatch's own.

mod copy;
pub mod ddl;
mod dialect;
mod frames;
pub mod quantified;
mod respell;
mod session;
mod statement;
mod streams;
pub mod syntax;
mod tokens;
mod write;

use sqlparser::ast::{Expr, Ident, ObjectName, Query};
use sqlparser::keywords::Keyword;
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};
use tidewatch_types::{Error, Result, SqlState};

use crate::Source;
use crate::text::Lexer;
use dialect::Postgres;
pub use dialect::SESSION_WORDS;
pub use frames::base_and_exclusion;
pub use streams::{is_streaming, says_stream};
use syntax::Spanned;

/// The names of the one collation that there is.
pub const COLLATIONS: [&str; 4] = ["C", "POSIX", "default", "ucs_basic"];

/// A token takes some 500 bytes on its way to a plan, though it may be a single character.
const MAX_TOKENS: usize = 4_000_000;

/// How deeply sqlparser may recurse.
const MAX_NESTING: usize = 1000;

/// sqlparser reads a chain such as `a OR b OR …` in a loop, but dropping it recurses once for each link. So a
/// statement with more than a few words and operators gets a stack of its own, sized by their number.
const FEW_LINKS: usize = 200;
const MAX_LINKS: usize = 2_000_000;
const STACK_BYTES: usize = 32 << 20;
const STACK_BYTES_PER_LINK: usize = 256;

/// The tree takes some 15 kB for each `SELECT` or `JOIN`, so far more of them than can be bound are not parsed.
const MAX_SELECTS_AND_JOINS: usize = 2000;
/// sqlparser reads `a JOIN b JOIN c ON … ON …` by a recursion that it neither limits nor finds room for.
const FEW_JOINS: usize = 10;
const STACK_BYTES_PER_JOIN: usize = 128 << 10;

/// Parses the whole of `source` by `rule`, and hands the tree to `then`. It must not be kept, as it may be too deep to
/// drop anywhere else.
pub fn parse<S, T>(
    source: &Source<'_>,
    rule: impl FnOnce(&mut Parser<'_>) -> Result<S>,
    then: impl FnOnce(S) -> Result<T>,
) -> Result<T> {
    if source.text().len() > MAX_TOKENS && Lexer::new(source.text()).nth(MAX_TOKENS).is_some() {
        let error = too_complex(format!("A statement may have at most {MAX_TOKENS} words, values and signs."));
        return Err(error.with_hint("Send data as parameters or by COPY."));
    }
    let tokens = frames::adapt(tokens::tokenize(source)?);
    let is_link = |token: &&TokenWithSpan| {
        use Token::*;
        !matches!(token.token, Number(..) | SingleQuotedString(_) | Placeholder(_) | Comma | LParen | RParen)
    };
    let links = tokens.iter().filter(is_link).count();
    let count =
        |keyword| tokens.iter().filter(|it| matches!(&it.token, Token::Word(word) if word.keyword == keyword)).count();
    let joins = count(Keyword::JOIN);
    if joins + count(Keyword::SELECT) > MAX_SELECTS_AND_JOINS {
        return Err(too_complex(format!("A statement may have at most {MAX_SELECTS_AND_JOINS} queries and joins.")));
    }
    check_nesting(&tokens)?;
    let run = || {
        let dialect = Postgres::new(tokens.len());
        let library = sqlparser::parser::Parser::new(&dialect).with_recursion_limit(MAX_NESTING);
        let mut parser = Parser { library: library.with_tokens_with_locations(tokens), dialect: &dialect, source };
        let syntax = rule(&mut parser)?;
        if !parser.at_end() {
            return Err(parser.unexpected());
        }
        drop(parser);
        then(syntax)
    };
    match links {
        ..FEW_LINKS if joins < FEW_JOINS => run(),
        ..MAX_LINKS => stacker::grow(STACK_BYTES + links * STACK_BYTES_PER_LINK + joins * STACK_BYTES_PER_JOIN, run),
        _ => Err(too_complex(format!("A statement may have at most {MAX_LINKS} words and operators."))),
    }
}

/// sqlparser's own limit covers only some of its rules.
fn check_nesting(tokens: &[TokenWithSpan]) -> Result<()> {
    let deepen = |depth: usize, token: &TokenWithSpan| match token.token {
        Token::LParen | Token::LBracket => (depth < MAX_NESTING).then_some(depth + 1),
        Token::RParen | Token::RBracket => Some(depth.saturating_sub(1)),
        _ => Some(depth),
    };
    tokens.iter().try_fold(0, deepen).map(drop).ok_or_else(too_deep)
}

fn too_deep() -> Error {
    too_complex(format!("Parentheses and calls may nest at most {MAX_NESTING} deep."))
}

pub fn too_complex(limit: String) -> Error {
    Error::new(SqlState::STATEMENT_TOO_COMPLEX, "statement is too complex").with_detail(limit)
}

/// The offset in its statement at which a span starts.
pub fn start(span: Span) -> usize {
    tokens::offset(span).unwrap_or(0)
}

pub struct Parser<'a> {
    library: sqlparser::parser::Parser<'a>,
    dialect: &'a Postgres,
    source: &'a Source<'a>,
}

impl<'a> Parser<'a> {
    pub fn query(&mut self) -> Result<Box<Query>> {
        self.delegate(|library| library.parse_query())
    }

    pub fn expr(&mut self) -> Result<Expr> {
        self.delegate(|library| library.parse_expr())
    }

    pub fn data_type(&mut self) -> Result<sqlparser::ast::DataType> {
        self.delegate(|library| library.parse_data_type())
    }

    fn delegate<T>(
        &mut self,
        rule: impl FnOnce(&mut sqlparser::parser::Parser<'a>) -> Result<T, ParserError>,
    ) -> Result<T> {
        rule(&mut self.library).map_err(|error| match error {
            ParserError::RecursionLimitExceeded => too_deep(),
            ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
                // The library gives the place only in its message, and none for the end of the text.
                let column = message.rsplit_once("Column: ").and_then(|(_, column)| column.parse::<usize>().ok());
                let blamed = match column {
                    Some(column) => column.saturating_sub(1),
                    None if message.ends_with("EOF") => usize::MAX,
                    None => self.offset(),
                };
                self.source.syntax_error(blamed.max(self.dialect.furthest.get()))
            }
        })
    }

    fn at_end(&self) -> bool {
        self.library.peek_token_ref().token == Token::EOF
    }

    /// Where the next token starts.
    fn offset(&self) -> usize {
        tokens::offset(self.library.peek_token_ref().span).unwrap_or(self.source.text().len())
    }

    /// The token that is `ahead` of the next, as it is written.
    fn peek(&self, ahead: usize) -> &'a str {
        let span = self.library.peek_nth_token_ref(ahead).span;
        tokens::offset(span).map_or("", |start| &self.source.text()[start..span.end.column as usize - 1])
    }

    /// Whether the next tokens are those of `phrase`, in which spaces part them.
    fn sees(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, word)| self.peek(ahead).eq_ignore_ascii_case(word))
    }

    fn eat(&mut self, phrase: &str) -> bool {
        let seen = self.sees(phrase);
        if seen {
            phrase.split(' ').for_each(|_| self.library.advance_token());
        }
        seen
    }

    fn eat_any<'p>(&mut self, phrases: &[&'p str]) -> Option<&'p str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase))
    }

    fn expect(&mut self, phrase: &str) -> Result<()> {
        if phrase.split(' ').all(|word| self.eat(word)) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> Error {
        self.source.syntax_error(self.offset().max(self.dialect.furthest.get()))
    }

    fn unsupported(&self, construct: impl std::fmt::Display) -> Error {
        self.source.place(Error::unsupported(construct), self.offset())
    }

    /// Refuses any of `phrases` that comes next, naming it after `prefix`.
    fn refuse(&self, prefix: &str, phrases: &[&str]) -> Result<()> {
        match phrases.iter().find(|phrase| self.sees(phrase)) {
            Some(phrase) => Err(self.unsupported(format!("{prefix} {phrase}").trim_start())),
            None => Ok(()),
        }
    }

    fn sees_name(&self) -> bool {
        matches!(&self.library.peek_token_ref().token,
            Token::Word(word) if word.quote_style.is_some() || !tokens::is_reserved(&word.value))
    }

    fn name(&mut self) -> Result<Ident> {
        if self.sees_name() { self.label() } else { Err(self.unexpected()) }
    }

    /// A name, or a reserved word.
    fn label(&mut self) -> Result<Ident> {
        match self.library.peek_token_ref().token {
            Token::Word(_) => self.delegate(|library| library.parse_identifier()),
            _ => Err(self.unexpected()),
        }
    }

    pub fn qualified_name(&mut self) -> Result<ObjectName> {
        let mut parts = vec![self.name()?];
        while self.eat(".") {
            parts.push(self.name()?);
        }
        Ok(parts.into())
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn parenthesized<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inner = inner(self)?;
        self.expect(")")?;
        Ok(inner)
    }

    /// A list in parentheses, or nothing.
    fn optional_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.sees("(") { self.parenthesized(|parser| parser.list(item)) } else { Ok(Vec::new()) }
    }

    /// What follows `phrase`, if that comes next.
    fn after<T>(&mut self, phrase: &str, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(phrase).then(|| rule(self)).transpose()
    }

    fn spanned<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<Spanned<T>> {
        let start = self.offset();
        let node = rule(self)?;
        let end = self.library.get_current_token().span.end.column as usize;
        Ok(Spanned { node, range: start..end.checked_sub(1).unwrap_or(self.source.text().len()) })
    }

    /// A word, a string or a signed number, as text.
    fn plain_value(&mut self) -> Result<String> {
        let sign = self.eat_any(&["-", "+"]);
        let value = match &self.library.peek_token_ref().token {
            Token::Number(digits, _) => format!("{}{digits}", if sign == Some("-") { "-" } else { "" }),
            Token::Word(word) if sign.is_none() => word.value.clone(),
            Token::SingleQuotedString(text) if sign.is_none() => text.clone(),
            _ => return Err(self.unexpected()),
        };
        self.library.advance_token();
        Ok(value)
    }
}
