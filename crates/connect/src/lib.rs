//! Sources, which bring rows into a Tidewatch database from outside, and sinks, which send them out.
//!
//! `CREATE SOURCE` and `CREATE SINK` only define one. A program that embeds the engine calls [`start`] to have them run.
//!
//! ```
//! use tidewatch_engine::{Database, Options};
//!
//! # #[tokio::main]
//! # async fn main() -> tidewatch_engine::Result<()> {
//! let database = Database::open(Options::default()).await?;
//! let sources = tidewatch_connect::start(&database)?;
//! database.execute("CREATE STREAM requests (uri text, status int)", &[]).await?;
//! let define = "CREATE SOURCE web INTO requests WITH (type = 'file', path = 'logs/access.log*', format = 'combined')";
//! database.execute(define, &[]).await?;
//! sources.stop().await;
//! # Ok(())
//! # }
//! ```
//!
//! | module | its job |
//! |---|---|
//! | [`read`] | bytes to records, in every format, wherever the bytes come from |
//! | `file` | the file source: which bytes of which files are new |
//! | `postgres` | the PostgreSQL source and sink |
//! | `folder` | the folder source: which files are whole, and new |
//! | `http` | the HTTP source: when to ask, and how |
//! | `batch` | all of a file or a response as one commit |
//! | `link` | what every connector shares: commits, status, and trying again |
//! | `kafka` | the Kafka source and sink, and the client under them |
//! | `tls` | certificates and keys in files |
//! | `sending` | what a sink's thread does |
//! | `running` | a thread for each source and sink that is defined |

mod batch;
mod file;
mod folder;
mod http;
mod kafka;
mod link;
mod postgres;
pub mod read;
mod running;
mod sending;
#[cfg(test)]
mod tests;
mod tls;

pub use running::{Running, start};

/// What reads other servers' bytes, for the fuzz targets. It is no part of the API.
#[doc(hidden)]
pub mod decoders {
    pub use crate::kafka::Fetched;
    pub use crate::postgres::{Decoder, Position};
}
