//! The parameters of a PostgreSQL source.

use tidewatch_types::Result;

use crate::bind::ddl::parameters::{Parameters, not_among};
use crate::bind::ddl::postgres::server;
use crate::catalog::source::{Connector, Publication};
use crate::text::NAME_LENGTH;

/// The slot is yet to be [chosen](slot).
pub fn connector(parameters: &mut Parameters<'_>) -> Result<Connector> {
    let server = server(parameters)?;
    let name = parameters.require("publication", |name| match name.len() {
        1..=NAME_LENGTH => Ok(name.into()),
        _ => Err(not_among("publication", name, "the name of one publication")),
    })?;
    Ok(Connector::Postgres(Publication { server, name, slot: String::new() }))
}

/// A source that is replaced keeps its slot, unless it now reads another database.
pub fn slot(source: &str, new: &Publication, old: Option<&Connector>) -> String {
    match old {
        Some(Connector::Postgres(old)) if old.server.is_same_database(&new.server) => old.slot.clone(),
        _ => Publication::new_slot(source),
    }
}
