//! What a sink's thread does.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tidewatch_engine::sinks::{Outlet, Peer};
use tidewatch_types::{Error, Result, SqlState};
use tokio::sync::oneshot;

use crate::link::Backoff;
use crate::{kafka, postgres};

/// Returns only when the sink cannot go on. It runs on the sink's own thread, where it may compute for as long as it
/// likes, and it is dropped, at any await, when the sink is to stop.
async fn send(outlet: &Outlet) -> Result<()> {
    match outlet.sink().peer() {
        Peer::Kafka(sink) => kafka::send(outlet, sink).await,
        Peer::Postgres(sink) => postgres::send(outlet, sink).await,
    }
}

/// Returns once it has wound down, or the other end of `leash` is dropped.
pub async fn work(outlet: Outlet, leash: oneshot::Receiver<()>) {
    tokio::select! {
        biased;
        _ = leash => {}
        () = keep_sending(outlet) => {}
    }
}

/// A failure is shown as the sink's error until it gets further. After a pause, it begins again.
async fn keep_sending(outlet: Outlet) {
    let panicked = |_| Err(Error::new(SqlState::INTERNAL_ERROR, "internal error: the sink panicked"));
    let mut backoff = Backoff::default();
    while let Err(error) = AssertUnwindSafe(send(&outlet)).catch_unwind().await.unwrap_or_else(panicked) {
        if !outlet.is_winding_down() && outlet.fail(&error).is_some() {
            let sink = outlet.sink().name();
            tracing::warn!(sink, code = error.code.as_str(), cause = error.for_log(), "a sink is failing");
        }
        if tokio::time::timeout(backoff.after_failure(), outlet.winding_down()).await.is_ok() {
            return;
        }
    }
}
