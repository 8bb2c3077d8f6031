//! Statements about access, and the rights that every other change to the catalog takes.

mod grants;
mod owners;
mod policies;
mod roles;

use std::collections::BTreeSet;
use std::sync::Arc;

use sqlparser::ast::ObjectName;
use tidewatch_types::{Error, Result, SqlState};

use super::Editor;
use crate::bind::access::{denied, not_owner, not_superuser};
use crate::catalog::{Definition, Privileges, RoleId, no_role};
use crate::parse::ddl::access::{Access, RoleName};
use crate::parse::ddl::syntax::{Ddl, Object};

impl Editor<'_> {
    pub(super) fn change_access(&mut self, access: &Access) -> Result<()> {
        match access {
            Access::CreateRole { name, if_not_exists, options } => self.create_role(name, *if_not_exists, options),
            Access::AlterRole { role, options } => self.alter_role(role, options),
            Access::DropRoles { roles, if_exists } => {
                roles.iter().try_for_each(|role| self.drop_role(role, *if_exists))
            }
            Access::Membership { groups, members, grants } => self.change_membership(groups, members, *grants),
            Access::Privileges { privileges, on, roles, grants } => self.grant(privileges, on, roles, *grants),
            Access::DropOwned { roles, cascade } => self.drop_owned(roles, *cascade),
            Access::Reassign { roles, to } => self.reassign(roles, to),
            Access::Policy { name, relation, action } => self.change_policy(name, relation, action),
        }
    }

    /// Checks what can be told from a statement's kind. Any that is not listed here is for superusers, since it may
    /// reach outside the database. The objects that a statement names are checked as they are found.
    pub(super) fn authorize(&self, tag: &str, ddl: &Ddl) -> Result<()> {
        let (name, replaces) = match ddl {
            _ if self.catalog.is_superuser(self.session.role) => return Ok(()),
            Ddl::Stream(it) => (&it.name, it.or_replace),
            Ddl::Window(it) => (&it.name, it.or_replace),
            Ddl::View(it) => (&it.name, it.or_replace),
            Ddl::Rule(it) => (&it.name, it.or_replace),
            Ddl::Function(it) => (&it.name, it.or_replace),
            Ddl::Aggregate(it) => (&it.name, it.or_replace),
            Ddl::Table { .. } | Ddl::Index(_) | Ddl::Sequence { .. } | Ddl::Access(_) | Ddl::Refresh(_) => {
                return Ok(());
            }
            Ddl::Alter { .. } | Ddl::Drop { .. } | Ddl::Comment { .. } | Ddl::Truncate { .. } => return Ok(()),
            _ => return Err(not_superuser(&tag.to_lowercase())),
        };
        let (schema, name) = self.new_name(name)?;
        self.catalog.named(&schema, &name).filter(|_| replaces).try_for_each(|old| self.require_owner(old))
    }

    pub(super) fn require(&self, object: &Definition, any_of: Privileges) -> Result<()> {
        if self.catalog.privileges(self.session.role, object).has_any(any_of) { Ok(()) } else { Err(denied(object)) }
    }

    pub(super) fn require_owner(&self, object: &Definition) -> Result<()> {
        if self.catalog.owns(self.session.role, object) { Ok(()) } else { Err(not_owner(object)) }
    }

    fn require_superuser(&self, action: &str) -> Result<()> {
        self.bind(|binder| binder.require_superuser(action))
    }

    /// Checks that the user may act as a role.
    fn require_member(&self, role: RoleId) -> Result<()> {
        if self.catalog.is_superuser(self.session.role) || self.catalog.is_member(self.session.role, role) {
            return Ok(());
        }
        let message = format!("must be member of role \"{}\"", self.catalog.role_name(role));
        Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message))
    }

    /// A role, or `PUBLIC`.
    fn grantee(&self, name: &RoleName) -> Result<RoleId> {
        let name = match name {
            RoleName::Public => return Ok(RoleId::PUBLIC),
            RoleName::Current => self.session.user,
            RoleName::Session => self.session.session_user,
            RoleName::Named(name) => name,
        };
        self.catalog.role_named(name).map(|role| role.id).ok_or_else(|| no_role(name))
    }

    pub(super) fn role(&self, name: &RoleName) -> Result<RoleId> {
        Some(self.grantee(name)?).filter(|&id| id != RoleId::PUBLIC).ok_or_else(|| no_role("public"))
    }

    fn roles(&self, names: &[RoleName]) -> Result<BTreeSet<RoleId>> {
        names.iter().map(|name| self.role(name)).collect()
    }

    /// A relation that has grants and policies. It may be one in which the server describes itself.
    fn find_guarded(&self, name: &ObjectName) -> Result<Arc<Definition>> {
        let found = self.locate(&Object::named("table", name.clone()), "relation")?;
        if crate::system::is_derived(found.id) { Err(denied(&found)) } else { Ok(found) }
    }
}
