//! Copying tables as of one place in upstream's log. The rows stay here, unseen, until one commit has them all.

use std::time::{Duration, Instant};

use tidewatch_engine::sources::{Publication, Snapshot, Status};
use tidewatch_types::format::quote_identifier;
use tidewatch_types::{Error, Result, Row, SqlState};

use super::position::{Lsn, Position};
use super::slot;
use super::survey::{Published, Survey};
use crate::link::Link;
use crate::postgres::connection::Connection;
use crate::postgres::wire::Fields;

const PROGRESS: Duration = Duration::from_millis(500);

pub struct Copy {
    pub lsn: Lsn,
    pub snapshot: Snapshot,
    /// The position once it is committed.
    pub next: Position,
    /// The oids of the tables here that it replaces or drops.
    pub covered: Vec<u32>,
}

pub struct Copier<'a> {
    pub link: &'a mut Link,
    pub connection: &'a mut Connection,
    pub publication: &'a Publication,
    /// With no place in the log, every table is copied, and the source's slot is made.
    pub position: &'a Position,
    pub upstream: &'a str,
    /// What the source's status goes on showing.
    pub trouble: Option<String>,
}

impl Copier<'_> {
    /// `foreseen` is a recent survey, by which most failures are found before any work is done.
    pub async fn copy(mut self, foreseen: &Survey) -> Result<Copy> {
        let (position, is_whole) = (self.position, self.position.lsn.is_none());
        let is_due = |table: &&Published| is_whole || !position.has(table);
        self.link.intake.check_shapes(&position.shapes(foreseen, self.upstream))?;
        lock(self.connection, self.publication, foreseen.tables.iter().filter(is_due)).await?;
        let bytes = foreseen.tables.iter().filter(is_due).map(|table| table.bytes).sum();
        self.report("copying: waiting for PostgreSQL's open transactions to end".into(), bytes).await?;

        let name = format!("{}{}", self.publication.slot, if is_whole { "" } else { "_new" });
        // The slot of an attempt that was cut off goes with the process that served it.
        slot::find(self.connection, &name).await?;
        let lsn = slot::create(self.connection, &name, !is_whole || !self.link.intake.is_durable()).await?;
        let survey = Survey::take(self.connection, self.publication).await?;
        lock(self.connection, self.publication, survey.tables.iter().filter(is_due)).await?;
        self.check_not_rewritten(survey.tables.iter().filter(is_due)).await?;

        let (mut rows, mut reported) = (Vec::new(), Instant::now());
        let mut bytes: u64 = survey.tables.iter().filter(is_due).map(|table| table.bytes).sum();
        for table in &survey.tables {
            if is_due(&table) {
                bytes -= table.bytes;
                rows.push(Some(self.read(table, bytes, &mut reported).await?));
            } else {
                rows.push(None);
            }
        }
        self.connection.execute("COMMIT").await?;
        if !is_whole {
            slot::remove(self.connection, &name).await?;
        }

        let shapes = position.shapes(&survey, self.upstream);
        let kept: Vec<_> = survey.tables.iter().filter(|table| !is_due(table)).map(|table| table.oid).collect();
        let covered = position.tables.keys().copied().filter(|oid| !kept.contains(oid)).collect();
        let as_copied = |it: Published| (it.oid, if is_due(&&it) { it } else { position.tables[&it.oid].clone() });
        let tables = survey.tables.into_iter().map(as_copied).collect();
        let next = Position { lsn: Some(lsn), upstream: Some(self.upstream.into()), tables };
        Ok(Copy { lsn, snapshot: Snapshot { shapes, rows, is_first: position.upstream.is_none() }, next, covered })
    }

    /// `later` is the size of the tables that come after it.
    async fn read(&mut self, table: &Published, later: u64, reported: &mut Instant) -> Result<Vec<Row>> {
        let (reader, mut rows, mut packed) = (table.reader(), Vec::new(), Vec::new());
        self.connection.ask(&table.select()).await?;
        while let Some(row) = self.connection.next_row().await? {
            let mut values = Fields(&row.data);
            packed.clear();
            (0..reader.fields.len()).try_for_each(|column| reader.pack(column, values.value()?, &mut packed))?;
            rows.push(Row::from_packed(&packed));
            if reported.elapsed() >= PROGRESS {
                let (done, all) = (rows.len() as u64, table.rows);
                let of = if all > done { format!(" of about {all}") } else { String::new() };
                let left = table.bytes / all.max(1) * all.saturating_sub(done);
                self.report(format!("copying {}: {done}{of} rows", table.origin), later + left).await?;
                *reported = Instant::now();
            }
        }
        Ok(rows)
    }

    /// To a snapshot, a table that was truncated or rewritten after it looks empty.
    async fn check_not_rewritten(&mut self, tables: impl Iterator<Item = &Published>) -> Result<()> {
        let oids: Vec<_> = tables.flat_map(|table| &table.members).map(u32::to_string).collect();
        let sql = format!(
            "SELECT relname FROM pg_class WHERE oid = ANY ('{{{}}}') \
             AND relkind = 'r' AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid)",
            oids.join(",")
        );
        let Some(name) = self.connection.value(&sql).await? else { return Ok(()) };
        Err(Error::new(SqlState::SERIALIZATION_FAILURE, format!("table \"{name}\" was rewritten as the copy began")))
    }

    /// A source that is copying always has some lag.
    async fn report(&mut self, position: String, bytes: u64) -> Result<()> {
        let status = Status { position: Some(position), lag: bytes.max(1), error: self.trouble.clone() };
        self.link.deliver_status(Vec::new(), status).await
    }
}

/// Keeps tables from being altered until the transaction ends, and fails unless all their rows may be read.
pub async fn lock(
    connection: &mut Connection,
    publication: &Publication,
    tables: impl Iterator<Item = &Published>,
) -> Result<()> {
    let sql: String = tables.map(|table| format!("{} LIMIT 0;", table.select())).collect();
    let user = quote_identifier(&publication.server.user);
    connection.execute(&sql).await.map_err(|error| match error.code {
        SqlState::INSUFFICIENT_PRIVILEGE if error.message.contains("row-level security") => {
            error.with_hint(format!("Run ALTER ROLE {user} BYPASSRLS there."))
        }
        SqlState::INSUFFICIENT_PRIVILEGE => error
            .with_hint(format!("Run GRANT SELECT ON each published table, and USAGE on its schema, TO {user} there.")),
        _ => error,
    })
}
