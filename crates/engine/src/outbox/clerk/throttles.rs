//! The rows of `tidewatch.throttles`: for each notification, device and key, when the next message may go.

use tidewatch_sql::catalog::THROTTLES;
use tidewatch_types::key::KeyRange;
use tidewatch_types::{Row, Value};

use super::draft::Draft;
use super::{STEP_ROWS, short_key};
use crate::outbox::delivery::Delivery;
use crate::system_tables::{integer, key};

const UNTIL: usize = 2;

impl Draft<'_> {
    /// Whether a message may go. If so, no other with its key may for `period`.
    pub fn pass_throttle<'v>(&mut self, it: &Delivery<'v>, by: impl Iterator<Item = Value<'v>>, period: i64) -> bool {
        let bytes = short_key([it.subscriber.into(), it.device.into()].into_iter().chain(by));
        let columns = [it.type_id.into(), Value::Bytes(bytes.into())];
        let key = key(columns.iter().map(Value::borrowed));
        let passes = self.root.tables[&THROTTLES].get(&key).is_none_or(|row| until(row) <= it.created);
        if passes {
            let row = columns.into_iter().chain([it.created.saturating_add(period).into()]).collect();
            self.table(THROTTLES).put(key, row);
        }
        passes
    }

    /// Forgets those that have ended by a time. Says whether it got to them all.
    pub fn end_throttles(&mut self, time: i64) -> bool {
        let ended: Vec<_> = self.throttles().take_while(|row| until(row) <= time).take(STEP_ROWS).cloned().collect();
        ended.iter().for_each(|row| drop(self.table(THROTTLES).take(&key(row.values().take(UNTIL)))));
        ended.len() < STEP_ROWS
    }

    pub fn next_throttle_end(&self) -> Option<i64> {
        self.throttles().next().map(until)
    }

    /// In the order in which they end.
    fn throttles(&self) -> impl Iterator<Item = &Row> {
        self.root.tables[&THROTTLES].scan(&[UNTIL], &KeyRange::prefixed(&[])).into_iter().flatten().map(|(_, row)| row)
    }
}

fn until(row: &Row) -> i64 {
    integer(row, UNTIL).unwrap_or_default()
}
