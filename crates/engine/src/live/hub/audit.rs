//! Holds each user to their role's limit on memory.
//!
//! State is measured by template, so a user is charged an even share of a template for each of their bindings in it.
//! One who is over the limit loses their subscriptions to the costliest templates, until they are under it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use tidewatch_dataflow::{BindingId, TemplateId};
use tidewatch_types::{Error, SqlState};

use super::Hub;
use crate::live::accounts::Account;

const PERIOD: Duration = Duration::from_millis(500);
/// Audits that take long come less often, so that they take at most one part in this many of the time.
const REST: u32 = 50;

/// When the next audit is owed. None is until something has happened.
#[derive(Default)]
pub(super) struct Audits {
    pub due: Option<Instant>,
    pause: Duration,
}

/// The bindings of the users who have a limit, by the address of each one's account.
pub(super) struct Audit {
    began: Instant,
    users: HashMap<*const Account, Usage>,
}

struct Usage {
    limit: usize,
    bindings: HashMap<TemplateId, HashSet<BindingId>>,
}

impl Hub {
    /// If an audit is due or `is_asked` for, has the next control step measure what it needs.
    pub(super) fn begin_audit(&mut self, is_asked: bool) -> Option<Audit> {
        if !self.audience.has_accounts() && self.starting.iter().all(|(_, request)| request.account.is_none()) {
            self.audits.due = None;
            return None;
        }
        let began = Instant::now();
        if !is_asked && *self.audits.due.get_or_insert(began + PERIOD.max(self.audits.pause)) > began {
            return None;
        }
        let limit = |account: &Arc<Account>| self.root.catalog.role(account.role)?.memory_limit;
        let starting =
            self.starting.iter().filter_map(|(binding, request)| Some((request.account.as_ref()?, *binding)));
        let running = self.audience.permitted(|account| account.and_then(limit).is_some());
        let mut users = HashMap::<_, Usage>::default();
        for (account, binding) in running.filter_map(|it| Some((it.account?, it.binding))).chain(starting) {
            let Some(limit) = limit(account) else { continue };
            let usage = users.entry(Arc::as_ptr(account)).or_insert_with(|| Usage { limit, bindings: <_>::default() });
            usage.bindings.entry(self.bindings[binding].template).or_default().insert(binding);
        }
        let measured = &mut self.bindings.control.measure;
        measured.extend(users.values().flat_map(|usage| usage.bindings.keys()));
        measured.sort_unstable();
        measured.dedup();
        Some(Audit { began, users })
    }

    /// `held` has the bytes of each template that was measured.
    pub(super) fn finish_audit(&mut self, Audit { began, users }: Audit, held: &HashMap<TemplateId, usize>) {
        let mut shares = HashMap::default();
        let mut share = |id: TemplateId| {
            *shares.entry(id).or_insert_with(|| {
                let Some(running) = self.bindings.templates.get(&id) else { return 0 };
                (self.bindings.census(running).1 + held.get(&id).unwrap_or(&0)) / running.bindings.len().max(1)
            })
        };
        let mut excesses = HashMap::default();
        for (account, Usage { limit, bindings }) in users {
            let mut costs = Vec::from_iter(bindings.iter().map(|(&id, own)| (share(id) * own.len(), id)));
            costs.sort_unstable();
            let mut total = 0;
            for (cost, template) in costs {
                total += cost;
                excesses.extend((total > limit).then(|| ((account, template), over_limit(limit))));
            }
        }
        if !excesses.is_empty() {
            self.cut_off(&excesses);
        }
        self.audits = Audits { due: None, pause: began.elapsed() * REST };
    }

    fn cut_off(&mut self, excesses: &HashMap<(*const Account, TemplateId), Error>) {
        let excess =
            |account: Option<&Arc<Account>>, template| excesses.get(&(Arc::as_ptr(account?), template)).cloned();
        let running = Vec::from_iter(self.audience.permitted(|account| account.is_some()).filter_map(|it| {
            Some((it.subscriber, it.binding, excess(it.account, self.bindings[it.binding].template)?))
        }));
        let mut freed = Vec::from_iter(running.iter().map(|(_, binding, _)| *binding));
        running.iter().for_each(|(subscriber, _, error)| self.audience.end_one(&mut self.bindings, *subscriber, error));
        self.refuse_starting(|binding, request| {
            excess(request.account.as_ref(), request.template.id).inspect(|_| freed.push(binding))
        });
        // What they held is not kept for resuming. Only a template that goes whole stops loading at once.
        freed.into_iter().for_each(|binding| self.bindings.evict(binding));
        for ((_, id), error) in excesses {
            let is_awaited = self.starting.iter().any(|(_, request)| request.template.id == *id);
            if self.bindings.templates.get(id).is_some_and(|it| !is_awaited && self.bindings.census(it).0 == 0) {
                self.drop_template(*id, error);
            }
        }
        self.forget_dropped();
    }
}

fn over_limit(limit: usize) -> Error {
    Error::new(SqlState::CONFIGURATION_LIMIT_EXCEEDED, "the user's subscriptions hold too much memory")
        .with_detail(format!("A user of this role may hold {limit} bytes."))
        .with_hint("Ask for fewer rows, or have the role's MEMORY LIMIT raised.")
}
