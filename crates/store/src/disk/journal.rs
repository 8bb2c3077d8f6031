//! Two files that take turns to hold the latest commits, until a checkpoint has them.
//!
//! A sync that must also allocate space takes twice as long or more, so the files are filled with zeros ahead of the
//! writes and then used again. A file is a salt and then records. A record's checksum is seeded with the salt, which is
//! new each time that the file is begun, so what an earlier turn left in it is never taken for a record. Each record also
//! starts with the salt, by which those beyond a damaged one are found.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use memchr::memmem;
use tidewatch_types::{Error, Result, SqlState};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::directory::open_or_create;
use super::entries::{put_words, words};
use super::record::Record;
use super::trouble::{damaged, failed};

const ZEROS: u64 = 256 << 10;
const SALT: usize = 8;
/// A record starts with the salt, its checksum and its length.
const FRAME: usize = 24;
/// This much of a record is copied behind its frame, so that a small one takes one write.
const COPIED: usize = 64 << 10;

pub(super) struct Segment {
    pub path: PathBuf,
    file: File,
    /// Its turn ends once it holds this much.
    turn_bytes: u64,
    salt: u64,
    /// How much of it is this turn's, and how much has ever been written.
    used: u64,
    allocated: u64,
}

impl Segment {
    pub fn open(directory: &Path, number: usize, turn_bytes: u64) -> Result<Self> {
        let path = directory.join(format!("journal-{number}"));
        let open = || open_or_create(&path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (allocated, file) = open().map_err(|cause| failed("open", &path, &cause))?;
        Ok(Self { path, file, turn_bytes, salt: 0, used: 0, allocated })
    }

    pub fn is_full(&self) -> bool {
        self.used >= self.turn_bytes
    }

    pub fn is_overfull(&self) -> bool {
        self.used / 4 >= self.turn_bytes
    }

    /// Returns once the record would survive a power cut. If it is not the sync that fails, no start will find the record.
    pub fn append(&mut self, record: &[u8]) -> Result<()> {
        let (first, rest) = record.split_at(record.len().min(COPIED));
        let mut bytes = Vec::with_capacity(SALT + FRAME + first.len());
        if self.used == 0 {
            self.salt = RandomState::new().hash_one(());
            put_words([self.salt], &mut bytes);
        }
        put_words([self.salt, xxh3_64_with_seed(record, self.salt), record.len() as u64], &mut bytes);
        bytes.extend_from_slice(first);
        let (start, end) = (self.used, self.used + (bytes.len() + rest.len()) as u64);
        let written = self.fill_beyond(end).and_then(|()| {
            self.file.write_all_at(&bytes, start)?;
            self.file.write_all_at(rest, end - rest.len() as u64)
        });
        written.map_err(|cause| failed("write to", &self.path, &cause)).and_then(|()| self.sync()).inspect_err(
            |_| {
                // Its writers are told that it failed, so it is taken back if the disk allows.
                self.blank(start).ok();
            },
        )?;
        self.used = end;
        Ok(())
    }

    fn fill_beyond(&mut self, end: u64) -> io::Result<()> {
        if end <= self.allocated {
            return Ok(());
        }
        // A page at a time: the system would cache one large write as one unit, and each later sync would walk it.
        let page = [0; 4096];
        self.allocated = (end + ZEROS.min(self.turn_bytes)).next_multiple_of(page.len() as u64);
        let mut at = end;
        while at < self.allocated {
            let next = (at + 1).next_multiple_of(page.len() as u64);
            self.file.write_all_at(&page[..(next - at) as usize], at)?;
            at = next;
        }
        Ok(())
    }

    /// Whatever the cause, a failure is `58030`: `53100` promises that nothing was committed.
    fn sync(&self) -> Result<()> {
        self.file.sync_data().map_err(|cause| {
            Error::new(SqlState::IO_ERROR, format!("could not sync \"{}\": {cause}", self.path.display()))
        })
    }

    fn blank(&self, start: u64) -> io::Result<()> {
        self.file.write_all_at(&[0; SALT + FRAME], start)
    }

    /// Reads all the whole records that an earlier process left.
    pub fn read(&self) -> Result<Contents> {
        let is_blank = self.read_start(2 * SALT as u64)?.iter().all(|&byte| byte == 0);
        Ok(if is_blank { Contents::default() } else { Contents::new(self.read_start(self.allocated)?) })
    }

    /// Reads back what this turn has written.
    pub fn read_turn(&self) -> Result<Contents> {
        let contents = Contents::new(self.read_start(self.used)?);
        if contents.is_broken || contents.extents.last().map_or(0, |last| last.end as u64) != self.used {
            return Err(damaged(&[&self.path], "It no longer holds what was written to it.")
                .with_hint("Take a backup before the server stops, for it still has all the data."));
        }
        Ok(contents)
    }

    fn read_start(&self, length: u64) -> Result<Vec<u8>> {
        let (mut file, mut bytes) = (&self.file, Vec::with_capacity(length as usize));
        let read = file.rewind().and_then(|()| file.take(length).read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(|cause| failed("read", &self.path, &cause))
    }

    /// Readies it for its next turn, once a checkpoint has all that it holds. With its start blanked, it is not read.
    pub fn recycle(&mut self) -> Result<()> {
        let failed = |cause| failed("write to", &self.path, &cause);
        if self.allocated > 0 {
            self.blank(0).map_err(failed)?;
        }
        if self.allocated.saturating_sub(2 * ZEROS) > self.turn_bytes {
            self.allocated = self.turn_bytes;
            self.file.set_len(self.allocated).map_err(failed)?;
        }
        self.used = 0;
        Ok(())
    }

    /// Forgets its records for good, so that no later start can read them.
    pub fn erase(&mut self) -> Result<()> {
        self.recycle().and_then(|()| self.sync())
    }
}

#[derive(Default)]
pub(super) struct Contents {
    bytes: Vec<u8>,
    extents: Vec<Range<usize>>,
    /// Whether there is a trace of a record that is torn or damaged.
    pub is_broken: bool,
}

impl Contents {
    /// If the first two copies of the salt differ, the one that finds records is right.
    fn new(bytes: Vec<u8>) -> Self {
        let mut salts = Vec::from_iter(words::<2>(&mut &bytes[..]).into_iter().flatten().filter(|&salt| salt != 0));
        salts.dedup();
        let found = salts.into_iter().map(|salt| find_records(&bytes, salt)).max_by_key(|(extents, _)| extents.len());
        let (extents, is_broken) = found.unwrap_or_default();
        Self { bytes, extents, is_broken }
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.extents.iter().map_while(|extent| Record::parse(&self.bytes[extent.clone()]))
    }
}

/// Also says whether the salt was found anywhere but before a whole record that follows on from the last.
fn find_records(bytes: &[u8], salt: u64) -> (Vec<Range<usize>>, bool) {
    let record_at = |at: usize| {
        let mut rest = bytes.get(at..)?;
        let [_salt, checksum, length] = words(&mut rest)?;
        let record = rest.get(..usize::try_from(length).ok()?)?;
        (xxh3_64_with_seed(record, salt) == checksum).then_some(at + FRAME..at + FRAME + record.len())
    };
    let (mut extents, mut is_broken, mut at) = (Vec::new(), false, SALT);
    loop {
        if let Some(extent) = record_at(at) {
            at = extent.end;
            extents.push(extent);
        } else if let Some(skipped) = memmem::find(&bytes[at..], &salt.to_le_bytes()) {
            (at, is_broken) = (at + skipped.max(1), true);
        } else {
            return (extents, is_broken);
        }
    }
}
