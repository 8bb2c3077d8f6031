//! A hash of several parts, each after its length. The last can be hashed while it arrives.

use ring::digest;
use tidewatch_engine::publish::Fingerprint;

pub struct Fingerprinter {
    hash: digest::Context,
    /// How much of the last part has been hashed, once its length has.
    hashed: Option<usize>,
}

impl Fingerprinter {
    /// Takes all the parts but the last.
    pub fn after<const N: usize>(parts: [&[u8]; N]) -> Self {
        let mut this = Self { hash: digest::Context::new(&digest::SHA256), hashed: None };
        for part in parts {
            this.follow(part, part.len() as u64);
            this.hashed = None;
        }
        this
    }

    /// Takes all that has come of a part that will have `length` bytes.
    pub fn follow(&mut self, part: &[u8], length: u64) {
        let hashed = self.hashed.replace(part.len());
        if hashed.is_none() {
            self.hash.update(&length.to_be_bytes());
        }
        self.hash.update(&part[hashed.unwrap_or(0)..]);
    }

    pub fn finish(mut self, last: &[u8]) -> Fingerprint {
        self.follow(last, last.len() as u64);
        *self.hash.finish().as_ref().first_chunk().expect("a fingerprint is shorter than the hash")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_that_arrives_in_pieces_counts_as_it_does_whole() {
        let mut arriving = Fingerprinter::after([b"ab"]);
        [0, 1, 1, 3].into_iter().for_each(|length| arriving.follow(&b"cdef"[..length], 4));
        let whole = Fingerprinter::after([b"ab"]).finish(b"cdef");
        assert_eq!(arriving.finish(b"cdef"), whole);
        assert_ne!(Fingerprinter::after([b"abc"]).finish(b"def"), whole);
    }
}
