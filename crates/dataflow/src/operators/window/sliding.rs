//! An aggregate over a frame that moves.
//!
//! While the frame moves forward, rows are added to and removed from one state. If it jumps, or a row cannot be removed,
//! the state is made afresh: from the tree's summaries where states can be merged, and otherwise from the rows.

use std::ops::Range;

use tidewatch_plan::{Aggregate, FrameBound};
use tidewatch_types::{Result, budget, row};

use super::cursor::Cursor;
use super::tree::{Held, Place, Tree, WIDTH};
use crate::operators::accumulators::{Inputs, Kind, State};

/// One call's aggregate, for all partitions.
pub(super) struct Framed {
    pub call: Aggregate,
    pub inputs: Inputs,
    kind: Kind,
    place: Place,
}

impl Framed {
    pub fn new(call: &Aggregate, start: &FrameBound, place: Place) -> Self {
        Self { call: call.clone(), inputs: Inputs::new(call), kind: Kind::for_frames(call, start), place }
    }

    #[inline]
    fn add(&self, state: &mut dyn State, row: &Held) {
        self.inputs.read(|column| row.get(column), |values| state.add(&self.call, values, 1));
    }

    #[inline]
    fn remove(&self, state: &mut dyn State, row: &Held) -> bool {
        self.inputs.read(|column| row.get(column), |values| state.remove(&self.call, values)).unwrap_or(true)
    }

    fn state_of(&self, node: &Tree, parts: &[Range<usize>]) -> Box<dyn State> {
        let mut state = (self.kind.empty)();
        if self.kind.merge.is_none() {
            budget::spend(parts.iter().map(Range::len).sum());
        }
        parts.iter().for_each(|part| self.add_range(&mut *state, node, part.clone()));
        state
    }

    fn add_range(&self, state: &mut dyn State, node: &Tree, range: Range<usize>) {
        node.rows.get(range.clone()).into_iter().flatten().for_each(|row| self.add(state, row));
        for (child, part) in node.parts(range) {
            match self.kind.merge {
                Some(merge) if part.len() == child.len => merge(state, &self.call, self.summary(child), 1),
                _ => self.add_range(state, child, part),
            }
        }
    }

    fn summary<'t>(&self, node: &'t Tree) -> &'t dyn State {
        &**node.summary(self.place).state.get_or_init(|| self.state_of(node, std::slice::from_ref(&(0..node.len))))
    }
}

/// The state of the last frame that was asked for.
#[derive(Default)]
pub(super) struct Sliding {
    parts: [Range<usize>; 3],
    state: Option<Box<dyn State>>,
    /// Its packed result, or nothing if that is still to be computed.
    result: Vec<u8>,
}

impl Sliding {
    /// Forgets the state unless all its rows lie before a position at which the partition has changed.
    pub fn keep_before(&mut self, position: usize) {
        self.state.take_if(|_| self.parts[2].end > position);
    }

    /// `ends` are cursors to keep near the frame's start and its end.
    pub fn result(&mut self, framed: &Framed, ends: &mut [Cursor<'_>; 2], parts: [Range<usize>; 3]) -> Result<&[u8]> {
        if self.state.is_none() || parts != self.parts {
            if !self.slide(framed, ends, &parts) {
                self.state = None;
            }
            self.parts = parts;
            self.result.clear();
        }
        let state = self.state.get_or_insert_with(|| framed.state_of(ends[0].tree, &self.parts));
        if self.result.is_empty() {
            row::pack(&state.finish(&framed.call)?, &mut self.result);
        }
        Ok(&self.result)
    }

    /// Moves the state to another frame, if that can be done and is cheaper than starting again.
    fn slide(&mut self, framed: &Framed, [start, end]: &mut [Cursor<'_>; 2], parts: &[Range<usize>; 3]) -> bool {
        let whole = |parts: &[Range<usize>; 3]| parts[1..].iter().all(Range::is_empty).then(|| parts[0].clone());
        let (Some(state), Some(old), Some(new)) = (&mut self.state, whole(&self.parts), whole(parts)) else {
            return false;
        };
        let (mut leaving, entering) = (old.start..new.start, old.end..new.end);
        let afresh = if framed.kind.merge.is_some() { new.len().min(4 * WIDTH) } else { new.len() };
        let is_near = (old.start..=old.end).contains(&new.start) && leaving.len() + entering.len() <= afresh + 1;
        let slides = is_near && new.end >= old.end && leaving.all(|at| framed.remove(&mut **state, start.get(at)));
        if slides {
            entering.for_each(|at| framed.add(&mut **state, end.get(at)));
        }
        slides
    }
}
