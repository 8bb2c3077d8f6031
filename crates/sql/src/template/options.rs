//! The `WITH` options of `SUBSCRIBE` and `FETCH`. Their values are lifted too, but are no part of a template.

use std::time::Duration;

use tidewatch_types::{Error, Result, SqlState, Type, Value};

/// The options of a `SUBSCRIBE` or a `FETCH`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub snapshot: bool,
    pub conflate: Option<Duration>,
    pub after: Option<u64>,
    /// The ROWTIME from which a streaming query replays its streams. `i64::MIN` is `-infinity`.
    pub since: Option<i64>,
    pub timeout: Option<Duration>,
}

impl Default for Options {
    fn default() -> Self {
        Self { snapshot: true, conflate: None, after: None, since: None, timeout: None }
    }
}

/// The name and type of each option that a statement takes.
pub type OptionList = &'static [(&'static str, Type)];

pub const SUBSCRIBE_OPTIONS: OptionList =
    &[("snapshot", Type::Bool), ("conflate", Type::Interval), ("after", Type::Int8), ("since", Type::TimestampTz)];
pub const FETCH_OPTIONS: OptionList = &[("timeout", Type::Interval)];

impl Options {
    /// Sets an option from a value of its type. NULL leaves the default.
    pub(super) fn set(&mut self, name: &str, value: &Value<'_>) -> Result<()> {
        let count = |count: i128| {
            let message = || format!("option \"{name}\" is out of range");
            u64::try_from(count).map_err(|_| Error::new(SqlState::INVALID_PARAMETER_VALUE, message()))
        };
        match (name, value) {
            ("snapshot", Value::Bool(snapshot)) => self.snapshot = *snapshot,
            ("after", Value::Int(commit)) => self.after = Some(count((*commit).into())?),
            ("since", Value::Int(time)) => self.since = Some(*time),
            ("conflate", Value::Interval(period)) => self.conflate = Some(Duration::from_micros(count(period.span())?)),
            ("timeout", Value::Interval(wait)) => self.timeout = Some(Duration::from_micros(count(wait.span())?)),
            _ => {}
        }
        Ok(())
    }
}
