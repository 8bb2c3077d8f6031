//! Users and groups.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidewatch_types::{Error, SqlState};

/// The superuser that every database has. Its password is the program's to keep.
pub const ADMIN: &str = "admin";

/// What the token with which a user signed in says of them, as `jwt_claim` gives it.
pub type Claims = BTreeMap<String, String>;

/// It is also the role's OID, and is never given to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RoleId(pub u32);

impl RoleId {
    /// The group that every role is in.
    pub const PUBLIC: Self = Self(0);
    pub const ADMIN: Self = Self(10);
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Role {
    pub id: RoleId,
    pub name: String,
    pub is_superuser: bool,
    /// Whether it may sign in with a password. A token needs no such right.
    pub can_log_in: bool,
    pub inherits: bool,
    pub bypasses_policies: bool,
    /// A SCRAM verifier, in PostgreSQL's form.
    pub password: Option<String>,
    /// When that stops working.
    pub valid_until: Option<i64>,
    /// How many subscriptions each of its users may have, and how many bytes those may hold.
    pub subscription_limit: Option<usize>,
    pub memory_limit: Option<usize>,
    pub member_of: Vec<RoleId>,
}

impl Role {
    pub(crate) fn new(id: RoleId, name: &str) -> Self {
        Self {
            id,
            name: name.into(),
            is_superuser: false,
            can_log_in: false,
            inherits: true,
            bypasses_policies: false,
            password: None,
            valid_until: None,
            subscription_limit: None,
            memory_limit: None,
            member_of: Vec::new(),
        }
    }
}

pub fn no_role(name: &str) -> Error {
    Error::new(SqlState::UNDEFINED_OBJECT, format!("role \"{name}\" does not exist"))
}
