//! A data directory that is being restored.
//!
//! It is made in a folder within its own place, which may be a mount point or have a parent that cannot be written. While
//! that folder is there no server starts, so not even `kill -9` leaves a part that could be taken for the whole.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tidewatch_types::{Error, Result, SqlState};

use super::directory::{RESTORING, io_error, sync_folder};

/// An empty file system has this.
const LOST_AND_FOUND: &str = "lost+found";

/// Dropped before it is [finished](Self::finish), it leaves all as it was.
pub struct Draft {
    place: PathBuf,
    /// What is to be removed, the last first.
    made: Vec<PathBuf>,
    /// Likewise the place and those above it, if they were not there and are empty again.
    folders: Vec<PathBuf>,
}

impl Draft {
    /// `place` must be empty, or not be there.
    pub fn begin(place: &Path) -> Result<Self> {
        let failed = |cause| io_error("create", place, &cause);
        let missing = place.ancestors().take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists());
        let mut draft = Self { place: place.into(), made: Vec::new(), folders: missing.map(Path::to_owned).collect() };
        DirBuilder::new().mode(0o700).recursive(true).create(place).map_err(failed)?;
        draft.check_has_only(&[LOST_AND_FOUND])?;
        DirBuilder::new().mode(0o700).create(draft.path()).map_err(failed)?;
        draft.made.push(draft.path());
        // A server may have started in between.
        draft.check_has_only(&[LOST_AND_FOUND, RESTORING])?;
        Ok(draft)
    }

    /// Where it is to be written.
    pub fn path(&self) -> PathBuf {
        self.place.join(RESTORING)
    }

    /// Puts it in its place, for good. Nothing may have it open.
    pub fn finish(mut self) -> Result<()> {
        self.move_up().map_err(|cause| io_error("write to", &self.place, &cause))?;
        self.made.clear();
        self.folders.clear();
        Ok(())
    }

    fn move_up(&mut self) -> io::Result<()> {
        for name in names_in(&self.path())? {
            fs::rename(self.path().join(&name), self.place.join(&name))?;
            self.made.push(self.place.join(name));
        }
        sync_folder(&self.place)?;
        fs::remove_dir(self.path())?;
        sync_folder(&self.place)?;
        self.folders.iter().try_for_each(|folder| sync_folder(&folder.join("..")))
    }

    fn check_has_only(&self, allowed: &[&str]) -> Result<()> {
        let names = names_in(&self.place).map_err(|cause| io_error("read", &self.place, &cause))?;
        if names.iter().all(|name| allowed.iter().any(|it| name == it)) {
            return Ok(());
        }
        let message = format!("data directory \"{}\" is not empty", self.place.display());
        Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
            .with_hint("Move it aside, or restore to another directory."))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        for path in self.made.iter().rev() {
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.ok();
        }
        self.folders.iter().for_each(|folder| _ = fs::remove_dir(folder));
    }
}

fn names_in(folder: &Path) -> io::Result<Vec<std::ffi::OsString>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
}
