//! Which followers a catalog and the leases call for, and in which order.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tidewatch_plan::Query;
use tidewatch_sql::catalog::Definition;
use tidewatch_sql::{Catalog, bind_standing, bind_view};
use tidewatch_types::{Result, TableId};

use super::Followers;
use crate::session::Scope;
use crate::work::guard;

/// A follower as the catalog defines it. It is known by the id of what it writes.
pub(super) struct Wanted {
    pub id: TableId,
    pub definition: Arc<Definition>,
    /// A table's changes have none.
    pub query: Option<Arc<Query>>,
}

#[derive(Clone)]
pub(super) struct Bound {
    query: Arc<Query>,
    /// The follower's own definition, and all that its query names.
    premises: Arc<[Arc<Definition>]>,
}

impl Followers {
    /// Also gives how many of them come before those that only subscriptions read.
    pub(super) fn wanted(&mut self, catalog: &Catalog) -> Result<(Vec<Wanted>, usize)> {
        self.leases.retain(|relation, lease| lease.strong_count() > 0 && catalog.get(*relation).is_some());
        let standing = catalog.definitions().filter(|it| it.standing_query().is_some()).map(|it| it.id);
        let (mut wanted, mut seen) = (Vec::new(), BTreeSet::new());
        for id in standing.chain(catalog.rules().filter_map(|(_, rule)| rule.trigger.stream())) {
            add_after_inputs(id, catalog, &mut self.bound, &mut seen, &mut wanted)?;
        }
        let lasting = wanted.len();
        for relation in self.leases.keys() {
            add_after_inputs(relation.changes(), catalog, &mut self.bound, &mut seen, &mut wanted)?;
        }
        self.bound.retain(|id, _| seen.contains(id));
        Ok((wanted, lasting))
    }
}

/// Adds the follower that writes `id`, if one does, after those that write what it reads.
fn add_after_inputs(
    id: TableId,
    catalog: &Catalog,
    bound: &mut HashMap<TableId, Bound>,
    seen: &mut BTreeSet<TableId>,
    wanted: &mut Vec<Wanted>,
) -> Result<()> {
    let Some(definition) = catalog.get(id.changed().unwrap_or(id)).filter(|_| seen.insert(id)) else { return Ok(()) };
    let query = match id.changed() {
        None if definition.standing_query().is_none() => return Ok(()),
        Some(_) if definition.as_view().is_none() => None,
        _ => {
            let current = Bound::of(definition, catalog, bound.get(&id))?;
            bound.insert(id, current.clone());
            Some(current.query)
        }
    };
    for input in query.iter().flat_map(|query| query.relation.tables()).chain(id.changed()) {
        add_after_inputs(input, catalog, bound, seen, wanted)?;
    }
    wanted.push(Wanted { id, definition: definition.clone(), query });
    Ok(())
}

impl Bound {
    /// The query of a view, a derived stream or a window. It is the `last` one if nothing that that rests on has changed.
    fn of(definition: &Arc<Definition>, catalog: &Catalog, last: Option<&Self>) -> Result<Self> {
        let is_current = |old: &Arc<Definition>| catalog.get(old.id).is_some_and(|new| Arc::ptr_eq(old, new));
        if let Some(last) = last.filter(|last| last.premises.iter().all(is_current)) {
            return Ok(last.clone());
        }
        let (scope, bind) = (Scope::default(), if definition.as_view().is_some() { bind_view } else { bind_standing });
        let (query, reads) = guard(|| bind(definition, &scope.environment(catalog, true)))?;
        let premises = reads.into_iter().filter_map(|id| catalog.get(id)).chain([definition]).cloned().collect();
        Ok(Self { query: Arc::new(query), premises })
    }
}
