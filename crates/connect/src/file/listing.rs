//! The files that a pattern matches, and what their names and times say about them.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tidewatch_types::{Error, Result, SqlState};

use crate::read::unreadable;

/// How long a file that has been succeeded must be quiet before it counts as finished.
pub const SETTLING: Duration = Duration::from_secs(1);
/// Likewise, if the newer file's name is so unlike that it may have another writer.
const LONG_SETTLING: Duration = Duration::from_secs(60);

/// It says only which files may have changed. A file is known by its content.
pub type Inode = (u64, u64);

#[derive(Clone)]
pub struct Found {
    pub path: PathBuf,
    pub inode: Inode,
    pub stamp: Stamp,
    created: SystemTime,
}

/// It differs after any write, and after a change of name or of permissions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub length: u64,
    modified: SystemTime,
    changed: SystemTime,
}

impl Found {
    pub fn new(path: PathBuf, metadata: &Metadata) -> Self {
        let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        let changed =
            SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        let (inode, created) = ((metadata.dev(), metadata.ino()), metadata.created().unwrap_or(modified));
        Self { path, inode, stamp: Stamp { length: metadata.len(), modified, changed }, created }
    }

    pub fn name(&self) -> String {
        self.path.to_string_lossy().into()
    }

    /// The time since it was written to. A clock that is out must not make that stay zero.
    pub fn quiet_for(&self) -> Duration {
        self.stamp.modified.elapsed().unwrap_or_default().max(self.untouched_for())
    }

    /// The time since it was written to, renamed or removed.
    pub fn untouched_for(&self) -> Duration {
        self.stamp.changed.elapsed().unwrap_or_default()
    }

    /// Whether its writer has gone on to another of `files`, and it is finished once it has been quiet for
    /// [`SETTLING`]. It was first seen at `first_path`.
    pub fn is_succeeded(&self, first_path: &Path, files: &[Found]) -> bool {
        let (name, quiet) = (self.name(), self.quiet_for());
        let (base, generation) = generation(&name);
        let without_digits = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
        let succeeds = |other: &Found| {
            let has_taken_name = other.path == first_path && other.stamp.modified >= self.stamp.modified;
            let is_later = other.created >= self.stamp.modified && other.stamp.modified >= self.stamp.modified;
            has_taken_name
                || generation != Generation::Current && other.path == Path::new(base)
                || is_later && (quiet >= LONG_SETTLING || without_digits(&other.name()) == without_digits(&name))
        };
        let after = files.iter().skip_while(|other| other.inode != self.inode).skip(1);
        after.filter(|other| other.stamp.length > 0).any(succeeds)
    }

    /// Whether it is the archive that is now being made of another of `files`.
    pub fn is_being_packed(&self, files: &[Found]) -> bool {
        self.path.extension().is_some_and(|extension| extension == "gz")
            && self.quiet_for() < SETTLING
            && files.iter().any(|other| other.path == self.path.with_extension(""))
    }
}

/// Oldest first.
pub fn list(pattern: &str) -> Result<Vec<Found>> {
    let paths = glob::glob(pattern).map_err(|cause| Error::new(SqlState::INVALID_PARAMETER_VALUE, cause.msg))?;
    let (mut files, mut inodes) = (Vec::new(), HashSet::new());
    for path in paths {
        let path = match path {
            Err(cause) if cause.error().kind() == ErrorKind::NotFound => continue,
            path => path.map_err(|cause| Error::new(SqlState::IO_ERROR, cause.to_string()))?,
        };
        let found = fs::metadata(&path).ok().filter(Metadata::is_file).map(|metadata| Found::new(path, &metadata));
        files.extend(found.filter(|found| inodes.insert(found.inode)));
    }
    // A pattern matches nothing, and says nothing, within a folder that may not be entered.
    if let Some(Err(cause)) = files.is_empty().then(|| fs::metadata(pattern))
        && cause.kind() == ErrorKind::PermissionDenied
    {
        return Err(unreadable(cause).with_context(pattern));
    }
    Ok(sorted(files))
}

/// By time of change, except that the generations of a log are in the order that their names give. Copying and
/// compressing can leave their times in any order.
pub fn sorted(mut files: Vec<Found>) -> Vec<Found> {
    files.sort_by(|a, b| (a.stamp.modified, &a.path).cmp(&(b.stamp.modified, &b.path)));
    let names: Vec<_> = files.iter().map(Found::name).collect();
    let mut logs: HashMap<&str, Vec<usize>> = HashMap::new();
    names.iter().enumerate().for_each(|(at, name)| logs.entry(generation(name).0).or_default().push(at));
    let mut order: Vec<_> = (0..files.len()).collect();
    for (base, places) in logs.into_iter().filter(|(_, places)| places.len() > 1) {
        if places.iter().any(|&at| names[at] == base) {
            let mut members = places.clone();
            members.sort_by_key(|&at| generation(&names[at]).1);
            places.into_iter().zip(members).for_each(|(place, member)| order[place] = member);
        }
    }
    order.into_iter().map(|at| files[at].clone()).collect()
}

/// In order of age.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Generation<'a> {
    /// `access.log.2`.
    Numbered(std::cmp::Reverse<u16>),
    /// `access.log-20260307`.
    Dated(&'a str),
    /// `access.log.gz`.
    Packed,
    Current,
}

/// The name that a file had before it was rotated, and which generation it is.
fn generation(name: &str) -> (&str, Generation<'_>) {
    let unpacked = name.strip_suffix(".gz").unwrap_or(name);
    let (base, suffix) =
        unpacked.split_at(unpacked.trim_end_matches(|c| matches!(c, '0'..='9' | '.' | '-' | '_')).len());
    let number = suffix.strip_prefix('.').filter(|digits| digits.len() <= 3).and_then(|digits| digits.parse().ok());
    match number {
        Some(number) => (base, Generation::Numbered(std::cmp::Reverse(number))),
        None if suffix.starts_with(['.', '-', '_']) && suffix.len() > 6 => (base, Generation::Dated(suffix)),
        None => (unpacked, if unpacked == name { Generation::Current } else { Generation::Packed }),
    }
}
