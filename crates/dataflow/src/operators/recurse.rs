//! `WITH RECURSIVE`: the rows of a base, and all that follow from them.
//!
//! Every row has a depth, the number of rounds that it took to derive. Changes are settled a depth at a time, least
//! first, and what each round changes goes round again. So only rows that depend on a change are ever touched.
//!
//! Without duplicates, a row counts at the least depth that it is derived at. A row that loses that support is withdrawn
//! at once, and comes back only in the round of its next support, by which time all that rested on it has been withdrawn
//! too. That is what keeps a cycle from holding itself up.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use tidewatch_types::{Error, Key, Result, SqlState, Value, budget, row};

use crate::bag::{Bag, Entry};
use crate::changes::{Changes, Output, Stamp};

/// Live, a recursion holds up all other queries while it runs, so one that may be endless is stopped. A row deeper than
/// this is an error in its own binding's result.
const DEEPEST: i64 = 100_000;
/// And this many rows in one commit end the template.
const MOST_ROWS: usize = 20_000_000;

pub(crate) struct Recursor {
    live: bool,
    /// How many rows have changed since it was last settled.
    changed: usize,
    /// Of a row, without its depth.
    width: usize,
    /// Changes to be settled, by depth. An entry is a row's key, if rows are distinct, and then the row.
    pending: BTreeMap<i64, Bag>,
    /// If rows are distinct, the derivations of each.
    supports: Option<HashMap<Key, Support>>,
}

#[derive(Default)]
struct Support {
    /// For each depth, the ways in which the row is spelled there. Only settled changes are counted.
    depths: Vec<(i64, Bag)>,
    /// The depth and spelling with which it is in the result.
    shown: Option<(i64, Key)>,
}

impl Recursor {
    pub fn new(width: usize, distinct: bool, live: bool) -> Self {
        Self { live, changed: 0, width, pending: BTreeMap::new(), supports: distinct.then(HashMap::new) }
    }

    /// Takes changes to the base, or to what follows from rows, which end with those rows' depth.
    pub fn add(&mut self, changes: &Changes) {
        budget::spend(changes.rows());
        let mut bytes = Vec::new();
        for (at, stamp) in changes.stamps.iter().enumerate() {
            let parent = changes.batch.columns.get(self.width).and_then(|depths| depths.get(at).as_int());
            bytes.clear();
            changes.batch.encode_key(at, 0..if self.supports.is_some() { self.width } else { 0 }, &mut bytes);
            let split = bytes.len();
            changes.batch.values(at).take(self.width).for_each(|value| row::pack(&value, &mut bytes));
            let entry = Entry { bytes: &bytes, split, weight: stamp.weight };
            self.pending.entry(parent.map_or(0, |depth| depth + 1)).or_default().add(entry);
        }
    }

    /// Settles the least depth, or says false if there is none. All that follows from earlier rounds has been added.
    pub fn round(&mut self, commit: u64, result: &mut Output, working: &mut Output) -> Result<bool> {
        let Some((depth, changes)) = self.pending.pop_first() else {
            self.changed = 0;
            return Ok(false);
        };
        let too_much = |what: String| {
            Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, format!("a live recursive query {what}"))
                .with_hint("Check that the recursion ends.")
        };
        if self.live && self.changed > MOST_ROWS {
            return Err(too_much(format!("changed more than {MOST_ROWS} rows at once")));
        }
        let (live, mut packed, mut changed) = (self.live, Vec::new(), 0);
        self.settle(depth, &changes, |row, depth, weight| {
            if live && depth > DEEPEST {
                return result.fail(
                    row,
                    too_much(format!("went more than {DEEPEST} rounds deep")),
                    Stamp { commit, weight },
                );
            }
            packed.clear();
            row::pack(&Value::Int(depth), &mut packed);
            working.push(row::cells(row).chain(row::cells(&packed)), Stamp { commit, weight });
            result.push(row::cells(row), Stamp { commit, weight });
            changed += 1;
        });
        self.changed += changed;
        Ok(true)
    }

    /// Gives `emit` each row that enters or leaves the result, with its depth and weight.
    fn settle(&mut self, depth: i64, changes: &Bag, mut emit: impl FnMut(&[u8], i64, i64)) {
        let Some(supports) = &mut self.supports else {
            return changes.iter().for_each(|entry| emit(entry.payload(), depth, entry.weight));
        };
        let entries: Vec<_> = changes.iter().collect();
        for spellings in entries.chunk_by(|a, b| a.head() == b.head()) {
            let key = Key::new(spellings[0].head());
            let support = supports.entry(key.clone()).or_default();
            // An entry with no row only asks for the key to be looked at again.
            spellings.iter().filter(|entry| !entry.payload().is_empty()).for_each(|entry| support.add(depth, entry));
            let least = support.depths.first().and_then(|(least, rows)| Some((*least, Key::new(rows.first()?.bytes))));
            if least != support.shown {
                support.shown.take().into_iter().for_each(|(depth, row)| emit(&row, depth, -1));
                match least {
                    Some((least, _)) if least > depth => {
                        self.pending.entry(least).or_default().add(Entry { bytes: &key, split: key.len(), weight: 1 });
                    }
                    least => support.shown = least.inspect(|(depth, row)| emit(row, *depth, 1)),
                }
            }
            if support.depths.is_empty() {
                supports.remove(&key);
            }
        }
    }

    pub fn size(&self) -> usize {
        let held = |(key, Support { depths, shown }): (&Key, &Support)| {
            let rows = depths.iter().map(|(_, rows)| rows.size()).chain(shown.iter().map(|(_, row)| row.allocated()));
            key.allocated() + depths.capacity() * size_of::<(i64, Bag)>() + rows.sum::<usize>()
        };
        let supports = self.supports.iter().map(|it| it.allocation_size() + it.iter().map(held).sum::<usize>());
        supports.chain(self.pending.values().map(Bag::size)).sum()
    }
}

impl Support {
    fn add(&mut self, depth: i64, entry: &Entry<'_>) {
        let at = self.depths.binary_search_by_key(&depth, |(depth, _)| *depth).unwrap_or_else(|at| {
            self.depths.insert(at, (depth, Bag::default()));
            at
        });
        self.depths[at].1.add(Entry { bytes: entry.payload(), split: 0, weight: entry.weight });
        if self.depths[at].1.is_empty() {
            self.depths.remove(at);
        }
    }
}
