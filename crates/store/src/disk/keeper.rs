//! The thread that writes the checkpoint: it takes in each full file of the journal, and compacts in between.
//!
//! It is the only writer, and ends at its first failure. A tree whose write has failed cannot tell which version the
//! disk has, and its next write could overwrite that one.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, JoinHandle};

use tidewatch_types::{Error, Result, SqlState, TableId};

use super::checkpoint::Checkpoint;
use super::journal::Segment;

pub(super) struct Keeper {
    running: Option<(Sender<Segment>, JoinHandle<()>)>,
    returns: Receiver<Result<Segment>>,
    /// The file whose turn is next, unless the thread has it.
    rested: Option<Segment>,
}

impl Keeper {
    /// `dropped` are the tables that are still to be swept.
    pub fn start(checkpoint: Checkpoint, dropped: BTreeSet<TableId>, rested: Segment) -> Result<Self> {
        let ((give, given), (give_back, returns)) = (mpsc::channel(), mpsc::channel());
        let work = move || {
            if let Err(cause) = keep(&checkpoint, dropped, &given, &give_back) {
                tracing::error!(code = cause.code.as_str(), cause = cause.message, "checkpoints have stopped");
                give_back.send(Err(cause)).ok();
            }
        };
        let thread = thread::Builder::new().name("tidewatch-checkpoint".into()).spawn(work).map_err(|cause| {
            Error::new(SqlState::INSUFFICIENT_RESOURCES, format!("could not start the checkpoint's thread: {cause}"))
        })?;
        Ok(Self { running: Some((give, thread)), returns, rested: Some(rested) })
    }

    /// Fails if the thread has.
    pub fn check(&mut self) -> Result<()> {
        loop {
            match self.returns.try_recv() {
                Ok(rested) => self.rested = Some(rested?),
                Err(TryRecvError::Empty) => return Ok(()),
                Err(TryRecvError::Disconnected) => return Err(panicked()),
            }
        }
    }

    /// Returns once the checkpoint has all that it was given.
    pub fn wait(&mut self) -> Result<()> {
        if self.rested.is_none() {
            self.rested = Some(self.returns.recv().map_err(|_| panicked())??);
        }
        Ok(())
    }

    /// Gives the other file its turn, if it is ready.
    pub fn change_turns(&mut self, active: &mut Segment) {
        if let (Some(rested), Some((give, _))) = (self.rested.take(), &self.running) {
            give.send(std::mem::replace(active, rested)).ok();
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if let Some((give, thread)) = self.running.take() {
            drop(give);
            thread.join().ok();
        }
    }
}

fn panicked() -> Error {
    Error::new(SqlState::INTERNAL_ERROR, "the checkpoint's thread panicked")
}

/// A file of the journal waits for at most one step of compaction, and each is followed by at least one.
fn keep(
    checkpoint: &Checkpoint,
    mut dropped: BTreeSet<TableId>,
    given: &Receiver<Segment>,
    give_back: &Sender<Result<Segment>>,
) -> Result<()> {
    loop {
        checkpoint.sweep(&std::mem::take(&mut dropped))?;
        let mut full = match checkpoint.compact()?.then(|| given.try_recv()) {
            Some(Err(TryRecvError::Empty)) => continue,
            Some(Ok(full)) => full,
            None if let Ok(full) = given.recv() => full,
            _ => return Ok(()),
        };
        dropped = checkpoint.advance(&Vec::from_iter(full.read_turn()?.records()))?;
        full.recycle()?;
        give_back.send(Ok(full)).ok();
    }
}
