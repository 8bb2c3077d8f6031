//! Replication slots. A slot's name has only letters, digits and underscores, so it needs no quotes.

use std::time::Duration;

use tidewatch_engine::sources::{Abandoned, Publication};
use tidewatch_types::{Error, Result, SqlState};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::position::Lsn;
use crate::link::Backoff;
use crate::postgres::connection::{Connection, Purpose};
use crate::postgres::wire::{Fields, malformed};

/// How long the process that served our last connection gets to notice that it has ended.
const RELEASE: Duration = Duration::from_secs(3);

pub enum Slot {
    Missing,
    /// Upstream has removed the log that it needs.
    Lost,
    /// It has the changes from here on.
    From(Lsn),
}

/// Fails if another connection keeps the slot.
pub async fn find(connection: &mut Connection, name: &str) -> Result<Slot> {
    let sql = format!(
        "SELECT coalesce('in use by process ' || active_pid, \
           CASE WHEN wal_status <> 'lost' AND database = current_database() THEN confirmed_flush_lsn::text END, 'lost') \
         FROM pg_replication_slots WHERE slot_name = '{name}'"
    );
    let deadline = Instant::now() + RELEASE;
    loop {
        match connection.value(&sql).await? {
            None => return Ok(Slot::Missing),
            Some(state) if !state.starts_with("in use") => return Ok(Lsn::parse(&state).map_or(Slot::Lost, Slot::From)),
            Some(state) if Instant::now() >= deadline => {
                return Err(Error::new(SqlState::OBJECT_IN_USE, format!("replication slot {name} is {state}")));
            }
            Some(_) => sleep(Duration::from_millis(20)).await,
        }
    }
}

/// Begins a transaction that sees all that committed before the slot's first change. It waits for those under way.
pub async fn create(connection: &mut Connection, name: &str, is_temporary: bool) -> Result<Lsn> {
    connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    let temporary = if is_temporary { "TEMPORARY" } else { "" };
    connection.ask(&format!("CREATE_REPLICATION_SLOT {name} {temporary} LOGICAL pgoutput (SNAPSHOT 'use')")).await?;
    let row = connection.next_row().await?.ok_or_else(malformed)?;
    while connection.next_row().await?.is_some() {}
    let mut fields = Fields(&row.data);
    fields.value().and_then(|_name| fields.value())?.and_then(Lsn::parse).ok_or_else(malformed)
}

pub async fn remove(connection: &mut Connection, name: &str) -> Result<()> {
    connection.execute(&format!("DROP_REPLICATION_SLOT {name} WAIT")).await
}

/// Drops the slots of sources that are gone, for upstream keeps its log for as long as it has a slot.
#[derive(Default)]
pub struct Slots {
    begun: Vec<String>,
    dropping: JoinSet<Result<()>>,
}

impl Slots {
    /// Their sources have stopped.
    pub fn give_up(&mut self, abandoned: Vec<Abandoned>) {
        let names = abandoned.iter().map(|it| it.publication.slot.clone()).collect();
        let begun = std::mem::replace(&mut self.begun, names);
        for slot in abandoned.into_iter().filter(|it| !begun.contains(&it.publication.slot)) {
            self.dropping.spawn(async move {
                give_up(&slot.publication).await;
                slot.forget().await
            });
        }
        while self.dropping.try_join_next().is_some() {}
    }

    pub async fn finish(self) {
        timeout(RELEASE, self.dropping.join_all()).await.ok();
    }
}

async fn give_up(Publication { server, slot, .. }: &Publication) {
    let attempt = async || {
        let mut connection = Connection::open(server, Purpose::Replication).await?;
        match remove(&mut connection, slot).await {
            Err(error) if error.code == SqlState::UNDEFINED_OBJECT => Ok(()),
            outcome => outcome,
        }
    };
    let Err(error) = attempt().await else { return };
    tracing::warn!(
        slot,
        host = server.host,
        code = error.code.as_str(),
        cause = error.for_log(),
        "a dropped source may have left its slot, which pg_drop_replication_slot drops by hand"
    );
    let mut backoff = Backoff::default();
    // A server that turns us away would do so for good.
    while attempt().await.is_err_and(|error| error.code == SqlState::CONNECTION_FAILURE) {
        sleep(backoff.after_failure()).await;
    }
}
