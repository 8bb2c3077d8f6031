//! `SET`, `RESET` and `SHOW`. A value is taken only if it is honoured, or if it could make no difference here.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidewatch_sql::catalog::{Claims, DEFAULT_SEARCH_PATH};
use tidewatch_sql::{Catalog, Environment};
use tidewatch_types::{Error, Field, Result, SqlState, Type, Value, Zone, format};

use super::timeout::{Allowance, Timeout};
use crate::{Identity, Limits, Rows};

/// The name as it is shown, the default, and what may be set.
type Setting = (&'static str, &'static str, Takes);

enum Takes {
    Nothing,
    Anything,
    Boolean,
    TimeZone,
    Timeout,
    /// These, in any case.
    OneOf(&'static [&'static str]),
    /// Only what means the default, or is met by it. Case, spaces and quotes aside, it is one of these.
    Default(&'static [&'static str]),
}

const ISOLATION: Takes = Takes::Default(&["serializable", "repeatableread", "readcommitted", "readuncommitted"]);
const ON: Takes = Takes::Default(&["on", "true", "yes", "1"]);
const NO_TIMEOUT: Takes = Takes::Default(&["0", "0ms", "0s"]);
/// Each `SET` copies them all.
const MOST_VALUES: usize = 1000;
/// From the most talkative.
const LEVELS: &[&str] =
    &["debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "notice", "warning", "error"];

const READ_ONLY: &str = "transaction_read_only";
const DEFAULT_READ_ONLY: &str = "default_transaction_read_only";
const SEARCH_PATH: &str = "search_path";
const STATEMENT_TIMEOUT: &str = "statement_timeout";
const IDLE_TIMEOUT: &str = "idle_in_transaction_session_timeout";
const USER: &str = "session_authorization";
const SUPERUSER: &str = "is_superuser";
pub(super) const ROLE: &str = "role";

static SETTINGS: [Setting; 34] = [
    ("application_name", "", Takes::Anything),
    ("bytea_output", "hex", Takes::Default(&["hex"])),
    ("client_encoding", "UTF8", Takes::Default(&["utf8", "utf-8", "unicode", "sql_ascii"])),
    ("client_min_messages", "notice", Takes::OneOf(LEVELS)),
    ("DateStyle", "ISO, MDY", Takes::Default(&["iso", "mdy", "iso,mdy", "mdy,iso", "iso,us"])),
    ("default_table_access_method", "heap", Takes::Default(&["heap"])),
    ("default_tablespace", "", Takes::Default(&[""])),
    ("default_transaction_isolation", "serializable", ISOLATION),
    (DEFAULT_READ_ONLY, "off", Takes::Boolean),
    // Any of these asks for the shortest form that reads back exactly.
    ("extra_float_digits", "1", Takes::OneOf(&["1", "2", "3"])),
    (IDLE_TIMEOUT, "0", Takes::Timeout),
    ("idle_session_timeout", "0", NO_TIMEOUT),
    ("in_hot_standby", "off", Takes::Nothing),
    ("integer_datetimes", "on", Takes::Nothing),
    ("IntervalStyle", "postgres", Takes::Default(&["postgres"])),
    (SUPERUSER, "on", Takes::Nothing),
    ("jit", "off", Takes::Boolean),
    ("lc_collate", "C", Takes::Nothing),
    ("lc_ctype", "C", Takes::Nothing),
    ("lock_timeout", "0", NO_TIMEOUT),
    ("max_identifier_length", "63", Takes::Nothing),
    ("max_index_keys", "32", Takes::Nothing),
    (ROLE, "none", Takes::Nothing),
    (SEARCH_PATH, DEFAULT_SEARCH_PATH, Takes::Anything),
    ("server_encoding", "UTF8", Takes::Nothing),
    ("server_version", "15.0", Takes::Nothing),
    ("server_version_num", "150000", Takes::Nothing),
    (USER, "admin", Takes::Nothing),
    ("standard_conforming_strings", "on", ON),
    (STATEMENT_TIMEOUT, "0", Takes::Timeout),
    // Turning it off allows a commit to be lost, and does not ask for that.
    ("synchronous_commit", "on", Takes::OneOf(&["on", "off", "local", "remote_write", "remote_apply"])),
    ("TimeZone", "UTC", Takes::TimeZone),
    ("transaction_isolation", "serializable", ISOLATION),
    (READ_ONLY, "off", Takes::Boolean),
];

/// Clients are told of these at the start, and whenever they change.
const REPORTED: [&str; 13] = [
    "application_name",
    "client_encoding",
    "DateStyle",
    DEFAULT_READ_ONLY,
    "in_hot_standby",
    "integer_datetimes",
    "IntervalStyle",
    SUPERUSER,
    "server_encoding",
    "server_version",
    USER,
    "standard_conforming_strings",
    "TimeZone",
];

/// The values of a session's settings at one time.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub zone: Zone,
    pub(super) statement_timeout: Allowance,
    pub(super) idle_timeout: Allowance,
    pub process_id: i32,
    /// Only the scope of a query that may call `set_config` has this.
    pub(super) requests: Option<super::inquiry::Requests>,
    signed_in: Identity,
    /// What `SET ROLE` has made of that.
    assumed: Option<Identity>,
    database: Option<String>,
    /// Those that have been set, by the names that are shown.
    values: BTreeMap<String, String>,
}

