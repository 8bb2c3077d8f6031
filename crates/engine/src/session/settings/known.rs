//! The settings that there are. A value is taken only if it is honoured, or if it could do no harm here.

use tidewatch_sql::catalog::DEFAULT_SEARCH_PATH;
use tidewatch_types::{Error, Result, SqlState, Type, Value, Zone, format};

use crate::Size;

/// The name as it is shown, the default, and what may be set.
pub(super) type Setting = (&'static str, &'static str, Takes);

pub(super) enum Takes {
    Nothing,
    Anything,
    Boolean,
    TimeZone,
    Timeout,
    Memory,
    /// These, in any case.
    OneOf(&'static [&'static str]),
    /// Only what means the default, or is met by it. Case, spaces and quotes aside, it is one of these.
    Default(&'static [&'static str]),
}

const ISOLATION: Takes = Takes::Default(&["serializable", "repeatableread", "readcommitted", "readuncommitted"]);
const ON: Takes = Takes::Default(&["on", "true", "yes", "1"]);
const NO_TIMEOUT: Takes = Takes::Default(&["0", "0ms", "0s"]);
/// From the most talkative.
pub(super) const LEVELS: &[&str] =
    &["debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "notice", "warning", "error"];

pub(super) const READ_ONLY: &str = "transaction_read_only";
pub(super) const DEFAULT_READ_ONLY: &str = "default_transaction_read_only";
pub(super) const SEARCH_PATH: &str = "search_path";
pub(super) const STATEMENT_TIMEOUT: &str = "statement_timeout";
pub(super) const IDLE_TIMEOUT: &str = "idle_in_transaction_session_timeout";
pub(super) const USER: &str = "session_authorization";
pub(super) const SUPERUSER: &str = "is_superuser";
pub(in crate::session) const ROLE: &str = "role";

static SETTINGS: [Setting; 43] = [
    ("application_name", "", Takes::Anything),
    ("bytea_output", "hex", Takes::Default(&["hex"])),
    ("check_function_bodies", "on", Takes::Boolean),
    ("client_encoding", "UTF8", Takes::Default(&["utf8", "utf-8", "unicode", "sql_ascii"])),
    ("client_min_messages", "notice", Takes::OneOf(LEVELS)),
    ("DateStyle", "ISO, MDY", Takes::Default(&["iso", "mdy", "iso,mdy", "mdy,iso", "iso,us"])),
    ("default_table_access_method", "heap", Takes::Default(&["heap"])),
    ("default_tablespace", "", Takes::Default(&[""])),
    ("default_transaction_isolation", "serializable", ISOLATION),
    (DEFAULT_READ_ONLY, "off", Takes::Boolean),
    ("default_with_oids", "off", Takes::Default(&["off", "false", "no", "0"])),
    ("escape_string_warning", "on", Takes::Boolean),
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
    ("maintenance_work_mem", "64MB", Takes::Memory),
    ("max_identifier_length", "63", Takes::Nothing),
    ("max_index_keys", "32", Takes::Nothing),
    (ROLE, "none", Takes::Nothing),
    // Nothing reads it, so policies bind either way.
    ("row_security", "on", Takes::Boolean),
    (SEARCH_PATH, DEFAULT_SEARCH_PATH, Takes::Anything),
    ("server_encoding", "UTF8", Takes::Nothing),
    ("server_version", "15.0", Takes::Nothing),
    ("server_version_num", "150000", Takes::Nothing),
    (USER, "admin", Takes::Nothing),
    ("standard_conforming_strings", "on", ON),
    (STATEMENT_TIMEOUT, "0", Takes::Timeout),
    ("synchronize_seqscans", "on", Takes::Boolean),
    // Turning it off allows a commit to be lost, and does not ask for that.
    ("synchronous_commit", "on", Takes::OneOf(&["on", "off", "local", "remote_write", "remote_apply"])),
    ("TimeZone", "UTC", Takes::TimeZone),
    ("transaction_isolation", "serializable", ISOLATION),
    (READ_ONLY, "off", Takes::Boolean),
    ("transaction_timeout", "0", NO_TIMEOUT),
    ("work_mem", "4MB", Takes::Memory),
    ("xmloption", "content", Takes::OneOf(&["content", "document"])),
];

/// Clients are told of these at the start, and whenever they change.
pub(super) const REPORTED: [&str; 13] = [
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

pub(super) fn find(name: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.0.eq_ignore_ascii_case(name))
}

pub(in crate::session) fn names() -> impl Iterator<Item = &'static str> {
    SETTINGS.iter().map(|setting| setting.0)
}

pub(super) fn shown_name(name: &str) -> &str {
    find(name).map_or(name, |setting| setting.0)
}

pub(super) fn boolean(name: &str, value: &str) -> Result<&'static str> {
    match format::parse_text(Type::Bool, value, &Zone::utc()) {
        Ok(value) => Ok(on_or_off(value == Value::Bool(true))),
        Err(_) => {
            Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("parameter \"{name}\" requires a Boolean value")))
        }
    }
}

/// As it is shown. A bare number is in kilobytes.
pub(super) fn memory(name: &str, value: &str) -> Result<String> {
    let unit = if value.ends_with(|last: char| last.is_ascii_digit()) { "kB" } else { "" };
    [value, unit].concat().parse::<Size>().map(|size| size.to_string()).map_err(|_| invalid(name, value))
}

pub(in crate::session) fn invalid(name: &str, value: &str) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid value for parameter \"{name}\": \"{value}\""))
}

pub(super) fn on_or_off(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}

pub(super) fn unrecognized(name: &str) -> Error {
    Error::new(SqlState::UNDEFINED_OBJECT, format!("unrecognized configuration parameter \"{name}\""))
}
