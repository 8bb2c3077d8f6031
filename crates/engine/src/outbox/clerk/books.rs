//! The orders in which the clerk finds its rows of `tidewatch.deliveries`. They are only in memory, and follow the table.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use tidewatch_store::Table;
use tidewatch_types::{Key, TableId, Value};

use crate::outbox::catch_up;
use crate::outbox::delivery::{Delivery, Status};
use crate::root::Root;
use crate::system_tables::key;

/// Messages' ids, each after a time or a commit.
pub(super) type Timeline = BTreeSet<(i64, i64)>;

#[derive(Default)]
pub(super) struct Books {
    /// The table that they agree with.
    pub seen: Option<Arc<Table>>,
    last_id: i64,
    /// The digests that are collecting, by whom they are for and when they are due.
    digests: BTreeMap<(Key, i64), i64>,
    /// The same, for each notification, by when they close.
    pub closings: BTreeMap<(TableId, Closing), Timeline>,
    pub expiries: Timeline,
    /// How many messages of each notification are pending.
    pub pending: BTreeMap<TableId, usize>,
    /// For each way of finishing.
    pub finished: [Timeline; 5],
}

/// What closes a digest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Closing {
    Commit,
    Time,
}

impl Books {
    pub fn follow(&mut self, root: &Root) {
        let mut seen = self.seen.take();
        if seen.is_none() {
            // Receivers tell repeats by the id, so it must not come again when its row has gone or the database is new.
            self.last_id = tidewatch_types::time::now();
        }
        catch_up(&mut seen, root, |old, new| {
            old.into_iter().for_each(|old| self.enter(&Delivery::read(old), false));
            new.into_iter().for_each(|new| self.enter(&Delivery::read(new), true));
        });
        self.seen = seen;
    }

    pub fn new_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }

    /// Enters a row, or strikes it out.
    pub fn enter(&mut self, delivery: &Delivery<'_>, is_there: bool) {
        let Delivery { id, status, .. } = *delivery;
        self.last_id = self.last_id.max(id);
        let mark = |line: &mut Timeline, at| _ = if is_there { line.insert((at, id)) } else { line.remove(&(at, id)) };
        if status != Status::Pending {
            return mark(&mut self.finished[status as usize], delivery.finished.unwrap_or_default());
        }
        let pending = self.pending.entry(delivery.stream()).or_default();
        *pending = if is_there { *pending + 1 } else { *pending - 1 };
        delivery.expires.into_iter().for_each(|expires| mark(&mut self.expiries, expires));
        let Some(due) = delivery.due.filter(|_| delivery.collecting) else { return };
        let (closing, at) = delivery.batch.map_or((Closing::Time, due), |commit| (Closing::Commit, commit));
        mark(self.closings.entry((delivery.stream(), closing)).or_default(), at);
        let key = (digest_key(delivery), due);
        if is_there {
            self.digests.insert(key, id);
        } else if self.digests.get(&key) == Some(&id) {
            self.digests.remove(&key);
        }
    }

    /// The first digest that is collecting messages like this one, among those that are due at these times.
    pub fn digest_for(&self, delivery: &Delivery<'_>, due: RangeInclusive<i64>) -> Option<i64> {
        let key = digest_key(delivery);
        self.digests.range((key.clone(), *due.start())..=(key, *due.end())).next().map(|(_, &id)| id)
    }
}

fn digest_key(it: &Delivery<'_>) -> Key {
    let by = Value::Bytes(it.digest_key.unwrap_or_default().into());
    key([it.type_id.into(), it.subscriber.into(), it.device.into(), it.locale.into(), it.batch.into(), by])
}