impl Scope {
    pub fn new(limits: &Limits) -> Self {
        let [statement_timeout, idle_timeout] =
            [limits.statement_timeout, limits.idle_transaction_timeout].map(Allowance::new);
        Self { statement_timeout, idle_timeout, ..Self::default() }
    }

    pub(super) fn in_force(&self, allowance: Allowance) -> Timeout {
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

    fn get(&self, name: &str) -> Option<&str> {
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
    pub(super) fn shown(&self, name: &str) -> Result<String> {
        match shown_name(&name.to_ascii_lowercase()) {
            STATEMENT_TIMEOUT => Ok(self.in_force(self.statement_timeout).to_string()),
            IDLE_TIMEOUT => Ok(self.in_force(self.idle_timeout).to_string()),
            other => self.get(other).map(String::from).ok_or_else(|| unrecognized(name)),
        }
    }

    fn reset(&mut self, name: &str, initial: &Self) -> Result<()> {
        match shown_name(name) {
            STATEMENT_TIMEOUT => self.statement_timeout = initial.statement_timeout,
            IDLE_TIMEOUT => self.idle_timeout = initial.idle_timeout,
            other => self.set(name, initial.get(other).unwrap_or_default())?,
        }
        Ok(())
    }

    pub(super) fn set(&mut self, name: &str, value: &str) -> Result<()> {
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
        let value = match takes {
            Takes::Nothing => {
                let message = format!("parameter \"{name}\" cannot be changed");
                return Err(Error::new(SqlState::CANT_CHANGE_RUNTIME_PARAM, message));
            }
            Takes::Anything => value,
            Takes::Boolean => boolean(name, value)?,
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

fn find(name: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.0.eq_ignore_ascii_case(name))
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    SETTINGS.iter().map(|setting| setting.0)
}

fn shown_name(name: &str) -> &str {
    find(name).map_or(name, |setting| setting.0)
}

fn boolean(name: &str, value: &str) -> Result<&'static str> {
    match format::parse_text(Type::Bool, value, &Zone::utc()) {
        Ok(value) => Ok(on_or_off(value == Value::Bool(true))),
        Err(_) => {
            Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("parameter \"{name}\" requires a Boolean value")))
        }
    }
}

fn on_or_off(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}

fn unrecognized(name: &str) -> Error {
    Error::new(SqlState::UNDEFINED_OBJECT, format!("unrecognized configuration parameter \"{name}\""))
}

/// The columns of `SHOW name`, or of `SHOW ALL`.
pub(super) fn columns(name: Option<&str>) -> Arc<[Field]> {
    let names = name.map_or(vec!["name", "setting", "description"], |name| vec![shown_name(name)]);
    names.into_iter().map(|name| Field::new(name, Type::Text)).collect()
}

/// Settings follow transactions: a rollback undoes a `SET`, and any end undoes a `SET LOCAL`.
#[derive(Clone)]
pub(super) struct Settings {
    current: Arc<Scope>,
    /// What the session started with.
    initial: Arc<Scope>,
    /// What the transaction leaves if it is rolled back, and if it is committed. None if it has set nothing.
    afterwards: Option<[Arc<Scope>; 2]>,
    /// What the client was last told of.
    reported: Option<Arc<Scope>>,
}

impl Settings {
    pub fn new(initial: Arc<Scope>) -> Self {
        Self { current: initial.clone(), initial, afterwards: None, reported: None }
    }

