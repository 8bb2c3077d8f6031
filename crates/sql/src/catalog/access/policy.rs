//! Row policies, and which of them bind a role.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidewatch_types::TableId;

use super::{Privileges, RoleId};
use crate::catalog::{Catalog, Definition, Kind, StoredSql};

/// Stands for the schema of a policy, whose name is its relation's affair. No schema can have this name.
pub const POLICIES: &str = "pg_policy";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    pub relation: TableId,
    /// One command, by the privilege that it takes, or all.
    pub commands: Privileges,
    /// A row must pass one of the permissive policies, and all of the others.
    pub is_permissive: bool,
    pub roles: Vec<RoleId>,
    /// Which rows exist for the command.
    pub using: Option<StoredSql>,
    /// Which it may write. Without this, those that would exist for it.
    pub check: Option<StoredSql>,
}

/// What a row must pass: one of the first conditions, and all of the second. With none of the first, no row does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Restriction {
    pub any_of: Vec<StoredSql>,
    pub all_of: Vec<StoredSql>,
}

/// Which of a policy's conditions is asked for, and for which command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Finds(Privileges),
    Writes(Privileges),
}

impl Definition {
    pub fn as_policy(&self) -> Option<&Policy> {
        if let Kind::Policy(policy) = &self.kind { Some(policy) } else { None }
    }
}

impl Catalog {
    pub fn policies(&self, relation: TableId) -> impl Iterator<Item = (&Arc<Definition>, &Policy)> {
        let policies = self.dependents(relation).filter_map(|definition| Some((definition, definition.as_policy()?)));
        policies.filter(move |(_, policy)| policy.relation == relation)
    }

    /// Whether a relation's row security applies to a role.
    pub fn binds(&self, role: RoleId, relation: &Definition) -> bool {
        let guard = self.guard(relation.id);
        guard.row_security
            && !self.role(role).is_some_and(|role| role.is_superuser || role.bypasses_policies)
            && (guard.is_forced || !self.owns(role, relation))
    }

    /// `None` if the role is not bound.
    pub fn restriction(&self, role: RoleId, relation: &Definition, test: Test) -> Option<Restriction> {
        let (roles, mut restriction) =
            (self.binds(role, relation).then(|| self.inherited(role))?, Restriction::default());
        for (_, policy) in self.policies(relation.id).filter(|(_, it)| it.roles.iter().any(|id| roles.contains(id))) {
            let (command, condition) = match test {
                Test::Finds(command) => (command, policy.using.as_ref()),
                Test::Writes(command) => (command, policy.check.as_ref().or(policy.using.as_ref())),
            };
            let list = if policy.is_permissive { &mut restriction.any_of } else { &mut restriction.all_of };
            list.extend(condition.filter(|_| policy.commands.has_any(command)).cloned());
        }
        Some(restriction)
    }
}
