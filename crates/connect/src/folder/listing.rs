//! The files of a folder that are meant for the source.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use glob::Pattern;
use serde::{Deserialize, Serialize};
use tidewatch_engine::sources::{Folder, Format};
use tidewatch_types::Result;

use crate::read::{format_of_file, unreadable};

/// What programs add to the name of a file while they write it.
const UNFINISHED: [&str; 6] = [".tmp", ".part", ".partial", ".filepart", ".crdownload", "~"];

pub struct Found {
    pub name: OsString,
    pub stamp: Stamp,
}

/// It differs after any write, and not after a change of name.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    pub length: u64,
    /// In seconds and nanoseconds.
    pub modified: (i64, i64),
}

impl Found {
    /// Its name as text, with bytes that are not text escaped.
    pub fn key(&self) -> String {
        self.name.to_str().map_or_else(|| self.name.as_encoded_bytes().escape_ascii().to_string(), String::from)
    }
}

impl Stamp {
    /// None unless a file is there.
    pub fn at(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok().filter(Metadata::is_file)?;
        Some(Self {
            inode: metadata.ino(),
            length: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
        })
    }
}

pub enum Filter {
    Named(Pattern),
    /// Those whose names call for this format.
    Format(&'static str),
    All,
}

impl Filter {
    pub fn new(folder: &Folder, format: &Format) -> Self {
        match (folder.files.as_deref().and_then(|files| Pattern::new(files).ok()), format) {
            (Some(pattern), _) => Self::Named(pattern),
            (None, Format::Csv(_)) => Self::Format("csv"),
            (None, Format::Json) => Self::Format("json"),
            (None, Format::Xml) => Self::Format("xml"),
            (None, _) => Self::All,
        }
    }

    fn admits(&self, name: &str) -> bool {
        let is_wanted = match self {
            Self::Named(pattern) => pattern.matches(name),
            Self::Format(format) => format_of_file(name) == Some(format),
            Self::All => true,
        };
        is_wanted && !name.starts_with(['.', '~']) && !UNFINISHED.iter().any(|ending| name.ends_with(ending))
    }
}

/// A folder that `is_new` to the source need not be there yet.
pub fn list(folder: &Path, filter: &Filter, is_new: bool) -> Result<Vec<Found>> {
    let names =
        fs::read_dir(folder).and_then(|entries| entries.map(|it| Ok(it?.file_name())).collect::<io::Result<Vec<_>>>());
    let names = match names {
        Err(cause) if is_new && cause.kind() == ErrorKind::NotFound => Vec::new(),
        names => names.map_err(|cause| unreadable(cause).with_context(format!("the folder {}", folder.display())))?,
    };
    let wanted = names.into_iter().filter(|name| filter.admits(&name.to_string_lossy()));
    Ok(wanted.filter_map(|name| Some(Found { stamp: Stamp::at(&folder.join(&name))?, name })).collect())
}
