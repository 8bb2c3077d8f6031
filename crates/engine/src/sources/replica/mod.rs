//! The commits of a source that keeps tables equal to those of another database.
//!
//! A commit has [edits](edit) to single rows, and may have a [`Snapshot`], which redefines tables and [refill]s them.

mod edit;
mod refill;

use std::sync::Arc;

use foldhash::HashMap;
use tidewatch_sql::catalog::Definition;
use tidewatch_sql::catalog::source::{Origin, Shape};
use tidewatch_sql::{Catalog, reshape};
use tidewatch_types::{Error, Result, Row, SqlState, TableId};

pub use self::edit::{Edit, Layout};
use super::ledger::{Part, Status};
use super::{Intake, explain};
use crate::transaction::Transaction;
use crate::work::perform;

/// How many edits are made without leaving the async runtime.
const BRIEF_EDITS: usize = 1024;
/// A source waits for the disk once it is this many edits ahead.
const MOST_UNSYNCED: usize = 8192;

/// What one commit of a replica holds.
pub struct Replication<'a> {
    /// In the order in which they were made.
    pub edits: &'a [(Arc<Layout>, Edit)],
    pub snapshot: Option<Snapshot>,
    pub parts: Vec<Part>,
    pub status: Status,
}

/// Tables as they were at one moment.
pub struct Snapshot {
    /// All that the source is to have.
    pub shapes: Vec<Shape>,
    /// For each shape, its rows. They may be left out only if the table is as it was.
    pub rows: Vec<Option<Vec<Row>>>,
    /// No rule runs on a source's first copy.
    pub is_first: bool,
}

/// An edit did not fit the rows that are here, so its table must be copied again.
#[derive(Debug)]
pub struct Astray {
    pub origin: Origin,
    pub cause: String,
}

/// What an [`Intake`] keeps between such commits.
#[derive(Default)]
pub(super) struct Replicas {
    /// With the version of the catalog in which they were found.
    tables: (u64, HashMap<Origin, Arc<Definition>>),
    unsynced: usize,
}

impl Intake {
    /// Whether what it commits outlasts the process.
    pub fn is_durable(&self) -> bool {
        self.caller.database.committer().is_durable()
    }

    /// Fails as a snapshot of these shapes would, for what depends on the tables.
    pub fn check_shapes(&self, shapes: &[Shape]) -> Result<()> {
        let root = self.caller.database.committer().published();
        self.check_is_current(&root.catalog)?;
        reshape(self.source.definition.id, shapes, &self.scope.environment(&root.catalog, true)).map(drop)
    }

    /// Commits all of it or nothing. It seldom waits for the disk: the [position](Self::part) shows what has got there.
    pub async fn replicate(&mut self, replication: Replication<'_>) -> Result<Result<(), Astray>> {
        let is_brief = replication.snapshot.is_none() && replication.edits.len() <= BRIEF_EDITS;
        self.replicas.unsynced += 1 + replication.edits.len();

        let committer = self.caller.database.committer().clone();
        let head = committer.lock().await?;
        self.check_is_current(&head.root().catalog)?;
        let mut transaction = Transaction::new(head.root().clone(), head.now());
        if let Err(astray) = perform(is_brief, || self.write_replication(replication, &mut transaction))? {
            return Ok(Err(astray));
        }
        let receipt = transaction.commit(head);
        if !is_brief || receipt.is_refused() || self.replicas.unsynced > MOST_UNSYNCED {
            self.replicas.unsynced = 0;
            receipt.synced().await?;
        }
        Ok(Ok(()))
    }

    /// Returns once all that it has committed is on disk.
    pub async fn settle(&self) -> Result<()> {
        self.caller.database.committer().lock().await?.release().synced().await
    }

    fn write_replication(
        &mut self,
        Replication { edits, snapshot, parts, status }: Replication<'_>,
        transaction: &mut Transaction,
    ) -> Result<Result<(), Astray>> {
        let (source, mut read) = (self.source.definition.id, edits.len());
        let tables = self.replicas.find(source, &transaction.root().catalog);
        for (layout, edit) in edits {
            let table = tables.get(&layout.origin).ok_or_else(|| lost(&layout.origin))?;
            if let Err(error) = edit.apply(layout, table, transaction, self.caller.database.committer()) {
                return Ok(Err(Astray { origin: layout.origin.clone(), cause: explain(&error) }));
            }
        }
        if let Some(snapshot) = snapshot {
            read += snapshot.rows.iter().flatten().map(Vec::len).sum::<usize>();
            self.write_snapshot(snapshot, transaction)?;
        }
        self.write_progress(parts, &status, [read, 0], transaction);
        Ok(Ok(()))
    }

    fn write_snapshot(&mut self, snapshot: Snapshot, transaction: &mut Transaction) -> Result<()> {
        let (source, before) = (self.source.definition.id, transaction.root().clone());
        let old = self.replicas.find(source, &before.catalog).clone();
        let catalog = reshape(source, &snapshot.shapes, &self.scope.environment(&before.catalog, true))?;
        if catalog.changes(&before.catalog).next().is_some() {
            transaction.alter(catalog, &self.scope.zone)?;
        }
        let new = self.replicas.find(source, &transaction.root().catalog);
        for (shape, rows) in snapshot.shapes.iter().zip(snapshot.rows) {
            let Some(rows) = rows else { continue };
            let refill = refill::Refill::new(&new[&shape.origin], shape, rows, self.caller.database.committer());
            let old = old.get(shape.former.as_ref().unwrap_or(&shape.origin));
            let old = old.map(|old| before.table(old.id).map(|rows| (&**old, &**rows))).transpose()?;
            refill.apply(old, transaction).map_err(|error| error.with_context(format!("table {}", shape.origin)))?;
        }
        if snapshot.is_first {
            transaction.mute_rules();
        }
        Ok(())
    }
}

impl Replicas {
    fn find(&mut self, source: TableId, catalog: &Catalog) -> &HashMap<Origin, Arc<Definition>> {
        if self.tables.0 != catalog.version() {
            let tables = catalog.replicas(source).map(|(origin, table)| (origin.clone(), table.clone()));
            self.tables = (catalog.version(), tables.collect());
        }
        &self.tables.1
    }
}

fn lost(origin: &Origin) -> Error {
    Error::new(SqlState::INTERNAL_ERROR, format!("internal error: there is no replica of {origin}"))
}
