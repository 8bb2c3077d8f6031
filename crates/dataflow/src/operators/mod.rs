//! One operator to a file. Each is a plain struct or function that knows nothing of workers.

pub(crate) mod accumulators;
pub(crate) mod aggregate;
mod contenders;
pub(crate) mod expand;
pub(crate) mod groups;
pub(crate) mod hash_join;
pub(crate) mod join;
pub(crate) mod lookup;
pub(crate) mod map;
pub(crate) mod pass;
mod places;
pub(crate) mod recurse;
pub(crate) mod sink;
pub(crate) mod slots;
pub(crate) mod sort;
pub(crate) mod stored;
#[cfg(test)]
mod testing;
pub(crate) mod top;
pub(crate) mod window;

use std::cmp::Ordering;

use tidewatch_types::budget;

use crate::changes::{Changes, Output};
use crate::live::BindingId;

/// More rows than this take too long to sort without a look at the budget.
const SORTED_AT_ONCE: usize = 1 << 20;

/// An operator that remembers its input.
///
/// The caller owes it all of a step's changes at once, and every row with a given key. Within a commit changes may come
/// in any order, but by its end no row has been removed more often than added.
pub(crate) trait Stateful: Send {
    /// Takes the changes of each input, and emits for each commit in turn what it did to the output.
    fn step(&mut self, inputs: Vec<Vec<Changes>>, out: &mut Output);

    /// Like [`step`](Self::step), for rows of bindings that are being loaded, and that nobody reads yet. It may hold back
    /// their output for a later call, and then says whose. No binding stands for all.
    fn load(&mut self, inputs: Vec<Vec<Changes>>, _commit: u64, out: &mut Output) -> Vec<Option<BindingId>> {
        self.step(inputs, out);
        Vec::new()
    }

    /// About how many bytes it holds.
    fn size(&self) -> usize;
}

/// An unstable sort that can be stopped: a long list is split at its median until the parts are short.
pub(crate) fn sort_in_parts<T>(rows: &mut [T], order: &impl Fn(&T, &T) -> Ordering) {
    budget::spend(rows.len());
    if rows.len() <= SORTED_AT_ONCE {
        rows.sort_unstable_by(order);
    } else if !rows.is_sorted_by(|a, b| order(a, b).is_le()) {
        let (lower, _, upper) = rows.select_nth_unstable_by(rows.len() / 2, order);
        sort_in_parts(lower, order);
        sort_in_parts(upper, order);
    }
}

/// Grows a buffer that may become huge, having asked first: the old one and the new then exist side by side.
#[inline]
pub(crate) fn make_room<T>(buffer: &mut Vec<T>, more: usize) {
    if buffer.capacity() - buffer.len() < more {
        let more = more.max(buffer.len() / 2);
        budget::claim((buffer.len() + more) * size_of::<T>());
        buffer.reserve_exact(more);
    }
}
