//! The rows of `tidewatch.idempotency_keys`.
//!
//! They are sorted first by the hour in which they were made. So the oldest are at the front, where each new key removes
//! a few, and finding one takes a lookup for each hour that is kept.

use tidewatch_sql::catalog::IDEMPOTENCY_KEYS;
use tidewatch_store::RowChange;
use tidewatch_types::{Result, Row, TableId, Value, row};

use super::Published;
use crate::Limits;
use crate::limits::too_many;
use crate::root::Root;
use crate::system_tables::{id, integer};
use crate::transaction::Transaction;

const HOUR: i64 = 3600 * 1_000_000;
/// For how many whole hours after its own a key is kept.
const HOURS_KEPT: i64 = 24;
const REMOVED_AT_ONCE: usize = 16;
/// The columns after the primary key.
const REQUEST: usize = 3;
const ROWS: usize = 4;
const COMMIT: usize = 5;

/// A hash that nobody can make collide.
pub type Fingerprint = [u8; 16];

/// One sending of a request that may be sent again.
pub struct Attempt {
    /// Of the client's key, and of who the client is.
    pub key: Fingerprint,
    pub request: Fingerprint,
}

impl Attempt {
    pub(super) fn find(&self, root: &Root, target: TableId, now: i64) -> Option<Published> {
        let hour = now.div_euclid(HOUR);
        // The next hour too, for a restart may have set the clock back.
        let kept = (hour - HOURS_KEPT..=hour + 1)
            .find_map(|hour| root.system_row(IDEMPOTENCY_KEYS, self.primary_key(hour, target)))?;
        let is_same = row::cell(kept, REQUEST).value() == bytes(&self.request);
        let [rows, commit] = [ROWS, COMMIT].map(|column| integer(kept, column).unwrap_or(0) as u64);
        Some(if is_same { Published::Before { rows, commit } } else { Published::Otherwise })
    }

    pub(super) fn keep(&self, target: TableId, rows: u64, commit: u64, transaction: &mut Transaction) {
        let hour = transaction.began.div_euclid(HOUR);
        let table = &transaction.root().tables[&IDEMPOTENCY_KEYS];
        let expired = table.rows().take(REMOVED_AT_ONCE).take_while(|row| has_expired(row, hour));
        let mut changes: Vec<_> = expired.cloned().map(RowChange::delete).collect();
        let answer = [bytes(&self.request), Value::Int(rows as i64), Value::Int(commit as i64)];
        changes.push(RowChange::insert(self.primary_key(hour, target).into_iter().chain(answer).collect()));
        transaction.record(IDEMPOTENCY_KEYS, changes);
    }

    fn primary_key(&self, hour: i64, target: TableId) -> [Value<'_>; 3] {
        [Value::Int(hour), id(target), bytes(&self.key)]
    }
}

/// To forget a key before its time could double a request, so a new one is refused instead.
pub(super) fn check_room(root: &Root, now: i64, limits: &Limits) -> Result<()> {
    if !has_no_room(root, now, limits) {
        return Ok(());
    }
    let advice = "Send more rows in each request once older keys expire";
    Err(too_many("too many idempotency keys are kept", limits.idempotency_keys, advice, "--max-idempotency-keys"))
}

pub(crate) fn has_no_room(root: &Root, now: i64, limits: &Limits) -> bool {
    let table = &root.tables[&IDEMPOTENCY_KEYS];
    table.len() >= limits.idempotency_keys
        && table.rows().next().is_none_or(|oldest| !has_expired(oldest, now.div_euclid(HOUR)))
}

fn has_expired(key: &Row, hour: i64) -> bool {
    integer(key, 0).unwrap_or(0) < hour - HOURS_KEPT
}

fn bytes(fingerprint: &Fingerprint) -> Value<'_> {
    Value::Bytes(fingerprint.as_slice().into())
}
