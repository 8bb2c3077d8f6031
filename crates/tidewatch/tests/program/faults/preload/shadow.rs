//! A folder that has each file and directory as it was when it was last synced.
//!
//! Each is kept under the number of its inode, and a directory is a [`listing`]. A file that was ever synced or listed
//! also has a hard link here, the number and `.now`. That outlives a deletion, and keeps the number from being used again.

use std::fs;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::Path;

/// The disk writes this much whole, or not at all.
pub const SECTOR: usize = 512;

pub fn record(shadow: &Path, path: &Path) {
    let (metadata, draft) = (fs::metadata(path).unwrap(), shadow.join("draft"));
    if metadata.is_dir() {
        fs::write(&draft, listing(shadow, path)).unwrap();
    } else {
        fs::read_link(path).iter().for_each(|name| _ = pin(shadow, name, metadata.ino()));
        fs::copy(path, &draft).unwrap();
    }
    // The process may be killed at any moment.
    fs::rename(draft, shadow.join(metadata.ino().to_string())).unwrap();
}

/// A line for each entry: its name, a space and its inode.
pub fn listing(shadow: &Path, directory: &Path) -> String {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    let entries = entries.filter(|entry| entry.path().is_dir() || pin(shadow, &entry.path(), entry.ino()));
    entries.map(|entry| format!("{} {}\n", entry.file_name().display(), entry.ino())).collect()
}

/// It fails if another thread has just deleted the file.
fn pin(shadow: &Path, file: &Path, inode: u64) -> bool {
    let link = shadow.join(format!("{inode}.now"));
    link.exists() || fs::hard_link(file, link).is_ok()
}
