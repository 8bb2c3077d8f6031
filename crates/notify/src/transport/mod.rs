//! The ways by which a message leaves.

pub mod file;
mod mail;
pub mod smtp;
pub mod webhook;

use std::fmt::Display;
use std::time::Duration;

use tidewatch_engine::outbox::{Limits, Message, Outcome};

use crate::format::Content;

/// The error is never [`Outcome::Sent`].
pub type Attempt<T = ()> = Result<T, Outcome>;

/// A transport over the network, which sends many messages at once.
pub trait Carrier: Send + Sync + 'static {
    /// The most messages that may be on their way to one receiver.
    const LIMITS: Limits;

    fn send(&self, message: &Message, content: Content) -> impl Future<Output = Attempt> + Send;

    /// Closes the connections that have long been idle.
    fn tidy(&self);
}

/// A failure that may pass.
fn failed(doing: impl Display, cause: impl Display) -> Outcome {
    Outcome::Failed(format!("could not {doing}: {cause}"))
}

async fn within<T>(micros: i64, attempt: impl Future<Output = Attempt<T>>) -> Attempt<T> {
    let limit = Duration::from_micros(micros.unsigned_abs());
    let late = |_| Err(Outcome::Failed(format!("timed out: no answer within {limit:?}")));
    tokio::time::timeout(limit, attempt).await.unwrap_or_else(late)
}

/// Refuses a header that the transport writes itself. A name in `reserved` that ends in a hyphen is a prefix.
fn check_header(name: &str, reserved: &[&str]) -> Attempt {
    let lower = name.to_ascii_lowercase();
    match reserved.iter().any(|own| if own.ends_with('-') { lower.starts_with(own) } else { lower == *own }) {
        true => Err(Outcome::Refused(format!("a template cannot set the header {name}"))),
        false => Ok(()),
    }
}
