//! Who a session or a feed acts for. There is one role, the administrator.

use tidewatch_types::{Error, Result, SqlState};

use crate::{Database, Feed, Session};

const ADMIN: &str = "admin";

#[derive(Clone, Debug)]
pub struct Identity(());

impl Identity {
    pub fn role(&self) -> &str {
        ADMIN
    }
}

impl Database {
    pub fn identity(&self, role: &str, _claims: Option<&str>) -> Result<Identity> {
        let unknown =
            Error::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, format!("role \"{role}\" does not exist"));
        (role == ADMIN).then_some(Identity(())).ok_or(unknown)
    }

    /// The administrator's is not kept here.
    pub fn password_verifier(&self, _role: &str) -> Option<String> {
        None
    }

    pub fn is_administrator(&self, _identity: &Identity) -> bool {
        true
    }

    pub fn session_as(&self, _identity: &Identity) -> Session {
        self.session()
    }
}

impl Feed {
    pub fn sign_in(&mut self, _identity: &Identity) {}
}
