//! The Kafka source and sink.

mod client;
mod sink;
mod source;

use std::time::{Duration, Instant};

use tidewatch_types::Result;

pub use self::client::Fetched;
pub(crate) use self::sink::send;
pub(crate) use self::source::follow;

/// How long a cluster that was working may be in disarray before that counts as a failure.
const GRACE: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Leaders move and brokers hang up as a matter of course, so an attempt that has worked, as it says through its
/// argument, is quietly made again.
async fn persist(mut attempt: impl AsyncFnMut(&mut bool) -> Result<()>) -> Result<()> {
    let mut interrupted = None;
    loop {
        let mut has_worked = false;
        let outcome = attempt(&mut has_worked).await;
        interrupted = has_worked.then(Instant::now).or(interrupted);
        if !outcome.as_ref().is_err_and(client::is_passing) || interrupted.is_none_or(|at| at.elapsed() > GRACE) {
            return outcome;
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}
