//! Regular expressions: which match is taken, what is refused, and which tests cannot fail.

use crate::expr::Op;
use crate::regex::{Flags, Regex};
use crate::{Expr, Result, SqlState, Type, function};

/// The first match, then its groups.
fn captures<'a>(text: &'a str, pattern: &str) -> Result<Vec<Option<&'a str>>> {
    let regex = Regex::new(pattern, Flags::default())?;
    let Some(whole) = regex.matches(text, 0)?.next() else { return Ok(Vec::new()) };
    Ok(regex.captures(text, whole)?.into_iter().map(|span| span.map(|span| &text[span])).collect())
}

#[test]
fn the_longest_match_is_taken_unless_the_first_quantifier_is_lazy() {
    assert_eq!(captures("abc", "a|ab").unwrap(), [Some("ab")]);
    assert_eq!(captures("abcd", "(a|ab)(c|bcd)(d*)").unwrap(), ["abcd", "ab", "c", "d"].map(Some));
    assert_eq!(captures("XY1234Z", "Y*?([0-9]{1,3})").unwrap(), ["Y1", "1"].map(Some));
    assert_eq!(captures("b", "(a)?b").unwrap(), [Some("b"), None]);
}

#[test]
fn a_pattern_that_would_backtrack_for_ever_is_quick() {
    assert_eq!(captures(&"a".repeat(50_000), "(a+)+b").unwrap(), []);
}

#[test]
fn a_lazy_pattern_does_not_read_to_the_end_for_each_match() {
    let (text, tags) = ("<a>x".repeat(50_000), Regex::new("<.*?>", Flags::default()).unwrap());
    assert!(tags.matches(&text, 0).unwrap().eq((0..text.len()).step_by(4).map(|at| at..at + 3)));
}

#[test]
fn a_search_that_is_not_left_to_the_library_finds_the_same() {
    let text = format!("ab éé abc {}ab.", "a ".repeat(50_000));
    let found = |pattern: &str| {
        let regex = Regex::new(pattern, Flags::default()).unwrap();
        (regex.is_match(&text), [0, 1].map(|from| Vec::from_iter(regex.matches(&text, from).unwrap())))
    };
    for pattern in [r"\mab\M", "^a", "é+", r"\.$", "b|bc", r"\Y", "z"] {
        assert_eq!(found(&format!("(?:#{{255}}){{20}}|{pattern}")), found(pattern), "{pattern}");
    }
}

#[test]
fn what_an_automaton_cannot_do_is_refused() {
    for pattern in ["(a)\\1", "a(?=b)", "(?<!a)b"] {
        assert_eq!(captures("ab", pattern).unwrap_err().code, SqlState::FEATURE_NOT_SUPPORTED);
    }
}

#[test]
fn patterns_are_bounded() {
    let nested = |depth: usize, inner: &str| format!("{}{inner}{}", "(".repeat(depth), "|b)+c?".repeat(depth));
    assert_eq!(captures("a", &nested(50, "a")).unwrap(), [Some("a"); 51]);
    for pattern in [nested(51, "a"), nested(40, &"a".repeat(9000)), "()".repeat(1001), "((a{255}){255}){255}".into()] {
        assert_eq!(captures("a", &pattern).unwrap_err().code, SqlState::INVALID_REGULAR_EXPRESSION);
    }
}

#[test]
fn a_test_against_a_sound_pattern_cannot_fail() {
    let can_fail = |operator, pattern| {
        let function = function::resolve(operator, &[Some(Type::Text); 2]).unwrap().function;
        Expr::new(Type::Bool, Op::Call(function), vec![Expr::column(Type::Text, 0), pattern]).can_fail()
    };
    let constant = |pattern: &str| Expr::constant(Type::Text, pattern.into());
    assert!(!can_fail("~~", constant("a%")) && !can_fail("~*", constant("^a")));
    assert!(can_fail("~~", constant("a\\")) && can_fail("~", constant("(")));
    assert!(can_fail("~~", Expr::column(Type::Text, 1)));
}
