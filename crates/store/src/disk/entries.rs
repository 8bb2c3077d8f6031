//! The entries of one relation's stream and state log. A key is `s`, the id, a kind and a number, all big-endian. A
//! *word* in a value is eight bytes, little-endian.

use std::io;

use tidewatch_types::TableId;

use super::checkpoint::{STREAM, table_prefix};
use super::files::{Cursor, Files, Place};
use super::record::RecordBuilder;
use super::{Digests, hash};

/// They are read in this order.
pub(crate) const BLOCK: u8 = b'b';
pub(crate) const HEAD: u8 = b'h';
pub(crate) const STATE: u8 = b'l';
pub(crate) const TAIL: u8 = b't';

/// The means to write them.
pub(crate) struct Entries<'a> {
    pub(super) id: TableId,
    pub(super) record: &'a mut RecordBuilder,
    pub(super) digests: &'a mut Digests,
    pub(super) files: &'a mut Files,
}

impl Entries<'_> {
    /// Returns the hash of the new entry.
    pub fn replace(&mut self, kind: u8, number: u64, old: Option<&[u8]>, new: Option<&[u8]>) -> u64 {
        let mut key = [kind; 14];
        key[..5].copy_from_slice(&table_prefix(STREAM, self.id));
        key[6..].copy_from_slice(&number.to_be_bytes());
        self.record.put(&key, new);
        let new = hash(&key, new);
        self.digests.change_row(self.id, hash(&key, old), new);
        new
    }

    /// Puts bytes in a file, with a checksum of the first `checked` of them.
    pub fn file(&mut self, cursor: &mut Cursor, bytes: &[u8], checked: usize) -> io::Result<Place> {
        self.files.append(self.id, cursor, bytes, checked)
    }
}

/// Entries of one kind that are added one by one and removed all at once. They are numbered from 0 each time, so
/// a checkpoint writes each key once, however many times it was used.
#[derive(Default)]
pub(crate) struct Series<const KIND: u8> {
    length: u64,
    digest: u64,
}

impl<const KIND: u8> Series<KIND> {
    /// Takes account of an entry that is on disk.
    pub fn count(&mut self, number: u64, hash: u64) {
        (self.length, self.digest) = (number + 1, self.digest.wrapping_add(hash));
    }

    pub fn push(&mut self, value: &[u8], entries: &mut Entries<'_>) {
        self.count(self.length, entries.replace(KIND, self.length, None, Some(value)));
    }

    pub fn clear(&mut self, entries: &mut Entries<'_>) {
        let Self { length, digest } = std::mem::take(self);
        for number in 0..length {
            entries.replace(KIND, number, None, None);
        }
        entries.digests.change_row(entries.id, digest, 0);
    }
}

pub(crate) fn put_words<const N: usize>(words: [u64; N], out: &mut Vec<u8>) {
    out.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
}

pub(crate) fn words<const N: usize>(bytes: &mut &[u8]) -> Option<[u64; N]> {
    Some(bytes.split_off(..8 * N)?.as_chunks().0.first_chunk()?.map(u64::from_le_bytes))
}
