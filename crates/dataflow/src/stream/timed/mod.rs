//! The operators that hold a stream's rows until time has passed them. [`tidewatch_plan::Timed`] says what each means.

mod agenda;
#[cfg(test)]
mod aggregating_tests;
pub(crate) mod hold;
#[cfg(test)]
mod holding_tests;
pub(crate) mod hops;
pub(crate) mod join;
pub(crate) mod over;
pub(crate) mod periods;
pub(crate) mod saved;
pub(crate) mod sessions;

use tidewatch_types::{Batch, Column, Result};

use crate::changes::Output;

/// One step is an [`add`](Self::add) for each input that has rows, and then a [`pass`](Self::pass) for each input in
/// turn. The same steps must give the same rows in the same order, also across a save, so no order may come from a hash.
///
/// What an operator keeps must follow the rows or groups that it still holds, and a step's cost its own rows and what it
/// gives. Rows are given with [`Stamp::ONCE`](crate::changes::Stamp::ONCE). One that cannot be computed is failed, and
/// leaves the state sound.
pub(crate) trait Operator: Send {
    /// Takes all of a step's rows of one input. No batch is empty.
    fn add(&mut self, port: usize, rows: &[Batch], out: &mut Given);

    /// Tells it the frontier of an input's gate, which is never lower than before. It may be `i64::MIN` or `i64::MAX`.
    fn pass(&mut self, port: usize, passed: i64, out: &mut Given);

    /// The least frontier at which [`pass`](Self::pass) might give a row, with no more added.
    fn due(&self, port: usize) -> Option<i64>;

    /// The start of its earliest open session.
    fn open(&self) -> Option<i64> {
        None
    }

    /// Appends its whole state, between steps. This is a stored form.
    fn save(&mut self, out: &mut Vec<u8>);

    /// Gives a new operator the state that one of the same plan saved.
    fn restore(&mut self, saved: &[u8]) -> Result<()>;

    /// About how many bytes it holds.
    fn size(&self) -> usize;
}

pub(crate) struct Given {
    pub rows: Output,
    /// Those of each batch of rows. Only a [gathering](tidewatch_plan::JoinKind::Gather) join gives any.
    pub partners: Vec<Vec<Batch>>,
}

/// The values of a column of times. That of a NULL means nothing.
pub(super) fn times(batch: &Batch, column: usize) -> &[i64] {
    let Column::Int(times) = &batch.columns[column] else { unreachable!("a time is an integer") };
    times.values()
}
