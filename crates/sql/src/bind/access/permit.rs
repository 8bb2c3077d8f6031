//! The rights that a statement relied on. Whatever outlasts the catalog that it was bound to checks them again.

use tidewatch_types::{Error, Result, SqlState, TableId};

use super::{denied, sources};
use crate::Catalog;
use crate::catalog::{Privileges, Restriction, RoleId, Test};

#[derive(Debug)]
pub struct Permit {
    pub role: RoleId,
    /// How many subscriptions the role's users could each have when it was issued.
    pub subscription_limit: Option<usize>,
    /// Whether the statement writes rows that its user may not read, so that no error may quote them.
    pub conceals: bool,
    needs: Vec<Need>,
    version: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Need {
    Privilege {
        role: RoleId,
        object: TableId,
        any_of: Privileges,
    },
    /// Just this restriction, for with any other the statement would mean something else.
    Rows {
        role: RoleId,
        relation: TableId,
        test: Test,
        restriction: Option<Restriction>,
    },
    /// That a relation stores nothing which a policy hides from the role.
    Sources {
        role: RoleId,
        relation: TableId,
    },
}

impl Permit {
    pub(super) fn new(catalog: &Catalog, role: RoleId, needs: Vec<Need>, conceals: bool) -> Self {
        let subscription_limit = catalog.role(role).and_then(|role| role.subscription_limit);
        Self { role, subscription_limit, conceals, needs, version: catalog.version() }
    }

    /// Fails with `42501` unless the statement would be allowed by this catalog too, and would see the same rows.
    pub fn check(&self, catalog: &Catalog) -> Result<()> {
        if catalog.version() == self.version {
            return Ok(());
        }
        if catalog.role(self.role).is_none() {
            return Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, "the current role was dropped"));
        }
        self.needs.iter().try_for_each(|need| need.check(catalog))
    }
}

impl Need {
    pub fn check(&self, catalog: &Catalog) -> Result<()> {
        let (Self::Privilege { object: id, .. } | Self::Rows { relation: id, .. } | Self::Sources { relation: id, .. }) =
            self;
        let gone = || Error::new(SqlState::INSUFFICIENT_PRIVILEGE, "an object that the statement uses was dropped");
        let object = catalog.get(*id).ok_or_else(gone)?;
        match *self {
            Self::Privilege { role, any_of, .. } if !catalog.privileges(role, object).has_any(any_of) => {
                Err(denied(object))
            }
            Self::Rows { role, test, ref restriction, .. }
                if catalog.restriction(role, object, test) != *restriction =>
            {
                let message = format!("the row policies of {} {} have changed", object.kind.noun(), object.name);
                Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
                    .with_hint("Ask again, for the rows that are now allowed."))
            }
            Self::Sources { role, .. } => sources::check(catalog, role, object),
            Self::Privilege { .. } | Self::Rows { .. } => Ok(()),
        }
    }
}
