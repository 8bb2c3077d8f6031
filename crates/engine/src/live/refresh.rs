//! System tables that change with no write: the clock, and the lists of templates, operators, streams, sinks and objects. Each is
//! brought up to date before it is read, and every so often while a live query reads it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tidewatch_plan::CLOCK;
use tidewatch_sql::catalog::{COLUMNS, DEPENDENCIES, OBJECTS, OPERATORS, PROCESSES, SINKS, STREAMS, TEMPLATES};
use tidewatch_types::{Result, TableId};
use tokio::time::Instant;

use super::inventory;
use super::queue::Command;
use crate::committer::Committer;
use crate::streams::Sweep;

pub(super) const TICK: Duration = Duration::from_millis(100);
const SLOW_TICK: Duration = Duration::from_millis(500);
const REFRESHED: [(TableId, Duration); 9] = [
    (CLOCK, TICK),
    (TEMPLATES, SLOW_TICK),
    (OPERATORS, SLOW_TICK),
    (STREAMS, SLOW_TICK),
    (SINKS, SLOW_TICK),
    (PROCESSES, SLOW_TICK),
    (OBJECTS, SLOW_TICK),
    (COLUMNS, SLOW_TICK),
    (DEPENDENCIES, SLOW_TICK),
];
/// A refresh that is costly to follow comes less often, so that it takes at most one part in this many of the time.
const REST: u32 = 5;

/// Keeps a table refreshed for as long as a clone of it lives.
#[derive(Clone)]
pub(super) struct Interest(Arc<TableId>);

#[derive(Default)]
pub(super) struct Refreshers {
    interests: Mutex<HashMap<TableId, Weak<TableId>>>,
    /// The version of the catalog that each of the [inventory]'s tables lists.
    pub listed: Mutex<HashMap<TableId, u64>>,
}

impl Refreshers {
    /// None if the table changes only by writes.
    pub fn interest(&self, committer: &Arc<Committer>, table: TableId) -> Option<Interest> {
        let (_, period) = REFRESHED.into_iter().find(|(refreshed, _)| *refreshed == table)?;
        let mut all = self.interests.lock();
        let known = all.entry(table).or_default();
        Some(Interest(known.upgrade().unwrap_or_else(|| {
            let interest = Arc::new(table);
            *known = Arc::downgrade(&interest);
            if table != CLOCK || !committer.clock.is_stopped() {
                tokio::spawn(keep_refreshing(Arc::downgrade(committer), known.clone(), period));
            }
            interest
        })))
    }

    pub fn is_wanted(&self, table: TableId) -> bool {
        self.interests.lock().get(&table).is_some_and(|interest| interest.strong_count() > 0)
    }
}

impl Interest {
    pub fn table(&self) -> TableId {
        *self.0
    }
}

/// Does nothing to a table that changes only by writes.
pub(super) async fn refresh(committer: &Committer, table: TableId) -> Result<()> {
    match table {
        CLOCK => committer.tick().await,
        TEMPLATES => {
            let rows = committer.live().ask(Command::Describe).await?;
            committer.replace_rows(TEMPLATES, |_| rows).await
        }
        OPERATORS => super::operators::refresh(committer).await,
        STREAMS => {
            committer.move_watermarks(Sweep::All).await?;
            committer.replace_rows(STREAMS, |root| committer.streams.describe(root, committer.clock.now())).await
        }
        SINKS => committer.replace_rows(SINKS, |root| crate::sinks::describe(committer, root)).await,
        PROCESSES => committer.replace_rows(PROCESSES, |_| committer.live().processes()).await,
        OBJECTS | COLUMNS | DEPENDENCIES => inventory::refresh(committer, table).await,
        _ => Ok(()),
    }
}

async fn keep_refreshing(committer: Weak<Committer>, interest: Weak<TableId>, period: Duration) -> Option<()> {
    let mut pause = period;
    loop {
        tokio::time::sleep(pause).await;
        let (committer, table, began) = (committer.upgrade()?, *interest.upgrade()?, Instant::now());
        if let Err(error) = refresh(&committer, table).await {
            pause = committer.rest_after(&error, began.into_std())?;
            continue;
        }
        committer.live().ask(Command::Flush).await.ok()?;
        pause = period.max(began.elapsed() * (REST - 1));
    }
}
