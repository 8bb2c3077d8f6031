//! A sorted multiset of byte strings, packed tightly. Nearly all operator state is held in these.
//!
//! A small bag is one allocation and about three bytes an entry more than its contents, which matters when each of a
//! million bindings has one. A large bag is a B-tree of such chunks.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::iter::once_with;
use std::ops::Bound::{Excluded, Included, Unbounded};

use tidewatch_types::Key;

/// A chunk is searched from its start, so it is split once it outgrows a few cache lines.
const CHUNK_BYTES: usize = 512;

/// Entries sort by their bytes. Weights may be negative for a while; an entry of weight zero is gone.
#[derive(Default)]
pub(crate) struct Bag(Chunks);

enum Chunks {
    One(Vec<u8>),
    /// Each chunk is keyed by a lower bound of its entries. The first has the empty key, and only it may be empty.
    #[expect(clippy::box_collection, reason = "keeps a bag as small as a Vec")]
    Many(Box<BTreeMap<Key, Vec<u8>>>),
}

impl Default for Chunks {
    fn default() -> Self {
        Self::One(Vec::new())
    }
}

/// `bytes` is a head to sort by, then from `split` a payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry<'a> {
    pub bytes: &'a [u8],
    pub split: usize,
    pub weight: i64,
}

impl<'a> Entry<'a> {
    pub fn head(&self) -> &'a [u8] {
        &self.bytes[..self.split]
    }

    pub fn payload(&self) -> &'a [u8] {
        &self.bytes[self.split..]
    }

    /// About what it adds to the size of a bag.
    pub fn size(&self) -> i64 {
        self.weight.signum() * (self.bytes.len() as i64 + 3)
    }
}

impl Bag {
    pub fn is_empty(&self) -> bool {
        matches!(&self.0, Chunks::One(chunk) if chunk.is_empty())
    }

    pub fn add(&mut self, entry: Entry<'_>) {
        match &mut self.0 {
            Chunks::One(chunk) => {
                if let Some(upper) = add_to_chunk(chunk, entry) {
                    self.0 = Chunks::Many(Box::new(BTreeMap::from([(Key::new(&[]), std::mem::take(chunk)), upper])));
                }
            }
            Chunks::Many(chunks) => {
                // Entries often come in order, and the last chunk is found with no search.
                let is_last = chunks.last_key_value().is_some_and(|(bound, _)| compare(bound, entry.bytes).is_le());
                // As a key it is compared by words.
                let end = if is_last { Unbounded } else { Included(Key::new(entry.bytes)) };
                let mut below = chunks.range_mut::<Key, _>((Unbounded, end));
                let (bound, chunk) = below.next_back().expect("the first chunk has the least key");
                if let Some((bound, upper)) = add_to_chunk(chunk, entry) {
                    chunks.insert(bound, upper);
                } else if chunk.is_empty() {
                    if !bound.is_empty() {
                        let bound = bound.clone();
                        chunks.remove(&bound);
                    }
                    if chunks.len() == 1 {
                        self.0 = Chunks::One(chunks.pop_first().map(|(_, chunk)| chunk).unwrap_or_default());
                    }
                }
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        self.iter_from(&[])
    }

    /// The entries whose bytes are `start` or above.
    pub fn iter_from<'a>(&'a self, start: &[u8]) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        let (first, later) = match &self.0 {
            Chunks::One(chunk) => (chunk, None),
            Chunks::Many(chunks) => {
                let (bound, first) = chunks.range(..=Key::new(start)).next_back().expect("the first has the least key");
                // Most readers stop within that chunk, and need no search for the next.
                (first, Some(once_with(move || chunks.range::<Key, _>((Excluded(bound), Unbounded))).flatten()))
            }
        };
        let first = Entries(&first[seek(first, start).0..]);
        first.chain(later.into_iter().flatten().flat_map(|(_, chunk)| Entries(chunk)))
    }

    /// Brings a large bag into the processor's cache, with waits that overlap.
    pub fn touch(&self) {
        if let Chunks::Many(chunks) = &self.0 {
            let lines = |chunk: &Vec<u8>| chunk.iter().step_by(64).fold(0, |all, byte| all ^ byte);
            chunks.values().for_each(|chunk| _ = std::hint::black_box(lines(chunk)));
        }
    }

    pub fn first(&self) -> Option<Entry<'_>> {
        self.iter().next()
    }

    pub fn last(&self) -> Option<Entry<'_>> {
        match &self.0 {
            Chunks::One(chunk) => Entries(chunk).last(),
            Chunks::Many(chunks) => Entries(chunks.last_key_value()?.1).last(),
        }
    }

    /// The last entry whose bytes are below `end`.
    pub fn last_below(&self, end: &[u8]) -> Option<Entry<'_>> {
        let within = |chunk| Entries(chunk).take_while(|entry| compare(entry.bytes, end).is_lt()).last();
        match &self.0 {
            Chunks::One(chunk) => within(chunk),
            Chunks::Many(chunks) => chunks.range(..Key::new(end)).rev().find_map(|(_, chunk)| within(chunk)),
        }
    }

    pub fn weight(&self, bytes: &[u8]) -> i64 {
        self.iter_from(bytes).next().filter(|entry| entry.bytes == bytes).map_or(0, |entry| entry.weight)
    }

    pub fn retain(&mut self, keep: impl Fn(&Entry<'_>) -> bool) {
        if !self.iter().all(|entry| keep(&entry)) {
            let all = std::mem::take(self);
            all.iter().filter(keep).for_each(|entry| self.add(entry));
        }
    }

    /// The bytes allocated, found by walking the chunks.
    pub fn size(&self) -> usize {
        match &self.0 {
            Chunks::One(chunk) => chunk.capacity(),
            Chunks::Many(chunks) => chunks.iter().map(|(bound, chunk)| bound.allocated() + chunk.capacity() + 72).sum(),
        }
    }
}

