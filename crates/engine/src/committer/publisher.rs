//! What happens once commits are on disk: readers see them, then live queries, and only then their writers hear.

use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use tidewatch_sql::Catalog;
use tidewatch_types::{Error, Result};
use tokio::sync::oneshot;

use crate::live::Live;
use crate::outbox::Office;
use crate::root::{Commit, Root};
use crate::sinks;
use crate::sources::Publication;

/// A root on its way to being published.
pub(super) struct Entry {
    pub root: Arc<Root>,
    /// None if the root has the same rows and catalog as the one before it.
    pub commit: Option<Commit>,
    /// The catalog that it replaces, if it changes the catalog.
    pub catalog_before: Option<Arc<Catalog>>,
    /// The slots that dropped sources have left, if it changes that list.
    pub slots: Option<Vec<Publication>>,
    pub synced: Option<oneshot::Sender<Result<()>>>,
}

pub(super) struct Publisher {
    root: RwLock<Arc<Root>>,
    pub live: Live,
    pub office: Arc<Office>,
    pub sinks: sinks::Registry,
    /// Why writes have stopped, once they have.
    pub stopped: OnceLock<Error>,
}

impl Publisher {
    pub fn new(root: Arc<Root>, live: Live) -> Self {
        Self {
            root: RwLock::new(root),
            live,
            office: Arc::default(),
            sinks: Default::default(),
            stopped: OnceLock::new(),
        }
    }

    pub fn root(&self) -> Arc<Root> {
        self.root.read().clone()
    }

    pub fn publish(&self, mut entries: Vec<Entry>, outcome: &Result<()>) {
        match outcome {
            Ok(()) => self.show(&mut entries),
            Err(cause) => _ = self.stopped.set(cause.clone()),
        }
        // Each entry lets go of its root before the next one's writer wakes, so that the writer is who frees it.
        for synced in entries.into_iter().filter_map(|entry| entry.synced) {
            synced.send(outcome.clone()).ok();
        }
    }

    /// A change to the catalog goes to live queries in a group of its own.
    fn show(&self, entries: &mut [Entry]) {
        for group in entries.chunk_by_mut(|a, b| a.catalog_before.is_none() && b.catalog_before.is_none()) {
            let root = group[group.len() - 1].root.clone();
            let replaced = std::mem::replace(&mut *self.root.write(), root.clone());
            if !Arc::ptr_eq(&replaced, &root) {
                let commits = group.iter().filter_map(|entry| entry.commit.as_ref());
                self.sinks.published(commits.clone(), group[0].catalog_before.is_some());
                self.office.published(&root, commits, group[0].catalog_before.is_some());
                self.live.committed(root, group.iter_mut().filter_map(|entry| entry.commit.take()).collect());
            }
        }
    }
}
