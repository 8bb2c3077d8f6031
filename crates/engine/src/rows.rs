//! A result that is read a batch at a time: a query's, which ends, or a subscription's, which does not.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use tidewatch_dataflow::Batches;
use tidewatch_sql::statement::Select;
use tidewatch_types::budget::{self, Budget, Held};
use tidewatch_types::{Batch, BatchBuilder, Error, Field, Result, Type, Value};

use crate::live::ChangeRows;
use crate::work::perform;
use crate::{Canceller, Outcome, Tag};

/// It borrows nothing from its session, and a query's rows are computed as they are read.
pub struct Rows {
    columns: Arc<[Field]>,
    /// Taken from the source, and not yet given out.
    ready: VecDeque<Batch>,
    /// Counts the rows of a query that have been computed ahead of their reader.
    held: Held,
    source: Source,
    command: &'static str,
    /// How many have been given out, if the command counts them.
    count: Option<u64>,
}

enum Source {
    Query {
        batches: Batches,
        is_brief: bool,
        budget: Arc<dyn Budget>,
    },
    Subscription(Box<ChangeRows>, Canceller),
    /// Made by another thread.
    Received(Receiver<Result<Batch>>),
    Ended,
    Failed(Error),
}

/// What can be had without waiting.
#[derive(Debug)]
pub enum Next<T = Batch> {
    Batch(T),
    /// A subscription has nothing yet.
    Pending,
    End,
}

impl Rows {
    fn new(tag: Tag, columns: Arc<[Field]>, source: Source) -> Self {
        Self {
            columns,
            ready: VecDeque::new(),
            held: Held::default(),
            source,
            command: tag.command,
            count: tag.rows.map(|_| 0),
        }
    }

    pub(crate) fn of_query(columns: Arc<[Field]>, batches: Batches, is_brief: bool, budget: Arc<dyn Budget>) -> Self {
        Self::new(Tag::counted("SELECT", 0), columns, Source::Query { batches, is_brief, budget })
    }

    pub(crate) fn of_subscription(select: &Select, changes: ChangeRows, canceller: Canceller) -> Self {
        let source = Source::Subscription(Box::new(changes), canceller);
        Self::new(Tag::counted("SELECT", 0), subscription_columns(select), source)
    }

    pub(crate) fn of_thread(columns: Arc<[Field]>, batches: Receiver<Result<Batch>>) -> Self {
        Self::new(Tag::counted("SELECT", 0), columns, Source::Received(batches))
    }

    /// None of `batches` is empty.
    pub(crate) fn of_batches(tag: Tag, columns: Arc<[Field]>, batches: Vec<Batch>) -> Self {
        Self { ready: batches.into(), ..Self::new(tag, columns, Source::Ended) }
    }

    pub(crate) fn of_text(command: &'static str, columns: Arc<[Field]>, rows: Vec<Vec<String>>) -> Self {
        let mut batch = BatchBuilder::new(columns.iter().map(|field| field.ty), rows.len());
        rows.into_iter().for_each(|row| batch.push_values(row.into_iter().map(Value::from)));
        let batches = Some(batch.finish()).filter(|batch| batch.rows > 0);
        Self::of_batches(Tag::plain(command), columns, Vec::from_iter(batches))
    }

    pub fn columns(&self) -> &Arc<[Field]> {
        &self.columns
    }

    /// Whether it is a subscription, which ends only with an error.
    pub fn is_endless(&self) -> bool {
        matches!(self.source, Source::Subscription(..))
    }

    /// It counts the rows that have been read so far.
    pub fn tag(&self) -> Tag {
        Tag { command: self.command, rows: self.count }
    }

    /// From one to `limit` rows, if that needs no waiting. `limit` is at least 1.
    pub fn try_next(&mut self, limit: usize) -> Result<Next> {
        if let Source::Subscription(_, canceller) = &self.source {
            canceller.check()?;
        }
        let Some(mut batch) = self.ready.pop_front().map_or_else(|| self.pull(), |batch| Ok(Some(batch)))? else {
            self.held = Held::default();
            return Ok(if self.is_endless() { Next::Pending } else { Next::End });
        };
        if batch.rows > limit {
            self.ready.push_front(batch.slice(limit, batch.rows - limit));
            batch = batch.slice(0, limit);
        }
        self.count = self.count.map(|count| count + batch.rows as u64);
        Ok(Next::Batch(batch))
    }

    /// From one to `limit` rows, or none at the end. No row is lost if the future is dropped.
    pub async fn next(&mut self, limit: usize) -> Result<Option<Batch>> {
        loop {
            match self.try_next(limit)? {
                Next::Batch(batch) => return Ok(Some(batch)),
                Next::Pending => self.wait().await?,
                Next::End => return Ok(None),
            }
        }
    }

    /// Being cancelled fails the wait, but not the subscription.
    async fn wait(&mut self) -> Result<()> {
        if let Source::Subscription(changes, canceller) = &mut self.source {
            match canceller.unless_cancelled(async { Ok(changes.next().await) }).await? {
                Ok(batch) => self.ready.push_back(batch),
                Err(error) => self.source = Source::Failed(error),
            }
        }
        Ok(())
    }

    fn pull(&mut self) -> Result<Option<Batch>> {
        let pulled = match &mut self.source {
            Source::Query { batches, is_brief, budget } => {
                perform(*is_brief, || budget::within(budget.clone(), || batches.next().transpose()))
            }
            Source::Subscription(changes, _) => changes.try_next(),
            Source::Received(batches) => perform(false, || batches.recv().ok().transpose()),
            Source::Ended => return Ok(None),
            Source::Failed(error) => return Err(error.clone()),
        };
        match &pulled {
            Ok(None) if !self.is_endless() => self.source = Source::Ended,
            Err(error) => self.source = Source::Failed(error.clone()),
            Ok(_) => {}
        }
        pulled
    }

    /// Counts against the query's budget, if it is still being computed.
    pub(crate) fn hold(&self) -> Held {
        Held::of(if let Source::Query { budget, .. } = &self.source { Some(budget.clone()) } else { None })
    }

    /// Computes all of a query's rows now.
    pub(crate) fn complete(&mut self) -> Result<()> {
        if matches!(self.source, Source::Query { .. }) {
            self.held = self.hold();
        }
        while let Some(batch) = self.pull()? {
            self.held.try_add(batch.size()).inspect_err(|error| {
                (self.source, self.ready) = (Source::Failed(error.clone()), VecDeque::new());
            })?;
            self.ready.push_back(batch);
        }
        Ok(())
    }

    /// A copy of the rows that are left, of a result that ends.
    pub(crate) fn outcome(&mut self) -> Result<Outcome> {
        self.complete()?;
        let rows: Vec<_> = self.ready.iter().flat_map(|batch| (0..batch.rows).map(|row| batch.row(row))).collect();
        let tag = Tag { command: self.command, rows: self.count.map(|count| count + rows.len() as u64) };
        Ok(Outcome { tag, columns: self.columns.clone(), rows })
    }
}

/// A subscription's three marker columns unless it is bare, then its query's own.
pub(crate) fn subscription_columns(select: &Select) -> Arc<[Field]> {
    let markers = [("_commit", Type::Int8), ("_op", Type::Text), ("_changed", Type::Text.array())];
    let markers = markers.into_iter().filter(|_| !select.bare).map(|(name, ty)| Field::new(name, ty));
    markers.chain(select.fields.iter().cloned()).collect()
}
