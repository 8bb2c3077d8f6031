//! Reads PostgreSQL's "advanced" regular expressions.

use regex_syntax::hir::{ClassUnicode, Hir, Look};

use super::class::{self, Escape};
use super::tree::{Greed, Node};
use super::{Flags, invalid, too_complex};
use crate::format::is_space;
use crate::{Error, Result};

/// How deeply parentheses may nest.
pub(super) const MAX_DEPTH: usize = 50;
const MAX_GROUPS: usize = 1000;
/// The most bytes in a pattern. The tree copies what is in parentheses, so that counts again for each pair.
const MAX_LENGTH: usize = 100_000;
/// The greatest count in `{m,n}`.
const MAX_COUNT: u32 = 255;

/// The least and the most times. `{m}` has no greed of its own.
type Quantifier = (u32, Option<u32>, Option<Greed>);

pub(super) struct Parser<'a> {
    pub rest: &'a str,
    pub flags: Flags,
    /// How many groups have been opened.
    pub groups: usize,
    /// What is left of [`MAX_LENGTH`].
    room: usize,
}

/// A pattern's tree, and how many groups it has.
pub(super) fn parse(pattern: &str, flags: Flags) -> Result<(Node, usize)> {
    let room = MAX_LENGTH.checked_sub(pattern.len()).ok_or_else(too_complex)?;
    let mut parser = Parser { rest: pattern, flags, groups: 0, room };
    if flags.is_literal && (flags.is_expanded || flags.stops_at_newline || flags.anchors_at_newline) {
        return Err(invalid("invalid argument to regex function"));
    }
    if !flags.is_literal {
        parser.options()?;
    }
    if parser.flags.is_literal {
        return Ok((Hir::concat(parser.rest.chars().map(|c| parser.literal(c)).collect()).into(), 0));
    }
    let tree = parser.choice(0)?;
    if parser.rest.is_empty() { Ok((tree, parser.groups)) } else { Err(unbalanced()) }
}

