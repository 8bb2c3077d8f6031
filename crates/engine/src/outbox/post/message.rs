//! A message that has been taken, and the report on it.

use std::sync::Arc;

use tidewatch_sql::catalog::{Definition, Notification};
use tidewatch_types::{Field, Row, Zone};

use super::Outbox;
use super::lanes::Lane;
use crate::outbox::Report;

/// One message for one device. If it is dropped with no report it is due again, and no attempt is counted.
pub struct Message {
    /// The same in every attempt, as are its notifications.
    pub id: i64,
    pub kind: Arc<NotificationType>,
    pub subscriber: String,
    pub device: String,
    pub channel: String,
    pub address: String,
    pub locale: Option<String>,
    /// The subscriber's.
    pub zone: Zone,
    /// How many came before this one.
    pub attempts: u32,
    /// There is one, unless it is a digest. Each has a value for each of the kind's fields, and then its ROWTIME.
    pub notifications: Vec<Row>,
    pub(super) ticket: Ticket,
}

/// A notification's definition. Messages share one for as long as that stays the same.
#[derive(Debug)]
pub struct NotificationType {
    pub name: String,
    /// The [standard columns](crate::outbox::STANDARD_COLUMNS), and then its own.
    pub fields: Vec<Field>,
    pub settings: Notification,
}

/// How an attempt ended. An error is shown in `tidewatch.deliveries`, so it must hold no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Sent,
    /// It is tried again, as far as the channel's `retry` goes.
    Failed(String),
    /// It would be no use to try again.
    Refused(String),
}

/// Holds a message's place in its lane.
pub(super) struct Ticket {
    pub outbox: Outbox,
    pub id: i64,
    pub lane: Lane,
    pub taken_at: i64,
    pub outcome: Option<Outcome>,
}

impl Message {
    /// The report is committed soon, along with others. `FLUSH` waits for that.
    pub fn report(mut self, outcome: Outcome) {
        self.ticket.outcome = Some(outcome);
    }
}

impl NotificationType {
    pub(super) fn of(definition: &Definition) -> Self {
        let fields = definition.columns.iter().map(|column| column.field.clone()).collect();
        Self {
            name: definition.full_name(),
            fields,
            settings: definition.as_notification().cloned().unwrap_or_default(),
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let (committer, office) = (self.outbox.committer(), self.outbox.office());
        let mut queue = office.queue.lock();
        queue.lanes.leave(self.lane);
        match self.outcome.take() {
            // Whoever moves a stopped clock on seeing an attempt cannot know whether it has been reported yet.
            Some(outcome) if committer.clock.is_stopped() => {
                office.report(self.id, Report::Tried(outcome, self.taken_at))
            }
            Some(outcome) => office.report(self.id, Report::Tried(outcome, committer.clock.now())),
            None => {
                let root = queue.catch_up(committer);
                queue.put_back(&root, self.id);
            }
        }
        office.news.send_replace(());
    }
}
