//! Stored results are computed once for all readers, so no policy on their sources can bind them. Whoever such a
//! policy binds may read them only once they have row security of their own.

use std::collections::BTreeSet;

use tidewatch_types::{Error, Result, SqlState, TableId, Zone};

use super::{Acting, Need, denied};
use crate::bind::{Binder, Environment, Progress, Purpose};
use crate::catalog::{Definition, Kind, RoleId, SYSTEM};
use crate::{Catalog, Source};

impl Binder<'_> {
    /// Refuses a relation that would show what a policy hides.
    pub(super) fn check_sources(&mut self, relation: &Definition) -> Result<()> {
        let stores = relation.is_stored() || relation.as_stream().is_some();
        let mut roles = self.progress.rights.acting.bound_roles().into_iter().filter(|_| stores);
        roles.try_for_each(|role| self.rely_on(Need::Sources { role, relation: relation.id }))
    }

    /// Refuses a grant of `SELECT` on such a relation, or on a view of one.
    pub(in crate::bind) fn check_grantable(&mut self, relation: &Definition, to: RoleId) -> Result<()> {
        (self.progress.purpose, self.progress.rights.is_survey) = (Purpose::LiveQuery, false);
        // Whatever else may be wrong with reading it is no reason to refuse the grant.
        _ = self.acting(Acting { grantee: RoleId::ADMIN, reader: to }, |binder| binder.rows_of(relation, 0));
        let mut needs = self.progress.rights.needs.iter().filter(|need| matches!(need, Need::Sources { .. }));
        needs.try_for_each(|need| need.check(self.environment.catalog))
    }

    /// Checks that the environment's role may read all the rows that go into some stored results.
    pub(in crate::bind) fn check_may_store(&mut self, results: &Definition) -> Result<()> {
        self.act_as_user();
        self.progress.purpose = match results.kind {
            Kind::View(_) => return Ok(()),
            Kind::MaterializedView(_) => Purpose::MaterializedView,
            _ => Purpose::Standing,
        };
        self.bind_contents(results).map(drop)
    }

    /// Binds the query that gives a relation its rows, and says whether there is one.
    fn bind_contents(&mut self, relation: &Definition) -> Result<bool> {
        let bound = match &relation.kind {
            Kind::View(view) | Kind::MaterializedView(view) => Some(self.view(view).map(drop)),
            Kind::Window(window) => Some(self.stored_window(window).map(drop)),
            _ => relation.standing_query().map(|query| self.stored_query(query).map(drop)),
        };
        Ok(bound.transpose()?.is_some())
    }
}

pub(super) fn check(catalog: &Catalog, role: RoleId, relation: &Definition) -> Result<()> {
    let is_secured = |id| catalog.guard(id).row_security;
    if is_secured(relation.id)
        || !has_sources(catalog, relation)
        || !catalog.guarded().any(|(other, _)| catalog.binds(role, other))
    {
        return Ok(());
    }
    let zone = Zone::utc();
    let environment = Environment::of_administrator(catalog, &zone);
    let (mut pending, mut seen) = (vec![relation], BTreeSet::from([relation.id]));
    while let Some(next) = pending.pop() {
        for source in sources(next, &environment)?.into_iter().filter(|&id| seen.insert(id)) {
            match catalog.get(source) {
                Some(source) if catalog.binds(role, source) => {
                    return Err(bypass(relation, source, catalog.role_name(role)));
                }
                Some(source) if !is_secured(source.id) => pending.push(source),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Whether [`sources`] could find any, which is much cheaper to tell.
fn has_sources(catalog: &Catalog, relation: &Definition) -> bool {
    relation.schema == SYSTEM
        || relation.as_view().is_some()
        || relation.standing_query().is_some()
        || catalog.dependents(relation.id).any(|it| it.as_rule().is_some())
}

/// What a relation's rows are made from.
fn sources(relation: &Definition, environment: &Environment<'_>) -> Result<Vec<TableId>> {
    let catalog = environment.catalog;
    if relation.schema == SYSTEM && !relation.is_address_book() {
        // The server's own logs and counts may quote any relation.
        return Ok(catalog.guarded().map(|(other, _)| other.id).collect());
    }
    let (text, mut progress) = (Source::default(), Progress { purpose: Purpose::Compute, ..Progress::default() });
    progress.rights.is_survey = true;
    let mut binder = Binder::new(&text, *environment, &mut progress);
    if binder.bind_contents(relation)? {
        return Ok(Vec::from_iter(progress.reads));
    }
    let mut sources = Vec::new();
    for rule in catalog.dependents(relation.id).filter_map(|it| it.as_rule()) {
        let copies = binder.stored_rule(rule)?.copies.into_iter();
        sources.extend(copies.filter(|(_, to)| *to == relation.id).map(|(from, _)| from));
    }
    Ok(sources)
}

fn bypass(relation: &Definition, source: &Definition, role: &str) -> Error {
    let (name, source) = (relation.full_name(), format!("{} {}", source.kind.noun(), source.full_name()));
    denied(relation)
        .with_detail(format!("It would show role \"{role}\" what the row security of {source} hides."))
        .with_hint(format!(
            "Give it a policy of its own first: CREATE POLICY … ON {name}, and ALTER TABLE {name} ENABLE ROW LEVEL SECURITY."
        ))
}

/// The error for a query that runs for no one reader, and reads a relation whose policies bind its owner.
pub(super) fn unshareable(relation: &Definition) -> Error {
    let message =
        format!("row security on {} {} cannot bind stored results or a rule", relation.kind.noun(), relation.name);
    Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
        .with_hint("Use a view, or let a role that no policy binds own them.")
}
