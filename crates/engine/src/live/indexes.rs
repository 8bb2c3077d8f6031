//! The indexes that a template leases.
//!
//! Indexing a large window takes many times as long as reading it through, and then slows every write to it. So a
//! template's first subscriptions make do with a stopgap, and the index is built only if more of them come.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tidewatch_plan::{Match, Operator, Plan};
use tidewatch_types::{Result, TableId};
use tokio::sync::OnceCell;

use crate::committer::{Committer, IndexLease};

/// The subscription that starts the building, and the first that waits for it.
const BUILD_AT: usize = 4;
const WAIT_FROM: usize = 16;

pub(super) struct Indexes {
    _leases: Vec<IndexLease>,
    postponed: Option<Arc<Postponed>>,
}

struct Postponed {
    names: Vec<(TableId, Vec<usize>)>,
    subscriptions: AtomicUsize,
    leases: OnceCell<Vec<IndexLease>>,
}

impl Indexes {
    /// Returns once the plans can run.
    pub async fn lease(committer: &Arc<Committer>, plans: &[&Plan]) -> Result<Self> {
        let (mut needed, mut names) = (Vec::new(), Vec::new());
        for node in plans.iter().flat_map(|plan| plan.nodes()) {
            let Operator::Match(spec) = &node.operator else { continue };
            let Match { table, index, stopgap, .. } = &**spec;
            needed.push((*table, stopgap.as_ref().unwrap_or(index).clone()));
            names.extend(stopgap.as_ref().map(|_| (*table, index.clone())));
        }
        needed.retain(|(_, columns)| !columns.is_empty());
        needed.sort();
        needed.dedup();
        let postponed = Postponed { names, subscriptions: AtomicUsize::new(0), leases: OnceCell::new() };
        let postponed = (!postponed.names.is_empty()).then(|| Arc::new(postponed));
        Ok(Self { _leases: lease_all(committer, &needed).await?, postponed })
    }

    /// Counts a subscription, and returns when it may start.
    pub async fn admit(&self, committer: &Arc<Committer>) -> Result<()> {
        let Some(postponed) = &self.postponed else { return Ok(()) };
        match postponed.subscriptions.fetch_add(1, Ordering::Relaxed) + 1 {
            BUILD_AT => {
                let (postponed, committer) = (postponed.clone(), committer.clone());
                // If this fails, so will the subscription that waits for it.
                tokio::spawn(async move { postponed.build(&committer).await.ok() });
                Ok(())
            }
            WAIT_FROM.. => postponed.build(committer).await,
            _ => Ok(()),
        }
    }
}

impl Postponed {
    async fn build(&self, committer: &Arc<Committer>) -> Result<()> {
        self.leases.get_or_try_init(|| lease_all(committer, &self.names)).await.map(drop)
    }
}

async fn lease_all(committer: &Arc<Committer>, names: &[(TableId, Vec<usize>)]) -> Result<Vec<IndexLease>> {
    let mut leases = Vec::new();
    for (table, columns) in names {
        leases.push(committer.lease_index(*table, columns).await?);
    }
    Ok(leases)
}
