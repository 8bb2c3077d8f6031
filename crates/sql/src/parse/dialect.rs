//! sqlparser's PostgreSQL dialect, corrected where it accepts more than PostgreSQL or groups differently.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::{Expr, Ident};
use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Word};

use super::tokens::{is_any, is_reserved, offset, unquoted};

const STOCK: PostgreSqlDialect = PostgreSqlDialect {};

/// Reserved words that can start an expression, other than those which stand alone.
pub const STARTS_EXPRESSION: [&str; 12] = [
    "array",
    "case",
    "cast",
    "current_date",
    "current_time",
    "current_timestamp",
    "default",
    "false",
    "localtime",
    "localtimestamp",
    "not",
    "true",
];

/// Functions that are written as one reserved word. They are parsed as identifiers.
pub const SESSION_WORDS: [&str; 6] =
    ["current_catalog", "current_role", "current_schema", "current_user", "session_user", "user"];

#[derive(Debug)]
pub struct Postgres {
    /// The offset of the furthest token reached. sqlparser backtracks, and then blames a token that is not at fault.
    pub furthest: Cell<usize>,
    /// How many more operands may be parsed. It stops backtracking from taking exponential time.
    fuel: Cell<usize>,
}

impl Postgres {
    pub fn new(tokens: usize) -> Self {
        Self { furthest: Cell::new(0), fuel: Cell::new(1000 + 16 * tokens) }
    }

    fn reach(&self, token: &TokenWithSpan) {
        self.furthest.set(self.furthest.get().max(offset(token.span).unwrap_or(usize::MAX)));
    }

    /// A prefix operator is parsed as [`Expr::Prefixed`], which keeps its place.
    fn prefix_operator(parser: &mut Parser<'_>, precedence: u8) -> Result<Expr, ParserError> {
        let operator = parser.next_token();
        let prefix = Ident::with_span(operator.span, operator.token.to_string());
        Ok(Expr::Prefixed { prefix, value: Box::new(parser.parse_subexpr(precedence)?) })
    }

    fn prefix_word(parser: &mut Parser<'_>, word: &Word) -> Option<Result<Expr, ParserError>> {
        let (name, next) = (word.value.as_str(), &parser.peek_nth_token_ref(1).token);
        let is_call = *next == Token::LParen;
        let is_name = match name {
            "grouping" if matches!(next, Token::Word(Word { keyword: Keyword::SETS, .. })) => {
                return Some(Self::grouping_sets(parser));
            }
            "interval" => !is_call && !matches!(next, Token::SingleQuotedString(_)),
            "exists" | "extract" | "overlay" | "substring" | "trim" => !is_call,
            "current_schema" | "left" | "right" if is_call => return None,
            _ => SESSION_WORDS.contains(&name),
        };
        if is_name {
            Some(parser.parse_identifier().map(Expr::Identifier))
        } else if is_reserved(name) && !STARTS_EXPRESSION.contains(&name) {
            Some(parser.expected_ref("an expression", parser.peek_token_ref()))
        } else {
            None
        }
    }

    /// `GROUPING SETS (…)`, as one list. Its elements may be sets of any kind, which sqlparser's own rule does not allow.
    fn grouping_sets(parser: &mut Parser<'_>) -> Result<Expr, ParserError> {
        parser.expect_keywords(&[Keyword::GROUPING, Keyword::SETS])?;
        parser.expect_token(&Token::LParen)?;
        let elements = parser.parse_comma_separated(Parser::parse_expr)?;
        parser.expect_token(&Token::RParen).map(|_| Expr::GroupingSets(vec![elements]))
    }

    /// Whether the word just taken can be a name.
    fn took_name(parser: &Parser<'_>) -> bool {
        !unquoted(parser.get_current_token()).is_some_and(is_reserved)
    }
}

/// Whether a subquery comes next that sqlparser would not see, as it starts with neither `SELECT` nor `WITH`.
fn starts_unusual_query(parser: &Parser<'_>) -> bool {
    let token = |ahead: usize| &parser.token_at(parser.index() + ahead).token;
    let is =
        |ahead, keywords: &[Keyword]| matches!(token(ahead), Token::Word(word) if keywords.contains(&word.keyword));
    if parser.index() == 0 || parser.get_current_token().token != Token::LParen {
        return false;
    }
    if *token(0) != Token::LParen || !is(1, &[Keyword::SELECT, Keyword::WITH, Keyword::VALUES, Keyword::TABLE]) {
        return is(0, &[Keyword::TABLE]) || is(0, &[Keyword::VALUES]) && *token(1) == Token::LParen;
    }
    let mut depth = 0;
    let close = (0..).find(|&ahead| {
        depth += i32::from(*token(ahead) == Token::LParen) - i32::from(*token(ahead) == Token::RParen);
        depth == 0 || *token(ahead) == Token::EOF
    });
    close.is_some_and(|close| is(close + 1, &[Keyword::UNION, Keyword::INTERSECT, Keyword::EXCEPT]))
}

