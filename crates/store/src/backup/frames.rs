//! What a backup file is made of: a signature, and then frames, of which the first is [`START`] and the last [`END`].
//!
//! A frame is four words, little-endian, and then its contents. The words are its kind, the length and the checksum of its
//! contents, and a checksum of those three. That last is seeded with the one of the frame before, so no frame can be
//! left out, repeated or moved. This much is the same in every format.

use std::io::{self, Read};
use std::path::PathBuf;

use tidewatch_types::{Error, Result, SqlState};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::disk::{put_words, words};

const SIGNATURE: &[u8] = b"Tidewatch backup\n";
const HEADER: usize = 32;
const CHECKED: usize = 24;

/// The format and the commit, a word each.
pub(super) const START: u64 = 1;
pub(super) const END: u64 = 2;

pub(super) struct Writer<F> {
    out: F,
    chain: u64,
}

impl<F: FnMut(&[u8]) -> Result<()>> Writer<F> {
    pub fn new(mut out: F) -> Result<Self> {
        out(SIGNATURE).map(|()| Self { out, chain: 0 })
    }

    pub fn put(&mut self, kind: u64, contents: &[u8]) -> Result<()> {
        let mut header = Vec::with_capacity(HEADER);
        put_words([kind, contents.len() as u64, xxh3_64(contents)], &mut header);
        self.chain = xxh3_64_with_seed(&header, self.chain);
        put_words([self.chain], &mut header);
        (self.out)(&header).and_then(|()| (self.out)(contents))
    }
}

pub(super) struct Reader<R> {
    /// For errors.
    pub path: PathBuf,
    input: R,
    chain: u64,
    offset: u64,
}

impl<R: Read> Reader<R> {
    pub fn new(path: PathBuf, input: R) -> Result<Self> {
        let mut reader = Self { path, input, chain: 0, offset: 0 };
        // A file that ends within the signature is found to be cut short at its first frame.
        if !SIGNATURE.starts_with(&reader.at_most(SIGNATURE.len() as u64)?) {
            let message = format!("\"{}\" is not a Tidewatch backup", reader.path.display());
            return Err(
                Error::new(SqlState::DATA_CORRUPTED, message).with_hint("If it is compressed, unpack it first.")
            );
        }
        Ok(reader)
    }

    /// A frame's kind and contents, or none at the end.
    pub fn next(&mut self) -> Result<Option<(u64, Vec<u8>)>> {
        let (start, header) = (self.offset, self.exactly(HEADER as u64)?);
        let mismatch = || format!("The part at byte {start} does not match its checksum.");
        let [kind, length, checksum, chain] = words(&mut &header[..]).expect("the header is whole");
        if xxh3_64_with_seed(&header[..CHECKED], self.chain) != chain {
            return Err(self.damaged(mismatch()));
        }
        self.chain = chain;
        let contents = self.exactly(length)?;
        if xxh3_64(&contents) != checksum {
            return Err(self.damaged(mismatch()));
        }
        if kind == END && !self.at_most(1)?.is_empty() {
            return Err(self.damaged("It goes on after its end."));
        }
        Ok((kind != END).then_some((kind, contents)))
    }

    pub fn damaged(&self, detail: impl Into<String>) -> Error {
        self.refusal("is damaged").with_detail(detail)
    }

    fn refusal(&self, fault: &str) -> Error {
        Error::new(SqlState::DATA_CORRUPTED, format!("backup \"{}\" {fault}", self.path.display()))
            .with_hint("Use another copy of it, or another backup.")
    }

    fn exactly(&mut self, length: u64) -> Result<Vec<u8>> {
        let bytes = self.at_most(length)?;
        if bytes.len() as u64 == length {
            return Ok(bytes);
        }
        Err(self.refusal("is cut short").with_detail(format!("It stops after {} bytes.", self.offset)))
    }

    fn at_most(&mut self, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = self.input.by_ref().take(length).read_to_end(&mut bytes);
        self.offset += read.map_err(|cause| self.unreadable(&cause))? as u64;
        Ok(bytes)
    }

    fn unreadable(&self, cause: &io::Error) -> Error {
        Error::new(SqlState::IO_ERROR, format!("could not read backup \"{}\": {cause}", self.path.display()))
    }
}
