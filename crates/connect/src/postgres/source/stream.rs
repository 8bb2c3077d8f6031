//! Following the slot: a commit here for each transaction upstream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use pgwire::messages::copy::CopyData;
use pgwire::messages::{PgWireBackendMessage as Backend, PgWireFrontendMessage as Frontend};
use tidewatch_engine::sources::{Edit, Layout, Origin, Publication, Replication, Status, explain};
use tidewatch_types::format::quote_identifier;
use tidewatch_types::{Error, Result, SqlState};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep};

use super::copy::Copy;
use super::pgoutput::{Change, Decoder, Message, standby_status};
use super::position::{LSN, Lsn, Position, lsn_part, table_part};
use super::survey::{self, Survey};
use crate::link::Link;
use crate::postgres::connection::{Connection, Purpose};
use crate::postgres::wire::malformed;

/// How often the position is confirmed upstream, and committed if it has moved with no change to the tables.
const TICK: Duration = Duration::from_millis(500);
/// Upstream's catalog is surveyed this often, unless that would take more than one part in `REST` of the time.
const SURVEY: Duration = Duration::from_secs(1);
const REST: u32 = 20;

pub struct Stream<'a> {
    link: &'a mut Link,
    connection: Connection,
    publication: &'a Publication,
    position: Position,
    decoder: Decoder,
    /// A copy that waits for the stream to reach its place in the log.
    copy: Option<Copy>,
    /// Every transaction before it is committed, or is among the edits.
    reached: Lsn,
    edits: Vec<(Arc<Layout>, Edit)>,
    is_in_transaction: bool,
    /// A table that the copy covers could not follow, so nothing is committed before that.
    is_held: bool,
    /// Where upstream's log ended at the last survey.
    end: Arc<AtomicU64>,
    watcher: JoinSet<Result<()>>,
}

/// Whether the stream goes on. If not, some table must be copied.
#[derive(PartialEq)]
enum Next {
    Message,
    Copy,
}

impl<'a> Stream<'a> {
    pub fn new(
        link: &'a mut Link,
        connection: Connection,
        publication: &'a Publication,
        position: Position,
        copy: Option<Copy>,
        end: u64,
    ) -> Self {
        let reached = position.lsn.or(copy.as_ref().map(|copy| copy.lsn)).unwrap_or_default();
        let (decoder, edits, is_in_transaction, is_held, watcher) = Default::default();
        let end = Arc::new(end.into());
        Self {
            link,
            connection,
            publication,
            position,
            decoder,
            copy,
            reached,
            edits,
            is_in_transaction,
            is_held,
            end,
            watcher,
        }
    }

    /// Returns once the copy, if there is one, is committed. It gives false if another must be made first.
    pub async fn start(&mut self) -> Result<bool> {
        // The replication commands know no backslash escapes, so this is not `quote_literal`.
        let names = quote_identifier(&self.publication.name).replace('\'', "''");
        let (slot, from) = (&self.publication.slot, self.reached);
        self.commit_copy_before(from).await?;
        self.connection.execute("SET wal_sender_timeout = '30s'").await?;
        let command =
            format!("START_REPLICATION SLOT {slot} LOGICAL {from} (proto_version '1', publication_names '{names}')");
        self.connection.ask(&command).await?;
        let Backend::CopyBothResponse(_) = self.connection.receive().await? else { return Err(malformed()) };
        self.follow_until(|stream| stream.copy.is_none()).await
    }

    /// Returns when a table must be copied.
    pub async fn follow(mut self) -> Result<()> {
        let known = Position { tables: self.position.tables.clone(), ..Position::default() };
        self.watcher.spawn(watch(self.publication.clone(), known, self.end.clone()));
        self.follow_until(|_| false).await.map(drop)
    }

