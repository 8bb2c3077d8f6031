//! The errors that name a file.

use std::io::{self, ErrorKind};
use std::path::Path;

use tidewatch_types::{Error, SqlState};

/// Any one of the `suspects` may be at fault.
pub(super) fn damaged(suspects: &[&Path], detail: impl Into<String>) -> Error {
    let names = Vec::from_iter(suspects.iter().map(|path| format!("\"{}\"", path.display()))).join(" or ");
    Error::new(SqlState::DATA_CORRUPTED, format!("file {names} is damaged"))
        .with_detail(detail)
        .with_hint("Restore a backup.")
}

/// For a file that should be there, with all that is asked of it.
pub(super) fn unreadable(path: &Path, cause: &io::Error) -> Error {
    match cause.kind() {
        ErrorKind::NotFound => damaged(&[path], "It is missing."),
        ErrorKind::UnexpectedEof => damaged(&[path], "It has been cut short."),
        _ => failed("read", path, cause),
    }
}

pub(super) fn failed(action: &str, path: &Path, cause: &io::Error) -> Error {
    Error::new(code_of(cause), format!("could not {action} \"{}\": {cause}", path.display()))
}

pub(super) fn code_of(cause: &io::Error) -> SqlState {
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => SqlState::DISK_FULL,
        _ => SqlState::IO_ERROR,
    }
}
