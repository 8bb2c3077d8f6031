//! What the holder of the committer's lock can do: make the next commit, and learn when it is on disk.

use super::publisher::Entry;
use super::{Committer, closed};
use crate::outbox::{self};
use crate::root::{Commit, Root};
use crate::sinks;
use crate::streams::Timely;
use crate::work::can_offload;
use std::sync::Arc;
use tidewatch_store::{Log, RowChange};
use tidewatch_types::{Error, Result, TableId};
use tokio::sync::{MutexGuard, oneshot};

/// The right to commit. It must not be held while waiting on a client.
pub(crate) struct Head<'a> {
    pub(super) committer: &'a Committer,
    root: MutexGuard<'a, Arc<Root>>,
    now: i64,
    /// None if there is none, or if the disk has failed and the head is held only to be rearranged.
    log: Option<&'a Log<Entry>>,
}

/// Says when a root has been synced and published.
#[derive(Default)]
#[must_use]
pub(crate) struct Receipt {
    pending: Option<Pending>,
    /// Why the commit was not made after all.
    refusal: Option<Error>,
    pub warnings: Vec<Error>,
}

struct Pending {
    outcome: oneshot::Receiver<Result<()>>,
    /// The root that was replaced. Freed on the log's thread, it would hold up the next sync.
    _replaced: Arc<Root>,
}

impl<'a> Head<'a> {
    pub(super) fn new(committer: &'a Committer, root: MutexGuard<'a, Arc<Root>>, log: Option<&'a Log<Entry>>) -> Self {
        Self { committer, root, now: committer.clock.now(), log }
    }

    pub fn root(&self) -> &Arc<Root> {
        &self.root
    }

    /// The time of the commit that it may make.
    pub fn now(&self) -> i64 {
        self.now
    }

    /// Makes `root`, which is the head with `changes` made to it, the next commit, with all that follows from those.
    pub fn commit(self, root: Root, changes: Vec<(TableId, Vec<RowChange>)>) -> Receipt {
        self.commit_timely(root, changes, &mut Timely::default())
    }

    /// Likewise, and runs scheduled rules within it.
    pub fn commit_timely(
        self,
        mut root: Root,
        mut changes: Vec<(TableId, Vec<RowChange>)>,
        timely: &mut Timely,
    ) -> Receipt {
        if let Err(refusal) = root.memory.check_commit(&root, &changes) {
            return Receipt { refusal: Some(refusal), ..self.release() };
        }
        root.commit = self.root.commit + 1;
        let catalog_before = (!root.has_same_catalog(&self.root)).then(|| self.root.catalog.clone());
        catalog_before.iter().for_each(|before| self.committer.follow_sources(before, &mut root, &mut changes));
        catalog_before.iter().for_each(|before| outbox::describe_changes(before, &mut root, &mut changes));
        catalog_before.iter().for_each(|before| sinks::forget_dropped(before, &mut root, &mut changes));
        let (appends, states, lost_changes, roots) = Default::default();
        let mut commit = Commit { number: root.commit, time: self.now, changes, appends, states, lost_changes, roots };
        let warnings = match self.committer.streams.complete(self.committer, &self.root, &mut root, &mut commit, timely)
        {
            Ok(warnings) => warnings,
            Err(refusal) => return Receipt { refusal: Some(refusal), ..self.release() },
        };
        root.mutes_rules = false;
        if self.committer.schedules.follow(&self.root, &mut root, &mut commit) {
            self.committer.streams.alarm.look_again();
        }
        if let Some(before) = &catalog_before {
            self.committer.slots.follow(before, &root.catalog);
            self.committer.announce_sources(before, &root.catalog);
            self.committer.remove_unused_indexes(&mut root);
        }
        let root = Arc::new(root);
        commit.roots = (!commit.appends.is_empty()).then(|| [self.root.clone(), root.clone()]);
        let slots = self.committer.slots.take_unwritten();
        Receipt { warnings, ..self.append(Entry { root, commit: Some(commit), catalog_before, slots, synced: None }) }
    }

    /// Lets go without a commit. What was learned from the head must still be kept back until the receipt is good.
    pub fn release(self) -> Receipt {
        let root = self.root.clone();
        if Arc::ptr_eq(&root, &self.committer.published()) { Receipt::default() } else { self.rearrange(root) }
    }

    /// Commits nothing but the sequences' marks, if any has moved.
    pub(super) fn write_marks(self) -> Receipt {
        if self.log.is_none() || self.root.counters.unsynced().is_none() {
            return self.release();
        }
        let root = Root::clone(&self.root);
        self.commit(root, Vec::new())
    }

    /// Puts in the head's place a root that has the same rows.
    pub(super) fn rearrange(self, root: Arc<Root>) -> Receipt {
        self.append(Entry { root, commit: None, catalog_before: None, slots: None, synced: None })
    }

    fn append(mut self, entry: Entry) -> Receipt {
        let replaced = std::mem::replace(&mut *self.root, entry.root.clone());
        let Some(log) = self.log else {
            self.committer.publisher.publish(vec![entry], &Ok(()));
            return Receipt::default();
        };
        let ((synced, outcome), lookout) = (oneshot::channel(), &self.committer.lookout);
        let turn = log.append(Entry { synced: Some(synced), ..entry });
        drop(self);
        turn.filter(|_| can_offload()).into_iter().for_each(|turn| lookout.wait_for(|| turn.take()));
        Receipt { pending: Some(Pending { outcome, _replaced: replaced }), ..Receipt::default() }
    }
}

impl Receipt {
    pub fn is_refused(&self) -> bool {
        self.refusal.is_some()
    }

    pub async fn synced(self) -> Result<()> {
        if let Some(mut pending) = self.pending {
            (&mut pending.outcome).await.unwrap_or_else(|_| Err(closed()))?;
        }
        self.refusal.map_or(Ok(()), Err)
    }
}
