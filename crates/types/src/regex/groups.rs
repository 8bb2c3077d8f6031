//! Shares a match out among a pattern's groups.
//!
//! The whole match is known. Each part of a sequence, from the left, takes the most, or if it is lazy the least, that
//! still lets the parts after it match the rest. A choice takes its first branch that fits.

use regex_syntax::hir::Hir;

use super::Span;
use super::scanner::{Room, Scanner};
use super::tree::{Greed, Node, Shape};
use crate::{Error, Result};

/// A [`Node`], with the scanners that cut a span into its parts.
pub(super) enum Divider {
    Plain,
    Group(usize, Box<Divider>),
    Sequence(Vec<Part>),
    Choice(Vec<(Scanner, Divider)>),
    Loop(Box<Part>, Option<u32>),
}

/// Something that has more of the pattern after it.
pub(super) struct Part {
    own: Scanner,
    rest: Scanner,
    greed: Greed,
    divider: Divider,
}

impl Divider {
    pub fn new(node: &Node, room: &mut Room) -> Result<Self> {
        Ok(match &node.shape {
            Shape::Plain => Self::Plain,
            Shape::Group(number, inner) => Self::Group(*number, Box::new(Self::new(inner, room)?)),
            Shape::Sequence(parts) => {
                let after = |at: usize| Hir::concat(parts[at + 1..].iter().map(|part| part.hir.clone()).collect());
                let parts = parts.iter().enumerate().map(|(at, part)| Part::new(part, &after(at), room));
                Self::Sequence(parts.collect::<Result<_>>()?)
            }
            Shape::Choice(branches) => {
                let branch = |branch: &Node| Ok((room.forward(&branch.hir)?, Self::new(branch, room)?));
                Self::Choice(branches.iter().map(branch).collect::<Result<_>>()?)
            }
            Shape::Loop(body, max) => {
                let rest = if *max == Some(1) { &Hir::empty() } else { &node.hir };
                Self::Loop(Box::new(Part::new(body, rest, room)?), *max)
            }
        })
    }

    /// The node must match all of `span`.
    pub fn divide(&self, text: &str, mut span: Span, captures: &mut [Option<Span>]) -> Result<()> {
        let (divider, span) = match self {
            Self::Plain => return Ok(()),
            Self::Group(number, inner) => {
                captures[*number] = Some(span.clone());
                (&**inner, span)
            }
            Self::Sequence(parts) => {
                let Some((last, others)) = parts.split_last() else { return Ok(()) };
                for part in others {
                    let chosen = || part.end(text, span.clone(), span.start, &part.cuts(text, span.clone()));
                    let end = part.only_end(text, span.clone()).unwrap_or_else(chosen);
                    part.divider.divide(text, std::mem::replace(&mut span.start, end)..end, captures)?;
                }
                (&last.divider, span)
            }
            Self::Choice(branches) => {
                let fits = |(scanner, _): &&(Scanner, _)| scanner.ends(text, span.clone()).last() == Some(span.end);
                (branches.iter().find(fits).map_or(&Self::Plain, |(_, branch)| branch), span)
            }
            // Where nothing is left, a greedy body still goes round once if it can.
            Self::Loop(body, _) if span.is_empty() => {
                let goes_round = body.greed == Greed::Longest && body.own.ends(text, span.clone()).next().is_some();
                (if goes_round { &body.divider } else { &Self::Plain }, span)
            }
            Self::Loop(body, max) => (&body.divider, body.last_round(text, span, *max)?),
        };
        divider.divide(text, span, captures)
    }
}

impl Part {
    fn new(node: &Node, rest: &Hir, room: &mut Room) -> Result<Self> {
        let (own, rest) = (room.forward(&node.hir)?, room.backward(rest)?);
        Ok(Self { own, rest, greed: node.greed(), divider: Divider::new(node, room)? })
    }

    /// The places from which what follows matches to the end of a span, in falling order.
    fn cuts(&self, text: &str, span: Span) -> Vec<usize> {
        self.rest.starts(text, span).collect()
    }

    /// Where it ends, if it can end in just one place. What follows is then known to match.
    fn only_end(&self, text: &str, span: Span) -> Option<usize> {
        let mut ends = self.own.ends(text, span);
        ends.next().filter(|_| ends.next().is_none())
    }

    /// The cut, no earlier than `least`, at which it ends if it starts the span.
    fn end(&self, text: &str, span: Span, least: usize, cuts: &[usize]) -> usize {
        let is_cut = |&end: &usize| end >= least && cuts.binary_search_by(|cut| end.cmp(cut)).is_ok();
        self.greed.pick(self.own.ends(text, span.clone()).filter(is_cut)).unwrap_or(span.end)
    }

    /// What a loop's body takes the last time round. Each time it takes something.
    fn last_round(&self, text: &str, mut span: Span, max: Option<u32>) -> Result<Span> {
        let cuts = self.cuts(text, span.clone());
        for _ in 0..max.unwrap_or(u32::MAX) {
            match self.end(text, span.clone(), span.start + 1, &cuts) {
                end if end == span.end => return Ok(span),
                end => span.start = end,
            }
        }
        Err(Error::unsupported("capturing a group under {0,n} that must give up its own greed to meet the bound"))
    }
}
