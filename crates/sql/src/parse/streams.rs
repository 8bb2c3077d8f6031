//! Rewrites `SELECT STREAM` and `FLOOR(time TO unit)` into tokens that sqlparser can read.
//!
//! `STREAM` travels in the spelling of its `SELECT`, which is a keyword however it is spelled.

use sqlparser::ast::{Query, Select, SetExpr};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Word};

use super::dialect::{SESSION_WORDS, STARTS_EXPRESSION};
use super::tokens::{is_reserved, unquoted};

const SELECT_STREAM: &str = "select stream";

/// Whether `STREAM` follows its first word.
pub fn says_stream(select: &Select) -> bool {
    matches!(&select.select_token.0.token, Token::Word(word) if word.value == SELECT_STREAM)
}

/// Whether a query is `SELECT STREAM`, or a set operation that has one for an arm.
pub fn is_streaming(query: &Query) -> bool {
    let mut bodies = vec![&*query.body];
    while let Some(body) = bodies.pop() {
        match body {
            SetExpr::Select(select) if says_stream(select) => return true,
            SetExpr::Query(inner) => bodies.push(&inner.body),
            SetExpr::SetOperation { left, right, .. } => bodies.extend([&**left, right]),
            _ => {}
        }
    }
    false
}

pub(super) fn adapt(tokens: &mut Vec<TokenWithSpan>) {
    let (mut open, mut absorbed) = (Vec::new(), Vec::new());
    for at in 1..tokens.len() {
        match tokens[at].token {
            Token::LParen => open.push(at),
            Token::RParen => {
                if let Some(start) = open.pop().filter(|start| start + 2 < at && word(tokens, at - 2) == Some("to")) {
                    round_to_unit(&mut tokens[start - 1].token);
                }
            }
            _ if word(tokens, at) == Some("stream")
                && word(tokens, at - 1) == Some("select")
                && starts_list(&tokens[at + 1..]) =>
            {
                tokens[at - 1].token =
                    Token::Word(Word { value: SELECT_STREAM.into(), quote_style: None, keyword: Keyword::SELECT });
                absorbed.push(at);
            }
            _ => {}
        }
    }
    if !absorbed.is_empty() {
        let mut positions = 0..;
        tokens.retain(|_| positions.next().is_some_and(|at| absorbed.binary_search(&at).is_err()));
    }
}

/// These are keywords only where a unit follows, and otherwise the names of functions.
fn round_to_unit(function: &mut Token) {
    match function {
        Token::Word(name) if name.value == "floor" => name.keyword = Keyword::FLOOR,
        Token::Word(name) if name.value == "ceil" || name.value == "ceiling" => name.keyword = Keyword::CEIL,
        _ => {}
    }
}

/// Whether the tokens after `SELECT stream` start a select list, rather than go on from a column of that name.
fn starts_list(rest: &[TokenWithSpan]) -> bool {
    let token = |at: usize| rest.get(at).map(|token| &token.token);
    match (word(rest, 0), word(rest, 1)) {
        (Some("between"), _) | (Some("at"), Some("time")) => false,
        (Some("not"), Some("between" | "ilike" | "in" | "like" | "similar")) => false,
        (Some("all" | "distinct" | "null"), _) => true,
        (Some("left" | "right"), _) => token(1) == Some(&Token::LParen),
        (Some(first), _) => !is_reserved(first) || STARTS_EXPRESSION.contains(&first) || SESSION_WORDS.contains(&first),
        (None, second) => match token(0) {
            Some(Token::Mul) => second == Some("from") || matches!(token(1), None | Some(Token::Comma)),
            Some(Token::Word(_) | Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_)) => true,
            other => other == Some(&Token::LParen),
        },
    }
}

/// The token at a position, if it is a word that is not in quotes.
fn word(tokens: &[TokenWithSpan], at: usize) -> Option<&str> {
    tokens.get(at).and_then(unquoted)
}
