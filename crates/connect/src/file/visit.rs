//! One visit to a file: finding out what it is, and committing the records in it that are new.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewatch_engine::sources::Delivery;
use tidewatch_types::{Error, SqlState};

use super::content::Content;
use super::fingerprint::Likeness;
use super::listing::Found;
use super::position::{Entry, Recognition};
use super::{Follower, HELD_FILES};
use crate::read::{Chunk, Fault, Reader, unreadable};

/// An archive that stops short is taken to be still in the making until it has been quiet for this long.
const PACKING: Duration = Duration::from_secs(10);

pub enum Setback {
    /// The file is no longer the one that was listed.
    Changed,
    /// The other files can still be read.
    Unreadable(Error),
    Uncommitted(Error),
}

impl From<io::Error> for Setback {
    fn from(cause: io::Error) -> Self {
        Self::Unreadable(unreadable(cause))
    }
}

struct Visit<'a, 'b> {
    follower: &'a mut Follower<'b>,
    found: &'a Found,
    content: Content,
    /// None until it has a record.
    id: Option<u64>,
    entry: Entry,
}

impl Follower<'_> {
    pub(super) fn visit(&mut self, found: &Found) -> Result<(), Setback> {
        let file = self.open(found)?;
        let mut content = Content::open(file, found.stamp.length, self.seen(found).hole)?;
        let Recognition { entry: id, is_spent, unwanted } = self.position.recognise(&mut content)?;
        let seen = self.seen(found);
        (seen.hole, seen.entries) = (content.hole(), id.into_iter().chain(unwanted.map(|(id, _)| id)).collect());
        if is_spent {
            seen.done = found.stamp.length;
            return Ok(());
        }
        seen.done = 0;
        let mut entry = id.map(|id| self.position.get(id).clone()).unwrap_or_default();
        entry.path = found.name();
        let mut visit = Visit { follower: self, found, content, id, entry };
        visit.read(unwanted.map_or(0, |(_, length)| length)).and_then(|()| visit.conclude())
    }

    fn open(&mut self, found: &Found) -> Result<Arc<File>, Setback> {
        let held = self.held.iter().position(|(held, _)| held.inode == found.inode).and_then(|at| self.held.remove(at));
        let file = held.map_or_else(|| File::open(&found.path).map(Arc::new), |(_, file)| Ok(file))?;
        if Found::new(found.path.clone(), &file.metadata()?).inode != found.inode {
            return Err(Setback::Changed);
        }
        self.held.push_front((found.clone(), file.clone()));
        self.held.truncate(HELD_FILES);
        Ok(file)
    }
}

impl Visit<'_, '_> {
    fn read(&mut self, unwanted: u64) -> Result<(), Setback> {
        let source = self.follower.link.intake.source();
        self.content.seek(0);
        let reader = Reader::open(source.reading(), &source.destinations(), &mut self.content);
        let Some(mut reader) = reader.map_err(Setback::Unreadable)? else {
            self.follower.seen(self.found).done = self.found.stamp.length;
            return Ok(());
        };
        if let Some(place) = self.entry.place {
            reader.resume(place);
            self.content.seek(place.offset);
        }
        reader.pass_over(unwanted);
        loop {
            let (chunk, is_full) = reader.read(&mut self.content).map_err(Setback::Unreadable)?;
            let has_rest = is_full || reader.is_within_record();
            let done =
                if has_rest { self.content.stored_offset(reader.place().offset) } else { self.found.stamp.length };
            let seen = self.follower.seen(self.found);
            (seen.done, seen.open_line) =
                (done, (has_rest && !is_full && !self.content.is_archive()).then(|| reader.line()));
            self.deliver(chunk)?;
            if !is_full {
                return if has_rest { self.read_last(reader) } else { Ok(()) };
            }
        }
    }

    /// Takes the record that the file ends within, if its end will never come.
    fn read_last(&mut self, mut reader: Reader) -> Result<(), Setback> {
        let is_archive = self.content.is_archive();
        if if is_archive { self.content.is_incomplete() } else { !self.follower.is_finished(self.found) } {
            return Ok(());
        }
        let (chunk, seen) = (reader.finish(), self.follower.seen(self.found));
        (seen.done, seen.open_line) = (self.found.stamp.length, None);
        if self.goes_on_elsewhere(&chunk) { Ok(()) } else { self.deliver(chunk) }
    }

    /// Whether the file is a copy, made within a record, of one that has more.
    fn goes_on_elsewhere(&self, chunk: &Chunk) -> bool {
        let mut fingerprint = self.entry.fingerprint.clone();
        fingerprint.extend(chunk);
        let newest = self.follower.files.iter().rev().take(HELD_FILES);
        let mut longer =
            newest.filter(|other| other.inode != self.found.inode && other.stamp.length > fingerprint.end());
        longer.any(|other| {
            let Ok(mut content) = Content::at_path(&other.path) else { return false };
            let has_more = content.stretch(fingerprint.end(), 1).is_ok_and(|more| !more.is_empty());
            !content.is_archive() && has_more && fingerprint.compare(&mut content).is_ok_and(|it| it == Likeness::Whole)
        })
    }

    fn deliver(&mut self, mut chunk: Chunk) -> Result<(), Setback> {
        self.follower.link.pause(Duration::ZERO).map_err(Setback::Uncommitted)?;
        let Some(end) = chunk.end else { return Ok(()) };
        self.entry.fingerprint.extend(&chunk);
        self.entry.place = Some(end);
        // A file that was truncated and has grown again may have given bytes of both of its lives.
        if !self.content.is_archive() && self.entry.fingerprint.compare(&mut self.content.afresh())? != Likeness::Whole
        {
            return Err(Setback::Changed);
        }
        self.store_entry();

        let (follower, name) = (&mut *self.follower, &self.entry.path);
        let reject = |fault: Fault| fault.rejection(name);
        let status = follower.status();
        let delivery = Delivery {
            records: std::mem::take(&mut chunk.records),
            rejections: chunk.faults.drain(..).map(reject).collect(),
            parts: follower.position.take_changes(),
            status: follower.status.insert(status).clone(),
        };
        follower.link.commit(delivery, |row, error| reject(chunk.blame(row, error))).map_err(Setback::Uncommitted)
    }

    /// Notes a new name, and an archive that need never be unpacked again.
    fn conclude(&mut self) -> Result<(), Setback> {
        if self.content.is_incomplete() {
            self.follower.seen(self.found).retry = Some(Instant::now());
            let error = Error::new(SqlState::IO_ERROR, "the archive is incomplete");
            return if self.found.quiet_for() < PACKING { Ok(()) } else { Err(Setback::Unreadable(error)) };
        }
        let Some(stored) = self.id.map(|id| self.follower.position.get(id)) else { return Ok(()) };
        self.entry.seal = self.content.seal()?.or(stored.seal);
        if (&stored.path, stored.seal) != (&self.entry.path, self.entry.seal) {
            self.store_entry();
        }
        self.note_place();
        Ok(())
    }

    /// The next commit stores it.
    fn store_entry(&mut self) {
        let id = self.follower.position.put(self.id, self.entry.clone());
        if self.id.replace(id).is_none() {
            self.follower.seen(self.found).entries.push(id);
        }
        self.note_place();
    }

    fn note_place(&mut self) {
        let lines = self.entry.place.map_or(0, |place| place.lines + u64::from(place.is_cut));
        self.follower.last_read = Some(format!("{}, line {lines}", self.entry.path));
    }
}
