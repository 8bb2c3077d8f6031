//! Who a session or a feed acts for. Proving that is the business of whoever embeds the engine.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde_json::value::RawValue;
use tidewatch_sql::catalog::{ADMIN, Claims, Role, RoleId, no_role};
use tidewatch_sql::{Catalog, Environment};
use tidewatch_types::{Error, Result, SqlState};

use crate::{Database, Session};

/// A role, and the claims of the token that named it if there was one. A clone is cheap.
#[derive(Clone, Debug)]
pub struct Identity(Arc<Who>);

#[derive(Debug)]
struct Who {
    id: RoleId,
    name: String,
    was_superuser: bool,
    claims: Option<Arc<Claims>>,
}

impl Default for Identity {
    fn default() -> Self {
        Self::administrator()
    }
}

impl Identity {
    pub fn administrator() -> Self {
        static ONLY: LazyLock<Identity> = LazyLock::new(|| {
            Identity(Arc::new(Who { id: RoleId::ADMIN, name: ADMIN.into(), was_superuser: true, claims: None }))
        });
        ONLY.clone()
    }

    fn new(role: &Role, claims: Option<Arc<Claims>>) -> Self {
        Self(Arc::new(Who { id: role.id, name: role.name.clone(), was_superuser: role.is_superuser, claims }))
    }

    /// The name of its role.
    pub fn role(&self) -> &str {
        &self.0.name
    }

    /// The claim `sub`, which tells apart the users who share a role.
    pub fn subject(&self) -> Option<&str> {
        self.claim("sub")
    }

    pub(crate) fn role_id(&self) -> RoleId {
        self.0.id
    }

    /// As of signing in.
    pub fn was_superuser(&self) -> bool {
        self.0.was_superuser
    }

    pub(crate) fn claims(&self) -> Option<&Claims> {
        self.0.claims.as_deref()
    }

    pub(crate) fn claim(&self, name: &str) -> Option<&str> {
        self.claims()?.get(name).map(String::as_str)
    }

    /// An environment in which it is the current user.
    pub(crate) fn acting_in<'a>(&'a self, other: Environment<'a>) -> Environment<'a> {
        Environment { role: self.0.id, user: self.role(), claims: self.claims(), ..other }
    }

    /// The same user after `SET ROLE`.
    pub(crate) fn assume(&self, name: &str, catalog: &Catalog) -> Result<Self> {
        let invalid = |error: Error| Error::new(SqlState::INVALID_PARAMETER_VALUE, &error.message);
        let role = catalog.role_named(name).ok_or_else(|| invalid(no_role(name)))?;
        if !catalog.is_superuser(self.0.id) && !catalog.is_member(self.0.id, role.id) {
            let message = format!("permission denied to set role \"{name}\"");
            return Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message));
        }
        Ok(Self::new(role, self.0.claims.clone()))
    }
}

impl Database {
    /// `claims` is a token's JSON object, which the caller has verified. Fails with `28000` if there is no such role.
    pub fn identity(&self, role: &str, claims: Option<&str>) -> Result<Identity> {
        let refused = |message: String| Error::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message);
        let claims =
            claims.map(read_claims).transpose().map_err(|cause| refused(format!("invalid claims: {cause}")))?;
        let root = self.committer().published();
        let found = root.catalog.role_named(role).ok_or_else(|| refused(no_role(role).message.clone()))?;
        Ok(Identity::new(found, claims.map(Arc::new)))
    }

    /// `SCRAM-SHA-256$iterations:salt$StoredKey:ServerKey`, if the role exists and may sign in with a password now.
    /// The administrator's is not kept here.
    pub fn password_verifier(&self, role: &str) -> Option<String> {
        let (root, now) = (self.committer().published(), self.committer().clock.now());
        let role = root.catalog.role_named(role)?;
        role.password.clone().filter(|_| role.can_log_in && role.valid_until.is_none_or(|until| now < until))
    }

    pub fn is_administrator(&self, identity: &Identity) -> bool {
        self.committer().published().catalog.is_superuser(identity.role_id())
    }

    pub fn session_as(&self, identity: &Identity) -> Session {
        let mut session = self.session();
        session.sign_in(identity);
        session
    }
}

/// A string as its text, and any other value but null as its JSON.
fn read_claims(json: &str) -> serde_json::Result<Claims> {
    let members: BTreeMap<String, Option<&RawValue>> = serde_json::from_str(json)?;
    let text = |value: &RawValue| serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned());
    Ok(members.into_iter().filter_map(|(name, value)| Some((name, text(value?)))).collect())
}
