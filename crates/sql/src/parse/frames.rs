//! Rewrites the two parts of a window's frame that sqlparser cannot read into tokens that it can.

use sqlparser::ast::WindowSpec;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};
use tidewatch_plan::Exclusion;

use super::tokens::is_any;

/// An `EXCLUDE` clause travels in the name of the window that is built on, after a character that no name has.
const MARK: char = '\0';

const EXCLUSIONS: [(&str, Exclusion); 4] = [
    ("current row", Exclusion::CurrentRow),
    ("group", Exclusion::Group),
    ("ties", Exclusion::Ties),
    ("no others", Exclusion::NoOthers),
];

/// The name of the window that a definition builds on, and what its frame excludes.
pub fn base_and_exclusion(window: &WindowSpec) -> (Option<&str>, Exclusion) {
    let marked = window.window_name.as_ref().map_or("", |name| &name.value);
    let (base, clause) = marked.split_once(MARK).unwrap_or((marked, ""));
    let exclusion = EXCLUSIONS.iter().find(|(words, _)| *words == clause).map_or(Exclusion::NoOthers, |found| found.1);
    (Some(base).filter(|base| !base.is_empty()), exclusion)
}

pub(super) fn adapt(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let ends_bound = |token: &TokenWithSpan| is_any(token, &["preceding", "following", "row"]);
    if !tokens.iter().any(ends_bound) {
        return tokens;
    }
    let (mut adapted, mut open, mut at) = (Vec::<TokenWithSpan>::new(), Vec::new(), 0);
    while let Some(token) = tokens.get(at) {
        let starts_offset = || is_any(&tokens[at - 1], &["rows", "range", "groups", "between", "and"]);
        match (&token.token, open.last()) {
            (Token::LParen, _) => open.push(adapted.len()),
            (Token::RParen, _) => _ = open.pop(),
            // A bare string would be read as an interval, with nothing allowed after it.
            (Token::SingleQuotedString(_), Some(_)) if starts_offset() => {
                let wrapped = [Token::LParen, token.token.clone(), Token::RParen];
                adapted.extend(wrapped.map(|part| TokenWithSpan::new(part, token.span)));
                at += 1;
                continue;
            }
            (_, Some(&window)) if is_any(token, &["exclude"]) && ends_bound(&tokens[at - 1]) => {
                if let Some(clause) = exclusion(&tokens[at + 1..]) {
                    mark(&mut adapted, window + 1, clause);
                    at += 1 + clause.split(' ').count();
                    continue;
                }
            }
            _ => {}
        }
        adapted.push(token.clone());
        at += 1;
    }
    adapted
}

/// The words of the exclusion with which some tokens start, if the window ends there.
fn exclusion(tokens: &[TokenWithSpan]) -> Option<&'static str> {
    EXCLUSIONS.iter().map(|(words, _)| *words).find(|words| {
        let mut tokens = tokens.iter();
        words.split(' ').all(|word| tokens.next().is_some_and(|token| is_any(token, &[word])))
            && tokens.next().is_some_and(|token| token.token == Token::RParen)
    })
}

/// Adds a clause to the name with which a window's definition starts, or to an empty one.
fn mark(tokens: &mut Vec<TokenWithSpan>, first: usize, clause: &str) {
    use Keyword::{GROUPS, ORDER, PARTITION, RANGE, ROWS};
    match &mut tokens[first].token {
        Token::Word(name) if !matches!(name.keyword, PARTITION | ORDER | ROWS | RANGE | GROUPS) => {
            name.value += &format!("{MARK}{clause}");
        }
        _ => {
            let name = Token::make_word(&format!("{MARK}{clause}"), Some('"'));
            tokens.insert(first, TokenWithSpan::new(name, tokens[first].span));
        }
    }
}
