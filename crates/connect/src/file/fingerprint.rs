//! Tells whether a file begins with what has been read before, under any name.
//!
//! A fingerprint has a *mark* for each of the first records, for every later one whose number is a power of two, and
//! for the last. So it stays small, it grows with a short file, and a header alone never makes two files the same.

use std::io;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::content::Content;
use crate::read::{CONTEXT_BYTES, Chunk};

/// Each of so many records has a mark.
const FIRST_RECORDS: u64 = 16;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fingerprint {
    /// In order, and apart from each other.
    marks: Vec<Mark>,
    records: u64,
}

/// The offset, the length and the hash of a stretch of content.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Mark(u64, usize, u64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    /// The file has all that was read, and perhaps more.
    Whole,
    /// It is shorter, and agrees at so many marks, which are all that it reaches.
    Partial(usize),
    None,
}

impl Mark {
    fn new(offset: u64, bytes: &[u8]) -> Self {
        Self(offset, bytes.len(), xxh3_64(bytes))
    }

    fn end(self) -> u64 {
        self.0 + self.1 as u64
    }

    /// None if the content ends first.
    fn is_in(self, content: &mut Content) -> io::Result<Option<bool>> {
        let bytes = content.stretch(self.0, self.1)?;
        Ok((bytes.len() == self.1).then(|| xxh3_64(&bytes) == self.2))
    }
}

impl Fingerprint {
    /// That of a plain file which has not been read, from its two ends.
    pub fn of_ends(content: &mut Content) -> io::Result<Self> {
        let last = content.length()?.saturating_sub(CONTEXT_BYTES as u64).max(CONTEXT_BYTES as u64);
        let mut marks = Vec::new();
        for offset in [0, last] {
            marks.extend(Some(Mark::new(offset, &content.stretch(offset, CONTEXT_BYTES)?)).filter(|mark| mark.1 > 0));
        }
        Ok(Self { marks, records: 0 })
    }

    /// The length of the content that it stands for.
    pub fn end(&self) -> u64 {
        self.marks.last().map_or(0, |mark| mark.end())
    }

    /// Takes in the records that follow.
    pub fn extend(&mut self, chunk: &Chunk) {
        let is_lasting = |record: u64| record <= FIRST_RECORDS || record.is_power_of_two();
        if !chunk.extents.is_empty() && !is_lasting(self.records) {
            self.marks.pop();
        }
        let last = self.records + chunk.extents.len() as u64;
        for (extent, record) in chunk.extents.iter().zip(self.records + 1..) {
            if is_lasting(record) || record == last {
                let earliest = self.end().saturating_sub(chunk.offset) as usize;
                let start = extent.start.min(extent.end.saturating_sub(CONTEXT_BYTES)).max(earliest);
                self.marks.push(Mark::new(chunk.offset + start as u64, &chunk.bytes[start..extent.end]));
            }
        }
        self.records = last;
    }

    pub fn compare(&self, content: &mut Content) -> io::Result<Likeness> {
        for (at, mark) in self.marks.iter().enumerate() {
            match mark.is_in(content)? {
                Some(true) => {}
                None if at > 0 => return Ok(Likeness::Partial(at)),
                _ => return Ok(Likeness::None),
            }
        }
        Ok(if self.marks.is_empty() { Likeness::None } else { Likeness::Whole })
    }

    /// Whether content that agrees at so many marks has a whole line where the next record was still going on.
    pub fn ends_line_early(&self, agreed: usize, content: &mut Content) -> io::Result<bool> {
        if agreed as u64 >= FIRST_RECORDS {
            return Ok(false);
        }
        let (start, end) = (self.marks[agreed - 1].end(), self.marks[agreed].end());
        let rest = content.stretch(start, (end - start).min(CONTEXT_BYTES as u64) as usize)?;
        Ok(rest.trim_ascii_start().contains(&b'\n'))
    }
}