    pub fn scope(&self) -> &Arc<Scope> {
        &self.current
    }

    /// Goes back to the values of an earlier copy.
    pub fn restore(&mut self, earlier: &Self) {
        (self.current, self.afterwards) = (earlier.current.clone(), earlier.afterwards.clone());
    }

    /// Whether the client wants notices of this severity.
    pub fn shows(&self, severity: &str) -> bool {
        let rank = |level: &str| LEVELS.iter().position(|known| known.eq_ignore_ascii_case(level));
        rank(severity) >= self.current.get("client_min_messages").and_then(rank)
    }

    pub fn start_with(&mut self, name: &str, value: &str) -> Result<()> {
        let scope = Arc::make_mut(&mut self.current);
        match name {
            // It only named the role that was then signed in.
            "user" => {}
            "database" => scope.database = Some(value.into()),
            _ => scope.set(name, value)?,
        }
        self.initial = self.current.clone();
        Ok(())
    }

    pub fn sign_in(&mut self, identity: &Identity) {
        Arc::make_mut(&mut self.current).signed_in = identity.clone();
        self.initial = self.current.clone();
    }

    /// With no name, or `none`, the user is again the one who signed in.
    pub fn set_role(&mut self, name: Option<&str>, local: bool, catalog: &Catalog) -> Result<()> {
        let assumed = name.filter(|&name| name != "none").map(|name| self.current.signed_in.assume(name, catalog));
        let assumed = assumed.transpose()?;
        let [_, committed] = self.afterwards();
        if !local {
            Arc::make_mut(committed).assumed.clone_from(&assumed);
        }
        Arc::make_mut(&mut self.current).assumed = assumed;
        Ok(())
    }

    pub fn set_process_id(&mut self, id: i32) {
        Arc::make_mut(&mut self.current).process_id = id;
        self.initial = self.current.clone();
    }

    /// With no value, it goes back to what the session started with.
    pub fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        let initial = self.initial.clone();
        let set = |scope: &mut Arc<Scope>| match value {
            Some(value) => Arc::make_mut(scope).set(name, value),
            None => Arc::make_mut(scope).reset(name, &initial),
        };
        let [_, committed] = self.afterwards();
        if !local && name != READ_ONLY {
            set(committed)?;
        }
        set(&mut self.current)
    }

    /// Lasts until the transaction ends.
    pub fn set_read_only(&mut self, read_only: bool) {
        self.afterwards();
        Arc::make_mut(&mut self.current).values.insert(READ_ONLY.into(), on_or_off(read_only).into());
    }

    /// As in PostgreSQL, this leaves the role.
    pub fn reset_all(&mut self) {
        let (was_read_only, initial) = (self.current.is_read_only(), self.initial.clone());
        let reset = |scope: &mut Arc<Scope>| {
            *scope = Arc::new(Scope { assumed: scope.assumed.clone(), ..Scope::clone(&initial) })
        };
        reset(&mut self.afterwards()[1]);
        reset(&mut self.current);
        self.set_read_only(was_read_only);
    }

    fn afterwards(&mut self) -> &mut [Arc<Scope>; 2] {
        self.afterwards.get_or_insert_with(|| [self.current.clone(), self.current.clone()])
    }

    pub fn end_transaction(&mut self, committed: bool) {
        if let Some([if_rolled_back, if_committed]) = self.afterwards.take() {
            self.current = if committed { if_committed } else { if_rolled_back };
        }
    }

    pub fn show(&self, name: Option<&str>) -> Result<Rows> {
        let value = |name| self.current.shown(name);
        let rows = match name {
            Some(name) => vec![vec![value(name)?]],
            None => {
                SETTINGS.iter().map(|(name, ..)| Ok(vec![name.to_string(), value(name)?])).collect::<Result<_>>()?
            }
        };
        Ok(Rows::of_text("SHOW", columns(name), rows))
    }

    pub fn take_reports(&mut self) -> Vec<(&'static str, String)> {
        if self.reported.as_ref().is_some_and(|reported| Arc::ptr_eq(reported, &self.current)) {
            return Vec::new();
        }
        let before = self.reported.replace(self.current.clone());
        let is_news = |name: &&str| before.as_ref().is_none_or(|before| before.get(name) != self.current.get(name));
        REPORTED.into_iter().filter(is_news).filter_map(|name| Some((name, self.current.get(name)?.into()))).collect()
    }
}
