//! Keeps subscriptions within their users' rights: ends those whose permit has lapsed, and lets none resume through a
//! time when it would not have held.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use tidewatch_sql::{Catalog, Permit};

use super::Hub;
use crate::root::Root;

/// After this many further changes of rights, a subscriber that has been away gets a fresh snapshot.
const MOST_REMEMBERED: usize = 64;

/// The catalogs that changes of rights have replaced.
#[derive(Default)]
pub(super) struct PastRights {
    /// Each with the first commit at which it certainly no longer held, oldest first.
    catalogs: VecDeque<(u64, Arc<Catalog>)>,
    /// That commit for the last one to be forgotten.
    forgotten: u64,
}

impl PastRights {
    /// Whether a permit that holds now has held ever since a commit.
    pub fn held_since(&self, commit: u64, permit: &Permit) -> bool {
        let mut since = self.catalogs.iter().filter(|(until, _)| *until > commit);
        commit >= self.forgotten && since.all(|(_, catalog)| permit.check(catalog).is_ok())
    }
}

impl Hub {
    /// Comes before any commit that `next` has and the hub's root lacks.
    pub(super) fn follow_rights(&mut self, next: &Root) {
        if !next.catalog.alters_rights(&self.root.catalog) {
            return;
        }
        let PastRights { catalogs, forgotten } = &mut self.past_rights;
        catalogs.push_back((next.commit, self.root.catalog.clone()));
        if catalogs.len() > MOST_REMEMBERED {
            *forgotten = catalogs.pop_front().map_or(0, |(until, _)| until);
        }

        let mut verdicts = HashMap::default();
        let mut lapse = |permit: &Arc<Permit>| {
            verdicts.entry(Arc::as_ptr(permit)).or_insert_with(|| permit.check(&next.catalog).err()).clone()
        };
        let running = self.audience.permitted(|_| true).filter_map(|it| Some((it.subscriber, lapse(it.permit)?)));
        let running = Vec::from_iter(running);
        self.refuse_starting(|_, request| request.permit.as_ref().and_then(&mut lapse));
        running.iter().for_each(|(subscriber, error)| self.audience.end_one(&mut self.bindings, *subscriber, error));
    }
}
