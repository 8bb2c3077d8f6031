//! Turns the lexer's tokens into sqlparser's. Names arrive folded, and a token's column is its byte offset plus one.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};
use tidewatch_types::{Error, Result};

use crate::Source;
use crate::text::{Class, Lexer, TokenKind, name_value, string_value};

/// The words that PostgreSQL does not allow as a bare name.
const RESERVED: &str = "all analyse analyze and any array as asc asymmetric authorization binary both case cast check \
    collate collation column concurrently constraint create cross current_catalog current_date current_role \
    current_schema current_time current_timestamp current_user default deferrable desc distinct do else end except \
    false fetch for foreign freeze from full grant group having ilike in initially inner intersect into is isnull join \
    lateral leading left like limit localtime localtimestamp natural not notnull null offset on only or order outer \
    overlaps placing primary references returning right select session_user similar some symmetric table tablesample \
    then to trailing true union unique user using variadic verbose when where window with";

pub fn is_reserved(word: &str) -> bool {
    static SORTED: std::sync::LazyLock<Vec<&str>> = std::sync::LazyLock::new(|| RESERVED.split(' ').collect());
    SORTED.binary_search(&word).is_ok()
}

/// Words that start other dialects' syntax in sqlparser, and are plain names in PostgreSQL.
fn is_foreign(keyword: Keyword) -> bool {
    use Keyword::*;
    [
        ANTI,
        APPLY,
        ASOF,
        CEIL,
        CLUSTER,
        CONNECT,
        CONVERT,
        CUBE,
        DISTRIBUTE,
        DIV,
        EXPLAIN,
        FLOOR,
        FORMAT,
        GLOB,
        GLOBAL,
        IGNORE,
        JSON_TABLE,
        MATCH,
        MATCH_RECOGNIZE,
        MEMBER,
        MINUS,
        PERCENT,
        PIVOT,
        PREWHERE,
        QUALIFY,
        REGEXP,
        RESPECT,
        RLIKE,
        ROLLUP,
        SAFE_CAST,
        SAMPLE,
        SEMI,
        SETTINGS,
        SORT,
        START,
        STRAIGHT_JOIN,
        SUBSTR,
        TOP,
        TRY_CAST,
        UNNEST,
        UNPIVOT,
        VALUE,
        VIEW,
        XOR,
    ]
    .contains(&keyword)
}

/// A token's text, if it is a word that is not in quotes.
pub fn unquoted(token: &TokenWithSpan) -> Option<&str> {
    match &token.token {
        Token::Word(word) if word.quote_style.is_none() => Some(&word.value),
        _ => None,
    }
}

pub fn is_any(token: &TokenWithSpan, words: &[&str]) -> bool {
    unquoted(token).is_some_and(|word| words.contains(&word))
}

pub fn offset(span: Span) -> Option<usize> {
    (span.start.column as usize).checked_sub(1)
}

pub fn tokenize(source: &Source<'_>) -> Result<Vec<TokenWithSpan>> {
    let mut tokens: Vec<TokenWithSpan> = Vec::new();
    for token in Lexer::new(source.text()) {
        let (text, rest) = source.text()[token.start..].split_at(token.end - token.start);
        let span = Span::new(Location::new(1, token.start as u64 + 1), Location::new(1, token.end as u64 + 1));
        let place = |error| source.place(error, token.start);
        let converted = match token.kind {
            // After a dot, even a reserved word is a name.
            TokenKind::Word if tokens.last().is_none_or(|last| last.token != Token::Period) => {
                let word = name_value(text);
                let is_label = tokens.last().and_then(unquoted) == Some("as") && is_reserved(&word);
                if let Some(construct) = refused_word(&word, rest).filter(|_| !is_label) {
                    return Err(place(Error::unsupported(construct)));
                }
                if word == "isnull" && !is_label {
                    tokens.push(TokenWithSpan::new(Token::make_keyword("is"), span));
                    Token::make_keyword("null")
                } else {
                    bare_word(&word)
                }
            }
            TokenKind::Word | TokenKind::QuotedName => Token::make_word(&name_value(text), Some('"')),
            TokenKind::Literal(Class::String) => Token::SingleQuotedString(string_value(text).map_err(place)?.into()),
            TokenKind::Literal(_) => Token::Number(text.into(), false),
            TokenKind::Parameter => Token::Placeholder(text.into()),
            TokenKind::Operator => operator(text),
            TokenKind::Punctuation | TokenKind::Malformed(_) => {
                punctuation(text).ok_or_else(|| source.syntax_error(token.start))?
            }
        };
        if converted == Token::LParen {
            super::quantified::join(&mut tokens);
        }
        tokens.push(TokenWithSpan::new(converted, span));
        if text == ")" {
            super::respell::bare_operator(&mut tokens);
        }
    }
    if let Some((construct, token)) = super::respell::unreadable(&tokens) {
        return Err(source.place(Error::unsupported(construct), offset(token.span).unwrap_or(0)));
    }
    super::respell::respell(&mut tokens);
    super::streams::adapt(&mut tokens);
    Ok(tokens)
}

fn bare_word(word: &str) -> Token {
    let mut token = Token::make_word(word, None);
    if let Token::Word(word) = &mut token
        && is_foreign(word.keyword)
    {
        word.keyword = Keyword::NoKeyword;
    }
    token
}

/// Names the construct that a word starts, if it is one that sqlparser would misread.
fn refused_word(word: &str, rest: &str) -> Option<&'static str> {
    let mut following = Lexer::new(rest).map(|token| rest[token.start..token.end].to_ascii_lowercase());
    match word {
        "b" | "x" if rest.starts_with('\'') => Some("a bit string"),
        "n" if rest.starts_with('\'') => Some("a national character string"),
        "u" if rest.starts_with("&'") || rest.starts_with("&\"") => Some("U& quoting"),
        "by" if following.next()? == "distinct" => Some("GROUP BY DISTINCT"),
        "variadic" => Some("VARIADIC"),
        "between" => match following.next()?.as_str() {
            "symmetric" => Some("BETWEEN SYMMETRIC"),
            "asymmetric" => Some("BETWEEN ASYMMETRIC"),
            _ => None,
        },
        "similar" if following.next()? != "to" => Some("substring(… SIMILAR … ESCAPE …)"),
        _ => None,
    }
}

fn operator(text: &str) -> Token {
    match text {
        "=" => Token::Eq,
        "<>" | "!=" => Token::Neq,
        "<" => Token::Lt,
        "<=" => Token::LtEq,
        ">" => Token::Gt,
        ">=" => Token::GtEq,
        "+" => Token::Plus,
        "-" => Token::Minus,
        "*" => Token::Mul,
        "/" => Token::Div,
        "%" => Token::Mod,
        "^" => Token::Caret,
        "=>" => Token::RArrow,
        // PostgreSQL gives all the rest one precedence.
        _ => Token::CustomBinaryOperator(text.into()),
    }
}

fn punctuation(text: &str) -> Option<Token> {
    Some(match text {
        "(" => Token::LParen,
        ")" => Token::RParen,
        "[" => Token::LBracket,
        "]" => Token::RBracket,
        "," => Token::Comma,
        "." => Token::Period,
        ";" => Token::SemiColon,
        ":" => Token::Colon,
        "::" => Token::DoubleColon,
        // The older spelling of `=>`.
        ":=" => Token::RArrow,
        _ => return None,
    })
}
