//! The small files of a data directory: its lock and its format version.

use std::cmp::Ordering;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tidewatch_types::{Error, Result, SqlState};

use super::trouble::{code_of, damaged};

/// The version of all that data directories and backups hold. It is raised whenever an older program could misread what
/// this one writes, and this one must then still read the older formats.
pub(crate) const FORMAT: u32 = 1;
/// The folder of a [`Draft`](super::Draft).
pub(super) const RESTORING: &str = "restoring";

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
        // A directory of another format is left untouched.
        check_not_restoring(path).and_then(|()| read_format(path))?;
        let lock = lock(path)?;
        check_not_restoring(path)?;
        if !read_format(path)? {
            write_format(path).map_err(failed)?;
        }
        Ok(Self { path: path.into(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes it, its format and the names of its files survive a power cut.
    pub fn sync(&self) -> Result<()> {
        let above = match sync_folder(&self.path.join("..")) {
            // Whoever keeps the server out of there has made this directory too.
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            outcome => outcome,
        };
        let synced = above.and_then(|()| File::open(self.path.join("format"))?.sync_all());
        synced.and_then(|()| sync_folder(&self.path)).map_err(|cause| io_error("sync", &self.path, &cause))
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

/// Says whether the directory has a format yet.
fn read_format(path: &Path) -> Result<bool> {
    let subject = format!("data directory \"{}\"", path.display());
    let text = match fs::read(path.join("format")) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(io_error("open", path, &cause)),
        text => text.unwrap_or_default(),
    };
    match str::from_utf8(&text).ok().and_then(|text| text.trim().parse().ok()) {
        Some(found) => check_format(&subject, found).map(|()| true),
        // The format is synced before any data is written.
        None if text.iter().all(|&byte| byte == 0) && !path.join("checkpoint").exists() => Ok(false),
        None => Err(damaged(&[&path.join("format")], "It is missing, or holds no number.")),
    }
}

fn write_format(path: &Path) -> io::Result<()> {
    let mut file = File::create(path.join("format"))?;
    file.write_all(format!("{FORMAT}\n").as_bytes())?;
    file.sync_all()?;
    sync_folder(path)
}

/// Fails unless this program can read what `subject` names.
pub(crate) fn check_format(subject: &str, found: u64) -> Result<()> {
    let hint = match found.cmp(&FORMAT.into()) {
        Ordering::Equal => return Ok(()),
        Ordering::Greater => "A newer version of Tidewatch made it. Use that version, or a later one.",
        Ordering::Less => "No version of Tidewatch makes that format, so it is damaged.",
    };
    let message = format!("{subject} has format {found}, but this program reads format {FORMAT}");
    Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message).with_hint(hint))
}

fn check_not_restoring(path: &Path) -> Result<()> {
    if !path.join(RESTORING).exists() {
        return Ok(());
    }
    let message = format!("data directory \"{}\" is only partly restored", path.display());
    Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
        .with_hint("Wait for the restore to end. If it was killed, empty the directory and restore again."))
}

pub(super) fn open_or_create(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}
