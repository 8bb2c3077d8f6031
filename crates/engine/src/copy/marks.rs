//! Finding the bytes that part fields and records, 64 at a time.
//!
//! Fields are short, so a search that starts afresh for each would spend most of its time starting.

use wide::u8x16;

const CHUNK: usize = 64;

/// The positions of any of four bytes, none of which is zero, in ascending order.
pub(super) struct Marks<'a> {
    input: &'a [u8],
    wanted: [u8x16; 4],
    /// Where the chunk in hand starts.
    chunk: usize,
    /// A bit for each of its marks that is yet to be given.
    found: u64,
}

impl<'a> Marks<'a> {
    pub fn new(input: &'a [u8], from: usize, wanted: [u8; 4]) -> Self {
        let mut marks = Self { input, wanted: wanted.map(u8x16::splat), chunk: from, found: 0 };
        marks.found = marks.search(&input[from..]);
        marks
    }

    #[inline]
    fn search(&self, rest: &[u8]) -> u64 {
        rest.first_chunk().map_or_else(|| self.search_last(rest), |chunk| self.search_chunk(chunk))
    }

    #[cold]
    fn search_last(&self, rest: &[u8]) -> u64 {
        let mut padded = [0; CHUNK];
        padded[..rest.len()].copy_from_slice(rest);
        self.search_chunk(&padded)
    }

    #[inline]
    fn search_chunk(&self, chunk: &[u8; CHUNK]) -> u64 {
        let [a, b, c, d] = self.wanted;
        chunk.as_chunks().0.iter().rev().fold(0, |found, &part| {
            let part = u8x16::new(part);
            found << 16 | (part.cmp_eq(a) | part.cmp_eq(b) | part.cmp_eq(c) | part.cmp_eq(d)).move_mask() as u64
        })
    }
}

impl Iterator for Marks<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.found == 0 {
            self.chunk += CHUNK;
            self.found = self.search(self.input.get(self.chunk..)?);
        }
        let at = self.chunk + self.found.trailing_zeros() as usize;
        self.found &= self.found - 1;
        Some(at)
    }
}
