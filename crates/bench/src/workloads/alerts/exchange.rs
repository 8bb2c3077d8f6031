//! Seeded thresholds and ticks, and the alerts that they must give. Prices are in cents.

use std::fmt::Write;

use bytes::Bytes;
use fastrand::Rng;

use crate::sql;

/// The mean gap between a symbol's thresholds. A high rises half a cent for each tick, so a tick in thirty alerts.
const GAP: u32 = 15;
const SUBSCRIBERS: usize = 100_000;

pub struct Exchange {
    symbols: Vec<Symbol>,
    watches: Vec<Watch>,
    random: Rng,
}

struct Symbol {
    name: String,
    price: u32,
    high: u32,
}

struct Watch {
    symbol: u32,
    target: u32,
}

/// The ticks of some commits of one size, as CSV.
pub struct Tape {
    pub size: usize,
    pub commits: Vec<Bytes>,
}

impl Exchange {
    /// Each threshold is above its symbol's high. More of them reach further up, so they alert no more often.
    pub fn new(symbols: usize, watches_per_symbol: u32) -> Self {
        let mut random = Rng::with_seed(5);
        let symbol = |number| {
            let high = random.u32(2_000..50_000);
            // In the long run, this is how far a walk like ours stays under its high.
            let fall = (-38.0 * random.f64().ln()) as u32;
            Symbol { name: format!("S{number:04}"), price: high.saturating_sub(fall), high }
        };
        let symbols = Vec::from_iter((0..symbols).map(symbol));
        let watch = |_| {
            let symbol = random.usize(..symbols.len());
            Watch { symbol: symbol as u32, target: symbols[symbol].high + random.u32(1..=GAP * watches_per_symbol) }
        };
        let watches = (0..symbols.len() * watches_per_symbol as usize).map(watch).collect();
        Self { symbols, watches, random }
    }

    pub fn thresholds(&self) -> usize {
        self.watches.len()
    }

    /// The tables to load before the first tick, each with its rows.
    pub fn tables(&self) -> [(&'static str, Bytes); 2] {
        let highs = self.symbols.iter().map(|symbol| format!("{},{}", symbol.name, dollars(symbol.high)));
        let watches = self.watches.iter().enumerate().map(|(id, Watch { symbol, target })| {
            format!("{id},user{},{},{}", id % SUBSCRIBERS, self.symbols[*symbol as usize].name, dollars(*target))
        });
        [("highs", sql::csv(highs)), ("watches", sql::csv(watches))]
    }

    /// The next ticks. Each moves a random symbol by up to ten cents down or eleven up.
    pub fn tape(&mut self, commits: usize, size: usize) -> Tape {
        let commit = |_| {
            let mut csv = String::new();
            for _ in 0..size {
                let at = self.random.usize(..self.symbols.len());
                let symbol = &mut self.symbols[at];
                symbol.price = symbol.price.saturating_add_signed(self.random.i32(-10..=11));
                symbol.high = symbol.high.max(symbol.price);
                _ = writeln!(csv, "{},{}", symbol.name, dollars(symbol.price));
            }
            csv.into()
        };
        Tape { size, commits: (0..commits).map(commit).collect() }
    }

    /// How many alerts the ticks so far must have given. It does not matter how they were parted into commits.
    pub fn alerts(&self) -> usize {
        self.watches.iter().filter(|watch| watch.target <= self.symbols[watch.symbol as usize].high).count()
    }
}

fn dollars(cents: u32) -> impl std::fmt::Display {
    std::fmt::from_fn(move |out| write!(out, "{}.{:02}", cents / 100, cents % 100))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_ticks_in_a_hundred_alert_both_early_and_late() {
        let mut exchange = Exchange::new(500, 200);
        for ticks in [5_000, 300_000] {
            let before = exchange.alerts();
            exchange.tape(1, ticks);
            assert!((2..6).contains(&((exchange.alerts() - before) * 100 / ticks)));
        }
    }
}
