//! What a statement sees of its session: the settings, and who the user is.

use std::collections::BTreeMap;

use tidewatch_sql::catalog::Claims;
use tidewatch_sql::{Catalog, Environment};
use tidewatch_types::{Error, Result, SqlState, Zone};

use super::known::{
    DEFAULT_READ_ONLY, IDLE_TIMEOUT, READ_ONLY, ROLE, SEARCH_PATH, STATEMENT_TIMEOUT, SUPERUSER, Takes, USER, boolean,
    find, memory, on_or_off, shown_name, unrecognized,
};
use crate::session::inquiry::Requests;
use crate::session::timeout::{Allowance, Timeout};
use crate::{Identity, Limits};

/// Each `SET` copies them all.
const MOST_VALUES: usize = 1000;

/// The values of a session's settings at one time.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub zone: Zone,
    pub(in crate::session) statement_timeout: Allowance,
    pub(in crate::session) idle_timeout: Allowance,
    pub process_id: i32,
    /// Only the scope of a query that may call `set_config` has this.
    pub(in crate::session) requests: Option<Requests>,
    pub(super) signed_in: Identity,
    /// What `SET ROLE` has made of that.
    pub(super) assumed: Option<Identity>,
    pub(super) database: Option<String>,
    /// Those that have been set, by the names that are shown.
    pub(super) values: BTreeMap<String, String>,
}

impl Scope {
    pub fn new(limits: &Limits) -> Self {
        let [statement_timeout, idle_timeout] =
            [limits.statement_timeout, limits.idle_transaction_timeout].map(Allowance::new);
        Self { statement_timeout, idle_timeout, ..Self::default() }
    }

    pub(in crate::session) fn in_force(&self, allowance: Allowance) -> Timeout {
        allowance.in_force(self.signed_in.was_superuser())
    }

    pub fn environment<'a>(&'a self, catalog: &'a Catalog, inline_views: bool) -> Environment<'a> {
        let plain = Environment::of_administrator(catalog, &self.zone);
        let search_path = self.values.get(SEARCH_PATH).map_or(plain.search_path, |path| path);
        let (database, session_user) = (self.database.as_deref().unwrap_or(plain.database), self.signed_in.role());
        self.identity().acting_in(Environment { session_user, database, search_path, inline_views, ..plain })
    }

    /// The current user.
    pub fn identity(&self) -> &Identity {
        self.assumed.as_ref().unwrap_or(&self.signed_in)
    }

    pub fn claims(&self) -> Option<&Claims> {
        self.signed_in.claims()
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        match self.values.get(name) {
            Some(value) => Some(value),
            None if name == USER => Some(self.signed_in.role()),
            None if name == SUPERUSER => Some(on_or_off(self.identity().was_superuser())),
            None if name == ROLE && self.assumed.is_some() => Some(self.identity().role()),
            None if name == READ_ONLY => self.get(DEFAULT_READ_ONLY),
            None => find(name).map(|setting| setting.1),
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.values.get(READ_ONLY).or_else(|| self.values.get(DEFAULT_READ_ONLY)).is_some_and(|value| value == "on")
    }

    /// A value as `SHOW` gives it.
    pub(in crate::session) fn shown(&self, name: &str) -> Result<String> {
        match shown_name(&name.to_ascii_lowercase()) {
            STATEMENT_TIMEOUT => Ok(self.in_force(self.statement_timeout).to_string()),
            IDLE_TIMEOUT => Ok(self.in_force(self.idle_timeout).to_string()),
            other => self.get(other).map(String::from).ok_or_else(|| unrecognized(name)),
        }
    }

    pub(super) fn reset(&mut self, name: &str, initial: &Self) -> Result<()> {
        match shown_name(name) {
            STATEMENT_TIMEOUT => self.statement_timeout = initial.statement_timeout,
            IDLE_TIMEOUT => self.idle_timeout = initial.idle_timeout,
            other => self.set(name, initial.get(other).unwrap_or_default())?,
        }
        Ok(())
    }

    pub(in crate::session) fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let (name, default, takes) = match find(name) {
            Some((name, default, takes)) => (*name, *default, takes),
            None if self.values.len() >= MOST_VALUES && !self.values.contains_key(name) => {
                let message = format!("a session can set at most {MOST_VALUES} parameters");
                return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
            }
            // As in PostgreSQL, a name with a dot is the application's own.
            None if name.contains('.') => (name, "", &Takes::Anything),
            None => return Err(unrecognized(name)),
        };
        let refused = || Error::unsupported(format_args!("setting \"{name}\" to \"{value}\""));
        let value: &str = match takes {
            Takes::Nothing => {
                let message = format!("parameter \"{name}\" cannot be changed");
                return Err(Error::new(SqlState::CANT_CHANGE_RUNTIME_PARAM, message));
            }
            Takes::Anything => value,
            Takes::Boolean => boolean(name, value)?,
            Takes::Memory => &memory(name, value)?,
            Takes::TimeZone => {
                self.zone = Zone::named(value)?;
                self.zone.name()
            }
            Takes::Timeout if name == IDLE_TIMEOUT => return self.idle_timeout.choose(name, value),
            Takes::Timeout => return self.statement_timeout.choose(name, value),
            Takes::OneOf(all) => all.iter().find(|known| known.eq_ignore_ascii_case(value)).ok_or_else(refused)?,
            Takes::Default(spellings) => {
                let plain = value.to_ascii_lowercase().replace([' ', '"', '\''], "");
                spellings.contains(&&*plain).then_some(default).ok_or_else(refused)?
            }
        };
        self.values.insert(name.into(), value.into());
        Ok(())
    }
}
