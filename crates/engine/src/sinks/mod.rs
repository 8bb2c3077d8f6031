//! What it takes to run sinks. The engine keeps their definitions and positions, and sends nothing itself.
//!
//! Whoever runs them holds the database's [`Sinks`], and gives each [`Sink`] an [`Outlet`]. Each attempt to reach the far
//! side [opens](Outlet::open) an [`Export`], and takes [`Parcel`]s from it at its own pace. No writer waits for that.
//!
//! - **A table, a window or a view** has no stored position. Every export starts with the whole contents, to which the
//!   connector must make the far side equal, removing what is not among them. Then come the changes. An export that
//!   falls further behind than any subscriber may fails, so the next one starts with the contents again.
//! - **A stream** is read from its stored position, and retention spares the rows from there on. That position follows
//!   the connector's acknowledgements by a moment, so after a crash the last rows come again, under the same numbers.

mod export;
mod ledger;
mod net;
mod relation;
mod stream;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;
use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::Definition;
pub use tidewatch_sql::catalog::sink::*;
use tidewatch_types::{Error, Result, SqlState, TableId};
use tokio::sync::watch;

pub use self::export::{Export, Parcel};
pub(crate) use self::ledger::{describe, forget_dropped, held_watermark, holding_retention, note_restored};
pub use self::stream::Appended;
use crate::Database;
use crate::root::Commit;
use crate::sources::explain;

/// A sink and its relation, as they were defined at some moment.
#[derive(Clone)]
pub struct Sink {
    definition: Arc<Definition>,
    relation: Arc<Definition>,
}

/// One that is changed and then changed back is not the same.
impl PartialEq for Sink {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.definition, &other.definition) && Arc::ptr_eq(&self.relation, &other.relation)
    }
}

impl Sink {
    fn all(catalog: &Catalog) -> impl Iterator<Item = Self> {
        catalog.definitions().filter_map(|definition| Self::find(catalog, definition.id))
    }

    fn find(catalog: &Catalog, id: TableId) -> Option<Self> {
        let definition = catalog.get(id)?;
        Some(Self { relation: catalog.get(definition.as_sink()?.relation)?.clone(), definition: definition.clone() })
    }

    fn id(&self) -> TableId {
        self.definition.id
    }

    pub fn name(&self) -> String {
        self.definition.full_name()
    }

    pub fn peer(&self) -> &Peer {
        &self.defined().peer
    }

    fn defined(&self) -> &tidewatch_sql::catalog::sink::Sink {
        self.definition.as_sink().expect("it was found as a sink")
    }

    fn check_is_in(&self, catalog: &Catalog) -> Result<()> {
        if Self::find(catalog, self.id()).as_ref() == Some(self) {
            return Ok(());
        }
        let message = format!("sink \"{}\" was changed or dropped", self.name());
        Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message))
    }
}

/// The right to run a database's sinks, which only one holder has at a time.
pub struct Sinks {
    right: Arc<Right>,
    redefined: watch::Receiver<()>,
}

/// It is given up when the last outlet has gone too.
struct Right(Database);

impl Database {
    /// Fails with `55006` while another has the right.
    pub fn sinks(&self) -> Result<Sinks> {
        let registry = self.committer().sinks();
        if registry.is_held.swap(true, Ordering::AcqRel) {
            return Err(Error::new(SqlState::OBJECT_IN_USE, "the database's sinks are running already"));
        }
        registry.is_winding_down.send_replace(false);
        Ok(Sinks { right: Arc::new(Right(self.clone())), redefined: registry.redefined.subscribe() })
    }

    /// The name of each sink that is failing, with the cause.
    pub fn failing_sinks(&self) -> Vec<(String, String)> {
        let (root, all) = (self.committer().published(), self.committer().sinks().progress.lock());
        let failure = |(&id, progress): (&TableId, &Progress)| Some((progress.error.clone()?, root.catalog.get(id)?));
        let mut failing: Vec<_> = (all.iter().filter_map(failure))
            .filter(|(_, sink)| !sink.is_paused)
            .map(|(cause, sink)| (sink.full_name(), cause))
            .collect();
        failing.sort();
        failing
    }
}

