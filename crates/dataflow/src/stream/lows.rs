//! The least value of a column among rows that each leave at a time of their own.

use std::collections::BTreeMap;

use tidewatch_types::{Column, Result};

use super::timed::saved::{Reader, put_count, put_int};

/// Values by the time until which they stay. One that another outlasts and undercuts is not kept, so both rise together.
#[derive(Default)]
pub(super) struct Lows(BTreeMap<i64, i64>);

impl Lows {
    pub fn add(&mut self, values: &Column, until: &Column, rows: usize) {
        let mut last = None;
        for row in 0..rows {
            let pair = until.get(row).as_int().zip(values.get(row).as_int());
            if let Some((until, value)) = pair.filter(|_| pair != last) {
                self.insert(until, value);
                last = pair;
            }
        }
    }

    fn insert(&mut self, until: i64, value: i64) {
        if self.0.range(until..).next().is_some_and(|(_, &later)| later <= value) {
            return;
        }
        while let Some((&earlier, _)) = self.0.range(..until).next_back().filter(|(_, other)| **other >= value) {
            self.0.remove(&earlier);
        }
        self.0.insert(until, value);
    }

    pub fn pass(&mut self, passed: i64) {
        while let Some(first) = self.0.first_entry().filter(|first| *first.key() < passed) {
            first.remove();
        }
    }

    pub fn least(&self) -> Option<i64> {
        self.0.values().next().copied()
    }

    /// The least frontier at which the least value changes.
    pub fn due(&self) -> Option<i64> {
        self.0.keys().next().map(|until| until.saturating_add(1))
    }

    pub fn size(&self) -> usize {
        self.0.len() * 3 * size_of::<i64>()
    }

    pub fn save(&self, out: &mut Vec<u8>) {
        put_count(self.0.len(), out);
        self.0.iter().flat_map(|(until, value)| [until, value]).for_each(|&int| put_int(int, out));
    }

    pub fn restore(saved: &mut Reader<'_>) -> Result<Self> {
        (0..saved.count()?).map(|_| Ok((saved.int()?, saved.int()?))).collect::<Result<_>>().map(Self)
    }
}
