//! What one sync adds to the journal: the entries that a group of commits put or removed.

use super::entries::words;

/// The commit before the group, its last commit, and the digest of all entries after that.
const HEADER: usize = 24;
/// In place of a value's length.
const REMOVED: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub after: u64,
    pub commit: u64,
    pub digest: u64,
    entries: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let [after, commit, digest] = words(&mut bytes)?;
        Some(Self { after, commit, digest, entries: bytes })
    }

    /// Keys with their new values, in the order in which they were written.
    pub fn entries(self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
        let mut rest = self.entries;
        let mut part = move || {
            let length = u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?);
            if length == REMOVED { Some(None) } else { rest.split_off(..length as usize).map(Some) }
        };
        std::iter::from_fn(move || Some((part()??, part()?)))
    }
}

pub(super) struct RecordBuilder(Vec<u8>);

impl RecordBuilder {
    pub fn new() -> Self {
        let mut bytes = Vec::with_capacity(4096);
        bytes.resize(HEADER, 0);
        Self(bytes)
    }

    pub fn put(&mut self, key: &[u8], value: Option<&[u8]>) {
        for part in [Some(key), value] {
            self.0.extend(part.map_or(REMOVED, |part| part.len() as u32).to_le_bytes());
            self.0.extend_from_slice(part.unwrap_or_default());
        }
    }

    pub fn finish(mut self, after: u64, commit: u64, digest: u64) -> Vec<u8> {
        self.0[..HEADER].copy_from_slice([after, commit, digest].map(u64::to_le_bytes).as_flattened());
        self.0
    }
}
