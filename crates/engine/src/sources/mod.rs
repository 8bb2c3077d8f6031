//! What it takes to run sources. The engine keeps their definitions and positions, and reads nothing itself.
//!
//! Whoever runs them holds the database's [`Sources`], and gives each [`Source`] an [`Intake`] through which it commits.

mod intake;
mod lanes;
mod ledger;
mod records;
mod replica;
mod slots;
mod survey;

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::Definition;
pub use tidewatch_sql::catalog::Secret;
pub use tidewatch_sql::catalog::source::*;
use tidewatch_store::RowChange;
use tidewatch_types::{Error, Field, Result, SqlState, TableId};
use tokio::sync::watch;

pub use self::intake::{Delivery, Intake};
pub use self::lanes::Lanes;
pub use self::ledger::{Part, Status};
pub use self::records::{Records, Rejection};
pub use self::replica::{Astray, Edit, Layout, Replication, Snapshot};
pub use self::slots::Abandoned;
pub(crate) use self::slots::Slots;
pub use self::survey::Survey;
pub(crate) use self::survey::{copying, furnish};
use crate::Database;
use crate::committer::Committer;
use crate::root::Root;
use crate::work::perform;

/// Gives the position from which a new source starts. It is called within the commit that creates the source, so that
/// "from now on" has an exact meaning. If it fails, the source starts with no position.
pub type Beginning = fn(&Connector) -> Result<Vec<Part>>;

/// A source and its target, as they were defined at some moment.
#[derive(Clone)]
pub struct Source {
    definition: Arc<Definition>,
    target: Arc<Definition>,
}

/// One that is changed and then changed back is not the same.
impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.definition, &other.definition) && Arc::ptr_eq(&self.target, &other.target)
    }
}

/// A column that a source may give values for.
#[derive(Clone, Debug)]
pub struct Destination {
    pub field: Field,
    /// Whether a row that has no value for it is refused.
    pub is_required: bool,
}

impl Destination {
    pub(crate) fn all(target: &Definition) -> Vec<Self> {
        let destination =
            |at: usize| Self { field: target.columns[at].field.clone(), is_required: target.needs_value(at) };
        target.fillable_columns().map(destination).collect()
    }
}

impl Source {
    fn all(catalog: &Catalog) -> impl Iterator<Item = Self> {
        catalog.definitions().filter_map(|definition| Self::find(catalog, definition.id))
    }

    fn find(catalog: &Catalog, id: TableId) -> Option<Self> {
        let definition = catalog.get(id)?;
        Some(Self { target: catalog.get(definition.as_source()?.target)?.clone(), definition: definition.clone() })
    }

    /// Each that differs between two catalogs, or whose target does, as it was and as it is.
    fn changes(before: &Catalog, after: &Catalog) -> impl Iterator<Item = (TableId, [Option<Self>; 2])> {
        let changed = after.changes(before).filter_map(|[old, new]| Some(new.or(old)?.id));
        let ids: BTreeSet<_> = changed.flat_map(|id| after.dependents(id).map(|it| it.id).chain([id])).collect();
        let versions = ids.into_iter().map(move |id| (id, [before, after].map(|catalog| Self::find(catalog, id))));
        versions.filter(|(_, [old, new])| old != new)
    }

    pub fn name(&self) -> String {
        self.definition.full_name()
    }

    /// One that is paused must not be run.
    pub fn is_paused(&self) -> bool {
        self.definition.is_paused
    }

    pub fn connector(&self) -> &Connector {
        &self.defined().connector
    }

    /// Only for a source of a stream or a table.
    pub fn reading(&self) -> &Reading {
        self.defined().reading.as_ref().expect("a source of records has a format")
    }

    fn defined(&self) -> &tidewatch_sql::catalog::source::Source {
        self.definition.as_source().expect("it was found as a source")
    }

    /// The columns of its [`Records`].
    pub fn destinations(&self) -> Vec<Destination> {
        Destination::all(&self.target)
    }
}

/// The right to run a database's sources, which only one holder has at a time.
pub struct Sources {
    right: Arc<Right>,
    changes: watch::Receiver<()>,
}

/// It is given up when the last intake has gone too.
struct Right(Database);

