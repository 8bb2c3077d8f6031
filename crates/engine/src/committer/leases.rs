//! Automatic indexes. An index exists while the catalog declares it or a lease on it lives, and only declared ones
//! come back after a restart.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use tidewatch_store::Index;
use tidewatch_types::{Result, TableId};
use tokio::runtime::Handle;

use super::Committer;
use crate::root::Root;
use crate::work::offload;

type IndexName = (TableId, Vec<usize>);

#[derive(Default)]
pub(super) struct Leases(Mutex<HashMap<IndexName, Weak<Claim>>>);

/// Keeps an index in every root from now on. It may be dropped on any thread.
#[derive(Clone)]
pub(crate) struct IndexLease(Arc<Claim>);

/// What all the leases on one index share.
struct Claim {
    /// Held while the index is built, so that it is built once.
    building: tokio::sync::Mutex<()>,
    committer: Weak<Committer>,
    runtime: Handle,
}

impl Committer {
    /// Returns once live queries have been given a root in which `table` can be scanned by `columns`.
    pub async fn lease_index(self: &Arc<Self>, table: TableId, columns: &[usize]) -> Result<IndexLease> {
        let lease = self.claim((table, columns.into()));
        let building = lease.0.building.lock().await;
        match self.add_index(table, columns).await {
            // Its turn in the log came after the commit that failed.
            Err(_) if self.has_failed() => self.add_index(table, columns).await?,
            added => added?,
        }
        drop(building);
        Ok(lease)
    }

    async fn add_index(&self, table: TableId, columns: &[usize]) -> Result<()> {
        let mut built = None;
        let receipt = loop {
            let head = self.lock_to_rearrange().await?;
            let current = head.root().table(table)?.clone();
            if current.is_ordered_by(columns) {
                // Being published is not enough: only a turn in the log shows that live queries have it too.
                let root = head.root().clone();
                break head.rearrange(root);
            }
            let Some((mut index, from)): Option<(Index, Arc<_>)> = built.take() else {
                // Writers go on meanwhile, and only what they change is indexed under the lock.
                drop(head);
                built = Some((offload(|| Index::build(&current, columns)), current));
                continue;
            };
            offload(|| index.catch_up(&from, &current));
            let mut root = Root::clone(head.root());
            root.table_mut(table)?.add_index(index);
            break head.rearrange(Arc::new(root));
        };
        receipt.synced().await
    }

    fn claim(self: &Arc<Self>, name: IndexName) -> IndexLease {
        let mut claims = self.leases.0.lock();
        let known = claims.entry(name).or_default();
        let claim = known.upgrade().unwrap_or_else(|| {
            Arc::new(Claim {
                building: Default::default(),
                committer: Arc::downgrade(self),
                runtime: Handle::current(),
            })
        });
        *known = Arc::downgrade(&claim);
        IndexLease(claim)
    }

    async fn drop_unused_indexes(&self) -> Result<()> {
        let head = self.lock_to_rearrange().await?;
        let mut root = Root::clone(head.root());
        if self.remove_unused_indexes(&mut root) { head.rearrange(Arc::new(root)).synced().await } else { Ok(()) }
    }

    /// Returns whether there were any. The caller holds the head.
    pub(super) fn remove_unused_indexes(&self, root: &mut Root) -> bool {
        let (mut claims, followed) = (self.leases.0.lock(), self.streams.indexes());
        claims.retain(|_, claim| claim.strong_count() > 0);
        let is_declared =
            |(table, columns): &IndexName| root.catalog.orders(*table).any(|(declared, _)| declared == columns);
        let all =
            root.tables.iter().flat_map(|(id, table)| table.indexes().iter().map(|it| (*id, it.columns().into())));
        let unused: Vec<IndexName> =
            all.filter(|name| !claims.contains_key(name) && !followed.contains(name) && !is_declared(name)).collect();
        for (table, columns) in &unused {
            Arc::make_mut(&mut root.tables[table]).drop_index(columns);
        }
        !unused.is_empty()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let committer = self.committer.clone();
        self.runtime.spawn(async move { committer.upgrade()?.drop_unused_indexes().await.ok() });
    }
}

#[cfg(test)]
mod tests {
    use tidewatch_types::key::KeyRange;

    use crate::{Database, Options};

    #[tokio::test(flavor = "multi_thread")]
    async fn an_index_misses_no_concurrent_write_and_lasts_while_it_is_declared_or_leased() {
        let database = Database::open(Options::default()).await.unwrap();
        let run = async |sql| database.execute(sql, &[]).await.unwrap();
        run("CREATE TABLE t (id int PRIMARY KEY, a int); INSERT INTO t SELECT n, n FROM generate_series(1, 5000) n")
            .await;
        let (committer, writer) = (database.committer(), database.clone());
        let id = committer.published().catalog.find("public", "t").unwrap().id;
        let indexed = || {
            let root = committer.published();
            Some(root.tables[&id].scan(&[1], &KeyRange::prefixed(&[]))?.count())
        };
        let deleting = tokio::spawn(async move {
            for id in 1..=200 {
                writer.execute("DELETE FROM t WHERE id = $1", &[id.into()]).await.unwrap();
            }
        });
        let lease = committer.lease_index(id, &[1]).await.unwrap();
        deleting.await.unwrap();
        run("CREATE UNIQUE INDEX declared ON t (a)").await;
        run("DROP INDEX declared; INSERT INTO t VALUES (0, 5000)").await;
        assert_eq!(indexed(), Some(4801));

        drop(lease);
        while indexed().is_some() {
            tokio::task::yield_now().await;
        }
    }
}
