//! The replication slots of sources that are gone. Each is stored from the commit that drops its source until it has been
//! dropped upstream, so that a crash between the two leaves none behind.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tidewatch_sql::Catalog;
use tidewatch_types::Result;

use super::{Connector, Publication, Source};
use crate::committer::Committer;
use crate::root::Root;

/// It changes only while the head is held.
#[derive(Default)]
pub(crate) struct Slots(Mutex<Listed>);

#[derive(Default)]
struct Listed {
    abandoned: Vec<Publication>,
    is_unwritten: bool,
}

/// A slot that no source has any more.
pub struct Abandoned {
    pub publication: Publication,
    committer: Weak<Committer>,
}

impl Slots {
    pub fn new(abandoned: Vec<Publication>) -> Self {
        Self(Mutex::new(Listed { abandoned, is_unwritten: false }))
    }

    /// Takes note of a change to the catalog that is certain to be committed.
    pub fn follow(&self, before: &Catalog, after: &Catalog) {
        let publication = |source: Option<Source>| match source?.connector() {
            Connector::Postgres(publication) => Some(publication.clone()),
            _ => None,
        };
        for (_, versions) in Source::changes(before, after) {
            if let [Some(old), new] = versions.map(publication)
                && new.is_none_or(|new| new.slot != old.slot)
            {
                self.change(|abandoned| abandoned.push(old));
            }
        }
    }

    /// The list, if the next commit must store it.
    pub fn take_unwritten(&self) -> Option<Vec<Publication>> {
        let listed = &mut *self.0.lock();
        std::mem::take(&mut listed.is_unwritten).then(|| listed.abandoned.clone())
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Publication>)) {
        let listed = &mut *self.0.lock();
        change(&mut listed.abandoned);
        listed.is_unwritten = true;
    }
}

impl Committer {
    /// For a restored copy, whose sources' old slots are still the original's.
    pub async fn disown_slots(&self) -> Result<()> {
        self.commit_slots(Vec::clear).await
    }

    async fn commit_slots(&self, change: impl FnOnce(&mut Vec<Publication>)) -> Result<()> {
        let head = self.lock().await?;
        self.slots.change(change);
        let root = Root::clone(head.root());
        head.commit(root, Vec::new()).synced().await
    }
}

impl Abandoned {
    /// The caller holds the head.
    pub(super) fn all(committer: &Arc<Committer>) -> Vec<Self> {
        let abandoned = committer.slots.0.lock().abandoned.clone();
        abandoned.into_iter().map(|publication| Self { publication, committer: Arc::downgrade(committer) }).collect()
    }

    /// Says that nothing more is to be done about it.
    pub async fn forget(self) -> Result<()> {
        let Some(committer) = self.committer.upgrade() else { return Ok(()) };
        committer.commit_slots(|abandoned| abandoned.retain(|it| *it != self.publication)).await
    }
}
