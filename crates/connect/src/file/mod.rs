//! The file source. It lists the files that its pattern matches, again and again, and visits those that have changed.
//!
//! All that must outlast a crash is in its [`position`], which is committed with the rows and knows files only by their
//! content. So a visit begins by finding out what the file is, and a rename, a copy or an archive needs no handling of
//! its own. What is kept here by inode only saves work.

mod content;
mod fingerprint;
mod listing;
mod position;
mod visit;

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewatch_engine::sources::{Status, explain};
use tidewatch_types::{Error, Result};

use self::listing::{Found, Inode, SETTLING, Stamp};
use self::position::Position;
pub use self::position::beginning;
use self::visit::Setback;
use crate::link::Link;

const POLL: Duration = Duration::from_millis(40);
const RETRY: Duration = Duration::from_secs(1);
/// Listing many files, or trying a large one again, waits for so many times as long as it took.
const REST: u32 = 20;
/// So many of the files last read stay open, for their last lines may come after they are renamed out of sight.
const HELD_FILES: usize = 16;
/// Such a file is followed until it has been left alone for this long.
const LINGER: Duration = Duration::from_secs(10);

struct Follower<'a> {
    link: &'a mut Link,
    pattern: &'a str,
    position: Position,
    /// Those of this round, oldest first.
    files: Vec<Found>,
    seen: HashMap<Inode, Seen>,
    held: VecDeque<(Found, Arc<File>)>,
    /// The held files that the pattern no longer matches.
    departed: HashSet<Inode>,
    /// The file and the line that were last read.
    last_read: Option<String>,
    /// As it was last committed.
    status: Option<Status>,
    is_behind: bool,
}

/// What the last visit to a file found.
#[derive(Default)]
struct Seen {
    first_path: PathBuf,
    /// While the file has this, it has nothing new.
    stamp: Option<Stamp>,
    /// The entries of the position that it has the content of.
    entries: Vec<u64>,
    /// How many of its own bytes have been dealt with.
    done: u64,
    hole: u64,
    /// The line on which a record begins that has not ended.
    open_line: Option<u64>,
    /// When that record was first found to be holding up a newer file.
    succeeded: Option<Instant>,
    error: Option<Error>,
    retry: Option<Instant>,
}

/// Returns only when the source cannot go on.
pub fn follow(link: &mut Link, pattern: &str, from_end: bool) -> Result<()> {
    let position = loop {
        match Position::load(&link.intake.position())? {
            Some(position) => break position,
            None => link.report(beginning(pattern, from_end)?, Status::default())?,
        }
    };
    let (files, seen, held, departed, last_read, status) = Default::default();
    let mut follower =
        Follower { link, pattern, position, files, seen, held, departed, last_read, status, is_behind: true };
    loop {
        let began = Instant::now();
        follower.list()?;
        let pause = POLL.max(began.elapsed() * REST).min(RETRY);
        follower.catch_up()?;
        follower.link.pause(pause)?;
    }
}

