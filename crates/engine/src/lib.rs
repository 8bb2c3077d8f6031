//! The Tidewatch engine: tables, transactions and live queries, inside your own program.
//!
//! Open a [`Database`], [`execute`](Database::execute) SQL on it, and [`subscribe`](Database::subscribe) to a query to
//! get its result and then its changes. It runs on tokio.
//!
//! ```
//! use tidewatch_engine::{Database, Event, Options, Value, row};
//!
//! # #[tokio::main]
//! # async fn main() -> tidewatch_engine::Result<()> {
//! let database = Database::open(Options::default()).await?;
//! database.execute("CREATE TABLE orders (id int PRIMARY KEY, qty int)", &[]).await?;
//!
//! let mut feed = database.subscribe("SELECT id FROM orders WHERE qty > 100", &[]).await?;
//! assert!(matches!(feed.next().await, Event::Snapshot { .. }));
//!
//! database.execute("INSERT INTO orders VALUES ($1, $2)", &[7.into(), 500.into()]).await?;
//! let Event::Commit { changes, .. } = feed.next().await else { panic!("expected a commit") };
//! let entered = changes[0].1.changes().find_map(|change| change.new).unwrap();
//! assert!(row::values(entered).eq([Value::Int(7)]));
//! # Ok(())
//! # }
//! ```
//!
//! A [`Session`] adds what a connection has: transactions, settings, cursors and prepared statements. It gives each
//! statement's [`Reply`] in pieces, so that a server can pass it on without knowing any SQL.

mod analyze;
pub mod backup;
mod cache;
mod clock;
mod columns;
mod committer;
mod compiled;
mod copy;
mod counters;
mod database;
mod derived;
mod identity;
mod job;
pub mod limits;
mod live;
mod memory;
pub mod outbox;
pub mod publish;
mod reply;
mod retained;
mod root;
mod rows;
mod schedules;
mod sequences;
mod session;
pub mod sinks;
pub mod sources;
mod statistics;
mod streams;
mod system_tables;
mod transaction;
mod work;
mod write;

pub use copy::{CopyIn, CopyOut, Lines};
pub use database::{Database, Options};
pub use identity::Identity;
pub use limits::{Limits, Size};
pub use live::{Event, Feed, SubscribeOptions, SubscriptionId};
pub use memory::MemoryLimits;
pub use reply::{Notice, Outcome, Reply, Tag};
pub use rows::{Next, Rows};
pub use session::{Prepared, Script, Session, Status, Then, Timeout};
pub use tidewatch_cluster::{Peers, Secret};
pub use tidewatch_dataflow::{Change, Delta};
pub use tidewatch_sql::catalog::kafka;
pub use tidewatch_sql::parse_size;
pub use tidewatch_types::{
    Batch, Column, Error, Field, Interval, Key, Numeric, Result, Row, SqlState, Type, Value, Zone, format, row,
};
pub use work::{Canceller, terminated};
