//! A bound statement, which serves every statement of its shape.

use std::time::Duration;

use tidewatch_types::{Result, Type, Value};

use crate::{Environment, Source, Statement};

#[derive(Clone, Debug)]
pub struct Bound {
    pub statement: Statement,
    /// The types of the user's `$1`, `$2` and so on.
    pub parameters: Vec<Type>,
    /// For `Subscribe`, the query's text with `$n` for each lifted literal.
    pub template: String,
}

/// The options of a `SUBSCRIBE` or a `FETCH`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub snapshot: bool,
    pub conflate: Option<Duration>,
    pub after: Option<u64>,
    pub timeout: Option<Duration>,
}

impl Bound {
    /// Whether binding `source`, which must have the same shape, would give this statement. It compares the pinned
    /// literals, the declared types, and what was used of the environment, the catalog's version included.
    pub fn fits(&self, _source: &Source<'_>, _declared: &[Option<Type>], _environment: &Environment<'_>) -> bool {
        false
    }

    /// The value of each slot, for a source that it fits and the values of the user's parameters.
    pub fn arguments(&self, _source: &Source<'_>, _parameters: &[Value<'_>]) -> Result<Vec<Value<'static>>> {
        todo!()
    }

    /// The options, for a source that it fits and the values of the user's parameters.
    pub fn options(&self, _source: &Source<'_>, _parameters: &[Value<'_>]) -> Result<Options> {
        todo!()
    }
}
