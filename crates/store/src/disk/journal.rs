//! Two files that take turns to hold the latest commits, until a checkpoint has them.
//!
//! A sync that must also allocate space takes twice as long or more, so the files are filled with zeros ahead of the
//! writes and then used again. A file is a salt and then records. A record's checksum is seeded with the salt, which is
//! new each time that the file is begun, so what an earlier turn left in it is never taken for a record.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::directory::open_or_create;
use super::record::Record;

/// A file's turn ends once it holds this much.
const TURN_BYTES: u64 = 32 << 20;
const ZEROS: u64 = 256 << 10;
const READ_BYTES: usize = 64 << 10;
/// A record starts with its checksum and its length.
const FRAME: usize = 16;

pub(super) struct Segment {
    file: File,
    salt: u64,
    /// How much of it is this turn's, and how much has ever been written.
    used: u64,
    allocated: u64,
}

impl Segment {
    pub fn open(directory: &Path, number: usize) -> io::Result<Self> {
        let file = open_or_create(&directory.join(format!("journal-{number}")))?;
        Ok(Self { allocated: file.metadata()?.len(), file, salt: 0, used: 0 })
    }

    pub fn is_full(&self) -> bool {
        self.used >= TURN_BYTES
    }

    pub fn is_overfull(&self) -> bool {
        self.used >= 4 * TURN_BYTES
    }

    /// Returns once the record would survive a power cut.
    pub fn append(&mut self, record: &[u8]) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(size_of::<u64>() + FRAME + record.len());
        if self.used == 0 {
            self.salt = RandomState::new().hash_one(());
            bytes.extend(self.salt.to_le_bytes());
        }
        bytes.extend(xxh3_64_with_seed(record, self.salt).to_le_bytes());
        bytes.extend((record.len() as u64).to_le_bytes());
        bytes.extend_from_slice(record);
        let (start, end) = (self.used, self.used + bytes.len() as u64);
        self.file.write_all_at(&bytes, start)?;
        if end > self.allocated {
            // A page at a time: the system would cache one large write as one unit, and each later sync would walk it.
            let page = [0; 4096];
            self.allocated = (end + ZEROS).next_multiple_of(page.len() as u64);
            let mut at = end;
            while at < self.allocated {
                let next = (at + 1).next_multiple_of(page.len() as u64);
                self.file.write_all_at(&page[..(next - at) as usize], at)?;
                at = next;
            }
        }
        self.used = end;
        self.file.sync_data()
    }

    /// Reads the records up to the first that is torn, damaged or not there, and little else.
    pub fn read(&self) -> io::Result<Contents> {
        let (mut input, mut contents) = (BufReader::with_capacity(READ_BYTES, &self.file), Contents::default());
        input.rewind()?;
        let Some([salt]) = numbers(&mut input)? else { return Ok(contents) };
        while let Some([checksum, length]) = numbers(&mut input)?
            && length <= self.allocated
        {
            let start = contents.bytes.len();
            input.by_ref().take(length).read_to_end(&mut contents.bytes)?;
            if xxh3_64_with_seed(&contents.bytes[start..], salt) != checksum {
                break;
            }
            contents.extents.push(start..contents.bytes.len());
        }
        Ok(contents)
    }

    /// Readies it for its next turn, once a checkpoint has all that it holds. With its start blanked, it is not read.
    pub fn recycle(&mut self) -> io::Result<()> {
        if self.allocated > 0 {
            self.file.write_all_at(&[0; size_of::<u64>() + FRAME], 0)?;
        }
        if self.allocated > TURN_BYTES + 2 * ZEROS {
            self.allocated = TURN_BYTES;
            self.file.set_len(self.allocated)?;
        }
        self.used = 0;
        Ok(())
    }

    /// Forgets its records for good, so that no later start can read them.
    pub fn erase(&mut self) -> io::Result<()> {
        self.recycle().and_then(|()| self.file.sync_data())
    }
}

/// None at the end of the file.
fn numbers<const N: usize>(input: &mut impl Read) -> io::Result<Option<[u64; N]>> {
    let mut numbers = [[0; 8]; N];
    match input.read_exact(numbers.as_flattened_mut()) {
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        outcome => outcome.map(|()| Some(numbers.map(u64::from_le_bytes))),
    }
}

#[derive(Default)]
pub(super) struct Contents {
    pub bytes: Vec<u8>,
    extents: Vec<Range<usize>>,
}

impl Contents {
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.extents.iter().map_while(|extent| Record::parse(&self.bytes[extent.clone()]))
    }
}
