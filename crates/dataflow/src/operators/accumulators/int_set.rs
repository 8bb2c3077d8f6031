//! A set of integers that only grows. Unlike a general one, it can tell where a member would be without looking there, so
//! the waits for many can overlap.
//!
//! It holds *blocks* of 64 neighbouring integers, a bit for each. Ids mostly lie close together, and then take little room.

use std::hash::BuildHasher;
use std::iter;
use std::sync::LazyLock;

use hashbrown::DefaultHashBuilder;

const BLOCK_BITS: u32 = u64::BITS.ilog2();

static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);

#[derive(Default)]
pub(super) struct IntSet {
    /// A power of two of them, or none. A block is in the first free one from its home on.
    places: Box<[Block]>,
    /// How many are taken.
    taken: usize,
}

/// One with no members stands for a free place.
#[derive(Clone, Copy, Default)]
struct Block {
    number: i64,
    members: u64,
}

impl IntSet {
    #[inline]
    fn home(&self, number: i64) -> usize {
        let hash = HASHER.hash_one(number).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((u128::from(hash) * self.places.len() as u128) >> 64) as usize
    }

    /// Starts to bring an integer's place into the processor's cache.
    #[inline]
    pub fn touch(&self, int: i64) {
        std::hint::black_box(self.places.get(self.home(int >> BLOCK_BITS)).map(|block| block.members));
    }

    /// Says whether it is new.
    #[inline]
    pub fn insert(&mut self, int: i64) -> bool {
        if self.taken >= self.places.len() / 4 * 3 {
            self.make_room(self.taken + 1);
        }
        self.add(Block { number: int >> BLOCK_BITS, members: 1_u64.rotate_left(int as u32) })
    }

    /// Says whether any of its members is new. There is a free place.
    #[inline]
    fn add(&mut self, block: Block) -> bool {
        let mut at = self.home(block.number);
        while self.places[at].members != 0 && self.places[at].number != block.number {
            at = (at + 1) & (self.places.len() - 1);
        }
        let held = self.places[at].members;
        self.places[at] = Block { members: held | block.members, ..block };
        self.taken += usize::from(held == 0);
        block.members & !held != 0
    }

    #[cold]
    fn make_room(&mut self, blocks: usize) {
        let (held, places) = (self.blocks(), vec![Block::default(); (blocks.div_ceil(3) * 4).next_power_of_two()]);
        (self.places, self.taken) = (places.into(), 0);
        held.into_iter().for_each(|block| _ = self.add(block));
    }

    fn blocks(&self) -> Vec<Block> {
        // Each is written, and then kept or not. A branch on that would be mispredicted half of the time.
        let (mut blocks, mut count) = (vec![Block::default(); self.taken + 1], 0);
        for &block in &self.places {
            blocks[count] = block;
            count += usize::from(block.members != 0);
        }
        blocks.truncate(count);
        blocks
    }

    pub fn members(&self) -> Vec<i64> {
        let mut all = Vec::with_capacity(self.taken);
        for Block { number, members } in self.blocks() {
            let rests = iter::successors(Some(members), |rest| Some(rest & (rest - 1)).filter(|&rest| rest != 0));
            all.extend(rests.map(|rest| number << BLOCK_BITS | i64::from(rest.trailing_zeros())));
        }
        all
    }

    pub fn allocation_size(&self) -> usize {
        size_of_val(&*self.places)
    }
}

impl FromIterator<i64> for IntSet {
    /// Members that come in the order of their places would crowd the start of a set that had to grow.
    fn from_iter<I: IntoIterator<Item = i64>>(ints: I) -> Self {
        let (ints, mut set) = (Vec::from_iter(ints), Self::default());
        if !ints.is_empty() {
            set.make_room(ints.chunk_by(|a, b| a >> BLOCK_BITS == b >> BLOCK_BITS).count());
        }
        ints.into_iter().for_each(|int| _ = set.insert(int));
        set
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_a_set_as_it_grows_and_when_it_is_copied() {
        let (mut random, mut set, mut model) = (fastrand::Rng::with_seed(3), IntSet::default(), BTreeSet::new());
        for round in 0..20_000_usize {
            let int = [i64::MIN, i64::MAX, random.i64(..), random.i64(-900..900), random.i64(0..900) << 40][round % 5];
            set.touch(int);
            assert_eq!(set.insert(int), model.insert(int));
            if round.is_power_of_two() {
                set = set.members().into_iter().collect();
            }
        }
        assert_eq!((set.members().len(), BTreeSet::from_iter(set.members())), (model.len(), model));
    }
}
