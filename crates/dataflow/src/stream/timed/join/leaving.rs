//! The left rows that one step lets go of, and what an outer or a gathering join gives for them.

use std::ops::Range;

use tidewatch_plan::TimedJoin;
use tidewatch_types::{BATCH_ROWS, BatchBuilder, Key, Type, Value, row};

use super::partners_of;
use super::side::Side;
use super::timeline::Life;
use crate::changes::{Changes, Stamp};
use crate::stream::timed::Given;

/// A batch of gathering rows ends once they have this many batches of partners, which then stay in a core's cache.
const PORTION: usize = 3;

#[derive(Default)]
pub(super) struct Leaving {
    rows: Vec<Leaver>,
    bytes: Vec<u8>,
}

struct Leaver {
    /// None if it has no deadline.
    held: Option<(Key, Life)>,
    packed: Range<usize>,
}

impl Leaving {
    pub fn push(&mut self, held: Option<(Key, Life)>, packed: &[u8]) {
        self.rows.push(Leaver { held, packed: self.bytes.len()..self.bytes.len() + packed.len() });
        self.bytes.extend_from_slice(packed);
    }

    /// Gives each row, with NULLs.
    pub fn pad(mut self, out: &mut Given) {
        self.sort();
        self.rows.into_iter().for_each(|left| out.rows.push(row::cells(&self.bytes[left.packed]), Stamp::ONCE));
    }

    /// Gives each row with a number, and its partners with the same.
    pub fn gather(mut self, spec: &TimedJoin, [left, right]: &[Side; 2], out: &mut Given) {
        self.sort();
        let start = |side: &Side, capacity| BatchBuilder::new(side.types.iter().copied().chain([Type::Int8]), capacity);
        let (mut leavers, mut number) = ((0..).zip(self.rows).peekable(), Vec::new());
        while leavers.peek().is_some() {
            let (mut rows, mut partners, mut open) = (start(left, 16), Vec::new(), None);
            while let Some((count, leaver)) = leavers.next_if(|_| rows.rows() < BATCH_ROWS && partners.len() < PORTION)
            {
                number.clear();
                row::pack(&Value::Int(count), &mut number);
                rows.push_cells(row::cells(&self.bytes[leaver.packed]).chain(row::cells(&number)));
                let Some((key, life)) = leaver.held else { continue };
                let Some((held, region)) = right.get(&key).zip(partners_of(spec, 0, life)) else { continue };
                held.for_each(&region, |_, packed| {
                    let batch =
                        open.get_or_insert_with(|| start(right, if partners.is_empty() { 16 } else { BATCH_ROWS }));
                    batch.push_cells(row::cells(packed).chain(row::cells(&number)));
                    partners.extend(open.take_if(|batch| batch.rows() == BATCH_ROWS).map(BatchBuilder::finish));
                });
            }
            partners.extend(open.map(BatchBuilder::finish));
            out.rows.give(Changes::all(rows.finish(), Stamp::ONCE));
            out.partners.push(partners);
        }
    }

    /// Puts them in the order in which shorter steps would have let them go.
    fn sort(&mut self) {
        self.rows.sort_by_key(|left| left.held.as_ref().map(|(_, life)| life.deadline));
    }
}