impl Parser<'_> {
    pub fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    /// `***=` or `***:`, then `(?letters)`.
    fn options(&mut self) -> Result<()> {
        if self.take("***=") {
            self.flags.is_literal = true;
            return Ok(());
        }
        self.take("***:");
        let is_letter = |c: char| c.is_ascii_alphabetic();
        let Some(options) = self.rest.strip_prefix("(?").filter(|rest| rest.starts_with(is_letter)) else {
            return Ok(());
        };
        let faulty = || invalid("invalid embedded option");
        let (letters, rest) = options.split_once(')').ok_or_else(faulty)?;
        self.rest = rest;
        letters.chars().try_for_each(|letter| if self.flags.set(letter)? { Ok(()) } else { Err(faulty()) })
    }

    fn skip_blanks(&mut self) {
        while self.flags.is_expanded {
            match self.rest.chars().next() {
                Some('#') => self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest),
                Some(c) if is_space(c) => self.rest = &self.rest[1..],
                _ => break,
            }
        }
    }

    fn skip_comments(&mut self) {
        self.skip_blanks();
        while self.take("(?#") {
            self.rest = self.rest.split_once(')').map_or("", |(_, rest)| rest);
            self.skip_blanks();
        }
    }

    fn choice(&mut self, depth: usize) -> Result<Node> {
        let mut branches = vec![self.sequence(depth)?];
        while self.take("|") {
            branches.push(self.sequence(depth)?);
        }
        Ok(Node::choice(branches))
    }

    fn sequence(&mut self, depth: usize) -> Result<Node> {
        let mut parts = Vec::new();
        loop {
            self.skip_comments();
            if self.rest.is_empty() || self.rest.starts_with(['|', ')']) {
                return Ok(Node::sequence(parts));
            }
            if self.quantifier()?.is_some() {
                return Err(invalid("quantifier operand invalid"));
            }
            parts.push(match self.constraint() {
                Some(look) => Hir::look(look).into(),
                None => self.quantified(depth)?,
            });
        }
    }

    fn constraint(&mut self) -> Option<Look> {
        let by_line = self.flags.anchors_at_newline;
        let constraints = [
            ("^", if by_line { Look::StartLF } else { Look::Start }),
            ("$", if by_line { Look::EndLF } else { Look::End }),
            ("\\A", Look::Start),
            ("\\Z", Look::End),
            ("\\m", Look::WordStartAscii),
            ("\\M", Look::WordEndAscii),
            ("[[:<:]]", Look::WordStartAscii),
            ("[[:>:]]", Look::WordEndAscii),
            ("\\y", Look::WordAscii),
            ("\\Y", Look::WordAsciiNegate),
        ];
        constraints.into_iter().find_map(|(spelling, look)| self.take(spelling).then_some(look))
    }

    fn quantified(&mut self, depth: usize) -> Result<Node> {
        let atom = self.atom(depth)?;
        self.skip_comments();
        Ok(match self.quantifier()? {
            Some((min, max, greed)) => atom.repeat(min, max, greed),
            None => atom,
        })
    }

    fn atom(&mut self, depth: usize) -> Result<Node> {
        Ok(Node::from(match self.next() {
            Some('(') => return self.parenthesized(depth + 1),
            Some('[') => class::hir(self.bracket()?),
            Some('.') => class::hir(self.all_but(ClassUnicode::empty())),
            Some('\\') => match self.escape()? {
                Escape::Character(c) => self.literal(c),
                Escape::Class(set) => class::hir(set),
            },
            other => other.map_or(Hir::empty(), |c| self.literal(c)),
        }))
    }

    fn literal(&self, c: char) -> Hir {
        class::hir(self.in_either_case(class::between(c, c)))
    }

    fn parenthesized(&mut self, depth: usize) -> Result<Node> {
        if depth > MAX_DEPTH || self.groups >= MAX_GROUPS {
            return Err(too_complex());
        }
        if ["?=", "?!", "?<=", "?<!"].iter().any(|opening| self.rest.starts_with(opening)) {
            return Err(Error::unsupported("lookahead or lookbehind in a regular expression"));
        }
        let captures = !self.take("?:");
        self.groups += usize::from(captures);
        let (number, before) = (self.groups, self.rest.len());
        let inner = self.choice(depth)?;
        self.room = self.room.checked_sub(before - self.rest.len()).ok_or_else(too_complex)?;
        if !self.take(")") {
            return Err(unbalanced());
        }
        Ok(if captures { inner.group(number) } else { inner })
    }

    fn quantifier(&mut self) -> Result<Option<Quantifier>> {
        let before = self.rest;
        let (min, max, is_range) = match self.next() {
            Some('*') => (0, None, true),
            Some('+') => (1, None, true),
            Some('?') => (0, Some(1), true),
            Some('{') if let Some(min) = self.count() => self.bounds(min)?,
            _ => {
                self.rest = before;
                return Ok(None);
            }
        };
        let greed = if self.take("?") { Greed::Shortest } else { Greed::Longest };
        Ok(Some((min, max, is_range.then_some(greed))))
    }

    fn bounds(&mut self, min: u32) -> Result<(u32, Option<u32>, bool)> {
        let is_range = self.take(",");
        let max = if is_range { self.count() } else { Some(min) };
        match self.next() {
            None => Err(invalid("braces {} not balanced")),
            Some('}') if (min..=MAX_COUNT).contains(&max.unwrap_or(min)) => Ok((min, max, is_range)),
            Some(_) => Err(invalid("invalid repetition count(s)")),
        }
    }

    fn count(&mut self) -> Option<u32> {
        let mut count = None;
        loop {
            self.skip_blanks();
            let Some(digit) = self.rest.chars().next().and_then(|c| c.to_digit(10)) else { return count };
            count = Some(count.unwrap_or(0_u32).saturating_mul(10).saturating_add(digit));
            self.next();
        }
    }
}

fn unbalanced() -> Error {
    invalid("parentheses () not balanced")
}
