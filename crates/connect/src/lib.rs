//! Sources, which bring rows into a Tidewatch database from outside.
//!
//! `CREATE SOURCE` only defines one. A program that embeds the engine calls [`start`] to have them read.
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
//! | `link` | what every connector shares: commits, status, and trying again |
//! | `running` | a thread for each source that is defined |

mod file;
mod link;
mod postgres;
pub mod read;
mod running;
#[cfg(test)]
mod tests;

pub use running::{Running, start};
