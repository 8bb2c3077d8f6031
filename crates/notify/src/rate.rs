//! Keeps a channel within its `rate`, over every stretch of time of that length.

use std::collections::VecDeque;

use tidewatch_engine::outbox::Rate;

/// Times are those of the database's clock.
pub struct Pace {
    rate: Option<Rate>,
    /// When each recent group of attempts stops counting, and its size.
    recent: VecDeque<(i64, usize)>,
    spent: usize,
}

impl Pace {
    pub fn new(rate: Option<Rate>) -> Self {
        Self { rate, recent: VecDeque::new(), spent: 0 }
    }

    /// How many attempts may start now.
    pub fn allowance(&mut self, now: i64) -> usize {
        while let Some((_, count)) = self.recent.pop_front_if(|(until, _)| *until <= now) {
            self.spent -= count;
        }
        self.rate.map_or(usize::MAX, |rate| rate.messages as usize - self.spent)
    }

    pub fn spend(&mut self, now: i64, count: usize) {
        if let Some(rate) = self.rate.filter(|_| count > 0) {
            self.recent.push_back((now.saturating_add(rate.period), count));
            self.spent += count;
        }
    }

    /// When there will be an allowance again, if there is none.
    pub fn held_until(&self) -> Option<i64> {
        self.recent
            .front()
            .filter(|_| self.rate.is_some_and(|rate| rate.messages as usize == self.spent))
            .map(|first| first.0)
    }
}
