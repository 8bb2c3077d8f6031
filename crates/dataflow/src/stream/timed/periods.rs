//! `GROUP BY` a period of time: each group gives one row, when its period is over.

use tidewatch_plan::{Grouping, Plan};
use tidewatch_types::{Batch, Result};

use super::agenda::Agenda;
use super::{Given, Operator, times};
use crate::operators::groups::Groups;
use crate::operators::stored::{seal, unseal};

/// The groups of all open periods share one table, so a period costs no more than its groups do.
pub(crate) struct Periods {
    groups: Groups,
    period: usize,
    open: Agenda<i64>,
}

impl Periods {
    pub fn new(output: &Plan, grouping: &Grouping, period: usize) -> Self {
        Self { groups: Groups::new(&output.types, grouping, false), period, open: Agenda::default() }
    }
}

impl Operator for Periods {
    fn add(&mut self, _: usize, rows: &[Batch], _: &mut Given) {
        self.groups.append(rows, |slot, batch, row| self.open.push(times(batch, self.period)[row], slot));
    }

    fn pass(&mut self, _: usize, passed: i64, out: &mut Given) {
        while let Some((_, slots)) = self.open.pop_if(|period| period < passed) {
            for slot in slots {
                self.groups.give(slot, &[], &mut out.rows);
                self.groups.release(slot);
            }
        }
        self.groups.compact(self.open.slots_mut());
    }

    fn due(&self, _: usize) -> Option<i64> {
        self.open.first()?.checked_add(1)
    }

    fn save(&mut self, out: &mut Vec<u8>) {
        seal(out, |out| self.open.save(out, |slot, out| self.groups.save(slot, out)));
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        unseal(saved, |saved| Agenda::load(saved, |saved| self.groups.restore(saved)).map(|open| self.open = open))
    }

    fn size(&self) -> usize {
        self.groups.size() + self.open.size()
    }
}
