//! `COPY`, in PostgreSQL's text, CSV and binary formats.
//!
//! On the way in, [`load`] cuts the data into blocks of whole records. A [`block`] is parsed on any thread, a batch at a
//! time: [`records`] finds where the values lie, and each column is then read in a loop of its own. [`loaded`] checks
//! the batches in their order, and stores them at the end.

mod binary;
mod block;
mod load;
mod loaded;
mod marks;
mod out;
mod records;
mod text;

use tidewatch_sql::statement::{CopyEncoding, CopyFrom};
use tidewatch_types::{Error, Result, SqlState};

pub use load::CopyIn;
pub(crate) use load::Loading;
pub(crate) use loaded::Loaded;
pub use out::{CopyOut, Lines};

use crate::write::constraints::abridged;

/// The most bytes of a line or a value that an error shows.
const LONGEST_SHOWN: usize = 100;

/// What the front of the input holds.
enum Front {
    /// A record of `length` bytes. With its terminator it takes `taken`, and spans `lines` lines.
    Record { length: usize, taken: usize, lines: u64 },
    /// The marker that ends the data, of so many bytes.
    End(usize),
    /// More is needed to tell.
    Incomplete,
}

impl Front {
    /// If `input` is `whole`, no more comes after it.
    fn of(input: &[u8], whole: bool, statement: &CopyFrom) -> Result<Self> {
        match statement.format.encoding {
            CopyEncoding::Binary => binary::front(input, statement.fields.len()),
            _ => text::front(input, whole, &statement.format),
        }
    }
}

/// Why a record cannot be read.
struct Fault {
    error: Error,
    /// Counted from the start of the block.
    line: u64,
    /// What the error's context says after the line.
    within_line: String,
}

fn malformed(message: impl Into<String>) -> Error {
    Error::new(SqlState::BAD_COPY_FILE_FORMAT, message)
}

/// A line or a value, as an error's context quotes it.
fn shown(data: &[u8]) -> String {
    format!(": \"{}\"", abridged(&String::from_utf8_lossy(data).replace('\0', "\\0"), LONGEST_SHOWN))
}
