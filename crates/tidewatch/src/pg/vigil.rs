//! How long a connection waits on its client.
//!
//! A stopping server breaks off only these waits. So a commit that is on its way to the disk is still acknowledged, and
//! `57P01` means that what the client has not been told of was undone.

use std::io;
use std::time::Duration;

use tidewatch_types::{Error, SqlState};

use super::wire::{Step, Stop};
use crate::server::Shift;

pub struct Vigil {
    shift: Shift,
    /// As the [session](tidewatch_engine::Session::patience) has it.
    pub patience: Option<Duration>,
}

impl Vigil {
    pub fn new(shift: Shift) -> Self {
        Self { shift, patience: None }
    }

    pub async fn wait(&mut self, client: impl Future<Output = io::Result<()>>) -> Step {
        tokio::select! {
            biased;
            done = client => Ok(done?),
            reason = self.shift.over() => Err(Stop::Fatal(reason)),
            reason = run_out(self.patience) => Err(Stop::Fatal(reason)),
        }
    }
}

async fn run_out(patience: Option<Duration>) -> Error {
    match patience {
        Some(patience) => tokio::time::sleep(patience).await,
        None => std::future::pending().await,
    }
    let message = "terminating connection due to idle-in-transaction timeout";
    Error::new(SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT, message).with_hint(
        "Raise idle_in_transaction_session_timeout. Only a superuser can pass the server's --idle-transaction-timeout.",
    )
}
