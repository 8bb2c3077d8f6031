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
pub(crate) mod recurse;
pub(crate) mod sink;
pub(crate) mod slots;
pub(crate) mod sort;
pub(crate) mod stored;
#[cfg(test)]
mod testing;
pub(crate) mod top;
pub(crate) mod window;

use crate::changes::{Changes, Output};

/// An operator that remembers its input.
///
/// The caller owes it all of a step's changes at once, and every row with a given key. Within a commit changes may come
/// in any order, but by its end no row has been removed more often than added.
pub(crate) trait Stateful: Send {
    /// Takes the changes of each input, and emits for each commit in turn what it did to the output.
    fn step(&mut self, inputs: Vec<Vec<Changes>>, out: &mut Output);

    /// About how many bytes it holds.
    fn size(&self) -> usize;
}
