//! `nextval`, `currval`, `setval` and `lastval`, for one statement of one session.

use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use tidewatch_sql::Catalog;
use tidewatch_sql::catalog::Sequence;
use tidewatch_types::function::Sequences;
use tidewatch_types::{Error, Result, SqlState, TableId, Value};

use crate::counters::Counters;
use crate::root::Root;
use crate::session::{Scope, read_only};

/// The values that a session was last given.
#[derive(Default)]
pub(crate) struct Drawn {
    values: HashMap<TableId, i64>,
    /// The sequence that gave the very last.
    latest: Option<TableId>,
}

pub(crate) struct Drawer {
    catalog: Arc<Catalog>,
    counters: Counters,
    scope: Arc<Scope>,
    drawn: Arc<Mutex<Drawn>>,
}

impl Drawer {
    pub fn new(root: &Root, scope: &Arc<Scope>, drawn: &Arc<Mutex<Drawn>>) -> Self {
        Self {
            catalog: root.catalog.clone(),
            counters: root.counters.clone(),
            scope: scope.clone(),
            drawn: drawn.clone(),
        }
    }

    fn find(&self, given: &Value<'_>, function: &str) -> Result<(TableId, &str, &Sequence)> {
        let definition = match given {
            Value::Text(name) => Some(self.scope.environment(&self.catalog, false).sequence(name, function)?),
            id => id.as_int().and_then(|id| self.catalog.get(TableId(id as u32))),
        };
        let found = definition.and_then(|it| Some((it.id, it.name.as_str(), it.as_sequence()?)));
        found.ok_or_else(|| Error::new(SqlState::UNDEFINED_TABLE, "the sequence was dropped"))
    }

    fn check_writable(&self, function: &str) -> Result<()> {
        if self.scope.is_read_only() { Err(read_only(function)) } else { Ok(()) }
    }
}

impl Sequences for Drawer {
    fn next(&self, sequence: &Value<'_>) -> Result<i64> {
        self.check_writable("nextval()")?;
        let (id, name, sequence) = self.find(sequence, "nextval")?;
        let value = self.counters.next(id, sequence).ok_or_else(|| {
            let (end, limit) =
                if sequence.increment > 0 { ("maximum", sequence.max) } else { ("minimum", sequence.min) };
            let message = format!("nextval: reached {end} value of sequence \"{name}\" ({limit})");
            Error::new(SqlState::SEQUENCE_GENERATOR_LIMIT_EXCEEDED, message)
        })?;
        let mut drawn = self.drawn.lock();
        drawn.values.insert(id, value);
        drawn.latest = Some(id);
        Ok(value)
    }

    fn current(&self, sequence: Option<&Value<'_>>) -> Result<i64> {
        let (found, drawn) = (sequence.map(|sequence| self.find(sequence, "currval")).transpose()?, self.drawn.lock());
        let id = found.map(|(id, ..)| id).or(drawn.latest).filter(|&id| self.catalog.get(id).is_some());
        id.and_then(|id| drawn.values.get(&id).copied()).ok_or_else(|| {
            let what = found.map_or("lastval".into(), |(_, name, _)| format!("currval of sequence \"{name}\""));
            Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, format!("{what} is not yet defined in this session"))
        })
    }

    fn set(&self, sequence: &Value<'_>, value: i64, is_called: bool) -> Result<i64> {
        self.check_writable("setval()")?;
        let (id, name, Sequence { min, max, .. }) = self.find(sequence, "setval")?;
        if !(min..=max).contains(&&value) {
            let message = format!("setval: value {value} is out of bounds for sequence \"{name}\" ({min}..{max})");
            return Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
        }
        self.counters.set(id, (value, is_called));
        self.drawn.lock().values.extend(is_called.then_some((id, value)));
        Ok(value)
    }
}

impl fmt::Debug for Drawer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Drawer").finish_non_exhaustive()
    }
}
