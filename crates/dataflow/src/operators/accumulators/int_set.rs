//! A set of integers that only grows. Unlike a general one, it can tell where a member would be without looking there, so
//! the waits for many can overlap.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use hashbrown::DefaultHashBuilder;

/// In a place that has no member.
const FREE: i64 = i64::MIN;

static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);

#[derive(Default)]
pub(super) struct IntSet {
    /// A power of two of them, or none. A member is in the first free one from its home on.
    places: Box<[i64]>,
    /// How many are taken.
    taken: usize,
    /// Whether [`FREE`] is a member.
    has_least: bool,
}

impl IntSet {
    #[inline]
    fn home(&self, int: i64) -> usize {
        ((u128::from(HASHER.hash_one(int).wrapping_mul(0x9e37_79b9_7f4a_7c15)) * self.places.len() as u128) >> 64)
            as usize
    }

    /// Starts to bring an integer's place into the processor's cache.
    #[inline]
    pub fn touch(&self, int: i64) {
        std::hint::black_box(self.places.get(self.home(int)).copied());
    }

    /// Says whether it is new.
    #[inline]
    pub fn insert(&mut self, int: i64) -> bool {
        if int == FREE {
            return !std::mem::replace(&mut self.has_least, true);
        }
        if self.taken >= self.places.len() / 4 * 3 {
            self.make_room(self.taken + 1);
        }
        let mut at = self.home(int);
        while self.places[at] != int {
            if self.places[at] == FREE {
                (self.places[at], self.taken) = (int, self.taken + 1);
                return true;
            }
            at = (at + 1) & (self.places.len() - 1);
        }
        false
    }

    #[cold]
    fn make_room(&mut self, members: usize) {
        let (held, places) = (self.members(), vec![FREE; (members.div_ceil(3) * 4).next_power_of_two()]);
        (self.places, self.taken) = (places.into(), 0);
        held.into_iter().for_each(|int| _ = self.insert(int));
    }

    pub fn members(&self) -> Vec<i64> {
        // Each is written, and then kept or not. A branch on that would be mispredicted half of the time.
        let (mut members, mut count) = (vec![FREE; self.taken + 1], 0);
        for &int in &self.places {
            members[count] = int;
            count += usize::from(int != FREE);
        }
        members[count] = FREE;
        members.truncate(count + usize::from(self.has_least));
        members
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
            set.make_room(ints.len());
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
