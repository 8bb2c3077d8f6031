//! The position of a folder source: for each name, what was last read under it.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use tidewatch_engine::sources::Part;
use tidewatch_types::time::DAY;
use tidewatch_types::{Error, Result, SqlState};
use xxhash_rust::xxh3::xxh3_64;

use super::listing::{Found, Stamp};

/// A file that is gone may come back, as all do when a volume is mounted again.
const MEMORY: i64 = 7 * DAY;
/// The parts of the position begin with this, which those of other types of source do not.
const PREFIX: &str = "folder/";
const LAST: &str = "folder";

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    stamp: Stamp,
    /// Of its content, unpacked and without white space at the end.
    length: usize,
    hash: u64,
    gone_since: Option<i64>,
}

impl Entry {
    pub fn new(stamp: Stamp, content: &[u8]) -> Self {
        let content = content.trim_ascii_end();
        Self { stamp, length: content.len(), hash: xxh3_64(content), gone_since: None }
    }
}

#[derive(Default)]
pub struct Ledger {
    entries: HashMap<String, Entry>,
    /// The name of the file that was last read.
    pub last: Option<String>,
    /// The names whose entries differ from those that are stored.
    changed: BTreeSet<String>,
}

impl Ledger {
    pub fn load(parts: Vec<Part>) -> Result<Self> {
        let damaged = |cause| Error::new(SqlState::DATA_CORRUPTED, format!("the stored position is damaged: {cause}"));
        let mut ledger = Self::default();
        for Part { name, state } in parts {
            match (name.strip_prefix(PREFIX), state) {
                (Some(name), Some(state)) => {
                    _ = ledger.entries.insert(name.into(), serde_json::from_str(&state).map_err(damaged)?)
                }
                (_, state) if name == LAST => ledger.last = state,
                _ => {}
            }
        }
        Ok(ledger)
    }

    /// Whether no file was ever read.
    pub fn is_empty(&self) -> bool {
        self.last.is_none()
    }

    /// Whether a file is as it was when it was read.
    pub fn has(&self, found: &Found) -> bool {
        self.entries.get(&found.key()).is_some_and(|entry| entry.stamp == found.stamp)
    }

    /// How much of a file's content was read under its name: all or none, unless it has been added to.
    pub fn read_already(&self, found: &Found, content: &[u8]) -> usize {
        let is_start = |entry: &&Entry| content.get(..entry.length).is_some_and(|start| xxh3_64(start) == entry.hash);
        let Some(entry) = self.entries.get(&found.key()).filter(is_start) else { return 0 };
        let added = &content[entry.length..];
        let space = added.len() - added.trim_ascii_start().len();
        // The last record is the same only if nothing was added to its line.
        let is_ended = space == added.len() || added[..space].contains(&b'\n') || added[..space].contains(&b'\r');
        entry.length + if is_ended { space } else { 0 }
    }

    pub fn put(&mut self, name: String, entry: Entry) {
        self.last = Some(name.clone());
        self.set(name, entry);
    }

    fn set(&mut self, name: String, entry: Entry) {
        self.changed.insert(name.clone());
        self.entries.insert(name, entry);
    }

    /// Follows the files that have been renamed, and forgets those that have long been gone.
    pub fn reconcile(&mut self, files: &[Found], now: i64) {
        let strangers: HashMap<_, _> = files.iter().filter(|found| !self.has(found)).map(|it| (it.stamp, it)).collect();
        let renamed =
            self.entries.values().filter_map(|entry| Some((strangers.get(&entry.stamp)?.key(), entry.clone())));
        renamed.collect::<Vec<_>>().into_iter().for_each(|(name, entry)| self.set(name, entry));

        let present: HashSet<_> = files.iter().map(Found::key).collect();
        self.entries.retain(|name, entry| {
            let gone_since = (!present.contains(name)).then(|| entry.gone_since.unwrap_or(now));
            let is_kept = gone_since.is_none_or(|since| now - since < MEMORY);
            if std::mem::replace(&mut entry.gone_since, gone_since) != gone_since || !is_kept {
                self.changed.insert(name.clone());
            }
            is_kept
        });
    }

    /// The next commit must store them.
    pub fn take_changes(&mut self) -> Vec<Part> {
        let last = (!self.changed.is_empty()).then(|| Part { name: LAST.into(), state: self.last.clone() });
        let state = |name: &String| self.entries.get(name).and_then(|entry| serde_json::to_string(entry).ok());
        let part = |name| Part { state: state(&name), name: format!("{PREFIX}{name}") };
        std::mem::take(&mut self.changed).into_iter().map(part).chain(last).collect()
    }
}
