//! Paths, which were mostly written for Windows on another machine.

use std::path::{Path, PathBuf};

use crate::document::Element;
use crate::text::same;
use crate::{Error, Result};

pub struct Paths {
    /// The definition's own, which stands for the application's base directory.
    pub folder: PathBuf,
    /// The parts of the base directory, as the instance has it.
    base: Vec<String>,
}

impl Paths {
    pub fn beside(definition: &Path) -> Result<Self> {
        let mut folder =
            definition.canonicalize().map_err(|cause| Error(format!("{}: {cause}", definition.display())))?;
        folder.pop();
        Ok(Self { folder, base: Vec::new() })
    }

    pub fn set_base(&mut self, base: Option<Element<'_>>) {
        self.base = base.map_or(Vec::new(), |base| parts(&base.lenient()));
    }

    /// Of a path elsewhere on the other machine, the longest ending that is in the folder is kept, or else its last part.
    pub fn resolve(&self, written: Element<'_>) -> PathBuf {
        let text = written.lenient();
        let parts = parts(&text);
        let is_in_base = !self.base.is_empty() && parts.len() >= self.base.len();
        let is_foreign = text.starts_with(['\\', '%']) || text.get(1..2) == Some(":");
        let from = |start: usize| parts[start..].iter().fold(self.folder.clone(), |path, part| within(&path, part));
        if text.starts_with('/') {
            text.replace('\\', "/").into()
        } else if is_in_base && parts.iter().zip(&self.base).all(|(a, b)| same(a, b)) {
            from(self.base.len())
        } else if is_foreign {
            let last = if parts.len() > 1 { parts.len() - 1 } else { parts.len() };
            (1..last).map(from).find(|path| path.exists()).unwrap_or_else(|| from(last))
        } else {
            from(0)
        }
    }
}

pub fn parts(path: &str) -> Vec<String> {
    path.split(['\\', '/']).filter(|part| !matches!(*part, "" | ".")).map(String::from).collect()
}

/// An entry of a folder, in whatever case it is spelled there.
pub fn within(folder: &Path, name: &str) -> PathBuf {
    let is_named = |path: &PathBuf| path.file_name().is_some_and(|it| same(&it.to_string_lossy(), name));
    let exact = folder.join(name);
    if exact.exists() { exact } else { entries(folder).into_iter().find(is_named).unwrap_or(exact) }
}

/// In order of name.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
