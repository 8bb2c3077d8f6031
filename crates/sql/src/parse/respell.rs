//! Turns some of PostgreSQL's spellings that sqlparser cannot read into others that it can, and that mean the same here.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

/// How many respellings a statement gets, as each may move all that follows it.
const MOST: usize = 1000;

pub fn respell(tokens: &mut Vec<TokenWithSpan>) {
    use Keyword::*;
    let (mut at, mut left) = (0, MOST);
    while at < tokens.len() && left > 0 {
        let opens = |ahead: usize| tokens.get(at + ahead).is_some_and(|token| token.token == Token::LParen);
        match (keyword(tokens, at), keyword(tokens, at + 1), keyword(tokens, at + 2)) {
            (FETCH, FIRST | NEXT, _) if opens(2) => fetch_as_limit(tokens, at),
            (SUBSTRING, ..) if opens(1) => substring_from_first(tokens, at + 1),
            (GROUP, BY, ALL) => drop(tokens.remove(at + 2)),
            // No lock is taken, so the strengths are all alike.
            (FOR, NO, KEY) | (FOR, KEY, SHARE) => {
                tokens.drain(at + 1..if keyword(tokens, at + 1) == NO { at + 3 } else { at + 2 });
                left -= 1;
                continue;
            }
            (FOR, UPDATE | SHARE, OF) if tokens.get(at + 4).is_some_and(|token| token.token == Token::Comma) => {
                tokens.splice(at + 4..at + 5, tokens[at..at + 3].to_vec());
            }
            _ => left += 1,
        }
        (at, left) = (at + 1, left - 1);
    }
}

/// A construct that sqlparser cannot read and that has no other spelling, with its first token.
pub fn unreadable(tokens: &[TokenWithSpan]) -> Option<(&'static str, &TokenWithSpan)> {
    use Keyword::*;
    (1..tokens.len()).find_map(|at| {
        let follows_query = tokens[at - 1].token == Token::RParen;
        let is_name = |ahead: usize| tokens.get(at + ahead).is_some_and(|next| matches!(next.token, Token::Word(_)));
        let construct =
            match (keyword(tokens, at - 1), keyword(tokens, at), keyword(tokens, at + 1), keyword(tokens, at + 2)) {
                (FROM | JOIN | LATERAL, ROWS, FROM, _) => "ROWS FROM",
                (_, SEARCH, _, FIRST) if follows_query => "SEARCH in a recursive query",
                (_, CYCLE, _, SET) if follows_query && is_name(1) => "CYCLE in a recursive query",
                _ => return None,
            };
        Some((construct, &tokens[at]))
    })
}

fn keyword(tokens: &[TokenWithSpan], at: usize) -> Keyword {
    match tokens.get(at).map(|token| &token.token) {
        Some(Token::Word(word)) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

/// The positions of the tokens directly within the parenthesis at `open`, and last of the one that closes it.
fn within(tokens: &[TokenWithSpan], open: usize) -> Vec<usize> {
    let (mut depth, mut direct) = (0, Vec::new());
    for (at, token) in tokens.iter().enumerate().skip(open + 1) {
        direct.extend((depth == 0).then_some(at));
        match token.token {
            Token::LParen => depth += 1,
            Token::RParen if depth == 0 => return direct,
            Token::RParen => depth -= 1,
            _ => {}
        }
    }
    Vec::new()
}

/// `FETCH FIRST (n) ROWS ONLY` as `LIMIT (n)`, and `FETCH FIRST (n) ROWS WITH TIES` as `LIMIT (n) FETCH FIRST ROWS WITH TIES`.
fn fetch_as_limit(tokens: &mut Vec<TokenWithSpan>, fetch: usize) {
    let Some(&close) = within(tokens, fetch + 2).last() else { return };
    let kept = match (keyword(tokens, close + 1), keyword(tokens, close + 2)) {
        (Keyword::ROW | Keyword::ROWS, Keyword::ONLY) => None,
        (Keyword::ROW | Keyword::ROWS, Keyword::WITH) => Some(tokens[fetch..fetch + 2].to_vec()),
        _ => return,
    };
    let dropped = if kept.is_some() { 0 } else { 2 };
    tokens.splice(close + 1..close + 1 + dropped, kept.into_iter().flatten());
    tokens.remove(fetch + 1);
    tokens[fetch].token = Token::make_keyword("limit");
}

/// `substring(x FOR n FROM m)` as `substring(x FROM m FOR n)`.
fn substring_from_first(tokens: &mut [TokenWithSpan], open: usize) {
    let direct = within(tokens, open);
    let find = |wanted| direct.iter().copied().find(|&at| keyword(tokens, at) == wanted);
    if let (Some(count), Some(from), Some(&close)) = (find(Keyword::FOR), find(Keyword::FROM), direct.last())
        && count < from
    {
        tokens[count..close].rotate_left(from - count);
    }
}

/// If the last of `tokens` are such as `OPERATOR(pg_catalog.~)`, leaves only the operator. Whichever it is, it then has
/// the precedence of those that the grammar does not name.
pub fn bare_operator(tokens: &mut Vec<TokenWithSpan>) {
    let back = |count| tokens.iter().nth_back(count).map(|token| &token.token);
    let is_qualified =
        back(2) == Some(&Token::Period) && matches!(back(3), Some(Token::Word(schema)) if schema.value == "pg_catalog");
    let Some(start) = tokens.len().checked_sub(if is_qualified { 6 } else { 4 }) else { return };
    if keyword(tokens, start) != Keyword::OPERATOR || tokens[start + 1].token != Token::LParen {
        return;
    }
    let symbol = tokens[tokens.len() - 2].token.to_string();
    if symbol.chars().all(|character| "+-*/<>=~!@#%^&|`?".contains(character)) {
        tokens[start].token = Token::CustomBinaryOperator(symbol);
        tokens.truncate(start + 1);
    }
}
