//! A source's commits: rows, rejected records and a position, all or none.

use std::ops::Range;
use std::sync::Arc;

use tidewatch_sql::catalog::REJECTED_ROWS;
use tidewatch_sql::statement::Filling;
use tidewatch_sql::{Catalog, bind_filling};
use tidewatch_store::RowChange;
use tidewatch_types::expr::Context;
use tidewatch_types::{BATCH_ROWS, Batch, Error, Result, SqlState, Zone};

use super::lanes::{Lanes, Pace};
use super::ledger::{self, Edits, Part, Status};
use super::records::{Records, Rejection, sift};
use super::replica::Replicas;
use super::{Right, Source};
use crate::job::Caller;
use crate::sequences::Drawer;
use crate::session::Scope;
use crate::transaction::Transaction;
use crate::work::{Canceller, perform};
use crate::write::{Origin, Target, foreign};

/// The way in for one source, for as long as it and its target stay as they are defined.
pub struct Intake {
    _right: Arc<Right>,
    pub(super) source: Source,
    pub(super) caller: Caller,
    pub(super) scope: Arc<Scope>,
    pub(super) replicas: Replicas,
    /// With the version of the catalog against which it was bound.
    filling: Option<(u64, Filling)>,
    pace: Pace,
}

/// What one commit of a source holds.
#[derive(Default)]
pub struct Delivery {
    pub records: Records,
    pub rejections: Vec<Rejection>,
    /// The parts of the position that have changed, each at most once.
    pub parts: Vec<Part>,
    pub status: Status,
}

impl Intake {
    pub(super) fn new(right: Arc<Right>, source: Source) -> Self {
        let mut scope = Scope::default();
        scope.zone = source.defined().reading.as_ref().and_then(|it| Zone::named(&it.zone).ok()).unwrap_or(Zone::utc());
        let caller = Caller { database: right.0.clone(), canceller: Canceller::default(), drawn: Arc::default() };
        Self {
            _right: right,
            source,
            caller,
            scope: Arc::new(scope),
            replicas: Replicas::default(),
            filling: None,
            pace: Pace::default(),
        }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The position that was last committed.
    pub fn position(&self) -> Vec<Part> {
        ledger::parts(&self.caller.database.committer().published(), self.source.definition.id)
    }

    /// One part of that.
    pub fn part(&self, name: &str) -> Option<String> {
        ledger::part(&self.caller.database.committer().published(), self.source.definition.id, name)
    }

    /// The status that was last committed.
    pub fn status(&self) -> Status {
        ledger::status(&self.caller.database.committer().published(), self.source.definition.id)
    }

    /// The time by the database's clock.
    pub fn now(&self) -> i64 {
        self.caller.database.committer().clock.now()
    }

    /// While a source is behind, as it is at first, its stream does not count as idle.
    pub async fn set_behind(&self, is_behind: bool) -> Result<()> {
        let committer = self.caller.database.committer();
        let head = committer.lock().await?;
        self.check_is_current(&head.root().catalog).map(|()| committer.set_behind(&self.source, is_behind))
    }

    /// Describes the next delivery of a source whose records come in lanes.
    pub fn set_lanes(&mut self, lanes: Lanes) {
        self.pace.coming = Some(lanes);
    }

    /// Returns once the delivery is on disk. A record whose row breaks a constraint is rejected alone, as `reject`
    /// describes it from its position among the records.
    ///
    /// It fails with `55000`, and commits nothing, if the source or its target has been changed or dropped.
    pub async fn commit(&mut self, delivery: Delivery, reject: impl Fn(usize, Error) -> Rejection) -> Result<()> {
        let committer = self.caller.database.committer().clone();
        let head = committer.lock().await?;
        self.check_is_current(&head.root().catalog)?;
        let mut transaction = Transaction::new(head.root().clone(), head.now());
        perform(delivery.records.values.rows <= BATCH_ROWS, || self.write(delivery, reject, &mut transaction))?;
        transaction.commit(head).synced().await
    }

    pub(super) fn check_is_current(&self, catalog: &Catalog) -> Result<()> {
        if Source::find(catalog, self.source.definition.id).as_ref() == Some(&self.source) {
            return Ok(());
        }
        let message = format!("source \"{}\" was changed or dropped", self.source.name());
        Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message))
    }

    fn write(
        &mut self,
        Delivery { records, mut rejections, parts, status }: Delivery,
        reject: impl Fn(usize, Error) -> Rejection,
        transaction: &mut Transaction,
    ) -> Result<()> {
        let failed = if records.values.rows == 0 { Vec::new() } else { self.add_rows(&records, transaction)? };
        self.pace.keep(&failed, &self.source, self.caller.database.committer(), transaction);
        let read = records.values.rows - failed.len();
        rejections.extend(failed.into_iter().map(|(row, error)| reject(row, error)));
        for part in rejections.chunks(BATCH_ROWS) {
            transaction.publish(REJECTED_ROWS, Rejection::rows(part, &self.source.name(), transaction.began));
        }
        self.write_progress(parts, &status, [read, rejections.len()], transaction);
        Ok(())
    }

    pub(super) fn write_progress(
        &self,
        parts: Vec<Part>,
        status: &Status,
        [read, rejected]: [usize; 2],
        transaction: &mut Transaction,
    ) {
        let (id, mut edits) = (self.source.definition.id, Edits::default());
        edits.report(transaction.root(), id, status, read, rejected);
        edits.set_parts(transaction.root(), id, parts);
        edits.into_changes().into_iter().for_each(|(table, changes)| transaction.record(table, changes));
    }

    /// Returns the records that the target refused.
    fn add_rows(&mut self, records: &Records, transaction: &mut Transaction) -> Result<Vec<(usize, Error)>> {
        let (root, scope) = (transaction.root(), &self.scope);
        let (_, filling) = match &mut self.filling {
            Some(bound) if bound.0 == root.catalog.version() => bound,
            stale => {
                let filling = bind_filling(&self.source.target, &scope.environment(&root.catalog, true))?;
                stale.insert((root.catalog.version(), filling))
            }
        };
        let context = &Context {
            parameters: Vec::new(),
            now: transaction.began,
            server: Some(scope.answers(root)),
            sequences: Some(Arc::new(Drawer::new(root, scope, &self.caller.drawn))),
        };
        let target =
            Target { rules: &filling.rules, origin: Origin::New, context, zone: &scope.zone, caller: &self.caller };
        let mut add = |rows: Range<usize>| {
            let (rows, mark) = (records.fill(rows, filling, context)?, transaction.mark());
            store(&target, rows, transaction).inspect_err(|_| transaction.roll_back(Some(&mark)))
        };
        let (count, mut failed) = (records.values.rows, Vec::new());
        (0..count)
            .step_by(BATCH_ROWS)
            .for_each(|first| sift(first..count.min(first + BATCH_ROWS), &mut add, &mut failed));
        Ok(failed)
    }
}

fn store(target: &Target<'_>, rows: Batch, transaction: &mut Transaction) -> Result<()> {
    if target.table().as_stream().is_some() {
        let rows = target.for_stream(rows, transaction.began).map_err(|(_, error)| error)?;
        transaction.publish(target.table().id, rows);
        return Ok(());
    }
    let rows = target.new_rows([Ok(rows)].into_iter())?;
    let inserted = transaction.table_mut(target.table().id)?.insert_all(&rows);
    inserted.map_err(|(_, violation)| target.refusal(transaction, &violation))?;
    foreign::conclude(target, &[], rows.into_iter().map(RowChange::insert).collect(), transaction)?;
    transaction.check_deferred()
}
