//! `CREATE`, `ALTER` and `DROP ROLE`, and membership.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tidewatch_types::format::parse_text;
use tidewatch_types::{Error, Result, SqlState, TableId, Type};

use crate::bind::ddl::Editor;
use crate::bind::ddl::parameters::{invalid, parse_size};
use crate::catalog::{Entry, POLICIES, Privileges, Role, RoleId, Subject};
use crate::parse::ddl::access::{RoleName, RoleOption};
use crate::system::oid;

const SCRAM: &str = "SCRAM-SHA-256$";
/// Each sign-in with a plain password costs the server this many hashes.
const MOST_ITERATIONS: u32 = 100_000;

impl Editor<'_> {
    pub(super) fn create_role(&mut self, name: &RoleName, if_not_exists: bool, options: &[RoleOption]) -> Result<()> {
        self.require_superuser("create a role")?;
        let name = match name {
            RoleName::Named(name) if name != "none" && !name.starts_with("pg_") => name,
            _ => return Err(Error::new(SqlState::RESERVED_NAME, "that role name is reserved")),
        };
        if self.catalog.role_named(name).is_some() {
            let error = Error::new(SqlState::DUPLICATE_OBJECT, format!("role \"{name}\" already exists"));
            return self.fail_unless(if_not_exists, error);
        }
        let id = self.catalog.next_id();
        self.catalog.reserve_ids(TableId(id.0 + 1));
        self.configure_role(Role::new(RoleId(oid(id)), name), options)
    }

    pub(super) fn alter_role(&mut self, name: &RoleName, options: &[RoleOption]) -> Result<()> {
        let role = self.changeable_role(name)?;
        // All who hold a token for a role share it, so none of them may give it a password.
        let is_own = role.id == self.session.role && self.session.claims.is_none();
        if !is_own || options.iter().any(|option| !matches!(option, RoleOption::Password(_))) {
            self.require_superuser("alter a role")?;
        }
        self.configure_role(role, options)
    }

    fn changeable_role(&self, name: &RoleName) -> Result<Role> {
        match self.role(name)? {
            RoleId::ADMIN => Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, "the role \"admin\" cannot be changed")
                .with_hint("The server takes its password from TIDEWATCH_PASSWORD, or from the data directory.")),
            id => Ok(Role::clone(self.catalog.role(id).expect("it was found by name"))),
        }
    }

    fn configure_role(&mut self, mut role: Role, options: &[RoleOption]) -> Result<()> {
        for option in options {
            match option {
                RoleOption::Attribute("SUPERUSER", is_on) => role.is_superuser = *is_on,
                RoleOption::Attribute("LOGIN", is_on) => role.can_log_in = *is_on,
                RoleOption::Attribute("INHERIT", is_on) => role.inherits = *is_on,
                RoleOption::Attribute("BYPASSRLS", is_on) => role.bypasses_policies = *is_on,
                RoleOption::Attribute(word, true) => return Err(Error::unsupported(format!("a role with {word}"))),
                RoleOption::Password(password) => {
                    role.password = password.as_deref().filter(|it| !it.is_empty()).map(verifier).transpose()?;
                }
                RoleOption::ValidUntil(time) => {
                    role.valid_until = parse_text(Type::TimestampTz, time, self.session.zone)?.as_int();
                }
                RoleOption::SubscriptionLimit(limit) => role.subscription_limit = count(limit)?,
                RoleOption::MemoryLimit(limit) => role.memory_limit = bytes(limit)?,
                RoleOption::Attribute(_, false) | RoleOption::InRoles(_) | RoleOption::Members(_) => {}
            }
        }
        let own = [RoleName::Named(role.name.clone())];
        self.store_role(role);
        options.iter().try_for_each(|option| match option {
            RoleOption::InRoles(groups) => self.change_membership(groups, &own, true),
            RoleOption::Members(members) => self.change_membership(&own, members, true),
            _ => Ok(()),
        })
    }

    fn store_role(&mut self, role: Role) {
        self.catalog.put(Subject::Role(role.id), Some(Entry::Role(Arc::new(role))));
    }

    pub(super) fn change_membership(&mut self, groups: &[RoleName], members: &[RoleName], grants: bool) -> Result<()> {
        self.require_superuser("change who is in a role")?;
        let (groups, members) = (self.roles(groups)?, self.roles(members)?);
        // A superuser may act as any role already.
        for id in members.into_iter().filter(|&id| id != RoleId::ADMIN) {
            let mut member = Role::clone(self.catalog.role(id).expect("it was found by name"));
            if !grants {
                member.member_of.retain(|group| !groups.contains(group));
            } else if let Some(&group) = groups.iter().find(|&&group| self.catalog.is_member(group, id)) {
                let message =
                    format!("role \"{}\" is a member of role \"{}\"", self.catalog.role_name(group), member.name);
                return Err(Error::new(SqlState::INVALID_GRANT_OPERATION, message));
            } else {
                let had = member.member_of.iter().copied().collect();
                member.member_of.extend(groups.difference(&had));
            }
            self.store_role(member);
        }
        Ok(())
    }

    pub(super) fn drop_role(&mut self, name: &RoleName, if_exists: bool) -> Result<()> {
        self.require_superuser("drop a role")?;
        let role = match self.changeable_role(name) {
            Ok(role) => role,
            Err(error) => return self.fail_unless(if_exists && error.code == SqlState::UNDEFINED_OBJECT, error),
        };
        if [self.session.user, self.session.session_user].contains(&role.name.as_str()) {
            return Err(Error::new(SqlState::OBJECT_IN_USE, "current user cannot be dropped"));
        }
        let line = |relation, object| format!("{relation} {}", self.describe(object));
        let owned = self.owned_by(role.id).map(|object| line("owner of", object));
        let all = self.catalog.definitions();
        let granted = all.filter(|it| self.catalog.granted(it.id, role.id) != Privileges::NONE);
        let named =
            self.catalog.contents(POLICIES).filter(|it| it.as_policy().is_some_and(|it| it.roles.contains(&role.id)));
        let granted = granted.map(|object| line("privileges for", object));
        let lines = Vec::from_iter(owned.chain(granted).chain(named.map(|policy| line("target of", policy))));
        if !lines.is_empty() {
            let message = format!("role \"{}\" cannot be dropped because some objects depend on it", role.name);
            return Err(Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
                .with_detail(lines.join("\n"))
                .with_hint("Use REASSIGN OWNED and DROP OWNED first."));
        }
        self.catalog.put(Subject::Role(role.id), None);
        Ok(())
    }
}

