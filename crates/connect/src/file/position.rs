//! A file source's position: an entry for each content that it has read, by which it knows that content again.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;

use serde::{Deserialize, Serialize};
use tidewatch_engine::sources::Part;
use tidewatch_types::time::DAY;
use tidewatch_types::{Error, Result, SqlState};

use super::content::Content;
use super::fingerprint::{Fingerprint, Likeness};
use super::listing;
use crate::read::{CONTEXT_BYTES, Place, unreadable};

/// The part that says that the option `start` has had its effect. The others are named by their entries' numbers.
const STARTED: &str = "started";
/// How long an entry outlasts the last file that has its content.
const MEMORY: i64 = 7 * DAY;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    /// Where it was last read.
    pub path: String,
    pub fingerprint: Fingerprint,
    /// How far it has been read. None if it was there before a source that starts at the end, and so is unwanted.
    pub place: Option<Place>,
    /// That of an archive which holds nothing more.
    pub seal: Option<u64>,
    missing_since: Option<i64>,
}

#[derive(Default)]
pub struct Position {
    entries: BTreeMap<u64, Entry>,
    /// Those that have changed since the last commit.
    changed: BTreeSet<u64>,
    next: u64,
}

/// What a file is to the source.
#[derive(Default)]
pub struct Recognition {
    /// The entry that it goes on from. With none, it is new.
    pub entry: Option<u64>,
    /// Whether it has nothing that the entry lacks.
    pub is_spent: bool,
    /// The entry for a start of it that is unwanted, and the length of that.
    pub unwanted: Option<(u64, u64)>,
}

/// The position of a new source.
pub fn beginning(pattern: &str, from_end: bool) -> Result<Vec<Part>> {
    let mut position = Position::default();
    for found in if from_end { listing::list(pattern)? } else { Vec::new() } {
        let unwanted = Content::at_path(&found.path).and_then(|mut content| {
            let seal = content.seal()?;
            let fingerprint = if seal.is_some() { Fingerprint::default() } else { Fingerprint::of_ends(&mut content)? };
            Ok(Entry { path: found.name(), fingerprint, seal, ..Entry::default() })
        });
        position.put(None, unwanted.map_err(|cause| unreadable(cause).with_context(found.name()))?);
    }
    let started = Part { name: STARTED.into(), state: Some("true".into()) };
    Ok(position.take_changes().into_iter().chain([started]).collect())
}

impl Position {
    /// None if the source has yet to be given its [`beginning`].
    pub fn load(parts: &[Part]) -> Result<Option<Self>> {
        let damaged = |cause| Error::new(SqlState::DATA_CORRUPTED, format!("could not read the position: {cause}"));
        let stored = parts.iter().filter_map(|part| Some((part.name.parse::<u64>().ok()?, part.state.as_ref()?)));
        let entries = stored.map(|(id, state)| Ok((id, serde_json::from_str(state).map_err(damaged)?)));
        let entries: BTreeMap<_, _> = entries.collect::<Result<_>>()?;
        let next = entries.keys().next_back().map_or(0, |last| last + 1);
        Ok(parts.iter().any(|part| part.name == STARTED).then_some(Self { entries, changed: BTreeSet::new(), next }))
    }

    pub fn get(&self, id: u64) -> &Entry {
        &self.entries[&id]
    }

    /// Adds an entry, or replaces the one with this id.
    pub fn put(&mut self, id: Option<u64>, entry: Entry) -> u64 {
        let id = id.unwrap_or(self.next);
        self.next = self.next.max(id + 1);
        self.entries.insert(id, entry);
        self.changed.insert(id);
        id
    }

    /// What the next commit must store.
    pub fn take_changes(&mut self) -> Vec<Part> {
        let json = |entry| serde_json::to_string(entry).expect("an entry is plain data");
        let part = |id: u64| Part { name: id.to_string(), state: self.entries.get(&id).map(json) };
        std::mem::take(&mut self.changed).into_iter().map(part).collect()
    }

    /// Takes the entries that some file now has, and forgets those that none has had for long.
    pub fn keep(&mut self, present: &HashSet<u64>, now: i64) {
        self.entries.retain(|id, entry| {
            let missing_since = (!present.contains(id)).then(|| entry.missing_since.unwrap_or(now));
            let is_kept = missing_since.is_none_or(|since| now - since < MEMORY);
            if std::mem::replace(&mut entry.missing_since, missing_since) != missing_since || !is_kept {
                self.changed.insert(*id);
            }
            is_kept
        });
    }

    pub fn recognise(&self, content: &mut Content) -> io::Result<Recognition> {
        let seal = content.seal()?;
        if let Some((&id, _)) = self.entries.iter().find(|(_, entry)| seal.is_some() && entry.seal == seal) {
            return Ok(Recognition { entry: Some(id), is_spent: true, unwanted: None });
        }
        let (mut whole, mut partial, mut unwanted) = (Vec::new(), Vec::new(), Vec::new());
        for (&id, entry) in &self.entries {
            match (entry.fingerprint.compare(content)?, entry.place) {
                (Likeness::Whole, Some(place)) => whole.push((id, place.offset)),
                (Likeness::Whole, None) => unwanted.push((id, entry.fingerprint.end())),
                (Likeness::Partial(agreed), Some(_)) => partial.push((id, agreed)),
                _ => {}
            }
        }
        let [whole, unwanted] = [whole, unwanted].map(|all| all.into_iter().max_by_key(|&(_, length)| length));
        for (id, agreed) in partial.into_iter().filter(|_| whole.is_none()) {
            if self.get(id).begins_with(content, agreed)? {
                return Ok(Recognition { entry: Some(id), is_spent: true, unwanted });
            }
        }
        Ok(Recognition { entry: whole.map(|(id, _)| id), is_spent: false, unwanted })
    }
}

impl Entry {
    /// Whether a file that is shorter, and agrees as far as the fingerprint can tell, is a copy of its start. Where the
    /// original is still there, that settles it.
    fn begins_with(&self, copy: &mut Content, agreed: usize) -> io::Result<bool> {
        let start = copy.length()?.saturating_sub(CONTEXT_BYTES as u64);
        let ending = copy.stretch(start, CONTEXT_BYTES)?;
        let original = Content::at_path(self.path.as_ref()).and_then(|mut original| {
            // In this order, so that a truncation meanwhile is noticed.
            let bytes = original.stretch(start, ending.len())?;
            Ok((self.fingerprint.compare(&mut original)? == Likeness::Whole).then_some(bytes))
        });
        match original {
            Ok(Some(bytes)) => Ok(bytes == ending),
            _ => self.fingerprint.ends_line_early(agreed, copy).map(|differs| !differs),
        }
    }
}
