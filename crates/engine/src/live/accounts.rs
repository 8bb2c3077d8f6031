//! How many subscriptions there are, in all and for each user. A user is a role and a token's subject, so that one of
//! the many who share a role cannot use up the others' allowance.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use tidewatch_sql::catalog::RoleId;
use tidewatch_types::{Error, Result, SqlState};

use crate::limits::too_many;
use crate::{Identity, Limits};

/// How many more a superuser may make when the server has all that it takes. The console and sinks need some.
const RESERVED: usize = 1000;

pub(super) struct Account {
    pub role: RoleId,
    /// Each subscription holds a clone.
    seats: Seat,
}

/// Counts against an account for as long as it lives.
pub(super) type Seat = Arc<()>;

type User = (RoleId, Option<String>);

#[derive(Default)]
pub(super) struct Accounts {
    users: Mutex<HashMap<User, Weak<Account>>>,
    total: AtomicUsize,
}

impl Accounts {
    /// Feeds that ask at the same moment may each be given the last place.
    pub fn check_room(&self, identity: &Identity, limits: &Limits) -> Result<()> {
        let reserved = if identity.was_superuser() { RESERVED } else { 0 };
        if self.total.load(Ordering::Relaxed) < limits.subscriptions.saturating_add(reserved) {
            return Ok(());
        }
        let message = "the server has too many subscriptions";
        Err(too_many(message, limits.subscriptions, "Try again later", "--max-subscriptions"))
    }

    pub fn add(&self) {
        self.total.fetch_add(1, Ordering::Relaxed);
    }

    pub fn remove(&self, count: usize) {
        self.total.fetch_sub(count, Ordering::Relaxed);
    }

    /// The administrator has none.
    pub fn of(&self, identity: &Identity) -> Option<Arc<Account>> {
        let role = Some(identity.role_id()).filter(|&role| role != RoleId::ADMIN)?;
        let mut all = self.users.lock();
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
                .with_hint(
                    "End one first, or raise the role's SUBSCRIPTION LIMIT, whose default is --max-user-subscriptions.",
                )),
            None => Ok(seat),
        }
    }
}