/// A client may have hashed the password itself, as psql's `\password` does.
fn verifier(password: &str) -> Result<String> {
    if password.len() == 35 && password.strip_prefix("md5").is_some_and(|it| it.bytes().all(|b| b.is_ascii_hexdigit()))
    {
        return Err(Error::unsupported("a password that is hashed by MD5"));
    }
    let Some(hashed) = password.strip_prefix(SCRAM) else {
        return Ok(postgres_protocol::password::scram_sha_256(password.as_bytes()));
    };
    let length = |part| STANDARD.decode(part).map_or(0, |bytes| bytes.len());
    match hashed.split([':', '$']).collect::<Vec<_>>()[..] {
        [iterations, salt, stored, server]
            if iterations.parse().is_ok_and(|count| (4096..=MOST_ITERATIONS).contains(&count))
                && length(salt) > 0
                && [stored, server].map(length) == [32, 32] =>
        {
            Ok(password.into())
        }
        _ => Err(invalid("the password is not a valid SCRAM-SHA-256 verifier")
            .with_detail(format!("It must have from 4096 to {MOST_ITERATIONS} iterations."))),
    }
}

fn count(text: &str) -> Result<Option<usize>> {
    let wrong =
        |_| invalid(format!("invalid subscription limit: {text}")).with_hint("Give a number, or -1 for no limit.");
    (text != "-1").then(|| text.parse().map_err(wrong)).transpose()
}

fn bytes(text: &str) -> Result<Option<usize>> {
    let wrong =
        || invalid(format!("invalid memory limit: {text}")).with_hint("Give such as '64MB', or -1 for no limit.");
    (text != "-1").then(|| parse_size(text).ok_or_else(wrong)).transpose()
}
