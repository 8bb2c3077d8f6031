//! What a statement's user may do. Rights are settled as it is bound: a missing privilege is an error here, and a
//! policy becomes part of the query, with the user's name and claims lifted out like any other constant.
//!
//! | file | its job |
//! |---|---|
//! | `rows` | policies as filters on what is read |
//! | `changes` | the same for `CHANGES`, whose rows are made once for all readers |
//! | `writes` | the privileges of a write, and the tests of its new rows |
//! | `sources` | stored results that would show what a policy hides |
//! | `permit` | all that a statement relied on, so that it can be checked again |
//! | `claims` | `current_user` and `jwt_claim` |

mod changes;
mod claims;
mod permit;
mod rows;
mod sources;
mod writes;

use std::mem::replace;
use std::sync::Arc;

use tidewatch_types::{Error, Result, SqlState, TableId};

pub(crate) use self::claims::Claimed;
use self::permit::Need;
pub use self::permit::Permit;
use super::Binder;
use crate::catalog::{Definition, Privileges, RoleId};

/// Whose rights hold at a point in a statement.
#[derive(Clone, Copy)]
pub(super) struct Acting {
    /// The role whose privileges reach a relation. Within a view, that is its owner.
    pub grantee: RoleId,
    /// The role that will see the rows. Policies bind both.
    pub reader: RoleId,
}

impl Acting {
    pub fn role(role: RoleId) -> Self {
        Self { grantee: role, reader: role }
    }
}

/// A statement's rights, and what it has made of them so far. At first they are the administrator's.
pub(super) struct Rights {
    pub acting: Acting,
    /// Whether the binding only finds out what is read, so that no view's owner is asked for a right.
    pub is_survey: bool,
    pub veils: bool,
    needs: Vec<Need>,
    conceals: bool,
    /// The relations whose policies are being bound, outermost first, each with the command.
    applying: Vec<(TableId, Privileges)>,
    /// The restrictions within the relation of `CHANGES`, which have yet to be applied.
    deferred: Vec<changes::Deferred>,
    /// Each claim that was asked for, and its value.
    claims: Vec<(String, Option<String>)>,
}

impl Default for Rights {
    fn default() -> Self {
        let (needs, conceals, applying, deferred, claims) = Default::default();
        Self {
            acting: Acting::role(RoleId::ADMIN),
            is_survey: false,
            veils: false,
            needs,
            conceals,
            applying,
            deferred,
            claims,
        }
    }
}

impl Binder<'_> {
    /// From now on the rights are those of the environment's role.
    pub(super) fn act_as_user(&mut self) {
        (self.progress.rights.acting, self.progress.rights.is_survey) = (Acting::role(self.environment.role), false);
    }

    pub(super) fn acting<T>(&mut self, acting: Acting, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = replace(&mut self.progress.rights.acting, acting);
        let bound = bind(self);
        self.progress.rights.acting = outer;
        bound
    }

    /// Binds what lies behind a view: with its owner's privileges, or for stored results with no limit, for what those
    /// may hold was settled when they were defined.
    pub(super) fn behind<T>(&mut self, view: &Definition, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !view.is_stored() && !self.progress.rights.is_survey {
            let grantee = self.environment.catalog.owner(view);
            return self.acting(Acting { grantee, ..self.progress.rights.acting }, bind);
        }
        let role = replace(&mut self.environment.role, RoleId::ADMIN);
        let bound = self.acting(Acting::role(RoleId::ADMIN), bind);
        self.environment.role = role;
        bound
    }

    /// Fails unless one of these privileges is had on a relation that this text names.
    pub(super) fn require(&mut self, relation: &Definition, any_of: Privileges) -> Result<()> {
        self.require_schema(relation)?;
        self.require_of(self.progress.rights.acting.grantee, relation, any_of)
    }

    /// Stored SQL has no names left to look up, so it needs no right to a schema.
    pub(super) fn require_schema(&mut self, object: &Definition) -> Result<()> {
        match self.environment.catalog.schema(&object.schema).filter(|_| !self.is_settled) {
            Some(schema) => self.require_of(self.environment.role, schema, Privileges::USAGE),
            None => Ok(()),
        }
    }

    pub(super) fn require_of(&mut self, role: RoleId, object: &Definition, any_of: Privileges) -> Result<()> {
        if role == RoleId::ADMIN { Ok(()) } else { self.rely_on(Need::Privilege { role, object: object.id, any_of }) }
    }

    /// `action` is what only a superuser may do, such as `advance the clock`.
    pub(super) fn require_superuser(&self, action: &str) -> Result<()> {
        if self.environment.catalog.is_superuser(self.environment.role) { Ok(()) } else { Err(not_superuser(action)) }
    }

    fn rely_on(&mut self, need: Need) -> Result<()> {
        if self.progress.rights.needs.contains(&need) {
            return Ok(());
        }
        let met = need.check(self.environment.catalog);
        self.progress.rights.needs.push(need);
        met
    }

    /// What the statement has relied on so far, unless that can never change.
    pub(super) fn permit(&self) -> Option<Arc<Permit>> {
        let (Rights { needs, conceals, .. }, role) = (&self.progress.rights, self.environment.role);
        let permit = || Permit::new(self.environment.catalog, role, needs.clone(), *conceals);
        (role != RoleId::ADMIN || !needs.is_empty()).then(|| Arc::new(permit()))
    }
}

pub fn denied(object: &Definition) -> Error {
    let message = format!("permission denied for {} {}", object.kind.noun(), object.name);
    Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
}

pub fn not_owner(object: &Definition) -> Error {
    Error::new(SqlState::INSUFFICIENT_PRIVILEGE, format!("must be owner of {} {}", object.kind.noun(), object.name))
}

pub fn not_superuser(action: &str) -> Error {
    Error::new(SqlState::INSUFFICIENT_PRIVILEGE, format!("must be superuser to {action}"))
}
