//! Gives a group's rows, which come in any order, to a state that needs them in the call's.

use smallvec::SmallVec;
use tidewatch_plan::Aggregate;
use tidewatch_types::{Result, Value, row};

use super::{State, with_entry};
use crate::bag::{Bag, Entry};
use crate::operators::stored::stored;

/// Holds the rows, and folds them again after any change but one at their end. A state that `COMMUTES` instead takes
/// every change as it comes, unless it turns out unable to.
#[derive(Default)]
pub(super) struct Sorted<S, const COMMUTES: bool = false> {
    rows: Bag,
    folded: Option<S>,
}

stored!([S: State, const COMMUTES: bool] Sorted<S, COMMUTES> { rows, folded });

impl<S: State, const COMMUTES: bool> Sorted<S, COMMUTES> {
    /// Applies a change to the folded state, if there is one and that is sound.
    fn follow(&mut self, call: &Aggregate, arguments: &[Value<'_>], change: Entry<'_>) -> bool {
        let Some(folded) = &mut self.folded else { return false };
        if change.weight < 0 {
            let is_held = COMMUTES && self.rows.weight(change.bytes) >= -change.weight;
            return is_held && (change.weight..0).all(|_| folded.remove(call, arguments));
        }
        let fits = COMMUTES || self.rows.last().is_none_or(|last| last.bytes <= change.bytes);
        if fits {
            folded.add(call, arguments, change.weight);
        }
        fits
    }
}

impl<S: State + Default, const COMMUTES: bool> State for Sorted<S, COMMUTES> {
    fn add(&mut self, call: &Aggregate, values: &[Value<'_>], weight: i64) {
        let (arguments, keys) = values.split_at(call.arguments.len());
        with_entry(keys.iter().zip(call.order.iter().map(|key| key.direction)), arguments, weight, |entry| {
            if !self.follow(call, arguments, entry) {
                self.folded = None;
            }
            self.rows.add(entry);
        });
    }

    fn finish(&mut self, call: &Aggregate) -> Result<Value<'_>> {
        let fold = || {
            let mut state = S::default();
            for entry in self.rows.iter() {
                state.add(call, &row::values(entry.payload()).collect::<SmallVec<[_; 2]>>(), entry.weight);
            }
            state
        };
        self.folded.get_or_insert_with(fold).finish(call)
    }

    fn allocated(&self) -> usize {
        self.rows.size() + self.folded.as_ref().map_or(0, S::allocated)
    }
}