impl Database {
    /// Fails with `55006` while another has the right.
    pub fn sources(&self, beginning: Beginning) -> Result<Sources> {
        let registry = &self.committer().sources;
        let mut held = registry.beginning.lock();
        if held.is_some() {
            return Err(Error::new(SqlState::OBJECT_IN_USE, "the database's sources are running already"));
        }
        *held = Some(beginning);
        Ok(Sources { right: Arc::new(Right(self.clone())), changes: registry.changes.subscribe() })
    }

    /// The name of each source that is failing, with the cause.
    pub fn failing_sources(&self) -> Vec<(String, String)> {
        ledger::failures(&self.committer().published())
    }
}

impl Sources {
    /// The sources as they are now defined, and the slots that others have left upstream.
    pub async fn list(&mut self) -> Result<(Vec<Source>, Vec<Abandoned>)> {
        let committer = self.right.0.committer();
        self.changes.mark_unchanged();
        // A change is announced before it is on disk.
        let head = committer.lock().await?;
        let abandoned = Abandoned::all(committer);
        head.release().synced().await?;
        Ok((Source::all(&committer.published().catalog).collect(), abandoned))
    }

    /// Waits until the list may differ from the last one that was given.
    pub async fn changed(&mut self) {
        self.changes.changed().await.expect("the database outlives this");
    }

    /// A source must have only one intake at a time.
    pub fn intake(&self, source: Source) -> Intake {
        Intake::new(self.right.clone(), source)
    }
}

impl Drop for Right {
    fn drop(&mut self) {
        let registry = &self.0.committer().sources;
        *registry.survey.lock() = None;
        *registry.beginning.lock() = None;
    }
}

/// The committer's side of [`Sources`].
#[derive(Default)]
pub(crate) struct Registry {
    beginning: Mutex<Option<Beginning>>,
    survey: Mutex<Option<Survey>>,
    changes: watch::Sender<()>,
}

impl Committer {
    /// No source has caught up when the database opens.
    pub fn await_sources(&self) {
        Source::all(&self.published().catalog).for_each(|source| self.set_awaited(&source, true));
    }

    /// Adds to a commit that changes the catalog what that means for the rows that describe sources.
    pub fn follow_sources(&self, before: &Catalog, root: &mut Root, changes: &mut Vec<(TableId, Vec<RowChange>)>) {
        let (beginning, mut edits) = (*self.sources.beginning.lock(), ledger::Edits::default());
        for (id, [old, new]) in Source::changes(before, &root.catalog) {
            match &new {
                Some(new) => edits.describe(root, new),
                None => edits.forget(root, id),
            }
            if let (None, Some(new), Some(beginning)) = (old, new, beginning) {
                edits.set_parts(root, id, perform(false, || beginning(new.connector())).unwrap_or_default());
            }
        }
        edits.into_changes().into_iter().for_each(|(table, rows)| root.record(table, rows, changes));
    }

    /// Once such a commit is certain to be made, lets those who run the sources know.
    pub fn announce_sources(&self, before: &Catalog, after: &Catalog) {
        for (_, [old, new]) in Source::changes(before, after) {
            old.iter().for_each(|old| self.set_awaited(old, false));
            new.iter().for_each(|new| self.set_awaited(new, true));
            self.sources.changes.send_replace(());
        }
    }

    /// Until a source has been heard from, it is behind, and none of its lanes has got anywhere.
    fn set_awaited(&self, source: &Source, is_awaited: bool) {
        let holds_back = is_awaited && matches!(source.connector(), Connector::Kafka(_));
        self.streams.set_limit(source.definition.id, source.target.id, if holds_back { i64::MIN } else { i64::MAX });
        self.set_behind(source, is_awaited);
    }

    fn set_behind(&self, source: &Source, is_behind: bool) {
        self.streams.set_behind(source.definition.id, source.target.id, is_behind, self.clock.now());
    }
}

/// An error on one line, with its context and its hint, as the system's relations show it.
pub fn explain(error: &Error) -> String {
    let context = error.context.as_ref().map(|context| format!("{context}: ")).unwrap_or_default();
    let hint = error.hint.as_ref().map(|hint| format!(". {hint}")).unwrap_or_default();
    format!("{context}{}{hint}", error.message).replace('\0', "\\x00")
}