impl Sinks {
    /// The sinks as they are now defined. Those that are paused are left out.
    pub fn list(&mut self) -> Vec<Sink> {
        let committer = self.right.0.committer();
        self.redefined.mark_unchanged();
        let catalog = committer.published().catalog.clone();
        committer.sinks().progress.lock().retain(|id, _| catalog.get(*id).is_some());
        Sink::all(&catalog).filter(|sink| !sink.definition.is_paused).collect()
    }

    /// Waits until the list may differ from the last one that was given.
    pub async fn changed(&mut self) {
        self.redefined.changed().await.expect("the database outlives this");
    }

    /// Has each export save its position and fail when it is next asked for a parcel, so that no row is sent again.
    pub fn wind_down(&self) {
        self.right.0.committer().sinks().is_winding_down.send_replace(true);
    }

    /// A sink must have only one outlet at a time.
    pub fn outlet(&self, sink: Sink) -> Outlet {
        let outlet = Outlet { right: self.right.clone(), sink };
        outlet.note(|progress| progress.error = None);
        outlet
    }
}

impl Drop for Right {
    fn drop(&mut self) {
        self.0.committer().sinks().is_held.store(false, Ordering::Release);
    }
}

/// The way out for one sink, for as long as it and its relation stay as they are defined.
#[derive(Clone)]
pub struct Outlet {
    right: Arc<Right>,
    sink: Sink,
}

impl Outlet {
    pub fn sink(&self) -> &Sink {
        &self.sink
    }

    /// Starts from the contents or the stored position. Nothing is read until the first parcel is asked for.
    pub fn open(&self) -> Result<Export> {
        Export::new(self.clone())
    }

    /// Shows why an attempt ended, until a later one acknowledges a parcel or finds nothing to send. Gives the cause if
    /// it is news. A change of definition is no failure.
    pub fn fail(&self, error: &Error) -> Option<String> {
        self.sink.check_is_in(&self.database().committer().published().catalog).ok()?;
        self.note(|progress| {
            let cause = Some(explain(error)).filter(|_| !std::mem::take(&mut progress.is_outdated))?;
            (progress.error.replace(cause.clone()).as_ref() != Some(&cause)).then_some(cause)
        })
    }

    pub fn is_winding_down(&self) -> bool {
        *self.database().committer().sinks().is_winding_down.borrow()
    }

    /// Returns once it [is](Self::is_winding_down).
    pub async fn winding_down(&self) {
        let _ = self.database().committer().sinks().is_winding_down.subscribe().wait_for(|is| *is).await;
    }

    fn database(&self) -> &Database {
        &self.right.0
    }

    fn note<T>(&self, change: impl FnOnce(&mut Progress) -> T) -> T {
        change(self.database().committer().sinks().progress.lock().entry(self.sink.id()).or_default())
    }
}

/// The committer's side of [`Sinks`].
#[derive(Default)]
pub(crate) struct Registry {
    is_held: AtomicBool,
    progress: Mutex<HashMap<TableId, Progress>>,
    redefined: watch::Sender<()>,
    appended: watch::Sender<()>,
    is_winding_down: watch::Sender<bool>,
}

/// What is known of a sink since the database was opened.
#[derive(Clone, Default)]
struct Progress {
    /// As [`Export::position`] gave it at the last acknowledgement.
    position: Option<i64>,
    /// The first commit that the far side of a relation is known to lack.
    lacks: Option<u64>,
    rows_written: u64,
    error: Option<String>,
    /// Whether its export has just ended because something that its relation reads was replaced.
    is_outdated: bool,
}

impl Registry {
    /// Takes commits that readers can now see.
    pub fn published<'a>(&self, mut commits: impl Iterator<Item = &'a Commit>, is_redefined: bool) {
        if is_redefined {
            self.redefined.send_replace(());
        }
        if commits.any(|commit| !commit.appends.is_empty()) {
            self.appended.send(()).ok();
        }
    }
}
