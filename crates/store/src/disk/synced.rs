//! The file that records the last commit which is known to have reached the disk, with a checksum.
//!
//! It is synced only at a start and at a clean stop. After a power cut it may be behind the journal, but never ahead.
//! To delete it is to accept whatever has been lost.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tidewatch_types::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::directory::open_or_create;
use super::trouble::{damaged, failed};

pub(super) struct Synced {
    path: PathBuf,
    /// It is made only once start-up has dealt with any loss.
    file: Option<File>,
}

impl Synced {
    pub fn new(directory: &Path) -> Self {
        Self { path: directory.join("synced"), file: None }
    }

    /// None if the file is not there.
    pub fn read(&self) -> Result<Option<u64>> {
        let bytes = match fs::read(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(|cause| failed("read", &self.path, &cause))?,
        };
        // So a crash may leave it, just as it is made.
        if bytes.iter().all(|&byte| byte == 0) {
            return Ok(Some(0));
        }
        let commit = String::from_utf8_lossy(&bytes).split(' ').next().and_then(|digits| digits.parse().ok());
        let mismatch = || self.offer(damaged(&[&self.path], "It does not match its checksum."));
        commit.filter(|&commit| line(commit).as_bytes() == bytes).map(Some).ok_or_else(mismatch)
    }

    /// Adds to a loss the way to accept it.
    pub fn offer(&self, loss: Error) -> Error {
        let path = self.path.display();
        loss.with_hint(format!("Restore a backup, or delete \"{path}\" to start with what could be read."))
    }

    pub fn record(&mut self, commit: u64) -> Result<()> {
        let failed = |cause| failed("write to", &self.path, &cause);
        let file = self.file.take().map_or_else(|| open_or_create(&self.path), Ok).map_err(failed)?;
        self.file.insert(file).write_all_at(line(commit).as_bytes(), 0).map_err(failed)
    }

    pub fn sync(&self) -> Result<()> {
        self.file.iter().try_for_each(File::sync_data).map_err(|cause| failed("sync", &self.path, &cause))
    }
}

fn line(commit: u64) -> String {
    format!("{commit:020} {:016x}\n", xxh3_64(&commit.to_le_bytes()))
}
