//! Keeps an edge of a `RANGE` frame from going back, as PostgreSQL's never does.
//!
//! A month before 30 March at 23:00 is 28 February at 23:00, and a month before 31 March at 01:00 is earlier than that.
//! So a row's edge lies at the furthest target of any row up to it. The tree's summaries find that in logarithmic time.

use std::ops::Range;

use super::cursor::Cursor;
use super::frame::Side;
use super::tree::{Held, Place, Tree};

#[derive(Clone)]
pub(super) struct Ratchet {
    place: Place,
    side: Side,
    /// The furthest target of the rows before a position.
    known: (usize, i64),
}

const NO_ROWS: (usize, i64) = (0, i64::MIN);

impl Ratchet {
    pub fn new(place: Place, side: Side) -> Self {
        Self { place, side, known: NO_ROWS }
    }

    /// The greatest `target` of the rows up to and at a position.
    pub fn furthest(&mut self, rows: &mut Cursor<'_>, position: usize, target: &impl Fn(&Held) -> i64) -> i64 {
        let (start, before) = if self.known.0 <= position + 1 { self.known } else { NO_ROWS };
        let since = match start == position {
            true => target(rows.get(position)),
            false => self.within(rows.tree, start..position + 1, target),
        };
        self.known = (position + 1, before.max(since));
        self.known.1
    }

    fn within(&self, node: &Tree, range: Range<usize>, target: &impl Fn(&Held) -> i64) -> i64 {
        let own = node.rows.get(range.clone()).into_iter().flatten().map(target);
        let below = node.parts(range).map(|(child, part)| match part.len() == child.len {
            true => {
                *child.summary(self.place).furthest[self.side as usize].get_or_init(|| self.within(child, part, target))
            }
            false => self.within(child, part, target),
        });
        own.chain(below).max().unwrap_or(i64::MIN)
    }
}
