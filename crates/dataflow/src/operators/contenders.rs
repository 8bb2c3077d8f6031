//! Discards, before a sort that is run once, rows that cannot be among the first few of their partition.
//!
//! A row is judged by its *lead*, the first bytes of its sort key. It goes only if enough rows have a lower lead, so
//! ties always stay, and the sort that follows gives what it would have given.

use hashbrown::HashMap;
use smallvec::SmallVec;
use tidewatch_types::budget::Held;
use tidewatch_types::key::{self, Direction};
use tidewatch_types::{Batch, Column, Key};

use crate::changes::Changes;

/// Fewer rows than this are sorted as quickly as they are sifted.
const FEW_ROWS: usize = 16;

pub(crate) struct Contenders<'a> {
    /// How many of the first columns make the partition.
    partition: usize,
    order: &'a [(usize, Direction)],
    /// Whether rows that tie take up one place, as for `dense_rank`.
    dense: bool,
    slots: HashMap<Key, u32>,
    podiums: Vec<Podium>,
    /// Each batch, with those of its rows that were in the running when they came.
    entered: Vec<(Changes, Vec<Entrant>)>,
}

struct Entrant {
    lead: u128,
    row: u32,
    slot: u32,
}

/// The lowest leads of one partition.
struct Podium {
    places: usize,
    /// The lead in the last place, as of when they were last settled.
    last: u128,
    leads: SmallVec<[u128; 2]>,
}

impl Podium {
    /// Whether a row is in the running.
    #[inline]
    fn enter(&mut self, lead: u128, dense: bool) -> bool {
        if lead < self.last {
            self.leads.push(lead);
            if self.leads.len() / 2 >= self.places {
                self.settle(dense);
            }
        }
        lead <= self.last
    }

    fn settle(&mut self, dense: bool) {
        if dense {
            self.leads.sort_unstable();
            self.leads.dedup();
        }
        if self.leads.len() >= self.places {
            self.last = *self.leads.select_nth_unstable(self.places - 1).1;
            self.leads.truncate(self.places);
        }
    }
}

impl<'a> Contenders<'a> {
    pub fn new(partition: usize, order: &'a [(usize, Direction)], dense: bool) -> Self {
        Self { partition, order, dense, slots: HashMap::new(), podiums: Vec::new(), entered: Vec::new() }
    }

    /// Reads all of `input`, and gives the rows that may matter. `places` says how many of the first do, in the
    /// partition of a row.
    pub fn sift<E>(
        mut self,
        input: impl Iterator<Item = Result<Changes, E>>,
        places: impl Fn(&Batch, usize) -> usize,
    ) -> Result<Vec<Changes>, E> {
        let (mut kept, mut rows, mut held) = (Vec::new(), 0, Held::default());
        for changes in input {
            let changes = changes?;
            rows += changes.rows();
            let (cost, before) = (changes.cost(), kept.len() + self.entered.len());
            if rows < FEW_ROWS {
                kept.push(changes)
            } else {
                self.enter(changes, &places)
            }
            held.add(cost * (kept.len() + self.entered.len() - before));
        }
        self.podiums.iter_mut().for_each(|podium| podium.settle(self.dense));
        for (changes, entrants) in self.entered {
            let placed = entrants.iter().filter(|entrant| entrant.lead <= self.podiums[entrant.slot as usize].last);
            match placed.map(|entrant| entrant.row).collect::<Vec<_>>() {
                rows if rows.is_empty() => {}
                rows if rows.len() == changes.rows() => kept.push(changes),
                rows => kept.push(changes.take(rows)),
            }
        }
        Ok(kept)
    }

