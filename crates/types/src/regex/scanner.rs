//! Finds every length at which a pattern matches from a given place, in one pass.

use std::cell::RefCell;

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::{Anchored, Input, MatchKind};
use regex_syntax::hir::{Dot, Hir, Repetition};

use super::{MAX_BYTES, SEARCH_CACHE_BYTES, Span, too_complex};
use crate::{Result, budget};

/// How many bytes of states a scanner remembers, unless it needs more to work at all.
const CACHE_BYTES: usize = 64 << 10;
/// A scanner notes its work each time that it has read this many bytes.
const STRETCH: usize = 256;

/// The bytes left for the scanners of one pattern.
pub(super) struct Room(usize);

/// Its parts are large, and are boxed to keep the frames of recursive callers small.
pub(super) struct Scanner {
    automaton: Box<DFA>,
    cache: Box<RefCell<Cache>>,
}

impl Default for Room {
    fn default() -> Self {
        Self(MAX_BYTES)
    }
}

impl Room {
    /// A scanner for [`Scanner::ends`].
    pub fn forward(&mut self, hir: &Hir) -> Result<Scanner> {
        self.scanner(hir, false, CACHE_BYTES)
    }

    /// A scanner for [`Scanner::starts`].
    pub fn backward(&mut self, hir: &Hir) -> Result<Scanner> {
        self.scanner(hir, true, CACHE_BYTES)
    }

    /// A scanner whose [`Scanner::starts`] are those of the matches that end anywhere.
    pub fn anywhere(&mut self, hir: &Hir) -> Result<Scanner> {
        let rest = Repetition { min: 0, max: None, greedy: false, sub: Box::new(Hir::dot(Dot::AnyChar)) };
        self.scanner(&Hir::concat(vec![hir.clone(), Hir::repetition(rest)]), true, SEARCH_CACHE_BYTES)
    }

    fn scanner(&mut self, hir: &Hir, is_backward: bool, cache_bytes: usize) -> Result<Scanner> {
        let config = thompson::Config::new().which_captures(WhichCaptures::None).nfa_size_limit(Some(self.0));
        let states = thompson::Compiler::new().configure(config.reverse(is_backward)).build_from_hir(hir);
        let states = states.map_err(|_| too_complex())?;
        self.0 = self.0.saturating_sub(states.memory_usage());
        let config =
            DFA::config().match_kind(MatchKind::All).cache_capacity(cache_bytes).skip_cache_capacity_check(true);
        let automaton = DFA::builder().configure(config).build_from_nfa(states).map_err(|_| too_complex())?;
        Ok(Scanner { cache: Box::new(automaton.create_cache().into()), automaton: Box::new(automaton) })
    }
}

impl Scanner {
    /// Where, within a span, a match from its start can end. They come in rising order.
    pub fn ends<'a>(&'a self, text: &'a str, span: Span) -> impl Iterator<Item = usize> + 'a {
        let input = Input::new(text).span(span.clone()).anchored(Anchored::Yes);
        let start = self.automaton.start_state_forward(&mut self.cache.borrow_mut(), &input).ok();
        self.run(start, (span.start..=span.end).map(|at| (at, text.as_bytes().get(at))))
    }

    /// Where, within a span, a match up to its end can start. They come in falling order.
    pub fn starts<'a>(&'a self, text: &'a str, span: Span) -> impl Iterator<Item = usize> + 'a {
        let input = Input::new(text).span(span.clone()).anchored(Anchored::Yes);
        let start = self.automaton.start_state_reverse(&mut self.cache.borrow_mut(), &input).ok();
        self.run(start, (span.start..=span.end).rev().map(|at| (at, text.as_bytes()[..at].last())))
    }

    /// The automaton knows of a match at a place once it has read the byte beyond, or that there is none.
    fn run<'a>(
        &'a self,
        start: Option<LazyStateID>,
        places: impl Iterator<Item = (usize, Option<&'a u8>)> + 'a,
    ) -> impl Iterator<Item = usize> + 'a {
        let mut cache = self.cache.borrow_mut();
        let mut state = start.expect("it has no byte at which to quit");
        let states = places.map_while(move |(at, beyond)| {
            if at % STRETCH == STRETCH - 1 {
                // At worst, each byte visits every state.
                budget::spend(self.automaton.get_nfa().states().len());
            }
            let next = match beyond {
                Some(&byte) => self.automaton.next_state(&mut cache, state, byte),
                None => self.automaton.next_eoi_state(&mut cache, state),
            };
            state = next.expect("it may clear its cache any number of times");
            (!state.is_dead()).then_some((at, state))
        });
        states.filter_map(|(at, state)| state.is_match().then_some(at))
    }
}
