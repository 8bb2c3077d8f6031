//! How much a client may ask for and how much may pile up, and the errors for going past that.

use std::fmt;
use std::str::FromStr;

use tidewatch_store::size_of_rows;
use tidewatch_types::{Batch, Error, Result, SqlState};

use crate::{Database, Timeout};

/// About what a table's row takes besides its values: its allocation, its key, and the record of its change.
pub(crate) const ROW_OVERHEAD: usize = 96;

/// Each error's hint names the flag of `tidewatch serve` that sets the limit.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The text of a statement, or of several that are sent as one.
    pub statement_size: Size,
    /// It does not bind a subscription, or a `COPY` while that is being fed.
    pub statement_timeout: Timeout,
    /// For a server to apply, by [`Session::patience`](crate::Session::patience).
    pub idle_transaction_timeout: Timeout,
    /// The rows that one transaction writes, or one rule in a commit.
    pub transaction_size: Size,
    pub subscriptions: usize,
    /// For each user whose role is not a superuser, and has no `SUBSCRIPTION LIMIT`.
    pub user_subscriptions: usize,
    /// In one session.
    pub cursors: usize,
    /// In one session.
    pub prepared_statements: usize,
    /// The batches that wait behind one rule's failure. Past it, writes that would set the rule off are refused.
    pub rule_backlog: Size,
    /// Of one notification. Past it, the rest wait in its stream.
    pub pending_messages: usize,
    pub idempotency_keys: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            statement_size: Size(16 << 20),
            statement_timeout: Timeout::from_minutes(5),
            idle_transaction_timeout: Timeout::from_minutes(60),
            transaction_size: Size(4 << 30),
            subscriptions: 20_000_000,
            user_subscriptions: 100_000,
            cursors: 1_000_000,
            prepared_statements: 10_000,
            rule_backlog: Size(1 << 30),
            pending_messages: 2_000_000,
            idempotency_keys: 20_000_000,
        }
    }
}

impl Limits {
    pub(crate) fn check_statement(&self, sql: &str) -> Result<()> {
        if sql.len() <= self.statement_size.0 {
            return Ok(());
        }
        let advice = "Send data as parameters or by COPY";
        Err(too_large("the statement is too long", self.statement_size, advice, "--max-statement-size"))
    }

    /// Fails unless a session that has so many may have another.
    pub fn check_cursors(&self, open: usize) -> Result<()> {
        if open < self.cursors {
            return Ok(());
        }
        Err(too_many("too many cursors", self.cursors, "Close some", "--max-cursors"))
    }

    /// Fails unless a session that has so many may have another.
    pub fn check_prepared_statements(&self, held: usize) -> Result<()> {
        if held < self.prepared_statements {
            return Ok(());
        }
        let flag = "--max-prepared-statements";
        Err(too_many("too many prepared statements", self.prepared_statements, "Deallocate some", flag))
    }
}

impl Database {
    pub fn limits(&self) -> &Limits {
        &self.committer().limits
    }

    /// A line for each thing that has piled up past its bound. None of them quotes a row.
    pub fn backlogs(&self) -> Vec<String> {
        let (committer, root) = (self.committer(), self.committer().published());
        let keys = crate::publish::has_no_room(&root, committer.clock.now(), self.limits());
        let keys = keys.then(|| "idempotency keys: full".to_owned());
        let messages = committer.office().held_up(&root).into_iter();
        let messages = messages.map(|name| format!("notification {name}: too many pending messages"));
        let sinks = crate::sinks::holding_retention(&root).map(|name| format!("sink {name}: holds back retention"));
        keys.into_iter().chain(messages).chain(sinks).collect()
    }
}

/// For a request that could never succeed as it is.
pub fn too_large(message: &str, limit: Size, advice: &str, flag: &str) -> Error {
    exceeded(SqlState::PROGRAM_LIMIT_EXCEEDED, message, limit, advice, flag)
}

/// For a request that may succeed once there is room.
pub(crate) fn too_many(message: &str, limit: impl fmt::Display, advice: &str, flag: &str) -> Error {
    exceeded(SqlState::CONFIGURATION_LIMIT_EXCEEDED, message, limit, advice, flag)
}

/// The one form of all these errors.
pub fn exceeded(code: SqlState, message: &str, limit: impl fmt::Display, advice: &str, flag: &str) -> Error {
    Error::new(code, message)
        .with_detail(format!("The limit is {limit}."))
        .with_hint(format!("{advice}, or raise the server's {flag}."))
}

/// A number of bytes, which reads and shows as `64MB` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        tidewatch_sql::parse_size(text).map(Self).ok_or("expected a size such as 512kB, 64MB or 2GB")
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [("GB", 30), ("MB", 20), ("kB", 10)];
        let (unit, shift) = units.into_iter().find(|(_, shift)| self.0.trailing_zeros() >= *shift).unwrap_or(("B", 0));
        write!(f, "{}{unit}", self.0 >> shift)
    }
}

/// The bytes that a transaction holds until it ends.
#[derive(Clone, Copy, Default)]
pub(crate) struct Weight(pub usize);

impl Weight {
    pub fn add(&mut self, bytes: usize, limits: &Limits) -> Result<()> {
        self.0 += bytes;
        if self.0 <= limits.transaction_size.0 {
            return Ok(());
        }
        let advice = "Write it in several transactions, as tidewatch load --in-parts does";
        Err(too_large("the transaction is too large", limits.transaction_size, advice, "--max-transaction-size"))
    }

    /// A stream's rows stay in their columns, and cost no more than their values.
    pub fn add_rows(&mut self, batch: &Batch, is_stream: bool, limits: &Limits) -> Result<()> {
        self.add(size_of_rows(batch) + if is_stream { 0 } else { batch.rows * ROW_OVERHEAD }, limits)
    }
}
