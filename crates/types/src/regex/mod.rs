//! PostgreSQL's regular expressions, on finite automata.
//!
//! Of the matches that start first, PostgreSQL takes the longest, or the shortest if the pattern's first quantifier is
//! lazy. Most libraries take the one that they come to first. So the library's search only says where a match starts.
//! A [`Scanner`] then finds every place where it could end, and [`groups`] shares it out among the parentheses.
//! A scanner can be stopped and the library cannot, so a search that might take long is a scanner's too.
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

use crate::{Error, Result, SqlState, budget};
pub(crate) use flags::Flags;
use groups::Divider;
use scanner::{Room, Scanner};
pub(crate) use similar::from_similar;
use tree::Node;

/// How many compiled patterns each thread keeps.
const CACHED: usize = 64;
/// The most bytes in one automaton.
const MAX_BYTES: usize = 2 << 20;
/// How many bytes of states a search remembers.
const SEARCH_CACHE_BYTES: usize = 1 << 20;
/// The *effort* of a search is the bytes of its text times those of its automaton. At worst, this much takes a second or two.
const MAX_LIBRARY_EFFORT: u64 = 1 << 33;
/// The effort that counts as work on one row.
const ROW_EFFORT: u64 = 1 << 19;

/// The bytes of a text that a pattern or a group matched.
pub(crate) type Span = Range<usize>;

pub(crate) struct Regex {
    pattern: Box<str>,
    flags: Flags,
    tree: Node,
    /// How many pairs of parentheses capture.
    pub groups: usize,
    searcher: meta::Regex,
    searcher_bytes: u64,
    /// These are made when first needed. A plain test of a short text needs none.
    long_searcher: OnceCell<Option<Scanner>>,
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
        let config = meta::Config::new().nfa_size_limit(Some(MAX_BYTES)).hybrid_cache_capacity(SEARCH_CACHE_BYTES);
        let searcher = meta::Builder::new().configure(config).build_from_hir(&tree.hir).map_err(|_| too_complex())?;
        let (searcher_bytes, (long_searcher, scanner, divider)) = (searcher.memory_usage() as u64, Default::default());
        Ok(Self {
            pattern: pattern.into(),
            flags,
            tree,
            groups,
            searcher,
            searcher_bytes,
            long_searcher,
            scanner,
            divider,
        })
    }

    /// Every place at which a match starts, in falling order, if the text is too long to leave to the library.
    fn starts_in_long<'a>(&'a self, text: &'a str) -> Option<impl Iterator<Item = usize> + 'a> {
        if self.effort(text) <= MAX_LIBRARY_EFFORT {
            return None;
        }
        let make = || with_stack(&self.pattern, || Room::default().anywhere(&self.tree.hir).ok());
        Some(self.long_searcher.get_or_init(make).as_ref()?.starts(text, 0..text.len()))
    }

    fn effort(&self, text: &str) -> u64 {
        self.searcher_bytes * text.len() as u64
    }

    fn note_search(&self, text: &str) {
        budget::spend((self.effort(text) / ROW_EFFORT) as usize);
    }

    pub fn is_match(&self, text: &str) -> bool {
        if let Some(mut starts) = self.starts_in_long(text) {
            return starts.next().is_some();
        }
        self.note_search(text);
        self.searcher.search_half(&Input::new(text).earliest(!self.tree.can_split_characters())).is_some()
    }

    /// The matches that start at or after a byte. An empty one may touch the one before it.
    pub fn matches<'a>(&'a self, text: &'a str, mut from: usize) -> Result<impl Iterator<Item = Span> + 'a> {
        let scanner =
            self.scanner.get_or_init(|| with_stack(&self.pattern, || Room::default().forward(&self.tree.hir)));
        let scanner = scanner.as_ref().map_err(Error::clone)?;
        let is_start = self.starts_in_long(text).map(|starts| {
            budget::claim(text.len());
            let mut is_start = vec![false; text.len() + 1];
            starts.for_each(|at| is_start[at] = true);
            is_start
        });
        Ok(std::iter::from_fn(move || {
            let rest = text.get(from..)?;
            let start = match &is_start {
                Some(is_start) => from + is_start[from..].iter().position(|&is_start| is_start)?,
                None => {
                    self.note_search(rest);
                    self.searcher.find(Input::new(text).range(from..))?.start()
                }
            };
            let end = self.tree.greed().pick(scanner.ends(text, start..text.len()))?;
            from = if end > start { end } else { end + text[end..].chars().next().map_or(1, char::len_utf8) };
            Some(start..end)
        }))
    }

    /// The whole of a match, then what each group took of it, if it took part.
    pub fn captures(&self, text: &str, whole: Span) -> Result<Vec<Option<Span>>> {
        let divider =
            self.divider.get_or_init(|| with_stack(&self.pattern, || Divider::new(&self.tree, &mut Room::default())));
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
