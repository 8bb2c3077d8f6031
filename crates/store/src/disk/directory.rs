//! The small files of a data directory: its lock and its format version.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tidewatch_types::{Error, Result, SqlState};

use super::trouble::code_of;

/// Raised whenever an older program could misread what this one writes.
const FORMAT: u32 = 1;

/// A data directory that this process has to itself.
pub(super) struct Directory {
    path: PathBuf,
    /// The system lets go of it when the process ends, however that happens.
    _lock: File,
}

impl Directory {
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |cause| io_error("open", path, &cause);
        fs::DirBuilder::new().mode(0o700).recursive(true).create(path).map_err(failed)?;
        let lock = lock(path)?;
        check_format(path)?;
        Ok(Self { path: path.into(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes it, and the files that have been created in it, survive a power cut.
    pub fn sync(&self) -> Result<()> {
        let above = match sync_folder(&self.path.join("..")) {
            // Whoever keeps the server out of there has made this directory too.
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            outcome => outcome,
        };
        above.and_then(|()| sync_folder(&self.path)).map_err(|cause| io_error("sync", &self.path, &cause))
    }
}

pub(super) fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

pub(super) fn io_error(action: &str, path: &Path, cause: &io::Error) -> Error {
    Error::new(code_of(cause), format!("could not {action} data directory \"{}\": {cause}", path.display()))
}

fn lock(path: &Path) -> Result<File> {
    let failed = |cause| io_error("lock", path, &cause);
    let mut file = open_or_create(&path.join("lock")).map_err(failed)?;
    match file.try_lock() {
        Ok(()) => file.set_len(0).and_then(|()| writeln!(file, "{}", std::process::id())).map_err(failed)?,
        Err(TryLockError::Error(cause)) => return Err(failed(cause)),
        Err(TryLockError::WouldBlock) => {
            let mut id = String::new();
            let holder = match file.read_to_string(&mut id) {
                Ok(1..) => format!("process {}", id.trim()),
                _ => "another process".into(),
            };
            let message = format!("data directory \"{}\" is locked by {holder}", path.display());
            return Err(Error::new(SqlState::OBJECT_IN_USE, message).with_hint("Stop it, or use another directory."));
        }
    }
    Ok(file)
}

fn check_format(path: &Path) -> Result<()> {
    let failed = |cause| io_error("open", path, &cause);
    let mut file = open_or_create(&path.join("format")).map_err(failed)?;
    let mut found = String::new();
    if file.read_to_string(&mut found).map_err(failed)? == 0 {
        return writeln!(file, "{FORMAT}").and_then(|()| file.sync_all()).map_err(failed);
    }
    if found.trim().parse() == Ok(FORMAT) {
        return Ok(());
    }
    let (path, found) = (path.display(), found.trim());
    let message = format!("data directory \"{path}\" has format {found}, but this program reads format {FORMAT}");
    Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message).with_hint("Use a newer version of Tidewatch."))
}

pub(super) fn open_or_create(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}
