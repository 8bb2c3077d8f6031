//! Changes of owner, and what must stay true of the things that run with an owner's rights.

use std::collections::BTreeSet;
use std::sync::Arc;

use tidewatch_types::{Error, Result, SqlState};

use crate::bind::access::{denied, not_superuser};
use crate::bind::ddl::Editor;
use crate::bind::ddl::dependencies::Item;
use crate::bind::{Binder, Progress, bind_rule};
use crate::catalog::{Definition, Kind, POLICIES, Privileges, RoleId};
use crate::parse::ddl::access::RoleName;

impl Editor<'_> {
    pub(in crate::bind::ddl) fn set_owner(&mut self, object: &Definition, to: &RoleName) -> Result<()> {
        let to = self.role(to)?;
        if object.part_of().is_some() && to != self.catalog.owner(object) {
            let message = format!("cannot change owner of {} \"{}\"", object.kind.noun(), object.name);
            return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_hint("Change that of its table."));
        }
        self.give(object, to)
    }

    fn give(&mut self, object: &Definition, to: RoleId) -> Result<()> {
        self.require_member(to)?;
        let is_ordinary = Privileges::on(&object.kind) != Privileges::NONE && object.as_notification().is_none()
            || matches!(object.kind, Kind::Rule(_) | Kind::Index(_))
            || object.kind.is_routine();
        if !is_ordinary && !self.catalog.is_superuser(to) {
            return Err(not_superuser(&format!("own a {}", object.kind.noun())));
        }
        match self.catalog.schema(&object.schema).filter(|_| !self.catalog.is_superuser(self.session.role)) {
            Some(schema) if !self.catalog.privileges(to, schema).has_any(Privileges::CREATE) => {
                return Err(denied(schema));
            }
            _ => self.catalog.edit_guard(object.id, |guard| guard.owner = to),
        }
        Ok(())
    }

    /// Without the parts of other objects.
    pub(super) fn owned_by(&self, role: RoleId) -> impl Iterator<Item = &Arc<Definition>> {
        let owned = self.catalog.guarded().filter(move |(it, guard)| guard.owner == role && it.part_of().is_none());
        owned.map(|(object, _)| object)
    }

    /// Roles that the user may act as, other than the one that owns the system's objects.
    fn former_owners(&self, roles: &[RoleName]) -> Result<BTreeSet<RoleId>> {
        let role = |name| match self.role(name)? {
            RoleId::ADMIN => Err(Error::new(
                SqlState::DEPENDENT_OBJECTS_STILL_EXIST,
                "objects owned by role admin are required by the database system",
            )),
            role => self.require_member(role).map(|()| role),
        };
        roles.iter().map(role).collect()
    }

    pub(super) fn reassign(&mut self, roles: &[RoleName], to: &RoleName) -> Result<()> {
        let (roles, to) = (self.former_owners(roles)?, self.role(to)?);
        let objects = Vec::from_iter(roles.into_iter().flat_map(|role| self.owned_by(role)).cloned());
        objects.iter().try_for_each(|object| self.give(object, to))
    }

    pub(super) fn drop_owned(&mut self, roles: &[RoleName], cascade: bool) -> Result<()> {
        let roles = self.former_owners(roles)?;
        let owned = roles.iter().flat_map(|&role| self.owned_by(role)).map(|object| Item::whole(object.id)).collect();
        let doomed = self.doomed(owned, cascade)?;
        self.remove_whole(&doomed)?;
        // A role could otherwise shed a policy that restricts it, or rights that all its members rely on.
        let own = self.catalog.definitions().filter(|it| self.catalog.owns(self.session.role, it));
        for object in Vec::from_iter(own.cloned()) {
            roles.iter().for_each(|&role| self.catalog.set_granted(object.id, role, Privileges::NONE));
            if object.schema == POLICIES {
                self.edit_policy(object.id, |policy| policy.roles.retain(|role| !roles.contains(role)));
                if self.get(object.id).as_policy().is_some_and(|policy| policy.roles.is_empty()) {
                    self.catalog.remove(object.id);
                }
            }
        }
        Ok(())
    }

    /// Forgets the grants of what was dropped. Then checks that each owner of a rule or of stored results may still read
    /// all that goes into them, for those run whether or not anyone asks.
    pub(in crate::bind::ddl) fn settle_access(&mut self) -> Result<()> {
        let dropped = self.catalog.changes(self.session.catalog).filter_map(|[old, new]| old.filter(|_| new.is_none()));
        Vec::from_iter(dropped.map(|old| old.id)).into_iter().for_each(|id| self.catalog.move_access(id, None));

        if self.catalog.guarded().all(|(_, guard)| self.catalog.is_superuser(guard.owner)) {
            return Ok(());
        }
        // A superuser's own may read through another's view.
        for object in self.catalog.definitions() {
            let owner = self.catalog.owner(object);
            let (environment, mut progress) = (self.environment().of_role(owner), Progress::default());
            let checked = match object.as_rule() {
                Some(_) => bind_rule(object, &environment).map(drop),
                None => Binder::new(self.source, environment, &mut progress).check_may_store(object),
            };
            let Some(error) = checked.err().filter(|error| error.code == SqlState::INSUFFICIENT_PRIVILEGE) else {
                continue;
            };
            let before = self.session.catalog;
            if before.get(object.id) != Some(object) || before.owner(object) != owner {
                return Err(error);
            }
            let object = self.describe(object);
            return Err(Error::new(
                SqlState::DEPENDENT_OBJECTS_STILL_EXIST,
                format!("{object} depends on rights that the statement takes away"),
            )
            .with_detail(format!("It would fail: {}.", error.message))
            .with_hint("Drop it, or give it another owner."));
        }
        Ok(())
    }
}