    async fn follow_until(&mut self, is_done: impl Fn(&Self) -> bool) -> Result<bool> {
        let mut ticks = interval_at(Instant::now() + TICK, TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !is_done(self) {
            tokio::select! {
                biased;
                _ = ticks.tick() => self.confirm(true).await?,
                Some(watched) = self.watcher.join_next() => return watched.expect("it does not panic").map(|()| false),
                received = self.connection.receive() => {
                    let Backend::CopyData(CopyData { data, .. }) = received? else {
                        return Err(Error::new(SqlState::CONNECTION_FAILURE, "PostgreSQL has ended the replication"));
                    };
                    if self.take(&data).await? == Next::Copy {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    async fn take(&mut self, data: &[u8]) -> Result<Next> {
        match self.decoder.decode(data, &self.position)? {
            Message::Keepalive { reached, wants_reply } => {
                if !self.is_in_transaction {
                    self.reached = self.reached.max(reached);
                    self.commit_copy_before(self.reached).await?;
                }
                // A server that is shutting down asks until all is confirmed.
                if wants_reply {
                    self.link.intake.settle().await?;
                    self.confirm(false).await?;
                }
            }
            Message::Begin(commit) => {
                self.commit_copy_before(commit).await?;
                self.is_in_transaction = true;
            }
            Message::Change(change) => return self.add(change).await,
            Message::Changes(changes) => {
                for change in changes {
                    if self.add(change).await? == Next::Copy {
                        return Ok(Next::Copy);
                    }
                }
            }
            Message::Commit(end) => {
                (self.reached, self.is_in_transaction) = (end, false);
                if !self.is_held && !self.edits.is_empty() {
                    return self.commit().await;
                }
            }
            Message::Nothing => {}
        }
        Ok(Next::Message)
    }

    async fn add(&mut self, Change { table, edit }: Change) -> Result<Next> {
        match edit {
            Ok(edit) => self.edits.push(edit),
            Err(cause) => return self.go_astray(table, &explain(&cause)).await,
        }
        Ok(Next::Message)
    }

    async fn commit(&mut self) -> Result<Next> {
        let (parts, status) = (vec![lsn_part(Some(self.reached))], self.status());
        match self.link.intake.replicate(Replication { edits: &self.edits, snapshot: None, parts, status }).await? {
            Ok(()) => {
                (self.position.lsn, self.edits) = (Some(self.reached), Vec::new());
                Ok(Next::Message)
            }
            Err(astray) => self.go_astray(self.oid_of(&astray.origin), &astray.cause).await,
        }
    }

    /// Commits the copy, with all that was held back for it, if no transaction that it has can come at or after `next`.
    async fn commit_copy_before(&mut self, next: Lsn) -> Result<()> {
        let Some(Copy { lsn, snapshot, next, covered }) = self.copy.take_if(|copy| copy.lsn <= next) else {
            return Ok(());
        };
        let covered: Vec<_> = covered.iter().map(|oid| &self.position.tables[oid].origin).collect();
        let mut edits = std::mem::take(&mut self.edits);
        edits.retain(|(layout, _)| !covered.contains(&&layout.origin));
        (self.reached, self.is_held) = (self.reached.max(lsn), false);

        let (mut parts, status) = (self.position.parts_for(&next), self.status());
        parts.push(lsn_part(Some(self.reached)));
        let replication = Replication { edits: &edits, snapshot: Some(snapshot), parts, status };
        if let Err(astray) = self.link.intake.replicate(replication).await? {
            self.go_astray(self.oid_of(&astray.origin), &astray.cause).await?;
            return Err(Error::new(SqlState::DATA_CORRUPTED, format!("table {}: {}", astray.origin, astray.cause)));
        }
        self.position = Position { lsn: Some(self.reached), ..next };
        self.decoder.position_changed();
        Ok(())
    }

    /// A table cannot follow a change, so it needs a copy from after that.
    async fn go_astray(&mut self, oid: u32, cause: &str) -> Result<Next> {
        if self.copy.as_ref().is_some_and(|copy| copy.covered.contains(&oid)) {
            self.is_held = true;
            return Ok(Next::Message);
        }
        let table = self.position.tables.get_mut(&oid).expect("the decoder found it there");
        let source = self.link.intake.source().name();
        tracing::info!(source, table = %table.origin, "a source will copy a table again");
        tracing::debug!(source, cause, "why the table could not follow");
        table.is_astray = true;
        self.link.intake.settle().await?;
        self.link.deliver_status(vec![table_part(table)], self.link.intake.status()).await.map(|()| Next::Copy)
    }

    fn oid_of(&self, origin: &Origin) -> u32 {
        self.position.tables.values().find(|table| table.origin == *origin).expect("the edit came from there").oid
    }

    /// Upstream may forget only what comes before the position that is on disk. So a slot that is ahead of that has a gap.
    async fn confirm(&mut self, wants_reply: bool) -> Result<()> {
        let has_news = self.position.lsn != Some(self.reached) || self.link.intake.status() != self.status();
        if has_news && self.copy.is_none() {
            self.link.deliver_status(vec![lsn_part(Some(self.reached))], self.status()).await?;
            self.position.lsn = Some(self.reached);
        }
        let durable = self.link.intake.part(LSN).and_then(|text| Lsn::parse(&text)).unwrap_or_default();
        let status = standby_status(self.reached, durable, wants_reply);
        self.connection.send(Frontend::CopyData(CopyData::new(status.into()))).await
    }

    fn status(&self) -> Status {
        let end = self.end.load(Ordering::Relaxed).max(self.copy.as_ref().map_or(0, |copy| copy.lsn.0));
        Status { position: Some(self.reached.to_string()), lag: end.saturating_sub(self.reached.0), error: None }
    }
}

/// Returns when the publication is no longer as it is `known`.
async fn watch(publication: Publication, known: Position, end: Arc<AtomicU64>) -> Result<()> {
    let (mut connection, mut pause) = (survey::connect(&publication, Purpose::Sql).await?, SURVEY);
    loop {
        sleep(pause).await;
        let began = Instant::now();
        let survey = Survey::take(&mut connection, &publication).await?;
        if !known.has_all(&survey) {
            return Ok(());
        }
        end.store(survey.end, Ordering::Relaxed);
        pause = SURVEY.max(began.elapsed() * REST);
    }
}
