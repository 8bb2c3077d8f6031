//! Formats a Tidewatch database's notifications, and sends them by mail, by webhook or to a file.
//!
//! `CREATE CHANNEL` only defines a channel. A program that embeds the engine calls [`start`] to have messages sent.
//!
//! ```
//! use tidewatch_engine::{Database, Options};
//!
//! # #[tokio::main]
//! # async fn main() -> tidewatch_engine::Result<()> {
//! let database = Database::open(Options::default()).await?;
//! let channels = tidewatch_notify::start(&database)?;
//! database.execute("CREATE CHANNEL journal WITH (type = 'file', path = 'alerts.jsonl')", &[]).await?;
//! channels.stop().await;
//! # Ok(())
//! # }
//! ```
//!
//! | module | its job |
//! |---|---|
//! | `format` | templates, their variants, and locales |
//! | `transport` | SMTP, webhooks and files |
//! | `sender` | one channel's loop, and how its receivers share it |
//! | `rate` | how many attempts a channel may start |
//! | `running` | a thread for each channel that is defined |

mod format;
mod rate;
mod running;
mod sender;
mod transport;

pub use format::Stylesheet;
pub use running::{Running, start};
