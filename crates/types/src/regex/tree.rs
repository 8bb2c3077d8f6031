//! A pattern's structure, as far as it decides which match is taken and what each group gets.

use regex_syntax::hir::{Hir, Look, Repetition};

/// Whether part of a pattern takes as much as it can, or as little.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Greed {
    #[default]
    Longest,
    Shortest,
}

impl Greed {
    /// Chooses among ends that come in rising order.
    pub fn pick(self, mut ends: impl Iterator<Item = usize>) -> Option<usize> {
        if self == Self::Shortest { ends.next() } else { ends.last() }
    }
}

#[derive(Clone)]
pub(super) struct Node {
    /// What it matches, without its groups.
    pub hir: Hir,
    pub shape: Shape,
    traits: Traits,
}

#[derive(Clone)]
pub(super) enum Shape {
    /// It has no group within it.
    Plain,
    Group(usize, Box<Node>),
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    /// From no times to a limit.
    Loop(Box<Node>, Option<u32>),
}

#[derive(Clone, Copy, Default)]
struct Traits {
    /// That of its first part that has any. Text of one length has none.
    greed: Option<Greed>,
    /// Whether its parts differ in greed.
    is_mixed: bool,
    has_groups: bool,
}

impl Traits {
    fn of(greed: Option<Greed>) -> Self {
        Self { greed, ..Self::default() }
    }

    fn then(self, next: Self) -> Self {
        let differ = self.greed.zip(next.greed).is_some_and(|(first, second)| first != second);
        Self {
            greed: self.greed.or(next.greed),
            is_mixed: self.is_mixed || next.is_mixed || differ,
            has_groups: self.has_groups || next.has_groups,
        }
    }

    fn is_simple(self) -> bool {
        !self.is_mixed && !self.has_groups
    }
}

impl From<Hir> for Node {
    fn from(hir: Hir) -> Self {
        Self { hir, shape: Shape::Plain, traits: Traits::default() }
    }
}

impl Node {
    pub fn greed(&self) -> Greed {
        self.traits.greed.unwrap_or_default()
    }

    /// Whether the automaton, which reads bytes, can find an empty match within a character.
    pub fn can_split_characters(&self) -> bool {
        self.hir.properties().look_set().contains(Look::WordAsciiNegate)
    }

    pub fn group(self, number: usize) -> Self {
        let (hir, traits) = (self.hir.clone(), Traits { has_groups: true, ..self.traits });
        Self { hir, shape: Shape::Group(number, Box::new(self)), traits }
    }

    /// Neighbours that agree in greed, and have no groups, take their share of a match as one.
    pub fn sequence(parts: Vec<Self>) -> Self {
        let mut runs: Vec<(Vec<Self>, Traits)> = Vec::new();
        for part in parts {
            let traits = part.traits;
            match runs.last_mut().filter(|(_, so_far)| so_far.then(traits).is_simple()) {
                Some((run, so_far)) => {
                    run.push(part);
                    *so_far = so_far.then(traits);
                }
                // A part that breaks a run by its greed stands alone.
                None => {
                    let breaks_run = runs.last().is_some_and(|(_, so_far)| so_far.is_simple());
                    runs.push((vec![part], Traits { is_mixed: traits.is_mixed || breaks_run, ..traits }));
                }
            }
        }
        let concat = |parts| Self::join(parts, Traits::default(), Hir::concat, Shape::Sequence);
        concat(runs.into_iter().map(|(run, _)| concat(run)).collect())
    }

    pub fn choice(branches: Vec<Self>) -> Self {
        Self::join(branches, Traits::of(Some(Greed::Longest)), Hir::alternation, Shape::Choice)
    }

    fn join(parts: Vec<Self>, own: Traits, hir: fn(Vec<Hir>) -> Hir, shape: fn(Vec<Self>) -> Shape) -> Self {
        let parts = match <[Self; 1]>::try_from(parts) {
            Ok([only]) => return only,
            Err(parts) => parts,
        };
        let traits = parts.iter().fold(own, |traits, part| traits.then(part.traits));
        let hir = hir(parts.iter().map(|part| part.hir.clone()).collect());
        Self { hir, shape: if traits.has_groups { shape(parts) } else { Shape::Plain }, traits }
    }

    /// A group within it keeps what it took the last time round.
    pub fn repeat(self, min: u32, max: Option<u32>, greed: Option<Greed>) -> Self {
        if max == Some(0) {
            return Hir::empty().into();
        }
        let traits = Traits::of(greed).then(self.traits);
        // Only the search for a match's start heeds this, and it should read no further than it must.
        let times = |min, max| Hir::repetition(Repetition { min, max, greedy: false, sub: Box::new(self.hir.clone()) });
        let hir = times(min, max);
        let shape = match min {
            _ if !traits.has_groups => Shape::Plain,
            0 => Shape::Loop(Box::new(self), max),
            _ => {
                let earlier = times(min - 1, max.map(|max| max - 1));
                Shape::Sequence(vec![Self { traits: Traits::of(traits.greed), ..earlier.into() }, self])
            }
        };
        Self { hir, shape, traits }
    }
}
