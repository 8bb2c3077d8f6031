//! The PostgreSQL sink. Each parcel is one transaction there, and so are a relation's contents.
//!
//! `COMMIT` is sent only once all else has been answered. So a transaction that outlives its connection either holds the
//! sink's lock, for which the next attempt waits, or will never commit.

mod relation;
mod stream;
mod target;

use tidewatch_engine::sinks::{Export, Outlet, Parcel, PostgresSink};
use tidewatch_types::Result;

use self::target::Target;
use super::wire::malformed;

/// Returns only when the sink cannot go on.
pub async fn send(outlet: &Outlet, sink: &PostgresSink) -> Result<()> {
    let mut export = outlet.open()?;
    let target = Target::open(sink, export.outline()).await?;
    match export.outline().is_stream {
        true => stream::append(target, &mut export, &outlet.sink().name()).await,
        false => relation::mirror(target, &mut export).await,
    }
}

/// Waits for a parcel, unless the connection fails first.
async fn next(export: &mut Export, target: &mut Target) -> Result<Parcel> {
    tokio::select! {
        biased;
        parcel = export.next() => parcel,
        unasked = target.connection.receive() => Err(unasked.err().unwrap_or_else(malformed)),
    }
}
