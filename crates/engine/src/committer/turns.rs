//! Keeps one client's long statement from holding up the others' writes.
//!
//! A statement that is alone in its transaction works under the committer's lock, and nobody knows beforehand whether
//! it will ever end. So a writer that has waited a while *displaces* it. It then starts again on a copy, as in a
//! transaction block, and takes the lock only once it has been seen to end.

use std::pin::pin;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tidewatch_types::Result;

use super::{Committer, Head};
use crate::Canceller;

const TURN: Duration = Duration::from_secs(2);

/// The statement that is working under the lock, and since when.
#[derive(Default)]
pub(super) struct Holder(Mutex<Option<(Canceller, Instant)>>);

impl Committer {
    pub async fn lock(&self) -> Result<Head<'_>> {
        let mut locking = pin!(self.lock_patiently());
        loop {
            tokio::select! {
                biased;
                head = &mut locking => return head,
                // Boxed and lazy, so that a write which need not wait pays nothing for a timer.
                () = async { Box::pin(tokio::time::sleep(TURN / 4)).await } => {}
            }
            if let Some((holder, _)) = self.holder.0.lock().as_ref().filter(|(_, since)| since.elapsed() >= TURN) {
                holder.displace();
            }
        }
    }
}

impl Head<'_> {
    /// Does `work`, which checks `canceller`. Gives nothing if it was displaced before it could end.
    pub fn take_turn<T>(&self, canceller: &Canceller, work: impl FnOnce() -> Result<T>) -> Option<Result<T>> {
        *self.committer.holder.0.lock() = Some((canceller.clone(), Instant::now()));
        let outcome = work();
        *self.committer.holder.0.lock() = None;
        let was_displaced = canceller.take_displacement();
        Some(outcome).filter(|outcome| outcome.is_ok() || !was_displaced)
    }
}