impl Follower<'_> {
    fn list(&mut self) -> Result<()> {
        let mut files = listing::list(self.pattern)?;
        self.departed.clear();
        self.held.retain(|(held, file)| {
            if files.iter().any(|found| found.inode == held.inode) {
                return true;
            }
            let Ok(found) = file.metadata().map(|metadata| Found::new(held.path.clone(), &metadata)) else {
                return false;
            };
            let is_read = self.seen.get(&found.inode).is_some_and(|seen| seen.stamp == Some(found.stamp));
            let is_followed = !is_read || found.untouched_for() < LINGER;
            if is_followed {
                self.departed.insert(found.inode);
                let successor = files.iter().position(|other| other.path == found.path);
                files.insert(successor.unwrap_or(0), found);
            }
            is_followed
        });
        let mut before = std::mem::take(&mut self.seen);
        let seen = |found: &Found| {
            let new = || Seen { first_path: found.path.clone(), ..Seen::default() };
            (found.inode, before.remove(&found.inode).unwrap_or_else(new))
        };
        (self.seen, self.files) = (files.iter().map(seen).collect(), files);
        Ok(())
    }

    fn catch_up(&mut self) -> Result<()> {
        for at in 0..self.files.len() {
            let has_moved = self.is_due(&self.files[at]) && !self.attend(self.files[at].clone())?;
            if has_moved || self.holds_up(at) {
                return Ok(());
            }
        }
        let status = self.status();
        // A folder that is empty or cannot be read may only be unmounted.
        if status.error.is_none() && !self.files.is_empty() {
            let present = self.seen.values().flat_map(|seen| seen.entries.iter().copied()).collect();
            self.position.keep(&present, self.link.intake.now());
        }
        let (parts, is_failing) = (self.position.take_changes(), status.error.is_some());
        if !parts.is_empty() || self.status.as_ref() != Some(&status) {
            self.link.report(parts, self.status.insert(status).clone())?;
        }
        self.set_behind(is_failing)
    }

    fn is_due(&self, found: &Found) -> bool {
        let seen = &self.seen[&found.inode];
        let has_news = seen.stamp != Some(found.stamp) || seen.retry.is_some_and(|retry| retry <= Instant::now());
        has_news && !found.is_being_packed(&self.files) || seen.open_line.is_some() && self.is_finished(found)
    }

    /// Whether nothing more will be written to a plain file.
    fn is_finished(&self, found: &Found) -> bool {
        let is_abandoned = self.departed.contains(&found.inode) && found.untouched_for() >= LINGER / 2;
        is_abandoned || found.quiet_for() >= SETTLING && self.is_succeeded(found)
    }

    fn is_succeeded(&self, found: &Found) -> bool {
        found.is_succeeded(&self.seen[&found.inode].first_path, &self.files)
    }

    /// Whether newer files should wait for this one's last line, which would otherwise come after theirs and be late.
    fn holds_up(&mut self, at: usize) -> bool {
        let found = &self.files[at];
        let is_settling = self.seen[&found.inode].open_line.is_some() && self.is_succeeded(found);
        let seen = self.seen.get_mut(&found.inode).filter(|_| is_settling);
        seen.is_some_and(|seen| seen.succeeded.get_or_insert_with(Instant::now).elapsed() < 2 * SETTLING)
    }

    /// Returns false if the file was moved or cut meanwhile, so that the files must be listed again.
    fn attend(&mut self, found: Found) -> Result<bool> {
        self.set_behind(true)?;
        let (began, seen) = (Instant::now(), self.seen(&found));
        (seen.open_line, seen.retry) = (None, None);
        let error = match self.visit(&found) {
            Ok(()) => None,
            Err(Setback::Uncommitted(error)) => return Err(error),
            Err(Setback::Unreadable(error)) if !self.has_shrunk_or_moved(&found) => Some(error),
            Err(_) => {
                self.seen(&found).stamp = None;
                return Ok(false);
            }
        };
        let seen = self.seen(&found);
        if error.is_some() || seen.retry.is_some() {
            seen.retry = Some(Instant::now() + RETRY.max(began.elapsed() * REST));
        }
        (seen.stamp, seen.error) = (Some(found.stamp), error);
        Ok(true)
    }

    fn has_shrunk_or_moved(&self, found: &Found) -> bool {
        let now = found.path.metadata().map(|metadata| Found::new(found.path.clone(), &metadata));
        let is_there = now.is_ok_and(|now| now.inode == found.inode && now.stamp.length >= found.stamp.length);
        !is_there && !self.departed.contains(&found.inode)
    }

    fn seen(&mut self, found: &Found) -> &mut Seen {
        self.seen.get_mut(&found.inode).expect("it was listed")
    }

    fn set_behind(&mut self, is_behind: bool) -> Result<()> {
        let has_changed = std::mem::replace(&mut self.is_behind, is_behind) != is_behind;
        if has_changed { self.link.set_behind(is_behind) } else { Ok(()) }
    }

    fn status(&self) -> Status {
        let files = || self.files.iter().map(|found| (found, &self.seen[&found.inode]));
        let waiting = |(found, seen): (&Found, &Seen)| {
            Some(format!("{}, waiting for the end of line {}", found.name(), seen.open_line?))
        };
        let position = match self.files.is_empty() {
            true => Some(format!("no file matches {}", self.pattern)),
            false => files().find_map(waiting).or_else(|| self.last_read.clone()),
        };
        Status {
            position,
            lag: files().map(|(found, seen)| found.stamp.length.saturating_sub(seen.done)).sum(),
            error: files()
                .find_map(|(found, seen)| Some(format!("{}: {}", found.name(), explain(seen.error.as_ref()?)))),
        }
    }
}
