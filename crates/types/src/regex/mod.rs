//! PostgreSQL's regular expressions, on finite automata.
//!
//! Of the matches that start first, PostgreSQL takes the longest, or the shortest if the pattern's first quantifier is
//! lazy. Most libraries take the one that they come to first. So the library's search only says where a match starts.
//! A [`Scanner`] then finds every place where it could end, and [`groups`] shares it out among the parentheses.
//!
//! Back references and lookaround are beyond such automata, and are refused. Only ASCII characters have a case or a
//! class, as in the `C` locale.

mod class;
mod flags;
mod groups;
mod parse;
mod scanner;
mod similar;
mod tree;

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use regex_automata::{Input, meta};

use crate::{Error, Result, SqlState};
pub(crate) use flags::Flags;
use groups::Divider;
use scanner::{Budget, Scanner};
pub(crate) use similar::from_similar;
use tree::Node;

/// How many compiled patterns each thread keeps.
const CACHED: usize = 64;
/// The most bytes in one automaton.
const MAX_BYTES: usize = 2 << 20;

/// The bytes of a text that a pattern or a group matched.
pub(crate) type Span = Range<usize>;

pub(crate) struct Regex {
    pattern: Box<str>,
    flags: Flags,
    tree: Node,
    /// How many pairs of parentheses capture.
    pub groups: usize,
    searcher: meta::Regex,
    /// These are made when first needed. A plain test needs neither.
    scanner: OnceCell<Result<Scanner>>,
    divider: OnceCell<Result<Divider>>,
}

impl Regex {
    /// Compiles a pattern, unless this thread did lately. The last one used is found first.
    pub fn new(pattern: &str, flags: Flags) -> Result<Rc<Self>> {
        thread_local!(static RECENT: RefCell<Vec<Rc<Regex>>> = const { RefCell::new(Vec::new()) });
        RECENT.with_borrow_mut(|recent| {
            match recent.iter().position(|regex| regex.flags == flags && *regex.pattern == *pattern) {
                Some(at) => recent[..=at].rotate_right(1),
                None => recent.insert(0, Rc::new(with_stack(pattern, || Self::compile(pattern, flags))?)),
            }
            recent.truncate(CACHED);
            Ok(recent[0].clone())
        })
    }

    fn compile(pattern: &str, flags: Flags) -> Result<Self> {
        let (tree, groups) = parse::parse(pattern, flags)?;
        let config = meta::Config::new().nfa_size_limit(Some(MAX_BYTES)).hybrid_cache_capacity(MAX_BYTES / 2);
        let searcher = meta::Builder::new().configure(config).build_from_hir(&tree.hir).map_err(|_| too_complex())?;
        let (scanner, divider) = Default::default();
        Ok(Self { pattern: pattern.into(), flags, tree, groups, searcher, scanner, divider })
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.searcher.search_half(&Input::new(text).earliest(!self.tree.can_split_characters())).is_some()
    }

    /// The matches that start at or after a byte. An empty one may touch the one before it.
    pub fn matches<'a>(&'a self, text: &'a str, from: usize) -> Result<impl Iterator<Item = Span> + 'a> {
        let scanner =
            self.scanner.get_or_init(|| with_stack(&self.pattern, || Budget::default().forward(&self.tree.hir)));
        let scanner = scanner.as_ref().map_err(Error::clone)?;
        let mut from = from;
        Ok(std::iter::from_fn(move || {
            text.get(from..)?;
            let start = self.searcher.find(Input::new(text).range(from..))?.start();
            let end = self.tree.greed().pick(scanner.ends(text, start..text.len()))?;
            from = if end > start { end } else { end + text[end..].chars().next().map_or(1, char::len_utf8) };
            Some(start..end)
        }))
    }

    /// The whole of a match, then what each group took of it, if it took part.
    pub fn captures(&self, text: &str, whole: Span) -> Result<Vec<Option<Span>>> {
        let divider =
            self.divider.get_or_init(|| with_stack(&self.pattern, || Divider::new(&self.tree, &mut Budget::default())));
        let mut captures = vec![None; self.groups + 1];
        divider.as_ref().map_err(Error::clone)?.divide(text, whole.clone(), &mut captures)?;
        captures[0] = Some(whole);
        Ok(captures)
    }
}

/// The library compiles by recursion, with large frames, as deeply as parentheses nest.
fn with_stack<T>(pattern: &str, compile: impl FnOnce() -> T) -> T {
    const BYTES_PER_LEVEL: usize = 128 << 10;
    let needed = (2 + pattern.matches('(').take(parse::MAX_DEPTH).count()) * BYTES_PER_LEVEL;
    stacker::maybe_grow(needed, needed, compile)
}

fn invalid(fault: &str) -> Error {
    Error::new(SqlState::INVALID_REGULAR_EXPRESSION, format!("invalid regular expression: {fault}"))
}

fn too_complex() -> Error {
    invalid("regular expression is too complex")
}