    fn enter(&mut self, changes: Changes, places: &impl Fn(&Batch, usize) -> usize) {
        let (batch, mut entrants, mut bytes, mut slot) = (&changes.batch, Vec::new(), Vec::new(), 0);
        for (row, is_repeat) in repeats(batch, self.partition).into_iter().enumerate() {
            if !is_repeat {
                bytes.clear();
                batch.encode_key(row, 0..self.partition, &mut bytes);
                slot = self.slot(&bytes, || places(batch, row));
            }
            let lead = self.lead(batch, row, &mut bytes);
            if self.podiums[slot as usize].enter(lead, self.dense) {
                entrants.push(Entrant { lead, row: row as u32, slot });
            }
        }
        if !entrants.is_empty() {
            self.entered.push((changes, entrants));
        }
    }

    #[inline]
    fn slot(&mut self, key: &[u8], places: impl FnOnce() -> usize) -> u32 {
        self.slots.get(key).copied().unwrap_or_else(|| {
            let slot = self.podiums.len() as u32;
            self.podiums.push(Podium { places: places().max(1), last: u128::MAX, leads: SmallVec::new() });
            self.slots.insert(Key::new(key), slot);
            slot
        })
    }

    #[inline]
    fn lead(&self, batch: &Batch, row: usize, bytes: &mut Vec<u8>) -> u128 {
        bytes.clear();
        for &(column, direction) in self.order {
            if bytes.len() < size_of::<u128>() {
                key::encode_directed(&batch.columns[column].get(row), direction, bytes);
            }
        }
        bytes.extend_from_slice(&[0; size_of::<u128>()]);
        bytes.first_chunk().copied().map_or(0, u128::from_be_bytes)
    }
}

/// For each row, whether it plainly agrees with the one before in its first columns, as most of a window's do.
fn repeats(batch: &Batch, columns: usize) -> Vec<bool> {
    let mut repeats: Vec<_> = (0..batch.rows).map(|row| row > 0).collect();
    for column in &batch.columns[..columns] {
        match column {
            Column::Int(ints) if column.nulls().is_none() => {
                let pairs = repeats.iter_mut().skip(1).zip(ints.values().windows(2));
                pairs.for_each(|(repeat, pair)| *repeat &= pair[0] == pair[1]);
            }
            _ => return vec![false; batch.rows],
        }
    }
    repeats
}

#[cfg(test)]
mod tests {
    use tidewatch_types::{BatchBuilder, Row, Type, Value};

    use super::*;
    use crate::changes::Stamp;

    #[test]
    fn keeps_just_the_rows_that_rank_high_enough() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (dense, direction) =
                (random.bool(), Direction { descending: random.bool(), nulls_first: random.bool() });
            // A partition is named by its number of places. NULL has one.
            let mut draw = |range| Value::from((seed % 2 == 0 || random.u8(..20) > 0).then(|| random.i64(range)));
            let rows: Vec<_> = (0..300).map(|row| [draw(1..5), draw(-30..30), Value::Int(row)]).collect();
            let places = |value: &Value<'_>| value.as_int().unwrap_or(1) as usize;
            let batches = rows.chunks(FEW_ROWS + seed as usize).map(|rows| {
                let mut batch = BatchBuilder::new([Type::Int8; 3], rows.len());
                rows.iter().for_each(|row| batch.push_values(row.clone()));
                Ok::<_, ()>(Changes::all(batch.finish(), Stamp::ONCE))
            });
            let kept = Contenders::new(1, &[(1, direction)], dense)
                .sift(batches, |batch, row| places(&batch.columns[0].get(row)))
                .unwrap();
            let kept: Vec<_> = kept.iter().flat_map(|kept| (0..kept.rows()).map(|row| kept.batch.row(row))).collect();
            let ranks = |row: &&[Value<'_>; 3]| {
                let ahead =
                    rows.iter().filter(|other| other[0] == row[0] && direction.compare(&other[1], &row[1]).is_lt());
                let mut ahead: Vec<_> = ahead.map(|other| other[1].as_int()).collect();
                if dense {
                    ahead.sort_unstable();
                    ahead.dedup();
                }
                ahead.len() < places(&row[0])
            };
            assert_eq!(kept, rows.iter().filter(ranks).map(|row| Row::from_iter(row.clone())).collect::<Vec<_>>());
        }
    }
}
