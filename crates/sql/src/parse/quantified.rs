//! `x operator ANY (…)` for the operators with which sqlparser does not read it, `LIKE` among them.
//!
//! The operator and its quantifier are made one token, such as `~~ ANY`, which is then parsed as any other operator.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

/// If the last of `tokens` are an operator and a quantifier, joins them. A parenthesis comes next.
pub fn join(tokens: &mut Vec<TokenWithSpan>) {
    let keyword = |back| match tokens.iter().nth_back(back).map(|token| &token.token) {
        Some(Token::Word(word)) => word.keyword,
        _ => Keyword::NoKeyword,
    };
    let quantifier = match keyword(0) {
        Keyword::ANY | Keyword::SOME => "ANY",
        Keyword::ALL => "ALL",
        _ => return,
    };
    let (operator, length) = match (keyword(2), keyword(1), &tokens[..]) {
        (Keyword::NOT, Keyword::LIKE, _) => ("!~~", 3),
        (Keyword::NOT, Keyword::ILIKE, _) => ("!~~*", 3),
        (_, Keyword::LIKE, _) => ("~~", 2),
        (_, Keyword::ILIKE, _) => ("~~*", 2),
        (.., [.., TokenWithSpan { token: Token::CustomBinaryOperator(operator), .. }, _]) => (operator.as_ref(), 2),
        _ => return,
    };
    let (joined, first) = (format!("{operator} {quantifier}"), tokens.len() - length);
    tokens[first].token = Token::CustomBinaryOperator(joined);
    tokens.truncate(first + 1);
}

/// The operator of a joined token, and whether its quantifier is `ALL`.
pub fn split(joined: &str) -> Option<(&str, bool)> {
    joined.split_once(' ').map(|(operator, quantifier)| (operator, quantifier == "ALL"))
}
