//! What feeds what.

use std::collections::BTreeSet;

use tidewatch_types::{Row, TableId};

use super::{id, is_listed};
use crate::catalog::{Definition, Kind, Rule};
use crate::{Catalog, Environment, bind_rule};

/// The way from upstream to downstream, and its kind.
type Feed = (TableId, TableId, &'static str);

const READ: &str = "read";
const TRIGGER: &str = "trigger";
const WRITE: &str = "write";

/// Those that an object's definition makes.
pub(super) fn rows(object: &Definition, environment: &Environment<'_>) -> Vec<Row> {
    let catalog = environment.catalog;
    let read = |ids| relations(catalog, ids).into_iter().map(|id| (id, object.id, READ)).collect();
    let query = object.standing_query().or(object.as_view().map(|view| &view.query));
    let feeds = match (&object.kind, query) {
        (_, Some(query)) => read(query.uses.iter().map(|used| used.id).collect()),
        (Kind::Table(_) | Kind::Stream(_), None) => {
            object.as_replica().map(|replica| (replica.source, object.id, WRITE)).into_iter().collect()
        }
        (Kind::Rule(rule), None) => of_rule(object, rule, environment),
        (Kind::Source(_), None) => object.references().into_iter().map(|id| (object.id, id, WRITE)).collect(),
        _ => read(object.references()),
    };
    let row = |(upstream, downstream, kind): Feed| {
        let name = |id| catalog.get(id).filter(|it| is_listed(it)).map(|it| it.full_name().into());
        Some([id(upstream), id(downstream), kind.into(), name(upstream)?, name(downstream)?].into_iter().collect())
    };
    feeds.into_iter().filter_map(row).collect()
}

fn of_rule(object: &Definition, rule: &Rule, environment: &Environment<'_>) -> BTreeSet<Feed> {
    let (id, trigger, body) = (object.id, rule.trigger.relation(), bind_rule(object, environment).ok());
    let written: BTreeSet<_> = body.iter().flat_map(|body| body.targets()).collect();
    let queries = body.iter().flat_map(|body| &body.writes).flat_map(|write| write.queries());
    let scanned: BTreeSet<_> = queries.flat_map(|query| query.relation.tables()).collect();
    // The text names its trigger and its targets whether or not it reads their stored rows.
    let is_read = |named: &TableId| scanned.contains(named) || !written.contains(named) && Some(*named) != trigger;
    let named = relations(environment.catalog, rule.body.uses.iter().map(|used| used.id).collect());
    let reads = named.into_iter().filter(is_read).map(|relation| (relation, id, READ));
    let writes = written.iter().map(|&target| (id, target, WRITE));
    trigger.map(|relation| (relation, id, TRIGGER)).into_iter().chain(reads).chain(writes).collect()
}

/// The relations among `named`, and those that the functions among them read.
fn relations(catalog: &Catalog, mut named: Vec<TableId>) -> BTreeSet<TableId> {
    let mut found = BTreeSet::new();
    while let Some(id) = named.pop() {
        let routine = catalog.get(id).filter(|it| found.insert(id) && it.kind.is_routine());
        named.extend(routine.into_iter().flat_map(|routine| routine.references()));
    }
    found
}
