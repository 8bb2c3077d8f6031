//! Copy-on-write tables and streams, and the log that makes them durable.
//!
//! A [`Table`] lives in memory, and a clone of it is a snapshot. The [`Disk`] keeps a copy of every table's rows and
//! of the definitions that give them meaning, and reads it only at start-up. A [`Stream`] has snapshots in the
//! same way, but keeps only its latest rows in memory, and reads the rest from the disk's files. The [`Log`] is all
//! that writes to the disk. An [`Image`] of them all is written as a [`Backup`]. Nothing here knows of SQL, plans
//! or subscribers.

mod backup;
mod change;
mod disk;
mod index;
mod log;
mod stream;
mod table;
mod tree;

pub use backup::{Backup, Image};
pub use change::RowChange;
pub use disk::{Disk, Draft, Stored, Writes};
pub use index::Index;
pub use log::{Log, Logged, Turn};
pub use stream::{Append, Replayed, Stream, size_of_rows};
pub use table::{MAX_KEY_BYTES, Scan, Table, Violation};
pub use tree::SortedRows;
