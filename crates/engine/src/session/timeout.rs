//! How long a statement may run and a transaction stand idle: by the server's limits, and by the session's settings.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use tidewatch_types::Error;

use super::Session;
use super::block::Block;
use super::settings::invalid;
use crate::{Limits, Rows};

/// From the largest, in milliseconds.
const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1)];

/// A length of time as PostgreSQL's settings read and show it. A bare number is in milliseconds, and zero is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timeout(u64);

impl Timeout {
    pub(crate) fn from_minutes(minutes: u64) -> Self {
        Self(minutes * 60_000)
    }

    pub fn duration(self) -> Option<Duration> {
        (self.0 > 0).then(|| Duration::from_millis(self.0))
    }
}

impl FromStr for Timeout {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = text.trim().trim_end_matches(char::is_alphabetic);
        let scale = match &text.trim()[number.len()..] {
            "" => Some(1.0),
            "us" => Some(0.001),
            written => UNITS.iter().find(|(unit, _)| *unit == written).map(|&(_, scale)| scale as f64),
        };
        let read = number.trim().parse::<f64>().ok().zip(scale).map(|(number, by)| (number * by).round_ties_even());
        let read = read.filter(|read| (0.0..=f64::from(i32::MAX)).contains(read));
        read.map(|read| Self(read as u64)).ok_or("expected a time such as 500ms, 30s, 5min or 1h, or 0 for no limit")
    }
}

/// In the largest unit that leaves a whole number.
impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|&&(_, scale)| self.0 > 0 && self.0.is_multiple_of(scale)) {
            Some((unit, scale)) => write!(f, "{}{unit}", self.0 / scale),
            None => f.write_str("0"),
        }
    }
}

/// A timeout that the server has, and that a session may set.
#[derive(Clone, Copy, Default)]
pub(super) struct Allowance {
    server: Timeout,
    pub chosen: Option<Timeout>,
}

impl Allowance {
    pub fn new(server: Timeout) -> Self {
        Self { server, chosen: None }
    }

    pub fn choose(&mut self, name: &str, value: &str) -> Result<(), Error> {
        self.chosen = Some(value.parse().map_err(|_| invalid(name, value))?);
        Ok(())
    }

    /// Only a superuser can choose more than the server's.
    pub fn in_force(self, is_superuser: bool) -> Timeout {
        let is_within = |chosen: &Timeout| self.server.0 == 0 || (1..=self.server.0).contains(&chosen.0);
        self.chosen.filter(|chosen| is_superuser || is_within(chosen)).unwrap_or(self.server)
    }

    /// For what the server's own does not bind.
    fn as_chosen(self) -> Option<Duration> {
        self.chosen?.duration()
    }
}

impl Session {
    pub fn limits(&self) -> &Limits {
        self.caller.database.limits()
    }

    /// Starts a statement's time afresh, for a client that comes back for more of its rows.
    pub fn resume(&self, rows: &Rows) {
        if rows.is_endless() { self.time_wait() } else { self.time_work() }
    }

    /// How long a server should wait for its client, before it drops the session and with that what it pins in memory.
    /// It `is_mid_statement` while a query's rows are on their way out, or a `COPY`'s on their way in.
    pub fn patience(&self, is_mid_statement: bool) -> Option<Duration> {
        let scope = self.settings.scope();
        if is_mid_statement || self.transaction.is_some() {
            return scope.in_force(scope.idle_timeout).duration();
        }
        // A block that only follows subscriptions pins nothing, and drivers begin one unasked.
        scope.idle_timeout.as_chosen().filter(|_| matches!(self.block, Block::Explicit | Block::Failed))
    }

    pub(super) fn time_work(&self) {
        let scope = self.settings.scope();
        self.caller.canceller.allow(scope.in_force(scope.statement_timeout).duration());
    }

    /// For a statement that lasts for as long as its client likes.
    pub(super) fn time_wait(&self) {
        self.caller.canceller.allow(self.settings.scope().statement_timeout.as_chosen());
    }
}
