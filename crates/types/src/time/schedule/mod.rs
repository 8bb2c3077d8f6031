//! Schedules, written as an iCalendar start and recurrence (RFC 5545).
//!
//! A [recurrence] knows only local times. Here they become instants: one that daylight saving repeats is its first
//! instant, and one that it skips is the end of the gap.

mod parse;
mod recurrence;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use self::recurrence::Recurrence;
use super::{SECOND, Zone};
use crate::Result;

/// A set of instants, its *occurrences*, each on a whole second.
#[derive(Debug)]
pub struct Schedule {
    zone: Zone,
    recurrence: Option<Recurrence>,
    /// The recurrence has nothing after this.
    until: i64,
    /// Occurrences besides those of the recurrence, in order.
    added: Vec<i64>,
    excluded: Vec<RangeInclusive<i64>>,
}

impl Schedule {
    /// `zone` is that of a start which names none. It has no bearing on whether the text is valid.
    pub fn parse(text: &str, zone: &Zone) -> Result<Self> {
        parse::schedule(text, zone)
    }

    /// The first occurrence that is later than `after`.
    pub fn next(&self, mut after: i64) -> Option<i64> {
        loop {
            let added = self.added.get(self.added.partition_point(|&added| added <= after)).copied();
            let next = added.into_iter().chain(self.next_recurring(after)).min()?;
            match self.excluded.iter().find(|excluded| excluded.contains(&next)) {
                Some(excluded) => after = *excluded.end(),
                None => return Some(next),
            }
        }
    }

    /// The last occurrence that is later than `after`, and no later than `through`.
    pub fn latest(&self, after: i64, mut through: i64) -> Option<i64> {
        let mut latest = self.next(after).filter(|&first| first <= through)?;
        // There is seldom a second. If there is, the time that is left is halved until none remains.
        let mut probe = latest;
        while latest < through {
            match self.next(probe).filter(|&next| next <= through) {
                Some(next) => latest = next,
                None => through = probe,
            }
            probe = latest + (through - latest) / 2;
        }
        Some(latest)
    }

    fn next_recurring(&self, after: i64) -> Option<i64> {
        let from = after.saturating_add(self.zone.offset_at(after)).div_euclid(SECOND) + 1;
        let mut instants = self.recurrence.as_ref()?.times_from(from).map(|it| self.zone.first_reaches(it * SECOND));
        instants.find(|&instant| instant > after).filter(|&instant| instant <= self.until)
    }
}
