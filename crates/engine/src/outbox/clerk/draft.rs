//! One step's copy of the database, and the ways in which the clerk writes to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidewatch_sql::catalog::{DELIVERIES, DELIVERY_CONTENTS, NOTIFICATIONS, THROTTLES};
use tidewatch_store::{RowChange, Table};
use tidewatch_types::{Result, Row, TableId};

use super::books::Books;
use crate::outbox::delivery::{Delivery, Status, content_row, contents};
use crate::outbox::ledger::Progress;
use crate::root::Root;
use crate::system_tables::key;
use crate::transaction::Transaction;

pub(super) struct Draft<'a> {
    /// The database as the step found it.
    pub base: &'a Arc<Root>,
    pub root: Root,
    pub now: i64,
    pub books: &'a mut Books,
    /// That of the notifications whose rows are to change.
    progress: BTreeMap<TableId, Progress>,
}

impl<'a> Draft<'a> {
    pub fn new(base: &'a Arc<Root>, now: i64, books: &'a mut Books) -> Self {
        books.follow(base);
        Self { base, root: Root::clone(base), now, books, progress: BTreeMap::new() }
    }

    pub fn table(&mut self, id: TableId) -> &mut Table {
        self.root.system_table_mut(id)
    }

    pub fn progress(&mut self, notification: TableId) -> &mut Progress {
        let stored = || Progress::row_in(self.base, notification).map(Progress::read).unwrap_or_default();
        self.progress.entry(notification).or_insert_with(stored)
    }

    /// The row of a message, as the step has left it so far.
    pub fn row(&self, id: i64) -> Option<Row> {
        Delivery::row_in(&self.root, id).cloned()
    }

    /// Adds a message, or replaces the one with its id.
    pub fn put(&mut self, delivery: Delivery<'_>) {
        if let Some(old) = self.table(DELIVERIES).put(key([delivery.id.into()]), delivery.to_row()) {
            let old = Delivery::read(&old);
            self.books.enter(&old, false);
            self.count(&old, -1);
        }
        self.books.enter(&delivery, true);
        self.count(&delivery, 1);
    }

    /// Adds to the total of the messages that have finished as this one has.
    pub fn count(&mut self, delivery: &Delivery<'_>, more: i64) {
        if delivery.status != Status::Pending {
            self.progress(delivery.stream()).totals[delivery.status as usize] += more;
        }
    }

    pub fn change(&mut self, id: i64, change: impl for<'r> FnOnce(Delivery<'r>) -> Delivery<'r>) {
        if let Some(row) = self.row(id) {
            self.put(change(Delivery::read(&row)));
        }
    }

    pub fn add_content(&mut self, id: i64, ordinal: i64, packed: &[u8]) {
        self.table(DELIVERY_CONTENTS).put(key([id.into(), ordinal.into()]), content_row(id, ordinal, packed));
    }

    /// Forgets a message. The totals go on counting it.
    pub fn remove(&mut self, id: i64) {
        if let Some(old) = self.table(DELIVERIES).take(&key([id.into()])) {
            self.books.enter(&Delivery::read(&old), false);
        }
        for ordinal in contents(&self.root, id).map(|(ordinal, _)| ordinal).collect::<Vec<_>>() {
            self.table(DELIVERY_CONTENTS).take(&key([id.into(), ordinal.into()]));
        }
    }

    pub fn into_transaction(mut self) -> Result<Transaction> {
        for (id, progress) in std::mem::take(&mut self.progress) {
            if let Some(old) = Progress::row_in(self.base, id) {
                self.table(NOTIFICATIONS).overwrite(&RowChange::update(old.clone(), progress.to_row(old.values())));
            }
        }
        self.books.seen = Some(self.root.tables[&DELIVERIES].clone());
        let mut transaction = Transaction::optimistic(self.base.clone(), self.now);
        for id in [DELIVERIES, DELIVERY_CONTENTS, THROTTLES, NOTIFICATIONS] {
            let (old, new) = (&self.base.tables[&id], &self.root.tables[&id]);
            let change = |key| RowChange { old: old.get(key).cloned(), new: new.get(key).cloned() };
            let changes: Vec<_> = old.changed_keys(new).map(change).collect();
            if !changes.is_empty() {
                *transaction.table_mut(id)? = Table::clone(new);
                transaction.note_changes(id, changes);
            }
        }
        Ok(transaction)
    }
}
