//! The left rows that one step lets go of, and what an outer or a gathering join gives for them.

use std::ops::Range;

use tidewatch_plan::TimedJoin;
use tidewatch_types::{BATCH_ROWS, BatchBuilder, Key, Type, Value, row};

use super::partners_of;
use super::side::Side;
use super::timeline::Life;
use crate::changes::Stamp;
use crate::stream::timed::Given;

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
    pub fn gather(mut self, spec: &TimedJoin, right: &Side, out: &mut Given) {
        self.sort();
        let start = |capacity| BatchBuilder::new(right.types.iter().copied().chain([Type::Int8]), capacity);
        let (mut partners, mut number) = (None, Vec::new());
        for (count, left) in (0..).zip(self.rows) {
            number.clear();
            row::pack(&Value::Int(count), &mut number);
            out.rows.push(row::cells(&self.bytes[left.packed]).chain(row::cells(&number)), Stamp::ONCE);
            let Some((key, life)) = left.held else { continue };
            let Some((rows, region)) = right.get(&key).zip(partners_of(spec, 0, life)) else { continue };
            rows.for_each(&region, |_, packed| {
                let batch =
                    partners.get_or_insert_with(|| start(if out.partners.is_empty() { 16 } else { BATCH_ROWS }));
                batch.push_cells(row::cells(packed).chain(row::cells(&number)));
                if batch.rows() == BATCH_ROWS {
                    out.partners.extend(partners.take().map(BatchBuilder::finish));
                }
            });
        }
        out.partners.extend(partners.map(BatchBuilder::finish));
    }

    /// Puts them in the order in which shorter steps would have let them go.
    fn sort(&mut self) {
        self.rows.sort_by_key(|left| left.held.as_ref().map(|(_, life)| life.deadline));
    }
}