/// Where the first entry at or above `bytes` starts, with its weight and end if it is `bytes` itself.
#[inline]
fn seek(chunk: &[u8], bytes: &[u8]) -> (usize, Option<(i64, usize)>) {
    let mut entries = Entries(chunk);
    loop {
        let start = chunk.len() - entries.0.len();
        let Some(entry) = entries.next() else { return (start, None) };
        let order = compare(entry.bytes, bytes);
        if order.is_ge() {
            return (start, order.is_eq().then(|| (entry.weight, chunk.len() - entries.0.len())));
        }
    }
}

/// Entries mostly differ in their first word, which spares them a call to memcmp.
#[inline]
pub(crate) fn compare(a: &[u8], b: &[u8]) -> Ordering {
    match a.first_chunk().zip(b.first_chunk()) {
        Some((a, b)) if a != b => u64::from_be_bytes(*a).cmp(&u64::from_be_bytes(*b)),
        _ => a.cmp(b),
    }
}

/// Returns the upper half, and its lower bound, if the chunk had to be split.
fn add_to_chunk(chunk: &mut Vec<u8>, entry: Entry<'_>) -> Option<(Key, Vec<u8>)> {
    let (start, found) = seek(chunk, entry.bytes);
    let (held, end) = found.unwrap_or((0, start));
    chunk.drain(start..end);
    let weight = held + entry.weight;
    if weight == 0 {
        if chunk.len() < chunk.capacity() / 4 {
            chunk.shrink_to_fit();
        }
        return None;
    }
    let needed = entry.bytes.len() + 8;
    if chunk.capacity() - chunk.len() < needed {
        chunk.reserve_exact(needed + chunk.len() / 4);
    }
    let before = chunk.len();
    for number in [entry.bytes.len() as u64, entry.split as u64, ((weight << 1) ^ (weight >> 63)) as u64] {
        put_varint(number, chunk);
    }
    chunk.extend_from_slice(entry.bytes);
    let added = chunk.len() - before;
    chunk[start..].rotate_right(added);
    if chunk.len() <= CHUNK_BYTES {
        return None;
    }

    // Entries that come in order fill each chunk before they start the next.
    let goal = if start == before { start } else { chunk.len() / 2 };
    let (mut entries, mut middle) = (Entries(chunk), 0);
    while middle < goal.max(1) && entries.next().is_some() && !entries.0.is_empty() {
        middle = chunk.len() - entries.0.len();
    }
    if middle == 0 {
        return None;
    }
    let upper = chunk.split_off(middle);
    chunk.shrink_to_fit();
    // The shortest bound that parts them is mostly short enough to lie in the tree's own node.
    let (below, above) = (Entries(chunk).last()?.bytes, Entries(&upper).next()?.bytes);
    let alike = below.iter().zip(above).take_while(|(a, b)| a == b).count();
    Some((Key::new(&above[..=alike]), upper))
}

struct Entries<'a>(&'a [u8]);

impl<'a> Iterator for Entries<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        if self.0.is_empty() {
            return None;
        }
        let (length, split, zigzag) = (take_varint(&mut self.0), take_varint(&mut self.0), take_varint(&mut self.0));
        let (bytes, rest) = self.0.split_at(length as usize);
        self.0 = rest;
        Some(Entry { bytes, split: split as usize, weight: (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64) })
    }
}

#[inline]
pub(crate) fn put_varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub(crate) fn take_varint(bytes: &mut &[u8]) -> u64 {
    let (mut number, mut shift) = (0, 0);
    while let Some((&byte, rest)) = bytes.split_first() {
        *bytes = rest;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
        shift += 7;
    }
    number
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_map_while_it_grows_and_empties() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut bag, mut model) = (Bag::default(), BTreeMap::<Vec<u8>, i64>::new());
        let draw = |random: &mut fastrand::Rng| {
            let number = random.u16(..600);
            [
                &number.to_be_bytes()[..],
                &vec![7; if number.is_multiple_of(97) { 700 } else { usize::from(number % 20) }],
            ]
            .concat()
        };
        for round in 0..6000 {
            let bytes = draw(&mut random);
            let held = model.remove(&bytes).unwrap_or(0);
            let weight = if round < 2000 { random.i64(-2..200) } else { -held };
            bag.add(Entry { bytes: &bytes, split: 2, weight });
            if held + weight != 0 {
                model.insert(bytes, held + weight);
            }
            let start = draw(&mut random);
            let found: Vec<_> = bag.iter_from(&start).take(40).map(|entry| (entry.bytes, entry.weight)).collect();
            let expected: Vec<_> = model.range(start..).take(40).map(|(bytes, weight)| (&bytes[..], *weight)).collect();
            assert_eq!(found, expected);
            assert_eq!(bag.last().map(|entry| entry.bytes), model.keys().next_back().map(|bytes| &bytes[..]));
        }
        model.iter().for_each(|(bytes, weight)| bag.add(Entry { bytes, split: 2, weight: -weight }));
        assert!(bag.is_empty());
        assert_eq!(bag.size(), 0);
    }
}