/// Whether the word just taken starts a window's policy. What follows it then could not follow an alias.
fn took_keep(parser: &Parser<'_>) -> bool {
    let next = parser.peek_token_ref();
    is_any(parser.get_current_token(), &["keep"])
        && (matches!(next.token, Token::Number(..)) || is_any(next, &["last", "interval", "every"]))
}

macro_rules! supports {
    ($($feature:ident)*) => {$(
        fn $feature(&self) -> bool {
            true
        }
    )*};
}

impl Dialect for Postgres {
    fn dialect(&self) -> TypeId {
        STOCK.dialect()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        STOCK.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        STOCK.is_identifier_part(character)
    }

    fn is_custom_type_typed_string(&self, first: Keyword, qualified: bool) -> bool {
        STOCK.is_custom_type_typed_string(first, qualified)
    }

    /// Whether a word's own syntax is not retried as a name or a call. Only `overlay` has both, and needs that.
    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        keyword != Keyword::OVERLAY
    }

    fn is_interval_qualifier(&self, keyword: Keyword) -> bool {
        STOCK.is_interval_qualifier(keyword)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        STOCK.prec_value(precedence)
    }

    fn get_next_precedence(&self, parser: &Parser<'_>) -> Option<Result<u8, ParserError>> {
        self.reach(parser.peek_token_ref());
        match (&parser.peek_token_ref().token, &parser.peek_nth_token_ref(1).token) {
            // `NOT NULL` is a constraint, never an operator.
            (Token::Word(not), Token::Word(null)) if (not.keyword, null.keyword) == (Keyword::NOT, Keyword::NULL) => {
                Some(Ok(self.prec_unknown()))
            }
            _ => STOCK.get_next_precedence(parser),
        }
    }

    fn parse_prefix(&self, parser: &mut Parser<'_>) -> Option<Result<Expr, ParserError>> {
        let Some(fuel) = self.fuel.get().checked_sub(1) else { return Some(Err(ParserError::RecursionLimitExceeded)) };
        self.fuel.set(fuel);
        self.reach(parser.peek_token_ref());
        match &parser.peek_token_ref().token {
            Token::Number(..) | Token::SingleQuotedString(_) | Token::Word(Word { keyword: Keyword::NULL, .. }) => {
                Some(parser.parse_value().map(Expr::Value))
            }
            _ if starts_unusual_query(parser) => Some(parser.parse_query().map(Expr::Subquery)),
            Token::LParen if parser.peek_nth_token_ref(1).token == Token::RParen => {
                parser.advance_token();
                parser.advance_token();
                Some(Ok(Expr::Tuple(Vec::new())))
            }
            Token::Colon => Some(parser.expected_ref("an expression", parser.peek_token_ref())),
            Token::Plus | Token::Minus => Some(Self::prefix_operator(parser, self.prec_value(Precedence::AtTz))),
            Token::CustomBinaryOperator(_) => Some(Self::prefix_operator(parser, self.prec_value(Precedence::PgOther))),
            Token::Word(word) if word.quote_style.is_none() => Self::prefix_word(parser, &word.clone()),
            _ => None,
        }
    }

    fn is_column_alias(&self, _: &Keyword, parser: &mut Parser<'_>) -> bool {
        Self::took_name(parser)
    }

    fn is_table_alias(&self, _: &Keyword, parser: &mut Parser<'_>) -> bool {
        Self::took_name(parser) && !took_keep(parser)
    }

    fn is_table_factor(&self, _: &Keyword, parser: &mut Parser<'_>) -> bool {
        self.reach(parser.get_current_token());
        Self::took_name(parser)
    }

    fn supports_string_literal_column_alias(&self, _explicit: bool) -> bool {
        false
    }

    fn supports_string_literal_table_alias(&self, _explicit: bool) -> bool {
        false
    }

    fn supports_left_associative_joins_without_parens(&self) -> bool {
        false
    }

    supports! {
        allow_extract_custom
        allow_extract_single_quotes
        supports_array_typedef_with_brackets
        supports_comma_separated_trim
        supports_cte_materialization
        supports_empty_projections
        supports_filter_during_aggregation
        supports_interval_options
        supports_notnull_operator
        supports_order_by_using_operator
        supports_table_inheritance_markers
    }
}
