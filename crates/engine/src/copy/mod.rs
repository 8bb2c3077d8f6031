//! `COPY`, in PostgreSQL's text, CSV and binary formats.

mod binary;
mod load;
mod out;
mod text;

use tidewatch_types::{Error, SqlState};

pub use load::CopyIn;
pub(crate) use load::Loaded;
pub use out::{CopyOut, Lines};

/// What the front of the input holds.
enum Front {
    /// A record of `length` bytes. With its terminator it takes `taken`, and spans `lines` lines.
    Record { length: usize, taken: usize, lines: u64 },
    /// So many bytes that are no record, such as a file's header.
    Skipped(usize),
    /// The marker that ends the data, of so many bytes.
    End(usize),
    /// More is needed to tell.
    Incomplete,
}

fn malformed(message: impl Into<String>) -> Error {
    Error::new(SqlState::BAD_COPY_FILE_FORMAT, message)
}
