//! What each user has subscribed to, for the limits of their role. A user is a role and a token's subject, so that one of
//! the many who share a role cannot use up the others' allowance.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use tidewatch_sql::catalog::RoleId;
use tidewatch_types::{Error, Result, SqlState};

use crate::Identity;

pub(super) struct Account {
    pub role: RoleId,
    /// Each subscription holds a clone.
    seats: Seat,
}

/// Counts against an account for as long as it lives.
pub(super) type Seat = Arc<()>;

type User = (RoleId, Option<String>);

#[derive(Default)]
pub(super) struct Accounts(Mutex<HashMap<User, Weak<Account>>>);

impl Accounts {
    /// The administrator has none.
    pub fn of(&self, identity: &Identity) -> Option<Arc<Account>> {
        let role = Some(identity.role_id()).filter(|&role| role != RoleId::ADMIN)?;
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            all.retain(|_, account| account.strong_count() > 0);
        }
        let known = all.entry((role, identity.subject().map(String::from))).or_default();
        Some(known.upgrade().unwrap_or_else(|| {
            let account = Arc::new(Account { role, seats: Seat::default() });
            *known = Arc::downgrade(&account);
            account
        }))
    }
}

impl Account {
    pub fn seat(&self, limit: Option<usize>) -> Result<Seat> {
        let seat = self.seats.clone();
        match limit.filter(|&limit| Arc::strong_count(&seat) - 1 > limit) {
            Some(limit) => Err(Error::new(SqlState::CONFIGURATION_LIMIT_EXCEEDED, "too many subscriptions")
                .with_detail(format!("A user of this role may have {limit}."))
                .with_hint("End one first, or have the role's SUBSCRIPTION LIMIT raised.")),
            None => Ok(seat),
        }
    }
}
