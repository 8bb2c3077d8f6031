//! Interests that differ only in their first column are stored together. That column is mostly a binding's id, so a row that
//! many bindings have is stored once for some dozens of them.

use smallvec::SmallVec;
use tidewatch_types::row::{self, Cell};

use super::Owner;
use crate::bag::{Bag, Entry};

/// A crowd is written again whenever it changes, so it is split once its members take more bytes than this.
const MOST_BYTES: usize = 128;
/// Above the start of every packed value.
const PAST: [u8; 2] = [u8::MAX; 2];

#[derive(Clone, Copy)]
pub(crate) struct Crowd<'a> {
    pub owner: Owner,
    /// The first column of each row, packed. If rows have no columns, there is one row.
    pub members: &'a [u8],
    /// The other columns.
    pub rest: &'a [u8],
    /// That of each row.
    pub weight: i64,
}

impl<'a> Crowd<'a> {
    #[inline]
    pub fn has_several(&self) -> bool {
        row::cells(self.members).nth(1).is_some()
    }

    #[inline]
    pub fn rows(self) -> impl Iterator<Item = impl Iterator<Item = Cell<'a>> + Clone> {
        let firsts = row::cells(self.members).map(Some).chain(self.members.is_empty().then_some(None));
        firsts.map(move |first| first.into_iter().chain(row::cells(self.rest)))
    }
}

/// Adds `weight` copies of a member to the crowds whose head is in `bytes`, and returns about how many bytes that added.
///
/// Those crowds are entries that each have a stretch of the members, in order, all of one weight.
pub(super) fn add(bucket: &mut Bag, bytes: &mut Vec<u8>, member: &[u8], weight: i64) -> i64 {
    let split = bytes.len();
    bytes.extend_from_slice(member);
    bytes.extend_from_slice(&PAST);
    let holder = bucket.last_below(bytes).filter(|entry| entry.head() == &bytes[..split]);
    let holder = holder.map(|entry| (SmallVec::<[u8; MOST_BYTES]>::from_slice(entry.payload()), entry.weight));
    let mut size = 0;
    let mut put = |parts: &[&[u8]], weight| {
        bytes.truncate(split);
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
        if weight != 0 && (bytes.len() > split || member.is_empty()) {
            let entry = Entry { bytes, split, weight };
            bucket.add(entry);
            size += entry.size();
        }
    };
    let Some((members, held)) = holder.filter(|_| !member.is_empty()) else {
        put(&[member], weight);
        return size;
    };
    let lower = row::cells(&members).map(Cell::packed).take_while(|&other| other < member);
    let (below, rest) = members.split_at(lower.map(<[u8]>::len).sum());
    let (above, weight) = rest.strip_prefix(member).map_or((rest, weight), |above| (above, weight + held));
    put(&[&members], -held);
    if weight == 0 {
        put(&[below, above], held);
    } else if weight == held && members.len() + member.len() <= MOST_BYTES {
        put(&[below, member, above], held);
    } else {
        [(below, held), (member, weight), (above, held)].into_iter().for_each(|(part, weight)| put(&[part], weight));
    }
    size
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use tidewatch_types::{Key, Row, Value};

    use super::super::{MatchIndex, Point, Shape};

    #[test]
    fn an_index_gives_each_interest_once_with_its_weight_however_they_are_crowded() {
        for (seed, range) in [(1, None), (2, Some(0))] {
            let (mut random, key) = (fastrand::Rng::with_seed(seed), Key::new(&[]));
            let (mut index, mut model) = (MatchIndex::new(&Shape { equal: Vec::new(), range }), BTreeMap::new());
            for round in 0..9000 {
                let (owner, first) = (random.u8(..3), random.i64(0..400));
                let first = if first % 50 == 0 { "é".repeat(first as usize / 2).into() } else { Value::Int(first) };
                let row = Row::from_iter([first, Value::Int(random.i64(0..2))].into_iter().take(owner.into()));
                let held: i64 = model.remove(&(owner, row.to_vec())).unwrap_or(0);
                let weight = [1 - held, 1 - held, random.i64(-2..3), -held][random.usize(round / 3000..4)];
                index.add(&key, &(0..=5), [owner; 6], &row, weight);
                model.extend((held + weight != 0).then(|| ((owner, row.to_vec()), held + weight)));
                if round % 100 == 0 {
                    let mut found = Vec::new();
                    index.probe(&Point { key: key.clone(), rank: 0 }, |crowd| {
                        let rows = crowd.rows().map(|row| Vec::from_iter(row.flat_map(|it| it.packed().to_vec())));
                        found.extend(rows.map(|row| ((crowd.owner[0], row), crowd.weight)));
                    });
                    found.sort();
                    assert_eq!(found, Vec::from_iter(model.clone()));
                }
            }
            model.into_iter().for_each(|((owner, row), held)| _ = index.add(&key, &(0..=5), [owner; 6], &row, -held));
            assert!(index.is_empty());
        }
    }
}
