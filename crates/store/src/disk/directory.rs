//! The small files of a data directory: its lock, its format version and the record of the last synced commit.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

use tidewatch_types::{Error, Result, SqlState};

/// Raised whenever an older program could misread what this one writes.
const FORMAT: u32 = 1;

/// A data directory that this process has to itself.
pub(super) struct Directory {
    path: PathBuf,
    synced: File,
    /// The system lets go of it when the process ends, however that happens.
    _lock: File,
}

impl Directory {
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |cause| io_error("open", path, &cause);
        fs::DirBuilder::new().mode(0o700).recursive(true).create(path).map_err(failed)?;
        let lock = lock(path)?;
        check_format(path)?;
        Ok(Self { path: path.into(), synced: open_or_create(&path.join("synced")).map_err(failed)?, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes the files that have been created in it survive a power cut.
    pub fn sync(&self) -> io::Result<()> {
        File::open(&self.path)?.sync_all()
    }

    /// A commit that is known to have reached the disk.
    pub fn last_synced(&self) -> Option<u64> {
        fs::read_to_string(self.path.join("synced")).ok()?.trim().parse().ok()
    }

    /// The record is not itself synced. After a power cut it may be behind the journal, but never ahead.
    pub fn record_synced(&self, commit: u64) -> io::Result<()> {
        self.synced.write_all_at(format!("{commit:020}\n").as_bytes(), 0)
    }

    pub fn damaged(&self, detail: String) -> Error {
        let path = self.path.display();
        Error::new(SqlState::DATA_CORRUPTED, format!("the journal in data directory \"{path}\" is damaged"))
            .with_detail(detail)
            .with_hint(format!("Restore a backup, or delete \"{path}/synced\" to start with what could be read."))
    }
}

pub(super) fn io_error(action: &str, path: &Path, cause: &io::Error) -> Error {
    let code = if cause.kind() == io::ErrorKind::StorageFull { SqlState::DISK_FULL } else { SqlState::IO_ERROR };
    Error::new(code, format!("could not {action} data directory \"{}\": {cause}", path.display()))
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
